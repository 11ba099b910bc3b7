/* Tells which part of a repository a path is, following `git help repository-layout`. */
#include "work/vault.h"

static const struct {
    const char *name;
    enum git_part part;
} parts[] = {
    {"objects", GIT_OBJECT},
    {"refs", GIT_REF},
    {"packed-refs", GIT_REF},
    {"logs", GIT_LOG},
    {"index", GIT_INDEX},
    {"lfs", GIT_LFS},
    {"FETCH_HEAD", GIT_TRANSIENT},
    {"ORIG_HEAD", GIT_LOG},
    {"COMMIT_EDITMSG", GIT_TRANSIENT},
    {"AUTO_MERGE", GIT_TRANSIENT},
    {"gc.pid", GIT_TRANSIENT},
    {"gc.log", GIT_TRANSIENT},
    {"hooks", GIT_OTHER},
    {"info", GIT_OTHER},
    {"reftable", GIT_OTHER},
};

static bool is_named(const char *part, const char *name)
{
    return strcspn(part, "/") == strlen(name) && strncasecmp(part, name, strlen(name)) == 0;
}

static const char *next_part(const char *part)
{
    return strchr(part, '/') ? strchr(part, '/') + 1 : NULL;
}

/*
 * False for temporary files and for lists of objects, which go stale and which git can do without.
 */
static bool is_immutable_object(const char *below)
{
    return !below || !(starts_with(below, "info/") || strstr(below, "tmp_") ||
                       strstr(below, "multi-pack-index"));
}

/* Unless `git_dir` is NULL, also sets it to the git directory that holds the path. */
enum git_part git_part_of(const char *path, const char **git_dir)
{
    const char *part = path;

    while (part && !is_named(part, ".git") && !is_named(part, OUTSIDE_GIT))
        part = next_part(part);
    if (!part)
        return NOT_GIT;
    if (ends_with(path, ".lock"))
        return GIT_TRANSIENT;
    if (ends_with(path, "/logs/refs/stash")) /* the only record of all stashes but the newest */
        return GIT_OTHER;
    /* A submodule's name may have slashes, so its repository begins where a known name stands. */
    for (bool is_deeper = false; (part = next_part(part));) {
        for (size_t i = 0; i < COUNT(parts); i++) {
            if (!is_named(part, parts[i].name))
                continue;
            if (git_dir)
                *git_dir = text_copy(path, (size_t)(part - path - 1));
            return parts[i].part == GIT_OBJECT && !is_immutable_object(next_part(part))
                       ? GIT_TRANSIENT
                       : parts[i].part;
        }
        if ((is_named(part, "modules") || is_named(part, "worktrees")) && next_part(part)) {
            is_deeper = true;
            part = next_part(part);
        } else if (!is_deeper) {
            break;
        }
    }
    return GIT_OTHER;
}
