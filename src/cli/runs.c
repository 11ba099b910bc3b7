/* --ps, -a, --join and --stop. */
#include "cli/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PS_FORMAT = 1 };

static bool is_ours(const struct host *host, const cJSON *run)
{
    return streq(json_text(run, "tree"), path_real(host->tree)) || !*json_text(run, "tree");
}

static bool is_here(const struct host *host, const cJSON *run)
{
    return host->cwd && streq(json_text(run, "vault"), vault_dir_of(host));
}

/* The names of runs, and of the workspaces here that have one. */
struct list run_names(const struct host *host)
{
    const cJSON *run, *runs = runs_list(host);
    struct list names = {0};

    cJSON_ArrayForEach (run, runs) {
        if (is_ours(host, run))
            list_add(&names, json_text(run, "name"));
        if (is_ours(host, run) && is_here(host, run) && *json_text(run, "workspace"))
            list_add(&names, json_text(run, "workspace"));
    }
    list_sort_unique(&names);
    return names;
}

static bool is_away(const cJSON *run)
{
    return streq(json_text(run, "state"), "away");
}

/* By its name or its workspace's; without either, the project's only one. It must have `field`. */
static cJSON *look_up_run(const struct command *command, const char *field, struct err *err)
{
    const struct host *host = &command->host;
    const char *word = command->word;
    cJSON *run, *runs = runs_list(host), *found = NULL;
    struct list names = {0};

    cJSON_ArrayForEach (run, runs) {
        if (is_ours(host, run) && streq(json_text(run, "name"), word))
            return run;
        if (!is_ours(host, run) || !is_here(host, run) ||
            !(*json_text(run, field) || is_away(run)) ||
            (word && !streq(json_text(run, "workspace"), word)))
            continue;
        found = run;
        list_add(&names, json_text(run, "name"));
    }
    if (names.len == 1)
        return found;
    if (names.len > 1)
        err_set(err, "there are several runs; name one of: %s", list_join(names, ", "));
    else
        err_set(err, "there is no %s run %s", streq(field, "kept") ? "kept" : "running",
                word ? fmt("'%s'", word) : "in this project");
    err->hint = "`d --ps` lists them";
    return NULL;
}

static int revive(const struct host *host, const cJSON *run, struct err *err)
{
    if (run_revive(host, run, err) < 0)
        return -1;
    if (!path_exists(kept_slot_note(json_text(run, "kept"))) ||
        file_is_locked(path_join(json_text(run, "kept"), "run.json")))
        return 0;
    err_set(err, "cannot reach %s on %s; try again", json_text(run, "name"),
            json_text(run, "engine"));
    err->hint = "if that goes on, the disk there may be full, or the container paused";
    return with_kind(err, ERR_ENGINE_LOST);
}

/* One that is away gets its link back first. */
static cJSON *find_run(const struct command *command, const char *field, struct err *err)
{
    struct command by_name = *command;
    cJSON *run = look_up_run(command, field, err);

    if (!run || !is_away(run))
        return run;
    by_name.word = json_text(run, "name");
    return revive(&command->host, run, err) < 0 ? NULL : look_up_run(&by_name, field, err);
}

/* Only then can it be told whether they have ended. One that is abandoned counts as lost. */
int runs_revive_in(const struct host *host, const char *workspace, bool may_abandon,
                   struct err *err)
{
    const cJSON *run, *runs = runs_list(host);

    cJSON_ArrayForEach (run, runs) {
        if (!is_away(run) || !is_here(host, run) ||
            !streq(json_text(run, "workspace"), workspace) || revive(host, run, err) == 0)
            continue;
        if (!may_abandon)
            return -1;
        unlink(kept_slot_note(json_text(run, "kept")));
    }
    return 0;
}

int verb_attach(struct command *command, struct err *err)
{
    const cJSON *run = find_run(command, "kept", err);

    if (!run)
        return -1;
    if (*json_text(run, "kept"))
        return kept_attach(json_text(run, "kept"), err);
    err_set(err, "%s is not a kept run, and belongs to its terminal", json_text(run, "name"));
    return with_hint(err, "for a shell beside it: d --join %s", json_text(run, "name"));
}

static bool can_join_with(const struct entry *entry)
{
    enum setting_id id = entry->setting;

    return id == S_ENV || id == S_SSH_AGENT || (id == S_ALLOW_HOSTS && entry->value) ||
           (id != S_WITH && (settings[id].flags & COMMAND_ONLY));
}

int verb_join(struct command *command, struct err *err)
{
    const cJSON *record = find_run(command, "slot", err);
    struct run run = {0};

    if (!record || load_overrides(command, &run.spec, err) < 0)
        return -1;
    FOR_EACH_ENTRY (entry, run.spec)
        if (entry->layer == L_COMMAND_LINE && !can_join_with(entry))
            return fail(err, "%s cannot be changed in a container that is running",
                        settings[entry->setting].name);
    int status = run_join(&run, record, err);
    if (status >= 0)
        outcome_imitate(&run.outcome);
    return status;
}

int verb_stop(struct command *command, struct err *err)
{
    const cJSON *record = find_run(command, "slot", err);
    struct run run = {0};

    if (!record || load_overrides(command, &run.spec, err) < 0 || run_stop(&run, record, err) < 0)
        return -1;
    note("stopped %s", json_text(record, "name"));
    return 0;
}

static cJSON *ports_of(const cJSON *run)
{
    const char *listed =
        *json_text(run, "slot") ? file_peek(path_join(json_text(run, "slot"), "ports")) : NULL;
    cJSON *ports = cJSON_CreateArray();

    FOR_EACH_TEXT (pair, list_split(listed ? listed : "", " ")) {
        cJSON *port = json_append_object(ports);
        char *rest;

        json_set_integer(port, "host", strtol(pair, &rest, 10));
        json_set_integer(port, "container", strtol(rest + (*rest == ':'), NULL, 10));
    }
    return ports;
}

static cJSON *workspace_of(const cJSON *workspaces, const cJSON *run)
{
    cJSON *workspace;

    cJSON_ArrayForEach (workspace, workspaces)
        if (*json_text(run, "workspace") &&
            streq(json_text(workspace, "files"),
                  path_real(fmt("%s/workspaces/%s/files", json_text(run, "vault"),
                                json_text(run, "workspace")))))
            return workspace;
    return NULL;
}

/* Also marks the workspaces that are in use. */
static cJSON *public_runs(const struct host *host, cJSON *workspaces)
{
    const cJSON *run, *runs = runs_list(host);
    cJSON *listed = cJSON_CreateArray();

    cJSON_ArrayForEach (run, runs) {
        if (!is_ours(host, run))
            continue;
        cJSON *item = json_append_object(listed), *workspace = workspace_of(workspaces, run);
        FOR_EACH_TEXT (name, LIST("name", "tool", "project", "workspace", "engine", "state",
                                  "status", "started"))
            cJSON_AddItemToObject(item, name,
                                  json_at(run, name) ? cJSON_Duplicate(json_at(run, name), true)
                                                     : cJSON_CreateNull());
        cJSON_AddBoolToObject(item, "kept", *json_text(run, "kept"));
        cJSON_AddItemToObject(item, "ports", ports_of(run));
        if (workspace && (streq(json_text(run, "state"), "running") || is_away(run)))
            cJSON_ReplaceItemInObject(workspace, "state", cJSON_CreateString("in use"));
    }
    return listed;
}

static const char *age_of(const cJSON *item)
{
    long seconds = (long)((double)time(NULL) - json_number(item, "started"));

    return json_number(item, "started") == 0 ? "-"
           : seconds < 60                    ? fmt("%lds", seconds)
           : seconds < 3600                  ? fmt("%ldm", seconds / 60)
           : seconds < 86400                 ? fmt("%ldh", seconds / 3600)
                                             : fmt("%ldd", seconds / 86400);
}

static void add_row(struct table *table, const cJSON *item)
{
    const char *state = json_text(item, "state"), *workspace = json_text(item, "workspace");
    const cJSON *port;
    struct list ports = {0};

    cJSON_ArrayForEach (port, json_at(item, "ports"))
        list_add(&ports, fmt("%s:%s", json_at(port, "host")->valuestring,
                             json_at(port, "container")->valuestring));
    if (json_at(item, "files"))
        state = fmt("workspace, %s", state);
    else if (streq(state, "ended"))
        state = fmt("ended with %.0f", json_number(item, "status"));
    if (*workspace)
        state = fmt("%s, in %s", state, workspace);
    if (*json_text(item, "engine"))
        state = fmt("%s, on %s", state, json_text(item, "engine"));
    table_add(table,
              LIST(json_text(item, "name"), path_short(json_text(item, "project")), state,
                   age_of(item), ports.len ? list_join(ports, " ") : "-",
                   json_at(item, "files") ? fmt("%.0f", json_number(item, "files_changed")) : "-"));
}

static void print_tables(const cJSON *all)
{
    struct table table = {0}, undo = {0};
    const cJSON *item;

    table_add(&table, LIST("NAME", "PROJECT", "STATE", "AGE", "PORTS", "FILES"));
    FOR_EACH_TEXT (kind, LIST("runs", "workspaces"))
        cJSON_ArrayForEach (item, json_at(all, kind))
            add_row(&table, item);
    table_add(&undo, LIST("CAN BE UNDONE HERE", "AGE", "FILES"));
    cJSON_ArrayForEach (item, json_at(all, "undo"))
        table_add(&undo, LIST(list_join(json_texts(json_at(item, "names")), ", "), age_of(item),
                              fmt("%.0f", json_number(item, "files_changed"))));
    if (table.len > 1)
        table_print(&table);
    else
        note("there are no runs or workspaces");
    if (table.len > 1 && undo.len > 1)
        puts("");
    if (undo.len > 1)
        table_print(&undo);
}

int verb_ps(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    cJSON *all = cJSON_CreateObject(), *workspaces = workspaces_list(host),
          *undo = recordings_list(host, err);

    if (!undo)
        return -1;
    json_set_integer(all, "format", PS_FORMAT);
    cJSON_AddItemToObject(all, "runs", public_runs(host, workspaces));
    cJSON_AddItemToObject(all, "workspaces", workspaces);
    cJSON_AddItemToObject(all, "undo", undo);
    if (command->modifiers & M_JSON)
        puts(cJSON_Print(all));
    else
        print_tables(all);
    return 0;
}
