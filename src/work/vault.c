/* What all work on a vault needs: its name, its lock, its first error, and its worktrees' paths. */
#include "work/vault.h"
#include "term/term.h"

enum { PROGRESS_MS = 100, LOCK_POLL_MS = 5 };

/* A vault follows a rename, and a new project at the same path does not get it. */
const char *vault_dir_of(const struct host *host)
{
    return fmt("%s/projects/%s", host->state, folder_id(host->repo));
}

/* Lists the current project's workspaces. */
struct list workspace_names(const struct host *host)
{
    return host->cwd ? dir_names(path_join(vault_dir_of(host), "workspaces")) : (struct list){0};
}

/* True if the vault's project is not where it was last seen, under that name or another. */
bool vault_is_orphan(const char *dir, const char *project)
{
    if (!project || (path_is_dir(project) && streq(folder_id(project), path_name(dir))))
        return !project;
    FOR_EACH_TEXT (name, dir_names(path_parent(project)))
        if (streq(folder_id(path_join(path_parent(project), name)), path_name(dir)))
            return false;
    return true;
}

/* Returns an err to pass to a call. After the first error, later ones are discarded. */
struct err *vault_err(struct vault *vault)
{
    static struct err later;

    return vault->err.message ? &later : &vault->err;
}

/* Fails with a list of names below the message, and then advice. */
void vault_refuse(struct vault *vault, const char *message, struct list names, const char *advice)
{
    if (vault->err.message)
        return;
    err_set(&vault->err, "%s", message);
    vault->err.hint = names.len > 0 ? fmt("%s\n%s", list_for_people(names), advice) : advice;
}

int vault_result(const struct vault *vault, struct err *err)
{
    if (!vault->err.message)
        return 0;
    *err = vault->err;
    return -1;
}

/* Like arena_release, unless the arena has the vault's error. */
void vault_release(const struct vault *vault, uint64_t mark)
{
    if (!vault->err.message)
        arena_release(mark);
}

static bool is_time_to_show(struct vault *vault)
{
    if (clock_ms() - vault->shown_ms < PROGRESS_MS)
        return false;
    vault->shown_ms = clock_ms();
    return true;
}

/* After a second, shows what is being done: on the terminal, and to whoever waits for the lock. */
void vault_progress(struct vault *vault, const char *doing, size_t files)
{
    if (!is_time_to_show(vault))
        return;
    const char *text = fmt("%s: %zu files", doing, files);
    progress(text);
    file_write(path_join(vault->store->dir, "doing"), text, 0600, &(struct err){0});
}

/* Locks a vault's or a store's folder. Returns the lock, or -1. */
int vault_lock(struct vault *vault, const char *dir)
{
    int lock = -1;

    if (vault->err.message || dir_make(dir, 0700, &vault->err) < 0)
        return -1;
    while ((lock = file_lock(dir, false)) < 0 && errno == EWOULDBLOCK) {
        if (is_time_to_show(vault)) {
            const char *doing =
                file_peek(fmt("%s/stores/%s/doing", vault->host->state, vault->record.store));

            progress(fmt("waiting for another dbox, which is %s",
                         doing && *doing ? doing : "at work on this project's history"));
        }
        sleep_ms(LOCK_POLL_MS);
    }
    if (lock < 0)
        vault_fail_errno(vault, "cannot lock %s", dir);
    progress_end();
    return lock;
}

/* Returns a path in the scratch folder that is not taken. */
const char *vault_scratch(struct vault *vault)
{
    return path_join(vault->scratch, random_hex());
}

/* The worktree of a workspace or, for NULL, of the project. */
struct worktree *worktree_named(struct vault *vault, const char *workspace)
{
    if (!workspace)
        return &vault->project;
    struct worktree *worktree = NEW(struct worktree);
    const char *dir = path_real(fmt("%s/workspaces/%s", vault->dir, workspace));

    *worktree =
        (struct worktree){vault, workspace, path_join(dir, "files"), dir, NULL, ".git", ".git"};
    return worktree;
}

/* Where a path of a snapshot is on the disk. */
const char *worktree_file(const struct worktree *worktree, const char *path)
{
    const char *below = path_below(OUTSIDE_GIT, path = path_unmarked(path));

    return below && worktree->outside ? path_join(worktree->outside, below)
                                      : path_join(worktree->root, path);
}

/* The reverse. Returns NULL if no snapshot of this worktree would have the file. */
const char *worktree_path(const struct worktree *worktree, const char *file)
{
    const char *below = worktree->outside ? path_below(worktree->outside, file) : NULL;

    return below ? path_join(OUTSIDE_GIT, below) : path_below(worktree->root, file);
}

/* The start of a command that acts on that workspace, or with NULL on the project. */
const char *command_in(const char *workspace)
{
    return workspace ? fmt("d -w %s", workspace) : "d";
}

static const struct run *run_in(const struct worktree *worktree, bool spares_idle)
{
    const struct vault *vault = worktree->vault;

    return run_writing_to(vault->host, vault->dir, worktree->workspace, worktree->root,
                          spares_idle);
}

static void refuse_for(struct vault *vault, const struct run *run)
{
    vault_refuse(vault, fmt("the run %s is still writing there", run->name), (struct list){0},
                 fmt("%s, or end it with: d --stop %s",
                     run->activity.is_in_turn ? "wait for its answer, interrupt it" : "wait for it",
                     run->name));
}

/* Fails while a run writes there. A workspace's lock also catches one that has no name yet. */
void worktree_check_idle(const struct worktree *worktree)
{
    const struct run *run = run_in(worktree, false);

    if (run)
        refuse_for(worktree->vault, run);
    if (worktree->workspace && file_is_locked(worktree->dir))
        vault_fail(worktree->vault, "a run is starting or ending in the workspace %s; try again",
                   worktree->workspace);
}

/* The same, but a run may go on if it is between turns. */
void worktree_check_between_turns(const struct worktree *worktree)
{
    const struct run *run = run_in(worktree, true);

    if (run)
        refuse_for(worktree->vault, run);
    else if (!run_in(worktree, false))
        worktree_check_idle(worktree);
}

void worktree_check_not_merging(const struct worktree *worktree)
{
    FOR_EACH_TEXT (
        name, LIST("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"))
        if (path_exists(path_join(worktree_file(worktree, worktree->own_git), name)))
            vault_fail(worktree->vault,
                       "a %s is in progress in the project; finish or abort it first",
                       name[0] == 'r' ? "rebase" : "merge");
}
