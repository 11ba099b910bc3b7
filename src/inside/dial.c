/* Opens connections for the sidecar: to an address, to a Unix socket, or through an HTTP proxy. */
#include "inside/network.h"

enum { ADDRESS_LIMIT = 16, CONNECT_SECONDS = 10, RETRY_MS = 2 };

/* Makes a socket blocking, with timeouts. Returns `fd`. */
int with_timeouts(int fd)
{
    struct timeval limit = {.tv_sec = READ_SECONDS}, brief = {.tv_sec = CONNECT_SECONDS};

    fcntl(fd, F_SETFL, 0);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &brief, sizeof(brief));
    return fd;
}

bool write_text(int fd, const char *bytes)
{
    return write(fd, bytes, strlen(bytes)) == (ssize_t)strlen(bytes);
}

/* Reads an HTTP head, or returns NULL. It goes byte by byte, so the body stays in the socket. */
char *read_head(int fd)
{
    char head[HEAD_LIMIT];

    for (size_t len = 0; len < sizeof(head) && read(fd, head + len, 1) == 1 && head[len];)
        if (++len >= 4 && memcmp(head + len - 4, "\r\n\r\n", 4) == 0)
            return text("%.*s", (int)len - 2, head);
    return NULL;
}

/* Reads NAME[:PORT] or [IPV6][:PORT]. */
bool target_parse(const char *authority, int usual_port, struct target *target)
{
    bool is_v6 = *authority == '[';
    size_t len =
        strspn(authority + is_v6,
               is_v6 ? "0123456789abcdefABCDEF:."
                     : "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-");
    char *rest = (char *)authority + is_v6 + len;

    if (len == 0 || len > 255 || *authority == '-' || (is_v6 && *rest++ != ']'))
        return false;
    target->host = text("%.*s", (int)len, authority + is_v6);
    for (char *c = target->host; *c; c++)
        *c = (char)tolower(*c);
    long port = *rest == ':' && isdigit(rest[1]) ? strtol(rest + 1, &rest, 10) : usual_port;
    target->port = (int)port;
    return !*rest && port > 0 && port <= UINT16_MAX;
}

char *target_text(struct target target)
{
    return text(strchr(target.host, ':') ? "[%s]:%d" : "%s:%d", target.host, target.port);
}

/* The list ends in NULL. A static program has no reliable resolver, so this runs getent. */
char **addresses_of(const char *host, bool is_hurried)
{
    char **addresses = calloc(ADDRESS_LIMIT + 1, sizeof(*addresses)), line[512], address[64],
         kind[8];
    size_t count = 0;
    int fds[2];

    if (!addresses || pipe2(fds, O_CLOEXEC) < 0)
        die("look up a name");
    if (fork() == 0) {
        dup2(fds[1], STDOUT_FILENO);
        if (is_hurried)
            setenv("RES_OPTIONS", "timeout:1 attempts:1", 1);
        execlp("getent", "getent", "ahosts", host, (char *)NULL);
        die("run getent");
    }
    close(fds[1]);
    FILE *answer = fdopen(fds[0], "r");
    while (answer && count < ADDRESS_LIMIT && fgets(line, sizeof(line), answer))
        if (sscanf(line, "%63s %7s", address, kind) == 2 && strcmp(kind, "STREAM") == 0)
            addresses[count++] = text("%s", address);
    if (answer)
        fclose(answer);
    return addresses;
}

static int dial(int family, int type, const void *address, socklen_t len)
{
    int fd = with_timeouts(socket_prepare(socket(family, type, 0)));

    if (connect(fd, address, len) == 0)
        return fd;
    int saved = errno == EINPROGRESS ? ETIMEDOUT : errno;
    close(fd);
    errno = saved;
    return -1;
}

/* A negative port means UDP. Fails with errno. */
int dial_address(const char *address, int port)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(abs(port))};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
    int type = port < 0 ? SOCK_DGRAM : SOCK_STREAM;

    if (inet_pton(AF_INET, address, &v4.sin_addr) == 1)
        return dial(AF_INET, type, &v4, sizeof(v4));
    errno = EINVAL;
    return inet_pton(AF_INET6, address, &v6.sin6_addr) == 1 ? dial(AF_INET6, type, &v6, sizeof(v6))
                                                            : -1;
}

/* Connects to a Unix socket, and retries for `wait_ms` in case its listener is still starting. */
int dial_path(const char *path, int type, int wait_ms)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int64_t deadline_ms = now_ms() + wait_ms;
    int fd;

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    while ((fd = dial(AF_UNIX, type, &address, sizeof(address))) < 0 && now_ms() < deadline_ms)
        poll(NULL, 0, RETRY_MS);
    return fd;
}

/* Asks a proxy for a tunnel. Returns NULL, or the first line of its refusal. */
const char *dial_through(int proxy, struct target target, const char *headers)
{
    const char *name = target_text(target);
    char *head =
        write_text(proxy, text("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n", name, name, headers))
            ? read_head(proxy)
            : NULL;

    if (!head)
        return "no answer";
    head[strcspn(head, "\r\n")] = '\0';
    return strchr(head, ' ') && strchr(head, ' ')[1] == '2' ? NULL : head;
}

/* Whether a connection succeeds within two seconds. What cannot be tried counts as reachable. */
bool is_reachable(const char *address_and_port)
{
    struct timeval limit = {.tv_sec = 2};
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
    struct target target;

    if (!target_parse(address_and_port, 0, &target))
        return true;
    v4.sin_port = v6.sin6_port = htons(target.port);
    bool is_v4 = inet_pton(AF_INET, target.host, &v4.sin_addr) == 1;
    if (!is_v4 && inet_pton(AF_INET6, target.host, &v6.sin6_addr) != 1)
        return true;
    int fd = socket(is_v4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    bool succeeds = fd < 0 || connect(fd, is_v4 ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6,
                                      is_v4 ? sizeof(v4) : sizeof(v6)) == 0;
    close(fd);
    return succeeds;
}
