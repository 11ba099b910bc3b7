/* Lists the files through which a run could make the host's git run a program, for guards.c. */
#include "project/planning.h"

struct search {
    const struct host *host;
    struct git_guards *guards;
    struct audit *audit;
    struct list visited; /* repositories, which several ways can lead to */
    struct err *err;
};

static int guard_repo(struct search *search, const struct repo *repo);

/*
 * Makes a file read-only if it exists. Git's ordinary work makes a .git or a config.worktree, so a
 * new one is judged by what it says. Any other must stay absent.
 */
static void guard_file(struct search *search, const char *path)
{
    if (path_exists(path))
        list_add(&search->guards->config, path);
    else if (ends_with(path, "/.git"))
        list_add(&search->audit->folders, path_parent(path));
    else if (!ends_with(path, "/config.worktree"))
        list_add(&search->audit->absent, path);
}

/* Guards the folder that core.hooksPath names. A relative path differs in each worktree. */
static void guard_hooks_path(struct search *search, const struct git_config *config,
                             const char *worktree)
{
    const char *chosen = git_config_value(config, "core.hookspath");

    if (!chosen || !*chosen)
        return;
    chosen = path_absolute(worktree, host_expand_home(search->host, chosen));
    /* Husky's generated hooks in .husky/_ only run the real ones, a level up. */
    list_add(&search->guards->hooks, ends_with(chosen, "/.husky/_") ? path_parent(chosen) : chosen);
}

/* Guards the hooks and included files that a config names. Relative paths start at `worktree`. */
static void guard_config(struct search *search, const struct git_config *config,
                         const char *worktree)
{
    guard_hooks_path(search, config, worktree);
    for (size_t i = 0; i < config->keys.len; i++) {
        if (!starts_with(config->keys.at[i], "include") || !ends_with(config->keys.at[i], ".path"))
            continue;
        const char *base = path_parent(path_absolute(worktree, config->files.at[i]));
        guard_file(search,
                   path_absolute(base, host_expand_home(search->host, config->values.at[i])));
    }
}

/*
 * Guards `dir`, a folder in .git/worktrees. If the worktree lies outside the project, all of `dir`
 * is read-only: `git worktree prune` in the container would take it for stale and delete it.
 */
static int guard_worktree(struct search *search, const struct repo *repo, const char *dir)
{
    const char *dot_git = git_follow(dir, file_peek(path_join(dir, "gitdir")));
    struct git_config own;

    list_add(&search->audit->git_dirs, dir);
    if (!dot_git || !path_below(path_real(search->host->repo), dot_git))
        list_add(&search->guards->config, dir);
    else
        FOR_EACH_TEXT (file, LIST("commondir", "gitdir", "config.worktree"))
            guard_file(search, path_join(dir, file));
    if (!dot_git || !path_exists(dot_git))
        return 0;
    if (git_config_read_file(path_join(dir, "config.worktree"), &own, search->err) < 0)
        return -1;
    guard_file(search, dot_git);
    list_add(&search->guards->worktrees, path_parent(dot_git));
    guard_hooks_path(search, &repo->config, path_parent(dot_git));
    guard_config(search, &own, path_parent(dot_git));
    return 0;
}

/* A submodule's name may have slashes, so its repository can lie at any depth under modules/. */
static int guard_modules(struct search *search, const char *dir)
{
    struct repo repo = {.dir = dir, .common = dir};

    if (list_has(search->visited, dir))
        return 0;
    if (dir_check_searchable(dir, search->err) < 0)
        return -1;
    if (path_is_file(path_join(dir, "config"))) {
        if (git_config_read_file(path_join(dir, "config"), &repo.config, search->err) < 0)
            return -1;
        repo.worktree = git_follow(dir, git_config_value(&repo.config, "core.worktree"));
        return guard_repo(search, &repo);
    }
    FOR_EACH_TEXT (name, dir_names(dir))
        if (!path_is_link(path_join(dir, name)) && guard_modules(search, path_join(dir, name)) < 0)
            return -1;
    return 0;
}

/*
 * Guards the submodules' repositories below `dir`. Each is also looked up by its name, because a
 * run could cut the walk short by planting a file called `config`.
 */
static int guard_modules_of(struct search *search, const struct repo *repo, const char *dir)
{
    const char *modules = path_join(dir, "modules");

    FOR_EACH_TEXT (key, repo->config.keys) {
        if (!starts_with(key, "submodule.") || !ends_with(key, ".url"))
            continue;
        const char *name = text_copy(key, strlen(key) - strlen(".url")) + strlen("submodule");
        const char *module = path_absolute(modules, *name ? name + 1 : name);
        if (path_below(modules, module) && guard_modules(search, module) < 0)
            return -1;
    }
    return guard_modules(search, modules);
}

/* Guards the .git in each submodule's folder: the host's git reads it, even one that a run made. */
static int guard_checkouts(struct search *search, const char *worktree)
{
    FOR_EACH_TEXT (pair, git_config_pairs_in(path_join(worktree, ".gitmodules"))) {
        const char *dir = git_follow(worktree, git_pair_value(pair));
        struct repo repo;

        if (!ends_with(git_pair_key(pair), ".path") || !path_below(worktree, dir) ||
            streq(dir, worktree))
            continue;
        if (!repo_find(dir, &repo) || repo.link)
            guard_file(search, path_join(dir, ".git"));
        else if (repo_read_config(&repo, search->err) < 0 || guard_repo(search, &repo) < 0)
            return -1;
    }
    return 0;
}

/* Guards a repository's hooks and configs, then its worktrees and submodules. */
static int guard_repo(struct search *search, const struct repo *repo)
{
    const char *worktrees = path_join(repo->common, "worktrees");

    if (list_has(search->visited, repo->dir))
        return 0;
    list_add(&search->visited, repo->dir);
    if (search->visited.len > MOUNT_LIMIT)
        return fail(search->err, "more than %d submodules to protect", MOUNT_LIMIT);
    if (dir_check_searchable(repo->common, search->err) < 0 ||
        dir_check_searchable(worktrees, search->err) < 0)
        return -1;

    list_add(&search->guards->hooks, path_join(repo->common, "hooks"));
    list_add(&search->audit->git_dirs, repo->common);
    list_add(&search->audit->absent, path_join(repo->common, "commondir"));
    guard_file(search, path_join(repo->common, "config"));
    guard_file(search, path_join(repo->common, "config.worktree"));
    guard_config(search, &repo->config, repo->worktree ? repo->worktree : repo->dir);
    if (streq(path_name(repo->common), ".git"))
        guard_hooks_path(search, &repo->config, path_parent(repo->common));
    if (repo->worktree && !path_is_dir(path_join(repo->worktree, ".git")))
        guard_file(search, path_join(repo->worktree, ".git"));

    /* Each worktree keeps its own clones of the submodules. */
    FOR_EACH_TEXT (name, dir_names(worktrees))
        if (guard_worktree(search, repo, path_join(worktrees, name)) < 0 ||
            guard_modules_of(search, repo, path_join(worktrees, name)) < 0)
            return -1;
    if (guard_modules_of(search, repo, repo->common) < 0)
        return -1;
    if (!repo->worktree)
        return 0;
    list_add(&search->guards->worktrees, repo->worktree);
    return guard_checkouts(search, repo->worktree);
}

/* Guards a repository inside the project. An unreadable config there does not stop the run. */
static int guard_nested(struct search *search, const char *dir)
{
    struct repo repo;

    list_add(&search->audit->folders, dir);
    if (list_has(search->guards->worktrees, dir) || path_is_link(path_join(dir, ".git")))
        return 0;
    if (!repo_find(dir, &repo) || repo.link) {
        guard_file(search, path_join(dir, ".git"));
        return 0;
    }
    git_config_read_file(path_join(repo.dir, "config"), &repo.config, &(struct err){0});
    return guard_repo(search, &repo);
}

/* Tells hazards.c where to look. Without the guard on the config, there is nothing to keep. */
static void plan_survey(struct view *view, const struct git_guards *guards)
{
    const struct spec *spec = view->spec;
    const char *hooks = git_config_value(&view->git, "core.hookspath");
    const char *templates = git_config_value(&view->git, "init.templatedir");
    struct audit *audit = &view->audit;

    if (!spec_entry(spec, S_PROTECT, ".git/config")) {
        audit->absent = (struct list){0};
        return;
    }
    audit->root = path_real(spec->host.repo);
    audit->typed_root = spec->host.repo;
    audit->guards_hooks = spec_entry(spec, S_PROTECT, ".git/hooks");
    audit->hooks_path = hooks && *hooks && !strchr("/~", *hooks) ? hooks : NULL;
    audit->templates = templates ? host_expand_home(&spec->host, templates) : NULL;
    audit->worktrees = guards->worktrees;
    list_extend(&audit->folders, guards->worktrees);
    list_extend(&audit->folders, host_dirs_up_to_root(&spec->host));
    FOR_EACH_MOUNT (mount, view->mounts)
        if (mount->source && !mount->readonly)
            list_add(&audit->writable, mount->source);
}

/* Fills `guards` from the project's repository, which may be NULL, and from the nested ones. */
int git_guards_find(struct view *view, const struct repo *repo, struct git_guards *guards,
                    struct err *err)
{
    struct search search = {
        .host = &view->spec->host, .guards = guards, .audit = &view->audit, .err = err};
    const char *root = path_real(search.host->repo);

    if (repo && guard_repo(&search, repo) < 0)
        return -1;
    view->audit.nests = !host_private_dir_in(search.host, root);
    FOR_EACH_TEXT (dir, view->audit.nests ? nested_repositories(root) : (struct list){0})
        if (view_place_of(view, dir) && guard_nested(&search, dir) < 0)
            return -1;
    plan_survey(view, guards);
    return 0;
}
