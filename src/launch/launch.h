/* From a spec to a running container: first a plan, then its effects. */
#pragma once

#include "config/config.h"
#include "engine/engine.h"

#define SSH_AGENT_TARGET "/run/dbox/ssh-agent"
#define EGRESS_DIR "/egress"
enum { STOP_SECONDS = 30 };

/* traits.c: what about an engine changes the request. */
struct traits {
    int uid, gid; /* in the container, of the caller */
    bool podman, rootless, selinux, remaps_users, containerd_store;
    bool limits_memory, limits_cpus, limits_pids;
};
struct traits traits_assumed(void);
int traits_find(struct engine *engine, const struct host *host, struct traits *traits,
                struct err *err);
const char *engine_state_dir(const struct engine *engine, const struct host *host);

/* slot.c: the folder in the state directory that belongs to one run or one service. */
struct slot {
    const char *id, *dir;
    const char *container; /* the one that it runs in */
    const char *sandbox;   /* its staged files, on the host */
    const char *inside;    /* and as the container sees them */
    bool is_guest;         /* a command in a service's container */
    bool has_egress;
    const char *engine;
    int lock; /* held for as long as somebody looks after it */
};
const char *slots_dir(const struct host *host, enum mode mode);
struct slot slot_named(const struct spec *spec, const char *token);
int slot_create(struct slot *slot, const struct engine *engine, struct err *err);
int slot_open(struct slot *slot, const char *dir);
void slot_forget_plan(const struct slot *slot);
int slot_release(struct engine *engine, struct slot *slot, bool run_ended, struct err *err);
int slots_sweep(struct engine *engine, const struct host *host, struct err *err);

/* What the host's git would be led by; see gitguards.c. */
struct git_guards {
    struct list hooks, config; /* directories, and files or directories, to protect */
    struct list watched;       /* what a run should not create */
    struct list submodules;    /* the folders that a .gitmodules names */
    struct list indexes, worktrees, index_stamps; /* side by side, for each repository */
};

struct launch {
    struct spec *spec;
    bool shell; /* d -s */
    struct engine engine;
    struct traits traits;
    struct mounts mounts; /* with their real sources, guards included */
    const char *workdir;
    struct git_guards git;
    struct list guarded, stamps;                 /* side by side; see audit.c */
    struct list must_be_empty, must_be_readonly; /* paths in the container; see spellings.c */
    const char *image;
    struct list secrets; /* NAME=VALUE, once fetched */
    struct slot slot;
    cJSON *labels; /* besides those that every container has */
};

/* plan.c: no effects. */
int launch_connect(struct launch *launch, struct err *err);
int launch_plan(struct launch *launch, struct err *err);
struct mounts launch_mounts(const struct launch *launch);
struct list launch_home_parents(const struct launch *launch);
bool launch_sees_project(const struct launch *launch);
bool launch_is_restricted(const struct launch *launch);

/* gitconfig.c */
struct git_config {
    struct list files, keys, values; /* side by side */
};
int git_config_read(struct list options, struct git_config *config, struct err *err);
int git_config_read_file(const char *file, struct git_config *config, struct err *err);
void git_config_extend(struct git_config *config, const struct git_config *more);
const char *git_config_value(const struct git_config *config, const char *key);
const char *git_config_line(const char *section, const char *key, const char *value);
const char *git_config_for_container(const struct host *host, const struct git_config *config);

/* git.c, guards.c */
int git_plan(struct launch *launch, const struct git_config *config, struct err *err);
int guards_plan(struct launch *launch, struct err *err);

/* spellings.c */
const char *spelling_other(const char *dir, const char *below);
int spellings_of(const char *path, struct list *others, struct err *err);

/* audit.c */
void audit_guarded(struct launch *launch, const char *path);
void audit_index(struct git_guards *git, const char *index, const char *worktree);
void audit_report(const struct launch *launch);

/* request.c */
cJSON *request_base(const struct launch *launch, const char *image, const char *role);
void request_add_mount(const struct launch *launch, cJSON *request, struct mount mount);
void request_add_ports(const struct launch *launch, cJSON *request);
cJSON *request_build(const struct launch *launch, bool is_spare);
int request_check(const struct launch *launch, struct err *err);

/* profile.c */
int tree_ensure(const struct host *host, struct err *err);
int profile_ensure(const struct host *host, const struct tool *tool, bool yes, struct err *err);

/* secrets.c, trust.c */
int secrets_fetch(struct launch *launch, struct err *err);
int trust_bundle(const struct spec *spec, const char **bundle, struct err *err);
struct list trust_variables(const char *bundle_path);
struct list proxies_for_build(const struct engine *engine);
struct list proxies_for_run(const struct engine *engine, const struct spec *spec);

/* stage.c, binds.c */
enum errand { ERRAND_TOOL, ERRAND_READY };
int stage_scripts(const struct launch *launch, struct err *err);
int stage_run(const struct launch *launch, enum errand errand, struct err *err);
int binds_make_sources(const struct launch *launch, struct err *err);
int binds_make_targets(const struct launch *launch, struct err *err);

/* ignore.c: .dockerignore. */
struct list ignore_parse(const char *text);
bool ignore_matches(struct list patterns, const char *path);
bool ignore_has_exceptions(struct list patterns);

/* recipe.c: all that goes into one image. */
struct recipe {
    const char *kind;
    const char *dockerfile; /* its text */
    struct origin origin;
    const char *dir; /* the context */
    struct list paths;
    struct list texts;    /* a name, then its contents, for each file made by dbox */
    struct list args;     /* NAME=VALUE */
    struct list parents;  /* what its FROM lines name */
    struct list borrowed; /* other images, left to the engine to pull */
    struct list steps;    /* for `build`: the name of each RUN */
    bool for_buildkit;
};
int recipe_from_file(struct recipe *recipe, const struct spec *spec, const char *path,
                     struct err *err);
void recipe_trust(struct recipe *recipe, const char *bundle);
int recipe_own_line(const struct recipe *recipe, int line);

/* archive.c */
#define RECIPE_DOCKERFILE ".dbox.Dockerfile"
int recipe_digest(const struct recipe *recipe, struct digest *digest, struct err *err);
int recipe_archive(const struct recipe *recipe, FILE **tar, struct err *err);
int recipe_copy(const struct recipe *recipe, const char *dir, struct err *err);

/* build.c */
int build_pull(struct engine *engine, const char *name, struct err *err);
int build_recipe(struct launch *launch, const struct recipe *recipe, const char *tag, bool no_cache,
                 struct err *err);

/* image.c: sets launch->image; with IMAGE_LOOK, to NULL if it would have to be made. */
enum image_effort { IMAGE_LOOK, IMAGE_ENSURE, IMAGE_UPDATE };
int image_resolve(struct launch *launch, enum image_effort effort, struct err *err);
int image_for_egress(struct launch *launch, const char **id, struct err *err);

/* retire.c: images that no tool needs any more. */
bool retire_note_use(const struct launch *launch, const char *kind, const char *id);
void retire_note_container(const struct launch *launch, const char *id);
int retire_images(struct engine *engine, const struct host *host, bool also_orphans);

/* create.c */
int launch_check_network(struct launch *launch, struct err *err);
int launch_check_runtime(struct launch *launch, struct err *err);
int launch_prepare(struct launch *launch, struct err *err);
int launch_before_run(struct launch *launch, struct err *err);
int launch_create(struct launch *launch, bool is_spare, struct err *err);

/* egress.c */
const char *egress_name(const struct slot *slot);
struct list egress_variables(void);
const char *egress_forwards(const struct launch *launch);
int egress_start(struct launch *launch, struct err *err);
int egress_remove(struct engine *engine, const struct slot *slot, struct err *err);
off_t egress_log_size(const char *slot_dir);
void egress_report(const struct spec *spec, const char *slot_dir, off_t since);

/* marker.c */
enum { MARKER_PREFIX = 17, MARKER_SIZE = MARKER_PREFIX + 4 };
struct scanner {
    char held[MARKER_SIZE + 1];
    size_t held_len;
    const char *prefix;
    void (*on_data)(void *user, int fd, const char *data, size_t len);
    void (*on_marker)(void *user, int fd, char kind, int number);
    void *user;
    int fd;
};
const char *marker_prefix(const char *slot_id);
void scanner_feed(struct scanner *scanner, const char *data, size_t len);
void scanner_flush(struct scanner *scanner);

/* relay.c */
struct relay {
    struct engine *engine;
    const struct slot *slot;
    struct stream stream;
    const char *route; /* of the container or the exec */
    bool tty;
    bool started, finished; /* as the entrypoint has said */
    int status;             /* -1 if only the engine can tell */
};
int relay_run(struct relay *relay, struct err *err);
void relay_explain_end(const struct relay *relay, int status);
int relay_signal(struct engine *engine, const struct slot *slot, const char *name, struct err *err);

/* guardian.c */
enum news { NEWS_CREATED = 1, NEWS_ENDED = 2, NEWS_WANTS_SPARE = 4, NEWS_LEAVING = 8 };
int guardian_start(struct launch *launch, struct err *err);
void guardian_tell(int guardian, enum news news);
void guardian_leave(int guardian, struct slot *slot);

/* standby.c */
struct spare {
    const char *dir, *fingerprint, *word, *cwd;
    int64_t seconds_left;
};
bool spare_read(const char *dir, struct spare *spare);
int spare_claim(const char *dir);
bool standby_claim(struct launch *launch);
void standby_replenish(struct launch *launch);

/* service.c: finding and describing a service. */
struct service {
    const char *name;
    cJSON *info;    /* as inspected; NULL if there is no container */
    bool is_legacy; /* started by dbox 0.2 */
    bool is_running;
};
const char *service_name(const struct tool *tool);
const char *service_label(const struct service *service, const char *name);
int service_inspect(struct engine *engine, const struct host *host, const char *name,
                    struct service *service, struct err *err);
int service_find(struct engine *engine, const struct host *host, const struct tool *tool,
                 struct service *service, struct err *err);
struct list service_addresses(struct engine *engine, const struct service *service);

/* drift.c: how a running service differs from its config. */
void drift_record(struct launch *launch);
bool drift_found(struct launch *launch, const struct service *service);
int drift_check_guards(const struct spec *spec, const struct service *service, struct err *err);

/* lifecycle.c */
int service_lock(const struct host *host, const struct tool *tool, struct err *err);
int service_check_ports(struct launch *launch, const struct service *old, struct err *err);
int service_start(struct launch *launch, struct err *err);
int service_stop(struct engine *engine, const struct service *service, const struct spec *spec,
                 struct err *err);

/* watch.c: whether a service comes up. */
int watch_start(struct launch *launch, struct err *err);
int watch_again(struct launch *launch, const struct service *service, struct err *err);

/* run.c, guest.c: both return the tool's exit status, or -1. */
int run_in_new_container(struct launch *launch, struct err *err);
int run_in_service(struct launch *launch, struct err *err);
