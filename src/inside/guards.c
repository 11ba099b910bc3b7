/*
 * Checks the guards as the tool will meet them. An engine can lose a nested mount, and the kernel
 * drops one when the host replaces the file under it.
 */
#include "inside/network.h"

#include <sys/statvfs.h>

#define LOST_MOUNT_HINT                                                                            \
    "\nthe engine lost the mount, or the file was replaced on the host since the container "       \
    "started"
#define CASE_PROBLEM                                                                               \
    "%s gets round a guard, because its file system ignores case\n"                                \
    "keep the project on a volume that tells case apart, or share it by VirtioFS"

static bool is_absent(const char *path)
{
    struct stat info;

    return lstat(path, &info) < 0 && (errno == ENOENT || errno == ENOTDIR);
}

bool path_is_readonly(const char *path)
{
    struct statvfs info;

    return (statvfs(path, &info) == 0 && (info.f_flag & ST_RDONLY)) ||
           (access(path, W_OK) < 0 && errno == EROFS);
}

/*
 * Whether a file or folder is empty. Empty subfolders do not count, because dbox makes the working
 * directory even inside a mask.
 */
static bool holds_nothing(int parent, const char *name)
{
    struct stat info;
    bool is_empty = true;

    if (fstatat(parent, name, &info, parent == AT_FDCWD ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (!S_ISDIR(info.st_mode))
        return parent == AT_FDCWD && S_ISREG(info.st_mode) && info.st_size == 0;

    DIR *dir = fdopendir(openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!dir)
        return false;
    for (struct dirent *entry; is_empty && (entry = readdir(dir));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            is_empty = holds_nothing(dirfd(dir), entry->d_name);
    closedir(dir);
    return is_empty;
}

bool path_is_masked(const char *path)
{
    return is_absent(path) || (path_is_readonly(path) && holds_nothing(AT_FDCWD, path));
}

static char *read_mountinfo(void)
{
    char *mountinfo = read_whole("/proc/self/mountinfo", &(size_t){0});

    if (!mountinfo)
        die("read /proc/self/mountinfo");
    return mountinfo;
}

/* The fifth field of a line of mountinfo is the mount point, with some bytes escaped in octal. */
static bool is_mount_point(const char *path)
{
    const char *real = realpath(path, NULL);
    char *mountinfo = read_mountinfo(), *escaped = text("%s", "");

    for (const char *c = real; c && *c; c++)
        escaped = strchr(" \t\n\\", *c) ? text("%s\\%03o", escaped, *c) : text("%s%c", escaped, *c);
    for (char *line; real && (line = strsep(&mountinfo, "\n"));) {
        for (int skipped = 0; skipped < 4; skipped++)
            strsep(&line, " ");
        if (line && streq(strsep(&line, " "), escaped))
            return true;
    }
    return false;
}

/* Retries for a while: a cluster that enforces a NetworkPolicy may take a moment to apply it. */
static bool stays_reachable(const char *target)
{
    enum { APPLYING_MS = 10000, PAUSE_MS = 250 };

    for (int64_t until_ms = now_ms() + APPLYING_MS; is_reachable(target); poll(NULL, 0, PAUSE_MS))
        if (now_ms() > until_ms)
            return true;
    return false;
}

/* Returns why the command must not run, or NULL. A second line of the reason is advice. */
const char *guards_check(const struct exec_guards *guards)
{
    FOR_EACH_TEXT (path, guards->masked)
        if (!path_is_masked(path))
            return text("%s is not masked in the container" LOST_MOUNT_HINT, path);
    FOR_EACH_TEXT (path, guards->readonly)
        if (!path_is_readonly(path))
            return text("%s is not read-only in the container" LOST_MOUNT_HINT, path);
    FOR_EACH_TEXT (path, guards->mounted)
        if (!is_mount_point(path))
            return text("%s is not a private copy in the container" LOST_MOUNT_HINT, path);
    FOR_EACH_TEXT (path, guards->masked_aliases)
        if (!path_is_masked(path))
            return text(CASE_PROBLEM, path);
    FOR_EACH_TEXT (path, guards->readonly_aliases)
        if (!is_absent(path) && !path_is_readonly(path))
            return text(CASE_PROBLEM, path);
    FOR_EACH_TEXT (path, guards->present)
        if (is_absent(path))
            return text("the container lacks %s\nthe engine cannot see this machine's files; "
                        "share the project with it",
                        path);
    FOR_EACH_TEXT (target, guards->unreachable)
        if (stays_reachable(target))
            return text("the run's network is not closed: it can reach %s\n"
                        "this cluster does not enforce a NetworkPolicy",
                        target);
    return NULL;
}

/*
 * Reads the next line of mountinfo as "POINT ROOT", where ROOT is the mounted path within its file
 * system. The kernel escapes spaces in both. Returns NULL at the end.
 */
static char *next_mount(char **mountinfo)
{
    for (char *line; (line = strsep(mountinfo, "\n"));) {
        char *fields[5];

        for (size_t i = 0; i < COUNT(fields); i++)
            fields[i] = strsep(&line, " ");
        /* The kernel's own mounts are not the user's, and may differ at each start. */
        if (fields[4] && !starts_with(fields[4], "/proc/") && !starts_with(fields[4], "/sys/") &&
            !starts_with(fields[4], "/dev/"))
            return text("%s %s", fields[4], fields[3]);
    }
    return NULL;
}

/* The host saves this list at a service's first start, where the service cannot change it. */
void guards_print_mounts(void)
{
    char *mountinfo = read_mountinfo();

    for (char *mount; (mount = next_mount(&mountinfo)); free(mount))
        puts(mount);
    fflush(stdout);
}

/*
 * An engine that restarts a service follows any symlink that has taken the place of a source or of
 * a mount point. Either way, a line of the record is then missing.
 */
const char *guards_compare_mounts(char *recorded)
{
    char *mountinfo = read_mountinfo();
    struct list current = {0};

    for (char *mount; (mount = next_mount(&mountinfo));)
        list_add(&current, mount);
    for (char *mount; (mount = strsep(&recorded, "\n"));)
        if (*mount && !list_has(current, mount))
            return text("the source of %.*s is not what it was when the service was started\n"
                        "look for a symlink in its place; `d -r TOOL` accepts what is there now",
                        (int)strcspn(mount, " "), mount);
    return NULL;
}
