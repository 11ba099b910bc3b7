/* Finds a service's container, and makes sure that it is ours before anything touches it. */
#include "service/service.h"

const char *service_label(const struct service *service, const char *name)
{
    return json_text(service->info, fmt("Config/Labels/dbox.%s", name));
}

/*
 * Puts the host's own paths back into the inspected mounts. Under WSL, Docker Desktop reports each
 * as a hash below /run/desktop/mnt/host/wsl/, from which the path cannot be read.
 */
static void restore_sources(const struct service *service)
{
    cJSON *sources = cJSON_Parse(service_label(service, "sources")), *mount;

    cJSON_ArrayForEach (mount, json_at(service->info, "Mounts")) {
        const char *source = cJSON_GetStringValue(
            cJSON_GetObjectItemCaseSensitive(sources, json_text(mount, "Destination")));

        if (!source || !streq(json_text(mount, "Type"), "bind"))
            continue;
        if (source[0] != '/')
            source = path_clean(path_join(service_label(service, "stage"), source));
        cJSON_ReplaceItemInObjectCaseSensitive(mount, "Source", cJSON_CreateString(source));
    }
}

/* Returns 1 if the container is a service of this tree, 0 if it is another's or absent. */
int service_inspect(struct engine *engine, const struct host *host, const char *name,
                    struct service *service, struct err *err)
{
    *service = (struct service){.name = name};
    int found = container_inspect(engine, name, &service->info, err);
    if (found <= 0)
        return found;

    restore_sources(service);
    const char *status = json_text(service->info, "State/Status");
    service->is_running = list_has(LIST("running", "restarting", "paused"), status);
    return streq(service_label(service, "home"), path_real(host->tree)) &&
           streq(service_label(service, "role"), "service");
}

/* Fails if the name is taken by a container that is not this service. */
int service_find(struct engine *engine, const struct host *host, const struct tool *tool,
                 struct service *service, struct err *err)
{
    int ours = service_inspect(engine, host, service_name(tool), service, err);

    if (ours < 0 || !service->info)
        return ours;
    if (ours && streq(service_label(service, "tool"), tool->name))
        return 0;
    if (ours)
        err_set(err, "the container %s is the service of the tool %s", service->name,
                service_label(service, "tool"));
    else if (*service_label(service, "home"))
        err_set(err, "the container %s belongs to another DBOX_HOME, %s", service->name,
                service_label(service, "home"));
    else
        err_set(err, "the container %s was not started from this DBOX_HOME", service->name);
    return with_hint(err,
                     "dbox leaves it alone; stop it where it was started, or use another profile");
}

/* Opens the service's slot. Fails with ERR_ABSENT if the service or its slot does not exist. */
int service_slot(const struct service *service, struct slot *slot, struct err *err)
{
    const char *dir = service_label(service, "stage");

    if (*dir)
        return slot_open(slot, dir, err);
    *slot = (struct slot){0};
    err_set(err, "%s has no slot", service->name);
    return with_kind(err, ERR_ABSENT);
}

/* The engine on another machine where the tool's service was started, or NULL. */
const char *service_remote_engine(const struct host *host, const struct tool *tool)
{
    const char *slots = slots_dir(host, MODE_SERVICE);
    struct slot slot;

    FOR_EACH_TEXT (name, dir_names(slots))
        if (starts_with(name, fmt("%.50s-%.50s.", tool->name, tool->profile)) &&
            slot_open(&slot, path_join(slots, name), &(struct err){0}) == 0 && slot.volume)
            return slot.engine;
    return NULL;
}

/* What to type for a verb such as -u. It repeats an --on, which a stopped service has forgotten. */
const char *service_command(const struct spec *spec, const char *verb)
{
    const struct entry *engine = spec_entry(spec, S_ENGINE, "");

    return fmt("%s %s %s",
               command_on(engine && engine->layer == L_COMMAND_LINE ? engine->value->text : NULL),
               verb, tool_word(&spec->tool));
}

/* "127.0.0.1:8080 -> 80/tcp" for each port. On a restricted network the sidecar has them. */
struct list service_addresses(struct engine *engine, const struct service *service)
{
    struct list addresses = {0};
    cJSON *info = service->info, *port, *binding;
    struct slot slot;
    struct err ignored;

    if (service_slot(service, &slot, &ignored) == 0 && slot.has_sidecar)
        container_inspect(engine, sidecar_name(&slot), &info, &ignored);
    cJSON_ArrayForEach (port, json_at(info, "HostConfig/PortBindings")) {
        cJSON_ArrayForEach (binding, port) {
            const char *address =
                *json_text(binding, "HostIp") ? json_text(binding, "HostIp") : "0.0.0.0";
            list_add(&addresses, fmt(strchr(address, ':') ? "[%s]:%s -> %s" : "%s:%s -> %s",
                                     address, json_text(binding, "HostPort"), port->string));
        }
    }
    return addresses;
}
