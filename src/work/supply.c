/* Gives a repository objects from the store: those that it has lost, or all for a new workspace. */
#include "work/vault.h"

/* The objects of one repository in a snapshot. */
struct holdings {
    struct vault *vault;
    struct id root;
    const char *objects;
    struct packs lists;
};

/* What is to be packed. In a partial clone, objects that came from the remote stay marked so. */
struct order {
    enum pack_kind kind;
    struct buf ids;
    bool is_promised;
    struct list files; /* ready in the scratch folder, each pack before its index */
};

static bool map_list(struct vault *vault, struct pack *list, enum pack_kind kind, struct id id)
{
    const char *path = pack_path(vault, kind, id_text(id), ".idx");

    if (!vault->err.message && !pack_map(list, kind, path))
        vault_fail(vault, "%s is missing or damaged", path);
    return !vault->err.message;
}

static bool is_held_index(const struct change *file, enum pack_kind *kind)
{
    return node_is(file->to, NODE_OBJECTS) &&
           object_file_of(file->path, kind, &(const char *){0}) == OBJECT_INDEX;
}

static struct holdings holdings_open(struct vault *vault, struct id root, const char *git_dir)
{
    struct holdings holdings = {vault, root, path_join(git_dir, "objects"), {0}};
    struct changes files = tree_list(vault, root, path_join(holdings.objects, "pack"));

    FOR_EACH_CHANGE (file, files) {
        enum pack_kind kind;
        struct pack list;

        if (is_held_index(file, &kind) && map_list(vault, &list, kind, file->to.id))
            packs_append(&holdings.lists, list);
    }
    return holdings;
}

static void holdings_close(struct holdings *holdings)
{
    FOR_EACH_PACK (list, holdings->lists)
        pack_unmap(list);
}

static bool holds_loose(const struct holdings *holdings, const char *hex)
{
    const char *path = fmt("%s/%.2s/%s", holdings->objects, hex, hex + 2);

    return node_is(tree_find(holdings->vault, holdings->root, path), NODE_OBJECTS);
}

/* Adds a line to `ids` for each object of a pack that is not held. Returns how many. */
static size_t add_lacking(const struct holdings *holdings, const struct pack *list, struct buf *ids)
{
    size_t count = 0;

    buf_str(ids, ""); /* now, so that it outlasts the releases */
    for (size_t i = 0; i < list->count; i++) {
        uint64_t mark = arena_mark();

        if (!packs_find(holdings->lists, list->kind, pack_id(list, i)) &&
            !holds_loose(holdings, pack_hex(list, i))) {
            buf_fmt(ids, "%s\n", pack_hex(list, i));
            count++;
        }
        vault_release(holdings->vault, mark);
    }
    return count;
}

static bool is_promised(struct vault *vault, struct id root, const char *index)
{
    return tree_find(vault, root, pack_beside(index, ".promisor")).mode != 0;
}

static void add_mark(struct vault *vault, struct list *files, const char *index)
{
    list_add(files, pack_beside(index, ".promisor"));
    file_write(pack_beside(index, ".promisor"), "", 0444, vault_err(vault));
}

/* Copies a whole pack of the store under its old name. Returns false if the store has none. */
static bool copy_whole(struct vault *vault, struct order *order, const struct change *index,
                       bool has_mark)
{
    const char *stored = pack_path(vault, order->kind, id_text(index->to.id), ".idx");
    const char *copy = path_join(vault_scratch(vault), path_name(index->path));

    if (!path_exists(pack_beside(stored, ".pack")) ||
        dir_make(path_parent(copy), 0700, vault_err(vault)) < 0)
        return false;
    if (has_mark)
        add_mark(vault, &order->files, copy);
    FOR_EACH_TEXT (suffix, LIST(".pack", ".idx")) {
        const char *from = pack_beside(stored, suffix), *to = pack_beside(copy, suffix);

        errno = 0;
        if (!id_is_set(checksum_copy(from, order->kind, to))) {
            vault->store->has_damage |= errno == 0;
            vault_fail(vault, "cannot copy %s: %s", from,
                       errno ? strerror(errno) : "it is damaged");
        }
        list_add(&order->files, to);
    }
    return true;
}

/* Works out which objects `to` has and `from` lacks. With `copies`, copies whole packs at once. */
static struct order find_lacking(struct vault *vault, struct id from, struct id to,
                                 const char *git_dir, bool copies)
{
    struct changes changes = tree_compare(vault, from, to, path_join(git_dir, "objects"));
    struct holdings held = holdings_open(vault, changes.len ? from : (struct id){0}, git_dir);
    struct order order = {0};

    FOR_EACH_CHANGE (change, changes) {
        enum pack_kind kind;
        const char *hex;
        struct pack list;
        enum object_file type = node_is(change->to, NODE_OBJECTS)
                                    ? object_file_of(change->path, &kind, &hex)
                                    : NO_OBJECT;

        if (type == OBJECT_LOOSE && !packs_find(held.lists, kind, id_of(hex))) {
            order.kind = kind;
            buf_fmt(&order.ids, "%s\n", hex);
        }
        if (type != OBJECT_INDEX || !map_list(vault, &list, kind, change->to.id))
            continue;
        size_t before = order.ids.len, lacking = add_lacking(&held, &list, &order.ids);
        bool has_mark = is_promised(vault, to, change->path);
        order.kind = kind;
        if (copies && 2 * lacking > list.count && copy_whole(vault, &order, change, has_mark))
            order.ids.data[order.ids.len = before] = '\0';
        else
            order.is_promised |= lacking > 0 && has_mark;
        pack_unmap(&list);
    }
    holdings_close(&held);
    return order;
}

/* True if a repository had objects in the snapshot `from` that it no longer has in `to`. */
bool objects_were_lost(struct vault *vault, struct id from, struct id to, const char *git_dir)
{
    return find_lacking(vault, to, from, git_dir, false).ids.len > 0;
}

static void pack_order(struct vault *vault, struct order *order)
{
    if (order->ids.len == 0)
        return;
    struct git_call call = {.git_dir = objects_store_dir(vault, order->kind), .input = order->ids};
    const char *index = objects_pack(vault, call);

    /* Git copies stored bytes as they are, so the result is checked by reading it. */
    if (!index || !git_try(vault, call.git_dir, LIST("verify-pack", index))) {
        vault->store->has_damage = true;
        vault_fail(vault, "some of git's objects in %s are missing or damaged, or the disk is full",
                   call.git_dir);
        return;
    }
    if (order->is_promised)
        add_mark(vault, &order->files, index);
    list_extend(&order->files, LIST(pack_beside(index, ".pack"), index));
}

/* Packs the objects that `to` has and `from` lacks. Returns files for objects/pack, in order. */
struct list objects_prepare(struct vault *vault, struct id from, struct id to, const char *git_dir)
{
    struct order order = find_lacking(vault, from, to, git_dir, true);

    pack_order(vault, &order);
    return order.files;
}

static void link_into(struct vault *vault, const char *file, const char *into)
{
    if (!vault->err.message && link(file, path_join(into, fmt("pack-%s", path_name(file)))) < 0)
        vault_fail_errno(vault, "cannot link %s", file);
}

/* Makes sure that the store has one of the project's packs whole. False if it has gone since. */
static bool keep_whole(struct vault *vault, enum pack_kind kind, const struct change *index)
{
    const char *stored = pack_path(vault, kind, id_text(index->to.id), ".pack");
    const char *draft = vault_scratch(vault);

    if (path_exists(stored))
        return true;
    if (!id_is_set(checksum_copy(worktree_file(&vault->project, pack_beside(index->path, ".pack")),
                                 kind, draft)))
        return false;
    pack_add(vault, draft, stored);
    return true;
}

/*
 * Fills the folder `into` with packs of just the objects that a repository of the project has in a
 * snapshot. Those that can be are hard links into the store, so no tool may write there.
 */
void objects_lend(struct vault *vault, struct id root, const char *git_dir, const char *into)
{
    struct changes files = tree_list(vault, root, path_join(git_dir, "objects/pack")), lent = {0};

    dir_make(into, 0755, vault_err(vault));
    FOR_EACH_CHANGE (file, files) {
        enum pack_kind kind;

        if (!is_held_index(file, &kind) || !keep_whole(vault, kind, file))
            continue;
        const char *index = pack_path(vault, kind, id_text(file->to.id), ".idx");
        link_into(vault, pack_beside(index, ".pack"), into);
        link_into(vault, index, into);
        if (is_promised(vault, root, file->path))
            add_mark(vault, &(struct list){0}, fmt("%s/pack-%s", into, path_name(index)));
        changes_add(&lent, *file);
    }
    FOR_EACH_TEXT (file,
                   objects_prepare(vault, tree_edit(vault, (struct id){0}, lent), root, git_dir))
        if (rename(file, path_join(into, path_name(file))) < 0)
            vault_fail_errno(vault, "cannot write in %s", into);
}
