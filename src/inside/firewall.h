/*
 * The firewall of `network = "internet"`: nftables rules in the container's own network namespace.
 * Routing rules would not do, as a socket that is bound to a device gets round them.
 *
 * The engine starts the launcher as root. That sets the rules, forks the monitor, drops its
 * privileges and execs the usual dbox-inside. The monitor alone keeps NET_ADMIN, to open what the
 * host adds to the file `hosts`. It runs nothing, and takes no order from the container.
 */
#pragma once

#include "inside/inside.h"
#include "wire/ranges.h"

/* hosts.c: the file `hosts`, which the sidecar reads too. */
struct destinations {
    struct destination *at;
    size_t len;
};
#define FOR_EACH_DESTINATION(name, all)                                                            \
    for (const struct destination *name = (all).at; name && name < (all).at + (all).len; name++)
struct hosts {
    struct destinations open, closed; /* the second begins with the private ranges */
    bool opens_all, opens_public, opens_replies;
};
void destinations_add(struct destinations *all, struct destination destination);
bool hosts_read(const char *path, struct hosts *hosts);

/* resolver.c: looks up names with no file or library of the image. */
struct resolver {
    struct destinations servers, known; /* `known` has both the name and the address */
    struct list domains;
};
struct resolver resolver_read(void);
bool destinations_have_names(struct destinations all);
struct destinations resolver_expand(const struct resolver *resolver, struct destinations wanted);

/* netlink.c: messages to the kernel's netfilter. Those that return an int fail with errno. */
struct netlink {
    struct buf bytes;
    size_t last; /* where the last message begins */
};
int netlink_open(void);
void netlink_begin(struct netlink *out, int type, int flags, int family, int resource);
void netlink_put(struct netlink *out, int type, const void *data, size_t len);
void netlink_put_text(struct netlink *out, int type, const char *value);
void netlink_put_number(struct netlink *out, int type, uint32_t value);
size_t netlink_nest(struct netlink *out, int type);
void netlink_end_nest(struct netlink *out, size_t nest);
int netlink_send(int fd, struct netlink *out);

/* nftables.c: builds one transaction. A rule is its chain, some matches, and then what it does. */
struct batch {
    struct netlink out;
    size_t rule; /* the nest of the rule that is being built */
};
struct batch batch_begin(void);
int batch_commit(struct batch *batch, int fd);
void table_add(struct batch *batch);
void chain_add(struct batch *batch, const char *name, bool is_for_output);
void chain_flush(struct batch *batch, const char *name);
void rule_begin(struct batch *batch, const char *chain);
void rule_if_loopback(struct batch *batch);
void rule_if_protocol(struct batch *batch, uint8_t protocol);
void rule_unless_byte(struct batch *batch, uint32_t offset, uint8_t mask, uint8_t value);
void rule_if_address(struct batch *batch, struct range range, bool is_source);
void rule_if_port(struct batch *batch, int port);
void rule_if_reply(struct batch *batch);
void rule_log(struct batch *batch, uint16_t group);
void rule_reset(struct batch *batch);
void rule_verdict(struct batch *batch, int verdict, const char *chain);

/* firewall.c: the rules. Those that return an int fail with errno. */
struct firewall {
    int fd;
    const char *hosts_path;
    struct resolver resolver;
    bool has_names; /* that the monitor has yet to look up */
};
int firewall_raise(struct firewall *firewall);
int firewall_reopen(const struct firewall *firewall);
int firewall_log_to(const struct firewall *firewall, uint16_t group);

/* refusals.c: hears from the kernel what the firewall refuses. */
int refusals_open(const struct firewall *firewall);
void refusals_read(int fd, void (*on_refusal)(void *user, const char *target), void *user);

/* monitor.c: the process that stays, and `reopen`, which is how the host wakes it. */
_Noreturn void monitor_serve(const struct firewall *firewall, int listener, int log, bool prints);
int monitor_listen(void);
int monitor_reopen(const char *path, long size);

/* launcher.c: `words` are UID, the capabilities to drop, and a command. */
_Noreturn void launch(char **words);
