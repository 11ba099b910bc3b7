/* Moves bytes between the channel and the tool's pipes or terminal, never blocking on either. */
#include "inside/inside.h"

enum { INPUT_WINDOW = 256 << 10, LEAST_GRANT = 32 << 10, CHUNK = 64 << 10, PIPE_LIMIT = 1 << 20 };
enum { KEPT_INPUT_WINDOW = 16 << 20 }; /* so that the host can leave before the tool has read */

static int open_terminal(struct streams *streams, const char *size, int tools[3])
{
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    struct termios modes;
    char *columns;

    if (master < 0 || unlockpt(master) < 0)
        return -1;
    const char *name = ptsname(master);
    int slave = name ? open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
    if (slave < 0 || tcgetattr(slave, &modes) < 0)
        return -1;
    modes.c_iflag |= IUTF8;
    streams->is_terminal = true;
    streams->fds[STREAM_IN] = streams->fds[STREAM_OUT] = master;
    tools[STREAM_IN] = slave;
    tools[STREAM_OUT] = dup(slave);
    uint32_t rows = (uint32_t)strtoul(size, &columns, 10);
    streams_resize(streams, rows << 16 | (uint16_t)strtoul(columns, NULL, 10));
    return tcsetattr(slave, TCSANOW, &modes);
}

static int open_pipe(struct streams *streams, enum stream_id id, int tools[3])
{
    bool is_input = id == STREAM_IN;
    struct stat info;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0 || fstat(ends[0], &info) < 0)
        return -1;
    if (is_input)
        streams->input_pipe = info.st_ino;
    streams->fds[id] = ends[is_input];
    tools[id] = ends[!is_input];
    return fcntl(streams->fds[id], F_SETFL, O_NONBLOCK);
}

/* Sets `tools` to the other ends, which the caller hands on and closes. Fails with errno. */
int streams_open(struct streams *streams, struct wire *wire, const struct exec_request *request,
                 int tools[3])
{
    static struct spool spools[3];
    const char *size = request->streams.terminal;
    uint32_t window = request->kept ? KEPT_INPUT_WINDOW : INPUT_WINDOW;

    streams->input = (struct queue){.data = malloc(window), .size = window};
    streams->spools = request->kept ? spools : NULL;
    if (!streams->input.data || (streams->spools && (spool_open(&spools[STREAM_OUT]) < 0 ||
                                                     spool_open(&spools[STREAM_ERR]) < 0)))
        return -1;
    if (size
            ? open_terminal(streams, size, tools) < 0
            : open_pipe(streams, STREAM_IN, tools) < 0 || open_pipe(streams, STREAM_OUT, tools) < 0)
        return -1;
    wire_grant(wire, STREAM_IN, window);
    if (!request->streams.is_joined)
        return open_pipe(streams, STREAM_ERR, tools);
    /* One pipe for both keeps their order, as on the host. */
    wire_end(wire, STREAM_ERR);
    return (tools[STREAM_ERR] = dup(tools[STREAM_OUT])) < 0 ? -1 : 0;
}

void streams_resize(const struct streams *streams, uint32_t size)
{
    if (streams->is_terminal)
        ioctl(streams->fds[STREAM_IN], TIOCSWINSZ,
              &(struct winsize){.ws_row = size >> 16, .ws_col = size & 0xffff});
}

/* A terminal stays open, because closing it would send SIGHUP to the post hooks. */
static void close_stream(struct streams *streams, enum stream_id id)
{
    if (!streams->is_terminal || id == STREAM_ERR)
        close(streams->fds[id]);
    streams->fds[id] = -1;
}

/* Writes as much waiting input as the tool takes, and lets the host send as much again. */
void streams_feed(struct streams *streams, struct wire *wire)
{
    const char *data;
    size_t len = queue_front(&streams->input, &data);

    if (streams->fds[STREAM_IN] < 0)
        return;
    ssize_t wrote = len > 0 ? write(streams->fds[STREAM_IN], data, len) : 0;
    if (wrote < 0 && errno != EAGAIN) {
        if (!streams->is_disconnected)
            wire_close(wire, STREAM_IN);
        close_stream(streams, STREAM_IN);
    } else if (wrote > 0) {
        queue_drop(&streams->input, (size_t)wrote);
        streams->input_taken += (uint32_t)wrote;
    }
    if (streams->input_taken >= LEAST_GRANT && !streams->is_disconnected) {
        wire_grant(wire, STREAM_IN, streams->input_taken);
        streams->input_taken = 0;
    }
    if (streams->input.len == 0 && streams->input_is_whole && !streams->is_terminal)
        close_stream(streams, STREAM_IN);
}

static size_t output_room(const struct streams *streams, const struct wire *wire, enum stream_id id)
{
    if (streams->spools)
        return spool_room(&streams->spools[id], !streams->is_disconnected);
    return wire->flows[id].is_closed ? CHUNK : wire_room(wire, id);
}

bool streams_can_drain(const struct streams *streams, const struct wire *wire, enum stream_id id)
{
    return streams->fds[id] >= 0 && output_room(streams, wire, id) > 0;
}

/*
 * Reads once from the tool's stdout or stderr, and returns whether it passed any bytes on. If the
 * host's reader has left, a pipe is closed, so that its writer gets SIGPIPE. With `is_last` the run
 * is over, but a daemon in a service may hold the stream open; so it ends once it is empty, or has
 * given as much as a pipe can hold.
 */
bool streams_drain(struct streams *streams, struct wire *wire, enum stream_id id, bool is_last)
{
    static char chunk[CHUNK];
    bool is_closed = wire->flows[id].is_closed && !streams->spools;
    size_t room = output_room(streams, wire, id);
    ssize_t got = 0;

    if (!streams_can_drain(streams, wire, id))
        return false;
    if (!is_closed || (streams->is_terminal && id == STREAM_OUT))
        got = read(streams->fds[id], chunk, room < sizeof(chunk) ? room : sizeof(chunk));
    if (got > 0 && streams->spools)
        spool_add(&streams->spools[id], chunk, (size_t)got);
    else if (got > 0 && !is_closed)
        wire_write(wire, id, chunk, (size_t)got);
    if (got > 0 && is_last)
        streams->drained_after_end[id] += (size_t)got;
    if (got == 0 || (got < 0 && (errno != EAGAIN || is_last)) ||
        streams->drained_after_end[id] >= PIPE_LIMIT) {
        if (!streams->spools)
            wire_end(wire, id);
        close_stream(streams, id);
    }
    return got > 0 && !is_closed;
}

/* Whether streams_send has more to do at once. */
bool streams_have_unsent(const struct streams *streams, const struct wire *wire)
{
    for (enum stream_id id = STREAM_OUT;
         streams->spools && !streams->is_disconnected && id <= STREAM_ERR; id++)
        if (streams->spools[id].sent < streams->spools[id].end && wire_room(wire, id) > 0)
            return true;
    return false;
}

/* Passes on what a kept run has spooled. */
void streams_send(struct streams *streams, struct wire *wire)
{
    for (enum stream_id id = STREAM_OUT;
         streams->spools && !streams->is_disconnected && id <= STREAM_ERR; id++) {
        spool_send(&streams->spools[id], wire, id);
        if (streams->fds[id] < 0 && streams->spools[id].sent == streams->spools[id].end)
            wire_end(wire, id);
    }
}

/* A kept run has lost its link. The rest of a piped input will never come. */
void streams_disconnect(struct streams *streams)
{
    static const char remark[] = "dbox: warning: the link was lost before all input had arrived\n";

    if (!streams->is_terminal && !streams->input_is_whole && streams->fds[STREAM_IN] >= 0 &&
        spool_room(&streams->spools[STREAM_ERR], false) >= strlen(remark))
        spool_add(&streams->spools[STREAM_ERR], remark, strlen(remark));
    streams->is_disconnected = streams->input_is_whole = true;
}

/* `shown` is the request's `resume`. Returns whether the host will get all that it has missed. */
bool streams_resume(struct streams *streams, struct wire *wire, const char *shown)
{
    char *rest = (char *)shown;
    bool is_whole = true;

    for (struct spool *spool = streams->spools + STREAM_OUT; spool <= streams->spools + STREAM_ERR;
         spool++)
        is_whole &= spool_rewind(spool, !*shown ? spool->sent
                                        : streq(shown, "all")
                                            ? 0
                                            : spool->link_start + strtoull(rest, &rest, 10));
    streams->is_disconnected = false;
    streams->input_taken = 0;
    if (streams->is_terminal && streams->fds[STREAM_IN] >= 0)
        wire_grant(wire, STREAM_IN, (uint32_t)queue_room(&streams->input));
    else
        wire_close(wire, STREAM_IN);
    return is_whole;
}
