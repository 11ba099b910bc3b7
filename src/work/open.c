/* Opens and closes a vault, with its store. A vault of an earlier format is migrated first. */
#include "term/term.h"
#include "work/history.h"

enum { QUIET_MS = 1000 };

static struct worktree project_at(struct vault *vault, const char *root)
{
    struct worktree project = {vault, .root = root, .dir = vault->dir, .git = ".git",
                               .own_git = ".git"};
    const char *own;

    if ((project.outside = repo_outside(root, &own))) {
        project.git = OUTSIDE_GIT;
        project.own_git = path_join(OUTSIDE_GIT, path_below(project.outside, own));
    }
    return project;
}

/* The worktrees of a repository share the store that is named for the main one. */
static const char *store_for(const struct worktree *project)
{
    if (!project->outside)
        return path_name(project->dir);
    return folder_id(streq(path_name(project->outside), ".git") ? path_parent(project->outside)
                                                                : project->outside);
}

/* `root` is where the project is now, or NULL if the caller does not know. */
static int open_vault(struct vault *vault, const struct host *host, const char *dir,
                      const char *root, struct err *err)
{
    struct vault_record *record = &vault->record;

    *vault = (struct vault){.host = host,
                            .dir = dir,
                            .scratch = path_join(dir, "scratch"),
                            .shown_ms = clock_ms() + QUIET_MS};
    vault_record_load(vault); /* for the name of the store, in which the lock's holder is noted */
    vault->lock = vault_lock(vault, dir);
    vault_record_load(vault);
    if (vault->err.message)
        return vault_result(vault, err);

    bool is_known = record->store && (!root || streq(root, record->project));
    record->project = root ? root : record->project ? record->project : "/nonexistent";
    vault->project = project_at(vault, record->project);
    if (!record->store) {
        record->store = store_for(&vault->project);
        record->skip = list_split(settings[S_SNAPSHOT_SKIP].fallback, " ");
    }
    tree_remove(vault->scratch);
    dir_make(vault->scratch, 0700, vault_err(vault));
    if (!is_known)
        vault_record_save(vault);
    store_open(vault);
    vault_migrate(vault);
    return vault_result(vault, err);
}

/* Opens the current project's vault. Call vault_close even after a failure. */
int vault_open(struct vault *vault, const struct host *host, struct err *err)
{
    *vault = (struct vault){.lock = -1};
    if (host_need_cwd(host, &vault->err) < 0)
        return vault_result(vault, err);
    return open_vault(vault, host, vault_dir_of(host), path_real(host->repo), err);
}

/* The same for the vault in `dir`, whose project may be gone. */
int vault_open_at(struct vault *vault, const struct host *host, const char *dir, struct err *err)
{
    return open_vault(vault, host, dir, NULL, err);
}

/* The same for the vault that has a workspace. If that has no name, the current project's. */
int vault_open_for(struct vault *vault, const struct host *host, const struct workspace *workspace,
                   struct err *err)
{
    return workspace->name
               ? vault_open_at(vault, host, path_parent(path_parent(workspace->dir)), err)
               : vault_open(vault, host, err);
}

/* Commands such as --undo name no tool, so the vault remembers the setting of the last run. */
void vault_set_skip(struct vault *vault, const struct spec *spec)
{
    struct list skip = spec_keys(spec, S_SNAPSHOT_SKIP);

    if (streq(digest_of(skip), digest_of(vault->record.skip)))
        return;
    vault->record.skip = skip;
    vault_record_save(vault);
}

/* Returns -1 if anything failed while the vault was open. */
int vault_close(struct vault *vault, struct err *err)
{
    progress_end();
    vault_thaw(vault);
    store_close(vault);
    if (vault->lock >= 0) {
        FOR_EACH_TEXT (name, dir_names(vault->scratch))
            tree_remove(path_join(vault->scratch, name));
        close(vault->lock);
    }
    vault->lock = -1;
    return vault_result(vault, err);
}
