/* Accepts connections, each in a process of its own, and copies bytes between two of them. */
#include "inside/network.h"

enum { CHUNK = 64 << 10, HALF_OPEN_MS = 3600 * 1000, UDP_IDLE_MS = 120 * 1000, FULL_MS = 100 };

struct direction {
    int from, to;
    uint64_t left; /* that may still be read */
    size_t at, len;
    bool is_ended;
    char bytes[CHUNK];
};

/* Copies one chunk. One read gives one write, so datagrams keep their bounds. */
static void move(struct direction *way)
{
    if (way->len == 0) {
        ssize_t got = read(way->from, way->bytes, way->left < CHUNK ? way->left : CHUNK);

        if (got < 0 && errno == EAGAIN)
            return;
        if (got <= 0) {
            way->is_ended = true;
            if (shutdown(way->to, SHUT_WR) < 0 && errno == ENOTSOCK)
                close(way->to);
            return;
        }
        way->at = 0;
        way->len = (size_t)got;
        way->left -= (size_t)got;
    }
    ssize_t wrote = write(way->to, way->bytes + way->at, way->len);
    way->at += wrote > 0 ? (size_t)wrote : 0;
    way->len -= wrote > 0 ? (size_t)wrote : 0;
    way->is_ended = wrote < 0 && errno != EAGAIN;
}

static void copy(struct direction ways[2], int idle_ms)
{
    for (int i = 0; i < 2; i++) {
        fcntl(ways[i].from, F_SETFL, O_NONBLOCK);
        fcntl(ways[i].to, F_SETFL, O_NONBLOCK);
    }
    while (!ways[0].is_ended || !ways[1].is_ended) {
        bool is_half_open = ways[0].is_ended || ways[1].is_ended;
        struct pollfd fds[2];

        for (int i = 0; i < 2; i++) {
            fds[i] = ways[i].len ? (struct pollfd){.fd = ways[i].to, .events = POLLOUT}
                                 : (struct pollfd){.fd = ways[i].from, .events = POLLIN};
            fds[i].fd = ways[i].is_ended ? -1 : fds[i].fd;
        }
        if (poll(fds, 2, idle_ms < 0 && is_half_open ? HALF_OPEN_MS : idle_ms) <= 0)
            return;
        for (int i = 0; i < 2; i++)
            if (fds[i].revents)
                move(&ways[i]);
    }
}

static bool is_datagram(int fd)
{
    int type = SOCK_STREAM;

    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)});
    return type != SOCK_STREAM;
}

/* Copies at most `most` bytes of `in` to `far`, and `far` to `out`, until both have ended. */
void relay(int in, int out, int far, uint64_t most)
{
    static struct direction ways[2];

    ways[0].from = in;
    ways[0].to = ways[1].from = far;
    ways[1].to = out;
    ways[0].left = most;
    ways[1].left = UINT64_MAX;
    if (far >= 0)
        copy(ways, is_datagram(far) ? UDP_IDLE_MS : -1);
}

/* On every IPv4 address. `type` is SOCK_STREAM or SOCK_DGRAM. */
int public_listen(int type, int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = socket_prepare(socket(AF_INET, type, 0));

    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -1;
    return type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0 ? -1 : fd;
}

/*
 * Returns the socket for a new client, or -1. For UDP, the socket that holds the first datagram is
 * connected to its sender, and a new one takes over the listening.
 */
static int admit(struct acceptor *acceptor)
{
    struct sockaddr_in peer;
    socklen_t len = sizeof(peer);
    int fd = acceptor->fd;

    if (!acceptor->is_udp)
        return socket_prepare(accept(fd, NULL, NULL));
    if (recvfrom(fd, NULL, 0, MSG_PEEK, (struct sockaddr *)&peer, &len) < 0 ||
        connect(fd, (struct sockaddr *)&peer, len) < 0)
        return -1;
    acceptor->fd = public_listen(SOCK_DGRAM, loopback_port_of(fd));
    return fd;
}

void acceptors_add(struct acceptors *all, struct acceptor acceptor)
{
    if (acceptor.fd < 0 || !(all->at = realloc(all->at, (all->len + 1) * sizeof(acceptor))))
        die("listen for the network's proxy");
    all->at[all->len++] = acceptor;
}

void acceptors_serve(struct acceptors all)
{
    struct pollfd *fds = calloc(all.len + 1, sizeof(*fds));

    if (!fds)
        die("allocate memory");
    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        for (size_t i = 0; i < all.len; i++)
            fds[i] = (struct pollfd){.fd = all.at[i].fd, .events = POLLIN};
        poll(fds, all.len, -1);
        for (size_t i = 0; i < all.len; i++) {
            int client = fds[i].revents ? admit(&all.at[i]) : -1;
            pid_t pid = client < 0 ? 1 : fork();

            if (pid == 0) {
                all.at[i].serve(client, all.at[i].detail);
                _exit(0);
            }
            close(client);
            if (pid < 0) /* at the limit of pids */
                poll(NULL, 0, FULL_MS);
        }
    }
}
