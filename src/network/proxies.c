/* The proxy variables that builds and runs get. */
#include "network/network.h"

/* NAME=VALUE for each proxy variable, from the docker CLI's config and perhaps the host. */
static struct list proxy_variables(const struct engine *engine, bool from_host, bool host_wins)
{
    cJSON *all = json_at(docker_config(), "proxies");
    cJSON *own = cJSON_GetObjectItemCaseSensitive(all, engine->endpoint.name);
    struct list variables = {0};

    FOR_EACH_TEXT (scheme, LIST("http", "https", "ftp", "all", "no")) {
        const char *lower = fmt("%s_proxy", scheme);
        const char *configured =
            json_text(own ? own : json_at(all, "default"), fmt("%sProxy", scheme));

        FOR_EACH_TEXT (name, LIST(lower, text_upper(lower))) {
            const char *value = from_host && (host_wins || !*configured) ? env_value(name) : NULL;
            if (value || *configured)
                list_add(&variables, fmt("%s=%s", name, value ? value : configured));
        }
    }
    return variables;
}

/* `proxies` in the docker CLI's config is meant for containers, so it overrides the host's. */
struct list proxies_for_build(const struct engine *engine)
{
    return proxy_variables(engine, true, false);
}

/* The docker CLI's proxies. `proxy_env` adds the host's if true, and drops all if false. */
struct list proxies_for_run(const struct engine *engine, const struct spec *spec)
{
    bool from_host = spec_number(spec, S_PROXY_ENV) != 0;

    if (!from_host &&
        (spec_entry(spec, S_PROXY_ENV, "") || streq(spec_text(spec, S_NETWORK), "none")))
        return (struct list){0};
    return proxy_variables(engine, from_host, true);
}

static bool is_loopback(const char *host)
{
    return list_has(LIST("localhost", "127.0.0.1", "[::1]"), host);
}

/* A proxy's variable is [SCHEME://][LOGIN@]HOST[:PORT][/]. */
struct proxy {
    const char *scheme, *login, *host, *port;
};

static struct proxy proxy_at(const char *url)
{
    const char *rest = strstr(url, "://") ? strstr(url, "://") + 3 : url, *at = strrchr(rest, '@');
    const char *host = at ? at + 1 : rest;
    size_t len = *host == '[' && strchr(host, ']') ? strcspn(host, "]") + 1 : strcspn(host, ":/");

    return (struct proxy){rest == url ? "http" : text_before(url, ":"),
                          at ? url_unescape(text_copy(rest, (size_t)(at - rest))) : NULL,
                          text_copy(host, len),
                          host[len] == ':' ? fmt("%ld", strtol(host + len + 1, NULL, 10)) : "80"};
}

/* The ports of the proxies on the host's loopback that `proxy_env` passes to the run. */
struct list proxies_on_loopback(const struct engine *engine, const struct spec *spec)
{
    struct list ports = {0};

    if (spec_number(spec, S_PROXY_ENV) == 0 || streq(spec_text(spec, S_NETWORK), "none"))
        return ports;
    FOR_EACH_TEXT (variable, proxies_for_run(engine, spec)) {
        struct proxy proxy = proxy_at(strchr(variable, '=') + 1);

        if (is_loopback(proxy.host) && !starts_with(text_upper(variable), "NO_"))
            list_add(&ports, proxy.port);
    }
    return ports;
}

/*
 * Adds the company's proxy to the sidecar's config. `loopback_name`, if set, is the name by which
 * the sidecar reaches the host's loopback.
 */
int proxies_for_sidecar(const struct engine *engine, const struct spec *spec,
                        const char *loopback_name, struct list *proxy_config, struct err *err)
{
    struct list variables = proxies_for_run(engine, spec);

    FOR_EACH_TEXT (name, LIST("no_proxy", "http_proxy", "https_proxy")) {
        const char *value = list_lookup(variables, name);

        if (!value && !(value = list_lookup(variables, text_upper(name))))
            continue;
        if (streq(name, "no_proxy")) {
            list_add(proxy_config, fmt("%s=%s", name, value));
            continue;
        }
        struct proxy proxy = proxy_at(value);
        if (!streq(text_upper(proxy.scheme), "HTTP"))
            return fail(err, "%s is of the kind %s://, and the sidecar can use only http://", name,
                        proxy.scheme);
        list_add(proxy_config,
                 fmt("%s=%s:%s %s", name,
                     is_loopback(proxy.host) && loopback_name ? loopback_name : proxy.host,
                     proxy.port,
                     proxy.login ? fmt("Proxy-Authorization: Basic %s\r\n", base64_of(proxy.login))
                                 : ""));
    }
    return 0;
}
