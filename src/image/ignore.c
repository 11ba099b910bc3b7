/* .dockerignore, which Docker leaves to the client. The last pattern that matches decides. */
#include "image/recipe.h"

/* Each pattern comes back clean and relative, with "!" still before an exception. */
struct list ignore_parse(const char *text)
{
    struct list patterns = {0};

    FOR_EACH_TEXT (line, list_lines(text)) {
        const char *pattern = typed_trim(line);
        bool is_exception = pattern[0] == '!';

        pattern = path_clean(typed_trim(pattern + is_exception));
        pattern += pattern[0] == '/';
        /* Only in the first column does # start a comment. */
        if (line[0] == '#' || !*pattern || streq(pattern, "."))
            continue;
        /* Docker reads "**.go" as any depth, then "*.go". */
        if (starts_with(pattern, "**") && pattern[2] && pattern[2] != '/')
            pattern = fmt("**/%s", pattern + 1);
        /* After "./", a "!" is part of a name. */
        list_add(&patterns, fmt("%s%s",
                                is_exception        ? "!"
                                : pattern[0] == '!' ? "\\"
                                                    : "",
                                pattern));
    }
    return patterns;
}

/* Whether the pattern matches the path or a parent of it. Backtracks only to the last "**". */
static bool matches(struct list parts, struct list names)
{
    size_t part = 0, name = 0, retry_part = 0, retry_name = 0;

    while (part < parts.len && name < names.len) {
        if (streq(parts.at[part], "**")) {
            retry_part = ++part;
            retry_name = name;
        } else if (fnmatch(parts.at[part], names.at[name], 0) == 0) {
            part++;
            name++;
        } else if (retry_part > 0) {
            part = retry_part;
            name = ++retry_name;
        } else {
            return false;
        }
    }
    return part == parts.len;
}

bool ignore_matches(struct list patterns, const char *path)
{
    uint64_t mark = arena_mark();
    struct list names = list_split(path, "/");
    bool ignored = false;

    FOR_EACH_TEXT (pattern, patterns) {
        bool is_exception = pattern[0] == '!';
        if (ignored == is_exception && matches(list_split(pattern + is_exception, "/"), names))
            ignored = !is_exception;
    }
    arena_release(mark);
    return ignored;
}

bool ignore_has_exceptions(struct list patterns)
{
    FOR_EACH_TEXT (pattern, patterns)
        if (pattern[0] == '!')
            return true;
    return false;
}
