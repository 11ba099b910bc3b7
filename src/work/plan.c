/*
 * Works out how to make some changes to the project as it is now, without touching it. A path that
 * is already as wanted needs no step, so planning again after an interruption gives what is left.
 */
#include "work/vault.h"

static void add_step(struct plan *plan, const char *path, struct node to)
{
    changes_add(&plan->steps, (struct change){path, tree_find(plan->vault, plan->now, path), to});
}

static void add_conflict(struct plan *plan, const char *path)
{
    const char *below = path_below(OUTSIDE_GIT, path);

    list_add(&plan->conflicts, below ? path_join(".git", below) : path);
}

/* True if a folder that a file is to replace has new files, or holds ignored data. */
static bool has_gained(struct plan *plan, const struct change *change, struct node now)
{
    if (!S_ISDIR(now.mode) || !node_is_file(change->to))
        return false;
    struct changes since = tree_compare(plan->vault, change->from.id, now.id, "");
    FOR_EACH_CHANGE (gain, since)
        if (node_is_file(gain->to))
            return true;
    return tree_unrecorded(plan->vault, now.id).len > 0;
}

/* Adds a step for one path, or a conflict if the user has changed that path since. */
static void plan_path(struct plan *plan, const struct change *change, enum git_part part)
{
    struct node now = tree_find(plan->vault, plan->now, change->path);
    bool is_as_left =
        nodes_are_alike(now, change->from) || (S_ISDIR(now.mode) && S_ISDIR(change->from.mode));

    if (nodes_are_alike(now, change->to))
        return;
    if (S_ISDIR(now.mode) && S_ISDIR(change->to.mode) && !nodes_are_alike(now, change->from) &&
        !plan->is_resumed)
        return; /* only its mode would change, and the user has chosen another */
    if (plan->is_forced || (is_as_left && !has_gained(plan, change, now)) ||
        (S_ISDIR(now.mode) && S_ISDIR(change->to.mode)) || (plan->is_resumed && !now.mode))
        add_step(plan, change->path, change->to);
    else if (part != GIT_LOG)
        add_conflict(plan, change->path);
}

/* Plans the index entry by entry, or as a plain file if git cannot read it. */
static void plan_index(struct plan *plan, const struct change *change)
{
    struct vault *vault = plan->vault;
    struct node file = tree_find(vault, plan->now, change->path);
    struct pairs from = index_read(vault, change->from), to = index_read(vault, change->to);
    struct pairs now = nodes_are_alike(file, change->from) ? from : index_read(vault, file),
                 edits = {0};

    if (from.is_unreadable || to.is_unreadable || now.is_unreadable || !file.mode) {
        plan_path(plan, change, GIT_INDEX);
        return;
    }
    FOR_EACH_TEXT (path, pairs_differing(from, to)) {
        if (streq(pairs_find(now, path), pairs_find(to, path)))
            continue;
        if (plan->is_forced || streq(pairs_find(now, path), pairs_find(from, path)))
            pairs_add(&edits, path, pairs_find(to, path));
        else
            add_conflict(plan, fmt("%s, as staged", path));
    }
    if (edits.len > 0)
        add_step(plan, change->path,
                 pairs_differing(now, from).len == 0 ? change->to : index_edit(vault, file, edits));
}

/* Adds a conflict where a file or a symlink has replaced a folder that a step would write in. */
static void check_parents(struct plan *plan)
{
    struct list made = {0};

    FOR_EACH_CHANGE (step, plan->steps) {
        if (S_ISDIR(step->to.mode) && step->from.mode)
            list_add(&made, step->path);
        for (const char *parent = step->path;
             step->to.mode && !step->from.mode && strchr(parent, '/');) {
            parent = path_parent(parent);
            struct node now = tree_find(plan->vault, plan->now, parent);

            if (node_is_file(now) && !list_has(made, parent))
                add_conflict(plan, parent);
            if (now.mode)
                break;
        }
    }
    list_sort_unique(&plan->conflicts);
}

void plan_changes(struct plan *plan, struct changes changes)
{
    FOR_EACH_CHANGE (change, changes) {
        enum git_part part = git_part_of(change->path, NULL);

        if (part == GIT_INDEX && !S_ISDIR(change->from.mode) && !S_ISDIR(change->to.mode))
            plan_index(plan, change);
        else
            plan_path(plan, change, part);
    }
    check_parents(plan);
}

static struct node text_node(struct vault *vault, const char *text)
{
    return (struct node){.mode = S_IFREG | (0666 & ~file_umask()),
                         .id = blob_put(vault, bytes_of(text))};
}

/* Plans to remove the refs `names` from the packed-refs file at `path`. */
static void unpack(struct plan *plan, const char *path, struct list names)
{
    struct node packed = tree_find(plan->vault, plan->now, path);
    struct buf old = S_ISREG(packed.mode) ? blob_read(plan->vault, packed.id) : (struct buf){0},
               new = {0};
    bool is_dropped = false;

    FOR_EACH_TEXT (line, list_lines(buf_text(&old))) {
        if (*line != '^') /* that is what the tag on the line before points at */
            is_dropped = strchr(line, ' ') && list_has(names, strchr(line, ' ') + 1);
        if (!is_dropped)
            buf_fmt(&new, "%s\n", line);
    }
    if (new.len < old.len)
        add_step(plan, path, text_node(plan->vault, buf_text(&new)));
}

/* Returns the branches that worktrees outside the project are on. The run did not move those. */
static struct list others_branches(struct plan *plan)
{
    struct vault *vault = plan->vault;
    const char *common = vault_place(vault, vault->git), *own = vault_place(vault, vault->own_git);
    struct list dirs = LIST(common), branches = {0};

    FOR_EACH_TEXT (name, dir_names(path_join(common, "worktrees")))
        list_add(&dirs, fmt("%s/worktrees/%s", common, name));
    FOR_EACH_TEXT (dir, dirs) {
        const char *head = file_peek(path_join(dir, "HEAD")),
                   *place = file_peek(path_join(dir, "gitdir"));

        if (!streq(dir, own) && head && starts_with(head, "ref: ") &&
            !(place && path_below(vault->root, place)))
            list_add(&branches, head + strlen("ref: "));
    }
    return branches;
}

/* Plans each ref that differs between two snapshots. New values are written as loose refs. */
static void plan_refs(struct plan *plan, struct id from_id, struct id to_id, const char *git_dir)
{
    struct vault *vault = plan->vault;
    struct pairs from = refs_read(vault, from_id, git_dir), to = refs_read(vault, to_id, git_dir);
    struct pairs now = refs_read(vault, plan->now, git_dir);
    struct list others = streq(git_dir, vault->git) ? others_branches(plan) : (struct list){0},
                removed = {0};

    FOR_EACH_TEXT (name, pairs_differing(from, to)) {
        const char *wanted = pairs_find(to, name), *present = pairs_find(now, name);

        if (streq(present, wanted) || (*present && list_has(others, name)))
            continue;
        /* An interruption may have removed a loose ref, and so uncovered an older, packed one. */
        const char *packed = path_join(git_dir, "packed-refs");
        bool is_uncovered =
            plan->is_resumed && !tree_find(vault, plan->now, path_join(git_dir, name)).mode &&
            nodes_are_alike(tree_find(vault, plan->now, packed), tree_find(vault, from_id, packed));
        if (!plan->is_forced && !streq(present, pairs_find(from, name)) &&
            !(is_uncovered && !*wanted)) {
            add_conflict(plan, name);
            continue;
        }
        add_step(plan, path_join(git_dir, name),
                 *wanted ? text_node(vault, fmt("%s\n", wanted)) : (struct node){0});
        if (!*wanted)
            list_add(&removed, name);
    }
    unpack(plan, path_join(git_dir, "packed-refs"), removed);
}

/* True for a file of a worktree outside the project, which is restored only if it was removed. */
static bool is_another_worktrees(const struct vault *vault, const struct change *change)
{
    const char *below = path_below(vault->git, change->path);

    if (!below || !change->from.mode)
        return false;
    if (!starts_with(below, "worktrees/"))
        return !streq(vault->own_git, vault->git) &&
               list_has(LIST("HEAD", "index", "ORIG_HEAD", "logs/HEAD"), below);
    const char *dir = fmt("%s/worktrees/%s", vault->git, list_split(below, "/").at[1]);
    const char *place = file_peek(path_join(vault_place(vault, dir), "gitdir"));
    return !streq(dir, vault->own_git) && place && !path_below(vault->root, place);
}

/* Plans the changes from one snapshot to another, within the folder `scope`. */
void plan_between(struct plan *plan, struct id from, struct id to, const char *scope)
{
    struct changes all = tree_compare(plan->vault, from, to, ""), changes = {0};
    struct list git_dirs = {0};

    FOR_EACH_CHANGE (change, all) {
        const char *git_dir = NULL;
        enum git_part part = git_part_of(change->path, &git_dir);
        bool is_file = node_is_file(change->from) || node_is_file(change->to);

        if ((*scope && !path_below(scope, change->path)) ||
            is_another_worktrees(plan->vault, change))
            continue;
        if (part == GIT_REF && is_file)
            list_add(&git_dirs, git_dir);
        /* Objects are removed only if their whole repository is. */
        else if (part != GIT_OBJECT || !is_file ||
                 (!change->to.mode && !tree_find(plan->vault, to, git_dir).mode))
            changes_add(&changes, *change);
    }
    plan_changes(plan, changes);
    list_sort_unique(&git_dirs);
    FOR_EACH_TEXT (git_dir, git_dirs)
        plan_refs(plan, from, to, git_dir);
}

/*
 * Restores the objects that git has since packed or pruned. They go first, before any ref to them.
 */
void plan_missing_objects(struct plan *plan, struct id to)
{
    struct changes all = tree_compare(plan->vault, plan->now, to, ""), steps = {0};

    FOR_EACH_CHANGE (change, all)
        if (git_part_of(change->path, NULL) == GIT_OBJECT && !change->from.mode &&
            S_ISREG(change->to.mode))
            changes_add(&steps, *change);
    FOR_EACH_CHANGE (step, plan->steps)
        changes_add(&steps, *step);
    plan->steps = steps;
}

/* The steps that a user would notice: for files and, unless `files_alone`, for git's state. */
size_t plan_count(const struct plan *plan, bool files_alone)
{
    size_t count = 0;

    FOR_EACH_CHANGE (step, plan->steps) {
        enum git_part part = git_part_of(step->path, NULL);
        bool is_file = node_is_file(step->from) || node_is_file(step->to);

        count += files_alone       ? is_file && part == NOT_GIT
                 : part == NOT_GIT ? is_file || (step->from.mode && step->to.mode)
                                   : is_file && part != GIT_OBJECT && part != GIT_LOG;
    }
    return count;
}
