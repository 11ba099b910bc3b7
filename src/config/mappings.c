/* `mappings`: one directory, file or port a line. Lines are split first and expanded after. */
#include "config/config.h"

#define MOUNT_FORM "d:SOURCE:TARGET[:ro] or f:SOURCE:TARGET[:ro]"
#define PORT_FORM "service:p:[ADDRESS:]HOST_PORT:CONTAINER_PORT[/udp]"

/* Strips quotes around a whole field. None are needed, but people quote paths with spaces. */
static const char *unquoted(const char *field)
{
    size_t len = strlen(field);
    bool is_quoted = len >= 2 && strchr("\"'", field[0]) && field[len - 1] == field[0];

    return is_quoted ? text_copy(field + 1, len - 2) : field;
}

/* Splits at colons, but not at those of ${NAME:-default}, and drops a trailing comment. */
static struct list split_fields(const char *line)
{
    struct list fields = {0};
    const char *start = line;

    for (int depth = 0;; line++) {
        bool at_end = !*line || (blank_length(line) && line[blank_length(line)] == '#');

        depth += starts_with(line, "${") - (depth > 0 && *line == '}');
        if (at_end || (*line == ':' && depth == 0)) {
            list_add(&fields, unquoted(typed_trim(text_copy(start, (size_t)(line - start)))));
            start = line + 1;
        }
        if (at_end)
            return fields;
    }
}

static bool is_home_variable(const char *path)
{
    return path_below("$HOME", path) != NULL;
}

/* Expands {cwd}, {repo} and variables. With `out` NULL, only checks the syntax. */
static int expand_path(const struct spec *spec, const char *path, struct buf *out, struct err *err)
{
    const char *root = starts_with(path, "{cwd}")    ? spec->host.cwd
                       : starts_with(path, "{repo}") ? spec->host.repo
                                                     : NULL;
    if (root)
        path = strchr(path, '}') + 1;
    if (root && out)
        buf_str(out, root);
    while (*path) {
        if (*path == '`' || starts_with(path, "${") || starts_with(path, "$(") ||
            is_home_variable(path)) {
            if (variable_expand(&path, (struct list){0}, out, err) < 0)
                return -1;
        } else if (out) {
            buf_add(out, path++, 1);
        } else {
            path++;
        }
    }
    return 0;
}

static int read_options(const char *options, struct value *value, struct err *err)
{
    struct list known = LIST("ro", "rw", "z", "cached", "delegated", "consistent");

    FOR_EACH_TEXT (option, list_split(options, ", ")) {
        if (!list_has(known, option)) {
            err_set(err, "'%s' is not an option of a mapping", option);
            return with_hint(err, "options are %s", list_join(known, ", "));
        }
        value->readonly = streq(option, "ro") || (value->readonly && !streq(option, "rw"));
    }
    return 0;
}

/* Describes a likely typo in a source as it was written, or returns NULL. */
static const char *typo_in(const char *source)
{
    if (lookalike_in(source))
        return lookalike_in(source);
    if (strchr("\"'", source[0]))
        return "a quote, which counts only around a whole path";
    if (strchr(source, '\\'))
        return "a backslash, which is neither an escape nor a separator";
    if (source[0] == '$' && isalpha((unsigned char)source[1]) && !is_home_variable(source))
        return "a $NAME, which is expanded only as ${NAME}";
    if (source[0] == '{' && !starts_with(source, "{cwd}") && !starts_with(source, "{repo}"))
        return "a {word} that is neither {cwd} nor {repo}";
    return NULL;
}

/*
 * Refuses a missing source whose name looks mistyped. dbox would create it, and the empty directory
 * would hide the mistake.
 */
static int check_meant(const char *written, const char *source, struct err *err)
{
    if (!typo_in(written) || path_exists(source))
        return 0;
    err_set(err, "%s does not exist, and its name holds %s", source, typo_in(written));
    return with_hint(err, "correct the line; if that is its name, create it yourself");
}

/* fields: the kind, the source, the target, and perhaps options. */
static int read_mount(struct spec *spec, struct list fields, bool applies, struct origin origin,
                      struct err *err)
{
    struct value value = {.kind = streq(fields.at[0], "d") ? V_DIR : V_FILE};
    struct buf source = {0}, target = {0};

    if (fields.len > 3 && strlen(fields.at[1]) == 1 && fields.at[2][0] == '\\') {
        err_set(err, "%s:%s is a Windows path", fields.at[1], fields.at[2]);
        return with_hint(err, "under WSL, write it as /mnt/c/...");
    }
    if (fields.len < 3 || fields.len > 4 || !*fields.at[1] || !*fields.at[2])
        return fail(err, "a mapping is " MOUNT_FORM);
    if ((fields.len == 4 && read_options(fields.at[3], &value, err) < 0) ||
        expand_path(spec, fields.at[1], applies ? &source : NULL, err) < 0 ||
        expand_path(spec, fields.at[2], applies ? &target : NULL, err) < 0)
        return -1;
    if (!applies)
        return 0;
    if (buf_text(&target)[0] != '/' && !path_below("~", buf_text(&target))) {
        err_set(err, "the target '%s' is not an absolute path", buf_text(&target));
        return with_hint(err, "start it with /, ~/, {cwd} or {repo}");
    }
    value.text = buf_text(&source);
    if (resolve_host_path(spec, &value, err) < 0 || check_meant(fields.at[1], value.text, err) < 0)
        return -1;
    value.is_project = fields.at[1][0] == '{' &&
                       (streq(value.text, spec->host.cwd) || streq(value.text, spec->host.repo));
    return spec_set(spec, S_MOUNTS, target.data, &value, origin, err);
}

/* fields: "p", the host's side in one or more pieces, and the container's port. */
static int read_port(struct spec *spec, struct list fields, struct origin origin, struct err *err)
{
    struct buf host = {0}, container = {0};

    if (fields.len < 3)
        return fail(err, "a port is " PORT_FORM);
    for (size_t i = 1; i + 1 < fields.len; i++) {
        buf_str(&host, i > 1 ? ":" : "");
        if (expand_path(spec, fields.at[i], &host, err) < 0)
            return -1;
    }
    if (expand_path(spec, fields.at[fields.len - 1], &container, err) < 0)
        return -1;
    return spec_set_text(spec, S_PORTS, buf_text(&container), buf_text(&host), origin, err);
}

int mapping_read(struct spec *spec, const char *line, struct origin origin, struct err *err)
{
    struct list fields = split_fields(line);
    const char *scope = fields.at[0];
    bool for_service = streq(scope, "service"), for_command = streq(scope, "command");

    if ((for_service || for_command) && fields.len > 1)
        fields = list_of(fields.at + 1);
    if (streq(fields.at[0], "p")) {
        if (for_service)
            return read_port(spec, fields, origin, err);
        err_set(err, "only a service has ports");
        return with_hint(err, "in a profile's mappings, write " PORT_FORM
                              "\nfor a command, use -p or `forward`");
    }
    if (!streq(fields.at[0], "d") && !streq(fields.at[0], "f")) {
        err_set(err, "'%s' is not a kind of mapping", fields.at[0]);
        return with_hint(err, "write " MOUNT_FORM ", after command: or service: if need be");
    }
    return read_mount(spec, fields, !(spec->mode == MODE_SERVICE ? for_command : for_service),
                      origin, err);
}

/* For -m: a line as above, or PATH[:ro] for an existing file or folder at its own path. */
int mapping_read_argument(struct spec *spec, const char *argument, struct origin origin,
                          struct err *err)
{
    bool has_option = ends_with(argument, ":ro") || ends_with(argument, ":rw");
    struct value value = {.text = text_copy(argument, strlen(argument) - (has_option ? 3 : 0)),
                          .readonly = ends_with(argument, ":ro")};
    bool has_colon = strchr(value.text, ':');

    if (has_colon &&
        list_has(LIST("d", "f", "p", "command", "service"), split_fields(argument).at[0]))
        return mapping_read(spec, argument, origin, err);
    if (resolve_host_path(spec, &value, err) < 0)
        return -1;
    if (has_colon && !path_exists(value.text))
        return mapping_read(spec, argument, origin, err);
    if (!path_exists(value.text)) {
        err_set(err, "there is no %s", value.text);
        return with_hint(err, "name a file or folder that exists, or write " MOUNT_FORM);
    }
    value.kind = path_is_dir(value.text) ? V_DIR : V_FILE;
    value.is_project = streq(value.text, spec->host.cwd) || streq(value.text, spec->host.repo);
    return spec_set(spec, S_MOUNTS, value.text, &value, origin, err);
}
