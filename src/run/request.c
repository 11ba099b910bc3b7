/* The JSON that creates a container. Arguments and variables are not in it: see exec.c. */
#include "run/run.h"

enum { SIDECAR_START_SECONDS = 120, FAR_START_SECONDS = 50 };

static cJSON *host_config(cJSON *request)
{
    return json_at(request, "HostConfig");
}

const char *request_hostname(const struct tool *tool)
{
    char *name = fmt("%.63s", fmt("%s-%s", tool->name, tool->profile));

    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    return name;
}

/* By which a run on another machine takes a new link. A socket's name has to be short. */
const char *request_dial_name(const struct slot *slot)
{
    return strrchr(slot->id, '.') + 1;
}

static void add_labels(const struct container *container, cJSON *request, const char *role)
{
    const struct spec *spec = container->spec;
    cJSON *labels =
        container->labels ? cJSON_Duplicate(container->labels, true) : cJSON_CreateObject();

    json_set_text(labels, "dbox.home", path_real(spec->host.tree));
    if (container->engine->is_remote)
        json_set_text(labels, "dbox.client", sync_client_id(&spec->host, container->engine));
    json_set_text(labels, "dbox.tool", spec->tool.name);
    json_set_text(labels, "dbox.profile", spec->tool.profile);
    json_set_text(labels, "dbox.role", role);
    json_set_text(labels, "dbox.stage", container->slot.dir);
    cJSON_AddItemToObject(request, "Labels", labels);
}

static void add_lifetime(const struct container *container, cJSON *request)
{
    cJSON *host = host_config(request), *log = cJSON_AddObjectToObject(host, "LogConfig");

    if (container->spec->mode == MODE_COMMAND) {
        cJSON_AddTrueToObject(host, "AutoRemove");
        json_set_text(log, "Type", "none");
        if (container->engine->podman) /* whose forced removal would first wait 10 s */
            json_set_integer(request, "StopTimeout", 0);
        return;
    }
    json_set_text(cJSON_AddObjectToObject(host, "RestartPolicy"), "Name",
                  container->beside ? "no" : "unless-stopped");
    json_set_integer(request, "StopTimeout", container->beside ? 0 : STOP_SECONDS);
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
static cJSON *base_request(const struct container *container, const char *image, const char *role)
{
    cJSON *request = cJSON_CreateObject();

    json_set_text(request, "Image", image);
    json_set_text(request, "User",
                  fmt("%d:%d", container->engine->can.uid, container->engine->can.gid));
    json_set_text(request, "StopSignal", "SIGTERM");
    json_set_list(cJSON_AddObjectToObject(request, "Healthcheck"), "Test", LIST("NONE"));
    add_labels(container, request, role);

    cJSON *host = cJSON_AddObjectToObject(request, "HostConfig");
    /* dbox-inside is the init of a tool's container, so that the tool cannot reach the channel. */
    cJSON_AddBoolToObject(host, "Init", streq(role, "egress"));
    cJSON_AddArrayToObject(host, "Mounts");
    cJSON_AddArrayToObject(host, "Binds");
    engine_confine(container->engine,
                   !streq(role, "egress") && spec_keys(container->spec, S_CAP_ADD).len > 0, host);
    add_lifetime(container, request);
    add_ulimits(container->spec, host);
    return request;
}

static bool mentions(struct mount mount, char c)
{
    return (mount.source && strchr(mount.source, c)) || strchr(mount.target, c);
}

/* A source without a slash is a volume. Binds cannot carry a colon, nor Podman's Mounts a comma. */
static void add_mount(const struct container *container, cJSON *request, struct mount mount)
{
    if (container->engine->is_remote && mount.source[0] == '/')
        mount.source = sync_source(&container->remote_mounts, mount);
    else if (mount_is_volume(mount) && !container->engine->can.has_our_kernel)
        mount.source =
            plain_name(fmt("dbox-%s", request_hostname(&container->spec->tool)), mount.source);
    if (container->engine->podman && !container->engine->cluster && !mentions(mount, ':')) {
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

static void add_ports(const struct container *container, cJSON *request)
{
    if (container->spec->mode != MODE_SERVICE)
        return;
    cJSON *exposed = cJSON_AddObjectToObject(request, "ExposedPorts");
    cJSON *bindings = cJSON_AddObjectToObject(host_config(request), "PortBindings");
    FOR_EACH_VALUE (entry, container->spec, S_PORTS) {
        cJSON *binding = json_append_object(cJSON_AddArrayToObject(bindings, entry->key));
        cJSON_AddObjectToObject(exposed, entry->key);
        json_set_text(binding, "HostIp", entry->value->address);
        json_set_text(binding, "HostPort", fmt("%d", (int)entry->value->number));
    }
}

static void add_limits(const struct container *container, cJSON *host)
{
    const struct spec *spec = container->spec;
    int64_t memory = (int64_t)spec_number(spec, S_MEMORY);

    if (memory) {
        json_set_integer(host, "Memory", memory);
        json_set_integer(host, "MemorySwap", memory);
    }
    if (spec_number(spec, S_CPUS) != 0) {
        json_set_integer(host, "CpuPeriod", 100000);
        json_set_integer(host, "CpuQuota", (int64_t)(spec_number(spec, S_CPUS) * 100000 + 0.5));
    }
    if (spec_number(spec, S_PIDS) != 0 && container->engine->can.limits_pids)
        json_set_integer(host, "PidsLimit", (int64_t)spec_number(spec, S_PIDS));
    if (spec_number(spec, S_SHM_SIZE) != 0)
        json_set_integer(host, "ShmSize", (int64_t)spec_number(spec, S_SHM_SIZE));
}

static void add_grants(const struct spec *spec, cJSON *host)
{
    json_set_list(host, "CapAdd", spec_keys(spec, S_CAP_ADD));
    if (spec_number(spec, S_GPUS) != 0) {
        cJSON *device = json_append_object(cJSON_AddArrayToObject(host, "DeviceRequests"));
        json_set_integer(device, "Count", (int64_t)spec_number(spec, S_GPUS));
        cJSON_AddItemToArray(cJSON_AddArrayToObject(device, "Capabilities"),
                             json_list(LIST("gpu")));
    }
#ifdef __APPLE__
    /* Docker Desktop's agent socket belongs to the group root. */
    if (spec->mode == MODE_SERVICE && spec_number(spec, S_SSH_AGENT) != 0)
        json_set_list(host, "GroupAdd", LIST("0"));
#endif
}

static void add_network(const struct container *container, cJSON *request)
{
    const char *network = spec_text(container->spec, S_NETWORK),
               *name = request_hostname(&container->spec->tool);

    if (container->beside) {
        json_set_text(host_config(request), "NetworkMode",
                      fmt("container:%s", container->beside->container));
        return;
    }
    if (spec_is_restricted(container->spec))
        network = "none";
    else if (spec_is_internet(container->spec))
        network = "bridge";
    if (container->slot.has_sidecar)
        add_mount(container, request,
                  (struct mount){.source = sidecar_name(&container->slot), .target = SIDECAR_DIR});
    json_set_text(request, "Hostname", name);
    json_set_text(host_config(request), "NetworkMode", network);
    if (streq(network, "none") || streq(network, "host"))
        json_set_list(host_config(request), "ExtraHosts", LIST(fmt("%s:127.0.1.1", name)));
    else
        add_ports(container, request);
}

/* On another machine, a container must end by itself if dbox never comes to speak to it. */
static struct list inside_words(const struct container *container, bool is_spare)
{
    double patience =
        FAR_START_SECONDS + (container->engine->cluster ? container->engine->timeout_ms / 1000 : 0);

    if (container->spec->mode == MODE_SERVICE)
        return LIST("service", container->slot.id,
                    container->beside && container->engine->is_remote
                        ? request_dial_name(container->beside)
                        : NULL);
    if (!container->engine->is_remote)
        return LIST("run", container->slot.id,
                    is_spare ? fmt("%.0f", spec_number(container->spec, S_STANDBY)) : NULL);
    for (const struct container *companion = container->companions; companion;
         companion = companion->next)
        patience += FAR_START_SECONDS + spec_number(companion->spec, S_READY_TIMEOUT);
    return LIST("far", request_dial_name(&container->slot), fmt("%.0f", patience));
}

cJSON *request_build(const struct container *container, bool is_spare)
{
    const struct spec *spec = container->spec;
    bool is_service = spec->mode == MODE_SERVICE;
    cJSON *request = base_request(container, container->images.tool,
                                  container->beside ? "with"
                                  : is_service      ? "service"
                                                    : "run");
    struct mounts mounts = view_mounts(&container->view, &container->slot);

    json_set_list(request, "Entrypoint", LIST(SANDBOX "/dbox-inside"));
    json_set_list(request, "Cmd", inside_words(container, is_spare));
    json_set_list(request, "Env",
                  LIST(fmt("HOME=%s", CONTAINER_HOME), "USER=devuser",
                       fmt("DBOX_TOOL=%s", spec->tool.name),
                       fmt("DBOX_PROFILE=%s", spec->tool.profile)));
    json_set_text(request, "WorkingDir", container->view.workdir);
    FOR_EACH_TEXT (name,
                   LIST("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"))
        cJSON_AddBoolToObject(request, name, !is_service);
    for (size_t i = 0; i < mounts.len; i++)
        add_mount(container, request, mounts.at[i]);
    add_network(container, request);
    add_limits(container, host_config(request));
    add_grants(spec, host_config(request));
    if (container->engine->can.groups.len > 0)
        json_set_list(host_config(request), "GroupAdd", container->engine->can.groups);
    if (spec_text(spec, S_RUNTIME))
        json_set_text(host_config(request), "Runtime", spec_text(spec, S_RUNTIME));
    if (firewall_is_wanted(container->engine, spec)) {
        struct mount launcher = firewall_mount(mounts, &container->slot);

        add_mount(container, request, launcher);
        firewall_add_launcher(container->engine, launcher, request);
    }
    return request;
}

/* It listens on Unix sockets alone, so it can join the host's network to reach a proxy there. */
static const char *sidecar_network(const struct container *container)
{
    const char *network = spec_text(container->spec, S_NETWORK);

    if (proxies_on_loopback(container->engine, container->spec).len > 0 &&
        engine_shares_network(container->engine))
        return "host";
    return spec_is_internet(container->spec) || spec_is_restricted(container->spec) ? "bridge"
                                                                                    : network;
}

cJSON *request_sidecar(const struct container *container)
{
    cJSON *request = base_request(container, container->images.sidecar, "egress");
    bool is_service = container->spec->mode == MODE_SERVICE;
    double patience =
        is_service ? 0 : spec_number(container->spec, S_STANDBY) + SIDECAR_START_SECONDS;
    struct list command = LIST("sidecar", fmt("%.0f", patience));

    list_extend(&command, sidecar_words(container->spec));
    json_set_list(request, "Entrypoint", LIST(SANDBOX "/dbox-inside"));
    json_set_list(request, "Cmd", command);
    FOR_EACH_TEXT (name, LIST("OpenStdin", "StdinOnce", "AttachStdin"))
        cJSON_AddBoolToObject(request, name, !is_service);
    json_set_text(host_config(request), "NetworkMode", sidecar_network(container));
    add_mount(
        container, request,
        (struct mount){.source = container->slot.sandbox, .target = SANDBOX, .readonly = true});
    add_mount(container, request,
              (struct mount){.source = sidecar_name(&container->slot), .target = SIDECAR_DIR});
    add_mount(
        container, request,
        (struct mount){.source = sidecar_config_dir(&container->slot), .target = SIDECAR_CONFIG});
    if (spec_is_restricted(container->spec))
        add_ports(container, request);
    return request;
}

/* On the host's network, the sidecar would open a service's ports on every address. */
static int check_sidecar(const struct container *container, struct err *err)
{
    const struct spec *spec = container->spec;

    if (spec->mode != MODE_SERVICE || !spec_is_restricted(spec) ||
        spec_keys(spec, S_PORTS).len == 0 || !streq(sidecar_network(container), "host"))
        return 0;
    err_set(err, "a restricted service with ports cannot use a proxy on this machine's loopback");
    return with_hint(err, "name the proxy by an address that containers can reach");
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
int request_check(const struct container *container, struct err *err)
{
    const struct spec *spec = container->spec;
    const struct capabilities *can = &container->engine->can;
    struct mounts mounts = view_mounts(&container->view, &container->slot);

    for (size_t i = 0; i < mounts.len; i++) {
        struct mount mount = mounts.at[i];
        if (!text_is_utf8(mount.source) || !text_is_utf8(mount.target))
            return fail(err, "the path '%s' is not UTF-8, which the engine needs", mount.source);
        if (container->engine->podman && mentions(mount, ':') && mentions(mount, ','))
            return fail(err, "Podman cannot mount %s: it has both ':' and ','", mount.source);
    }
    if (check_sidecar(container, err) < 0 ||
        (firewall_is_wanted(container->engine, spec) && firewall_check_grants(spec, err) < 0) ||
        check_limit(spec, S_MEMORY, can->limits_memory, err) < 0 ||
        check_limit(spec, S_CPUS, can->limits_cpus, err) < 0 ||
        check_limit(spec, S_PIDS, can->limits_pids, err) < 0)
        return -1;
    return check_limit(spec, S_GPUS, !container->engine->podman || container->engine->cluster, err);
}
