/* Resolves a tool's layers into a spec, starting Lua only for the layers that are Lua. */
#pragma once

#include "config/config.h"

/* resolve.c, layers.c */
struct invocation {
    enum mode mode;
    struct list args;
    bool tty;
    struct list overrides; /* in order, each after its flag's letter: e, m, or s for --set */
    bool skip_project;
};
struct spec *resolve(const struct host *host, const struct tool *tool,
                     const struct invocation *invocation);
void resolve_forget(void);

/* vm.c */
void scripts_release(struct spec *spec);

/* hooks.c */
int hooks_run_pre(struct spec *spec, struct err *err);
void hooks_run_post(struct spec *spec, int status);
