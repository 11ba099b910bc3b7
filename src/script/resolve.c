/* Reads the layers in order, and decides whether the project's files are among them. */
#include "script/vm.h"

static int stop_unapproved(struct spec *spec, const char *file, enum approval approval,
                           struct err *err)
{
    spec->unapproved = spec->unapproved ? spec->unapproved : file;
    if (approval == DISTURBED)
        err_set(err, "%s was %s by a run", file, path_exists(file) ? "changed" : "removed");
    else if (approval == CHANGED)
        err_set(err, "%s has changed since you allowed it", file);
    else
        err_set(err, "%s is not allowed yet", file);
    return with_hint(err, "`d --allow` shows and approves %s",
                     path_exists(file) ? "it; `d --deny` ignores it" : "that; or put it back");
}

/* The file is read once, so the bytes that run are those that were compared with the approval. */
static int read_project(struct spec *spec, const char *file, struct err *err)
{
    struct buf bytes = {0};
    const char *text;

    spec->layer = L_PROJECT;
    if (approval_of(&spec->host, file, NULL) == DENIED)
        return 0;
    if (path_exists(file) && file_read(file, &bytes, err) < 0)
        return with_hint(err, "`d --deny` ignores it");
    enum approval approval = approval_of(&spec->host, file, path_exists(file) ? &bytes : NULL);
    if (approval != ALLOWED && spec->is_outside_project)
        return 0;
    if (approval != ALLOWED)
        return stop_unapproved(spec, file, approval, err);
    if (text_from_saved(bytes, &text, err) < 0)
        return with_origin(err, ((struct origin){file, 0}));

    /* Named as the user typed it, so that dir "." is ctx.repo. */
    const char *below = path_below(path_real(spec->host.repo), path_parent(file));
    spec->layer_dir = path_join(spec->host.repo, below ? below : "");
    spec->project_file = file;
    layer_run_lua(spec, text, file);
    return 0;
}

static struct list projects_files(const struct host *host)
{
    struct list files = {0};

    FOR_EACH_TEXT (name, LIST("projects.lua", "projects.local.lua"))
        if (path_exists(path_join(host->tree, name)))
            list_add(&files, path_join(host->tree, name));
    return files;
}

/* Reads projects.lua. Nearly every line of it needs `dbox`, so that is predefined. */
static void read_projects(struct spec *spec)
{
    const struct host *host = &spec->host;
    const char *text;
    struct err err;

    spec->layer = L_PROJECTS;
    spec->layer_dir = host->tree;
    FOR_EACH_TEXT (file, projects_files(host)) {
        if (file_read_text(file, &text, &err) < 0)
            spec_problem(spec, &err, false);
        else
            layer_run_lua(spec, fmt("local dbox = require 'dbox'; %s", text), file);
    }
    FOR_EACH_TEXT (dir, LIST(host->cwd, host->repo))
        if (path_exists(path_join(dir, ".dbox.local.lua")))
            spec_problem(
                spec,
                &(struct err){
                    .message = "this file is not read, since a run could write it",
                    .hint = fmt(
                        "move its lines to %s/projects.lua, inside: if dbox.under %s then ... end",
                        path_short(host->tree), lua_quoted(path_short(dir))),
                    .origin.file = path_join(dir, ".dbox.local.lua")},
                true);
}

/* Applies the user's saved answer on mounting the whole repository, as a default. */
static void read_repository_answer(struct spec *spec)
{
    if (streq(spec->host.cwd, spec->host.repo))
        return;
    const char *path = repository_answer_path(&spec->host), *answer = file_peek(path);
    if (answer)
        spec_set_text(spec, S_REPOSITORY, "", answer, (struct origin){path, 0}, &(struct err){0});
}

/* How the project's file is to be read. */
struct terms {
    const char *file; /* NULL leaves it out */
    const struct spec *own;
    bool is_outside;
    struct devcontainer *devcontainer;
    const struct spec *first; /* as read without that */
};

/* A profile that does not exist yet is read from its template. */
static struct spec *read_layers(const struct host *host, const struct tool *tool,
                                const struct invocation *invocation, struct terms terms)
{
    struct spec *spec = spec_new(host, tool, invocation->mode);
    struct err err;

    spec->args = invocation->args;
    spec->tty = invocation->tty;
    spec->workspace = invocation->workspace;
    spec->overrides = invocation->overrides;
    spec->own = terms.own;
    spec->is_companion = invocation->is_companion;
    spec->is_outside_project = terms.is_outside;
    if (!invocation->skip_project)
        read_repository_answer(spec);
    layer_read(spec, L_GLOBAL, host->tree, host->tree);
    layer_read(spec, L_SHIPPED, tool->shipped_dir, tool->dir);
    layer_read(spec, L_TOOL, tool->dir, tool->dir);
    layer_read(spec, L_PROFILE,
               path_is_dir(tool->profile_dir) ? tool->profile_dir : tool->template_dir,
               tool->profile_dir);
    if (terms.devcontainer)
        devcontainer_apply(spec, terms.devcontainer, terms.first);
    if (terms.file && read_project(spec, terms.file, &err) < 0)
        spec_problem(spec, &err, false);
    if (!invocation->skip_project)
        read_projects(spec);
    layer_read_overrides(spec, invocation->overrides);
    hooks_run_finally(spec);
    return spec;
}

/* True if the tool mounts the project, or if one of the user's own layers mounts a part of it. */
static bool sees_project(const struct spec *spec)
{
    const char *root = path_real(spec->host.repo);

    FOR_EACH_VALUE (entry, spec, S_MOUNTS) {
        if (entry->value->is_project)
            return true;
        if (entry->layer == L_PROJECT || entry->value->kind == V_SCRATCH ||
            path_below(spec->host.tree, entry->value->text))
            continue;
        if (paths_overlap(root, path_real(entry->value->text)))
            return true;
    }
    return false;
}

static bool service_sees_project(const struct spec *spec, struct terms terms)
{
    if (spec->mode == MODE_SERVICE || !spec_runs_in_service(spec))
        return false;
    struct spec *service =
        read_layers(&spec->host, &spec->tool, &(struct invocation){.mode = MODE_SERVICE}, terms);
    scripts_release(service);
    return sees_project(service);
}

/*
 * Reads the user's layers alone, because projects.lua comes after the project's file but sets
 * limits on it. NULL if there is no projects.lua.
 */
static const struct spec *read_own(const struct host *host, const struct tool *tool,
                                   const struct invocation *invocation)
{
    struct invocation plain = *invocation;

    if (projects_files(host).len == 0)
        return NULL;
    plain.overrides = (struct list){0};
    struct spec *own = read_layers(host, tool, &plain, (struct terms){0});
    scripts_release(own);
    return own;
}

/* `d --allow` takes no tool, so it finds only the usual file, or one that all tools would read. */
static bool is_hidden_from_allow(const struct entry *choice, bool has_project_file)
{
    return choice->layer != L_GLOBAL && choice->layer != L_PROJECT && choice->layer != L_PROJECTS &&
           (has_project_file || !entry_is_switch(choice));
}

/*
 * Returns whether there is a devcontainer.json to apply, or -1. One that no setting asks for counts
 * only where there is no .dbox.lua, and once it has been approved.
 */
static int choose_devcontainer(struct spec *spec, bool has_project_file,
                               struct devcontainer *chosen, struct err *err)
{
    const struct entry *entry = spec_last_write(spec, S_DEVCONTAINER, "");
    const struct host *host = &spec->host;

    if (entry ? !entry->value || streq(entry->value->text, "false") : has_project_file)
        return 0;
    const char *file =
        entry && !entry_is_switch(entry) ? entry->value->text : devcontainer_find(host);
    if (!file && entry && (entry->layer == L_PROJECT || entry->layer == L_COMMAND_LINE)) {
        err_set(err,
                "there is no .devcontainer/devcontainer.json here, or above in this repository");
        return with_origin(err, entry->origin);
    }
    if (!file)
        return 0;
    file = path_join(path_real(path_parent(file)), path_name(file));
    bool is_read = devcontainer_load(host, file, chosen, err) == 0;
    enum approval approval = approval_of(host, file, is_read ? &chosen->bytes : NULL);
    if (approval == DENIED || (approval == UNDECIDED && !entry))
        return 0;
    if (!is_read)
        return -1;
    if (approval == ALLOWED)
        return 1;
    stop_unapproved(spec, file, approval, err);
    if (entry && is_hidden_from_allow(entry, has_project_file))
        err->hint = "a run of this tool at a terminal shows it, and asks";
    return -1;
}

/*
 * Reads all layers again if a devcontainer.json applies. Any layer can decide that, but the file
 * must be applied before the project's .dbox.lua.
 */
static struct spec *add_devcontainer(struct spec *spec, const struct invocation *invocation,
                                     struct terms terms)
{
    struct err err;

    terms.devcontainer = NEW(struct devcontainer);
    int found = choose_devcontainer(spec, terms.file, terms.devcontainer, &err);
    if (found < 0)
        spec_problem(spec, &err, false);
    if (found <= 0)
        return spec;
    scripts_release(spec);
    terms.first = spec;
    if (invocation->label)
        terms.devcontainer->label = invocation->label;
    if (!terms.file)
        terms.own = read_own(&spec->host, &spec->tool, invocation);
    return read_layers(&spec->host, &spec->tool, invocation, terms);
}

struct spec *resolve(const struct host *host, const struct tool *tool,
                     const struct invocation *invocation)
{
    struct terms terms = {.file = invocation->skip_project ? NULL : project_file_find(host)};

    if (terms.file)
        terms.own = read_own(host, tool, invocation);
    struct spec *spec = read_layers(host, tool, invocation, terms);
    if (!invocation->skip_project && sees_project(spec))
        return add_devcontainer(spec, invocation, terms);
    if (!terms.file || service_sees_project(spec, terms))
        return spec;
    scripts_release(spec);
    terms.is_outside = true;
    return read_layers(host, tool, invocation, terms);
}

/* Reads a spec again, now that the label of its devcontainer's image is known. */
struct spec *resolve_with_label(const struct spec *spec, const char *label)
{
    struct invocation invocation = {.mode = spec->mode,
                                    .args = spec->args,
                                    .tty = spec->tty,
                                    .workspace = spec->workspace,
                                    .overrides = spec->overrides,
                                    .label = label};

    return resolve(&spec->host, &spec->tool, &invocation);
}

/* Resolves a word such as claude-work. Returns NULL with the first error, if there is one. */
struct spec *resolve_word(const struct host *host, const char *word,
                          const struct invocation *invocation, struct err *err)
{
    struct tool tool;

    if (catalog_find(host, word, &tool, err) < 0)
        return NULL;
    struct spec *spec = resolve(host, &tool, invocation);
    return spec_first_error(spec, err) < 0 ? NULL : spec;
}

/* The command line's layer alone, for a command in a container that another run has made. */
struct spec *resolve_overrides(const struct host *host, const struct tool *tool,
                               const struct invocation *invocation)
{
    struct spec *spec = spec_new(host, tool, MODE_COMMAND);

    spec->args = invocation->args;
    spec->tty = invocation->tty;
    spec->workspace = invocation->workspace;
    layer_read_overrides(spec, invocation->overrides);
    return spec;
}
