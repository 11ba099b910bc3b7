/* Running a tool or its shell, and making its image ahead of time. */
#include "cli/cli.h"

static int run_tool(struct command *command, bool is_shell, struct err *err)
{
    struct run_options options = {.workspace = command->invocation.workspace,
                                  .overrides = command->invocation.overrides,
                                  .is_shell = is_shell,
                                  .is_background = command->modifiers & M_BACKGROUND};
    struct engine engine;
    struct spec *spec;

    if (load_run(command, &spec, &engine, err) < 0)
        return -1;
    return (spec_runs_in_service(spec) ? run_in_service : run_command)(&engine, spec, &options,
                                                                       err);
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
    struct images images;
    struct engine engine;
    struct spec *spec;

    if (load_word(command, &spec, err) < 0)
        return -1;
    if (spec_runs_in_service(spec)) {
        command->invocation.mode = MODE_SERVICE;
        if (load_word(command, &spec, err) < 0)
            return -1;
    }
    if (engine_open(&engine, spec, NULL, err) < 0 ||
        images_find(&engine, spec, spec->host.repo, effort, &images, err) < 0)
        return -1;
    note("the image of %s is %s", command->word, effort == IMAGE_UPDATE ? "updated" : "ready");
    if (effort == IMAGE_UPDATE && spec_entry(spec, S_SERVICE, ""))
        note("a running service gets it with: %s", service_command(spec, "-r"));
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
