/* .dockerignore: the first line of the input is a path, and the rest is the file. */
#include "fuzz.h"
#include "image/recipe.h"

#include <fnmatch.h>

enum { DEEPEST = 6, MOST_PARTS = 10 };

/* Tries every way to match exactly. Too slow for dbox, and plainly right. */
static bool model_matches(const char **parts, const char **names, size_t count)
{
    if (!*parts || count == 0)
        return !*parts && count == 0;
    if (!streq(*parts, "**"))
        return fnmatch(*parts, *names, 0) == 0 && model_matches(parts + 1, names + 1, count - 1);
    /* At the end it stands for what a directory holds, not for the directory. */
    return !parts[1] || model_matches(parts + 1, names, count) ||
           model_matches(parts, names + 1, count - 1);
}

void check_input(const char *data, size_t len)
{
    const char *text = saved_text(data, len), *file = text ? strchr(text, '\n') : NULL;

    if (!file)
        return;
    const char *path = path_clean(fmt("/%.*s", (int)(file - text), text)) + 1;
    struct list patterns = ignore_parse(file + 1), names = list_split(path, "/");
    bool ignored = ignore_matches(patterns, path), expected = false;

    /* The walk of a build's context relies on this to skip a directory. */
    if (ignored && !ignore_has_exceptions(patterns))
        assert(ignore_matches(patterns, path_join(path, "child")));
    if (names.len == 0 || names.len > DEEPEST)
        return;
    assert(ignore_matches(ignore_parse(fmt("%s\n**", file)), path));
    assert(!ignore_matches(ignore_parse(fmt("%s\n!*", file)), path));

    FOR_EACH_TEXT (pattern, patterns) {
        struct list parts = list_split(pattern + (pattern[0] == '!'), "/");

        assert(parts.len > 0);
        if (parts.len > MOST_PARTS)
            return;
        for (size_t count = 1; count <= names.len; count++)
            if (model_matches(parts.at, names.at, count))
                expected = pattern[0] != '!';
    }
    assert(ignored == expected);
}
