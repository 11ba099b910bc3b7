/* Decides where the sidecar may connect, from allow_hosts and the proxy config, and connects. */
#include "inside/network.h"

enum { LOG_LIMIT = 10 << 20, HAPROXY_START_MS = 20000 };
enum reach { PUBLIC, PRIVATE, LOOPBACK };

static struct list proxy_config;
static char **key_hosts;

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

/* Whether allow_hosts has the host. The file is read each time, since `d --join` can add to it. */
static bool is_listed(const char *host, int port, bool is_any_port_meant)
{
    char *rest = read_whole(SIDECAR_CONFIG "/hosts", &(size_t){0});

    for (char *entry; (entry = strsep(&rest, "\n")) && rest;) {
        const char *name = strsep(&entry, ":");

        if (streq(name, "*") || ((entry ? strtol(entry, NULL, 10) == port
                                        : is_any_port_meant || port == 80 || port == 443) &&
                                 (*name == '*' ? is_below(host, name + 2) : streq(host, name))))
            return true;
    }
    return false;
}

static enum reach reach_of_v4(const uint8_t *at)
{
    if (at[0] == 0 || at[0] == 127)
        return LOOPBACK;
    return at[0] == 10 || at[0] >= 224 || (at[0] == 100 && at[1] >> 6 == 1) ||
                   (at[0] == 169 && at[1] == 254) || (at[0] == 172 && at[1] >> 4 == 1) ||
                   (at[0] == 192 && at[1] == 168)
               ? PRIVATE
               : PUBLIC;
}

static enum reach reach_of(const char *address)
{
    static const uint8_t mapped[12] = {[10] = 0xff, 0xff}, nat64[12] = {0, 0x64, 0xff, 0x9b};
    uint8_t bytes[16] = {0};

    if (inet_pton(AF_INET, address, bytes) == 1)
        return reach_of_v4(bytes);
    if (inet_pton(AF_INET6, address, bytes) == 1 &&
        (memcmp(bytes, mapped, 12) == 0 || memcmp(bytes, nat64, 12) == 0))
        return reach_of_v4(bytes + 12);
    return bytes[0] >> 5 == 1 ? PUBLIC : bytes[0] == 0 ? LOOPBACK : PRIVATE;
}

/* Whether allow_hosts has "*". */
static bool is_open(void)
{
    return is_listed("", 0, false);
}

/* An open network refuses only loopback, because the sidecar's may be the host's. */
static bool may_reach(const char *address, int port)
{
    return reach_of(address) == PUBLIC ||
           (is_open() ? reach_of(address) == PRIVATE : is_listed(address, port, true));
}

/* Logs a refusal, for the host to list at the end, and returns it. */
static struct refusal refuse(struct target target, const char *address)
{
    int log = open(SIDECAR_CONFIG "/log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    if (log >= 0 && !is_open() && lseek(log, 0, SEEK_END) < LOG_LIMIT)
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
        if (!checks_address || may_reach(*address, target.port))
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
    if (!is_listed(target.host, target.port, false))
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
