/*
 * Containers and images, in the terms of the Docker Engine API, which Podman speaks too. Over ssh
 * only the socket differs. On a cluster the calls on containers and volumes go to kubectl instead.
 */
#pragma once

#include "base/base.h"

struct endpoint {
    const char *name;   /* as DOCKER_HOST would have it */
    const char *source; /* what chose it, for messages */
    const char *socket; /* NULL for tcp; for ssh, the local socket that leads to the engine */
    const char *url;
    const char *certificates; /* the directory of the next three; NULL without TLS */
    const char *ca, *cert, *key;
    bool unverified;
};

/* The facts about an engine that change how dbox asks it for a container. */
struct capabilities {
    int uid, gid;          /* the user's ids, as the container sees them */
    struct list groups;    /* the user's other groups, if the engine can map them */
    const char *processor; /* as `uname -m` names it on Linux */
    bool has_our_kernel;   /* false if it runs in a virtual machine */
    bool rootless, selinux, remaps_users, containerd_store;
    bool breaks_no_new_privileges; /* if so, only dbox-inside sets that flag */
    bool limits_memory, limits_cpus, limits_pids;
};

struct cluster {
    const char *context, *namespace, *version;
    const char *registry;
};

struct engine {
    const char *name;        /* as the setting `engine` would have it */
    const char *choice;      /* what that setting or --on said; NULL for the usual engine */
    bool is_remote;          /* it cannot see this machine's files */
    struct cluster *cluster; /* set for Kubernetes; the rest then describes the building engine */
    struct endpoint endpoint;
    const char *state_dir;   /* where dbox caches facts about this engine and its images */
    struct capabilities can; /* assumed, until engine_learn has asked */
    const char *api;         /* the version in use */
    int newest_api;          /* the engine's, as 45 for 1.45 */
    int podman;              /* its release, as 403 for 4.3; 0 for Docker */
    int timeout_ms;
    int (*interrupted)(void); /* non-zero once the user asks dbox to end; shortens timeouts */
};

/* endpoint.c: finds the engine's address. */
cJSON *docker_config(void);
int endpoint_find(struct endpoint *endpoint, const char *choice, struct err *err);
const char *command_on(const char *choice);

/* ssh.c: reaches an engine on another machine. */
int ssh_open(struct endpoint *endpoint, struct err *err);
int ssh_explain(const struct endpoint *endpoint, struct err *err);

/* connect.c: `choice` is a value of the setting `engine`, or NULL for the usual one. */
int engine_connect(struct engine *engine, const char *choice, const char *state_root,
                   struct err *err);

/* capabilities.c: how engines differ, and what that changes in a request. */
struct capabilities capabilities_assumed(void);
int engine_learn(struct engine *engine, struct err *err);
void engine_confine(const struct engine *engine, bool adds_capabilities, cJSON *host);

/* phrases.c: classifies an engine's error messages. */
enum err_kind engine_kind_of(const char *message);
bool engine_blames_port(const struct err *err, int port);
const char *engine_step_result(const struct err *err);

/* http.c: a status of 400 or more is a failure, with reply->status left for the caller. */
struct reply {
    long status;
    struct buf body;
    cJSON *json;
};
typedef int (*data_handler)(void *user, const char *data, size_t len);
struct transfer {
    const char *method, *path;
    const cJSON *json;
    FILE *tar;
    const char *header;
    int extra_ms;         /* time that this call may take beyond the usual timeout */
    data_handler on_data; /* takes the body as it comes */
    bool may_idle;        /* silence is no failure while the engine answers pings */
    void *user;
};
void engine_close_connection(void);
void engine_disown_connection(void);
int engine_ping(struct engine *engine, struct err *err);
int engine_transfer(struct engine *engine, struct transfer transfer, struct reply *reply,
                    struct err *err);
int engine_get(struct engine *engine, const char *path, struct reply *reply, struct err *err);
int engine_post(struct engine *engine, const char *path, const cJSON *json, struct reply *reply,
                struct err *err);
const char *url_escape(const char *text);
const char *url_unescape(const char *text);
const char *url_filter(const char *name, const char *value);

/* failure.c: timeouts, and the errors of an engine that is lost, silent or refuses. */
int engine_refusal(const struct engine *engine, const struct reply *reply, struct err *err);
int engine_lost(const struct engine *engine, const char *reason, struct err *err);
int engine_silent(const struct engine *engine, struct err *err);
struct engine engine_hurried(const struct engine *engine);
bool engine_too_slow(const struct engine *engine, int64_t waited_ms);
int engine_check_idle(const struct engine *engine, int64_t silent_ms, struct err *err);

/* parse.c: parses what arrives on a hijacked connection, which libcurl does not. */
struct http_head {
    int status;
    size_t len, body_len;
};
int http_head_parse(const char *data, size_t len, struct http_head *head);

struct frames {
    unsigned char head[8];
    size_t head_len, left;
    bool are_absent; /* true for kubectl's streams, where every byte is stdout */
};
typedef void (*frame_handler)(void *user, int fd, const char *data, size_t len);
int frames_feed(struct frames *frames, const char *data, size_t len, frame_handler handler,
                void *user);

/* stream.c: a connection hijacked for attach, exec or wait, or one for a look-up. */
enum { STREAM_AGAIN = -2, REPLY_LIMIT = 64 << 20 };
struct stream {
    void *curl;         /* NULL if `fd` can be used as it is */
    pid_t pid;          /* on a cluster, the kubectl at the other end of `fd` */
    int fd, complaints; /* `complaints` is a file that holds kubectl's stderr */
    struct buf early;   /* bytes that arrived together with the HTTP head */
};
int stream_open(struct engine *engine, const char *path, const cJSON *json, bool upgrade,
                struct stream *stream, struct err *err);
void engine_aim(void *curl, const struct endpoint *endpoint);
bool engine_is_near(const struct engine *engine);
int stream_get(struct engine *engine, const char *path, struct reply *reply, struct list *headers,
               struct err *err);
ssize_t stream_read(struct stream *stream, char *data, size_t size);
ssize_t stream_write(struct stream *stream, const char *data, size_t len);
int stream_read_rest(struct engine *engine, struct stream *stream, struct buf *rest,
                     struct err *err);
const char *stream_complaint(const struct stream *stream);
void stream_close(struct stream *stream);

/* container.c: `name` is a name or an id. A lookup returns 1 if found, 0 if not, -1 on failure. */
int container_create(struct engine *engine, const char *name, const cJSON *request,
                     struct err *err);
int container_start(struct engine *engine, const char *name, struct err *err);
int container_pause(struct engine *engine, const char *name, bool is_paused, struct err *err);
int container_stop(struct engine *engine, const char *name, int seconds, struct err *err);
int container_remove(struct engine *engine, const char *name, struct err *err);
void container_let_go(struct engine *engine, const char *name);
int container_inspect(struct engine *engine, const char *name, cJSON **info, struct err *err);
int container_list(struct engine *engine, const char *filter, const char *value, cJSON **list,
                   struct err *err);
const char *container_mount_source(const cJSON *mount);
int container_commit(struct engine *engine, const char *name, const char *tag, struct err *err);
int container_copy(struct engine *engine, const char *from, const char *path, const char *to,
                   struct err *err);
int volume_remove(struct engine *engine, const char *name, struct err *err);
int container_attach(struct engine *engine, const char *name, struct stream *stream,
                     struct err *err);
int container_wait_begin(struct engine *engine, const char *name, struct stream *stream,
                         struct err *err);
int container_wait_end(struct engine *engine, struct stream *stream, struct err *err);
struct container_query {
    const char *role, *home; /* for its labels */
    const char *image, *network;
    struct list argv, variables;
};
int container_query(struct engine *engine, struct container_query query, struct buf *output,
                    struct err *err);
int container_logs(struct engine *engine, const char *name, const char *query,
                   frame_handler handler, void *user, struct err *err);
int exec_start(struct engine *engine, const char *name, struct list argv, const char **id,
               struct stream *stream, struct err *err);
int exec_status(struct engine *engine, const char *id, struct err *err);

/* pod.c: makes a name that Kubernetes accepts, from a readable `hint` and a unique `identity`. */
const char *plain_name(const char *hint, const char *identity);

/* registry.c: chooses the registry that a cluster pulls from. */
bool registry_choose(struct engine *engine, const char *registry);

/* lines.c: splits output into lines. */
typedef void (*line_handler)(void *user, const char *line);
struct lines {
    struct buf begun;
    line_handler handler;
    void *user;
};
struct lines lines_new(line_handler handler, void *user);
void lines_feed(struct lines *lines, const char *data, size_t len);
void lines_flush(struct lines *lines);

/* image.c: inspects, pulls, pushes, builds and removes images. */
struct build {
    const char *tag, *network, *target;
    FILE *tar;       /* the context, for image_build */
    const char *dir; /* the same, for buildx_build */
    const char *dockerfile;
    struct list args, proxies; /* NAME=VALUE */
    struct list parents;       /* images that the engine may have to pull */
    bool no_cache;
};
bool image_is_own(const char *name);
int image_inspect(struct engine *engine, const char *name, cJSON **info, struct err *err);
int image_pull(struct engine *engine, const char *name, const char *label, struct err *err);
int image_push(struct engine *engine, const char *id, const char *name, struct err *err);
int image_build(struct engine *engine, const struct build *build, line_handler on_line, void *user,
                struct err *err);
int image_remove(struct engine *engine, const char *name, bool with_parents);
bool image_is_in_registry(struct engine *engine, const char *name);

/* buildx.c: builds by other programs. */
bool buildx_is_installed(void);
int buildx_build(struct engine *engine, const struct build *build, line_handler on_line, void *user,
                 struct err *err);
int devcontainer_build(struct engine *engine, const struct build *build, line_handler on_line,
                       void *user, struct err *err);

/* credentials.c: each returns an HTTP header with the user's registry logins, or NULL. */
const char *credentials_for_pull(const char *image);
const char *credentials_for_build(struct list images);
