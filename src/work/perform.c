/*
 * Carries out an entry that dbox itself makes. It is saved, with the snapshots before and after,
 * ahead of the first write. So whatever stops it, it can be finished or reversed.
 */
#include "term/term.h"
#include "work/history.h"

enum { MOST_TRIES = 4 };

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
    if (!event->is_review)
        recording_pass_over(history->worktree, event);
    return event;
}

/* Adds an entry for a plan without conflicts, and carries it out. */
struct event *history_carry_out(struct history *history, struct event event, struct plan *plan)
{
    struct vault *vault = history->worktree->vault;
    uint64_t mark = arena_mark();

    event.files_changed =
        (int64_t)files_among(tree_compare(vault, plan->now, plan->wanted, "")).len;
    event.is_unfinished = true;
    vault_release(vault, mark);
    if (!event.is_review)
        history_note_users_edits(history, plan->now);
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
