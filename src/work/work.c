/* Reads a workspace through a snapshot, so that no config or link that a tool wrote is obeyed. */
#include "work/history.h"

int workspace_check_name(const char *name, struct err *err)
{
    return name_is_valid(name)
               ? 0
               : fail(err, "'%s' is not a workspace's name: use letters, digits, _ and -", name);
}

/*
 * Opens the vault too, which the caller closes even after a failure. With `may_be_orphan` that can
 * be the vault of a project which is gone.
 */
int work_open(struct work *work, struct vault *vault, const struct host *host, const char *name,
              bool may_be_orphan, struct err *err)
{
    const char *orphan = orphan_recover(host, name, false);

    if ((orphan && may_be_orphan ? vault_open_at(vault, host, orphan, err)
                                 : vault_open(vault, host, err)) < 0 ||
        workspace_check_name(name, &vault->err) < 0)
        return vault_result(vault, err);
    *work = (struct work){.vault = vault, .worktree = worktree_named(vault, name)};
    if (!workspace_load(vault, work->worktree->dir, &work->record) && !vault->err.message) {
        err_set(&vault->err, "this project has no workspace '%s'", name);
        vault->err.hint = orphan ? fmt("%s had one, which can be applied in a clone of that",
                                       vault_project_of(orphan))
                                 : "`d --ps` lists them";
        err_suggest(&vault->err, workspace_names(host), name);
    }
    /* What was left at a ref of the project counts as applied once the user has merged it. */
    const struct applied *offered = work->record.offered;
    if (offered && offered->commit &&
        git_try(vault, NULL, LIST("merge-base", "--is-ancestor", offered->commit, "HEAD"))) {
        work->record.applied = *offered;
        work->record.offered = NULL;
    }
    return vault_result(vault, err);
}

/* What will count as applied once the project has all that the workspace holds now. */
struct applied *work_applied_now(const struct work *work, const char *head)
{
    struct applied *applied = NEW(struct applied);

    *applied = (struct applied){.base = id_text(work->unignored), .head = head};
    return applied;
}

/* Points `ignores` at the innermost repository that holds a path, and returns it. */
struct ignores *work_ignores(const struct work *work, struct ignores *ignores, const char *path)
{
    const char *folder = path;

    do
        folder = strchr(folder, '/') ? path_parent(folder) : "";
    while (*folder && !path_exists(worktree_file(work->worktree, path_join(folder, ".git"))));
    if (!streq(folder, ignores->folder)) {
        ignores_close(ignores);
        *ignores = (struct ignores){.worktree = work->worktree, .folder = folder};
    }
    return ignores;
}

/* True for a submodule that the workspace has checked out. Only the user's git can do that here. */
static bool is_new_submodule(const struct work *work, const char *folder)
{
    const char *link = path_join(folder, ".git");

    return S_ISREG(tree_find(work->vault, work->tip, link).mode) &&
           !tree_find(work->vault, work->base, link).mode;
}

/* Finds the new files and folders that git ignores, or that are in a new submodule. */
static void find_ignored(struct work *work)
{
    struct changes changes = tree_compare(work->vault, work->base, work->tip, "");
    struct ignores ignores = {0};
    const char *last = NULL;

    work->ignored = (struct changes){0};
    work->submodules = (struct list){0};
    FOR_EACH_CHANGE (change, changes)
        if (ends_with(change->path, "/.git") && is_new_submodule(work, path_parent(change->path)))
            list_add(&work->submodules, path_parent(change->path));
    FOR_EACH_CHANGE (change, changes) {
        if (change->from.mode || node_is(change->to, NODE_SKIPPED) ||
            (last && path_below(last, change->path)) ||
            (!list_has(work->submodules, path_parent(change->path)) &&
             (git_part_of(change->path, NULL) != NOT_GIT ||
              !ignores_match(work_ignores(work, &ignores, change->path), change->path, false))))
            continue;
        changes_add(&work->ignored, (struct change){.path = change->path, .from = change->to});
        last = change->path;
    }
    ignores_close(&ignores);
}

/* Finds how the workspace's files differ from those in one of its earlier snapshots. */
void work_compare(struct work *work, struct id base)
{
    struct vault *vault = work->vault;
    struct changes all = tree_compare(vault, base, work->now, ""), unskipped = {0};

    /* What was skipped then never reached the project, so all of it is new. */
    FOR_EACH_CHANGE (change, all)
        if (node_is(change->from, NODE_SKIPPED) && !node_is(change->to, NODE_SKIPPED))
            changes_add(&unskipped, (struct change){.path = change->path});
    work->base = tree_edit(vault, base, unskipped);
    work->tip = work->now;
    sparse_fill(work);
    find_ignored(work);
    work->unignored = tree_edit(vault, work->now, work->ignored);
    work->tip = tree_edit(vault, work->tip, work->ignored);
    work->changes = files_among(tree_compare(vault, work->base, work->tip, ""));
}

/* Takes a snapshot, and finds what changed since the last apply. */
void work_examine(struct work *work)
{
    struct id base = id_of(work->record.applied.base);

    work->now = snapshot_take(work->worktree, (struct snapshot_options){.also = {base}});
    work_compare(work, base);
    work->record.files_changed = (int64_t)work->changes.len;
}

void work_save(struct work *work)
{
    workspace_save(work->vault, work->worktree->dir, &work->record);
}
