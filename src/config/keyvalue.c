/* `config`: KEY=VALUE lines with a shell's quoting, read as data. */
#include "config/config.h"

/* Every $NAME searches the file's keys, so their number bounds the time. */
enum { KEY_LIMIT = 100 };

/*
 * Refuses unquoted ;, brackets and curly quotes. The user meant them as syntax, and as part of a
 * value they would make a mask match nothing.
 */
static int check_bare(const char *cursor, bool starts_word, bool starts_value, struct err *err)
{
    if (starts_word && lookalike_at(cursor))
        return fail(err, "only \" and ' are quotes");
    if (*cursor == ';') {
        err_set(err, "a ; does not end a value");
        return with_hint(err, "write one KEY=VALUE a line; if the ; is meant, quote the value");
    }
    if (starts_value && (strchr("({", *cursor) || (*cursor == '[' && strpbrk(cursor, "\"',")))) {
        err_set(err, "a value has no brackets around it");
        return with_hint(
            err, "write a list as KEY=\"one two\"; if the %c is meant, quote the value", *cursor);
    }
    return 0;
}

/* Reads a value as a shell would: quotes, backslashes, variables and a trailing comment. */
static int read_value(const char *cursor, struct list known, struct buf *value, struct err *err)
{
    const char *start = NULL, *word = cursor;
    int quote = 0;

    while (*cursor) {
        const char *gap = cursor;
        char c = *cursor;

        while (!quote && blank_length(cursor))
            word = cursor += blank_length(cursor);
        if (cursor > gap && (!*cursor || *cursor == '#'))
            break;
        start = start ? start : cursor;
        if (cursor > gap) {
            buf_add(value, gap, cursor == start ? 0 : (size_t)(cursor - gap));
        } else if (!quote && check_bare(cursor, cursor == word, cursor == start, err) < 0) {
            return -1;
        } else if (c == quote || (!quote && (c == '"' || c == '\''))) {
            quote = quote ? 0 : c;
            cursor++;
        } else if (quote != '\'' && (c == '$' || c == '`')) {
            if (variable_expand(&cursor, known, value, err) < 0)
                return -1;
        } else {
            cursor +=
                c == '\\' && cursor[1] && quote != '\'' && (!quote || strchr("\"\\$`", cursor[1]));
            buf_add(value, cursor++, 1);
        }
    }
    return quote ? fail(err, "a %c is opened and never closed", quote) : 0;
}

/* Splits a list at commas and at any kind of space. */
static struct list words_of(const char *text)
{
    char *plain = fmt("%s", text);

    for (char *c = plain; *c; c++)
        memset(c, ' ', blank_length(c));
    return list_split(plain, " ,");
}

static int assign(struct spec *spec, enum setting_id id, const char *text, struct origin origin,
                  struct err *err)
{
    if (!text_is_utf8(text))
        return fail(err, "%s: the value is not UTF-8", settings[id].name);
    if (!*text)
        return spec_clear(spec, id, origin, err);
    if (settings[id].shape == SINGLE)
        return spec_set_text(spec, id, "", text, origin, err);
    FOR_EACH_TEXT (word, words_of(text)) {
        char *pair = fmt("%s", word);
        const char *key = settings[id].shape == MAP ? strsep(&pair, "=") : word;
        const char *value = settings[id].shape == MAP ? pair : "true";

        if (!value)
            return fail(err, "%s: '%s' is not NAME=VALUE", settings[id].name, word);
        if (spec_set_text(spec, id, key, value, origin, err) < 0)
            return -1;
    }
    return 0;
}

/* Saves a key's value, so that later lines can use it as $KEY. */
static int remember(struct list *variables, const char *key, const char *value, struct err *err)
{
    const char *prefix = fmt("%s=", key), *variable = fmt("%s%s", prefix, value);

    for (size_t i = 0; i < variables->len; i++) {
        if (starts_with(variables->at[i], prefix)) {
            variables->at[i] = variable;
            return 0;
        }
    }
    if (variables->len == KEY_LIMIT)
        return fail(err, "past the limit of %d different keys", KEY_LIMIT);
    list_add(variables, variable);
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

    if (starts_with(line, "export") && blank_length(line + strlen("export")))
        line += strlen("export");
    size_t key_len = strcspn(line, "=");
    const char *key = typed_trim(text_copy(line, key_len));
    if (!line[key_len] || !text_is_made_of(key, "_")) {
        err_set(err, "this line is not KEY=VALUE");
        return with_hint(err, "`config` is read as data and never run; for logic, use Lua");
    }
    if (read_value(line + key_len + 1, *variables, &value, err) < 0)
        return -1;
    if (spec_charge(spec, value.len, err) < 0 ||
        remember(variables, key, buf_text(&value), err) < 0)
        return -1;

    for (int id = 0; id < SETTING_COUNT; id++)
        if ((settings[id].flags & FLAT) && key[0] == toupper(settings[id].name[0]) &&
            streq(key, text_upper(settings[id].name)))
            return assign(spec, id, buf_text(&value), origin, err);
    warn_unknown(spec, key, origin);
    return 0;
}
