/*
 * The chain of images under a run: base or `image`, the tool's Dockerfile, features, build steps,
 * and the caller's user. Each is tagged with a hash of its inputs and of its parent's id, so
 * looking up a tag is all it takes to know that it is current.
 */
#include "image/dockerfile.h"
#include "image/recipe.h"

/* Each function here returns 1 with chain->id set, 0 if it may not make what is missing, or -1. */
struct chain {
    struct engine *engine;
    const struct spec *spec;
    bool may_make;
    bool has_built;
    struct list made; /* the ids of the images in the chain that dbox built */
    const char *id;
    const char *base;  /* the id of dbox's base image, once it is known */
    const char *user;  /* the last USER that dbox did not set itself */
    const char *label; /* devcontainer.metadata, of the image `id` */
};

static int look_up(struct chain *chain, const char *name, cJSON **info, struct err *err)
{
    int found = image_inspect(chain->engine, name, info, err);

    if (found <= 0)
        return found;
    chain->id = json_text(*info, "Id");
    chain->label = text_trim(json_text(*info, "Config/Labels/devcontainer.metadata"));
    if (!streq(json_text(*info, "Config/User"), "0:0"))
        chain->user = json_text(*info, "Config/User");
    return found;
}

/*
 * Whether an update may pull this name; a pull must not replace an image that was built here. Such
 * an image has no registry digest, except on Podman and in containerd's store; there dbox asks the
 * registry.
 */
static bool came_from_registry(struct engine *engine, const char *name, const cJSON *info)
{
    const char *digest = strchr(json_text(info, "RepoDigests/0"), '@');

    if (!digest || starts_with(json_text(info, "RepoDigests/0"), "localhost/") ||
        image_is_own(json_text(info, "RepoDigests/0")))
        return false;
    if ((!engine->can.containerd_store && !engine->podman) || strchr(name, '@') ||
        image_is_in_registry(engine, fmt("%s%s", name, digest)))
        return true;
    note("not pulling %s: no registry says that it has the copy that is here", name);
    return false;
}

/* Looks up an image, and pulls it if it is missing or `refresh` is set. */
static int obtain(struct chain *chain, const char *name, bool refresh, struct err *err)
{
    cJSON *info;
    int found = look_up(chain, name, &info, err);
    bool is_id = starts_with(name, "sha256:");

    if (found < 0 || !chain->may_make ||
        (found && (!refresh || is_id || !came_from_registry(chain->engine, name, info))))
        return found;
    if (build_pull(chain->engine, name, err) < 0) {
        if (!found)
            return -1;
        warn("%s; going on with the copy that is here", err->message);
    }
    found = look_up(chain, name, &info, err);
    return found == 0 ? fail(err, "the engine pulled %s, but does not have it", name) : found;
}

/* Replaces the id in BASE with a name. BuildKit would look for an id in a registry. */
static int name_the_base(struct engine *engine, struct recipe *recipe, struct err *err)
{
    const char *id = list_lookup(recipe->args, "BASE");
    cJSON *info = NULL;

    if (!id || !starts_with(id, "sha256:"))
        return 0;
    if (image_inspect(engine, id, &info, err) < 0)
        return -1;
    const char *name =
        json_text(info, *json_text(info, "RepoTags/0") ? "RepoTags/0" : "RepoDigests/0");
    if (!*name) {
        err_set(err, "BuildKit cannot build on %s, an image without a name", id);
        return with_hint(err, "give it one with `docker tag`");
    }
    recipe->args = LIST(fmt("BASE=%s", name));
    return 0;
}

/* Builds under a lock, so that concurrent runs wait for one build and then find its image. */
static int build_once(struct chain *chain, struct recipe *recipe, const char *tag, bool update,
                      struct err *err)
{
    const char *dir = chain->engine->state_dir;
    const char *path = fmt("%s/%s.lock", dir, tag), *bundle = NULL;
    bool needs_buildkit;
    cJSON *info;

    if (builder_choose(chain->engine, recipe->dockerfile, recipe->origin, &needs_buildkit, err) < 0)
        return -1;
    if (needs_buildkit)
        recipe->builder = BY_BUILDKIT;
    if (recipe->builder != BY_ENGINE && name_the_base(chain->engine, recipe, err) < 0)
        return -1;
    if (recipe->builder == BY_DEVCONTAINER) /* BASE has changed from an id to a name */
        recipe->texts =
            features_config(chain->spec->devcontainer, list_lookup(recipe->args, "BASE"));
    if (!streq(recipe->kind, "user") && certificates_bundle(chain->spec, &bundle, err) < 0)
        return -1;
    if (dir_make(dir, 0700, err) < 0 || file_write(path, "", 0600, err) < 0)
        return with_hint(err, "dbox keeps its notes on images there; free some space, fix its "
                              "permissions, or point XDG_STATE_HOME elsewhere");
    if (bundle)
        recipe_add_certificates(recipe, bundle);
    progress("waiting for another dbox to build the image");
    int lock = file_lock_unless_interrupted(path);
    int found = update ? 0 : look_up(chain, tag, &info, err);
    progress_end();
    chain->has_built |= found == 0;
    if (found == 0 && build_recipe(chain->engine, chain->spec, recipe, tag, update, err) < 0)
        found = -1;
    if (found == 0 && (found = look_up(chain, tag, &info, err)) == 0)
        found = engine_lost(chain->engine, "ended the build without an image", err);
    unlink(path);
    if (lock >= 0)
        close(lock);
    return found;
}

/* Finds the image of a recipe by its digest, or builds it. */
static int make(struct chain *chain, struct recipe *recipe, bool update, struct err *err)
{
    const char *certificates = spec_text(chain->spec, S_CA_CERTS);
    struct digest digest = digest_new();
    cJSON *info;

    FOR_EACH_TEXT (parent, recipe->parents) {
        int found = obtain(chain, parent, update, err);
        if (found <= 0)
            return found < 0 ? with_origin(err, recipe->origin) : 0;
        digest_text(&digest, chain->id);
    }
    if (certificates && !streq(recipe->kind, "user"))
        digest_text(&digest, file_peek(certificates));
    if (recipe->target)
        digest_text(&digest, recipe->target);
    if (recipe_digest(recipe, &digest, err) < 0)
        return -1;

    const char *tag = fmt("dbox-%s:%s", recipe->kind, digest_short(digest));
    int found = update ? 0 : look_up(chain, tag, &info, err);
    if (found == 0 && chain->may_make)
        found = build_once(chain, recipe, tag, update, err);
    if (found > 0)
        list_add(&chain->made, chain->id);
    return found;
}

/*
 * Tells collect.c which images the tool uses. After a failed build it keeps both the last whole
 * chain and the images made so far, for the next try.
 */
static void note_use(const struct chain *chain, const char *kind, bool is_whole)
{
    const char *ids = list_join(chain->made, " ");
    bool changed = is_whole && collect_note_use(chain->engine, chain->spec, kind, ids);

    if (chain->has_built)
        collect_note_use(chain->engine, chain->spec, fmt("unfinished %s", kind),
                         is_whole ? "" : ids);
    if (changed || chain->has_built)
        collect_images(chain->engine, false);
}

/* Makes the image of a Dockerfile. DBOX_BASE_FROM replaces the parent of dbox's own files. */
static int make_from_file(struct chain *chain, const char *kind, const char *path, bool update,
                          struct err *err)
{
    const struct spec *spec = chain->spec;
    const char *from = env_value("DBOX_BASE_FROM");
    struct recipe recipe = {.kind = kind};

    if (spec->devcontainer && streq(path, spec->devcontainer->dockerfile)) {
        recipe.dir = spec->devcontainer->context;
        recipe.target = spec->devcontainer->target;
        recipe.args = spec->devcontainer->args;
    } else if (chain->id)
        recipe.args = LIST(fmt("BASE=%s", chain->id));
    else if (from && path_below(spec->host.share, path) && !streq(kind, "tool"))
        recipe.args = LIST(fmt("FROM_IMAGE=%s", from));
    if (recipe_from_file(&recipe, spec, path, err) < 0)
        return -1;
    return make(chain, &recipe, update, err);
}

static int make_base(struct chain *chain, bool update, struct err *err)
{
    const struct spec *spec = chain->spec;
    const struct entry *image = spec_entry(spec, S_IMAGE, "");

    if (image) {
        int found = obtain(chain, image->value->text, update, err);
        return found < 0 ? with_origin(err, image->origin) : found;
    }
    int found = make_from_file(chain, "base", host_base_dockerfile(&spec->host), update, err);
    chain->base = chain->id;
    return found;
}

/* Builds a portable step on dbox's base, not the tool's, so that projects share the download. */
static int make_portable(struct chain *chain, const char *step, bool update, struct list *ids,
                         struct err *err)
{
    struct chain aside = {.engine = chain->engine,
                          .spec = chain->spec,
                          .may_make = chain->may_make,
                          .id = chain->base};
    struct recipe recipe;
    int found = aside.id ? 1
                         : make_from_file(&aside, "base", host_base_dockerfile(&chain->spec->host),
                                          false, err);

    chain->base = aside.id;
    if (found > 0)
        found = recipe_for_portable(&recipe, chain->spec, aside.id, step, err) < 0
                    ? -1
                    : make(&aside, &recipe, update, err);
    if (found > 0)
        list_add(ids, aside.id);
    list_extend(&chain->made, aside.made);
    chain->has_built |= aside.has_built;
    return found;
}

static int make_steps(struct chain *chain, bool update, struct err *err)
{
    struct list portables = {0};
    struct recipe recipe;

    FOR_EACH_TEXT (step, steps_that_are(chain->spec, true)) {
        int found = make_portable(chain, step, update, &portables, err);
        if (found <= 0)
            return found;
    }
    if (recipe_for_steps(&recipe, chain->spec, chain->id, chain->base, portables, err) < 0)
        return -1;
    return make(chain, &recipe, update, err);
}

static int make_user_layer(struct chain *chain, struct list home_dirs, struct err *err)
{
    struct devcontainer *devcontainer = chain->spec->devcontainer;
    const char *user = devcontainer && devcontainer->user ? devcontainer->user : chain->user;
    struct recipe recipe;

    /* The label can name the user and add volumes, so the spec has to be read with it first. */
    if (devcontainer && !streq(devcontainer->label, chain->label)) {
        devcontainer->new_label = chain->label;
        return 0;
    }
    if (recipe_for_user(&recipe, chain->spec, &chain->engine->can, chain->id, user, home_dirs,
                        err) < 0)
        return -1;
    return make(chain, &recipe, false, err);
}

int image_resolve(struct engine *engine, const struct spec *spec, struct list home_dirs,
                  enum image_effort effort, const char **id, struct err *err)
{
    struct chain chain = {.engine = engine, .spec = spec, .may_make = effort != IMAGE_LOOK};
    struct list steps = spec_keys_in_running_order(spec, S_BUILD);
    const char *dockerfile = spec_dockerfile(spec), *text = NULL;
    const struct devcontainer *devcontainer = spec->devcontainer;
    bool update = effort == IMAGE_UPDATE;
    int found = 1;

    if (dockerfile && file_read_text(dockerfile, &text, err) < 0)
        return -1;
    /*
     * Tools share the base, so --update rebuilds it only for a tool that adds nothing to it. An
     * `image` is always refreshed.
     */
    if (!dockerfile || (dockerfile_declares(text, "BASE") &&
                        !(devcontainer && streq(dockerfile, devcontainer->dockerfile))))
        found = make_base(&chain,
                          update && (spec_text(spec, S_IMAGE) || (!dockerfile && !steps.len)), err);
    if (found > 0 && dockerfile)
        found = make_from_file(&chain, "tool", dockerfile, update, err);
    if (found > 0 && devcontainer && devcontainer->features) {
        struct recipe features = recipe_for_features(spec, chain.id);
        found = make(&chain, &features, update, err);
    }
    if (found > 0 && steps.len)
        found = make_steps(&chain, update, err);
    if (found > 0)
        found = make_user_layer(&chain, home_dirs, err);
    *id = found > 0 ? chain.id : NULL;
    if (chain.may_make)
        note_use(&chain, "chain", found > 0);
    return found < 0 ? -1 : 0;
}

int image_for_sidecar(struct engine *engine, const struct spec *spec, const char **id,
                      struct err *err)
{
    struct chain chain = {.engine = engine, .spec = spec, .may_make = true};
    const char *path = path_join(spec->host.share, "images/egress/Dockerfile");
    int found = make_from_file(&chain, "egress", path, false, err);

    *id = chain.id;
    note_use(&chain, "egress", found > 0);
    return found < 0 ? -1 : 0;
}

int image_for_a_moment(struct engine *engine, const struct spec *spec, struct recipe *recipe,
                       const char **id, struct err *err)
{
    struct chain chain = {.engine = engine, .spec = spec, .may_make = true};

    if (make(&chain, recipe, false, err) < 0)
        return -1;
    collect_note_use(engine, spec, recipe->kind, *id = chain.id);
    collect_note_use(engine, spec, recipe->kind, "");
    return 0;
}

/* The image of the sync container. All tools share it, so it is recorded under `shell`. */
int image_for_sync(struct engine *engine, const struct host *host, const char **id, struct err *err)
{
    struct tool nobody = catalog_tool(host, "shell", "default");
    struct chain chain = {
        .engine = engine, .spec = spec_new(host, &nobody, MODE_COMMAND), .may_make = true};
    struct recipe recipe;
    int found = recipe_for_sync(&recipe, host, &engine->can, err) < 0
                    ? -1
                    : make(&chain, &recipe, false, err);

    *id = chain.id;
    note_use(&chain, fmt("depot of %d", engine->can.uid), found > 0);
    return found < 0 ? -1 : 0;
}
