/*
 * --apply. The workspace's files and commits are merged into a snapshot of the project, and only
 * then is the project made to match that, as an entry of its history.
 */
#include "term/term.h"
#include "work/history.h"

struct apply {
    struct work work;
    const struct view *view;
    const struct worktree *project;
    struct history history;
    struct plan plan;
    struct pair_of_repos repos; /* the outermost; without a repository, it has no stand-in */
    const char *commits;        /* how many the project gets */
    struct list notes;
    struct list reviewed; /* the patterns of `review` */
    bool is_forced;
};

/* A file that the project's sparse checkout leaves off the disk has not been deleted there. */
static struct id base_for_sparse(struct apply *apply)
{
    struct work *work = &apply->work;
    const char *own = apply->project->own_git;
    struct changes edits = {0};
    struct list absent = {0};

    if (!tree_find(work->vault, apply->plan.now, path_join(own, "info/sparse-checkout")).mode)
        return work->base;
    FOR_EACH_CHANGE (change, work->changes)
        if (change->from.mode && !tree_find(work->vault, apply->plan.now, change->path).mode)
            list_add(&absent, change->path);

    struct pairs entries =
        absent.len ? index_read(apply->project, apply->plan.now, own, absent) : (struct pairs){0};
    FOR_EACH_TEXT (path, absent)
        if (index_has_flag(pairs_find(entries, path), INDEX_SKIPS))
            changes_add(&edits, (struct change){.path = path});
    return tree_edit(work->vault, work->base, edits);
}

/* An entry keeps its flags. One whose file is on neither disk takes those of the workspace's. */
static const char *flags_for(struct apply *apply, const struct pair_of_repos *repos,
                             const char *path, const char *staged, struct pairs *theirs)
{
    struct work *work = &apply->work;

    if (*staged || !streq(repos->theirs, ".git") ||
        tree_find(work->vault, apply->plan.wanted, path).mode)
        return index_has_flag(staged, INDEX_SKIPS)     ? "S"
               : index_has_flag(staged, INDEX_ASSUMES) ? "A"
                                                       : "";
    if (theirs->len == 0)
        *theirs = index_read(work->worktree, work->now, repos->theirs, (struct list){0});
    return index_has_flag(pairs_find(*theirs, path), INDEX_SKIPS) ? "S" : "";
}

/*
 * Updates the index to the new commits. A staged change is a conflict, unless the commits have it
 * or it was staged before the workspace was made.
 */
static void merge_index(struct apply *apply, const struct pair_of_repos *repos,
                        struct changed_entries changed)
{
    struct plan *plan = &apply->plan;
    struct pairs staged = index_read(apply->project, plan->wanted, repos->ours, changed.paths);
    struct pairs at_first = {0}, theirs = {0}, edits = {0};

    if (staged.is_unreadable)
        vault_fail(apply->work.vault, "git cannot read the index in %s",
                   path_for_people(repos->ours));
    for (size_t i = 0; i < changed.paths.len; i++) {
        const char *path = changed.paths.at[i], *now = pairs_find(staged, path),
                   *wanted = changed.to.at[i].value;

        if (index_entries_match(now, wanted))
            continue;
        if (!index_entries_match(now, changed.from.at[i].value)) {
            if (at_first.len == 0)
                at_first = index_read(apply->work.worktree, apply->work.base, repos->theirs,
                                      changed.paths);
            if (!index_entries_match(now, pairs_find(at_first, path)))
                list_add(&plan->conflicts, fmt("%s, as staged", path));
        }
        pairs_add(&edits, path,
                  *wanted ? fmt("%s%s", wanted, flags_for(apply, repos, path, now, &theirs)) : "");
    }
    plan->wanted = index_edit(apply->project, plan->wanted, repos->ours, edits);
}

/* The folder of an inner repository. A submodule's most often has the submodule's name. */
static const char *folder_of(const char *git_dir)
{
    const char *name = path_below(".git/modules", path_unmarked(git_dir));

    return name ? name : strchr(git_dir, '/') ? path_parent(git_dir) : "";
}

/* Moves a branch, or a detached HEAD, from `head` to `commit`, and the index with it. */
static void advance(struct apply *apply, const struct pair_of_repos *repos, const char *name,
                    const char *head, const char *commit)
{
    struct plan *plan = &apply->plan;
    struct pairs edits = {0};
    struct list paths = {0};

    plan->wanted = commits_bring(repos, plan->wanted, commit);

    struct changed_entries changed = commits_compare(repos, head, commit);
    FOR_EACH_TEXT (path, changed.paths)
        list_add(&paths, path_in(folder_of(repos->theirs), path));
    guards_check(&apply->work, apply->view, paths);
    if (paths.len > 0)
        merge_index(apply, repos, changed);
    pairs_add(&edits, name, commit);
    plan->wanted =
        refs_edit(apply->project, plan->wanted,
                  streq(name, "HEAD") ? repos->ours : git_common_dir(repos->ours), edits);
}

/* An inner repository's commits are never replayed, since the outer one may name them. */
static void merge_commits(struct apply *apply, const struct pair_of_repos *repos)
{
    struct plan *plan = &apply->plan;
    const char *name, *head = refs_head_in(apply->project, plan->wanted, repos->ours, &name);
    const char *workspace = apply->work.worktree->workspace;
    bool is_outermost = repos == &apply->repos;

    if (!*repos->tip || streq(repos->tip, repos->base) || !head || streq(head, repos->tip))
        return;
    bool is_onward = commit_is_ancestor(repos, repos->base, repos->tip);
    if (!is_outermost && streq(head, repos->base)) {
        advance(apply, repos, is_onward ? name : "HEAD", head, repos->tip);
    } else if (!is_outermost || !is_onward) {
        plan->wanted = branch_keep(repos, plan->wanted, repos->tip);
        list_add(&apply->notes,
                 is_outermost
                     ? fmt("its history was rewritten, so its files came uncommitted; its commits "
                           "are at refs/dbox/%s",
                           workspace)
                     : fmt("%s has moved here too, so its commits are at refs/dbox/%s there",
                           folder_of(repos->theirs), workspace));
    } else if (!commit_is_ancestor(repos, repos->tip, head)) {
        const char *commit = commits_replay(repos, head, &plan->conflicts);

        if (plan->conflicts.len > 0 || streq(commit, head))
            return;
        advance(apply, repos, name, head, commit);
        apply->commits =
            git_try(apply->work.vault, repos->stand_in,
                    LIST("rev-list", "--count", commit, *head ? fmt("^%s", head) : NULL));
    }
}

/* Lists the ignored files of the project that a merge would overwrite. */
static struct list ignored_among(struct apply *apply)
{
    struct ignores ignores = {.worktree = apply->project, .folder = ""};
    struct list ignored = {0};

    FOR_EACH_CHANGE (change, apply->work.changes)
        if (!change->from.mode &&
            tree_find(apply->work.vault, apply->plan.now, change->path).mode &&
            ignores_match(&ignores, change->path, false))
            list_add(&ignored, change->path);
    ignores_close(&ignores);
    return ignored;
}

/* Notes that a commit of the project's has the workspace's work, for when the user merges it. */
static void offer(struct apply *apply, const char *commit, bool is_whole)
{
    struct work *work = &apply->work;

    work->record.offered =
        is_whole ? work_applied_now(work, *apply->repos.tip ? apply->repos.tip : apply->repos.base)
                 : NULL;
    if (is_whole)
        work->record.offered->commit = commit;
    work_save(work);
}

/* Reports the conflicts, and leaves all the work at refs/dbox/NAME for the user to merge. */
static void refuse(struct apply *apply)
{
    struct work *work = &apply->work;
    struct list ignored = ignored_among(apply);
    const char *advice = fmt("its files are in %s", work->worktree->root);
    bool is_whole = true;

    if (ignored.len > 0) {
        advice = fmt(
            "git ignores your %s, and a merge would overwrite it: move it aside, and apply again",
            text_printable(list_join(ignored, ", ")));
    } else if (apply->repos.stand_in) {
        const char *commit = branch_commit(&apply->repos, &(struct list){0}, &is_whole);
        struct id kept = lfs_bring(work, branch_keep(&apply->repos, apply->plan.now, commit));
        struct steps steps = steps_prepare(apply->project, apply->plan.now, kept);

        steps_take(&steps, "dbox: conflict");
        if (steps.raced.len == 0) {
            offer(apply, commit, is_whole);
            advice = fmt("to merge by hand: git merge refs/dbox/%s", work->worktree->workspace);
        }
    }
    list_sort_unique(&apply->plan.conflicts);
    vault_refuse(work->vault,
                 "nothing was applied, because these have changed here too:", apply->plan.conflicts,
                 advice);
}

static struct event event_for(const struct work *work)
{
    const char *name = work->worktree->workspace;

    return (struct event){
        .kind = EVENT_APPLY, .names = LIST(fmt("apply-%s", name)), .workspace = name};
}

/* Takes the two snapshots, and fails if the workspace changes a guarded file. */
static void begin(struct apply *apply, bool needs_repository)
{
    struct work *work = &apply->work;
    const char *own = apply->project->own_git;
    struct list paths = {0};

    work_examine(work);
    FOR_EACH_CHANGE (file, work->changes)
        list_add(&paths, file->path);
    guards_check(work, apply->view, paths);
    apply->plan = plan_begin(apply->project, work->base, work->tip);
    if (!tree_find(work->vault, apply->plan.now, path_join(own, "HEAD")).mode) {
        if (needs_repository)
            vault_fail(work->vault, "this project is no repository, so it cannot have a branch");
    } else if (needs_repository || list_has(repos_changed(work, work->base), ".git")) {
        apply->repos = repos_pair(work, ".git", apply->plan.now);
        if (!refs_head_in(apply->project, apply->plan.now, own, &(const char *){0}))
            vault_fail(work->vault, "git cannot read this project's refs");
    }
}

static const struct event *apply_anew(struct apply *apply)
{
    struct work *work = &apply->work;
    struct vault *vault = work->vault;
    struct plan *plan = &apply->plan;
    struct event event = event_for(work);

    worktree_check_not_merging(apply->project);
    begin(apply, false);
    plan->spares_git = true;
    plan_span(plan, base_for_sparse(apply), work->tip);
    FOR_EACH_TEXT (dir, repos_changed(work, work->base)) {
        if (streq(dir, ".git") && apply->repos.stand_in) {
            merge_commits(apply, &apply->repos);
            plan->wanted = lfs_bring(work, plan->wanted);
        } else if (streq(dir, git_common_dir(dir)) &&
                   tree_find(vault, plan->now, checkout_origin(apply->project, dir)).mode) {
            struct pair_of_repos inner = repos_pair(work, dir, plan->now);

            merge_commits(apply, &inner);
        }
    }
    if (plan->conflicts.len > 0) {
        if (!apply->repos.stand_in &&
            tree_find(vault, plan->now, path_join(apply->project->own_git, "HEAD")).mode)
            apply->repos = repos_pair(work, ".git", plan->now);
        refuse(apply);
    }
    if (!apply->is_forced)
        gate_check_plan(plan, apply->reviewed, work->worktree->workspace);
    event.applied_before =
        memcpy(NEW(struct applied), &work->record.applied, sizeof(struct applied));
    event.applied_after = work_applied_now(
        work, apply->repos.tip && *apply->repos.tip ? apply->repos.tip : work->record.applied.head);
    work->record.offered = NULL;
    if (!ids_match(plan->now, plan->wanted)) {
        work_save(work);
        return history_carry_out(&apply->history, event, plan);
    }
    work->record.applied = *event.applied_after;
    work->record.files_changed = 0;
    work_save(work);
    return NULL;
}

static void apply_to_project(struct apply *apply)
{
    struct work *work = &apply->work;
    const char *name = work->worktree->workspace;
    const struct event *last = history_last(apply->history);

    if (last && last->is_unfinished && last->applied_after && last->kind == EVENT_APPLY &&
        streq(last->workspace, name) && history_resume(&apply->history, &apply->plan)) {
        if (!work->vault->err.message)
            note("finished the apply of %s that was interrupted", name);
        return;
    }
    const struct event *event = apply_anew(apply);
    if (event)
        work->record.applied = *event->applied_after;

    struct list others = unapplied_commits(work);
    if (work->vault->err.message)
        return;
    note("applied %s: %s commit%s, and %s changed", name, apply->commits,
         streq(apply->commits, "1") ? "" : "s",
         text_count(event ? (int)event->files_changed : 0, "file"));
    FOR_EACH_TEXT (text, apply->notes)
        note("%s", text_printable(text));
    FOR_EACH_TEXT (folder, work->submodules)
        if (!path_exists(worktree_file(apply->project, path_join(folder, ".git"))))
            note("%s is not checked out here; `git submodule update --init` does that",
                 text_printable(folder));
    if (others.len > 0)
        note("only its current branch is applied; it still has %s",
             text_printable(list_join(others, ", ")));
}

static void apply_to_branch(struct apply *apply, const char *branch)
{
    struct work *work = &apply->work;
    struct vault *vault = work->vault;
    struct plan *plan = &apply->plan;
    const char *name = fmt("refs/heads/%s", branch), *common = apply->project->git, *current = NULL;
    struct pairs edits = {0};
    struct list paths;
    bool is_whole = true;

    if (branch[0] == '-' || streq(branch, "HEAD") ||
        !git_try(vault, NULL, LIST("check-ref-format", name)))
        vault_fail(vault, "'%s' is not a name that git allows for a branch", branch);
    begin(apply, true);
    refs_head_in(apply->project, plan->now, apply->project->own_git, &current);
    if (*pairs_find(refs_read(apply->project, plan->now, common), name) || streq(current, name))
        vault_fail(vault, "there is a branch %s already; choose another name", branch);
    if (vault->err.message)
        return;

    const char *commit = branch_commit(&apply->repos, &paths, &is_whole);
    guards_check(work, apply->view, paths);
    pairs_add(&edits, name, commit);
    plan->wanted =
        refs_edit(apply->project, lfs_bring(work, commits_bring(&apply->repos, plan->now, commit)),
                  common, edits);
    FOR_EACH_TEXT (dir, repos_changed(work, work->base)) {
        if (streq(dir, ".git") ||
            !tree_find(vault, plan->now, checkout_origin(apply->project, dir)).mode)
            continue;
        struct pair_of_repos inner = repos_pair(work, dir, plan->now);
        if (*inner.tip && !streq(inner.tip, inner.base))
            plan->wanted = branch_keep(&inner, plan->wanted, inner.tip);
    }
    history_carry_out(&apply->history, event_for(work), plan);
    offer(apply, commit, is_whole);
    if (vault->err.message)
        return;
    note("made the branch %s of the work in %s", branch, work->worktree->workspace);
    if (!is_whole)
        note("its changes to ignored files and in inner repositories are not on that branch");
}

/* With a `branch`, the project's files, index and HEAD stay as they are. */
int workspace_apply(const struct view *view, const char *name, const char *branch, bool is_forced,
                    struct err *err)
{
    const struct host *host = &view->spec->host;
    struct vault vault;
    struct apply apply = {.view = view,
                          .project = &vault.project,
                          .commits = "0",
                          .reviewed = patterns_from_root(view->spec, S_REVIEW),
                          .is_forced = is_forced};

    if (work_open(&apply.work, &vault, host, name, false, err) < 0)
        return vault_close(&vault, err);
    list_extend(&apply.reviewed, apply.work.record.reviewed);
    worktree_check_between_turns(apply.work.worktree);
    apply.history = history_open_idle(apply.project);
    if (vault.err.message || review_note_commits(host, apply.reviewed, false, &vault.err) < 0)
        return vault_close(&vault, err);
    if (branch)
        apply_to_branch(&apply, branch);
    else
        apply_to_project(&apply);
    review_note_commits(host, apply.reviewed, true, vault_err(&vault));
    return vault_close(&vault, err);
}
