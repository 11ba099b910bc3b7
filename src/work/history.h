/* What is done with snapshots: the history, plans, and the work in a workspace. */
#pragma once

#include "work/vault.h"

/* records.c: the JSON files. Snapshots are named in them by their ids in hex. */

/* How much of a workspace the project has received. */
struct applied {
    const char *base;   /* the workspace's snapshot at that point, less its new ignored files */
    const char *head;   /* its commit at that point, or "" */
    const char *commit; /* if set, it counts once the user has merged this commit of the project */
};

struct workspace_record {
    const char *tree;  /* the config tree that made it */
    const char *first; /* its first snapshot */
    int64_t started, files_changed;
    struct list guards;          /* the patterns of `mask` and `protect` of every run in it */
    struct list reviewed;        /* and those of `review` */
    const char *engine, *volume; /* set if it lives on another machine */
    struct applied applied;
    struct applied *offered; /* what counts as applied once the user has merged it */
};

enum event_kind { EVENT_RUN, EVENT_USER, EVENT_UNRECORDED, EVENT_UNDO, EVENT_REDO, EVENT_APPLY };
extern const char *const event_kind_names[];

/* What users know as an entry of the history. In the code, an entry is a write to a setting. */
struct event {
    int64_t number, started, files_changed;
    enum event_kind kind;
    struct list names; /* of the runs that were going, oldest first */
    struct list turns; /* of those that were in a turn, each as "RUN#NUMBER" */
    struct list idle;  /* the runs that were between turns meanwhile */
    const char *prompt;
    bool is_folded;        /* it stands for several, from the start of a long run */
    bool is_after_failure; /* a snapshot failed, so it may cover several turns and the pauses */
    /* Snapshots in pairs, before and after. Each further pair is another try at finishing it. */
    struct list spans;
    struct list skipped; /* if set, it changed nothing but these folders, which are not held */
    int64_t target;      /* of an undo or a redo: the entry that it reverses */
    struct list also;    /* the numbers of the earlier entries that it reverses too */
    bool is_of_paths;    /* it reverses only some paths of that */
    bool is_review; /* an undo by the gate. Its snapshots hold only the files that it changes */
    bool is_unfinished;
    const char *workspace; /* for an apply and its reversals: it and what counts as applied */
    struct applied *applied_before, *applied_after;
};

struct history {
    const struct worktree *worktree;
    struct event *at; /* oldest first */
    size_t len;
    int64_t last_number;
};

#define FOR_EACH_EVENT(name, history)                                                              \
    for (struct event *name = (history).at; name && name != (history).at + (history).len; name++)
#define FOR_EACH_EVENT_BACK(name, history)                                                         \
    for (struct event *name = (history).len ? (history).at + (history).len - 1 : NULL; name;       \
         name = name == (history).at ? NULL : name - 1)

/* The runs that are going on, and the snapshot from when the last run began or ended. */
struct recording {
    const char *before;
    const char *scope;          /* the folder that they can write, or "" for all */
    struct list spared;         /* the paths in it that they cannot */
    struct list names, slots;   /* in step. A run that has ended has "" for its slot */
    struct list turns, prompts; /* in step too. A turn is "" until the run's first event */
    int64_t started;
    int64_t cuts, stored; /* how many snapshots the turns have taken, and their bytes */
};

#define BETWEEN_TURNS "-"

cJSON *records_read(struct vault *vault, const char *dir, const char *name);
void vault_record_load(struct vault *vault);
void vault_record_save(struct vault *vault);
const char *vault_project_of(const char *dir);
struct history history_load(const struct worktree *worktree);
void history_save(struct history history);
bool recording_load(const struct worktree *worktree, struct recording *recording);
void recording_save(const struct worktree *worktree, const struct recording *recording);
void recording_remove(const struct worktree *worktree);
bool workspace_load(struct vault *vault, const char *dir, struct workspace_record *record);
void workspace_save(struct vault *vault, const char *dir, const struct workspace_record *record);

/* migrate.c: brings a vault of format 1 up to date. */
bool vault_needs_migration(const char *dir);
void vault_migrate(struct vault *vault);

/* open.c: opens and locks a vault. */
int vault_open(struct vault *vault, const struct host *host, struct err *err);
int vault_open_at(struct vault *vault, const struct host *host, const char *dir, struct err *err);
int vault_open_for(struct vault *vault, const struct host *host, const struct workspace *workspace,
                   struct err *err);
void vault_set_skip(struct vault *vault, const struct spec *spec);
int vault_close(struct vault *vault, struct err *err);

/* plan.c: merges changes into the present, as a snapshot. It touches nothing on the disk. */
struct plan {
    const struct worktree *worktree;
    struct id now, wanted;
    bool is_forced;  /* take the change even where the present has another */
    bool is_resumed; /* a try was cut short, and may have left a file absent or empty */
    bool spares_git; /* leave every .git as it is */
    struct list conflicts;
    struct list lost;    /* linked files that have been rewritten in place */
    struct list staying; /* branches that do not move, since they are checked out */
};

struct plan plan_begin(const struct worktree *worktree, struct id from, struct id to);
void plan_span(struct plan *plan, struct id from, struct id to);

/* plangit.c: the part of plan_span that concerns refs, indexes and objects. */
struct span {
    struct id from, to;
    struct list with_refs, with_index; /* the git directories where these have been merged */
};

void plan_git_state(struct plan *plan, struct span *span);
void plan_git_objects(struct plan *plan, const struct span *span);
bool is_another_worktrees(const struct plan *plan, const struct span *span, const char *path);

/* steps.c, swap.c: make the disk go from one snapshot to another. */
struct steps {
    const struct worktree *worktree;
    struct id from, to;
    struct changes changes;
    struct list with_refs;  /* the git directories whose refs are written by git */
    struct pairs packs;     /* from a git directory to a file for its objects/pack */
    struct list raced;      /* what the user changed meanwhile, and so stays */
    bool may_release;       /* if the disk is full, what is removed need not be kept for a redo */
    struct list released;   /* such files */
    const char *ready;      /* the last folder that was made ready */
    struct changes folders; /* with the modes that they get at the end */
};

struct steps steps_prepare(const struct worktree *worktree, struct id from, struct id to);
void steps_take(struct steps *steps, const char *reason);
void steps_recover(const struct worktree *worktree, struct id from, struct id to);
bool file_holds(const char *file, struct node node);
void special_remove(const char *file);
bool swap_in(const struct worktree *worktree, const struct change *change);
bool swap_out(const struct worktree *worktree, const struct change *change);
void swap_recover(const struct worktree *worktree, const struct change *change);

/* summary.c: what a change between two snapshots means to the user. */
struct summary {
    struct changes files;
    struct list refs;    /* a line for each that has moved */
    struct list skipped; /* the folders that are not held, and have changed */
    bool has_more;       /* such as a folder's mode, or git's own files */
};

struct changes files_among(struct changes changes);
struct summary summary_of(const struct worktree *worktree, struct id from, struct id to);
bool summary_is_empty(const struct worktree *worktree, struct id from, struct id to,
                      struct summary summary);
struct list summary_lines(struct summary summary);

/* history.c: adds to a history, and lets old entries go. */
struct id event_before(const struct event *event);
struct id event_after(const struct event *event);
const char *event_who(const struct event *event);
struct event *history_last(struct history history);
struct event *history_append(struct history *history, struct event event);
bool event_is_undone(struct history history, const struct event *event);
struct id history_past_reviews(struct history history, struct id snapshot);
void history_note_users_edits(struct history *history, struct id now);
void history_expire(struct history *history, bool by_age);

/* selection.c: the entries that a word such as "@" or a run's name means. */
struct selection {
    const struct event *last; /* NULL if there are none */
    const char *run, *turn;   /* with either, the earlier entries of that too */
    bool is_total;            /* and those from while the run was between turns */
};

struct event *history_find(struct history history, const char *what);
struct selection history_select(const struct event *event, const char *what);
struct selection history_select_run(struct history history, const char *run_name, bool is_total);
bool selection_has(struct history history, struct selection selection, const struct event *event);
const struct event *selection_first(struct history history, struct selection selection);
struct id selection_taken_from(struct history history, struct selection selection, struct id after);
struct changes selection_files(struct history history, struct selection selection);

/* perform.c: makes the change of a plan, as an entry. */
struct event *history_carry_out(struct history *history, struct event event, struct plan *plan);
struct event *history_resume(struct history *history, struct plan *plan);

/* recording.c: the runs that are going on, or that were killed. */
struct history history_open(const struct worktree *worktree);
bool recording_is_going(const struct worktree *worktree, struct recording *recording,
                        const char *leaving);
void recording_go_on(struct recording *recording, struct id now);

/* entries.c: makes an entry of what has changed since a recording's last snapshot. */
struct id recording_snapshot(const struct worktree *worktree, const struct recording *recording);
struct id recording_within_reach(const struct worktree *worktree, const struct recording *recording,
                                 struct id now);
struct id snapshot_until(const struct worktree *worktree, struct id before, struct id after,
                         struct timespec moment, bool keeps_doubtful);
const char *recording_missed_path(const char *worktree_dir);
void recording_add_entry(struct history *history, const struct recording *recording,
                         struct id after);

/* turns.c: changes a worktree while its runs are between turns. */
struct history history_open_idle(const struct worktree *worktree);
void recording_pass_over(const struct worktree *worktree, const struct event *event);

/* diff.c: shows changes to files, after the lines of `heading`. It closes the vault. */
int diff_show(struct vault *vault, struct changes files, struct list heading, struct list options,
              struct err *err);
void diff_print(struct vault *vault, struct changes files);

/* gate.c */
void gate_check_plan(const struct plan *plan, struct list patterns, const char *workspace);

/* checkout.c, copy.c: make a new workspace's files. */
void checkout_make(struct vault *vault, const struct spec *spec, const char *dir, bool is_remote,
                   struct workspace_record *record);
const char *checkout_origin(const struct worktree *project, const char *git_dir);
void copy_out(const struct worktree *project, struct id root, const char *into);

/* work.c, sparse.c: find what a workspace holds that has not been applied to the project. */
struct work {
    struct vault *vault;
    const struct worktree *worktree;
    struct workspace_record record;
    struct id now;       /* its snapshot */
    struct id unignored; /* the same, less `ignored` */
    struct id base, tip; /* its change to the files is the one between these */
    struct changes changes;
    struct list submodules; /* the folders of those that were checked out in it */
    struct changes ignored; /* the new files and folders in those, or that git ignores */
};

int work_open(struct work *work, struct vault *vault, const struct host *host, const char *name,
              bool may_be_orphan, struct err *err);
void work_examine(struct work *work);
void work_compare(struct work *work, struct id base);
struct ignores *work_ignores(const struct work *work, struct ignores *ignores, const char *path);
struct applied *work_applied_now(const struct work *work, const char *head);
void work_save(struct work *work);
void sparse_fill(struct work *work);
int workspace_check_name(const char *name, struct err *err);

/* mirrored.c: call before a workspace's files are changed here. */
void mirror_note_unsent(const struct worktree *worktree);

/* orphans.c: workspaces whose project is no longer where it was. */
const char *orphan_recover(const struct host *host, const char *name, bool is_for_run);

/* commits.c: one repository of a workspace, beside the same one in the project. */
struct pair_of_repos {
    struct work *work;
    const char *theirs, *ours; /* the two git directories */
    const char *stand_in;      /* has the objects of both */
    const char *base, *tip;    /* the workspace's commit when last applied, and now; or "" */
};

struct list repos_changed(const struct work *work, struct id since);
struct pair_of_repos repos_pair(struct work *work, const char *git_dir, struct id project);
bool commit_is_ancestor(const struct pair_of_repos *repos, const char *older, const char *newer);
const char *commit_make(const struct pair_of_repos *repos, const char *tree, const char *parent,
                        const char *who, const char *message);
const char *commits_replay(const struct pair_of_repos *repos, const char *onto,
                           struct list *conflicts);
struct id commits_bring(const struct pair_of_repos *repos, struct id project, const char *commit);
struct changed_entries {
    struct list paths;
    struct pairs from, to;
};
struct changed_entries commits_compare(const struct pair_of_repos *repos, const char *from,
                                       const char *to);

/* branch.c: all of a workspace's work as one commit, and a ref of the project's to keep it. */
const char *branch_commit(const struct pair_of_repos *repos, struct list *paths, bool *is_whole);
struct id branch_keep(const struct pair_of_repos *repos, struct id project, const char *commit);
struct id lfs_bring(const struct work *work, struct id project);

/* unapplied.c: lists the commits that a workspace has and the project lacks. */
struct list unapplied_commits(struct work *work);

/* guarded.c: finds the changes that --apply must refuse. */
struct list guard_patterns(const struct spec *spec);
void guards_check(const struct work *work, const struct view *view, struct list paths);

/* collect.c: removes from the store what no snapshot needs. */
void store_collect(struct vault *vault);

/* expiry.c */
void trash_empty(const struct host *host);
