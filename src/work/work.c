/* Reads a workspace through a snapshot, so that no config or link that a tool wrote is obeyed. */
#include "work/vault.h"

int workspace_check_name(const char *name, struct err *err)
{
    return name_is_valid(name)
               ? 0
               : fail(err, "'%s' is not a workspace's name: use letters, digits, _ and -", name);
}

/* Lists the current project's workspaces. */
struct list workspace_names(const struct host *host)
{
    return host->cwd ? dir_names(path_join(vault_dir_of(host), "workspaces")) : (struct list){0};
}

/* Opens the vault too, which the caller closes even after a failure. */
int work_open(struct work *work, struct vault *vault, const struct host *host, const char *name,
              struct err *err)
{
    if (vault_open(vault, host, err) < 0 || workspace_check_name(name, &vault->err) < 0)
        return vault_result(vault, err);
    *work = (struct work){
        .vault = vault, .name = name, .dir = fmt("%s/workspaces/%s", vault->dir, name)};
    if (!workspace_load(vault, work->dir, &work->record) && !vault->err.message) {
        err_set(&vault->err, "this project has no workspace '%s'", name);
        vault->err.hint = "`d --ps` lists them";
        err_suggest(&vault->err, workspace_names(host), name);
    }
    /* What a conflict left at refs/dbox counts as applied once the user has merged it. */
    const struct applied *offered = work->record.offered;
    if (offered && offered->commit &&
        git_try(vault, NULL, LIST("merge-base", "--is-ancestor", offered->commit, "HEAD"))) {
        work->record.applied = *offered;
        work->record.offered = NULL;
    }
    return vault_result(vault, err);
}

/* Fails while a run uses the workspace. The lock also catches one that has no name yet. */
void work_check_idle(struct work *work)
{
    vault_check_idle(work->vault, work->name);
    if (file_is_locked(work->dir))
        vault_fail(work->vault, "a run is starting or ending in the workspace %s; try again",
                   work->name);
}

/* What will count as applied once the project has all that the workspace holds now. */
struct applied *work_applied_now(const struct work *work, const char *head)
{
    struct applied *applied = NEW(struct applied);

    *applied =
        (struct applied){.base = fmt("%s", work->now.hex), .head = head, .skipped = work->skipped};
    return applied;
}

/* Files a change under `changes`, or under `skipped` if it is a new file that git ignores. */
static void sort_change(struct work *work, struct ignores *ignores, struct change change)
{
    if (change.from.mode == UNRECORDED)
        change.from = (struct node){0};
    if (!change.from.mode && node_is_file(change.to) && ignores_match(ignores, change.path))
        list_add(&work->skipped, change.path);
    else if (change.to.mode != UNRECORDED && (change.from.mode || change.to.mode))
        changes_add(&work->changes, change);
}

/*
 * Takes a snapshot, and finds what changed since the last apply. A file which that apply skipped
 * counts as new although it is in the base, because the project never got it.
 */
void work_examine(struct work *work)
{
    struct vault *vault = work->vault;
    struct ignores ignores = {.vault = vault,
                              .root = path_join(work->dir, "files"),
                              .asks_index = true,
                              .is_workspace = true};
    struct list skipped = work->record.applied.skipped;

    work->base = id_of(work->record.applied.base);
    work->now = snapshot_of_workspace(vault, work->dir, work->base);
    struct changes all = tree_compare(vault, work->base, work->now, "");
    FOR_EACH_CHANGE (change, all)
        if (git_part_of(change->path, NULL) == NOT_GIT && !list_has(skipped, change->path))
            sort_change(work, &ignores, *change);
    FOR_EACH_TEXT (path, skipped)
        sort_change(work, &ignores,
                    (struct change){.path = path, .to = tree_find(vault, work->now, path)});
    ignores_close(&ignores);
    work->record.files_changed = (int64_t)files_among(work->changes, "").len;
}

void work_save(struct work *work)
{
    workspace_save(work->vault, work->dir, &work->record);
}

static bool is_history(const char *below)
{
    return streq(below, "HEAD") || streq(below, "packed-refs") || path_below("reftable", below) ||
           path_below("objects", below) ||
           (path_below("refs", below) && !path_below("refs/dbox", below));
}

/*
 * Returns the workspace's commit, or "". Git reads it from a copy that has only refs and objects.
 */
const char *work_head(struct work *work)
{
    struct vault *vault = work->vault;
    const char *dir = work->git_dir = git_make_dir(vault, "workspace.git", true);
    const char *project = vault_place(vault, vault->git),
               *shallow = file_peek(path_join(project, "shallow"));
    struct changes files = tree_list(vault, work->now, ".git");

    FOR_EACH_CHANGE (file, files) {
        const char *below = path_below(".git", file->path), *to = path_join(dir, below);

        if (!S_ISREG(file->to.mode) || !is_history(below) || vault->err.message)
            continue;
        unlink(to);
        if (path_below("objects", below))
            blob_link(vault, file->to.id, to);
        else if (dir_make(path_parent(to), 0700, vault_err(vault)) == 0)
            blob_copy(vault, file->to.id, to, S_IFREG | 0600);
    }
    file_write(path_join(dir, "objects/info/alternates"),
               fmt("%s/objects\n%s/borrowed/.git/objects\n", project, work->dir), 0600,
               vault_err(vault));
    if (shallow)
        file_write(path_join(dir, "shallow"), fmt("%s\n", shallow), 0600, vault_err(vault));

    const char *head = git_try(vault, dir, LIST("rev-parse", "-q", "--verify", "HEAD^{commit}"));
    if (!head) /* whatever stood there, git must now take this for a repository */
        file_write(path_join(dir, "HEAD"), "ref: refs/heads/none\n", 0600, vault_err(vault));
    return head ? head : "";
}

/* True if the commit has been applied. */
static bool is_known(struct work *work, const char *commit)
{
    const char *applied = work->record.applied.head;

    return streq(commit, applied) ||
           (work->git_dir && *applied && commit[0] != '-' &&
            git_try(work->vault, work->git_dir,
                    LIST("merge-base", "--is-ancestor", commit, applied)));
}

/*
 * Lists the other branches, stashes and inner repositories that moved since the workspace was made.
 */
struct list work_other_refs(struct work *work)
{
    struct vault *vault = work->vault;
    struct id first = id_of(work->record.first);
    struct changes all = tree_compare(vault, first, work->now, "");
    struct pairs now = refs_read(vault, work->now, ".git");
    struct list names = {0};

    FOR_EACH_TEXT (name, pairs_differing(refs_read(vault, first, ".git"), now))
        if (!starts_with(name, "refs/remotes/") && *pairs_find(now, name) &&
            !is_known(work, pairs_find(now, name)))
            list_add(&names, name);
    FOR_EACH_CHANGE (change, all) {
        const char *git_dir = NULL;

        if (git_part_of(change->path, &git_dir) == GIT_OBJECT && S_ISREG(change->to.mode) &&
            !streq(git_dir, ".git"))
            list_add(&names, fmt("the history in %s", git_dir));
    }
    list_sort_unique(&names);
    return names;
}
