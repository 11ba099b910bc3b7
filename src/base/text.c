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

/* The text up to the first of the characters in `stops`, or all of it. */
char *text_before(const char *text, const char *stops)
{
    return text_copy(text, strcspn(text, stops));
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
    bool is_utf8 = text_is_utf8(text);

    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        /* A terminal also obeys the C1 controls, such as U+009D for ESC ]. */
        if (is_utf8 && c == 0xc2 && (unsigned char)text[1] < 0xa0)
            len += (size_t)snprintf(out + len, size - len, "\\u%04x", (unsigned char)*++text);
        else if ((c < ' ' && c != '\n' && c != '\t') || c == 0x7f ||
                 (!is_utf8 && c >= 0x80 && c < 0xa0))
            len += (size_t)snprintf(out + len, size - len, "\\x%02x", c);
        else
            out[len++] = *text;
    }
    return out;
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

bool text_is_ascii(const char *text)
{
    while (*text && !(*text & 0x80))
        text++;
    return !*text;
}

bool text_is_utf8(const char *text)
{
    size_t left = strlen(text), room = left;

    if (text_is_ascii(text))
        return true;
    /* Past U+10FFFF, which glibc's iconv lets through. */
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c > 0xf4 || (*c == 0xf4 && c[1] > 0x8f))
            return false;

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

/* True if `text` matches one of the space-separated patterns, with fnmatch's `flags`. */
bool text_matches(const char *patterns, const char *text, int flags)
{
    char pattern[64];

    for (size_t len; *patterns; patterns += len + (patterns[len] == ' ')) {
        len = strcspn(patterns, " ");
        memcpy(pattern, patterns, len);
        pattern[len] = '\0';
        if (fnmatch(pattern, text, flags) == 0)
            return true;
    }
    return false;
}

const char *text_ago(time_t moment)
{
    int minutes = (int)((time(NULL) - moment) / 60);

    return minutes < 1         ? "just now"
           : minutes < 60      ? fmt("%d min ago", minutes)
           : minutes < 24 * 60 ? fmt("%s ago", text_count(minutes / 60, "hour"))
                               : fmt("%s ago", text_count(minutes / (24 * 60), "day"));
}

const char *text_size(int64_t bytes)
{
    return bytes >= 1000000000 ? fmt("%.1f GB", (double)bytes / 1e9)
           : bytes >= 1000000  ? fmt("%.0f MB", (double)bytes / 1e6)
                               : fmt("%.0f kB", (double)bytes / 1e3);
}
