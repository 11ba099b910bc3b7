/* Asks a spec what is in force. */
#include "config/config.h"

size_t spec_bucket_of(const struct spec *spec, enum setting_id id, const char *key)
{
    size_t hash = id;

    for (; *key; key++)
        hash = hash * 31 + (unsigned char)*key;
    return hash % COUNT(spec->buckets);
}

/* The last write to a key, even if that removed it; NULL if there was none. */
const struct entry *spec_last_write(const struct spec *spec, enum setting_id id, const char *key)
{
    const struct entry *entry = spec->buckets[spec_bucket_of(spec, id, key)];

    while (entry && (entry->setting != id || !streq(entry->key, key)))
        entry = entry->next_in_bucket;
    return entry;
}

/* This entry or the next of its setting that holds a value and was not overridden. */
const struct entry *entry_in_force(const struct entry *entry)
{
    while (entry && (entry->overridden || !entry->value))
        entry = entry->next_of_setting;
    return entry;
}

/* NULL unless the key has a value. */
const struct entry *spec_entry(const struct spec *spec, enum setting_id id, const char *key)
{
    const struct entry *entry = spec_last_write(spec, id, key);

    return entry && entry->value ? entry : NULL;
}

const char *spec_text(const struct spec *spec, enum setting_id id)
{
    const struct entry *entry = spec_entry(spec, id, "");

    return entry ? entry->value->text : NULL;
}

double spec_number(const struct spec *spec, enum setting_id id)
{
    const struct entry *entry = spec_entry(spec, id, "");

    return entry ? entry->value->number : 0;
}

/* In the order of their last writes. */
struct list spec_keys(const struct spec *spec, enum setting_id id)
{
    struct list keys = {0};

    FOR_EACH_VALUE (entry, spec, id)
        list_add(&keys, entry->key);
    return keys;
}

/* Post hooks run backwards. A step that is rewritten keeps its place: others may need it. */
struct list spec_keys_in_running_order(const struct spec *spec, enum setting_id id)
{
    struct list written = spec_keys(spec, id), keys = {0};

    if (id == S_BUILD || id == S_ON_CREATE) {
        for (const struct entry *entry = spec->first_of[id]; entry; entry = entry->next_of_setting)
            if (!entry->overrides && spec_entry(spec, id, entry->key))
                list_add(&keys, entry->key);
        return keys;
    }
    if (id != S_POST_EXEC && id != S_HOST_POST)
        return written;
    while (written.len > 0)
        list_add(&keys, written.at[--written.len]);
    return keys;
}

/* Of `image` and `dockerfile`, the later wins; an earlier `image` is the Dockerfile's BASE. */
const char *spec_dockerfile(const struct spec *spec)
{
    const struct entry *image = spec_entry(spec, S_IMAGE, "");
    const struct entry *file = spec_entry(spec, S_DOCKERFILE, "");

    return file && (!image || file->position > image->position) ? file->value->text : NULL;
}

/* Whether `d tool` goes to the service's container. */
bool spec_runs_in_service(const struct spec *spec)
{
    return spec_entry(spec, S_SERVICE, "") && !streq(spec_text(spec, S_COMMAND_CONTAINER), "new");
}

/* Removing the setting must not open more than the default does. */
bool spec_is_internet(const struct spec *spec)
{
    return !spec_text(spec, S_NETWORK) || streq(spec_text(spec, S_NETWORK), "internet");
}

bool spec_is_restricted(const struct spec *spec)
{
    return streq(spec_text(spec, S_NETWORK), "restricted");
}

/* The `hosts` of all its secrets, as they were written. */
struct list spec_key_hosts(const struct spec *spec)
{
    struct list hosts = {0};

    FOR_EACH_VALUE (entry, spec, S_ENV)
        list_extend(&hosts, entry->value->hosts);
    return hosts;
}

/* Without a network, a placeholder has nowhere to go. */
bool spec_hides_keys(const struct spec *spec)
{
    return spec_key_hosts(spec).len > 0 && !streq(spec_text(spec, S_NETWORK), "none");
}

bool spec_has_sidecar(const struct spec *spec)
{
    return spec_is_restricted(spec) || spec_hides_keys(spec);
}

/* Fails with the first of the spec's problems that is no warning, if it has one. */
int spec_first_error(const struct spec *spec, struct err *err)
{
    for (const struct problem *problem = spec->problems; problem; problem = problem->next) {
        if (!problem->is_warning) {
            *err = problem->err;
            return -1;
        }
    }
    return 0;
}
