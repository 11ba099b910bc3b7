/*
 * Only a path that exists can be masked. So dbox-inside also gets the patterns of `mask`, as paths
 * of the container, and ends the run when one of them comes to match a file that has no mask.
 */
#include "run/run.h"

/* To watch every folder would cost too much, so here ** stands for no folder at all. */
static const char *without_double_stars(const char *pattern)
{
    struct list parts = {0};

    FOR_EACH_TEXT (part, list_split(pattern, "/"))
        if (!streq(part, "**"))
            list_add(&parts, part);
    return list_join(parts, "/");
}

static void add_pattern(const struct view *view, const char *pattern, struct list *patterns)
{
    FOR_EACH_MOUNT (mount, view->mounts) {
        const char *below =
            mount->entry && mount->source ? path_below(mount->source, pattern) : NULL;

        if (below && *below)
            list_add(patterns, path_join(mount->target, below));
    }
}

/* True if a mount puts other files in a place of the project, as scratch() does. */
static bool is_overlay(const struct view *view, const struct mount *mount)
{
    const struct mount *holder = mounts_holding(&view->mounts, path_parent(mount->target));

    if (!holder || !holder->source || streq(mount->text, ""))
        return false;
    const char *covered = path_join(holder->source, path_below(holder->target, mount->target));
    return paths_overlap(path_real(view->spec->host.repo), covered) &&
           !streq(mount->source, covered);
}

void masks_add_patterns(const struct view *view, struct exec_guards *guards)
{
    FOR_EACH_VALUE (entry, view->spec, S_MASK)
        FOR_EACH_TEXT (root, glob_roots(view->spec))
            add_pattern(view, path_join(root, without_double_stars(entry->key)),
                        &guards->mask_patterns);
    list_sort_unique(&guards->mask_patterns);
    FOR_EACH_MOUNT (mount, view->mounts)
        if (guards->mask_patterns.len > 0 && is_overlay(view, mount))
            list_add(&guards->overlays, mount->target);
}

/* Names the files under the masks. The kernel drops a mask whose file the host replaces. */
const char *masks_digest(const struct view *view)
{
    struct digest digest = digest_new();

    FOR_EACH_MOUNT (mount, view->mounts) {
        const struct mount *holder = streq(mount->text, "")
                                         ? mounts_holding(&view->mounts, path_parent(mount->target))
                                         : NULL;
        struct stat info = {0};

        if (!holder || !holder->source)
            continue;
        const char *path = path_join(holder->source, path_below(holder->target, mount->target));
        lstat(path, &info);
        digest_bytes(&digest, &info.st_ino, sizeof(info.st_ino));
        digest_text(&digest, path_birth(path)); /* inode numbers are used again */
    }
    return digest_short(digest);
}
