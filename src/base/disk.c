/* What Linux and macOS each have their own call for: reflinks, swaps and flushes. */
#include "base/base.h"

#include <sys/statvfs.h>
#ifdef __APPLE__
#include <sys/clonefile.h>
#define RENAME_EXCHANGE RENAME_SWAP
#define RENAME_NOREPLACE RENAME_EXCL
#define rename_with renamex_np
#else
#define FICLONE _IOW(0x94, 9, int) /* <linux/fs.h> clashes with the C library's headers */
#define rename_with(from, to, flags) renameat2(AT_FDCWD, from, AT_FDCWD, to, flags)
#endif

/* Creates `to` with the blocks of `from`, or else empty. Returns its descriptor, or -1. */
static int create_from(int from, const char *to, bool *is_clone)
{
#ifdef __APPLE__
    if ((*is_clone = fclonefileat(from, AT_FDCWD, to, CLONE_NOFOLLOW) == 0))
        return open(to, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    return open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
#else
    int fd = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    *is_clone = fd >= 0 && ioctl(fd, FICLONE, from) == 0;
    return fd;
#endif
}

/* Copies `size` bytes. Long runs of zeros become holes, so a sparse file stays sparse. */
static int copy_bytes(int from, int to, off_t size)
{
    static char chunk[128 << 10];
    bool ends_in_hole = false;
    off_t at = 0;

    for (ssize_t got; at < size; at += got) {
        if ((got = pread(from, chunk, sizeof(chunk), at)) <= 0)
            return (int)got;
        ends_in_hole =
            got == sizeof(chunk) && !*chunk && !memcmp(chunk, chunk + 1, (size_t)got - 1);
        if (ends_in_hole ? lseek(to, got, SEEK_CUR) < 0 : write_all(to, chunk, (size_t)got) < 0)
            return -1;
    }
    return ends_in_hole ? ftruncate(to, at) : 0;
}

/*
 * Makes `to` a reflink of an open file or, if `may_copy`, a copy of it. It gets the mode and the
 * mtime in `info`. Fails with errno, and then leaves nothing at `to` that was not there.
 */
int file_clone(int from, const struct stat *info, const char *to, bool may_copy)
{
    bool is_clone;
    int fd = create_from(from, to, &is_clone);

    if (fd < 0)
        return -1;
    bool is_whole = (is_clone || (may_copy && copy_bytes(from, fd, info->st_size) == 0)) &&
                    fchmod(fd, info->st_mode & 0777) == 0 &&
                    futimens(fd, (struct timespec[]){info->st_mtim, info->st_mtim}) == 0;
    if (close(fd) == 0 && is_whole)
        return 0;
    int failure = errno;
    unlink(to);
    errno = failure;
    return -1;
}

/* Does nothing if either is missing. */
void path_copy_mtime(const char *from, const char *to)
{
    struct stat info;

    if (lstat(from, &info) == 0)
        utimensat(AT_FDCWD, to, (struct timespec[]){info.st_mtim, info.st_mtim},
                  AT_SYMLINK_NOFOLLOW);
}

static bool is_unsupported(void)
{
    return errno == EINVAL || errno == ENOSYS || errno == ENOTSUP;
}

/* Like rename, but fails with EEXIST if `to` exists. */
int path_rename_new(const char *from, const char *to)
{
    if (rename_with(from, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (!is_unsupported())
        return -1;
    return path_exists(to) ? (errno = EEXIST, -1) : rename(from, to);
}

/* Swaps two files. Where the file system cannot do so at once, as on NFS, it goes by `spare`. */
int path_exchange(const char *one, const char *other, const char *spare)
{
    if (rename_with(one, other, RENAME_EXCHANGE) == 0)
        return 0;
    return !is_unsupported() || rename(other, spare) < 0 || rename(one, other) < 0
               ? -1
               : rename(spare, one);
}

/*
 * Writes a file or a folder's names to the disk. On macOS that ends in the drive's own cache, which
 * `is_last` empties for all earlier calls too. Fails with errno.
 */
int path_flush(const char *path, bool is_last)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return -1;
    int result = fsync(fd) < 0 && !is_unsupported() ? -1 : 0, failure = errno;
#ifdef __APPLE__
    if (is_last)
        fcntl(fd, F_FULLFSYNC);
#else
    (void)is_last;
#endif
    close(fd);
    errno = failure;
    return result;
}

/* Writes all of the file system that holds `dir` to the disk. */
void disk_flush(const char *dir)
{
#ifdef __APPLE__
    sync_volume_np(dir, SYNC_VOLUME_WAIT | SYNC_VOLUME_FULLSYNC);
#else
    int fd = open(dir, O_RDONLY | O_CLOEXEC);

    syncfs(fd);
    close(fd);
#endif
}

/* The free bytes on the disk that holds `dir`. */
int64_t disk_room(const char *dir)
{
    struct statvfs disk;

    if (statvfs(dir, &disk) < 0 || disk.f_blocks == 0)
        return INT64_MAX;
    return (int64_t)disk.f_bavail * (int64_t)disk.f_frsize;
}

/* True if some process has the file open for writing. Only Linux can tell. */
bool file_has_writer(const char *path)
{
#ifdef __linux__ /* macOS defines F_SETLEASE too, but keeps it for Apple's own programs */
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0)
        return false;
    fcntl(fd, F_SETSIG, SIGURG); /* a broken lease would send SIGIO, which kills */
    bool has_writer = fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN;
    close(fd);
    return has_writer;
#else
    (void)path;
    return false;
#endif
}
