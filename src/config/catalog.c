/* Tools and profiles on disk, and which of them a word such as claude-work names. */
#include "config/config.h"

bool name_is_valid(const char *name)
{
    return text_is_made_of(name, "_-") && name[0] != '-' && strlen(name) <= 100;
}

static bool defines_tool(const char *dir)
{
    FOR_EACH_TEXT (name,
                   LIST("tool.lua", "tool.sh", "tool.local.lua", "tool.sh.local", "service.sh"))
        if (path_exists(path_join(dir, name)))
            return true;
    return false;
}

static const char *shipped_dir(const struct host *host, const char *name)
{
    return fmt("%s/tools/%s", host->share, name);
}

static bool tool_exists(const struct host *host, const char *name)
{
    return name_is_valid(name) &&
           (defines_tool(path_join(host->tree, name)) || defines_tool(shipped_dir(host, name)));
}

struct list catalog_tools(const struct host *host)
{
    struct list names = dir_names(host->tree), tools = {0};

    list_extend(&names, dir_names(path_join(host->share, "tools")));
    list_sort_unique(&names);
    FOR_EACH_TEXT (name, names)
        if (tool_exists(host, name))
            list_add(&tools, name);
    return tools;
}

struct list catalog_profiles(const struct host *host, const char *name)
{
    const char *dir = fmt("%s/%s/profiles", host->tree, name);
    struct list profiles = {0};

    FOR_EACH_TEXT (profile, dir_names(dir))
        if (name_is_valid(profile) && !streq(profile, "template") &&
            path_is_dir(path_join(dir, profile)))
            list_add(&profiles, profile);
    return profiles;
}

static const char *template_in(const char *dir)
{
    const char *template = dir ? path_join(dir, "profiles/template") : NULL;

    return template && path_is_dir(template) ? template : NULL;
}

/* Works out a tool's folders. A tool.sh of the user's replaces the shipped tool whole. */
struct tool catalog_tool(const struct host *host, const char *name, const char *profile)
{
    struct tool tool = {.name = name, .profile = profile, .dir = path_join(host->tree, name)};

    if (path_is_dir(shipped_dir(host, name)) && !path_exists(path_join(tool.dir, "tool.sh")))
        tool.shipped_dir = shipped_dir(host, name);
    tool.profile_dir = fmt("%s/profiles/%s", tool.dir, profile);
    tool.template_dir = template_in(tool.dir);
    if (!tool.template_dir)
        tool.template_dir = template_in(tool.shipped_dir);
    return tool;
}

/* What the user types for it. */
const char *tool_word(const struct tool *tool)
{
    return streq(tool->profile, "default") ? tool->name : fmt("%s-%s", tool->name, tool->profile);
}

static int no_such_tool(const struct host *host, const char *word, struct err *err)
{
    const char *first = text_before(word, "-");

    FOR_EACH_TEXT (name, LIST(word, first)) {
        if (path_is_dir(path_join(host->tree, name))) {
            err_set(err, "%s has neither a tool.sh nor a tool.lua", path_join(host->tree, name));
            return with_hint(err, "add one of the two to say what the tool runs");
        }
    }
    err_set(err, "there is no tool '%s'", word);
    err->hint = fmt("`d --tools` lists them, and `d --new %s` starts one",
                    streq(word, "lua") ? "NAME" : word); /* that folder holds modules */
    err_suggest(err, catalog_tools(host), first);
    err_suggest(err, catalog_tools(host), word);
    return -1;
}

/* Splits a word into tool and profile. The longest tool name wins, unless both splits exist. */
int catalog_find(const struct host *host, const char *word, struct tool *tool, struct err *err)
{
    *tool = (struct tool){0};
    if (!name_is_valid(word))
        return fail(err, "'%s' is not a tool's name: use letters, digits, _ and -", word);

    for (size_t len = strlen(word); len > 0; len--) {
        if ((word[len] && word[len] != '-') || !tool_exists(host, text_copy(word, len)))
            continue;
        struct tool reading =
            catalog_tool(host, text_copy(word, len), word[len] ? word + len + 1 : "default");
        if (!tool->name) {
            *tool = reading;
        } else if ((streq(tool->profile, "default") || path_is_dir(tool->profile_dir)) &&
                   path_is_dir(reading.profile_dir)) {
            err_set(err, "'%s' is both the tool %s (profile %s) and the tool %s (profile %s)", word,
                    tool->name, tool->profile, reading.name, reading.profile);
            return with_hint(err, "rename %s or %s", tool->dir, reading.profile_dir);
        }
    }
    if (!tool->name)
        return no_such_tool(host, word, err);
    if (streq(tool->profile, "template"))
        return fail(err, "'template' is what new profiles are copied from; choose another name");
    if (!name_is_valid(tool->profile))
        return fail(err, "'%s' is not a profile's name", tool->profile);
    return 0;
}
