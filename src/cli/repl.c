/* --repl: reads, evaluates and prints. What it offers is in lua/dbox/repl.lua. */
#include "cli/cli.h"
#include "script/vm.h"

#include <editline/readline.h>
#include <locale.h>
#include <wchar.h>

#define HELPERS "dbox.repl"
#define CHUNK_NAME "repl"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { HISTORY_LINES = 1000 };

static struct vm *vm;
static const char *history; /* NULL unless there is a terminal */
static int lines_read;
static volatile sig_atomic_t interrupted;

static void on_interrupt(int number)
{
    (void)number;
    interrupted = 1;
    vm_stop_soon();
}

/* Raises at every instruction once interrupted, so that a loop around pcall ends too. */
static void on_instructions(lua_State *L, lua_Debug *where)
{
    (void)where;
    lua_sethook(L, on_instructions, LUA_MASKCOUNT, interrupted ? 1 : 1000);
    if (interrupted) {
        lua_pushliteral(L, "interrupted");
        lua_error(L);
    }
}

static void push_helper(lua_State *L, const char *name)
{
    lua_getfield(L, LUA_REGISTRYINDEX, HELPERS);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
}

struct completion {
    const char *word;
    struct list found;
};

static int find_completions(lua_State *L)
{
    struct completion *completion = lua_touserdata(L, 1);

    push_helper(L, "complete");
    lua_pushstring(L, completion->word);
    lua_pushlstring(L, rl_line_buffer, (size_t)rl_point);
    lua_call(L, 2, 1);
    convert_argv(L, -1, &completion->found, &(struct err){0});
    return 0;
}

static char *next_completion(const char *word, int state)
{
    static struct completion completion;
    static size_t next;

    if (state == 0) {
        completion = (struct completion){.word = word};
        next = 0;
        vm_call(vm, CHUNK_NAME, find_completions, &completion, &(struct err){0});
    }
    rl_completion_append_character = '\0';
    return next < completion.found.len ? strdup(completion.found.at[next++]) : NULL;
}

static char **complete(const char *word, int start, int end)
{
    (void)start, (void)end;
    rl_attempted_completion_over = 1;
    return rl_completion_matches(word, next_completion);
}

/*
 * libedit keeps reading after Ctrl-C. Feed it a newline, so that it returns the line for take_input
 * to drop.
 */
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

    if (history) {
        line = readline(prompt);
    } else if (getline(&line, &size, stdin) < 0) {
        free(line);
        return NULL;
    }
    const char *copy = line ? text_before(line, "\r\n") : NULL;
    free(line);
    if (copy && starts_with(copy, BYTE_ORDER_MARK))
        copy += strlen(BYTE_ORDER_MARK);
    if (history && copy && *copy && !interrupted) {
        add_history(copy);
        write_history(history); /* now, since a closed window gives no other chance */
    }
    lines_read++;
    return copy;
}

/* What has been typed of one expression or statement. */
struct input {
    struct buf text;
    int lines_before;
    bool is_incomplete;
};

/* Pads the chunk with newlines, so that Lua's line numbers count from the start of the REPL. */
static bool compile(lua_State *L, const char *prefix, struct input *input)
{
    luaL_Buffer chunk;
    size_t len = (size_t)input->lines_before;

    memset(luaL_buffinitsize(L, &chunk, len), '\n', len);
    luaL_addsize(&chunk, len);
    luaL_addstring(&chunk, prefix);
    luaL_addstring(&chunk, input->text.data);
    luaL_pushresult(&chunk);
    const char *text = lua_tolstring(L, -1, &len);
    if (luaL_loadbufferx(L, text, len, "=" CHUNK_NAME, "t") == LUA_OK)
        return true;
    input->is_incomplete |= ends_with(lua_tostring(L, -1), "<eof>");
    return false;
}

/* Raises the syntax error. If the user typed `why env.A`, as in a shell, suggests the quotes. */
static int refuse_syntax(lua_State *L, const char *text)
{
    struct list words = list_split(text, " \t\n");

    if (words.len == 2 && list_has(LIST("use", "why", "diff", "help"), words.at[0]))
        lua_pushfstring(L, "%s\na name goes in quotes: %s %s", lua_tostring(L, -1), words.at[0],
                        lua_quoted(words.at[1]));
    return lua_error(L);
}

/* As an expression if it is one, else as statements. */
static int evaluate(lua_State *L)
{
    struct input *input = lua_touserdata(L, 1);

    if (!compile(L, NO_TAIL_CALLS "return ", input) && !compile(L, NO_TAIL_CALLS, input))
        return refuse_syntax(L, input->text.data);
    input->is_incomplete = false;
    if (history && starts_with(input->text.data, "local "))
        note("a local ends with its input; leave `local` out to keep the name");
    push_helper(L, "evaluate");
    lua_insert(L, -2);
    lua_call(L, 1, 0);
    return 0;
}

/* Reads and evaluates one input. Returns 1, 0 after the last, or -1 for its error. */
static int take_input(struct err *err)
{
    const char *prompt = fmt("%s> ", vm->spec ? tool_word(&vm->spec->tool) : "dbox");
    struct input input = {.lines_before = lines_read};

    interrupted = 0;
    for (const char *line; (line = read_line(input.text.len ? ">> " : prompt));) {
        if (interrupted)
            return 1;
        buf_fmt(&input.text, "%s\n", line);
        input.is_incomplete = false;
        if (vm_call(vm, CHUNK_NAME, evaluate, &input, err) == 0)
            return 1;
        if (!input.is_incomplete)
            return -1;
    }
    return input.is_incomplete ? -1 : 0;
}

static int open_repl(lua_State *L)
{
    struct command *command = lua_touserdata(L, 1);
    const struct host *host = &command->host;

    luaL_openlibs(L);
    lua_getglobal(L, "package");
    set_text(
        L, "path",
        fmt("%s/lua/?.lua;%s/lua/?.lua;%s/lua/?/init.lua", host->share, host->tree, host->tree));
    set_text(L, "cpath", ""); /* the default would load C modules from the current directory */
    if (luaL_dofile(L, path_join(host->share, "lua/dbox/repl.lua")))
        return lua_error(L);
    natives_open(L, command);
    lua_call(L, 1, 1);
    lua_setfield(L, LUA_REGISTRYINDEX, HELPERS);
    return 0;
}

static int start_lua(struct command *command, struct spec *spec, struct err *err)
{
    if (vm)
        vm_free(vm);
    interrupted = 0;
    vm = vm_new(spec, VM_REPL);
    vm->is_loading = true;
    lua_sethook(vm->L, on_instructions, LUA_MASKCOUNT, 1000);
    return vm_call(vm, CHUNK_NAME, open_repl, command, err);
}

static void start_editing(const char *state)
{
    history = path_join(state, "repl-history");
    dir_make(state, 0700, &(struct err){0});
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
    struct spec *spec = NULL;
    bool has_failed = false;

    if ((command->word && load_word(command, &spec, err) < 0) || start_lua(command, spec, err) < 0)
        return -1;
    if (tty_present())
        start_editing(command->host.state);
    setvbuf(stdout, NULL, _IOLBF, 0); /* results and errors stay in order */
    for (int result; (result = take_input(err)) != 0 && !ferror(stdout);) {
        if (history && interrupted && result < 0)
            puts(""); /* after the terminal's ^C */
        if (vm->is_dead)
            err->hint = "Lua starts afresh: variables are gone, and settings stay as they were";
        if (result < 0)
            report_error(err);
        has_failed |= result < 0;
        if (vm->is_dead && start_lua(command, vm->spec, err) < 0)
            return -1;
    }
    if (history)
        puts("");
    return has_failed && !history ? EXIT_DBOX : 0; /* piped input reports errors by status */
}
