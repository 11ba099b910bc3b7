/* Decides how a snapshot holds a file: as a copy, by a link, as git's objects, or not at all. */
#include "work/snapshot.h"

#define IGNORED_BYTES ((int64_t)1 << 30) /* once this much is copied, ignored files are linked */

enum { FEW_ITEMS = 8, GLANCE_DEPTH = 4, TINY_FILE = 4 << 10, SMALL_FILE = 1 << 20 };

/* False if the file changed so recently that another change could leave its times the same. */
static bool is_settled(const struct walk *walk, const struct stat *info)
{
    double age = (double)(walk->begun.tv_sec - info->st_ctim.tv_sec) +
                 (double)(walk->begun.tv_nsec - info->st_ctim.tv_nsec) / 1e9;

    return age > (info->st_ctim.tv_nsec ? 0.02 : 2);
}

static struct id id_from(uint64_t number)
{
    struct id id = {0};

    memcpy(id.bytes, &number, sizeof(number));
    return id;
}

/* A hash of a folder's times and its items'. It goes deeper only where a folder has few. */
uint64_t folder_glance(const struct folder *folder, int depth)
{
    uint64_t stamp = 0;
    struct folder inner;

    FOR_EACH_FOUND (item, *folder) {
        stamp = stamp_of(&item->info, stamp);
        if (S_ISDIR(item->node.mode) && depth < GLANCE_DEPTH && folder->len <= FEW_ITEMS &&
            folder_open(&inner, folder->fd, item) == 0) {
            stamp += folder_glance(&inner, depth + 1);
            folder_close(&inner);
        }
    }
    return stamp;
}

struct node hold_nothing(const struct item *item, uint64_t contents)
{
    return (struct node){.mode = NODE_SKIPPED, .id = id_from(stamp_of(&item->info, contents))};
}

/* For an item that could not be read: it is absent if it has gone, and else skipped. */
struct node hold_unread(struct walk *walk, const struct level *level, const struct item *item)
{
    bool is_gone = errno == ENOENT;

    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EIO)
        vault_fail_errno(walk->vault, "cannot read %s", path_in(level->path, item->node.name));
    walk->is_torn |= is_gone && level->is_in_git;
    return is_gone ? (struct node){0} : hold_nothing(item, 0);
}

/* True if a path that `snapshot_skip` or a CACHEDIR.TAG names is left out of this snapshot. */
bool walk_skips(struct walk *walk, const struct level *level, const char *path,
                const struct item *item, struct node like)
{
    bool precedes_run = walk->options.precedes_run;

    /* A run could otherwise hide what it has done to a folder, by having git ignore it. */
    if (like.mode && !node_is(like, NODE_SKIPPED) && !precedes_run)
        return false;
    for (size_t i = 0; i < COUNT(walk->options.also); i++) {
        struct node held = tree_find(walk->vault, walk->options.also[i], path);

        if (held.mode && !node_is(held, NODE_SKIPPED))
            return false;
    }
    /* This stamp says that git has ignored it under the present rules. */
    uint64_t stamp = stamp_of(&(struct stat){.st_ino = item->info.st_ino}, NODE_SKIPPED);
    bool was_skipped = node_is(like, NODE_SKIPPED);
    bool is_sure = was_skipped && !level->has_new_rules && stamps_have(&walk->stamps, stamp);

    if (!is_sure && was_skipped && !precedes_run && !walk->worktree->workspace)
        return true; /* it has no earlier state to go back to, so the question can wait */
    if (!is_sure && !ignores_match(level->ignores, path, S_ISDIR(item->node.mode)))
        return false;
    stamps_add(&walk->stamps, stamp);
    return true;
}

/*
 * True if a file should be held by a link. A huge sparse file would take too long to read. A tiny
 * one costs no more than its link, and may be something like a .env.
 */
static bool is_for_link(struct walk *walk, const struct level *level, const char *path,
                        const struct stat *info)
{
    if (info->st_size > IGNORED_BYTES && info->st_blocks * 512 < info->st_size / 2)
        return true;
    return info->st_size > (walk->ignored_bytes > IGNORED_BYTES ? TINY_FILE : LARGE_FILE) &&
           !level->is_in_git && ignores_match(level->ignores, path, false);
}

static struct node hold_open_file(struct walk *walk, const struct level *level,
                                  const struct item *item, int fd, struct node like)
{
    struct vault *vault = walk->vault;
    const char *path = path_in(level->path, item->node.name);
    const char *file = worktree_file(walk->worktree, path);
    struct node copy = item->node, linked = {.mode = NODE_LINKED | (copy.mode & 0777)};
    bool was_linked = node_is(like, NODE_LINKED) && links_are_alike(like.id, link_name(fd, file));
    bool wants_link = (was_linked && !walk->options.precedes_run) ||
                      is_for_link(walk, level, path, &item->info) ||
                      (was_linked && ignores_match(level->ignores, path, false));

    if (wants_link && link_hold(vault, fd, file, linked.id = link_name(fd, file)))
        return linked;

    int64_t before = vault->store->copied;
    if (id_is_set(copy.id = blob_put_file(vault, fd))) {
        int64_t added = vault->store->copied - before;

        if (!level->is_in_git &&
            (added <= SMALL_FILE || ignores_match(level->ignores, path, false)))
            walk->ignored_bytes += added;
        return copy;
    }
    if (errno != ENOSPC)
        return hold_unread(walk, level, item);
    /* What has filled the disk must not stand in the way of its own undo. */
    if (!walk->options.precedes_run && link_hold(vault, fd, file, linked.id = link_name(fd, file)))
        return linked;
    vault_refuse(vault, fmt("the disk of %s has no room for %s", vault->host->state, file),
                 (struct list){0},
                 "if it is in a folder that git ignores, `snapshot_skip` can leave that out");
    return copy;
}

static struct node read_file(struct walk *walk, const struct level *level, const struct item *item,
                             struct node like)
{
    const char *path = path_in(level->path, item->node.name);
    char target[PATH_MAX];

    if (S_ISLNK(item->node.mode)) {
        ssize_t len = readlinkat(level->folder.fd, item->node.name, target, sizeof(target));

        return len < 0 ? hold_unread(walk, level, item)
                       : (struct node){
                             .mode = item->node.mode,
                             .id = blob_put(walk->vault, (struct buf){target, (size_t)len, 0})};
    }
    if (item->info.st_size > LARGE_FILE && !level->is_in_git &&
        skip_matches(walk->vault->record.skip, path) && walk_skips(walk, level, path, item, like))
        return hold_nothing(item, 0);

    int fd = item_open(item, level->folder.fd);
    if (fd < 0)
        return hold_unread(walk, level, item);
    struct node node = hold_open_file(walk, level, item, fd, like);
    item_close(item, fd);
    return node;
}

static struct item *beside(const struct level *level, const struct item *item, const char *suffix)
{
    return folder_find(&level->folder, pack_beside(item->node.name, suffix));
}

/* Takes in a file of git's objects. One that is not sound is held as it is, like any other file. */
static struct node read_object(struct walk *walk, const struct level *level,
                               const struct item *item, struct node like)
{
    const char *path = path_in(level->path, item->node.name), *hex;
    const char *file = worktree_file(walk->worktree, path);
    struct node node = {.mode = NODE_OBJECTS};
    enum pack_kind kind;
    enum object_file type = object_file_of(path, &kind, &hex);

    if (type == OBJECT_CACHE)
        node.id = id_from((uint64_t)item->info.st_mtim.tv_sec * 1000000000 +
                          (uint64_t)item->info.st_mtim.tv_nsec + (uint64_t)item->info.st_size);
    if (type == OBJECT_CACHE || type == OBJECT_MARK)
        return node;
    if (type == OBJECT_PACK && !beside(level, item, ".idx")) /* git is still writing it */
        return (struct node){0};
    if (type == OBJECT_PACK && node_is(beside(level, item, ".idx")->node, NODE_OBJECTS))
        return node;
    if (walk->refusals > 1 || !(item->node.mode & S_IRUSR))
        return read_file(walk, level, item, like);
    if (type == OBJECT_LOOSE && intake_loose(&walk->intake, kind, file, hex))
        return node;

    const struct item *pack = type == OBJECT_INDEX ? beside(level, item, ".pack") : NULL;
    if (pack && (pack->node.mode & S_IRUSR) &&
        id_is_set(node.id = intake_pack(&walk->intake, kind, file, pack_beside(file, ".pack"))))
        return node;
    return read_file(walk, level, item, like);
}

/* A pack's index stands for the pack too, so its stamp covers both. */
static uint64_t stamp_for(const struct level *level, const struct item *item, struct node node)
{
    uint64_t stamp = stamp_of_node(&item->info, node);
    const struct item *pack = level->is_in_git && ends_with(item->node.name, ".idx")
                                  ? beside(level, item, ".pack")
                                  : NULL;

    return pack ? stamp_of(&pack->info, stamp) : stamp;
}

struct node hold_file(struct walk *walk, const struct level *level, const struct item *item,
                      struct node like)
{
    bool is_pack = level->is_in_git && ends_with(item->node.name, ".pack");
    bool is_known = like.mode && !node_is(like, NODE_SKIPPED) &&
                    !(level->has_new_rules && node_is(like, NODE_LINKED)) &&
                    !(is_pack && node_is(like, NODE_OBJECTS)) &&
                    (id_is_set(walk->options.copy_of)
                         ? like.mode == item->node.mode && !level->is_in_git
                         : stamps_have(&walk->stamps, stamp_for(level, item, like)));
    struct node node = like;

    walk->files++;
    if (!is_known ||
        (node_is(like, NODE_LINKED) && !path_exists(link_path(walk->vault, like.id)))) {
        uint64_t mark = arena_mark();

        node = level->is_in_git && S_ISREG(item->node.mode) ? read_object(walk, level, item, like)
                                                            : read_file(walk, level, item, like);
        vault_progress(walk->vault, "recording the project", walk->files);
        vault_release(walk->vault, mark);
    }
    /* Without a stamp, the next run decides anew whether a link is enough. */
    if (is_known || (is_settled(walk, &item->info) && !(is_pack && node_is(node, NODE_OBJECTS)) &&
                     (walk->options.precedes_run || !node_is(node, NODE_LINKED))))
        stamps_add(&walk->stamps, stamp_for(level, item, node));
    return node;
}
