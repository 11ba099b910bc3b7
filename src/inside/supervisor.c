/*
 * The container's end of one channel. It takes an exec request, runs it, and reports until the host
 * hangs up. A kept run on another machine goes on after that, and accepts a new link.
 */
#include "inside/inside.h"

enum {
    OUTGOING = WIRE_RESERVE + (320 << 10),
    GRACE_SECONDS = 5,
};

enum phase { AWAITING, RUNNING, CLEANING, OVER };

struct supervisor {
    int in, out, signals;
    int first_in;          /* the link from before move_channel; the run still ends if it closes */
    int listener, dialler; /* handover.c's sockets on another machine, else -1 */
    int monitor;           /* a connection to the firewall's, or -1 */
    struct buf blocked;    /* what that has refused, once the command has ended */
    int64_t heard_ms;      /* when the host last sent anything; 0 unless it sends keepalives */
    enum phase phase;
    struct wire wire;
    struct buf incoming; /* the bytes of an exec request, until their stream ends */
    struct runner runner;
    struct streams streams;
    struct listeners listeners;
    struct cleanup cleanup;
    struct mount_watch mount_watch;
    uint32_t exit_value; /* for the EXIT frame */
    bool has_told_prepared, has_told_exit, awaits_input;
    bool is_stopped; /* the tool is stopped, and so is the host, which sends no keepalives */
    bool is_hurried; /* a signal has asked the run to end */
};

/* Sends as much of a text as there is room for. */
static void tell(struct supervisor *self, enum stream_id stream, const char *lines)
{
    wire_write(&self->wire, stream, lines, MIN(strlen(lines), wire_room(&self->wire, stream)));
}

static void refuse(struct supervisor *self, const char *reason)
{
    tell(self, STREAM_REASON, reason);
    wire_send(&self->wire, FRAME_REFUSED, 0);
    self->streams = (struct streams){.fds = {-1, -1, -1}};
    wire_close(&self->wire, STREAM_IN);
    self->runner.exit_value = STATUS_FAILED;
    self->has_told_exit = true;
    self->phase = OVER;
}

/*
 * Moves the channel to two FIFOs, past the engine, which copies each byte three times. If the host
 * has another kernel, opening "out" fails and the channel stays where it is.
 */
static void move_channel(struct supervisor *self, const char *folder)
{
    int in = open(text("%s/in", folder), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int out = in < 0 ? -1 : open(text("%s/out", folder), O_WRONLY | O_NONBLOCK | O_CLOEXEC);

    if (out < 0) {
        close(in);
        return;
    }
    self->first_in = self->in;
    self->in = in;
    self->out = out;

    /* The host unlinks both at the first byte. Until then the tool could open them too. */
    const char *greeting, *name = text("%s/in", folder);
    size_t len = queue_front(&self->wire.out, &greeting);
    ssize_t wrote = write(out, greeting, len);
    queue_drop(&self->wire.out, wrote > 0 ? (size_t)wrote : 0);
    while (access(name, F_OK) == 0 &&
           ppoll(&(struct pollfd){.fd = in}, 1, &(struct timespec){.tv_nsec = 100000}, NULL) <= 0)
        continue;
}

/* Handles the first exec request: checks it and starts the runner, or refuses it. */
static void start(struct supervisor *self)
{
    struct exec_request request;
    const char *reason = exec_request_parse(&request, self->incoming);
    int tools[3];

    if (!reason)
        reason = runner_prepare(&request, &self->mount_watch);
    if (!reason && request.fifos)
        move_channel(self, request.fifos);
    if (!reason)
        reason = listeners_open(&self->listeners, &request);
    if (!reason && (streams_open(&self->streams, &self->wire, &request, tools) < 0 ||
                    runner_start(&self->runner, &request, tools, GRACE_SECONDS) < 0))
        reason = text("cannot start the run in the container: %s", strerror(errno));
    if (reason) {
        refuse(self, reason);
        return;
    }
    for (size_t i = 0; i < COUNT(tools); i++)
        close(tools[i]);
    self->awaits_input = request.kept && *request.kept;
    wire_send(&self->wire, FRAME_STARTED, 0);
    self->phase = RUNNING;
}

/* Handles the exec request of a later link, which may only ask to reconnect. */
static void resume(struct supervisor *self)
{
    struct exec_request request;

    if (exec_request_parse(&request, self->incoming) || !request.resume) {
        self->wire.fault = "sent a second exec request";
        return;
    }
    bool is_whole = streams_resume(&self->streams, &self->wire, request.resume);
    wire_send(&self->wire, FRAME_STARTED,
              (self->phase == OVER ? STARTED_OVER : 0) | (is_whole ? 0 : STARTED_GAP));
    self->listeners.is_disconnected = self->has_told_prepared = self->has_told_exit = false;
}

static void on_end(struct supervisor *self, enum stream_id stream)
{
    if (stream == STREAM_IN) {
        self->streams.input_is_whole = true;
        return;
    }
    (self->phase == AWAITING ? start : resume)(self);
    self->incoming = (struct buf){0}; /* not freed: the listeners and the guards point into it */
}

static void on_frame(void *user, const struct frame *frame)
{
    struct supervisor *self = user;

    if (frame->stream >= (int)FIRST_TUNNEL_STREAM) {
        tunnels_receive(&self->listeners.tunnels, frame);
        return;
    }
    switch (frame->type) {
    case FRAME_DATA:
        if (frame->stream == STREAM_REQUEST)
            buf_add(&self->incoming, frame->data, frame->value);
        else
            queue_add(&self->streams.input, frame->data, frame->value);
        break;
    case FRAME_END:
        on_end(self, frame->stream);
        break;
    case FRAME_KEEPALIVE:
        self->heard_ms = now_ms();
        wire_send(&self->wire, FRAME_KEEPALIVE, 0);
        break;
    case FRAME_SIGNAL:
        self->is_hurried |= signal_asks_to_end((int)frame->value);
        self->is_stopped = frame->value == SIGTSTP;
        runner_signal(&self->runner, (int)frame->value);
        wire_send(&self->wire, FRAME_SIGNAL, frame->value);
        /* There is no job that could stop, but the user's shell is waiting for dbox to. */
        if (frame->value == SIGTSTP &&
            (self->phase == CLEANING || (self->phase == RUNNING && !self->runner.runs_jobs)))
            wire_send(&self->wire, FRAME_STOPPED, SIGTSTP);
        break;
    case FRAME_RESIZE:
        streams_resize(&self->streams, frame->value);
        break;
    case FRAME_FOCUS:
        runner_focus(&self->runner, frame->value != 0);
        break;
    default:
        break;
    }
}

/* Returns false once the host has hung up, or broken the protocol. */
static bool read_channel(struct supervisor *self)
{
    static char chunk[128 << 10];
    ssize_t got = read(self->in, chunk, sizeof(chunk));

    if (got > 0 && self->heard_ms)
        self->heard_ms = now_ms();
    if (got > 0)
        wire_receive(&self->wire, chunk, (size_t)got, on_frame, self);
    return !self->wire.fault && (got > 0 || (got < 0 && errno == EAGAIN));
}

/* Nothing is sent before the exec request has come, since that may move the channel. */
static bool can_write(const struct supervisor *self)
{
    return self->wire.out.len > 0 && (self->phase != AWAITING || self->wire.fault);
}

static bool write_channel(struct supervisor *self)
{
    const char *data;
    size_t len = queue_front(&self->wire.out, &data);
    ssize_t wrote = can_write(self) ? write(self->out, data, len) : 0;

    if (wrote > 0)
        queue_drop(&self->wire.out, (size_t)wrote);
    return wrote >= 0 || errno == EAGAIN;
}

/* Whether an output is open, but the host has no room for more of it. */
static bool is_held_up(const struct supervisor *self, enum stream_id id)
{
    return self->streams.fds[id] >= 0 && !streams_can_drain(&self->streams, &self->wire, id);
}

/* Kills leftover processes. EXIT is sent only once none is alive, or with a flag that says so. */
static void clean_up(struct supervisor *self)
{
    struct cleanup *cleanup = &self->cleanup;
    bool has_leftovers = leftovers_kill(cleanup);

    /* A filter cannot finish while the host's reader keeps it waiting, so its time starts anew. */
    if (!self->is_hurried && (is_held_up(self, STREAM_OUT) || is_held_up(self, STREAM_ERR))) {
        cleanup->active_ms = now_ms();
        cleanup->begun_ms = MAX(cleanup->begun_ms, now_ms() - 1000);
    }
    if (has_leftovers && !leftovers_wait_is_over(cleanup))
        return;
    int64_t since_ms = MAX(self->listeners.read_ms, cleanup->begun_ms);
    if (!self->is_hurried && now_ms() - since_ms < tunnels_patience_ms(&self->listeners.tunnels))
        return;
    self->exit_value =
        (uint32_t)self->runner.exit_value | (has_leftovers ? EXIT_LEFT_PROCESSES : 0);
    self->phase = OVER;
}

/* Sends the output first: what a full-screen tool prints as it stops must precede the prompt. */
static void report_stop(struct supervisor *self, int number)
{
    if (self->streams.is_disconnected) {
        runner_signal(&self->runner, SIGCONT);
        return;
    }
    self->is_stopped = true;
    for (enum stream_id id = STREAM_OUT; id <= STREAM_ERR; id++)
        while (streams_drain(&self->streams, &self->wire, id, false))
            continue;
    /* The host needs only one notice, however many stops there were while it was not reading. */
    if (queue_room(&self->wire.out) > WIRE_RESERVE / 2)
        wire_send(&self->wire, FRAME_STOPPED, (uint32_t)number);
}

static void follow_runner(struct supervisor *self)
{
    while (signals_next(self->signals))
        continue;
    runner_reap(&self->runner);
    for (int number; self->phase == RUNNING && (number = runner_next_stop(&self->runner));)
        report_stop(self, number);
    if (self->phase == RUNNING && self->runner.is_reaped) {
        self->phase = CLEANING;
        self->blocked = monitor_leave(&self->monitor);
        self->cleanup = (struct cleanup){self->runner.pid, self->streams.input_pipe, now_ms(),
                                         now_ms(), self->listener >= 0};
    }
}

static void end_if_guard_lapsed(struct supervisor *self, const struct pollfd *fds)
{
    const char *reason = mount_watch_check(&self->mount_watch, fds);

    if (!reason)
        return;
    runner_abort(&self->runner);
    tell(self, STREAM_REASON, reason);
}

/* Sends PREPARED and EXIT when they are due, once on each link. */
static void tell_progress(struct supervisor *self)
{
    const struct streams *streams = &self->streams;
    bool has_input = !self->awaits_input || streams->input_is_whole ||
                     streams->fds[STREAM_IN] < 0 || self->wire.flows[STREAM_IN].window == 0 ||
                     self->phase == OVER;

    if (streams->is_disconnected)
        return;
    if (self->runner.is_prepared && has_input && !self->has_told_prepared) {
        wire_send(&self->wire, FRAME_PREPARED, 0);
        self->has_told_prepared = true;
    }
    if (self->phase == OVER && !self->has_told_exit) {
        tell(self, STREAM_BLOCKED, self->blocked.data ? self->blocked.data : "");
        wire_send(&self->wire, FRAME_EXIT, self->exit_value);
        self->has_told_exit = true;
    }
}

static void open_wire(struct supervisor *self)
{
    static char outgoing[OUTGOING];

    wire_open(&self->wire, WIRE_INSIDE, outgoing, sizeof(outgoing));
    fcntl(self->out, F_SETFL, fcntl(self->out, F_GETFL) | O_NONBLOCK);
}

/* Returns whether the run goes on without a host. */
static bool drop_link(struct supervisor *self)
{
    if (!self->streams.spools)
        return false;
    close(self->in);
    close(self->out);
    close(self->dialler);
    self->in = self->out = self->dialler = -1;
    self->heard_ms = 0;
    self->incoming.len = 0;
    listeners_disconnect(&self->listeners);
    streams_disconnect(&self->streams);
    open_wire(self);
    return true;
}

/* A new link replaces the old one, which may have died without closing. */
static void take_new_link(struct supervisor *self)
{
    int link[2], dialler = handover_accept(self->listener, link);

    if (dialler < 0)
        return;
    if (!drop_link(self)) {
        close(link[0]);
        close(link[1]);
        close(dialler);
        return;
    }
    self->in = link[0];
    self->out = link[1];
    self->dialler = dialler;
    open_wire(self);
}

static bool has_lost_keepalive(const struct supervisor *self)
{
    return self->heard_ms && !self->is_stopped && now_ms() - self->heard_ms > SILENCE_MS;
}

/* Waits for one round of events and handles it. Returns false when the channel is gone. */
static bool poll_once(struct supervisor *self, int timeout_ms)
{
    struct streams *streams = &self->streams;
    bool can_drain[] = {false, streams_can_drain(streams, &self->wire, STREAM_OUT),
                        streams_can_drain(streams, &self->wire, STREAM_ERR)};
    enum { CHANNEL = 3, SIGNALS, CONTROL, FIRST_LINK = 7, HANDOVER, MOUNTS };
    enum { LISTENERS = MOUNTS + MOUNT_WATCH_FDS };
    struct pollfd fds[LISTENERS + LISTENER_FDS] = {
        {.fd = streams->input.len ? streams->fds[STREAM_IN] : -1, .events = POLLOUT},
        {.fd = can_drain[STREAM_OUT] ? streams->fds[STREAM_OUT] : -1, .events = POLLIN},
        {.fd = can_drain[STREAM_ERR] ? streams->fds[STREAM_ERR] : -1, .events = POLLIN},
        {.fd = self->in, .events = POLLIN},
        {.fd = self->signals, .events = POLLIN},
        {.fd = self->phase == RUNNING ? self->runner.control : -1, .events = POLLIN},
        {.fd = can_write(self) ? self->out : -1, .events = POLLOUT},
        {.fd = self->first_in, .events = POLLIN},
        {.fd = self->listener, .events = POLLIN},
    };
    size_t listeners = listeners_watch(&self->listeners, fds + LISTENERS, &timeout_ms);

    self->mount_watch.is_on &= self->phase != OVER;
    mount_watch_poll(&self->mount_watch, fds + MOUNTS);
    if (self->heard_ms && timeout_ms < 0)
        timeout_ms = KEEPALIVE_MS;
    if ((self->phase == OVER && (can_drain[STREAM_OUT] || can_drain[STREAM_ERR])) ||
        streams_have_unsent(streams, &self->wire))
        timeout_ms = 0;
    poll(fds, LISTENERS + listeners,
         self->phase == CLEANING ? leftovers_pause_ms(&self->cleanup) : timeout_ms);
    end_if_guard_lapsed(self, fds + MOUNTS);
    if (fds[FIRST_LINK].revents)
        return false;
    listeners_move(&self->listeners, fds + LISTENERS, listeners);
    if (fds[CONTROL].revents)
        follow_runner(self);
    if (fds[CHANNEL].revents && !read_channel(self))
        return false;
    streams_feed(streams, &self->wire);
    for (enum stream_id id = STREAM_OUT; id <= STREAM_ERR; id++)
        if ((fds[id].revents || self->phase == OVER || self->wire.flows[id].is_closed) &&
            streams_drain(streams, &self->wire, id, self->phase == OVER) && self->phase == CLEANING)
            self->cleanup.active_ms = now_ms();
    if (fds[SIGNALS].revents)
        follow_runner(self);
    if (self->phase == CLEANING)
        clean_up(self);
    streams_send(streams, &self->wire);
    tell_progress(self);
    if (fds[HANDOVER].revents)
        take_new_link(self);
    return write_channel(self) && !has_lost_keepalive(self);
}

/*
 * A spare gives up after `wait_ms` without a greeting; -1 is for ever. After EXIT this stays
 * until the host hangs up, because engines can drop the last output of a process that has ended.
 */
int supervise(int in, int out, int listener, int64_t wait_ms)
{
    struct supervisor self = {.in = in,
                              .out = out,
                              .first_in = -1,
                              .listener = listener,
                              .dialler = -1,
                              .monitor = monitor_join(),
                              .signals = signals_open(),
                              .runner.exit_value = -1,
                              .streams.fds = {-1, -1, -1}};
    int64_t deadline_ms = now_ms() + wait_ms;

    open_wire(&self);
    self.listeners.tunnels.wire = &self.wire;
    while (wait_ms >= 0 && !self.wire.is_greeted) {
        if (now_ms() >= deadline_ms || !poll_once(&self, 1000))
            return 0;
    }
    while (poll_once(&self, -1) || drop_link(&self))
        continue;
    listeners_close(&self.listeners);
    if (self.wire.fault) {
        write_channel(&self); /* the greeting, which tells the host this version */
        say("error: the host %s", self.wire.fault);
    }
    if (self.phase == OVER)
        return STATUS_OF(self.runner.exit_value);
    monitor_leave(&self.monitor);
    runner_clean_up(&self.runner);
    return STATUS_FAILED;
}
