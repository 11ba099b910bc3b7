/* The proxy variables that builds and runs get. */
#include "network/network.h"

#include <stdlib.h>
#include <string.h>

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

/* Those of the docker CLI's config. `proxy_env` adds the host's if true, and drops all if false. */
struct list proxies_for_run(const struct engine *engine, const struct spec *spec)
{
    bool from_host = spec_number(spec, S_PROXY_ENV) != 0;

    if (!from_host &&
        (spec_entry(spec, S_PROXY_ENV, "") || streq(spec_text(spec, S_NETWORK), "none")))
        return (struct list){0};
    return proxy_variables(engine, from_host, true);
}

/* The ports of those that `proxy_env` passes from the host's loopback. A closed network stays so.
 */
struct list proxies_on_loopback(const struct engine *engine, const struct spec *spec)
{
    struct list ports = {0};

    if (spec_number(spec, S_PROXY_ENV) == 0 ||
        list_has(LIST("none", "restricted"), spec_text(spec, S_NETWORK)))
        return ports;
    FOR_EACH_TEXT (variable, proxies_for_run(engine, spec)) {
        const char *address = strchr(variable, '=') + 1;

        address = strrchr(address, '@')   ? strrchr(address, '@') + 1
                  : strstr(address, "//") ? strstr(address, "//") + 2
                                          : address;
        FOR_EACH_TEXT (name, LIST("localhost:", "127.0.0.1:", "[::1]:"))
            if (starts_with(address, name) && !starts_with(text_upper(variable), "NO_"))
                list_add(&ports, fmt("%ld", strtol(address + strlen(name), NULL, 10)));
    }
    return ports;
}
