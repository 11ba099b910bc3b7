/*
 * Preloaded into virtiofsd, which knows a file by its inode number and counts on its O_PATH
 * descriptor to keep that number taken. NTFS under FUSE gives the number to the next new file,
 * which virtiofsd would take for the deleted one. So a number's high bits count how often the guest
 * freed it.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { NTFS_INODE_BITS = 48 };

struct freed {
    dev_t device;
    ino_t inode;
    struct freed *next;
};

static struct freed *all_freed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static ino_t renumbered(dev_t device, ino_t inode)
{
    ino_t times = 0;

    pthread_mutex_lock(&lock);
    for (const struct freed *freed = all_freed; freed; freed = freed->next)
        times += freed->device == device && freed->inode == inode;
    pthread_mutex_unlock(&lock);
    return inode | times << NTFS_INODE_BITS;
}

static bool is_last_name_on_fuse(int folder, const char *name, struct stat *info)
{
    struct statfs system;

    return fstatfs(folder, &system) == 0 && system.f_type == FUSE_SUPER_MAGIC &&
           syscall(SYS_newfstatat, folder, name, info, AT_SYMLINK_NOFOLLOW) == 0 &&
           (S_ISDIR(info->st_mode) || info->st_nlink == 1);
}

static void note_freed(const struct stat *info)
{
    struct freed *freed = malloc(sizeof *freed);

    if (!freed)
        abort();
    pthread_mutex_lock(&lock);
    *freed = (struct freed){info->st_dev, info->st_ino, all_freed};
    all_freed = freed;
    pthread_mutex_unlock(&lock);
}

int unlinkat(int folder, const char *name, int flags)
{
    struct stat info;
    bool frees = is_last_name_on_fuse(folder, name, &info);
    int result = (int)syscall(SYS_unlinkat, folder, name, flags);

    if (result == 0 && frees)
        note_freed(&info);
    return result;
}

int renameat(int old_folder, const char *old_name, int folder, const char *name)
{
    struct stat info;
    bool frees = is_last_name_on_fuse(folder, name, &info);
    int result = (int)syscall(SYS_renameat, old_folder, old_name, folder, name);

    if (result == 0 && frees)
        note_freed(&info);
    return result;
}

int fstatat64(int folder, const char *name, struct stat64 *info, int flags)
{
    int result = (int)syscall(SYS_newfstatat, folder, name, info, flags);

    if (result == 0)
        info->st_ino = renumbered(info->st_dev, info->st_ino);
    return result;
}

int statx(int folder, const char *name, int flags, unsigned mask, struct statx *info)
{
    int result = (int)syscall(SYS_statx, folder, name, flags, mask, info);

    if (result == 0)
        info->stx_ino =
            renumbered(makedev(info->stx_dev_major, info->stx_dev_minor), info->stx_ino);
    return result;
}
