/* A mount or a secret as Lua holds it: it can be looked at, and never changed or joined to text. */
#include "script/vm.h"

#define MADE "dbox.made"

const struct value *to_made(lua_State *L, int index)
{
    return luaL_testudata(L, index, MADE);
}

static int made_index(lua_State *L)
{
    const struct value *value = luaL_checkudata(L, 1, MADE);
    const char *field = luaL_checkstring(L, 2);
    static const char *const kinds[] = {
        [V_DIR] = "dir", [V_FILE] = "file", [V_SCRATCH] = "scratch"};
    bool is_mount = value->kind < V_SECRET_ENV;

    if (streq(field, "kind"))
        lua_pushstring(L, is_mount ? kinds[value->kind] : "secret");
    else if (is_mount && streq(field, "source"))
        lua_pushstring(L, value->text);
    else if (is_mount && streq(field, "readonly"))
        lua_pushboolean(L, value->readonly);
    else
        lua_pushnil(L);
    return 1;
}

static int made_text(lua_State *L)
{
    vm_of(L);
    lua_pushstring(L, entry_text(&(struct entry){.value = luaL_checkudata(L, 1, MADE)}));
    return 1;
}

static int made_concat(lua_State *L)
{
    return luaL_error(L, "a secret or a mount is not text\n"
                         "a secret is fetched only at launch; assign it to a variable by itself");
}

static int made_assign(lua_State *L)
{
    return luaL_error(L, "a mount or a secret cannot be changed\nassign a new one: " MOUNT_FORM);
}

void push_made(lua_State *L, const struct value *value)
{
    static const luaL_Reg methods[] = {{"__index", made_index},
                                       {"__newindex", made_assign},
                                       {"__tostring", made_text},
                                       {"__concat", made_concat},
                                       {NULL, NULL}};

    push_sealed(L, MADE, methods, value, sizeof(*value));
}
