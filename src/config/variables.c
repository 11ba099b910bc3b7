/* $NAME, ${NAME} and ${NAME:-default} in flat files. Nothing here ever runs a command. */
#include "config/config.h"

enum { NESTING_LIMIT = 8, EXPANDED_LIMIT = 65536 };

static int expand(const char **cursor, struct list known, struct buf *out, int depth,
                  struct err *err);

/* Reads up to the closing brace. With `out` NULL the default is not needed, only well formed. */
static int read_default(const char **cursor, struct list known, struct buf *out, int depth,
                        struct err *err)
{
    while (**cursor && **cursor != '}') {
        if (**cursor == '$' || **cursor == '`') {
            if (expand(cursor, known, out, depth + 1, err) < 0)
                return -1;
            continue;
        }
        if (out && !strchr("\"'", **cursor))
            buf_add(out, *cursor, 1);
        ++*cursor;
    }
    return 0;
}

static int expand(const char **cursor, struct list known, struct buf *out, int depth,
                  struct err *err)
{
    bool braced = (*cursor)[1] == '{';
    const char *start = *cursor + 1 + braced, *end = start;

    if (**cursor == '`' || (*cursor)[1] == '(') {
        err_set(err, "commands in $(...) or `...` are never run from this file");
        return with_hint(err, "write the value out, or compute it in Lua");
    }
    while (*end == '_' || isalpha((unsigned char)*end) ||
           (end > start && isdigit((unsigned char)*end)))
        end++;
    const char *name = text_copy(start, (size_t)(end - start));
    /* `known` holds NAME=VALUE for the file's earlier lines, which go before the host's. */
    const char *value = !*name ? "$" : list_lookup(known, name);
    value = value ? value : getenv(name);

    if (depth > NESTING_LIMIT)
        return fail(err, "defaults are nested past the limit of %d", NESTING_LIMIT);
    if (braced && starts_with(end, ":-")) {
        end += 2;
        value = value ? value : "";
        if (read_default(&end, known, *value ? NULL : out, depth, err) < 0)
            return -1;
    }
    if (braced && (!*name || *end++ != '}'))
        return fail(err, "only ${NAME} and ${NAME:-default} can be expanded");
    *cursor = end;
    if (out && !value) {
        err_set(err, "the variable %s is not set", name);
        return with_hint(err, "set it, or give a default: ${%s:-default}", name);
    }
    if (out)
        buf_str(out, value);
    if (out && out->len > EXPANDED_LIMIT)
        return fail(err, "the value grows past the limit of 64 KiB");
    return 0;
}

/* Expands what starts at the $ or ` under the cursor, and moves the cursor past it. */
int variable_expand(const char **cursor, struct list known, struct buf *out, struct err *err)
{
    return expand(cursor, known, out, 0, err);
}
