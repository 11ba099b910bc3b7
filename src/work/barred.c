/* The paths to which --apply refuses a change: the masked and the protected, new ones included. */
#include "work/vault.h"

#include <fnmatch.h>
#include <string.h>

/* From the project's root. */
struct list barred_patterns(const struct spec *spec)
{
    const char *root = path_real(spec->host.repo);
    struct list starts = LIST(root, path_real(spec->host.cwd),
                              spec->project_file ? path_parent(spec->project_file) : NULL);
    struct list patterns = {0};

    FOR_EACH_ENTRY (entry, spec)
        if ((entry->setting == S_MASK || entry->setting == S_PROTECT) &&
            entry_in_force(entry) == entry)
            FOR_EACH_TEXT (start, starts)
                if (path_below(root, start))
                    list_add(&patterns, *path_below(root, start)
                                            ? path_join(path_below(root, start), entry->key)
                                            : entry->key);
    return patterns;
}

/* Whether the path is a match, lies below one, or could become the way to one. Case is ignored. */
static bool meets(const char *const *pattern, const char *const *path, bool is_link)
{
    if (!*pattern || !*path)
        return !*pattern || is_link;
    if (streq(*pattern, "**"))
        return meets(pattern + 1, path, false) || meets(pattern, path + 1, false);
    return (streq(*pattern, *path) || fnmatch(*pattern, *path, FNM_CASEFOLD) == 0) &&
           meets(pattern + 1, path + 1, is_link && !strpbrk(*pattern, "*?["));
}

/* Besides the patterns: all that the guards on git's hooks and config stand for in the project. */
struct list barred_among(const struct view *view, struct list patterns, struct list paths)
{
    const char *root = path_real(view->spec->host.repo);
    struct list barred = {0};

    list_extend(&patterns, barred_patterns(view->spec));
    FOR_EACH_TEXT (real, view->protected)
        if (path_below(root, real) && !streq(root, real) &&
            git_part_of(path_below(root, real), NULL) == NOT_GIT)
            list_add(&patterns, path_below(root, real));
    list_sort_unique(&patterns);
    FOR_EACH_TEXT (pattern, patterns) {
        struct list parts = list_split(pattern, "/");

        FOR_EACH_TEXT (path, paths)
            if (meets(parts.at, list_split(path, "/").at, true))
                list_add(&barred, path);
    }
    list_sort_unique(&barred);
    return barred;
}
