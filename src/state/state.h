/* What dbox keeps on the disk: the user's profiles, and a slot for each run, spare and service. */
#pragma once

#include "config/config.h"

/* profile.c: creates the user's tree and new profiles. */
int tree_ensure(const struct host *host, struct err *err);
int profile_ensure(const struct host *host, const struct tool *tool, bool yes, struct err *err);

/* slot.c: the folder in the state directory that belongs to one run or one service. */
struct slot {
    const char *id, *dir;
    const char *container;      /* the one that it runs in */
    const char *sandbox;        /* its staged files, on the host */
    const char *inside;         /* and as the container sees them */
    bool is_guest;              /* a command in a service's container */
    bool has_sidecar, has_keys; /* has_keys: the sidecar hides keys */
    const char *engine;
    const char *volume; /* on another machine: the profile's, which has a copy of the slot */
    const char *kept;   /* on another machine: the folder of its kept run, if any */
    int lock;           /* held for as long as some process looks after it */
};
const char *service_name(const struct tool *tool);
const char *slots_dir(const struct host *host, enum mode mode);
struct slot slot_named(const struct spec *spec, const char *token);
struct slot slot_within(const struct spec *spec, const struct slot *service);
int slot_create(struct slot *slot, const char *engine, struct err *err);
int slot_open(struct slot *slot, const char *dir, struct err *err);
const char *slot_engine_choice(const struct slot *slot);
bool slot_is_unreadable(const char *dir, struct err *err);
const char *kept_slot_note(const char *dir);
const char *kept_stop_note(const char *dir);
bool slot_is_kept_remotely(const struct slot *slot);
bool slot_is_held(int lock, const char *dir);

/* spare.c: the file that offers a spare's slot to the next run. */
struct spare {
    const char *dir;
    const char *fingerprint; /* of everything that is fixed when a container starts */
    const char *word, *cwd;  /* for `d -l` */
    int64_t seconds_left;
};
bool spare_read(const char *dir, struct spare *spare);
int spare_offer(const struct spare *spare, struct err *err);
bool spare_withdraw(const char *dir);
int spare_claim(const char *dir, struct slot *slot);

/* activity.c */
struct activity {
    bool is_known;   /* the run has sent an event */
    bool is_waiting; /* for the user: between turns, or at a question in one */
    bool is_in_turn;
    int64_t turns, files_changed, serial; /* serial: how many events there have been */
    const char *prompt;                   /* the first line of the last one */
};
struct activity activity_read(const char *slot_dir);
void activity_write(const char *slot_dir, struct activity activity);
bool activity_is_between_turns(struct activity activity);
const char *activity_notice_path(const char *slot_dir);

/* runs.c: the records by which other commands find a run. */
enum run_state { RUN_RUNNING, RUN_ENDED, RUN_AWAY, RUN_LOST, RUN_UNREADABLE };
extern const char *const run_state_names[];

struct run {
    /* What run.json holds. A text is NULL if the run has no such thing. */
    const char *name, *tool, *tree, *project, *vault, *workspace, *workdir, *cwd;
    const char *writes;    /* the widest folder of the project that it can write */
    const char *engine;    /* if that is on another machine */
    struct list overrides; /* of the command line, for a run that can be reconnected */
    bool tty;
    int64_t detach_key, started, pid;

    /* What runs_list finds beside it. */
    enum run_state state;
    const char *slot, *kept; /* its folders, while it runs and if it is kept */
    int status;              /* -1 until it has ended */
    struct activity activity;
    struct run *next;
};
#define FOR_EACH_RUN(name, host)                                                                   \
    for (const struct run *name = runs_list(host); name; name = name->next)

const char *kept_dir(const struct host *host, const char *name);
const char *run_record_path(const char *dir);
int run_record_write(const char *dir, const struct run *run, struct err *err);
int run_record_read(const char *dir, struct run *run, struct err *err);
const struct run *runs_list(const struct host *host);
bool run_writes_to(const struct run *run, const char *vault, const char *workspace,
                   const char *root);
const struct run *run_writing_to(const struct host *host, const char *vault, const char *workspace,
                                 const char *root, bool spares_idle);
