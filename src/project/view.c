/* Questions about a container's mounts. */
#include "project/planning.h"

/* Only what the config itself mounts, which is all that bears on the image. */
struct view view_unguarded(const struct spec *spec)
{
    struct view view = {.spec = spec, .mounts = spec_mounts(spec), .workdir = spec_workdir(spec)};

    /* These are made for each run, so the source is in its slot. */
    for (struct mount *mount = view.mounts.at; mount != view.mounts.at + view.mounts.len; mount++) {
        if (!mount->entry->value->copies)
            continue;
        mount->text = fmt("of %s", mount->source);
        mount->source = NULL;
        mount->is_copy = true;
    }
    return view;
}

/* Each scratch() becomes an empty folder in the slot, which goes with the container. */
void view_freshen_scratch(struct view *view)
{
    for (struct mount *mount = view->mounts.at; mount != view->mounts.at + view->mounts.len;
         mount++)
        if (mount->kind == V_SCRATCH && !mount_is_volume(*mount))
            *mount = (struct mount){.target = mount->target,
                                    .kind = V_DIR,
                                    .origin = mount->origin,
                                    .text = fmt("scratch %s", mount->target)};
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

/* Adds a mount that a running container has. */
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

/* The mounts for the engine: /sandbox too, and those that dbox makes with their place in the slot.
 */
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

    for (size_t i = 0; i < view->mounts.len; i++) {
        list_add(&dirs, path_parent(view->mounts.at[i].target));
        /* A new volume takes its owner from the folder that it is mounted on. */
        if (mount_is_volume(view->mounts.at[i]))
            list_add(&parents, view->mounts.at[i].target);
    }
    FOR_EACH_TEXT (dir, dirs)
        if (starts_with(dir, CONTAINER_HOME "/") && !strchr(dir, '\n') &&
            !mounts_holding(&view->mounts, dir))
            list_add(&parents, dir);
    list_sort_unique(&parents);
    return parents;
}

bool view_sees_project(const struct view *view)
{
    const char *root = path_real(view->spec->host.repo);

    for (size_t i = 0; i < view->mounts.len; i++) {
        const char *source = view->mounts.at[i].source;
        if (source && (path_below(root, source) || path_below(source, root)))
            return true;
    }
    return view->is_workspace;
}

/* A mount point cannot be renamed, so a path is fixed if each of its parts below `holder` is one.
 */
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

/* Whether a tool with this view could put a symlink in the place of one of its own mounts' sources.
 */
bool view_has_loose_source(const struct view *view)
{
    const struct mount *first = view->mounts.at, *end = first + view->mounts.len;

    for (const struct mount *holder = first; holder != end; holder++) {
        for (const struct mount *mount = first; !holder->readonly && holder->source && mount != end;
             mount++) {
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
    for (const struct mount *mount = view->mounts.at; mount != view->mounts.at + view->mounts.len;
         mount++)
        if (mount->source && path_below(mount->source, real))
            return path_join(mount->target, path_below(mount->source, real));
    return NULL;
}

/* The masked, or else the read-only, places that lie inside a writable mount. Git's own are left
 * out. */
struct list view_guarded_places(const struct view *view, bool masks)
{
    struct list places = {0};

    for (const struct mount *mount = view->mounts.at; mount != view->mounts.at + view->mounts.len;
         mount++) {
        const struct mount *holder =
            mount->readonly ? mounts_holding(&view->mounts, path_parent(mount->target)) : NULL;

        if (holder && !holder->readonly && streq(mount->text, "") == masks &&
            !list_has(list_split(mount->target, "/"), ".git"))
            list_add(&places, mount->target);
    }
    return places;
}

/* The widest part of the project that the tool can write, or NULL. */
const char *view_written_folder(const struct view *view)
{
    const char *root = path_real(view->spec->host.repo), *widest = NULL;

    for (const struct mount *mount = view->mounts.at; mount != view->mounts.at + view->mounts.len;
         mount++) {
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
