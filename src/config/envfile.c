/*
 * A shell skips a mistyped line of an env file, cuts its value short, or runs the value and so
 * prints it. Such lines are refused here instead, by name and never by value.
 */
#include "config/shellwords.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Skips `word` and the blanks after it, if the code starts with them. */
static const char *after_word(const char *code, const char *word)
{
    size_t gap = starts_with(code, word) ? strspn(code + strlen(word), BLANKS) : 0;

    return gap ? code + strlen(word) + gap : code;
}

/* `NAME= word` runs the word. With more words or assignments, that may be what is meant. */
static bool is_value_apart(const char *rest)
{
    const char *value = after_word(rest, "=");

    /* Only an upper-case name counts as an assignment, because a base64 value can end in = too. */
    if (value == rest || value[strspn(value, UPPER)] == '=')
        return false;
    return strchr("\"'", *value) || !strpbrk(value, BLANKS ";\\");
}

static int check_line(const char *code, const char *lookalike, struct err *err)
{
    const char *after_set = after_word(code, "set"), *start = after_word(after_set, "export");
    const char *name = text_copy(start, strspn(start, UPPER LOWER)), *rest = start + strlen(name);
    size_t gap = strspn(rest, BLANKS);

    if (lookalike) {
        err_set(err, "this line holds %s, which to a shell is neither a space nor a quote",
                lookalike);
        return with_hint(err, "type it again in plain text; if it is meant, put it inside \"...\"");
    }
    /* A plain word is a command, as in `echo === a ===`. */
    if (!name[strspn(name, LOWER)])
        return 0;
    if ((gap > 0 && rest[gap] == '=') || is_value_apart(rest))
        err_set(err, "a space beside = keeps %s from being set: this file is shell", name);
    else if (starts_with(rest, ": ") || (after_set != code && rest[0] == '='))
        err_set(err, "this does not set %s: this file is shell", name);
    else
        return 0;
    return with_hint(err, "write %s=VALUE, or %s=\"A VALUE\"", name, name);
}

/* The value of a word NAME=VALUE or NAME+=VALUE, or NULL. */
static const char *value_of(const char *word)
{
    const char *rest = word + strspn(word, UPPER LOWER);

    if (rest == word || isdigit((unsigned char)*word))
        return NULL;
    rest += *rest == '+';
    return *rest == '=' ? rest + 1 : NULL;
}

/* In `DSN=host=db user=me`, the second pair was meant as a part of the value. */
static bool is_another_pair(const char *value, const char *next)
{
    return strchr(value, '=') && value_of(next) && strcspn(next, LOWER) < strcspn(next, "=");
}

/* Whether `cut`, which ends the value of `word`, is shell that its writer meant. */
static bool is_meant(const struct shell_reader *reader, const char *word, const char *cut)
{
    const char *value = value_of(word), *next = shell_after_blanks(cut);
    bool is_closed = *value && strchr("\"'`)}", value[strlen(value) - 1]);
    size_t separator = *next == ';'                                         ? strspn(next, ";")
                       : starts_with(next, "&&") || starts_with(next, "||") ? 2
                                                                            : 0;
    const char *after = shell_after_blanks(next + separator);

    if (strchr("\n#", *next))
        return true;
    if (separator)
        return is_closed || (!is_another_pair(value, after) &&
                             (next > cut || strchr(BLANKS "\n", next[separator])));
    if (*next == ')' || *next == '|') /* these also end a pattern of `case` */
        return reader->cases > 0 || (*next == ')' && reader->subshells > 0);
    if (*next == '&' || *next == '(')
        return false;
    /* The variable is then for that one command, as in `IFS=: read`. */
    if (is_closed || (!strchr("<>", *next) && (!*value || starts_with(word, "IFS="))))
        return true;
    return value_of(next) && !is_another_pair(value, next);
}

/* In `NAME=it's`, the quote runs on to the next one in the file. */
static bool has_stray_apostrophe(const char *value)
{
    const char *quote = value + strcspn(value, "\"'`$\\(");

    return *quote == '\'' && quote > value && isalnum((unsigned char)quote[-1]) &&
           quote[1 + strcspn(quote + 1, "'\n")] != '\'';
}

/* In `URL=a?b=1&c=2` or `NAME=two words`, the shell ends the value early, and may set nothing. */
static int check_value(const struct shell_reader *reader, const char *word, struct err *err)
{
    const char *name = text_before(word, "+="), *next = shell_after_blanks(reader->at);

    if (has_stray_apostrophe(value_of(word))) {
        err_set(err, "a bare ' in the value of %s opens a quote: this file is shell", name);
        return with_hint(err, "put the value in quotes: %s=\"...\"", name);
    }
    if (reader->is_lost || is_meant(reader, word, reader->at))
        return 0;
    err_set(err, "a bare %s ends the value of %s early: this file is shell",
            strchr(OPERATORS, *next) ? text_copy(next, 1) : "space", name);
    return with_hint(err, "put the value in quotes: %s='...'", name);
}

/* Whether an assignment may follow a word that itself stood where one may. */
static bool leads_assignment(const char *word)
{
    return value_of(word) ||
           list_has(LIST("export", "readonly", "declare", "typeset", "-x", "-gx", "if", "then",
                         "elif", "else", "while", "until", "do", "!", "{"),
                    word);
}

/* Reads one line, with those that it runs on into, and checks each of its assignments. */
static int check_values(struct shell_reader *reader, struct err *err)
{
    bool may_assign = true;
    int result = 0;

    for (const char *word; (word = shell_next_word(reader));) {
        if (may_assign && value_of(word) && result == 0)
            result = check_value(reader, word, err);
        may_assign = strchr(";&|()", *word) || (may_assign && leads_assignment(word));
    }
    return result;
}

static int count_lines(const char *from, const char *to)
{
    int count = 0;

    for (; from < to; from++)
        count += *from == '\n';
    return count;
}

void env_file_check(struct spec *spec, const char *text, const char *file)
{
    struct shell_reader reader = {.at = text};

    for (int number = 1; *reader.at && !reader.is_lost && spec->error_count < PROBLEM_LIMIT;) {
        uint64_t mark = arena_mark();
        const char *start = reader.at;
        struct err err = {0};
        bool is_wrong = check_values(&reader, &err) < 0;
        const char *code = text_trim(text_copy(start, (size_t)(reader.at - start)));

        is_wrong |= check_line(code, reader.lookalike, &err) < 0;
        if (!is_wrong && !text_is_utf8(code)) {
            err_set(&err, "this line is not UTF-8, and goes in as the bytes that it is");
            err.hint = "save the file as UTF-8";
        }
        err.origin = (struct origin){file, number};
        shell_next_line(&reader);
        number += count_lines(start, reader.at);
        if (err.message)
            spec_problem(spec, &err, !is_wrong);
        else
            arena_release(mark);
    }
}
