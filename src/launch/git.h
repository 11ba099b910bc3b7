/* A repository on the host, as git.c finds it and gitguards.c guards it. */
#pragma once

#include "launch/launch.h"

struct repo {
    const char *worktree; /* NULL for a submodule that is not checked out */
    const char *dir;      /* HEAD and the index */
    const char *common;   /* config, hooks and objects; differs in a linked worktree */
    const char *link;     /* what a .git file says, else NULL */
    struct git_config config;
};

const char *git_follow(const char *base, const char *path);
bool git_find_repo(const char *worktree, struct repo *repo);
int git_read_repo_config(struct repo *repo, struct err *err);
int git_guard_repo(struct launch *launch, const struct repo *repo, struct err *err);
