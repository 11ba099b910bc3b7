/*
 * Adds what a build step installs to a container that is running. The step runs in a build on that
 * container's image, and the engine copies the new files over. So no root process starts beside
 * the tool.
 */
#include "image/recipe.h"

static int copy_additions(struct engine *engine, const struct spec *spec, const char *image,
                          const char *container, struct err *err)
{
    const char *source = fmt("dbox.%s.addition", random_hex());
    cJSON *request = cJSON_CreateObject(), *labels = cJSON_AddObjectToObject(request, "Labels");
    int result = 0;

    /* It is never started. If dbox is killed, --prune finds it by its labels. */
    json_set_text(request, "Image", image);
    json_set_list(request, "Entrypoint", LIST("true"));
    json_set_text(labels, "dbox.role", "addition");
    json_set_text(labels, "dbox.home", path_real(spec->host.tree));
    if (container_create(engine, source, request, err) < 0)
        return -1;
    progress("copying the new files");
    FOR_EACH_TEXT (folder, list_split(ADDITION_FOLDERS, " "))
        if (result == 0)
            result =
                container_copy(engine, source, path_join(ADDITION_DIR, folder), container, err);
    progress_end();
    container_remove(engine, source, &(struct err){0});
    return result;
}

/* Returns 1, 0 if the container has ended, or -1. */
int image_add_to_container(struct engine *engine, const struct spec *spec, const struct entry *step,
                           const char *container, struct err *err)
{
    struct list mounted = {0};
    struct recipe recipe;
    const char *image;
    cJSON *info, *mount;

    if (engine->cluster)
        return fail(err, "a cluster cannot add files to a running Pod");
    int found = container_inspect(engine, container, &info, err);
    if (found <= 0)
        return found;
    cJSON_ArrayForEach (mount, json_at(info, "Mounts")) {
        const char *target = json_text(mount, "Destination");

        if (list_has(list_split(ADDITION_FOLDERS, " "), text_before(target + 1, "/")))
            list_add(&mounted, target);
    }
    list_sort_unique(&mounted);
    if (recipe_for_addition(&recipe, spec, json_text(info, "Image"), step, mounted, err) < 0 ||
        image_for_a_moment(engine, spec, &recipe, &image, err) < 0)
        return -1;
    if (copy_additions(engine, spec, image, container, err) == 0)
        return 1;
    /* The run may have ended meanwhile. */
    found = container_inspect(engine, container, &info, &(struct err){0});
    return found == 0 || (found > 0 && !cJSON_IsTrue(json_at(info, "State/Running"))) ? 0 : -1;
}
