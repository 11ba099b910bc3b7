/* Gathers what goes into the image of a Dockerfile: the images that it names, and its context. */
#include "image/recipe.h"
#include "image/dockerfile.h"

#define TRUST_DIR "/etc/dbox-trust"
#define TRUST_COPY "COPY .dbox.trust/ca.pem .dbox.trust/apt.conf " TRUST_DIR "/"

/* Expands the ARGs in a word. Returns NULL if it uses one that has no value here. */
static const char *expand(const char *word, struct list defaults, struct list args)
{
    struct list known = {0};
    struct buf out = {0};

    list_extend(&known, defaults);
    list_extend(&known, args);
    while (*word) {
        if (*word != '$')
            buf_add(&out, word, !strchr("\"'", *word)), word++;
        else if (variable_expand(&word, known, &out, &(struct err){0}) < 0)
            return NULL;
    }
    return buf_text(&out);
}

struct reading {
    struct list defaults, stages;
    bool copies;
};

/* Adds an image's name, unless it is the name or number of a stage. */
static void add_image(struct list *images, const char *name, const struct reading *reading)
{
    if (name && name[strspn(name, "0123456789")] && !list_has(reading->stages, text_upper(name)))
        list_add(images, name);
}

static void read_from(struct recipe *recipe, struct reading *reading,
                      const struct instruction *from)
{
    /* With --platform it may be another image than the one that dbox would pull. */
    add_image(from->flags.len ? &recipe->borrowed : &recipe->parents,
              expand(from->words.at[0], reading->defaults, recipe->args), reading);
    if (from->words.len > 2)
        list_add(&reading->stages, text_upper(from->words.at[2]));
}

static void read_instruction(struct recipe *recipe, struct reading *reading,
                             const struct instruction *instruction)
{
    const char *keyword = instruction->keyword, *source = list_lookup(instruction->flags, "--from");

    FOR_EACH_TEXT (word, streq(keyword, "ARG") ? instruction->words : (struct list){0}) {
        const char *value = expand(word, reading->defaults, recipe->args);
        if (value)
            list_add(&reading->defaults, strchr(value, '=') ? value : fmt("%s=", value));
    }
    if (streq(keyword, "FROM") && instruction->words.len)
        read_from(recipe, reading, instruction);
    add_image(&recipe->borrowed, source, reading);
    reading->copies |= !source && (streq(keyword, "COPY") || streq(keyword, "ADD"));
    FOR_EACH_TEXT (flag, instruction->flags) {
        if (!starts_with(flag, "--mount="))
            continue;
        struct list options = list_split(flag + strlen("--mount="), ",\"'");
        const char *type = list_lookup(options, "type"), *from = list_lookup(options, "from");
        add_image(&recipe->borrowed, from, reading);
        reading->copies |= !from && (!type || streq(type, "bind"));
    }
}

/* Logins and keys live beside a tool's Dockerfile. They never reach an image, nor its hash. */
static bool is_private(const struct spec *spec, const char *path)
{
    const char *below = path_below(spec->host.tree, path), *name = path_name(path);
    size_t depth = below ? list_split(below, "/").len : 0;

    if (depth == 0 || depth > 2)
        return false;
    return list_has(LIST("data", "profiles", "env", ".git"), name) || ends_with(name, ".local") ||
           ends_with(name, ".local.lua");
}

static void find_paths(struct recipe *recipe, const struct spec *spec, struct list ignored,
                       const char *dir)
{
    FOR_EACH_TEXT (name, dir_names(path_join(recipe->dir, dir))) {
        const char *relative = *dir ? path_join(dir, name) : name;
        const char *path = path_join(recipe->dir, relative);
        bool is_ignored = ignore_matches(ignored, relative);

        if (is_private(spec, path) || streq(relative, ".dockerignore"))
            continue;
        if (!is_ignored)
            list_add(&recipe->paths, relative);
        if (path_is_dir(path) && !path_is_link(path) &&
            (!is_ignored || ignore_has_exceptions(ignored)))
            find_paths(recipe, spec, ignored, relative);
    }
}

/* Adds all that is in a folder of recipe->dir. */
void recipe_add_folder(struct recipe *recipe, const struct spec *spec, const char *below)
{
    list_add(&recipe->paths, below);
    find_paths(recipe, spec, (struct list){0}, below);
}

/* Finds the ignore file. As with Docker and Podman, one named after the Dockerfile comes first. */
static const char *find_ignore_file(const char *dockerfile, const char *dir)
{
    FOR_EACH_TEXT (path,
                   LIST(fmt("%s.dockerignore", dockerfile), fmt("%s.containerignore", dockerfile),
                        path_join(dir, ".dockerignore"), path_join(dir, ".containerignore")))
        if (path_exists(path))
            return path;
    return NULL;
}

/* Completes a recipe that has its kind and args. The context is read only if it can be used. */
int recipe_from_file(struct recipe *recipe, const struct spec *spec, const char *path,
                     struct err *err)
{
    const char *ignore_text = "";
    struct reading reading = {.stages = LIST("SCRATCH")};

    recipe->origin = (struct origin){path, 0};
    recipe->dir = recipe->dir ? recipe->dir : path_parent(path);
    if (file_read_text(path, &recipe->dockerfile, err) < 0)
        return -1;
    for (const struct instruction *at = dockerfile_parse(recipe->dockerfile).first; at;
         at = at->next)
        if (!at->is_onbuild)
            read_instruction(recipe, &reading, at);
    if (!reading.copies)
        return 0;
    const char *ignore_file = find_ignore_file(path, recipe->dir);
    if (ignore_file && file_read_text(ignore_file, &ignore_text, err) < 0)
        return -1;
    find_paths(recipe, spec, ignore_parse(ignore_text), "");
    return 0;
}

/* Makes each stage trust the bundle. ARG rather than ENV, so that it ends with the build. */
void recipe_add_certificates(struct recipe *recipe, const char *bundle)
{
    struct list variables = certificates_variables(TRUST_DIR "/ca.pem");
    struct list lines = list_lines(recipe->dockerfile);

    list_add(&variables, "APT_CONFIG=" TRUST_DIR "/apt.conf");
    list_extend(&recipe->texts, LIST(".dbox.trust/ca.pem", bundle, ".dbox.trust/apt.conf",
                                     fmt("Acquire::https::CAInfo \"%s/ca.pem\";\n", TRUST_DIR)));
    for (const struct instruction *at = dockerfile_parse(recipe->dockerfile).first; at;
         at = at->next)
        if (streq(at->keyword, "FROM"))
            lines.at[at->last_line - 1] =
                fmt("%s\n" TRUST_COPY "\nARG %s", lines.at[at->last_line - 1],
                    list_join(variables, " "));
    recipe->dockerfile = fmt("%s\n", list_join(lines, "\n"));
}

/* Maps a line of the recipe back to the user's file, skipping the lines for certificates. */
int recipe_own_line(const struct recipe *recipe, int line)
{
    struct list lines = list_lines(recipe->dockerfile);
    int own = line;

    for (int i = 0; i < line && (size_t)i < lines.len; i++)
        own -= streq(lines.at[i], TRUST_COPY) ? 2 : 0;
    return own;
}
