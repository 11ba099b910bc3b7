/*
 * Finds the entries that a user's word means. A run has several if it has turns, or if another run
 * began or ended beside it. The entries between them, such as the user's own edits, are not its.
 */
#include "work/history.h"

/* Finds "@N", or for "@" or a run's name that run's last entry, preferring one in effect. */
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

bool selection_has(struct history history, struct selection selection, const struct event *event)
{
    if (event >= selection.last)
        return event == selection.last;
    if (selection.turn ? !list_has(event->turns, selection.turn)
                       : !(event->kind == EVENT_RUN && list_has(event->names, selection.run)) &&
                             !(selection.is_total && list_has(event->idle, selection.run)))
        return false;
    return !event_is_undone(history, event);
}

/* The entries of a run that are in effect. `is_total` adds all others from while it lasted. */
struct selection history_select_run(struct history history, const char *run_name, bool is_total)
{
    struct selection selection = {history.at + history.len, run_name, .is_total = is_total};

    FOR_EACH_EVENT_BACK (event, history)
        if (selection_has(history, selection, event))
            return (struct selection){event, run_name, .is_total = is_total};
    return (struct selection){0};
}

/* `event` is the entry that the user's word has found. Without a word, it means its whole run. */
struct selection history_select(const struct event *event, const char *what)
{
    if (event->kind == EVENT_RUN && streq(what, "@") && event->turns.len > 0)
        return (struct selection){.last = event, .turn = event->turns.at[event->turns.len - 1]};
    if (event->kind != EVENT_RUN || (what && what[0] == '@'))
        return (struct selection){.last = event};
    return (struct selection){.last = event,
                              .run = what ? what : event->names.at[event->names.len - 1]};
}

const struct event *selection_first(struct history history, struct selection selection)
{
    FOR_EACH_EVENT (event, history)
        if (selection.last && selection_has(history, selection, event))
            return event;
    return NULL;
}

/* Returns the snapshot `after` without what the selected entries did to its files. */
struct id selection_taken_from(struct history history, struct selection selection, struct id after)
{
    struct plan plan = {.worktree = history.worktree,
                        .now = after,
                        .wanted = after,
                        .is_forced = true,
                        .spares_git = true};

    FOR_EACH_EVENT_BACK (event, history) {
        if (!selection.last || !selection_has(history, selection, event))
            continue;
        if (ids_match(plan.wanted, event_after(event)))
            plan.wanted = event_before(event);
        else
            plan_span(&plan, event_after(event), event_before(event));
    }
    return plan.wanted;
}

/* The changes that the selected entries made to files, taken together. */
struct changes selection_files(struct history history, struct selection selection)
{
    if (!selection.last)
        return (struct changes){0};
    struct id after = event_after(selection.last);

    return files_among(tree_compare(history.worktree->vault,
                                    selection_taken_from(history, selection, after), after, ""));
}
