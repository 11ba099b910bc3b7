/*
 * A worktree's history. An entry that dbox itself makes is saved, with the snapshots before and
 * after, ahead of the first write. So whatever stops it, it can be finished or reversed.
 */
#include "work/history.h"
#include "term/term.h"

enum { MOST_RUNS = 20, MOST_ENTRIES = 500, MOST_SECONDS = 30 * 24 * 60 * 60, MOST_TRIES = 4 };

struct id event_before(const struct event *event)
{
    return id_of(event->spans.len > 1 ? event->spans.at[0] : NULL);
}

/* What the entry set out to make of the snapshot before it. */
struct id event_after(const struct event *event)
{
    return id_of(event->spans.len > 1 ? event->spans.at[1] : NULL);
}

const char *event_who(const struct event *event)
{
    return event->kind == EVENT_USER ? "you" : list_join(event->names, " and ");
}

struct event *history_last(struct history history)
{
    return history.len > 0 ? &history.at[history.len - 1] : NULL;
}

/* Gives the entry its number, and its time if it has none. Earlier pointers become invalid. */
struct event *history_append(struct history *history, struct event event)
{
    event.number = ++history->last_number;
    event.started = event.started ? event.started : time(NULL);
    history->at = arena_resize(history->at, (history->len + 1) * sizeof(event));
    history->at[history->len] = event;
    return &history->at[history->len++];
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

/* Like history_open, for a command that is going to change the worktree. */
struct history history_open_idle(const struct worktree *worktree)
{
    worktree_check_idle(worktree);

    struct history history = history_open(worktree);
    if (recording_load(worktree, &(struct recording){0}))
        vault_fail(worktree->vault, "the last run here is still ending; try again");
    return history;
}

static bool reverses(const struct event *later, const struct event *event)
{
    return later->target == event->number ||
           (later->first_target && event->kind == EVENT_RUN &&
            later->first_target <= event->number && event->number < later->target);
}

/* True if a later entry has reversed all of this one, and has not been reversed itself. */
bool event_is_undone(struct history history, const struct event *event)
{
    FOR_EACH_EVENT (later, history)
        if (reverses(later, event) && !later->is_of_paths && !later->is_unfinished &&
            !event_is_undone(history, later))
            return true;
    return false;
}

/* Finds "@N", or for "@" or a run's name that run's last entry. One that is in effect is preferred.
 */
struct event *history_find(struct history history, const char *what)
{
    struct event *undone = NULL;

    FOR_EACH_EVENT_BACK (event, history) {
        bool is_run = event->kind == EVENT_RUN || event->kind == EVENT_UNRECORDED;

        if (streq(what, fmt("@%jd", (intmax_t)event->number)))
            return event;
        if (!is_run || (!streq(what, "@") && !list_has(event->names, what)))
            continue;
        if (!event_is_undone(history, event))
            return event;
        undone = undone ? undone : event;
    }
    return undone;
}

/* Returns the first of a run's entries that is in effect, or NULL. */
const struct event *history_first_of(struct history history, const char *run_name)
{
    FOR_EACH_EVENT (event, history)
        if (event->kind == EVENT_RUN && list_has(event->names, run_name) &&
            !event_is_undone(history, event))
            return event;
    return NULL;
}

/* `event` is what the user's word, if any, has found. Returns the first entry that the word means.
 */
const struct event *history_start_of(struct history history, const struct event *event,
                                     const char *what)
{
    if (event->kind != EVENT_RUN || (what && what[0] == '@' && what[1]))
        return event;
    const struct event *first = history_first_of(
        history, what && what[0] != '@' ? what : event->names.at[event->names.len - 1]);

    return first && first->number < event->number ? first : event;
}

/* Adds an entry for what has changed between the last one and `now`, if that is the user's. */
void history_note_users_edits(struct history *history, struct id now)
{
    const struct event *last = history_last(*history);
    bool has_refs = false;

    if (!last || last->is_unfinished || last->spans.len < 2)
        return;
    /* This entry is a courtesy, so a damaged snapshot must not stop the command. */
    struct vault *vault = history->worktree->vault;
    struct err earlier = vault->err;
    const char *before = last->spans.at[last->spans.len - 1];
    struct summary summary = summary_of(history->worktree, id_of(before), now);
    FOR_EACH_TEXT (ref, summary.refs)
        has_refs |= !starts_with(ref, "refs/dbox/") && !starts_with(ref, "refs/remotes/");
    if (vault->err.kind == ERR_DAMAGED)
        vault->err = earlier;
    else if (summary.files.len > 0 || has_refs)
        history_append(history, (struct event){.kind = EVENT_USER,
                                               .spans = LIST(before, id_text(now)),
                                               .files_changed = (int64_t)summary.files.len});
}

static bool lists_meet(struct list one, struct list other)
{
    FOR_EACH_TEXT (text, one)
        if (list_has(other, text))
            return true;
    return false;
}

/* Drops the entries before the last MOST_RUNS runs and applies, and with `by_age` the old ones. */
void history_expire(struct history *history, bool by_age)
{
    size_t first = history->len, runs = 0;
    struct list kept = {0}; /* a run's entries are kept or dropped together */

    for (; first > 0 && history->len - first < MOST_ENTRIES; first--) {
        const struct event *event = &history->at[first - 1];
        bool is_run = event->kind == EVENT_RUN;

        if (is_run && lists_meet(event->names, kept)) {
            kept = event->names;
            continue;
        }
        runs += (is_run && event->skipped.len == 0) || event->kind == EVENT_APPLY;
        if (runs > MOST_RUNS || (by_age && time(NULL) - event->started > MOST_SECONDS))
            break;
        kept = is_run ? event->names : kept;
    }
    if (first > 0)
        memmove(history->at, history->at + first, (history->len -= first) * sizeof(*history->at));
}

/* Returns a workspace's base after the reversal of an earlier apply, or of some paths of one. */
static const char *base_after(struct vault *vault, const struct event *event, struct id base)
{
    struct changes files = files_among(tree_compare(vault, id_of(event->applied_before->base),
                                                    id_of(event->applied_after->base), ""));
    struct changes edits = {0};

    FOR_EACH_CHANGE (file, files)
        if (!nodes_are_same(tree_find(vault, event_before(event), file->path),
                            tree_find(vault, event_after(event), file->path)) &&
            (event->kind == EVENT_UNDO ||
             nodes_are_same(tree_find(vault, base, file->path), file->from)))
            changes_add(&edits, *file);
    return id_text(tree_edit(vault, base, edits));
}

/* An apply, and each reversal of one, changes how much of its workspace counts as applied. */
static void update_workspace(struct vault *vault, const struct event *event)
{
    const char *dir = fmt("%s/workspaces/%s", vault->dir, event->workspace ? event->workspace : "");
    struct workspace_record record;

    if (!event->applied_before || !event->applied_after || !workspace_load(vault, dir, &record))
        return;
    if (!event->is_of_paths && streq(record.applied.base, event->applied_before->base)) {
        record.applied = *event->applied_after;
        record.files_changed = event->kind == EVENT_UNDO ? event->files_changed : 0;
    } else {
        record.applied.base = base_after(vault, event, id_of(record.applied.base));
        if (!event->is_of_paths && streq(record.applied.head, event->applied_before->head))
            record.applied.head = event->applied_after->head;
    }
    workspace_save(vault, dir, &record);
}

static struct plan plan_again(const struct worktree *worktree, const struct event *event)
{
    struct plan plan = plan_begin(worktree, event_before(event), event_after(event));

    plan.is_resumed = true;
    plan_span(&plan, event_before(event), event_after(event));
    return plan;
}

/* Makes one try at the last entry. Returns what the user changed meanwhile. */
static struct list try_once(struct history *history, const struct plan *plan)
{
    const struct worktree *worktree = history->worktree;
    struct vault *vault = worktree->vault;
    struct event *event = history_last(*history);
    struct steps steps = steps_prepare(worktree, plan->now, plan->wanted);
    const char *note = path_join(worktree->dir, "writing");

    steps.may_release = event->kind == EVENT_UNDO && !plan->is_forced;
    list_extend(&event->spans, LIST(id_text(plan->now), id_text(plan->wanted)));
    if (!vault->err.message)
        file_write(note, "", 0600, &vault->err);
    history_save(*history);
    if (vault->err.message)
        return (struct list){0};
    steps_take(&steps, fmt("dbox: %s %s", event_kind_names[event->kind], event_who(event)));
    if (steps.released.len > 0)
        report_warning(
            &(struct err){.message = "the disk was full, so these are not kept for --redo:",
                          .hint = list_for_people(steps.released)});
    if (vault->err.message)
        vault->err.hint = "nothing is lost; once that is put right, the same command finishes";
    else
        unlink(note);
    return steps.raced;
}

/* Carries out the last entry. If the user is at work meanwhile, their changes are merged in. */
static struct event *finish(struct history *history, struct plan *plan)
{
    struct vault *vault = history->worktree->vault;
    struct event *event = history_last(*history);
    struct list raced = try_once(history, plan);

    for (int tries = 1; raced.len > 0 && !vault->err.message; tries++) {
        struct plan again = plan_again(history->worktree, event);

        if (again.conflicts.len > 0 || tries == MOST_TRIES)
            vault_refuse(vault,
                         fmt("the %s is not finished, because these changed while it was made, and "
                             "stay as they are:",
                             event_kind_names[event->kind]),
                         again.conflicts.len > 0 ? again.conflicts : raced,
                         "nothing is lost; the same command goes on");
        else
            raced = try_once(history, &again);
    }
    update_workspace(vault, event);
    event->is_unfinished = false;
    history_save(*history);
    return event;
}

/* Adds an entry for a plan without conflicts, and carries it out. */
struct event *history_carry_out(struct history *history, struct event event, struct plan *plan)
{
    struct changes all = tree_compare(history->worktree->vault, plan->now, plan->wanted, "");

    history_note_users_edits(history, plan->now);
    event.is_unfinished = true;
    event.files_changed = (int64_t)files_among(all).len;
    history_append(history, event);
    history_expire(history, false);
    return finish(history, plan);
}

/* Finishes the last entry, which was cut short. Returns NULL if too much has changed since. */
struct event *history_resume(struct history *history, struct plan *plan)
{
    *plan = plan_again(history->worktree, history_last(*history));
    return plan->conflicts.len > 0 ? NULL : finish(history, plan);
}
