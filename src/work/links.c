/*
 * Holds a large file by a reflink or else by a hard link, without reading it. A hard link survives
 * the file's deletion, but not a write in place, so the id must tell whether there was one. Its
 * first half is a digest of the size, the mtime and the first bytes; its second, of the path.
 */
#include "work/vault.h"

enum { HALF = ID_SIZE / 2, SAMPLE = 4096 };

static struct id name_of_path(const char *file)
{
    return blob_name(bytes_of(file));
}

/* The id for an open file, which is at `file`. */
struct id link_name(int fd, const char *file)
{
    struct digest digest = digest_new();
    char sample[SAMPLE];
    struct stat info;
    ssize_t got = fstat(fd, &info) < 0 ? -1 : pread(fd, sample, sizeof(sample), 0);

    if (got < 0)
        return (struct id){0};
    digest_text(&digest, fmt("%jd %jd.%ld", (intmax_t)info.st_size, (intmax_t)info.st_mtim.tv_sec,
                             info.st_mtim.tv_nsec));
    digest_bytes(&digest, sample, (size_t)got);

    struct id id = name_of_path(file);
    memcpy(id.bytes, digest_id(digest).bytes, HALF);
    return id;
}

/* True if they are the same version of a file, wherever each was found. */
bool links_are_alike(struct id a, struct id b)
{
    return memcmp(a.bytes, b.bytes, HALF) == 0;
}

const char *link_path(const struct vault *vault, struct id id)
{
    return fmt("%s/links/%s", vault->store->dir, id_text(id));
}

/* False if the file that was linked has been written to since, or the link is gone. */
bool link_is_intact(const struct vault *vault, struct id id)
{
    struct item item = {.node.name = link_path(vault, id)};
    int fd = item_stat(&item, AT_FDCWD) ? item_open(&item, AT_FDCWD) : -1;

    if (fd < 0)
        return false;
    bool is_intact = links_are_alike(link_name(fd, ""), id);
    item_close(&item, fd);
    return is_intact;
}

/* Returns false if the file system allows neither kind of link, as from another disk. */
bool link_hold(struct vault *vault, int fd, const char *file, struct id id)
{
    const char *path = link_path(vault, id);
    struct stat opened, linked;

    if (link_is_intact(vault, id))
        return true;
    unlink(path);
    if (fstat(fd, &opened) < 0 || dir_make(path_parent(path), 0700, vault_err(vault)) < 0)
        return false;
    vault->store->is_unflushed = true;
    if (file_clone(fd, &opened, path, false) == 0)
        return path_flush(path, false) == 0;
    /* The link goes by the path, which a tool may have led elsewhere since the file was opened. */
    if (linkat(AT_FDCWD, file, AT_FDCWD, path, 0) == 0 && lstat(path, &linked) == 0 &&
        linked.st_ino == opened.st_ino)
        return true;
    unlink(path);
    return false;
}

/*
 * Creates `to`, which is about to become `file`. Only the path that a file was held from gets a
 * hard link back, or a workspace and the project could end up writing to the same file.
 */
void link_restore(struct vault *vault, struct node node, const char *file, const char *to)
{
    struct item item = {.node.name = link_path(vault, node.id)};
    int fd = !vault->err.message && item_stat(&item, AT_FDCWD) ? item_open(&item, AT_FDCWD) : -1;
    bool is_home = memcmp(node.id.bytes + HALF, name_of_path(file).bytes + HALF, HALF) == 0;
    bool is_made = fd >= 0 && (file_clone(fd, &item.info, to, false) == 0 ||
                               (is_home && link(item.node.name, to) == 0) ||
                               file_clone(fd, &item.info, to, true) == 0);

    if (fd >= 0)
        item_close(&item, fd);
    if (!is_made || chmod(to, node.mode & 0777) < 0)
        vault_fail_errno(vault, "cannot restore %s", file);
}
