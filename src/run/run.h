/*
 * The order of a run's steps: connect, plan, prepare, the host's hooks and secrets, create, relay,
 * and clean up. A service takes the same steps up to its container, and so does a spare.
 */
#pragma once

#include "bridge/bridge.h"
#include "depot/depot.h"
#include "image/image.h"
#include "kept/kept.h"
#include "network/network.h"
#include "work/work.h"

enum { STOP_SECONDS = 30 };

struct run {
    struct spec *spec;
    bool shell, is_background; /* d -s, d -b */
    const char *name;
    double started;
    struct list overrides;      /* of the command line */
    const char *lasting;        /* the folder of a kept run that can go on without this machine */
    bool is_revived;            /* and has done so */
    struct shipment shipment;   /* on another machine */
    struct workspace workspace; /* with a name, for d -w */
    pid_t recorder;             /* while it takes the snapshot */
    struct engine engine;
    struct view view;
    const char *image, *egress_image;
    const char
        *uncreated; /* the tag of the image that devcontainer.json's commands have yet to make */
    struct list secrets;           /* NAME=VALUE, once fetched; a hidden key's is its placeholder */
    struct list briefing;          /* for the sidecar alone */
    struct run *companions, *next; /* those of `with`, in a list */
    const struct run *beside;      /* of a companion: the run whose network it has */
    struct slot slot;
    struct gate *gate;
    cJSON *labels; /* besides those that every container has */
    bool owes_host_post;
    struct outcome outcome;
};

/* prepare.c: the steps before there is a container, in their order. */
int run_connect(struct run *run, const char *engine, struct err *err);
int run_check_engine(struct run *run, struct err *err);
int run_plan(struct run *run, struct err *err);
int run_find_image(struct run *run, enum image_effort effort, struct err *err);
int run_prepare(struct run *run, struct err *err);
int run_host_steps(struct run *run, struct err *err);

/* secrets.c */
int secrets_fetch(struct run *run, struct err *err);

/* request.c */
const char *request_dial_name(const struct slot *slot);
const char *request_hostname(const struct tool *tool);
cJSON *request_build(const struct run *run, bool is_spare);
cJSON *request_sidecar(const struct run *run);
bool request_shares_kernel(const struct run *run);
int request_check(const struct run *run, struct err *err);

/* stage.c: dbox-inside and its scripts, in the slot's sandbox. */
int inside_find(const struct host *host, const struct engine *engine, const char **path,
                struct err *err);
int stage_inside(const struct run *run, struct err *err);
int stage_git(const struct run *run, struct err *err);

/* inherit.c: what a process on the host would get from the user's shell and home. */
int inherit_process(const struct run *run, struct buf *errand, struct err *err);
void inherit_package_settings(const struct run *run, struct buf *errand);
void inherit_known_hosts(const struct run *run, struct buf *errand);

/* note.c */
const char *note_text(const struct run *run);

/* errand.c: stages the files that an errand needs, and makes it. */
enum purpose { TO_RUN, TO_CHECK_READY, TO_SURVEY, TO_CREATE };
int errand_make(const struct run *run, enum purpose purpose, struct buf *errand, struct err *err);

struct grants grants_of(struct run *run);
int errand_make_with_gate(struct run *run, struct buf *errand, struct err *err);

/* record.c */
cJSON *record_of(const struct run *run);
int run_name_and_keep(struct run *run, struct err *err);
int record_begin(struct run *run, struct err *err);
int record_await(struct run *run, struct err *err);
void record_end(struct run *run);

/* remote.c: what is different on an engine that cannot see this machine's files. */
int remote_check_engine(struct run *run, struct err *err);
int remote_check_project(const struct run *run, struct err *err);
int remote_stock(struct run *run, struct err *err);
int remote_prove_closed(const struct run *run, struct buf *errand, struct err *err);
void remote_collect(struct run *run, const struct slot *slot, bool is_last);

/* lasting.c: a kept run on another machine. */
int lasting_begin(const struct run *run, struct buf *errand, struct err *err);
void lasting_end(const struct run *run, int result, const struct err *err);
const char *lasting_stop_note(const char *kept);

/* revive.c: `record` is one of runs_list, in the state "away". */
int run_revive(const struct host *host, const cJSON *record, struct err *err);

/* create.c */
int run_make_slot(struct run *run, struct err *err);
int run_create(struct run *run, bool is_spare, struct err *err);

/* creation.c */
int creation_ensure(struct run *run, struct err *err);

/* ready.c: starts a service or a companion, and finds out whether it comes up. */
int ready_stage(const struct run *run, struct err *err);
int ready_start(struct run *run, struct err *err);
bool ready_was_cut_short(const struct slot *slot);
int ready_await_again(struct run *run, struct err *err);

/* companions.c: the services of `with`. */
int companions_prepare(struct run *run, struct err *err);
int companions_start(struct run *run, struct err *err);
void companions_end(struct run *run);

/* watch.c: `slot` is the container's. */
int watch_compare(struct engine *engine, const struct slot *slot, struct audit *audit,
                  struct err *err);
int watch_run(struct run *run, bool is_last, struct err *err);

/* sweep.c */
int slot_release(struct engine *engine, const struct host *host, const struct slot *slot,
                 struct err *err);
int slots_sweep(struct engine *engine, const struct host *host, struct err *err);

/* standby.c */
bool standby_is_on(const struct run *run);
bool standby_claim(struct run *run);
void standby_replenish(struct run *run);

/* reaper.c: from reaper_start on, run->slot is the reaper's to release. */
enum news { NEWS_CREATED = 1, NEWS_STARTED = 2, NEWS_FINISHED = 4, NEWS_LEAVING = 8 };
int reaper_start(struct run *run, struct err *err);
void reaper_tell(enum news news);
struct overseer reaper_overseer(struct run *run);
void reaper_leave(const struct slot *slot);

/* command.c: the last two return the tool's exit status, or -1. */
int run_clear_up(struct run *run, int result, const struct err *err);
int run_conclude(struct run *run, int result);
int run_in_new_container(struct run *run, struct err *err);

/* join.c: `record` is one of runs_list. */
int run_join(struct run *run, const cJSON *record, struct err *err);
int run_stop(struct run *run, const cJSON *record, struct err *err);
