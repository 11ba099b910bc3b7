/* Resolves a tool's layers into a spec, starting Lua only for the layers that are Lua. */
#pragma once

#include "config/config.h"

/* resolve.c, layers.c: read the layers in order. Errors become problems of the spec. */
struct invocation {
    enum mode mode;
    struct list args;
    bool tty;
    const char *workspace; /* of -w, or NULL */
    struct list overrides; /* in order, each after its flag's letter: e, m, p, o or s for --set */
    const char *label;     /* of a devcontainer's image, or NULL for the one that was last seen */
    bool skip_project, is_companion;
};
struct spec *resolve(const struct host *host, const struct tool *tool,
                     const struct invocation *invocation);
struct spec *resolve_word(const struct host *host, const char *word,
                          const struct invocation *invocation, struct err *err);
struct spec *resolve_overrides(const struct host *host, const struct tool *tool,
                               const struct invocation *invocation);
struct spec *resolve_with_label(const struct spec *spec, const char *label);
void resolve_forget(void);

/* vm.c: frees a spec's Lua states. Its hooks cannot run after that. */
void scripts_release(struct spec *spec);

/* hooks.c: runs the Lua functions of host_pre, host_post, host_events and host_commands. */
int hooks_run_pre(struct spec *spec, struct err *err);
void hooks_run_post(struct spec *spec, int status);

/* What a function of host_events is told. A text may be NULL, and the status -1. */
struct host_event {
    const char *kind, *run, *workspace, *text;
    bool is_kept;
    int status;
};

int hooks_run_event(struct spec *spec, const struct host_event *event, struct err *err);

/* The program in the container that has called a host command. */
struct caller {
    struct list args;
    int (*read)(struct buf *input, struct err *err);
    void (*write)(int fd, const char *data, size_t len);
    int (*exec)(struct list argv, struct buf input, struct err *err);
};

int hooks_run_command(struct spec *spec, const struct entry *command, struct caller *caller);

/* append.c: adds to projects.local.lua a line for each statement, for this project alone. */
int projects_append(const struct host *host, struct list statements, struct err *err);
