/* Finds the image that a tool runs in, which for a devcontainer may be one that a run has made. */
#include "run/run.h"

/* The creation commands also write to the project, so each copy of the project has its own tag. */
static const char *creation_tag(const struct view *view, const char *image, const char *files)
{
    const struct devcontainer *devcontainer = view->spec->devcontainer;
    struct digest digest = digest_new();
    struct exec_request home = {0};

    if (!devcontainer || !devcontainer->creation || !image)
        return NULL;
    /* The image keeps the files that dbox writes into the home. */
    inherit_home_files(view, &home.setup.files);
    struct buf inherited = exec_request_bytes(&home);
    digest_bytes(&digest, buf_text(&inherited), inherited.len);
    digest_text(&digest, digest_of(LIST(image, devcontainer->creation, path_real(files),
                                        path_birth(files))));
    return fmt("dbox-created:%s", digest_short(digest));
}

/* Sets images->tool and images->pending. Guards do not affect an image, so none are planned. */
int images_find(struct engine *engine, const struct spec *spec, const char *files,
                enum image_effort effort, struct images *images, struct err *err)
{
    struct view view = view_unguarded(spec);
    cJSON *info;

    if (image_resolve(engine, spec, view_home_dirs(&view), effort, &images->tool, err) < 0)
        return -1;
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
