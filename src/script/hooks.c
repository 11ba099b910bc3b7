/* Host hooks: the one place where a config's Lua can act on the machine. */
#include "script/vm.h"
#include "term/term.h"

struct call {
    const struct entry *hook;
    int status; /* -1 before the run */
};

/* A program that fails is an error, so that a host_pre stops the run. */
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
    lua_call(L, 1, 0);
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

static int run_hook(struct spec *spec, const struct entry *hook, int status, struct err *err)
{
    spec->layer_dir = layer_dir(spec, hook->layer);
    if (vm_call(hook->value->lua, hook->origin.file, call_hook, &(struct call){hook, status},
                err) == 0)
        return 0;
    err->message = fmt("%s: %s", entry_name(hook), err->message);
    return err->origin.line ? -1 : with_origin(err, hook->origin);
}

int hooks_run_pre(struct spec *spec, struct err *err)
{
    FOR_EACH_VALUE (hook, spec, S_HOST_PRE)
        if (run_hook(spec, hook, -1, err) < 0)
            return -1;
    return 0;
}

/* A failure only warns: the status is the tool's. */
void hooks_run_post(struct spec *spec, int status)
{
    struct err err;

    FOR_EACH_TEXT (key, spec_keys_in_running_order(spec, S_HOST_POST))
        if (run_hook(spec, spec_entry(spec, S_HOST_POST, key), status, &err) < 0)
            report_warning(&err);
}
