/*
 * Notices a guard whose mount goes while the tool runs. An engine can lose a nested mount, and the
 * kernel drops one when the host replaces the file under it. Either wakes a poll on mountinfo.
 *
 * Only masks and the user's own `protect` are followed here. The host watches git's files itself.
 */
#include "inside/inside.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Call before the guards are checked, so that no loss falls between the check and the watch. */
void lapses_watch(struct lapses *lapses, const struct errand *errand)
{
    struct stat info;

    *lapses = (struct lapses){.fd = -1};
    FOR_EACH_ITEM (item, errand) {
        if (*item != ITEM_MASKED && *item != ITEM_STAYS_PROTECTED)
            continue;
        if (lapses->fd < 0 && (lapses->fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC)) < 0)
            die("watch the mounts");
        if (stat(item + 1, &info) < 0) /* it lies inside a mask */
            continue;
        lapses->guards = realloc(lapses->guards, (lapses->count + 1) * sizeof(*lapses->guards));
        if (!lapses->guards)
            die("allocate memory");
        lapses->guards[lapses->count++] =
            (struct held_guard){text("%s", item + 1), info.st_ino, *item == ITEM_MASKED};
    }
}

/*
 * For when poll reports POLLPRI on lapses->fd. Returns why the run must end, or NULL.
 *
 * A masked file that is gone counts too, since the host may be about to write a new one. A
 * protected path that now is another file was saved by the user, who is warned at the end and keeps
 * the run.
 */
const char *lapses_check(const struct lapses *lapses)
{
    for (const struct held_guard *guard = lapses->guards; guard != lapses->guards + lapses->count;
         guard++) {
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
