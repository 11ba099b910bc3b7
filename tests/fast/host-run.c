/*
 * A program for the tests, which is not shipped. It runs a command on the host where `d` would run
 * it in a container, and around it makes the same calls to record the run or to enter a workspace.
 *
 *   host-run [-w NAME] [--set LUA]... TOOL COMMAND...
 *   host-run --prune
 *
 * The flags and TOOL choose the config, as they do for `d`. Nothing confines the command: no guard
 * holds, and with -w it works in the workspace's own folder instead of at the project's path.
 */
#include "cli/cli.h"

#include <stdlib.h>
#include <unistd.h>

/* Returns the command's exit status. */
static int run_on_host(struct list argv, const char *pulse, struct err *err)
{
    const int streams[3] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    siginfo_t ended = {0};
    pid_t pid;

    if (process_start(argv, streams, &pid) < 0)
        return fail_errno(err, "cannot run %s", argv.at[0]);
    while (pulse && waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           !ended.si_pid) {
        recording_pulse(pulse);
        sleep_ms(2);
    }
    return process_await(pid);
}

/* A workspace's repositories look for their older objects at a path that only a container has. */
static int borrow_on_host(const struct workspace *workspace, struct err *err)
{
    return run_on_host(LIST("find", workspace->files, "-name", "alternates", "-type", "f", "-exec",
                            "sed", "-i", fmt("s|^" BORROWED_TARGET "|%s|", workspace->borrowed),
                            "{}", "+"),
                       NULL, err) == 0
               ? 0
               : fail(err, "cannot find the alternates");
}

static int enter(const struct container *container, struct err *err)
{
    const struct workspace *workspace = &container->workspace;
    const struct host *host = &container->spec->host;
    const char *dir =
        path_join(workspace->files, path_below(path_real(host->repo), path_real(host->cwd)));

    if (chdir(dir) < 0)
        return fail_errno(err, "cannot enter %s", dir);
    workspace_note_prepared(workspace);
    return borrow_on_host(workspace, err);
}

static int run_recorded(struct container *container, const char *name, struct list argv,
                        struct err *err)
{
    pid_t recorder = 0;

    if ((container->workspace.name && enter(container, err) < 0) ||
        snapshot_begin(container, name, &recorder, err) < 0 || snapshot_await(&recorder, err) < 0)
        return -1;
    int status = run_on_host(argv, snapshot_pulse_path(container), err);
    snapshot_end(container);
    if (container->workspace.name)
        workspace_leave(&container->workspace, &container->spec->host);
    return status;
}

static int run(struct command *command, struct err *err)
{
    struct engine local = {.name = "none", .can = capabilities_assumed()};
    struct list argv = command->invocation.args;
    struct spec *spec;

    if (command->flag->run == verb_prune) {
        vaults_prune(&command->host);
        return 0;
    }
    if (argv.len == 0)
        return fail(err, "usage: host-run [-w NAME] [--set LUA]... TOOL COMMAND...");
    if (load_word(command, &spec, err) < 0)
        return -1;

    struct container container = {.engine = &local, .spec = spec};
    if (command->invocation.workspace &&
        workspace_enter(&container.workspace, spec, command->invocation.workspace, &local, err) < 0)
        return -1;
    if (container_plan(&container, err) < 0)
        return -1;

    /* The locked slot and its record tell other commands that this run is still writing. */
    container.slot = slot_named(spec, random_hex());
    struct run record = record_make(&container, fmt("%s-%.5s", command->word, random_hex()));
    if (slot_create(&container.slot, local.name, err) < 0 ||
        run_record_write(container.slot.dir, &record, err) < 0)
        return -1;
    int status = run_recorded(&container, record.name, argv, err);
    tree_remove(container.slot.dir);
    return status;
}

int main(int argc, char **argv)
{
    struct list args = list_of((const char *const *)argv + (argc > 0));
    struct command command;
    struct err err;
    int status = -1;

    json_use_arena();
    if (command_parse(&command, args, &err) == 0 && host_discover(&command.host, &err) == 0)
        status = run(&command, &err);
    if (status < 0)
        report_error(&err);
    return status < 0 ? EXIT_DBOX : status;
}
