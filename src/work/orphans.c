/*
 * Workspaces whose project was deleted, or replaced by a copy. Such a one moves to the vault of any
 * project that has the commit it starts from, when it is named there.
 */
#include "work/history.h"

/* Finds the vault of a lost project with such a workspace. One for this path comes first. */
static const char *find_vault(const struct host *host, const char *name)
{
    const char *projects = path_join(host->state, "projects");
    struct list found = {0};

    FOR_EACH_TEXT (vault, dir_names(projects)) {
        const char *dir = path_join(projects, vault);

        if (!path_exists(fmt("%s/workspaces/%s", dir, name)) ||
            !vault_is_orphan(dir, vault_project_of(dir)))
            continue;
        if (host->cwd && streq(vault_project_of(dir), path_real(host->repo)))
            return dir;
        list_add(&found, dir);
    }
    return found.len > 0 ? found.at[0] : NULL;
}

/* A run takes over a workspace only if nothing speaks against it; the user may want a new one. */
static bool belongs_here(const struct host *host, const char *dir, const char *name,
                         bool is_for_run)
{
    bool is_same_path = streq(vault_project_of(dir), path_real(host->repo));
    struct workspace_record record;

    if (!workspace_load(&(struct vault){0}, fmt("%s/workspaces/%s", dir, name), &record) ||
        (is_for_run && !is_same_path))
        return false;
    if (!id_is_set(id_of(record.applied.head)))
        return is_same_path && !is_for_run;
    return process_query(git_argv((struct git_target){.dir = host->repo},
                                  LIST("cat-file", "-e", record.applied.head)),
                         &(struct buf){0}, &(struct err){0}) == 0;
}

/* The two vaults are locked one after the other, since they may share their store. */
static bool move_here(const struct host *host, const char *dir, const char *name)
{
    struct vault vault;
    struct err ignored;
    const char *store = vault_open(&vault, host, &ignored) == 0 ? vault.store->dir : NULL;
    const char *to = fmt("%s/workspaces/%s", vault_dir_of(host), name);

    if (vault_close(&vault, &ignored) < 0 || !store)
        return false;
    if (vault_open_at(&vault, host, dir, &ignored) == 0) {
        const struct worktree *worktree = worktree_named(&vault, name);

        worktree_check_idle(worktree);
        store_import(&vault, store);
        if (!vault.err.message && dir_make(path_parent(to), 0700, &vault.err) == 0 &&
            rename(worktree->dir, to) < 0)
            vault_fail_errno(&vault, "cannot move %s", worktree->dir);
    }
    return vault_close(&vault, &ignored) == 0;
}

/* Brings an orphan here if this project lacks that name. Returns its vault if it stays there. */
const char *orphan_recover(const struct host *host, const char *name, bool is_for_run)
{
    const char *dir = name && name_is_valid(name) && !list_has(workspace_names(host), name)
                          ? find_vault(host, name)
                          : NULL;

    return dir && host->cwd && belongs_here(host, dir, name, is_for_run) &&
                   move_here(host, dir, name)
               ? NULL
               : dir;
}
