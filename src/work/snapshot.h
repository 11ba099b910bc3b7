/* What snapshot.c, which walks the folders, shares with hold.c, which takes what is in them. */
#pragma once

#include "work/vault.h"

struct walk {
    struct vault *vault;
    const struct worktree *worktree;
    struct snapshot_options options;
    struct stamps stamps;
    struct intake intake;
    struct timespec begun;
    size_t files;
    int64_t ignored_bytes; /* copied so far. Small files count without asking git about them */
    bool is_torn;          /* a file of git's went away under the walk */
    int refusals;          /* how often in a row git could not take in the objects */
};

struct level {
    struct folder folder;
    const char *path;
    int depth;
    struct nodes like; /* the same folder in the last snapshot */
    bool is_in_git, has_new_rules;
    bool has_modules;        /* its items are submodules' repositories, or parts of their names */
    struct ignores *ignores; /* of the innermost repository */
};

/* hold.c */
struct node hold_file(struct walk *walk, const struct level *level, const struct item *item,
                      struct node like);
struct node hold_nothing(const struct item *item, uint64_t contents);
struct node hold_unread(struct walk *walk, const struct level *level, const struct item *item);
bool walk_skips(struct walk *walk, const struct level *level, const char *path,
                const struct item *item, struct node like);
uint64_t folder_glance(const struct folder *folder, int depth);
