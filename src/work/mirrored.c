/*
 * For a workspace on another machine, whose files here are a copy: what is worth fetching, and what
 * an undo has changed here and has yet to be sent there.
 */
#include "wire/sync.h"
#include "work/history.h"

static int open_work(struct work *work, struct vault *vault, const struct workspace *workspace,
                     const struct host *host, struct err *err)
{
    if (vault_open_for(vault, host, workspace, err) < 0)
        return -1;
    *work = (struct work){.vault = vault, .worktree = worktree_named(vault, workspace->name)};
    return 0;
}

/* Adds to `kept` those of `items` that are worth fetching. Any file among them is large. */
int workspace_unskipped(const struct workspace *workspace, const struct host *host,
                        struct list items, struct list *kept, struct err *err)
{
    struct ignores ignores = {0};
    struct vault vault;
    struct work work;

    if (open_work(&work, &vault, workspace, host, err) < 0)
        return vault_close(&vault, err);
    FOR_EACH_TEXT (item, items) {
        char *path;
        mode_t mode = (mode_t)strtoul(item, &path, 8);

        path++;
        if (!(!S_ISDIR(mode) || (mode & SYNC_TAGGED) || skip_matches(vault.record.skip, path)) ||
            !ignores_match(work_ignores(&work, &ignores, path), path, S_ISDIR(mode)))
            list_add(kept, item);
    }
    ignores_close(&ignores);
    return vault_close(&vault, err);
}

/* Records the large files that were not fetched, for --drop. */
int workspace_note_large(const struct workspace *workspace, struct list paths, struct err *err)
{
    return file_replace(path_join(workspace->dir, "large.json"),
                        cJSON_PrintUnformatted(json_list(paths)), err);
}

struct list workspace_large(const char *dir)
{
    return json_texts(cJSON_Parse(file_peek(path_join(dir, "large.json"))));
}

/* The file that names the snapshot which the other machine has, while this one has another. */
static const char *note_path(const char *dir)
{
    return path_join(dir, "unsent");
}

void mirror_note_unsent(const struct worktree *worktree)
{
    if (worktree->workspace && path_exists(path_join(worktree->dir, "unfetched")) &&
        !path_exists(note_path(worktree->dir)))
        file_replace(note_path(worktree->dir),
                     id_text(snapshot_take(worktree, (struct snapshot_options){0})),
                     vault_err(worktree->vault));
}

bool workspace_has_unsent(const struct workspace *workspace)
{
    return workspace->name && path_exists(note_path(workspace->dir));
}

/* Lists what is to be removed there, with a mode of 0 and the innermost first, and then written. */
int workspace_unsent(const struct workspace *workspace, const struct host *host, struct list *items,
                     struct err *err)
{
    struct vault vault;
    struct work work;

    if (open_work(&work, &vault, workspace, host, err) < 0)
        return vault_close(&vault, err);
    history_open(work.worktree);

    struct id there = id_of(file_peek(note_path(workspace->dir)));
    struct changes changes =
        tree_compare(&vault, there,
                     snapshot_take(work.worktree, (struct snapshot_options){.also = {there}}), "");
    for (size_t i = changes.len; i-- > 0;)
        if ((changes.at[i].from.mode &&
             S_ISDIR(changes.at[i].from.mode) != S_ISDIR(changes.at[i].to.mode)) ||
            !changes.at[i].to.mode)
            list_add(items, fmt("0 %s", changes.at[i].path));
    FOR_EACH_CHANGE (change, changes) {
        struct item item = {.node.name = worktree_file(work.worktree, change->path)};

        if (change->to.mode && !node_is(change->to, NODE_SKIPPED) && item_stat(&item, AT_FDCWD))
            list_add(items, fmt("%o %s", (unsigned)item.node.mode, change->path));
    }
    return vault_close(&vault, err);
}

void workspace_note_sent(const struct workspace *workspace)
{
    unlink(note_path(workspace->dir));
}
