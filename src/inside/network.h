/*
 * The two ends of a run's way out. In the tool's container, `forward` passes connections to a Unix
 * socket in a volume. In the sidecar, a proxy takes them from there, and decides where they may go.
 */
#pragma once

#include "inside/inside.h"

#define PROXY_SOCKET SIDECAR_DIR "/proxy"
#define LIFELINE_SOCKET SIDECAR_DIR "/alive"

/* relay.c: accepts connections and copies bytes. `serve` handles each one, in a child process. */
struct acceptor {
    int fd;
    void (*serve)(int client, const char *detail);
    const char *detail;
    bool is_udp;
};
struct acceptors {
    struct acceptor *at;
    size_t len;
};
void relay(int in, int out, int far, uint64_t most);
int public_listen(int type, int port);
void acceptors_add(struct acceptors *all, struct acceptor acceptor);
_Noreturn void acceptors_serve(struct acceptors all);

/* dial.c: opens outgoing connections. Its sockets are blocking. */
struct target {
    char *host;
    int port;
};
enum { HEAD_LIMIT = 64 << 10, READ_SECONDS = 30 };
int with_timeouts(int fd);
bool write_text(int fd, const char *bytes);
char *read_head(int fd);
bool target_parse(const char *authority, int usual_port, struct target *target);
char *target_text(struct target target);
char **addresses_of(const char *host, bool is_hurried);
int dial_address(const char *address, int port);
bool is_reachable(const char *address_and_port);
int dial_path(const char *path, int type, int wait_ms);
const char *dial_through(int proxy, struct target target, const char *headers);

/* policy.c: decides where a connection may go. A refusal with the status 0 means that it may. */
struct refusal {
    int status;
    const char *reason;
};
struct route {
    int fd;
    const char *proxy_headers; /* NULL unless `fd` leads to a company's proxy */
};
void policy_load(struct buf config, char **words);
struct refusal policy_check(struct target target, bool is_tunnel, struct route *route);
struct refusal policy_reach(struct target target, int *fd);

/* proxy.c: the HTTP proxy. */
void proxy_serve(int client, const char *unused);

/* sidecar.c: starts each end. `words` come from sidecar_words on the host. */
int sidecar_serve(int wait_seconds, char **words);
int forward_begin(char *words);
int forward_stdio(const char *host, const char *port);
