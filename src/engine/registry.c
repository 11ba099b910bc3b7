/* Gets images from the engine that has built them to the registry that a cluster pulls from. */
#include "engine/cluster.h"

static const char *note_path(const struct engine *engine, const char *subject)
{
    return fmt("%s/pushed/%s", engine->state_dir, digest_of(LIST(subject)));
}

/* Sets and remembers the cluster's registry; NULL reuses the last. Returns whether it has one. */
bool registry_choose(struct engine *engine, const char *registry)
{
    const char *path = note_path(engine, engine->name);

    engine->cluster->registry = registry ? registry : file_peek(path);
    if (registry && !streq(file_peek(path), registry))
        file_replace(path, registry, &(struct err){0});
    return engine->cluster->registry;
}

static int push(struct engine *engine, const char *id, const char *name, struct err *err)
{
    int result = image_push(engine, id, name, err);

    progress_end();
    if (result == 0)
        return file_replace(note_path(engine, name), name, err);
    err->message = fmt("cannot push %s: %s", name, err->message);
    return with_hint(err, "check `registry`, and log in with `docker login`");
}

/* The tag is the image's id, so a name never changes its meaning and a node may cache it. */
int registry_publish(struct engine *engine, const char *id, const char **name, struct err *err)
{
    const char *dir = path_parent(note_path(engine, ""));

    if (!registry_choose(engine, engine->cluster->registry))
        return fail(err, "dbox has no `registry` for %s; run a tool there first", engine->name);
    *name =
        fmt("%s/dbox:%s", engine->cluster->registry, strchr(id, ':') ? strchr(id, ':') + 1 : id);
    if (dir_make(dir, 0700, err) < 0)
        return -1;
    int lock = file_lock_unless_interrupted(dir);
    int result = path_exists(note_path(engine, *name)) ? 0 : push(engine, id, *name, err);
    close(lock);
    return result;
}

/* Forgets that an image was pushed, so that the next run pushes it again. */
void registry_forget(const struct engine *engine, const char *name)
{
    unlink(note_path(engine, name));
}
