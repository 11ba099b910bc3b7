/* Finds what a mask or protect pattern names. Only a `**` walks a tree. */
#include "config/config.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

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
    return with_hint(err, "open it again with `chmod u+rx`");
}

static int walk(const char *path, const char *const *parts, struct list *found, struct err *err);

/* d_type saves an lstat for each file of a large tree, but not every file system fills it in. */
static bool is_folder_to_enter(const char *dir, const struct dirent *entry)
{
    if (streq(entry->d_name, ".git"))
        return false;
    return entry->d_type == DT_UNKNOWN ? !path_is_link(path_join(dir, entry->d_name))
                                       : entry->d_type == DT_DIR;
}

static int walk_entry(const char *dir, const struct dirent *entry, const char *const *parts,
                      struct list *found, struct err *err)
{
    const char *name = entry->d_name;

    if (streq(name, ".") || streq(name, ".."))
        return 0;
    if (streq(*parts, "**"))
        return is_folder_to_enter(dir, entry) ? walk(path_join(dir, name), parts, found, err) : 0;
    if (streq(*parts, name) || fnmatch(*parts, name, 0) == 0)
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
    if (!strpbrk(*parts, "*?["))
        return walk(path_join(path, *parts), parts + 1, found, err);
    if (streq(*parts, "**") && walk(path, parts + 1, found, err) < 0)
        return -1;
    /* A trailing ** is the directory itself, which covers all that is below. */
    return streq(*parts, "**") && !parts[1] ? 0 : walk_below(path, parts, found, err);
}

/*
 * A pattern counts from the repository's root, the current directory and the project's file.
 * Unlike a shell's, it matches names that start with a dot.
 */
int glob_matches(const struct spec *spec, const struct entry *entry, struct list *found,
                 struct err *err)
{
    struct list roots = LIST(path_real(spec->host.repo), path_real(spec->host.cwd));

    if (spec->project_file)
        list_add(&roots, path_parent(spec->project_file));
    list_sort_unique(&roots);
    FOR_EACH_TEXT (root, roots)
        if (walk(root, list_split(entry->key, "/").at, found, err) < 0)
            return with_origin(err, entry->origin);
    return 0;
}
