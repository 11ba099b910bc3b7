/* Finds and locks a vault: the folder in the state directory that has a project's snapshots. */
#include "work/vault.h"

/*
 * The name comes from the project's inode and birth time. So the vault follows a rename, and a new
 * project at the same path does not get it.
 */
const char *vault_dir_of(const struct host *host)
{
    const char *root = path_real(host->repo), *birth = path_birth(root);

    return fmt("%s/projects/%s", host->state, digest_of(LIST(birth ? birth : root)));
}

/* Returns an err to pass to a call. After the first error, later ones are discarded. */
struct err *vault_err(struct vault *vault)
{
    static struct err later;

    return vault->err.message ? &later : &vault->err;
}

int vault_result(const struct vault *vault, struct err *err)
{
    if (!vault->err.message)
        return 0;
    *err = vault->err;
    return -1;
}

/* Opens the vault in `dir`, and waits for its lock. Call vault_close even after a failure. */
int vault_open_at(struct vault *vault, const struct host *host, const char *dir, struct err *err)
{
    *vault = (struct vault){.host = host,
                            .dir = dir,
                            .scratch = path_join(dir, "scratch"),
                            .git = ".git",
                            .own_git = ".git",
                            .root = "/",
                            .lock = -1};
    if (dir_make(dir, 0700, vault_err(vault)) == 0 && (vault->lock = file_lock(dir, true)) < 0)
        vault_fail_errno(vault, "cannot lock %s", dir);
    vault_project_load(vault); /* fails if a later dbox wrote the vault */
    if (!vault->err.message) {
        tree_remove(vault->scratch);
        dir_make(vault->scratch, 0700, vault_err(vault));
    }
    return vault_result(vault, err);
}

int vault_open(struct vault *vault, const struct host *host, struct err *err)
{
    const char *own;

    *vault = (struct vault){.lock = -1};
    if (host_need_cwd(host, &vault->err) < 0)
        return vault_result(vault, err);
    if (vault_open_at(vault, host, vault_dir_of(host), err) < 0)
        return -1;
    vault->root = path_real(host->repo);
    if ((vault->outside = repo_outside(vault->root, &own))) {
        vault->git = OUTSIDE_GIT;
        vault->own_git = path_join(OUTSIDE_GIT, path_below(vault->outside, own));
    }
    if (!streq(vault_project_load(vault), vault->root))
        vault_project_save(vault);
    return vault_result(vault, err);
}

/* Returns -1 if anything failed while the vault was open. */
int vault_close(struct vault *vault, struct err *err)
{
    if (vault->lock >= 0) {
        FOR_EACH_TEXT (name, dir_names(vault->scratch))
            tree_remove(path_join(vault->scratch, name));
        close(vault->lock);
    }
    vault->lock = -1;
    return vault_result(vault, err);
}

/* Where a path of a snapshot is on the disk, or NULL if its repository is no longer known. */
const char *vault_place(const struct vault *vault, const char *path)
{
    const char *below = path_below(OUTSIDE_GIT, path);

    if (!below)
        return path_join(vault->root, path);
    return vault->outside ? path_join(vault->outside, below) : NULL;
}

/* Fails while a run writes in that workspace or, if it is NULL, in the project itself. */
void vault_check_idle(struct vault *vault, const char *workspace)
{
    const struct run *run = run_writing_to(vault->host, vault->dir, workspace, vault->root);

    if (!run || vault->err.message)
        return;
    err_set(&vault->err, "the run %s is still writing there", run->name);
    vault->err.hint = fmt("wait for it, or end it with: d --stop %s", run->name);
}

void vault_check_not_merging(struct vault *vault)
{
    FOR_EACH_TEXT (
        name, LIST("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"))
        if (path_exists(path_join(vault_place(vault, vault->own_git), name)))
            vault_fail(vault, "a %s is in progress in the project; finish or abort it first",
                       name[0] == 'r' ? "rebase" : "merge");
}
