/* Reads the packets that the firewall logs, by nfnetlink_log, and says where each was going. */
#include "inside/firewall.h"

#include <linux/netfilter/nfnetlink.h>
#include <linux/netfilter/nfnetlink_log.h>
#include <linux/netlink.h>

enum { GROUP = 1, COPIED = 96, V4_HEADER = 20, V6_HEADER = 40 };

/* Returns a descriptor to poll, or -1 if the kernel cannot log. */
int refusals_open(const struct firewall *firewall)
{
    struct nfulnl_msg_config_mode mode = {htonl(COPIED), NFULNL_COPY_PACKET, 0};
    struct netlink out = {0};
    int fd = netlink_open();

    netlink_begin(&out, NFNL_SUBSYS_ULOG << 8 | NFULNL_MSG_CONFIG, NLM_F_ACK, AF_UNSPEC, GROUP);
    netlink_put(&out, NFULA_CFG_CMD, &(uint8_t){NFULNL_CFG_CMD_BIND}, 1);
    netlink_put(&out, NFULA_CFG_MODE, &mode, sizeof(mode));
    netlink_put_number(&out, NFULA_CFG_QTHRESH, 1); /* or it would gather packets for a second */
    if (netlink_send(fd, &out) == 0 && firewall_log_to(firewall, GROUP) == 0)
        return fd;
    close(fd);
    return -1;
}

/*
 * Prints ADDRESS:PORT, or the address alone for a protocol without ports. Multicast and broadcast
 * are left out: programs look round that way by themselves, and nobody asked for a host. So is
 * port 0, which no entry of allow_hosts can name.
 */
static bool print_target(const uint8_t *packet, size_t len, char *target, size_t size)
{
    bool is_v4 = len > 0 && packet[0] >> 4 == 4;
    char address[RANGE_TEXT];

    if (len < (is_v4 ? V4_HEADER : V6_HEADER))
        return false;
    const uint8_t *to = packet + (is_v4 ? 16 : 24), protocol = packet[is_v4 ? 9 : 6];
    size_t header = is_v4 ? (packet[0] & 0xfU) * 4 : V6_HEADER;
    bool has_port = (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP) && len >= header + 4;
    int port = has_port ? packet[header + 2] << 8 | packet[header + 3] : -1;

    range_print(range_of(is_v4 ? AF_INET : AF_INET6, to), address);
    if (has_port)
        snprintf(target, size, is_v4 ? "%s:%d" : "[%s]:%d", address, port);
    else
        snprintf(target, size, "%s", address);
    return port != 0 && *to < (is_v4 ? 224 : 0xff);
}

/* Finds the packet among the attributes of a message. */
static bool read_message(const struct nlmsghdr *message, char *target, size_t size)
{
    size_t at = NLMSG_SPACE(sizeof(struct nfgenmsg));

    while (at + NLA_HDRLEN <= message->nlmsg_len) {
        const struct nlattr *attribute = (const struct nlattr *)((const char *)message + at);

        if (attribute->nla_len < NLA_HDRLEN || at + attribute->nla_len > message->nlmsg_len)
            return false;
        if (attribute->nla_type == NFULA_PAYLOAD)
            return print_target((const uint8_t *)attribute + NLA_HDRLEN,
                                attribute->nla_len - NLA_HDRLEN, target, size);
        at += NLA_ALIGN(attribute->nla_len);
    }
    return false;
}

/* Reads what is waiting, up to a limit, so that a flood cannot keep the caller here. */
void refusals_read(int fd, void (*on_refusal)(void *user, const char *target), void *user)
{
    enum { MOST = 1000 };
    static _Alignas(struct nlmsghdr) char bytes[16 << 10];
    char target[RANGE_TEXT + sizeof("[]:65535")];
    ssize_t got;

    for (int i = 0; i < MOST && ((got = read(fd, bytes, sizeof(bytes))) > 0 || errno == ENOBUFS);
         i++)
        for (struct nlmsghdr *message = (struct nlmsghdr *)bytes; NLMSG_OK(message, got);
             message = NLMSG_NEXT(message, got))
            if (read_message(message, target, sizeof(target)))
                on_refusal(user, target);
}
