/* Settings as Lua sees them. Maps and sets are empty proxies, so that each write is an entry. */
#include "script/vm.h"

#define PROXY "dbox.proxy"

/* A $ is fine in most variables, but in a search path it was meant to be expanded. */
static void warn_of_unexpanded(lua_State *L, const char *name, const struct value *value)
{
    if (value->kind != V_PLAIN || !ends_with(name, "PATH") || !strchr(value->text, '$'))
        return;
    struct err warning = {.message = fmt("env.%s is taken as it is, with its $", name),
                          .hint = fmt("for shell text, write: %s", settings[S_ENV_FILES].example),
                          .origin = vm_origin(L)};
    spec_problem(vm_spec(L), &warning, true);
}

/* Writes the Lua value at `index` to one key. nil removes it, as does false in a set. */
static int store(lua_State *L, enum setting_id id, const char *key, int index, struct err *err)
{
    const struct setting *setting = &settings[id];
    struct spec *spec = vm_spec(L);
    struct value value = {0};

    if (lua_isnil(L, index) ||
        (setting->shape == SET && lua_isboolean(L, index) && !lua_toboolean(L, index)))
        return spec_set(spec, id, key, NULL, vm_origin(L), err);
    if (convert_value(L, index, id, &value, err) < 0) {
        if (lua_isboolean(L, index) && !lua_toboolean(L, index))
            err->hint = "to remove a value, assign nil";
        return -1;
    }
    if ((id == S_MOUNTS || id == S_WORKDIR) &&
        check_unexpanded(id == S_MOUNTS ? key : value.text, err) < 0)
        return -1;
    if ((id == S_DOCKERFILE || id == S_CA_CERTS) && vm_find_masked(L, err) < 0)
        return -1;
    if (id == S_ENV)
        warn_of_unexpanded(L, key, &value);
    if (spec_parse(spec, id, &value, err) < 0)
        return -1;
    return spec_set(spec, id, key, &value, vm_origin(L), err);
}

static int add_member(lua_State *L, enum setting_id id, int index, struct err *err)
{
    const char *member = NULL;

    if (lua_isnil(L, index)) {
        err_set(err, "expected text, got nil");
        return with_hint(err, "to remove an entry, name it: %s[\"NAME\"] = nil", settings[id].name);
    }
    if (convert_text(L, index, &member, err) < 0)
        return -1;
    return spec_set_text(vm_spec(L), id, member, "true", vm_origin(L), err);
}

static bool holds_ports(enum setting_id id)
{
    return id == S_FORWARD || id == S_ALLOW_LOCALHOST;
}

/* Stores one key and value of a table, or of an assignment such as `env.A = 1`. */
static int store_pair(lua_State *L, enum setting_id id, int key_index, int index, struct err *err)
{
    const char *key = NULL;

    /* A boolean at a number, as in forward[3000] = false, is about that port. */
    if (lua_type(L, key_index) == LUA_TNUMBER && holds_ports(id) && !lua_isstring(L, index))
        return convert_text(L, key_index, &key, err) < 0 ? -1 : store(L, id, key, index, err);
    if (lua_type(L, key_index) == LUA_TNUMBER && settings[id].shape == SET)
        return add_member(L, id, index, err);
    if (lua_type(L, key_index) == LUA_TNUMBER && (id != S_PORTS || lua_tonumber(L, key_index) == 1))
        return fail(err, "each entry needs a key; this is not a list");
    if (convert_text(L, key_index, &key, err) < 0)
        return -1;
    return store(L, id, key, index, err);
}

/*
 * Records a failed assignment as a problem of the spec, so that the file goes on and pcall cannot
 * hide it. Raises it instead in the REPL, or once the spec is at a limit.
 */
static void settle(lua_State *L, enum setting_id id, int result, struct err *err)
{
    const char *name = settings[id].name;

    if (result == 0)
        return;
    if (!starts_with(err->message, fmt("%s: ", name)))
        err->message = fmt("%s: %s", name, err->message);
    bool is_full = spec_is_full(vm_spec(L));
    if (!err->hint && !is_full)
        err->hint = fmt("for example: %s", settings[id].example);
    err->origin = vm_origin(L);
    if (vm_of(L)->role == VM_REPL || is_full || vm_spec(L)->error_count >= PROBLEM_LIMIT)
        vm_raise(L, err);
    spec_problem(vm_spec(L), err, false);
}

static void check_loading(lua_State *L)
{
    if (!vm_of(L)->is_loading)
        luaL_error(L, "a hook cannot change settings\nassign them at the top level of the file");
}

/* A list's items in their order, then named entries by name: Lua's own order would vary. */
static void store_table(lua_State *L, enum setting_id id, int table)
{
    struct list names = {0};
    lua_Integer items = 0;
    struct err err;

    frozen_unwrap(L, table);
    for (; lua_rawgeti(L, table, items + 1) != LUA_TNIL; lua_settop(L, table)) {
        lua_pushinteger(L, ++items);
        settle(L, id, store_pair(L, id, table + 2, table + 1, &err), &err);
    }
    lua_settop(L, table);
    lua_newtable(L); /* the rest, with each key as text */
    for (lua_pushnil(L); lua_next(L, table); lua_settop(L, table + 2)) {
        const char *name = NULL;

        if (lua_isinteger(L, -2) && lua_tointeger(L, -2) >= 1 && lua_tointeger(L, -2) <= items)
            continue;
        settle(L, id, convert_text(L, -2, &name, &err), &err);
        if (name) {
            list_add(&names, name);
            lua_pushvalue(L, -2);
            lua_setfield(L, table + 1, name);
        }
    }
    list_sort_unique(&names);
    FOR_EACH_TEXT (name, names) {
        lua_settop(L, table + 1);
        lua_getfield(L, table + 1, name);
        lua_pushvalue(L, -1);
        lua_rawget(L, table);
        settle(L, id, store_pair(L, id, table + 2, table + 3, &err), &err);
    }
}

/* Refuses "a b": `config` would split it, but in Lua it is one pattern that guards nothing. */
static int add_lone_member(lua_State *L, enum setting_id id, int index, struct err *err)
{
    if (strpbrk(lua_tostring(L, index), " \t,"))
        return fail(err, "text is not split in Lua; list each entry in braces");
    return add_member(L, id, index, err);
}

/* Assigns to a whole setting the value at `index`, which is the top of the stack. */
void proxy_assign(lua_State *L, enum setting_id id, int index)
{
    enum shape shape = settings[id].shape;
    struct err err;

    check_loading(L);
    if (lua_isnil(L, index))
        settle(L, id, spec_clear(vm_spec(L), id, vm_origin(L), &err), &err);
    else if (shape == SINGLE)
        settle(L, id, store(L, id, "", index, &err), &err);
    else if (lua_istable(L, index))
        store_table(L, id, index);
    else if (shape == SET &&
             (lua_type(L, index) == LUA_TSTRING || (lua_isinteger(L, index) && holds_ports(id))))
        settle(L, id, add_lone_member(L, id, index, &err), &err);
    else
        settle(L, id, fail(&err, "expected a table, got a %s", luaL_typename(L, index)), &err);
}

static enum setting_id check_proxy(lua_State *L)
{
    return *(enum setting_id *)luaL_checkudata(L, 1, PROXY);
}

static int map_assign(lua_State *L)
{
    enum setting_id id = check_proxy(L);
    struct err err;

    check_loading(L);
    settle(L, id, store_pair(L, id, 2, 3, &err), &err);
    return 0;
}

/* A set is written as a list, so ipairs and table.concat must find its members. */
static const char *member_at(const struct spec *spec, enum setting_id id, lua_Integer place)
{
    lua_Integer count = 0;

    FOR_EACH_VALUE (entry, spec, id)
        if (++count == place)
            return entry->key;
    return NULL;
}

static int map_index(lua_State *L)
{
    enum setting_id id = check_proxy(L);
    const struct spec *spec = vm_spec(L);
    const char *key = NULL;
    struct err ignored;

    if (settings[id].shape == SET && lua_isinteger(L, 2)) {
        lua_pushstring(L, member_at(spec, id, lua_tointeger(L, 2)));
        return 1;
    }
    bool valid = convert_text(L, 2, &key, &ignored) == 0 && spec_key(id, &key, &ignored) == 0;

    push_entry(L, valid ? spec_entry(spec, id, key) : NULL);
    return 1;
}

static int map_length(lua_State *L)
{
    lua_Integer count = 0;

    FOR_EACH_VALUE (entry, vm_spec(L), check_proxy(L))
        count++;
    lua_pushinteger(L, count);
    return 1;
}

/* Iterates over the keys as they were when the loop began, so that the loop may assign. */
static int map_next(lua_State *L)
{
    enum setting_id id = check_proxy(L);
    lua_Integer place = lua_tointeger(L, lua_upvalueindex(2));

    while (lua_rawgeti(L, lua_upvalueindex(1), ++place) != LUA_TNIL) {
        const struct entry *entry = spec_entry(vm_spec(L), id, lua_tostring(L, -1));

        if (entry) {
            lua_pushinteger(L, place);
            lua_replace(L, lua_upvalueindex(2));
            push_entry(L, entry);
            return 2;
        }
        lua_pop(L, 1);
    }
    return 1;
}

static int map_pairs(lua_State *L)
{
    push_list(L, spec_keys_in_running_order(vm_spec(L), check_proxy(L)));
    lua_pushinteger(L, 0);
    lua_pushcclosure(L, map_next, 2);
    lua_pushvalue(L, 1);
    return 2;
}

/* Pushes a setting's current value or, for a map or a set, its proxy. */
void proxy_push(lua_State *L, enum setting_id id)
{
    static const luaL_Reg methods[] = {{"__index", map_index},
                                       {"__newindex", map_assign},
                                       {"__len", map_length},
                                       {"__pairs", map_pairs},
                                       {NULL, NULL}};
    const struct spec *spec = vm_spec(L);

    if (settings[id].shape == SINGLE)
        push_entry(L, spec_entry(spec, id, ""));
    else
        push_sealed(L, PROXY, methods, &id, sizeof(id));
}
