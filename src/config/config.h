/* From files to a spec. Nothing in this folder talks to an engine or changes the disk. */
#pragma once

#include "base/base.h"

#define CONTAINER_HOME "/home/devuser"
#define SANDBOX "/sandbox"
#define PORTABLE_DIR "/opt/dbox"
#define PROJECT_FILE ".dbox.lua"

enum { LINE_LIMIT = 10000, ENTRY_LIMIT = 50000, MOUNT_LIMIT = 1000, PROBLEM_LIMIT = 50 };

/* host.c: where things are on this machine. */
struct host {
    const char *home;
    const char *tree;              /* DBOX_HOME */
    const char *state;             /* what dbox keeps for itself */
    const char *share;             /* what dbox ships */
    const char *cwd;               /* as the user typed it; NULL if it is gone */
    const char *repo;              /* the git root, else cwd */
    const struct list *tree_files; /* NULL unless host_for_all_tools has listed them */
};
int host_discover(struct host *host, struct err *err);
struct host host_in(struct host host, const char *cwd);
const struct host *host_for_all_tools(const struct host *host);
struct list host_dirs_up_to_root(const struct host *host);
const char *host_base_dockerfile(const struct host *host);
int host_find_built(const struct host *host, const char *name, const char **path, struct err *err);
const char *host_expand_home(const struct host *host, const char *path);
int host_need_cwd(const struct host *host, struct err *err);
const char *host_private_dir_in(const struct host *host, const char *dir);
const char *host_drop_mark(const struct host *host, const char *root, const char *workspace);
const char *host_place(const struct host *host, const char *workspace);

/* catalog.c: which tools and profiles exist. */
struct tool {
    const char *name, *profile;
    const char *dir;         /* in the user's tree; need not exist */
    const char *shipped_dir; /* NULL if there is none, or the user's replaces it */
    const char *profile_dir;
    const char *template_dir; /* NULL if there is none */
};
bool name_is_valid(const char *name);
struct list catalog_tools(const struct host *host);
struct list catalog_profiles(const struct host *host, const char *name);
struct tool catalog_tool(const struct host *host, const char *name, const char *profile);
int catalog_find(const struct host *host, const char *word, struct tool *tool, struct err *err);
const char *tool_word(const struct tool *tool);

/* schema.c: the settings, in the order that --show lists them. */
enum setting_id {
    S_DESCRIPTION,
    S_IMAGE,
    S_DOCKERFILE,
    S_DEVCONTAINER,
    S_BUILD,
    S_ON_CREATE,
    S_COMMAND,
    S_SERVICE,
    S_COMMAND_CONTAINER,
    S_TMUX_IN_ITERM,
    S_WORKDIR,
    S_MOUNTS,
    S_REPOSITORY,
    S_PORTS,
    S_ENV_FILES,
    S_ENV,
    S_HOST_PRE,
    S_PRE_EXEC,
    S_POST_EXEC,
    S_HOST_POST,
    S_HOST_EVENTS,
    S_FINALLY,
    S_READY,
    S_READY_TIMEOUT,
    S_WITH,
    S_NETWORK,
    S_ALLOW_HOSTS,
    S_PROXY_ENV,
    S_FORWARD,
    S_ALLOW_LOCALHOST,
    S_OPEN_HOSTS,
    S_PASTE,
    S_HOST_COMMANDS,
    S_MASK,
    S_PROTECT,
    S_REVIEW,
    S_ALLOW_HOME,
    S_SSH_AGENT,
    S_CA_CERTS,
    S_MEMORY,
    S_CPUS,
    S_PIDS,
    S_SHM_SIZE,
    S_ULIMITS,
    S_GPUS,
    S_CAP_ADD,
    S_RUNTIME,
    S_ENGINE,
    S_REGISTRY,
    S_STANDBY,
    S_SNAPSHOT,
    S_SNAPSHOT_SKIP,
    S_KEEP,
    S_DETACH_KEY,
    SETTING_COUNT
};
enum shape { SINGLE, MAP, SET };
enum type { T_TEXT, T_BOOL, T_BOOL_OR_PATH, T_NUMBER, T_ARGV, T_MOUNT, T_ENV, T_FUNCTION };
enum setting_flag {
    FLAT = 1,           /* has an upper-case key in `config` */
    NOT_IN_PROJECT = 2, /* a project's file may not set it */
    PROFILE_ONLY = 4,
    COMMAND_ONLY = 8,   /* needs a running dbox, so it does not apply to a service itself */
    HOST_PATH = 16,     /* a path on the host, which starts at its layer's folder */
    NEEDS_PROJECT = 32, /* a project sets it only for a tool that mounts the project */
    NO_RESTART = 64,    /* a change takes effect without a restart of the service */
};

enum value_kind {
    V_PLAIN,
    V_DIR,
    V_FILE,
    V_SCRATCH,
    V_SECRET_ENV,
    V_SECRET_FILE,
    V_SECRET_COMMAND
};
struct value {
    enum value_kind kind;
    const char *text; /* as written; for a path or a mount's source, made absolute */
    double number;    /* a count, bytes, seconds, a host port, a soft limit; 1 for true */
    double hard;      /* of a limit */
    const char *address;
    struct list argv;
    struct list hosts;  /* of a secret that the tool never sees */
    const char *script; /* the flat file that `text` was read from */
    bool readonly;
    bool copies;     /* the container gets a copy of the source, with symlinks followed */
    bool is_volume;  /* a scratch folder that is the profile's, and on the engine's own disk */
    bool is_seeded;  /* a scratch folder that starts as a copy of the one that it stands in for */
    bool is_project; /* a mount of {cwd} or {repo} itself */
    void *lua;       /* a function: its state, and its reference there */
    int ref;
};

/* Checks value->text, and completes or rewrites the value. */
typedef int (*parser)(struct value *value, struct err *err);
struct setting {
    const char *name;
    enum shape shape;
    enum type type;
    unsigned flags;
    parser parse_key, parse_value;
    const char *fallback; /* the default, as `config` would have it */
    const char *example, *help;
};
extern const struct setting settings[SETTING_COUNT];
int setting_find(const char *name);
struct list setting_names(unsigned flags);

/* values.c: parsers for numbers, sizes, durations and ports. */
int parse_bool(struct value *value, struct err *err);
int parse_count(struct value *value, struct err *err);
int parse_cpus(struct value *value, struct err *err);
int parse_size(struct value *value, struct err *err);
int parse_duration(struct value *value, struct err *err);
int parse_limit(struct value *value, struct err *err);
int parse_key(struct value *value, struct err *err);
int parse_gpus(struct value *value, struct err *err);
int parse_host_port(struct value *value, struct err *err);
int parse_port_pair(struct value *value, struct err *err);
int parse_forward(struct value *value, struct err *err);
int parse_container_port(struct value *value, struct err *err);

/* names.c: parsers for names, hosts and paths. */
int parse_name(struct value *value, struct err *err);
int parse_variable(struct value *value, struct err *err);
int parse_env_text(struct value *value, struct err *err);
int parse_image(struct value *value, struct err *err);
int parse_engine(struct value *value, struct err *err);
int parse_registry(struct value *value, struct err *err);
int parse_network(struct value *value, struct err *err);
int parse_container_choice(struct value *value, struct err *err);
int parse_allowed_host(struct value *value, struct err *err);
int parse_destination(struct value *value, struct err *err);
int parse_host_or_registry(struct value *value, struct err *err);
int parse_capability(struct value *value, struct err *err);
int parse_limit_name(struct value *value, struct err *err);
int parse_pattern(struct value *value, struct err *err);
int parse_key_host(struct value *value, struct err *err);
int parse_container_path(struct value *value, struct err *err);
struct spec;
int resolve_host_path(const struct spec *spec, struct value *value, struct err *err);

/* spec.c: every write to a setting is an entry. The last for a key is in force; none is dropped. */
enum layer {
    L_DEFAULT,
    L_GLOBAL,
    L_SHIPPED,
    L_TOOL,
    L_PROFILE,
    L_PROJECT,
    L_PROJECTS,
    L_COMMAND_LINE
};
extern const char *const layer_names[];

struct entry {
    enum setting_id setting;
    const char *key;           /* "" for a single value */
    const struct value *value; /* NULL removes */
    struct origin origin;
    enum layer layer;
    size_t position;
    bool overridden;
    struct entry *overrides; /* the write before this one, to the same key */
    struct entry *next, *next_of_setting, *next_in_bucket;
};

struct problem {
    struct err err;
    bool is_warning;
    struct problem *next;
};

/* A question of ctx.ask, and the file for its answer. */
struct question {
    const char *text, *answer_path;
};

enum mode { MODE_COMMAND, MODE_SERVICE };
struct spec {
    struct host host;
    struct tool tool;
    struct list args, overrides; /* of the command line */
    enum mode mode;
    bool tty;
    bool is_overridden;       /* the command line has set something */
    const char *workspace;    /* its name, or NULL */
    struct question question; /* the first one that has no answer yet */

    enum layer layer;      /* the one being read */
    const char *layer_dir; /* where its relative paths start */
    const char *project_file;
    struct devcontainer *devcontainer; /* if one is in force */
    bool is_companion;                 /* a service that another run has `with` it */
    const char *unapproved;            /* the project's file, if that is what stops the run */
    const struct spec *own;  /* the user's layers alone, where some come after the project's */
    bool is_outside_project; /* the tool does not mount the project */
    void *scripts;           /* Lua states, which src/script owns */
    struct masked *masked;   /* what the user's masks match, once a project's file needs to know */

    struct entry *first, *last, *first_of[SETTING_COUNT], *last_of[SETTING_COUNT];
    struct entry *cleared_to[SETTING_COUNT]; /* nothing up to here is in force any more */
    struct entry *buckets[1024];
    size_t entry_count, entry_bytes;
    struct problem *problems;
    int error_count;
};

#define FOR_EACH_ENTRY(name, spec)                                                                 \
    for (const struct entry *name = (spec)->first; name; name = name->next)
#define FOR_EACH_VALUE(name, spec, id)                                                             \
    for (const struct entry *name = entry_in_force((spec)->first_of[id]); name;                    \
         name = entry_in_force(name->next_of_setting))

struct spec *spec_new(const struct host *host, const struct tool *tool, enum mode mode);
int spec_key(enum setting_id id, const char **key, struct err *err);
int spec_parse(const struct spec *spec, enum setting_id id, struct value *value, struct err *err);
bool spec_is_full(const struct spec *spec);
int spec_charge(struct spec *spec, size_t bytes, struct err *err);
int spec_set(struct spec *spec, enum setting_id id, const char *key, const struct value *value,
             struct origin origin, struct err *err);
int spec_set_text(struct spec *spec, enum setting_id id, const char *key, const char *text,
                  struct origin origin, struct err *err);
int spec_clear(struct spec *spec, enum setting_id id, struct origin origin, struct err *err);
void spec_problem(struct spec *spec, const struct err *err, bool is_warning);
void spec_error(struct spec *spec, struct err *err, struct origin origin);

/* query.c: which values of a spec are in force. */
size_t spec_bucket_of(const struct spec *spec, enum setting_id id, const char *key);
const struct entry *entry_in_force(const struct entry *entry);
const struct entry *spec_last_write(const struct spec *spec, enum setting_id id, const char *key);
const struct entry *spec_entry(const struct spec *spec, enum setting_id id, const char *key);
const char *spec_text(const struct spec *spec, enum setting_id id);
double spec_number(const struct spec *spec, enum setting_id id);
struct list spec_keys(const struct spec *spec, enum setting_id id);
struct list spec_keys_in_running_order(const struct spec *spec, enum setting_id id);
int spec_first_error(const struct spec *spec, struct err *err);
const char *spec_dockerfile(const struct spec *spec);
bool spec_runs_in_service(const struct spec *spec);
bool spec_is_internet(const struct spec *spec);
bool spec_is_restricted(const struct spec *spec);
struct list spec_key_hosts(const struct spec *spec);
bool spec_hides_keys(const struct spec *spec);
bool spec_has_sidecar(const struct spec *spec);

/* describe.c: entries as Lua or JSON, for --show and the REPL. */
const char *lua_quoted(const char *text);
const char *entry_name(const struct entry *entry);
bool entry_is_switch(const struct entry *entry);
const char *entry_text(const struct entry *entry);
cJSON *entry_json(const struct entry *entry);

/* mappings.c, keyvalue.c: parse `mappings` and `config`. A bad line becomes a problem. */
int mapping_read(struct spec *spec, const char *line, struct origin origin, struct err *err);
int keyvalue_read(struct spec *spec, struct list *variables, const char *line, struct origin origin,
                  struct err *err);
int mapping_read_argument(struct spec *spec, const char *argument, struct origin origin,
                          struct err *err);
void mappings_read_text(struct spec *spec, const char *text, const char *file);
void config_read_text(struct spec *spec, const char *text, const char *file);

/* envfile.c: reports likely typos in a shell env file as problems of the spec. */
void env_file_check(struct spec *spec, const char *text, const char *file);

/* variables.c: expands $NAME and ${NAME:-default} in flat files. */
int variable_expand(const char **cursor, struct list known, struct buf *out, struct err *err);

/* flat.c: reads one layer's flat files, which are those that are not Lua. */
void flat_read(struct spec *spec, const char *dir, struct list names, const char *suffix);

/* mounts.c: the mounts in force, with absolute targets, checked against the disk. */
struct mount {
    const char *source, *target;
    enum value_kind kind;
    bool readonly;
    struct origin origin;
    const struct entry *entry; /* NULL for one of dbox's own */
    bool is_copy;              /* a private copy of the path in `text` */
    const char *text;          /* in place of a source: what a file made for the run holds */
};
struct mounts {
    struct mount *at;
    size_t len;
};
#define FOR_EACH_MOUNT(name, mounts)                                                               \
    for (struct mount *name = (mounts).at; name && name != (mounts).at + (mounts).len; name++)
void mounts_put(struct mounts *mounts, struct mount mount);
const struct mount *mounts_holding(const struct mounts *mounts, const char *target);
bool entry_is_stand_in(const struct entry *entry);
bool mount_is_volume(struct mount mount);
bool spec_mounts_project(const struct spec *spec);
const char *spec_workdir(const struct spec *spec);
bool spec_could_mount_repository(const struct spec *spec);
struct mounts spec_mounts(const struct spec *spec);

/* check.c: checks that need the whole spec or the disk. */
void spec_check(struct spec *spec, bool check_cwd);

/* glob.c: what the patterns of `mask` and `protect` name on the disk. */
struct list glob_roots(const struct spec *spec);
bool glob_covers(const char *pattern, const char *path);
int glob_matches(const struct spec *spec, const struct entry *entry, struct list *found,
                 struct err *err);
int glob_masked_paths(const struct spec *spec, struct list *paths, struct err *err);
int dir_check_searchable(const char *dir, struct err *err);

/* project.c: what a project's own file may not do. project_permits gives 0, -1 or one of these. */
enum { LEFT_OUT = 1, LEFT_OUT_ALOUD };
int project_find_masked(struct spec *spec, struct err *err);
int project_check_unmasked(struct spec *spec, const char *path, struct err *err);
int project_permits(struct spec *spec, const struct entry *entry, struct err *err);
int project_check_context(struct spec *spec, const char *path, struct err *err);
int project_check_companion(const struct entry *with, const struct spec *companion,
                            struct err *err);
bool project_holds(const struct spec *spec, const char *path);

/* devfile.c: a project's devcontainer.json. */
struct devcontainer {
    const char *file;
    const char *folder; /* the one that it describes */
    cJSON *json;
    const char *dockerfile;
    struct buf bytes;      /* what the user approves: the file, then its Dockerfile */
    const char *label;     /* devcontainer.metadata of its image, as last seen, or "" */
    const char *new_label; /* set by image_resolve, if the image has another */

    /* devcontainer_apply fills in the rest, which no setting can express. */
    const char *context, *target, *user;
    struct list args;           /* NAME=VALUE, for the Dockerfile */
    const cJSON *features;      /* a devcontainer.json of those alone, for the reference CLI */
    struct list local_features; /* their folders */
    const char *probe;          /* the flags of the shell that finds the user's variables */
    const char *workspace;      /* where it has moved the project's mount */
    struct list held_variables; /* neither it nor its image may set these */
    struct list for_editors;    /* the members that mean nothing without an editor */
};
struct list devcontainer_choices(const struct host *host);
const char *devcontainer_find(const struct host *host);
const char *devcontainer_label_path(const struct host *host, const struct devcontainer *loaded);
int devcontainer_load(const struct host *host, const char *file, struct devcontainer *loaded,
                      struct err *err);

/* devcontainer.c: turns it into entries of the project's layer, and problems. */
void devcontainer_apply(struct spec *spec, struct devcontainer *devcontainer,
                        const struct spec *first);

/* devmounts.c: what its mounts need of the image. Both are empty without a devcontainer.json. */
struct list devcontainer_volumes(const struct spec *spec);
struct list devcontainer_places(const struct spec *spec);

/* approval.c: whether the user has approved a project's file. */
enum approval {
    UNDECIDED,
    CHANGED,
    DISTURBED, /* a run has changed or removed an approved file */
    ALLOWED,
    DENIED
};
const char *project_file_find(const struct host *host);
const char *approval_path(const struct host *host, const char *file, enum approval decision);
int approval_read(const struct host *host, const char *file, struct buf *bytes, struct err *err);
const char *approval_folder(const struct host *host, const char *file);
enum approval approval_of(const struct host *host, const char *file, const struct buf *bytes);
const char *repository_answer_path(const struct host *host);
const char *question_answer_path(const struct spec *spec, const char *name);
