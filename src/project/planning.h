/* The steps of view_plan, which only this folder calls. */
#pragma once

#include "project/project.h"

/* gitconfig.c */
struct git_config {
    struct list files, keys, values; /* side by side */
};
struct list git_config_argv(struct list options);
int git_config_read(struct list options, struct git_config *config, struct err *err);
int git_config_read_file(const char *file, struct git_config *config, struct err *err);
void git_config_extend(struct git_config *config, const struct git_config *more);
const char *git_config_value(const struct git_config *config, const char *key);
const char *git_config_line(const char *section, const char *key, const char *value);
const char *git_config_for_container(const struct host *host, const struct git_config *config);

/* repo.c: a repository on the host. */
struct repo {
    const char *worktree; /* NULL for a submodule that is not checked out */
    const char *dir;      /* HEAD and the index */
    const char *common;   /* config, hooks and objects; differs in a linked worktree */
    const char *link;     /* what a .git file says, else NULL */
    struct git_config config;
};
const char *git_follow(const char *base, const char *path);
bool repo_find(const char *worktree, struct repo *repo);
int repo_complete_config(struct repo *repo, struct err *err);
int repo_read_config(struct repo *repo, struct err *err);

/* gitguards.c: the paths that the entries `.git/hooks` and `.git/config` of `protect` stand for. */
struct git_guards {
    struct list hooks, config;
};
int git_guards_find(struct view *view, const struct repo *repo, struct git_guards *guards,
                    struct err *err);

/* git.c, guards.c */
int git_plan(struct view *view, const struct git_config *config, struct git_guards *guards,
             struct err *err);
int guards_plan(struct view *view, const struct git_guards *git, struct err *err);

/* spellings.c */
const char *spelling_other(const char *dir, const char *below);
int spellings_of(const char *path, struct list *others, struct err *err);

/* audit.c, view.c */
void audit_guarded(struct audit *audit, const char *path);
void audit_index(struct audit *audit, const char *index, const char *worktree);
void audit_watch_for_repositories(struct audit *audit, const struct spec *spec);
bool view_sees_project(const struct view *view);
