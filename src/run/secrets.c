/* Fetches the secrets of a run. From here a value goes into the errand and nowhere else. */
#include "run/run.h"

#include <stdlib.h>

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

/* Adds NAME=VALUE for each secret in force. One that a later layer overrides is not fetched. */
int secrets_fetch(const struct spec *spec, struct list *secrets, struct err *err)
{
    FOR_EACH_VALUE (entry, spec, S_ENV) {
        const char *text = NULL;

        if (entry->value->kind == V_PLAIN)
            continue;
        if (fetch(entry->value, &text, err) < 0) {
            err->message = fmt("%s: %s", entry_name(entry), err->message);
            return with_origin(err, entry->origin);
        }
        list_add(secrets, fmt("%s=%s", entry->key, text));
    }
    return 0;
}
