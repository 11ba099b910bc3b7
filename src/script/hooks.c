/* Host hooks and host commands: the one place where a config's Lua can act on the machine. */
#include "script/vm.h"
#include "term/term.h"

struct call {
    const struct entry *hook;
    int status; /* of the run, or -1 before it; of a command, the one that it ends with */
    struct caller *caller;
    const struct host_event *event;
};

/* run.exec. A program that fails raises an error, so that a host_pre stops the run. */
static int run_exec(lua_State *L)
{
    struct list argv = {0};
    struct err err;

    if (convert_argv(L, 1, &argv, &err) < 0)
        return luaL_error(L, "run.exec: %s\nwrite: run.exec { \"program\", \"argument\" }",
                          err.message);
    int status = process_run(argv, NULL, NULL, &err);
    if (status > 0)
        err_set(&err, "%s ended with status %d", argv.at[0], status);
    return status == 0 ? 0 : vm_raise(L, &err);
}

static int call_hook(lua_State *L)
{
    const struct call *call = lua_touserdata(L, 1);

    lua_rawgeti(L, LUA_REGISTRYINDEX, call->hook->value->ref);
    lua_newtable(L);
    lua_pushcfunction(L, run_exec);
    lua_setfield(L, -2, "exec");
    if (call->status >= 0) {
        lua_pushinteger(L, call->status);
        lua_setfield(L, -2, "status");
    }
    if (call->event) {
        set_text(L, "kind", call->event->kind);
        set_text(L, "run", call->event->run);
        set_text(L, "workspace", call->event->workspace);
        set_text(L, "text", call->event->text);
        lua_pushboolean(L, call->event->is_kept);
        lua_setfield(L, -2, "kept");
    }
    lua_call(L, 1, 0);
    return 0;
}

static struct call *call_of(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(1));
}

/* As with run.exec, a failure is an error. Unless that is caught, its status is the command's. */
static int command_exec(lua_State *L)
{
    struct call *call = call_of(L);
    struct list argv = {0};
    struct buf input = {0};
    struct err err;

    if (convert_argv(L, 1, &argv, &err) < 0)
        return luaL_error(L, "call.exec: %s\nwrite: call.exec { \"program\", \"argument\" }",
                          err.message);
    input.data = (char *)luaL_optlstring(L, 2, "", &input.len);
    call->status = call->caller->exec(argv, input, &err);
    if (call->status > 0)
        err_set(&err, "%s ended with status %d", argv.at[0], call->status);
    return call->status == 0 ? 0 : vm_raise(L, &err);
}

static int command_write(lua_State *L)
{
    size_t len;
    const char *text = luaL_checklstring(L, 1, &len);

    call_of(L)->caller->write(STDOUT_FILENO, text, len);
    return 0;
}

/* `stdin` is read at its first use, since a caller's may never end. */
static int command_index(lua_State *L)
{
    struct buf input = {0};
    struct err err;

    if (!streq(lua_tostring(L, 2), "stdin"))
        return 0;
    if (call_of(L)->caller->read(&input, &err) < 0)
        return vm_raise(L, &err);
    lua_pushlstring(L, buf_text(&input), input.len);
    lua_pushvalue(L, -1);
    lua_setfield(L, 1, "stdin");
    return 1;
}

static int call_command(lua_State *L)
{
    static const luaL_Reg fields[] = {
        {"exec", command_exec}, {"write", command_write}, {NULL, NULL}};
    static const luaL_Reg methods[] = {{"__index", command_index}, {NULL, NULL}};
    struct call *call = lua_touserdata(L, 1);

    lua_rawgeti(L, LUA_REGISTRYINDEX, call->hook->value->ref);
    for (int table = 0; table < 2; table++) {
        lua_newtable(L);
        lua_pushlightuserdata(L, call);
        luaL_setfuncs(L, table == 0 ? fields : methods, 1);
    }
    lua_setmetatable(L, -2);
    push_list(L, call->caller->args);
    lua_setfield(L, -2, "args");
    lua_call(L, 1, 1);
    call->status = lua_type(L, -1) == LUA_TNUMBER ? (int)(lua_tointeger(L, -1) & 0xff) : 0;
    return 0;
}

/* Where the relative paths of ctx.exists and ctx.read start, as they did while the file loaded. */
static const char *layer_dir(const struct spec *spec, enum layer layer)
{
    return layer == L_GLOBAL || layer == L_PROJECTS ? spec->host.tree
           : layer <= L_TOOL                        ? spec->tool.dir
           : layer == L_PROFILE                     ? spec->tool.profile_dir
                                                    : spec->host.cwd;
}

static int run_function(struct spec *spec, lua_CFunction function, struct call *call,
                        struct err *err)
{
    const struct entry *hook = call->hook;

    spec->layer_dir = layer_dir(spec, hook->layer);
    if (vm_call(hook->value->lua, hook->origin.file, function, call, err) == 0)
        return 0;
    err->message = fmt("%s: %s", entry_name(hook), err->message);
    return err->origin.line ? -1 : with_origin(err, hook->origin);
}

static int call_finally(lua_State *L)
{
    const struct call *call = lua_touserdata(L, 1);

    lua_rawgeti(L, LUA_REGISTRYINDEX, call->hook->value->ref);
    lua_call(L, 0, 0);
    return 0;
}

/* What a function assigns is credited to the layer that defined it. */
void hooks_run_finally(struct spec *spec)
{
    FOR_EACH_TEXT (key, spec_keys(spec, S_FINALLY)) {
        const struct entry *hook = spec_entry(spec, S_FINALLY, key);
        struct err err;

        if (!hook || spec->error_count > 0)
            continue;
        struct vm *vm = hook->value->lua;
        spec->layer = hook->layer;
        vm->is_loading = true;
        if (run_function(spec, call_finally, &(struct call){.hook = hook}, &err) < 0)
            spec_problem(spec, &err, false);
        vm->is_loading = false;
    }
    spec->layer = L_COMMAND_LINE;
    spec->layer_dir = spec->host.cwd;
}

int hooks_run_pre(struct spec *spec, struct err *err)
{
    FOR_EACH_VALUE (hook, spec, S_HOST_PRE)
        if (run_function(spec, call_hook, &(struct call){.hook = hook, .status = -1}, err) < 0)
            return -1;
    return 0;
}

/* Runs the host_post hooks. A failure only warns, so that the tool's exit status stands. */
void hooks_run_post(struct spec *spec, int status)
{
    struct err err;

    FOR_EACH_TEXT (key, spec_keys_in_running_order(spec, S_HOST_POST))
        if (run_function(
                spec, call_hook,
                &(struct call){.hook = spec_entry(spec, S_HOST_POST, key), .status = status},
                &err) < 0)
            report_warning(&err);
}

/* Runs all of host_events. It fails if one did, with the last error. */
int hooks_run_event(struct spec *spec, const struct host_event *event, struct err *err)
{
    int result = 0;

    FOR_EACH_VALUE (hook, spec, S_HOST_EVENTS)
        result |= run_function(
            spec, call_hook, &(struct call){.hook = hook, .status = event->status, .event = event},
            err);
    return result;
}

/* Runs a host command and returns its exit status. Errors go to the calling program. */
int hooks_run_command(struct spec *spec, const struct entry *command, struct caller *caller)
{
    struct call call = {.hook = command, .caller = caller};
    struct err err;

    if (run_function(spec, call_command, &call, &err) == 0)
        return call.status;
    const char *message = fmt("dbox: error: %s: %s\n", origin_text(err.origin), err.message);
    caller->write(STDERR_FILENO, message, strlen(message));
    return call.status > 0 ? call.status : 1;
}
