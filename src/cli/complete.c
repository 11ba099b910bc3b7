/*
 * `dbox --complete SHELL WORD...` prints what the last word could become, one a line. For shells
 * other than bash a tab and a description follow. The line ":files" asks for file names.
 */
#include "cli/cli.h"

#define SOME_TOOL "?"

/* Each description costs a line of the screen and a run of Lua, so a long list has bare names. */
enum { MOST_DESCRIBED = 20 };

struct completion {
    const struct host *host;
    const char *prefix;
    bool describes, services_only;
};

static void offer(const struct completion *completion, const char *word, const char *description)
{
    if (!starts_with(word, completion->prefix))
        return;
    if (completion->describes && description)
        printf("%s\t%s\n", word, text_printable(list_join(list_split(description, "\n\t"), " ")));
    else
        puts(word);
}

static void offer_all(const struct completion *completion, struct list words)
{
    FOR_EACH_TEXT (word, words)
        offer(completion, word, NULL);
}

/* True if the typed words, followed by `more`, are a valid command line. */
static bool parses(struct command *command, struct list typed, struct list more)
{
    struct list words = {0};
    struct err ignored;

    list_extend(&words, typed);
    list_extend(&words, more);
    return command_parse(command, words, &ignored) == 0;
}

/* True if this flag can come next in some valid command line. */
static bool can_follow(struct list typed, const struct flag *flag)
{
    struct list more = LIST(flag_spelling(flag), flag->argument);
    struct command command;

    if (parses(&command, typed, more))
        return true;
    list_add(&more, SOME_TOOL);
    return parses(&command, typed, more);
}

/* Offers every flag until a verb is chosen, and then only those that go with it. */
static void offer_flags(const struct completion *completion, struct list typed,
                        const struct flag *chosen)
{
    for (const struct flag *flag = flags; flag->help; flag++) {
        if (chosen && (flag == chosen || !can_follow(typed, flag)))
            continue;
        if (flag->letter && (*completion->prefix || !flag->name))
            offer(completion, fmt("-%c", flag->letter), flag->help);
        if (flag->name)
            offer(completion, fmt("--%s", flag->name), flag->help);
    }
}

/* Profiles appear once the tool's name is typed, so that the first list stays short. */
static void offer_tool(const struct completion *completion, const char *name)
{
    const char *description = NULL;
    bool is_wanted = true;

    if (completion->describes || completion->services_only) {
        struct tool tool = catalog_tool(completion->host, name, "default");
        struct spec *spec = load_quietly(completion->host, &tool, MODE_COMMAND);

        description = spec_text(spec, S_DESCRIPTION);
        is_wanted = !completion->services_only || spec_entry(spec, S_SERVICE, "");
        scripts_release(spec);
    }
    if (!is_wanted)
        return;
    offer(completion, name, description);
    if (starts_with(completion->prefix, name))
        FOR_EACH_TEXT (profile, catalog_profiles(completion->host, name))
            if (!streq(profile, "default") || completion->prefix[strlen(name)])
                offer(completion, fmt("%s-%s", name, profile), description);
}

static void offer_tools(struct completion completion)
{
    struct list names = {0};

    FOR_EACH_TEXT (name, catalog_tools(completion.host))
        if (starts_with(name, completion.prefix) || starts_with(completion.prefix, name))
            list_add(&names, name);
    if (completion.services_only)
        completion.host = host_for_all_tools(completion.host);
    else if (names.len > MOST_DESCRIBED)
        completion.describes = false;
    FOR_EACH_TEXT (name, names) {
        uint64_t mark = arena_mark();

        offer_tool(&completion, name);
        arena_release(mark);
    }
}

int complete_words(const struct host *host, struct list args)
{
    struct list typed = list_of(args.at + 2);
    struct completion completion = {
        .host = host, .prefix = "", .describes = !streq(args.at[1], "bash")};
    struct command so_far;

    if (typed.len > 0) {
        completion.prefix = typed.at[--typed.len];
        typed.at[typed.len] = NULL;
    }
    /* Parse what is typed with a tool in the last word's place, and see where that lands. */
    parses(&so_far, typed, LIST(SOME_TOOL));
    if (!so_far.word && streq(so_far.invocation.workspace, SOME_TOOL))
        offer_all(&completion, workspace_names(host));
    if (!so_far.word)
        return 0; /* a flag's value, or after a wrong flag */

    enum operand operand = so_far.flag->operand;
    bool is_tools_turn = streq(so_far.word, SOME_TOOL);
    completion.services_only = so_far.invocation.mode == MODE_SERVICE;
    if (!is_tools_turn &&
        (operand == TOOL_AND_ARGS || operand == RUN_AND_ARGS || operand == DIFF_WORDS ||
         (operand == UNDO_WORDS && list_has(typed, "--"))))
        puts(":files");
    else if (completion.prefix[0] == '-' || (typed.len == 0 && !*completion.prefix))
        offer_flags(&completion, typed, so_far.flag->help ? so_far.flag : NULL);
    if (is_tools_turn &&
        (operand == UNDO_WORDS || (operand == DIFF_WORDS && *completion.prefix == '@')))
        offer_all(&completion, history_words(host, so_far.invocation.workspace));
    else if (operand == HOSTS || operand == PACKAGES)
        return 0;
    else if (operand == RUNS)
        offer_all(&completion, run_names(host));
    else if (is_tools_turn && operand > MAYBE_TOOL && operand < TOOL)
        offer_all(&completion,
                  (operand == WORKSPACE || operand == MAYBE_WORKSPACE || operand == DIFF_WORDS
                       ? workspace_names
                       : run_names)(host));
    else if (is_tools_turn && operand != NO_TOOL && operand != NEW_NAME)
        offer_tools(completion);
    if (is_tools_turn && so_far.flag->run == verb_logs)
        offer_all(&completion, run_names(host));
    return 0;
}
