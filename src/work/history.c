/*
 * Records the project's runs, each with a snapshot from before and after. Runs that overlap share
 * one recording, since nothing tells which of them changed a file.
 */
#include "term/term.h"
#include "work/vault.h"

enum { MOST_RUNS = 20, MOST_SECONDS = 30 * 24 * 60 * 60 };

struct recording *history_last(struct history history)
{
    return history.len > 0 ? &history.at[history.len - 1] : NULL;
}

/* True if the recording has no second snapshot yet. False for NULL. */
bool recording_is_open(const struct recording *recording)
{
    return recording && !recording->after;
}

/* Drops the slot `leaving` and those of dead runs. Returns true if a run is still going. */
static bool has_writers(struct recording *recording, const char *leaving)
{
    struct list left = {0};

    FOR_EACH_TEXT (dir, recording->slots)
        if (!streq(dir, leaving) && file_is_locked(dir))
            list_add(&left, dir);
    recording->slots = left;
    return left.len > 0;
}

/* Takes the last recording's second snapshot. If nothing changed, drops it and returns NULL. */
static struct recording *close_last(struct vault *vault, struct history *history)
{
    struct recording *recording = &history->at[history->len - 1];
    struct id before = id_of(recording->before);
    struct plan plan = {.vault = vault, .now = snapshot_like(vault, before)};

    plan_between(&plan, plan.now, before, recording->scope);
    if (plan_count(&plan, false) == 0) {
        history->len--;
        return NULL;
    }
    recording->after = fmt("%s", plan.now.hex);
    recording->files_changed = (int64_t)plan_count(&plan, true);
    return recording;
}

static bool oldest_has_expired(struct history history)
{
    return history.len > 0 && !recording_is_open(history.at) &&
           (history.len - recording_is_open(history_last(history)) > MOST_RUNS ||
            time(NULL) - history.at->started > MOST_SECONDS);
}

/* Saves the history without its expired recordings, and returns what it saved. */
struct history history_write(struct vault *vault, struct history history)
{
    struct history kept = {0};

    for (; oldest_has_expired(history); history.len--)
        history.at++;
    FOR_EACH_RECORDING (recording, history)
        *history_append(&kept) = *recording;
    history_save(vault, kept);
    return kept;
}

/* Loads the history. If a crash left a recording open, closes it with all that changed since. */
struct history history_read(struct vault *vault)
{
    struct history history = history_load(vault);

    if (!recording_is_open(history_last(history)) || has_writers(history_last(history), NULL))
        return history;
    close_last(vault, &history);
    return history_write(vault, history);
}

static struct recording *open_recording(struct history *history, struct id before,
                                        const char *scope)
{
    struct recording *recording = history_append(history);

    recording->before = fmt("%s", before.hex);
    recording->scope = scope;
    recording->started = time(NULL);
    return recording;
}

/* Records a change that dbox itself has just made. Returns NULL if nothing changed. */
struct recording *history_add_done(struct vault *vault, struct history *history, const char *name,
                                   struct id before)
{
    open_recording(history, before, "")->names = LIST(name);
    return close_last(vault, history);
}

/*
 * Takes the first snapshot. A project that is too large gets a warning; other failures stop the
 * run.
 */
int recording_begin(const struct view *view, const char *run_name, const struct slot *slot,
                    struct err *err)
{
    const char *written = view_written_folder(view);
    struct vault vault;

    if (vault_open(&vault, &view->spec->host, err) == 0) {
        const char *scope = path_below(vault.root, written) ? path_below(vault.root, written) : "";
        struct history history = history_read(&vault);
        struct recording *recording = history_last(history);

        if (!recording_is_open(recording))
            recording = open_recording(&history, snapshot_of_project(&vault), scope);
        else if (!streq(recording->scope, scope))
            recording->scope = "";
        list_add(&recording->names, run_name);
        list_add(&recording->slots, slot->dir);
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

static void report_changes(const struct recording *recording)
{
    int files = (int)recording->files_changed;
    const char *who = recording->names.len > 1 ? "this run and those beside it" : "the run";

    note("%s changed %s: `d --diff` shows that, and `d --undo` takes it back", who,
         files ? text_count(files, "file") : "only git's state");
}

/* Takes the second snapshot, unless another run of the same recording is still going. */
void recording_end(const struct host *host, const struct slot *slot)
{
    struct vault vault;
    struct err err;

    if (vault_open(&vault, host, &err) == 0) {
        struct history history = history_load(&vault);
        struct recording *recording = history_last(history);

        if (recording_is_open(recording) && list_has(recording->slots, slot->dir)) {
            recording = has_writers(recording, slot->dir) ? NULL : close_last(&vault, &history);
            history_write(&vault, history);
            if (recording && !vault.err.message && isatty(STDERR_FILENO))
                report_changes(recording);
        }
    }
    if (vault_close(&vault, &err) < 0)
        report_warning(&(struct err){
            .message = fmt("cannot record what the run changed: %s", err.message),
            .hint = "`d --undo` tries again, and then counts later changes as the run's"});
}

/* Lists for --ps the runs that can be undone, newest first. It does not wait for the lock. */
cJSON *recordings_list(const struct host *host, struct err *err)
{
    struct vault vault = {.dir = host->cwd ? vault_dir_of(host) : NULL};
    cJSON *listed = cJSON_CreateArray();
    struct history history = vault.dir ? history_load(&vault) : (struct history){0};

    FOR_EACH_RECORDING (recording, history) {
        if (recording_is_open(recording) || recording->undone)
            continue;
        cJSON *item = cJSON_CreateObject();
        cJSON_AddItemToObject(item, "names", json_list(recording->names));
        cJSON_AddNumberToObject(item, "started", (double)recording->started);
        cJSON_AddNumberToObject(item, "files_changed", (double)recording->files_changed);
        cJSON_InsertItemInArray(listed, 0, item);
    }
    return vault_result(&vault, err) < 0 ? NULL : listed;
}
