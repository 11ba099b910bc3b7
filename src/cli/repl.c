/* --repl: reads, evaluates and prints. What it offers is in lua/dbox/repl.lua. */
#include "cli/repl.h"

#include <editline/readline.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

#define HELPERS "dbox.repl"
#define CHUNK_NAME "repl"

enum { HISTORY_LINES = 1000 };

static struct vm *vm;
static bool is_interactive;
static int lines_read;
static volatile sig_atomic_t interrupted;

static void on_interrupt(int number)
{
    (void)number;
    interrupted = 1;
}

/* Raises at every instruction once interrupted, so that a loop around pcall ends too. */
static void on_instructions(lua_State *L, lua_Debug *where)
{
    (void)where;
    lua_sethook(L, on_instructions, LUA_MASKCOUNT, interrupted ? 1 : 1000);
    if (interrupted)
        luaL_error(L, "interrupted");
}

static void push_helper(lua_State *L, const char *name)
{
    lua_getfield(L, LUA_REGISTRYINDEX, HELPERS);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

static char *next_completion(const char *word, int state)
{
    static struct list found;
    static size_t next;
    lua_State *L = vm->L;
    int top = lua_gettop(L);

    if (state == 0) {
        found = (struct list){0};
        next = 0;
        push_helper(L, "complete");
        lua_pushstring(L, word);
        lua_pushlstring(L, rl_line_buffer, (size_t)rl_point);
        if (lua_pcall(L, 2, 1, 0) == LUA_OK)
            convert_argv(L, -1, &found, &(struct err){0});
        lua_settop(L, top);
    }
    rl_completion_append_character = '\0';
    return next < found.len ? strdup(found.at[next++]) : NULL;
}

static char **complete(const char *word, int start, int end)
{
    (void)start, (void)end;
    rl_attempted_completion_over = 1;
    return rl_completion_matches(word, next_completion);
}

/* libedit would read on after Ctrl-C; a newline makes it hand the line over, to be dropped. */
static int read_key(FILE *input)
{
    mbstate_t state = {0};
    wchar_t key = 0;
    char byte;

    for (size_t used = (size_t)-2; used == (size_t)-2;) {
        ssize_t got = interrupted ? -1 : read(fileno(input), &byte, 1);

        if (interrupted)
            return '\n';
        if (got == 0 || (got < 0 && errno != EINTR))
            return -1;
        if (got > 0 && (used = mbrtowc(&key, &byte, 1, &state)) == (size_t)-1)
            return '?';
    }
    return (int)key;
}

/* NULL at the end of the input. */
static const char *read_line(const char *prompt)
{
    char *line = NULL;
    size_t size = 0;

    if (is_interactive) {
        line = readline(prompt);
    } else if (getline(&line, &size, stdin) < 0) {
        free(line);
        return NULL;
    }
    const char *copy = line ? text_copy(line, strcspn(line, "\r\n")) : NULL;
    free(line);
    if (is_interactive && copy && *copy && !interrupted)
        add_history(copy);
    lines_read++;
    return copy;
}

/* Padded with newlines, so that Lua numbers lines as the session does. */
static int compile(lua_State *L, const char *prefix, const char *text, int first_line)
{
    char *padding = memset(arena_alloc((size_t)first_line + 1), '\n', (size_t)first_line);
    const char *chunk = fmt("%s%s%s", padding, prefix, text);

    return luaL_loadbufferx(L, chunk, strlen(chunk), "=" CHUNK_NAME, "t");
}

static bool is_incomplete(lua_State *L, int status)
{
    return status == LUA_ERRSYNTAX && ends_with(lua_tostring(L, -1), "<eof>");
}

/* Leaves a function or a message on the stack, and returns Lua's status; -1 at the end. */
static int read_chunk(lua_State *L)
{
    const char *prompt = fmt("%s> ", vm->spec ? tool_word(&vm->spec->tool) : "dbox");
    int first_line = lines_read;
    struct buf text = {0};

    for (const char *line; (line = read_line(text.len ? ">> " : prompt));) {
        if (interrupted)
            return luaL_loadstring(L, "");
        buf_fmt(&text, "%s\n", line);
        lua_settop(L, 0);
        int as_expression = compile(L, "return ", text.data, first_line);
        if (as_expression == LUA_OK)
            return LUA_OK;
        bool may_go_on = is_incomplete(L, as_expression);
        int as_statement = compile(L, "", text.data, first_line);
        if (as_statement == LUA_OK || !(may_go_on || is_incomplete(L, as_statement)))
            return as_statement;
    }
    return text.len ? LUA_ERRSYNTAX : -1;
}

static void report(lua_State *L)
{
    char *rest = fmt("%s", lua_isstring(L, -1) ? lua_tostring(L, -1) : "an error that is not text");
    const char *message = strsep(&rest, "\n");

    fflush(stdout);
    report_error(&(struct err){.message = message, .hint = rest});
}

static void converse(lua_State *L)
{
    for (int status; interrupted = 0, lua_settop(L, 0), (status = read_chunk(L)) >= 0;) {
        interrupted = 0;
        if (status == LUA_OK) {
            push_helper(L, "evaluate");
            lua_insert(L, -2);
            status = lua_pcall(L, 1, 0, 0);
        }
        if (status != LUA_OK)
            report(L);
        fflush(stdout);
    }
}

static int open_repl(lua_State *L)
{
    struct command *command = lua_touserdata(L, 1);
    const struct host *host = &command->host;

    luaL_openlibs(L);
    lua_getglobal(L, "package");
    lua_pushstring(
        L, fmt("%s/lua/?.lua;%s/lua/?.lua;%s/lua/?/init.lua", host->share, host->tree, host->tree));
    lua_setfield(L, -2, "path");
    if (luaL_dofile(L, path_join(host->share, "lua/dbox/repl.lua")))
        return lua_error(L);
    natives_open(L, command);
    lua_pushstring(L, command->word);
    lua_call(L, 2, 1);
    lua_setfield(L, LUA_REGISTRYINDEX, HELPERS);
    return 0;
}

static void start_editing(const char *history)
{
    setlocale(LC_CTYPE, "");
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    rl_readline_name = "dbox";
    rl_getc_function = read_key;
    rl_attempted_completion_function = complete;
    rl_basic_word_break_characters = " \t\n\"'()[]{}=,;#+*/<>";
    using_history();
    stifle_history(HISTORY_LINES);
    read_history(history);
    note("Lua 5.4 over your configs; help() says more, Ctrl-D leaves");
}

int verb_repl(struct command *command, struct err *err)
{
    const char *history = path_join(command->host.state, "repl-history");
    struct spec *spec = NULL;

    if (command->word && load_word(command, &spec, err) < 0)
        return -1;
    vm = vm_new(spec, VM_REPL);
    vm->file = CHUNK_NAME;
    vm->is_loading = true;
    lua_sethook(vm->L, on_instructions, LUA_MASKCOUNT, 1000);
    lua_pushcfunction(vm->L, open_repl);
    lua_pushlightuserdata(vm->L, command);
    if (lua_pcall(vm->L, 1, 0, 0) != LUA_OK)
        return fail(err, "cannot start the REPL: %s", lua_tostring(vm->L, -1));

    if ((is_interactive = tty_present()))
        start_editing(history);
    converse(vm->L);
    if (is_interactive) {
        puts("");
        if (dir_make(command->host.state, 0700, err) == 0)
            write_history(history);
    }
    return 0;
}
