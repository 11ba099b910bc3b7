/* --diff and --drop of a workspace: what it has that the project lacks. */
#include "term/term.h"
#include "work/history.h"

/* Lists the commits that --apply would bring, and the files that differ only in them. */
static struct list commits_to_come(struct work *work)
{
    struct vault *vault = work->vault;
    struct list lines = {0}, shown = {0};

    if (!list_has(repos_changed(work, work->base), ".git"))
        return lines;
    struct pair_of_repos repos = {
        .work = work,
        .stand_in = git_stand_in(work->worktree, work->now, ".git"),
        .base = work->record.applied.head,
        .tip = refs_head_in(work->worktree, work->now, ".git", &(const char *){0})};
    const char *log = repos.tip && id_is_set(id_of(repos.tip))
                          ? git_try(vault, repos.stand_in,
                                    LIST("log", "--reverse", "--format=commit %h %s", repos.tip,
                                         *repos.base ? fmt("^%s", repos.base) : NULL))
                          : NULL;
    if (!log || !*log)
        return lines;
    lines = list_lines(log);
    FOR_EACH_CHANGE (change, work->changes)
        list_add(&shown, change->path);
    list_sort_unique(&shown);
    FOR_EACH_TEXT (path, commits_compare(&repos, repos.base, repos.tip).paths)
        if (!list_sorted_has(shown, path))
            list_add(&lines,
                     fmt("committed, with no change to the file: %s", text_printable(path)));
    return lines;
}

int workspace_diff(const struct host *host, const char *name, struct list options, struct err *err)
{
    struct vault vault;
    struct work work;

    if (work_open(&work, &vault, host, name, true, err) < 0)
        return vault_close(&vault, err);
    work_examine(&work);
    return diff_show(&vault, work.changes, commits_to_come(&work), options, err);
}

/* Lists the new ignored files and folders, unless the project has the same. */
static struct list ignored_only_there(const struct work *work)
{
    struct vault *vault = work->vault;
    struct list paths = {0};

    FOR_EACH_CHANGE (ignored, work->ignored) {
        struct changes files = files_among(tree_list(vault, work->now, ignored->path));
        bool is_lacking = false;

        if (node_is_file(ignored->from) && git_part_of(ignored->path, NULL) == NOT_GIT)
            changes_add(&files, (struct change){.path = ignored->path, .to = ignored->from});
        FOR_EACH_CHANGE (file, files)
            is_lacking =
                is_lacking || !file_holds(worktree_file(&vault->project, file->path), file->to);
        if (is_lacking)
            list_add(&paths, fmt("%s%s, %s", ignored->path, S_ISDIR(ignored->from.mode) ? "/" : "",
                                 list_has(work->submodules, path_parent(ignored->path))
                                     ? "in a submodule"
                                     : "which git ignores"));
    }
    return paths;
}

/* Lists the large ignored files that have stayed on another machine. */
static struct list only_far_away(const struct work *work)
{
    struct list names = {0};

    FOR_EACH_TEXT (path, workspace_large(work->worktree->dir)) {
        const char *file = worktree_file(work->worktree, path);

        if (path_is_dir(path_parent(file)) && !path_exists(file) &&
            !skip_matches(work->vault->record.skip, path))
            list_add(&names, fmt("%s, which git ignores, on %s", path, work->record.engine));
    }
    return names;
}

static bool project_has(struct vault *vault, const char *object)
{
    return git_try(vault, NULL, LIST("cat-file", "-e", object));
}

/* Lists what is in no commit and no file: versions that are only staged, and annotated tags. */
static struct list only_in_git(const struct work *work)
{
    struct vault *vault = work->vault;
    struct id first = id_of(work->record.first);
    const char *head = refs_head_in(work->worktree, work->now, ".git", &(const char *){0});
    struct pairs staged = {0};
    struct list names = {0};

    if (!head)
        return names;
    if (*head && git_part_changes(vault, first, work->now, ".git", GIT_INDEX).len > 0)
        staged = index_staged(work->worktree, work->now, ".git", head);
    FOR_EACH_PAIR (entry, staged)
        if (!streq(entry->value, id_text(tree_find(vault, work->now, entry->key).id)) &&
            !project_has(vault, entry->value))
            list_add(&names, fmt("%s, as staged", entry->key));

    struct pairs refs = pairs_changed(refs_read(work->worktree, first, ".git"),
                                      refs_read(work->worktree, work->now, ".git"));
    FOR_EACH_PAIR (ref, refs)
        if (starts_with(ref->key, "refs/tags/") && id_is_set(id_of(ref->value)) &&
            !project_has(vault, ref->value))
            list_add(&names, ref->key);
    return names;
}

/* Fails if the workspace has work that the project lacks. A branch of the project may have it. */
static void check_applied(struct work *work)
{
    struct vault *vault = work->vault;
    const char *name = work->worktree->workspace;
    const struct applied *offered = work->record.offered;
    const char *holders =
        offered && offered->commit
            ? git_try(vault, NULL,
                      LIST("for-each-ref", "--contains", offered->commit, "refs/heads"))
            : NULL;
    struct list left = {0}, advice = {0};

    if (holders && *holders)
        work->record.applied = *offered;
    work_examine(work);

    struct list commits = unapplied_commits(work), ignored = ignored_only_there(work);
    struct list afar = only_far_away(work);
    if (work->changes.len > 0)
        list_add(&left, fmt("changes to %s", text_count((int)work->changes.len, "file")));
    list_extend(&left, commits);
    if (left.len > 0)
        list_add(&advice, fmt("%s`d --apply %s` brings its files and the branch that it is on",
                              vault_is_orphan(vault->dir, vault_project_of(vault->dir))
                                  ? "in a clone of its project, "
                                  : "",
                              name));
    if (commits.len > 0)
        list_add(&advice,
                 fmt("for any other: d -w %s shell git checkout COMMIT; d --apply %s --branch NAME",
                     name, name));
    if (ignored.len > 0)
        list_add(&advice, fmt("those files can be copied from %s", work->worktree->root));
    if (afar.len > 0)
        list_add(&advice, fmt("to get a large file: d -w %s shell cat FILE >FILE", name));
    list_extend(&left, ignored);
    list_extend(&left, afar);
    FOR_EACH_TEXT (what, only_in_git(work))
        if (!list_has(left, what))
            list_add(&left, what);
    list_add(&advice, "--force discards it all");
    if (left.len > 0)
        vault_refuse(vault, fmt("the workspace %s has work that was not applied:", name), left,
                     list_join(advice, "\n"));
}

/* Moves the workspace aside, and leaves its removal to a fork. */
int workspace_drop(const struct host *host, const char *name, bool is_forced, struct err *err)
{
    const char *trash = path_join(host->state, "trash");
    struct vault vault;
    struct work work;

    if (work_open(&work, &vault, host, name, true, err) < 0)
        return vault_close(&vault, err);
    worktree_check_idle(work.worktree);
    if (!is_forced && !vault.err.message)
        check_applied(&work);
    if (!vault.err.message && dir_make(trash, 0700, &vault.err) == 0 &&
        rename(work.worktree->dir, path_join(trash, random_hex())) < 0)
        vault_fail_errno(&vault, "cannot remove %s", work.worktree->dir);
    if (!vault.err.message)
        file_replace(host_drop_mark(host, vault.project.root, name), random_hex(), &vault.err);
    if (vault_close(&vault, err) < 0)
        return -1;
    note("dropped the workspace %s%s", name,
         host->cwd && streq(vault.dir, vault_dir_of(host)) ? ""
                                                           : fmt(" of %s", vault.project.root));
    if (fork() == 0) {
        process_detach();
        close_all_but(-1);
        trash_empty(host);
        _exit(0);
    }
    return 0;
}
