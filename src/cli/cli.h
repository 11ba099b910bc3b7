/*
 * The command line. A verb is an action such as --ps, and has one function, which returns an exit
 * status, or -1 with err set.
 */
#pragma once

#include "script/script.h"
#include "service/service.h"
#include "term/term.h"

/* Flags that change what a verb does. */
enum modifier {
    M_YES = 1,
    M_JSON = 2,
    M_FOLLOW = 4,
    M_OVERRIDE = 8,
    M_SERVICE = 16,
    M_BACKGROUND = 32,
    M_WORKSPACE = 64,
    M_FORCE = 128,
    M_ENGINE = 256,
    M_BRANCH = 512
};
/* What follows a verb. The order matters: from RUN on, a word is required. */
enum operand {
    NO_TOOL,
    MAYBE_TOOL,
    MAYBE_RUN,
    RUN_AND_ARGS,
    RUNS,
    DIFF_WORDS,
    UNDO_WORDS,
    MAYBE_WORKSPACE,
    RUN,
    HOSTS,
    PACKAGES,
    WORKSPACE,
    TOOL,
    SERVICE_TOOL,
    TOOL_AND_ARGS,
    NEW_NAME
};

struct command;
typedef int (*verb)(struct command *command, struct err *err);

/* flags.c: a flag is a verb, or a modifier of some verbs. */
struct flag {
    char letter;
    const char *name, *argument;
    verb run;
    enum operand operand;
    unsigned modifiers; /* that a verb takes, or that a modifier is */
    const char *help;
};
extern const struct flag flags[];
const char *flag_spelling(const struct flag *flag);

struct command {
    const struct flag *flag;
    unsigned modifiers;
    const char *program; /* as dbox was called */
    const char *engine, *branch;
    const char *word; /* tool[-profile], or the name of a run or a workspace */
    struct invocation invocation;
    struct host host;
};
int command_parse(struct command *command, struct list args, struct err *err);

/* load.c: from a command line to a checked spec and an open engine. */
int load_report_problems(const struct spec *spec, struct err *err);
int load_overrides(const struct command *command, struct spec **spec, struct err *err);
int load_word(const struct command *command, struct spec **spec, struct err *err);
int load_run(const struct command *command, struct spec **spec, struct engine *engine,
             struct err *err);
int load_engine(const struct command *command, const struct tool *tool, struct engine *engine,
                struct err *err);
struct spec *load_quietly(const struct host *host, const struct tool *tool, enum mode mode);
struct spec *load_service(const struct host *host, const struct tool *tool,
                          const struct service *service);

/* complete.c: `dbox --complete SHELL WORD...`, which calls the parser itself. */
int complete_words(const struct host *host, struct list args);

/* allow.c: returns whether the user approved the project's file, or -1. */
enum manner { UNASKED, ASKED_FOR, IN_A_RUN };
int allow_review(const struct host *host, const char *file, enum manner manner, struct err *err);

/* link.c: links that give a tool its own name on the PATH. */
bool link_names_tool(const struct host *host, const char *program);
struct list link_words(const struct host *host, const char *program, struct list args);
const char *find_on_path(const struct host *host, const char *name);

/* runs.c: finding the run that a word names. */
bool run_is_ours(const struct host *host, const struct run *run);
bool run_is_here(const struct host *host, const struct run *run);
const char *run_short_name(const struct host *host, const struct run *run);
int run_print_log(const struct command *command, struct err *err);
struct list run_names(const struct host *host);
int runs_reconnect_in(const struct host *host, const char *workspace, bool may_abandon,
                      struct err *err);

/* running.c: a change returns 1, 0 if that container has no need of it, or -1. */
typedef int (*container_change)(struct engine *engine, const struct host *host,
                                const struct slot *slot, const char *tool, struct list words,
                                struct err *err);
int running_change(const struct host *host, container_change change, struct list words,
                   const char *outcome);

/* ps.c: lists the runs as --ps --json has them, and marks their workspaces as in use. */
cJSON *runs_described(const struct host *host, cJSON *workspaces);

/* check.c: prints the problems of these tools, and returns the number of errors. */
int check_tools(const struct host *host, struct list names);

/* natives.c: the C functions that the REPL's Lua calls. */
struct lua_State;
void natives_open(struct lua_State *L, struct command *command);

int verb_run(struct command *command, struct err *err);
int verb_shell(struct command *command, struct err *err);
int verb_build(struct command *command, struct err *err);
int verb_update(struct command *command, struct err *err);
int verb_ps(struct command *command, struct err *err);
int verb_attach(struct command *command, struct err *err);
int verb_join(struct command *command, struct err *err);
int verb_wait(struct command *command, struct err *err);
int verb_stop(struct command *command, struct err *err);
int verb_history(struct command *command, struct err *err);
int verb_diff(struct command *command, struct err *err);
int verb_apply(struct command *command, struct err *err);
int verb_drop(struct command *command, struct err *err);
int verb_undo(struct command *command, struct err *err);
int verb_redo(struct command *command, struct err *err);
int verb_up(struct command *command, struct err *err);
int verb_down(struct command *command, struct err *err);
int verb_restart(struct command *command, struct err *err);
int verb_logs(struct command *command, struct err *err);
int verb_list(struct command *command, struct err *err);
int verb_show(struct command *command, struct err *err);
int verb_repl(struct command *command, struct err *err);
int verb_check(struct command *command, struct err *err);
int verb_tools(struct command *command, struct err *err);
int verb_new(struct command *command, struct err *err);
int verb_link(struct command *command, struct err *err);
int verb_allow(struct command *command, struct err *err);
int verb_allow_host(struct command *command, struct err *err);
int verb_install(struct command *command, struct err *err);
int verb_deny(struct command *command, struct err *err);
int verb_doctor(struct command *command, struct err *err);
int verb_prune(struct command *command, struct err *err);
int verb_help(struct command *command, struct err *err);
int verb_version(struct command *command, struct err *err);
