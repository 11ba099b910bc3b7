/* What the files of this folder share among themselves. Other folders use work.h. */
#pragma once

#include "work/work.h"

enum { WORK_FORMAT = 1, ID_LEN = 40 };

/* In a snapshot, the folder of a repository that lies outside the project, as a worktree's does. */
#define OUTSIDE_GIT ".git\001"
#define DRAFT_NAME ".dbox-draft"

/*
 * vault.c: opens and locks a vault. The first error is kept: after it, reads give nothing and
 * writes do nothing. So a caller checks vault_result once, before it acts on what it has read.
 */
struct vault {
    const struct host *host;
    const char *root, *dir;
    const char *outside;       /* what OUTSIDE_GIT stands for, or NULL */
    const char *git, *own_git; /* in a snapshot: the repository, and the folder with HEAD */
    const char *scratch;       /* emptied whenever the vault is opened */
    int lock;
    struct err err;
};

#define vault_fail(vault, ...)                                                                     \
    ((vault)->err.message ? (void)0 : err_set(&(vault)->err, __VA_ARGS__))
#define vault_fail_errno(vault, ...)                                                               \
    ((vault)->err.message ? (void)0 : err_set_errno(&(vault)->err, __VA_ARGS__))

int vault_open(struct vault *vault, const struct host *host, struct err *err);
int vault_open_at(struct vault *vault, const struct host *host, const char *dir, struct err *err);
struct err *vault_err(struct vault *vault);
int vault_result(const struct vault *vault, struct err *err);
int vault_close(struct vault *vault, struct err *err);
const char *vault_place(const struct vault *vault, const char *path);
void vault_check_not_merging(struct vault *vault);
void vault_check_idle(struct vault *vault, const char *workspace);

/* records.c: the vault's JSON files. Snapshots and blobs are named in them by their ids in hex. */

/* How much of a workspace the project has received. */
struct applied {
    const char *base;    /* the workspace's snapshot at that point */
    const char *head;    /* its commit at that point, or "" */
    struct list skipped; /* the new files in `base` that were left out because git ignores them */
    const char *commit;  /* only in `offered`: the commit at refs/dbox/NAME */
};

/* One entry of the history: a run, several runs that overlapped, or an apply. */
struct recording {
    const char *before, *after; /* snapshots; `after` is NULL while a run is still going */
    const char *scope;          /* the folder that the runs could write, or "" for all */
    struct list names, slots;   /* the runs' names, and the slots of those still going */
    int64_t started, files_changed;
    int64_t undone;        /* 0, or its position among the undone: the highest is redone first */
    bool is_half_done;     /* an undo or redo of it was interrupted */
    const char *workspace; /* this and the next two are set only for an apply */
    struct applied *applied_before, *applied_after;
};

struct history {
    struct recording *at; /* oldest first */
    size_t len;
};

#define FOR_EACH_RECORDING(name, history)                                                          \
    for (struct recording *name = (history).at; name && name != (history).at + (history).len;      \
         name++)

/* What an apply is about to do. It is stored first, so that an interrupted apply can finish. */
struct journal {
    const char *changes;   /* a blob that lists the changes to files */
    const char *from, *to; /* the project's commit before and after, or "" */
    const char *before;    /* the project's snapshot, for --undo */
    struct applied *applied_after;
};

struct workspace_record {
    const char *tree;  /* the config tree that made it */
    const char *first; /* its first snapshot */
    int64_t started, files_changed;
    struct list guards;          /* the patterns of `mask` and `protect` of every run in it */
    const char *engine, *volume; /* set if it lives on another machine */
    struct applied applied;
    struct applied *offered; /* after a conflict: what counts as applied once the user merges it */
    struct journal *journal; /* set while an apply is unfinished */
};

const char *vault_project_load(struct vault *vault);
void vault_project_save(struct vault *vault);
struct recording *history_append(struct history *history);
struct history history_load(struct vault *vault);
void history_save(struct vault *vault, struct history history);
bool workspace_load(struct vault *vault, const char *dir, struct workspace_record *record);
void workspace_save(struct vault *vault, const char *dir, const struct workspace_record *record);

/* blobs.c: bytes, named by their digest. */
struct id {
    char hex[ID_LEN + 1];
};

struct id id_of(const char *hex);
const char *blob_path(const struct vault *vault, struct id id);
struct id id_of_birth(const char *path);
struct buf bytes_of(const char *text);
struct id blob_name(struct buf bytes);
struct id blob_put(struct vault *vault, struct buf bytes);
struct id blob_put_file(struct vault *vault, int fd);
struct buf blob_read(struct vault *vault, struct id id);
void blob_copy(struct vault *vault, struct id id, const char *to, mode_t mode);
void blob_link(struct vault *vault, struct id id, const char *to);

/* trees.c: a snapshot's folders. A node's mode is 0 if it is absent, or UNRECORDED if left out. */
#define UNRECORDED S_IFSOCK

struct node {
    const char *name;
    mode_t mode;
    struct id id;
};

struct nodes {
    struct node *at;
    size_t len;
};

struct change {
    const char *path;
    struct node from, to;
};

struct changes {
    struct change *at;
    size_t len;
};

#define FOR_EACH_CHANGE(name, changes)                                                             \
    for (const struct change *name = (changes).at; name && name != (changes).at + (changes).len;   \
         name++)

void changes_add(struct changes *changes, struct change change);
bool node_is_file(struct node node);
bool nodes_are_alike(struct node a, struct node b);
void tree_add(struct buf *tree, struct node node);
struct nodes tree_read(struct vault *vault, struct id id);
struct node nodes_find(struct nodes nodes, const char *name);
struct node tree_find(struct vault *vault, struct id root, const char *path);
struct changes tree_compare(struct vault *vault, struct id from, struct id to, const char *prefix);
struct changes tree_unrecorded(struct vault *vault, struct id id);
struct changes tree_list(struct vault *vault, struct id root, const char *path);

/* gitparts.c: what a path in a snapshot is to git. */
enum git_part {
    NOT_GIT,
    GIT_OBJECT,
    GIT_REF,
    GIT_LOG,
    GIT_INDEX,
    GIT_LFS,
    GIT_TRANSIENT,
    GIT_OTHER
};

enum git_part git_part_of(const char *path, const char **git_dir);

/* git.c: runs git. A `git_dir` of NULL means the project's own repository. */
struct git_call {
    const char *git_dir, *work_tree, *index, *objects;
    bool may_hang; /* it reads files that a tool wrote, and a FIFO there would block it */
    struct list words;
    struct buf input, output, errors;
};

struct list git_call_argv(const struct vault *vault, const struct git_call *call);
int git_call(struct vault *vault, struct git_call *call);
const char *git_try(struct vault *vault, const char *git_dir, struct list words);
const char *git_head(struct vault *vault);
const char *git_need(struct vault *vault, const char *git_dir, struct list words, struct buf input);
struct buf git_output(struct vault *vault, struct git_call call);
struct list git_paths(struct vault *vault, struct git_call call);
const char *git_make_dir(struct vault *vault, const char *name, bool like_project);
bool vault_has_repository(const struct vault *vault);

/* ignores.c: asks git which paths of a folder are ignored. */
struct ignores {
    struct vault *vault;
    const char *root;
    bool asks_index;   /* if set, a path that holds tracked files counts as not ignored */
    bool is_workspace; /* if set, git may read the repository's index but nothing else */
    char *tracked;     /* outside the arena, which a walk releases as it goes */
    size_t tracked_len;
    pid_t pid; /* 0 before the first question, and -1 once git has failed */
    int to, from;
};

bool ignores_match(struct ignores *ignores, const char *path);
void ignores_close(struct ignores *ignores);

/* stats.c: which files had which bytes at the last snapshot, so that they need not be read. */
struct stat_entry {
    uint64_t inode, stamp;
    struct id id;
};

struct stats {
    const char *path;
    struct id root; /* of that snapshot */
    struct stat_entry *old, *new;
    size_t old_size, new_len, hits;
};

struct stats stats_open(const char *path);
const struct id *stats_find(struct stats *stats, const struct stat *info);
void stats_add(struct stats *stats, const struct stat *info, struct id id);
void stats_save(struct vault *vault, struct stats *stats, struct id root);

/* snapshot.c: takes snapshots. A new one records and leaves out the same paths as `like`. */
struct id snapshot_of_project(struct vault *vault);
struct id snapshot_like(struct vault *vault, struct id like);
struct id snapshot_of_workspace(struct vault *vault, const char *dir, struct id like);

/* gitstate.c: refs and indexes, as sorted pairs. */
struct pair {
    const char *key, *value;
};

struct pairs {
    struct pair *at;
    size_t len;
    bool is_unreadable;
};

void pairs_add(struct pairs *pairs, const char *key, const char *value);
const char *pairs_find(struct pairs pairs, const char *key);
struct list pairs_differing(struct pairs a, struct pairs b);
struct pairs refs_read(struct vault *vault, struct id root, const char *git_dir);
struct pairs index_read(struct vault *vault, struct node index);
struct node index_edit(struct vault *vault, struct node index, struct pairs edits);

/* plan.c: works out the steps that make some changes to the project, whose snapshot is `now`. */
struct plan {
    struct vault *vault;
    struct id now;
    bool is_forced, is_resumed;
    struct changes steps;
    struct list conflicts;
};

void plan_changes(struct plan *plan, struct changes changes);
void plan_between(struct plan *plan, struct id from, struct id to, const char *scope);
void plan_missing_objects(struct plan *plan, struct id to);
size_t plan_count(const struct plan *plan, bool files_alone);

/* steps.c: carries out a plan's steps on the disk. */
void steps_check(struct vault *vault, struct changes steps);
void steps_take(struct vault *vault, struct changes steps);

/* diff.c: shows changes, or turns them into a commit. */
struct changes files_among(struct changes changes, const char *scope);
const char *commit_of_changes(struct vault *vault, const char *git_dir, const char *parent,
                              struct changes files);
int diff_show(struct vault *vault, struct changes files, struct list options, struct err *err);

/* history.c: adds recordings to the history, and expires old ones. */
struct recording *history_last(struct history history);
bool recording_is_open(const struct recording *recording);
struct history history_read(struct vault *vault);
struct recording *history_add_done(struct vault *vault, struct history *history, const char *name,
                                   struct id before);
struct history history_write(struct vault *vault, struct history history);

/* checkout.c: makes a new workspace's files. */
void checkout_make(struct vault *vault, const struct spec *spec, const char *dir,
                   struct workspace_record *record);

/* work.c: finds what a workspace holds that has not been applied to the project. */
struct work {
    struct vault *vault;
    const char *name, *dir;
    struct workspace_record record;
    struct id base, now;
    struct changes changes; /* to files and folders, except new files that git ignores */
    struct list skipped;    /* the new files that git ignores */
    const char *git_dir;    /* a copy of its repository without its config, once one is made */
};

int work_open(struct work *work, struct vault *vault, const struct host *host, const char *name,
              struct err *err);
void work_check_idle(struct work *work);
void work_examine(struct work *work);
struct applied *work_applied_now(const struct work *work, const char *head);
void work_save(struct work *work);
const char *work_head(struct work *work);
struct list work_other_refs(struct work *work);
int workspace_check_name(const char *name, struct err *err);

/* commits.c: brings a workspace's commits into the project's repository. */
const char *commits_replay(struct work *work, const char *base, const char *tip, const char *onto,
                           struct list *conflicts);
void commits_fetch(struct work *work, const char *commit);
struct pairs commits_changes(struct vault *vault, const char *from, const char *to);

/* guarded.c: finds the changes that --apply must refuse. */
struct list guard_patterns(const struct spec *spec);
struct list guarded_among(const struct view *view, struct list stored, struct list paths);
