/*
 * Records runs, with a snapshot whenever one begins or ends. turns.c takes more between. While runs
 * overlap they share an entry, since nothing tells which of them changed a file. What they could
 * not have written is left out.
 */
#include "term/term.h"
#include "work/history.h"

enum { RESERVE_BYTES = 4 << 20 };

/*
 * The reserve is a file that exists while a run is recorded. If the run fills the disk, its removal
 * makes room to record that. Its mtime is the last moment at which the run was known to be alive.
 */
const char *recording_pulse_path(const struct host *host, const struct workspace *workspace)
{
    return path_join(workspace->name ? workspace->dir : vault_dir_of(host), "reserve");
}

void recording_pulse(const char *path)
{
    if (path)
        utimensat(AT_FDCWD, path, NULL, 0);
}

static void make_reserve(const struct worktree *worktree)
{
    struct buf bytes = {arena_alloc(RESERVE_BYTES), RESERVE_BYTES, 0};
    uint64_t noise = 1; /* a file system that compresses would give zeros no room */

    for (size_t at = 0; at < bytes.len; at += sizeof(noise)) {
        noise = noise * 6364136223846793005 + 1442695040888963407;
        memcpy(bytes.data + at, &noise, sizeof(noise));
    }
    if (!worktree->vault->err.message)
        file_write_bytes(path_join(worktree->dir, "reserve"), bytes, 0600, &worktree->vault->err);
    arena_resize(bytes.data, 0);
}

/* Marks dead runs and the one in `leaving` as ended. True if one goes on, or is not fetched. */
bool recording_is_going(const struct worktree *worktree, struct recording *recording,
                        const char *leaving)
{
    bool is_going = worktree->workspace && dir_names(path_join(worktree->dir, "unfetched")).len > 0;

    for (size_t i = 0; i < recording->slots.len; i++) {
        const char **slot = &recording->slots.at[i];

        if (**slot && !streq(*slot, leaving) && file_is_locked(*slot))
            is_going = true;
        else
            *slot = "";
    }
    return is_going;
}

static void close_recording(struct history *history, const struct recording *recording,
                            bool is_late)
{
    const struct worktree *worktree = history->worktree;
    const char *reserve = path_join(worktree->dir, "reserve");
    struct stat pulse;
    bool has_pulse = is_late && stat(reserve, &pulse) == 0;

    if (truncate(reserve, 0) == 0 && has_pulse) /* the time must outlast a kill during this */
        utimensat(AT_FDCWD, reserve, (struct timespec[]){pulse.st_mtim, pulse.st_mtim}, 0);

    struct id after =
        recording_within_reach(worktree, recording, recording_snapshot(worktree, recording));
    if (has_pulse)
        after = snapshot_until(worktree, id_of(recording->before), after, pulse.st_mtim, true);
    recording_add_entry(history, recording, after);
    recording_remove(worktree);
    if (!worktree->vault->err.message)
        unlink(reserve);
}

/* Begins the next entry at the snapshot `now`, for the runs that go on. */
void recording_go_on(struct recording *recording, struct id now)
{
    struct recording old = *recording;

    recording->names = recording->slots = recording->turns = recording->prompts = (struct list){0};
    for (size_t i = 0; i < old.slots.len; i++) {
        if (!*old.slots.at[i])
            continue;
        list_add(&recording->names, old.names.at[i]);
        list_add(&recording->slots, old.slots.at[i]);
        list_add(&recording->turns, old.turns.at[i]);
        list_add(&recording->prompts, old.prompts.at[i]);
    }
    recording->started = time(NULL);
    recording->before = id_text(now);
}

/* Ends the entry of the runs so far, and begins another for those that go on. */
static void cut_recording(struct history *history, struct recording *recording, bool precedes_run)
{
    const struct worktree *worktree = history->worktree;
    struct id now = recording_snapshot(worktree, recording);

    recording_add_entry(history, recording, recording_within_reach(worktree, recording, now));
    if (precedes_run)
        now = snapshot_take(worktree, (struct snapshot_options){.precedes_run = true});
    recording_go_on(recording, now);
}

/* Ends the recording of runs that were killed along with all that could have ended it. */
static void recording_close_late(struct history *history)
{
    struct recording recording;

    if (recording_load(history->worktree, &recording) &&
        !recording_is_going(history->worktree, &recording, NULL))
        close_recording(history, &recording, true);
}

/* Loads a history, and first clears up after any dbox that was killed while it added to it. */
struct history history_open(const struct worktree *worktree)
{
    struct history history = history_load(worktree);
    const struct event *last = history_last(history);
    const char *note = path_join(worktree->dir, "writing");

    if (last && last->is_unfinished && last->spans.len > 1 && path_exists(note)) {
        steps_recover(worktree, id_of(last->spans.at[last->spans.len - 2]),
                      id_of(last->spans.at[last->spans.len - 1]));
        unlink(note);
    }
    recording_close_late(&history);
    return history;
}

/* Lists the paths that a guard keeps a run from writing. */
static struct list spared_by(const struct view *view, const struct worktree *worktree)
{
    struct list paths = {0};

    FOR_EACH_MOUNT (mount, view->mounts) {
        const struct mount *holder =
            mount->readonly ? mounts_holding(&view->mounts, path_parent(mount->target)) : NULL;
        const char *path =
            holder && holder->source && !holder->readonly && (!mount->entry || mount->text)
                ? worktree_path(worktree, path_join(holder->source,
                                                    path_below(holder->target, mount->target)))
                : NULL;
        bool holds_writable = false;

        FOR_EACH_MOUNT (inner, view->mounts)
            holds_writable |= !inner->readonly && path_below(mount->target, inner->target);
        if (path && *path && !holds_writable)
            list_add(&paths, path);
    }
    return paths;
}

static void join_recording(struct recording *recording, const struct recording *own)
{
    struct list spared = {0};

    if (!streq(recording->scope, own->scope))
        recording->scope = "";
    FOR_EACH_TEXT (path, recording->spared)
        if (list_has(own->spared, path))
            list_add(&spared, path);
    recording->spared = spared;
}

/* Takes the first snapshot, and flushes it. If that fails, the run must not start. */
int recording_begin(const struct view *view, const struct workspace *workspace,
                    const char *run_name, const struct slot *slot, struct err *err)
{
    struct vault vault;

    if (vault_open_for(&vault, &view->spec->host, workspace, err) == 0) {
        const struct worktree *worktree = worktree_named(&vault, workspace->name);
        const char *scope =
            workspace->name ? NULL : path_below(worktree->root, view_written_folder(view));
        struct recording recording,
            own = {.scope = scope ? scope : "", .spared = spared_by(view, worktree)};

        vault_set_skip(&vault, view->spec);

        struct history history = history_open(worktree);
        if (recording_load(worktree, &recording)) {
            /* Of a workspace on another machine, the files here are only a copy from earlier. */
            if (!workspace->engine && recording_is_going(worktree, &recording, NULL))
                cut_recording(&history, &recording, true);
            join_recording(&recording, &own);
        } else {
            recording = own;
            recording.started = time(NULL);
            recording.before =
                id_text(snapshot_take(worktree, (struct snapshot_options){.precedes_run = true}));
        }
        list_add(&recording.names, run_name);
        list_add(&recording.slots, slot->dir);
        list_add(&recording.turns, "");
        list_add(&recording.prompts, "");
        recording_save(worktree, &recording);
        if (!workspace->engine)
            make_reserve(worktree);
    }
    if (vault_close(&vault, err) == 0)
        return 0;
    return with_hint(err, "%s%sto run without a way to undo it, " ADD_FLAG "--set snapshot=false",
                     err->hint ? err->hint : "", err->hint ? "\n" : "");
}

/* Says what a run has changed, if --undo could take that back. */
static void report_changes(struct history history, const char *run_name)
{
    struct selection selection = history_select_run(history, run_name, false);

    if (!selection.last || selection.last->skipped.len > 0)
        return;
    int files = (int)selection_files(history, selection).len;
    bool is_shared = false;
    FOR_EACH_EVENT (event, history)
        is_shared |= event->names.len > 1 && selection_has(history, selection, event);
    note("%s changed %s: `d --diff` shows that, and `d --undo` takes it back",
         is_shared ? "this run and those beside it" : "the run",
         files ? text_count(files, "file") : "only folders or git's state");
}

static void end_in(const struct worktree *worktree, const struct workspace *workspace,
                   const struct slot *slot)
{
    struct history history = history_load(worktree);
    struct recording recording;
    const char *run_name = NULL;

    if (!recording_load(worktree, &recording))
        return;
    for (size_t i = 0; i < recording.slots.len && i < recording.names.len; i++)
        if (streq(recording.slots.at[i], slot->dir))
            run_name = recording.names.at[i];
    if (!run_name)
        return;
    if (recording_is_going(worktree, &recording, slot->dir)) {
        if (!workspace->engine)
            cut_recording(&history, &recording, false);
        recording_save(worktree, &recording);
        return;
    }
    close_recording(&history, &recording, false);
    if (!worktree->vault->err.message && !workspace->name && isatty(STDERR_FILENO))
        report_changes(history, run_name);
}

/* Takes the snapshot after a run. */
void recording_end(const struct host *host, const struct workspace *workspace,
                   const struct slot *slot)
{
    struct vault vault;
    struct err err;

    /* On a full disk, not even the vault could be opened. */
    if (disk_room(host->state) < RESERVE_BYTES)
        (void)!truncate(recording_pulse_path(host, workspace), 0);
    if (vault_open_for(&vault, host, workspace, &err) == 0)
        end_in(worktree_named(&vault, workspace->name), workspace, slot);
    if (vault_close(&vault, &err) < 0)
        report_warning(
            &(struct err){.message = fmt("cannot record what the run changed: %s", err.message),
                          .hint = fmt("`%s --undo` tries again", command_in(workspace->name))});
}

/* Notes a run that takes no snapshots, so that --undo does not pass over it unawares. */
void recording_note_absent(const struct host *host, const struct workspace *workspace,
                           const char *run_name)
{
    const char *dir = path_parent(recording_pulse_path(host, workspace));
    struct vault vault;
    struct err ignored;

    if (!path_exists(path_join(dir, "history.json")))
        return;
    if (vault_open_for(&vault, host, workspace, &ignored) == 0) {
        struct history history = history_open(worktree_named(&vault, workspace->name));

        if (history.len > 0 && history_last(history)->kind != EVENT_UNRECORDED) {
            history_append(&history,
                           (struct event){.kind = EVENT_UNRECORDED, .names = LIST(run_name)});
            history_save(history);
        }
    }
    vault_close(&vault, &ignored);
}
