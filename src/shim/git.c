/*
 * A library that sandbox/git preloads into git. Git changes a file by putting a new one in its
 * place, which the kernel refuses for a file that is a mount point, and so a merge or a switch
 * would stop half done. It is linked against no libc, so that it loads under glibc and musl alike.
 *
 * This is a convenience and no guard: without it, the mounts refuse the same changes.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum verdict { DONE, REFUSED, NOT_GUARDED }; /* the statuses of sandbox/git-config */

static char emptied[PATH_MAX]; /* the last private copy that git has tried to remove */

/* Runs sandbox/git-config, which applies or refuses a change to a guarded config. */
static enum verdict ask_about_config(const char *lock, const char *config)
{
    char *argv[] = {"/sandbox/git-config", (char *)lock, (char *)config, NULL};
    int status = 0;
    pid_t pid;

    if (posix_spawn(&pid, argv[0], NULL, NULL, argv, environ) != 0)
        return NOT_GUARDED;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return NOT_GUARDED;
    return WIFEXITED(status) && WEXITSTATUS(status) <= REFUSED ? WEXITSTATUS(status) : NOT_GUARDED;
}

int rename(const char *from, const char *to)
{
    const char *name = strrchr(from, '/');
    enum verdict verdict =
        name && strcmp(name, "/config.lock") == 0 ? ask_about_config(from, to) : NOT_GUARDED;

    if (verdict == NOT_GUARDED)
        return renameat(AT_FDCWD, from, AT_FDCWD, to);
    if (verdict == DONE)
        return unlinkat(AT_FDCWD, from, 0);
    errno = EROFS;
    return -1;
}

/* Uses the system call, because older versions of glibc have no function named stat. */
static bool is_private_copy(const char *path)
{
    char link[] = "/sandbox/git-copies/a";
    struct stat own, copy;

    if (syscall(SYS_newfstatat, AT_FDCWD, path, &own, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    for (char *name = strrchr(link, '/') + 1;
         syscall(SYS_newfstatat, AT_FDCWD, link, &copy, 0) == 0; ++*name)
        if (copy.st_dev == own.st_dev && copy.st_ino == own.st_ino)
            return true;
    errno = EBUSY;
    return false;
}

/* A private copy is a mount point and cannot be removed, so it is emptied instead. */
int unlink(const char *path)
{
    int result = unlinkat(AT_FDCWD, path, 0);
    size_t size = strlen(path) + 1;

    if (result == 0 || errno != EBUSY || size > sizeof(emptied) || !is_private_copy(path) ||
        truncate(path, 0) < 0)
        return result;
    memcpy(emptied, path, size);
    return 0;
}

/*
 * Git creates a file with O_EXCL after removing it, which must work for one that was only emptied.
 */
static int open_file(const char *path, int flags, va_list args)
{
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;

    if (!(flags & O_EXCL) || strcmp(path, emptied) != 0)
        return openat(AT_FDCWD, path, flags, mode);
    emptied[0] = '\0';
    chmod(path, mode & 0755);
    return openat(AT_FDCWD, path, flags & ~O_EXCL, mode);
}

int open(const char *path, int flags, ...)
{
    va_list args;

    va_start(args, flags);
    int fd = open_file(path, flags, args);
    va_end(args);
    return fd;
}

/* Under glibc, git calls it by this name. musl's header makes the name a macro. */
#undef open64
int open64(const char *path, int flags, ...) __attribute__((alias("open")));
