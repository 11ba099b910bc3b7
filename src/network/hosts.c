/* Writes the file `hosts` of a firewall or a sidecar, which wire/ranges.h describes. */
#include "network/network.h"

static int replace(const char *dir, const char *text, struct err *err)
{
    const char *path = path_join(dir, HOSTS_FILE), *draft = fmt("%s.%s", path, random_hex());

    if (file_write(draft, text, 0644, err) < 0)
        return -1;
    return rename(draft, path) < 0 ? fail_errno(err, "cannot write %s", path) : 0;
}

int hosts_write(const char *dir, struct list lines, struct err *err)
{
    return replace(dir, fmt("%s\n", list_join(lines, "\n")), err);
}

/* Returns 1, 0 if `dir` has no such file or that opens everything already, or -1. */
int hosts_add(const char *dir, struct list lines, struct err *err)
{
    const char *listed = file_peek(path_join(dir, HOSTS_FILE));

    if (!listed || list_has(list_lines(listed), HOSTS_ALL))
        return 0;
    return replace(dir, fmt("%s\n%s\n", listed, list_join(lines, "\n")), err) < 0 ? -1 : 1;
}

static bool is_private(const char *text)
{
    struct range range, private;

    FOR_EACH_TEXT (each, ranges_private())
        if (range_parse(text, &range) && range_parse(each, &private) &&
            range.bits >= private.bits && range_holds(private, range))
            return true;
    return false;
}

/* Adds a line that closes each of `ranges`, unless it is private and so closed anyway. */
void hosts_close(struct list *lines, struct list ranges)
{
    list_sort_unique(&ranges);
    FOR_EACH_TEXT (range, ranges)
        if (!is_private(range))
            list_add(lines, fmt(HOSTS_CLOSE "%s", range));
}

/*
 * Returns the host and port of SCHEME://[LOGIN@]HOST[:PORT][/PATH] as an entry of allow_hosts, or
 * NULL. A loopback address gives NULL: to the tool it means its own container, but to the sidecar
 * maybe the host. `port` is for an address that has none; with NULL the entry has none either.
 */
const char *host_of_url(const char *url, const char *port)
{
    const char *start = strstr(url, "://") ? strstr(url, "://") + strlen("://") : url;
    const char *authority = text_before(start, "/?#"), *login_end = strrchr(authority, '@');
    struct value host = {.text = login_end ? login_end + 1 : authority};
    struct destination parsed;

    if (parse_destination(&host, &(struct err){0}) < 0 || !destination_parse(host.text, &parsed) ||
        text_matches("127.* 0.0.0.0* ::1 [[]::1]* [*]* localhost localhost:*", host.text, 0))
        return NULL;
    if (parsed.port || !port)
        return host.text;
    return fmt(strchr(host.text, ':') && *host.text != '[' ? "[%s]:%s" : "%s:%s", host.text, port);
}
