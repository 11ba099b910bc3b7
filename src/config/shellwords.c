/* Splits shell text into lines and words. This is no parser: where it is in doubt, it gives up. */
#include "config/shellwords.h"

enum { DEPTH_LIMIT = 100 };

static void skip_nested(struct shell_reader *reader, char close, bool is_quoted);

/* A backslash before a line's end joins the next line on. */
const char *shell_after_blanks(const char *at)
{
    for (at += strspn(at, BLANKS); starts_with(at, "\\\n"); at += strspn(at, BLANKS))
        at += 2;
    return at;
}

static void skip_past(struct shell_reader *reader, const char *close, bool has_escapes)
{
    while (*reader->at && !starts_with(reader->at, close))
        reader->at += has_escapes && reader->at[0] == '\\' && reader->at[1] ? 2 : 1;
    reader->is_lost |= !*reader->at;
    reader->at += *reader->at ? strlen(close) : 0;
}

static bool take(struct shell_reader *reader, const char *text)
{
    bool is_there = starts_with(reader->at, text);

    reader->at += is_there ? strlen(text) : 0;
    return is_there;
}

/* Skips one character, or all of the quote or substitution that it opens. */
static void skip_part(struct shell_reader *reader, bool is_quoted)
{
    if (take(reader, "$(")) {
        skip_nested(reader, ')', false);
    } else if (take(reader, "${")) {
        skip_nested(reader, '}', is_quoted);
    } else if (take(reader, "\"")) {
        skip_nested(reader, '"', true);
    } else if (take(reader, "`")) {
        skip_past(reader, "`", true);
    } else if (!is_quoted && take(reader, "$'")) {
        skip_past(reader, "'", true);
    } else if (!is_quoted && take(reader, "'")) {
        skip_past(reader, "'", false);
    } else {
        if (!is_quoted && !reader->lookalike)
            reader->lookalike = lookalike_at(reader->at);
        reader->at += reader->at[0] == '\\' && reader->at[1] ? 2 : 1;
    }
}

/* In brackets, a pattern of `case` or a here-document could hide or fake the closing one. */
static void skip_in_brackets(struct shell_reader *reader)
{
    bool starts_word = strchr(BLANKS "\n;(", reader->at[-1]);

    if (starts_word && *reader->at == '#')
        reader->at += strcspn(reader->at, "\n");
    else if (take(reader, "("))
        skip_nested(reader, ')', false);
    else if (starts_with(reader->at, "<<") ? !take(reader, "<<<")
                                           : starts_word && starts_with(reader->at, "case "))
        reader->is_lost = true;
    else if (*reader->at && *reader->at != ')')
        skip_part(reader, false);
}

static void skip_nested(struct shell_reader *reader, char close, bool is_quoted)
{
    reader->is_lost |= ++reader->depth > DEPTH_LIMIT;
    while (*reader->at && *reader->at != close && !reader->is_lost) {
        if (close == ')')
            skip_in_brackets(reader);
        else
            skip_part(reader, is_quoted);
    }
    reader->is_lost |= !*reader->at;
    reader->at += !reader->is_lost;
    reader->depth--;
}

/* An array, as in NAME=(a b), is one word. */
static void skip_word(struct shell_reader *reader)
{
    const char *start = reader->at;

    while (!strchr(BLANKS OPERATORS "\n", *reader->at) && !reader->is_lost)
        skip_part(reader, false);
    if (reader->at > start && memchr(start, '=', (size_t)(reader->at - start)) == reader->at - 1 &&
        take(reader, "("))
        skip_nested(reader, ')', false);
}

static void note_delimiter(struct shell_reader *reader)
{
    const char *start = reader->at = shell_after_blanks(reader->at + (*reader->at == '-'));

    skip_word(reader);
    list_add(&reader->delimiters,
             list_join(list_split(text_copy(start, (size_t)(reader->at - start)), "\"'\\"), ""));
}

/* Returns the line's next word or operator, or NULL at its end or its comment. */
const char *shell_next_word(struct shell_reader *reader)
{
    const char *start = reader->at = shell_after_blanks(reader->at);

    if (reader->is_lost || strchr("\n#", *start))
        return NULL;
    if (starts_with(start, "((") && take(reader, "("))
        skip_nested(reader, ')', false);
    else if (starts_with(start, "[["))
        skip_past(reader, "]]", true);
    else if (!starts_with(start, "<<<") && take(reader, "<<"))
        note_delimiter(reader);
    else if (strchr(OPERATORS, *start))
        reader->at += starts_with(start, "<<<") ? strlen("<<<") : 1;
    else
        skip_word(reader);

    const char *word = text_copy(start, (size_t)(reader->at - start));
    reader->subshells += streq(word, "(") - (reader->subshells > 0 && streq(word, ")"));
    reader->cases += streq(word, "case") - (reader->cases > 0 && streq(word, "esac"));
    return word;
}

/* Returns whether the line was `delimiter`, after any tabs. */
static bool skip_line(struct shell_reader *reader, const char *delimiter)
{
    const char *start = reader->at + strspn(reader->at, "\t");
    size_t len = strcspn(start, "\n");

    reader->at = start + len + (start[len] == '\n');
    return len == strlen(delimiter) && starts_with(start, delimiter);
}

/* Skips the line's comment and its here-documents. */
void shell_next_line(struct shell_reader *reader)
{
    skip_line(reader, "");
    FOR_EACH_TEXT (delimiter, reader->delimiters)
        while (*reader->at && !skip_line(reader, delimiter))
            continue;
    reader->delimiters = (struct list){0};
    reader->lookalike = NULL;
}
