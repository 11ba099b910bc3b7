/* Stores each version of a file once. It is a copy, since a tool could rewrite a hard link. */
#include "work/vault.h"

enum { CHUNK = 128 << 10 };

/* Returns an empty id if `hex` is NULL or is no id. */
struct id id_of(const char *hex)
{
    struct id id = {0};

    if (hex && strspn(hex, "0123456789abcdef") >= ID_LEN)
        memcpy(id.hex, hex, ID_LEN);
    return id;
}

const char *blob_path(const struct vault *vault, struct id id)
{
    return fmt("%s/blobs/%.2s/%s", vault->dir, id.hex, id.hex + 2);
}

/* An id from the inode and birth time, to detect that an unrecorded file was renamed. */
struct id id_of_birth(const char *path)
{
    const char *birth = path && !path_is_link(path) ? path_birth(path) : NULL;

    return birth ? id_of(sha256_hex(birth)) : (struct id){0};
}

/* Wraps a text without copying it. The result must not be added to. */
struct buf bytes_of(const char *text)
{
    return (struct buf){(char *)text, strlen(text), 0};
}

struct id blob_name(struct buf bytes)
{
    struct digest digest = digest_new();

    digest_bytes(&digest, buf_text(&bytes), bytes.len);
    return id_of(digest_whole(digest));
}

static int open_draft(struct vault *vault)
{
    const char *draft = path_join(vault->scratch, "blob");

    return vault->err.message ? -1 : open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

/* Closes the draft and renames it into place, so that a crash leaves no partial blob. */
static void adopt_draft(struct vault *vault, int fd, bool is_whole, struct id id)
{
    const char *draft = path_join(vault->scratch, "blob"), *path = blob_path(vault, id);

    if (fd < 0 || close(fd) < 0 || !is_whole ||
        (rename(draft, path) < 0 &&
         (errno != ENOENT || dir_make(path_parent(path), 0700, vault_err(vault)) < 0 ||
          rename(draft, path) < 0)))
        vault_fail_errno(vault, "cannot write in %s", vault->dir);
}

struct id blob_put(struct vault *vault, struct buf bytes)
{
    struct id id = blob_name(bytes);

    if (!path_exists(blob_path(vault, id))) {
        int fd = open_draft(vault);

        adopt_draft(vault, fd, fd >= 0 && write_all(fd, bytes.data, bytes.len) == 0, id);
    }
    return id;
}

/* Copies a file, or only reads it if `to` is -1. Returns its digest, or an empty id on failure. */
static struct id copy_and_digest(int from, int to)
{
    static char chunk[CHUNK];
    struct digest digest = digest_new();
    ssize_t got;

    for (off_t at = 0; (got = pread(from, chunk, sizeof(chunk), at)) > 0; at += got) {
        digest_bytes(&digest, chunk, (size_t)got);
        if (to >= 0 && write_all(to, chunk, (size_t)got) < 0)
            break;
    }
    return got == 0 ? id_of(digest_whole(digest)) : (struct id){0};
}

/* The file may change between the two reads, so the blob is named by the digest of the second. */
struct id blob_put_file(struct vault *vault, int fd)
{
    struct id id = copy_and_digest(fd, -1);

    if (*id.hex && path_exists(blob_path(vault, id)))
        return id;
    int draft = open_draft(vault);
    id = draft < 0 ? id : copy_and_digest(fd, draft);
    adopt_draft(vault, draft, *id.hex, id);
    return id;
}

struct buf blob_read(struct vault *vault, struct id id)
{
    int fd = vault->err.message ? -1 : open(blob_path(vault, id), O_RDONLY | O_CLOEXEC);
    struct buf bytes = fd < 0 ? (struct buf){0} : read_all(fd);

    if (fd >= 0)
        close(fd);
    if (fd >= 0 && streq(blob_name(bytes).hex, id.hex))
        return bytes;
    vault_fail(vault, "%s is missing or damaged", blob_path(vault, id));
    return (struct buf){0};
}

/* Copies a large file in the kernel, which shares its blocks if it can. Returns true on success. */
static bool clone_blocks(int from, int to)
{
    struct stat info;

    if (fstat(from, &info) < 0 || info.st_size < (off_t)8 * CHUNK)
        return false;
#ifdef __linux__
    return copy_file_range(from, &(off_t){0}, to, &(off_t){0}, (size_t)info.st_size, 0) ==
           info.st_size;
#else
    (void)to;
    return false;
#endif
}

/* Creates a file or a symlink, as `mode` says, with the blob's contents. */
void blob_copy(struct vault *vault, struct id id, const char *to, mode_t mode)
{
    if (S_ISLNK(mode)) {
        struct buf target = blob_read(vault, id);

        if (!vault->err.message && symlink(buf_text(&target), to) < 0)
            vault_fail_errno(vault, "cannot create %s", to);
        return;
    }
    int from = vault->err.message ? -1 : open(blob_path(vault, id), O_RDONLY | O_CLOEXEC);
    int fd = from < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct id copied = fd < 0                   ? (struct id){0}
                       : clone_blocks(from, fd) ? id
                                                : copy_and_digest(from, fd);

    if (!*copied.hex || fchmod(fd, mode & 0777) < 0)
        vault_fail_errno(vault, "cannot copy %s to %s", blob_path(vault, id), to);
    else if (!streq(copied.hex, id.hex))
        vault_fail(vault, "%s is damaged", blob_path(vault, id));
    if (fd >= 0 && close(fd) < 0)
        vault_fail_errno(vault, "cannot write %s", to);
    if (from >= 0)
        close(from);
}

/* Hard-links the blob, or else copies it. Use it only for a place that no tool can write. */
void blob_link(struct vault *vault, struct id id, const char *to)
{
    if (!vault->err.message && dir_make(path_parent(to), 0755, vault_err(vault)) == 0 &&
        link(blob_path(vault, id), to) < 0)
        blob_copy(vault, id, to, S_IFREG | 0600);
}
