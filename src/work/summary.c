/* Says what the change between two snapshots means to the user. */
#include "work/history.h"

enum { SHORT_ID = 7 };

/* Keeps the changes to files, and drops those to folders and to git's own. */
struct changes files_among(struct changes changes)
{
    struct changes files = {0};

    FOR_EACH_CHANGE (change, changes)
        if ((node_is_file(change->from) || node_is_file(change->to)) &&
            !node_is(change->from, NODE_SKIPPED) && !node_is(change->to, NODE_SKIPPED) &&
            git_part_of(change->path, NULL) == NOT_GIT)
            changes_add(&files, *change);
    return files;
}

static const char *value_for_people(const char *name, const char *value)
{
    if (streq(name, "refs/stash"))
        return fmt("%zu stashed", list_lines(value).len);
    return !*value                       ? "none"
           : starts_with(value, "ref: ") ? value + strlen("ref: ")
                                         : fmt("%.*s", SHORT_ID, value);
}

static void add_refs(struct summary *summary, const struct worktree *worktree, struct id from,
                     struct id to, const char *git_dir)
{
    struct pairs old = refs_read(worktree, from, git_dir), new = refs_read(worktree, to, git_dir);
    const char *where = streq(git_dir, worktree->git) || streq(git_dir, worktree->own_git)
                            ? ""
                            : fmt(", in %s", path_for_people(git_dir));
    struct pairs changed = pairs_changed(old, new);

    if (old.is_unreadable || new.is_unreadable) {
        list_add(&summary->refs, fmt("the repository in %s", path_for_people(git_dir)));
        return;
    }
    FOR_EACH_PAIR (ref, changed)
        list_add(&summary->refs, fmt("%s: %s -> %s%s", ref->key,
                                     value_for_people(ref->key, pairs_find(old, ref->key)),
                                     value_for_people(ref->key, ref->value), where));
}

struct summary summary_of(const struct worktree *worktree, struct id from, struct id to)
{
    struct changes all = tree_compare(worktree->vault, from, to, "");
    struct summary summary = {.files = files_among(all)};
    struct list with_refs = {0};
    bool has_new_cache = false, has_new_objects = false;

    FOR_EACH_CHANGE (change, all) {
        const char *git_dir;
        enum git_part part = git_part_of(change->path, &git_dir);

        if (node_is(change->from, NODE_SKIPPED) || node_is(change->to, NODE_SKIPPED))
            list_add(&summary.skipped, path_for_people(change->path));
        else if (S_ISFIFO(change->to.mode)) /* even in the place of a note, it makes git hang */
            summary.has_more = true;
        else if (change->from.mode && change->to.mode && is_object_cache(change->path))
            has_new_cache = true;
        else if (node_is(change->to, NODE_OBJECTS))
            has_new_objects = true;
        else if (part == GIT_REF)
            list_add(&with_refs, git_dir);
        else if (part == GIT_OBJECT || part == GIT_LFS) /* only damage and loss are of interest */
            summary.has_more |= part == GIT_OBJECT
                                    ? node_is_file(change->from) || node_is_file(change->to)
                                    : node_is_file(change->from);
        else if (part == GIT_LOG)
            summary.has_more |=
                strstr(change->path, "/logs/") && change->from.mode && !change->to.mode;
        else
            summary.has_more |=
                part == NOT_GIT ||
                (part == GIT_OTHER && !(S_ISDIR(change->to.mode) && !change->from.mode));
    }
    summary.has_more |= has_new_cache && !has_new_objects; /* it was not `git gc` that wrote it */
    arena_resize(all.at, 0);
    list_sort_unique(&with_refs);
    FOR_EACH_TEXT (git_dir, with_refs)
        add_refs(&summary, worktree, from, to, git_dir);
    return summary;
}

/* True if nothing that could be undone has changed. Only then are indexes and objects compared. */
bool summary_is_empty(const struct worktree *worktree, struct id from, struct id to,
                      struct summary summary)
{
    struct vault *vault = worktree->vault;

    if (summary.files.len > 0 || summary.refs.len > 0 || summary.has_more)
        return false;
    FOR_EACH_TEXT (dir, git_dirs_changed(vault, from, to)) {
        if (objects_were_lost(vault, from, to, dir))
            return false;
        if (git_part_changes(vault, from, to, dir, GIT_INDEX).len == 0)
            continue;
        struct pairs old = index_read(worktree, from, dir, (struct list){0});
        struct pairs new = index_read(worktree, to, dir, (struct list){0});
        if (old.is_unreadable != new.is_unreadable || pairs_changed(old, new).len > 0)
            return false;
    }
    return true;
}

/* A line for each ref, and then the files as `git status --short` has them. */
struct list summary_lines(struct summary summary)
{
    struct list lines = {0};

    FOR_EACH_CHANGE (file, summary.files)
        list_add(&lines, fmt("%c %s",
                             !node_is_file(file->from) ? 'A'
                             : !node_is_file(file->to) ? 'D'
                                                       : 'M',
                             file->path));
    if (lines.len > 0)
        lines = list_lines(list_for_people(lines));
    FOR_EACH_TEXT (ref, summary.refs)
        list_add(&lines, fmt("  %s", text_printable(ref)));
    return lines;
}
