/* Creates the source and the target of each mount. If the engine made them, root would own them. */
#include "project/planning.h"

/* Creates an empty file or a folder, with its parents. */
static int make(const char *path, enum value_kind kind, struct err *err)
{
    if (kind != V_FILE)
        return dir_make(path, 0777, err);
    if (dir_make(path_parent(path), 0777, err) < 0)
        return -1;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST ? 0 : fail_errno(err, "cannot create %s", path);
    close(fd);
    return 0;
}

/* Creates the missing sources that the config declares as a file or a folder. */
int binds_make_sources(const struct view *view, struct err *err)
{
    FOR_EACH_MOUNT (mount, view->mounts) {
        if (mount->text || mount->kind == V_PLAIN ||
            (path_exists(mount->source) && !entry_is_stand_in(mount->entry)))
            continue;
        if ((entry_is_stand_in(mount->entry) ? dependencies_make(view->spec, *mount, err)
                                             : make(mount->source, mount->kind, err)) < 0)
            return with_origin(err, mount->origin);
    }
    return 0;
}

/* If the container sees `holder_of` through a mount, creates `target` in that mount's source. */
static int make_target(const struct mounts *mounts, const char *holder_of, const char *target,
                       enum value_kind kind, struct err *err)
{
    const struct mount *holder = mounts_holding(mounts, holder_of);

    if (!holder)
        return 0;
    const char *path = path_join(holder->source, path_below(holder->target, target));
    if (!path_below(path_real(holder->source), path_real(path)) ||
        (path_is_link(path) && access(path, F_OK) < 0))
        return fail(err, "cannot mount on %s: %s is reached through a symlink that leads out of %s",
                    target, path, holder->source);
    if (!path_exists(path))
        return make(path, kind, err);
    if (path_is_dir(path) != (kind != V_FILE))
        return fail(err, "cannot mount on %s: %s is %sa directory", target, path,
                    kind == V_FILE ? "" : "not ");
    return 0;
}

/* Creates the mount points that lie inside other mounts, and the sources that are in the slot. */
int binds_make_targets(const struct view *view, const struct slot *slot, struct err *err)
{
    struct mounts mounts = view_mounts(view, slot);

    FOR_EACH_MOUNT (mount, mounts) {
        if (mount->text && !(mount->is_copy && path_exists(mount->source)) &&
            (mount->kind == V_DIR
                 ? dir_make(mount->source, 0755, err)
                 : file_write(mount->source, mount->is_copy ? "" : mount->text, 0644, err)) < 0)
            return -1;
        if (make_target(&mounts, path_parent(mount->target), mount->target,
                        mount->kind == V_PLAIN ? V_FILE : mount->kind, err) < 0)
            return with_origin(err, mount->origin);
    }
    return make_target(&mounts, view->workdir, view->workdir, V_DIR, err);
}
