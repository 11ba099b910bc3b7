/* Fetches the secrets of a run. A value goes only into the exec request or the proxy config. */
#include "run/run.h"

static int from_command(struct list argv, const char **text, struct err *err)
{
    struct buf output = {0};
    int status = process_run(argv, NULL, &output, err);

    if (output.len > FILE_SIZE_LIMIT)
        return fail(err, "%s printed more than the limit of 1 MiB", argv.at[0]);
    if (status != 0)
        return status < 0 ? -1 : fail(err, "%s ended with status %d", argv.at[0], status);
    return text_from_saved(output, text, err);
}

static int fetch(const struct value *value, const char **text, struct err *err)
{
    if (value->kind == V_SECRET_ENV) {
        *text = getenv(value->text);
        return *text ? 0 : fail(err, "the variable %s is not set", value->text);
    }
    if (value->kind == V_SECRET_FILE ? file_read_text(value->text, text, err) < 0
                                     : from_command(value->argv, text, err) < 0)
        return -1;
    size_t len = strlen(*text);
    while (len > 0 && (*text)[len - 1] == '\n')
        len--;
    *text = text_copy(*text, len);
    return len > 0 ? 0 : fail(err, "the secret is empty");
}

/* A key that the tool can read in its file is not hidden. */
static int check_out_of_sight(const struct view *view, const struct workspace *workspace,
                              const struct value *value, struct err *err)
{
    if (value->kind != V_SECRET_FILE)
        return 0;
    const char *path = path_real(value->text),
               *below = path_below(path_real(view->spec->host.repo), path);
    if (workspace->name && below)
        path = path_join(workspace->files, below);
    const char *place = path_exists(path) ? view_place_of(view, path) : NULL;
    if (!place || streq(mounts_holding(&view->mounts, place)->text, ""))
        return 0;
    err_set(err, "the tool could read %s, since that is mounted", value->text);
    return with_hint(err, "move the file, or add it to `mask`");
}

/* A secret that a later layer overrides is not fetched. */
int secrets_fetch(const struct view *view, const struct workspace *workspace,
                  struct secrets *secrets, struct err *err)
{
    FOR_EACH_VALUE (entry, view->spec, S_ENV) {
        const struct value *value = entry->value;
        const char *text = NULL;

        if (value->kind == V_PLAIN)
            continue;
        if (fetch(value, &text, err) < 0 ||
            (value->hosts.len > 0 && (check_out_of_sight(view, workspace, value, err) < 0 ||
                                      key_hide(entry, &text, &secrets->proxy_config, err) < 0))) {
            err->message = fmt("%s: %s", entry_name(entry), err->message);
            return with_origin(err, entry->origin);
        }
        list_add(&secrets->variables, fmt("%s=%s", entry->key, text));
    }
    return 0;
}

/* NAME=VALUE for an entry of `env`, secret or not. */
const char *secrets_assignment(const struct secrets *secrets, const struct entry *entry)
{
    return fmt("%s=%s", entry->key,
               entry->value->kind == V_PLAIN ? entry->value->text
                                             : list_lookup(secrets->variables, entry->key));
}
