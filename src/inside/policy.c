/* Decides where the sidecar may connect, from allow_hosts and the proxy config, and connects. */
#include "inside/firewall.h"
#include "inside/network.h"

enum { LOG_LIMIT = 10 << 20, HAPROXY_START_MS = 20000 };

static struct list proxy_config;
static char **key_hosts;
static struct hosts hosts; /* read for each connection, since `d --allow-host` can add to it */

/* `words` holds, among others, each HOST:PORT that has a key. */
void policy_load(struct buf config, char **words)
{
    proxy_config = records_of(config);
    key_hosts = words;
}

/* Returns a copy of the value of NAME=VALUE in the proxy config, or NULL. */
static char *configured(const char *name)
{
    const char *value = list_lookup(proxy_config, name);

    return value ? text("%s", value) : NULL;
}

static bool is_below(const char *host, const char *domain)
{
    size_t len = strlen(host), own = strlen(domain);

    return len > own && host[len - own - 1] == '.' && streq(host + len - own, domain);
}

static bool is_among(struct destinations all, const char *host, int port, bool is_any_port_meant)
{
    struct range address;
    bool is_address = range_parse(host, &address);

    FOR_EACH_DESTINATION(each, all)
    {
        if (each->port ? each->port != port : !is_any_port_meant && port != 80 && port != 443)
            continue;
        if (!*each->name         ? is_address && range_holds(each->range, address)
            : *each->name == '*' ? !hosts.opens_public && is_below(host, each->name + 2)
                                 : streq(host, each->name))
            return true;
    }
    return false;
}

static bool is_loopback(const char *text)
{
    struct range address, loopback;

    FOR_EACH_TEXT (range, LIST("0.0.0.0", "127.0.0.0/8", "::/96"))
        if (range_parse(text, &address) && range_parse(range, &loopback) &&
            range_holds(loopback, address))
            return true;
    return false;
}

/* Whether the address is private or this machine's. What is not understood counts as such. */
static bool is_closed(const char *address)
{
    FOR_EACH_DESTINATION(each, hosts.closed)
    if (*each->name && list_has(list_of((const char **)addresses_of(each->name, true)), address))
        return true;
    return !range_parse(address, &(struct range){0}) || is_among(hosts.closed, address, 0, true);
}

/*
 * An open network refuses only loopback, because the sidecar's may be the host's. Under `internet`
 * a name in allow_hosts opens its addresses, as it does in the firewall.
 */
static bool may_reach(struct target target, const char *address)
{
    if (hosts.opens_all)
        return !is_loopback(address);
    return !is_closed(address) || is_among(hosts.open, address, target.port, true) ||
           (hosts.opens_public && is_among(hosts.open, target.host, target.port, true) &&
            !is_loopback(address));
}

/* Logs a refusal, for the host to list at the end, and returns it. */
static struct refusal refuse(struct target target, const char *address)
{
    int log = open(SIDECAR_CONFIG "/log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    if (log >= 0 && !hosts.opens_all && lseek(log, 0, SEEK_END) < LOG_LIMIT)
        write_text(log, text("refused %s %s\n", target_text(target), address ? address : ""));
    close(log);
    return (struct refusal){403, address ? text("%s is at the private address %s, which is not in "
                                                "allow_hosts",
                                                target.host, address)
                                         : text("%s is not in allow_hosts", target_text(target))};
}

static struct refusal connect_to_any(struct target target, char **addresses, int *fd)
{
    errno = 0;
    for (*fd = -1; *addresses && *fd < 0; addresses++)
        *fd = dial_address(*addresses, target.port);
    if (*fd >= 0)
        return (struct refusal){0};
    return (struct refusal){502, text("cannot reach %s: %s", target_text(target),
                                      errno ? strerror(errno) : "there is no such name")};
}

/* "HOST:PORT HEADERS" of the company's proxy, or NULL where `no_proxy` names the host. */
static char *proxy_for(struct target target, bool is_tunnel)
{
    char *rest = configured("no_proxy");

    for (const char *entry; (entry = strsep(&rest, ", "));) {
        const char *name = entry + strspn(entry, "*.");

        if (streq(entry, "*") || streq(name, target.host) || streq(name, target_text(target)) ||
            (*name && is_below(target.host, name)))
            return NULL;
    }
    return configured(is_tunnel ? "https_proxy" : "http_proxy");
}

/*
 * Connects to the target or to the company's proxy. If a name does not resolve here, that proxy
 * still gets to try it.
 */
static struct refusal find_route(struct target target, bool is_tunnel, bool checks_address,
                                 struct route *route)
{
    char *proxy = proxy_for(target, is_tunnel), **addresses = addresses_of(target.host, proxy);
    const char *first = *addresses;
    size_t kept = 0;

    for (char **address = addresses; *address; address++) {
        if (!checks_address || may_reach(target, *address))
            addresses[kept++] = *address;
        else if (proxy) /* which might choose this one */
            return refuse(target, *address);
    }
    addresses[kept] = NULL;
    if (first && kept == 0)
        return refuse(target, first);
    if (!proxy)
        return connect_to_any(target, addresses, &route->fd);

    struct target own;
    if (!target_parse(strsep(&proxy, " "), 80, &own))
        return (struct refusal){502, "the address of your proxy is not understood"};
    route->proxy_headers = proxy;
    return connect_to_any(own, addresses_of(own.host, false), &route->fd);
}

/* Checks and opens a connection for the tool. A tunnel to a host that has a key goes to HAProxy. */
struct refusal policy_check(struct target target, bool is_tunnel, struct route *route)
{
    *route = (struct route){.fd = -1};
    for (int i = 0; is_tunnel && key_hosts[i]; i++) {
        if (!streq(key_hosts[i], target_text(target)))
            continue;
        route->fd = dial_path(text("/tmp/in.%d", i), SOCK_STREAM, HAPROXY_START_MS);
        return route->fd < 0 ? (struct refusal){502, "the sidecar's HAProxy is not running"}
                             : (struct refusal){0};
    }
    hosts_read(SIDECAR_CONFIG "/" HOSTS_FILE, &hosts);
    if (!hosts.opens_all && !hosts.opens_public &&
        !is_among(hosts.open, target.host, target.port, false))
        return refuse(target, NULL);
    return find_route(target, is_tunnel, true, route);
}

/* Opens a connection for HAProxy. Any address will do, since HAProxy checks the certificate. */
struct refusal policy_reach(struct target target, int *fd)
{
    struct route route = {.fd = -1};
    struct refusal refusal = find_route(target, true, false, &route);
    const char *answer = !refusal.status && route.proxy_headers
                             ? dial_through(route.fd, target, route.proxy_headers)
                             : NULL;

    *fd = route.fd;
    return answer ? (struct refusal){502, answer} : refusal;
}
