/* The recipes that dbox writes itself: for build steps, features, and the caller's user. */
#include "image/recipe.h"
#include "wire/sync.h"

#define PORTABLE_MARK "# portable\n"

/*
 * Lists the portable build steps, or the others. A portable step runs on dbox's base image, and
 * what it puts in /opt/dbox is copied to the tool's image.
 */
struct list steps_that_are(const struct spec *spec, bool portable)
{
    struct list names = {0};

    FOR_EACH_TEXT (name, spec_keys_in_running_order(spec, S_BUILD))
        if (starts_with(spec_entry(spec, S_BUILD, name)->value->text, PORTABLE_MARK) == portable)
            list_add(&names, name);
    return names;
}

/* Writes a RUN in JSON form, so that the Dockerfile's parser does not interpret the words. */
static const char *run_line(struct list argv)
{
    return fmt("RUN %s\n", cJSON_PrintUnformatted(json_list(argv)));
}

/* Adds a RUN of `runner`, with the step's text as its last word. */
static int add_step(struct buf *dockerfile, struct list runner, const struct entry *step,
                    struct err *err)
{
    if (!text_is_utf8(step->value->text)) {
        err_set(err, "build.%s is not UTF-8, which the engine needs", step->key);
        return with_origin(err, step->origin);
    }
    list_add(&runner, step->value->text);
    buf_str(dockerfile, run_line(runner));
    return 0;
}

/* Adds a script of images/ to the recipe's context. */
static int add_script(struct recipe *recipe, const struct spec *spec, const char *name,
                      struct err *err)
{
    const char *script;

    if (file_read_text(fmt("%s/images/%s", spec->host.share, name), &script, err) < 0)
        return -1;
    list_extend(&recipe->texts, LIST(name, script));
    return 0;
}

static struct list shell_runner(void)
{
    return LIST("/bin/sh", "-c", "exec \"$(command -v bash || echo sh)\" -ec \"$0\"");
}

/*
 * The steps to run before a portable one. These are the global layer's, which may set up a mirror,
 * unless that layer chooses another image.
 */
static struct list steps_for_the_base(const struct spec *spec)
{
    struct list names = {0};

    FOR_EACH_ENTRY (entry, spec)
        if (entry->layer == L_GLOBAL &&
            (entry->setting == S_IMAGE || entry->setting == S_DOCKERFILE))
            return names;
    FOR_EACH_TEXT (name, steps_that_are(spec, false))
        if (spec_entry(spec, S_BUILD, name)->layer == L_GLOBAL)
            list_add(&names, name);
    return names;
}

int recipe_for_portable(struct recipe *recipe, const struct spec *spec, const char *parent,
                        const char *step, struct err *err)
{
    struct list steps = steps_for_the_base(spec);
    struct buf dockerfile = {0};

    buf_fmt(&dockerfile, "FROM %s\nUSER 0:0\n", parent);
    FOR_EACH_TEXT (name, steps)
        if (add_step(&dockerfile, shell_runner(), spec_entry(spec, S_BUILD, name), err) < 0)
            return -1;
    buf_str(&dockerfile, "COPY make-portable /.dbox/\n");
    list_add(&steps, step);
    *recipe = (struct recipe){.kind = "portable", .steps = steps};
    if (add_script(recipe, spec, "make-portable", err) < 0 ||
        add_step(&dockerfile, LIST("/bin/sh", "/.dbox/make-portable"),
                 spec_entry(spec, S_BUILD, step), err) < 0)
        return -1;
    recipe->dockerfile = dockerfile.data;
    return 0;
}

/* Whether the first portable image is just the base with PORTABLE_DIR, as dbox.bring makes it. */
static bool adds_only_its_folder(const struct spec *spec)
{
    struct list steps = steps_that_are(spec, true);

    return steps.len > 0 && starts_with(steps.at[0], "npm-") && steps_for_the_base(spec).len == 0;
}

/* `portables` are the ids of the images that the portable steps have made on `base`. */
int recipe_for_steps(struct recipe *recipe, const struct spec *spec, const char *parent,
                     const char *base, struct list portables, struct err *err)
{
    struct buf dockerfile = {0};

    /* Engines take minutes to copy an agent's many files, and the base does not need a copy. */
    if (adds_only_its_folder(spec) && streq(parent, base))
        parent = portables.at[0];
    *recipe = (struct recipe){.kind = "steps", .steps = steps_that_are(spec, false)};
    buf_fmt(&dockerfile, "FROM %s\nUSER 0:0\n", parent);
    FOR_EACH_TEXT (id, portables)
        if (!streq(id, parent))
            buf_fmt(&dockerfile, "COPY --from=%s " PORTABLE_DIR " " PORTABLE_DIR "\n", id);
    if (portables.len > 0)
        buf_str(&dockerfile, "ENV PATH=$PATH:" PORTABLE_DIR "/bin\n");
    FOR_EACH_TEXT (name, recipe->steps)
        if (add_step(&dockerfile, shell_runner(), spec_entry(spec, S_BUILD, name), err) < 0)
            return -1;
    if (portables.len > 0) {
        if (add_script(recipe, spec, "fit-portable", err) < 0)
            return -1;
        buf_fmt(&dockerfile, "COPY fit-portable /.dbox/\n%s",
                run_line(LIST("/bin/sh", "/.dbox/fit-portable")));
    }
    recipe->dockerfile = dockerfile.data;
    return 0;
}

/* Runs a step, and gathers its files in ADDITION_DIR, but for those below `mounted`. */
int recipe_for_addition(struct recipe *recipe, const struct spec *spec, const char *parent,
                        const struct entry *step, struct list mounted, struct err *err)
{
    struct list argv = LIST("/bin/sh", "/.dbox/collect-additions", step->value->text, ADDITION_DIR,
                            ADDITION_FOLDERS);

    list_extend(&argv, mounted);
    *recipe =
        (struct recipe){.kind = "addition",
                        .steps = LIST(step->key),
                        .dockerfile = fmt("FROM %s\nUSER 0:0\nCOPY collect-additions /.dbox/\n%s",
                                          parent, run_line(argv))};
    return add_script(recipe, spec, "collect-additions", err);
}

static const char *as_lines(struct list texts)
{
    return fmt("%s%s", list_join(texts, "\n"), texts.len ? "\n" : "");
}

/* The topmost image, which adds devuser. `own_user` is the parent image's USER. */
int recipe_for_user(struct recipe *recipe, const struct spec *spec, const struct capabilities *can,
                    const char *parent, const char *own_user, struct list home_dirs,
                    struct err *err)
{
    const char *probe = spec->devcontainer ? spec->devcontainer->probe : NULL;

    *recipe = (struct recipe){.kind = "user",
                              .texts = LIST("parents", as_lines(home_dirs), "groups",
                                            as_lines(can->groups), "places",
                                            as_lines(devcontainer_places(spec)), "volumes",
                                            as_lines(devcontainer_volumes(spec)))};
    if (add_script(recipe, spec, "add-user", err) < 0 ||
        add_script(recipe, spec, "adopt-login", err) < 0)
        return -1;
    recipe->dockerfile = fmt(
        "FROM %s\nUSER 0:0\nCOPY add-user adopt-login parents groups places volumes /.dbox/\n%s",
        parent,
        run_line(LIST("/bin/sh", "/.dbox/add-user", fmt("%d", can->uid), fmt("%d", can->gid),
                      own_user && *own_user ? text_before(own_user, ":") : "0",
                      probe ? probe : "-lic")));
    return 0;
}

/*
 * The sync container's image holds only dbox-inside and the mount points. A new volume takes its
 * owner from the folder that it is mounted on.
 */
int recipe_for_sync(struct recipe *recipe, const struct host *host, const struct capabilities *can,
                    struct err *err)
{
    const char *name = fmt("dbox-inside-%s", can->processor), *path;

    if (host_find_built(host, name, &path, err) < 0)
        return -1;
    *recipe = (struct recipe){
        .kind = "depot",
        .dir = path_parent(path_real(path)),
        .paths = LIST(name),
        .texts = LIST("depot/" SYNC_PROFILE "/seeded", "", "depot/" SYNC_WORKSPACE "/seeded", ""),
        .dockerfile = fmt("FROM scratch\nCOPY %s " SANDBOX
                          "/dbox-inside\nCOPY --chown=%d:%d depot " SYNC_ROOT "\n",
                          name, can->uid, can->gid)};
    return 0;
}

/* Returns the path and text of a devcontainer.json that installs the features on `parent`. */
struct list features_config(const struct devcontainer *devcontainer, const char *parent)
{
    cJSON *config = cJSON_Duplicate(devcontainer->features, true);

    json_set_text(config, "image", parent);
    return LIST(path_below(devcontainer->folder, devcontainer->file), cJSON_Print(config));
}

struct recipe recipe_for_features(const struct spec *spec, const char *parent)
{
    const struct devcontainer *devcontainer = spec->devcontainer;
    struct recipe recipe = {.kind = "features",
                            .builder = BY_DEVCONTAINER,
                            .dockerfile = "",
                            .origin.file = devcontainer->file,
                            .dir = devcontainer->folder,
                            .args = LIST(fmt("BASE=%s", parent)),
                            .texts = features_config(devcontainer, parent)};

    FOR_EACH_TEXT (folder, devcontainer->local_features)
        recipe_add_folder(&recipe, spec, path_below(devcontainer->folder, folder));
    return recipe;
}
