/* The sockets at both ends of a tunnel. Programs mean by "localhost" either IPv4's or IPv6's. */
#include "wire/wire.h"

#include <netinet/tcp.h>

/* Linux has the answer to a connect on loopback at once, unless the listener's backlog is full. */
#ifdef __linux__
enum { CONNECT_MS = 0 };
#else
enum { CONNECT_MS = 20 };
#endif

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

static const int families[] = {AF_INET, AF_INET6};

/* Returns `fd`. Nagle is off: the program at the far end has already chosen whether to delay. */
int socket_prepare(int fd)
{
    if (fd >= 0) {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        fcntl(fd, F_SETFL, O_NONBLOCK);
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
    return fd;
}

static int close_and_fail(int fd)
{
    int saved = errno;

    if (fd >= 0)
        close(fd);
    errno = saved;
    return -1;
}

static socklen_t loopback(union address *address, int family, int port)
{
    if (family == AF_INET6) {
        address->v6 = (struct sockaddr_in6){
            .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
        return sizeof(address->v6);
    }
    address->v4 = (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    return sizeof(address->v4);
}

static int listen_on(const union address *address, socklen_t len)
{
    int fd = socket_prepare(socket(address->any.sa_family, SOCK_STREAM, 0));

    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    return bind(fd, &address->any, len) < 0 || listen(fd, SOMAXCONN) < 0 ? close_and_fail(fd) : fd;
}

int loopback_port_of(int fd)
{
    union address address = {0};

    getsockname(fd, &address.any, &(socklen_t){sizeof(address)});
    return ntohs(address.v4.sin_port);
}

/* Port 0 takes a free one. The second descriptor is -1 where there is no IPv6. */
int loopback_listen(int port, int fds[2])
{
    union address address;

#ifdef __APPLE__
    /* There a listener on loopback could take the place of another's on every address. */
    if (port && (fds[0] = loopback_connect(port)) >= 0) {
        errno = EADDRINUSE;
        return fds[0] = fds[1] = close_and_fail(fds[0]);
    }
#endif
    fds[1] = -1;
    if ((fds[0] = listen_on(&address, loopback(&address, AF_INET, port))) < 0)
        return -1;
    fds[1] = listen_on(&address, loopback(&address, AF_INET6, loopback_port_of(fds[0])));
    return fds[1] < 0 && errno == EADDRINUSE ? (fds[0] = close_and_fail(fds[0])) : 0;
}

/* The connection may still be under way. */
static int connect_to(const union address *address, socklen_t len)
{
    int fd = socket_prepare(socket(address->any.sa_family, SOCK_STREAM, 0)), failure = 0;

    if (fd < 0 || (connect(fd, &address->any, len) < 0 && errno != EINPROGRESS))
        return close_and_fail(fd);
    poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, CONNECT_MS);
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof(failure)});
    errno = failure;
    return failure ? close_and_fail(fd) : fd;
}

int loopback_connect(int port)
{
    union address address;
    int fd = -1;

    for (size_t i = 0; i < 2 && fd < 0; i++)
        fd = connect_to(&address, loopback(&address, families[i], port));
    return fd;
}

static int at_path(const char *path, int (*action)(const union address *, socklen_t))
{
    union address address = {.local.sun_family = AF_UNIX};

    errno = ENAMETOOLONG;
    if (strlen(path) >= sizeof(address.local.sun_path))
        return -1;
    memcpy(address.local.sun_path, path, strlen(path) + 1);
    return action(&address, sizeof(address.local));
}

int local_listen(const char *path)
{
    return at_path(path, listen_on);
}

int local_connect(const char *path)
{
    return at_path(path, connect_to);
}
