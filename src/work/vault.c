/* Finds and locks a vault: the folder in the state directory that has a project's history. */
#include "term/term.h"
#include "work/history.h"

enum { QUIET_MS = 1000, PROGRESS_MS = 100, LOCK_POLL_MS = 5 };

/*
 * A name from a folder's inode and birth time. So a vault follows a rename, and a new project at
 * the same path does not get it.
 */
static const char *name_for(const char *folder)
{
    const char *root = path_real(folder), *birth = path_birth(root);

    return digest_of(LIST(birth ? birth : root));
}

const char *vault_dir_of(const struct host *host)
{
    return fmt("%s/projects/%s", host->state, name_for(host->repo));
}

/* Lists the current project's workspaces. */
struct list workspace_names(const struct host *host)
{
    return host->cwd ? dir_names(path_join(vault_dir_of(host), "workspaces")) : (struct list){0};
}

/* True if the vault's project is not where it was last seen, under that name or another. */
bool vault_is_orphan(const char *dir, const char *project)
{
    if (!project || (path_is_dir(project) && streq(name_for(project), path_name(dir))))
        return !project;
    FOR_EACH_TEXT (name, dir_names(path_parent(project)))
        if (streq(name_for(path_join(path_parent(project), name)), path_name(dir)))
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
    return name_for(streq(path_name(project->outside), ".git") ? path_parent(project->outside)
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
    store_close(vault);
    if (vault->lock >= 0) {
        FOR_EACH_TEXT (name, dir_names(vault->scratch))
            tree_remove(path_join(vault->scratch, name));
        close(vault->lock);
    }
    vault->lock = -1;
    return vault_result(vault, err);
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

/* Fails while a run writes there. A workspace's lock also catches one that has no name yet. */
void worktree_check_idle(const struct worktree *worktree)
{
    struct vault *vault = worktree->vault;
    const struct run *run =
        run_writing_to(vault->host, vault->dir, worktree->workspace, worktree->root);

    if (run)
        vault_refuse(vault, fmt("the run %s is still writing there", run->name), (struct list){0},
                     fmt("wait for it, or end it with: d --stop %s", run->name));
    if (worktree->workspace && file_is_locked(worktree->dir))
        vault_fail(vault, "a run is starting or ending in the workspace %s; try again",
                   worktree->workspace);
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
