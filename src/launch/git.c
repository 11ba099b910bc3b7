/* The project's repository: what git needs mounted, and what would let a run steer the host's git.
 */
#include "launch/launch.h"
#include "term/term.h"

enum { NESTING_LIMIT = 16 };

struct repo {
    const char *worktree; /* NULL for a submodule that is not checked out */
    const char *dir;      /* HEAD and the index */
    const char *common;   /* config, hooks and objects; differs in a linked worktree */
    const char *link;     /* what a .git file says, else NULL */
    struct git_config config;
};

static const char *follow(const char *base, const char *path)
{
    return path ? path_real(path_absolute(base, path)) : NULL;
}

/* Returns whether `worktree` has a .git. */
static bool find_repo(const char *worktree, struct repo *repo)
{
    const char *dot_git = path_join(worktree, ".git"), *text = file_peek(dot_git);

    *repo = (struct repo){.worktree = worktree, .dir = dot_git, .common = dot_git};
    if (!text || !starts_with(text, "gitdir:"))
        return path_is_dir(dot_git);
    repo->link = text_trim(text + strlen("gitdir:"));
    repo->dir = follow(worktree, repo->link);
    const char *common = follow(repo->dir, file_peek(path_join(repo->dir, "commondir")));
    repo->common = common ? common : repo->dir;
    return path_is_dir(repo->dir);
}

static int read_config(struct repo *repo, struct err *err)
{
    return git_config_read(
        LIST("-C", repo->dir, "--git-dir", repo->dir, "--work-tree", ".", "config"), &repo->config,
        err);
}

/* A .git file can name any repository. Only one that names this worktree in turn is its own. */
static bool points_back(const struct repo *repo)
{
    if (streq(repo->common, repo->dir))
        return streq(follow(repo->dir, git_config_value(&repo->config, "core.worktree")),
                     repo->worktree);
    return streq(path_parent(repo->dir), path_join(repo->common, "worktrees")) &&
           streq(follow(repo->dir, file_peek(path_join(repo->dir, "gitdir"))),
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

/* What exists can be made read-only; what does not can only be noticed afterwards. */
static void guard_file(struct git_guards *guards, const char *path)
{
    list_add(path_exists(path) ? &guards->config : &guards->watched, path);
}

static void guard_hooks(const struct host *host, const struct repo *repo, struct git_guards *guards)
{
    const char *chosen = git_config_value(&repo->config, "core.hookspath");

    list_add(&guards->hooks, path_join(repo->common, "hooks"));
    if (!chosen || !*chosen)
        return;
    chosen =
        path_absolute(repo->worktree ? repo->worktree : repo->dir, host_expand_home(host, chosen));
    /* Husky's generated hooks in .husky/_ only run the real ones, a level up. */
    list_add(&guards->hooks, ends_with(chosen, "/.husky/_") ? path_parent(chosen) : chosen);
}

static void guard_includes(const struct host *host, const struct repo *repo,
                           struct git_guards *guards)
{
    const struct git_config *config = &repo->config;

    for (size_t i = 0; i < config->keys.len; i++) {
        if (!starts_with(config->keys.at[i], "include") || !ends_with(config->keys.at[i], ".path"))
            continue;
        const char *base = path_parent(
            path_absolute(repo->worktree ? repo->worktree : repo->dir, config->files.at[i]));
        guard_file(guards, path_absolute(base, host_expand_home(host, config->values.at[i])));
    }
}

/* A worktree that is out of sight is read-only whole, or `git worktree prune` would drop it. */
static void guard_worktrees(const struct host *host, const struct repo *repo,
                            struct git_guards *guards)
{
    FOR_EACH_TEXT (name, dir_names(path_join(repo->common, "worktrees"))) {
        const char *dir = fmt("%s/worktrees/%s", repo->common, name);
        const char *dot_git = follow(dir, file_peek(path_join(dir, "gitdir")));

        if (!dot_git || !path_below(path_real(host->repo), dot_git)) {
            list_add(&guards->config, dir);
            continue;
        }
        FOR_EACH_TEXT (file, LIST("commondir", "gitdir", "config.worktree"))
            guard_file(guards, path_join(dir, file));
        guard_file(guards, dot_git);
    }
}

static int guard_repo(struct launch *launch, const struct repo *repo, int depth, struct err *err);

/* A submodule's name may have slashes, so its repository can lie at any depth under modules/. */
static int guard_modules(struct launch *launch, const char *dir, int depth, struct err *err)
{
    struct repo repo = {.dir = dir, .common = dir};

    if (dir_check_searchable(dir, err) < 0)
        return -1;
    if (path_is_file(path_join(dir, "config"))) {
        if (git_config_read(LIST("config", "--includes", "--file", path_join(dir, "config")),
                            &repo.config, err) < 0)
            return -1;
        repo.worktree = follow(dir, git_config_value(&repo.config, "core.worktree"));
        return guard_repo(launch, &repo, depth + 1, err);
    }
    FOR_EACH_TEXT (name, dir_names(dir))
        if (!path_is_link(path_join(dir, name)) &&
            guard_modules(launch, path_join(dir, name), depth, err) < 0)
            return -1;
    return 0;
}

/* Submodules that keep their repository in a .git directory of their own. */
static int guard_embedded(struct launch *launch, const char *worktree, int depth, struct err *err)
{
    const char *file = path_join(worktree, ".gitmodules");
    struct git_config modules = {0};

    if (path_is_file(file) && git_config_read(LIST("config", "--file", file), &modules, err) < 0)
        return -1;
    for (size_t i = 0; i < modules.keys.len; i++) {
        const char *dir = follow(worktree, modules.values.at[i]);
        struct repo repo;

        if (!ends_with(modules.keys.at[i], ".path") || !path_below(worktree, dir) ||
            streq(dir, worktree) || !find_repo(dir, &repo) || repo.link)
            continue;
        if (read_config(&repo, err) < 0 || guard_repo(launch, &repo, depth + 1, err) < 0)
            return -1;
    }
    return 0;
}

static int guard_repo(struct launch *launch, const struct repo *repo, int depth, struct err *err)
{
    const struct host *host = &launch->spec->host;
    struct git_guards *guards = &launch->git;

    if (depth > NESTING_LIMIT)
        return fail(err, "submodules are nested too deeply at %s", repo->dir);
    if (dir_check_searchable(repo->common, err) < 0 ||
        dir_check_searchable(path_join(repo->common, "worktrees"), err) < 0)
        return -1;
    guard_hooks(host, repo, guards);
    guard_includes(host, repo, guards);
    guard_worktrees(host, repo, guards);
    guard_file(guards, path_join(repo->common, "config"));
    guard_file(guards, path_join(repo->common, "config.worktree"));
    list_add(&guards->watched, path_join(repo->common, "commondir"));
    if (repo->worktree && !path_is_dir(path_join(repo->worktree, ".git")))
        guard_file(guards, path_join(repo->worktree, ".git"));
    if (repo->worktree && guard_embedded(launch, repo->worktree, depth, err) < 0)
        return -1;
    if (!streq(repo->dir, repo->common) &&
        guard_modules(launch, path_join(repo->dir, "modules"), depth, err) < 0)
        return -1;
    return guard_modules(launch, path_join(repo->common, "modules"), depth, err);
}

/* `config` is what git reads in the current directory, or NULL if it could not. */
int git_plan(struct launch *launch, const struct git_config *config, struct err *err)
{
    const struct spec *spec = launch->spec;
    const char *root = path_real(spec->host.repo), *cwd = path_real(spec->host.cwd);
    struct repo repo;

    launch->git = (struct git_guards){0};
    if (!launch_sees_project(launch))
        return 0;
    if (!find_repo(root, &repo)) {
        if (repo.link)
            guard_file(&launch->git, path_join(root, ".git"));
        return 0;
    }
    if (config && !repo.link)
        repo.config = *config;
    else if (read_config(&repo, err) < 0)
        return -1;
    if (repo.link)
        mount_outside_repo(launch, &repo);
    if (!spec_entry(spec, S_PROTECT, ".git/hooks") && !spec_entry(spec, S_PROTECT, ".git/config"))
        return 0;

    /* Either would make git take a directory of the run's making for the repository. */
    FOR_EACH_TEXT (path, LIST(path_join(cwd, ".git"), path_join(cwd, "HEAD")))
        if (!path_exists(path))
            list_add(&launch->git.watched, path);
    return guard_repo(launch, &repo, 0, err);
}

void git_report(const struct launch *launch)
{
    struct list watched = launch->git.watched;

    list_sort_unique(&watched);
    FOR_EACH_TEXT (path, watched)
        if (path_exists(path))
            report_warning(&(struct err){
                .message = fmt("the run left %s, which can redirect git on this machine", path),
                .hint = "read it, or remove it, before you run git here"});
}
