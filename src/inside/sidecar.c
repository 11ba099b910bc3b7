/*
 * Starts the sidecar, and the forwarder in the tool's container that leads to it. Both get the same
 * words: each HOST:PORT that has a key, then each PORT/PROTOCOL that a service publishes.
 */
#include "inside/network.h"

enum { START_MS = 20000, RESTART_MS = 10000, LOOK_MS = 2 };

static bool is_udp(const char *published)
{
    return strstr(published, "/udp");
}

static int port_of(const char *published)
{
    return (int)strtol(published, NULL, 10);
}

static const char *socket_of(const char *published)
{
    return text(SIDECAR_DIR "/in.%d.%s", port_of(published), is_udp(published) ? "udp" : "tcp");
}

/* Listens on a Unix socket, replacing the one that a restarted service has left there. */
static int listen_anew(const char *path, int type)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket_prepare(socket(AF_UNIX, type, 0));

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    unlink(path);
    return bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0
               ? -1
               : fd;
}

static void pass_inward(int client, const char *published)
{
    relay(client, client,
          dial_path(socket_of(published), is_udp(published) ? SOCK_SEQPACKET : SOCK_STREAM, 0),
          UINT64_MAX);
}

static void pass_to_origin(int client, const char *key_host)
{
    struct target target;
    int origin;

    if (target_parse(key_host, 0, &target) && !policy_reach(target, &origin).status)
        relay(client, client, origin, UINT64_MAX);
}

/*
 * Ends the sidecar when the tool's container closes its connection to this socket, or has not made
 * one in time, as with an unused spare.
 */
static void watch_lifeline(int wait_seconds)
{
    struct pollfd listener = {.fd = listen_anew(LIFELINE_SOCKET, SOCK_STREAM), .events = POLLIN};

    if (fork() != 0)
        return;
    if (poll(&listener, 1, wait_seconds * 1000) > 0)
        (void)!read(accept(listener.fd, NULL, NULL), &(char){0}, 1);
    kill(getppid(), SIGTERM);
    _exit(0);
}

/* HAProxy's script makes the certificates, then reads the keys from the pipe that this returns. */
static int start_haproxy(char **words, size_t key_hosts)
{
    int fds[2];

    if (pipe2(fds, O_CLOEXEC) < 0)
        die("start HAProxy");
    if (fork() != 0) {
        close(fds[0]);
        return fds[1];
    }
    struct list argv = LIST("/bin/sh", "/keys/serve");
    for (size_t i = 0; i < key_hosts; i++)
        list_add(&argv, words[i]);
    if (dup2(fds[0], STDIN_FILENO) >= 0)
        execv(argv.at[0], (char **)argv.at);
    die("start HAProxy");
}

/* Texts that each end in a zero, up to an empty one: on stdin or, for a service, in a file. */
static struct buf read_proxy_config(bool is_service)
{
    FILE *from = is_service ? fopen(SIDECAR_CONFIG "/briefing", "re") : stdin;
    struct buf proxy_config = {0};
    char *item = NULL;
    size_t size = 0;

    for (ssize_t len; from && (len = getdelim(&item, &size, '\0', from)) > 0;) {
        if (!*item)
            return proxy_config;
        buf_add(&proxy_config, item, (size_t)len);
    }
    die("read the sidecar's proxy config");
}

/* `wait_seconds` is 0 for a service, whose sidecar has no lifeline. */
int sidecar_serve(int wait_seconds, char **words)
{
    struct acceptors acceptors = {0};
    size_t key_hosts = 0;

    if (wait_seconds > 0)
        watch_lifeline(wait_seconds);
    for (char **word = words; *word; word++) {
        if (strchr(*word, '/'))
            acceptors_add(&acceptors,
                          (struct acceptor){public_listen(is_udp(*word) ? SOCK_DGRAM : SOCK_STREAM,
                                                          port_of(*word)),
                                            pass_inward, *word, is_udp(*word)});
        else
            acceptors_add(
                &acceptors,
                (struct acceptor){listen_anew(text("/tmp/out.%zu", key_hosts++), SOCK_STREAM),
                                  pass_to_origin, *word, false});
    }
    int to_haproxy = key_hosts > 0 ? start_haproxy(words, key_hosts) : -1;
    struct buf proxy_config = read_proxy_config(wait_seconds == 0);
    if (to_haproxy >= 0 &&
        write(to_haproxy, proxy_config.data, proxy_config.len) != (ssize_t)proxy_config.len)
        die("give HAProxy the keys");
    close(to_haproxy);
    policy_load(proxy_config, words);
    acceptors_add(&acceptors, (struct acceptor){.fd = listen_anew(PROXY_SOCKET, SOCK_STREAM),
                                                .serve = proxy_serve});
    acceptors_serve(acceptors);
}

static void pass_outward(int client, const char *unused)
{
    (void)unused;
    relay(client, client, dial_path(PROXY_SOCKET, SOCK_STREAM, RESTART_MS), UINT64_MAX);
}

static void pass_to_service(int client, const char *published)
{
    int port = port_of(published);

    relay(client, client, dial_address("127.0.0.1", is_udp(published) ? -port : port), UINT64_MAX);
}

static bool appears(const char *path)
{
    for (int64_t deadline_ms = now_ms() + START_MS; access(path, F_OK) < 0; poll(NULL, 0, LOOK_MS))
        if (now_ms() > deadline_ms)
            return false;
    return true;
}

/*
 * Starts the forwarder, and returns once the proxy is up. The forwarder has a session of its own,
 * so Ctrl-C does not reach it.
 */
int forward_begin(char *words)
{
    struct acceptors acceptors = {0};
    bool has_keys = strchr(words, ':');
    int fds[2];

    loopback_listen(PROXY_PORT, fds);
    acceptors_add(&acceptors, (struct acceptor){.fd = fds[0], .serve = pass_outward});
    close(fds[1]);
    for (const char *word; (word = strsep(&words, " "));)
        if (strchr(word, '/'))
            acceptors_add(&acceptors, (struct acceptor){
                                          listen_anew(socket_of(word),
                                                      is_udp(word) ? SOCK_SEQPACKET : SOCK_STREAM),
                                          pass_to_service, word, false});
    if (!appears(PROXY_SOCKET) || (has_keys && !appears(SIDECAR_ROOTS))) {
        say("error: the network's proxy did not come up");
        return STATUS_FAILED;
    }
    dial_path(LIFELINE_SOCKET, SOCK_STREAM, 0); /* a service has none */
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? STATUS_FAILED : 0;
    process_detach();
    acceptors_serve(acceptors);
}

/* For ssh's ProxyCommand. */
int forward_stdio(const char *host, const char *port)
{
    int proxy = dial_path(PROXY_SOCKET, SOCK_STREAM, 0);
    const char *refusal =
        proxy < 0 ? strerror(errno)
                  : dial_through(proxy, (struct target){text("%s", host), port_of(port)}, "");

    if (refusal) {
        say("error: %s", strstr(refusal, "dbox: ") ? strstr(refusal, "dbox: ") + 6 : refusal);
        return 1;
    }
    relay(STDIN_FILENO, STDOUT_FILENO, proxy, UINT64_MAX);
    return 0;
}
