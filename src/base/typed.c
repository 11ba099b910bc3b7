/* Characters that word processors and web pages put where a space or a quote was meant. */
#include "base/base.h"

static const struct lookalike {
    const char *bytes, *name;
    bool is_blank;
} lookalikes[] = {
    {"\u00a0", "a non-breaking space (U+00A0)", true},
    {"\u200b", "a zero-width space (U+200B)", true},
    {"\u202f", "a narrow non-breaking space (U+202F)", true},
    {"\u3000", "an ideographic space (U+3000)", true},
    {"\ufeff", "a byte order mark (U+FEFF)", true},
    {"\u2018", "a curly quote (\u2018)", false},
    {"\u2019", "a curly quote (\u2019)", false},
    {"\u201c", "a curly quote (\u201c)", false},
    {"\u201d", "a curly quote (\u201d)", false},
    {"\u201e", "a curly quote (\u201e)", false},
};

static const struct lookalike *lookalike_of(const char *text)
{
    for (size_t i = 0; (unsigned char)*text > 0x7f && i < COUNT(lookalikes); i++)
        if (starts_with(text, lookalikes[i].bytes))
            return &lookalikes[i];
    return NULL;
}

/* The name of the lookalike that the text starts with, or NULL. */
const char *lookalike_at(const char *text)
{
    const struct lookalike *found = lookalike_of(text);

    return found ? found->name : NULL;
}

/* The name of the first lookalike in the text, or NULL. */
const char *lookalike_in(const char *text)
{
    while (*text && !lookalike_of(text))
        text++;
    return lookalike_at(text);
}

/* The length of the space, plain or not, that the text starts with; else 0. */
size_t blank_length(const char *text)
{
    const struct lookalike *found = lookalike_of(text);

    if (found)
        return found->is_blank ? strlen(found->bytes) : 0;
    return (unsigned char)*text < 0x80 && isspace((unsigned char)*text);
}

/* Like text_trim, for what a person typed or pasted. */
char *typed_trim(const char *text)
{
    size_t len = 0;

    while (blank_length(text))
        text += blank_length(text);
    for (size_t at = 0, blank; text[at]; at += blank ? blank : 1)
        if (!(blank = blank_length(text + at)))
            len = at + 1;
    return text_copy(text, len);
}

/* Sets a hint if a rejected line is not UTF-8 or has a lookalike, since editors hide both. */
void err_explain_line(struct err *err, const char *line)
{
    if (!text_is_utf8(line))
        err->hint = "this line is not UTF-8; save the file as UTF-8";
    else if (lookalike_in(line))
        err->hint = fmt("this line holds %s; type it again in plain text", lookalike_in(line));
}
