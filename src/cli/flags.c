/* The flags. This table drives parsing and completion. */
#include "cli/cli.h"

enum { M_LAUNCH = M_YES | M_OVERRIDE | M_ENGINE, M_RUN = M_LAUNCH | M_BACKGROUND | M_WORKSPACE };

/* clang-format off */
const struct flag flags[] = {
    {'s', "shell", NULL, verb_shell, TOOL_AND_ARGS, M_RUN, "A shell, not the tool"},
    {'e', NULL, "NAME[=VALUE]", NULL, NO_TOOL, M_OVERRIDE, "A variable, this run"},
    {'m', NULL, "PATH|MAPPING", NULL, NO_TOOL, M_OVERRIDE, "A mount, this run"},
    {'p', NULL, "[HOST_PORT:]PORT", NULL, NO_TOOL, M_OVERRIDE, "A port, this run"},
    {0, "set", "LUA", NULL, NO_TOOL, M_OVERRIDE, "Settings, this run"},
    {0, "on", "ENGINE", NULL, NO_TOOL, M_ENGINE, "Another engine or machine"},
    {'y', "yes", NULL, NULL, NO_TOOL, M_YES, "Create a profile unasked"},
    {'b', "background", NULL, NULL, NO_TOOL, M_BACKGROUND, "Start the run, and return"},
    {0, "ps", NULL, verb_ps, NO_TOOL, M_JSON, "Runs and workspaces"},
    {'a', "attach", NULL, verb_attach, MAYBE_RUN, 0, "Come back to a kept run"},
    {0, "join", NULL, verb_join, RUN_AND_ARGS, M_OVERRIDE, "A shell in a running run"},
    {0, "wait", NULL, verb_wait, RUNS, 0, "Until a run needs you, or has ended"},
    {0, "stop", NULL, verb_stop, RUN, 0, "End a run"},
    {'w', "workspace", "NAME", NULL, NO_TOOL, M_WORKSPACE, "Run on a private copy"},
    {0, "history", NULL, verb_history, MAYBE_WORKSPACE, M_JSON | M_WORKSPACE, "What has changed here, and by whom"},
    {0, "diff", NULL, verb_diff, DIFF_WORDS, M_WORKSPACE, "What a run or workspace changed"},
    {0, "apply", NULL, verb_apply, WORKSPACE, M_YES | M_FORCE | M_BRANCH, "Bring a workspace's work here"},
    {0, "branch", "BRANCH", NULL, NO_TOOL, M_BRANCH, "With --apply: as a new branch"},
    {0, "drop", NULL, verb_drop, WORKSPACE, M_YES | M_FORCE, "Remove a workspace"},
    {0, "undo", NULL, verb_undo, UNDO_WORDS, M_YES | M_FORCE | M_WORKSPACE, "Take a run or an entry back"},
    {0, "redo", NULL, verb_redo, NO_TOOL, M_YES | M_FORCE | M_WORKSPACE, "Reverse the last undo"},
    {0, "force", NULL, NULL, NO_TOOL, M_FORCE, "Go on, though work is in the way"},
    {'u', "up", NULL, verb_up, SERVICE_TOOL, M_LAUNCH, "Start a service"},
    {'d', "down", NULL, verb_down, SERVICE_TOOL, M_YES | M_ENGINE, "Stop a service"},
    {'r', "restart", NULL, verb_restart, SERVICE_TOOL, M_LAUNCH, "Recreate a service"},
    {'l', "list", NULL, verb_list, NO_TOOL, M_ENGINE, "Running services"},
    {0, "logs", NULL, verb_logs, SERVICE_TOOL, M_FOLLOW | M_ENGINE, "A service's or a kept run's output"},
    {0, "follow", NULL, NULL, NO_TOOL, M_FOLLOW, "With --logs: keep going"},
    {0, "show", NULL, verb_show, TOOL_AND_ARGS, M_LAUNCH | M_JSON | M_SERVICE | M_WORKSPACE, "Settings, with origins"},
    {0, "json", NULL, NULL, NO_TOOL, M_JSON, "With --show, --ps or --history: as JSON"},
    {0, "repl", NULL, verb_repl, MAYBE_TOOL, M_OVERRIDE | M_ENGINE | M_SERVICE, "Explore configs in Lua"},
    {0, "check", NULL, verb_check, MAYBE_TOOL, 0, "Validate configs"},
    {0, "tools", NULL, verb_tools, NO_TOOL, 0, "Tools and profiles"},
    {0, "new", NULL, verb_new, NEW_NAME, 0, "Scaffold a tool"},
    {0, "link", NULL, verb_link, TOOL, M_YES, "Run a tool by its name"},
    {0, "build", NULL, verb_build, TOOL, M_LAUNCH, "Build a tool's image"},
    {0, "update", NULL, verb_update, TOOL, M_LAUNCH, "Upgrade a tool's image"},
    {0, "allow", NULL, verb_allow, NO_TOOL, M_YES, "Trust " PROJECT_FILE},
    {0, "deny", NULL, verb_deny, NO_TOOL, 0, "Ignore " PROJECT_FILE},
    {0, "allow-host", NULL, verb_allow_host, HOSTS, 0, "Let this project reach a host"},
    {0, "install", NULL, verb_install, PACKAGES, 0, "Add Debian packages for this project"},
    {0, "doctor", NULL, verb_doctor, NO_TOOL, M_ENGINE, "Diagnose the set-up"},
    {0, "prune", NULL, verb_prune, NO_TOOL, M_YES | M_ENGINE, "Remove leftovers"},
    {'h', "help", NULL, verb_help, TOOL_AND_ARGS, ~0U, "This help"},
    {'v', "version", NULL, verb_version, NO_TOOL, 0, "The version"},
    {0},
};
static const struct flag run = {0, NULL, NULL, verb_run, TOOL_AND_ARGS, M_RUN, NULL};
/* clang-format on */

const char *flag_spelling(const struct flag *flag)
{
    return flag->name ? fmt("--%s", flag->name) : fmt("-%c", flag->letter);
}

static const struct flag *find(const char *word, struct err *err)
{
    struct list known = {0};

    for (const struct flag *flag = flags; flag->help; flag++) {
        if (streq(word, flag_spelling(flag)) ||
            (flag->letter && streq(word, fmt("-%c", flag->letter))))
            return flag;
        if (flag->name)
            list_add(&known, flag_spelling(flag));
    }
    err_set(err, "unknown flag %s", word);
    err->hint = "`d --help` lists the flags; a tool's own go after its name";
    err_suggest(err, known, word);
    return NULL;
}

/* Sets the verb. --help wins over any other, and -u is a modifier of --show and --repl. */
static int choose_verb(struct command *command, const struct flag *flag, struct err *err)
{
    const struct flag *before = command->flag;

    if (!before || before == flag || flag->run == verb_help) {
        command->flag = flag;
    } else if ((before->run == verb_up && (flag->modifiers & M_SERVICE)) ||
               (flag->run == verb_up && (before->modifiers & M_SERVICE))) {
        command->flag = flag->run == verb_up ? before : flag;
        command->modifiers |= M_SERVICE;
    } else if (before->run != verb_help) {
        return fail(err, "%s and %s do not go together", flag_spelling(before),
                    flag_spelling(flag));
    }
    return 0;
}

/* Takes one flag and its argument off the front of the words. */
static int take_flag(struct command *command, const char ***words, struct err *err)
{
    const char *word = **words;
    bool is_long = word[1] == '-';
    size_t len = is_long ? strcspn(word, "=") : 2;
    const struct flag *flag = find(text_copy(word, len), err);
    const char *attached = word[len] ? word + len + is_long : NULL;

    if (!flag)
        return -1;
    if (attached && !flag->argument && !is_long)
        **words = fmt("-%s", attached); /* -yu */
    else if (attached && !flag->argument)
        return fail(err, "%s takes no value", flag_spelling(flag));
    else
        ++*words;
    if (flag->argument) {
        if (!attached && !**words)
            return fail(err, "%s needs %s after it", flag_spelling(flag), flag->argument);
        const char *value = attached ? attached : *(*words)++;
        if (flag->modifiers == M_ENGINE)
            command->engine = value;
        if (flag->modifiers == M_WORKSPACE)
            command->invocation.workspace = value;
        else if (flag->modifiers == M_BRANCH)
            command->branch = value;
        else
            list_add(&command->invocation.overrides,
                     fmt("%c%s", flag->letter ? flag->letter : flag->name[0], value));
    }
    if (flag->run)
        return choose_verb(command, flag, err);
    command->modifiers |= flag->modifiers;
    return 0;
}

static int take_flags(struct command *command, const char ***words, struct err *err)
{
    while (**words && (**words)[0] == '-' && (**words)[1]) {
        if (command->flag && command->flag->operand == DIFF_WORDS)
            return 0; /* the rest is git's */
        if (streq(**words, "--")) {
            *words += !command->flag || command->flag->operand != UNDO_WORDS; /* it marks paths */
            return 0;
        }
        if (take_flag(command, words, err) < 0)
            return -1;
    }
    return 0;
}

static bool takes_args(enum operand operand)
{
    return operand == TOOL_AND_ARGS || operand == RUN_AND_ARGS || operand == DIFF_WORDS ||
           operand == HOSTS || operand == PACKAGES || operand == RUNS;
}

/* Checks that the verb takes these modifiers and operands. */
static int check_usage(const struct command *command, struct err *err)
{
    const struct flag *chosen = command->flag;
    const char *name = chosen == &run ? "running a tool" : flag_spelling(chosen);
    enum operand operand = chosen->operand;

    for (const struct flag *flag = flags; flag->help; flag++)
        if (!flag->run && (flag->modifiers & command->modifiers & ~chosen->modifiers))
            return fail(err, "%s does not go with %s",
                        flag->modifiers == M_OVERRIDE ? "-e, -m, -p or --set" : flag_spelling(flag),
                        name);
    if (command->word && operand == NO_TOOL)
        return fail(err, "%s takes no tool", name);
    if (!command->word && operand >= RUN && chosen->run != verb_help) {
        if (operand == HOSTS)
            return fail(err, "%s needs a name, an address or a range", name);
        if (operand == PACKAGES)
            return fail(err, "%s needs the name of a Debian package", name);
        if (operand < TOOL)
            return fail(err, "%s needs the name of a %s; `d --ps` lists them", name,
                        operand == RUN ? "run" : "workspace");
        if (operand == NEW_NAME)
            return fail(err, "%s needs a name for the tool", name);
        err_set(err, "%s needs a tool's name", name);
        return with_hint(err, "usage: d [flags] tool[-profile] [args...]; `d --tools` lists them");
    }
    if (operand == UNDO_WORDS && command->invocation.args.len > 0)
        return command->invocation.args.len > 1 && streq(command->invocation.args.at[0], "--")
                   ? 0
                   : fail(err, "usage: d --undo [WHAT] [-- PATH...]");
    if (command->invocation.args.len > 0 && !takes_args(operand))
        return fail(err, "%s takes nothing after the name, but got '%s'", name,
                    command->invocation.args.at[0]);
    return 0;
}

int command_parse(struct command *command, struct list args, struct err *err)
{
    const char **words = args.len ? args.at : LIST("--help").at;

    *command = (struct command){0};
    if (take_flags(command, &words, err) < 0)
        return -1;
    if (!command->flag)
        command->flag = &run;
    if (*words && ((command->flag->operand != DIFF_WORDS && command->flag->operand != UNDO_WORDS) ||
                   **words != '-'))
        command->word = *words++;
    /* Where the tool gets no arguments, `d --logs web --follow` can mean only one thing. */
    if (!takes_args(command->flag->operand) && take_flags(command, &words, err) < 0)
        return -1;
    command->invocation.args = list_of(words);
    if (command->flag->operand == SERVICE_TOOL || (command->modifiers & M_SERVICE))
        command->invocation.mode = MODE_SERVICE;
    else
        command->invocation.tty = tty_present();
    return check_usage(command, err);
}
