/* The container's ends of tunnels: what it listens on for the host, and what the host may reach. */
#include "inside/inside.h"

enum { LOOK_MS = 250, RETRY_MS = 100 };

/* Returns the descriptor for a tunnel that the host opens, or -1. */
static int answer(void *user, enum tunnel_kind kind, int number)
{
    static const char *const types[] = PICTURE_TYPES;
    const char *pictures = ((struct listeners *)user)->pictures;

    if (kind == TUNNEL_PORT)
        return loopback_connect(number);
    if (kind != TUNNEL_PICTURE || !pictures)
        return -1;
    const char *path = text("%s/%d.%s", pictures, number, types[number % COUNT(types)]);
    make_parents(path);
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int begin_listening(struct listener *listener)
{
    if (!listener->path)
        return loopback_listen(listener->port, listener->fds);
    return listener->fds[0] = local_listen(listener->path);
}

/*
 * Returns what went wrong, or NULL. In a service another command may hold the port already. That
 * one then serves both, and listeners_move takes the port over when it ends.
 */
static const char *add_listener(struct listeners *listeners, const char *item)
{
    struct listener *listener = &listeners->listeners[listeners->listener_count];
    char *place;

    if (listeners->listener_count == LISTENER_LIMIT)
        return "allow_localhost has more than 64 ports";
    listeners->listener_count++;
    *listener = (struct listener){.kind = strtol(item, &place, 10), .fds = {-1, -1}};
    place += strspn(place, " ");
    listener->path = *place == '/' ? place : NULL;
    listener->port = (int)strtol(place, NULL, 10);
    if (begin_listening(listener) >= 0 || (errno == EADDRINUSE && getpid() != 1 && !listener->path))
        return NULL;
    return text("cannot listen on %s in the container: %s%s", place, strerror(errno),
                errno == EACCES ? "\nchoose one above 1023, as in allow_localhost = { \"8080:80\" }"
                                : "");
}

/* Returns why the request cannot run, or NULL. */
const char *listeners_open(struct listeners *listeners, const struct exec_request *request)
{
    const char *reason = NULL;

    listeners->tunnels.answer = answer;
    listeners->tunnels.user = listeners;
    listeners->pictures = request->tunnels.pictures;
    listeners->variables = request->offer_variables;
    listeners->follows_ports = request->tunnels.follows_ports;
    FOR_EACH_TEXT (listener, request->tunnels.listeners)
        if (!reason)
            reason = add_listener(listeners, listener);
    return reason;
}

/* Closes the tunnels. Until the host reconnects, new connections are closed at once. */
void listeners_disconnect(struct listeners *listeners)
{
    tunnels_close(&listeners->tunnels);
    memset(listeners->reported, 0, sizeof(listeners->reported));
    listeners->is_disconnected = true;
}

void listeners_close(struct listeners *listeners)
{
    if (listeners->variables)
        unlink(listeners->variables);
    for (size_t i = 0; i < listeners->listener_count; i++)
        if (listeners->listeners[i].path)
            unlink(listeners->listeners[i].path);
}

/* Fills at most LISTENER_FDS places, and returns how many. It may shorten the timeout. */
size_t listeners_watch(const struct listeners *listeners, struct pollfd *fds, int *timeout_ms)
{
    int most_ms = listeners->follows_ports ? LOOK_MS : -1;

    for (size_t i = 0; i < 2 * listeners->listener_count; i++) {
        const struct listener *listener = &listeners->listeners[i / 2];

        fds[i] = (struct pollfd){
            .fd = tunnels_can_open(&listeners->tunnels, listener->kind) ? listener->fds[i % 2] : -1,
            .events = POLLIN};
        most_ms = listener->fds[0] < 0 ? RETRY_MS : most_ms;
    }
    if (most_ms >= 0 && (*timeout_ms < 0 || *timeout_ms > most_ms))
        *timeout_ms = most_ms;
    return 2 * listeners->listener_count +
           tunnels_watch(&listeners->tunnels, fds + 2 * listeners->listener_count);
}

/*
 * Sets a bit for each listening port. The kernel lists those first. Docker's resolver, on
 * 127.0.0.11, is left out.
 */
static void find_listening(const char *table, uint8_t *ports)
{
    FILE *file = fopen(table, "re");
    char line[256], address[40], port[8], state[4];

    for (bool is_heading = true; file && fgets(line, sizeof(line), file); is_heading = false) {
        if (is_heading)
            continue;
        if (sscanf(line, "%*s %39[^:]:%7s %*s %3s", address, port, state) != 3 ||
            !streq(state, "0A"))
            break;
        uint16_t number = (uint16_t)strtoul(port, NULL, 16);
        if (!streq(address, "0B00007F"))
            ports[number / 8] |= 1 << number % 8;
    }
    if (file)
        fclose(file);
}

/* Tells the host which ports have begun or ceased to listen since the last report. */
static void report_ports(struct listeners *listeners)
{
    struct wire *wire = listeners->tunnels.wire;
    uint8_t now[sizeof(listeners->reported)] = {0};

    listeners->looked_ms = now_ms();
    find_listening("/proc/net/tcp", now);
    find_listening("/proc/net/tcp6", now);
    for (uint32_t port = 0; port < 8 * sizeof(now) && queue_room(&wire->out) > WIRE_RESERVE;
         port++) {
        int bit = 1 << port % 8;

        if ((now[port / 8] ^ listeners->reported[port / 8]) & bit) {
            wire_send(wire, FRAME_LISTENS, port | (now[port / 8] & bit ? 0 : PORT_GONE));
            listeners->reported[port / 8] ^= bit;
        }
    }
}

void listeners_move(struct listeners *listeners, const struct pollfd *fds, size_t count)
{
    size_t listening = 2 * listeners->listener_count;
    size_t reads = listeners->tunnels.reads;

    tunnels_move(&listeners->tunnels, fds + listening, count - listening);
    if (listeners->tunnels.reads != reads)
        listeners->read_ms = now_ms();
    for (size_t i = 0; i < listening; i++) {
        struct listener *listener = &listeners->listeners[i / 2];

        if (fds[i].revents && listeners->is_disconnected)
            close(accept(fds[i].fd, NULL, NULL));
        else if (fds[i].revents)
            tunnels_accept(&listeners->tunnels, fds[i].fd, listener->kind, listener->port);
        else if (i % 2 == 0 && listener->fds[0] < 0)
            begin_listening(listener);
    }
    if (listeners->follows_ports && !listeners->is_disconnected &&
        now_ms() - listeners->looked_ms >= LOOK_MS)
        report_ports(listeners);
}
