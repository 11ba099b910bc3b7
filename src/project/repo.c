/* Finds a repository on the host from its worktree, and reads its configuration. */
#include "project/planning.h"

/* The real path that a path in one of git's files leads to, or NULL for none. */
const char *git_follow(const char *base, const char *path)
{
    return path ? path_real(path_absolute(base, path)) : NULL;
}

/* Returns whether `worktree` has a .git. */
bool repo_find(const char *worktree, struct repo *repo)
{
    const char *dot_git = path_join(worktree, ".git"), *text = file_peek(dot_git);

    *repo = (struct repo){.worktree = worktree, .dir = dot_git, .common = dot_git};
    if (!text || !starts_with(text, "gitdir:"))
        return path_is_dir(dot_git);
    repo->link = text_trim(text + strlen("gitdir:"));
    repo->dir = git_follow(worktree, repo->link);
    const char *common = git_follow(repo->dir, file_peek(path_join(repo->dir, "commondir")));
    repo->common = common ? common : repo->dir;
    return path_is_dir(repo->dir);
}

/* Git passes over the config of a repository that is damaged or another user's, without a word. */
int repo_complete_config(struct repo *repo, struct err *err)
{
    const char *file = path_join(repo->common, "config");
    struct git_config own;

    FOR_EACH_TEXT (read, repo->config.files)
        if (streq(path_absolute(repo->worktree, read), file))
            return 0;
    if (git_config_read_file(file, &own, err) < 0)
        return -1;
    for (size_t i = 0; i < own.scopes.len; i++)
        own.scopes.at[i] = "local";
    git_config_extend(&repo->config, &own);
    return 0;
}

int repo_read_config(struct repo *repo, struct err *err)
{
    struct list options =
        LIST("-C", repo->dir, "--git-dir", repo->dir, "--work-tree", ".", "config");

    return git_config_read(options, &repo->config, err) < 0 ? -1 : repo_complete_config(repo, err);
}
