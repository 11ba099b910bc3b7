/* A service's labels record what it was started from, to compare with the config later. */
#include "service/service.h"

static bool is_last_in_files(const struct spec *spec, const struct entry *entry)
{
    const struct entry *last = spec_last_write(spec, entry->setting, entry->key);

    while (last && last->layer == L_COMMAND_LINE)
        last = last->overrides;
    return last == entry;
}

/* Hashes what the config files set. -e, -m and --set apply to one start, and are left out. */
static const char *config_digest(const struct spec *spec)
{
    struct digest digest = digest_new();

    FOR_EACH_ENTRY (entry, spec) {
        if ((settings[entry->setting].flags & (NO_RESTART | COMMAND_ONLY)) ||
            !is_last_in_files(spec, entry))
            continue;
        digest_text(&digest, entry_name(entry));
        digest_text(&digest, cJSON_PrintUnformatted(entry_json(entry)));
        digest_text(&digest, entry->value ? entry->value->text : NULL);
    }
    return digest_short(digest);
}

/* Hashes what can change while the config does not: the image, and what the masks match. */
static const char *plan_digest(const struct container *container)
{
    struct digest digest = digest_new();

    digest_text(&digest, container->images.tool);
    for (size_t i = 0; i < container->view.mounts.len; i++)
        if (streq(container->view.mounts.at[i].text, ""))
            digest_text(&digest, container->view.mounts.at[i].target);
    return digest_short(digest);
}

/* Describes each guard in the spec, in the words that a message will use. */
static struct list guards_of(const struct spec *spec)
{
    struct list guards = {0};

    FOR_EACH_ENTRY (entry, spec) {
        if (entry_in_force(entry) != entry)
            continue;
        if (entry->setting == S_MASK || entry->setting == S_PROTECT)
            list_add(&guards, entry_name(entry));
        else if (entry->setting == S_NETWORK &&
                 list_has(LIST("none", "restricted"), entry->value->text))
            list_add(&guards, fmt("network = %s", entry_text(entry)));
        else if (entry->value->hosts.len > 0)
            list_add(&guards, fmt("%s, hidden and sent to %s", entry_name(entry),
                                  list_join(entry->value->hosts, " and ")));
        else if (entry->setting == S_RUNTIME)
            list_add(&guards, fmt("runtime = %s", entry_text(entry)));
    }
    return guards;
}

/*
 * The host's path of each mount, by its target, since Docker Desktop reports paths of its own.
 * Those that dbox makes are relative to the slot.
 */
static const char *sources_of(const struct container *container)
{
    struct mounts mounts =
        view_mounts(&container->view, &(struct slot){.dir = ".", .sandbox = "sandbox"});
    cJSON *sources = cJSON_CreateObject();

    for (size_t i = 0; i < mounts.len; i++)
        json_set_text(sources, mounts.at[i].target, mounts.at[i].source);
    return cJSON_PrintUnformatted(sources);
}

/* Makes the labels that record what a service was started from. */
cJSON *drift_labels(const struct container *container)
{
    const struct spec *spec = container->spec;
    cJSON *labels = cJSON_CreateObject();

    json_set_text(labels, "dbox.cwd", spec->host.cwd);
    json_set_text(labels, "dbox.config", config_digest(spec));
    json_set_text(labels, "dbox.network",
                  spec_is_internet(spec) ? "internet" : spec_text(spec, S_NETWORK));
    json_set_text(labels, "dbox.guards", list_join(guards_of(spec), "\n"));
    if (!container->engine->is_remote)
        json_set_text(labels, "dbox.sources", sources_of(container));
    if (!spec->is_overridden)
        json_set_text(labels, "dbox.plan", plan_digest(container));
    return labels;
}

/* Whether the service differs from `spec`, the config as it now resolves in its directory. */
bool drift_found(struct engine *engine, struct spec *spec, const struct service *service)
{
    const char *plan = service_label(service, "plan");
    struct container now = {.engine = engine, .spec = spec};
    struct err ignored;

    if (!streq(service_label(service, "config"), config_digest(spec)) ||
        !path_is_dir(service_label(service, "stage")))
        return true;
    return *plan &&
           (container_plan(&now, &ignored) < 0 ||
            images_find(engine, spec, spec->host.repo, IMAGE_LOOK, &now.images, &ignored) < 0 ||
            !streq(plan, plan_digest(&now)));
}

/* Fails if the config asks for a guard that the running service lacks. */
int drift_check_guards(const struct spec *spec, const struct service *service, struct err *err)
{
    struct list in_place = list_lines(service_label(service, "guards"));
    struct list wanted = guards_of(spec);

    /* A service of 0.4 has no such label, and keeps the network that was the default then. */
    if (spec_is_internet(spec) &&
        !list_has(LIST("", "internet", "restricted", "none"), service_label(service, "network")))
        list_add(&wanted, "network = \"internet\"");
    FOR_EACH_TEXT (guard, wanted) {
        if (list_has(in_place, guard))
            continue;
        err_set(err, "the service %s was started without %s", tool_word(&spec->tool), guard);
        return with_hint(err, "restart it with: %s\nor, " FOR_NEW_CONTAINER,
                         service_command(spec, "-r"));
    }
    return 0;
}
