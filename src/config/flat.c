/* The flat files of one layer, turned into entries. */
#include "config/config.h"

static void read_lines(struct spec *spec, const char *text, const char *file, bool is_config)
{
    struct list lines = list_lines(text), variables = {0};
    struct err err;

    if (lines.len > LINE_LIMIT) {
        err_set(&err, "past the limit of %d lines", LINE_LIMIT);
        spec_error(spec, &err, (struct origin){file, LINE_LIMIT + 1});
        return;
    }
    for (size_t i = 0; i < lines.len && spec->error_count < PROBLEM_LIMIT; i++) {
        struct origin origin = {file, (int)i + 1};
        const char *line = typed_trim(lines.at[i]);

        if (!*line || *line == '#')
            continue;
        if ((is_config ? keyvalue_read(spec, &variables, line, origin, &err)
                       : mapping_read(spec, line, origin, &err)) < 0) {
            err_explain_line(&err, line);
            spec_error(spec, &err, origin);
        }
    }
}

void mappings_read_text(struct spec *spec, const char *text, const char *file)
{
    read_lines(spec, text, file, false);
}

void config_read_text(struct spec *spec, const char *text, const char *file)
{
    read_lines(spec, text, file, true);
}

/* dbox reads a layer in two halves: its plain files, and those that end in .local. */
struct half {
    struct spec *spec;
    const char *dir, *suffix;
    struct list names; /* what the directory holds */
};

/* The name that a misnamed file should have, or NULL. Notepad and TextEdit add a hidden .txt. */
static const char *name_meant(const char *name)
{
    const char *stem = text_before(name, "."), *rest = name + strlen(stem);

    if (streq(rest, ".lua.local"))
        return fmt("%s.local.lua", stem);
    if (ends_with(rest, ".lua.txt") ||
        ((streq(rest, ".txt") || streq(rest, ".local.txt")) &&
         list_has(LIST("config", "mappings", "env", "pre-exec", "post-exec"), stem)))
        return text_copy(name, strlen(name) - strlen(".txt"));
    return NULL;
}

static void warn_of_misnamed(const struct half *half)
{
    FOR_EACH_TEXT (name, half->names) {
        const char *meant = strchr(name, '.') ? name_meant(name) : NULL;

        if (meant)
            spec_problem(half->spec,
                         &(struct err){.message = "a file of this name is not read",
                                       .hint = fmt("rename it to %s", meant),
                                       .origin = {path_join(half->dir, name), 0}},
                         true);
    }
}

/* NULL if the file is absent or unreadable. An unreadable file adds a problem to the spec. */
static const char *text_of(const struct half *half, const char *stem, const char **path)
{
    const char *name = fmt("%s%s", stem, half->suffix), *text = NULL;
    struct err err;

    if (!list_has(half->names, name))
        return NULL;
    *path = path_join(half->dir, name);
    /* In the global layer such a name can be a tool's directory. */
    if (!path_is_dir(*path) && file_read_text(*path, &text, &err) < 0)
        spec_problem(half->spec, &err, false);
    return text;
}

/* A file that goes into the container whole. It is read now, so what was checked is what runs. */
static void add_script(const struct half *half, enum setting_id id, const char *stem)
{
    const char *layer = layer_names[half->spec->layer], *key = "";
    struct value value = {0};
    struct err err;

    if (!(value.text = text_of(half, stem, &value.script)))
        return;
    if (id == S_ENV_FILES)
        env_file_check(half->spec, value.text, value.script);
    if (settings[id].type == T_ARGV)
        value.argv = LIST(path_join(SANDBOX, stem));
    else if (id == S_ENV_FILES)
        key = fmt("%s%s", layer, half->suffix);
    else
        key = fmt("%s-%s%s", layer, stem, half->suffix);
    if (spec_set(half->spec, id, key, &value, (struct origin){value.script, 0}, &err) < 0)
        spec_problem(half->spec, &err, false);
}

/* `names` lists the directory; `suffix` is "" or ".local". */
void flat_read(struct spec *spec, const char *dir, struct list names, const char *suffix)
{
    struct half half = {spec, dir, suffix, names};
    const char *text, *path = NULL;

    if (!*suffix)
        warn_of_misnamed(&half);
    if (spec->layer == L_SHIPPED || spec->layer == L_TOOL) {
        struct origin dockerfile = {path_join(dir, "Dockerfile"), 0};
        struct err err;

        if (!*suffix && list_has(names, "Dockerfile") &&
            spec_set_text(spec, S_DOCKERFILE, "", dockerfile.file, dockerfile, &err) < 0)
            spec_problem(spec, &err, false);
        add_script(&half, S_COMMAND, "tool.sh");
        add_script(&half, S_SERVICE, "service.sh");
    }
    if ((text = text_of(&half, "config", &path)))
        config_read_text(spec, text, path);
    if ((text = text_of(&half, "mappings", &path)))
        mappings_read_text(spec, text, path);
    add_script(&half, S_ENV_FILES, "env");
    add_script(&half, S_PRE_EXEC, "pre-exec");
    add_script(&half, S_POST_EXEC, "post-exec");
}
