/* --diff, --apply, --drop, --undo and --redo. Only a remote workspace needs an engine. */
#include "cli/cli.h"

/* Fetches a remote workspace's changes, after ending what a lost link left running there. */
static int fetch(const struct host *host, const struct workspace *workspace, struct engine *engine,
                 struct err *err)
{
    if (!sync_has_news(workspace))
        return 0;
    if (engine_connect(engine, workspace->engine, host->state, err) == 0) {
        slots_sweep(engine, host, &(struct err){0});
        if (sync_fetch(engine, host, workspace, err) == 0)
            return 0;
    }
    err->message = fmt("cannot fetch the workspace %s: %s", workspace->name, err->message);
    return -1;
}

/* Like fetch, but fails if a run is still writing to the workspace. */
static int fetch_whole(const struct host *host, const struct workspace *workspace,
                       struct engine *engine, struct err *err)
{
    if (!workspace->has_moved)
        return 0;
    if (runs_reconnect_in(host, workspace->name, false, err) < 0 ||
        fetch(host, workspace, engine, err) < 0)
        return -1;
    if (!sync_has_news(workspace))
        return 0;
    const struct run *run = run_writing_to(host, vault_dir_of(host), workspace->name, NULL);
    err_set(err, "a run is still writing to the workspace %s, on %s", workspace->name,
            workspace->engine);
    return with_hint(err, "wait for it, or end it with: d --stop %s",
                     run ? run->name : workspace->name);
}

int verb_diff(struct command *command, struct err *err)
{
    struct list options = command->invocation.args;

    if (options.len > 0 && streq(options.at[0], "--"))
        options = list_of(options.at + 1);
    if (!command->word)
        return undo_diff(&command->host, options, err);
    struct workspace workspace = workspace_find(&command->host, command->word);
    if (fetch(&command->host, &workspace, NEW(struct engine), err) < 0)
        return -1;
    return workspace_diff(&command->host, command->word, options, err);
}

/* Applies under the guards of `shell`, which are just the user's and the project's. */
int verb_apply(struct command *command, struct err *err)
{
    struct tool tool = catalog_tool(&command->host, "shell", "default");
    struct workspace workspace = workspace_find(&command->host, command->word);
    struct view view;

    if (host_need_cwd(&command->host, err) < 0)
        return -1;
    if (fetch_whole(&command->host, &workspace, NEW(struct engine), err) < 0) {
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
    return workspace_apply(&view, command->word, err);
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
    struct workspace workspace = workspace_find(host, command->word);
    bool is_forced = command->modifiers & M_FORCE;
    struct engine engine = {0};

    if (workspace.engine && (is_forced ? runs_reconnect_in(host, workspace.name, true, err)
                                       : fetch_whole(host, &workspace, &engine, err)) < 0)
        return -1;
    if (workspace_drop(host, command->word, is_forced, err) < 0)
        return -1;
    if (workspace.engine)
        remove_volume(host, &workspace, &engine);
    return 0;
}

int verb_undo(struct command *command, struct err *err)
{
    return undo_step(&command->host, false, command->modifiers & M_FORCE, err);
}

int verb_redo(struct command *command, struct err *err)
{
    return undo_step(&command->host, true, command->modifiers & M_FORCE, err);
}
