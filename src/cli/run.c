/* Running a tool or its shell, and making its image ahead of time. */
#include "cli/cli.h"

static int enter_workspace(struct run *run, const char *name, struct err *err)
{
    const struct spec *spec = run->spec;
    const char *held = host_private_dir_in(&spec->host, spec->host.repo);

    if (spec_runs_in_service(spec)) {
        err_set(err, "%s runs in its service, which cannot see a workspace",
                tool_word(&spec->tool));
        return with_hint(err, "for a new container, add --set 'command_container = \"new\"'");
    }
    if (!spec_mounts_project(spec))
        return fail(err, "%s does not mount the project, so it has no use for a workspace",
                    tool_word(&spec->tool));
    if (held)
        return fail(err, "%s holds %s, and so cannot have a workspace", spec->host.repo, held);
    return workspace_enter(&run->workspace, spec, name, &run->engine, err);
}

static int run_tool(struct command *command, bool shell, struct err *err)
{
    struct run run = {.shell = shell,
                      .overrides = command->invocation.overrides,
                      .is_background = command->modifiers & M_BACKGROUND};

    if (load_run(command, &run, err) < 0 ||
        (command->workspace && enter_workspace(&run, command->workspace, err) < 0))
        return -1;
    int status =
        (spec_runs_in_service(run.spec) ? run_in_service : run_in_new_container)(&run, err);
    if (status >= 0)
        outcome_imitate(&run.outcome);
    return status;
}

int verb_run(struct command *command, struct err *err)
{
    return run_tool(command, false, err);
}

int verb_shell(struct command *command, struct err *err)
{
    return run_tool(command, true, err);
}

static int build(struct command *command, enum image_effort effort, struct err *err)
{
    struct run run = {0};

    if (load_word(command, &run.spec, err) < 0)
        return -1;
    if (spec_runs_in_service(run.spec)) {
        command->invocation.mode = MODE_SERVICE;
        if (load_word(command, &run.spec, err) < 0)
            return -1;
    }
    if (run_connect(&run, NULL, err) < 0)
        return -1;
    /* Guards are about this directory, which has no bearing on the image. */
    run.view = view_unguarded(run.spec);
    if (run_find_image(&run, effort, err) < 0)
        return -1;
    note("the image of %s is %s", command->word, effort == IMAGE_UPDATE ? "updated" : "ready");
    if (effort == IMAGE_UPDATE && spec_entry(run.spec, S_SERVICE, ""))
        note("a running service gets it with: d -r %s", command->word);
    return 0;
}

int verb_build(struct command *command, struct err *err)
{
    return build(command, IMAGE_ENSURE, err);
}

int verb_update(struct command *command, struct err *err)
{
    return build(command, IMAGE_UPDATE, err);
}
