/* --diff, --apply, --drop, --undo and --redo. None of them needs an engine. */
#include "cli/cli.h"

int verb_diff(struct command *command, struct err *err)
{
    struct list options = command->invocation.args;

    if (options.len > 0 && streq(options.at[0], "--"))
        options = list_of(options.at + 1);
    return command->word ? workspace_diff(&command->host, command->word, options, err)
                         : undo_diff(&command->host, options, err);
}

/* `shell` has the guards of the user's and the project's layers, and none of its own. */
int verb_apply(struct command *command, struct err *err)
{
    struct tool tool = catalog_tool(&command->host, "shell", "default");
    struct view view;

    if (host_need_cwd(&command->host, err) < 0)
        return -1;
    struct spec *spec =
        resolve(&command->host, &tool,
                &(struct invocation){.overrides = LIST(fmt("m%s", command->host.repo))});
    if (load_report_problems(spec, err) < 0 || view_plan(&view, spec, err) < 0)
        return -1;
    return workspace_apply(&view, command->word, err);
}

int verb_drop(struct command *command, struct err *err)
{
    return workspace_drop(&command->host, command->word, command->modifiers & M_FORCE, err);
}

int verb_undo(struct command *command, struct err *err)
{
    return undo_step(&command->host, false, command->modifiers & M_FORCE, err);
}

int verb_redo(struct command *command, struct err *err)
{
    return undo_step(&command->host, true, command->modifiers & M_FORCE, err);
}
