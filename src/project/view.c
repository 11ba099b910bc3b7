/* Builds a view from the spec, and answers questions about its mounts. */
#include "project/planning.h"

/* Returns a view of the config's own mounts, without guards. That is enough to plan the image. */
struct view view_unguarded(const struct spec *spec)
{
    struct view view = {.spec = spec, .mounts = spec_mounts(spec), .workdir = spec_workdir(spec)};

    /* A mount with `copy = true` is made for each run, so its source is in the slot. */
    FOR_EACH_MOUNT (mount, view.mounts) {
        if (!mount->entry->value->copies)
            continue;
        mount->text = fmt("of %s", mount->source);
        mount->source = NULL;
        mount->is_copy = true;
    }
    return view;
}

/* An empty folder in the slot, which is removed with the container. */
static struct mount emptied(struct mount mount)
{
    return (struct mount){.target = mount.target,
                          .kind = V_DIR,
                          .origin = mount.origin,
                          .text = fmt("scratch %s", mount.target)};
}

/* Makes each scratch() mount such a folder. */
void view_freshen_scratch(struct view *view)
{
    FOR_EACH_MOUNT (mount, view->mounts)
        if (mount->kind == V_SCRATCH && !mount_is_volume(*mount))
            *mount = emptied(*mount);
}

/* The same for .git/hooks, so that a hook's installer succeeds and the host gets nothing of it. */
void view_freshen_hooks(struct view *view)
{
    struct mounts guarded = view->mounts;

    view->mounts = (struct mounts){0};
    FOR_EACH_MOUNT (mount, guarded) {
        bool is_hooks = view->git_dir && mount->readonly && !mount->entry &&
                        streq(mount->source, path_real(path_join(view->git_dir, "hooks"))) &&
                        !list_has(view->users_protected, mount->target);

        mounts_put(&view->mounts, is_hooks ? emptied(*mount) : *mount);
    }
}

static const char *made_name(struct mount mount)
{
    return fmt("%s-%s",
               mount.is_copy         ? "copy"
               : mount.kind == V_DIR ? "dir"
                                     : "file",
               digest_of(LIST(mount.text)));
}

/* The source in the slot of a mount that dbox makes, such as the empty one of a mask. */
const char *view_made_path(const struct slot *slot, struct mount mount)
{
    return path_join(slot->dir, made_name(mount));
}

/* Where the slot has the private copy of a path, or of CONFIG_COPY_TEXT. */
const char *copy_of(const struct slot *slot, const char *text)
{
    return view_made_path(slot, (struct mount){.text = text, .is_copy = true});
}

/* Adds a mount of a container that is already running. Its source's name tells what kind it is. */
void view_adopt(struct view *view, const char *source, const char *target, bool readonly)
{
    const char *name = path_name(source);
    bool is_mask = streq(name, made_name((struct mount){.kind = V_DIR, .text = ""})) ||
                   streq(name, made_name((struct mount){.kind = V_FILE, .text = ""}));
    bool is_copy = starts_with(name, "copy-") && path_below(view->spec->host.state, source);

    mounts_put(&view->mounts, (struct mount){.source = source,
                                             .target = target,
                                             .readonly = readonly,
                                             .is_copy = is_copy,
                                             .text = is_mask ? "" : NULL});
}

/* Returns the mounts as the engine gets them: with /sandbox, and with their sources in the slot. */
struct mounts view_mounts(const struct view *view, const struct slot *slot)
{
    struct mounts mounts = {0};

    mounts_put(&mounts,
               (struct mount){
                   .source = slot->sandbox, .target = SANDBOX, .kind = V_DIR, .readonly = true});
    for (size_t i = 0; i < view->mounts.len; i++) {
        struct mount mount = view->mounts.at[i];
        if (mount.text)
            mount.source = view_made_path(slot, mount);
        mounts_put(&mounts, mount);
    }
    return mounts;
}

/* The directories in the home that the engine would otherwise create, as root. */
struct list view_home_dirs(const struct view *view)
{
    struct list dirs = LIST(view->workdir), parents = {0};

    FOR_EACH_MOUNT (mount, view->mounts) {
        list_add(&dirs, path_parent(mount->target));
        /* A new volume takes its owner from the folder that it is mounted on. */
        if (mount_is_volume(*mount))
            list_add(&parents, mount->target);
    }
    FOR_EACH_TEXT (dir, dirs)
        if (starts_with(dir, CONTAINER_HOME "/") && !strchr(dir, '\n') &&
            !mounts_holding(&view->mounts, dir))
            list_add(&parents, dir);
    list_sort_unique(&parents);
    return parents;
}

/* True if the container sees any part of the project. */
bool view_sees_project(const struct view *view)
{
    const char *root = path_real(view->spec->host.repo);

    FOR_EACH_MOUNT (mount, view->mounts)
        if (mount->source && paths_overlap(root, mount->source))
            return true;
    return view->is_workspace;
}

/* True if a tool could rename some part of `below`. It cannot rename a mount point. */
static bool can_replace(const struct mounts *mounts, const struct mount *holder, const char *below)
{
    const char *target = holder->target;

    FOR_EACH_TEXT (name, list_split(below, "/")) {
        target = path_join(target, name);
        if (!streq(mounts_holding(mounts, target)->target, target))
            return true;
    }
    return false;
}

/* True if the tool could replace the source of one of its own mounts with a symlink. */
bool view_has_loose_source(const struct view *view)
{
    FOR_EACH_MOUNT (holder, view->mounts) {
        if (holder->readonly || !holder->source)
            continue;
        FOR_EACH_MOUNT (mount, view->mounts) {
            const char *below = mount->source ? path_below(holder->source, mount->source) : NULL;
            if (below && can_replace(&view->mounts, holder, below))
                return true;
        }
    }
    return false;
}

/* Where the container sees a real path of the host, or NULL. */
const char *view_place_of(const struct view *view, const char *real)
{
    FOR_EACH_MOUNT (mount, view->mounts)
        if (mount->source && path_below(mount->source, real))
            return path_join(mount->target, path_below(mount->source, real));
    return NULL;
}

/* True if the path is mounted now, or lies in the project, which other runs mount. */
bool view_can_write(const struct view *view, const char *path)
{
    const struct host *host = &view->spec->host;

    return view_place_of(view, path_real(path)) ||
           (project_holds(view->spec, path) && !host_private_dir_in(host, host->repo));
}

/*
 * Returns the masked targets, or without `masks` the read-only ones, that lie inside a writable
 * mount. Those in a .git are left out.
 */
struct list view_guarded_places(const struct view *view, bool masks)
{
    struct list places = {0};

    FOR_EACH_MOUNT (mount, view->mounts) {
        const struct mount *holder =
            mount->readonly ? mounts_holding(&view->mounts, path_parent(mount->target)) : NULL;

        if (holder && !holder->readonly && streq(mount->text, "") == masks &&
            !list_has(list_split(mount->target, "/"), ".git"))
            list_add(&places, mount->target);
    }
    return places;
}

/* Returns the folder of the project that holds all that the tool can write there, or NULL. */
const char *view_written_folder(const struct view *view)
{
    const char *root = path_real(view->spec->host.repo), *widest = NULL;

    FOR_EACH_MOUNT (mount, view->mounts) {
        if (!mount->source || mount->readonly || view->is_workspace || mount->kind == V_SCRATCH)
            continue;
        if (path_below(mount->source, root))
            return root;
        if (path_below(root, mount->source) && !path_below(view->spec->host.state, mount->source) &&
            !path_below(view->spec->host.tree, mount->source) &&
            (!widest || !path_below(widest, mount->source)))
            widest = widest && !path_below(mount->source, widest) ? root : mount->source;
    }
    return widest;
}
