/* Finds the masked and protected paths, new ones included, to which --apply refuses a change. */
#include "work/history.h"

/* Returns the patterns of `mask` and `protect`, made relative to the project's root. */
struct list guard_patterns(const struct spec *spec)
{
    struct list patterns = patterns_from_root(spec, S_MASK);

    list_extend(&patterns, patterns_from_root(spec, S_PROTECT));
    return patterns;
}

/*
 * Returns those of `paths` that a guard covers: one of the `stored` patterns, one of the view's, or
 * a file in the project that git's hooks and config refer to.
 */
static struct list guarded_among(const struct view *view, struct list stored, struct list paths)
{
    const char *root = path_real(view->spec->host.repo);
    struct list patterns = guard_patterns(view->spec), guarded = {0};

    list_extend(&patterns, stored);
    FOR_EACH_TEXT (real, view->protected)
        if (path_below(root, real) && !streq(root, real) &&
            git_part_of(path_below(root, real), NULL) == NOT_GIT)
            list_add(&patterns, path_below(root, real));
    list_sort_unique(&patterns);
    FOR_EACH_TEXT (pattern, patterns)
        FOR_EACH_TEXT (path, paths)
            if (glob_covers(pattern, path))
                list_add(&guarded, path);
    list_sort_unique(&guarded);
    return guarded;
}

/* Fails if applying would change a guarded path. */
void guards_check(const struct work *work, const struct view *view, struct list paths)
{
    struct list guarded = guarded_among(view, work->record.guards, paths);
    const char *name = work->worktree->workspace;

    if (guarded.len > 0)
        vault_refuse(
            work->vault,
            "nothing was applied, because the workspace changes what is protected or masked:",
            guarded,
            fmt("read that with `d --diff %s`, and take it back there: d -w %s shell", name, name));
}
