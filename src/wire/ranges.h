/*
 * Addresses, and the file `hosts` that says which of them a container may reach. dbox writes that
 * file, and the firewall and the sidecar's proxy obey it. Each of its lines is a destination to
 * open, a destination to close after HOSTS_CLOSE, or one of the words below. Opening wins.
 */
#pragma once

#include "wire/wire.h"

#define HOSTS_FILE "hosts"
#define HOSTS_CLOSE "!"
#define HOSTS_ALL "*"            /* every address but loopback */
#define HOSTS_PUBLIC "+public"   /* every address that is neither private nor closed */
#define HOSTS_REPLIES "+replies" /* answers to datagrams, for a port that is published */

/* An IPv4 range is kept as it maps into IPv6, in ::ffff:0:0/96. An address is a range of 128. */
struct range {
    uint8_t bytes[16];
    int bits;
};
enum { RANGE_V4_AT = 12, RANGE_V4_BITS = 96, RANGE_TEXT = INET6_ADDRSTRLEN + sizeof("/128") };

/* A name or a range, as in allow_hosts. */
struct destination {
    char name[256]; /* "" for a range */
    struct range range;
    int port; /* 0 if none is given */
};

struct range range_of(int family, const void *address);
bool range_parse(const char *text, struct range *range);
bool range_is_v4(struct range range);
bool range_holds(struct range range, struct range address);
struct range range_through_nat64(struct range v4);
const char *range_print(struct range range, char text[RANGE_TEXT]);
struct list ranges_private(void);
int ranges_of_interfaces(bool with_subnets, struct list *ranges);
bool destination_parse(const char *text, struct destination *destination);
