/* What a config file can see: the settings, and the part of Lua's library that has no effects. */
#include "script/vm.h"

#define ENVIRONMENT "dbox.environment"
#define MODULES "dbox.modules"

/* The real globals hold the library; a file reaches them only through here. */
static int environment_index(lua_State *L)
{
    const char *name = luaL_checkstring(L, 2);
    struct err err;

    if (lua_getglobal(L, name) != LUA_TNIL)
        return 1;
    int id = setting_find(name);
    if (id < 0) {
        advice_on_name(L, name, false, &err);
        return vm_raise(L, &err);
    }
    proxy_push(L, id);
    return 1;
}

static int environment_assign(lua_State *L)
{
    const char *name = luaL_checkstring(L, 2);
    int id = setting_find(name);
    struct err err;

    if (id >= 0) {
        proxy_assign(L, id, 3);
        return 0;
    }
    if (lua_getglobal(L, name) != LUA_TNIL)
        return luaL_error(L, "%s is read-only\nfor a variable of your own, write `local %s`", name,
                          name);
    advice_on_name(L, name, true, &err);
    if (!vm_of(L)->is_loading)
        return vm_raise(L, &err);
    spec_problem(vm_of(L)->spec, &err, false);
    return 0;
}

/* Pushes the text as a function that sees the settings. Binary chunks are refused. */
void library_load(lua_State *L, const char *text, const char *file)
{
    /* Trimmed, so that a file which stops short is blamed on its last line and not past it. */
    const char *chunk = text_trim(fmt(NO_TAIL_CALLS "%s", text));

    if (luaL_loadbufferx(L, chunk, strlen(chunk), fmt("@%s", file), "t") != LUA_OK) {
        lua_pushstring(L, advice_on_syntax(lua_tostring(L, -1), text));
        lua_error(L);
    }
    lua_getfield(L, LUA_REGISTRYINDEX, ENVIRONMENT);
    lua_setupvalue(L, -2, 1);
}

static const char *find_module(const struct vm *vm, const char *name)
{
    const struct host *host = &vm->spec->host;
    const char *relative = list_join(list_split(name, "."), "/");

    if (!text_is_made_of(name, "_-."))
        return NULL;
    FOR_EACH_TEXT (root, vm->role == VM_PROJECT ? LIST(host->share) : LIST(host->share, host->tree))
        FOR_EACH_TEXT (ending, LIST(".lua", "/init.lua"))
            if (path_is_file(fmt("%s/lua/%s%s", root, relative, ending)))
                return fmt("%s/lua/%s%s", root, relative, ending);
    return NULL;
}

static bool is_running(lua_State *L, const char *path)
{
    lua_Debug frame;

    for (int level = 0; level < 200 && lua_getstack(L, level, &frame); level++)
        if (lua_getinfo(L, "S", &frame) && streq(frame.what, "main") &&
            streq(frame.source + 1, path))
            return true;
    return false;
}

static int require(lua_State *L)
{
    const struct vm *vm = vm_of(L);
    const char *name = luaL_checkstring(L, 1), *text;
    struct err err;

    luaL_getsubtable(L, LUA_REGISTRYINDEX, MODULES);
    if (lua_getfield(L, -1, name) != LUA_TNIL)
        return 1;
    const char *path = find_module(vm, name);
    if (!path && vm->role == VM_PROJECT)
        return luaL_error(L, "no module '%s'\na project can require only dbox's own modules", name);
    if (!path)
        return luaL_error(L, "no module '%s'\nyour own modules go in %s/lua", name,
                          vm->spec->host.tree);
    if (is_running(L, path))
        return luaL_error(L, "the module '%s' requires itself, directly or through another", name);
    if (file_read_text(path, &text, &err) < 0)
        return vm_raise(L, &err);
    library_load(L, text, path);
    lua_pushstring(L, name);
    lua_pushstring(L, path);
    lua_call(L, 2, 1);
    if (lua_isnil(L, -1))
        lua_pushboolean(L, true);
    lua_pushvalue(L, -1);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, MODULES);
    lua_insert(L, -2);
    lua_setfield(L, -2, name);
    lua_pop(L, 1);
    return 1;
}

/* A config's `print` goes to stderr, because stdout belongs to the tool. */
static int print_to_stderr(lua_State *L)
{
    struct list words = {0};

    vm_of(L);
    for (int i = 1, count = lua_gettop(L); i <= count; i++, lua_pop(L, 1))
        list_add(&words, text_printable(fmt("%.65536s", luaL_tolstring(L, i, NULL))));
    fprintf(stderr, "%s\n", list_join(words, "\t"));
    return 0;
}

static int pairs(lua_State *L)
{
    lua_settop(L, 1);
    if (lua_istable(L, 1) && luaL_getmetafield(L, 1, "__pairs") == LUA_TNIL)
        return order_pairs(L);
    lua_settop(L, 1);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, 1, 3);
    return 3;
}

/* A finalizer runs with hooks off, and so outside the time limit. */
static int set_metatable(lua_State *L)
{
    lua_settop(L, 2);
    lua_pushliteral(L, "__gc");
    if (lua_istable(L, 2) && lua_rawget(L, 2) != LUA_TNIL)
        return luaL_error(L, "a config cannot use __gc");
    lua_settop(L, 2);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_call(L, 2, 1);
    return 1;
}

/* The replacement has the original as its upvalue. */
static void wrap_global(lua_State *L, const char *name, lua_CFunction replacement)
{
    lua_getglobal(L, name);
    lua_pushcclosure(L, replacement, 1);
    lua_setglobal(L, name);
}

static void open_standard_library(lua_State *L)
{
    static const luaL_Reg libraries[] = {
        {LUA_GNAME, luaopen_base},       {LUA_STRLIBNAME, luaopen_string},
        {LUA_TABLIBNAME, luaopen_table}, {LUA_MATHLIBNAME, luaopen_math},
        {LUA_UTF8LIBNAME, luaopen_utf8},
    };

    for (size_t i = 0; i < COUNT(libraries); i++, lua_pop(L, 1))
        luaL_requiref(L, libraries[i].name, libraries[i].func, true);
    FOR_EACH_TEXT (name, LIST("dofile", "loadfile", "load", "collectgarbage", "warn")) {
        lua_pushnil(L);
        lua_setglobal(L, name);
    }
    lua_register(L, "print", print_to_stderr);
    lua_register(L, "require", require);
    wrap_global(L, "pairs", pairs);
    wrap_global(L, "setmetatable", set_metatable);
}

int library_open(lua_State *L)
{
    static const luaL_Reg methods[] = {
        {"__index", environment_index}, {"__newindex", environment_assign}, {NULL, NULL}};

    open_standard_library(L);
    lua_pushglobaltable(L);
    luaL_setfuncs(L, makers, 0);
    ctx_push(L);
    lua_setglobal(L, "ctx");

    /* A userdata holds nothing, so every assignment comes to be checked. */
    lua_newuserdatauv(L, 0, 0);
    luaL_newlib(L, methods);
    lua_pushboolean(L, false);
    lua_setfield(L, -2, "__metatable");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_setglobal(L, LUA_GNAME);
    lua_setfield(L, LUA_REGISTRYINDEX, ENVIRONMENT);
    return 0;
}
