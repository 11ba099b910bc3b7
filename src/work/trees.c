/*
 * A folder is a blob that lists its nodes by name, each as "MODE ID NAME" and a zero byte. So two
 * snapshots share every folder in which nothing has changed.
 */
#include "work/vault.h"

void changes_add(struct changes *changes, struct change change)
{
    changes->at = array_grow(changes->at, changes->len, sizeof(change));
    changes->at[changes->len++] = change;
}

/* True for a regular file or a symlink. */
bool node_is_file(struct node node)
{
    return S_ISREG(node.mode) || S_ISLNK(node.mode);
}

/* Compares modes, and the contents of files but not of folders. */
bool nodes_are_alike(struct node a, struct node b)
{
    return a.mode == b.mode && (!node_is_file(a) || streq(a.id.hex, b.id.hex));
}

void tree_add(struct buf *tree, struct node node)
{
    char head[ID_LEN + 9];

    for (int i = 0; i < 6; i++)
        head[i] = (char)('0' + (node.mode >> 3 * (5 - i) & 7));
    memset(head + 6, ' ', ID_LEN + 2);
    memcpy(head + 7, node.id.hex, *node.id.hex ? ID_LEN : 0);
    buf_add(tree, head, ID_LEN + 8);
    buf_add(tree, node.name, strlen(node.name) + 1);
}

/* An empty id reads as an empty folder. */
struct nodes tree_read(struct vault *vault, struct id id)
{
    struct buf tree = *id.hex ? blob_read(vault, id) : (struct buf){0};
    struct nodes nodes = {0};

    for (size_t at = 0; at + ID_LEN + 8 < tree.len; at += strlen(tree.data + at) + 1) {
        const char *line = tree.data + at;
        struct node node = {line + ID_LEN + 8, (mode_t)strtoul(line, NULL, 8), {""}};

        memcpy(node.id.hex, line + 7, line[7] == ' ' ? 0 : ID_LEN);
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

static struct id contents(struct node node)
{
    return S_ISDIR(node.mode) ? node.id : (struct id){0};
}

/*
 * Like tree_read, with a cache, since paths are looked up in order. The cache is in the arena, so
 * never call this between arena_mark and arena_release.
 */
static struct nodes read_again(struct vault *vault, struct id id)
{
    static struct {
        struct id id;
        struct nodes nodes;
    } kept[256];
    size_t place = strtoul((char[]){id.hex[0], id.hex[1], '\0'}, NULL, 16);

    if (!streq(kept[place].id.hex, id.hex)) {
        kept[place].id = id;
        kept[place].nodes = tree_read(vault, id);
    }
    return kept[place].nodes;
}

/* Looks up a path in a snapshot. Everything below an unrecorded folder is unrecorded too. */
struct node tree_find(struct vault *vault, struct id root, const char *path)
{
    struct node node = {.mode = S_IFDIR, .id = root};

    FOR_EACH_TEXT (name, list_split(path, "/"))
        if (node.mode != UNRECORDED)
            node = nodes_find(read_again(vault, contents(node)), name);
    return node;
}

static void compare(struct vault *vault, struct id from, struct id to, const char *prefix,
                    struct changes *changes)
{
    if (streq(from.hex, to.hex))
        return;
    struct nodes old = tree_read(vault, from), new = tree_read(vault, to);
    for (size_t i = 0, j = 0; i < old.len || j < new.len;) {
        int order = i == old.len ? 1 : j == new.len ? -1 : strcmp(old.at[i].name, new.at[j].name);
        struct change change = {.from = order <= 0 ? old.at[i++] : (struct node){0},
                                .to = order >= 0 ? new.at[j++] : (struct node){0}};
        const char *name = order <= 0 ? change.from.name : change.to.name;

        if (change.to.mode == UNRECORDED || (change.from.mode == UNRECORDED && !change.to.mode) ||
            (change.from.mode == change.to.mode && streq(change.from.id.hex, change.to.id.hex)))
            continue;
        change.path = *prefix ? fmt("%s/%s", prefix, name) : name;
        if (!nodes_are_alike(change.from, change.to))
            changes_add(changes, change);
        compare(vault, contents(change.from), contents(change.to), change.path, changes);
    }
}

/* Lists the differences between two trees. A folder comes before its contents. */
struct changes tree_compare(struct vault *vault, struct id from, struct id to, const char *prefix)
{
    struct changes changes = {0};

    compare(vault, from, to, prefix, &changes);
    return changes;
}

/* Lists everything below `path`, as changes that create it. */
struct changes tree_list(struct vault *vault, struct id root, const char *path)
{
    return tree_compare(vault, (struct id){0}, contents(tree_find(vault, root, path)), path);
}

static void find_unrecorded(struct vault *vault, struct id id, const char *prefix,
                            struct changes *found)
{
    struct nodes nodes = tree_read(vault, id);

    for (const struct node *node = nodes.at; node && node != nodes.at + nodes.len; node++) {
        if (node->mode != UNRECORDED && !S_ISDIR(node->mode))
            continue;
        const char *path = *prefix ? fmt("%s/%s", prefix, node->name) : node->name;
        if (node->mode == UNRECORDED)
            changes_add(found, (struct change){.path = path, .to = *node});
        else
            find_unrecorded(vault, node->id, path, found);
    }
}

struct changes tree_unrecorded(struct vault *vault, struct id id)
{
    struct changes found = {0};

    find_unrecorded(vault, id, "", &found);
    return found;
}
