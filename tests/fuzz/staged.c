/*
 * Git's listing of an index, in which a run chooses the paths. Each path comes out as it went in,
 * with its own flags. Read as a listing itself, the input yields no path that is not in it.
 */
#include "work/index.c" /* for its reader, which otherwise gets only what git prints */

#include "fuzz.h"

#define ENTRY "100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391 0"

/* A path's length chooses its flag, so that each has another than its neighbours. */
static size_t flag_of(const char *path)
{
    return strlen(path) % COUNT(flags);
}

static void check_paths(struct list paths)
{
    struct pairs entries = {0};
    struct buf listing = {0};

    list_sort_unique(&paths);
    FOR_EACH_TEXT (path, paths) {
        buf_fmt(&listing, ENTRY "\t%s", path);
        buf_add(&listing, "", 1);
        buf_fmt(&listing, "  ctime: 0:0\n  size: 0\tflags: %lx\n", flags[flag_of(path)].bit);
    }
    parse(&entries, listing);
    assert(!entries.is_unreadable && entries.len == paths.len);
    FOR_EACH_TEXT (path, paths) {
        const char *value = pairs_find(entries, path);

        assert(index_entries_match(value, ENTRY "\t"));
        for (size_t i = 0; i < COUNT(flags); i++)
            assert(index_has_flag(value, flags[i].letter) == (i == flag_of(path)));
    }
}

void check_input(const char *data, size_t len)
{
    struct buf input = {text_copy(data, len), len, 0};
    struct pairs entries = {0};

    check_paths(records_of(input));
    parse(&entries, input);
    FOR_EACH_PAIR (entry, entries)
        assert(memmem(data, len, entry->key, strlen(entry->key)) && strchr(entry->value, '\t'));
}
