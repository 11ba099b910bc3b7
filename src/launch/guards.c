/* `protect` and `mask` as mounts. They go by real paths, and so hold under every mount of a file.
 */
#include "launch/launch.h"

enum guard { PROTECT, MASK };

/* A directory that is a mount point cannot be renamed, so the guard cannot be carried away. */
static void pin_parents(struct mounts *mounts, struct mount holder, const char *below)
{
    for (const char *slash = below; !holder.readonly && (slash = strchr(slash + 1, '/'));) {
        const char *parent = text_copy(below, (size_t)(slash - below));
        mounts_put(mounts, (struct mount){.source = path_join(holder.source, parent),
                                          .target = path_join(holder.target, parent),
                                          .kind = V_DIR});
    }
}

static void hide(struct mounts *mounts, struct mount mount)
{
    size_t kept = 0;

    for (size_t i = 0; i < mounts->len; i++)
        if (!path_below(mount.target, mounts->at[i].target))
            mounts->at[kept++] = mounts->at[i];
    mounts->len = kept;
    mount.source = NULL;
    mount.text = "";
    mount.readonly = true;
    mounts_put(mounts, mount);
}

/* Guards `real` as the container sees it through one mount. */
static void guard_through(struct mounts *mounts, struct mount holder, const char *real,
                          enum guard guard)
{
    const char *below = path_below(holder.source, real);
    struct mount mount = holder;

    if (!below && !path_below(real, holder.source))
        return;
    if (below && *below) {
        mount = (struct mount){.source = real,
                               .target = path_join(holder.target, below),
                               .kind = path_exists(real) && !path_is_dir(real) ? V_FILE : V_DIR};
    }
    const struct mount *seen = mounts_holding(mounts, mount.target);
    if (!seen || !streq(seen->target, holder.target) || (guard == PROTECT && holder.readonly))
        return;
    if (below && *below)
        pin_parents(mounts, holder, below);
    mount.readonly = true;
    if (guard == MASK)
        hide(mounts, mount);
    else
        mounts_put(mounts, mount);
}

static void apply(struct mounts *mounts, const char *path, enum guard guard)
{
    const char *real = path_real(path);
    size_t len = mounts->len;
    struct mount *holders = arena_alloc(len * sizeof(*holders));

    for (size_t i = 0; i < len; i++)
        holders[i] = mounts->at[i];
    for (size_t i = 0; i < len; i++)
        if (!holders[i].text)
            guard_through(mounts, holders[i], real, guard);
    arena_resize(holders, 0);
}

static bool is_writable_inside(const struct mounts *mounts, const char *real)
{
    const struct mount *nearest = NULL;

    for (const struct mount *mount = mounts->at; mount != mounts->at + mounts->len; mount++)
        if (!mount->text && path_below(mount->source, real) &&
            (!nearest || strlen(mount->source) > strlen(nearest->source)))
            nearest = mount;
    return nearest && !nearest->readonly;
}

/* Nothing can be mounted on a symlink itself, so a run could replace one on the way. */
static int check_no_symlink(const struct launch *launch, const char *path, const char *key,
                            struct err *err)
{
    for (const char *part = path; !streq(part, "/"); part = path_parent(part)) {
        if (!path_is_link(part) || !path_below(path_real(launch->spec->host.repo), part) ||
            !is_writable_inside(&launch->mounts, path_real(path_parent(part))))
            continue;
        err_set(err, "cannot protect %s: a run could replace the symlink %s", path, part);
        return with_hint(err, "%sput the real thing there, or lift the guard: protect[%s] = nil",
                         streq(key, ".git/hooks") ? "set core.hooksPath in its place, " : "",
                         lua_quoted(key));
    }
    return 0;
}

/* A pattern counts from the repository's root, the current directory and the project's file. */
static int find_matches(const struct spec *spec, const struct entry *entry, struct list *found,
                        struct err *err)
{
    struct list roots = LIST(path_real(spec->host.repo), path_real(spec->host.cwd));

    if (spec->project_file)
        list_add(&roots, path_parent(spec->project_file));
    list_sort_unique(&roots);
    FOR_EACH_TEXT (root, roots)
        if (glob_find(root, entry->key, found, err) < 0)
            return with_origin(err, entry->origin);
    return 0;
}

static int protect(struct launch *launch, const struct entry *entry, struct err *err)
{
    bool is_hooks = streq(entry->key, ".git/hooks");
    struct list paths = {0};

    if (is_hooks || streq(entry->key, ".git/config"))
        list_extend(&paths, is_hooks ? launch->git.hooks : launch->git.config);
    else if (find_matches(launch->spec, entry, &paths, err) < 0)
        return -1;
    list_sort_unique(&paths);
    FOR_EACH_TEXT (path, paths) {
        if (check_no_symlink(launch, path, entry->key, err) < 0)
            return -1;
        apply(&launch->mounts, path, PROTECT);
        /* A hook is often a symlink to a script that the project tracks. */
        FOR_EACH_TEXT (name, is_hooks ? dir_names(path) : (struct list){0})
            if (path_is_link(path_join(path, name)) && path_is_file(path_join(path, name)))
                apply(&launch->mounts, path_join(path, name), PROTECT);
    }
    return 0;
}

static int find_project_guards(struct launch *launch, struct list *hidden, struct err *err)
{
    FOR_EACH_VALUE (entry, launch->spec, S_PROTECT)
        if (protect(launch, entry, err) < 0)
            return -1;
    FOR_EACH_VALUE (entry, launch->spec, S_MASK)
        if (find_matches(launch->spec, entry, hidden, err) < 0)
            return -1;
    return 0;
}

int guards_plan(struct launch *launch, struct err *err)
{
    const struct host *host = &launch->spec->host;
    struct list matches = {0};

    if (launch_sees_project(launch) && find_project_guards(launch, &matches, err) < 0)
        return -1;

    /* Whatever is mounted, approvals and other runs' secrets stay out of reach. */
    struct list hidden =
        LIST(path_real(path_join(host->state, "approvals")),
             path_real(slots_dir(host, MODE_COMMAND)), path_real(slots_dir(host, MODE_SERVICE)));
    FOR_EACH_TEXT (path, matches)
        if (path_is_dir(path) || path_is_file(path) || !path_is_link(path))
            list_add(&hidden, path_real(path));
    list_sort_unique(&hidden);
    FOR_EACH_TEXT (path, hidden)
        apply(&launch->mounts, path, MASK);
    return 0;
}
