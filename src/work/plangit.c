/*
 * Merges git's refs and indexes by their meaning, name by name. Where git cannot read one of the
 * three sides, as when a run has damaged it, their files are left to be merged like any others.
 */
#include "work/history.h"

/* True for the git directory of a worktree that lies outside this one. No run here wrote to it. */
static bool is_elsewhere(const struct worktree *worktree, const char *git_dir)
{
    const char *place = file_peek(path_join(worktree_file(worktree, git_dir), "gitdir"));

    if (streq(git_dir, worktree->own_git) || !streq(git_common_dir(git_dir), worktree->git))
        return false;
    return streq(git_dir, worktree->git) ||
           (place &&
            !path_below(worktree->root, path_absolute(worktree_file(worktree, git_dir), place)));
}

/* True for what belongs to such a worktree alone. That is restored only if it was removed. */
bool is_another_worktrees(const struct plan *plan, const struct span *span, const char *path)
{
    const struct worktree *worktree = plan->worktree;
    const char *below = path_below(worktree->git, path);

    if (!below || !tree_find(worktree->vault, span->from, path).mode)
        return false;
    if (list_has(LIST("HEAD", "index", "ORIG_HEAD", "logs/HEAD"), below) ||
        starts_with(below, "sharedindex."))
        return is_elsewhere(worktree, worktree->git);
    return starts_with(below, "worktrees/") && !strchr(below + strlen("worktrees/"), '/') &&
           is_elsewhere(worktree, path) &&
           tree_find(worktree->vault, span->from, path_join(path, "HEAD")).mode;
}

/* Lists the branches that other worktrees are on. */
static struct list others_branches(const struct plan *plan)
{
    const struct worktree *worktree = plan->worktree;
    const char *parent = path_join(worktree->git, "worktrees"), *name;
    struct nodes linked =
        tree_read(worktree->vault, node_contents(tree_find(worktree->vault, plan->now, parent)));
    struct list dirs = LIST(worktree->git), branches = {0};

    FOR_EACH_NODE (node, linked)
        list_add(&dirs, path_join(parent, node->name));
    FOR_EACH_TEXT (dir, dirs)
        if (is_elsewhere(worktree, dir) && refs_head_in(worktree, plan->now, dir, &name))
            list_add(&branches, name);
    return branches;
}

/* The git directory with the HEAD that goes with a repository's branches. */
static const char *with_head(const struct plan *plan, const char *git_dir)
{
    return streq(git_dir, plan->worktree->git) ? plan->worktree->own_git : git_dir;
}

static const char *branch_in(const struct plan *plan, struct id root, const char *git_dir)
{
    const char *name;

    refs_head_in(plan->worktree, root, with_head(plan, git_dir), &name);
    return name;
}

/* Lists the branches that must not move: other worktrees', and one that the user went to. */
static struct list branches_staying(const struct plan *plan, const struct span *span,
                                    const char *git_dir)
{
    struct list names =
        streq(git_dir, plan->worktree->git) ? others_branches(plan) : (struct list){0};
    const char *current = branch_in(plan, plan->wanted, git_dir);

    if (!streq(current, "HEAD") && !streq(current, branch_in(plan, span->from, git_dir)) &&
        !streq(current, branch_in(plan, span->to, git_dir)))
        list_add(&names, current);
    return names;
}

/* HEAD must not go back to a branch that has since been deleted, or taken by another worktree. */
static void check_head(struct plan *plan, const struct span *span, const char *git_dir)
{
    const struct worktree *worktree = plan->worktree;
    const char *name, *head = refs_head_in(worktree, plan->wanted, git_dir, &name);
    const char *common = git_common_dir(git_dir);
    struct pairs edits = {0};

    if (!head || streq(name, "HEAD") || streq(name, branch_in(plan, plan->now, git_dir)))
        return;
    if (!*head && *pairs_find(refs_read(worktree, span->to, common), name))
        pairs_add(&edits, name, pairs_find(refs_read(worktree, span->to, common), name));
    if (plan->is_forced)
        plan->wanted = refs_edit(worktree, plan->wanted, common, edits);
    else if (edits.len > 0)
        list_add(&plan->conflicts, fmt("%s, which is gone", name));
    else if (streq(common, worktree->git) && list_has(others_branches(plan), name))
        list_add(&plan->conflicts, fmt("%s, which another worktree is on", name));
}

/* Returns the edits that bring the change from `from` to `to` into `now`. */
static struct pairs merge_pairs(struct plan *plan, const struct pairs sides[3], const char *suffix,
                                struct list staying)
{
    struct pairs changed = pairs_changed(sides[0], sides[1]), edits = {0};

    FOR_EACH_PAIR (pair, changed) {
        const char *present = pairs_find(sides[2], pair->key);

        if (streq(present, pair->value))
            continue;
        if (*present && list_has(staying, pair->key))
            list_add(&plan->staying, pair->key);
        else if (plan->is_forced || streq(present, pairs_find(sides[0], pair->key)) ||
                 (plan->is_resumed && streq(pair->key, "refs/stash") &&
                  ends_with(pair->value, present)))
            pairs_add(&edits, pair->key, pair->value);
        else
            list_add(&plan->conflicts, fmt("%s%s", pair->key, suffix));
    }
    return edits;
}

/* Returns false if the part is left to be merged as files. */
static bool merge_part(struct plan *plan, struct span *span, const char *git_dir,
                       enum git_part part)
{
    const struct worktree *worktree = plan->worktree;
    struct vault *vault = worktree->vault;
    const struct id roots[] = {span->from, span->to, plan->wanted};
    struct list since = git_part_changes(vault, span->from, plan->wanted, git_dir, part);
    struct pairs sides[3];

    if (git_part_changes(vault, span->from, span->to, git_dir, part).len == 0)
        return false;
    for (size_t i = 0; i < COUNT(sides); i++)
        sides[i] = i == 2 && since.len == 0 ? sides[0]
                   : part == GIT_REF        ? refs_read(worktree, roots[i], git_dir)
                                     : index_read(worktree, roots[i], git_dir, (struct list){0});
    if (sides[0].is_unreadable || sides[2].is_unreadable)
        return false;
    if (sides[1].is_unreadable) { /* files that git has only rewritten since are no conflict */
        if (pairs_changed(sides[0], sides[2]).len == 0)
            span->from = tree_graft(vault, span->from, plan->wanted, since);
        return false;
    }
    const char *where = path_below(worktree->git, git_dir) && !strstr(git_dir, "/modules/")
                            ? ""
                            : fmt(", in %s", path_for_people(git_dir));
    if (part == GIT_INDEX)
        plan->wanted =
            index_edit(worktree, plan->wanted, git_dir,
                       merge_pairs(plan, sides, fmt(", as staged%s", where), (struct list){0}));
    else
        plan->wanted =
            refs_edit(worktree, plan->wanted, git_dir,
                      merge_pairs(plan, sides, where, branches_staying(plan, span, git_dir)));
    return true;
}

void plan_git_state(struct plan *plan, struct span *span)
{
    const struct worktree *worktree = plan->worktree;

    FOR_EACH_TEXT (dir, git_dirs_changed(worktree->vault, span->from, span->to)) {
        if (is_another_worktrees(plan, span, dir))
            continue;
        if (merge_part(plan, span, dir, GIT_REF))
            list_add(&span->with_refs, dir);
        if (!is_another_worktrees(plan, span, path_join(dir, "index")) &&
            merge_part(plan, span, dir, GIT_INDEX))
            list_add(&span->with_index, dir);
    }
    FOR_EACH_TEXT (dir, span->with_refs)
        if (streq(dir, with_head(plan, dir)))
            check_head(plan, span, dir);
}

/* Adds the objects that git has pruned since the change, as its refs or index may need them. */
void plan_git_objects(struct plan *plan, const struct span *span)
{
    struct vault *vault = plan->worktree->vault;
    struct list dirs = {0};
    struct changes edits = {0};

    for (int i = 0; i < 2; i++)
        FOR_EACH_TEXT (dir, i ? span->with_refs : span->with_index)
            list_add(&dirs, git_common_dir(dir));
    list_sort_unique(&dirs);
    FOR_EACH_TEXT (dir, dirs) {
        struct changes changes = tree_compare(vault, plan->wanted, span->to, dir);

        FOR_EACH_CHANGE (change, changes)
            if (!change->from.mode &&
                ((node_is(change->to, NODE_OBJECTS) && !is_object_cache(change->path)) ||
                 (S_ISREG(change->to.mode) && git_part_of(change->path, NULL) == GIT_LFS)))
                changes_add(&edits, *change);
    }
    plan->wanted = tree_edit(vault, plan->wanted, edits);
}
