/*
 * Loads a library at its first use. libcurl and libarchive bring some 45 others, and loading them
 * all takes longer than the whole of a completion does.
 */
#include "base/base.h"

#include <dlfcn.h>

/* Exits if the library is missing, as the dynamic loader would have done at the start. */
void *lazy_function(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY), *function = handle ? dlsym(handle, name) : NULL;

    if (!function) {
        fprintf(stderr, "dbox: error: %s\n  install %s, which dbox needs\n", dlerror(), library);
        exit(EXIT_DBOX);
    }
    return function;
}
