/* Ranges of addresses: their texts, which ones are private, and which are this machine's. */
#include "wire/ranges.h"

#include <ifaddrs.h>

static const struct range all_v4 = {{[10] = 0xff, 0xff}, RANGE_V4_BITS};

struct range range_of(int family, const void *address)
{
    struct range range = all_v4;
    size_t at = family == AF_INET ? RANGE_V4_AT : 0;

    memcpy(range.bytes + at, address, sizeof(range.bytes) - at);
    range.bits = 128;
    return range;
}

static struct range widened(struct range range, int bits)
{
    for (int bit = range.bits = bits; bit < 128; bit++)
        range.bytes[bit / 8] &= (uint8_t) ~(0x80 >> bit % 8);
    return range;
}

/* Returns the number that is all of `text`, or -1 if there is none up to `most`. */
static int number_of(const char *text, int most)
{
    char *end;
    long number = strtol(text, &end, 10);

    return isdigit((unsigned char)*text) && !*end && number <= most ? (int)number : -1;
}

/* Reads ADDRESS or ADDRESS/BITS, of either family. */
bool range_parse(const char *text, struct range *range)
{
    char address[INET6_ADDRSTRLEN];
    uint8_t bytes[16];
    size_t len = strcspn(text, "/");
    int family = strchr(text, ':') ? AF_INET6 : AF_INET, most = family == AF_INET ? 32 : 128;
    int bits = text[len] ? number_of(text + len + 1, most) : most;

    if (bits < 0 || len >= sizeof(address))
        return false;
    snprintf(address, sizeof(address), "%.*s", (int)len, text);
    if (inet_pton(family, address, bytes) != 1)
        return false;
    *range = widened(range_of(family, bytes), bits + 128 - most);
    return true;
}

bool range_is_v4(struct range range)
{
    return range.bits >= RANGE_V4_BITS && memcmp(range.bytes, all_v4.bytes, RANGE_V4_AT) == 0;
}

bool range_holds(struct range range, struct range address)
{
    return range_is_v4(range) == range_is_v4(address) &&
           memcmp(widened(address, range.bits).bytes, range.bytes, sizeof(range.bytes)) == 0;
}

/* The IPv6 range by which a NAT64 router leads to an IPv4 one (RFC 6052). */
struct range range_through_nat64(struct range v4)
{
    static const uint8_t prefix[RANGE_V4_AT] = {0, 0x64, 0xff, 0x9b};

    memcpy(v4.bytes, prefix, sizeof(prefix));
    return v4;
}

const char *range_print(struct range range, char text[RANGE_TEXT])
{
    bool is_v4 = range_is_v4(range);

    inet_ntop(is_v4 ? AF_INET : AF_INET6, range.bytes + (is_v4 ? RANGE_V4_AT : 0), text,
              INET6_ADDRSTRLEN);
    if (range.bits < 128)
        snprintf(text + strlen(text), sizeof("/128"), "/%u",
                 (uint8_t)(range.bits - (is_v4 ? RANGE_V4_BITS : 0)));
    return text;
}

/* 198.18.0.0/15 is not among them, because VPN clients put public names there. */
struct list ranges_private(void)
{
    return LIST("0.0.0.0/8",      /* this network, where OrbStack has the Mac */
                "10.0.0.0/8",     /* private, with the host of rootless Docker */
                "100.64.0.0/10",  /* carrier-grade NAT, and Tailscale */
                "127.0.0.0/8",    /* loopback */
                "169.254.0.0/16", /* link-local, with clouds' metadata and Podman's host */
                "172.16.0.0/12",  /* private */
                "192.168.0.0/16", /* private, with the host of Docker Desktop */
                "224.0.0.0/3",    /* multicast, reserved and broadcast */
                "::/10",          /* loopback, and the old forms of an IPv4 address */
                "64:ff9b:1::/48", /* NAT64 for local use */
                "fc00::/6");      /* unique local, link-local, site-local and multicast */
}

static struct range range_at(int family, const struct sockaddr *address)
{
    if (family == AF_INET)
        return range_of(family, &((const struct sockaddr_in *)address)->sin_addr);
    return range_of(family, &((const struct sockaddr_in6 *)address)->sin6_addr);
}

static int prefix_length(int family, const struct sockaddr *netmask)
{
    struct range mask = range_at(family, netmask);
    int bits = family == AF_INET ? RANGE_V4_BITS : 0;

    while (bits < 128 && (mask.bytes[bits / 8] & 0x80 >> bits % 8))
        bits++;
    return bits;
}

/*
 * Adds the address of each interface to `ranges`, or its whole subnet. IPv6 always gets its subnet,
 * up to a /64, since a machine takes new addresses there every day. Fails with errno.
 */
int ranges_of_interfaces(bool with_subnets, struct list *ranges)
{
    struct ifaddrs *all;

    if (getifaddrs(&all) < 0)
        return -1;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;

        if (family != AF_INET && family != AF_INET6)
            continue;
        struct range range = range_at(family, each->ifa_addr);
        if (each->ifa_netmask && (with_subnets || family == AF_INET6))
            range = widened(range, MAX(prefix_length(family, each->ifa_netmask), 64));
        list_add(ranges, range_print(range, arena_resize(NULL, RANGE_TEXT)));
    }
    freeifaddrs(all);
    return 0;
}

/* Reads NAME or RANGE, with or without :PORT. Before a port, IPv6 needs brackets. */
bool destination_parse(const char *text, struct destination *destination)
{
    bool has_brackets = *text == '[';
    size_t len = strcspn(text += has_brackets, has_brackets ? "]" : ":");
    const char *rest = text + len + (has_brackets && text[len]);

    *destination = (struct destination){0};
    if (!has_brackets && range_parse(text, &destination->range))
        return true;
    if (len == 0 || len >= sizeof(destination->name) || (has_brackets && !text[len]))
        return false;
    if (*rest && (*rest != ':' || (destination->port = number_of(rest + 1, UINT16_MAX)) <= 0))
        return false;
    memcpy(destination->name, text, len);
    if (range_parse(destination->name, &destination->range))
        destination->name[0] = '\0';
    return !destination->name[0] || (!has_brackets && !strchr(destination->name, '/'));
}
