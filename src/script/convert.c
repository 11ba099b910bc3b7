/* Between Lua's values and the spec's. */
#include "script/vm.h"

static int expected(lua_State *L, int index, const char *what, struct err *err)
{
    const struct value *made = to_made(L, index);
    const char *got = !made                        ? luaL_typename(L, index)
                      : made->kind >= V_SECRET_ENV ? "secret"
                                                   : "mount";

    return fail(err, "expected %s, got %s%s", what, lua_isnoneornil(L, index) ? "" : "a ", got);
}

/* A string or a number. */
int convert_text(lua_State *L, int index, const char **text, struct err *err)
{
    int is_whole;
    size_t len;

    vm_of(L);
    if (lua_type(L, index) == LUA_TNUMBER) {
        lua_Integer whole = lua_tointegerx(L, index, &is_whole);
        *text = is_whole ? fmt("%lld", (long long)whole) : fmt("%.14g", lua_tonumber(L, index));
        return 0;
    }
    if (lua_type(L, index) != LUA_TSTRING)
        return expected(L, index, "text", err);
    const char *bytes = lua_tolstring(L, index, &len);
    if (strlen(bytes) != len || len > FILE_SIZE_LIMIT)
        return fail(err, "text can hold neither a zero byte nor more than 1 MiB");
    *text = text_copy(bytes, len);
    return 0;
}

/* Taken as it stands, a path copied from `mappings` would name a directory called {cwd}. */
int check_unexpanded(const char *path, struct err *err)
{
    if (!starts_with(path, "{cwd}") && !starts_with(path, "{repo}") && path[0] != '$')
        return 0;
    err_set(err, "'%s' is not expanded in Lua", path);
    return with_hint(err, "build the path from ~, ctx.cwd, ctx.repo or ctx.getenv \"NAME\"");
}

int convert_argv(lua_State *L, int index, struct list *argv, struct err *err)
{
    size_t keys = 0;

    index = lua_absindex(L, index);
    if (!lua_istable(L, index))
        return expected(L, index, "a list of words", err);
    frozen_unwrap(L, index);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        keys++;
    if (keys == 0)
        return fail(err, "the list is empty; it needs a program to run");
    for (size_t i = 1; i <= keys; i++, lua_pop(L, 1)) {
        const char *word = NULL;

        if (lua_rawgeti(L, index, (lua_Integer)i) == LUA_TNIL)
            return fail(err, "the list has a nil or a named field in it");
        if (convert_text(L, -1, &word, err) < 0)
            return -1;
        list_add(argv, word);
    }
    return *argv->at[0] ? 0 : fail(err, "the first word is empty; it names the program to run");
}

static int convert_made(lua_State *L, int index, bool secret, struct value *value, struct err *err)
{
    const struct value *made = to_made(L, index);

    if (!made || (made->kind >= V_SECRET_ENV) != secret)
        return expected(L, index, secret ? "text, a number or a secret" : "dir, file or scratch",
                        err);
    *value = *made;
    return 0;
}

/* Checks the type; what the text means is for the setting's parser. */
int convert_value(lua_State *L, int index, enum setting_id id, struct value *value, struct err *err)
{
    enum type type = settings[id].type;

    if (type == T_BOOL_OR_PATH)
        type = lua_type(L, index) == LUA_TSTRING ? T_TEXT : T_BOOL;
    switch (type) {
    case T_BOOL:
        value->text = lua_toboolean(L, index) ? "true" : "false";
        return lua_isboolean(L, index) ? 0 : expected(L, index, "true or false", err);
    case T_ARGV:
        return convert_argv(L, index, &value->argv, err);
    case T_FUNCTION:
        if (!lua_isfunction(L, index))
            return expected(L, index, "a function", err);
        lua_pushvalue(L, index);
        *value = (struct value){.lua = vm_of(L), .ref = luaL_ref(L, LUA_REGISTRYINDEX)};
        return 0;
    default:
        if (type == T_MOUNT || (type == T_ENV && !lua_isstring(L, index)))
            return convert_made(L, index, type == T_ENV, value, err);
        if (type == T_TEXT && lua_type(L, index) != LUA_TSTRING)
            return expected(L, index, "text", err);
        if (type == T_NUMBER && !lua_isstring(L, index))
            return expected(L, index, "text or a number", err);
        return convert_text(L, index, &value->text, err);
    }
}

void push_list(lua_State *L, struct list list)
{
    lua_createtable(L, (int)list.len, 0);
    for (size_t i = 0; i < list.len; i++) {
        lua_pushstring(L, list.at[i]);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

/* NULL reads as nil. An env file reads as true: what it holds is never shown. */
void push_entry(lua_State *L, const struct entry *entry)
{
    if (!entry) {
        lua_pushnil(L);
        return;
    }
    const struct setting *setting = &settings[entry->setting];
    const struct value *value = entry->value;

    if (value->kind != V_PLAIN) {
        push_made(L, value);
    } else if (setting->type == T_ARGV) {
        push_list(L, value->argv);
        frozen_wrap(L, fmt("%s is replaced whole\nwrite: %s", setting->name, setting->example));
    } else if (entry_is_switch(entry) || entry->setting == S_ENV_FILES) {
        lua_pushboolean(L, setting->shape != SINGLE || value->number != 0);
    } else if (setting->type == T_FUNCTION && value->lua == vm_of(L)) {
        lua_rawgeti(L, LUA_REGISTRYINDEX, value->ref);
    } else if (setting->type == T_FUNCTION) {
        lua_pushstring(L, fmt("function at %s", origin_text(entry->origin)));
    } else if (setting->type != T_NUMBER || !lua_stringtonumber(L, value->text)) {
        lua_pushstring(L, value->text);
    }
}

/* Sets a field of the table on top of the stack. NULL is nil. */
void set_text(lua_State *L, const char *field, const char *text)
{
    lua_pushstring(L, text);
    lua_setfield(L, -2, field);
}
