/*
 * `pairs` in the order of the keys. Lua's own order differs from one process to the next, and a
 * config that loops over a table would then never give the same image or service twice.
 */
#include "script/vm.h"

static int key_precedes(lua_State *L)
{
    int type = lua_type(L, 1), other = lua_type(L, 2);
    bool has_order = type == LUA_TNUMBER || type == LUA_TSTRING;

    lua_pushboolean(L, type == other ? has_order && lua_compare(L, 1, 2, LUA_OPLT) : type < other);
    return 1;
}

/* Its upvalues are the sorted keys, and how many of them are used up. */
static int next_in_order(lua_State *L)
{
    lua_Integer place = lua_tointeger(L, lua_upvalueindex(2));

    luaL_checktype(L, 1, LUA_TTABLE);
    for (; lua_rawgeti(L, lua_upvalueindex(1), ++place) != LUA_TNIL; lua_pop(L, 2)) {
        lua_pushvalue(L, -1);
        if (lua_rawget(L, 1) != LUA_TNIL) {
            lua_pushinteger(L, place);
            lua_replace(L, lua_upvalueindex(2));
            return 2;
        }
    }
    return 1;
}

/* `pairs` for the table at index 1. */
int order_pairs(lua_State *L)
{
    lua_Integer count = 0;

    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, 1); lua_rawseti(L, 2, ++count))
        lua_copy(L, -2, -1);
    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_getfield(L, -1, LUA_TABLIBNAME);
    lua_getfield(L, -1, "sort");
    lua_pushvalue(L, 2);
    lua_pushcfunction(L, key_precedes);
    lua_call(L, 2, 0);
    lua_settop(L, 2);
    lua_pushinteger(L, 0);
    lua_pushcclosure(L, next_in_order, 2);
    lua_pushvalue(L, 1);
    return 2;
}
