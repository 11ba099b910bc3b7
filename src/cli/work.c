/* The commands of the history and of workspaces. Only a remote workspace needs an engine. */
#include "cli/cli.h"

/* Fetches a remote workspace's changes, after ending what a lost link left running there. */
static int fetch(const struct host *host, const struct workspace *workspace, struct engine *engine,
                 struct err *err)
{
    if (!sync_has_news(workspace) && !workspace_has_unsent(workspace))
        return 0;
    if (engine_connect(engine, workspace->engine, host->state, err) == 0) {
        slots_sweep(engine, host, &(struct err){0});
        if (sync_fetch(engine, host, workspace, err) == 0)
            return 0;
    }
    err->message = fmt("cannot fetch the workspace %s: %s", workspace->name, err->message);
    return -1;
}

/* Like fetch, but fails if a run is still writing there. One between turns is, unless spared. */
static int fetch_whole(const struct host *host, const struct workspace *workspace, bool spares_idle,
                       struct engine *engine, struct err *err)
{
    if (!workspace->has_moved)
        return 0;
    if (runs_reconnect_in(host, workspace->name, false, err) < 0 ||
        fetch(host, workspace, engine, err) < 0)
        return -1;
    if (!sync_has_news(workspace))
        return 0;
    const struct run *run = run_writing_to(host, vault_dir_of(host), workspace->name, NULL, false);
    if (run && !run_writing_to(host, vault_dir_of(host), workspace->name, NULL, spares_idle))
        return 0;
    err_set(err, "a run is still writing to the workspace %s, on %s", workspace->name,
            workspace->engine);
    return run ? with_hint(err, "wait for it, or end it with: d --stop %s", run->name)
               : with_hint(err, "try again once it has ended");
}

static const char *action_of(const cJSON *entry)
{
    const char *kind = json_text(entry, "kind"),
               *who = list_join(json_texts(json_at(entry, "names")), ", ");

    return streq(kind, "you")                       ? kind
           : cJSON_IsTrue(json_at(entry, "review")) ? fmt("review of %s", who)
           : json_number(entry, "reverses") > 0
               ? fmt("%s of @%.0f", kind, json_number(entry, "reverses"))
               : who;
}

/* Who made an entry, and for a turn what was asked. */
static const char *title_of(const cJSON *entry)
{
    enum { SHOWN_BYTES = 48 };
    const char *prompt = json_text(entry, "prompt");
    size_t len = MIN(strlen(prompt), (size_t)SHOWN_BYTES);

    while (((unsigned char)prompt[len] & 0xc0) == 0x80 && len > 0)
        len--;
    if (cJSON_IsTrue(json_at(entry, "folded")))
        return fmt("%s  in its earlier turns", action_of(entry));
    return len > 0
               ? fmt("%s  \"%.*s%s\"", action_of(entry), (int)len, prompt, prompt[len] ? "..." : "")
               : action_of(entry);
}

static const char *outcome_of(const cJSON *entry)
{
    const char *files = fmt("%s%s", text_count((int)json_number(entry, "files_changed"), "file"),
                            cJSON_IsTrue(json_at(entry, "after_failure"))
                                ? ", with other turns and your edits, since a snapshot failed"
                                : "");

    return streq(json_text(entry, "kind"), "unrecorded")       ? "not recorded"
           : cJSON_GetArraySize(json_at(entry, "skipped")) > 0 ? "only what no snapshot holds"
           : cJSON_IsTrue(json_at(entry, "unfinished"))        ? fmt("%s, unfinished", files)
           : cJSON_IsTrue(json_at(entry, "undone"))            ? fmt("%s, undone", files)
                                                               : files;
}

int verb_history(struct command *command, struct err *err)
{
    enum { HISTORY_FORMAT = 1 };
    cJSON *all = cJSON_CreateObject(), *entry;
    const char *name = command->word ? command->word : command->invocation.workspace;
    struct workspace workspace = workspace_find(&command->host, name);
    cJSON *entries =
        host_need_cwd(&command->host, err) < 0 ? NULL : history_entries(&command->host, name, err);
    struct table table = {0};

    if (!entries)
        return -1;
    if (recording_has_missed(&command->host, &workspace))
        warn("a snapshot of the last turn failed, so the next entry will cover that too");
    json_set_integer(all, "format", HISTORY_FORMAT);
    cJSON_AddItemToObject(all, "entries", entries);
    cJSON_ArrayForEach (entry, entries)
        table_add(&table, LIST(fmt("@%.0f", json_number(entry, "number")),
                               text_ago((time_t)json_number(entry, "started")), title_of(entry),
                               outcome_of(entry)));
    if (command->modifiers & M_JSON)
        puts(cJSON_Print(all));
    else if (table.len > 0)
        table_print(&table);
    else
        note("no recorded run has changed anything here");
    return 0;
}

/* The workspace whose history is meant: the one of -w, or the one that the named run was in. */
static const char *workspace_meant(const struct command *command)
{
    return command->invocation.workspace ? command->invocation.workspace
                                         : history_holding(&command->host, command->word);
}

/* A name is a workspace's if there is one, and else a run's. */
int verb_diff(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    struct list options = command->invocation.args;
    struct workspace named =
        command->invocation.workspace ? (struct workspace){0} : workspace_seek(host, command->word);
    bool is_workspace = named.dir && path_exists(named.dir);
    const char *meant = is_workspace ? NULL : workspace_meant(command);
    struct workspace workspace = is_workspace ? named : workspace_find(host, meant);

    if (options.len > 0 && streq(options.at[0], "--"))
        options = list_of(options.at + 1);
    if (fetch(host, &workspace, NEW(struct engine), err) < 0)
        return -1;
    return is_workspace ? workspace_diff(host, command->word, options, err)
                        : history_diff(host, meant, command->word, options, err);
}

/* Applies under the guards of `shell`, which are just the user's and the project's. */
int verb_apply(struct command *command, struct err *err)
{
    struct tool tool = catalog_tool(&command->host, "shell", "default");
    struct workspace workspace = workspace_seek(&command->host, command->word);
    struct view view;

    if (host_need_cwd(&command->host, err) < 0)
        return -1;
    if (fetch_whole(&command->host, &workspace, true, NEW(struct engine), err) < 0) {
        if (!(command->modifiers & M_FORCE))
            return -1;
        err->hint = "applying what was last fetched";
        report_warning(err);
    }
    struct spec *spec =
        resolve(&command->host, &tool,
                &(struct invocation){.overrides = LIST(fmt("m%s", command->host.repo))});
    if (load_report_problems(spec, err) < 0 || view_plan(&view, spec, err) < 0)
        return -1;
    return workspace_apply(&view, command->word, command->branch, command->modifiers & M_FORCE,
                           err);
}

/* Retries, since Docker refuses while the sync container is still removing itself. */
static void remove_volume(const struct host *host, const struct workspace *workspace,
                          struct engine *engine)
{
    enum { TRIES = 50, PAUSE_MS = 100 };
    struct err err = {.message = "a container still has it"};
    int gone = engine->api ? 0 : engine_connect(engine, workspace->engine, host->state, &err);

    if (gone == 0)
        slots_sweep(engine, host, &(struct err){0});
    for (int tries = 0; gone == 0 && tries < TRIES; tries++)
        if ((gone = volume_remove(engine, workspace->volume, &err)) == 0)
            sleep_ms(PAUSE_MS);
    if (gone <= 0)
        warn("its volume %s stays on %s: %s", workspace->volume, workspace->engine, err.message);
}

int verb_drop(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    struct workspace workspace = workspace_seek(host, command->word);
    bool is_forced = command->modifiers & M_FORCE;
    struct engine engine = {0};

    if (workspace.engine && (is_forced ? runs_reconnect_in(host, workspace.name, true, err)
                                       : fetch_whole(host, &workspace, false, &engine, err)) < 0)
        return -1;
    if (workspace_drop(host, command->word, is_forced, err) < 0)
        return -1;
    if (workspace.engine)
        remove_volume(host, &workspace, &engine);
    return 0;
}

/* A workspace on another machine is undone in its copy here, and then the change is sent there. */
static int reverse(struct command *command, bool is_redo, struct err *err)
{
    const struct host *host = &command->host;
    struct list args = command->invocation.args;
    struct undo_request request = {.workspace = workspace_meant(command),
                                   .what = command->word,
                                   .paths = args.len > 0 ? list_of(args.at + 1) : args,
                                   .is_redo = is_redo,
                                   .is_forced = command->modifiers & M_FORCE};
    struct workspace workspace = workspace_find(host, request.workspace);
    struct engine engine = {0};

    if (fetch_whole(host, &workspace, true, &engine, err) < 0 ||
        (workspace.has_moved && !engine.api &&
         engine_connect(&engine, workspace.engine, host->state, err) < 0))
        return -1;
    int status = undo_perform(host, &request, err);
    struct err unsent;
    if (!workspace.has_moved || sync_fetch(&engine, host, &workspace, &unsent) == 0 || status < 0)
        return status;
    *err = unsent;
    return with_hint(err, "the change has not reached %s; the workspace's next use sends it",
                     workspace.engine);
}

int verb_undo(struct command *command, struct err *err)
{
    return reverse(command, false, err);
}

int verb_redo(struct command *command, struct err *err)
{
    return reverse(command, true, err);
}
