/*
 * Carries bytes and signals between the user and a run, in one poll loop with fixed buffers.
 * A slow reader slows the tool down, as it would natively; nothing piles up here.
 */
#include "launch/launch.h"
#include "term/term.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum {
    CHUNK = 256 << 10,
    TICK_MS = 250,
    STALL_MS = 2000,     /* after SIGTERM, how long a reader may keep us waiting */
    PIPE_TERM_MS = 1000, /* after SIGPIPE, how long the tool may go on writing */
    PIPE_GIVE_UP_MS = 6000,
    UNANSWERED_MS = 5000, /* keys without echo, before the engine is asked if it lives */
    RESIZE_TRIES = 10,
    RESEND_MS = 500,
    UNDELIVERED_MS = 2000, /* for how long a signal is tried */
};

/* A signal that the engine did not take. */
struct undelivered {
    int number;
    int64_t since_ms, resend_ms;
    struct err why;
};

struct loop {
    struct relay *relay;
    struct frames frames;
    struct scanner scanners[3]; /* by descriptor, as are the next two */
    bool ended[3], unwritable[3];
    int write_error;
    int64_t broken_ms, last_output_ms, heard_ms, unanswered_ms, resize_again_ms;
    struct undelivered undelivered;
    int pipe_signals, refused_resizes;
    bool wants_suspend, input_ended, stream_ended, has_more;
    size_t input_len, input_sent;
    char input[CHUNK / 4], output[CHUNK];
};

int relay_signal(struct engine *engine, const struct slot *slot, const char *name, struct err *err)
{
    return exec_quietly(engine, slot->container,
                        LIST("/bin/sh", path_join(slot->inside, "signal"), slot->id, name), err);
}

static ssize_t write_some(int fd, const char *data, size_t len)
{
    struct pollfd writable = {.fd = fd, .events = POLLOUT};
    bool must_end = signals_fatal() == SIGTERM || signals_fatal() == SIGHUP;

    if (must_end && tty_poll(&writable, 1, STALL_MS) == 0) {
        errno = ETIMEDOUT;
        return -1;
    }
    ssize_t wrote = write(fd, data, must_end && len > PIPE_BUF ? PIPE_BUF : len);
    if (wrote < 0 && errno == EAGAIN)
        tty_poll(&writable, 1, TICK_MS);
    return wrote < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : wrote;
}

/* An engine may refuse this while it has yet to note that the run has started. */
static void resize(struct loop *loop)
{
    struct tty_size size = tty_size();
    const char *path = fmt("%s/resize?h=%d&w=%d", loop->relay->route, size.rows, size.cols);
    struct reply reply;
    struct err ignored;

    engine_post(loop->relay->engine, path, NULL, &reply, &ignored);
    if (reply.status < 400 || ++loop->refused_resizes == RESIZE_TRIES)
        loop->refused_resizes = 0;
    loop->resize_again_ms = clock_ms() + TICK_MS;
}

/* This can fail just because the run is ending; then its own status is on the way. */
static void forward(struct loop *loop, int number)
{
    struct undelivered *undelivered = &loop->undelivered;
    const char *name = number == SIGPIPE ? "PIPE" : signal_name(number);

    if (!undelivered->number)
        undelivered->since_ms = clock_ms();
    int result = relay_signal(loop->relay->engine, loop->relay->slot, name, &undelivered->why);
    undelivered->number = result < 0 ? number : 0;
    undelivered->resend_ms = clock_ms() + RESEND_MS;
}

/* A signal that cannot be delivered ends the run: the user must be able to get out. */
static void resend(struct loop *loop)
{
    struct undelivered *undelivered = &loop->undelivered;

    if (undelivered->resend_ms - undelivered->since_ms < UNDELIVERED_MS)
        forward(loop, undelivered->number);
    else
        loop->relay->status = EXIT_SIGNAL + undelivered->number;
}

static void handle_signals(struct loop *loop)
{
    struct relay *relay = loop->relay;

    for (int number; relay->started && relay->status < 0 && (number = signals_next());) {
        if (number == SIGTSTP)
            tty_suspend();
        if (signal_name(number))
            forward(loop, number);
        else
            resize(loop);
    }
}

static void on_data(void *user, int fd, const char *data, size_t len)
{
    struct loop *loop = user;

    /* A terminal that is not set up yet echoes the line that claims a spare. */
    if (loop->relay->tty && !loop->relay->started && !text_trim(text_copy(data, len))[0])
        return;
    if (fd == STDOUT_FILENO)
        loop->last_output_ms = clock_ms();
    while (len > 0 && !loop->unwritable[fd]) {
        ssize_t wrote = write_some(fd, data, len);

        if (wrote < 0) {
            loop->unwritable[fd] = true;
            if (fd == STDOUT_FILENO && errno != ETIMEDOUT && !loop->relay->tty) {
                loop->write_error = errno;
                loop->broken_ms = clock_ms();
            }
            return;
        }
        data += wrote;
        len -= (size_t)wrote;
        if (len > 0)
            handle_signals(loop);
    }
}

static void on_marker(void *user, int fd, char kind, int number)
{
    struct loop *loop = user;
    struct relay *relay = loop->relay;

    if (kind == 's' && !relay->started) {
        relay->started = true;
        if (relay->tty) {
            tty_make_raw();
            resize(loop);
        }
    } else if (kind == 'z') {
        loop->wants_suspend = relay->tty;
    } else if (kind == 'x') {
        loop->ended[fd] = true;
        relay->finished = loop->ended[STDOUT_FILENO] && (relay->tty || loop->ended[STDERR_FILENO]);
        relay->status = relay->finished ? number & 0xff : relay->status;
    }
}

static void on_frame(void *user, int fd, const char *data, size_t len)
{
    scanner_feed(&((struct loop *)user)->scanners[fd], data, len);
}

static int read_stream(struct loop *loop, struct err *err)
{
    struct relay *relay = loop->relay;
    ssize_t got = stream_read(&relay->stream, loop->output, sizeof(loop->output));

    /* TLS may hold more than the socket shows, so read until there is none. */
    loop->has_more = got > 0;
    loop->stream_ended = got == 0 || got == -1;
    if (loop->stream_ended && (loop->frames.left || loop->frames.head_len))
        return engine_lost(relay->engine, "broke off in the middle of the output", err);
    if (got <= 0)
        return 0;
    loop->heard_ms = clock_ms();
    loop->unanswered_ms = 0;
    if (relay->tty)
        on_frame(loop, STDOUT_FILENO, loop->output, (size_t)got);
    else if (frames_feed(&loop->frames, loop->output, (size_t)got, on_frame, loop) < 0)
        return engine_lost(relay->engine, "sent a garbled stream", err);
    return 0;
}

static void read_input(struct loop *loop)
{
    ssize_t got = read(STDIN_FILENO, loop->input, sizeof(loop->input));

    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    loop->input_sent = 0;
    loop->input_len = got > 0 ? (size_t)got : 0;
    loop->input_ended = got <= 0;
    /* With a terminal, closing our half would end the output too. */
    if (loop->input_ended && !loop->relay->tty)
        stream_end_input(&loop->relay->stream);
    if (loop->relay->tty && !loop->unanswered_ms)
        loop->unanswered_ms = clock_ms();
}

static void send_input(struct loop *loop)
{
    ssize_t sent = stream_write(&loop->relay->stream, loop->input + loop->input_sent,
                                loop->input_len - loop->input_sent);

    loop->input_ended |= sent < 0;
    loop->input_sent = sent < 0 ? loop->input_len : loop->input_sent + (size_t)sent;
}

/* The tool cannot see that our stdout is gone, so it is told: gently, and then less so. */
static void tell_of_broken_pipe(struct loop *loop)
{
    int64_t kept_writing_ms = loop->last_output_ms - loop->broken_ms;

    if (loop->pipe_signals == 0 || (loop->pipe_signals == 1 && kept_writing_ms > PIPE_TERM_MS))
        forward(loop, loop->pipe_signals++ ? SIGTERM : SIGPIPE);
    else if (kept_writing_ms > PIPE_GIVE_UP_MS)
        loop->relay->status = EXIT_SIGNAL + SIGPIPE;
}

static int on_quiet(struct loop *loop, int64_t begun_ms, struct err *err)
{
    struct relay *relay = loop->relay;

    scanner_flush(&loop->scanners[STDOUT_FILENO]);
    scanner_flush(&loop->scanners[STDERR_FILENO]);
    if (!relay->started && engine_too_slow(relay->engine, clock_ms() - begun_ms))
        return engine_lost(relay->engine, "started the run, but nothing came of it", err);
    /* The tool may be silent for ever, the engine not. In raw mode even Ctrl-C is only a key. */
    if (clock_ms() - loop->heard_ms < relay->engine->timeout_ms &&
        (!loop->unanswered_ms || clock_ms() - loop->unanswered_ms < UNANSWERED_MS))
        return 0;
    uint64_t mark = arena_mark();
    if (engine_ping(relay->engine, err) < 0)
        return -1;
    arena_release(mark);
    loop->heard_ms = clock_ms();
    loop->unanswered_ms = 0;
    return 0;
}

static int turn(struct loop *loop, int64_t begun_ms, struct err *err)
{
    struct relay *relay = loop->relay;
    bool sending = loop->input_sent < loop->input_len;
    bool reading =
        relay->started && !sending && !loop->input_ended && (relay->tty || !tty_in_background());
    struct pollfd fds[] = {
        {.fd = relay->stream.fd, .events = POLLIN | (sending ? POLLOUT : 0)},
        {.fd = reading ? STDIN_FILENO : -1, .events = POLLIN},
        {.fd = relay->started ? signals_fd() : -1, .events = POLLIN},
    };

    if (tty_poll(fds, COUNT(fds), loop->has_more ? 0 : TICK_MS) == 0 && !loop->has_more)
        return on_quiet(loop, begun_ms, err);
    if (fds[2].revents)
        handle_signals(loop);
    if (fds[1].revents)
        read_input(loop);
    if (loop->input_sent < loop->input_len)
        send_input(loop);
    if ((loop->has_more || (fds[0].revents & ~POLLOUT)) && read_stream(loop, err) < 0)
        return -1;
    if (loop->wants_suspend) {
        loop->wants_suspend = false;
        tty_suspend();
        resize(loop);
        stream_write(&relay->stream, "\n", 1);
    }
    if (loop->broken_ms && relay->status < 0 && !loop->stream_ended)
        tell_of_broken_pipe(loop);
    return 0;
}

/* Returns when the run is over or its stream has ended, with the terminal as it was. */
int relay_run(struct relay *relay, struct err *err)
{
    struct loop *loop = NEW(struct loop);
    int64_t begun_ms = clock_ms();
    int result = 0;

    loop->relay = relay;
    loop->has_more = true;
    loop->heard_ms = begun_ms;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        loop->scanners[fd] = (struct scanner){.prefix = marker_prefix(relay->slot->id),
                                              .on_data = on_data,
                                              .on_marker = on_marker,
                                              .user = loop,
                                              .fd = fd};
    for (relay->status = -1; result == 0 && relay->status < 0 && !loop->stream_ended;) {
        if (loop->undelivered.number && clock_ms() >= loop->undelivered.resend_ms)
            resend(loop);
        else if (loop->refused_resizes && clock_ms() >= loop->resize_again_ms)
            resize(loop);
        else
            result = turn(loop, begun_ms, err);
    }
    scanner_flush(&loop->scanners[STDOUT_FILENO]);
    scanner_flush(&loop->scanners[STDERR_FILENO]);
    if (relay->tty && relay->started && !relay->finished)
        tty_reset_screen();
    tty_restore();

    if (!relay->finished && relay->status >= 0 && signal_name(loop->undelivered.number))
        warn("ending the run by force, as SIG%s did not reach it: %s",
             signal_name(loop->undelivered.number), loop->undelivered.why.message);
    if (loop->pipe_signals > 1)
        relay->status = EXIT_SIGNAL + SIGPIPE;
    errno = loop->write_error;
    return errno && errno != EPIPE ? fail_errno(err, "cannot write the output") : result;
}

/* A status that only the engine could tell is not the tool's, and would pass for it. */
void relay_explain_end(const struct relay *relay, int status)
{
    if (relay->started && relay->status < 0 && status > EXIT_SIGNAL)
        report_warning(
            &(struct err){.message = "the run was killed from outside, before its post hooks",
                          .hint = "its container or the engine was stopped, or memory ran out"});
}
