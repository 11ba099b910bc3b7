/* Copies dbox-inside and its scripts into a slot's sandbox, which the container sees read-only. */
#include "run/run.h"

#include <sys/stat.h>

/* It is for the engine's processor, so it runs natively even in an image that is emulated. */
int inside_find(const struct host *host, const struct engine *engine, const char **path,
                struct err *err)
{
    const char *name = fmt("inside/dbox-inside-%s", engine->can.processor);

    *path = path_join(host->share, name);
    if (!path_is_file(*path)) /* then this may be a checkout */
        *path = fmt("%s/build/%s", host->share, name);
    if (path_is_file(*path))
        return 0;
    err_set(err, "there is no %s/%s, for the engine's processor", host->share, name);
    return with_hint(err,
                     "in dbox's sources, run `make build/%s` and install again; for another "
                     "processor than this machine's, that needs zig or a cross gcc",
                     name);
}

static int stage_file(const char *from, const struct slot *slot, const char *name, struct err *err)
{
    const char *to = path_join(slot->sandbox, name);

    if (file_copy(from, to, 0755) < 0 || chmod(to, 0755) < 0)
        return fail_errno(err, "cannot copy %s to %s", from, to);
    return 0;
}

/* Copies, not mounts: a service must outlive an upgrade, and the engine may not see the prefix. */
int stage_inside(const struct run *run, struct err *err)
{
    const struct host *host = &run->spec->host;
    const char *inside;

    if (inside_find(host, &run->engine, &inside, err) < 0 ||
        stage_file(inside, &run->slot, "dbox-inside", err) < 0 ||
        stage_file(path_join(host->share, "exec.sh"), &run->slot, "entrypoint", err) < 0)
        return -1;
    FOR_EACH_TEXT (name, LIST("shellrc", "forward", "tmux"))
        if (stage_file(fmt("%s/sandbox/%s", host->share, name), &run->slot, name, err) < 0)
            return -1;
    return 0;
}
