/* Builds netlink messages for netfilter, and sends them. See netlink(7). */
#include "inside/firewall.h"

#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

int netlink_open(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_NETFILTER);
}

/* Adds bytes to the last message, padded as netlink wants them. */
static void append(struct netlink *out, const void *data, size_t len)
{
    buf_add(&out->bytes, data, len);
    buf_add(&out->bytes, "\0\0\0", NLMSG_ALIGN(len) - len);
    ((struct nlmsghdr *)(out->bytes.data + out->last))->nlmsg_len = out->bytes.len - out->last;
}

void netlink_begin(struct netlink *out, int type, int flags, int family, int resource)
{
    struct nlmsghdr head = {.nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags};
    struct nfgenmsg subject = {.nfgen_family = family, .res_id = htons(resource)};

    out->last = out->bytes.len;
    append(out, &head, sizeof(head));
    append(out, &subject, sizeof(subject));
}

void netlink_put(struct netlink *out, int type, const void *data, size_t len)
{
    append(out, &(struct nlattr){.nla_len = NLA_HDRLEN + len, .nla_type = type}, NLA_HDRLEN);
    append(out, data, len);
}

void netlink_put_text(struct netlink *out, int type, const char *value)
{
    netlink_put(out, type, value, strlen(value) + 1);
}

void netlink_put_number(struct netlink *out, int type, uint32_t value)
{
    netlink_put(out, type, &(uint32_t){htonl(value)}, sizeof(value));
}

/* Begins an attribute that holds others. Returns what netlink_end_nest takes. */
size_t netlink_nest(struct netlink *out, int type)
{
    netlink_put(out, NLA_F_NESTED | type, "", 0);
    return out->bytes.len - NLA_HDRLEN;
}

void netlink_end_nest(struct netlink *out, size_t nest)
{
    ((struct nlattr *)(out->bytes.data + nest))->nla_len = out->bytes.len - nest;
}

/*
 * One of the messages must ask for an acknowledgement. The kernel has answered by the time that
 * send returns, so silence counts as a failure, as does an error for any of them.
 */
int netlink_send(int fd, struct netlink *out)
{
    struct {
        struct nlmsghdr head;
        struct nlmsgerr body;
    } answer;
    bool is_acknowledged = false;
    int failure = 0, size = (int)out->bytes.len;

    /* A transaction must be one datagram. Only a rootful engine lets it pass the usual limit. */
    if (setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)) < 0)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
    if (send(fd, out->bytes.data, out->bytes.len, 0) < 0)
        return -1;
    while (recv(fd, &answer, sizeof(answer), 0) == sizeof(answer)) {
        is_acknowledged |= answer.head.nlmsg_type == NLMSG_ERROR;
        if (answer.head.nlmsg_type == NLMSG_ERROR && !failure)
            failure = -answer.body.error;
    }
    if (!failure && errno != EAGAIN)
        failure = errno;
    errno = failure || is_acknowledged ? failure : EOPNOTSUPP;
    return errno ? -1 : 0;
}
