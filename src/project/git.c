/* Plans what git needs: the repository's guards, and its mount if it lies outside the project. */
#include "project/planning.h"

/* A tool can point a .git file at any repository, so trust only one that names this worktree. */
static bool points_back(const struct repo *repo)
{
    if (streq(repo->common, repo->dir))
        return streq(git_follow(repo->dir, git_config_value(&repo->config, "core.worktree")),
                     repo->worktree);
    return streq(path_parent(repo->dir), path_join(repo->common, "worktrees")) &&
           streq(git_follow(repo->dir, file_peek(path_join(repo->dir, "gitdir"))),
                 path_join(repo->worktree, ".git"));
}

/*
 * Returns the repository that lies outside `worktree` and names it as its own, or NULL. Sets
 * `own_dir` to the folder that has the worktree's HEAD.
 */
const char *repo_outside(const char *worktree, const char **own_dir)
{
    struct repo repo;

    if (!repo_find(worktree, &repo) || !repo.link || path_below(worktree, repo.common) ||
        (streq(repo.common, repo.dir) &&
         git_config_read_file(path_join(repo.dir, "config"), &repo.config, &(struct err){0}) < 0))
        return NULL;
    *own_dir = repo.dir;
    return points_back(&repo) ? repo.common : NULL;
}

/* Mounts the repository where the .git file points. `place` is the worktree in the container. */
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

    /* A submodule names its worktree by a relative path, which may be wrong in the container. */
    const char *named = git_config_value(&repo->config, "core.worktree");
    const char *config = file_peek(path_join(repo->dir, "config"));
    if (!is_linked && config && !streq(path_absolute(dir, named), place))
        mounts_put(mounts,
                   (struct mount){
                       .target = path_join(dir, "config"),
                       .kind = V_FILE,
                       .readonly = true,
                       .text = fmt("%s\n%s", config, git_config_line("core.worktree", place)),
                   });
}

/* This can be the user's own: `git init --separate-git-dir` does not record the worktree. */
static void refuse_to_mount(const struct view *view, const struct repo *repo)
{
    report_warning(&(struct err){
        .message = fmt("not mounting %s: it does not name %s as its worktree, so git will not work",
                       repo->dir, repo->worktree),
        .hint = fmt("if it is this project's, add to %s/projects.lua:\nif dbox.under %s then "
                    "mounts[%s] = dir %s end",
                    path_short(view->spec->host.tree), lua_quoted(repo->worktree),
                    lua_quoted(repo->common), lua_quoted(repo->common))});
}

/* Mounts the repository beside each mount that shows the worktree but not the repository. */
static void mount_outside_repo(struct view *view, const struct repo *repo)
{
    for (size_t i = 0, users = view->mounts.len; i < users; i++) {
        struct mount mount = view->mounts.at[i];
        const char *below = mount.source ? path_below(mount.source, repo->worktree) : NULL;

        if (!below || path_below(mount.source, repo->common))
            continue;
        if (!points_back(repo)) {
            if (!view_place_of(view, repo->common))
                refuse_to_mount(view, repo);
            return;
        }
        mount_repo(&view->mounts, repo, mount, path_join(mount.target, below));
    }
}

/* `config` is what git reads in the current directory, or NULL if it could not. */
int git_plan(struct view *view, const struct git_config *config, struct git_guards *guards,
             struct err *err)
{
    const struct spec *spec = view->spec;
    const char *root = path_real(spec->host.repo);
    bool is_guarded =
        spec_entry(spec, S_PROTECT, ".git/hooks") || spec_entry(spec, S_PROTECT, ".git/config");
    struct repo repo;

    if (!view_sees_project(view))
        return 0;
    if (!repo_find(root, &repo)) {
        if (path_exists(path_join(root, ".git")))
            list_add(&guards->config, path_join(root, ".git"));
        return is_guarded ? git_guards_find(view, NULL, guards, err) : 0;
    }
    /* Git never makes one there. A run that was killed along with all of dbox may have. */
    const char *commondir = path_join(repo.common, "commondir");
    if (is_guarded && path_exists(commondir)) {
        err_set(err, "%s redirects git on this machine, and a run may have left it", commondir);
        return with_hint(err, "remove it before you run git here");
    }
    /* Under GIT_DIR, as in a hook, `config` may be another repository's. */
    bool can_reuse_config = config && !repo.link && !env_value("GIT_DIR");
    if (can_reuse_config)
        git_config_extend(&repo.config, config);
    if ((can_reuse_config ? repo_complete_config : repo_read_config)(&repo, err) < 0)
        return -1;
    if (repo.link)
        mount_outside_repo(view, &repo);
    view->git = repo.config;
    view->git_dir = is_guarded && view_place_of(view, repo.common) ? repo.common : NULL;
    git_remark_on_unseen(view, &repo);
    return is_guarded ? git_guards_find(view, &repo, guards, err) : 0;
}
