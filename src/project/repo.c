/* Finds a repository on the host from its worktree, and reads its configuration. */
#include "project/planning.h"

/* Resolves a path that one of git's files holds to a real path. NULL gives NULL. */
const char *git_follow(const char *base, const char *path)
{
    return path ? path_real(path_absolute(base, path)) : NULL;
}

/* Fills `repo` from the .git in `worktree`. Returns false if that leads to no folder. */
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

/*
 * Adds the repository's own config if git left it out, as it silently does for a repository that is
 * damaged or belongs to another user.
 */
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
