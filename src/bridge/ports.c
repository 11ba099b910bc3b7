/* Forwards ports between the host's loopback and the container's. No other address is used. */
#include "bridge/broker.h"
#include "network/network.h"

enum { CALLBACK_MS = 10 * 60 * 1000, FIRST_FREE_PORT = 1024 };

/* The first or the second of PORT[:PORT]; 0 for "auto". */
int port_in_pair(const char *pair, int which)
{
    return (int)strtol(which && strchr(pair, ':') ? strchr(pair, ':') + 1 : pair, NULL, 10);
}

static void record(const struct ports *ports)
{
    uint64_t mark = arena_mark();
    struct list pairs = {0};

    for (const struct forward *at = ports->at; at != ports->at + ports->len; at++)
        if (at->fds[0] >= 0)
            list_add(&pairs, fmt("%d:%d", at->host_port, at->port));
    file_replace(ports->record, list_join(pairs, " "), &(struct err){0});
    arena_release(mark);
}

static void stop_listening(struct forward *forward)
{
    for (size_t i = 0; i < COUNT(forward->fds); i++) {
        if (forward->fds[i] >= 0)
            close(forward->fds[i]);
        forward->fds[i] = -1;
    }
}

static struct forward *find(struct ports *ports, int port)
{
    for (struct forward *at = ports->at; at != ports->at + ports->len; at++)
        if (at->port == port)
            return at;
    return NULL;
}

static struct forward *free_place(struct ports *ports, int port)
{
    struct forward *earlier = find(ports, port);

    if (earlier && earlier->fds[0] < 0)
        return earlier;
    if (ports->len < FORWARD_LIMIT)
        return &ports->at[ports->len];
    for (struct forward *at = ports->at; at != ports->at + ports->len; at++)
        if (at->fds[0] < 0)
            return at;
    errno = EMFILE;
    return NULL;
}

/* The host's port behind one that dbox-inside listens on for allow_localhost, or -1. */
static int allowed_behind(const struct ports *ports, int port)
{
    FOR_EACH_TEXT (pair, ports->allowed)
        if (port_in_pair(pair, 0) == port)
            return port_in_pair(pair, 1);
    return -1;
}

/* Forwards a host port, or any free one if `host_port` is 0. Fails with errno. */
int ports_forward(struct ports *ports, enum forward_kind kind, int host_port, int port)
{
    struct forward forward = {kind, host_port, port, .until_ms = clock_ms() + CALLBACK_MS}, *place;

    errno = ELOOP; /* a port that dbox-inside listens on leads back to the host */
    if (port == PROXY_PORT || allowed_behind(ports, port) >= 0)
        return -1;
    for (place = ports->at; place != ports->at + ports->len; place++) {
        if (place->fds[0] >= 0 && place->host_port == host_port && place->port == port) {
            place->until_ms = forward.until_ms;
            return 0;
        }
    }
    if (!(place = free_place(ports, port)) || loopback_listen(host_port, forward.fds) < 0)
        return -1;
    forward.host_port = loopback_port_of(forward.fds[0]);
    ports->len += place == ports->at + ports->len;
    *place = forward;
    record(ports);
    return 0;
}

/* Follows a port that the tool opened or closed. A restarted server keeps its host port. */
void ports_follow(struct ports *ports, uint32_t report)
{
    int port = (int)(report & 0xffff);
    struct forward *known = find(ports, port);

    if (!ports->follows || port < FIRST_FREE_PORT)
        return;
    if (report & PORT_GONE) {
        if (known && known->kind == FOLLOWED && known->fds[0] >= 0) {
            stop_listening(known);
            record(ports);
        }
    } else if ((!known || known->fds[0] < 0) &&
               ports_forward(ports, FOLLOWED, known ? known->host_port : port, port) < 0) {
        ports_forward(ports, FOLLOWED, 0, port);
    }
}

/* Connects to the host port behind a port of the container. Returns -1 if that is not allowed. */
int ports_connect(const struct ports *ports, int port)
{
    return allowed_behind(ports, port) < 0 ? -1 : loopback_connect(allowed_behind(ports, port));
}

size_t ports_watch(struct ports *ports, bool can_open, struct pollfd *fds)
{
    for (size_t i = 0; i < 2 * ports->len; i++) {
        struct forward *forward = &ports->at[i / 2];

        if (forward->kind == CALLBACK && forward->fds[0] >= 0 && clock_ms() > forward->until_ms) {
            stop_listening(forward);
            record(ports);
        }
        fds[i] = (struct pollfd){.fd = can_open ? forward->fds[i % 2] : -1, .events = POLLIN};
    }
    return 2 * ports->len;
}

void ports_accept(const struct ports *ports, struct tunnels *tunnels, const struct pollfd *fds,
                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fds[i].revents)
            tunnels_accept(tunnels, fds[i].fd, TUNNEL_PORT, ports->at[i / 2].port);
}

void ports_close(struct ports *ports)
{
    for (; ports->len > 0; ports->len--)
        stop_listening(&ports->at[ports->len - 1]);
}
