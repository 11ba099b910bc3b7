/*
 * `dbox --complete SHELL WORD...` prints what the last word could become, one a line. For shells
 * other than bash a tab and a description follow. The line ":files" asks for file names.
 */
#include "cli/cli.h"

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

static void offer_flags(const struct completion *completion)
{
    for (const struct flag *flag = flags; flag->help; flag++) {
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

static void offer_tools(const struct completion *completion)
{
    FOR_EACH_TEXT (name, catalog_tools(completion->host)) {
        uint64_t mark = arena_mark();

        if (starts_with(name, completion->prefix) || starts_with(completion->prefix, name))
            offer_tool(completion, name);
        arena_release(mark);
    }
}

int verb_complete(struct command *command, struct err *err)
{
    struct list words = command->invocation.args;
    struct completion completion = {.host = &command->host,
                                    .prefix = words.len ? words.at[words.len - 1] : "",
                                    .describes = !streq(command->word, "bash")};
    struct command so_far;

    /* Parse what is typed with a tool in the last word's place, and see where that lands. */
    if (words.len > 0)
        words.at[--words.len] = NULL;
    list_add(&words, "?");
    command_parse(&so_far, words, err);
    if (so_far.invocation.args.len > 0) {
        puts(":files");
        return 0;
    }
    if (!streq(so_far.word, "?"))
        return 0;
    if (completion.prefix[0] == '-' || (words.len == 1 && !*completion.prefix))
        offer_flags(&completion);
    completion.services_only = so_far.invocation.mode == MODE_SERVICE;
    if (completion.prefix[0] != '-' && so_far.flag->operand != NO_TOOL &&
        so_far.flag->operand != NEW_NAME)
        offer_tools(&completion);
    return 0;
}
