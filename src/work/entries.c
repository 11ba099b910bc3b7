/*
 * Turns what has changed since a recording's last snapshot into an entry. It belongs to the runs
 * that were at work, or to the user if all of them were between turns.
 */
#include "work/history.h"

enum { MOST_TURNS = 200, PULSE_SLACK_MS = 300 };

/* Returns the snapshot `now`, with all that the runs could not have written as it was before. */
struct id recording_within_reach(const struct worktree *worktree, const struct recording *recording,
                                 struct id now)
{
    struct vault *vault = worktree->vault;
    struct id before = id_of(recording->before);
    struct list spared = {0};

    FOR_EACH_TEXT (path, recording->spared)
        if (!strchr(path, '/') || S_ISDIR(tree_find(vault, now, path_parent(path)).mode))
            list_add(&spared, path);
    return tree_graft(vault, tree_graft(vault, before, now, LIST(recording->scope)), before,
                      spared);
}

struct id recording_snapshot(const struct worktree *worktree, const struct recording *recording)
{
    return snapshot_take(worktree, (struct snapshot_options){.also = {id_of(recording->before)}});
}

static bool has_changed_since(const char *file, struct timespec moment, int slack_ms)
{
    struct stat info;

    while (lstat(file, &info) < 0 && !streq(file, "/"))
        file = path_parent(file);
    return (double)(info.st_ctim.tv_sec - moment.tv_sec) * 1e3 +
               (double)(info.st_ctim.tv_nsec - moment.tv_nsec) / 1e6 >
           slack_ms;
}

/*
 * Leaves out of `after` what was written since a moment, such as a run's death. Of a repository
 * whose refs have moved since, all is left out. Two things are in doubt: a deletion has only its
 * folder's time, and `git status` rewrites the index. They stay in if `keeps_doubtful`.
 */
struct id snapshot_until(const struct worktree *worktree, struct id before, struct id after,
                         struct timespec moment, bool keeps_doubtful)
{
    struct changes changes = tree_compare(worktree->vault, before, after, "");
    struct list later = {0};

    FOR_EACH_CHANGE (change, changes) {
        const char *file = worktree_file(worktree, change->path), *git_dir;
        enum git_part part = git_part_of(change->path, &git_dir);
        bool is_doubtful = part == GIT_INDEX || !change->to.mode;

        if (part == GIT_REF && has_changed_since(file, moment, 0))
            list_add(&later, git_dir);
        else if (part != GIT_OBJECT && (is_doubtful ? !keeps_doubtful : node_is_file(change->to)) &&
                 has_changed_since(file, moment, part == NOT_GIT ? PULSE_SLACK_MS : 0))
            list_add(&later, change->path);
    }
    list_sort_unique(&later);
    return tree_graft(worktree->vault, after, before, later);
}

/* An empty file, which even a full disk has room for, says that a turn's snapshot has failed. */
const char *recording_missed_path(const char *worktree_dir)
{
    return path_join(worktree_dir, "missed");
}

/* After a failed snapshot nobody can tell the turns from the pauses, and all counts as the runs'.
 */
static struct event event_of(const struct recording *recording, bool is_after_failure)
{
    struct event event = {.started = recording->started, .is_after_failure = is_after_failure};

    for (size_t i = 0; i < recording->names.len; i++) {
        const char *turn = recording->turns.at[i];
        bool is_idle = streq(turn, BETWEEN_TURNS);

        list_add(is_idle && !is_after_failure ? &event.idle : &event.names, recording->names.at[i]);
        if (*turn && !is_idle) {
            list_add(&event.turns, turn);
            event.prompt = recording->prompts.at[i];
        }
    }
    event.kind = event.names.len > 0 ? EVENT_RUN : EVENT_USER;
    return event;
}

static bool are_alike(const struct event *a, const struct event *b)
{
    return a->kind == b->kind && streq(list_join(a->names, " "), list_join(b->names, " ")) &&
           streq(list_join(a->idle, " "), list_join(b->idle, " "));
}

/*
 * Keeps the last MOST_TURNS entries like the newest apart, and merges the one before them into the
 * oldest. So endless turns take no more room, and a whole run can still be undone.
 */
static void fold_oldest(struct history *history)
{
    struct vault *vault = history->worktree->vault;
    struct event *oldest[2] = {0};
    size_t count = 0;

    FOR_EACH_EVENT (event, *history)
        if (history->len > MOST_TURNS && are_alike(event, history_last(*history)) &&
            !event_is_undone(*history, event) && count++ < COUNT(oldest))
            oldest[count - 1] = event;
    if (count <= MOST_TURNS + 1 || !oldest[0] || !oldest[1])
        return;
    struct id before = event_before(oldest[0]), after = event_after(oldest[0]);
    /* Where the user has changed the same lines in between, their edit must not become the run's.
     */
    struct plan plan = {.worktree = history->worktree, .now = after, .wanted = after};

    plan_span(&plan, event_before(oldest[1]), event_after(oldest[1]));
    oldest[0]->spans = LIST(id_text(before), id_text(plan.wanted));
    oldest[0]->files_changed =
        (int64_t)files_among(tree_compare(vault, before, plan.wanted, "")).len;
    oldest[0]->is_folded = true;
    oldest[0]->skipped = (struct list){0};
    history->len--;
    memmove(oldest[1], oldest[1] + 1,
            (size_t)(history->at + history->len - oldest[1]) * sizeof(struct event));
}

/* Adds an entry for the change from the recording's snapshot to `after`, if there is any. */
void recording_add_entry(struct history *history, const struct recording *recording,
                         struct id after)
{
    const struct worktree *worktree = history->worktree;
    const char *missed = recording_missed_path(worktree->dir);
    const struct event *last = history_last(*history);
    struct event event = event_of(recording, path_exists(missed));
    struct id before = history_past_reviews(*history, id_of(recording->before));
    struct summary summary = summary_of(worktree, before, after);
    bool is_empty = summary_is_empty(worktree, before, after, summary);
    /* A dbox that was killed may have come this far. */
    bool is_saved = last && are_alike(last, &event) && ids_match(event_before(last), before);

    if (!is_saved && (!is_empty || (summary.skipped.len > 0 && event.kind == EVENT_RUN))) {
        event.spans = LIST(id_text(before), id_text(after));
        event.files_changed = (int64_t)summary.files.len;
        if (is_empty && !history_select_run(*history, event.names.at[0], false).last)
            event.skipped = summary.skipped;
        history_note_users_edits(history, before);
        history_append(history, event);
        if (event.turns.len + event.idle.len > 0)
            fold_oldest(history);
        history_expire(history, false);
        history_save(*history);
    }
    if (!worktree->vault->err.message)
        unlink(missed);
}
