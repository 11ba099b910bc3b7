/* --check: every problem of every tool and profile, each once. */
#include "cli/cli.h"

/*
 * Whether this problem is not yet in `seen`; adds it. `seen` is one buffer that check_tool makes
 * before its arena mark, so arena_release spares it.
 */
static bool is_new(struct buf *seen, const struct err *err)
{
    const char *line =
        fmt("\n%s %s\n", err->origin.file ? origin_text(err->origin) : "", err->message);

    if (strstr(seen->data, line))
        return false;
    buf_str(seen, line);
    return true;
}

/* Checks one profile as a command and, if it is one, as a service. Returns its new errors. */
static int check_tool(const struct host *host, const struct tool *tool, struct buf *seen)
{
    buf_str(seen, "");
    uint64_t mark = arena_mark();
    bool has_service = true;
    int errors = 0;

    for (enum mode mode = MODE_COMMAND; mode <= MODE_SERVICE && has_service; mode++) {
        struct spec *spec = resolve(host, tool, &(struct invocation){.mode = mode});

        spec_check(spec, false);
        has_service = spec_entry(spec, S_SERVICE, "");
        for (const struct problem *problem = spec->problems; problem; problem = problem->next) {
            if (!is_new(seen, &problem->err))
                continue;
            (problem->is_warning ? report_warning : report_error)(&problem->err);
            errors += !problem->is_warning;
        }
        scripts_release(spec);
    }
    arena_release(mark);
    return errors;
}

/* Returns the number of errors in these tools: in all their profiles, and in one not made yet. */
int check_tools(const struct host *host, struct list names)
{
    struct buf seen = {0};
    int errors = 0;

    host = host_for_all_tools(host);
    FOR_EACH_TEXT (name, names) {
        struct list profiles = catalog_profiles(host, name);

        list_add(&profiles, "template");
        FOR_EACH_TEXT (profile, profiles) {
            struct tool tool = catalog_tool(host, name, profile);
            if (streq(profile, "template") && !path_is_dir(tool.profile_dir))
                tool = catalog_tool(host, name, "default");
            errors += check_tool(host, &tool, &seen);
        }
    }
    return errors;
}

int verb_check(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    struct tool tool;
    int errors;

    if (host_need_cwd(host, err) < 0 ||
        (command->word && catalog_find(host, command->word, &tool, err) < 0))
        return -1;
    if (command->word && !streq(command->word, tool.name))
        errors = check_tool(host, &tool, &(struct buf){0});
    else
        errors = check_tools(host, command->word ? LIST(tool.name) : catalog_tools(host));
    if (errors > 0) {
        note("%s", text_count(errors, "error"));
        return EXIT_DBOX;
    }
    printf("%s: no errors\n", command->word ? command->word : "all tools");
    return 0;
}
