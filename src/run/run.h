/*
 * Running a tool. run.c has the steps of a command in their order, and the other files one step
 * each. Two values pass between the steps: a container, which is all that the engine is asked for,
 * and a session, which is one command in a container from its start to the clean-up.
 */
#pragma once

#include "bridge/bridge.h"
#include "image/image.h"
#include "kept/kept.h"
#include "network/network.h"
#include "script/script.h"
#include "sync/sync.h"
#include "term/term.h"
#include "work/work.h"

enum { STOP_SECONDS = 30 };

/* run.c: returns the tool's exit status, or -1. */
struct run_options {
    const char *workspace;
    struct list overrides;        /* of the command line */
    bool is_shell, is_background; /* d -s, d -b */
};
int run_command(struct engine *engine, struct spec *spec, const struct run_options *options,
                struct err *err);

/* engine.c: `choice` is where the run has to be, or NULL for the config's choice. */
int engine_open(struct engine *engine, const struct spec *spec, const char *choice,
                struct err *err);
int engine_check(struct engine *engine, const struct spec *spec, struct err *err);
bool engine_shares_network(const struct engine *engine);

/* images.c: `files` is the folder that the run sees as its project. */
struct images {
    const char *tool, *sidecar;
    const char *pending; /* the tag that the commands of on_create have to make */
    struct spec *spec; /* takes the place of the caller's, if the image's label has changed that */
};
int images_find(struct engine *engine, const struct spec *spec, const char *files,
                enum image_effort effort, struct images *images, struct err *err);

/* registries.c: the hosts that entries of allow_hosts such as "@npm" stand for. */
int registries_expand(struct engine *engine, const struct spec *spec, const char *image,
                      struct list entries, struct list *hosts, struct err *err);

/* secrets.c */
struct secrets {
    struct list variables;    /* NAME=VALUE; a hidden key's value is its placeholder */
    struct list proxy_config; /* for the sidecar alone */
};
int secrets_fetch(const struct view *view, const struct workspace *workspace,
                  struct secrets *secrets, struct err *err);
const char *secrets_assignment(const struct secrets *secrets, const struct entry *entry);

/*
 * container.c: the container of a command, a spare, a service or a companion. The caller sets the
 * first three members, and the steps fill in the others. A guest, which is a command in a container
 * that runs already, uses only the view, the secrets and the slot.
 */
struct container {
    struct engine *engine;
    struct spec *spec;
    struct workspace workspace; /* without a name, if there is none */
    struct images images;
    struct list allowed_hosts; /* those of allow_hosts that count, with "@npm" expanded */
    struct list reach;         /* the lines of its file `hosts` */
    struct view view;
    struct secrets secrets;
    struct slot slot;
    struct remote_mounts remote_mounts;  /* where its mounts are, on another machine */
    cJSON *labels;                       /* besides those that every container has */
    struct container *companions, *next; /* the services of `with`, in a list */
    const struct slot *beside;           /* of a companion: the run whose network it shares */
    bool owes_host_post;
};
const char *container_files(const struct container *container);
int container_find_images(struct container *container, struct err *err);
int container_plan(struct container *container, struct err *err);
int container_prepare(struct container *container, struct err *err);
int container_make_slot(struct container *container, const char *remote_dir, struct err *err);
int container_make(struct container *container, bool is_spare, struct err *err);
void container_run_host_post(struct container *container, int status);

/* reach.c: what a container may reach. `tool` is the word for the tool that runs in the slot. */
struct list reach_allowed(const struct spec *spec);
int reach_plan(struct container *container, struct err *err);
int reach_widen(struct engine *engine, const struct host *host, const struct slot *slot,
                const char *tool, struct list hosts, struct err *err);

/* provenance.c: whether a git config, and so a remote in it, is the user's own. */
int provenance_note(const struct view *view, struct err *err);
bool provenance_is_users(const struct view *view, const char *file);

/* request.c: what the engine is asked to create. */
const char *request_dial_name(const struct slot *slot);
const char *request_hostname(const struct tool *tool);
cJSON *request_build(const struct container *container, bool is_spare);
cJSON *request_sidecar(const struct container *container);
int request_check(const struct container *container, struct err *err);

/* exec.c: stages the scripts of a command, and fills in what dbox-inside is to do. */
enum purpose { TO_RUN, TO_RUN_SHELL, TO_CHECK_READY, TO_LIST_MOUNTS, TO_CREATE };
int exec_request_fill(const struct container *container, enum purpose purpose,
                      struct exec_request *request, struct err *err);

/* masks.c */
void masks_add_patterns(const struct view *view, struct exec_guards *guards);
const char *masks_digest(const struct view *view);

/* stage.c: dbox-inside and its scripts, in the slot's sandbox. */
int inside_find(const struct host *host, const struct engine *engine, const char **path,
                struct err *err);
int stage_inside(const struct host *host, const struct engine *engine, const struct slot *slot,
                 struct err *err);
int stage_git(const struct view *view, const struct engine *engine, const struct slot *slot,
              struct err *err);

/* inherit.c: what a process on the host would get from the user's shell and home. */
int inherit_process(const struct spec *spec, const struct slot *slot, struct exec_setup *setup,
                    struct err *err);
const char *inherit_npmrc(const struct view *view);
const char *inherit_pip_conf(const struct view *view);
void inherit_home_files(const struct view *view, struct exec_steps *files);

/* note.c */
const char *note_text(const struct view *view);

/* remote.c: what is different on an engine that cannot see this machine's files. */
int remote_check_engine(struct engine *engine, const struct spec *spec, struct err *err);
int remote_check_project(const struct container *container, struct err *err);
int remote_upload(struct container *container, struct err *err);
int remote_addresses(struct engine *engine, const struct host *host, struct list *ranges,
                     struct err *err);
int remote_prove_closed(const struct remote_mounts *remote_mounts, struct exec_guards *guards,
                        struct err *err);
void remote_collect(const struct container *container, const struct slot *slot, bool is_last);

/* session.c: session_run returns -1 if dbox has failed, and else sets `outcome`. */
struct session {
    struct container *container;
    /* Adds the command to `request`, and opens `link`. Kinds of session differ only in this. */
    int (*open_link)(struct session *session, struct err *err);
    /* Takes the place of the user's streams, for a command that runs unseen. Most often NULL. */
    int (*converse)(struct session *session, struct err *err);
    enum purpose purpose;
    struct run record;        /* without a name, if --ps is not to list it */
    const struct slot *owner; /* the slot of the container, unless another session reports on it */
    const struct slot *host_of; /* of a guest: the slot of the run or service that it enters */
    const char *remote_dir;     /* the folder of a kept run that can go on without this machine */
    const char *resume_point;   /* if it has done so: how much of its output has been shown */
    bool is_background, is_spare;

    struct exec_request request;
    struct broker *broker;
    struct link link;
    struct stream to_sidecar;
    pid_t recorder;             /* while it takes the snapshot */
    const char *pulse;          /* touched for as long as the run is alive */
    struct timespec prepared;   /* when the pre hooks had ended */
    int64_t interrupted_serial; /* of the last event before the user pressed Esc */
    pid_t cue_taker;            /* the fork that ends an interrupted turn */
    struct outcome outcome;
};
int session_run(struct session *session, struct err *err);
int session_start_container(struct session *session, struct err *err);
int session_exec(struct session *session, struct err *err);
int session_conclude(struct session *session, int result);

/* events.c: a run's turns, and `host_events`. The first two take the session. */
void events_answer(void *user, const struct caller *caller);
void events_take_cue(void *user, enum cue cue);
void events_close(struct session *session);
void events_announce_end(const struct session *session, int status);

/* record.c: what other commands can learn of a run, and its snapshots. */
struct run record_make(const struct container *container, const char *name);
int record_name_and_keep(struct session *session, const struct run_options *options,
                         struct err *err);
const char *snapshot_pulse_path(const struct container *container);
int snapshot_begin(const struct container *container, const char *name, pid_t *recorder,
                   struct err *err);
int snapshot_await(pid_t *recorder, struct err *err);
void snapshot_end(const struct container *container);

/* reaper.c: from reaper_start on, the container's slot is the reaper's to release. */
enum news {
    NEWS_CREATING = 1,
    NEWS_CREATED = 2,
    NEWS_STARTED = 4,
    NEWS_FINISHED = 8,
    NEWS_LEAVING = 16,
    NEWS_STOPPING = 32, /* dbox stops as a job, and cannot watch the guards */
    NEWS_CONTINUED = 64
};
int reaper_start(struct container *container, bool keeps_spare, struct err *err);
void reaper_tell(enum news news);
void reaper_leave(const struct slot *slot);

/* watch.c, watcher.c: git's config and hooks, under a command and under a service. */
#define WATCH_STOPPED                                                                              \
    "the container was stopped, because no mount kept it from changing git's files"
int watch_lock(const struct slot *slot);
int watch_enforce(struct engine *engine, const struct host *host, const struct slot *slot,
                  struct audit *audit, struct err *err);
int watch_container(struct container *container, bool is_last, struct err *err);
int watcher_ensure(struct engine *engine, const struct host *host, const struct slot *slot,
                   struct err *err);
int watcher_check_now(struct engine *engine, const struct host *host, const struct slot *slot,
                      struct err *err);
void watcher_catch_up(struct engine *engine, const struct host *host, const struct slot *slot);

/* creation.c */
int creation_ensure(struct container *container, struct err *err);

/* ready.c: starts a service or a companion, and finds out whether it comes up. */
int ready_stage(const struct container *container, struct err *err);
int ready_start(struct container *container, struct err *err);
bool ready_was_cut_short(const struct slot *slot);
int ready_await(const struct container *container, struct err *err);

/* companions.c: the services of `with`. */
int companions_prepare(struct container *container, struct err *err);
int companions_start(struct container *container, struct err *err);
void companions_end(struct container *container);

/* standby.c */
bool standby_is_on(const struct container *container);
bool standby_claim(struct container *container);
void standby_replenish(struct container *container);

/* sweep.c */
int slot_release(struct engine *engine, const struct host *host, const struct slot *slot,
                 struct err *err);
int slots_sweep(struct engine *engine, const struct host *host, struct err *err);

/* join.c, reconnect.c: acting on a run that another `d` has started. */
int run_join(struct spec *spec, const struct run *run, struct err *err);
int slot_connect(const struct spec *spec, const char *dir, struct slot *slot, struct engine *engine,
                 struct err *err);
int run_stop(const struct spec *spec, const struct run *run, struct err *err);
int run_reconnect(const struct host *host, const struct run *run, struct err *err);
