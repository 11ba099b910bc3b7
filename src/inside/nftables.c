/*
 * Spells out nftables rules for the kernel. It uses no set or map, which WSL's older kernels lack.
 * Every match loads a value into one register, and compares that.
 */
#include "inside/firewall.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/netlink.h>

#define TABLE "dbox"

enum { LOOPBACK_INDEX = 1, DIRECTION_REPLY = 1 };

struct expression {
    size_t element, data;
};

struct batch batch_begin(void)
{
    struct batch batch = {0};

    netlink_begin(&batch.out, NFNL_MSG_BATCH_BEGIN, 0, AF_UNSPEC, NFNL_SUBSYS_NFTABLES);
    return batch;
}

/* The kernel applies all of it or nothing. */
int batch_commit(struct batch *batch, int fd)
{
    ((struct nlmsghdr *)(batch->out.bytes.data + batch->out.last))->nlmsg_flags |= NLM_F_ACK;
    netlink_begin(&batch->out, NFNL_MSG_BATCH_END, 0, AF_UNSPEC, NFNL_SUBSYS_NFTABLES);
    return netlink_send(fd, &batch->out);
}

static void command_begin(struct batch *batch, int type, int flags, int table_attribute)
{
    netlink_begin(&batch->out, NFNL_SUBSYS_NFTABLES << 8 | type, flags, NFPROTO_INET, 0);
    netlink_put_text(&batch->out, table_attribute, TABLE);
}

void table_add(struct batch *batch)
{
    command_begin(batch, NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_EXCL, NFTA_TABLE_NAME);
}

void chain_add(struct batch *batch, const char *name, bool is_for_output)
{
    command_begin(batch, NFT_MSG_NEWCHAIN, NLM_F_CREATE, NFTA_CHAIN_TABLE);
    netlink_put_text(&batch->out, NFTA_CHAIN_NAME, name);
    if (!is_for_output)
        return;
    netlink_put_text(&batch->out, NFTA_CHAIN_TYPE, "filter");
    size_t hook = netlink_nest(&batch->out, NFTA_CHAIN_HOOK);
    netlink_put_number(&batch->out, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    netlink_put_number(&batch->out, NFTA_HOOK_PRIORITY, 0);
    netlink_end_nest(&batch->out, hook);
}

void chain_flush(struct batch *batch, const char *name)
{
    command_begin(batch, NFT_MSG_DELRULE, 0, NFTA_RULE_TABLE);
    netlink_put_text(&batch->out, NFTA_RULE_CHAIN, name);
}

void rule_begin(struct batch *batch, const char *chain)
{
    command_begin(batch, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND, NFTA_RULE_TABLE);
    netlink_put_text(&batch->out, NFTA_RULE_CHAIN, chain);
    batch->rule = netlink_nest(&batch->out, NFTA_RULE_EXPRESSIONS);
}

static struct expression expression_begin(struct batch *batch, const char *name)
{
    size_t element = netlink_nest(&batch->out, NFTA_LIST_ELEM);

    netlink_put_text(&batch->out, NFTA_EXPR_NAME, name);
    return (struct expression){element, netlink_nest(&batch->out, NFTA_EXPR_DATA)};
}

static void expression_end(struct batch *batch, struct expression expression)
{
    netlink_end_nest(&batch->out, expression.data);
    netlink_end_nest(&batch->out, expression.element);
    netlink_end_nest(&batch->out, batch->rule);
}

static void put_value(struct batch *batch, int type, const void *value, size_t len)
{
    size_t nest = netlink_nest(&batch->out, type);

    netlink_put(&batch->out, NFTA_DATA_VALUE, value, len);
    netlink_end_nest(&batch->out, nest);
}

static void load_payload(struct batch *batch, uint32_t header, uint32_t offset, uint32_t len)
{
    struct expression payload = expression_begin(batch, "payload");

    netlink_put_number(&batch->out, NFTA_PAYLOAD_DREG, NFT_REG_1);
    netlink_put_number(&batch->out, NFTA_PAYLOAD_BASE, header);
    netlink_put_number(&batch->out, NFTA_PAYLOAD_OFFSET, offset);
    netlink_put_number(&batch->out, NFTA_PAYLOAD_LEN, len);
    expression_end(batch, payload);
}

static void keep_bits(struct batch *batch, const uint8_t *mask, uint32_t len)
{
    struct expression bitwise = expression_begin(batch, "bitwise");

    netlink_put_number(&batch->out, NFTA_BITWISE_SREG, NFT_REG_1);
    netlink_put_number(&batch->out, NFTA_BITWISE_DREG, NFT_REG_1);
    netlink_put_number(&batch->out, NFTA_BITWISE_LEN, len);
    put_value(batch, NFTA_BITWISE_MASK, mask, len);
    put_value(batch, NFTA_BITWISE_XOR, (uint8_t[16]){0}, len);
    expression_end(batch, bitwise);
}

static void compare(struct batch *batch, enum nft_cmp_ops how, const void *value, size_t len)
{
    struct expression cmp = expression_begin(batch, "cmp");

    netlink_put_number(&batch->out, NFTA_CMP_SREG, NFT_REG_1);
    netlink_put_number(&batch->out, NFTA_CMP_OP, how);
    put_value(batch, NFTA_CMP_DATA, value, len);
    expression_end(batch, cmp);
}

static void match_meta(struct batch *batch, enum nft_meta_keys key, const void *value, size_t len)
{
    struct expression meta = expression_begin(batch, "meta");

    netlink_put_number(&batch->out, NFTA_META_DREG, NFT_REG_1);
    netlink_put_number(&batch->out, NFTA_META_KEY, key);
    expression_end(batch, meta);
    compare(batch, NFT_CMP_EQ, value, len);
}

void rule_if_loopback(struct batch *batch)
{
    match_meta(batch, NFT_META_OIF, &(uint32_t){LOOPBACK_INDEX}, sizeof(uint32_t));
}

void rule_if_protocol(struct batch *batch, uint8_t protocol)
{
    match_meta(batch, NFT_META_L4PROTO, &protocol, 1);
}

/* `offset` is in the header of the protocol. */
void rule_unless_byte(struct batch *batch, uint32_t offset, uint8_t mask, uint8_t value)
{
    load_payload(batch, NFT_PAYLOAD_TRANSPORT_HEADER, offset, 1);
    keep_bits(batch, &mask, 1);
    compare(batch, NFT_CMP_NEQ, &value, 1);
}

void rule_if_address(struct batch *batch, struct range range, bool is_source)
{
    bool is_v4 = range_is_v4(range);
    uint32_t at = is_v4 ? RANGE_V4_AT : 0, len = sizeof(range.bytes) - at;
    uint32_t source_offset = is_v4 ? 12 : 8; /* the destination comes right after the source */
    uint8_t mask[16] = {0};

    for (int bit = 0; bit < range.bits; bit++)
        mask[bit / 8] |= 0x80 >> bit % 8;
    match_meta(batch, NFT_META_NFPROTO, &(uint8_t){is_v4 ? NFPROTO_IPV4 : NFPROTO_IPV6}, 1);
    load_payload(batch, NFT_PAYLOAD_NETWORK_HEADER, source_offset + (is_source ? 0 : len), len);
    keep_bits(batch, mask + at, len);
    compare(batch, NFT_CMP_EQ, range.bytes + at, len);
}

/* TCP and UDP have the destination's port in the same place. */
void rule_if_port(struct batch *batch, int port)
{
    load_payload(batch, NFT_PAYLOAD_TRANSPORT_HEADER, 2, sizeof(uint16_t));
    compare(batch, NFT_CMP_EQ, &(uint16_t){htons(port)}, sizeof(uint16_t));
}

/* This turns connection tracking on for the whole container. */
void rule_if_reply(struct batch *batch)
{
    struct expression ct = expression_begin(batch, "ct");

    netlink_put_number(&batch->out, NFTA_CT_DREG, NFT_REG_1);
    netlink_put_number(&batch->out, NFTA_CT_KEY, NFT_CT_DIRECTION);
    expression_end(batch, ct);
    compare(batch, NFT_CMP_EQ, &(uint8_t){DIRECTION_REPLY}, 1);
}

void rule_log(struct batch *batch, uint16_t group)
{
    struct expression log = expression_begin(batch, "log");

    netlink_put(&batch->out, NFTA_LOG_GROUP, &(uint16_t){htons(group)}, sizeof(group));
    expression_end(batch, log);
}

void rule_reset(struct batch *batch)
{
    struct expression reject = expression_begin(batch, "reject");

    netlink_put_number(&batch->out, NFTA_REJECT_TYPE, NFT_REJECT_TCP_RST);
    expression_end(batch, reject);
}

/* `chain` is where a jump leads, else NULL. */
void rule_verdict(struct batch *batch, int verdict, const char *chain)
{
    struct expression immediate = expression_begin(batch, "immediate");

    netlink_put_number(&batch->out, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
    size_t data = netlink_nest(&batch->out, NFTA_IMMEDIATE_DATA);
    size_t nest = netlink_nest(&batch->out, NFTA_DATA_VERDICT);
    netlink_put_number(&batch->out, NFTA_VERDICT_CODE, (uint32_t)verdict);
    if (chain)
        netlink_put_text(&batch->out, NFTA_VERDICT_CHAIN, chain);
    netlink_end_nest(&batch->out, nest);
    netlink_end_nest(&batch->out, data);
    expression_end(batch, immediate);
}
