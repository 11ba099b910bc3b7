/* Questions about a container's mounts. */
#include "project/planning.h"

/* Only what the config itself mounts, which is all that bears on the image. */
struct view view_unguarded(const struct spec *spec)
{
    return (struct view){.spec = spec, .mounts = spec_mounts(spec), .workdir = spec_workdir(spec)};
}

/* The name in the slot of a source that dbox makes, such as the empty one of a mask. */
static const char *made_name(enum value_kind kind, const char *text)
{
    return fmt("%s-%s", kind == V_DIR ? "dir" : "file", digest_of(LIST(text)));
}

/* Adds a mount that a running container has. */
void view_adopt(struct view *view, const char *source, const char *target, bool readonly)
{
    bool is_mask = list_has(LIST(made_name(V_DIR, ""), made_name(V_FILE, "")), path_name(source));

    mounts_put(&view->mounts, (struct mount){.source = source,
                                             .target = target,
                                             .readonly = readonly,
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
            mount.source = path_join(slot->dir, made_name(mount.kind, mount.text));
        mounts_put(&mounts, mount);
    }
    return mounts;
}

/* The directories in the home that the engine would otherwise create, as root. */
struct list view_home_dirs(const struct view *view)
{
    struct list dirs = LIST(view->workdir), parents = {0};

    for (size_t i = 0; i < view->mounts.len; i++)
        list_add(&dirs, path_parent(view->mounts.at[i].target));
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
    return false;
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
        for (const struct mount *mount = first; !holder->readonly && mount != end; mount++) {
            const char *below = mount->source ? path_below(holder->source, mount->source) : NULL;
            if (below && can_replace(&view->mounts, holder, below))
                return true;
        }
    }
    return false;
}
