/* Read-only values. Lua gets copies of dbox's own, so a write to one would be silently lost. */
#include "script/vm.h"

#define CONTENTS "__frozen"

static int refuse(lua_State *L)
{
    return luaL_error(L, "%s", lua_tostring(L, lua_upvalueindex(1)));
}

static int length(lua_State *L)
{
    frozen_unwrap(L, 1);
    lua_pushinteger(L, (lua_Integer)lua_rawlen(L, 1));
    return 1;
}

static int pairs(lua_State *L)
{
    frozen_unwrap(L, 1);
    return order_pairs(L);
}

/* Replaces the table on top of the stack with a view of it. */
void frozen_wrap(lua_State *L, const char *complaint)
{
    static const luaL_Reg methods[] = {{"__len", length}, {"__pairs", pairs}, {NULL, NULL}};

    lua_newtable(L);
    luaL_newlib(L, methods);
    lua_pushvalue(L, -3);
    lua_setfield(L, -2, "__index");
    lua_pushvalue(L, -3);
    lua_setfield(L, -2, CONTENTS);
    lua_pushstring(L, complaint);
    lua_pushcclosure(L, refuse, 1);
    lua_setfield(L, -2, "__newindex");
    lua_setmetatable(L, -2);
    lua_replace(L, -2);
}

/* If a view is at this absolute index, puts its table there. */
void frozen_unwrap(lua_State *L, int index)
{
    int type = luaL_getmetafield(L, index, CONTENTS);

    if (type == LUA_TTABLE)
        lua_replace(L, index);
    else if (type != LUA_TNIL)
        lua_pop(L, 1);
}

/* Pushes a userdata with a copy of `data`. Lua can neither read nor replace its metatable. */
void push_sealed(lua_State *L, const char *type, const luaL_Reg *methods, const void *data,
                 size_t size)
{
    memcpy(lua_newuserdatauv(L, size, 0), data, size);
    if (luaL_newmetatable(L, type)) {
        luaL_setfuncs(L, methods, 0);
        lua_pushboolean(L, false);
        lua_setfield(L, -2, "__metatable");
    }
    lua_setmetatable(L, -2);
}
