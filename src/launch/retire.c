/*
 * Keeps rebuilt images from piling up. Each use of a tool notes which image of each kind it needs;
 * one that drops out of every note is deleted. Only images that dbox built are ever noted.
 */
#include "launch/launch.h"

#include <unistd.h>

/* A note is the image's id, and on a second line the profile that needs it. */
static const char *noted_id(const char *note)
{
    return text_copy(note, strcspn(note, "\n"));
}

static void retire(const char *state, const char *id)
{
    struct err ignored;

    file_replace(fmt("%s/retired/%s", state, digest_of(LIST(id))), id, &ignored);
}

/* Returns whether this took the place of another image. */
bool retire_note_use(const struct launch *launch, const char *kind, const char *id)
{
    const struct spec *spec = launch->spec;
    const char *state = engine_state_dir(&launch->engine, &spec->host);
    struct list use =
        LIST(kind, spec->tool.profile_dir, spec->mode == MODE_SERVICE ? "service" : "",
             spec->last->layer == L_COMMAND_LINE ? "overridden" : "", spec->project_file);
    const char *path = fmt("%s/images/%s", state, digest_of(use)), *before = file_peek(path);
    struct err ignored;

    if (before && streq(noted_id(before), id))
        return false;
    if (before)
        retire(state, noted_id(before));
    file_replace(path, fmt("%s\n%s", id, spec->tool.profile_dir), &ignored);
    return before != NULL;
}

static struct list ids_in_use(const char *state, bool drop_orphans)
{
    struct list ids = {0};

    FOR_EACH_TEXT (name, dir_names(path_join(state, "images"))) {
        const char *path = fmt("%s/images/%s", state, name), *note = file_peek(path);

        if (!note || !strchr(note, '\n'))
            continue;
        if (drop_orphans && !path_is_dir(strchr(note, '\n') + 1)) {
            retire(state, noted_id(note));
            unlink(path);
        } else {
            list_add(&ids, noted_id(note));
        }
    }
    return ids;
}

/* Returns how many went. With also_orphans, so do those of profiles that no longer exist. */
int retire_images(struct engine *engine, const struct host *host, bool also_orphans)
{
    const char *state = engine_state_dir(engine, host);
    struct list in_use = ids_in_use(state, also_orphans);
    int removed = 0;

    /* A parent can go only after its child, so go round until nothing moves. */
    for (int before = -1; removed != before;) {
        before = removed;
        FOR_EACH_TEXT (name, dir_names(path_join(state, "retired"))) {
            const char *path = fmt("%s/retired/%s", state, name), *id = file_peek(path);

            if (!id || !*id || list_has(in_use, id))
                unlink(path);
            else if (image_remove(engine, id) == 0)
                removed += unlink(path) == 0;
        }
    }
    return removed;
}
