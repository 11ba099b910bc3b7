/* What the REPL needs of C: the settings as globals, and a few queries for lua/dbox/repl.lua. */
#include "cli/cli.h"
#include "script/vm.h"

static struct command *command_of(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(1));
}

/* Resolves the word at index 1, in the mode at index 2. */
static struct spec *check_spec(lua_State *L)
{
    static const char *const modes[] = {"command", "service", NULL};
    struct command command = *command_of(L);
    struct spec *spec = NULL;
    struct err err;

    command.word = fmt("%s", luaL_checkstring(L, 1));
    command.invocation.mode = luaL_checkoption(L, 2, modes[command.invocation.mode], modes);
    resolve_forget();
    command.invocation.tty &= command.invocation.mode == MODE_COMMAND;
    if (load_word(&command, &spec, &err) < 0)
        vm_raise(L, &err);
    return spec;
}

static int native_use(lua_State *L)
{
    struct spec *spec = check_spec(L);

    vm_of(L)->spec = spec;
    return 0;
}

/* The word and the mode of the tool in use, if there is one. */
static int native_current(lua_State *L)
{
    const struct spec *spec = vm_of(L)->spec;

    lua_pushstring(L, spec ? tool_word(&spec->tool) : NULL);
    lua_pushstring(L, !spec ? NULL : spec->mode == MODE_SERVICE ? "service" : "command");
    return 2;
}

static int native_tools(lua_State *L)
{
    const struct host *host = &command_of(L)->host;
    struct list words = {0};

    FOR_EACH_TEXT (name, catalog_tools(host)) {
        list_add(&words, name);
        FOR_EACH_TEXT (profile, catalog_profiles(host, name))
            if (!streq(profile, "default"))
                list_add(&words, fmt("%s-%s", name, profile));
    }
    push_list(L, words);
    return 1;
}

/* Every write, oldest first, to the tool in use or to the one named. */
static int native_entries(lua_State *L)
{
    const struct spec *spec = lua_isnoneornil(L, 1) ? vm_spec(L) : check_spec(L);

    lua_newtable(L);
    FOR_EACH_ENTRY (entry, spec) {
        const struct value *value = entry->value;
        bool is_hidden = value && (value->script || entry->setting == S_ENV_FILES);

        lua_newtable(L);
        set_text(L, "setting", settings[entry->setting].name);
        set_text(L, "key", entry->key);
        set_text(L, "name", entry_name(entry));
        set_text(L, "text", text_printable(entry_text(entry)));
        set_text(L, "origin", path_short(origin_text(entry->origin)));
        set_text(L, "script", is_hidden ? value->text : NULL);
        lua_rawseti(L, -2, (lua_Integer)entry->position + 1);
    }
    return 1;
}

/* Normalizes a key with spec_key, so that it compares equal to an entry's. */
static int native_key(lua_State *L)
{
    int id = setting_find(luaL_checkstring(L, 1));
    const char *key = luaL_checkstring(L, 2);
    struct err err;

    if (id >= 0 && vm_spec(L) && spec_key(id, &key, &err) < 0)
        return vm_raise(L, &err);
    lua_pushstring(L, key);
    return 1;
}

static int native_settings(lua_State *L)
{
    static const char *const shapes[] = {"single", "map", "set"};

    lua_newtable(L);
    FOR_EACH_TEXT (name, setting_names(0)) {
        const struct setting *setting = &settings[setting_find(name)];

        lua_newtable(L);
        set_text(L, "name", name);
        set_text(L, "shape", shapes[setting->shape]);
        set_text(L, "key", setting->flags & FLAT ? text_upper(name) : NULL);
        set_text(L, "default", setting->fallback);
        set_text(L, "help", setting->help);
        set_text(L, "example", setting->example);
        lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
    return 1;
}

static int native_nearest(lua_State *L)
{
    lua_pushstring(L, list_nearest(setting_names(0), luaL_checkstring(L, 1)));
    return 1;
}

/* The create request that a run would send. No engine is asked, so the image is a placeholder. */
static int native_request(lua_State *L)
{
    struct engine engine = {.can = capabilities_assumed()};
    struct container container = {
        .engine = &engine, .spec = vm_spec(L), .images.tool = "(made at launch)"};
    struct err err;

    if (container_plan(&container, &err) < 0)
        return vm_raise(L, &err);
    lua_pushstring(L, cJSON_Print(request_build(&container, false)));
    return 1;
}

/* Pushes JSON as a Lua value. A null member is left out. */
static void push_json(lua_State *L, const cJSON *json)
{
    const cJSON *item;

    if (cJSON_IsString(json)) {
        lua_pushstring(L, json->valuestring);
    } else if (cJSON_IsNumber(json) || cJSON_IsRaw(json)) {
        lua_pushinteger(L, (lua_Integer)json_number(json, ""));
    } else if (cJSON_IsBool(json)) {
        lua_pushboolean(L, cJSON_IsTrue(json));
    } else if (cJSON_IsNull(json)) {
        lua_pushnil(L);
    } else {
        lua_newtable(L);
        cJSON_ArrayForEach (item, json) {
            push_json(L, item);
            if (cJSON_IsArray(json))
                lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
            else
                lua_setfield(L, -2, item->string);
        }
    }
}

/* The entries of the project, or of the workspace that is named. */
static int native_history(lua_State *L)
{
    struct err err;
    cJSON *entries = history_entries(&command_of(L)->host, luaL_optstring(L, 1, NULL), &err);

    if (!entries)
        return vm_raise(L, &err);
    push_json(L, entries);
    return 1;
}

static int native_runs(lua_State *L)
{
    const struct host *host = &command_of(L)->host;

    push_json(L, runs_described(host, workspaces_list(host)));
    return 1;
}

static int globals_index(lua_State *L)
{
    const char *name = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";

    if (streq(name, "ctx"))
        ctx_push(L);
    else if (setting_find(name) >= 0)
        proxy_push(L, setting_find(name));
    else if (streq(name, "exit") || streq(name, "quit"))
        return luaL_error(L, "Ctrl-D or os.exit() leaves");
    else
        lua_pushnil(L);
    return 1;
}

/* Any other name is an ordinary global here, though it may have been meant as a setting. */
static int globals_assign(lua_State *L)
{
    const char *name = lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
    struct err err = {.message = fmt("%s is not a setting, so it is now a variable", name)};

    if (setting_find(name) >= 0) {
        proxy_assign(L, setting_find(name), 3);
        return 0;
    }
    if (streq(name, "ctx"))
        return luaL_error(L, "ctx is read-only");
    if (strlen(name) > 4)
        err_suggest(&err, setting_names(0), name);
    if (err.hint)
        report_warning(&err);
    lua_rawset(L, 1);
    return 0;
}

/* Leaves the table of natives on the stack. */
void natives_open(lua_State *L, struct command *command)
{
    static const luaL_Reg globals[] = {
        {"__index", globals_index}, {"__newindex", globals_assign}, {NULL, NULL}};
    static const luaL_Reg natives[] = {
        {"use", native_use},
        {"tools", native_tools},
        {"entries", native_entries},
        {"key", native_key},
        {"nearest", native_nearest},
        {"settings", native_settings},
        {"request", native_request},
        {"current", native_current},
        {"history", native_history},
        {"runs", native_runs},
        {NULL, NULL},
    };

    lua_pushglobaltable(L);
    luaL_setfuncs(L, makers, 0);
    luaL_newlib(L, globals);
    lua_setmetatable(L, -2);
    lua_pop(L, 1);
    luaL_newlibtable(L, natives);
    lua_pushlightuserdata(L, command);
    luaL_setfuncs(L, natives, 1);
}
