/*
 * A path in a snapshot, which a run chooses. Its repository lies above it, an object has the name
 * that its path spells, and a submodule of any name is told from the files of its repository.
 */
#include "fuzz.h"
#include "work/vault.h"

static void check_path(const char *path)
{
    const char *git_dir, *hex;
    enum git_part part = git_part_of(path, &git_dir);
    enum pack_kind kind;
    enum object_file file = object_file_of(path, &kind, &hex);

    assert(!git_dir || (part != NOT_GIT && *path_below(git_dir, path)));
    assert(!git_dir || path_below(git_common_dir(git_dir), git_dir));
    assert(file == NO_OBJECT || part == GIT_OBJECT);
    if (file == NO_OBJECT || file == OBJECT_CACHE)
        return;
    assert(strlen(hex) == (kind == PACK_SHA1 ? ID_LEN : 2 * DIGEST_MOST));
    assert(file == OBJECT_LOOSE ? ends_with(path, fmt("/%.2s/%s", hex, hex + 2))
                                : strstr(path_name(path), hex) != NULL);
}

static void check_submodule(const char *name)
{
    const char *marked = ".git/modules", *git_dir;

    FOR_EACH_TEXT (part, list_split(name, "/"))
        marked = path_join(marked, module_name(part));
    assert(git_part_of(path_join(marked, "index"), &git_dir) == GIT_INDEX);
    assert(streq(git_dir, marked) && streq(path_unmarked(marked), path_join(".git/modules", name)));
}

void check_input(const char *data, size_t len)
{
    const char *path = text_copy(data, len);

    if (!*path || !index_path_is_clean(path))
        return;
    assert(*path != '/' && !list_has(list_split(path, "/"), ".."));
    check_path(path);
    if (!strchr(path, MODULE_MARK))
        check_submodule(path);
}
