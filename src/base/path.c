/* Joins, splits and resolves paths. */
#include "base/base.h"

const char *path_join(const char *dir, const char *name)
{
    if (!*name)
        return dir;
    return fmt(ends_with(dir, "/") ? "%s%s" : "%s/%s", dir, name);
}

/* Removes ".", ".." and spare slashes by the text alone. A relative path keeps leading "..". */
const char *path_clean(const char *path)
{
    struct list parts = list_split(path, "/"), kept = {0};
    bool absolute = path[0] == '/';

    FOR_EACH_TEXT (part, parts) {
        bool up = streq(part, "..");
        if (up && kept.len > 0 && !streq(kept.at[kept.len - 1], ".."))
            kept.at[--kept.len] = NULL;
        else if (!streq(part, ".") && !(up && absolute))
            list_add(&kept, part);
    }
    if (absolute)
        return fmt("/%s", list_join(kept, "/"));
    return kept.len ? list_join(kept, "/") : ".";
}

const char *path_absolute(const char *base, const char *path)
{
    return path_clean(path[0] == '/' ? path : path_join(base, path));
}

const char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (!slash)
        return ".";
    return slash == path ? "/" : text_copy(path, (size_t)(slash - path));
}

/*
 * The longest prefix of an absolute path that exists. Searches from the root, since the missing
 * part can be long.
 */
const char *path_existing(const char *path)
{
    if (path_exists(path))
        return path;

    char *start = fmt("%s", path);
    for (char *slash = start; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (!path_exists(start))
            break;
        *slash = '/';
    }
    return path_parent(start);
}

/* Follows symlinks as far as an absolute path exists, and keeps the rest as it is. */
const char *path_real(const char *path)
{
    const char *known = path_existing(path);
    char real[PATH_MAX];

    if (strlen(path) >= PATH_MAX)
        return path;
    while (!realpath(known, real)) {
        if (streq(known, path_parent(known)))
            return path;
        known = path_parent(known);
    }
    const char *rest = path + strlen(known);
    return path_absolute(real, rest + strspn(rest, "/"));
}

/* The part of a clean path below dir: "" for dir itself, NULL if it lies outside. */
const char *path_below(const char *dir, const char *path)
{
    size_t len = streq(dir, "/") ? 0 : strlen(dir);

    if (strncmp(dir, path, len) != 0 || (path[len] && path[len] != '/'))
        return NULL;
    return path + len + (path[len] == '/');
}

/* Whether one of two clean paths is, or lies below, the other. */
bool paths_overlap(const char *a, const char *b)
{
    return path_below(a, b) || path_below(b, a);
}

/* Shortens a path for a message, with "~" for the home directory. */
const char *path_short(const char *path)
{
    const char *home = env_value("HOME");
    const char *rest = home && !streq(home, "/") ? path_below(home, path) : NULL;

    return rest ? path_join("~", rest) : path;
}

/* Inode and birth time, to tell a file from others with its path. NULL without birth times. */
const char *path_birth(const char *path)
{
#ifdef __APPLE__
    struct stat info;

    if (stat(path, &info) < 0)
        return NULL;
    return fmt("%ju %jd.%ld", (uintmax_t)info.st_ino, (intmax_t)info.st_birthtimespec.tv_sec,
               info.st_birthtimespec.tv_nsec);
#else
    struct statx info;

    if (statx(AT_FDCWD, path, 0, STATX_INO | STATX_BTIME, &info) < 0 ||
        !(info.stx_mask & STATX_BTIME))
        return NULL;
    return fmt("%ju %jd.%u", (uintmax_t)info.stx_ino, (intmax_t)info.stx_btime.tv_sec,
               info.stx_btime.tv_nsec);
#endif
}

/* True of a dangling symlink too: the name is taken. */
bool path_exists(const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0;
}

bool path_is_dir(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool path_is_file(const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

bool path_is_link(const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0 && S_ISLNK(info.st_mode);
}
