/* Walks a worktree into a snapshot, and decides how each thing in it is held. */
#include "work/vault.h"

#define IGNORED_BYTES ((int64_t)1 << 30) /* once this much is copied, ignored files are linked */

enum { TRIES = 5, FEW_ITEMS = 8, GLANCE_DEPTH = 4, TINY_FILE = 4 << 10, SMALL_FILE = 1 << 20 };

struct walk {
    struct vault *vault;
    const struct worktree *worktree;
    struct snapshot_options options;
    struct stamps stamps;
    struct intake intake;
    struct timespec begun;
    size_t files;
    int64_t ignored_bytes; /* copied so far. Small files count without asking git about them */
    bool is_torn;          /* a file of git's went away under the walk */
    int refusals;          /* how often in a row git could not take in the objects */
};

struct level {
    struct folder folder;
    const char *path;
    int depth;
    struct nodes like; /* the same folder in the last snapshot */
    bool is_in_git, has_new_rules;
    bool has_modules;        /* its items are submodules' repositories, or parts of their names */
    struct ignores *ignores; /* of the innermost repository */
};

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
static uint64_t glance(const struct folder *folder, int depth)
{
    uint64_t stamp = 0;
    struct folder inner;

    FOR_EACH_FOUND (item, *folder) {
        stamp = stamp_of(&item->info, stamp);
        if (S_ISDIR(item->node.mode) && depth < GLANCE_DEPTH && folder->len <= FEW_ITEMS &&
            folder_open(&inner, folder->fd, item) == 0) {
            stamp += glance(&inner, depth + 1);
            folder_close(&inner);
        }
    }
    return stamp;
}

static struct node skipped(const struct item *item, uint64_t contents)
{
    return (struct node){.mode = NODE_SKIPPED, .id = id_from(stamp_of(&item->info, contents))};
}

/* For an item that could not be read: it is absent if it has gone, and else skipped. */
static struct node unread(struct walk *walk, const struct level *level, const struct item *item)
{
    bool is_gone = errno == ENOENT;

    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == EIO)
        vault_fail_errno(walk->vault, "cannot read %s", path_in(level->path, item->node.name));
    walk->is_torn |= is_gone && level->is_in_git;
    return is_gone ? (struct node){0} : skipped(item, 0);
}

/* True if a path that `snapshot_skip` or a CACHEDIR.TAG names is left out of this snapshot. */
static bool is_skipped(struct walk *walk, const struct level *level, const char *path,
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
        return unread(walk, level, item);
    /* What has filled the disk must not stand in the way of its own undo. */
    if (!walk->options.precedes_run && link_hold(vault, fd, file, linked.id = link_name(fd, file)))
        return linked;
    vault_refuse(vault, fmt("the disk of %s has no room for %s", vault->host->state, file),
                 (struct list){0}, "if git ignores it, `snapshot_skip` can leave it out");
    return copy;
}

static struct node read_file(struct walk *walk, const struct level *level, const struct item *item,
                             struct node like)
{
    const char *path = path_in(level->path, item->node.name);
    char target[PATH_MAX];

    if (S_ISLNK(item->node.mode)) {
        ssize_t len = readlinkat(level->folder.fd, item->node.name, target, sizeof(target));

        return len < 0 ? unread(walk, level, item)
                       : (struct node){
                             .mode = item->node.mode,
                             .id = blob_put(walk->vault, (struct buf){target, (size_t)len, 0})};
    }
    if (item->info.st_size > LARGE_FILE && !level->is_in_git &&
        skip_matches(walk->vault->record.skip, path) && is_skipped(walk, level, path, item, like))
        return skipped(item, 0);

    int fd = item_open(item, level->folder.fd);
    if (fd < 0)
        return unread(walk, level, item);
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

static struct node record_file(struct walk *walk, const struct level *level,
                               const struct item *item, struct node like)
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

static struct node record_folder(struct walk *walk, const struct level *parent, struct item *item,
                                 const char *name, struct node like);

/* True for a name that means something else in a snapshot. */
static bool is_reserved(const struct level *level, const char *name)
{
    return (name[0] == '.' && (starts_with(name, DRAFT_NAME) || streq(name, OUTSIDE_GIT))) ||
           (strchr(name, MODULE_MARK) && git_part_of(level->path, NULL) != NOT_GIT);
}

/* Records an item of a folder, and leaves the result in its node. */
static void record_item(struct walk *walk, const struct level *level, struct item *item)
{
    const char *name = level->has_modules ? module_name(item->node.name) : item->node.name;
    struct node like = nodes_find(level->like, name), node = {0};

    if (walk->vault->err.message || is_reserved(level, item->node.name) ||
        (level->is_in_git && git_part_of(path_in(level->path, name), NULL) == GIT_TRANSIENT))
        node.mode = 0;
    else if (level->is_in_git && !item_stat(item, level->folder.fd)) /* it must be read in order */
        walk->is_torn = true;
    else if (!item->node.mode)
        node = skipped(item, 0);
    else if (S_ISFIFO(item->node.mode))
        node = item->node;
    else if (S_ISDIR(item->node.mode))
        node = record_folder(walk, level, item, name, like);
    else
        node = record_file(walk, level, item, like);
    item->node = (struct node){name, node.mode, node.id};
}

/*
 * The order in which a folder is recorded. Git's files come first, since they may hold the others
 * already; and files before folders, so that one large folder does not use up IGNORED_BYTES. In a
 * repository, what git writes first is read last, so that every ref has its objects even if git
 * is at work: a ref is packed before its own file goes, and so is an object.
 */
static int turn_of(const struct level *level, const struct item *item)
{
    const char *name = item->node.name;

    if (level->is_in_git)
        return streq(name, "objects") ? 2 : streq(name, "packed-refs") ? 1 : 0;
    return name[0] == '.' && (streq(name, ".git") || streq(name, ".gitignore")) ? 0
           : S_ISDIR(item->info.st_mode)                                        ? 2
                                                                                : 1;
}

/* Records the repository of a linked worktree or a submodule, as if it were in the root. */
static struct node record_outside(struct walk *walk, const struct level *root)
{
    struct level nowhere = {.folder.fd = AT_FDCWD, .path = "", .ignores = root->ignores};
    struct item item = {.node.name = walk->worktree->outside};
    struct node node = {0};

    if (item_stat(&item, AT_FDCWD))
        node =
            record_folder(walk, &nowhere, &item, OUTSIDE_GIT, nodes_find(root->like, OUTSIDE_GIT));
    node.name = OUTSIDE_GIT;
    return node;
}

static struct buf record_items(struct walk *walk, struct level *level)
{
    struct node outside = {.name = OUTSIDE_GIT};
    struct buf tree = {0};

    if (!*level->path && walk->worktree->outside) {
        outside = record_outside(walk, level);
        level->has_new_rules = !nodes_are_same(outside, nodes_find(level->like, OUTSIDE_GIT));
    }
    for (int turn = 0; turn <= 2; turn++) {
        FOR_EACH_FOUND (item, level->folder) {
            if (turn_of(level, item) != turn)
                continue;
            record_item(walk, level, item);
            if (turn == 0 && !level->is_in_git)
                level->has_new_rules |=
                    !nodes_are_same(item->node, nodes_find(level->like, item->node.name));
        }
    }
    FOR_EACH_FOUND (item, level->folder) {
        if (outside.mode && strcmp(outside.name, item->node.name) < 0) {
            tree_add(&tree, outside);
            outside.mode = 0;
        }
        tree_add(&tree, item->node);
    }
    tree_add(&tree, outside);
    return tree;
}

/* Records an open folder. The last snapshot only saves work, so a damaged one is passed over. */
static struct id record_open_folder(struct walk *walk, struct level *level, struct id like)
{
    struct ignores ignores = {.worktree = walk->worktree, .folder = level->path};
    struct buf before = {0};

    if (!id_is_set(like) || !blob_try_read(walk->vault, like, &before))
        like = (struct id){0};
    level->like = nodes_parse(before);
    if (!level->ignores || (!level->is_in_git && folder_find(&level->folder, ".git")))
        level->ignores = &ignores;
    level->has_new_rules |=
        nodes_find(level->like, ".gitignore").mode && !folder_find(&level->folder, ".gitignore");

    struct buf tree = record_items(walk, level);
    ignores_close(&ignores);
    level->ignores = NULL;
    return tree.len == before.len && memcmp(buf_text(&tree), buf_text(&before), tree.len) == 0
               ? like
               : tree_put(walk->vault, tree);
}

/* True if git has changed one of its folders during the walk, so that it must be read again. */
static bool was_disturbed(struct walk *walk, const struct level *level)
{
    bool is_torn = walk->is_torn;
    struct stat info;

    walk->is_torn = false;
    /* Objects that come meanwhile are newer than the refs, and so are not needed. */
    if (streq(path_name(level->path), "objects")) {
        walk->refusals = intake_finish(&walk->intake) ? 0 : walk->refusals + 1;
        return walk->refusals > 0;
    }
    return is_torn || fstat(level->folder.fd, &info) < 0 ||
           memcmp(&info.st_mtim, &level->folder.info.st_mtim, sizeof(info.st_mtim)) != 0;
}

static bool is_repository(const struct folder *folder)
{
    FOR_EACH_FOUND (item, *folder)
        if (!S_ISDIR(item->node.mode) && module_is_shown_by(item->node.name))
            return true;
    return false;
}

static struct node try_folder(struct walk *walk, const struct level *parent,
                              const struct item *item, const char *name, struct node like,
                              bool *must_repeat)
{
    struct level level = {.path = *name ? path_in(parent->path, name) : "",
                          .depth = parent->depth + 1,
                          .is_in_git =
                              parent->is_in_git || streq(name, ".git") || streq(name, OUTSIDE_GIT),
                          .has_new_rules = parent->has_new_rules,
                          .ignores = parent->ignores};
    struct node node = item->node;

    if (level.depth > TREE_DEPTH_LIMIT)
        return skipped(item, 0);
    if (folder_open(&level.folder, parent->folder.fd, item) < 0)
        return unread(walk, parent, item);
    level.has_modules = level.is_in_git && (parent->has_modules ? !is_repository(&level.folder)
                                                                : is_modules_folder(level.path));
    if (*name && !level.is_in_git &&
        (skip_matches(walk->vault->record.skip, level.path) ||
         folder_find(&level.folder, "CACHEDIR.TAG")) &&
        is_skipped(walk, parent, level.path, item, like))
        node = skipped(item, glance(&level.folder, 1));
    else
        node.id = record_open_folder(walk, &level, node_contents(like));
    *must_repeat = level.is_in_git && was_disturbed(walk, &level);
    folder_close(&level.folder);
    return node;
}

/* `name` is the folder's in the snapshot, or "" for the root. */
static struct node record_folder(struct walk *walk, const struct level *parent, struct item *item,
                                 const char *name, struct node like)
{
    bool must_repeat = true;
    struct node node = {0};

    for (int tries = 1; must_repeat && tries <= TRIES && !walk->vault->err.message; tries++) {
        uint64_t mark = arena_mark();

        must_repeat = false;
        if (tries > 1 && !item_stat(item, parent->folder.fd))
            return (struct node){0};
        node = try_folder(walk, parent, item, name, like, &must_repeat);
        vault_release(walk->vault, mark);
    }
    return node;
}

static struct id walk_root(struct walk *walk, struct id like)
{
    struct level nowhere = {.folder.fd = AT_FDCWD, .path = ""};
    struct item item = {.node.name = walk->worktree->root};
    struct node root = {0};

    walk->intake.vault = walk->vault;
    clock_gettime(CLOCK_REALTIME, &walk->begun);
    if (item_stat(&item, AT_FDCWD) && S_ISDIR(item.node.mode))
        root = record_folder(walk, &nowhere, &item, "", (struct node){.mode = S_IFDIR, .id = like});
    if (!S_ISDIR(root.mode))
        vault_fail_errno(walk->vault, "cannot read %s", item.node.name);
    intake_finish(&walk->intake);
    return root.id;
}

struct id snapshot_take(const struct worktree *worktree, struct snapshot_options options)
{
    struct vault *vault = worktree->vault;
    struct walk walk = {.vault = vault, .worktree = worktree, .options = options};

    if (vault->err.message)
        return (struct id){0};
    walk.stamps = stamps_open(vault, worktree->dir);

    struct id root =
        walk_root(&walk, id_is_set(options.copy_of) ? options.copy_of : walk.stamps.root);
    store_flush(vault);
    stamps_save(vault, &walk.stamps, root);
    stamps_close(&walk.stamps);
    return root;
}

/* Records a folder that dbox has made itself. */
struct id snapshot_of_scratch(struct vault *vault, const char *dir)
{
    struct worktree scratch = {.vault = vault, .root = dir, .git = ".git", .own_git = ".git"};
    struct walk walk = {.vault = vault, .worktree = &scratch};
    struct id root = walk_root(&walk, (struct id){0});

    stamps_close(&walk.stamps);
    return root;
}
