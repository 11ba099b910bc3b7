/*
 * Makes a change to the present by a three-way merge of snapshots. `base` and `theirs` are a path
 * before and after the change, and `ours` is as it is now. A path that is already as wanted stays,
 * so planning again after an interruption gives what is left.
 */
#include "work/history.h"

/* Takes the snapshot of the present for a change from `from` to `to`. */
struct plan plan_begin(const struct worktree *worktree, struct id from, struct id to)
{
    struct id now = snapshot_take(worktree, (struct snapshot_options){.also = {from, to}});

    return (struct plan){.worktree = worktree, .now = now, .wanted = now};
}

struct merge {
    const char *path, *git_dir;
    enum git_part part;
    struct node base, ours, theirs;
};

/* Merges both sides' changes to a file's mode and lines. Returns no node on a conflict. */
static struct node merge_file(struct vault *vault, struct node base, struct node ours,
                              struct node theirs)
{
    struct node merged = {.mode = theirs.mode == base.mode ? ours.mode : theirs.mode,
                          .id = ids_match(theirs.id, base.id) ? ours.id : theirs.id};
    const struct node sides[] = {ours, base, theirs};

    if (!S_ISREG(base.mode) || !S_ISREG(ours.mode) || !S_ISREG(theirs.mode))
        return (struct node){0};
    if (ids_match(theirs.id, base.id) || ids_match(ours.id, base.id) ||
        ids_match(ours.id, theirs.id))
        return merged;

    struct git_call call = {.git_dir =
                                git_make_dir(vault, vault_scratch(vault), (struct git_format){0}),
                            .words = LIST("merge-file", "--stdout", "--quiet")};
    for (size_t i = 0; i < COUNT(sides); i++) {
        list_add(&call.words, fmt("%s/%zu", call.git_dir, i));
        node_write(vault, (struct node){.mode = S_IFREG | 0600, .id = sides[i].id},
                   call.words.at[call.words.len - 1]);
    }
    merged.mode = git_call(vault, &call) == 0 ? merged.mode : 0;
    merged.id = merged.mode ? blob_put(vault, call.output) : (struct id){0};
    tree_remove(call.git_dir);
    return merged;
}

/* True for git's objects and notes, where both sides' changes are no reason to stop. */
static bool is_lenient(enum git_part part)
{
    return part == GIT_OBJECT || part == GIT_LFS || part == GIT_LOG;
}

/* Notes a conflict. Returns true if the change is to be made all the same. */
static bool overrules(struct plan *plan, const struct merge *merge)
{
    if (!plan->is_forced && !is_lenient(merge->part))
        list_add(&plan->conflicts, path_for_people(merge->path));
    return plan->is_forced && !is_lenient(merge->part);
}

/* True if a reflog would only lose lines. It keeps them, as it does after a `git reset`. */
static bool has_only_grown(struct vault *vault, const struct merge *merge)
{
    if (!starts_with(path_below(merge->git_dir, merge->path), "logs/") ||
        !S_ISREG(merge->ours.mode) || !S_ISREG(merge->theirs.mode))
        return false;
    struct buf ours = blob_read(vault, merge->ours.id), theirs = blob_read(vault, merge->theirs.id);

    return starts_with(buf_text(&ours), buf_text(&theirs));
}

/* True if a file of git's stays as it is. Objects always stay, since others may use them. */
static bool git_keeps(struct vault *vault, const struct merge *merge)
{
    if (merge->part == GIT_LOG)
        return has_only_grown(vault, merge);
    if (merge->part == GIT_LFS)
        return !merge->theirs.mode;
    return merge->part == GIT_OBJECT && (node_is(merge->ours, NODE_OBJECTS) ||
                                         (S_ISDIR(merge->ours.mode) && !merge->theirs.mode));
}

/* Merges the path itself, whatever is below it. */
static struct node merge_own(struct plan *plan, const struct merge *merge)
{
    struct vault *vault = plan->worktree->vault;
    struct node base = merge->base, ours = merge->ours, theirs = merge->theirs, merged;

    if (nodes_are_alike(base, theirs) || nodes_are_alike(ours, theirs))
        return ours;
    /* A cache that was rewritten may be damaged, and git makes it again. */
    if (merge->part == GIT_OBJECT && theirs.mode && is_object_cache(merge->path))
        return nodes_are_alike(ours, base) ? (struct node){0} : ours;
    if (git_keeps(vault, merge)) {
        if (S_ISDIR(ours.mode))
            ours.mode |= S_IRWXU; /* git must be able to add to it */
        else if (S_ISREG(theirs.mode) && S_ISREG(ours.mode) && ours.mode == base.mode)
            ours.mode = theirs.mode;
        return ours;
    }
    if (nodes_are_alike(ours, base))
        return theirs;
    if (plan->is_resumed &&
        (!ours.mode || (S_ISDIR(ours.mode) && S_ISDIR(theirs.mode)) ||
         (S_ISREG(ours.mode) && ids_match(ours.id, blob_name((struct buf){0})))))
        return theirs;
    if (S_ISDIR(theirs.mode) && (S_ISDIR(ours.mode) || (S_ISDIR(base.mode) && !ours.mode)))
        return ours; /* only a folder's mode is in question */
    if (S_ISDIR(base.mode) && S_ISDIR(ours.mode))
        return theirs;
    if (merge->part == NOT_GIT && (merged = merge_file(vault, base, ours, theirs)).mode)
        return merged;
    return overrules(plan, merge) ? theirs : ours;
}

/* True if a path was dealt with by plan_git_state, or is none of this change's business. */
static bool is_left_alone(const struct plan *plan, const struct span *span,
                          const struct merge *merge)
{
    return merge->part != NOT_GIT &&
           (plan->spares_git ||
            (merge->part == GIT_REF && list_has(span->with_refs, merge->git_dir)) ||
            (merge->part == GIT_INDEX && list_has(span->with_index, merge->git_dir)) ||
            is_another_worktrees(plan, span, merge->path));
}

/* True if the change removes a whole repository, with all that has been added to it since. */
static bool is_going(struct vault *vault, const struct span *span, const char *git_dir)
{
    return !tree_find(vault, span->to, path_join(git_dir, "HEAD")).mode &&
           !tree_find(vault, span->to, path_join(git_dir, "objects")).mode;
}

static struct id merge_folder(struct plan *plan, const struct span *span,
                              const struct merge *folder);

/* Where one side has a file and the other has put something below its path, both cannot be. */
static struct node join(struct plan *plan, const struct merge *merge, struct node own,
                        struct id inner)
{
    struct node folder = S_ISDIR(own.mode)           ? own
                         : S_ISDIR(merge->ours.mode) ? merge->ours
                                                     : merge->theirs;

    folder.id = inner;
    if (S_ISDIR(own.mode) || (!own.mode && id_is_set(inner)))
        return folder;
    if (!id_is_set(inner))
        return own;
    if (!overrules(plan, merge))
        return merge->ours;
    return S_ISDIR(merge->theirs.mode) ? folder : merge->theirs;
}

/* --force may cost a folder that a build remakes, but never what dbox could not read. */
static bool may_replace_skipped(struct plan *plan, const struct merge *merge)
{
    if (access(worktree_file(plan->worktree, merge->path), R_OK) == 0)
        return overrules(plan, merge);
    list_add(&plan->conflicts, fmt("%s, which you cannot read, so even --force leaves it",
                                   path_for_people(merge->path)));
    return false;
}

static struct node merge_node(struct plan *plan, const struct span *span, struct merge merge)
{
    struct vault *vault = plan->worktree->vault;
    bool is_theirs_skipped = node_is(merge.theirs, NODE_SKIPPED);

    merge.part = git_part_of(merge.path, &merge.git_dir);
    if (is_left_alone(plan, span, &merge))
        return merge.ours;
    if (is_lenient(merge.part) && is_going(vault, span, merge.git_dir))
        return merge.theirs;
    /* What is not held can be neither restored nor removed. */
    if (node_is(merge.ours, NODE_SKIPPED))
        return merge.theirs.mode && !is_theirs_skipped && may_replace_skipped(plan, &merge)
                   ? merge.theirs
                   : merge.ours;
    if (is_theirs_skipped && S_ISDIR(merge.ours.mode))
        return merge.ours;
    if (is_theirs_skipped)
        merge.theirs = (struct node){0};
    if (node_is(merge.base, NODE_SKIPPED))
        merge.base = (struct node){0};

    struct node own = merge_own(plan, &merge);
    if (node_is(own, NODE_LINKED) && !nodes_are_alike(own, merge.ours) &&
        !link_is_intact(vault, own.id)) {
        list_add(&plan->lost, merge.path);
        return merge.ours;
    }
    if (!S_ISDIR(merge.ours.mode) && !S_ISDIR(merge.theirs.mode))
        return own;
    return join(plan, &merge, own, merge_folder(plan, span, &merge));
}

static struct id merge_folder(struct plan *plan, const struct span *span,
                              const struct merge *folder)
{
    struct vault *vault = plan->worktree->vault;
    struct nodes base = tree_read(vault, node_contents(folder->base));
    struct nodes ours = tree_read(vault, node_contents(folder->ours));
    struct nodes theirs = tree_read(vault, node_contents(folder->theirs));
    struct list names = {0};
    struct buf tree = {0};

    FOR_EACH_NODE (node, ours)
        list_add(&names, node->name);
    FOR_EACH_NODE (node, theirs)
        list_add(&names, node->name);
    list_sort_unique(&names);
    FOR_EACH_TEXT (name, names) {
        struct merge merge = {.base = nodes_find(base, name),
                              .ours = nodes_find(ours, name),
                              .theirs = nodes_find(theirs, name)};
        struct node node = merge.ours;

        if (!nodes_are_same(merge.base, merge.theirs) &&
            !nodes_are_same(merge.ours, merge.theirs)) {
            merge.path = path_in(folder->path, name);
            node = merge_node(plan, span, merge);
        }
        node.name = name;
        tree_add(&tree, node);
    }
    struct id id = tree_put(vault, tree);
    void *spent[] = {base.at, ours.at, theirs.at, names.at, tree.data};
    for (size_t i = 0; i < COUNT(spent); i++)
        arena_resize(spent[i], 0);
    return id;
}

/* Adds to the plan the change from the snapshot `from` to `to`. */
void plan_span(struct plan *plan, struct id from, struct id to)
{
    struct span span = {.from = from, .to = to};

    if (!plan->spares_git)
        plan_git_state(plan, &span);
    plan->wanted = merge_folder(plan, &span,
                                &(struct merge){.path = "",
                                                .base = {.mode = S_IFDIR, .id = span.from},
                                                .ours = {.mode = S_IFDIR, .id = plan->wanted},
                                                .theirs = {.mode = S_IFDIR, .id = to}});
    plan_git_objects(plan, &span);
    list_sort_unique(&plan->conflicts);
}
