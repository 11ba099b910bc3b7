/* Strings. */
#include "base/base.h"

#include <iconv.h>

char *vfmt(const char *format, va_list args)
{
    char usual[256];
    va_list again;

    va_copy(again, args);
    size_t len = (size_t)vsnprintf(usual, sizeof(usual), format, again);
    va_end(again);
    if (len < sizeof(usual))
        return text_copy(usual, len);
    char *text = arena_alloc(len + 1);
    vsnprintf(text, len + 1, format, args);
    return text;
}

char *fmt(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = vfmt(format, args);
    va_end(args);
    return text;
}

char *text_copy(const char *text, size_t len)
{
    return memcpy(arena_alloc(len + 1), text, len);
}

char *text_trim(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t len = strlen(text);
    while (len > 0 && isspace((unsigned char)text[len - 1]))
        len--;
    return text_copy(text, len);
}

char *text_upper(const char *text)
{
    char *upper = fmt("%s", text);

    for (char *c = upper; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return upper;
}

/* Spells out control characters, so that a stranger's text cannot drive the terminal. */
char *text_printable(const char *text)
{
    size_t size = strlen(text) * strlen("\\x00") + 1, len = 0;
    char *out = arena_alloc(size);

    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if ((c < ' ' && c != '\n' && c != '\t') || c == 0x7f)
            len += (size_t)snprintf(out + len, size - len, "\\x%02x", c);
        else
            out[len++] = *text;
    }
    return out;
}

/* NULL equals only NULL. */
bool streq(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text), suffix_len = strlen(suffix);

    return len >= suffix_len && streq(text + len - suffix_len, suffix);
}

/* Whether text is one or more ASCII letters, digits and the given punctuation. */
bool text_is_made_of(const char *text, const char *punctuation)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c > 0x7f || !(isalnum(*c) || strchr(punctuation, *c)))
            return false;
    return *text != '\0';
}

bool text_is_utf8(const char *text)
{
    size_t left = strlen(text), room = left;
    bool is_ascii = true;

    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        /* Past U+10FFFF, which glibc's iconv lets through. */
        if (*c > 0xf4 || (*c == 0xf4 && c[1] > 0x8f))
            return false;
        is_ascii &= *c < 0x80;
    }
    if (is_ascii)
        return true;

    char *in = (char *)text, *out = arena_alloc(room);
    iconv_t converter = iconv_open("UTF-8", "UTF-8");
    bool valid = iconv(converter, &in, &left, &out, &room) != (size_t)-1;
    iconv_close(converter);
    return valid;
}

/* A host variable, or NULL if it is unset or empty. */
const char *env_value(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

/* Such as "1 file" or "2 files". */
const char *text_count(int count, const char *thing)
{
    return fmt("%d %s%s", count, thing, count == 1 ? "" : "s");
}
