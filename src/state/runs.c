/*
 * The runs that exist. Each has a run.json in its slot, which its `d` keeps locked. A kept run also
 * has a folder of its own, which outlasts the slot until its output has been delivered.
 */
#include "state/state.h"

#include <stdlib.h>
#include <unistd.h>

const char *kept_dir(const struct host *host, const char *name)
{
    return fmt("%s/keep/%s", host->state, name);
}

/* Returns the lock that shows the run to be alive, or -1. */
int run_record_write(const char *dir, cJSON *record, struct err *err)
{
    const char *path = path_join(dir, "run.json");

    cJSON_DeleteItemFromObject(record, "format");
    json_set_integer(record, "format", RUN_FORMAT);
    if (file_replace(path, cJSON_Print(record), err) < 0)
        return -1;
    int lock = file_lock(path, true);
    return lock < 0 ? fail_errno(err, "cannot lock %s", path) : lock;
}

static cJSON *find_named(const cJSON *runs, const char *name)
{
    cJSON *run;

    cJSON_ArrayForEach (run, runs)
        if (streq(json_text(run, "name"), name))
            return run;
    return NULL;
}

static void add_kept(cJSON *runs, const char *dir)
{
    const char *path = path_join(dir, "run.json");
    bool is_alive = file_is_locked(path);
    const char *text = file_peek(path), *status = file_peek(path_join(dir, "status"));
    cJSON *run = find_named(runs, path_name(dir)), *record = cJSON_Parse(text);
    bool is_readable = json_number(record, "format") == RUN_FORMAT;

    if (!text)
        return;
    if (!run) {
        run = is_readable ? record : cJSON_CreateObject();
        if (!is_readable)
            json_set_text(run, "name", path_name(dir));
        json_set_text(run, "state",
                      !is_readable                       ? "unreadable"
                      : status                           ? "ended"
                      : is_alive                         ? "running"
                      : path_exists(kept_slot_note(dir)) ? "away"
                                                         : "lost");
        cJSON_AddItemToArray(runs, run);
    }
    if (status)
        cJSON_AddNumberToObject(run, "status", (double)strtol(status, NULL, 10));
    json_set_text(run, "kept", dir);
}

/* Of every tree. Each record gains its `state`; a live one its `slot`, and a kept one `kept`. */
cJSON *runs_list(const struct host *host)
{
    const char *slots = slots_dir(host, MODE_COMMAND), *kept = path_parent(kept_dir(host, "any"));
    cJSON *runs = cJSON_CreateArray();

    FOR_EACH_TEXT (name, dir_names(slots)) {
        const char *path = fmt("%s/%s/run.json", slots, name);
        cJSON *run = cJSON_Parse(file_peek(path));

        if (json_number(run, "format") != RUN_FORMAT || !file_is_locked(path))
            continue;
        json_set_text(run, "state", "running");
        json_set_text(run, "slot", path_parent(path));
        cJSON_AddItemToArray(runs, run);
    }
    FOR_EACH_TEXT (name, dir_names(kept))
        add_kept(runs, path_join(kept, name));
    return runs;
}
