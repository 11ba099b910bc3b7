/* What to tell someone whose Lua is wrong: Lua's own messages do not say what would be right. */
#include "script/vm.h"

static const char *form_for(const char *line)
{
    size_t name_len = strspn(line, "abcdefghijklmnopqrstuvwxyz_");
    const char *rest = line + name_len;
    int id = setting_find(text_copy(line, name_len));

    if (lookalike_in(line))
        return fmt("this line holds %s; type it again in plain text", lookalike_in(line));
    if (line[0] == '#' || starts_with(line, "//"))
        return "a comment starts with --";
    if (strstr(line, "!=") || strstr(line, "&&") || strstr(line, "||"))
        return "for !=, && and ||, Lua has ~=, and, or";
    if (id < 0)
        return NULL;
    if (rest[0] == '.' && strcspn(rest, "-") < strcspn(rest, " ="))
        return fmt("a key that is not a plain name goes in brackets: %s[\"a-b\"]",
                   settings[id].name);
    return fmt("for example: %s", settings[id].example);
}

/* Lua's message starts with "FILE:LINE:"; this adds what that line should look like. */
const char *advice_on_syntax(const char *message, const char *text)
{
    struct list lines = list_lines(text);
    const char *position = find_position(message);
    size_t line = position ? strtoul(position + 1, NULL, 10) : 0;
    const char *form =
        line > 0 && line <= lines.len ? form_for(text_trim(lines.at[line - 1])) : NULL;

    return form ? fmt("%s\n%s", message, form) : message;
}

void advice_on_name(lua_State *L, const char *name, bool is_assigned, struct err *err)
{
    struct list known = setting_names(0);

    lua_pushglobaltable(L);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        list_add(&known, fmt("%s", lua_tostring(L, -2)));
    err_set(err, "unknown name '%s'", name);
    err->origin = vm_origin(L);
    if (streq(name, "io") || streq(name, "os")) {
        err->hint = "a config has no io or os; use ctx.getenv, ctx.exists, ctx.read or a host hook";
    } else if (streq(name, "dbox")) {
        err->hint = "before that, write: local dbox = require \"dbox\"";
    } else {
        err->hint = is_assigned
                        ? fmt("for a variable of your own, write `local %s`", name)
                        : fmt("it is neither a setting nor a local; as text it is \"%s\"", name);
        err_suggest(err, known, name);
    }
}

/* The error for a config that ends in `return { ... }`, as other programs' Lua configs do. */
struct err advice_on_return(const char *text, const char *file)
{
    struct list lines = list_lines(text);
    size_t line = lines.len;

    while (line > 1 && !strstr(lines.at[line - 1], "return"))
        line--;
    for (size_t i = 0; i < lines.len; i++)
        if (starts_with(lines.at[i], "return"))
            line = i + 1;
    return (struct err){.message = "a config assigns its settings and returns nothing",
                        .hint = "in place of `return { image = \"x\" }`, write `image = \"x\"`",
                        .origin = {file, (int)line}};
}
