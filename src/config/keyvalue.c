/* `config`: KEY=VALUE lines with a shell's quoting, read as data. */
#include "config/config.h"

#include <ctype.h>

static int read_value(const char *cursor, struct list known, struct buf *value, struct err *err)
{
    size_t kept = 0; /* the length without trailing bare spaces */
    char quote = 0;

    while (*cursor) {
        char c = *cursor;
        bool is_gap = !quote && isspace((unsigned char)c);

        if (is_gap && cursor[1] == '#')
            break;
        if (c == quote || (!quote && (c == '"' || c == '\''))) {
            quote = quote ? 0 : c;
            cursor++;
        } else if (quote != '\'' && (c == '$' || c == '`')) {
            if (variable_expand(&cursor, known, value, err) < 0)
                return -1;
        } else {
            cursor +=
                c == '\\' && cursor[1] && quote != '\'' && (!quote || strchr("\"\\$`", cursor[1]));
            buf_add(value, cursor++, !is_gap || value->len > 0);
        }
        kept = is_gap ? kept : value->len;
    }
    if (value->data)
        value->data[kept] = '\0';
    return quote ? fail(err, "a %c is opened and never closed", quote) : 0;
}

static int assign(struct spec *spec, enum setting_id id, const char *text, struct origin origin,
                  struct err *err)
{
    if (!*text)
        return spec_clear(spec, id, origin, err);
    if (settings[id].shape == SINGLE)
        return spec_set_text(spec, id, "", text, origin, err);
    FOR_EACH_TEXT (word, list_split(text, " \t,")) {
        char *value = fmt("%s", word);
        const char *key = settings[id].shape == MAP ? strsep(&value, "=") : word;
        if (!value)
            return fail(err, "%s: '%s' is not NAME=VALUE", settings[id].name, word);
        if (spec_set_text(spec, id, key, settings[id].shape == MAP ? value : "true", origin, err) <
            0)
            return -1;
    }
    return 0;
}

static void warn_unknown(struct spec *spec, const char *key, struct origin origin)
{
    struct list keys = {0};
    struct err warning;

    FOR_EACH_TEXT (name, setting_names(FLAT))
        list_add(&keys, text_upper(name));
    err_set(&warning, "unknown key %s is ignored", key);
    warning.hint = streq(key, "SHELL_CONTAINER") ? "COMMAND_CONTAINER decides for shells too"
                                                 : "variables for the tool belong in `env`";
    err_suggest(&warning, keys, key);
    warning.origin = origin;
    spec_problem(spec, &warning, true);
}

int keyvalue_read(struct spec *spec, struct list *variables, const char *line, struct origin origin,
                  struct err *err)
{
    struct buf value = {0};

    if (starts_with(line, "export") && isspace((unsigned char)line[strlen("export")]))
        line += strlen("export");
    size_t key_len = strcspn(line, "=");
    const char *key = text_trim(text_copy(line, key_len));
    if (!line[key_len] || !text_is_made_of(key, "_")) {
        err_set(err, "this line is not KEY=VALUE");
        return with_hint(err, "`config` is read as data and never run; for logic, use Lua");
    }
    if (read_value(line + key_len + 1, *variables, &value, err) < 0)
        return -1;
    spec->entry_bytes += value.len;
    if (spec->entry_bytes > 8 * FILE_SIZE_LIMIT)
        return fail(err, "the values grow past the limit of 8 MiB");
    list_add(variables, fmt("%s=%s", key, buf_text(&value)));

    for (int id = 0; id < SETTING_COUNT; id++)
        if ((settings[id].flags & FLAT) && key[0] == toupper(settings[id].name[0]) &&
            streq(key, text_upper(settings[id].name)))
            return assign(spec, id, buf_text(&value), origin, err);
    warn_unknown(spec, key, origin);
    return 0;
}
