/* Running a tool or its shell, and making its image ahead of time. */
#include "cli/cli.h"

static int run(struct command *command, bool shell, struct err *err)
{
    struct launch launch = {.shell = shell};

    if (load_launch(command, &launch, err) < 0)
        return -1;
    return (spec_runs_in_service(launch.spec) ? run_in_service : run_in_new_container)(&launch,
                                                                                       err);
}

int verb_run(struct command *command, struct err *err)
{
    return run(command, false, err);
}

int verb_shell(struct command *command, struct err *err)
{
    return run(command, true, err);
}

static int build(struct command *command, enum image_effort effort, struct err *err)
{
    struct launch launch = {0};

    if (load_word(command, &launch.spec, err) < 0)
        return -1;
    if (spec_runs_in_service(launch.spec)) {
        command->invocation.mode = MODE_SERVICE;
        if (load_word(command, &launch.spec, err) < 0)
            return -1;
    }
    if (launch_connect(&launch, err) < 0)
        return -1;
    /* Guards are about this directory, which has no bearing on the image. */
    launch.workdir = spec_workdir(launch.spec);
    launch.mounts = spec_mounts(launch.spec);
    if (image_resolve(&launch, effort, err) < 0)
        return -1;
    note("the image of %s is %s", command->word, effort == IMAGE_UPDATE ? "updated" : "ready");
    if (effort == IMAGE_UPDATE && spec_entry(launch.spec, S_SERVICE, ""))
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
