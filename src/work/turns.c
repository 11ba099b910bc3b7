/* Cuts a run's recording where its turns begin and end, and lets --undo and --apply work between.
 */
#include "work/history.h"

enum { COLLECT_EVERY = 200, MOST_NAMED = 40 };

static const char *worktree_dir(const struct host *host, const struct workspace *workspace)
{
    return path_parent(recording_pulse_path(host, workspace));
}

void recording_note_missed(const struct host *host, const struct workspace *workspace)
{
    file_write(recording_missed_path(worktree_dir(host, workspace)), "", 0600, &(struct err){0});
}

/* True if a snapshot of a run that is still going has failed, and no entry says so yet. */
bool recording_has_missed(const struct host *host, const struct workspace *workspace)
{
    return path_exists(recording_missed_path(worktree_dir(host, workspace)));
}

/* Returns once no --undo or --apply is at work. */
void recording_await(const struct host *host, const struct workspace *workspace)
{
    struct vault vault;

    vault_open_for(&vault, host, workspace, &(struct err){0});
    vault_close(&vault, &(struct err){0});
}

/* Until its first prompt the tool has only started. What came after its pre hooks is the user's. */
static void add_start(struct history *history, struct recording *recording, size_t own,
                      struct id after, struct timespec command_began)
{
    struct id hooks =
        snapshot_until(history->worktree, id_of(recording->before), after, command_began, false);

    recording_add_entry(history, recording, hooks);
    recording->before = id_text(hooks);
    recording->turns.at[own] = BETWEEN_TURNS;
}

static int64_t count_changes(struct history history, const char *run_name, struct id now)
{
    const struct worktree *worktree = history.worktree;
    struct work work = {.vault = worktree->vault, .worktree = worktree, .now = now};

    if (!worktree->workspace || !workspace_load(work.vault, worktree->dir, &work.record))
        return (int64_t)selection_files(history, history_select_run(history, run_name, false)).len;
    work_compare(&work, id_of(work.record.applied.base));
    return (int64_t)work.changes.len;
}

static void cut_for(const struct worktree *worktree, const struct slot *slot, struct turn *turn)
{
    struct vault *vault = worktree->vault;
    struct history history = history_open(worktree);
    struct recording recording;
    size_t own = 0;

    if (!recording_load(worktree, &recording))
        return;
    while (own < recording.slots.len && !streq(recording.slots.at[own], slot->dir))
        own++;
    if (own == recording.slots.len)
        return;
    /* So the snapshots of endless turns can take half of the disk's free room at most. */
    if (recording.stored > disk_room(vault->dir))
        vault_fail(vault, "the disk has too little room for more turns");
    recording_is_going(worktree, &recording, NULL);

    const char *name = recording.names.at[own];
    struct id now = recording_snapshot(worktree, &recording);
    struct id after = recording_within_reach(worktree, &recording, now);
    if (turn->given_up_ms && clock_ms() >= turn->given_up_ms)
        file_write(recording_missed_path(worktree->dir), "", 0600, &vault->err);
    if (turn->number == 1 && !*recording.turns.at[own] && turn->command_began.tv_sec)
        add_start(&history, &recording, own, after, turn->command_began);
    recording_add_entry(&history, &recording, after);
    recording.turns.at[own] =
        turn->number ? fmt("%s#%jd", name, (intmax_t)turn->number) : BETWEEN_TURNS;
    recording.prompts.at[own] = turn->number ? turn->prompt : "";
    recording.stored += vault->store->copied;
    recording.cuts++;
    recording_go_on(&recording, now);
    recording_save(worktree, &recording);
    if (!turn->number)
        turn->files_changed = count_changes(history, name, now);
    if (recording.cuts % COLLECT_EVERY == 0) /* what only the folded entries needed */
        store_collect(vault);
}

/* Ends the entry so far. From here on the run is in that turn, or between two. */
int recording_turn(const struct host *host, const struct workspace *workspace,
                   const struct slot *slot, struct turn *turn, struct err *err)
{
    struct vault vault;

    if (vault_open_for(&vault, host, workspace, err) == 0)
        cut_for(worktree_named(&vault, workspace->name), slot, turn);
    return vault_close(&vault, err);
}

/*
 * Like history_open, for a command that is going to change the worktree. Every run there must be
 * between turns, and is paused until the vault is closed.
 */
struct history history_open_idle(const struct worktree *worktree)
{
    worktree_check_between_turns(worktree);
    worktree_freeze(worktree);
    worktree_check_between_turns(worktree); /* since a prompt may have come just before the pause */

    struct history history = history_open(worktree);
    struct recording recording;
    size_t waiting = 0, going = 0;
    if (!recording_load(worktree, &recording))
        return history;
    recording_is_going(worktree, &recording, NULL);
    FOR_EACH_TEXT (slot, recording.slots) {
        going += *slot != '\0';
        waiting += *slot && activity_is_between_turns(activity_read(slot));
    }
    if (waiting == 0 || waiting < going) {
        vault_fail(worktree->vault, "a run here is starting or ending; try again");
        return history;
    }
    struct id now = recording_snapshot(worktree, &recording);
    recording_add_entry(&history, &recording, recording_within_reach(worktree, &recording, now));
    recording_go_on(&recording, now);
    for (size_t i = 0; i < recording.turns.len; i++)
        recording.turns.at[i] = BETWEEN_TURNS;
    recording_save(worktree, &recording);
    return history;
}

static const char *notice_of(const struct worktree *worktree, const struct event *event)
{
    struct summary summary = summary_of(worktree, event_before(event), event_after(event));
    struct list items = {0};

    FOR_EACH_CHANGE (file, summary.files)
        if (items.len < MOST_NAMED)
            list_add(&items, fmt("- %s (%s)", file->path,
                                 !node_is_file(file->from) ? "it is there again"
                                 : !node_is_file(file->to) ? "removed"
                                                           : "changed"));
    if (summary.files.len > items.len)
        list_add(&items, fmt("- and %zu more files", summary.files.len - items.len));
    for (size_t i = 0; i < summary.refs.len && i < MOST_NAMED; i++)
        list_add(&items, fmt("- %s", summary.refs.at[i]));
    return fmt("Since your last turn the user has %s, with `d --%s`. Read these again before you "
               "rely on them%s:\n%s\n",
               event->kind == EVENT_UNDO   ? "undone earlier changes"
               : event->kind == EVENT_REDO ? "restored changes that had been undone"
                                           : "brought in work from a workspace",
               event_kind_names[event->kind],
               event->kind == EVENT_UNDO ? ", and do not repeat what was undone unless asked" : "",
               list_join(items, "\n"));
}

/* Call when dbox has changed a worktree between turns. That is nobody's edit, and the tools are
 * told. */
void recording_pass_over(const struct worktree *worktree, const struct event *event)
{
    struct recording recording;

    if (worktree->vault->err.message || !recording_load(worktree, &recording))
        return;
    recording_go_on(&recording, recording_snapshot(worktree, &recording));
    recording_save(worktree, &recording);

    const char *notice = notice_of(worktree, event);
    FOR_EACH_TEXT (slot, recording.slots) {
        const char *path = activity_notice_path(slot), *earlier = file_peek(path);

        file_write(path, earlier ? fmt("%s\n%s", earlier, notice) : notice, 0600, &(struct err){0});
    }
}
