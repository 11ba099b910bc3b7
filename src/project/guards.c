/* Turns `protect` and `mask` into mounts. Guards go by real paths, so every mount obeys them. */
#include "project/planning.h"

enum { LINK_LIMIT = 40 };

/*
 * The user's own guards rely on mounts alone, so those must cover every spelling and stay in place.
 * The default guards have a second defence: backups.c restores git's files, and a changed project
 * file needs a new approval.
 */
enum guard { MASK, PROTECT, PROTECT_GIT, PROTECT_PROJECT_FILE };

/*
 * Mounts each parent of a guarded path on itself. Linux cannot rename a mount point, so a tool
 * cannot move the parent aside and put its own file at that path.
 */
static void pin_parents(struct mounts *mounts, struct mount holder, const char *below)
{
    for (const char *slash = below; !holder.readonly && (slash = strchr(slash + 1, '/'));) {
        const char *parent = text_copy(below, (size_t)(slash - below));
        struct mount pin = {.source = path_join(holder.source, parent),
                            .target = path_join(holder.target, parent),
                            .kind = V_DIR};

        if (streq(mounts_holding(mounts, pin.target)->target, pin.target))
            return; /* the folders below that mount are pinned when its own turn comes */
        mounts_put(mounts, pin);
    }
}

/* Puts an empty, read-only mount at the target, and drops the mounts below it. */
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

/* True if the container sees `below` through `holder`, and no other mount covers it. */
static bool shows(const struct mounts *mounts, const struct mount *holder, const char *below)
{
    const struct mount *seen = mounts_holding(mounts, path_join(holder->target, below));

    return seen && !seen->text && streq(seen->target, holder->target);
}

static void cover(struct mounts *mounts, struct mount mount, enum guard guard)
{
    mount.readonly = true;
    (guard == MASK ? hide : mounts_put)(mounts, mount);
}

/*
 * Where the file system ignores case, also guards a file's other spellings, and lists one for
 * dbox-inside to check before the tool starts.
 */
static int cover_spellings(struct view *view, struct mount holder, struct mount mount,
                           enum guard guard, struct err *err)
{
    const char *below = path_below(holder.source, mount.source), *dir = path_parent(mount.target);
    const char *other = spelling_other(holder.source, below);
    struct list names = {0};

    if (streq(other, below))
        return 0;
    list_add(guard == MASK ? &view->masked_aliases : &view->protected_aliases,
             path_join(holder.target, other));
    if (mount.kind == V_FILE && spellings_of(mount.source, &names, err) < 0)
        return -1;
    FOR_EACH_TEXT (name, names) {
        mount.target = path_join(dir, name);
        cover(&view->mounts, mount, guard);
    }
    return 0;
}

/* Guards `real` where one mount shows it. Returns 1 if it added a guard, 0 if not, or -1. */
static int guard_through(struct view *view, struct mount holder, const char *real, enum guard guard,
                         struct err *err)
{
    struct mounts *mounts = &view->mounts;
    const char *below = path_below(holder.source, real);
    struct mount mount = holder;

    if ((!below && !path_below(real, holder.source)) || !shows(mounts, &holder, ""))
        return 0;
    if (below && *below) {
        bool is_shown = shows(mounts, &holder, below);

        pin_parents(mounts, holder, below);
        if (!is_shown)
            return 0;
        mount = (struct mount){.source = real,
                               .target = path_join(holder.target, below),
                               .kind = path_exists(real) && !path_is_dir(real) ? V_FILE : V_DIR};
    }
    if (guard != MASK && holder.readonly)
        return 0;
    cover(mounts, mount, guard);
    if (!below || !*below || guard == PROTECT_PROJECT_FILE)
        return 1;
    if (guard == PROTECT_GIT) {
        list_add(&view->audit.backed, real);
        list_add(&view->audit.backed_holders, holder.target);
        list_add(&view->audit.backed_below, below);
        return 1;
    }
    if (guard == PROTECT)
        list_add(&view->users_protected, mount.target);
    if (guard == PROTECT && mount.kind == V_FILE)
        list_add(&view->audit.protected_files, real);
    return cover_spellings(view, holder, mount, guard, err) < 0 ? -1 : 1;
}

/* Guards `path` in every mount that shows it. Returns 1 if it added a guard, 0 if not, or -1. */
static int apply(struct view *view, const char *path, enum guard guard, struct err *err)
{
    const char *real = path_real(path);
    size_t len = view->mounts.len;
    struct mount *holders = arena_alloc(len * sizeof(*holders));
    int applied = 0;

    for (size_t i = 0; i < len; i++)
        holders[i] = view->mounts.at[i];
    for (size_t i = 0; i < len && applied >= 0; i++)
        if (!holders[i].text)
            applied |= guard_through(view, holders[i], real, guard, err);
    arena_resize(holders, 0);
    return applied;
}

static int guard_path(struct view *view, const char *path, enum guard guard, struct err *err)
{
    int applied = apply(view, path, guard, err);

    if (applied > 0)
        audit_guarded(&view->audit, path);
    return applied < 0 ? -1 : 0;
}

static bool is_writable_inside(const struct mounts *mounts, const char *real)
{
    FOR_EACH_MOUNT (mount, *mounts) {
        const char *below =
            mount->readonly || !mount->source ? NULL : path_below(mount->source, real);
        if (below && shows(mounts, mount, below))
            return true;
    }
    return false;
}

/* Where a symlink leads, in one step. */
const char *link_target(const char *link)
{
    return path_absolute(path_real(path_parent(link)), link_text(link));
}

/* Finds a symlink along `path` that a run could replace. No mount can protect a symlink. */
static const char *find_loose_link(const struct mounts *mounts, const char *path, int *links_left)
{
    const char *loose = NULL;

    for (; !loose && !streq(path, "/"); path = path_parent(path)) {
        if (!path_is_link(path) || (*links_left)-- <= 0)
            continue;
        loose = is_writable_inside(mounts, path_real(path_parent(path)))
                    ? path
                    : find_loose_link(mounts, link_target(path), links_left);
    }
    return loose;
}

static enum guard guard_of(const struct entry *entry)
{
    if (streq(entry->key, ".git/hooks") || streq(entry->key, ".git/config"))
        return PROTECT_GIT;
    return entry->layer == L_DEFAULT ? PROTECT_PROJECT_FILE : PROTECT;
}

/* Makes a path read-only. For a dangling symlink, watches whether the run creates its target. */
static int protect_path(struct view *view, const char *path, const struct entry *entry,
                        struct err *err)
{
    const char *key = entry->key;
    const char *link = find_loose_link(&view->mounts, path, &(int){LINK_LIMIT});

    if (link) {
        err_set(err, "cannot protect %s: a run could replace the symlink %s", path, link);
        return with_hint(
            err,
            "%sput the real thing there, or lift the guard in your own config: protect[%s] = nil",
            streq(key, ".git/hooks") ? "set core.hooksPath in its place, " : "", lua_quoted(key));
    }
    if (!path_is_link(path) || access(path, F_OK) == 0)
        return guard_path(view, path, guard_of(entry), err);
    list_add(&view->audit.absent, link_target(path));
    return 0;
}

/* Applies one entry of `protect`, and adds the real paths that it guards to `protected`. */
static int protect(struct view *view, const struct git_guards *git, const struct entry *entry,
                   struct list *protected, struct err *err)
{
    bool is_hooks = streq(entry->key, ".git/hooks");
    struct list paths = {0}, links = {0};

    if (is_hooks || streq(entry->key, ".git/config"))
        list_extend(&paths, is_hooks ? git->hooks : git->config);
    else if (glob_matches(view->spec, entry, &paths, err) < 0)
        return -1;
    list_sort_unique(&paths);
    /* A hook is often a symlink to a script that the project tracks. */
    FOR_EACH_TEXT (path, is_hooks ? paths : (struct list){0})
        FOR_EACH_TEXT (name, dir_names(path))
            if (path_is_link(path_join(path, name)) && !path_is_dir(path_join(path, name)))
                list_add(&links, path_join(path, name));
    list_extend(&paths, links);
    FOR_EACH_TEXT (path, paths) {
        list_add(&view->protected, path_real(path));
        /* A merge must be able to change a tracked project file. See report_project_file. */
        if (entry->layer == L_DEFAULT && streq(entry->key, PROJECT_FILE) && git_tracks(git, path))
            continue;
        if (protect_path(view, path, entry, err) < 0)
            return -1;
        list_add(protected, path_real(path));
        if (is_hooks)
            list_add(&view->audit.backed_hooks, path_real(path));
    }
    return 0;
}

/*
 * Applies `protect`, and lists in `hidden` what `mask` matches. protected[0] gets the paths that
 * may become private copies, and protected[1] the rest.
 */
static int find_project_guards(struct view *view, const struct git_guards *git,
                               struct list protected[2], struct list *hidden, struct err *err)
{
    FOR_EACH_VALUE (entry, view->spec, S_PROTECT)
        if ((!view->is_workspace || entry->layer != L_DEFAULT) &&
            protect(view, git, entry,
                    &protected[entry->layer != L_DEFAULT || streq(entry->key, PROJECT_FILE)],
                    err) < 0)
            return -1;
    FOR_EACH_VALUE (entry, view->spec, S_MASK)
        if (glob_matches(view->spec, entry, hidden, err) < 0)
            return -1;
    return 0;
}

/* Masks approvals, snapshots and other runs' secrets, in case a mount would show them. */
int guards_hide_state(struct view *view, struct err *err)
{
    FOR_EACH_TEXT (name, LIST("approvals", "quarantine", "keep", "projects", "runs", "services",
                              "stores", "trash"))
        if (apply(view, path_join(view->spec->host.state, name), MASK, err) < 0)
            return -1;
    return 0;
}

int guards_plan(struct view *view, const struct git_guards *git, struct err *err)
{
    struct list matches = {0}, protected[2] = {0};

    if (view_sees_project(view) && find_project_guards(view, git, protected, &matches, err) < 0)
        return -1;
    list_sort_unique(&matches);
    FOR_EACH_TEXT (path, matches)
        if (access(path, F_OK) == 0 && guard_path(view, path, MASK, err) < 0)
            return -1;

    if (!view->is_workspace && guards_hide_state(view, err) < 0)
        return -1;
    copies_plan(view, git, protected[0], protected[1]);
    return 0;
}
