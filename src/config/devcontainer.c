/* Turns a devcontainer.json into entries of the project's layer, which has that layer's limits. */
#include "config/config.h"

struct reader {
    struct spec *spec;
    struct origin origin;
    struct devcontainer *own;
    const cJSON *json;
    const char *local, *inside; /* its folder on the host, and in the container */
    struct list ignored;
};

static void complain(struct reader *reader, const char *message)
{
    spec_error(reader->spec, &(struct err){.message = message}, reader->origin);
}

static void set(struct reader *reader, enum setting_id id, const char *key,
                const struct value *value)
{
    struct err err;

    if (spec_set(reader->spec, id, key, value, reader->origin, &err) < 0)
        spec_error(reader->spec, &err, reader->origin);
}

static void set_text(struct reader *reader, enum setting_id id, const char *key, const char *text)
{
    struct err err;

    if (spec_set_text(reader->spec, id, key, text, reader->origin, &err) < 0)
        spec_error(reader->spec, &err, reader->origin);
}

static void ignore(struct reader *reader, const char *what)
{
    if (!list_has(reader->ignored, what))
        list_add(&reader->ignored, what);
}

/* The member at `path` if it is of one of these types. Another type is a problem. */
static const cJSON *member(struct reader *reader, const char *path, int types, const char *wanted)
{
    const cJSON *item = json_at(reader->json, path);

    if (item && !cJSON_IsNull(item) && !(item->type & types))
        complain(reader, fmt("%s must be %s", path, wanted));
    return item && (item->type & types) ? item : NULL;
}

static const char *text_of(const cJSON *item)
{
    return cJSON_IsString(item) ? item->valuestring : cJSON_PrintUnformatted(item);
}

/* The value of ${NAME[:VARIABLE[:DEFAULT]]}, or NULL for one that the specification lacks. */
static const char *substitute(struct reader *reader, const char *whole)
{
    char *rest = fmt("%s", whole);
    const char *name = strsep(&rest, ":"), *variable = strsep(&rest, ":");

    if (variable && list_has(LIST("localEnv", "env"), name)) {
        ignore(reader, fmt("${localEnv:%s}", variable));
        return rest ? rest : "";
    }
    return list_lookup(LIST(fmt("localWorkspaceFolder=%s", reader->local),
                            fmt("localWorkspaceFolderBasename=%s", path_name(reader->local)),
                            fmt("containerWorkspaceFolder=%s", reader->inside),
                            fmt("containerWorkspaceFolderBasename=%s", path_name(reader->inside)),
                            fmt("devcontainerId=%s", digest_of(LIST(reader->own->file)))),
                       whole);
}

/*
 * Expands ${...}. With `for_shell`, returns one shell word, in which the container itself expands
 * ${containerEnv:NAME}.
 */
static const char *expand(struct reader *reader, const char *text, bool for_shell)
{
    struct buf out = {0}, plain = {0};

    for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}'));
         text = end + 1) {
        char *inner = text_copy(start + 2, (size_t)(end - start - 2)), *rest = fmt("%s", inner);
        bool is_containers = for_shell && streq(strsep(&rest, ":"), "containerEnv") && rest;
        const char *name = is_containers ? strsep(&rest, ":") : "",
                   *value = substitute(reader, inner);

        buf_add(&plain, text, (size_t)(start - text));
        if (*name && parse_variable(&(struct value){.text = name}, &(struct err){0}) == 0) {
            buf_fmt(&out, "%s\"$(printenv %s || printf %%s %s)\"", shell_quoted(buf_text(&plain)),
                    name, shell_quoted(rest ? rest : ""));
            plain = (struct buf){0};
        } else {
            buf_str(&plain, value ? value : fmt("${%s}", inner));
        }
    }
    buf_str(&plain, text);
    return for_shell ? fmt("%s%s", buf_text(&out), shell_quoted(buf_text(&plain)))
                     : buf_text(&plain);
}

static const char *text_at(struct reader *reader, const char *path)
{
    const cJSON *item = member(reader, path, cJSON_String, "text");

    return item ? expand(reader, item->valuestring, false) : NULL;
}

/* A mount is an object, or text as for `docker run --mount`. Returns NAME=VALUE for each option. */
static struct list options_of(struct reader *reader, const cJSON *mount)
{
    struct list options = {0};
    const cJSON *option;

    FOR_EACH_TEXT (word, list_split(cJSON_IsString(mount) ? mount->valuestring : "", ","))
        list_add(&options, expand(reader, text_trim(word), false));
    cJSON_ArrayForEach (option, mount)
        list_add(&options, fmt("%s=%s", option->string ? option->string : "",
                               expand(reader, text_of(option), false)));
    return options;
}

static const char *target_in(struct list options)
{
    FOR_EACH_TEXT (name, LIST("target", "destination", "dst"))
        if (list_lookup(options, name))
            return list_lookup(options, name);
    return NULL;
}

/* Where workspaceMount puts the project, or NULL. */
static const char *workspace_target(struct reader *reader)
{
    struct list options =
        options_of(reader, member(reader, "workspaceMount", cJSON_String, "text"));
    const char *source = list_lookup(options, "source") ? list_lookup(options, "source")
                                                        : list_lookup(options, "src");

    if (source && streq(path_absolute(reader->local, source), reader->local))
        return target_in(options);
    if (options.len > 0)
        ignore(reader, "workspaceMount");
    return NULL;
}

/* Moves the tool's mount of the project. `first` says if the user wants the whole repository. */
static void read_workspace(struct reader *reader, const struct spec *first)
{
    struct spec *spec = reader->spec;
    const char *folder = text_at(reader, "workspaceFolder"), *cwd = path_real(spec->host.cwd);
    const char *usual = fmt("/workspaces/%s", path_name(reader->local));
    const char *target = workspace_target(reader);
    const struct entry *mounted = spec_entry(spec, S_MOUNTS, spec->host.cwd);
    const char *below = path_below(reader->own->folder, cwd);
    bool is_whole = spec_number(first, S_REPOSITORY) != 0;

    if (!folder || streq(folder, reader->local))
        return;
    if (!mounted || !below || folder[0] != '/' ||
        (is_whole && !streq(reader->local, spec->host.repo))) {
        ignore(reader, "workspaceFolder");
        return;
    }
    target = target ? target : path_below(usual, folder) ? usual : folder;
    struct value value = *mounted->value;
    value.text = is_whole ? spec->host.repo : value.text;
    set(reader, S_MOUNTS, mounted->key, NULL);
    set(reader, S_MOUNTS, is_whole ? target : path_join(target, below), &value);
    if (!*below && !streq(folder, target))
        set_text(reader, S_WORKDIR, "", folder);
    reader->inside = folder;
}

static void check_context(struct reader *reader, const char *dir)
{
    struct err err;

    if (project_check_context(reader->spec, dir, &err) < 0)
        spec_error(reader->spec, &err, reader->origin);
}

static void read_image(struct reader *reader)
{
    struct devcontainer *own = reader->own;
    const char *image = text_at(reader, "image"), *context = text_at(reader, "build/context");
    const cJSON *arg, *args = member(reader, "build/args", cJSON_Object, "an object");

    own->user = text_at(reader, "remoteUser");
    own->user = own->user ? own->user : text_at(reader, "containerUser");
    if (!own->dockerfile && !image)
        complain(reader, "it names neither an image nor a build.dockerfile");
    if (!own->dockerfile) {
        if (image)
            set_text(reader, S_IMAGE, "", image);
        return;
    }
    context = context ? context : text_at(reader, "context");
    own->context = path_absolute(path_parent(own->file), context ? context : ".");
    own->target = text_at(reader, "build/target");
    cJSON_ArrayForEach (arg, args)
        list_add(&own->args, fmt("%s=%s", arg->string, expand(reader, text_of(arg), false)));
    set_text(reader, S_DOCKERFILE, "", own->dockerfile);
    if (reader->spec->error_count == 0)
        check_context(reader, own->context);
}

static void read_features(struct reader *reader)
{
    struct devcontainer *own = reader->own;
    const cJSON *feature, *features = member(reader, "features", cJSON_Object, "an object");
    cJSON *expanded = cJSON_Duplicate(features, true), *option;

    cJSON_ArrayForEach (feature, expanded) {
        const char *folder = path_absolute(path_parent(own->file), feature->string);

        /* The CLI would fill in ${localEnv:} itself. */
        cJSON_ArrayForEach (option, feature)
            if (cJSON_IsString(option))
                option->valuestring = fmt("%s", expand(reader, option->valuestring, false));
        if (feature->string[0] != '.' && feature->string[0] != '/')
            continue;
        if (!path_is_dir(folder) || !streq(path_real(folder), folder) ||
            !path_below(path_join(own->folder, ".devcontainer"), folder))
            complain(reader,
                     fmt("the feature %s is no folder below .devcontainer", feature->string));
        else
            check_context(reader, folder);
        list_add(&own->local_features, folder);
    }
    if (!expanded || !expanded->child)
        return;

    cJSON *config = cJSON_CreateObject();
    cJSON_AddItemToObject(config, "features", expanded);
    json_set_list(config, "overrideFeatureInstallOrder",
                  json_texts(json_at(reader->json, "overrideFeatureInstallOrder")));
    FOR_EACH_TEXT (name, LIST("containerUser", "remoteUser"))
        if (text_at(reader, name) && *text_at(reader, name))
            json_set_text(config, name, text_at(reader, name));
    if (strstr(cJSON_PrintUnformatted(config), "${"))
        complain(reader, "its features hold a ${...} that dbox does not fill in");
    own->features = config;
}

/* True for `"KEY": "${localEnv:KEY}"`, which must not erase the value that dbox passes in. */
static bool leaves_to_the_user(struct reader *reader, const cJSON *variable)
{
    const char *text = text_of(variable);

    return (strstr(text, "${localEnv:") || strstr(text, "${env:")) &&
           (!*expand(reader, text, false) || spec_entry(reader->spec, S_ENV, variable->string));
}

static void read_variables(struct reader *reader, const char *path)
{
    const cJSON *item, *variables = member(reader, path, cJSON_Object, "an object");

    cJSON_ArrayForEach (item, variables) {
        const char *name = item->string;
        struct err err;

        if (leaves_to_the_user(reader, item))
            continue;
        if (cJSON_IsNull(item))
            set(reader, S_ENV, name, NULL);
        else if (!strstr(text_of(item), "${containerEnv:"))
            set_text(reader, S_ENV, name, expand(reader, text_of(item), false));
        else if (spec_key(S_ENV, &name, &err) < 0)
            spec_error(reader->spec, &err, reader->origin);
        else
            set_text(reader, S_ENV_FILES, fmt("%s-%s", path, name),
                     fmt("%s=%s", name, expand(reader, text_of(item), true)));
    }
}

/* A volume becomes a scratch(), so that it is this project's alone, whatever its name. */
static void read_mounts_and_ports(struct reader *reader)
{
    const cJSON *item, *mounts = member(reader, "mounts", cJSON_Array, "a list");
    const cJSON *ports = member(reader, "forwardPorts", cJSON_Array, "a list");

    cJSON_ArrayForEach (item, mounts) {
        struct list options = options_of(reader, item);
        const char *type = list_lookup(options, "type"), *target = target_in(options);

        if (!target)
            complain(reader, fmt("the mount %s has no target", text_of(item)));
        else if (!type || streq(type, "volume"))
            set(reader, S_MOUNTS, target, &(struct value){.kind = V_SCRATCH});
        else
            ignore(reader, fmt("the %s mount on %s", type, target));
    }
    cJSON_ArrayForEach (item, ports) {
        const char *port = text_of(item), *colon = strchr(port, ':');

        if (colon && !starts_with(port, "localhost:") && !starts_with(port, "127.0.0.1:"))
            ignore(reader, fmt("the port %s", port));
        else
            set_text(reader, S_FORWARD, colon ? colon + 1 : port, "true");
    }
}

/* A command as a shell line. A string is run by /bin/sh, and a list is an argv. */
static const char *command_line(struct reader *reader, const cJSON *command)
{
    struct list words = {0};
    const cJSON *word;

    if (cJSON_IsString(command))
        return fmt("/bin/sh -c %s", expand(reader, command->valuestring, true));
    cJSON_ArrayForEach (word, command)
        list_add(&words, expand(reader, text_of(word), true));
    return words.len > 0 ? list_join(words, " ") : ":";
}

/* The named commands as one script, or NULL. An object's commands run in parallel. */
static const char *script_of(struct reader *reader, struct list names)
{
    struct buf script = {0};

    FOR_EACH_TEXT (name, names) {
        const cJSON *item,
            *command = member(reader, name, cJSON_String | cJSON_Array | cJSON_Object,
                              "text, a list or an object");

        if (!cJSON_IsObject(command)) {
            if (command && !streq(cJSON_GetStringValue(command), ""))
                buf_fmt(&script, "%s\n", command_line(reader, command));
            continue;
        }
        buf_str(&script, "set --\n");
        cJSON_ArrayForEach (item, command)
            buf_fmt(&script, "%s & set -- \"$@\" $!\n", command_line(reader, item));
        buf_str(&script, "for job; do wait \"$job\"; done\n");
    }
    return script.len ? fmt("set -e\ncd %s\n%s", shell_quoted(reader->inside), script.data) : NULL;
}

/*
 * Wraps the start commands in a hook that waits at most 5 s, since one may be a server. Their
 * output goes to stderr, because stdout is the tool's.
 */
static const char *as_start_hook(const char *script)
{
    return fmt("log=/tmp/devcontainer-start.log\n"
               "(\n%s) >$log 2>&1 </dev/null & job=$!\n"
               "trap 'echo \"dbox: the start commands go on, with their output in $log\" >&2; exit "
               "0' USR1\n"
               "(sleep 5; kill -USR1 $$) >/dev/null 2>&1 & timer=$!\n"
               "wait $job || echo \"dbox: warning: a start command failed with status $?\" >>$log\n"
               "kill $timer; cat $log >&2\n",
               script);
}

/* Warns once of everything in the file that dbox does not obey. */
static void read_ignored(struct reader *reader)
{
    FOR_EACH_TEXT (name, LIST("initializeCommand", "privileged", "runArgs", "capAdd", "securityOpt",
                              "appPort", "build/options")) {
        const cJSON *item = json_at(reader->json, name);

        if (item && !cJSON_IsFalse(item) && !cJSON_IsNull(item) &&
            !(cJSON_IsArray(item) && !item->child))
            ignore(reader, name);
    }
    if (reader->ignored.len > 0)
        spec_problem(
            reader->spec,
            &(struct err){.message = fmt("not obeyed: %s", list_join(reader->ignored, ", ")),
                          .origin = reader->origin},
            true);
}

void devcontainer_apply(struct spec *spec, struct devcontainer *devcontainer,
                        const struct spec *first)
{
    const char *below = path_below(path_real(spec->host.repo), devcontainer->folder);
    const char *local = path_join(spec->host.repo, below ? below : "");
    struct origin origin = {devcontainer->file, 0};
    struct reader reader = {spec, origin, devcontainer, devcontainer->json, local, local, {0}};

    spec->layer = L_PROJECT;
    spec->layer_dir = local;
    spec->devcontainer = devcontainer;
    if (json_at(reader.json, "dockerComposeFile")) {
        struct err err = {.message = "dbox does not run Docker Compose",
                          .hint = "in a " PROJECT_FILE
                                  ", name the main service's `image` or `dockerfile`, "
                                  "and the others in `with`; or ignore this file with `d --deny`"};

        spec_error(spec, &err, origin);
        return;
    }
    read_workspace(&reader, first);
    read_image(&reader);
    read_features(&reader);
    read_variables(&reader, "containerEnv");
    read_variables(&reader, "remoteEnv");
    read_mounts_and_ports(&reader);
    devcontainer->creation =
        script_of(&reader, LIST("onCreateCommand", "updateContentCommand", "postCreateCommand"));
    const char *start = script_of(&reader, LIST("postStartCommand", "postAttachCommand"));
    if (start)
        set_text(&reader, S_PRE_EXEC, "devcontainer", as_start_hook(start));
    read_ignored(&reader);
}
