/* Finds the repositories inside a project. This runs at every start, so the search is bounded. */
#include "project/planning.h"

enum { DEPTH_LIMIT = 4, FOLDER_LIMIT = 1000 };

/* Adds the folders in `dir` to `next`. Returns true if `dir` has a .git, or a HEAD as a bare one
 * does. */
static bool look_into(const char *dir, struct list *next)
{
    DIR *stream = opendir(dir);
    bool has_git = false;

    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        const char *name = entry->d_name;

        has_git |= strcasecmp(name, ".git") == 0 || strcasecmp(name, "HEAD") == 0;
        if ((entry->d_type == DT_DIR ||
             (entry->d_type == DT_UNKNOWN && !path_is_link(path_join(dir, name)))) &&
            !streq(name, ".") && !streq(name, "..") && !streq(name, ".git") &&
            !streq(name, "node_modules") && !streq(name, ".venv") && next->len < FOLDER_LIMIT)
            list_add(next, path_join(dir, name));
    }
    if (stream)
        closedir(stream);
    return has_git;
}

/* Returns the folders that may be repositories below `root`, nearest first. */
struct list nested_repositories(const char *root)
{
    struct list level = LIST(root), found = {0};
    size_t seen = 0;

    for (int depth = 0; depth <= DEPTH_LIMIT && level.len > 0; depth++) {
        struct list next = {0};

        FOR_EACH_TEXT (dir, level)
            if (seen++ < FOLDER_LIMIT ? look_into(dir, &next) : path_exists(path_join(dir, ".git")))
                if (depth > 0)
                    list_add(&found, dir);
        level = next;
    }
    return found;
}
