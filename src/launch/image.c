/*
 * The chain of images under a run: base or `image`, the tool's Dockerfile, its build steps, and
 * the caller's user. Each is tagged with a hash of its inputs and of its parent's id, so looking
 * up a tag is all it takes to know that it is current.
 */
#include "launch/dockerfile.h"
#include "launch/launch.h"
#include "term/term.h"

#include <unistd.h>

/* Each function here returns 1 with chain->id set, 0 if it may not make what is missing, or -1. */
struct chain {
    struct launch *launch;
    bool may_make;
    bool has_built;
    struct list made; /* the ids of its links that are dbox's own */
    const char *id;
};

static int look_up(struct chain *chain, const char *name, cJSON **info, struct err *err)
{
    int found = image_inspect(&chain->launch->engine, name, info, err);

    if (found > 0)
        chain->id = json_text(*info, "Id");
    return found;
}

static const char *first_of(const cJSON *info, const char *list)
{
    return json_text(cJSON_GetArrayItem(json_at(info, list), 0), "");
}

/*
 * A pull must not put a stranger's image in the place of one that was made on this engine. Such an
 * image has no registry digest, except in containerd's store: there only the registry can tell.
 */
static bool came_from_registry(struct launch *launch, const char *name, const cJSON *info)
{
    const char *digest = strchr(first_of(info, "RepoDigests"), '@');

    if (!digest || starts_with(first_of(info, "RepoDigests"), "localhost/") ||
        image_is_own(first_of(info, "RepoDigests")))
        return false;
    if (!launch->traits.containerd_store || strchr(name, '@') ||
        image_is_in_registry(&launch->engine, fmt("%s%s", name, digest)))
        return true;
    note("not pulling %s: no registry says that it has the copy that is here", name);
    return false;
}

static int obtain(struct chain *chain, const char *name, bool refresh, struct err *err)
{
    cJSON *info;
    int found = look_up(chain, name, &info, err);
    bool is_id = starts_with(name, "sha256:");

    if (found < 0 || !chain->may_make ||
        (found && (!refresh || is_id || !came_from_registry(chain->launch, name, info))))
        return found;
    if (build_pull(&chain->launch->engine, name, err) < 0) {
        if (!found)
            return -1;
        warn("%s; going on with the copy that is here", err->message);
    }
    found = look_up(chain, name, &info, err);
    return found == 0 ? fail(err, "the engine pulled %s, but does not have it", name) : found;
}

/* BuildKit would take an image's id for a name, and look for that in a registry. */
static int name_the_base(struct engine *engine, struct recipe *recipe, struct err *err)
{
    const char *id = list_lookup(recipe->args, "BASE");
    cJSON *info = NULL;

    if (!id)
        return 0;
    if (image_inspect(engine, id, &info, err) < 0)
        return -1;
    const char *name = first_of(info, *first_of(info, "RepoTags") ? "RepoTags" : "RepoDigests");
    if (!*name) {
        err_set(err, "BuildKit cannot build on %s, an image without a name", id);
        return with_hint(err, "give it one with `docker tag`");
    }
    recipe->args = LIST(fmt("BASE=%s", name));
    return 0;
}

/* One process builds; the others wait here, and then find the image. */
static int build_once(struct chain *chain, struct recipe *recipe, const char *tag, bool update,
                      struct err *err)
{
    struct launch *launch = chain->launch;
    const char *dir = engine_state_dir(&launch->engine, &launch->spec->host);
    const char *path = fmt("%s/%s.lock", dir, tag), *bundle = NULL;
    cJSON *info;

    if (builder_choose(&launch->engine, recipe->dockerfile, recipe->origin, &recipe->for_buildkit,
                       err) < 0 ||
        (recipe->for_buildkit && name_the_base(&launch->engine, recipe, err) < 0))
        return -1;
    if (!streq(recipe->kind, "user") && trust_bundle(launch->spec, &bundle, err) < 0)
        return -1;
    if (dir_make(dir, 0700, err) < 0 || file_write(path, "", 0600, err) < 0)
        return with_hint(err, "dbox keeps its notes on images there; free some space, fix its "
                              "permissions, or point XDG_STATE_HOME elsewhere");
    if (bundle)
        recipe_trust(recipe, bundle);
    progress("waiting for another dbox to build the image");
    int lock = file_lock(path, true), found = update ? 0 : look_up(chain, tag, &info, err);
    progress_end();
    chain->has_built |= found == 0;
    if (found == 0 && build_recipe(launch, recipe, tag, update, err) < 0)
        found = -1;
    if (found == 0 && (found = look_up(chain, tag, &info, err)) == 0)
        found = engine_lost(&launch->engine, "ended the build without an image", err);
    unlink(path);
    if (lock >= 0)
        close(lock);
    return found;
}

static int make(struct chain *chain, struct recipe *recipe, bool update, struct err *err)
{
    const char *certificates = spec_text(chain->launch->spec, S_CA_CERTS);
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

/* A chain that broke off keeps its links for the next try, beside the last whole one. */
static void note_use(const struct chain *chain, const char *kind, bool is_whole)
{
    struct launch *launch = chain->launch;
    const char *ids = list_join(chain->made, " ");
    bool changed = is_whole && retire_note_use(launch, kind, ids);

    if (chain->has_built)
        retire_note_use(launch, fmt("unfinished %s", kind), is_whole ? "" : ids);
    if (changed || chain->has_built)
        retire_images(&launch->engine, &launch->spec->host, false);
}

/* DBOX_BASE_FROM puts another image under dbox's own Dockerfiles. */
static int make_from_file(struct chain *chain, const char *kind, const char *path, bool update,
                          struct err *err)
{
    const struct spec *spec = chain->launch->spec;
    const char *from = env_value("DBOX_BASE_FROM");
    struct recipe recipe = {.kind = kind};

    if (chain->id)
        recipe.args = LIST(fmt("BASE=%s", chain->id));
    else if (from && path_below(spec->host.share, path) && !streq(kind, "tool"))
        recipe.args = LIST(fmt("FROM_IMAGE=%s", from));
    if (recipe_from_file(&recipe, spec, path, err) < 0)
        return -1;
    return make(chain, &recipe, update, err);
}

static int make_base(struct chain *chain, bool update, struct err *err)
{
    const struct spec *spec = chain->launch->spec;
    const struct entry *image = spec_entry(spec, S_IMAGE, "");

    if (image) {
        int found = obtain(chain, image->value->text, update, err);
        return found < 0 ? with_origin(err, image->origin) : found;
    }
    return make_from_file(chain, "base", host_base_dockerfile(&spec->host), update, err);
}

/* A step is the argument of a RUN in JSON form, so the Dockerfile's parser never reads it. */
static int make_steps(struct chain *chain, struct list steps, bool update, struct err *err)
{
    struct recipe recipe = {.kind = "steps", .steps = steps};
    struct buf dockerfile = {0};

    buf_fmt(&dockerfile, "FROM %s\nUSER 0:0\n", chain->id);
    FOR_EACH_TEXT (name, steps) {
        const struct entry *step = spec_entry(chain->launch->spec, S_BUILD, name);
        struct list argv =
            LIST("/bin/sh", "-c", "exec \"$(command -v bash || echo sh)\" -ec \"$0\"",
                 step->value->text);
        if (!text_is_utf8(step->value->text)) {
            err_set(err, "build.%s is not UTF-8, which the engine needs", name);
            return with_origin(err, step->origin);
        }
        buf_fmt(&dockerfile, "RUN %s\n", cJSON_PrintUnformatted(json_list(argv)));
    }
    recipe.dockerfile = dockerfile.data;
    return make(chain, &recipe, update, err);
}

static int make_user(struct chain *chain, struct err *err)
{
    const struct launch *launch = chain->launch;
    struct list parents = launch_home_parents(launch);
    struct recipe recipe = {.kind = "user"};
    const char *script;

    if (file_read_text(path_join(launch->spec->host.share, "images/add-user"), &script, err) < 0)
        return -1;
    list_add(&parents, "");
    recipe.texts = LIST("add-user", script, "parents", list_join(parents, "\n"));
    recipe.dockerfile = fmt("FROM %s\nUSER 0:0\nCOPY add-user parents /.dbox/\n"
                            "RUN [\"/bin/sh\", \"/.dbox/add-user\", \"%d\", \"%d\"]\n",
                            chain->id, launch->traits.uid, launch->traits.gid);
    return make(chain, &recipe, false, err);
}

/* Of `image` and `dockerfile`, the later wins; an earlier `image` is the Dockerfile's BASE. */
static const char *chosen_dockerfile(const struct spec *spec)
{
    const struct entry *image = spec_entry(spec, S_IMAGE, "");
    const struct entry *file = spec_entry(spec, S_DOCKERFILE, "");

    return file && (!image || file->position > image->position) ? file->value->text : NULL;
}

int image_resolve(struct launch *launch, enum image_effort effort, struct err *err)
{
    struct chain chain = {.launch = launch, .may_make = effort != IMAGE_LOOK};
    struct list steps = spec_keys_in_running_order(launch->spec, S_BUILD);
    const char *dockerfile = chosen_dockerfile(launch->spec), *text = NULL;
    bool update = effort == IMAGE_UPDATE;
    int found = 1;

    if (dockerfile && file_read_text(dockerfile, &text, err) < 0)
        return -1;
    /* Other tools stand on the base, so it is updated only for a tool that adds nothing to it. */
    if (!dockerfile || dockerfile_declares(text, "BASE"))
        found = make_base(
            &chain, update && (spec_text(launch->spec, S_IMAGE) || (!dockerfile && !steps.len)),
            err);
    if (found > 0 && dockerfile)
        found = make_from_file(&chain, "tool", dockerfile, update, err);
    if (found > 0 && steps.len)
        found = make_steps(&chain, steps, update, err);
    if (found > 0)
        found = make_user(&chain, err);
    launch->image = found > 0 ? chain.id : NULL;
    if (chain.may_make)
        note_use(&chain, "chain", found > 0);
    return found < 0 ? -1 : 0;
}

int image_for_egress(struct launch *launch, const char **id, struct err *err)
{
    struct chain chain = {.launch = launch, .may_make = true};
    const char *path = path_join(launch->spec->host.share, "images/egress/Dockerfile");
    int found = make_from_file(&chain, "egress", path, false, err);

    *id = chain.id;
    note_use(&chain, "egress", found > 0);
    return found < 0 ? -1 : 0;
}
