/* --tools and --new. */
#include "cli/cli.h"

static const char scaffold[] =
    "-- A dbox tool. `d --show %s` prints what this file resolves to, and `d --repl %s`\n"
    "-- explores it; help() there lists every setting.\n"
    "\n"
    "description = \"Lists the current directory\"\n"
    "\n"
    "-- What to run. Arguments after `d %s` are appended.\n"
    "command = { \"ls\", \"-l\" }\n"
    "\n"
    "-- The container sees only what is mounted. A relative source is in this file's directory.\n"
    "mounts[ctx.cwd] = dir(ctx.cwd)\n"
    "-- mounts[\"~/.cache\"] = dir \"data/cache\"\n"
    "\n"
    "-- Packages go into the tool's image, once.\n"
    "-- require(\"dbox\").apt { \"tree\" }\n"
    "\n"
    "-- env.GREETING = \"hello\"\n"
    "-- env.TOKEN = secret { env = \"MY_TOKEN\" }\n"
    "-- mask = { \".env\" }\n"
    "-- network = \"none\"\n";

int verb_tools(struct command *command, struct err *err)
{
    const struct host *host = host_for_all_tools(&command->host);
    struct table table = {0};

    (void)err;
    table_add(&table, LIST("TOOL", "KIND", "PROFILES", "DESCRIPTION"));
    FOR_EACH_TEXT (name, catalog_tools(host)) {
        struct tool tool = catalog_tool(host, name, "default");
        struct spec *spec = load_quietly(host, &tool, MODE_COMMAND);
        struct list profiles = catalog_profiles(host, name);
        const char *description = spec_text(spec, S_DESCRIPTION);

        if (spec->error_count > 0)
            description = fmt("has errors: d --check %s", name);
        table_add(&table, LIST(name, spec_entry(spec, S_SERVICE, "") ? "service" : "command",
                               profiles.len ? list_join(profiles, ", ") : "-",
                               description ? list_join(list_lines(description), " ") : ""));
        scripts_release(spec);
    }
    table_print(&table);
    return 0;
}

int verb_new(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    const char *name = command->word, *path = fmt("%s/%s/tool.lua", host->tree, name);
    struct tool tool;

    if (!name_is_valid(name) || streq(name, "lua"))
        return fail(err, "'%s' cannot name a tool: use letters, digits, _ and -, and not 'lua'",
                    name);
    if (list_has(catalog_tools(host), name)) {
        err_set(err, "the tool %s exists already", name);
        return with_hint(err, "to change it, %s %s", path_exists(path) ? "edit" : "create", path);
    }
    if (catalog_find(host, name, &tool, err) == 0 && path_is_dir(tool.profile_dir))
        return fail(err, "'%s' already means the profile %s of %s", name, tool.profile, tool.name);
    if (tree_ensure(host, err) < 0 || dir_make(path_parent(path), 0777, err) < 0 ||
        file_write(path, fmt(scaffold, name, name, name), 0644, err) < 0)
        return -1;
    note("wrote %s; try it with: d %s", path_short(path), name);
    return 0;
}
