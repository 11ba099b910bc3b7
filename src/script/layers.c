/* Reads one layer. Whatever is wrong with it ends up in spec->problems. */
#include "script/vm.h"

/*
 * The last file that ran into a limit, kept outside the arena. A listing resolves every tool, and
 * would otherwise wait for an endless global.lua once for each.
 */
static struct {
    char *file, *message;
    int line;
} runaway;

/* Forgets the file that ran into a limit, so that it is run again. */
void resolve_forget(void)
{
    free(runaway.file);
    free(runaway.message);
    runaway.file = runaway.message = NULL;
}

static int run_chunk(lua_State *L)
{
    const char *text = lua_touserdata(L, 1), *file = vm_of(L)->file;

    library_load(L, text, file);
    lua_call(L, 0, 1);
    if (!lua_isnil(L, -1)) {
        struct err err = advice_on_return(text, file);
        spec_problem(vm_of(L)->spec, &err, false);
    }
    return 0;
}

/* The state for this role, started on first use. */
static struct vm *vm_for(struct spec *spec, enum vm_role role, const char *file, struct err *err)
{
    struct vm *vm = spec->scripts;

    while (vm && vm->role != role)
        vm = vm->next;
    if (vm)
        return vm;
    vm = vm_new(spec, role);
    return vm_call(vm, file, library_open, NULL, err) < 0 ? NULL : vm;
}

static int run_file(struct vm *vm, const char *text, const char *file, struct err *err)
{
    if (streq(file, runaway.file)) {
        vm->is_dead = true;
        err_set(err, "%s", runaway.message);
        return with_origin(err, ((struct origin){file, runaway.line}));
    }
    vm->is_loading = true;
    int result = vm_call(vm, file, run_chunk, (void *)text, err);
    vm->is_loading = false;
    if (vm->is_dead) {
        resolve_forget();
        runaway.file = strdup(file);
        runaway.message = strdup(err->message);
        runaway.line = err->origin.line;
    }
    return result;
}

void layer_run_lua(struct spec *spec, const char *text, const char *file)
{
    struct err err;
    struct vm *vm = vm_for(spec, spec->layer == L_PROJECT ? VM_PROJECT : VM_CONFIG, file, &err);

    if (!vm || (!vm->is_dead && run_file(vm, text, file, &err) < 0))
        spec_problem(spec, &err, false);
}

/* The files are in `dir`; their relative paths start at `base`. */
void layer_read(struct spec *spec, enum layer layer, const char *dir, const char *base)
{
    const char *stem = layer == L_SHIPPED ? "tool" : layer_names[layer];
    const struct list *listed = layer == L_GLOBAL ? spec->host.tree_files : NULL;
    struct list names = listed ? *listed : dir ? dir_names(dir) : (struct list){0};
    struct err err;

    spec->layer = layer;
    spec->layer_dir = base;
    /* Skipping a layer that cannot be read could skip its guards. */
    if (dir && names.len == 0 && access(dir, R_OK) < 0 && errno != ENOENT) {
        err_set_errno(&err, "cannot read %s", dir);
        spec_problem(spec, &err, false);
    }
    FOR_EACH_TEXT (suffix, names.len ? LIST("", ".local") : names) {
        const char *name = fmt("%s%s.lua", stem, suffix), *text;

        flat_read(spec, dir, names, suffix);
        if (!list_has(names, name))
            continue;
        if (file_read_text(path_join(dir, name), &text, &err) < 0)
            spec_problem(spec, &err, false);
        else
            layer_run_lua(spec, text, path_join(dir, name));
    }
}

static int read_override(struct spec *spec, char letter, const char *argument, struct origin origin,
                         struct err *err)
{
    if (letter == 'e') {
        /* NAME alone passes the host's value, and like a secret does so without showing it. */
        char *text = fmt("%s", argument);
        const char *name = strsep(&text, "=");
        struct value value = {.kind = text ? V_PLAIN : V_SECRET_ENV, .text = text ? text : name};

        return spec_set(spec, S_ENV, name, &value, origin, err);
    }
    if (letter == 'o')
        return spec_set_text(spec, S_ENGINE, "", argument, origin, err);
    if (letter != 'p')
        return mapping_read_argument(spec, argument, origin, err);
    if (spec->mode == MODE_COMMAND)
        return spec_set_text(spec, S_FORWARD, argument, "true", origin, err);
    err_set(err, "a port is forwarded only while a command runs");
    return with_hint(err, "a service publishes its own, in its profile: %s",
                     settings[S_PORTS].example);
}

void layer_read_overrides(struct spec *spec, struct list overrides)
{
    spec->layer = L_COMMAND_LINE;
    spec->layer_dir = spec->host.cwd;
    FOR_EACH_TEXT (override, overrides) {
        struct origin origin = {override[0] == 'o' ? "--on" : fmt("-%c", override[0]), 0};
        struct err err;

        if (override[0] == 's')
            layer_run_lua(spec, override + 1, "--set");
        else if (read_override(spec, override[0], override + 1, origin, &err) < 0)
            spec_error(spec, &err, origin);
    }
    spec->is_overridden = spec->last->layer == L_COMMAND_LINE;
}
