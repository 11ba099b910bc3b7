/*
 * The project's recorded runs, oldest first, each with a snapshot from before and after. Runs that
 * overlap share one record, since nothing tells which of them changed a file.
 */
#include "term/term.h"
#include "work/vault.h"

#include <time.h>
#include <unistd.h>

enum { MOST_RUNS = 20, MOST_SECONDS = 30 * 24 * 60 * 60 };

static cJSON *last_of(const cJSON *history)
{
    return cJSON_GetArrayItem(history, cJSON_GetArraySize(history) - 1);
}

static bool is_open(const cJSON *record)
{
    return record && !*json_text(record, "after");
}

/* Takes that slot, and those that nobody looks after, off the record. Returns whether any is left.
 */
static bool has_writers(cJSON *record, const char *leaving)
{
    struct list left = {0};

    FOR_EACH_TEXT (dir, json_texts(json_at(record, "slots")))
        if (!streq(dir, leaving) && file_is_locked(dir))
            list_add(&left, dir);
    record_set(record, "slots", json_list(left));
    return left.len > 0;
}

/* Returns the last record, or NULL if it is dropped because nothing has changed. */
static cJSON *close_last(struct vault *vault, cJSON *history)
{
    cJSON *record = last_of(history);
    struct id before = id_of(json_text(record, "before"));
    struct plan plan = {.vault = vault, .now = snapshot_like(vault, before)};

    plan_between(&plan, plan.now, before, json_text(record, "scope"));
    if (plan_count(&plan, false) == 0) {
        cJSON_DeleteItemFromArray(history, cJSON_GetArraySize(history) - 1);
        return NULL;
    }
    record_set(record, "after", cJSON_CreateString(plan.now.hex));
    record_set(record, "files_changed", cJSON_CreateNumber((double)plan_count(&plan, true)));
    return record;
}

cJSON *history_stored(struct vault *vault)
{
    cJSON *history = json_at(vault_read(vault, path_join(vault->dir, "history.json")), "runs");

    return history ? history : cJSON_CreateArray();
}

static bool has_expired(const cJSON *history)
{
    const cJSON *oldest = history->child;

    return oldest && !is_open(oldest) &&
           (cJSON_GetArraySize(history) - is_open(last_of(history)) > MOST_RUNS ||
            (double)time(NULL) - json_number(oldest, "started") > MOST_SECONDS);
}

void history_write(struct vault *vault, cJSON *history)
{
    cJSON *file = cJSON_CreateObject();

    while (has_expired(history))
        cJSON_DeleteItemFromArray(history, 0);
    cJSON_AddItemReferenceToObject(file, "runs", history);
    vault_write(vault, path_join(vault->dir, "history.json"), file);
}

/* A record that a crash has left open ends here, with whatever has changed since. */
cJSON *history_read(struct vault *vault)
{
    cJSON *history = history_stored(vault);

    if (is_open(last_of(history)) && !has_writers(last_of(history), NULL)) {
        close_last(vault, history);
        history_write(vault, history);
    }
    return history;
}

static cJSON *new_record(cJSON *history, struct id before, const char *scope)
{
    cJSON *record = json_append_object(history);

    json_set_text(record, "before", before.hex);
    json_set_text(record, "scope", scope);
    cJSON_AddNumberToObject(record, "started", (double)time(NULL));
    cJSON_AddArrayToObject(record, "names");
    cJSON_AddArrayToObject(record, "slots");
    return record;
}

/* For a change that dbox itself has just made. Returns the record, or NULL if nothing changed. */
cJSON *history_add_done(struct vault *vault, cJSON *history, const char *name, struct id before)
{
    cJSON_AddItemToArray(json_at(new_record(history, before, ""), "names"),
                         cJSON_CreateString(name));
    return close_last(vault, history);
}

/* A project that is too large gets a warning. Any other failure stops the run. */
int recording_begin(const struct view *view, const char *run_name, const struct slot *slot,
                    struct err *err)
{
    const char *written = view_written_folder(view);
    struct vault vault;

    if (vault_open(&vault, &view->spec->host, err) == 0) {
        const char *scope = path_below(vault.root, written) ? path_below(vault.root, written) : "";
        cJSON *history = history_read(&vault), *record = last_of(history);

        if (!is_open(record))
            record = new_record(history, snapshot_of_project(&vault), scope);
        else if (!streq(json_text(record, "scope"), scope))
            record_set(record, "scope", cJSON_CreateString(""));
        cJSON_AddItemToArray(json_at(record, "names"), cJSON_CreateString(run_name));
        cJSON_AddItemToArray(json_at(record, "slots"), cJSON_CreateString(slot->dir));
        history_write(&vault, history);
    }
    if (vault_close(&vault, err) == 0)
        return 0;
    if (err->kind != ERR_TOO_LARGE)
        return with_hint(err, "%s%sto run without a way to undo it, add: --set snapshot=false",
                         err->hint ? err->hint : "", err->hint ? "\n" : "");
    report_warning(&(struct err){.message = fmt("this run cannot be undone: %s", err->message),
                                 .hint = "have git ignore what is large, or set snapshot = false"});
    return 0;
}

static void tell_of(const cJSON *record)
{
    int files = (int)json_number(record, "files_changed");
    const char *who = cJSON_GetArraySize(json_at(record, "names")) > 1
                          ? "this run and those beside it"
                          : "the run";

    note("%s changed %s: `d --diff` shows that, and `d --undo` takes it back", who,
         files ? text_count(files, "file") : "only git's state");
}

void recording_end(const struct host *host, const struct slot *slot)
{
    struct vault vault;
    struct err err;

    if (vault_open(&vault, host, &err) == 0) {
        cJSON *history = history_stored(&vault), *record = last_of(history);

        if (is_open(record) && list_has(json_texts(json_at(record, "slots")), slot->dir)) {
            record = has_writers(record, slot->dir) ? NULL : close_last(&vault, history);
            history_write(&vault, history);
            if (record && !vault.err.message && isatty(STDERR_FILENO))
                tell_of(record);
        }
    }
    if (vault_close(&vault, &err) < 0)
        report_warning(&(struct err){
            .message = fmt("cannot record what the run changed: %s", err.message),
            .hint = "`d --undo` tries again, and then counts later changes as the run's"});
}

/* The runs here that can be undone, newest first. It waits for no lock. */
cJSON *recordings_list(const struct host *host, struct err *err)
{
    struct vault vault = {.dir = host->cwd ? vault_dir_of(host) : NULL};
    cJSON *listed = cJSON_CreateArray();
    const cJSON *record;

    const cJSON *history = vault.dir ? history_stored(&vault) : NULL;
    cJSON_ArrayForEach (record, history) {
        if (is_open(record) || json_number(record, "undone") != 0)
            continue;
        cJSON *item = cJSON_CreateObject();
        FOR_EACH_TEXT (name, LIST("names", "started", "files_changed"))
            cJSON_AddItemToObject(item, name, cJSON_Duplicate(json_at(record, name), true));
        cJSON_InsertItemInArray(listed, 0, item);
    }
    return vault_result(&vault, err) < 0 ? NULL : listed;
}
