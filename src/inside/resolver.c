/*
 * A small DNS client (RFC 1035). The C library's would load the image's NSS modules, and read files
 * that the tool may have changed by then. This one reads the engine's files once, at the start.
 */
#include "inside/firewall.h"
#include "inside/network.h"

#include <sys/random.h>

enum { HEADER = 12, TYPE_A = 1, TYPE_AAAA = 28, PACKET = 1500, WAIT_MS = 1000, TRIES = 2 };

struct query {
    struct destination wanted;
    uint8_t bytes[HEADER + 256 + 4];
    size_t len;
    bool is_answered;
};

struct queries {
    struct query *at;
    size_t len, unanswered;
};

/* Returns the words of the next line, without its comment. */
static struct list next_words(char **rest)
{
    char *line = strsep(rest, "\n");
    struct list words = {0};

    line[strcspn(line, "#;")] = '\0';
    for (const char *word; (word = strsep(&line, " \t\r"));)
        if (*word)
            list_add(&words, word);
    return words;
}

struct resolver resolver_read(void)
{
    struct resolver resolver = {0};
    struct destination found = {0};

    for (char *rest = read_whole("/etc/resolv.conf", &(size_t){0}); rest;) {
        struct list words = next_words(&rest);

        if (words.len > 1 && streq(words.at[0], "search"))
            resolver.domains = list_of(words.at + 1);
        if (words.len > 1 && streq(words.at[0], "nameserver") &&
            range_parse(text("%.*s", (int)strcspn(words.at[1], "%/"), words.at[1]), &found.range))
            destinations_add(&resolver.servers, found);
    }
    for (char *rest = read_whole("/etc/hosts", &(size_t){0}); rest;) {
        struct list words = next_words(&rest);

        for (size_t i = 1; i < words.len && range_parse(words.at[0], &found.range); i++) {
            snprintf(found.name, sizeof(found.name), "%s", words.at[i]);
            destinations_add(&resolver.known, found);
        }
    }
    return resolver;
}

/* A wildcard is no name that could be looked up. */
static bool is_name(const struct destination *destination)
{
    return *destination->name && *destination->name != '*';
}

bool destinations_have_names(struct destinations all)
{
    FOR_EACH_DESTINATION(each, all)
    if (is_name(each))
        return true;
    return false;
}

static void add_query(struct queries *all, struct destination wanted, const char *name, int type)
{
    struct query query = {wanted, {[2] = 1 /* recursion desired */, [5] = 1}, HEADER, false};

    if (strlen(name) > 253 || getrandom(query.bytes, 2, 0) != 2)
        return;
    for (size_t len; (len = strcspn(name, ".")) > 0; name += len + (name[len] == '.')) {
        query.bytes[query.len] = (uint8_t)len;
        memcpy(query.bytes + query.len + 1, name, len);
        query.len += len + 1;
    }
    memcpy(query.bytes + query.len, (uint8_t[]){0, 0, (uint8_t)type, 0, 1}, 5);
    query.len += 5;
    all->at = array_grow(all->at, all->len, sizeof(*all->at));
    all->at[all->len++] = query;
    all->unanswered++;
}

/* A name without a dot is looked for in each domain of `search` too. */
static void add_queries(struct queries *all, const struct resolver *resolver,
                        struct destination wanted)
{
    struct list names = LIST(wanted.name);

    FOR_EACH_TEXT (domain, strchr(wanted.name, '.') ? (struct list){0} : resolver->domains)
        list_add(&names, text("%s.%s", wanted.name, domain));
    FOR_EACH_TEXT (name, names) {
        add_query(all, wanted, name, TYPE_A);
        add_query(all, wanted, name, TYPE_AAAA);
    }
}

/* A name ends in an empty label, or in a pointer of two bytes. */
static size_t skip_name(const uint8_t *packet, size_t len, size_t at)
{
    while (at < len && packet[at] > 0 && packet[at] < 0xc0)
        at += packet[at] + 1U;
    return at + (at < len && packet[at] ? 2 : 1);
}

/* After its name, a record has a type, a class, a lifetime and the length of its data. */
static void read_records(const struct query *query, const uint8_t *packet, size_t len,
                         struct destinations *found)
{
    enum { FIXED = 10 };
    size_t at = query->len;

    for (int left = packet[6] << 8 | packet[7]; left > 0; left--) {
        if ((at = skip_name(packet, len, at) + FIXED) > len)
            return;
        int type = packet[at - FIXED] << 8 | packet[at - FIXED + 1];
        size_t size = (size_t)(packet[at - 2] << 8 | packet[at - 1]);

        if (at + size <= len &&
            ((type == TYPE_A && size == 4) || (type == TYPE_AAAA && size == 16)))
            destinations_add(
                found, (struct destination){
                           .range = range_of(type == TYPE_A ? AF_INET : AF_INET6, packet + at),
                           .port = query->wanted.port});
        at += size;
    }
}

/* An answer repeats the id and the question. A server's failure is left for the next to answer. */
static void read_answer(struct queries *all, const uint8_t *packet, size_t len,
                        struct destinations *found)
{
    enum { NO_SUCH_NAME = 3 };

    for (struct query *query = all->at; query < all->at + all->len; query++) {
        if (query->is_answered || len < query->len || memcmp(packet, query->bytes, 2) != 0 ||
            memcmp(packet + HEADER, query->bytes + HEADER, query->len - HEADER) != 0)
            continue;
        if ((packet[3] & 0xf) == 0 || (packet[3] & 0xf) == NO_SUCH_NAME) {
            read_records(query, packet, len, found);
            query->is_answered = true;
            all->unanswered--;
        }
    }
}

/* Asks one server for all that has no answer yet. */
static void ask(struct range server, struct queries *all, struct destinations *found)
{
    char address[RANGE_TEXT];
    struct pollfd socket = {dial_address(range_print(server, address), -53), POLLIN, 0};
    int64_t deadline_ms = now_ms() + WAIT_MS;
    size_t owed = all->unanswered;
    uint8_t packet[PACKET];
    ssize_t got;

    for (size_t i = 0; i < all->len; i++)
        if (!all->at[i].is_answered &&
            send(socket.fd, all->at[i].bytes, all->at[i].len, MSG_DONTWAIT) < 0)
            owed = 0;
    while (owed-- > 0 && poll(&socket, 1, (int)MAX(deadline_ms - now_ms(), 0)) > 0 &&
           (got = recv(socket.fd, packet, sizeof(packet), MSG_DONTWAIT)) > 0)
        read_answer(all, packet, (size_t)got, found);
    close(socket.fd);
}

static bool add_known(const struct resolver *resolver, const struct destination *wanted,
                      struct destinations *found)
{
    size_t before = found->len;

    FOR_EACH_DESTINATION(known, resolver->known)
    if (strcasecmp(known->name, wanted->name) == 0)
        destinations_add(found, (struct destination){.range = known->range, .port = wanted->port});
    return found->len > before;
}

/* Returns the ranges among `wanted`, and the addresses of its names with their ports. */
struct destinations resolver_expand(const struct resolver *resolver, struct destinations wanted)
{
    struct destinations found = {0};
    struct queries queries = {0};

    FOR_EACH_DESTINATION(each, wanted)
    {
        if (!*each->name)
            destinations_add(&found, *each);
        else if (is_name(each) && !add_known(resolver, each, &found))
            add_queries(&queries, resolver, *each);
    }
    for (size_t i = 0; i < TRIES * resolver->servers.len && queries.unanswered > 0; i++)
        ask(resolver->servers.at[i % resolver->servers.len].range, &queries, &found);
    return found;
}
