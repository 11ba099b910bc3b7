/*
 * Notices a guard whose mount goes while the tool runs. An engine can lose a nested mount, and the
 * kernel drops one when the host replaces the file under it. Either wakes a poll on mountinfo.
 *
 * Only masks and the user's own `protect` are followed here. The host watches git's files itself.
 */
#include "inside/inside.h"

static void watch_guard(struct mount_watch *mount_watch, const char *path, bool is_mask)
{
    struct stat info;

    if (mount_watch->fd < 0 &&
        (mount_watch->fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)) < 0)
        die("watch the mounts");
    if (stat(path, &info) < 0) /* it lies inside a mask */
        return;
    mount_watch->guards =
        array_grow(mount_watch->guards, mount_watch->count, sizeof(*mount_watch->guards));
    mount_watch->guards[mount_watch->count++] = (struct watched_mount){path, info.st_ino, is_mask};
}

/* Call before the guards are checked, so that no loss falls between the check and the watch. */
void mount_watch_open(struct mount_watch *mount_watch, const struct exec_guards *guards)
{
    *mount_watch = (struct mount_watch){.fd = -1};
    FOR_EACH_TEXT (path, guards->masked)
        watch_guard(mount_watch, path, true);
    FOR_EACH_TEXT (path, guards->stays_readonly)
        watch_guard(mount_watch, path, false);
}

/*
 * Call when poll reports POLLPRI on the descriptor. Returns why the run must end, or NULL.
 *
 * A masked file that is gone counts too, since the host may be about to write a new one. A
 * protected path that is now another file was saved by the user; the run goes on, with a warning at
 * its end.
 */
const char *mount_watch_check(const struct mount_watch *mount_watch)
{
    for (const struct watched_mount *guard = mount_watch->guards;
         guard != mount_watch->guards + mount_watch->count; guard++) {
        struct stat info;
        bool is_same_file = stat(guard->path, &info) == 0 && info.st_ino == guard->inode;

        if (is_same_file && path_is_readonly(guard->path))
            continue;
        if (guard->is_mask)
            return text("%s lost its mask, so the run was ended\nthe file was replaced or removed "
                        "on the host, or the engine lost the mount; start the run again",
                        guard->path);
        if (is_same_file)
            return text("%s became writable, so the run was ended\nthe engine lost the mount that "
                        "protected it; start the run again",
                        guard->path);
    }
    return NULL;
}
