/*
 * A kept run on another machine goes on when its link is lost, while the `d` behind it exits. This
 * takes such a run up again, with a new keeper and a new link.
 */
#include "run/run.h"

enum { SLOT_MS = 15000, PAUSE_MS = 50 };

/* The project may have been renamed since, and then the caller has to be in it. */
static struct host host_of(const struct host *caller, const struct run *run)
{
    struct host there = host_in(*caller, path_existing(run->cwd));

    return !streq(vault_dir_of(&there), run->vault) && caller->cwd &&
                   streq(vault_dir_of(caller), run->vault)
               ? *caller
               : there;
}

/* A config that has broken meanwhile grants nothing, but must not keep the user from the run. */
static int load(struct container *container, const struct host *caller, const struct run *run,
                struct err *err)
{
    struct host host = host_of(caller, run);
    struct tool bare = catalog_tool(&host, run->tool, "default");
    /* The host's part of the run, such as its ports and hooks, is as the config has it now. */
    struct invocation invocation = {
        .tty = run->tty, .workspace = run->workspace, .overrides = run->overrides};
    struct spec *resolved = resolve_word(&host, run->tool, &invocation, err);
    struct workspace *workspace = &container->workspace;

    if (!resolved) {
        err->hint = fmt("%s goes on without its ports, host commands and hooks", run->name);
        report_warning(err);
    }
    struct spec *spec = container->spec =
        resolved ? resolved : spec_new(&host, &bare, MODE_COMMAND);
    spec->tty = run->tty;
    container->view = (struct view){.spec = spec, .workdir = run->workdir};
    if (engine_open(container->engine, spec, run->engine, err) < 0)
        return -1;
    if (!run->workspace)
        return resolved ? view_plan(&container->view, spec, err) : 0;
    if (!workspace_find(&host, run->workspace).engine) {
        err_set(err, "the workspace of %s is no longer in %s", run->name, host.repo);
        return with_hint(err, "if the project has moved, try again from there");
    }
    if (workspace_enter(workspace, spec, run->workspace, container->engine, err) < 0)
        return -1;
    return resolved ? view_plan_workspace(&container->view, spec, workspace->files,
                                          workspace->borrowed, err)
                    : 0;
}

/* Returns 1 with the slot locked, 0 if another dbox has been quicker, or -1. */
static int take_slot(const struct run *run, struct slot *slot, struct err *err)
{
    for (int64_t since_ms = clock_ms(); clock_ms() - since_ms < SLOT_MS; sleep_ms(PAUSE_MS)) {
        const char *dir = file_peek(kept_slot_note(run->kept));

        if (!dir || file_is_locked(run_record_path(run->kept)))
            return 0;
        if (slot_open(slot, dir, err) < 0)
            return -1;
        if ((slot->lock = file_lock(dir, false)) >= 0)
            return 1;
    }
    return fail(err, "another process still has the link to %s", run->name);
}

/* If dbox was killed, nothing says how far the output has come. Pipes then get all of it anew. */
static const char *resume_point(const struct run *run)
{
    const char *path = path_join(run->kept, "shown"), *shown = file_peek(path);

    unlink(path);
    if (shown || run->tty)
        return shown ? shown : "";
    kept_clear_log(run->kept);
    return "all";
}

/* Asks the container's first process, through an exec, for a new channel. */
static int dial(struct session *session, struct err *err)
{
    const struct container *container = session->container;
    struct list argv = LIST(SANDBOX "/dbox-inside", "dial", request_dial_name(&container->slot));

    session->request.workdir = "/";
    session->request.resume = session->resume_point;
    if (link_exec(&session->link, container->engine, container->slot.container, argv, err) == 0) {
        session->link.exec_id = NULL; /* the end of a dial is not the run's */
        return 0;
    }
    if (err->http_status != 404 && err->http_status != 409)
        return -1;
    return fail(err, "the run's container on %s has ended, as when that machine restarts",
                container->engine->name);
}

/* Returns once the run has its link again or, if it has ended meanwhile, its status is here. */
int run_reconnect(const struct host *host, const struct run *run, struct err *err)
{
    struct engine engine;
    struct container container = {.engine = &engine, .owes_host_post = true};
    int result = load(&container, host, run, err) < 0 ? -1 : take_slot(run, &container.slot, err);

    if (result <= 0) {
        if (container.workspace.name)
            close(container.workspace.lock);
        return result;
    }
    struct session session = {.container = &container,
                              .open_link = dial,
                              .record = record_make(&container, run->name),
                              .owner = &container.slot,
                              .remote_dir = run->kept,
                              .resume_point = resume_point(run)};
    session.record.started = run->started;
    session.record.overrides = run->overrides;
    engine_close_connection(); /* the fork that goes on here closes all that it has open */
    result = keeper_start(&(struct keeper_setup){run->kept, &session.record, .is_background = true,
                                                 .is_reconnection = true},
                          err);
    if (result != 0)
        return result < 0 ? -1 : 0;

    /* This is the process behind the new keeper. */
    int status = session_conclude(&session, session_run(&session, err));
    if (status < 0)
        report_error(err);
    exit(status < 0 ? EXIT_DBOX : status);
}
