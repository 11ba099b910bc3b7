/*
 * Lua's side of this folder, shared with the REPL. A Lua error unwinds through C, so functions
 * called from Lua own only arena and Lua memory.
 */
#pragma once

#include "script/script.h"

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

enum vm_role {
    VM_CONFIG,  /* the user's own files */
    VM_PROJECT, /* a state apart, so that it cannot tamper with what the user's hooks use */
    VM_REPL,
};

struct vm {
    lua_State *L;
    enum vm_role role;
    struct spec *spec;
    const char *file; /* the file that assignments name as their origin */
    bool is_loading;  /* settings can be assigned */
    bool is_dead;     /* it hit a limit, and was left in mid-step */
    bool is_search_failed;
    struct allocation *allocations;
    size_t bytes, arena_at_entry;
    struct vm *next;
};

/*
 * Prefix for a chunk. It stops tail calls, which would drop the stack frame that vm_origin needs to
 * find the line of `return helper()`.
 */
#define NO_TAIL_CALLS "local no_tail_calls <close>; "

/* vm.c: a Lua state with limits on memory and time. */
struct vm *vm_new(struct spec *spec, enum vm_role role);
void vm_free(struct vm *vm);
struct vm *vm_of(lua_State *L);
struct origin vm_origin(lua_State *L);
int vm_call(struct vm *vm, const char *file, lua_CFunction function, void *data, struct err *err);
int vm_raise(lua_State *L, const struct err *err);
struct spec *vm_spec(lua_State *L);
int vm_find_masked(lua_State *L, struct err *err);
void vm_stop_soon(void);
const char *find_position(const char *message);

/* advice.c: hints for common mistakes in Lua. */
const char *advice_on_syntax(const char *message, const char *text);
void advice_on_name(lua_State *L, const char *name, bool is_assigned, struct err *err);
struct err advice_on_return(const char *text, const char *file);

/* order.c: `pairs` in sorted order. */
int order_pairs(lua_State *L);

/* library.c: the globals that a config sees. */
int library_open(lua_State *L);
void library_load(lua_State *L, const char *text, const char *file);

/* frozen.c: read-only tables and userdata. */
void frozen_wrap(lua_State *L, const char *complaint);
void frozen_unwrap(lua_State *L, int index);
void push_sealed(lua_State *L, const char *type, const luaL_Reg *methods, const void *data,
                 size_t size);

/* convert.c: between Lua's values and the spec's. */
int convert_text(lua_State *L, int index, const char **text, struct err *err);
int check_unexpanded(const char *path, struct err *err);
int convert_argv(lua_State *L, int index, struct list *argv, struct err *err);
int convert_value(lua_State *L, int index, enum setting_id id, struct value *value,
                  struct err *err);
void push_list(lua_State *L, struct list list);
void push_entry(lua_State *L, const struct entry *entry);
void set_text(lua_State *L, const char *field, const char *text);

/* makers.c: dir, file, scratch, volume and secret. */
extern const luaL_Reg makers[];

/* made.c: the read-only userdata that those functions return. */
#define MOUNT_FORM "dir \"data\" or dir { \"data\", readonly = true }"
void push_made(lua_State *L, const struct value *value);
const struct value *to_made(lua_State *L, int index);

/* proxy.c: reading and assigning settings. */
void proxy_push(lua_State *L, enum setting_id id);
void proxy_assign(lua_State *L, enum setting_id id, int index);

/* ctx.c: the table `ctx`. */
void ctx_push(lua_State *L);

/* hooks.c: runs the functions of `finally`. Their errors become problems of the spec. */
void hooks_run_finally(struct spec *spec);

/* layers.c: reads one layer's files, or the command line. */
void layer_run_lua(struct spec *spec, const char *text, const char *file);
void layer_read(struct spec *spec, enum layer layer, const char *dir, const char *base);
void layer_read_overrides(struct spec *spec, struct list overrides);
