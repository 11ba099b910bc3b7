/* From a command line to a checked spec, for the verbs that need one. */
#include "cli/cli.h"

/* Prints the spec's problems, except the last error, which goes into `err` for the caller. */
int load_report_problems(const struct spec *spec, struct err *err)
{
    const struct err *last = NULL;

    for (const struct problem *problem = spec->problems; problem; problem = problem->next) {
        if (problem->is_warning) {
            report_warning(&problem->err);
            continue;
        }
        if (last)
            report_error(last);
        last = &problem->err;
    }
    if (last)
        *err = *last;
    return last ? -1 : 0;
}

static bool may_ask(const struct command *command)
{
    return can_ask() && !tty_in_background() && !(command->modifiers & M_YES);
}

/* Asks whether to mount the whole repository, and saves the answer. Returns 1, or -1. */
static int ask_for_repository(const struct host *host, struct err *err)
{
    bool yes =
        ask(fmt("This folder is part of the repository %s, and git works only with all of it.\n"
                "      Mount the whole repository, now and from now on?",
                text_printable(path_short(host->repo))),
            true);

    note("to change that, set `repository` in %s/projects.lua", path_short(host->tree));
    return file_replace(repository_answer_path(host), yes ? "true" : "false", err) < 0 ? -1 : 1;
}

/* Asks the next question that the run depends on. Returns whether an answer was saved, or -1. */
static int ask_in_place(const struct spec *spec, bool makes_container, struct err *err)
{
    if (spec->unapproved)
        return allow_review(&spec->host, spec->unapproved, IN_A_RUN, err);
    if (makes_container && spec->error_count == 0 && !spec_last_write(spec, S_REPOSITORY, "") &&
        spec_could_mount_repository(spec))
        return ask_for_repository(&spec->host, err);
    return 0;
}

/* Resolves and checks the spec, and resolves it again after each answer from the user. */
static int load_spec(const struct command *command, const struct tool *tool, struct spec **spec,
                     struct err *err)
{
    const struct flag *flag = command->flag;
    bool starts_service = flag->operand == SERVICE_TOOL && (flag->modifiers & M_OVERRIDE);
    bool runs_command = flag->operand == TOOL_AND_ARGS && (flag->modifiers & M_BACKGROUND);
    bool asks = (starts_service || runs_command) && may_ask(command);
    bool makes_container;
    int answered;

    if (host_need_cwd(&command->host, err) < 0)
        return -1;
    do {
        *spec = resolve(&command->host, tool, &command->invocation);
        makes_container = starts_service || (runs_command && !spec_runs_in_service(*spec));
    } while ((answered = asks ? ask_in_place(*spec, makes_container, err) : 0) > 0);
    if (answered < 0)
        return -1;

    bool is_service = (*spec)->mode == MODE_SERVICE;
    spec_check(*spec, makes_container);
    if (load_report_problems(*spec, err) < 0)
        return -1;
    if (!flag->name && !spec_entry(*spec, S_COMMAND, "")) {
        err_set(err, "%s is a service, and has no command", tool->name);
        return with_hint(err, "start it with `%s`, or enter it with `%s`",
                         service_command(*spec, "-u"), service_command(*spec, "-s"));
    }
    if (is_service && !spec_entry(*spec, S_SERVICE, "")) {
        err_set(err, "%s is not a service", tool->name);
        return with_hint(err, "give it a service.sh, or in tool.lua: %s",
                         settings[S_SERVICE].example);
    }
    return 0;
}

/* Loads the tool that the command line names. */
int load_word(const struct command *command, struct spec **spec, struct err *err)
{
    struct tool tool;

    if (catalog_find(&command->host, command->word, &tool, err) == 0)
        return load_spec(command, &tool, spec, err);
    /* The user may have typed `d up web` for `d --up web`, as with docker compose. */
    for (const struct flag *flag = flags; flag->help; flag++)
        if (flag->run && streq(flag->name, command->word))
            err->hint = fmt("did you mean `d --%s`?", flag->name);
    return -1;
}

/* The remote engine that already has this workspace or service, or NULL. */
static const char *home_engine(const struct command *command, const struct spec *spec)
{
    if (command->engine)
        return NULL;
    if (command->invocation.workspace) {
        struct workspace workspace = workspace_find(&spec->host, command->invocation.workspace);

        return workspace.has_moved ? workspace.engine : NULL;
    }
    return spec->mode == MODE_SERVICE || spec_runs_in_service(spec)
               ? service_remote_engine(&spec->host, &spec->tool)
               : NULL;
}

/* For a verb that runs nothing. Without a tool, the engine is the one that `d shell` would use. */
int load_engine(const struct command *command, const struct tool *tool, struct engine *engine,
                struct err *err)
{
    const struct host *host = &command->host;
    struct tool shell = catalog_tool(host, "shell", "default");
    const char *choice =
        command->engine || !tool ? command->engine : service_remote_engine(host, tool);

    if (!choice)
        choice = spec_text(
            load_quietly(host, tool ? tool : &shell, tool ? MODE_SERVICE : MODE_COMMAND), S_ENGINE);
    return engine_connect(engine, choice, host->state, err);
}

/* Resolves again, for a new profile or a new answer. load_word has printed the warnings. */
static int reload(const struct command *command, struct spec **spec, struct err *err)
{
    *spec = resolve(&command->host, &(*spec)->tool, &command->invocation);
    spec_check(*spec, (*spec)->mode == MODE_SERVICE || !spec_runs_in_service(*spec));
    return (*spec)->error_count ? load_report_problems(*spec, err) : 0;
}

/* Asks what the config has put to ctx.ask. Each answer counts for this run already. */
static int ask_questions(const struct command *command, struct spec **spec, struct err *err)
{
    while ((*spec)->question.text && may_ask(command)) {
        struct question question = (*spec)->question;

        if (file_replace(question.answer_path, ask(question.text, false) ? "true" : "false", err) <
            0)
            return -1;
        note("to be asked again, remove %s", path_short(question.answer_path));
        if (reload(command, spec, err) < 0)
            return -1;
    }
    return 0;
}

/* Loads the spec and opens the engine. Creates a missing profile only if both succeed. */
int load_run(const struct command *command, struct spec **spec, struct engine *engine,
             struct err *err)
{
    if (load_word(command, spec, err) < 0)
        return -1;
    /* Start asking git now, unless a host_pre hook could still change git's config. */
    if ((*spec)->mode == MODE_COMMAND && !spec_runs_in_service(*spec) &&
        spec_keys(*spec, S_HOST_PRE).len == 0)
        view_look_ahead(&(*spec)->host);
    if (engine_open(engine, *spec, home_engine(command, *spec), err) < 0 ||
        engine_check(engine, *spec, err) < 0)
        return -1;

    const struct tool *tool = &(*spec)->tool;
    if (!path_is_dir(tool->profile_dir) &&
        (profile_ensure(&command->host, tool, command->modifiers & M_YES, err) < 0 ||
         reload(command, spec, err) < 0))
        return -1;
    return ask_questions(command, spec, err);
}

/* Resolves a tool for a listing: skips the project's file, and prints no problems. */
struct spec *load_quietly(const struct host *host, const struct tool *tool, enum mode mode)
{
    struct host anywhere = host->cwd ? *host : host_in(*host, "/");

    return resolve(&anywhere, tool, &(struct invocation){.mode = mode, .skip_project = true});
}

/* A service's config as it is now, seen from the directory that it was started in. */
struct spec *load_service(const struct host *host, const struct tool *tool,
                          const struct service *service)
{
    const char *cwd = service_label(service, "cwd");
    struct host there = host_in(*host, *cwd ? cwd : "/");

    return resolve(&there, tool, &(struct invocation){.mode = MODE_SERVICE});
}

/* Loads only what the command line sets, for --join and --stop. */
int load_overrides(const struct command *command, struct spec **spec, struct err *err)
{
    struct host host = command->host.cwd ? command->host : host_in(command->host, "/");
    struct tool tool = catalog_tool(&host, "join", "default");

    *spec = resolve_overrides(&host, &tool, &command->invocation);
    return load_report_problems(*spec, err);
}
