/*
 * The first process of a service. The engine may start it without the host, so its exec request is
 * a file and its output goes to the engine's log. It also reads the service's FIFO, by which a host
 * on the same kernel gets a channel much sooner than through the engine.
 */
#include "inside/inside.h"

#define SANDBOX "/sandbox"

/* The engine kills a service 30 s after SIGTERM, and the post hooks need some of that time. */
enum { GRACE_SECONDS = 25, MOUNTS_POLL_MS = 10 };

struct service {
    int service_fifo, signals, monitor;
    struct runner runner;
    struct mount_watch mount_watch;
    int stop_signal;
    const char *run_name; /* of the run that it must not outlive, or NULL */
};

/* Forks a supervisor on the FIFOs in `folder`. Opening "out" fails if the host has left. */
static void open_channel(const struct service *self, const char *folder)
{
    char in_path[PATH_MAX], out_path[PATH_MAX];

    snprintf(in_path, sizeof(in_path), SANDBOX "/%.*s/in", NAME_MAX, folder);
    snprintf(out_path, sizeof(out_path), SANDBOX "/%.*s/out", NAME_MAX, folder);
    int in = open(in_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    int out = in < 0 ? -1 : open(out_path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);

    if (out >= 0 && fork() == 0) {
        close(self->service_fifo);
        close(self->signals);
        close(self->monitor);
        close(self->runner.control);
        _exit(supervise(in, out, -1, -1));
    }
    close(in);
    close(out);
}

/* Each line names a folder. The host writes a line in one call, so none arrives in parts. */
static void answer_requests(const struct service *self)
{
    static char lines[(64 << 10) + 1]; /* all that a FIFO holds */
    ssize_t got = read(self->service_fifo, lines, sizeof(lines) - 1);

    lines[got > 0 ? got : 0] = '\0';
    for (char *rest = lines, *folder; (folder = strsep(&rest, "\n")) && rest;)
        open_channel(self, folder);
}

static int refuse(const char *reason)
{
    size_t len = strcspn(reason, "\n");

    say("error: %.*s", (int)len, reason);
    if (reason[len])
        fprintf(stderr, "  %s\n", reason + len + 1);
    return STATUS_FAILED;
}

/* The engine then restarts the service, which gets all its mounts back. */
static void end_if_guard_lapsed(struct service *self, const struct pollfd *fds)
{
    const char *reason = mount_watch_check(&self->mount_watch, fds);

    if (reason) {
        runner_abort(&self->runner);
        refuse(reason);
    }
}

static void poll_once(struct service *self, int timeout_ms)
{
    enum { MOUNTS = 3 };
    struct pollfd fds[MOUNTS + MOUNT_WATCH_FDS] = {{.fd = self->service_fifo, .events = POLLIN},
                                                   {.fd = self->signals, .events = POLLIN},
                                                   {.fd = self->runner.control, .events = POLLIN}};

    mount_watch_poll(&self->mount_watch, fds + MOUNTS);
    poll(fds, COUNT(fds), self->run_name && timeout_ms < 0 ? KEEPALIVE_MS : timeout_ms);
    end_if_guard_lapsed(self, fds + MOUNTS);
    if (self->run_name && !handover_is_listening(self->run_name))
        _exit(STATUS_FAILED);
    if (fds[0].revents)
        answer_requests(self);
    for (int number; (number = signals_next(self->signals));) {
        if (signal_asks_to_end(number))
            self->stop_signal = number;
        if (number != SIGCHLD)
            runner_signal(&self->runner, number);
    }
    while (runner_next_stop(&self->runner))
        continue;
    runner_reap(&self->runner);
}

/* What the service has left may live on for a while, so the guards are still watched. */
static void clean_up(struct service *self)
{
    struct cleanup cleanup = {self->runner.pid, 0, now_ms(), now_ms(), false};

    close(self->service_fifo);
    self->service_fifo = -1;
    while (leftovers_kill(&cleanup) && !leftovers_wait_is_over(&cleanup))
        poll_once(self, leftovers_pause_ms(&cleanup));
}

static int run(struct service *self)
{
    struct buf bytes = {0};
    struct exec_request request;
    char *mounts;

    /* At the first start, the host lists the mounts before anything else has run here. */
    for (int64_t begun_ms = now_ms(); !(mounts = read_whole(SANDBOX "/mounts", &(size_t){0})) &&
                                      !self->stop_signal &&
                                      access(SANDBOX "/" WIRE_SERVICE_REQUEST, F_OK) == 0;)
        poll_once(self, now_ms() - begun_ms < 1000 ? MOUNTS_POLL_MS : 500);
    if (self->stop_signal)
        return STATUS_SIGNAL + self->stop_signal;
    if (!mounts || !(bytes.data = read_whole(SANDBOX "/" WIRE_SERVICE_REQUEST, &bytes.len)))
        return refuse("the service has lost its staged files\nrecreate it with `d -r TOOL`");

    const char *reason = guards_compare_mounts(mounts);
    if (reason || (reason = exec_request_parse(&request, bytes)) ||
        (reason = runner_prepare(&request, &self->mount_watch)))
        return refuse(reason);
    if (runner_start(&self->runner, &request, (int[]){0, 1, 2}, GRACE_SECONDS) < 0)
        return refuse(text("cannot start the service: %s", strerror(errno)));
    while (!self->runner.is_reaped)
        poll_once(self, -1);
    monitor_leave(&self->monitor);
    clean_up(self);
    return STATUS_OF(self->runner.exit_value);
}

/* The engine restarts a service at once and may lose its status, so the status is logged. */
int serve(const char *run_name)
{
    /* With this process as a writer too, the FIFO never reads as ended. It may fail in a VM. */
    struct service self = {.service_fifo =
                               open(SANDBOX "/" WIRE_SERVICE_FIFO, O_RDWR | O_NONBLOCK | O_CLOEXEC),
                           .signals = signals_open(),
                           .monitor = monitor_join(),
                           .run_name = run_name,
                           .runner.control = -1};
    int status = run(&self);

    say("the service ended with status %d", status);
    return status;
}
