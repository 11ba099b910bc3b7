/* Splits a Dockerfile into instructions, by the rules of BuildKit's parser. */
#include "image/dockerfile.h"

struct reader {
    struct list lines;
    size_t next;
    char escape;
};

/* Directives look like `# name=value`, and end at the first line that is not one. */
static void read_directives(struct reader *reader, struct dockerfile *dockerfile)
{
    for (size_t i = 0; i < reader->lines.len; i++) {
        char *value = text_trim(reader->lines.at[i]);

        if (i == 0 && starts_with(value, "#!"))
            continue;
        if (*value++ != '#' || !strchr(value, '='))
            return;
        const char *name = text_upper(text_trim(strsep(&value, "=")));
        value = text_trim(value);
        if (streq(name, "SYNTAX")) {
            dockerfile->syntax = value;
            dockerfile->syntax_line = (int)i + 1;
        } else if (streq(name, "ESCAPE")) {
            reader->escape = *value == '`' ? '`' : '\\';
        } else if (!streq(name, "CHECK")) {
            return;
        }
    }
}

static bool is_gap(const char *line)
{
    const char *trimmed = text_trim(line);

    return !*trimmed || *trimmed == '#';
}

/* Joins a line and its continuations. Comments and empty lines may stand between them. */
static const char *read_joined(struct reader *reader)
{
    struct buf joined = {0};

    while (reader->next < reader->lines.len) {
        const char *line = reader->lines.at[reader->next++];
        size_t len = strlen(line);

        if (is_gap(line))
            continue;
        while (isspace((unsigned char)line[len - 1]))
            len--;
        bool goes_on = line[len - 1] == reader->escape;
        buf_add(&joined, line, len - goes_on);
        if (!goes_on)
            break;
    }
    return buf_text(&joined);
}

/* Splits at spaces that are neither quoted nor escaped. */
static struct list words_of(const char *text)
{
    struct list words = {0};

    while (*(text += strspn(text, " \t"))) {
        const char *start = text;

        for (char quote = 0; *text && (quote || !strchr(" \t", *text)); text++) {
            if (*text == '\\' && quote != '\'' && text[1])
                text++;
            else if (*text == quote)
                quote = 0;
            else if (!quote && strchr("\"'", *text))
                quote = *text;
        }
        list_add(&words, text_copy(start, (size_t)(text - start)));
    }
    return words;
}

/*
 * If words[0] opens a heredoc, moves the reader past its body. Without a closing line it is no
 * heredoc, but a shift as in `$((1 << 4))`.
 */
static bool skip_heredoc(struct reader *reader, const char *const *words)
{
    const char *name = words[0] + strspn(words[0], "0123456789");

    if (!starts_with(name, "<<") || name[2] == '<')
        return false;
    bool strips_tabs = name[2] == '-';
    name += 2 + strips_tabs;
    name = list_join(list_split(*name || !words[1] ? name : words[1], "\"'\\"), "");
    for (size_t i = reader->next; *name && i < reader->lines.len; i++) {
        const char *line = reader->lines.at[i];

        if (streq(line + (strips_tabs ? strspn(line, "\t") : 0), name)) {
            reader->next = i + 1;
            return true;
        }
    }
    return false;
}

static struct instruction *read_instruction(struct reader *reader)
{
    struct instruction *instruction = NEW(struct instruction);

    instruction->line = (int)reader->next + 1;
    instruction->keyword = "";
    FOR_EACH_TEXT (word, words_of(read_joined(reader))) {
        if (!*instruction->keyword && streq(text_upper(word), "ONBUILD"))
            instruction->is_onbuild = true;
        else if (!*instruction->keyword)
            instruction->keyword = text_upper(word);
        else if (!instruction->words.len && starts_with(word, "--"))
            list_add(&instruction->flags, word);
        else
            list_add(&instruction->words, word);
    }
    if (list_has(LIST("RUN", "COPY", "ADD"), instruction->keyword))
        for (size_t i = 0; i < instruction->words.len; i++)
            instruction->has_heredoc |= skip_heredoc(reader, instruction->words.at + i);
    instruction->last_line = (int)reader->next;
    return instruction;
}

struct dockerfile dockerfile_parse(const char *text)
{
    struct reader reader = {.lines = list_lines(text), .escape = '\\'};
    struct dockerfile dockerfile = {0};
    struct instruction **end = &dockerfile.first;

    read_directives(&reader, &dockerfile);
    while (reader.next < reader.lines.len) {
        if (is_gap(reader.lines.at[reader.next])) {
            reader.next++;
        } else {
            *end = read_instruction(&reader);
            end = &(*end)->next;
        }
    }
    return dockerfile;
}

bool dockerfile_declares(const char *text, const char *arg)
{
    for (const struct instruction *at = dockerfile_parse(text).first; at; at = at->next)
        FOR_EACH_TEXT (word, at->words)
            if (streq(at->keyword, "ARG") && streq(text_before(word, "="), arg))
                return true;
    return false;
}
