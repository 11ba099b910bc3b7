/*
 * Turns the entries of allow_hosts such as "@npm" into hosts, by asking the image's own package
 * managers. Only what the user controls has a say: neither the project nor a run can change the
 * image, the variables or the files that the answer comes from.
 */
#include "run/run.h"

static bool is_from_project(const struct view *view, const struct entry *entry)
{
    return entry->layer == L_PROJECT || (entry->setting == S_DOCKERFILE && entry->value &&
                                         view_can_write(view, entry->value->text));
}

/* Sets *own to the settings of the image and the variables, as they are without the project's. */
static int leave_out_project(const struct view *view, struct spec **own, bool *changes_image,
                             struct err *err)
{
    const struct spec *spec = view->spec;

    *own = spec_new(&spec->host, &spec->tool, spec->mode);
    *changes_image = spec->devcontainer != NULL;
    /* This keeps its image apart from the tool's own, in the notes on which images are in use. */
    (*own)->project_file = spec->host.repo;
    FOR_EACH_ENTRY (entry, spec) {
        enum setting_id id = entry->setting;
        bool is_image = id == S_IMAGE || id == S_DOCKERFILE || id == S_BUILD;

        if (is_from_project(view, entry))
            *changes_image |= is_image;
        else if ((is_image || id == S_CA_CERTS || id == S_ENV) &&
                 spec_set(*own, id, entry->key, entry->value, entry->origin, err) < 0)
            return -1;
    }
    return 0;
}

/* The user's settings files, and those of the user's variables that could name a mirror. */
static struct list variables_for(const struct view *view, const struct spec *own)
{
    const char *npmrc = inherit_npmrc(view), *pip_conf = inherit_pip_conf(view);
    struct list variables = LIST(fmt("DBOX_NPMRC=%s", npmrc ? npmrc : ""),
                                 fmt("DBOX_PIP_CONF=%s", pip_conf ? pip_conf : ""));

    FOR_EACH_VALUE (entry, own, S_ENV)
        if (entry->value->kind == V_PLAIN && strstr(entry->value->text, "://") &&
            !holds_credential(entry->value->text) && !holds_token_in_path(entry->value->text))
            list_add(&variables, fmt("%s=%s", entry->key, entry->value->text));
    return variables;
}

static void collect_output(void *output, int fd, const char *data, size_t len)
{
    if (fd == STDOUT_FILENO && ((struct buf *)output)->len < FILE_SIZE_LIMIT)
        buf_add(output, data, len);
}

/* Runs a container to its end. It removes itself, even if dbox is killed meanwhile. */
static int run_for_output(struct engine *engine, const cJSON *request, struct buf *output,
                          struct err *err)
{
    const char *name = fmt("dbox.%s.registries", random_hex());
    struct stream stream = {0};
    struct buf raw = {0};

    if (container_create(engine, name, request, err) < 0)
        return -1;
    int result = container_attach(engine, name, &stream, err);
    if (result == 0) {
        if (container_start(engine, name, err) < 0 ||
            stream_read_rest(engine, &stream, &raw, err) < 0)
            result = -1;
        stream_close(&stream);
    }
    container_remove(engine, name, &(struct err){0});
    frames_feed(&(struct frames){0}, buf_text(&raw), raw.len, collect_output, output);
    return result;
}

static cJSON *request_for(const struct engine *engine, const struct host *host, const char *image,
                          struct list argv, struct list variables)
{
    cJSON *request = cJSON_Parse(
        "{\"WorkingDir\": \"/\", \"Labels\": {\"dbox.role\": \"registries\"}, \"HostConfig\": "
        "{\"AutoRemove\": true, \"NetworkMode\": \"none\"}}");

    json_set_text(request, "Image", image);
    json_set_text(request, "User", fmt("%d:%d", engine->can.uid, engine->can.gid));
    json_set_text(json_at(request, "Labels"), "dbox.home", path_real(host->tree));
    json_set_list(request, "Entrypoint", argv);
    json_set_list(request, "Env", variables);
    engine_confine(engine, false, json_at(request, "HostConfig"));
    return request;
}

/*
 * The hosts of the http and https addresses in a text, as allow_hosts would name them. A loopback
 * address is left out: to the tool it means its own container, but to the sidecar maybe the host.
 */
static struct list hosts_in(const char *text)
{
    struct list hosts = {0};

    FOR_EACH_TEXT (word, list_split(text, " \n\",|")) {
        if (!starts_with(word, "http://") && !starts_with(word, "https://"))
            continue;
        const char *start = strstr(word, "://") + strlen("://");
        const char *authority = text_before(start, "/?#");
        const char *login_end = strrchr(authority, '@');
        struct value host = {.text = login_end ? login_end + 1 : authority};

        if (parse_allowed_host(&host, &(struct err){0}) == 0 && !starts_with(host.text, "127.") &&
            !starts_with(host.text, "0."))
            list_add(&hosts, host.text);
    }
    list_sort_unique(&hosts);
    return hosts;
}

/* The answer is saved, so that a container is needed only for a new image or new settings. */
static int ask_image(struct engine *engine, const struct spec *spec, const char *image,
                     struct list names, struct list variables, struct list *hosts, struct err *err)
{
    const char *script;
    struct buf output = {0};

    if (file_read_text(path_join(spec->host.share, "images/ask-registries"), &script, err) < 0)
        return -1;
    struct list argv = LIST("/bin/sh", "-c", script, "ask-registries");
    list_extend(&argv, names);
    const char *path = fmt("%s/registries/%s", engine->state_dir,
                           digest_of(LIST(image, digest_of(argv), digest_of(variables))));
    const char *saved = file_peek(path);

    if (saved) {
        *hosts = list_split(saved, "\n");
        return 0;
    }
    if (engine_learn(engine, err) < 0 ||
        run_for_output(engine, request_for(engine, &spec->host, image, argv, variables), &output,
                       err) < 0)
        return -1;
    if (!ends_with(buf_text(&output), "done\n"))
        return fail(err, "its shell did not finish");
    *hosts = hosts_in(buf_text(&output));
    return file_replace(path, list_join(*hosts, "\n"), err);
}

/*
 * Sets *hosts to `entries`, with each "@NAME" replaced by its hosts. `image` is the one that `spec`
 * resolves to, or NULL if that is not known yet.
 */
int registries_expand(struct engine *engine, const struct spec *spec, const char *image,
                      struct list entries, struct list *hosts, struct err *err)
{
    struct list names = {0}, found;
    struct spec *own;
    bool changes_image;

    *hosts = (struct list){0};
    FOR_EACH_TEXT (entry, entries)
        list_add(*entry == '@' ? &names : hosts, entry + (*entry == '@'));
    if (names.len == 0)
        return 0;

    struct view view = view_unguarded(spec);
    if (leave_out_project(&view, &own, &changes_image, err) < 0 ||
        ((changes_image || !image) &&
         image_resolve(engine, own, (struct list){0}, IMAGE_ENSURE, &image, err) < 0))
        return -1;
    if (ask_image(engine, spec, image, names, variables_for(&view, own), &found, err) < 0)
        return with_context(err, "cannot ask the image for its package registries");
    list_extend(hosts, found);
    return 0;
}
