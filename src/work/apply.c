/*
 * --apply. Files are merged as bytes, and commits as git's objects. The result is stored in a
 * journal before the project is touched, so that an interrupted apply can finish.
 */
#include "term/term.h"
#include "work/vault.h"

struct apply {
    struct work work;
    struct id project;
    const char *head, *tip; /* the project's commit, and the workspace's; "" for none */
    const char *new_head;   /* what the project's branch is to become */
    bool has_other_history; /* the workspace has rewritten commits that it started from */
    struct changes changes; /* for the project */
    struct list conflicts;
};

/* Merges the two sides' changes to a file. Returns a node without a mode on a conflict. */
static struct node merge_file(struct vault *vault, struct node base, struct node ours,
                              struct node theirs)
{
    struct node merged = {.mode = theirs.mode == base.mode ? ours.mode : theirs.mode,
                          .id = theirs.id};

    if (!S_ISREG(base.mode) || !S_ISREG(ours.mode) || !S_ISREG(theirs.mode))
        return (struct node){0};
    if (streq(theirs.id.hex, base.id.hex))
        merged.id = ours.id;
    if (streq(theirs.id.hex, base.id.hex) || streq(ours.id.hex, base.id.hex) ||
        streq(ours.id.hex, theirs.id.hex))
        return merged;
    struct git_call call = {.git_dir = git_make_dir(vault, "plain", false),
                            .words =
                                LIST("merge-file", "--stdout", "--quiet", blob_path(vault, ours.id),
                                     blob_path(vault, base.id), blob_path(vault, theirs.id))};
    if (git_call(vault, &call) != 0)
        return (struct node){0};
    merged.id = blob_put(vault, call.output);
    return merged;
}

/* Plans the change to each file. A failed merge stays as it is, and plan_changes reports it. */
static void merge_files(struct apply *apply)
{
    struct vault *vault = apply->work.vault;

    FOR_EACH_CHANGE (change, apply->work.changes) {
        struct node ours = tree_find(vault, apply->project, change->path);
        struct node merged = nodes_are_alike(ours, change->from)
                                 ? (struct node){0}
                                 : merge_file(vault, change->from, ours, change->to);

        changes_add(&apply->changes,
                    merged.mode ? (struct change){change->path, ours, merged} : *change);
    }
}

/*
 * Updates the index to the new commits. A staged change is a conflict, unless the commits have it
 * or it was staged before the workspace was made.
 */
static void merge_index(struct apply *apply)
{
    struct vault *vault = apply->work.vault;
    const char *path = path_join(vault->own_git, "index");
    struct node index = tree_find(vault, apply->project, path);
    struct pairs edits = commits_changes(vault, apply->head, apply->new_head);
    struct pairs committed =
        *apply->head ? commits_changes(vault, apply->new_head, apply->head) : (struct pairs){0};
    struct pairs staged = index_read(vault, index);
    struct pairs at_first = index_read(vault, tree_find(vault, apply->work.base, ".git/index"));

    for (size_t i = 0; i < edits.len; i++) {
        const char *file = edits.at[i].key, *now = pairs_find(staged, file);

        if (!streq(now, i < committed.len ? committed.at[i].value : "") &&
            !streq(now, edits.at[i].value) && !streq(now, pairs_find(at_first, file)))
            list_add(&apply->conflicts, fmt("%s, as staged", file));
    }
    if (edits.len > 0)
        changes_add(&apply->changes, (struct change){path, index, index_edit(vault, index, edits)});
}

/* Adds the LFS objects that the project lacks. Each one's name must be its SHA-256. */
static void add_lfs_objects(struct apply *apply)
{
    struct vault *vault = apply->work.vault;
    struct changes objects = tree_list(vault, apply->work.now, ".git/lfs/objects");

    FOR_EACH_CHANGE (object, objects) {
        const char *name = path_name(object->path);
        const char *path = fmt("%s/lfs/objects/%.2s/%.2s/%s", vault->git, object->to.id.hex,
                               object->to.id.hex + 2, name);

        if (S_ISREG(object->to.mode) && strlen(name) == 64 &&
            starts_with(name, object->to.id.hex) && !path_exists(vault_place(vault, path)))
            changes_add(&apply->changes, (struct change){.path = path, .to = object->to});
    }
}

static void check_guards(struct apply *apply, const struct view *view, struct list paths)
{
    struct vault *vault = apply->work.vault;
    struct list guarded = guarded_among(view, apply->work.record.guards, paths);

    if (guarded.len == 0 || vault->err.message)
        return;
    err_set(&vault->err,
            "nothing was applied, because the workspace changes what is protected or masked:");
    vault->err.hint = fmt("%s\nread that with `d --diff %s`, and take it back there: d -w %s shell",
                          list_for_people(guarded), apply->work.name, apply->work.name);
}

/* Fetches the workspace's new commits, and replays them on the project's HEAD. */
static void merge_commits(struct apply *apply, const struct view *view)
{
    struct work *work = &apply->work;
    struct vault *vault = work->vault;
    const char *base = work->record.applied.head;
    struct list paths = {0};

    apply->new_head = apply->head = git_head(vault);
    apply->tip = work_head(work);
    if (!*apply->tip || streq(apply->tip, base))
        return;
    apply->has_other_history =
        *base &&
        !git_try(vault, work->git_dir, LIST("merge-base", "--is-ancestor", base, apply->tip));
    commits_fetch(work, apply->tip);
    if (!apply->has_other_history)
        apply->new_head = commits_replay(work, base, apply->tip, apply->head, &apply->conflicts);
    if (apply->conflicts.len > 0 || streq(apply->new_head, apply->head))
        return;
    if (!streq(apply->new_head, apply->tip))
        commits_fetch(work, apply->new_head);

    struct pairs edits = commits_changes(vault, apply->head, apply->new_head);
    for (size_t i = 0; i < edits.len; i++)
        list_add(&paths, edits.at[i].key);
    check_guards(apply, view, paths);
    merge_index(apply);
}

static void keep_at_ref(struct apply *apply, const char *commit)
{
    git_need(apply->work.vault, NULL,
             LIST("update-ref", fmt("refs/dbox/%s", apply->work.name), commit), (struct buf){0});
}

/* Reports the conflicts, and leaves all the work at refs/dbox/NAME for the user to merge. */
static void refuse(struct apply *apply)
{
    struct work *work = &apply->work;
    struct vault *vault = work->vault;
    const char *advice = fmt("its files are in %s/files", work->dir);

    if (work->git_dir) {
        const char *parent = *apply->tip ? apply->tip : work->record.applied.head;
        const char *whole =
            commit_of_changes(vault, work->git_dir, parent, files_among(work->changes, ""));

        if (*parent && git_try(vault, work->git_dir, LIST("diff-tree", "--quiet", parent, whole)))
            whole = parent;
        commits_fetch(work, whole);
        keep_at_ref(apply, whole);
        work->record.offered = work_applied_now(work, parent);
        work->record.offered->commit = whole;
        work_save(work);
        advice = fmt("to merge by hand: git merge refs/dbox/%s", work->name);
    }
    if (vault->err.message)
        return;
    list_sort_unique(&apply->conflicts);
    err_set(&vault->err, "nothing was applied, because these have changed here too:");
    vault->err.hint = fmt("%s\n%s", list_for_people(apply->conflicts), advice);
}

/* Stores changes for the journal in a tree's format, with two nodes for each: before and after. */
static struct id store_changes(struct vault *vault, struct changes changes)
{
    struct buf list = {0};

    FOR_EACH_CHANGE (change, changes) {
        tree_add(&list, (struct node){change->path, change->from.mode, change->from.id});
        tree_add(&list, (struct node){change->path, change->to.mode, change->to.id});
    }
    return blob_put(vault, list);
}

static struct changes load_changes(struct vault *vault, struct id id)
{
    struct nodes nodes = tree_read(vault, id);
    struct changes changes = {0};

    for (size_t i = 0; i + 1 < nodes.len; i += 2)
        changes_add(&changes, (struct change){nodes.at[i].name, nodes.at[i], nodes.at[i + 1]});
    return changes;
}

/* Works out the whole apply and saves it as the journal. Fails on a conflict or a guarded path. */
static void prepare(struct apply *apply, const struct view *view)
{
    struct work *work = &apply->work;
    struct vault *vault = work->vault;
    struct list paths = {0};

    work_examine(work);
    struct changes files = files_among(work->changes, "");
    FOR_EACH_CHANGE (file, files)
        list_add(&paths, file->path);
    check_guards(apply, view, paths);
    vault_check_not_merging(vault);
    merge_files(apply);
    if (vault_has_repository(vault)) {
        merge_commits(apply, view);
        add_lfs_objects(apply);
    }
    struct plan plan = {.vault = vault, .now = apply->project, .conflicts = apply->conflicts};
    plan_changes(&plan, apply->changes);
    if ((apply->conflicts = plan.conflicts).len > 0)
        refuse(apply);
    else if (apply->has_other_history)
        keep_at_ref(apply, apply->tip);

    struct id changes = store_changes(vault, apply->changes);
    work->record.journal = NEW(struct journal);
    *work->record.journal =
        (struct journal){.changes = fmt("%s", changes.hex),
                         .from = apply->head,
                         .to = apply->new_head,
                         .before = fmt("%s", apply->project.hex),
                         .applied_after = work_applied_now(
                             work, *apply->tip ? apply->tip : work->record.applied.head)};
    work->record.offered = NULL;
    steps_check(vault, plan.steps);
    work_save(work);
}

/* Adds the apply to the history, unless an interrupted try did so or a run is being recorded. */
static void make_undoable(struct work *work, const struct journal *journal)
{
    struct history history = history_read(work->vault);
    const struct recording *last = history_last(history);

    if (recording_is_open(last) || (last && !last->undone && last->applied_after &&
                                    streq(last->applied_after->base, journal->applied_after->base)))
        return;
    struct recording *recording = history_add_done(
        work->vault, &history, fmt("apply-%s", work->name), id_of(journal->before));
    if (!recording)
        return;
    recording->workspace = work->name;
    recording->applied_before = &work->record.applied;
    recording->applied_after = journal->applied_after;
    history_write(work->vault, history);
}

/* Carries out the journal, and then removes it. */
static void finish(struct apply *apply, bool is_resumed)
{
    struct work *work = &apply->work;
    struct vault *vault = work->vault;
    const struct journal *journal = work->record.journal;
    const char *from = journal->from, *to = journal->to;
    struct plan plan = {.vault = vault, .now = apply->project, .is_resumed = is_resumed};
    bool moves =
        !streq(from, to) && !git_try(vault, NULL, LIST("merge-base", "--is-ancestor", to, "HEAD"));

    work->record.journal = NULL;
    plan_changes(&plan, load_changes(vault, id_of(journal->changes)));
    if (plan.conflicts.len > 0 || (moves && !streq(git_head(vault), from))) {
        work_save(work); /* without the journal, so that the next try merges anew */
        vault_fail(vault,
                   "the project has changed since an apply was interrupted; apply once more");
        return;
    }
    steps_take(vault, plan.steps);
    if (moves)
        git_need(vault, NULL,
                 LIST("update-ref", "-m", fmt("dbox: apply %s", work->name), "HEAD", to, from),
                 (struct buf){0});
    make_undoable(work, journal);
    work->record.applied = *journal->applied_after;
    work->record.files_changed = 0;
    work_save(work);

    const char *commits =
        moves
            ? git_try(vault, NULL, LIST("rev-list", "--count", to, *from ? fmt("^%s", from) : NULL))
            : "0";
    if (vault->err.message)
        vault->err.hint =
            fmt("%s%snothing is lost; once that is put right, the same command finishes",
                vault->err.hint ? vault->err.hint : "", vault->err.hint ? "\n" : "");
    else
        note("applied %s: %s commit%s, and %s changed", work->name, commits ? commits : "some",
             streq(commits, "1") ? "" : "s", text_count((int)plan_count(&plan, true), "file"));
}

int workspace_apply(const struct view *view, const char *name, struct err *err)
{
    struct apply apply = {.head = "", .tip = "", .new_head = ""};
    struct vault vault;

    if (work_open(&apply.work, &vault, &view->spec->host, name, err) < 0)
        return vault_close(&vault, err);
    bool is_resumed = apply.work.record.journal != NULL;
    work_check_idle(&apply.work);
    vault_check_idle(&vault, NULL);
    apply.project = snapshot_of_project(&vault);
    if (!is_resumed && !vault.err.message)
        prepare(&apply, view);
    if (!vault.err.message)
        finish(&apply, is_resumed);
    if (!vault.err.message && apply.has_other_history)
        note("its history was rewritten, so its files came uncommitted; its commits are at "
             "refs/dbox/%s",
             name);
    struct list others =
        vault.err.message || is_resumed ? (struct list){0} : work_other_refs(&apply.work);
    if (others.len > 0)
        note("only its current branch is applied; it still has %s", list_join(others, ", "));
    return vault_close(&vault, err);
}
