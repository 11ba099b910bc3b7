/* Finds the commits that a workspace has and the project lacks, even if only in a reflog. */
#include "work/history.h"

/* Makes a stand-in with a repository's refs and the log of its HEAD. */
static const char *with_log(const struct work *work, struct id root, const char *git_dir)
{
    struct vault *vault = work->vault;
    const char *dir = refs_stand_in(work->worktree, root, git_dir);

    tree_write(vault,
               tree_graft(vault, (struct id){0}, node_contents(tree_find(vault, root, git_dir)),
                          LIST("logs/HEAD")),
               dir);
    return dir;
}

static void exclude(struct buf *input, const char *ids)
{
    FOR_EACH_TEXT (id, list_split(ids ? ids : "", "\n"))
        if (id_is_set(id_of(id)))
            buf_fmt(input, "^%s\n", id);
}

/* Lists the commits that count as had: those from the start, those applied, and the project's. */
static struct buf known_commits(const struct work *work, const char *git_dir)
{
    struct vault *vault = work->vault;
    struct id first = id_of(work->record.first);
    struct buf input = {0};

    if (!refs_read(work->worktree, first, git_dir).is_unreadable)
        exclude(&input,
                git_try(vault, with_log(work, first, git_dir),
                        LIST("rev-list", "--ignore-missing", "--no-walk", "--all", "--reflog")));
    if (streq(git_dir, ".git")) {
        exclude(&input, work->record.applied.head);
        exclude(&input, git_try(vault, NULL, LIST("for-each-ref", "--format=%(objectname)")));
    } else if (path_exists(
                   worktree_file(&vault->project, checkout_origin(&vault->project, git_dir)))) {
        exclude(&input, refs_head_in(work->worktree, id_of(work->record.applied.base), git_dir,
                                     &(const char *){0}));
    }
    return input;
}

static void add_unapplied(const struct work *work, const char *git_dir, struct list *names)
{
    struct vault *vault = work->vault;
    struct pairs refs = refs_read(work->worktree, work->now, git_dir);
    const char *where = streq(git_dir, ".git") ? "" : fmt(" in %s", path_for_people(git_dir));
    struct git_call call = {
        .words = list_split(
            "rev-list --ignore-missing --parents --all --reflog --stdin --not --remotes", " ")};
    struct list commits = {0}, covered = {0};

    if (!refs.is_unreadable) {
        call.git_dir = with_log(work, work->now, git_dir);
        call.input = known_commits(work, git_dir);
    }
    if (refs.is_unreadable || git_call(vault, &call) != 0) {
        list_add(names, fmt("the repository in %s, which git cannot read", git_dir));
        return;
    }
    FOR_EACH_TEXT (line, list_lines(buf_text(&call.output))) {
        struct list words = list_split(line, " ");

        list_add(&commits, words.at[0]);
        list_extend(&covered, list_of(words.at + 1));
    }
    list_sort_unique(&commits);
    FOR_EACH_PAIR (ref, refs) {
        size_t before = covered.len;

        FOR_EACH_TEXT (line, list_lines(ref->value))
            if (list_sorted_has(commits, text_before(line, " ")))
                list_add(&covered, text_before(line, " "));
        if (covered.len > before)
            list_add(names, fmt("%s%s", ref->key, where));
    }
    list_sort_unique(&covered);
    FOR_EACH_TEXT (commit, commits)
        if (!list_sorted_has(covered, commit))
            list_add(names, fmt("the commit %.12s%s, on no branch", commit, where));
}

/* Names each ref that has such commits, and each such commit that nothing else leads to. */
struct list unapplied_commits(struct work *work)
{
    struct list names = {0};

    FOR_EACH_TEXT (git_dir, repos_changed(work, id_of(work->record.first)))
        if (streq(git_dir, git_common_dir(git_dir)) &&
            git_part_changes(work->vault, (struct id){0}, work->now, git_dir, GIT_OBJECT).len > 0)
            add_unapplied(work, git_dir, &names);
    return names;
}
