/*
 * The sidecar, through which a run reaches the network if that is restricted or it has hidden keys.
 * The two containers share a volume, in which a Unix socket leads to the sidecar's proxy. Under
 * `restricted` the tool's has no other network. Both ends are in src/inside/network.h.
 */
#include "network/network.h"

/* The sidecar and its volume share this name. */
const char *sidecar_name(const struct slot *slot)
{
    return fmt("dbox.%s.egress", slot->id);
}

/* The sidecar sees it, and the tool does not. */
const char *sidecar_config_dir(const struct slot *slot)
{
    return path_join(slot->dir, "egress");
}

struct list sidecar_variables(const char *hostname)
{
    const char *own = fmt("localhost,127.0.0.1,::1,0.0.0.0,%s", hostname);
    struct list variables =
        LIST(fmt("no_proxy=%s", own), fmt("NO_PROXY=%s", own), "NODE_USE_ENV_PROXY=1");

    FOR_EACH_TEXT (name, LIST("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"))
        list_add(&variables, fmt("%s=http://127.0.0.1:%d", name, PROXY_PORT));
    return variables;
}

/* For both ends: each HOST:PORT that has a key, then each port that a closed service publishes. */
struct list sidecar_words(const struct spec *spec)
{
    struct list words = keys_hosts(spec);

    if (spec->mode == MODE_SERVICE && spec_is_restricted(spec))
        list_extend(&words, spec_keys(spec, S_PORTS));
    return words;
}

/* `hosts` has the lines of the file of that name. */
int sidecar_write_policy(const struct spec *spec, const struct slot *slot, struct list hosts,
                         struct err *err)
{
    const char *dir = sidecar_config_dir(slot), *roots;
    struct list lines = spec_is_restricted(spec) ? spec_key_hosts(spec) : (struct list){0};

    list_extend(&lines, hosts);
    if (dir_make(dir, 0700, err) < 0 || hosts_write(dir, lines, err) < 0)
        return -1;
    if (!slot->has_keys)
        return 0;
    if (certificates_bundle(spec, &roots, err) < 0)
        return -1;
    if (!roots && !(roots = certificates_of_host())) {
        err_set(err, "this machine has no certificates by which to verify a key's host");
        return with_hint(err, "install ca-certificates, or set ca_certs");
    }
    return file_write(path_join(dir, "roots.pem"), fmt("%s\n", roots), 0600, err);
}

int sidecar_start(struct engine *engine, const struct slot *slot, const cJSON *request,
                  struct err *err)
{
    const char *name = sidecar_name(slot);
    cJSON *volume = cJSON_CreateObject();

    json_set_text(volume, "Name", name);
    cJSON_AddItemToObject(volume, "Labels", cJSON_Duplicate(json_at(request, "Labels"), true));
    if (engine_post(engine, "/volumes/create", volume, NULL, err) == 0 &&
        container_create(engine, name, request, err) == 0 &&
        container_start(engine, name, err) == 0)
        return 0;
    return with_context(err, "cannot start the network's proxy");
}

/* The proxy config holds what the tool must not see: real keys, and a company proxy's login. */
static struct buf proxy_config_bytes(struct list proxy_config)
{
    struct buf bytes = {0};

    FOR_EACH_TEXT (item, proxy_config)
        buf_add(&bytes, item, strlen(item) + 1);
    buf_add(&bytes, "", 1);
    return bytes;
}

/* The engine may restart a service's sidecar without dbox, so its proxy config is a file. */
int sidecar_save_config(const struct slot *slot, struct list proxy_config, struct err *err)
{
    const char *dir = sidecar_config_dir(slot);

    if (dir_make(dir, 0700, err) < 0)
        return -1;
    return file_write_bytes(path_join(dir, "briefing"), proxy_config_bytes(proxy_config), 0600,
                            err);
}

/* A command's config goes to the sidecar's stdin. Keep `stream` open until the run has ended. */
int sidecar_send_config(struct engine *engine, const struct slot *slot, struct list proxy_config,
                        struct stream *stream, struct err *err)
{
    struct buf bytes = proxy_config_bytes(proxy_config);

    if (container_attach(engine, sidecar_name(slot), stream, err) < 0)
        return with_context(err, "cannot start the network's proxy");
    while (bytes.len > 0) {
        ssize_t sent = stream_write(stream, bytes.data, bytes.len);

        if (sent < 0 || (sent == 0 && poll(&(struct pollfd){.fd = stream->fd, .events = POLLOUT}, 1,
                                           engine->timeout_ms) == 0))
            return engine_lost(engine, "dropped the connection to the network's proxy", err);
        buf_drop(&bytes, (size_t)sent);
    }
    return 0;
}

int sidecar_remove(struct engine *engine, const struct slot *slot, struct err *err)
{
    if (engine->cluster) /* where it is part of the run's Pod */
        return 0;
    int gone = container_remove(engine, sidecar_name(slot), err) < 0 ? -1 : 0;

    /* A container that removes itself lets go of its volumes a moment after it is gone. */
    for (int tries = 0; gone == 0 && tries < 40; tries++)
        if ((gone = volume_remove(engine, sidecar_name(slot), err)) == 0)
            sleep_ms(50);
    return gone > 0 ? 0 : -1;
}
