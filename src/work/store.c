/*
 * The store's folder: what is in it, whether that is still sound, and when it reaches the disk.
 *
 *   blobs/NAME.pack                         dbox's own packs: see packs.c
 *   sha1/, sha256/                          bare repositories, with git's objects: see objects.c
 *   links/ID                                see links.c
 *   manifest                                the epoch, and then the files that should be there
 */
#include "work/vault.h"

/* Lists the names in the folder of one kind of pack that have this suffix, without it. */
static struct list names_with(const struct vault *vault, enum pack_kind kind, const char *suffix)
{
    struct list names = {0};

    FOR_EACH_TEXT (name, dir_names(pack_path(vault, kind, "", "")))
        if (ends_with(name, suffix))
            list_add(&names, text_copy(name, strlen(name) - strlen(suffix)));
    return names;
}

/* Lists every pack and index, relative to the store. */
static struct list files_in(const char *dir)
{
    struct list files = {0};

    for (enum pack_kind kind = 0; kind < PACK_KINDS; kind++)
        FOR_EACH_TEXT (name, dir_names(path_join(dir, pack_dirs[kind])))
            list_add(&files, path_join(pack_dirs[kind], name));
    return files;
}

static void write_manifest(struct vault *vault, struct list leaving)
{
    const struct store *store = vault->store;
    struct list lines = LIST(fmt("%ju", (uintmax_t)store->epoch));

    FOR_EACH_TEXT (file, files_in(store->dir))
        if (!list_has(leaving, path_join(store->dir, file)))
            list_add(&lines, file);
    if (!vault->err.message)
        file_replace(path_join(store->dir, "manifest"), list_join(lines, "\n"), &vault->err);
}

/* Makes sure that all that was stored so far outlasts a power cut. Call it before naming any. */
void store_flush(struct vault *vault)
{
    struct store *store = vault->store;

    draft_finish(vault);
    if (vault->err.message || !store->is_unflushed)
        return;
    FOR_EACH_TEXT (dir, LIST(pack_dirs[0], pack_dirs[1], pack_dirs[2], "links"))
        if (path_flush(path_join(store->dir, dir), false) < 0 && errno != ENOENT)
            vault_fail_errno(vault, "cannot write in %s", store->dir);
    write_manifest(vault, (struct list){0});
    store->is_unflushed = false;
}

static void begin_epoch(struct vault *vault)
{
    vault->store->epoch = strtoull(random_hex(), NULL, 16);
}

/* Removes files of the store, once what has been stored in their place is on the disk. */
void store_replace(struct vault *vault, struct list paths, bool has_lost)
{
    store_flush(vault);
    if (has_lost)
        begin_epoch(vault);
    write_manifest(vault, paths);
    if (!vault->err.message && path_flush(path_join(vault->store->dir, "manifest"), true) == 0 &&
        path_flush(vault->store->dir, true) == 0)
        FOR_EACH_TEXT (path, paths)
            unlink(path);
}

/* Checks the files of one of git's packs. An index may be there alone, as a list of objects. */
static bool is_sound_for_git(enum pack_kind kind, const char *index, const char *pack)
{
    return id_is_set(checksum_copy(index, kind, NULL)) &&
           (!path_exists(pack) || id_is_set(checksum_copy(pack, kind, NULL)));
}

static bool is_sound_own(const char *path)
{
    struct pack pack;
    bool is_sound = pack_map(&pack, PACK_OWN, path);

    for (size_t i = 0; is_sound && i < pack.count; i++)
        is_sound = blob_in_pack(&pack, pack_row(&pack, i), &(struct buf){0});
    pack_unmap(&pack);
    return is_sound;
}

/* Stores what is still good in a damaged pack anew, and removes the pack. */
static void salvage(struct vault *vault, enum pack_kind kind, const char *name)
{
    const char *index = pack_path(vault, kind, name, ".idx"),
               *path = pack_path(vault, kind, name, ".pack");
    struct intake intake = {.vault = vault};
    struct pack pack;

    if (kind == PACK_OWN && pack_map(&pack, kind, path)) {
        blobs_salvage(vault, &pack);
        pack_unmap(&pack);
    } else if (kind != PACK_OWN && path_exists(path)) {
        intake_salvage(&intake, kind, index, path);
        intake_finish(&intake);
    }
    store_replace(vault, LIST(index, path), true);
}

/* Loads the packs. Those that may be damaged, or with `checks_all` every one, are read first. */
static void load_packs(struct vault *vault, bool checks_all)
{
    for (enum pack_kind kind = 0; kind < PACK_KINDS; kind++) {
        struct list damaged = {0};

        FOR_EACH_TEXT (name, names_with(vault, kind, kind == PACK_OWN ? ".pack" : ".idx")) {
            const char *pack = pack_path(vault, kind, name, ".pack");
            const char *index = kind == PACK_OWN ? pack : pack_path(vault, kind, name, ".idx");
            bool has_pack = path_exists(pack);

            if (checks_all || !pack_is_marked_sound(index) ||
                (has_pack && !pack_is_marked_sound(pack))) {
                if (kind == PACK_OWN ? !is_sound_own(pack) : !is_sound_for_git(kind, index, pack)) {
                    list_add(&damaged, name);
                    continue;
                }
                pack_mark_sound(vault, index);
                pack_mark_sound(vault, has_pack ? pack : index);
            }
            if (has_pack)
                pack_load(vault, kind, name);
        }
        FOR_EACH_TEXT (name, damaged)
            salvage(vault, kind, name);
    }
}

/* Locks the store, and mends it if a file of it is missing or damaged. */
void store_open(struct vault *vault)
{
    struct store *store = vault->store = NEW(struct store);

    store->dir = fmt("%s/stores/%s", vault->host->state, vault->record.store);
    store->packs.at = NEW(struct pack); /* now, so that no arena_release takes it */
    if ((store->lock = vault_lock(vault, store->dir)) < 0)
        return;

    const char *manifest = file_peek(path_join(store->dir, "manifest"));
    struct list lines = list_lines(manifest ? manifest : ""), files = files_in(store->dir);
    bool is_whole = manifest && lines.len > 0;
    list_sort_unique(&files);
    for (size_t i = 1; i < lines.len; i++)
        is_whole &= list_sorted_has(files, lines.at[i]);
    store->epoch = is_whole ? strtoull(manifest, NULL, 10) : 0;
    if (!is_whole) {
        begin_epoch(vault);
        write_manifest(vault, (struct list){0});
    }
    load_packs(vault, false);
}

/* Gives another store all that this one has, by hard links. */
void store_import(struct vault *vault, const char *into)
{
    const char *from = vault->store->dir;
    struct list files = files_in(from);

    FOR_EACH_TEXT (name, dir_names(path_join(from, "links")))
        list_add(&files, path_join("links", name));
    FOR_EACH_TEXT (file, files)
        if (dir_make(path_parent(path_join(into, file)), 0700, vault_err(vault)) == 0 &&
            link(path_join(from, file), path_join(into, file)) < 0 && errno != EEXIST)
            vault_fail_errno(vault, "cannot write in %s", into);
    disk_flush(into);
}

static void unload_packs(struct vault *vault)
{
    struct store *store = vault->store;

    git_pipe_close(&store->reader);
    FOR_EACH_PACK (pack, store->packs)
        pack_unmap(pack);
    store->packs.len = 0;
}

/* What was not flushed is dropped. If a read found damage, the whole store is checked first. */
void store_close(struct vault *vault)
{
    struct store *store = vault->store;
    struct err first = vault->err;

    if (!store)
        return;
    vault_fail(vault, "closed"); /* makes draft_finish throw the draft away */
    draft_finish(vault);
    vault->err = (struct err){0};
    unload_packs(vault);
    if (store->has_damage) {
        load_packs(vault, true);
        store_replace(vault, (struct list){0}, true);
        unload_packs(vault);
    }
    vault->err = first;
    if (store->lock >= 0) {
        unlink(path_join(store->dir, "doing"));
        close(store->lock);
    }
    vault->store = NULL;
}
