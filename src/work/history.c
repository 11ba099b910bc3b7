/* A worktree's history: adds entries, and lets old ones go. */
#include "work/history.h"

enum { MOST_RUNS = 20, MOST_ENTRIES = 500, MOST_SECONDS = 30 * 24 * 60 * 60 };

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

static bool reverses(const struct event *later, const struct event *event)
{
    FOR_EACH_TEXT (number, later->also)
        if (strtoll(number, NULL, 10) == event->number)
            return true;
    return later->target == event->number;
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

/* Returns the snapshot without what reviews have taken back since, which is nobody's edit. */
struct id history_past_reviews(struct history history, struct id snapshot)
{
    struct vault *vault = history.worktree->vault;
    size_t first = history.len;

    while (first > 0 && history.at[first - 1].is_review)
        first--;
    for (size_t i = first; i < history.len; i++) {
        const struct event *review = &history.at[i];
        struct changes taken = {0};
        struct changes files =
            files_among(tree_compare(vault, event_before(review), event_after(review), ""));

        FOR_EACH_CHANGE (file, files)
            if (ids_match(tree_find(vault, snapshot, file->path).id, file->from.id))
                changes_add(&taken, *file);
        snapshot = tree_edit(vault, snapshot, taken);
    }
    return snapshot;
}

/* Adds an entry for what has changed between the last one and `now`, if that is the user's. */
void history_note_users_edits(struct history *history, struct id now)
{
    const struct event *last = history_last(*history);
    bool has_refs = false;

    while (last && last->is_review)
        last = last == history->at ? NULL : last - 1;
    if (!last || last->is_unfinished || last->spans.len < 2)
        return;
    /* This entry is a courtesy, so a damaged snapshot must not stop the command. */
    struct vault *vault = history->worktree->vault;
    struct err earlier = vault->err;
    struct id before = history_past_reviews(*history, id_of(last->spans.at[last->spans.len - 1]));
    struct summary summary = summary_of(history->worktree, before, now);
    FOR_EACH_TEXT (ref, summary.refs)
        has_refs |= !starts_with(ref, "refs/dbox/") && !starts_with(ref, "refs/remotes/");
    if (vault->err.kind == ERR_DAMAGED)
        vault->err = earlier;
    else if (summary.files.len > 0 || has_refs)
        history_append(history, (struct event){.kind = EVENT_USER,
                                               .spans = LIST(id_text(before), id_text(now)),
                                               .files_changed = (int64_t)summary.files.len});
}

static bool lists_meet(struct list one, struct list other)
{
    FOR_EACH_TEXT (text, one)
        if (list_has(other, text))
            return true;
    return false;
}

/*
 * Drops the entries before the last MOST_RUNS runs and applies, and with `by_age` the old ones. A
 * run's turns have a limit of their own, and count for nothing here.
 */
void history_expire(struct history *history, bool by_age)
{
    size_t first = history->len, runs = 0, entries = 0;
    struct list kept = {0}; /* a run's entries are kept or dropped together */

    for (; first > 0 && entries < MOST_ENTRIES; first--) {
        const struct event *event = &history->at[first - 1];
        bool is_run = event->kind == EVENT_RUN;

        entries += event->turns.len + event->idle.len == 0;
        if (!(is_run && lists_meet(event->names, kept)) && !lists_meet(event->idle, kept)) {
            runs += (is_run && event->skipped.len == 0) || event->kind == EVENT_APPLY ||
                    (!is_run && event->idle.len > 0);
            if (runs > MOST_RUNS || (by_age && time(NULL) - event->started > MOST_SECONDS))
                break;
        }
        FOR_EACH_TEXT (name, is_run ? event->names : event->idle)
            if (!list_has(kept, name))
                list_add(&kept, name);
    }
    if (first > 0)
        memmove(history->at, history->at + first, (history->len -= first) * sizeof(*history->at));
}
