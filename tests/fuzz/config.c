/*
 * `config`: numbers stay in range, and any text comes back whole from either kind of quotes.
 * An env file looks much the same, so its check gets each input too.
 */
#include "fuzz.h"

static const char *double_quoted(const char *text)
{
    struct buf quoted = {0};

    for (; *text; text++) {
        buf_str(&quoted, strchr("\"\\$`", *text) ? "\\" : "");
        buf_add(&quoted, text, 1);
    }
    return fmt("\"%s\"", buf_text(&quoted));
}

static void check_round_trip(const char *text, const char *quoted)
{
    const char *file = fmt("X=%s # note\nexport DESCRIPTION = ${X}\n", quoted);
    struct spec *spec = read_flat(config_read_text, file, MODE_COMMAND);

    assert(spec->error_count == 0 && streq(spec_text(spec, S_DESCRIPTION), text));
}

void check_input(const char *data, size_t len)
{
    const char *text = saved_text(data, len);

    if (!text)
        return;
    struct spec *spec = read_flat(config_read_text, text, MODE_COMMAND);
    FOR_EACH_ENTRY (entry, spec) {
        assert(settings[entry->setting].flags & FLAT);
        assert(!entry->value || (entry->value->number >= -1 && entry->value->number < 1e15));
    }
    FOR_EACH_VALUE (mask, spec, S_MASK)
        assert(mask->key[0] != '/' && !list_has(list_split(mask->key, "/"), ".."));
    check_windows_twin(config_read_text, text, spec);
    read_flat(env_file_check, text, MODE_COMMAND);

    const char *line = text_copy(text, strcspn(text, "\n"));
    if (!*line || !text_is_utf8(line))
        return;
    check_round_trip(line, double_quoted(line));
    if (!strchr(line, '\''))
        check_round_trip(line, fmt("'%s'", line));
}
