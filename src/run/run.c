/*
 * One command in a container of its own, such as `d claude`, from the resolved config to the tool's
 * exit status. Each step is a call into another file of this folder.
 */
#include "run/run.h"

/* With -w, the run gets a copy of the project, which is made at its first use. */
static int enter_workspace(struct container *container, const char *name, struct err *err)
{
    const struct spec *spec = container->spec;
    const char *held = host_private_dir_in(&spec->host, spec->host.repo);

    if (!spec_mounts_project(spec))
        return fail(err, "%s does not mount the project, so it has no use for a workspace",
                    tool_word(&spec->tool));
    if (held)
        return fail(err, "%s holds %s, and so cannot have a workspace", spec->host.repo, held);
    return workspace_enter(&container->workspace, spec, name, container->engine, err);
}

/*
 * Takes a spare that is waiting, or else makes a new container. A spare that has died, or whose
 * guards have lapsed while it waited, has run nothing, and so the run can start over.
 */
static int run_in_container(struct session *session, struct err *err)
{
    struct container *container = session->container;

    if ((session->is_spare = standby_is_on(container) && standby_claim(container))) {
        int result = session_run(session, err);

        if (session->outcome.started || signals_fatal())
            return result;
        session->is_spare = false;
    }
    container->slot = slot_named(container->spec, random_hex());
    if (container_make_slot(container, session->remote_dir, err) < 0)
        return -1;
    return session_run(session, err);
}

int run_command(struct engine *engine, struct spec *spec, const struct run_options *options,
                struct err *err)
{
    struct container container = {.engine = engine, .spec = spec};
    struct session session = {.container = &container,
                              .open_link = session_start_container,
                              .purpose = options->is_shell ? TO_RUN_SHELL : TO_RUN,
                              .owner = &container.slot};

    /* These may take minutes. A signal may end dbox in any of them, as there is nothing to undo. */
    if (options->workspace && enter_workspace(&container, options->workspace, err) < 0)
        return -1;
    if (container_find_images(&container, err) < 0 || companions_prepare(&container, err) < 0)
        return -1;

    /* From here on a signal waits for the tool, and every way out runs host_post. */
    if (signals_queue(err) < 0)
        return -1;

    /* Run host_pre, plan the mounts and their guards, and fetch the secrets. */
    int result = container_prepare(&container, err);

    /* The first time, run on_create, which has a devcontainer.json's commands for creation. */
    if (result == 0)
        result = creation_ensure(&container, err);

    /* A kept run forks here. Its keeper stands in for the terminal from now on. */
    if (result == 0)
        result = record_name_and_keep(&session, options, err);

    /* Start the container, send it the command, and relay until the tool has ended. */
    if (result == 0)
        result = run_in_container(&session, err);
    return session_conclude(&session, result);
}
