/* Matches the patterns of `mask` and `protect`, against the disk or against a given path. */
#include "config/config.h"

/*
 * Fails on a directory that the user owns but cannot search. A tool could chmod it to hide its
 * files from the next run's guards, and chmod it back from inside.
 */
int dir_check_searchable(const char *dir, struct err *err)
{
    struct stat info;

    if (access(dir, R_OK | X_OK) == 0 || stat(dir, &info) < 0 || !S_ISDIR(info.st_mode) ||
        info.st_uid != getuid())
        return 0;
    err_set(err, "cannot look into %s, so what it holds cannot be guarded", dir);
    return with_hint(err, "open it again with: chmod u+rx %s", shell_quoted(dir));
}

static bool has_wildcard(const char *part)
{
    return strpbrk(part, "*?[") != NULL;
}

/* A part of a pattern also matches itself, so that a name such as [id].js needs no escapes. */
static bool part_matches(const char *part, const char *name, int flags)
{
    return streq(part, name) || fnmatch(part, name, flags) == 0;
}

static bool covers(const char *const *parts, const char *const *names, bool counts_parent)
{
    if (!*parts || !*names)
        return !*parts || counts_parent;
    if (streq(*parts, "**"))
        return covers(parts + 1, names, false) || covers(parts, names + 1, false);
    return part_matches(*parts, *names, FNM_CASEFOLD) &&
           covers(parts + 1, names + 1, counts_parent && !has_wildcard(*parts));
}

/*
 * True if writing `path`, which need not exist, could change what the pattern names: the path
 * matches, lies below a match, or is a parent that a symlink could replace. Case is ignored, as
 * the file system may ignore it too.
 */
bool glob_covers(const char *pattern, const char *path)
{
    return covers(list_split(pattern, "/").at, list_split(path, "/").at, true);
}

static int walk(const char *path, const char *const *parts, struct list *found, struct err *err);

static int walk_entry(const char *dir, const struct dirent *entry, const char *const *parts,
                      struct list *found, struct err *err)
{
    const char *name = entry->d_name;

    if (streq(name, ".") || streq(name, ".."))
        return 0;
    if (streq(*parts, "**"))
        return !streq(name, ".git") && dirent_is_folder(dir, entry)
                   ? walk(path_join(dir, name), parts, found, err)
                   : 0;
    if (part_matches(*parts, name, 0))
        return walk(path_join(dir, name), parts + 1, found, err);
    return 0;
}

/* Another user's folder that is closed to the caller is closed to the tool too. */
static int walk_below(const char *dir, const char *const *parts, struct list *found,
                      struct err *err)
{
    DIR *stream = opendir(dir);
    int result = 0;

    if (!stream)
        return errno == EACCES || errno == ENOENT ? 0 : fail_errno(err, "cannot search %s", dir);
    for (const struct dirent *entry; result == 0 && (entry = readdir(stream));) {
        uint64_t mark = arena_mark();
        size_t before = found->len;

        result = walk_entry(dir, entry, parts, found, err);
        if (result == 0 && found->len == before)
            arena_release(mark);
    }
    closedir(stream);
    return result;
}

static int walk(const char *path, const char *const *parts, struct list *found, struct err *err)
{
    if (!*parts) {
        if (path_exists(path))
            list_add(found, path);
        return found->len > MOUNT_LIMIT
                   ? fail(err, "more than %d files match; name their directory", MOUNT_LIMIT)
                   : 0;
    }
    if (!path_is_dir(path))
        return 0;
    if (dir_check_searchable(path, err) < 0)
        return -1;
    if (!has_wildcard(*parts))
        return walk(path_join(path, *parts), parts + 1, found, err);
    if (streq(*parts, "**") && walk(path, parts + 1, found, err) < 0)
        return -1;
    /* A trailing ** is the directory itself, which covers all that is below. */
    return streq(*parts, "**") && !parts[1] ? 0 : walk_below(path, parts, found, err);
}

/* Patterns are relative to the repository's root, the current directory and the project's file. */
struct list glob_roots(const struct spec *spec)
{
    struct list roots = LIST(path_real(spec->host.repo), path_real(spec->host.cwd));

    if (spec->project_file)
        list_add(&roots, path_parent(spec->project_file));
    list_sort_unique(&roots);
    return roots;
}

/* Adds the existing paths that match. Unlike a shell's, a wildcard matches a leading dot. */
int glob_matches(const struct spec *spec, const struct entry *entry, struct list *found,
                 struct err *err)
{
    FOR_EACH_TEXT (root, glob_roots(spec))
        if (walk(root, list_split(entry->key, "/").at, found, err) < 0)
            return with_origin(err, entry->origin);
    return 0;
}

/* Lists all that `mask` matches in the project, as paths from its root. */
int glob_masked_paths(const struct spec *spec, struct list *paths, struct err *err)
{
    const char *root = path_real(spec->host.repo);
    struct list found = {0};

    FOR_EACH_VALUE (entry, spec, S_MASK)
        if (glob_matches(spec, entry, &found, err) < 0)
            return -1;
    FOR_EACH_TEXT (path, found)
        FOR_EACH_TEXT (spelling, LIST(path, path_real(path)))
            if (path_below(root, spelling))
                list_add(paths, path_below(root, spelling));
    list_sort_unique(paths);
    return 0;
}
