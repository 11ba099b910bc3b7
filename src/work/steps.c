/* Carries out a plan. Each file is written aside and renamed, so it is never left partial. */
#include "work/vault.h"

struct taker {
    struct vault *vault;
    const char *checked;   /* the last folder that was made ready */
    struct changes opened; /* folders that had to be made writable, with the mode to give back */
};

/*
 * Makes a path's parents writable, and creates them if `creates`. It follows no symlink. Returns
 * the path on the disk, or NULL.
 */
static const char *prepare(struct taker *taker, const char *path, bool creates)
{
    struct vault *vault = taker->vault;
    const char *place = vault_place(vault, path),
               *parent = strchr(path, '/') ? path_parent(path) : NULL;
    struct stat info;

    if (!place)
        vault_fail(vault, "this folder no longer names the repository that it belonged to");
    if (vault->err.message || !parent || streq(parent, taker->checked))
        return vault->err.message ? NULL : place;

    const char *dir = prepare(taker, parent, creates);
    if (!dir ||
        (lstat(dir, &info) < 0 && (!creates || mkdir(dir, 0777) < 0 || lstat(dir, &info) < 0)) ||
        !S_ISDIR(info.st_mode)) {
        if (creates)
            vault_fail_errno(vault, "cannot make the folder %s", path_parent(place));
        return NULL;
    }
    if ((info.st_mode & S_IRWXU) != S_IRWXU && chmod(dir, (info.st_mode & 07777) | S_IRWXU) == 0)
        changes_add(&taker->opened, (struct change){.path = dir, .to.mode = info.st_mode});
    taker->checked = parent;
    return place;
}

/*
 * Removes what is at the step's path. A folder that still holds something, such as ignored files,
 * stays unless a file is to replace it.
 */
static void clear_way(struct taker *taker, const struct change *step)
{
    const char *place = prepare(taker, step->path, false);

    if (!place)
        return;
    taker->checked = NULL;
    if (path_is_link(place) || !path_is_dir(place)) {
        if (unlink(place) < 0 && errno != ENOENT)
            vault_fail_errno(taker->vault, "cannot remove %s", place);
    } else if (step->to.mode) {
        tree_remove(place);
    } else if (rmdir(place) < 0 && errno != ENOTEMPTY && errno != EEXIST) {
        vault_fail_errno(taker->vault, "cannot remove %s", place);
    }
}

static void put(struct taker *taker, const struct change *step)
{
    struct vault *vault = taker->vault;
    const char *place = prepare(taker, step->path, true);

    if (!place)
        return;
    if (S_ISDIR(step->to.mode)) {
        if (mkdir(place, 0700) < 0 && (errno != EEXIST || path_is_link(place)))
            vault_fail_errno(vault, "cannot create %s", place);
        changes_add(&taker->opened,
                    (struct change){.path = place, .to = step->to, .from.mode = S_IFDIR});
        return;
    }
    const char *draft = path_join(path_parent(place), DRAFT_NAME);
    tree_remove(draft);
    blob_copy(vault, step->to.id, draft, step->to.mode);
    if (vault->err.message || rename(draft, place) < 0) {
        vault_fail_errno(vault, "cannot write %s", place);
        unlink(draft);
    }
}

/* Fails if the step's blob is missing, or if git holds its lock on the file. */
static void check_ready(struct vault *vault, const struct change *step)
{
    const char *place = vault_place(vault, step->path);

    if (node_is_file(step->to) && !path_exists(blob_path(vault, step->to.id)))
        vault_fail(vault, "%s is missing", blob_path(vault, step->to.id));
    if (place && git_part_of(step->path, NULL) != NOT_GIT && path_exists(fmt("%s.lock", place)))
        vault_fail(vault, "git is at work here, or was killed and has left %s.lock", place);
}

/* Fails if the steps could not all be taken. It changes nothing. */
void steps_check(struct vault *vault, struct changes steps)
{
    FOR_EACH_CHANGE (step, steps)
        check_ready(vault, step);
}

/* Sorts inner folders first. For one folder, its old mode is set before the one a step asks for. */
static int compare_inner_first(const void *a, const void *b)
{
    const struct change *first = a, *second = b;
    int order = strcmp(second->path, first->path);

    return order ? order : (first->from.mode != 0) - (second->from.mode != 0);
}

/* Removes first, innermost first; then writes; and sets the modes of folders last. */
void steps_take(struct vault *vault, struct changes steps)
{
    struct taker taker = {.vault = vault};

    steps_check(vault, steps);
    for (size_t i = steps.len; i-- > 0;) {
        const struct change *step = &steps.at[i];

        if (step->from.mode &&
            (!step->to.mode || S_ISDIR(step->from.mode) != S_ISDIR(step->to.mode)))
            clear_way(&taker, step);
    }
    FOR_EACH_CHANGE (step, steps)
        if (step->to.mode)
            put(&taker, step);
    if (taker.opened.len > 1)
        qsort(taker.opened.at, taker.opened.len, sizeof(*taker.opened.at), compare_inner_first);
    FOR_EACH_CHANGE (folder, taker.opened)
        if (!path_is_link(folder->path) && path_is_dir(folder->path) &&
            streq(path_real(folder->path), folder->path) &&
            chmod(folder->path, folder->to.mode & 07777) < 0)
            vault_fail_errno(vault, "cannot change the mode of %s", folder->path);
}
