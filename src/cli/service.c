/* -u, -d, -r and --logs. */
#include "cli/cli.h"

static void announce(struct engine *engine, const struct spec *spec, const char *state)
{
    const char *network = spec_text(spec, S_NETWORK);
    struct service service;

    note("%s is %s", tool_word(&spec->tool), state);
    if (service_find(engine, &spec->host, &spec->tool, &service, &(struct err){0}) == 0)
        FOR_EACH_TEXT (address, service_addresses(engine, &service))
            note("  listening on %s", address);
    if (spec_keys(spec, S_PORTS).len && (streq(network, "none") || streq(network, "host")))
        warn("its ports are not published, because its network is %s", network);
}

/* True if the command line sets more than where the service is. */
static bool has_own_settings(const struct spec *spec)
{
    FOR_EACH_ENTRY (entry, spec)
        if (entry->layer == L_COMMAND_LINE && entry->setting != S_ENGINE)
            return true;
    return false;
}

/* For -u on a running service: says so, and whether it differs from what was asked for. */
static int leave_running(struct engine *engine, const struct spec *spec,
                         const struct service *service)
{
    const char *cwd = service_label(service, "cwd");

    announce(engine, spec, "already running");
    if (has_own_settings(spec))
        note("these flags have not changed it; to apply them, use -r in place of -u");
    else if (drift_found(engine, load_service(&spec->host, &spec->tool, service), service))
        note("its config has changed since it started; apply that with: %s",
             service_command(spec, "-r"));
    else if (spec_mounts_project(spec) && !streq(spec->host.cwd, cwd))
        note("it works in %s; to move it here: %s && %s", cwd, service_command(spec, "-d"),
             service_command(spec, "-u"));
    return 0;
}

static int replace(struct engine *engine, struct spec *spec, const struct service *old,
                   struct err *err)
{
    if (service_replace(engine, spec, old, err) < 0)
        return -1;
    announce(engine, spec, "up");
    return 0;
}

int verb_up(struct command *command, struct err *err)
{
    struct engine engine;
    struct spec *spec;
    struct service service;

    if (load_run(command, &spec, &engine, err) < 0 ||
        service_lock(&command->host, &spec->tool, err) < 0 ||
        service_find(&engine, &command->host, &spec->tool, &service, err) < 0)
        return -1;
    if (service.is_running && !streq(json_text(service.info, "State/Status"), "restarting"))
        return service_await_again(&engine, spec, &service, err) < 0
                   ? -1
                   : leave_running(&engine, spec, &service);
    return replace(&engine, spec, &service, err);
}

/* Finds the service that the command names, even if its tool's files are gone. */
static int find_existing(struct command *command, struct engine *engine, struct tool *tool,
                         struct service *service, struct err *err)
{
    struct err unknown;
    bool is_known = catalog_find(&command->host, command->word, tool, &unknown) == 0;

    if (load_engine(command, is_known ? tool : NULL, engine, err) < 0)
        return -1;
    if (is_known)
        return service_find(engine, &command->host, tool, service, err);
    FOR_EACH_TEXT (name,
                   LIST(fmt("dbox-%s", command->word), fmt("dbox-%s-default", command->word))) {
        if (service_inspect(engine, &command->host, name, service, err) > 0) {
            *tool = catalog_tool(&command->host, service_label(service, "tool"),
                                 service_label(service, "profile"));
            return 0;
        }
    }
    *err = unknown;
    return -1;
}

/* The service restarts in the directory that it was started in, wherever the user is now. */
int verb_restart(struct command *command, struct err *err)
{
    struct engine engine;
    struct spec *spec;
    struct service service;
    struct tool tool;

    if (find_existing(command, &engine, &tool, &service, err) < 0)
        return -1;
    const char *cwd = service_label(&service, "cwd");
    if (path_is_dir(cwd))
        command->host = host_in(command->host, cwd);
    else if (*cwd)
        warn("%s was started in %s, which is gone; it moves here", command->word, cwd);
    if (load_run(command, &spec, &engine, err) < 0 ||
        service_lock(&command->host, &tool, err) < 0 ||
        service_find(&engine, &command->host, &tool, &service, err) < 0)
        return -1;
    return replace(&engine, spec, &service, err);
}

int verb_down(struct command *command, struct err *err)
{
    struct engine engine;
    struct service service;
    struct tool tool;

    if (find_existing(command, &engine, &tool, &service, err) < 0 ||
        service_lock(&command->host, &tool, err) < 0 ||
        service_find(&engine, &command->host, &tool, &service, err) < 0)
        return -1;
    if (!service.info) {
        note("%s is not running", command->word);
        return 0;
    }
    if (service_stop(&engine, &service, load_service(&command->host, &tool, &service), err) < 0)
        return -1;
    note("%s is down", command->word);
    return 0;
}

static void print_log(void *user, int fd, const char *data, size_t len)
{
    (void)user;
    if (display_write_all(fd, data, len) < 0 && fd == STDOUT_FILENO)
        signals_die_of(SIGPIPE);
}

/* A workspace may be named like a tool. If that tool has a service, the word means the service. */
static bool names_run(const struct command *command)
{
    struct tool tool;

    return list_has(run_names(&command->host), command->word) &&
           (catalog_find(&command->host, command->word, &tool, &(struct err){0}) < 0 ||
            !spec_entry(load_quietly(&command->host, &tool, MODE_SERVICE), S_SERVICE, ""));
}

static int explain_no_log(const struct command *command, const struct tool *tool, struct err *err)
{
    if (spec_entry(load_quietly(&command->host, tool, MODE_SERVICE), S_SERVICE, "")) {
        err_set(err, "the service %s is not running", command->word);
        return with_hint(err, "start it with: %s -u %s", command_on(command->engine),
                         command->word);
    }
    err_set(err, "%s is neither a service nor the name of a run", command->word);
    return with_hint(err, "`d --ps` lists the runs; one that was started with -b has a log");
}

int verb_logs(struct command *command, struct err *err)
{
    struct engine engine;
    struct service service;
    struct tool tool;

    if (names_run(command))
        return run_print_log(command, err);
    if (find_existing(command, &engine, &tool, &service, err) < 0)
        return -1;
    if (!service.info)
        return explain_no_log(command, &tool, err);
    return container_logs(&engine, service.name,
                          command->modifiers & M_FOLLOW ? "follow=1" : "follow=0", print_log, NULL,
                          err);
}
