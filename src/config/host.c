/* The directories that matter on this machine. */
#include "config/config.h"

#include <pwd.h>

/* $PWD keeps the symlinks that the user came through, but may be stale or forged. */
static const char *current_dir(void)
{
    const char *typed = env_value("PWD");
    char real[PATH_MAX];

    if (!getcwd(real, sizeof(real)))
        return NULL;
    if (typed && typed[0] == '/' && streq(path_real(path_clean(typed)), real))
        return path_clean(typed);
    return fmt("%s", real);
}

static const char *nearest_dir_holding(const char *dir, const char *name)
{
    for (; !path_exists(path_join(dir, name)); dir = path_parent(dir))
        if (streq(dir, path_parent(dir)))
            return NULL;
    return dir;
}

/*
 * Finds the git root by real paths, as git does. If the typed cwd passes through that root, it
 * keeps its typed spelling.
 */
struct host host_in(struct host host, const char *cwd)
{
    const char *root = cwd ? nearest_dir_holding(path_real(cwd), ".git") : NULL;
    const char *typed = root ? nearest_dir_holding(cwd, ".git") : NULL;

    host.cwd = cwd;
    host.repo = !root ? cwd : typed && streq(path_real(typed), root) ? typed : root;
    return host;
}

/*
 * PREFIX/share/dbox, for a program in PREFIX/bin or in that very folder, or else the checkout that
 * it was built in. Any other exec.sh above the program is a stranger's, and must not be run.
 */
static const char *share_dir(void)
{
    const char *bin = path_parent(process_executable());
    const char *installed = path_join(path_parent(bin), "share/dbox");

    if (path_is_file(path_join(installed, "exec.sh")))
        return installed;
    const char *above = nearest_dir_holding(bin, "exec.sh");
    if (above && (path_below(path_join(above, "build"), bin) || ends_with(bin, "/share/dbox")))
        return above;
    return NULL;
}

int host_need_cwd(const struct host *host, struct err *err)
{
    if (host->cwd && path_is_dir(host->cwd))
        return 0;
    err_set(err, "the current directory is gone");
    return with_hint(err, "cd to one that exists");
}

const char *host_expand_home(const struct host *host, const char *path)
{
    return streq(path, "~") || starts_with(path, "~/") ? fmt("%s%s", host->home, path + 1) : path;
}

/* The real paths of the current directory and its parents, up to the repository's root. */
struct list host_dirs_up_to_root(const struct host *host)
{
    const char *root = path_real(host->repo), *dir = path_real(host->cwd);
    struct list dirs = LIST(dir);

    while (!streq(dir, root) && !streq(dir, "/"))
        list_add(&dirs, dir = path_parent(dir));
    return dirs;
}

const char *host_base_dockerfile(const struct host *host)
{
    const char *users = path_join(host->tree, "Dockerfile");

    return path_exists(users) ? users : path_join(host->share, "Dockerfile");
}

int host_discover(struct host *host, struct err *err)
{
    const char *home = env_value("HOME"), *tree = env_value("DBOX_HOME");
    const char *state = env_value("XDG_STATE_HOME");
    const struct passwd *user = home ? NULL : getpwuid(getuid());

    if (user)
        home = user->pw_dir;
    if (!home || home[0] != '/')
        return fail(err, "HOME is not set to an absolute path");
    *host = host_in((struct host){.home = path_clean(home), .share = share_dir()}, current_dir());
    host->tree = path_absolute(host->cwd ? host->cwd : host->home,
                               host_expand_home(host, tree ? tree : "~/.dbox"));
    state = state && state[0] == '/' ? state : path_join(host->home, ".local/state");
    host->state = path_absolute(state, "dbox");
    if (!host->share) {
        err_set(err, "dbox's own files are missing: no share/dbox beside %s", process_executable());
        return with_hint(err, "install it again, with ./install.sh or `make install`");
    }
    return 0;
}

/*
 * Returns a copy of `host` with the global layer's files listed once. They share a directory with
 * the tools, so listing it for each tool would take quadratic time.
 */
const struct host *host_for_all_tools(const struct host *host)
{
    struct host *copy = NEW(struct host);
    struct list *files = NEW(struct list);

    FOR_EACH_TEXT (name, dir_names(host->tree))
        if (!path_is_dir(path_join(host->tree, name)))
            list_add(files, name);
    *copy = *host;
    copy->tree_files = files;
    return copy;
}

/* Names the first of the user's private directories that `dir` holds, if any. */
const char *host_private_dir_in(const struct host *host, const char *dir)
{
    const char *real = path_real(dir);

    if (path_below(real, path_real(host->home)))
        return "your home directory";
    if (path_below(real, path_real(host->tree)))
        return fmt("DBOX_HOME (%s)", host->tree);
    if (path_below(real, path_real(host->state)) || path_below(path_real(host->state), real))
        return fmt("dbox's state directory (%s)", host->state);
    return NULL;
}

/* One of the programs that run in a container. */
int host_find_built(const struct host *host, const char *name, const char **path, struct err *err)
{
    *path = fmt("%s/inside/%s", host->share, name);
    if (!path_is_file(*path)) /* then this may be a checkout */
        *path = fmt("%s/build/inside/%s", host->share, name);
    if (path_is_file(*path))
        return 0;
    err_set(err, "there is no %s/inside/%s, for the engine's processor", host->share, name);
    return with_hint(err,
                     "in dbox's sources, run `make build/inside/%s` and install again; for another "
                     "processor than this machine's, that needs zig or a cross gcc",
                     name);
}

/* The file that gets a new random text whenever a workspace of this name is dropped. */
const char *host_drop_mark(const struct host *host, const char *root, const char *workspace)
{
    return fmt("%s/dropped/%s", host->state, digest_of(LIST(path_real(root), workspace)));
}

/*
 * Identifies the project, or one of its workspaces, even before that is made. Profiles have folders
 * that are named for it, so the digest must not change.
 */
const char *host_place(const struct host *host, const char *workspace)
{
    struct list parts = LIST(path_real(host->repo));

    if (workspace) {
        const char *mark = file_peek(host_drop_mark(host, host->repo, workspace));

        list_extend(&parts, LIST(workspace, mark ? mark : ""));
    }
    return digest_of(parts);
}
