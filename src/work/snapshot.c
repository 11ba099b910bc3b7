/* Walks a worktree into a snapshot, in an order that gives a sound one while git is at work. */
#include "work/snapshot.h"

enum { TRIES = 5 };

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
        node = hold_nothing(item, 0);
    else if (S_ISFIFO(item->node.mode))
        node = item->node;
    else if (S_ISDIR(item->node.mode))
        node = record_folder(walk, level, item, name, like);
    else
        node = hold_file(walk, level, item, like);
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
        return hold_nothing(item, 0);
    if (folder_open(&level.folder, parent->folder.fd, item) < 0)
        return hold_unread(walk, parent, item);
    level.has_modules = level.is_in_git && (parent->has_modules ? !is_repository(&level.folder)
                                                                : is_modules_folder(level.path));
    if (*name && !level.is_in_git &&
        (skip_matches(walk->vault->record.skip, level.path) ||
         folder_find(&level.folder, "CACHEDIR.TAG")) &&
        walk_skips(walk, parent, level.path, item, like))
        node = hold_nothing(item, folder_glance(&level.folder, 1));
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
