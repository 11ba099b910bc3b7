/* --help, which fits 24 lines of 80 columns, and --version. */
#include "cli/cli.h"

static const char *usage_of(const struct flag *flag)
{
    struct list words = {0};

    if (flag->letter)
        list_add(&words, fmt("-%c", flag->letter));
    if (flag->name)
        list_add(&words, fmt("--%s", flag->name));
    if (flag->argument || flag->operand == NEW_NAME)
        list_add(&words, flag->argument ? flag->argument : "NAME");
    return list_join(words, " ");
}

int verb_help(struct command *command, struct err *err)
{
    struct table table = {0};
    size_t count = 0;

    (void)err;
    while (flags[count].help)
        count++;
    for (size_t left = 0, right = (count + 1) / 2; left < (count + 1) / 2; left++, right++)
        table_add(&table, LIST(fmt(" %s", usage_of(&flags[left])), flags[left].help,
                               right < count ? usage_of(&flags[right]) : "", flags[right].help));
    puts("usage: d [flags] tool[-profile] [args...]\n"
         "Runs a tool in a throwaway container that sees only what was mapped.\n");
    table_print(&table);
    printf("\n"
           " d claude            Claude Code on the current directory\n"
           " d codex-work        Codex with the profile `work`, an account of its own\n"
           " d shell make test   any command; with none, a shell\n"
           " d -u opencode       a service, in the background\n"
           "`man dbox` has more. Your tools and profiles are in %s\n",
           path_short(command->host.tree));
    return 0;
}

int verb_version(struct command *command, struct err *err)
{
    (void)command, (void)err;
    puts("dbox " DBOX_VERSION);
    return 0;
}
