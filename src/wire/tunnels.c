/*
 * Moves bytes between descriptors and their tunnels, never blocking. Each tunnel has windows of its
 * own, so one that stalls holds up nothing else. END is a half-close, and CLOSE ends the tunnel.
 */
#include "wire/wire.h"

enum {
    NOT_FOR_PORTS = 16, /* so that open connections cannot hold up a paste or a call */
    OTHER_FILES = 48,   /* the fewest that tunnels leave to the rest of the process */
    WIDEST_WINDOW = 1 << 20,
    QUIET_MS = 50,
    STALLED_MS = 10000,
    GROWTH_LIMIT = 4 << 20, /* for all windows together, beyond their first size */
    CHUNK = 128 << 10,      /* also the most tunnel data that can be queued ahead of a keystroke */
};

static enum stream_id outgoing(const struct tunnels *tunnels, size_t id)
{
    return FIRST_TUNNEL_STREAM + 2 * id + (tunnels->wire->end == WIRE_INSIDE);
}

static struct tunnel *activate(struct tunnels *tunnels, size_t id, int fd)
{
    tunnels->at[id] = (struct tunnel){.fd = fd, .queue.size = TUNNEL_WINDOW};
    tunnels->active[tunnels->active_count++] = (uint16_t)id;
    return &tunnels->at[id];
}

static void deactivate(struct tunnels *tunnels, size_t id)
{
    uint16_t *place = tunnels->active, *end = place + --tunnels->active_count;

    while (*place != id)
        place++;
    memmove(place, place + 1, (size_t)(end - place) * sizeof(*place));
}

static void release(struct tunnels *tunnels, size_t id)
{
    struct tunnel *tunnel = &tunnels->at[id];

    close(tunnel->fd);
    free(tunnel->queue.data);
    tunnels->growth -= tunnel->queue.size - TUNNEL_WINDOW;
    *tunnel = (struct tunnel){.fd = -1, .verdict = tunnel->verdict};
    deactivate(tunnels, id);
}

/* Returns an unused number from this end's half, or TUNNEL_LIMIT. */
static size_t free_id(const struct tunnels *tunnels, enum tunnel_kind kind)
{
    size_t half = tunnels->wire->tunnel_limit / 2, id = tunnels->wire->end == WIRE_HOST ? 0 : half;

    for (size_t end = id + half - (kind == TUNNEL_PORT ? NOT_FOR_PORTS : 0); id < end; id++)
        if (!tunnels->wire->flows[outgoing(tunnels, id)].is_open)
            return id;
    return TUNNEL_LIMIT;
}

/*
 * Whether one more tunnel leaves the process descriptors for its other work. The soft limit is
 * raised only as far as that takes, because the programs that the process starts inherit it.
 * So under a hard limit, about three quarters of that many connections fit.
 */
static bool has_descriptor(const struct tunnels *tunnels, enum tunnel_kind kind)
{
    static struct rlimit known;
    size_t count = tunnels->active_count + (kind == TUNNEL_PORT ? NOT_FOR_PORTS : 0);
    rlim_t needed = count + count / 4 + OTHER_FILES;

    if (needed <= known.rlim_cur)
        return true;
    getrlimit(RLIMIT_NOFILE, &known);
    return needed <= known.rlim_cur ||
           (needed <= known.rlim_max &&
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){needed, known.rlim_max}) == 0);
}

/* While this is false, new connections wait in their listener's backlog. */
bool tunnels_can_open(const struct tunnels *tunnels, enum tunnel_kind kind)
{
    return free_id(tunnels, kind) < TUNNEL_LIMIT && has_descriptor(tunnels, kind) &&
           queue_room(&tunnels->wire->out) > WIRE_RESERVE;
}

/* Takes over `fd`. Call only if tunnels_can_open is true. */
struct tunnel *tunnels_open(struct tunnels *tunnels, int fd, enum tunnel_kind kind, int number)
{
    size_t id = free_id(tunnels, kind);

    wire_open_tunnel(tunnels->wire, outgoing(tunnels, id), (uint32_t)kind << 16 | (uint16_t)number);
    return activate(tunnels, id, fd);
}

void tunnels_accept(struct tunnels *tunnels, int listener, enum tunnel_kind kind, int number)
{
    for (int fd; tunnels_can_open(tunnels, kind) && (fd = accept(listener, NULL, NULL)) >= 0;)
        tunnels_open(tunnels, socket_prepare(fd), kind, number);
}

/* A window doubles while the reader keeps up, so only fast tunnels get a wide one. */
static void grant(struct tunnels *tunnels, size_t id)
{
    struct tunnel *tunnel = &tunnels->at[id];
    size_t size = tunnel->queue.size;

    if (tunnel->taken < size / 4)
        return;
    if (tunnel->queue.len == 0 && size < WIDEST_WINDOW && tunnels->growth + size <= GROWTH_LIMIT) {
        free(tunnel->queue.data);
        tunnel->queue = (struct queue){.size = 2 * size};
        tunnels->growth += size;
        tunnel->taken += (uint32_t)size;
    }
    wire_grant(tunnels->wire, outgoing(tunnels, id) ^ 1, tunnel->taken);
    tunnel->taken = 0;
}

/* Passes a half-close on, and closes the tunnel when neither direction has more to do. */
static void settle(struct tunnels *tunnels, size_t id)
{
    struct tunnel *tunnel = &tunnels->at[id];
    enum stream_id out = outgoing(tunnels, id), in = out ^ 1;
    const struct flow *flows = tunnels->wire->flows;

    if (tunnel->queue.len == 0 && flows[in].is_ended && !tunnel->is_shut) {
        shutdown(tunnel->fd, SHUT_WR);
        tunnel->is_shut = true;
    }
    if (tunnel->queue.len == 0 &&
        (flows[out].is_closed || (tunnel->is_shut && flows[out].is_ended))) {
        wire_close_tunnel(tunnels->wire, in, tunnel->has_failed);
        release(tunnels, id);
    } else if (!tunnel->is_shut) {
        grant(tunnels, id);
    }
}

/* After a failed write the rest is dropped, but the peer's last answer is still read. */
static size_t write_some(struct tunnel *tunnel, const char *data, size_t len)
{
    ssize_t wrote = tunnel->is_shut ? (ssize_t)len : write(tunnel->fd, data, len);

    if (wrote < 0 && (errno == EAGAIN || errno == EINTR || errno == ENOTCONN))
        return 0;
    if (wrote < 0)
        tunnel->is_shut = tunnel->has_failed = true;
    wrote = wrote < 0 ? (ssize_t)len : wrote;
    tunnel->taken += (uint32_t)wrote;
    return (size_t)wrote;
}

static void deliver(struct tunnel *tunnel, const char *data, size_t len)
{
    size_t wrote = tunnel->queue.len == 0 ? write_some(tunnel, data, len) : 0;

    if (wrote == len)
        return;
    if (!tunnel->queue.data && !(tunnel->queue.data = malloc(tunnel->queue.size)))
        abort();
    queue_add(&tunnel->queue, data + wrote, len - wrote);
}

/* Handles the other end's OPEN: connects the tunnel to a descriptor, or refuses it. */
static void answer(struct tunnels *tunnels, size_t id, uint32_t value)
{
    enum tunnel_kind kind = value >> 16;
    int fd = tunnels->answer && has_descriptor(tunnels, kind)
                 ? tunnels->answer(tunnels->user, kind, (uint16_t)value)
                 : -1;

    tunnels->at[id].verdict = NULL;
    if (fd < 0)
        wire_close_tunnel(tunnels->wire, outgoing(tunnels, id) ^ 1, true);
    else
        activate(tunnels, id, fd);
}

/* For every frame of a stream from FIRST_TUNNEL_STREAM on. */
void tunnels_receive(struct tunnels *tunnels, const struct frame *frame)
{
    size_t id = (frame->stream - FIRST_TUNNEL_STREAM) / 2;
    struct tunnel *tunnel = &tunnels->at[id];

    if (frame->type == FRAME_OPEN) {
        answer(tunnels, id, frame->value);
        return;
    }
    if (frame->type == FRAME_CLOSE && tunnel->verdict)
        *tunnel->verdict = frame->value ? VERDICT_FAILED : VERDICT_DONE;
    if (tunnels->wire->flows[outgoing(tunnels, id) ^ 1].is_closed)
        return;
    if (frame->type == FRAME_DATA)
        deliver(tunnel, frame->data, frame->value);
    /* A reset tells a client that nothing listens; a plain close would look like an answer. */
    if (frame->type == FRAME_CLOSE && frame->value &&
        !tunnels->wire->flows[outgoing(tunnels, id) ^ 1].is_ended)
        setsockopt(tunnel->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    settle(tunnels, id);
}

static size_t room_for(const struct tunnels *tunnels, size_t id)
{
    size_t room = wire_room(tunnels->wire, outgoing(tunnels, id));

    return tunnels->wire->out.len >= CHUNK ? 0 : room < CHUNK ? room : CHUNK;
}

/* Fills at most TUNNEL_LIMIT places, and returns how many. */
size_t tunnels_watch(const struct tunnels *tunnels, struct pollfd *fds)
{
    for (size_t i = 0; i < tunnels->active_count; i++) {
        const struct tunnel *tunnel = &tunnels->at[tunnels->active[i]];
        int events = (room_for(tunnels, tunnels->active[i]) ? POLLIN : 0) |
                     (tunnel->queue.len ? POLLOUT : 0);

        fds[i] = (struct pollfd){.fd = events ? tunnel->fd : -1, .events = (short)events};
    }
    return tunnels->active_count;
}

/*
 * Returns false if the peer has reset the connection. The reset is passed on, because a plain end
 * would make the data look complete.
 */
static bool read_some(struct tunnels *tunnels, size_t id)
{
    static char chunk[CHUNK];
    size_t room = room_for(tunnels, id);

    if (room == 0)
        return true;
    ssize_t got = read(tunnels->at[id].fd, chunk, room);
    if (got < 0 && errno == ECONNRESET) {
        wire_close_tunnel(tunnels->wire, outgoing(tunnels, id) ^ 1, true);
        release(tunnels, id);
        return false;
    }
    tunnels->reads += got > 0;
    if (got > 0)
        wire_write(tunnels->wire, outgoing(tunnels, id), chunk, (size_t)got);
    else if (got == 0 || (errno != EAGAIN && errno != EINTR))
        wire_end(tunnels->wire, outgoing(tunnels, id));
    deactivate(tunnels, id); /* to the back of the line */
    tunnels->active[tunnels->active_count++] = (uint16_t)id;
    return true;
}

/* Call right after the poll, before any tunnel is opened or any frame received. */
void tunnels_move(struct tunnels *tunnels, const struct pollfd *fds, size_t count)
{
    uint16_t watched[TUNNEL_LIMIT];

    memcpy(watched, tunnels->active, count * sizeof(*watched));
    for (size_t i = 0; i < count; i++) {
        struct tunnel *tunnel = &tunnels->at[watched[i]];
        const char *data;

        if (!fds[i].revents)
            continue;
        if (tunnel->queue.len > 0) {
            size_t len = queue_front(&tunnel->queue, &data);

            queue_drop(&tunnel->queue, write_some(tunnel, data, len));
        }
        if (!(fds[i].revents & ~POLLOUT) || read_some(tunnels, watched[i]))
            settle(tunnels, watched[i]);
    }
}

/* How long a run that has ended should wait, after the last read, for data left in its sockets. */
int tunnels_patience_ms(const struct tunnels *tunnels)
{
    int patience_ms = 0;

    for (size_t i = 0; i < tunnels->active_count; i++) {
        const struct flow *flow = &tunnels->wire->flows[outgoing(tunnels, tunnels->active[i])];
        struct pollfd unread = {.fd = tunnels->at[tunnels->active[i]].fd, .events = POLLIN};

        if (!flow->is_ended && !flow->is_closed)
            patience_ms =
                patience_ms == STALLED_MS || poll(&unread, 1, 0) > 0 ? STALLED_MS : QUIET_MS;
    }
    return patience_ms;
}

/* Whether some descriptor has yet to take what has come for it. */
bool tunnels_are_behind(const struct tunnels *tunnels)
{
    for (size_t i = 0; i < tunnels->active_count; i++)
        if (tunnels->at[tunnels->active[i]].queue.len > 0)
            return true;
    return false;
}

void tunnels_close(struct tunnels *tunnels)
{
    while (tunnels->active_count > 0)
        release(tunnels, tunnels->active[0]);
}
