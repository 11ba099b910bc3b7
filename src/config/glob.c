/* Finds what a mask or protect pattern names. Only a `**` walks a tree. */
#include "config/glob.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

/* A run could lock a directory against the next search, and unlock it once inside. */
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

static int walk_below(const char *dir, const char *const *parts, struct list *found,
                      struct err *err)
{
    bool any_depth = streq(*parts, "**");

    FOR_EACH_TEXT (name, dir_names(dir)) {
        const char *path = path_join(dir, name);
        int result = 0;

        if (any_depth && !streq(name, ".git") && !path_is_link(path))
            result = walk(path, parts, found, err);
        else if (!any_depth && (streq(*parts, name) || fnmatch(*parts, name, 0) == 0))
            result = walk(path, parts + 1, found, err);
        if (result < 0)
            return -1;
    }
    return 0;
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
