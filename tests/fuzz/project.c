/*
 * A project's files, as dbox.dependencies() reads them. A run can write any of them, so none may
 * stop the next run, or have more mounted than scratch folders in the project and for the caches.
 */
#include "fuzz.h"

void check_input(const char *data, size_t len)
{
    struct spec *spec = sample_spec(MODE_COMMAND);
    const char *root = spec->host.cwd = spec->host.repo = folder_fresh();

    FOR_EACH_TEXT (name, LIST("XDG_DATA_HOME", "PNPM_HOME", "YARN_GLOBAL_FOLDER"))
        unsetenv(name);
    folder_fill(root, data, len);
    run_config(spec, "mounts[ctx.repo] = dir(ctx.repo); require('dbox').dependencies()");
    FOR_EACH_VALUE (entry, spec, S_MOUNTS) {
        if (streq(entry->key, root))
            continue;
        assert(entry->value->kind == V_SCRATCH && streq(entry->key, path_clean(entry->key)));
        assert(path_below(root, entry->key) ||
               text_matches("*/.local/share/pnpm/store */.yarn/berry", entry->key, 0));
    }
}
