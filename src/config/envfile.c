/*
 * A shell skips a mistyped line of an env file, or runs the value and so prints it. Such lines are
 * refused here instead, by name and never by value. This is no shell parser: it stops for good at
 * the first line that may run on into the next.
 */
#include "config/config.h"

#define BLANKS " \t"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct shell_line {
    const char *code;      /* without its comment */
    const char *lookalike; /* the first outside quotes */
    const char *cut; /* the first space or operator that is neither quoted nor nested, after an = */
    bool runs_on;
};

/* Follows a line's quotes and brackets, to find its comment and where its value ends. */
static struct shell_line scan(const char *line)
{
    struct shell_line found = {0};
    const char *at = line, *equals = strchr(line, '=');
    bool starts_word = true;
    int depth = 0;
    int quote = 0;

    for (; *at && !(*at == '#' && starts_word); at++) {
        if (*at == '\\' && quote != '\'') {
            found.runs_on |= !at[1];
            at += at[1] != '\0';
            starts_word = false;
            continue;
        }
        if (*at == quote || (!quote && strchr("\"'`", *at)))
            quote = quote ? 0 : *at;
        if (quote != '\'') {
            depth += (*at == '(' || *at == '[' || starts_with(at, "${")) -
                     (depth > 0 && strchr(")]}", *at));
            found.runs_on |= starts_with(at, "<<");
        }
        if (!quote && !found.lookalike)
            found.lookalike = lookalike_at(at);
        if (!quote && depth == 0 && !found.cut && strchr(BLANKS ";&|<>", *at) && equals &&
            equals < at)
            found.cut = at;
        starts_word = !quote && strchr(BLANKS, *at);
    }
    found.runs_on |= quote || depth > 0;
    found.code = text_trim(text_copy(line, (size_t)(at - line)));
    return found;
}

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

static int check_line(struct shell_line line, struct err *err)
{
    const char *after_set = after_word(line.code, "set"), *start = after_word(after_set, "export");
    const char *name = text_copy(start, strspn(start, UPPER LOWER)), *rest = start + strlen(name);
    size_t gap = strspn(rest, BLANKS);

    if (line.lookalike) {
        err_set(err, "this line holds %s, which to a shell is neither a space nor a quote",
                line.lookalike);
        return with_hint(err, "type it again in plain text; if it is meant, put it inside \"...\"");
    }
    /* A plain word is a command, as in `echo === a ===`. */
    if (!name[strspn(name, LOWER)])
        return 0;
    if ((gap > 0 && rest[gap] == '=') || is_value_apart(rest))
        err_set(err, "a space beside = keeps %s from being set: this file is shell", name);
    else if (starts_with(rest, ": ") || (after_set != line.code && rest[0] == '='))
        err_set(err, "this does not set %s: this file is shell", name);
    else
        return 0;
    return with_hint(err, "write %s=VALUE, or %s=\"A VALUE\"", name, name);
}

/* Whether what follows a value is shell that its writer meant: a comment, a list, or more
 * assignments. */
static bool is_meant_cut(const char *cut)
{
    const char *next = cut + strspn(cut, BLANKS);

    if (!*next || *next == '#' || *next == '\\' || starts_with(next, "&&") ||
        starts_with(next, "||"))
        return true;
    if (next != cut && cut[-1] == '=') /* as in `IFS= read` */
        return true;
    if (*next == ';')
        return !next[1] || strchr(BLANKS, next[1]);
    return next != cut && strspn(next, UPPER LOWER) > 0 && next[strspn(next, UPPER LOWER)] == '=';
}

/* In `URL=a?b=1&c=2` or `NAME=two words`, the shell ends the value early, and most often sets
 * nothing. */
static int check_value_is_whole(struct shell_line line, struct err *err)
{
    const char *start = after_word(line.code, "export");
    const char *name = text_copy(start, strspn(start, UPPER LOWER));

    if (!*name || start[strlen(name)] != '=' || !line.cut || is_meant_cut(line.cut))
        return 0;
    const char *next = line.cut + strspn(line.cut, BLANKS);
    err_set(err, "%s ends the value of %s early: this file is shell",
            strchr(";&|<>", *next) ? fmt("a bare %c", *next) : "a bare space", name);
    return with_hint(err, "put the value in quotes: %s='...'", name);
}

void env_file_check(struct spec *spec, const char *text, const char *file)
{
    struct list lines = list_lines(text);
    struct err err;

    for (size_t i = 0; i < lines.len && spec->error_count < PROBLEM_LIMIT; i++) {
        uint64_t mark = arena_mark();
        struct shell_line line = scan(lines.at[i]);
        bool is_wrong = check_line(line, &err) < 0, is_odd = !is_wrong && !text_is_utf8(line.code);

        if (is_odd) {
            err_set(&err, "this line is not UTF-8, and goes in as the bytes that it is");
            err.hint = "save the file as UTF-8";
        } else if (!is_wrong) {
            is_odd = check_value_is_whole(line, &err) < 0;
        }
        err.origin = (struct origin){file, (int)i + 1};
        if (is_wrong || is_odd)
            spec_problem(spec, &err, is_odd);
        else
            arena_release(mark);
        if (line.runs_on)
            return;
    }
}
