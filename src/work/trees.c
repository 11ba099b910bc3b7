/* Reads, compares and edits snapshots. Two of them share every folder in which nothing differs. */
#include "work/vault.h"

bool node_is(struct node node, mode_t type)
{
    return (node.mode & S_IFMT) == type;
}

/* True for a symlink, and for a regular file however it is held. */
bool node_is_file(struct node node)
{
    return S_ISREG(node.mode) || S_ISLNK(node.mode) || node_is(node, NODE_LINKED);
}

/* Compares modes, and the contents of all but folders. */
bool nodes_are_alike(struct node a, struct node b)
{
    return a.mode == b.mode && (!a.mode || S_ISDIR(a.mode) || ids_match(a.id, b.id) ||
                                (node_is(a, NODE_LINKED) && links_are_alike(a.id, b.id)));
}

/* Compares the contents of folders too. */
bool nodes_are_same(struct node a, struct node b)
{
    return nodes_are_alike(a, b) && ids_match(node_contents(a), node_contents(b));
}

struct id node_contents(struct node node)
{
    return S_ISDIR(node.mode) ? node.id : (struct id){0};
}

/* Joins paths of a snapshot, whose root is "". */
const char *path_in(const char *folder, const char *name)
{
    return *folder ? path_join(folder, name) : name;
}

void changes_add(struct changes *changes, struct change change)
{
    changes->at = array_grow(changes->at, changes->len, sizeof(change));
    changes->at[changes->len++] = change;
}

struct nodes nodes_parse(struct buf tree)
{
    struct nodes nodes = {0};

    for (struct node node; tree_next(&tree, &node);) {
        nodes.at = array_grow(nodes.at, nodes.len, sizeof(node));
        nodes.at[nodes.len++] = node;
    }
    return nodes;
}

static int compare_name(const void *name, const void *node)
{
    return strcmp(name, ((const struct node *)node)->name);
}

struct node nodes_find(struct nodes nodes, const char *name)
{
    const struct node *found =
        nodes.len ? bsearch(name, nodes.at, nodes.len, sizeof(*nodes.at), compare_name) : NULL;

    return found ? *found : (struct node){.name = name};
}

struct nodes tree_read(struct vault *vault, struct id id)
{
    return nodes_parse(id_is_set(id) ? blob_read(vault, id) : (struct buf){0});
}

struct id tree_put(struct vault *vault, struct buf tree)
{
    return tree.len > 0 ? blob_put(vault, tree) : (struct id){0};
}

/*
 * Like tree_read, with a cache, since paths are most often looked up in order. The nodes are valid
 * until the next call.
 */
static struct nodes read_again(struct vault *vault, struct id id)
{
    static struct {
        struct id id;
        char *bytes;
        struct nodes nodes;
    } kept[256];
    size_t place = id.bytes[0];

    if (ids_match(kept[place].id, id))
        return kept[place].nodes;
    uint64_t mark = arena_mark();
    struct buf tree = id_is_set(id) ? blob_read(vault, id) : (struct buf){0};
    if (tree.len == 0)
        return (struct nodes){0};

    char *bytes = kept[place].bytes = realloc(kept[place].bytes, tree.len);
    if (!bytes)
        abort();
    struct nodes nodes = nodes_parse((struct buf){memcpy(bytes, tree.data, tree.len), tree.len, 0});
    size_t size = nodes.len * sizeof(*nodes.at);
    if (!nodes.at || !(kept[place].nodes.at = realloc(kept[place].nodes.at, size)))
        abort();
    memcpy(kept[place].nodes.at, nodes.at, size);
    kept[place].nodes.len = nodes.len;
    kept[place].id = id;
    vault_release(vault, mark);
    return kept[place].nodes;
}

/* Looks up a path in a snapshot. */
struct node tree_find(struct vault *vault, struct id root, const char *path)
{
    struct node node = {.mode = S_IFDIR | 0700, .id = root};
    char name[PATH_MAX];

    for (const char *rest = path; *rest && node.mode; rest += strspn(rest, "/")) {
        int len = (int)strcspn(rest, "/");

        snprintf(name, sizeof(name), "%.*s", len, rest);
        node = nodes_find(read_again(vault, node_contents(node)), name);
        rest += len;
    }
    node.name = path_name(path);
    return node;
}

/* What one side skips is not known, and so nothing below it counts as a change. */
static void compare(struct vault *vault, struct id from, struct id to, const char *path,
                    struct changes *changes)
{
    if (ids_match(from, to))
        return;
    struct nodes old = tree_read(vault, from), new = tree_read(vault, to);
    for (size_t i = 0, j = 0; i < old.len || j < new.len;) {
        int order = i == old.len ? 1 : j == new.len ? -1 : strcmp(old.at[i].name, new.at[j].name);
        struct change change = {.from = order <= 0 ? old.at[i++] : (struct node){0},
                                .to = order >= 0 ? new.at[j++] : (struct node){0}};

        if (nodes_are_same(change.from, change.to))
            continue;
        change.path = path_in(path, order <= 0 ? change.from.name : change.to.name);
        if (!nodes_are_alike(change.from, change.to))
            changes_add(changes, change);
        if (!node_is(change.from, NODE_SKIPPED) && !node_is(change.to, NODE_SKIPPED))
            compare(vault, node_contents(change.from), node_contents(change.to), change.path,
                    changes);
    }
    arena_resize(old.at, 0);
    arena_resize(new.at, 0);
}

/* Lists how two snapshots differ below `path`. A folder comes before its contents. */
struct changes tree_compare(struct vault *vault, struct id from, struct id to, const char *path)
{
    struct changes changes = {0};

    compare(vault, node_contents(tree_find(vault, from, path)),
            node_contents(tree_find(vault, to, path)), path, &changes);
    return changes;
}

/*
 * Lists what `pick` returns for the changes between two snapshots, each text once. The changes take
 * no memory afterwards, which counts when a whole project differs.
 */
struct list tree_pick(struct vault *vault, struct id from, struct id to,
                      const char *(*pick)(const struct change *change))
{
    struct buf texts = {0};

    buf_add(&texts, "", 0); /* it must be older than the mark */

    uint64_t mark = arena_mark();
    struct changes changes = tree_compare(vault, from, to, "");
    FOR_EACH_CHANGE (change, changes) {
        const char *text = pick(change);

        if (text)
            buf_add(&texts, text, strlen(text) + 1);
    }
    vault_release(vault, mark);

    struct list picked = records_of(texts);
    list_sort_unique(&picked);
    return picked;
}

/* Lists everything below `path`, as changes that create it. */
struct changes tree_list(struct vault *vault, struct id root, const char *path)
{
    return tree_compare(vault, (struct id){0}, root, path);
}

/* Sorts paths as a walk meets them, which is with a slash before every other character. */
static int compare_paths(const void *a, const void *b)
{
    const unsigned char *one = (const unsigned char *)((const struct change *)a)->path;
    const unsigned char *other = (const unsigned char *)((const struct change *)b)->path;

    while (*one && *one == *other)
        one++, other++;
    return (*one == '/' ? 1 : 2 * *one) - (*other == '/' ? 1 : 2 * *other);
}

/* Edits one folder. The first `skip` bytes of each path lead to it. */
static struct id edit(struct vault *vault, struct node folder, struct changes edits, size_t skip)
{
    struct nodes old = tree_read(vault, node_contents(folder));
    struct buf tree = {0};
    size_t kept = 0;

    for (size_t i = 0, end; i < edits.len; i = end) {
        const char *rest = edits.at[i].path + skip, *name = text_before(rest, "/");
        struct node node = nodes_find(old, name);

        for (; i < edits.len && streq(edits.at[i].path + skip, name); i++)
            node = edits.at[i].to;
        for (end = i; end < edits.len && path_below(name, edits.at[end].path + skip);)
            end++;
        if (end > i) {
            struct node inner = S_ISDIR(node.mode) ? node : (struct node){.mode = folder.mode};

            inner.id = edit(vault, inner, (struct changes){edits.at + i, end - i},
                            skip + strlen(name) + 1);
            node = S_ISDIR(node.mode) || id_is_set(inner.id) ? inner : node;
        }
        for (; kept < old.len && strcmp(old.at[kept].name, name) <= 0; kept++)
            if (!streq(old.at[kept].name, name))
                tree_add(&tree, old.at[kept]);
        node.name = name;
        tree_add(&tree, node);
    }
    while (kept < old.len)
        tree_add(&tree, old.at[kept++]);
    return tree_put(vault, tree);
}

/* Returns a snapshot in which each path has its `to`. Folders are made where they are needed. */
struct id tree_edit(struct vault *vault, struct id root, struct changes edits)
{
    if (edits.len == 0)
        return root;
    qsort(edits.at, edits.len, sizeof(*edits.at), compare_paths);
    return edit(vault, (struct node){.mode = S_IFDIR | (0777 & ~file_umask()), .id = root}, edits,
                0);
}

/* Returns `root` with those paths as the snapshot `from` has them. */
struct id tree_graft(struct vault *vault, struct id root, struct id from, struct list paths)
{
    struct changes edits = {0};

    FOR_EACH_TEXT (path, paths) {
        if (!*path)
            return from;
        changes_add(&edits, (struct change){.path = path, .to = tree_find(vault, from, path)});
    }
    return tree_edit(vault, root, edits);
}

/* Writes a tree's folders and regular files into a folder of the scratch. */
void tree_write(struct vault *vault, struct id root, const char *dir)
{
    struct changes all = tree_list(vault, root, "");

    FOR_EACH_CHANGE (change, all) {
        const char *to = path_join(dir, change->path);

        unlink(to);
        if (S_ISDIR(change->to.mode))
            dir_make(to, 0700, vault_err(vault));
        else if (S_ISREG(change->to.mode))
            node_write(vault, (struct node){.mode = S_IFREG | 0600, .id = change->to.id}, to);
    }
}
