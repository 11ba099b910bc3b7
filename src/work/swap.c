/*
 * Replaces or removes one file without losing a save that comes at the same moment. The old file is
 * never overwritten. It is swapped out and looked at, and if it is not what the plan saw, the user
 * has just saved it, and it goes back. A file of git's goes by its lock's name, as in git itself.
 */
#include "term/term.h"
#include "work/history.h"

enum { WRITER_MS = 200, LOCK_MS = 1000, PAUSE_MS = 5 };

/* True if what is at `file` is as a node says. A socket counts as absent. */
bool file_holds(const char *file, struct node node)
{
    struct item item = {.node.name = file};

    if (!item_stat(&item, AT_FDCWD) || !node.mode)
        return !item.node.mode && !node.mode;
    if (S_ISLNK(item.node.mode))
        return S_ISLNK(node.mode) && ids_match(blob_name(bytes_of(link_text(file))), node.id);
    if (!S_ISREG(item.node.mode) || S_ISLNK(node.mode) || !node_is_file(node))
        return item.node.mode == node.mode;

    int fd = item_open(&item, AT_FDCWD);
    if (fd < 0)
        return false;
    bool is_same = S_ISREG(node.mode) ? ids_match(blob_name_file(fd), node.id)
                                      : links_are_alike(link_name(fd, file), node.id);
    item_close(&item, fd);
    return is_same && !((item.node.mode ^ node.mode) & S_IXUSR);
}

struct names {
    const char *file, *draft, *swap;
    bool is_lock;
};

static struct names names_for(const struct worktree *worktree, const struct change *change)
{
    enum git_part part = git_part_of(change->path, NULL);
    struct names names = {.file = worktree_file(worktree, change->path),
                          .is_lock = part == GIT_REF || part == GIT_INDEX || part == GIT_OTHER};

    names.draft = path_join(path_parent(names.file), DRAFT_NAME);
    names.swap = names.is_lock ? fmt("%s.lock", names.file)
                               : fmt("%s-%s", names.draft, digest_of(LIST(path_name(names.file))));
    return names;
}

/* True if the store has the file. A save may have opened it just before, so that is waited for. */
static bool is_known(const char *file, const struct change *change)
{
    for (int ms = 0; ms < WRITER_MS && file_has_writer(file); ms += PAUSE_MS)
        sleep_ms(PAUSE_MS);
    return file_holds(file, change->from) || file_holds(file, change->to);
}

/* Removes what was swapped out, or puts it back if it is the user's. Returns false if it was. */
static bool settle(struct names names, const struct change *change)
{
    if (is_known(names.swap, change)) {
        unlink(names.swap);
        return true;
    }
    if (path_rename_new(names.swap, names.file) == 0)
        return false;
    if (file_holds(names.file, change->to) &&
        path_exchange(names.swap, names.file, names.draft) == 0 && is_known(names.swap, change) &&
        unlink(names.swap) == 0)
        return false;

    const char *aside = fmt("%s.saved-%.5s", names.file, random_hex());
    if (path_rename_new(names.swap, aside) == 0)
        warn("%s was saved twice while it was being replaced; the other version is %s",
             text_printable(names.file), text_printable(path_name(aside)));
    return false;
}

/* Renames `from` to the swap's name, which for a lock may take a while. Fails with errno. */
static int take_swap(const char *from, struct names names)
{
    for (int ms = 0;; ms += PAUSE_MS, sleep_ms(PAUSE_MS)) {
        int result = path_rename_new(from, names.swap);

        if (result == 0 || errno != EEXIST || ms >= LOCK_MS)
            return result;
    }
}

/* Removes a file. Returns false if the user has changed it, and it stays. */
bool swap_out(const struct worktree *worktree, const struct change *change)
{
    struct names names = names_for(worktree, change);

    if (take_swap(names.file, names) == 0)
        return settle(names, &(struct change){.from = change->from});
    if (errno != ENOENT && errno != EEXIST)
        vault_fail_errno(worktree->vault, "cannot remove %s", names.file);
    return errno == ENOENT;
}

static void write_draft(const struct worktree *worktree, const struct change *change,
                        struct names names)
{
    tree_remove(names.draft);
    if (node_is(change->to, NODE_LINKED))
        link_restore(worktree->vault, change->to, names.file, names.draft);
    else
        node_write(worktree->vault, change->to, names.draft);
    /* Git distrusts the entries that are as new as the index, and must go on distrusting those. */
    if (git_part_of(change->path, NULL) == GIT_INDEX)
        path_copy_mtime(names.file, names.draft);
}

/* Removes a socket, which no snapshot has, to make way for something that it has. */
void special_remove(const char *file)
{
    struct item item = {.node.name = file};

    if (!item_stat(&item, AT_FDCWD) && item.info.st_mode)
        unlink(file);
}

/* Writes a file in the place of `from`. Returns false if the user has changed that: it stays. */
bool swap_in(const struct worktree *worktree, const struct change *change)
{
    struct vault *vault = worktree->vault;
    struct names names = names_for(worktree, change);
    const char *left = names.draft;

    write_draft(worktree, change, names);
    if (!vault->err.message && !node_is_file(change->from)) {
        special_remove(names.file);
        if (path_rename_new(names.draft, names.file) == 0)
            return true;
    } else if (!vault->err.message && take_swap(names.draft, names) == 0) {
        if (path_exchange(left = names.swap, names.file, names.draft) == 0)
            return settle(names, change);
    }
    if (errno != EEXIST && errno != ENOENT)
        vault_fail_errno(vault, "cannot write %s", names.file);
    unlink(left);
    return false;
}

/* Clears up after a dbox that was killed while it made this change. */
void swap_recover(const struct worktree *worktree, const struct change *change)
{
    struct names names = names_for(worktree, change);

    if (!streq(path_real(path_parent(names.file)), path_parent(names.file)))
        return;
    unlink(names.draft);
    if (path_exists(names.swap) && (!names.is_lock || is_known(names.swap, change)))
        settle(names, change);
}
