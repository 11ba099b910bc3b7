/* The JSON that creates a container. Arguments and variables are not in it: see stage.c. */
#include "launch/launch.h"

static cJSON *host_config(cJSON *request)
{
    return json_at(request, "HostConfig");
}

static const char *hostname(const struct tool *tool)
{
    char *name = fmt("%.63s", fmt("%s-%s", tool->name, tool->profile));

    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    return name;
}

static void add_labels(const struct launch *launch, cJSON *request, const char *role)
{
    const struct spec *spec = launch->spec;
    cJSON *labels = launch->labels ? cJSON_Duplicate(launch->labels, true) : cJSON_CreateObject();

    json_set_text(labels, "dbox.home", path_real(spec->host.tree));
    json_set_text(labels, "dbox.tool", spec->tool.name);
    json_set_text(labels, "dbox.profile", spec->tool.profile);
    json_set_text(labels, "dbox.role", role);
    json_set_text(labels, "dbox.stage", launch->slot.dir);
    cJSON_AddItemToObject(request, "Labels", labels);
}

static void add_confinement(const struct traits *traits, bool adds_capabilities, cJSON *host)
{
    struct list options = {0};

    /* A user other than root gets a capability only from a program's file, which this forbids. */
    if (!adds_capabilities || traits->uid == 0)
        list_add(&options, "no-new-privileges");
    /* The other way to make mounts work, relabelling, would alter the user's files. */
    if (traits->selinux)
        list_add(&options, "label=disable");
    cJSON_AddItemToObject(host, "SecurityOpt", json_list(options));
    cJSON_AddItemToObject(host, "CapDrop", json_list(LIST("ALL")));
    if (traits->podman && traits->rootless)
        json_set_text(host, "UsernsMode", "keep-id");
    else if (traits->remaps_users)
        json_set_text(host, "UsernsMode", "host");
}

static void add_lifetime(const struct launch *launch, cJSON *request)
{
    cJSON *host = host_config(request), *log = cJSON_AddObjectToObject(host, "LogConfig");

    if (launch->spec->mode == MODE_COMMAND) {
        cJSON_AddTrueToObject(host, "AutoRemove");
        json_set_text(log, "Type", "none");
        if (launch->traits.podman) /* whose forced removal would first wait 10 s */
            json_set_integer(request, "StopTimeout", 0);
        return;
    }
    json_set_text(cJSON_AddObjectToObject(host, "RestartPolicy"), "Name", "unless-stopped");
    json_set_integer(request, "StopTimeout", STOP_SECONDS);
    json_set_text(log, "Type", "json-file");
    cJSON *rotation = cJSON_AddObjectToObject(log, "Config");
    json_set_text(rotation, "max-size", "10m");
    json_set_text(rotation, "max-file", "3");
}

static void add_ulimits(const struct spec *spec, cJSON *host)
{
    cJSON *ulimits = cJSON_AddArrayToObject(host, "Ulimits");

    FOR_EACH_VALUE (entry, spec, S_ULIMITS) {
        cJSON *limit = json_append_object(ulimits);
        json_set_text(limit, "Name", entry->key);
        json_set_integer(limit, "Soft", (int64_t)entry->value->number);
        json_set_integer(limit, "Hard", (int64_t)entry->value->hard);
    }
}

/* What the tool's container and its sidecar have in common. */
cJSON *request_base(const struct launch *launch, const char *image, const char *role)
{
    cJSON *request = cJSON_CreateObject();

    json_set_text(request, "Image", image);
    json_set_text(request, "User", fmt("%d:%d", launch->traits.uid, launch->traits.gid));
    json_set_text(request, "StopSignal", "SIGTERM");
    cJSON_AddItemToObject(cJSON_AddObjectToObject(request, "Healthcheck"), "Test",
                          json_list(LIST("NONE")));
    add_labels(launch, request, role);

    cJSON *host = cJSON_AddObjectToObject(request, "HostConfig");
    cJSON_AddTrueToObject(host, "Init");
    cJSON_AddArrayToObject(host, "Mounts");
    cJSON_AddArrayToObject(host, "Binds");
    add_confinement(&launch->traits,
                    !streq(role, "egress") && spec_keys(launch->spec, S_CAP_ADD).len > 0, host);
    add_lifetime(launch, request);
    add_ulimits(launch->spec, host);
    return request;
}

static bool mentions(struct mount mount, char c)
{
    return (mount.source && strchr(mount.source, c)) || strchr(mount.target, c);
}

/* A source without a slash is a volume. Binds cannot carry a colon, nor Podman's Mounts a comma. */
void request_add_mount(const struct launch *launch, cJSON *request, struct mount mount)
{
    if (launch->traits.podman && !mentions(mount, ':')) {
        cJSON_AddItemToArray(json_at(request, "HostConfig/Binds"),
                             cJSON_CreateString(fmt("%s:%s:%s", mount.source, mount.target,
                                                    mount.readonly ? "ro" : "rw")));
        return;
    }
    cJSON *item = json_append_object(json_at(request, "HostConfig/Mounts"));
    json_set_text(item, "Type", mount.source[0] == '/' ? "bind" : "volume");
    json_set_text(item, "Source", mount.source);
    json_set_text(item, "Target", mount.target);
    cJSON_AddBoolToObject(item, "ReadOnly", mount.readonly);
}

void request_add_ports(const struct launch *launch, cJSON *request)
{
    if (launch->spec->mode != MODE_SERVICE)
        return;
    cJSON *exposed = cJSON_AddObjectToObject(request, "ExposedPorts");
    cJSON *bindings = cJSON_AddObjectToObject(host_config(request), "PortBindings");
    FOR_EACH_VALUE (entry, launch->spec, S_PORTS) {
        cJSON *binding = json_append_object(cJSON_AddArrayToObject(bindings, entry->key));
        cJSON_AddObjectToObject(exposed, entry->key);
        json_set_text(binding, "HostIp", entry->value->address);
        json_set_text(binding, "HostPort", fmt("%d", (int)entry->value->number));
    }
}

static void add_limits(const struct launch *launch, cJSON *host)
{
    const struct spec *spec = launch->spec;
    int64_t memory = (int64_t)spec_number(spec, S_MEMORY);

    if (memory) {
        json_set_integer(host, "Memory", memory);
        json_set_integer(host, "MemorySwap", memory);
    }
    if (spec_number(spec, S_CPUS) != 0) {
        json_set_integer(host, "CpuPeriod", 100000);
        json_set_integer(host, "CpuQuota", (int64_t)(spec_number(spec, S_CPUS) * 100000 + 0.5));
    }
    if (spec_number(spec, S_PIDS) != 0 && launch->traits.limits_pids)
        json_set_integer(host, "PidsLimit", (int64_t)spec_number(spec, S_PIDS));
    if (spec_number(spec, S_SHM_SIZE) != 0)
        json_set_integer(host, "ShmSize", (int64_t)spec_number(spec, S_SHM_SIZE));
}

static void add_grants(const struct spec *spec, cJSON *host)
{
    cJSON_AddItemToObject(host, "CapAdd", json_list(spec_keys(spec, S_CAP_ADD)));
    if (spec_number(spec, S_GPUS) != 0) {
        cJSON *device = json_append_object(cJSON_AddArrayToObject(host, "DeviceRequests"));
        json_set_integer(device, "Count", (int64_t)spec_number(spec, S_GPUS));
        cJSON_AddItemToArray(cJSON_AddArrayToObject(device, "Capabilities"),
                             json_list(LIST("gpu")));
    }
#ifdef __APPLE__
    /* Docker Desktop's agent socket belongs to the group root. */
    if (spec_number(spec, S_SSH_AGENT) != 0)
        cJSON_AddItemToObject(host, "GroupAdd", json_list(LIST("0")));
#endif
}

static void add_network(const struct launch *launch, cJSON *request)
{
    const char *network = spec_text(launch->spec, S_NETWORK), *name = hostname(&launch->spec->tool);

    if (launch_is_restricted(launch)) {
        network = "none";
        request_add_mount(
            launch, request,
            (struct mount){.source = egress_name(&launch->slot), .target = EGRESS_DIR});
    }
    json_set_text(request, "Hostname", name);
    json_set_text(host_config(request), "NetworkMode", network ? network : "bridge");
    if (streq(network, "none") || streq(network, "host"))
        cJSON_AddItemToObject(host_config(request), "ExtraHosts",
                              json_list(LIST(fmt("%s:127.0.1.1", name))));
    else
        request_add_ports(launch, request);
}

cJSON *request_build(const struct launch *launch, bool is_spare)
{
    const struct spec *spec = launch->spec;
    bool is_service = spec->mode == MODE_SERVICE;
    cJSON *request = request_base(launch, launch->image, is_service ? "service" : "run");
    struct list command = LIST(SANDBOX "/entrypoint", launch->slot.id);
    struct mounts mounts = launch_mounts(launch);

    if (is_spare)
        list_extend(&command, LIST("spare", fmt("%.0f", spec_number(spec, S_STANDBY))));
    cJSON_AddItemToObject(request, "Entrypoint", json_list(LIST("/bin/sh")));
    cJSON_AddItemToObject(request, "Cmd", json_list(command));
    cJSON_AddItemToObject(request, "Env",
                          json_list(LIST(fmt("HOME=%s", CONTAINER_HOME), "USER=devuser",
                                         fmt("DBOX_TOOL=%s", spec->tool.name),
                                         fmt("DBOX_PROFILE=%s", spec->tool.profile))));
    json_set_text(request, "WorkingDir", launch->workdir);
    cJSON_AddBoolToObject(request, "Tty", spec->tty && !is_service);
    FOR_EACH_TEXT (name,
                   LIST("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"))
        cJSON_AddBoolToObject(request, name, !is_service);
    for (size_t i = 0; i < mounts.len; i++)
        request_add_mount(launch, request, mounts.at[i]);
    add_network(launch, request);
    add_limits(launch, host_config(request));
    add_grants(spec, host_config(request));
    if (spec_text(spec, S_RUNTIME))
        json_set_text(host_config(request), "Runtime", spec_text(spec, S_RUNTIME));
    return request;
}

static int check_limit(const struct spec *spec, enum setting_id id, bool supported, struct err *err)
{
    const struct entry *entry = spec_entry(spec, id, "");

    if (supported || !entry || entry->layer == L_DEFAULT || entry->value->number == 0)
        return 0;
    err_set(err, "this engine cannot apply `%s`, and would run without it", settings[id].name);
    err->hint = "remove the setting, or use an engine that can";
    return with_origin(err, entry->origin);
}

/* Refuses what the engine would drop or garble without a word. */
int request_check(const struct launch *launch, struct err *err)
{
    const struct spec *spec = launch->spec;
    const struct traits *traits = &launch->traits;
    struct mounts mounts = launch_mounts(launch);

    for (size_t i = 0; i < mounts.len; i++) {
        struct mount mount = mounts.at[i];
        if (!text_is_utf8(mount.source) || !text_is_utf8(mount.target))
            return fail(err, "the path '%s' is not UTF-8, which the engine needs", mount.source);
        if (traits->podman && mentions(mount, ':') && mentions(mount, ','))
            return fail(err, "Podman cannot mount %s: it has both ':' and ','", mount.source);
    }
    if (check_limit(spec, S_MEMORY, traits->limits_memory, err) < 0 ||
        check_limit(spec, S_CPUS, traits->limits_cpus, err) < 0 ||
        check_limit(spec, S_PIDS, traits->limits_pids, err) < 0)
        return -1;
    return check_limit(spec, S_GPUS, !traits->podman, err);
}
