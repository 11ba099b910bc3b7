/* Copies dbox-inside and its scripts into a slot's sandbox, which the container sees read-only. */
#include "run/run.h"

/* Finds dbox-inside for the engine's processor, so that it is native even in an emulated image. */
int inside_find(const struct host *host, const struct engine *engine, const char **path,
                struct err *err)
{
    return host_find_built(host, fmt("dbox-inside-%s", engine->can.processor), path, err);
}

static int stage_file(const char *from, const struct slot *slot, const char *name, struct err *err)
{
    const char *to = path_join(slot->sandbox, name);

    if (file_copy(from, to, 0755) < 0 || chmod(to, 0755) < 0)
        return fail_errno(err, "cannot copy %s to %s", from, to);
    return 0;
}

/* Copies the files, because a service must outlive an upgrade and the engine may not see them. */
int stage_inside(const struct host *host, const struct engine *engine, const struct slot *slot,
                 struct err *err)
{
    const char *inside;

    if (inside_find(host, engine, &inside, err) < 0 ||
        stage_file(inside, slot, "dbox-inside", err) < 0 ||
        stage_file(path_join(host->share, "exec.sh"), slot, "entrypoint", err) < 0)
        return -1;
    FOR_EACH_TEXT (name, LIST("shellrc", "tmux"))
        if (stage_file(fmt("%s/sandbox/%s", host->share, name), slot, name, err) < 0)
            return -1;
    return 0;
}

/* Makes links, named "a" to "z", to the private copies that are single files. */
static int link_copies(const struct mounts *mounts, const struct slot *slot, struct err *err)
{
    const char *dir = path_join(slot->sandbox, "git-copies");
    char name = 'a';

    FOR_EACH_MOUNT (mount, *mounts) {
        if (!mount->is_copy || mount->kind != V_FILE || mount->text[0] != '/' || name > 'z')
            continue;
        if (dir_make(dir, 0755, err) < 0 || symlink(mount->target, fmt("%s/%c", dir, name++)) < 0)
            return fail_errno(err, "cannot create a link in %s", dir);
    }
    return 0;
}

/* The masks' targets, each with a zero after it, and one more zero. Empty if there is no mask. */
static struct buf list_masks(const struct view *view)
{
    struct buf list = {0};

    if (spec_keys(view->spec, S_MASK).len == 0) /* then only dbox's own state is masked */
        return list;
    FOR_EACH_MOUNT (mount, view->mounts)
        if (streq(mount->text, ""))
            buf_add(&list, mount->target, strlen(mount->target) + 1);
    if (list.len > 0)
        buf_add(&list, "", 1);
    return list;
}

static int stage_wrapper(const struct host *host, const struct engine *engine,
                         const struct slot *slot, struct err *err)
{
    const char *library;

    if (host_find_built(host, fmt("git-%s.so", engine->can.processor), &library, err) < 0 ||
        stage_file(library, slot, "git.so", err) < 0 ||
        dir_make(path_join(slot->sandbox, "bin"), 0755, err) < 0)
        return -1;
    FOR_EACH_TEXT (name, LIST("bin/git", "git-check", "git-config", "git-index"))
        if (stage_file(fmt("%s/sandbox/%s", host->share, path_name(name)), slot, name, err) < 0)
            return -1;
    return 0;
}

/* Stages the wrapper that runs before the image's git where there are guards, and its data. */
int stage_git(const struct view *view, const struct engine *engine, const struct slot *slot,
              struct err *err)
{
    const char *link = path_join(slot->sandbox, "git-dir");
    struct list readonly = view_guarded_places(view, false);
    struct buf masks = list_masks(view);

    if (!view->git_dir && masks.len == 0)
        return 0;
    if (stage_wrapper(&view->spec->host, engine, slot, err) < 0 ||
        link_copies(&view->mounts, slot, err) < 0)
        return -1;
    if (view->git_dir && spec_entry(view->spec, S_PROTECT, ".git/config") &&
        symlink(view_place_of(view, view->git_dir), link) < 0)
        return fail_errno(err, "cannot create %s", link);
    if (masks.len > 0 &&
        file_write_bytes(path_join(slot->sandbox, "git-masked"), masks, 0644, err) < 0)
        return -1;
    list_extend(&readonly, view_guarded_places(view, true));
    if (readonly.len == 0)
        return 0;
    return file_write(path_join(slot->sandbox, "git-readonly"),
                      fmt("%s\n", list_join(readonly, "\n")), 0644, err);
}
