/* Finds and reads a project's devcontainer.json, with the Dockerfile that it names. */
#include "config/config.h"

static void add_if_file(struct list *files, const char *path)
{
    if (path_is_file(path))
        list_add(files, path_join(path_real(path_parent(path)), path_name(path)));
}

/*
 * Lists those in the current directory and, inside a repository, above it up to the root. The ones
 * in a folder of their own below .devcontainer come last, as the specification has it.
 */
struct list devcontainer_choices(const struct host *host)
{
    struct list dirs = host_dirs_up_to_root(host), files = {0};

    FOR_EACH_TEXT (dir, dirs)
        FOR_EACH_TEXT (name, LIST(".devcontainer/devcontainer.json", ".devcontainer.json"))
            add_if_file(&files, path_join(dir, name));
    FOR_EACH_TEXT (dir, dirs)
        FOR_EACH_TEXT (name, dir_names(path_join(dir, ".devcontainer")))
            add_if_file(&files, path_join(dir, fmt(".devcontainer/%s/devcontainer.json", name)));
    return files;
}

const char *devcontainer_find(const struct host *host)
{
    struct list files = devcontainer_choices(host);

    return files.len > 0 ? files.at[0] : NULL;
}

/* Holds the label that its image had in the last run, so that a spec needs no engine. */
const char *devcontainer_label_path(const struct host *host, const struct devcontainer *loaded)
{
    return fmt("%s/labels/%s", host->state,
               digest_of(LIST(loaded->file, buf_text(&loaded->bytes))));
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
    const char *from_root = path_below("${localWorkspaceFolder}", name);
    loaded->dockerfile = from_root ? path_absolute(loaded->folder, from_root)
                                   : path_absolute(path_parent(loaded->file), name);
    if (read_own(host, loaded->dockerfile, &text, err) < 0)
        return -1;
    buf_fmt(&loaded->bytes, "\n# Its Dockerfile, %s:\n%s", name, text);
    return 0;
}

int devcontainer_load(const struct host *host, const char *file, struct devcontainer *loaded,
                      struct err *err)
{
    *loaded = (struct devcontainer){.file = file, .folder = folder_of(file)};
    if (load(host, loaded, err) < 0)
        return with_origin(err, err->origin.file ? err->origin : ((struct origin){file, 0}));
    const char *label = file_peek(devcontainer_label_path(host, loaded));
    loaded->label = label ? label : "";
    return 0;
}
