/*
 * Makes the disk go from one snapshot to another. All that is needed is checked first. Then come
 * the removals; git's objects, other files and refs; the project's files; and a check of the
 * result.
 */
#include "work/history.h"

enum { LOCK_MS = 1000, PAUSE_MS = 10, FEW_FILES = 64, FULL_DISK = 16 << 20 };

static void check_unlocked(struct vault *vault, const char *file)
{
    const char *lock = fmt("%s.lock", file);

    for (int ms = 0; ms < LOCK_MS && !vault->err.message && path_exists(lock); ms += PAUSE_MS)
        sleep_ms(PAUSE_MS);
    if (path_exists(lock))
        vault_fail(vault, "git is at work here, or was killed and has left %s", lock);
}

/* True if git writes the path, as part of a repository's refs. */
static bool is_for_git(const struct steps *steps, const char *path)
{
    const char *git_dir;

    return git_part_of(path, &git_dir) == GIT_REF && list_has(steps->with_refs, git_dir) &&
           !streq(path, path_join(git_dir, "HEAD"));
}

static void prepare_repository(struct steps *steps, const char *git_dir)
{
    const struct worktree *worktree = steps->worktree;
    const char *real = worktree_file(worktree, git_dir);

    FOR_EACH_TEXT (file, objects_prepare(worktree->vault, steps->from, steps->to, git_dir))
        pairs_add(&steps->packs, git_dir, file);
    if (git_part_changes(worktree->vault, steps->from, steps->to, git_dir, GIT_REF).len == 0 ||
        refs_read(worktree, steps->from, git_dir).is_unreadable ||
        refs_read(worktree, steps->to, git_dir).is_unreadable)
        return;
    list_add(&steps->with_refs, git_dir);

    struct pairs edits = refs_to_write(worktree, steps->from, steps->to, git_dir);
    FOR_EACH_PAIR (edit, edits)
        FOR_EACH_TEXT (name,
                       LIST(edit->key, "reftable/tables.list", *edit->value ? NULL : "packed-refs"))
            check_unlocked(worktree->vault, path_join(real, name));
}

/* Fails if the steps could not all be taken. It changes nothing in the worktree. */
struct steps steps_prepare(const struct worktree *worktree, struct id from, struct id to)
{
    struct vault *vault = worktree->vault;
    struct steps steps = {.worktree = worktree, .from = from, .to = to};

    FOR_EACH_TEXT (git_dir, git_dirs_changed(vault, from, to))
        prepare_repository(&steps, git_dir);

    struct changes all = tree_compare(vault, from, to, "");
    steps.changes.at = all.at; /* those that stay move up in place */
    FOR_EACH_CHANGE (change, all) {
        enum git_part part = git_part_of(change->path, NULL);
        uint64_t mark = arena_mark();

        if (is_for_git(&steps, change->path) || node_is(change->to, NODE_SKIPPED))
            continue;
        if (path_below(OUTSIDE_GIT, change->path) && !worktree->outside)
            vault_fail(vault, "this folder no longer names the repository that it belonged to");
        if (S_ISREG(change->to.mode) || S_ISLNK(change->to.mode))
            blob_pour(vault, change->to.id, -1, NULL);
        if (part != NOT_GIT && part != GIT_OBJECT)
            check_unlocked(vault, worktree_file(worktree, change->path));
        vault_release(vault, mark);
        steps.changes.at[steps.changes.len++] = *change;
    }
    return steps;
}

/*
 * Makes a path's parents writable, and creates them if `creates`. It follows no symlink. Returns
 * the path on the disk, or NULL.
 */
static const char *make_way(struct steps *steps, const char *path, bool creates)
{
    struct vault *vault = steps->worktree->vault;
    const char *file = worktree_file(steps->worktree, path);
    const char *parent = strchr(path, '/') ? path_parent(path) : NULL;
    struct stat info;

    if (vault->err.message || !parent || streq(parent, steps->ready))
        return vault->err.message ? NULL : file;

    const char *dir = make_way(steps, parent, creates);
    if (dir && creates)
        special_remove(dir);
    if (!dir ||
        (lstat(dir, &info) < 0 && (!creates || mkdir(dir, 0777) < 0 || lstat(dir, &info) < 0))) {
        if (dir && creates)
            vault_fail_errno(vault, "cannot make the folder %s", dir);
        return NULL;
    }
    if (!S_ISDIR(info.st_mode))
        return NULL;
    if ((info.st_mode & S_IRWXU) != S_IRWXU && chmod(dir, (info.st_mode & 07777) | S_IRWXU) == 0)
        changes_add(&steps->folders, (struct change){.path = dir, .to.mode = info.st_mode});
    steps->ready = parent;
    return file;
}

static bool is_disk_full(const char *file)
{
    return disk_room(path_parent(file)) < FULL_DISK;
}

/* On a full disk, the link that holds a removed file goes too, or nothing would be freed. */
static void take_out(struct steps *steps, const struct change *change, const char *file)
{
    struct stat info;

    if (!swap_out(steps->worktree, change)) {
        list_add(&steps->raced, path_for_people(change->path));
    } else if (node_is(change->from, NODE_LINKED) && steps->may_release && is_disk_full(file)) {
        const char *link = link_path(steps->worktree->vault, change->from.id);

        if (lstat(link, &info) == 0 && info.st_blocks > 0 && unlink(link) == 0)
            list_add(&steps->released, change->path);
    }
}

/* A folder that still holds something, such as a file that has just been saved, stays. */
static void remove_one(struct steps *steps, const struct change *change)
{
    const char *file = make_way(steps, change->path, false);

    if (!file)
        return;
    if (node_is_file(change->from)) {
        take_out(steps, change, file);
        return;
    }
    steps->ready = NULL;
    if (!S_ISDIR(change->from.mode))
        tree_remove(file);
    else if (rmdir(file) < 0 && errno != ENOTEMPTY && errno != EEXIST && errno != ENOENT &&
             errno != ENOTDIR)
        vault_fail_errno(steps->worktree->vault, "cannot remove %s", file);
}

static void put_one(struct steps *steps, const struct change *planned)
{
    struct change change = *planned;
    const char *file = make_way(steps, change.path, true);

    if (file && S_ISDIR(change.to.mode))
        special_remove(file);
    if (file && S_ISDIR(change.to.mode) && (mkdir(file, 0700) == 0 || errno == EEXIST)) {
        changes_add(&steps->folders,
                    (struct change){.path = file, .to = change.to, .from.mode = S_IFDIR});
        return;
    }
    if (file && S_ISDIR(change.to.mode))
        vault_fail_errno(steps->worktree->vault, "cannot create %s", file);
    if (file && node_is_file(change.from) && git_part_of(change.path, NULL) == NOT_GIT &&
        is_disk_full(file)) {
        take_out(steps, &change, file); /* there may be no room for both */
        change.from = (struct node){0};
    }
    if ((!file || !swap_in(steps->worktree, &change)) && git_part_of(change.path, NULL) != GIT_LOG)
        list_add(&steps->raced, path_for_people(change.path));
}

/* Caches that list the packs would be out of date, so they go. */
static void put_pack(struct steps *steps, const char *git_dir, const char *from)
{
    struct vault *vault = steps->worktree->vault;
    const char *file = make_way(steps, fmt("%s/objects/pack/%s", git_dir, path_name(from)), true);

    if (!file) {
        vault_fail(vault, "cannot write the objects of %s", path_for_people(git_dir));
        return;
    }
    const char *dir = path_parent(file), *draft = path_join(dir, DRAFT_NAME);
    FOR_EACH_TEXT (name, dir_names(dir))
        if (starts_with(name, "multi-pack-index") || streq(name, DRAFT_NAME))
            tree_remove(path_join(dir, name));
    if ((rename(from, draft) < 0 && file_copy(from, draft, 0444) < 0) ||
        path_flush(draft, false) < 0 || rename(draft, file) < 0 || path_flush(dir, false) < 0)
        vault_fail_errno(vault, "cannot write %s", file);
}

/* Takes one step. Its memory is released unless it has left a note, as the steps may be many. */
static void take_step(struct steps *steps, void (*step)(struct steps *, const struct change *),
                      const struct change *change)
{
    const struct steps before = *steps;
    uint64_t mark = arena_mark();

    step(steps, change);
    if (steps->raced.len == before.raced.len && steps->released.len == before.released.len &&
        steps->folders.len == before.folders.len && steps->ready == before.ready)
        vault_release(steps->worktree->vault, mark);
}

static void put_all(struct steps *steps, bool in_git)
{
    FOR_EACH_CHANGE (change, steps->changes) {
        if ((node_is_file(change->to) || S_ISDIR(change->to.mode)) &&
            (git_part_of(change->path, NULL) != NOT_GIT) == in_git)
            take_step(steps, put_one, change);
        else if (S_ISFIFO(change->to.mode) && !in_git && make_way(steps, change->path, true))
            mkfifo(worktree_file(steps->worktree, change->path), change->to.mode & 0777);
        vault_progress(steps->worktree->vault, "writing", (size_t)(change - steps->changes.at));
    }
}

static void verify_one(struct steps *steps, const struct change *change)
{
    const char *file = worktree_file(steps->worktree, change->path);
    bool is_wrong = S_ISDIR(change->to.mode) ? path_is_link(file) || !path_is_dir(file)
                    : node_is_file(change->to)
                        ? !file_holds(file, change->to)
                        : node_is_file(change->from) && !change->to.mode && path_exists(file);
    enum git_part part = git_part_of(change->path, NULL);

    /* Git may have refreshed the index already, and a pack may have a damaged one's name. */
    if (is_wrong && part != GIT_LOG && part != GIT_INDEX && part != GIT_OBJECT)
        list_add(&steps->raced, path_for_people(change->path));
}

/* Reads back what was written, and flushes it. */
static void verify(struct steps *steps)
{
    FOR_EACH_CHANGE (change, steps->changes)
        take_step(steps, verify_one, change);
    if (steps->changes.len > FEW_FILES) {
        disk_flush(steps->worktree->root);
        return;
    }
    FOR_EACH_CHANGE (change, steps->changes)
        path_flush(worktree_file(steps->worktree, change->path), false);
    FOR_EACH_CHANGE (change, steps->changes)
        path_flush(path_parent(worktree_file(steps->worktree, change->path)), false);
}

/* Sorts inner folders first. For one folder, its old mode is set before the one a step asks for. */
static int compare_inner_first(const void *a, const void *b)
{
    const struct change *first = a, *second = b;
    int order = strcmp(second->path, first->path);

    return order ? order : (first->from.mode != 0) - (second->from.mode != 0);
}

static void set_modes(struct steps *steps)
{
    if (steps->folders.len > 1)
        qsort(steps->folders.at, steps->folders.len, sizeof(*steps->folders.at),
              compare_inner_first);
    FOR_EACH_CHANGE (folder, steps->folders)
        if (!path_is_link(folder->path) && path_is_dir(folder->path) &&
            streq(path_real(folder->path), folder->path) &&
            chmod(folder->path, folder->to.mode & 07777) < 0)
            vault_fail_errno(steps->worktree->vault, "cannot change the mode of %s", folder->path);
}

/* `reason` is for the reflogs. */
void steps_take(struct steps *steps, const char *reason)
{
    struct vault *vault = steps->worktree->vault;
    struct stat root;

    /* No snapshot has the mode of the root, so a right that a run took from it is given back. */
    if (stat(steps->worktree->root, &root) == 0 && (root.st_mode & S_IRWXU) != S_IRWXU)
        chmod(steps->worktree->root, (root.st_mode & 07777) | S_IRWXU);
    for (size_t i = steps->changes.len; i-- > 0;) {
        const struct change *change = &steps->changes.at[i];
        bool is_replaced = (node_is_file(change->from) && node_is_file(change->to)) ||
                           (change->from.mode & S_IFMT) == (change->to.mode & S_IFMT);

        if (change->from.mode && !is_replaced)
            take_step(steps, remove_one, change);
    }
    FOR_EACH_PAIR (pack, steps->packs)
        put_pack(steps, pack->key, pack->value);
    put_all(steps, true);
    FOR_EACH_TEXT (git_dir, steps->raced.len > 0 ? (struct list){0} : steps->with_refs) {
        const char *failure = refs_write(steps->worktree, steps->from, steps->to, git_dir, reason);

        if (failure)
            list_add(&steps->raced, failure);
    }
    put_all(steps, false);
    if (!vault->err.message)
        verify(steps);
    set_modes(steps);
    list_sort_unique(&steps->raced);
    steps->changes = (struct changes){arena_resize(steps->changes.at, 0), 0};
}

/* Clears up after steps that were cut short. */
void steps_recover(const struct worktree *worktree, struct id from, struct id to)
{
    struct changes changes = tree_compare(worktree->vault, from, to, "");

    FOR_EACH_CHANGE (change, changes)
        if (node_is_file(change->from) || node_is_file(change->to) ||
            node_is(change->to, NODE_OBJECTS))
            swap_recover(worktree, change);
}
