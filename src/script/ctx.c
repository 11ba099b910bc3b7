/* `ctx`: what a config may know of the run and of the host. */
#include "script/vm.h"

#ifdef __APPLE__
#define OS "macos"
#else
#define OS "linux"
#endif

#if defined(__aarch64__)
#define ARCH "arm64"
#elif defined(__x86_64__)
#define ARCH "amd64"
#else
#define ARCH "other"
#endif

static int ctx_getenv(lua_State *L)
{
    if (vm_of(L)->role == VM_PROJECT)
        return luaL_error(L, "a project's " PROJECT_FILE " cannot use ctx.getenv");
    lua_pushstring(L, getenv(luaL_checkstring(L, 1)));
    return 1;
}

static const char *check_path(lua_State *L)
{
    const struct spec *spec = vm_spec(L);
    struct value path = {0};
    struct err err;

    if (convert_text(L, 1, &path.text, &err) < 0 || resolve_host_path(spec, &path, &err) < 0)
        vm_raise(L, &err);
    if (vm_of(L)->role == VM_PROJECT &&
        (!project_holds(spec, path.text) || host_private_dir_in(&spec->host, spec->host.repo)))
        luaL_error(L, "a project's " PROJECT_FILE " cannot look at %s, outside the project",
                   path.text);
    return path.text;
}

static int ctx_exists(lua_State *L)
{
    lua_pushboolean(L, path_exists(check_path(L)));
    return 1;
}

static int ctx_realpath(lua_State *L)
{
    lua_pushstring(L, path_real(check_path(L)));
    return 1;
}

/* A project's file may not read what the user has masked. */
static const char *check_readable_path(lua_State *L)
{
    const char *path = check_path(L);
    struct err err;

    if (vm_of(L)->role == VM_PROJECT &&
        (vm_find_masked(L, &err) < 0 || project_check_unmasked(vm_spec(L), path, &err) < 0))
        vm_raise(L, &err);
    return path;
}

/* Returns the names in a folder, and those of them that are folders. */
static int ctx_list(lua_State *L)
{
    size_t most = (size_t)luaL_optinteger(L, 2, LUA_MAXINTEGER);
    struct list folders = {0};

    push_list(L, dir_list(check_readable_path(L), most, &folders));
    push_list(L, folders);
    return 2;
}

/* nil if there is no such file. */
static int ctx_read(lua_State *L)
{
    const char *path = check_readable_path(L), *text = NULL;
    struct err err;

    if (path_exists(path) && file_read_text(path, &text, &err) < 0)
        return vm_raise(L, &err);
    lua_pushstring(L, text);
    return 1;
}

static void push_json(lua_State *L, const cJSON *json)
{
    const cJSON *item;
    lua_Integer count = 0;

    luaL_checkstack(L, 3, "the JSON is nested too deeply");
    if (cJSON_IsNumber(json) && json->valuedouble == json->valueint)
        lua_pushinteger(L, json->valueint);
    else if (cJSON_IsNumber(json))
        lua_pushnumber(L, json->valuedouble);
    else if (cJSON_IsBool(json))
        lua_pushboolean(L, cJSON_IsTrue(json));
    else if (cJSON_IsArray(json) || cJSON_IsObject(json))
        lua_newtable(L);
    else
        lua_pushstring(L, cJSON_GetStringValue(json));
    cJSON_ArrayForEach (item, json) {
        push_json(L, item);
        if (item->string)
            lua_setfield(L, -2, item->string);
        else
            lua_rawseti(L, -2, ++count);
    }
}

static int ctx_json(lua_State *L)
{
    ctx_read(L);
    if (lua_isnil(L, -1))
        return 1;
    cJSON *json = json_parse_as_typed(lua_tostring(L, -1), &(int){0});
    if (!json)
        return luaL_error(L, "%s is not JSON", check_path(L));
    push_json(L, json);
    return 1;
}

static int ctx_workdir(lua_State *L)
{
    lua_pushstring(L, spec_workdir(vm_spec(L)));
    return 1;
}

/* Returns the saved answer. Without one it returns nil, and leaves the question to cli/load.c. */
static int ctx_ask(lua_State *L)
{
    struct spec *spec = vm_spec(L);
    struct value name = {.text = luaL_checkstring(L, 1)};
    const char *text = luaL_checkstring(L, 2);
    struct err err;

    if (vm_of(L)->role == VM_PROJECT)
        return luaL_error(L, "a project's " PROJECT_FILE " cannot use ctx.ask");
    if (parse_name(&name, &err) < 0)
        return vm_raise(L, &err);

    const char *path = question_answer_path(spec, name.text), *answer = file_peek(path);
    if (!answer && !spec->question.text)
        spec->question = (struct question){text_printable(text), path};
    if (answer)
        lua_pushboolean(L, streq(answer, "true"));
    else
        lua_pushnil(L);
    return 1;
}

static int no_such_field(lua_State *L)
{
    struct list fields = {0};
    struct err err;

    vm_of(L);
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1))
        if (lua_type(L, -2) == LUA_TSTRING)
            list_add(&fields, lua_tostring(L, -2));
    list_sort_unique(&fields);
    err_set(&err, "ctx has no field '%s'", luaL_checkstring(L, 2));
    err.hint = fmt("it has %s", list_join(fields, ", "));
    err_suggest(&err, fields, lua_tostring(L, 2));
    return vm_raise(L, &err);
}

void ctx_push(lua_State *L)
{
    static const luaL_Reg functions[] = {{"getenv", ctx_getenv},
                                         {"exists", ctx_exists},
                                         {"read", ctx_read},
                                         {"realpath", ctx_realpath},
                                         {"json", ctx_json},
                                         {"list", ctx_list},
                                         {NULL, NULL}};
    const struct spec *spec = vm_spec(L);

    luaL_newlib(L, functions);
    luaL_setfuncs(L, (luaL_Reg[]){{"workdir", ctx_workdir}, {"ask", ctx_ask}, {NULL, NULL}}, 0);
    set_text(L, "tool", spec->tool.name);
    set_text(L, "profile", spec->tool.profile);
    set_text(L, "cwd", spec->host.cwd);
    set_text(L, "repo", spec->host.repo);
    set_text(L, "home", spec->host.home);
    set_text(L, "mode", spec->mode == MODE_SERVICE ? "service" : "command");
    set_text(L, "os", OS);
    set_text(L, "arch", ARCH);
    lua_pushboolean(L, false);
    lua_setfield(L, -2, "workspace");
    if (spec->workspace)
        set_text(L, "workspace", spec->workspace);
    set_text(L, "place", host_place(&spec->host, spec->workspace));
    lua_pushboolean(L, spec->tty);
    lua_setfield(L, -2, "tty");
    push_list(L, spec->args);
    frozen_wrap(L, "ctx is read-only");
    lua_setfield(L, -2, "args");
    lua_newtable(L);
    lua_pushcfunction(L, no_such_field);
    lua_setfield(L, -2, "__index");
    lua_setmetatable(L, -2);
    frozen_wrap(L, "ctx is read-only");
}
