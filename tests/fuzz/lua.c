/* Runs dbox's Lua modules. libFuzzer sees only C, so a hook tells it which of their lines ran. */
#include "fuzz.h"
#include "script/vm.h"

static uint8_t steps[1 << 14] __attribute__((used, section("__libfuzzer_extra_counters")));
static size_t last_line;

/* Counts the step from one line to the next. A module's length tells it from the others. */
static void on_line(lua_State *L, lua_Debug *where)
{
    lua_getinfo(L, "S", where);
    size_t line = where->srclen * 499 + (size_t)where->currentline;

    steps[(last_line * 31 + line) % COUNT(steps)]++;
    last_line = line;
}

void run_config(struct spec *spec, const char *text)
{
    spec->host.share = getcwd(arena_alloc(PATH_MAX), PATH_MAX);
    layer_run_lua(spec, "", "tool.lua");
    last_line = 0;
    lua_sethook(((struct vm *)spec->scripts)->L, on_line, LUA_MASKLINE, 0);
    layer_run_lua(spec, text, "tool.lua");
    hooks_run_finally(spec);
    scripts_release(spec);
    if (spec->problems)
        fprintf(stderr, "%s\n", spec->problems->err.message);
    assert(!spec->problems);
}
