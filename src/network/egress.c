/*
 * The restricted network. The tool's container has no network at all. It shares a volume with a
 * sidecar that has one, and a Unix socket there leads to tinyproxy, which passes only allow_hosts.
 * The two ends are images/egress/sidecar and sandbox/forward.
 */
#include "network/network.h"
#include "term/term.h"

#include <sys/stat.h>

#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

static const char proxy_config[] = "Listen 127.0.0.1\n"
                                   "Port " TEXT(PROXY_PORT) "\n"
                                                            "Timeout 3600\n"
                                                            "MaxClients 512\n"
                                                            "LogFile \"/config/log\"\n"
                                                            "LogLevel Notice\n"
                                                            "DisableViaHeader Yes\n"
                                                            "Filter \"/config/allowed\"\n"
                                                            "FilterType ere\n"
                                                            "FilterURLs On\n"
                                                            "FilterDefaultDeny Yes\n";

/* The sidecar and its volume share this name. */
const char *egress_name(const struct slot *slot)
{
    return fmt("dbox.%s.egress", slot->id);
}

const char *egress_config_dir(const struct slot *slot)
{
    return path_join(slot->dir, "egress");
}

struct list egress_variables(void)
{
    struct list variables = LIST("no_proxy=localhost,127.0.0.1,::1",
                                 "NO_PROXY=localhost,127.0.0.1,::1", "NODE_USE_ENV_PROXY=1");

    FOR_EACH_TEXT (name, LIST("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"))
        list_add(&variables, fmt("%s=http://127.0.0.1:" TEXT(PROXY_PORT), name));
    return variables;
}

/* For both ends: "run" or "service", the proxy's port, then each port that a service publishes. */
const char *egress_forwards(const struct spec *spec)
{
    bool is_service = spec->mode == MODE_SERVICE;
    struct list words = LIST(is_service ? "service" : "run", TEXT(PROXY_PORT));

    if (is_service)
        list_extend(&words, spec_keys(spec, S_PORTS));
    return list_join(words, " ");
}

/* tinyproxy matches "host:port" for a tunnel and the whole URL for plain HTTP. */
static void add_filter(struct buf *filter, const char *allowed)
{
    char *port = fmt("%s", allowed);
    const char *name = strsep(&port, ":");
    const char *host = list_join(list_split(name + (name[0] == '*'), "."), "\\.");

    if (name[0] == '*')
        host = fmt("[a-z0-9_.-]+\\.%s", host);
    const char *ports = port ? port : "(80|443)";
    buf_fmt(filter, "^%s:%s$\n", host, ports);
    buf_fmt(filter, "^http://%s(:%s)%s(/|$)\n", host, ports, !port || streq(port, "80") ? "?" : "");
}

static int write_config(const struct spec *spec, const char *dir, struct err *err)
{
    struct buf filter = {0};

    buf_str(&filter, "^$\n");
    FOR_EACH_VALUE (entry, spec, S_ALLOW_HOSTS)
        add_filter(&filter, entry->key);
    if (dir_make(dir, 0755, err) < 0 ||
        file_write(path_join(dir, "allowed"), filter.data, 0644, err) < 0)
        return -1;
    return file_write(path_join(dir, "tinyproxy.conf"), proxy_config, 0644, err);
}

int egress_start(struct engine *engine, const struct spec *spec, const struct slot *slot,
                 const cJSON *request, struct err *err)
{
    const char *name = egress_name(slot);
    cJSON *volume = cJSON_CreateObject();
    struct reply reply;

    if (write_config(spec, egress_config_dir(slot), err) < 0)
        return -1;
    json_set_text(volume, "Name", name);
    cJSON_AddItemToObject(volume, "Labels", cJSON_Duplicate(json_at(request, "Labels"), true));
    if (engine_post(engine, "/volumes/create", volume, &reply, err) == 0 &&
        container_create(engine, name, request, err) == 0 &&
        container_start(engine, name, err) == 0)
        return 0;
    err->message = fmt("cannot start the restricted network's proxy: %s", err->message);
    return -1;
}

int egress_remove(struct engine *engine, const struct slot *slot, struct err *err)
{
    int gone = container_remove(engine, egress_name(slot), err) < 0 ? -1 : 0;

    /* A container that removes itself lets go of its volumes a moment after it is gone. */
    for (int tries = 0; gone == 0 && tries < 40; tries++)
        if ((gone = volume_remove(engine, egress_name(slot), err)) == 0)
            sleep_ms(50);
    return gone > 0 ? 0 : -1;
}

off_t egress_log_size(const struct slot *slot)
{
    struct stat info;

    return stat(path_join(egress_config_dir(slot), "log"), &info) == 0 ? info.st_size : 0;
}

/* The host of a refused request as allow_hosts would name it, or NULL. */
static const char *refused_host(const struct spec *spec, const char *line)
{
    static const char refusal[] = "refused on filtered url \"";
    const char *url = strstr(line, refusal);
    struct err ignored;

    if (!url)
        return NULL;
    url += strlen(refusal);
    url += starts_with(url, "http://") ? strlen("http://") : 0;
    struct value host = {.text = text_copy(url, strcspn(url, "/\""))};
    if (ends_with(host.text, ":80") || ends_with(host.text, ":443"))
        host.text = text_copy(host.text, strcspn(host.text, ":"));
    return host.text[0] == '*' || parse_allowed_host(spec, &host, &ignored) < 0 ? NULL : host.text;
}

/* Lists the hosts refused since the log had that size. */
void egress_report(const struct spec *spec, const struct slot *slot, off_t since)
{
    FILE *log = fopen(path_join(egress_config_dir(slot), "log"), "r");
    struct list hosts = {0}, quoted = {0};
    char line[1024];

    if (!log)
        return;
    fseeko(log, since, SEEK_SET);
    while (hosts.len < PROBLEM_LIMIT && fgets(line, sizeof(line), log)) {
        uint64_t mark = arena_mark();
        const char *host = refused_host(spec, line);

        if (host && !list_has(hosts, host))
            list_add(&hosts, host);
        else
            arena_release(mark);
    }
    fclose(log);
    FOR_EACH_TEXT (host, hosts)
        list_add(&quoted, lua_quoted(host));
    if (hosts.len > 0)
        report_warning(&(struct err){
            .message = fmt("the restricted network refused %s", list_join(hosts, ", ")),
            .hint = fmt("to allow that, add to %s/profile.lua:\nallow_hosts = { %s }",
                        path_short(spec->tool.profile_dir), list_join(quoted, ", "))});
}
