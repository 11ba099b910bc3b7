/* Reads the file `hosts`, which wire/ranges.h describes. */
#include "inside/firewall.h"

void destinations_add(struct destinations *all, struct destination destination)
{
    all->at = array_grow(all->at, all->len, sizeof(*all->at));
    all->at[all->len++] = destination;
}

/* An IPv4 range is closed through a NAT64 router too. */
static void add_closed(struct hosts *hosts, const char *entry)
{
    struct destination closed;

    if (!destination_parse(entry, &closed))
        return;
    destinations_add(&hosts->closed, closed);
    if (!*closed.name && range_is_v4(closed.range))
        destinations_add(&hosts->closed,
                         (struct destination){.range = range_through_nat64(closed.range)});
}

static void add_line(struct hosts *hosts, const char *line)
{
    struct destination open;

    if (streq(line, HOSTS_ALL))
        hosts->opens_all = true;
    else if (streq(line, HOSTS_PUBLIC))
        hosts->opens_public = true;
    else if (streq(line, HOSTS_REPLIES))
        hosts->opens_replies = true;
    else if (starts_with(line, HOSTS_CLOSE))
        add_closed(hosts, line + strlen(HOSTS_CLOSE));
    else if (destination_parse(line, &open))
        destinations_add(&hosts->open, open);
}

/* Returns whether it could be read. If not, `hosts` opens nothing. */
bool hosts_read(const char *path, struct hosts *hosts)
{
    char *rest = read_whole(path, &(size_t){0});
    bool is_there = rest != NULL;

    *hosts = (struct hosts){0};
    FOR_EACH_TEXT (range, ranges_private())
        add_closed(hosts, range);
    /* A last line without its newline may be cut short, and then mean more than was meant. */
    for (const char *line; (line = strsep(&rest, "\n")) && rest;)
        add_line(hosts, line);
    return is_there;
}
