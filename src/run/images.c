/* Finds the image that a tool runs in, which with on_create may be one that a run has made. */
#include "run/run.h"

/* The creation commands also write to the project, so each copy of the project has its own tag. */
static const char *creation_tag(const struct view *view, const char *image, const char *files)
{
    struct list keys = spec_keys_in_running_order(view->spec, S_ON_CREATE);
    struct digest digest = digest_new();
    struct exec_request home = {0};

    if (keys.len == 0 || !image)
        return NULL;
    /* The image keeps the files that dbox writes into the home. */
    inherit_home_files(view, &home.setup.files);
    struct buf inherited = exec_request_bytes(&home);
    digest_bytes(&digest, buf_text(&inherited), inherited.len);
    FOR_EACH_TEXT (key, keys)
        digest_text(&digest, spec_entry(view->spec, S_ON_CREATE, key)->value->text);
    digest_text(&digest, digest_of(LIST(image, path_real(files), path_birth(files))));
    return fmt("dbox-created:%s", digest_short(digest));
}

static bool has_problem(const struct spec *spec, const char *message)
{
    for (const struct problem *problem = spec->problems; problem; problem = problem->next)
        if (streq(problem->err.message, message))
            return true;
    return false;
}

/*
 * Reads the spec again with the label that its image has turned out to have, and saves that for
 * later runs. One that leads to an error is not saved, or it would stop them before they could
 * find a better image.
 */
static int take_label(const struct spec *old, struct spec **spec, struct err *err)
{
    const char *label = old->devcontainer->new_label;

    *spec = resolve_with_label(old, label);
    spec_check(*spec, false);
    if (spec_first_error(*spec, err) < 0)
        return -1;
    for (const struct problem *problem = (*spec)->problems; problem; problem = problem->next)
        if (!has_problem(old, problem->err.message))
            report_warning(&problem->err);
    return file_replace(devcontainer_label_path(&old->host, old->devcontainer), label, err);
}

/* Fills in all of `images` but the sidecar. Guards do not affect an image, so none are planned. */
int images_find(struct engine *engine, const struct spec *spec, const char *files,
                enum image_effort effort, struct images *images, struct err *err)
{
    struct view view = view_unguarded(spec);
    cJSON *info;

    if (image_resolve(engine, spec, view_home_dirs(&view), effort, &images->tool, err) < 0)
        return -1;
    images->spec = NULL;
    while (!images->tool && effort != IMAGE_LOOK) {
        if (take_label(view.spec, &images->spec, err) < 0)
            return -1;
        view = view_unguarded(images->spec);
        if (image_resolve(engine, view.spec, view_home_dirs(&view), IMAGE_ENSURE, &images->tool,
                          err) < 0)
            return -1;
    }
    if (!(images->pending = creation_tag(&view, images->tool, files)))
        return 0;
    if (effort == IMAGE_UPDATE)
        image_remove(engine, images->pending, false);
    int found = image_inspect(engine, images->pending, &info, err);
    if (found > 0) {
        images->tool = json_text(info, "Id");
        images->pending = NULL;
    }
    return found < 0 ? -1 : 0;
}
