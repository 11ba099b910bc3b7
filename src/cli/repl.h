/* What the REPL's loop needs from natives.c, which has the C functions that its Lua calls. */
#pragma once

#include "cli/cli.h"
#include "script/vm.h"

/* natives.c */
void natives_open(lua_State *L, struct command *command);
