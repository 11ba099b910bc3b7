/*
 * Writes and maps packs. One of dbox's own has its blobs' bytes one after another, then a row for
 * each blob in the order of their ids, and last the number of rows. A snapshot adds one pack, so it
 * needs one flush however many files have changed. Numbers have six bytes, the highest first.
 *
 * A file gets a fixed mtime once it is on the disk. Any other mtime means that it may be partial
 * or has been written to, and so damage is found without reading every file.
 */
#include "work/vault.h"

enum { NUMBER_SIZE = 6, DRAFT_ROWS = 1 << 16, DRAFT_BYTES = 256 << 20 };
enum { INDEX_HEAD = 8 + 256 * 4 }; /* of git's index, up to its ids: see `git help format-pack` */

enum { SOUND_MTIME = 1000000000, ROOM_MARGIN = 1 << 20 };

const char *const pack_dirs[PACK_KINDS] = {"blobs", "sha1/objects/pack", "sha256/objects/pack"};

struct row {
    struct id id;
    unsigned char offset[NUMBER_SIZE], size[NUMBER_SIZE];
};

struct draft_pack {
    FILE *file;
    uint64_t named, written; /* the end of the last blob that has a row, and of the file */
    size_t count;
    struct row rows[DRAFT_ROWS]; /* a hash table, which is at most half full */
};

static uint64_t number_get(const unsigned char *bytes, size_t size)
{
    uint64_t number = 0;

    while (size-- > 0)
        number = number << 8 | *bytes++;
    return number;
}

static void number_put(unsigned char bytes[NUMBER_SIZE], uint64_t number)
{
    for (int i = NUMBER_SIZE; i-- > 0; number >>= 8)
        bytes[i] = number & 255;
}

/* Sets where the ids are. Returns false if the file is too short for them. */
static bool find_ids(struct pack *pack)
{
    if (pack->kind == PACK_OWN) {
        pack->stride = sizeof(struct row);
        pack->count = number_get(pack->map + pack->size - NUMBER_SIZE, NUMBER_SIZE);
        if (pack->count > (pack->size - NUMBER_SIZE) / pack->stride)
            return false;
        pack->ids = pack->map + pack->size - NUMBER_SIZE - pack->count * pack->stride;
        return pack->count > 0;
    }
    if (pack->size < INDEX_HEAD || memcmp(pack->map, "\377tOc\0\0\0\2", 8) != 0)
        return false;
    pack->stride = pack->kind == PACK_SHA1 ? SHA1_DIGEST_SIZE : SHA256_DIGEST_SIZE;
    pack->count = number_get(pack->map + INDEX_HEAD - 4, 4);
    pack->ids = pack->map + INDEX_HEAD;
    return pack->count + 2 <= (pack->size - INDEX_HEAD) / pack->stride;
}

/* Maps one of dbox's packs or one of git's indexes. Returns false if it is not that. */
bool pack_map(struct pack *pack, enum pack_kind kind, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;

    *pack = (struct pack){.kind = kind};
    if (fd < 0)
        return false;
    void *map = fstat(fd, &info) < 0 || info.st_size < NUMBER_SIZE
                    ? MAP_FAILED
                    : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (map == MAP_FAILED)
        return false;
    pack->map = map;
    pack->size = (size_t)info.st_size;
    if (!find_ids(pack))
        pack_unmap(pack);
    return pack->map != NULL;
}

void pack_unmap(struct pack *pack)
{
    if (pack->map)
        munmap((void *)pack->map, pack->size);
    *pack = (struct pack){0};
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, ID_SIZE);
}

/* Returns the row of an id, or NULL. For SHA-256, the id is the start of the object's. */
const unsigned char *pack_find(const struct pack *pack, struct id id)
{
    return bsearch(id.bytes, pack->ids, pack->count, pack->stride, compare_ids);
}

void packs_append(struct packs *packs, struct pack pack)
{
    packs->at = array_grow(packs->at, packs->len, sizeof(pack));
    packs->at[packs->len++] = pack;
}

const struct pack *packs_find(struct packs packs, enum pack_kind kind, struct id id)
{
    FOR_EACH_PACK (pack, packs)
        if (pack->kind == kind && pack_find(pack, id))
            return pack;
    return NULL;
}

/* A row begins with its id. */
const unsigned char *pack_row(const struct pack *pack, size_t index)
{
    return pack->ids + index * pack->stride;
}

struct id pack_id(const struct pack *pack, size_t index)
{
    struct id id;

    memcpy(id.bytes, pack_row(pack, index), ID_SIZE);
    return id;
}

/* The whole id of an object in one of git's packs. */
const char *pack_hex(const struct pack *pack, size_t index)
{
    return hex_of(pack_row(pack, index), pack->stride);
}

/* A blob's bytes where they are mapped, so they do not end in a zero. A damaged row gives none. */
struct buf pack_blob(const struct pack *pack, const unsigned char *row)
{
    uint64_t offset = number_get(row + offsetof(struct row, offset), NUMBER_SIZE);
    uint64_t size = number_get(row + offsetof(struct row, size), NUMBER_SIZE);

    return offset + size > pack->size ? (struct buf){0}
                                      : (struct buf){(char *)pack->map + offset, size, 0};
}

const char *pack_path(const struct vault *vault, enum pack_kind kind, const char *name,
                      const char *suffix)
{
    return fmt("%s/%s/%s%s", vault->store->dir, pack_dirs[kind], name, suffix);
}

void pack_mark_sound(struct vault *vault, const char *path)
{
    const struct timespec sound = {.tv_sec = SOUND_MTIME};

    if (path_flush(path, false) < 0)
        vault_fail_errno(vault, "cannot write %s", path);
    else
        utimensat(AT_FDCWD, path, (struct timespec[]){sound, sound}, 0);
}

bool pack_is_marked_sound(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && info.st_mtim.tv_sec == SOUND_MTIME;
}

/* Flushes a finished file, and moves it into the store. A workspace's container may read it. */
void pack_add(struct vault *vault, const char *draft, const char *path)
{
    if (vault->err.message || dir_make(path_parent(path), 0700, &vault->err) < 0)
        return;
    chmod(draft, 0644);
    pack_mark_sound(vault, draft);
    if (!vault->err.message && rename(draft, path) < 0)
        vault_fail_errno(vault, "cannot write %s", path);
    vault->store->is_unflushed = true;
}

void pack_load(struct vault *vault, enum pack_kind kind, const char *name)
{
    struct packs *packs = &vault->store->packs;
    struct pack pack;

    FOR_EACH_PACK (known, *packs)
        if (streq(known->name, name))
            return;
    if (!pack_map(&pack, kind, pack_path(vault, kind, name, kind == PACK_OWN ? ".pack" : ".idx")))
        return;
    snprintf(pack.name, sizeof(pack.name), "%s", name);
    packs_append(packs, pack);
}

/* Counts `size` against the free space, and returns false if that would leave none. */
bool packs_have_room(struct vault *vault, int64_t size)
{
    struct store *store = vault->store;

    if (store->room - size < ROOM_MARGIN)
        store->room = disk_room(store->dir);
    if (store->room - size < ROOM_MARGIN)
        return false;
    store->room -= size;
    store->copied += size;
    return true;
}

/* Returns the draft's row for an id, or the free one where it would go. */
static struct row *probe(struct draft_pack *draft, struct id id)
{
    size_t place = number_get(id.bytes, 2);

    while (id_is_set(draft->rows[place].id) && !ids_match(draft->rows[place].id, id))
        place = (place + 1) % DRAFT_ROWS;
    return &draft->rows[place];
}

/* True if the draft has the blob. Unless `bytes` is NULL, reads it. */
bool draft_find(struct vault *vault, struct id id, struct buf *bytes)
{
    struct draft_pack *draft = vault->store->draft;
    const struct row *row = draft ? probe(draft, id) : NULL;

    if (!row || !id_is_set(row->id))
        return false;
    if (!bytes)
        return true;
    size_t size = number_get(row->size, NUMBER_SIZE);
    *bytes = (struct buf){arena_alloc(size + 1), size, size + 1};
    if (fflush(draft->file) != 0 || pread(fileno(draft->file), bytes->data, size,
                                          (off_t)number_get(row->offset, NUMBER_SIZE)) < 0)
        vault_fail_errno(vault, "cannot write in %s", vault->dir);
    return true;
}

/* Adds bytes to the blob that is being written. draft_name_blob ends it. */
void draft_write(struct vault *vault, const void *data, size_t len)
{
    struct draft_pack *draft = vault->store->draft;

    if (vault->err.message)
        return;
    if (!draft) {
        if (!(draft = vault->store->draft = calloc(1, sizeof(*draft))))
            abort();
        draft->file = fopen(path_join(vault->scratch, "pack"), "w+e");
    }
    if (!draft->file || fwrite(data, 1, len, draft->file) != len)
        vault_fail_errno(vault, "cannot write in %s", vault->dir);
    draft->written += len;
}

/* With no id, the bytes stay in the pack under no name. */
void draft_name_blob(struct vault *vault, struct id id)
{
    draft_write(vault, "", 0);
    if (vault->err.message)
        return;

    struct draft_pack *draft = vault->store->draft;
    struct row *row = probe(draft, id);
    if (id_is_set(id) && !id_is_set(row->id)) {
        row->id = id;
        number_put(row->offset, draft->named);
        number_put(row->size, draft->written - draft->named);
        draft->count++;
    }
    draft->named = draft->written;
    if (draft->count == DRAFT_ROWS / 2 || draft->written > DRAFT_BYTES)
        draft_finish(vault);
}

static void write_rows(struct vault *vault, struct draft_pack *draft)
{
    unsigned char count[NUMBER_SIZE];
    size_t len = 0;

    for (size_t i = 0; len < draft->count; i++)
        if (id_is_set(draft->rows[i].id))
            draft->rows[len++] = draft->rows[i];
    qsort(draft->rows, len, sizeof(struct row), compare_ids);
    number_put(count, len);
    draft_write(vault, draft->rows, len * sizeof(struct row));
    draft_write(vault, count, sizeof(count));
}

/* Makes the draft a pack of the store. After an error, throws it away. */
void draft_finish(struct vault *vault)
{
    struct draft_pack *draft = vault->store ? vault->store->draft : NULL;

    if (!draft)
        return;
    const char *name = random_hex();
    write_rows(vault, draft);
    if (draft->file && fclose(draft->file) != 0)
        vault_fail_errno(vault, "cannot write in %s", vault->dir);
    if (draft->count > 0 && !vault->err.message) {
        pack_add(vault, path_join(vault->scratch, "pack"),
                 pack_path(vault, PACK_OWN, name, ".pack"));
        pack_load(vault, PACK_OWN, name);
    }
    free(draft);
    vault->store->draft = NULL;
}
