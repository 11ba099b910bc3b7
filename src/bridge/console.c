/*
 * Moves bytes between dbox's standard streams and the channel. Other programs share those
 * descriptors, so dbox must not make them non-blocking; it writes only what poll has promised.
 */
#include "bridge/channel.h"

enum { STALL_MS = 2000, CTRL_C = 3, CTRL_BACKSLASH = 28 };

/* Sets in `streams` how the tool's streams must be, to be like dbox's own. */
void console_open(struct console *console, bool tty, struct exec_streams *streams)
{
    struct stat info[3] = {0};

    *console = (struct console){.tty = tty};
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        struct sink *sink = &console->sinks[fd];

        fstat(fd, &info[fd]);
        sink->moved_ms = clock_ms();
        sink->is_terminal = isatty(fd);
        sink->may_block =
            sink->is_terminal || S_ISFIFO(info[fd].st_mode) || S_ISSOCK(info[fd].st_mode);
    }
    if (tty)
        streams->terminal = fmt("%d %d", tty_size().rows, tty_size().cols);
    if ((tty && console->sinks[STDERR_FILENO].is_terminal) ||
        (info[1].st_ino && info[1].st_dev == info[2].st_dev && info[1].st_ino == info[2].st_ino))
        streams->is_joined = true;
}

static size_t input_room(const struct console *console, const struct channel *channel)
{
    size_t room = wire_room(&channel->wire, STREAM_IN);
    size_t held = console->paste ? console->paste->typed.len + console->paste->cleared.len : 0;

    return room > held ? room - held : 0;
}

/* An idle output is watched too: poll reports an error on a pipe as soon as its reader has left. */
void console_watch(const struct console *console, const struct channel *channel, bool has_focus,
                   struct pollfd *fds)
{
    bool wants_input = channel->phase == RUNNING && has_focus && input_room(console, channel) > 0;

    fds[STDIN_FILENO] = (struct pollfd){.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN};
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        fds[fd] = (struct pollfd){.fd = channel->wire.flows[fd].is_closed ? -1 : fd,
                                  .events = channel->outputs[fd].queue.len ? POLLOUT : 0};
}

void console_read(struct console *console, struct channel *channel)
{
    static struct clipboard_reply reply;
    char chunk[64 << 10];
    size_t room = input_room(console, channel);

    if (room == 0)
        return;
    ssize_t got = read(STDIN_FILENO, chunk, room < sizeof(chunk) ? room : sizeof(chunk));
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            wire_end(&channel->wire, STREAM_IN);
        return;
    }
    if (isatty(STDIN_FILENO) &&
        !(got = (ssize_t)clipboard_empty_replies(&reply, chunk, (size_t)got)))
        return;
    if (console->paste)
        buf_add(&console->paste->typed, chunk, (size_t)got);
    else
        wire_write(&channel->wire, STREAM_IN, chunk, (size_t)got);
    if (!console->tty)
        return;
    cues_note_keys(&console->cues, chunk, (size_t)got);
    if (memchr(chunk, CTRL_C, (size_t)got) || memchr(chunk, CTRL_BACKSLASH, (size_t)got))
        console->typed_signal = memchr(chunk, CTRL_C, (size_t)got) ? SIGINT : SIGQUIT;
    if (!console->typed_ms)
        console->typed_ms = clock_ms();
}

/* Sends the keys that have been looked at for pictures. */
void console_feed(struct console *console, struct channel *channel)
{
    if (!console->paste)
        return;
    paste_advance(console->paste, &channel->tunnels);

    struct buf *cleared = &console->paste->cleared;
    size_t len = MIN(cleared->len, wire_room(&channel->wire, STREAM_IN));
    wire_write(&channel->wire, STREAM_IN, cleared->data, len);
    buf_drop(cleared, len);
}

static void write_waiting(struct console *console, struct channel *channel, int fd)
{
    struct sink *sink = &console->sinks[fd];
    const char *data;

    for (size_t len; (len = queue_front(&channel->outputs[fd].queue, &data)) > 0;) {
        if (sink->may_block && tty_poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0) <= 0)
            return;
        if (sink->may_block && len > PIPE_BUF)
            len = PIPE_BUF;
        ssize_t wrote = sink->is_terminal ? display_write(fd, data, len) : write(fd, data, len);
        if (wrote < 0 && (errno == EAGAIN || errno == EINTR))
            return;
        if (wrote < 0) {
            if (fd == STDOUT_FILENO && !sink->may_block)
                console->write_error = errno;
            channel_drop(channel, fd);
            return;
        }
        channel_take(channel, fd, (size_t)wrote);
        sink->moved_ms = clock_ms();
    }
}

/* `fds` was polled before the newest bytes came, so each output is tried whatever it says. */
void console_write(struct console *console, struct channel *channel, const struct pollfd *fds,
                   bool is_in_a_hurry)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        struct queue *queue = &channel->outputs[fd].queue;

        if (fds[fd].revents & (POLLERR | POLLHUP | POLLNVAL))
            channel_drop(channel, fd);
        write_waiting(console, channel, fd);
        /* A signal must be able to end dbox even if nobody reads its output. */
        if (is_in_a_hurry && queue->len > 0 && clock_ms() - console->sinks[fd].moved_ms > STALL_MS)
            channel_take(channel, fd, queue->len);
    }
}

/* Whether output waits to be written; with `on_screen`, only output for a terminal counts. */
bool console_is_behind(const struct console *console, const struct channel *channel, bool on_screen)
{
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (channel->outputs[fd].queue.len > 0 && (!on_screen || console->sinks[fd].is_terminal))
            return true;
    return false;
}
