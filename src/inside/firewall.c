/*
 * The firewall's rules. A packet that leaves the container passes these chains:
 *
 *   output   accepts what begins nothing, and DNS; tries `open`; sends the closed to `refuse`
 *   open     accepts the destinations that `hosts` opens
 *   refuse   passes `wait` and `log`, then resets TCP and drops the rest, which fails the send
 *   wait     drops all until the names in `hosts` have been looked up, so that TCP tries again
 *   log      tells the monitor, where the kernel can
 */
#include "inside/firewall.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

enum { TCP_FLAGS_AT = 13, FLAG_SYN = 0x02, FLAG_ACK = 0x10, PING_V4 = 8, PING_V6 = 128, DNS = 53 };

static void add_verdict(struct batch *batch, const char *chain, int verdict, const char *target)
{
    rule_begin(batch, chain);
    rule_verdict(batch, verdict, target);
}

static void accept_unless(struct batch *batch, uint8_t protocol, uint32_t offset, uint8_t mask,
                          uint8_t value)
{
    rule_begin(batch, "output");
    rule_if_protocol(batch, protocol);
    rule_unless_byte(batch, offset, mask, value);
    rule_verdict(batch, NF_ACCEPT, NULL);
}

/* Without a port, every protocol is accepted. */
static void accept_to(struct batch *batch, const char *chain, struct range range, int port)
{
    static const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_UDP};

    for (size_t i = 0; i < (port ? COUNT(protocols) : 1); i++) {
        rule_begin(batch, chain);
        rule_if_address(batch, range, false);
        if (port) {
            rule_if_protocol(batch, protocols[i]);
            rule_if_port(batch, port);
        }
        rule_verdict(batch, NF_ACCEPT, NULL);
    }
}

/*
 * Only a packet that begins something is judged, so a download passes one rule and needs no
 * connection tracking. It takes NET_RAW to forge another, or to send ICMP that is not a ping.
 */
static void accept_answers(struct batch *batch, const struct hosts *hosts)
{
    accept_unless(batch, IPPROTO_TCP, TCP_FLAGS_AT, FLAG_SYN | FLAG_ACK, FLAG_SYN);
    accept_unless(batch, IPPROTO_ICMP, 0, 0xff, PING_V4);
    accept_unless(batch, IPPROTO_ICMPV6, 0, 0xff, PING_V6);
    if (hosts->opens_replies) {
        rule_begin(batch, "output");
        rule_if_reply(batch);
        rule_verdict(batch, NF_ACCEPT, NULL);
    }
}

/* Any process may send IPv6 from an address that it lacks, and so could answer the monitor. */
static void accept_name_servers(struct batch *batch, const struct resolver *resolver)
{
    FOR_EACH_DESTINATION(server, resolver->servers)
    {
        if (!range_is_v4(server->range)) {
            rule_begin(batch, "output");
            rule_if_address(batch, server->range, true);
            rule_verdict(batch, NF_DROP, NULL);
        }
        accept_to(batch, "output", server->range, DNS);
    }
}

static void close_ranges(struct batch *batch, struct destinations closed)
{
    FOR_EACH_DESTINATION(each, closed)
    {
        rule_begin(batch, "output");
        rule_if_address(batch, each->range, false);
        rule_verdict(batch, NFT_GOTO, "refuse");
    }
}

static void open_ranges(struct batch *batch, struct destinations open)
{
    FOR_EACH_DESTINATION(each, open)
    if (!*each->name)
        accept_to(batch, "open", each->range, each->port);
}

static void add_refusal(struct batch *batch, bool must_wait)
{
    add_verdict(batch, "refuse", NFT_JUMP, "wait");
    add_verdict(batch, "refuse", NFT_JUMP, "log");
    rule_begin(batch, "refuse");
    rule_if_protocol(batch, IPPROTO_TCP);
    rule_reset(batch);
    add_verdict(batch, "refuse", NF_DROP, NULL);
    if (must_wait)
        add_verdict(batch, "wait", NF_DROP, NULL);
}

/* The gateway and the other containers may have public addresses, as may the engine's own names. */
static int close_neighbours(const struct resolver *resolver, struct destinations *closed)
{
    struct list subnets = {0};
    struct destination subnet;

    if (ranges_of_interfaces(true, &subnets) < 0)
        return -1;
    FOR_EACH_TEXT (each, subnets)
        if (destination_parse(each, &subnet))
            destinations_add(closed, subnet);
    FOR_EACH_DESTINATION(known, resolver->known)
    if (streq(known->name, "host.docker.internal") ||
        streq(known->name, "host.containers.internal"))
        destinations_add(closed, (struct destination){.range = known->range});
    return 0;
}

/* Call before anything else has run in the container, as that could change the resolver's files. */
int firewall_raise(struct firewall *firewall)
{
    struct batch batch = batch_begin();
    struct hosts hosts;

    firewall->resolver = resolver_read();
    if (!hosts_read(firewall->hosts_path, &hosts) ||
        close_neighbours(&firewall->resolver, &hosts.closed) < 0 ||
        (firewall->fd = netlink_open()) < 0)
        return -1;
    firewall->has_names = destinations_have_names(hosts.open);
    table_add(&batch);
    FOR_EACH_TEXT (chain, LIST("output", "open", "refuse", "wait", "log"))
        chain_add(&batch, chain, streq(chain, "output"));
    accept_answers(&batch, &hosts);
    accept_name_servers(&batch, &firewall->resolver);
    rule_begin(&batch, "output");
    rule_if_loopback(&batch);
    rule_verdict(&batch, NF_ACCEPT, NULL);
    add_verdict(&batch, "output", NFT_JUMP, "open");
    close_ranges(&batch, resolver_expand(&firewall->resolver, hosts.closed));
    open_ranges(&batch, hosts.open);
    add_refusal(&batch, firewall->has_names);
    return batch_commit(&batch, firewall->fd);
}

/* Opens what `hosts` has now, with its names looked up, in the place of what was open. */
int firewall_reopen(const struct firewall *firewall)
{
    struct batch batch = batch_begin();
    struct hosts hosts;

    if (!hosts_read(firewall->hosts_path, &hosts))
        return -1;
    chain_flush(&batch, "open");
    chain_flush(&batch, "wait");
    open_ranges(&batch, resolver_expand(&firewall->resolver, hosts.open));
    return batch_commit(&batch, firewall->fd);
}

/* This is a transaction of its own, because the firewall holds on a kernel that cannot log. */
int firewall_log_to(const struct firewall *firewall, uint16_t group)
{
    struct batch batch = batch_begin();

    rule_begin(&batch, "log");
    rule_log(&batch, group);
    return batch_commit(&batch, firewall->fd);
}
