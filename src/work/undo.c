/* --undo, --redo and --diff, over the project's history. */
#include "term/term.h"
#include "work/vault.h"

/* For an undo, the newest run that stands; for a redo, the one that was undone last. */
static cJSON *next_record(const cJSON *history, bool is_redo, int *undone_count)
{
    cJSON *record, *found = NULL;

    cJSON_ArrayForEach (record, history) {
        int place = (int)json_number(record, "undone");

        if (*json_text(record, "after") && (is_redo ? place > *undone_count : place == 0))
            found = record;
        *undone_count = place > *undone_count ? place : *undone_count;
    }
    return found;
}

/* One that was interrupted comes first, in whichever direction the user now goes. */
static cJSON *half_done(const cJSON *history)
{
    cJSON *record;

    cJSON_ArrayForEach (record, history)
        if (cJSON_IsTrue(json_at(record, "is_half_done")))
            return record;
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
 * What the snapshot left out and is gone now. If it was only renamed, the steps would remove it
 * under its new name, which is a conflict.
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

/* After an apply is undone, the workspace has that work to apply again. */
static void tell_workspace(struct vault *vault, const cJSON *record, bool is_redo)
{
    struct work work = {.vault = vault,
                        .dir = fmt("%s/workspaces/%s", vault->dir, json_text(record, "workspace"))};
    const cJSON *left = json_at(record, is_redo ? "stood" : "stands");

    if (!left || !(work.about = vault_read(vault, path_join(work.dir, "workspace.json"))) ||
        !streq(json_text(work.about, "base"), json_text(left, "base")))
        return;
    work_stand_at(&work, json_at(record, is_redo ? "stands" : "stood"));
    work_save(&work);
}

static void take_step(struct vault *vault, cJSON *history, bool is_redo, bool is_forced)
{
    int undone_count = 0;
    cJSON *next = next_record(history, is_redo, &undone_count), *interrupted = half_done(history);
    cJSON *record = interrupted ? interrupted : next;

    if (!record) {
        vault_fail(vault, "there is no run to %s here", is_redo ? "redo" : "undo");
        vault->err.hint =
            is_redo ? NULL : "a run is recorded if it has `snapshot = true`, as the agents do";
        return;
    }
    struct id from = id_of(json_text(record, is_redo ? "before" : "after"));
    struct id to = id_of(json_text(record, is_redo ? "after" : "before"));
    struct plan plan = {
        .vault = vault,
        .is_forced = is_forced,
        .is_resumed = interrupted,
        .now = snapshot_like(vault, id_of(json_text(record, is_redo ? "after" : "before")))};

    plan_between(&plan, from, to, json_text(record, "scope"));
    if (plan_count(&plan, false) > plan_count(&plan, true))
        plan_missing_objects(&plan, to);
    struct list lost = find_lost(&plan, to);
    if (plan.conflicts.len > 0)
        refuse(vault, plan.conflicts, is_redo);
    steps_check(vault, plan.steps);
    record_set(record, "is_half_done", cJSON_CreateTrue());
    history_write(vault, history);
    if (vault->err.message)
        return;
    steps_take(vault, plan.steps);
    tell_workspace(vault, record, is_redo);
    record_set(record, "is_half_done", cJSON_CreateFalse());
    record_set(record, "undone", cJSON_CreateNumber(is_redo ? 0 : undone_count + 1));
    history_write(vault, history);

    if (lost.len > 0 && !vault->err.message)
        warn("ignored, and so in no snapshot: %s", list_join(lost, ", "));
    struct list names = json_texts(json_at(record, "names"));
    if (vault->err.message)
        vault->err.hint = "nothing is lost; once that is put right, the same command finishes";
    else
        note("%s %s%s: %s; `d --%s` reverses that", is_redo ? "redid" : "undid",
             list_join(names, " and "), names.len > 1 ? ", together, since they overlapped" : "",
             text_count((int)json_number(record, "files_changed"), "file"),
             is_redo ? "undo" : "redo");
}

int undo_step(const struct host *host, bool is_redo, bool is_forced, struct err *err)
{
    struct vault vault;

    if (vault_open(&vault, host, err) == 0) {
        vault_check_idle(&vault, NULL);
        cJSON *history = history_read(&vault);

        cJSON *last = cJSON_GetArrayItem(history, cJSON_GetArraySize(history) - 1);

        if (last && !*json_text(last, "after"))
            vault_fail(&vault, "the last run here is still ending; try again");
        if (!vault.err.message)
            take_step(&vault, history, is_redo, is_forced);
    }
    return vault_close(&vault, err);
}

/* Of a run that is still going, what it has changed so far. */
int undo_diff(const struct host *host, struct list options, struct err *err)
{
    struct vault vault;

    if (vault_open(&vault, host, err) < 0)
        return vault_close(&vault, err);
    cJSON *history = history_read(&vault),
          *record = cJSON_GetArrayItem(history, cJSON_GetArraySize(history) - 1);
    if (record && *json_text(record, "after"))
        record = next_record(history, false, &(int){0});
    if (!record) {
        vault_fail(&vault, "no recorded run has changed anything here");
        return vault_close(&vault, err);
    }
    struct id before = id_of(json_text(record, "before")),
              after = id_of(json_text(record, "after"));
    struct changes changes =
        tree_compare(&vault, before, *after.hex ? after : snapshot_like(&vault, before), "");
    return diff_show(&vault, files_among(changes, json_text(record, "scope")), options, err);
}
