/* poll, for descriptors of which one may be a terminal. */
#ifdef __APPLE__
/* The usual 1024 is too few for the tunnels. This has to come before any system header. */
#define FD_SETSIZE 10240
#endif

#include "term/term.h"

#include <sys/select.h>

static int by_select(struct pollfd *fds, size_t count, int timeout_ms)
{
    struct timeval timeout = {timeout_ms / 1000, (suseconds_t)(timeout_ms % 1000) * 1000};
    fd_set readable, writable;
    int highest = -1;

    FD_ZERO(&readable);
    FD_ZERO(&writable);
    for (struct pollfd *at = fds; at < fds + count; at++) {
        if (at->fd >= FD_SETSIZE)
            return -1;
        if (at->fd >= 0 && (at->events & POLLIN))
            FD_SET(at->fd, &readable);
        if (at->fd >= 0 && (at->events & POLLOUT))
            FD_SET(at->fd, &writable);
        highest = at->fd > highest ? at->fd : highest;
    }
    int ready = select(highest + 1, &readable, &writable, NULL, timeout_ms < 0 ? NULL : &timeout);
    for (struct pollfd *at = fds; at < fds + count; at++)
        at->revents =
            (short)(ready <= 0 || at->fd < 0 ? 0
                                             : (FD_ISSET(at->fd, &readable) ? POLLIN : 0) |
                                                   (FD_ISSET(at->fd, &writable) ? POLLOUT : 0));
    return ready;
}

/* For /dev/tty and other devices, macOS's poll answers POLLNVAL at once. Its select works. */
int tty_poll(struct pollfd *fds, size_t count, int timeout_ms)
{
    int ready = poll(fds, (nfds_t)count, timeout_ms);

    for (size_t i = 0; ready > 0 && i < count; i++)
        if (fds[i].revents & POLLNVAL)
            return by_select(fds, count, timeout_ms);
    return ready;
}
