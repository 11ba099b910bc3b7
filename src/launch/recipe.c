/* Reads as much of a Dockerfile as dbox needs: which images it starts from, and if it copies. */
#include "launch/launch.h"

#include <strings.h>

#define TRUST_DIR "/etc/dbox-trust"

/* Each instruction as it is written, with its continuation lines. */
static struct list instructions(const char *dockerfile)
{
    struct list found = {0};
    struct buf current = {0};

    FOR_EACH_TEXT (line, list_lines(dockerfile)) {
        const char *trimmed = text_trim(line);
        bool is_gap = !*trimmed || *trimmed == '#';

        buf_fmt(&current, "%s\n", line);
        if (is_gap ? current.len > strlen(line) + 1 : ends_with(trimmed, "\\"))
            continue;
        list_add(&found, current.data);
        current = (struct buf){0};
    }
    if (current.len)
        list_add(&found, current.data);
    return found;
}

/* The words after the keyword, or none if it is another instruction. */
static struct list operands(const char *instruction, const char *keyword)
{
    struct list words = list_split(instruction, " \t\n\\");

    return words.len && strcasecmp(words.at[0], keyword) == 0 ? list_of(words.at + 1)
                                                              : (struct list){0};
}

bool dockerfile_declares(const char *dockerfile, const char *arg)
{
    FOR_EACH_TEXT (instruction, instructions(dockerfile))
        FOR_EACH_TEXT (word, operands(instruction, "ARG"))
            if (streq(word, arg) || starts_with(word, fmt("%s=", arg)))
                return true;
    return false;
}

/* NULL if it takes more than dbox knows. */
static const char *expand(const char *word, struct list defaults, struct list args)
{
    struct list known = {0};
    struct buf out = {0};
    struct err ignored;

    list_extend(&known, defaults);
    list_extend(&known, args);
    while (*word) {
        if (*word != '$')
            buf_add(&out, word, !strchr("\"'", *word)), word++;
        else if (variable_expand(&word, known, &out, &ignored) < 0)
            return NULL;
    }
    return buf_text(&out);
}

struct reading {
    struct list defaults, stages;
    bool copies;
};

static void add_image(struct list *images, const char *name, const struct reading *reading)
{
    if (name && name[strspn(name, "0123456789")] && !list_has(reading->stages, text_upper(name)))
        list_add(images, name);
}

static void read_instruction(struct recipe *recipe, struct reading *reading,
                             const char *instruction)
{
    struct list from = operands(instruction, "FROM"), copy = operands(instruction, "COPY");
    bool from_context =
        copy.len || operands(instruction, "ADD").len || strstr(instruction, "--mount=");

    FOR_EACH_TEXT (word, operands(instruction, "ARG")) {
        const char *value = expand(word, reading->defaults, recipe->args);
        if (value)
            list_add(&reading->defaults, strchr(value, '=') ? value : fmt("%s=", value));
    }
    if (from.len) {
        bool has_platform = from.len > 1 && starts_with(from.at[0], "--");
        add_image(has_platform ? &recipe->borrowed : &recipe->parents,
                  expand(from.at[has_platform], reading->defaults, recipe->args), reading);
        if (from.len > 2)
            list_add(&reading->stages, text_upper(from.at[from.len - 1]));
    }
    FOR_EACH_TEXT (word, copy) {
        if (starts_with(word, "--from=")) {
            add_image(&recipe->borrowed, word + strlen("--from="), reading);
            from_context = false;
        }
    }
    reading->copies |= from_context;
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

/* Completes a recipe that has its kind and args. The context is read only if it can be used. */
int recipe_from_file(struct recipe *recipe, const struct spec *spec, const char *path,
                     struct err *err)
{
    const char *ignore_file = path_join(path_parent(path), ".dockerignore"), *ignore_text = "";
    struct reading reading = {.stages = LIST("SCRATCH")};

    recipe->origin = (struct origin){path, 0};
    recipe->dir = path_parent(path);
    if (file_read_text(path, &recipe->dockerfile, err) < 0)
        return -1;
    FOR_EACH_TEXT (instruction, instructions(recipe->dockerfile))
        read_instruction(recipe, &reading, instruction);
    if (!reading.copies)
        return 0;
    if (path_exists(ignore_file) && file_read_text(ignore_file, &ignore_text, err) < 0)
        return -1;
    find_paths(recipe, spec, ignore_parse(ignore_text), "");
    return 0;
}

/* Makes each stage trust the bundle. ARG rather than ENV, so that it ends with the build. */
void recipe_trust(struct recipe *recipe, const char *bundle)
{
    struct list variables = trust_variables(TRUST_DIR "/ca.pem");
    struct buf dockerfile = {0};

    list_add(&variables, "APT_CONFIG=" TRUST_DIR "/apt.conf");
    list_extend(&recipe->texts, LIST(".dbox.trust/ca.pem", bundle, ".dbox.trust/apt.conf",
                                     fmt("Acquire::https::CAInfo \"%s/ca.pem\";\n", TRUST_DIR)));
    FOR_EACH_TEXT (instruction, instructions(recipe->dockerfile)) {
        buf_str(&dockerfile, instruction);
        if (operands(instruction, "FROM").len)
            buf_fmt(&dockerfile,
                    "COPY .dbox.trust/ca.pem .dbox.trust/apt.conf " TRUST_DIR "/\nARG %s\n",
                    list_join(variables, " "));
    }
    recipe->dockerfile = buf_text(&dockerfile);
}
