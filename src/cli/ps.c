/* --ps: the runs, the workspaces, and what can be undone. */
#include "cli/cli.h"

enum { PS_FORMAT = 1 };

static cJSON *ports_of(const struct run *run)
{
    const char *listed = run->slot ? file_peek(path_join(run->slot, "ports")) : NULL;
    cJSON *ports = cJSON_CreateArray();

    FOR_EACH_TEXT (pair, list_split(listed ? listed : "", " ")) {
        cJSON *port = json_append_object(ports);
        char *rest;

        json_set_integer(port, "host", strtol(pair, &rest, 10));
        json_set_integer(port, "container", strtol(rest + (*rest == ':'), NULL, 10));
    }
    return ports;
}

static cJSON *workspace_of(const cJSON *workspaces, const struct run *run)
{
    cJSON *workspace;

    cJSON_ArrayForEach (workspace, workspaces)
        if (run->workspace &&
            streq(json_text(workspace, "files"),
                  path_real(fmt("%s/workspaces/%s/files", run->vault, run->workspace))))
            return workspace;
    return NULL;
}

static cJSON *number_or_null(int64_t number, bool is_known)
{
    return is_known ? cJSON_CreateNumber((double)number) : cJSON_CreateNull();
}

/* As of the run's last answer, or else of the last time that its workspace was looked at. */
static cJSON *files_changed(const struct run *run, const cJSON *workspace)
{
    bool has_answered = run->activity.turns > 1 || activity_is_between_turns(run->activity);

    return workspace && !has_answered
               ? number_or_null((int64_t)json_number(workspace, "files_changed"), true)
               : number_or_null(run->activity.files_changed, run->activity.is_known);
}

cJSON *runs_described(const struct host *host, cJSON *workspaces)
{
    static const struct member members[] = {
        MEMBER(struct run, name),      MEMBER(struct run, tool),   MEMBER(struct run, project),
        MEMBER(struct run, workspace), MEMBER(struct run, engine), {0}};
    cJSON *listed = cJSON_CreateArray();

    FOR_EACH_RUN (run, host) {
        cJSON *item = record_to_json(run, members), *workspace = workspace_of(workspaces, run);

        if (!run_is_ours(host, run))
            continue;
        json_set_text(item, "state", run_state_names[run->state]);
        cJSON_AddItemToObject(item, "status", number_or_null(run->status, run->status >= 0));
        cJSON_AddItemToObject(item, "started", number_or_null(run->started, run->started > 0));
        json_set_text(item, "short_name", run_short_name(host, run));
        json_set_text(item, "activity",
                      !run->activity.is_known    ? NULL
                      : run->activity.is_waiting ? "waiting"
                                                 : "working");
        json_set_text(item, "prompt", run->activity.prompt);
        cJSON_AddItemToObject(item, "files_changed", files_changed(run, workspace));
        cJSON_AddBoolToObject(item, "kept", run->kept != NULL);
        cJSON_AddItemToObject(item, "ports", ports_of(run));
        cJSON_AddItemToArray(listed, item);
        if (workspace && (run->state == RUN_RUNNING || run->state == RUN_AWAY))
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
    const char *name = json_text(item, json_at(item, "short_name") ? "short_name" : "name");
    const cJSON *port, *files = json_at(item, "files_changed");
    struct list ports = {0};

    cJSON_ArrayForEach (port, json_at(item, "ports"))
        list_add(&ports, fmt("%s:%s", json_at(port, "host")->valuestring,
                             json_at(port, "container")->valuestring));
    if (json_at(item, "files"))
        state = fmt("workspace, %s", state);
    else if (streq(state, "ended"))
        state = fmt("ended with %.0f", json_number(item, "status"));
    else if (*json_text(item, "activity"))
        state = json_text(item, "activity");
    if (*workspace && !streq(workspace, name))
        state = fmt("%s, in %s", state, workspace);
    if (*json_text(item, "engine"))
        state = fmt("%s, on %s", state, json_text(item, "engine"));
    table_add(table, LIST(name, path_short(json_text(item, "project")), state, age_of(item),
                          ports.len ? list_join(ports, " ") : "-",
                          cJSON_IsNull(files) ? "-" : fmt("%.0f", json_number(files, ""))));
}

/* A task has one row, so a workspace has none of its own while a run stands for it. */
static bool has_run(const cJSON *workspace, const cJSON *runs)
{
    const cJSON *run;

    cJSON_ArrayForEach (run, runs)
        if (streq(json_text(run, "workspace"), json_text(workspace, "name")) &&
            streq(json_text(run, "project"), json_text(workspace, "project")))
            return list_has(LIST("idle", "in use"), json_text(workspace, "state"));
    return false;
}

static void print_tables(const cJSON *all)
{
    struct table table = {0}, undo = {0};
    struct list shown = {0};
    const cJSON *item;

    table_add(&table, LIST("NAME", "PROJECT", "STATE", "AGE", "PORTS", "FILES"));
    cJSON_ArrayForEach (item, json_at(all, "runs")) {
        add_row(&table, item);
        list_add(&shown, json_text(item, "name"));
    }
    cJSON_ArrayForEach (item, json_at(all, "workspaces"))
        if (!has_run(item, json_at(all, "runs")))
            add_row(&table, item);
    table_add(&undo, LIST("CAN BE UNDONE HERE", "AGE", "FILES"));
    cJSON_ArrayForEach (item, json_at(all, "undo")) {
        const char *who = list_join(json_texts(json_at(item, "names")), ", ");

        if (!list_has(shown, who)) /* a run has one row, and its turns are for --history */
            table_add(&undo,
                      LIST(who, age_of(item), fmt("%.0f", json_number(item, "files_changed"))));
        if (cJSON_IsString(json_at(item, "prompt")))
            list_add(&shown, who);
    }
    if (table.len > 1)
        table_print(&table);
    else
        note("there are no runs or workspaces");
    if (isatty(STDOUT_FILENO) && cJSON_GetArraySize(json_at(all, "workspaces")) > 0)
        note("to look at a workspace with git: d --apply NAME --branch BRANCH");
    if (table.len > 1 && undo.len > 1)
        puts("");
    if (undo.len > 1)
        table_print(&undo);
}

/* Keeps those entries of the history that --undo could take back. */
static cJSON *undoable(const cJSON *entries)
{
    cJSON *listed = cJSON_CreateArray(), *entry;

    cJSON_ArrayForEach (entry, entries)
        if (list_has(LIST("run", "apply"), json_text(entry, "kind")) &&
            !cJSON_IsTrue(json_at(entry, "undone")) &&
            cJSON_GetArraySize(json_at(entry, "skipped")) == 0)
            cJSON_AddItemToArray(listed, cJSON_Duplicate(entry, true));
    return listed;
}

int verb_ps(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    cJSON *all = cJSON_CreateObject(), *workspaces = workspaces_list(host),
          *entries = history_entries(host, NULL, err);

    if (!entries)
        return -1;
    json_set_integer(all, "format", PS_FORMAT);
    cJSON_AddItemToObject(all, "runs", runs_described(host, workspaces));
    cJSON_AddItemToObject(all, "workspaces", workspaces);
    cJSON_AddItemToObject(all, "undo", undoable(entries));
    if (command->modifiers & M_JSON)
        puts(cJSON_Print(all));
    else
        print_tables(all);
    return 0;
}
