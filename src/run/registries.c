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

/* The hosts of the http and https addresses in a text, as allow_hosts would name them. */
static struct list hosts_in(const char *text)
{
    struct list hosts = {0};

    FOR_EACH_TEXT (word, list_split(text, " \n\",|"))
        if (text_matches("http://* https://*", word, 0) && host_of_url(word, NULL))
            list_add(&hosts, host_of_url(word, NULL));
    list_sort_unique(&hosts);
    return hosts;
}

/*
 * Asks in a container that has no network and no mounts. The answer is saved, so that one is needed
 * only for a new image or new settings.
 */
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
    struct container_query query = {"registries", path_real(spec->host.tree), image, "none", argv,
                                    variables};
    if (engine_learn(engine, err) < 0 || container_query(engine, query, &output, err) < 0)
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
