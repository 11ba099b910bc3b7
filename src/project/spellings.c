/*
 * The user's guards on a file system that ignores case, as macOS's does. A mount covers one
 * spelling of a name, and the engine's kernel may not know that .ENV is .env.
 *
 * A file is therefore mounted under every spelling. A directory cannot be, as each spelling would
 * need all the mounts below it again. Linux lets a directory have only one name at a time, which
 * keeps its mounts in place wherever the file system tells it that two names are one directory.
 * Whether it does is checked from inside, before the tool starts.
 */
#include "project/planning.h"

enum { SPELLING_LIMIT = 512 };

/* The characters, other than capitals, that Unicode folds to ASCII letters. */
static const struct {
    const char *letters, *other;
} foldings[] = {
    {"k", "\u212a"},   {"s", "\u017f"},  {"ss", "\u00df"}, {"ss", "\u1e9e"},
    {"ff", "\ufb00"},  {"fi", "\ufb01"}, {"fl", "\ufb02"}, {"ffi", "\ufb03"},
    {"ffl", "\ufb04"}, {"st", "\ufb05"}, {"st", "\ufb06"},
};

static const char *with_case_swapped(const char *name)
{
    char *swapped = fmt("%s", name);

    for (char *c = swapped; *c; c++)
        *c = (char)(isupper((unsigned char)*c) ? tolower((unsigned char)*c)
                                               : toupper((unsigned char)*c));
    return swapped;
}

static bool ignores_case(const char *dir, const char *name)
{
    const char *swapped = with_case_swapped(name);

    if (streq(swapped, name) || !path_exists(path_join(dir, swapped)))
        return false;
    struct list listed = dir_names(dir);
    return !list_has(listed, name) || !list_has(listed, swapped);
}

/* True if the file system ignores the case of any part of `path`. */
bool path_ignores_case(const char *path)
{
    return !streq(spelling_other("/", path), path + 1);
}

/* Returns `below` with the case swapped in each part where the file system ignores case. */
const char *spelling_other(const char *dir, const char *below)
{
    struct list parts = {0};

    FOR_EACH_TEXT (name, list_split(below, "/")) {
        list_add(&parts, ignores_case(dir, name) ? with_case_swapped(name) : name);
        dir = path_join(dir, name);
    }
    return list_join(parts, "/");
}

/* Adds `start` followed by each spelling of `rest` to `found`. */
static void spell(const char *start, const char *rest, struct list *found)
{
    if (!*rest)
        list_add(found, start);
    if (!*rest || found->len > SPELLING_LIMIT)
        return;
    spell(fmt("%s%c", start, *rest), rest + 1, found);
    if (isalpha((unsigned char)*rest))
        spell(fmt("%s%c", start, *with_case_swapped(rest)), rest + 1, found);
    for (size_t i = 0; i < COUNT(foldings); i++)
        if (starts_with(text_upper(rest), text_upper(foldings[i].letters)))
            spell(fmt("%s%s", start, foldings[i].other), rest + strlen(foldings[i].letters), found);
}

/* Finds the other names that open the file at `path`. Most file systems have none. */
int spellings_of(const char *path, struct list *others, struct err *err)
{
    const char *dir = path_parent(path), *name = path_name(path);
    struct list all = {0};

    *others = (struct list){0};
    if (!ignores_case(dir, name))
        return 0;
    spell("", name, &all);
    if (all.len > SPELLING_LIMIT || !text_is_ascii(name)) {
        err_set(err,
                "cannot guard %s: its file system ignores case, and the name has too many "
                "spellings to cover",
                path);
        return with_hint(err, "guard a folder that holds it, or keep the project on a volume that "
                              "tells case apart");
    }
    FOR_EACH_TEXT (spelling, all)
        if (!streq(spelling, name) && path_exists(path_join(dir, spelling)))
            list_add(others, spelling);
    return 0;
}

/* Returns the name with each character that folds to ASCII letters replaced by those. */
const char *spelling_folded(const char *name)
{
    struct buf folded = {0};

    while (*name) {
        size_t i = 0;

        while (i < COUNT(foldings) && !starts_with(name, foldings[i].other))
            i++;
        buf_str(&folded, i < COUNT(foldings) ? foldings[i].letters : text_copy(name, 1));
        name += i < COUNT(foldings) ? strlen(foldings[i].other) : 1;
    }
    return buf_text(&folded);
}
