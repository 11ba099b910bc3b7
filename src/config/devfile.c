/* Finds and reads a project's devcontainer.json, with the Dockerfile that it names. */
#include "config/config.h"

/* In the current directory or, inside a repository, above it up to the root. */
const char *devcontainer_find(const struct host *host)
{
    FOR_EACH_TEXT (dir, host_dirs_up_to_root(host))
        FOR_EACH_TEXT (name, LIST(".devcontainer/devcontainer.json", ".devcontainer.json"))
            if (path_is_file(path_join(dir, name)))
                return path_join(path_real(path_parent(path_join(dir, name))), path_name(name));
    return NULL;
}

/* The folder that the file describes: the parent of .devcontainer, or else its own. */
static const char *folder_of(const char *file)
{
    const char *dir = path_parent(file);

    FOR_EACH_TEXT (holder, LIST(dir, path_parent(dir)))
        if (streq(path_name(holder), ".devcontainer"))
            return path_parent(holder);
    return dir;
}

/* Reads a file of the project. Refuses a symlink out of it, which --allow would show and save. */
static int read_own(const struct host *host, const char *path, const char **text, struct err *err)
{
    if (!path_below(path_real(host->repo), path_real(path)))
        return fail(err, "%s is outside the project", path_real(path));
    return file_read_text(path, text, err);
}

static int load(const struct host *host, struct devcontainer *loaded, struct err *err)
{
    const char *text = NULL;
    int line;

    if (read_own(host, loaded->file, &text, err) < 0)
        return -1;
    if (!cJSON_IsObject(loaded->json = json_parse_as_typed(text, &line))) {
        struct list lines = list_lines(text);

        err_set(err, "this is not a JSON object");
        if ((size_t)line <= lines.len)
            err_explain_line(err, lines.at[line - 1]);
        return with_origin(err, ((struct origin){loaded->file, line}));
    }
    buf_str(&loaded->bytes, text);

    const char *name = json_text(loaded->json, "build/dockerfile");
    name = *name ? name : json_text(loaded->json, "dockerFile");
    if (!*name)
        return 0;
    loaded->dockerfile = path_absolute(path_parent(loaded->file), name);
    if (read_own(host, loaded->dockerfile, &text, err) < 0)
        return -1;
    buf_fmt(&loaded->bytes, "\n# Its Dockerfile, %s:\n%s", name, text);
    return 0;
}

int devcontainer_load(const struct host *host, const char *file, struct devcontainer *loaded,
                      struct err *err)
{
    *loaded = (struct devcontainer){.file = file, .folder = folder_of(file)};
    if (load(host, loaded, err) == 0)
        return 0;
    return with_origin(err, err->origin.file ? err->origin : ((struct origin){file, 0}));
}
