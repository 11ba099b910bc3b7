/* Between the REPL's loop and what it offers to Lua. */
#pragma once

#include "cli/cli.h"
#include "script/vm.h"

/* natives.c */
void natives_open(lua_State *L, struct command *command);
