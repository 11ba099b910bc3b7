/*
 * The user's work, kept safe from runs: snapshots, undo and workspaces. A snapshot is a tree of
 * files' bytes and modes, .git included, in the project's vault in the state directory. Git is
 * never run on a repository that a tool can configure.
 */
#pragma once

#include "engine/engine.h"
#include "project/project.h"

/* vault.c: finds the project's vault. */
const char *vault_dir_of(const struct host *host);

/* history.c: takes a snapshot before a run and one after it. */
int recording_begin(const struct view *view, const char *run_name, const struct slot *slot,
                    struct err *err);
void recording_end(const struct host *host, const struct slot *slot);
cJSON *recordings_list(const struct host *host, struct err *err);

/* undo.c: --undo, --redo, and --diff without a workspace. */
int undo_step(const struct host *host, bool is_redo, bool is_forced, struct err *err);
int undo_diff(const struct host *host, struct list options, struct err *err);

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
int workspace_enter(struct workspace *workspace, const struct spec *spec, const char *name,
                    const struct engine *engine, struct err *err);
int workspace_unignored(const struct workspace *workspace, const struct host *host,
                        struct list paths, struct list *kept, struct err *err);
bool workspace_is_new(const struct workspace *workspace);
void workspace_note_prepared(const struct workspace *workspace);
void workspace_leave(const struct workspace *workspace, const struct host *host);
cJSON *workspaces_list(const struct host *host);
struct list workspace_names(const struct host *host);

/* apply.c, review.c: --apply, --diff and --drop. `view` has the project's present guards. */
int workspace_apply(const struct view *view, const char *name, struct err *err);
int workspace_diff(const struct host *host, const char *name, struct list options, struct err *err);
int workspace_drop(const struct host *host, const char *name, bool is_forced, struct err *err);

/* expiry.c: removes expired recordings, and the blobs that nothing needs. */
void vaults_tidy(const struct host *host, bool all);
