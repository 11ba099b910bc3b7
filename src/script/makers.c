/* dir, file, scratch, volume and secret. They only describe; a run creates or fetches later. */
#include "script/vm.h"

#define SECRET_FORM                                                                                \
    "secret { env = \"NAME\" }, secret { file = \"PATH\" } or secret { command = { \"pass\", "     \
    "\"x\" } }"

static int finish(lua_State *L, int result, const struct value *value, const char *form,
                  struct err *err)
{
    if (result < 0) {
        err->hint = err->hint ? err->hint : fmt("write: %s", form);
        return vm_raise(L, err);
    }
    push_made(L, value);
    return 1;
}

/* Reads a path, or { path, readonly = ... }. */
static int read_mount(lua_State *L, struct value *value, struct err *err)
{
    if (lua_gettop(L) != 1)
        return fail(err, "dir and file take one path, or one table");
    if (!lua_istable(L, 1))
        return convert_text(L, 1, &value->text, err);
    for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) {
        const char *field = NULL;

        if (convert_text(L, -2, &field, err) < 0 ||
            (streq(field, "1") && convert_text(L, -1, &value->text, err) < 0))
            return -1;
        bool is_switch = streq(field, "readonly") || streq(field, "copy");
        if (is_switch && !lua_isboolean(L, -1))
            return fail(err, "%s is true or false", field);
        if (is_switch) {
            value->readonly |= lua_toboolean(L, -1);
            value->copies |= streq(field, "copy") && lua_toboolean(L, -1);
        } else if (!streq(field, "1")) {
            err_set(err, "a mount has no field '%s'", field);
            err_suggest(err, LIST("readonly", "copy"), field);
            return -1;
        }
    }
    return value->text ? 0 : fail(err, "the mount has no source");
}

static int make_mount(lua_State *L, enum value_kind kind)
{
    const struct spec *spec = vm_spec(L);
    struct value value = {.kind = kind};
    struct err err;
    int result = read_mount(L, &value, &err);

    if (result == 0)
        result = check_unexpanded(value.text, &err);
    if (result == 0) {
        /* "~" means the home directory even for a user who happens to be in it. */
        bool is_spelt_out = value.text[0] != '~';
        result = resolve_host_path(spec, &value, &err);
        value.is_project =
            is_spelt_out && !value.copies &&
            (streq(value.text, spec->host.cwd) || streq(value.text, spec->host.repo));
    }
    return finish(L, result, &value, MOUNT_FORM, &err);
}

static int make_dir(lua_State *L)
{
    return make_mount(L, V_DIR);
}

static int make_file(lua_State *L)
{
    return make_mount(L, V_FILE);
}

static int make_scratch(lua_State *L)
{
    struct value value = {.kind = V_SCRATCH};
    struct err err;
    int result = 0;

    if (lua_gettop(L) > 0 && (result = read_mount(L, &value, &err)) == 0)
        result = resolve_host_path(vm_spec(L), &value, &err);
    if (result == 0 && value.readonly && !value.copies)
        result = fail(&err, "a scratch folder cannot be read-only");
    if (result == 0 && value.text && !project_holds(vm_spec(L), value.text))
        result = fail(&err, "scratch stands in only for a folder of the project, which %s is not",
                      value.text);
    value = (struct value){.kind = V_SCRATCH, .text = value.text, .is_seeded = value.copies};
    return finish(L, result, &value, "mounts.node_modules = scratch()", &err);
}

static int make_volume(lua_State *L)
{
    if (lua_gettop(L) > 0)
        return luaL_error(L, "volume takes nothing\nwrite: mounts[\"~/db\"] = volume()");
    push_made(L, &(struct value){.kind = V_SCRATCH, .is_volume = true});
    return 1;
}

static int read_source(lua_State *L, const char *source, struct value *value, struct err *err)
{
    if (!list_has(LIST("env", "file", "command"), source)) {
        err_set(err, "a secret comes from env, file or command, and may have hosts");
        err_suggest(err, LIST("env", "file", "command", "hosts"), source);
        return -1;
    }
    if (value->kind != V_PLAIN)
        return fail(err, "a secret has one source only");
    if (streq(source, "command")) {
        value->kind = V_SECRET_COMMAND;
        return convert_argv(L, -1, &value->argv, err);
    }
    value->kind = streq(source, "env") ? V_SECRET_ENV : V_SECRET_FILE;
    if (convert_text(L, -1, &value->text, err) < 0)
        return -1;
    return value->kind == V_SECRET_ENV ? parse_variable(value, err)
                                       : resolve_host_path(vm_spec(L), value, err);
}

/* An empty list is an error, or the tool would get the real value unnoticed. */
static int read_hosts(lua_State *L, struct value *value, struct err *err)
{
    struct list hosts = {0};
    const char *one = NULL;

    if (lua_isstring(L, -1) ? convert_text(L, -1, &one, err) < 0
                            : convert_argv(L, -1, &hosts, err) < 0) {
        err_set(err, "hosts is a list of one name or more");
        return with_hint(err, "write: hosts = { \"api.example.com\" }");
    }
    FOR_EACH_TEXT (name, one ? LIST(one) : hosts) {
        struct value host = {.text = name};

        if (parse_key_host(&host, err) < 0)
            return -1;
        list_add(&value->hosts, host.text);
    }
    return 0;
}

static int read_secret(lua_State *L, struct value *value, struct err *err)
{
    lua_settop(L, 1);
    for (lua_pushnil(L); lua_istable(L, 1) && lua_next(L, 1); lua_settop(L, 2)) {
        const char *field = NULL;

        if (convert_text(L, 2, &field, err) < 0 ||
            (streq(field, "hosts") ? read_hosts(L, value, err)
                                   : read_source(L, field, value, err)) < 0)
            return -1;
    }
    return value->kind == V_PLAIN
               ? fail(err, "a secret needs a table that says where it comes from")
               : 0;
}

static int make_secret(lua_State *L)
{
    struct value value = {0};
    struct err err;

    return finish(L, read_secret(L, &value, &err), &value, SECRET_FORM, &err);
}

const luaL_Reg makers[] = {{"dir", make_dir},         {"file", make_file},
                           {"scratch", make_scratch}, {"volume", make_volume},
                           {"secret", make_secret},   {NULL, NULL}};
