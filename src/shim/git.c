/*
 * A library that sandbox/git preloads into git. Git changes a file by putting a new one in its
 * place, which the kernel refuses for a file that is a mount point, and so a merge or a switch
 * would stop half done. And git would take a masked file for one that was emptied. The library is
 * linked against no libc, so that it loads under glibc and musl alike.
 *
 * This is a convenience and no guard: without it, the mounts refuse and hide the same files.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma weak dlsym /* before 2.34, glibc has it in a library that git does not load */

enum verdict { DONE, REFUSED, NOT_GUARDED }; /* the statuses of git-config and git-index */

static char emptied[PATH_MAX]; /* the last private copy that git has tried to remove */

static enum verdict run_script(char *const *argv, enum verdict on_failure)
{
    int status = 0;
    pid_t pid;

    if (posix_spawn(&pid, argv[0], NULL, NULL, argv, environ) != 0)
        return on_failure;
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return on_failure;
    return WIFEXITED(status) && WEXITSTATUS(status) <= NOT_GUARDED ? WEXITSTATUS(status)
                                                                   : on_failure;
}

static const char *name_of(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

/* Uses the system call, because older versions of glibc have no function named stat. */
static bool is_same_file(int dir, const char *name, const char *other)
{
    struct stat own, its;

    return syscall(SYS_newfstatat, dir, name, &own, AT_SYMLINK_NOFOLLOW) == 0 &&
           syscall(SYS_newfstatat, AT_FDCWD, other, &its, 0) == 0 && own.st_dev == its.st_dev &&
           own.st_ino == its.st_ino;
}

/* The masked paths, each with a zero after it, and then "". Hooks see the files as they are. */
static const char *masks(void)
{
    static const char *list;
    const char *program = program_invocation_short_name;

    if (list)
        return list;
    int fd = strcmp(program, "git") == 0 || strncmp(program, "git-", strlen("git-")) == 0
                 ? openat(AT_FDCWD, "/sandbox/git-masked", O_RDONLY | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return list = "";
    const char *mapped = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapped == MAP_FAILED)
        abort();
    close(fd);
    return list = mapped;
}

/* Runs sandbox/git-index with the masks in the worktree, at whose top git is by now. */
static enum verdict change_index(const char *verb, const char *from, const char *to)
{
    char top[PATH_MAX];
    size_t count = 0, len = getcwd(top, sizeof(top)) ? strlen(top) : 0;

    for (const char *mask = masks(); *mask; mask += strlen(mask) + 1)
        count++;
    const char *argv[count + 5], **paths = argv + 4, **next = paths;
    memcpy(argv, (const char *[]){"/sandbox/git-index", verb, from, to}, 4 * sizeof(*argv));
    for (const char *mask = masks(); *mask; mask += strlen(mask) + 1)
        if (len > 0 && strncmp(mask, top, len) == 0 && mask[len] == '/')
            *next++ = mask + len + 1;
    *next = NULL;
    return next == paths ? NOT_GUARDED : run_script((char *const *)argv, REFUSED);
}

/* True for an index of git's, if there are masks. A file of the project may have the name too. */
static bool is_index(const char *path)
{
    const char *chosen = getenv("GIT_INDEX_FILE"), *name = name_of(path);
    char beside[PATH_MAX];

    if (chosen && strcmp(name, name_of(chosen)) == 0 &&
        (strcmp(path, chosen) == 0 || is_same_file(AT_FDCWD, path, chosen)))
        return *masks();
    if (strcmp(name, "index") != 0 || !*masks())
        return false;
    snprintf(beside, sizeof(beside), "%.*sHEAD", (int)(name - path), path);
    return access(beside, F_OK) == 0;
}

/* Opens a copy of the index in which the masked files are marked skip-worktree. */
static int open_index(const char *path, int flags)
{
    char copy[64];

    snprintf(copy, sizeof(copy), "/tmp/dbox-index.%ld", syscall(SYS_gettid));
    enum verdict verdict = change_index("mark", path, copy);
    if (verdict == NOT_GUARDED)
        return openat(AT_FDCWD, path, flags);
    int fd = verdict == DONE ? openat(AT_FDCWD, copy, flags) : -1;
    unlinkat(AT_FDCWD, copy, 0);
    errno = EIO;
    return fd;
}

/* Git puts a lock file in the place of the config or the index. Either may need work first. */
int rename(const char *from, const char *to)
{
    enum verdict verdict = NOT_GUARDED;

    if (strcmp(name_of(from), "config.lock") == 0)
        verdict = run_script((char *[]){"/sandbox/git-config", (char *)from, (char *)to, NULL},
                             NOT_GUARDED);
    else if (is_index(to) && change_index("unmark", to, from) == REFUSED)
        verdict = REFUSED;
    if (verdict == NOT_GUARDED)
        return renameat(AT_FDCWD, from, AT_FDCWD, to);
    if (verdict == DONE)
        return unlinkat(AT_FDCWD, from, 0);
    errno = EROFS;
    return -1;
}

static struct dirent *next_entry(DIR *dir)
{
    static struct dirent *(*real_readdir)(DIR *);
    static struct dirent entries[1024]; /* by descriptor: each folder needs its own */
    struct dirent *entry = NULL;

    if (!real_readdir && dlsym)
        real_readdir = (struct dirent * (*)(DIR *)) dlsym(RTLD_NEXT, "readdir");
    if (real_readdir)
        return real_readdir(dir);
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    int error = readdir_r(dir, &entries[dirfd(dir) % 1024], &entry);
    errno = error ? error : errno;
    return entry;
}

static bool is_mask(DIR *dir, const char *name)
{
    int saved_errno = errno; /* by which the caller tells the end of a folder from a failure */
    bool found = false;

    for (const char *mask = masks(); *mask; mask += strlen(mask) + 1)
        found = found || (strcmp(name_of(mask), name) == 0 && is_same_file(dirfd(dir), name, mask));
    errno = saved_errno;
    return found;
}

/* Leaves masks out of a listing, so that git neither adds nor cleans an untracked one. */
struct dirent *readdir(DIR *dir)
{
    struct dirent *entry;

    while ((entry = next_entry(dir)) && is_mask(dir, entry->d_name))
        continue;
    return entry;
}

static bool is_private_copy(const char *path)
{
    char link[] = "/sandbox/git-copies/a";

    for (char *name = strrchr(link, '/') + 1; access(link, F_OK) == 0; ++*name)
        if (is_same_file(AT_FDCWD, path, link))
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

    if ((flags & O_ACCMODE) == O_RDONLY && is_index(path))
        return open_index(path, flags);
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

/* Under glibc, git calls them by these names. musl's headers make the names macros. */
#undef open64
#undef readdir64
struct dirent64 *readdir64(DIR *dir) __attribute__((alias("readdir")));
int open64(const char *path, int flags, ...) __attribute__((alias("open")));
