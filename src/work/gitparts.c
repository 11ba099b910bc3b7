/* Tells which part of a repository a path is, following `git help repository-layout`. */
#include "work/vault.h"

static const struct {
    const char *name;
    enum git_part part;
} parts[] = {
    {"objects", GIT_OBJECT},   {"lfs", GIT_LFS},          {"HEAD", GIT_REF},
    {"refs", GIT_REF},         {"packed-refs", GIT_REF},  {"reftable", GIT_REF},
    {"index", GIT_INDEX},      {"logs", GIT_LOG},         {"ORIG_HEAD", GIT_LOG},
    {"FETCH_HEAD", GIT_LOG},   {"AUTO_MERGE", GIT_LOG},   {"COMMIT_EDITMSG", GIT_LOG},
    {"gc.pid", GIT_TRANSIENT}, {"gc.log", GIT_TRANSIENT}, {"hooks", GIT_OTHER},
    {"info", GIT_OTHER},
};

static bool is_named(const char *part, const char *name)
{
    return strcspn(part, "/") == strlen(name) && strncasecmp(part, name, strlen(name)) == 0;
}

static const char *next_part(const char *part)
{
    return strchr(part, '/') ? strchr(part, '/') + 1 : NULL;
}

/* Looks at a path from where it leaves its git directory. Returns NOT_GIT for an unknown name. */
static enum git_part part_named(const char *rest)
{
    if (streq(rest, "logs/refs/stash")) /* the only record of all stashes but the newest */
        return GIT_REF;
    if (starts_with(rest, "sharedindex.") && !strchr(rest, MODULE_MARK))
        return GIT_INDEX;
    if (starts_with(rest, "objects/") && (strstr(rest, "/tmp_") || strstr(rest, "/.tmp-")))
        return GIT_TRANSIENT;
    if (streq(rest, "info/refs") || (starts_with(rest, "lfs/") && !path_below("lfs/objects", rest)))
        return GIT_LOG;
    if (streq(rest, "opencode")) /* where that agent caches the project's id when it starts */
        return GIT_LOG;
    for (size_t i = 0; i < COUNT(parts); i++)
        if (is_named(rest, parts[i].name))
            return parts[i].part;
    return NOT_GIT;
}

/* Unless `git_dir` is NULL, also sets it to the git directory of a path that git's layout names. */
enum git_part git_part_of(const char *path, const char **git_dir)
{
    const char *part = path;

    if (git_dir)
        *git_dir = NULL;
    while (part && !is_named(part, ".git") && !is_named(part, OUTSIDE_GIT))
        part = next_part(part);
    if (!part)
        return NOT_GIT;
    if (ends_with(path, ".lock"))
        return GIT_TRANSIENT;
    /* A submodule's name may have slashes, so its repository begins where a known name stands. */
    for (bool is_deeper = false; (part = next_part(part));) {
        enum git_part found = part_named(part);

        if (found != NOT_GIT) {
            if (git_dir)
                *git_dir = text_copy(path, (size_t)(part - path - 1));
            return found;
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

static bool is_object_name(const char *hex, enum pack_kind *kind)
{
    size_t len = strlen(hex);

    *kind = len == ID_LEN ? PACK_SHA1 : PACK_SHA256;
    return strspn(hex, "0123456789abcdef") == len &&
           (len == ID_LEN || len == (size_t)2 * DIGEST_MOST);
}

/*
 * Tells what a file in a folder of objects is. For a loose object or a pack, sets `kind` and the
 * digits in its name. A cache is what git can make again, and a mark says something of a pack.
 */
enum object_file object_file_of(const char *path, enum pack_kind *kind, const char **hex)
{
    const char *git_dir, *name = path_name(path), *dot = strrchr(name, '.'),
                         *dash = strrchr(name, '-');

    if (git_part_of(path, &git_dir) != GIT_OBJECT)
        return NO_OBJECT;
    const char *below = path + strlen(git_dir) + strlen("/objects");
    if (name == below + strlen("/00/"))
        return is_object_name(*hex = fmt("%.2s%s", below + 1, name), kind) ? OBJECT_LOOSE
                                                                           : NO_OBJECT;
    if (starts_with(below, "/info/commit-graph") || streq(below, "/info/packs") ||
        starts_with(below, "/pack/multi-pack-index"))
        return OBJECT_CACHE;
    if (name != below + strlen("/pack/") || !starts_with(below, "/pack/") || !dash || !dot ||
        dot < dash || !is_object_name(*hex = text_copy(dash + 1, (size_t)(dot - dash - 1)), kind))
        return NO_OBJECT;
    return streq(dot, ".idx")                            ? OBJECT_INDEX
           : streq(dot, ".pack")                         ? OBJECT_PACK
           : streq(dot, ".rev") || streq(dot, ".bitmap") ? OBJECT_CACHE
                                                         : OBJECT_MARK;
}

bool is_object_cache(const char *path)
{
    return object_file_of(path, &(enum pack_kind){0}, &(const char *){0}) == OBJECT_CACHE;
}

/* The git directory that has the objects, the config and the branches of a linked worktree's. */
const char *git_common_dir(const char *git_dir)
{
    const char *parent = path_parent(git_dir);

    return ends_with(parent, "/worktrees") && git_part_of(parent, NULL) != NOT_GIT
               ? path_parent(parent)
               : git_dir;
}

/* True for the folder in which a repository has those of its submodules. */
bool is_modules_folder(const char *path)
{
    const char *git_dir;

    return streq(path_name(path), "modules") &&
           git_part_of(path_join(path_parent(path), "HEAD"), &git_dir) == GIT_REF &&
           streq(git_dir, path_parent(path));
}

/* True if a folder below that with such a file is a repository, and not a part of one's name. */
bool module_is_shown_by(const char *file_name)
{
    return streq(file_name, "HEAD") || streq(file_name, "config") || streq(file_name, "index");
}

/*
 * Returns a snapshot's name for a part of a submodule's name. Without a mark, the repository of
 * `vendor/hooks` could not be told from the hooks of a submodule `vendor`.
 */
const char *module_name(const char *name)
{
    return part_named(name) != NOT_GIT || is_named(name, "modules") || is_named(name, "worktrees")
               ? fmt("%s%c", name, MODULE_MARK)
               : name;
}

const char *path_unmarked(const char *path)
{
    const char *mark = strrchr(path, MODULE_MARK);
    const char *before = mark ? text_copy(path, (size_t)(mark - path)) : NULL;

    return before && git_part_of(path_parent(before), NULL) != NOT_GIT
               ? fmt("%s%s", path_unmarked(before), mark + 1)
               : path;
}

const char *path_for_people(const char *path)
{
    const char *below = path_below(OUTSIDE_GIT, path = path_unmarked(path));

    return below ? path_join(".git", below) : path;
}
