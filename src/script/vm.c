/* A Lua state under limits of memory and processor time, and the one way into it. */
#include "script/vm.h"

#include <setjmp.h>
#include <sys/time.h>

enum { MEMORY_LIMIT = 32 << 20, REPL_MEMORY_LIMIT = 256 << 20 };
enum { TIME_LIMIT_S = 1, TICK_US = 200000, HOOK_INSTRUCTIONS = 100 };
enum escape { OUT_OF_TIME = 1, OUT_OF_MEMORY };

/* Every block is on a list, so that a state can be freed without running any more of it. */
struct allocation {
    struct allocation *previous, *next;
};

static sigjmp_buf *volatile escape; /* of the innermost vm_call: the REPL resolves tools in one */
static volatile sig_atomic_t ticks, allocating;

static void link_allocation(struct vm *vm, struct allocation *block)
{
    *block = (struct allocation){NULL, vm->allocations};
    if (block->next)
        block->next->previous = block;
    vm->allocations = block;
}

static void *reallocate(struct vm *vm, struct allocation *block, size_t size)
{
    if (block) {
        *(block->previous ? &block->previous->next : &vm->allocations) = block->next;
        if (block->next)
            block->next->previous = block->previous;
    }
    if (size == 0) {
        free(block);
        return NULL;
    }
    struct allocation *moved = realloc(block, sizeof(*block) + size);
    if (moved || block)
        link_allocation(vm, moved ? moved : block);
    return moved ? moved + 1 : NULL;
}

static size_t memory_limit(const struct vm *vm)
{
    return vm->role == VM_REPL ? REPL_MEMORY_LIMIT : MEMORY_LIMIT;
}

/* Lua's allocator. It enforces the memory limit, and holds off on_tick while it works. */
static void *allocate(void *user, void *memory, size_t old_size, size_t size)
{
    struct vm *vm = user;
    size_t freed = memory ? old_size : 0;

    if (size > freed && size - freed > memory_limit(vm) - vm->bytes)
        return NULL;
    allocating = 1;
    void *result = reallocate(vm, memory ? (struct allocation *)memory - 1 : NULL, size);
    allocating = 0;
    if (result || size == 0)
        vm->bytes += size - freed;
    return result;
}

/* Stops Lua once its time is up, with a jump, because pcall could swallow an error. */
static void on_instructions(lua_State *L, lua_Debug *where)
{
    (void)L, (void)where;
    if (ticks > 0)
        siglongjmp(*escape, OUT_OF_TIME);
}

/* If the hook has not acted on the first tick, Lua is stuck inside one call: a pattern match. */
static void on_tick(int number)
{
    (void)number;
    if (++ticks > 1 && !allocating && escape)
        siglongjmp(*escape, OUT_OF_TIME);
}

/* Setting up a protected call can itself fail, in a state that is full. */
static int on_panic(lua_State *L)
{
    (void)L;
    siglongjmp(*escape, OUT_OF_MEMORY);
}

/* The first tick comes after this much processor time; none, if it is zero. */
static void start_ticking(struct timeval first)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = first, .it_interval.tv_usec = TICK_US},
              NULL);
}

/* For a signal handler: abandons the running call, unless it ends by itself in a moment. */
void vm_stop_soon(void)
{
    if (escape)
        start_ticking((struct timeval){.tv_usec = TICK_US});
}

struct vm *vm_new(struct spec *spec, enum vm_role role)
{
    struct vm *vm = NEW(struct vm);

    *vm = (struct vm){.role = role, .spec = spec};
    if (!(vm->L = lua_newstate(allocate, vm)))
        abort();
    lua_atpanic(vm->L, on_panic);
    if (role != VM_REPL) {
        lua_sethook(vm->L, on_instructions, LUA_MASKCOUNT, HOOK_INSTRUCTIONS);
        vm->next = spec->scripts;
        spec->scripts = vm;
    }
    return vm;
}

void vm_free(struct vm *vm)
{
    for (struct allocation *block; (block = vm->allocations); free(block))
        vm->allocations = block->next;
}

void scripts_release(struct spec *spec)
{
    for (struct vm *vm = spec->scripts; vm; vm = vm->next)
        vm_free(vm);
    spec->scripts = NULL;
}

/* Every call from Lua into dbox starts here, so the limits also hold for the work done in C. */
struct vm *vm_of(lua_State *L)
{
    void *user;

    lua_getallocf(L, &user);
    struct vm *vm = user;
    if (vm->role == VM_REPL || vm->is_dead)
        return vm;
    if (arena_spent() - vm->arena_at_entry > MEMORY_LIMIT)
        siglongjmp(*escape, OUT_OF_MEMORY);
    on_instructions(L, NULL);
    return vm;
}

/* The line of the config file that is running, however deep in a helper it is. */
struct origin vm_origin(lua_State *L)
{
    const struct vm *vm = vm_of(L);
    lua_Debug frame;

    for (int level = 0; level < 200 && lua_getstack(L, level, &frame); level++)
        if (lua_getinfo(L, "Sl", &frame) && streq(frame.source + 1, vm->file))
            return (struct origin){vm->file, frame.currentline};
    return (struct origin){vm->file, 0};
}

/* Raises `err` as a Lua error, with its hint as the second line. */
int vm_raise(lua_State *L, const struct err *err)
{
    const char *where = err->origin.file && err->origin.file != vm_of(L)->file
                            ? fmt("%s: ", origin_text(err->origin))
                            : "";

    /* A line of a module helps whoever wrote it; a line of the REPL's own commands does not. */
    luaL_where(L, vm_of(L)->role == VM_REPL ? 0 : 1);
    lua_pushfstring(L, "%s%s%s%s", where, err->message, err->hint ? "\n" : "",
                    err->hint ? err->hint : "");
    lua_concat(L, 2);
    return lua_error(L);
}

/* The spec that Lua's settings belong to. The REPL may have none. */
struct spec *vm_spec(lua_State *L)
{
    struct spec *spec = vm_of(L)->spec;

    if (!spec)
        vm_raise(L, &(struct err){.message = "no tool is in use",
                                  .hint = "choose one with use \"NAME\"; tools() lists them"});
    return spec;
}

/*
 * Call before a project's file makes the host read a path. Searching a large project for its masks
 * is dbox's work, so the script's limits of time and memory pause meanwhile.
 */
int vm_find_masked(lua_State *L, struct err *err)
{
    struct vm *vm = vm_of(L);
    size_t spent = arena_spent();
    struct itimerval left;

    /* A search that failed is repeated at the script's cost, or a loop could go on for ever. */
    if (vm->role != VM_PROJECT || vm->spec->masked || vm->is_search_failed)
        return 0;
    setitimer(ITIMER_PROF, &(struct itimerval){0}, &left);
    int result = project_find_masked(vm->spec, err);
    setitimer(ITIMER_PROF, &left, NULL);
    vm->arena_at_entry += arena_spent() - spent;
    vm->is_search_failed = result < 0;
    return result;
}

/* Lua writes "file:line: " before a message. Returns the first of those colons, or NULL. */
const char *find_position(const char *message)
{
    for (const char *colon = message; (colon = strchr(colon, ':')); colon++) {
        size_t digits = strspn(colon + 1, "0123456789");

        if (digits > 0 && colon[1 + digits] == ':')
            return colon;
    }
    return NULL;
}

/* Moves a position in the origin's file, whose name Lua may have cut short, into the origin. */
static const char *take_position(const char *message, struct origin *origin)
{
    const char *start = message + (starts_with(message, "...") ? 3 : 0);
    const char *colon = find_position(start);
    char *rest;

    if (!colon || !ends_with(origin->file, text_copy(start, (size_t)(colon - start))))
        return message;
    origin->line = (int)strtol(colon + 1, &rest, 10);
    return text_trim(rest + 1);
}

/* The message handler of lua_pcall: turns Lua's error into a struct err. */
static int on_error(lua_State *L)
{
    struct err *err = lua_touserdata(L, lua_upvalueindex(1));
    struct origin origin = vm_origin(L);
    char *rest = fmt("%s", take_position(fmt("%.4000s", luaL_tolstring(L, 1, NULL)), &origin));

    err->message = strsep(&rest, "\n");
    err->hint = rest;
    err->origin = origin;
    return 1;
}

static int past_limit(struct vm *vm, enum escape reason, struct err *err)
{
    vm->is_dead = true;
    if (reason == OUT_OF_MEMORY)
        err_set(err, "Lua ran past its limit of %zu MiB of memory", memory_limit(vm) >> 20);
    else if (vm->role == VM_REPL)
        err_set(err, "interrupted");
    else
        err_set(err, "Lua ran past its limit of %d s of processor time", TIME_LIMIT_S);
    err->hint = "look for an endless loop, a runaway pattern or data that keeps growing";
    return with_origin(err, vm_origin(vm->L));
}

static int protected_call(struct vm *vm, lua_CFunction function, void *data, struct err *err)
{
    lua_State *L = vm->L;

    lua_settop(L, 0);
    lua_pushlightuserdata(L, err);
    lua_pushcclosure(L, on_error, 1);
    lua_pushcfunction(L, function);
    lua_pushlightuserdata(L, data);
    *err = (struct err){.message = "Lua failed while reporting an error", .origin.file = vm->file};
    int status = lua_pcall(L, 1, 0, 1);
    if (status == LUA_ERRMEM)
        return past_limit(vm, OUT_OF_MEMORY, err);
    return status == LUA_OK ? 0 : -1;
}

/* Calls the function with the timer running, and catches the jump when a limit is hit. */
static int limited_call(struct vm *vm, lua_CFunction function, void *data, struct err *err)
{
    sigjmp_buf here;

    switch (sigsetjmp(here, 1)) {
    case 0:
        break;
    case OUT_OF_TIME:
        escape = NULL;
        return past_limit(vm, OUT_OF_TIME, err);
    default:
        escape = NULL;
        return past_limit(vm, OUT_OF_MEMORY, err);
    }
    escape = &here;
    start_ticking((struct timeval){.tv_sec = vm->role == VM_REPL ? 0 : TIME_LIMIT_S});
    int result = protected_call(vm, function, data, err);
    escape = NULL;
    return result;
}

/* Runs function(data) in Lua, on behalf of `file`. */
int vm_call(struct vm *vm, const char *file, lua_CFunction function, void *data, struct err *err)
{
    sigjmp_buf *outer = escape;

    if (vm->is_dead)
        return fail(err, "Lua was stopped by an earlier error");
    vm->file = file;
    vm->arena_at_entry = arena_spent();
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART}, NULL);
    int result = limited_call(vm, function, data, err);
    start_ticking((struct timeval){0});
    ticks = 0;
    escape = outer;
    return result;
}
