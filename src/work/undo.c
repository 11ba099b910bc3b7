/* --undo, --redo and --diff, over the project's history. */
#include "term/term.h"
#include "work/vault.h"

/* For an undo, the newest recording that is not undone. For a redo, the one undone last. */
static struct recording *next_recording(struct history history, bool is_redo, int64_t *undone_count)
{
    struct recording *found = NULL;

    FOR_EACH_RECORDING (recording, history) {
        if (recording->after && (is_redo ? recording->undone > *undone_count : !recording->undone))
            found = recording;
        if (recording->undone > *undone_count)
            *undone_count = recording->undone;
    }
    return found;
}

/* An interrupted undo or redo is taken up first, whichever of the two the user now asks for. */
static struct recording *half_done(struct history history)
{
    FOR_EACH_RECORDING (recording, history)
        if (recording->is_half_done)
            return recording;
    return NULL;
}

static void refuse(struct vault *vault, struct list conflicts, bool is_redo)
{
    if (vault->err.message)
        return;
    err_set(&vault->err,
            "nothing was %s, because you have changed these since:", is_redo ? "redone" : "undone");
    vault->err.hint = fmt("%s\n--force discards your changes to them", list_for_people(conflicts));
}

/*
 * Returns the unrecorded paths that are gone now. Fails if one was only renamed, because the steps
 * would remove it under its new name.
 */
static struct list find_lost(struct plan *plan, struct id to)
{
    struct changes unrecorded = tree_unrecorded(plan->vault, to);
    struct list lost = {0};

    FOR_EACH_CHANGE (gone, unrecorded) {
        if (tree_find(plan->vault, plan->now, gone->path).mode)
            continue;
        list_add(&lost, gone->path);
        FOR_EACH_CHANGE (step, plan->steps) {
            if (plan->is_forced || !*gone->to.id.hex || !step->from.mode ||
                !streq(id_of_birth(vault_place(plan->vault, step->path)).hex, gone->to.id.hex))
                continue;
            vault_fail(plan->vault,
                       "%s is the ignored %s, which no snapshot holds; move it back first",
                       step->path, gone->path);
        }
    }
    return lost;
}

/* After an apply is undone, its workspace must offer that work again; after a redo, no longer. */
static void update_workspace(struct vault *vault, const struct recording *recording, bool is_redo)
{
    const struct applied *from = is_redo ? recording->applied_before : recording->applied_after;
    const struct applied *to = is_redo ? recording->applied_after : recording->applied_before;
    struct workspace_record record;

    if (!recording->workspace || !from || !to)
        return;
    const char *dir = fmt("%s/workspaces/%s", vault->dir, recording->workspace);
    if (workspace_load(vault, dir, &record) && streq(record.applied.base, from->base)) {
        record.applied = *to;
        workspace_save(vault, dir, &record);
    }
}

/* Undoes or redoes one recording. It is marked half done meanwhile, so that a crash can resume. */
static void take_step(struct vault *vault, struct history history, bool is_redo, bool is_forced)
{
    int64_t undone_count = 0;
    struct recording *next = next_recording(history, is_redo, &undone_count);
    struct recording *interrupted = half_done(history),
                     *recording = interrupted ? interrupted : next;

    if (!recording) {
        vault_fail(vault, "there is no run to %s here", is_redo ? "redo" : "undo");
        vault->err.hint =
            is_redo ? NULL : "a run is recorded if it has `snapshot = true`, as the agents do";
        return;
    }
    struct id from = id_of(is_redo ? recording->before : recording->after);
    struct id to = id_of(is_redo ? recording->after : recording->before);
    struct plan plan = {.vault = vault,
                        .is_forced = is_forced,
                        .is_resumed = interrupted,
                        .now = snapshot_like(vault, to)};

    plan_between(&plan, from, to, recording->scope);
    if (plan_count(&plan, false) > plan_count(&plan, true))
        plan_missing_objects(&plan, to);
    struct list lost = find_lost(&plan, to);
    if (plan.conflicts.len > 0)
        refuse(vault, plan.conflicts, is_redo);
    steps_check(vault, plan.steps);
    recording->is_half_done = true;
    history_write(vault, history);
    if (vault->err.message)
        return;
    steps_take(vault, plan.steps);
    update_workspace(vault, recording, is_redo);
    recording->is_half_done = false;
    recording->undone = is_redo ? 0 : undone_count + 1;
    history_write(vault, history);

    if (lost.len > 0 && !vault->err.message)
        warn("ignored, and so in no snapshot: %s", list_join(lost, ", "));
    struct list names = recording->names;
    if (vault->err.message)
        vault->err.hint = "nothing is lost; once that is put right, the same command finishes";
    else
        note("%s %s%s: %s; `d --%s` reverses that", is_redo ? "redid" : "undid",
             list_join(names, " and "), names.len > 1 ? ", together, since they overlapped" : "",
             text_count((int)recording->files_changed, "file"), is_redo ? "undo" : "redo");
}

int undo_step(const struct host *host, bool is_redo, bool is_forced, struct err *err)
{
    struct vault vault;

    if (vault_open(&vault, host, err) == 0) {
        vault_check_idle(&vault, NULL);
        struct history history = history_read(&vault);

        if (recording_is_open(history_last(history)))
            vault_fail(&vault, "the last run here is still ending; try again");
        if (!vault.err.message)
            take_step(&vault, history, is_redo, is_forced);
    }
    return vault_close(&vault, err);
}

/* Shows what the last run changed. If it is still going, shows its changes so far. */
int undo_diff(const struct host *host, struct list options, struct err *err)
{
    struct vault vault;

    if (vault_open(&vault, host, err) < 0)
        return vault_close(&vault, err);
    struct history history = history_read(&vault);
    const struct recording *recording = history_last(history);
    if (!recording_is_open(recording))
        recording = next_recording(history, false, &(int64_t){0});
    if (!recording) {
        vault_fail(&vault, "no recorded run has changed anything here");
        return vault_close(&vault, err);
    }
    struct id before = id_of(recording->before), after = id_of(recording->after);
    struct changes changes =
        tree_compare(&vault, before, *after.hex ? after : snapshot_like(&vault, before), "");
    return diff_show(&vault, files_among(changes, recording->scope), options, err);
}
