/* Each version of a file is stored once, as a copy: a hard link would share what a tool rewrites.
 */
#include "work/vault.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { CHUNK = 128 << 10 };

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

/* For what is not recorded: it tells the same file or folder again under another name. */
struct id id_of_birth(const char *path)
{
    const char *birth = path && !path_is_link(path) ? path_birth(path) : NULL;

    return birth ? id_of(sha256_hex(birth)) : (struct id){0};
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

/* A blob is whole or absent, however dbox ends. */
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

/* With `to` -1, only reads. Returns the digest of what it read, or no id on failure. */
static struct id pour(int from, int to)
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

/* The file may change between the two readings, so the copy is named for the second. */
struct id blob_put_file(struct vault *vault, int fd)
{
    struct id id = pour(fd, -1);

    if (*id.hex && path_exists(blob_path(vault, id)))
        return id;
    int draft = open_draft(vault);
    id = draft < 0 ? id : pour(fd, draft);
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

/* A large file shares its blocks with the blob, where the file system can do that. */
static bool has_shared(int from, int to)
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

/* Makes a new file or symlink of that mode. */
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
    struct id copied = fd < 0 ? (struct id){0} : has_shared(from, fd) ? id : pour(from, fd);

    if (!*copied.hex || fchmod(fd, mode & 0777) < 0)
        vault_fail_errno(vault, "cannot copy %s to %s", blob_path(vault, id), to);
    else if (!streq(copied.hex, id.hex))
        vault_fail(vault, "%s is damaged", blob_path(vault, id));
    if (fd >= 0 && close(fd) < 0)
        vault_fail_errno(vault, "cannot write %s", to);
    if (from >= 0)
        close(from);
}

/* For a place that no tool can write. */
void blob_link(struct vault *vault, struct id id, const char *to)
{
    if (!vault->err.message && dir_make(path_parent(to), 0755, vault_err(vault)) == 0 &&
        link(blob_path(vault, id), to) < 0)
        blob_copy(vault, id, to, S_IFREG | 0600);
}
