/* A folder below TMPDIR for the files of one input. After a finding it stays, to be looked at. */
#include "fuzz.h"

static char folder[PATH_MAX];

static void remove_folder(void)
{
    tree_remove(folder);
}

/* Returns the folder's real path, and empties it. */
const char *folder_fresh(void)
{
    if (!*folder) {
        const char *parent = env_value("TMPDIR");
        char *made = mkdtemp(fmt("%s/dbox-fuzz.XXXXXX", parent ? parent : "/tmp"));

        assert(made && realpath(made, folder));
        atexit(remove_folder);
    }
    FOR_EACH_TEXT (name, dir_names(folder))
        tree_remove(path_join(folder, name));
    return folder;
}

/* Returns the file's path. Nothing is written if no file can have that name. */
const char *folder_put(const char *dir, const char *name, const char *data, size_t len)
{
    const char *path = path_join(dir, path_clean(fmt("/%s", name)) + 1);
    struct err err;

    if (dir_make(path_parent(path), 0700, &err) == 0)
        file_write_bytes(path, (struct buf){(char *)data, len, 0}, 0600, &err);
    return path;
}

/* Form feeds divide the data into files, and the first line of each is its path. */
void folder_fill(const char *dir, const char *data, size_t len)
{
    for (size_t at = 0, size; at < len; at += size + 1) {
        const char *file = data + at, *end = memchr(file, '\f', len - at);

        size = end ? (size_t)(end - file) : len - at;
        const char *line_end = memchr(file, '\n', size);
        if (line_end)
            folder_put(dir, text_copy(file, (size_t)(line_end - file)), line_end + 1,
                       (size_t)(file + size - line_end - 1));
    }
}
