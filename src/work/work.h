/*
 * The user's work, kept safe from runs: snapshots, the history, undo and workspaces. A snapshot is
 * a tree of all that a folder holds, .git included. Every change that dbox makes is from one
 * snapshot to another, and is an entry of the history itself, so it can be reversed in turn.
 */
#pragma once

#include "engine/engine.h"
#include "project/project.h"

/* vault.c: finds the project's vault, and the workspaces in it. */
const char *vault_dir_of(const struct host *host);
struct list workspace_names(const struct host *host);

/* workspace.c, work.c: a workspace is a copy of the project in which runs work instead. */
struct workspace {
    const char *name, *dir;
    const char *files;           /* what a run sees in the project's place */
    const char *borrowed;        /* the project's git objects, which a run sees read-only */
    const char *engine, *volume; /* if it lives on another machine; `files` is then a copy */
    const char *unfetched;       /* has a file for each slot whose work may not be here yet */
    bool has_moved; /* the upload has finished, so it can no longer change its engine */
    int lock;       /* shared by the runs in it */
};

struct workspace workspace_find(const struct host *host, const char *name);
struct workspace workspace_seek(const struct host *host, const char *name);
int workspace_enter(struct workspace *workspace, const struct spec *spec, const char *name,
                    const struct engine *engine, struct err *err);
bool workspace_is_new(const struct workspace *workspace);
void workspace_note_prepared(const struct workspace *workspace);
void workspace_leave(const struct workspace *workspace, const struct host *host);
cJSON *workspaces_list(const struct host *host);

/* mirrored.c: for a workspace on another machine. An item is "MODE PATH", as in wire/sync.h. */
enum { LARGE_FILE = 64 << 20 };
int workspace_unskipped(const struct workspace *workspace, const struct host *host,
                        struct list items, struct list *kept, struct err *err);
int workspace_note_large(const struct workspace *workspace, struct list paths, struct err *err);
struct list workspace_large(const char *dir);
bool workspace_has_unsent(const struct workspace *workspace);
int workspace_unsent(const struct workspace *workspace, const struct host *host, struct list *items,
                     struct err *err);
void workspace_note_sent(const struct workspace *workspace);

/* recording.c: takes a snapshot before a run and one after it. `workspace` may have no name. */
int recording_begin(const struct view *view, const struct workspace *workspace,
                    const char *run_name, const struct slot *slot, struct err *err);
const char *recording_pulse_path(const struct host *host, const struct workspace *workspace);
void recording_pulse(const char *path);
void recording_end(const struct host *host, const struct workspace *workspace,
                   const struct slot *slot);
void recording_note_absent(const struct host *host, const struct workspace *workspace,
                           const char *run_name);

/* turns.c: takes a snapshot where a turn begins or ends. */
struct turn {
    int64_t number; /* of the turn that begins, from 1, or 0 if one ends */
    const char *prompt;
    struct timespec command_began; /* when the pre hooks had ended, if that is known */
    int64_t given_up_ms;           /* when the tool goes on without this snapshot, or 0 */
    int64_t files_changed;         /* set at an end: by the run so far, or in its workspace */
};

int recording_turn(const struct host *host, const struct workspace *workspace,
                   const struct slot *slot, struct turn *turn, struct err *err);
void recording_await(const struct host *host, const struct workspace *workspace);
void recording_note_missed(const struct host *host, const struct workspace *workspace);
bool recording_has_missed(const struct host *host, const struct workspace *workspace);

/* gate.c: asks about a run's changes to the paths of `review`, and without a yes takes them back.
 */
int gate_open(const struct view *view, const struct slot *slot, const char *name, bool may_ask,
              struct err *err);
void gate_close(struct review *review, bool may_ask);

/* undo.c, log.c: --undo, --redo, --diff of an entry, and --history. */
struct undo_request {
    const char *workspace; /* NULL for the project */
    const char *what;      /* "@N", "@" or a run's name; NULL for the last run */
    struct list paths;
    bool is_redo, is_forced;
};

int undo_perform(const struct host *host, const struct undo_request *request, struct err *err);
const char *history_holding(const struct host *host, const char *run_name);
int history_diff(const struct host *host, const char *workspace, const char *what,
                 struct list options, struct err *err);
cJSON *history_entries(const struct host *host, const char *workspace, struct err *err);
struct list history_words(const struct host *host, const char *workspace);

/* apply.c, drop.c: --apply, --diff and --drop. `view` has the project's present guards. */
int workspace_apply(const struct view *view, const char *name, const char *branch, bool is_forced,
                    struct err *err);
int workspace_diff(const struct host *host, const char *name, struct list options, struct err *err);
int workspace_drop(const struct host *host, const char *name, bool is_forced, struct err *err);

/* expiry.c: what the vaults hold, and letting go of what is no longer needed. */
struct holding {
    const char *project;
    int64_t bytes;
    bool is_gone;
    struct list workspaces;
    struct holding *next;
};

void vaults_tidy(const struct host *host);
int64_t vaults_prune(const struct host *host);
struct holding *vaults_measure(const struct host *host);
