/*
 * Keeps rebuilt images from piling up. Each use of a tool notes which images it needs; one that
 * drops out of every note is deleted. Only images that dbox built are ever noted.
 */
#include "image/recipe.h"

/* A note is a line of image ids, then the paths that it is for, one a line. */
static struct list noted_ids(const char *note)
{
    return list_split(text_before(note, "\n"), " ");
}

/* Whether a profile or project file that the note is for has been deleted. */
static bool is_orphan(const char *note)
{
    FOR_EACH_TEXT (path, list_split(note + strcspn(note, "\n"), "\n"))
        if (!path_exists(path))
            return true;
    return false;
}

static void mark_outdated(const char *state, const char *note)
{
    FOR_EACH_TEXT (id, noted_ids(note))
        file_replace(fmt("%s/retired/%s", state, digest_of(LIST(id))), id, &(struct err){0});
}

/* What makes the image one project's own, or NULL. Other projects then do not outdate it. */
static const char *project_of(const struct spec *spec)
{
    if (spec->project_file || spec->devcontainer)
        return spec->project_file ? spec->project_file : spec->devcontainer->file;
    FOR_EACH_ENTRY (entry, spec)
        if (entry->layer == L_PROJECTS && (entry->setting == S_BUILD || entry->setting == S_IMAGE ||
                                           entry->setting == S_DOCKERFILE))
            return path_real(spec->host.repo);
    return NULL;
}

/*
 * Records that a tool uses the images in `id`, a list separated by spaces that may be empty.
 * Returns whether they replaced others.
 */
bool collect_note_use(const struct engine *engine, const struct spec *spec, const char *kind,
                      const char *id)
{
    const char *state = engine->state_dir, *owner = spec->tool.profile_dir;
    const char *file = project_of(spec);
    struct list use = LIST(kind, owner, spec->mode == MODE_SERVICE ? "service" : "",
                           spec->is_overridden ? "overridden" : "", file);
    const char *path = fmt("%s/images/%s", state, digest_of(use)), *before = file_peek(path);

    /* --build can run before the profile exists, so record its nearest existing parent. */
    owner = path_existing(owner);
    const char *note = list_join(LIST(id, owner, file), "\n");
    if (streq(before, note))
        return false;
    if (before)
        mark_outdated(state, before);
    if (*id)
        file_replace(path, note, &(struct err){0});
    else
        unlink(path);
    return before != NULL;
}

/* Records the image that devcontainer.json's commands made, for as long as `files` exists. */
void collect_note_created(struct engine *engine, const struct spec *spec, const char *files,
                          const char *id)
{
    struct spec *there = memcpy(NEW(struct spec), spec, sizeof(*spec));

    there->project_file = files;
    if (collect_note_use(engine, there, "created", id))
        collect_images(engine, false);
}

/* An engine that dies in a build step leaves the step's container, which pins its image. */
void collect_note_container(const struct engine *engine, const char *id)
{
    file_replace(fmt("%s/abandoned/%s", engine->state_dir, id), "", &(struct err){0});
}

static struct list ids_in_use(const char *state, bool drop_orphans)
{
    struct list ids = {0};

    FOR_EACH_TEXT (name, dir_names(path_join(state, "images"))) {
        const char *path = fmt("%s/images/%s", state, name), *note = file_peek(path);

        if (note && drop_orphans && is_orphan(note)) {
            mark_outdated(state, note);
            unlink(path);
        } else if (note) {
            list_extend(&ids, noted_ids(note));
        }
    }
    return ids;
}

/* The images that the classic builder made on the way to this one, newest first. */
static struct list steps_before(struct engine *engine, const char *id)
{
    struct list steps = {0};
    cJSON *info;

    for (const char *at = id; *at && image_inspect(engine, at, &info, &(struct err){0}) > 0;
         at = json_text(info, "Parent")) {
        if (at == id)
            continue;
        if (cJSON_GetArraySize(json_at(info, "RepoTags")) > 0 ||
            cJSON_GetArraySize(json_at(info, "RepoDigests")) > 0)
            break;
        list_add(&steps, at);
    }
    return steps;
}

/*
 * Engines remove an image's intermediate images with it. containerd's store removes even those that
 * other images need, and none once one is missing. There dbox removes them one by one, and keeps
 * those in `needed`.
 */
static int remove_with_steps(struct engine *engine, const char *id, const struct list *needed)
{
    struct list steps = needed ? steps_before(engine, id) : (struct list){0};

    if (needed && list_has(*needed, id))
        return -1;
    if (image_remove(engine, id, !needed) < 0)
        return -1;
    FOR_EACH_TEXT (step, steps)
        if (list_has(*needed, step) || image_remove(engine, step, false) < 0)
            break;
    return 0;
}

/* Returns 1 if it was removed, 0 if it is gone or the user has tagged it, and -1 to try later. */
static int remove_own(struct engine *engine, const char *id, const struct list *needed)
{
    cJSON *info;
    int found = image_inspect(engine, id, &info, &(struct err){0});

    if (found <= 0)
        return found;
    struct list tags = json_texts(json_at(info, "RepoTags"));
    FOR_EACH_TEXT (tag, tags)
        if (!image_is_own(tag))
            return 0;
    /* Recipes that differ only in a comment share an image. Its extra tags would block removal. */
    for (size_t i = 1; i < tags.len; i++)
        image_remove(engine, tags.at[i], false);
    return remove_with_steps(engine, json_text(info, "Id"), needed) < 0 ? -1 : 1;
}

/*
 * Removes outdated images, and returns how many. With also_orphans, the images of a deleted profile
 * or project file count as outdated.
 */
int collect_images(struct engine *engine, bool also_orphans)
{
    const char *state = engine->state_dir;
    struct list in_use = ids_in_use(state, also_orphans);
    struct list needed = {0};
    int removed = 0;

    FOR_EACH_TEXT (id, dir_names(path_join(state, "abandoned")))
        if (container_remove(engine, id, &(struct err){0}) >= 0)
            unlink(fmt("%s/abandoned/%s", state, id));
    if (dir_names(path_join(state, "retired")).len == 0 ||
        engine_learn(engine, &(struct err){0}) < 0)
        return 0;
    list_sort_unique(&in_use);
    FOR_EACH_TEXT (id, engine->can.containerd_store ? in_use : (struct list){0})
        list_extend(&needed, steps_before(engine, id));
    /* The engine removes a parent only after its child, so repeat until a pass removes nothing. */
    for (int before = -1; removed != before;) {
        before = removed;
        FOR_EACH_TEXT (name, dir_names(path_join(state, "retired"))) {
            const char *path = fmt("%s/retired/%s", state, name), *id = file_peek(path);
            int result =
                !id || !*id || list_has(in_use, id)
                    ? 0
                    : remove_own(engine, id, engine->can.containerd_store ? &needed : NULL);

            if (result >= 0)
                unlink(path);
            removed += result > 0;
        }
    }
    return removed;
}
