/*
 * Stores each version of a file once. Its id is the one that git would give it, so a file that is
 * the same as a blob among the repository's objects, as most tracked files are, needs no copy.
 */
#include "work/vault.h"

static char chunk[128 << 10];

/* Wraps a text without copying it. The result must not be added to. */
struct buf bytes_of(const char *text)
{
    return (struct buf){(char *)text, strlen(text), 0};
}

struct id blob_name(struct buf bytes)
{
    struct digest digest = digest_for_git(false, "blob", bytes.len);

    digest_bytes(&digest, buf_text(&bytes), bytes.len);
    return digest_id(digest);
}

/* Reads a row's blob. Returns false if it does not match the row's id. */
bool blob_in_pack(const struct pack *pack, const unsigned char *row, struct buf *bytes)
{
    *bytes = pack_blob(pack, row);
    return memcmp(blob_name(*bytes).bytes, row, ID_SIZE) == 0;
}

/* Finds a good copy in dbox's own packs. A bad one is passed over, and so gets stored again. */
static bool find_own(struct vault *vault, struct id id, struct buf *bytes)
{
    FOR_EACH_PACK (pack, vault->store->packs) {
        const unsigned char *row = pack->kind == PACK_OWN ? pack_find(pack, id) : NULL;

        if (!row)
            continue;
        if (blob_in_pack(pack, row, bytes))
            return true;
        vault->store->has_damage = true;
    }
    return false;
}

static bool has_own(struct vault *vault, struct id id)
{
    return draft_find(vault, id, NULL) || find_own(vault, id, &(struct buf){0});
}

/* Always uses dbox's own packs, so that reading a tree never needs git. */
struct id blob_put(struct vault *vault, struct buf bytes)
{
    struct id id = blob_name(bytes);

    if (!vault->err.message && !has_own(vault, id)) {
        draft_write(vault, buf_text(&bytes), bytes.len);
        draft_name_blob(vault, id);
    }
    return id;
}

/* Reads `size` bytes, into the draft if there is a `vault`. Returns no id if there are fewer. */
static struct id read_through(struct vault *vault, int fd, off_t size)
{
    struct digest digest = digest_for_git(false, "blob", (uint64_t)size);

    for (off_t at = 0, got; at < size; at += got) {
        got = pread(fd, chunk,
                    size - at < (off_t)sizeof(chunk) ? (size_t)(size - at) : sizeof(chunk), at);
        if (got <= 0)
            return (struct id){0};
        digest_bytes(&digest, chunk, (size_t)got);
        if (vault)
            draft_write(vault, chunk, (size_t)got);
    }
    return digest_id(digest);
}

/* The id of an open file, or none if it cannot be read. */
struct id blob_name_file(int fd)
{
    struct stat info;

    return fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) ? (struct id){0}
                                                          : read_through(NULL, fd, info.st_size);
}

/* Stores an open file. Returns no id if it cannot be read, or with ENOSPC if there is no room. */
struct id blob_put_file(struct vault *vault, int fd)
{
    enum { TRIES = 5 }; /* a file that is being saved may shrink under a read */
    struct id id = {0};
    struct stat info;

    for (int tries = 0; !id_is_set(id) && tries < TRIES; tries++) {
        if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) ||
            !id_is_set(id = read_through(NULL, fd, info.st_size)))
            continue;
        if (packs_find(vault->store->packs, PACK_SHA1, id) || has_own(vault, id))
            return id;
        if (!packs_have_room(vault, info.st_size)) {
            errno = ENOSPC;
            return (struct id){0};
        }
        if (info.st_size <= (off_t)sizeof(chunk))
            draft_write(vault, chunk, (size_t)info.st_size);
        else /* it may have changed again, so the second read names it */
            id = read_through(vault, fd, info.st_size);
        draft_name_blob(vault, id);
    }
    errno = EIO;
    return id;
}

/* Passes a blob's bytes to `sink`. Returns false if it is missing or damaged, or the sink fails. */
static bool pour(struct vault *vault, struct id id, object_sink sink, void *user)
{
    struct store *store = vault->store;
    struct buf bytes;

    if (vault->err.message)
        return false;
    if (draft_find(vault, id, &bytes) || find_own(vault, id, &bytes))
        return sink(user, buf_text(&bytes), bytes.len);
    if (!packs_find(store->packs, PACK_SHA1, id))
        return false;
    bool is_good = object_read(vault, &store->reader, objects_store_dir(vault, PACK_SHA1),
                               id_text(id), sink, user);
    store->has_damage |= !is_good;
    return is_good;
}

static void fail_damaged(struct vault *vault, struct id id)
{
    bool is_first = !vault->err.message;

    vault_refuse(vault,
                 fmt("the stored file %s in %s is missing or damaged", id_text(id),
                     vault->store ? vault->store->dir : vault->dir),
                 (struct list){0}, "the next snapshot that sees the same file stores it again");
    vault->err.kind = is_first ? ERR_DAMAGED : vault->err.kind;
}

/* Like blob_read, but a blob that is missing or damaged is no error of the vault. */
bool blob_try_read(struct vault *vault, struct id id, struct buf *bytes)
{
    *bytes = (struct buf){0};
    if (pour(vault, id, sink_to_buf, bytes))
        return true;
    *bytes = (struct buf){0};
    return false;
}

struct buf blob_read(struct vault *vault, struct id id)
{
    struct buf bytes;

    if (!blob_try_read(vault, id, &bytes))
        fail_damaged(vault, id);
    return bytes;
}

struct outlet {
    int fd, failure;
    struct digest *digest;
};

static bool to_outlet(void *user, const void *data, size_t len)
{
    struct outlet *outlet = user;

    if (outlet->digest)
        digest_bytes(outlet->digest, data, len);
    if (outlet->fd >= 0 && !outlet->failure && write_all(outlet->fd, data, len) < 0)
        outlet->failure = errno;
    return true;
}

/* Checks a blob, and passes it to `fd` unless that is -1, and to `digest` unless that is NULL. */
void blob_pour(struct vault *vault, struct id id, int fd, struct digest *digest)
{
    struct outlet outlet = {.fd = fd, .digest = digest};

    if (!pour(vault, id, to_outlet, &outlet))
        fail_damaged(vault, id);
    if ((errno = outlet.failure))
        vault_fail_errno(vault, "cannot write a file");
}

/* Creates a regular file or a symlink from its node. */
void node_write(struct vault *vault, struct node node, const char *to)
{
    if (S_ISLNK(node.mode)) {
        struct buf target = blob_read(vault, node.id);

        if (!vault->err.message && symlink(buf_text(&target), to) < 0)
            vault_fail_errno(vault, "cannot create %s", to);
        return;
    }
    int fd = vault->err.message ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        blob_pour(vault, node.id, fd, NULL);
    if (fd < 0 || fchmod(fd, node.mode & 0777) < 0)
        vault_fail_errno(vault, "cannot create %s", to);
    if (fd >= 0 && close(fd) < 0)
        vault_fail_errno(vault, "cannot write %s", to);
}

/* Stores the good blobs of a pack that the store has not loaded. */
void blobs_salvage(struct vault *vault, const struct pack *pack)
{
    for (size_t i = 0; i < pack->count; i++) {
        struct buf bytes;

        if (blob_in_pack(pack, pack_row(pack, i), &bytes))
            blob_put(vault, bytes);
    }
}
