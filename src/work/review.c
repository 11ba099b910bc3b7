/* --diff and --drop of a workspace. */
#include "term/term.h"
#include "work/vault.h"

int workspace_diff(const struct host *host, const char *name, struct list options, struct err *err)
{
    struct vault vault;
    struct work work;

    if (work_open(&work, &vault, host, name, err) < 0)
        return vault_close(&vault, err);
    work_examine(&work);
    return diff_show(&vault, files_among(work.changes, ""), options, err);
}

/* Fails if the workspace has work that the project has not received. */
static void check_applied(struct work *work)
{
    struct vault *vault = work->vault;
    const char *tip = "";
    struct list left = {0};

    work_examine(work);
    if (work->record.files_changed > 0)
        list_add(&left, fmt("changes to %s", text_count((int)work->record.files_changed, "file")));
    if (vault_has_repository(vault))
        tip = work_head(work);
    if (*tip && !streq(tip, work->record.applied.head))
        list_add(&left, "commits");
    list_extend(&left, work_other_refs(work));
    if (work->record.journal)
        list_add(&left, "an apply that was interrupted");
    if (left.len == 0 || vault->err.message)
        return;
    err_set(&vault->err, "the workspace %s has work that was not applied:", work->name);
    vault->err.hint = fmt("%s\n`d --apply %s` brings it here, and --force discards it",
                          list_for_people(left), work->name);
}

/*
 * Moves the workspace to the scratch folder, which is emptied when the vault is closed or opened.
 */
int workspace_drop(const struct host *host, const char *name, bool is_forced, struct err *err)
{
    struct vault vault;
    struct work work;

    if (work_open(&work, &vault, host, name, err) < 0)
        return vault_close(&vault, err);
    work_check_idle(&work);
    if (!is_forced && !vault.err.message)
        check_applied(&work);
    if (!vault.err.message && rename(work.dir, path_join(vault.scratch, "dropped")) < 0)
        vault_fail_errno(&vault, "cannot remove %s", work.dir);
    if (vault_close(&vault, err) < 0)
        return -1;
    note("dropped the workspace %s", name);
    return 0;
}
