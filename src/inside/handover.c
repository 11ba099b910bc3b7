/*
 * Passes the stdin and stdout of an engine's exec, `dbox-inside dial`, to a process that is already
 * running. The socket is abstract, so a tool cannot replace it with its own.
 */
#include "inside/inside.h"

enum { DIAL_MS = 10000, RETRY_MS = 50, AWAIT_MS = 300000 };

struct handover {
    struct msghdr message;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
};

static void prepare(struct handover *handover)
{
    *handover = (struct handover){.data = {&handover->byte, 1},
                                  .message = {.msg_iov = &handover->data,
                                              .msg_iovlen = 1,
                                              .msg_control = handover->control,
                                              .msg_controllen = sizeof(handover->control)}};
}

/* Listens on, or connects to, the abstract socket of that name. Returns -1 on failure. */
static int open_named(const char *name, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr *any = (struct sockaddr *)&address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "dbox.%s", name);
    if (listens ? bind(fd, any, sizeof(address)) == 0 && listen(fd, SOMAXCONN) == 0
                : connect(fd, any, sizeof(address)) == 0)
        return fd;
    close(fd);
    return -1;
}

int handover_listen(const char *name)
{
    int listener = open_named(name, true);

    if (listener < 0)
        die("listen for the host");
    return socket_prepare(listener);
}

/*
 * Receives a stdin and a stdout, but only from a process that the engine has started. Returns the
 * connection, whose closing ends that process; or -1.
 */
int handover_accept(int listener, int streams[2])
{
    int peer_fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct handover handover;
    struct ucred peer;

    prepare(&handover);
    if (getsockopt(peer_fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
        process_is_from_engine(peer.pid) &&
        recvmsg(peer_fd, &handover.message, MSG_CMSG_CLOEXEC) > 0 &&
        handover.message.msg_controllen == sizeof(handover.control)) {
        memcpy(streams, CMSG_DATA((struct cmsghdr *)handover.control), 2 * sizeof(int));
        return peer_fd;
    }
    close(peer_fd);
    return -1;
}

/* Returns -1 if nobody listens. */
int handover_connect(const char *name)
{
    return open_named(name, false);
}

/* This works from any container that shares the listener's network. */
bool handover_is_listening(const char *name)
{
    return close(open_named(name, false)) == 0;
}

/* Waits for the first dial, and makes its streams this process's stdin and stdout. */
void handover_await(const char *name)
{
    struct pollfd listener = {.fd = handover_listen(name), .events = POLLIN};
    int streams[2];

    while (handover_accept(listener.fd, streams) < 0)
        if (poll(&listener, 1, AWAIT_MS) == 0)
            _exit(STATUS_FAILED);
    close(listener.fd);
    for (int fd = 0; fd < 2; fd++) {
        dup2(streams[fd], fd);
        close(streams[fd]);
    }
}

/* The engine closes an exec's streams when it ends, so this waits until the receiver is done. */
int handover_dial(const char *name)
{
    struct handover handover;
    struct cmsghdr *header = (struct cmsghdr *)handover.control;
    int peer_fd;

    signals_open();
    for (int64_t until_ms = now_ms() + DIAL_MS; (peer_fd = open_named(name, false)) < 0;)
        if (poll(NULL, 0, RETRY_MS) < 0 || now_ms() > until_ms)
            die("reach the container's first process");
    prepare(&handover);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(2 * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), (int[]){STDIN_FILENO, STDOUT_FILENO}, 2 * sizeof(int));
    if (sendmsg(peer_fd, &handover.message, 0) < 0)
        die("hand over the link");
    return read(peer_fd, &handover.byte, 1) < 0;
}
