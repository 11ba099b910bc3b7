/* Finds the project's repository, and mounts what git needs of it from outside the project. */
#include "launch/git.h"
#include "term/term.h"

const char *git_follow(const char *base, const char *path)
{
    return path ? path_real(path_absolute(base, path)) : NULL;
}

/* Returns whether `worktree` has a .git. */
bool git_find_repo(const char *worktree, struct repo *repo)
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
static int complete_config(struct repo *repo, struct err *err)
{
    const char *file = path_join(repo->common, "config");
    struct git_config own;

    FOR_EACH_TEXT (read, repo->config.files)
        if (streq(path_absolute(repo->worktree, read), file))
            return 0;
    if (git_config_read_file(file, &own, err) < 0)
        return -1;
    git_config_extend(&repo->config, &own);
    return 0;
}

int git_read_repo_config(struct repo *repo, struct err *err)
{
    struct list options =
        LIST("-C", repo->dir, "--git-dir", repo->dir, "--work-tree", ".", "config");

    return git_config_read(options, &repo->config, err) < 0 ? -1 : complete_config(repo, err);
}

/* A .git file can name any repository. Only one that names this worktree in turn is its own. */
static bool points_back(const struct repo *repo)
{
    if (streq(repo->common, repo->dir))
        return streq(git_follow(repo->dir, git_config_value(&repo->config, "core.worktree")),
                     repo->worktree);
    return streq(path_parent(repo->dir), path_join(repo->common, "worktrees")) &&
           streq(git_follow(repo->dir, file_peek(path_join(repo->dir, "gitdir"))),
                 path_join(repo->worktree, ".git"));
}

/* Puts the repository where the .git file leads from `place`, the worktree in the container. */
static void mount_repo(struct mounts *mounts, const struct repo *repo, struct mount mount,
                       const char *place)
{
    const char *dir = path_absolute(place, repo->link);
    bool is_linked = !streq(repo->common, repo->dir);

    mount = (struct mount){.source = repo->common,
                           .target = is_linked ? path_parent(path_parent(dir)) : dir,
                           .kind = V_DIR,
                           .readonly = mount.readonly,
                           .origin = mount.origin};
    if (mounts_holding(mounts, mount.target) || streq(mount.target, "/"))
        return;
    mounts_put(mounts, mount);

    /* A submodule names its worktree by a relative path, which holds only if nothing moved. */
    const char *named = git_config_value(&repo->config, "core.worktree");
    const char *config = file_peek(path_join(repo->dir, "config"));
    if (!is_linked && config && !streq(path_absolute(dir, named), place))
        mounts_put(mounts,
                   (struct mount){
                       .target = path_join(dir, "config"),
                       .kind = V_FILE,
                       .readonly = true,
                       .text = fmt("%s%s", config, git_config_line("core", "worktree", place)),
                   });
}

static void mount_outside_repo(struct launch *launch, const struct repo *repo)
{
    for (size_t i = 0, users = launch->mounts.len; i < users; i++) {
        struct mount mount = launch->mounts.at[i];
        const char *below = path_below(mount.source, repo->worktree);

        if (!below || path_below(mount.source, repo->common))
            continue;
        if (!points_back(repo)) {
            warn("not mounting %s: it does not name %s as its worktree", repo->dir, repo->worktree);
            return;
        }
        mount_repo(&launch->mounts, repo, mount, path_join(mount.target, below));
    }
}

/* On the way from the current directory to the root, either name makes git see a repository. */
static void watch_for_repositories(struct launch *launch, const char *root)
{
    for (const char *dir = path_real(launch->spec->host.cwd);; dir = path_parent(dir)) {
        FOR_EACH_TEXT (path, LIST(path_join(dir, ".git"), path_join(dir, "HEAD")))
            if (!path_exists(path))
                list_add(&launch->git.watched, path);
        if (streq(dir, root) || streq(dir, "/"))
            return;
    }
}

/* `config` is what git reads in the current directory, or NULL if it could not. */
int git_plan(struct launch *launch, const struct git_config *config, struct err *err)
{
    const struct spec *spec = launch->spec;
    const char *root = path_real(spec->host.repo);
    bool is_guarded =
        spec_entry(spec, S_PROTECT, ".git/hooks") || spec_entry(spec, S_PROTECT, ".git/config");
    struct repo repo;

    launch->git = (struct git_guards){0};
    if (!launch_sees_project(launch))
        return 0;
    if (is_guarded)
        watch_for_repositories(launch, root);
    if (!git_find_repo(root, &repo)) {
        if (path_exists(path_join(root, ".git")))
            list_add(&launch->git.config, path_join(root, ".git"));
        return 0;
    }
    /* Under GIT_DIR, as in a hook, `config` may be another repository's. */
    bool is_at_hand = config && !repo.link && !env_value("GIT_DIR");
    if (is_at_hand)
        git_config_extend(&repo.config, config);
    if ((is_at_hand ? complete_config : git_read_repo_config)(&repo, err) < 0)
        return -1;
    if (repo.link)
        mount_outside_repo(launch, &repo);
    return is_guarded ? git_guard_repo(launch, &repo, err) : 0;
}
