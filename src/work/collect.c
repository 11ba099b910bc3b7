/* Marks all that the snapshots of a store's vaults need, and removes the rest from the store. */
#include "work/history.h"

enum { SMALL_PACK = 8 << 20 };

struct marks {
    struct vault *vault;
    struct id_map needed; /* blobs, links and git's objects. Each maps to itself */
    struct id_map lists;  /* the indexes of git's packs */
    struct id_map
        walked;     /* trees. A file may have the same bytes as one, and must not end the walk */
    bool is_unsure; /* something could not be read, so nothing may be removed */
};

static bool is_in(const struct id_map *map, struct id id)
{
    return id_is_set(id_map_get(map, id));
}

static void mark_objects(struct marks *marks, const char *path, struct node node)
{
    enum pack_kind kind;
    const char *hex;
    enum object_file type = object_file_of(path, &kind, &hex);
    struct pack list;

    if (type == OBJECT_LOOSE)
        id_map_set(&marks->needed, id_of(hex), id_of(hex));
    if (type != OBJECT_INDEX || is_in(&marks->lists, node.id))
        return;
    id_map_set(&marks->lists, node.id, node.id);
    marks->is_unsure |=
        !pack_map(&list, kind, pack_path(marks->vault, kind, id_text(node.id), ".idx"));
    for (size_t i = 0; i < list.count; i++)
        id_map_set(&marks->needed, pack_id(&list, i), pack_id(&list, i));
    pack_unmap(&list);
}

static void mark_tree(struct marks *marks, struct id id, const char *path)
{
    uint64_t mark = arena_mark();
    struct buf tree;

    if (!id_is_set(id) || is_in(&marks->walked, id))
        return;
    id_map_set(&marks->walked, id, id);
    marks->is_unsure |= !blob_try_read(marks->vault, id, &tree);
    for (struct node node; tree_next(&tree, &node);) {
        if (S_ISDIR(node.mode))
            mark_tree(marks, node.id, path_in(path, node.name));
        else if (node_is(node, NODE_OBJECTS))
            mark_objects(marks, path_in(path, node.name), node);
        else if (node_is_file(node))
            id_map_set(&marks->needed, node.id, node.id);
    }
    vault_release(marks->vault, mark);
}

static void mark_applied(struct marks *marks, const struct applied *applied)
{
    if (applied)
        mark_tree(marks, id_of(applied->base), "");
}

static void mark_worktree(struct marks *marks, const char *dir)
{
    struct worktree worktree = {.vault = marks->vault, .dir = dir};
    struct history history = history_load(&worktree);
    struct stamps stamps = stamps_open(marks->vault, dir);
    struct workspace_record workspace;
    struct recording recording;

    mark_tree(marks, stamps.root, "");
    stamps_close(&stamps);
    mark_tree(marks, id_of(file_peek(path_join(dir, "unsent"))), "");
    if (recording_load(&worktree, &recording))
        mark_tree(marks, id_of(recording.before), "");
    FOR_EACH_EVENT (event, history) {
        FOR_EACH_TEXT (root, event->spans)
            mark_tree(marks, id_of(root), "");
        mark_applied(marks, event->applied_before);
        mark_applied(marks, event->applied_after);
    }
    if (workspace_load(marks->vault, dir, &workspace)) {
        mark_tree(marks, id_of(workspace.first), "");
        mark_applied(marks, &workspace.applied);
        mark_applied(marks, workspace.offered);
    }
}

/* Whoever writes in one of these vaults holds the store's lock, so they need none of their own. */
static void mark_vaults(struct marks *marks)
{
    struct vault *vault = marks->vault;
    const char *projects = path_parent(vault->dir);

    FOR_EACH_TEXT (name, dir_names(projects)) {
        struct vault other = {.dir = path_join(projects, name)};
        const char *workspaces = path_join(other.dir, "workspaces");

        vault_record_load(&other);
        marks->is_unsure |= other.err.message != NULL;
        if (!streq(other.record.store, vault->record.store))
            continue;
        marks->is_unsure |= vault_needs_migration(other.dir);
        mark_worktree(marks, other.dir);
        FOR_EACH_TEXT (workspace, dir_names(workspaces))
            mark_worktree(marks, path_join(workspaces, workspace));
    }
}

/* True if an object is needed and no pack that stays has it. */
static bool is_wanted(const struct marks *marks, struct packs staying, const struct pack *pack,
                      size_t index)
{
    struct id id = pack_id(pack, index);

    return (is_in(&marks->needed, id) || (pack->kind == PACK_OWN && is_in(&marks->walked, id))) &&
           !packs_find(staying, pack->kind, id);
}

static int compare_larger_first(const void *a, const void *b)
{
    size_t one = ((const struct pack *)a)->count, other = ((const struct pack *)b)->count;

    return (one < other) - (one > other);
}

/* True if a pack is worth keeping as it is: a large one that is mostly needed. */
static bool stays(const struct marks *marks, struct packs staying, const struct pack *pack,
                  bool *is_all_wanted)
{
    size_t wanted = 0, all = 0;
    struct stat info = {0};

    for (size_t i = 0; i < pack->count; i++) {
        size_t weight = 1 + (pack->kind == PACK_OWN ? pack_blob(pack, pack_row(pack, i)).len : 0);

        all += weight;
        wanted += is_wanted(marks, staying, pack, i) ? weight : 0;
    }
    *is_all_wanted &= wanted == all;
    stat(pack_path(marks->vault, pack->kind, pack->name, ".pack"), &info);
    return info.st_size > SMALL_PACK && wanted >= all - all / 10;
}

/* Copies what is wanted of some packs into a new one. Returns its name if git has made it. */
static const char *repack(const struct marks *marks, struct packs staying, struct packs leaving,
                          enum pack_kind kind)
{
    struct vault *vault = marks->vault;
    struct git_call call = {0};

    FOR_EACH_PACK (pack, leaving) {
        for (size_t i = 0; i < pack->count; i++) {
            struct buf bytes;

            if (!is_wanted(marks, staying, pack, i))
                continue;
            if (kind != PACK_OWN) {
                buf_fmt(&call.input, "%s\n", pack_hex(pack, i));
            } else if (!draft_find(vault, pack_id(pack, i), NULL) &&
                       blob_in_pack(pack, pack_row(pack, i), &bytes)) {
                draft_write(vault, buf_text(&bytes), bytes.len);
                draft_name_blob(vault, pack_id(pack, i));
            }
        }
    }
    if (call.input.len == 0)
        return NULL;
    call.git_dir = objects_store_dir(vault, kind);

    const char *index = objects_pack(vault, call);
    if (!index)
        vault_fail(vault, "git cannot repack %s", call.git_dir);
    return index ? id_text(objects_keep(vault, kind, index, pack_beside(index, ".pack"))) : NULL;
}

/* Adds the files of one kind of pack that are no longer needed to `paths`. */
static void sweep_packs(const struct marks *marks, enum pack_kind kind, struct list *paths)
{
    struct vault *vault = marks->vault;
    struct packs all = {0}, staying = {0}, leaving = {0};
    struct list kept = {0};
    bool is_all_wanted = true;

    FOR_EACH_PACK (pack, vault->store->packs)
        if (pack->kind == kind)
            packs_append(&all, *pack);
    if (all.len > 1)
        qsort(all.at, all.len, sizeof(*all.at), compare_larger_first);
    FOR_EACH_PACK (pack, all)
        packs_append(stays(marks, staying, pack, &is_all_wanted) ? &staying : &leaving, *pack);
    if (leaving.len == 1 && is_all_wanted)
        packs_append(&staying, leaving.at[--leaving.len]);
    FOR_EACH_PACK (pack, staying)
        list_add(&kept, pack->name);

    struct list before = dir_names(pack_path(vault, kind, "", ""));
    const char *made = repack(marks, staying, leaving, kind);
    FOR_EACH_TEXT (file, before) {
        const char *name = text_before(file, ".");

        if (!list_has(kept, name) && !streq(name, made) &&
            !(ends_with(file, ".idx") && is_in(&marks->lists, id_of(name))))
            list_add(paths, pack_path(vault, kind, file, ""));
    }
}

void store_collect(struct vault *vault)
{
    struct marks marks = {.vault = vault};
    struct list paths = {0};

    store_flush(vault);
    mark_vaults(&marks);
    if (!marks.is_unsure && !vault->err.message) {
        for (enum pack_kind kind = 0; kind < PACK_KINDS; kind++)
            sweep_packs(&marks, kind, &paths);
        FOR_EACH_TEXT (name, dir_names(path_join(vault->store->dir, "links")))
            if (!is_in(&marks.needed, id_of(name)))
                list_add(&paths, link_path(vault, id_of(name)));
        store_replace(vault, paths, false);
    }
    id_map_free(&marks.needed);
    id_map_free(&marks.lists);
    id_map_free(&marks.walked);
}
