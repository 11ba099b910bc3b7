/* Opens a URL in the user's browser, and forwards the port that a login redirects to. */
#include "bridge/broker.h"

#ifdef __APPLE__
#define USUAL_OPENER "open"
#else
#define USUAL_OPENER "xdg-open"
#endif

enum { URL_LIMIT = 8192, BURST_MS = 10000, OPENER_MS = 1000, OPENER_POLL_MS = 10 };

struct site {
    const char *name;
    int port; /* 0 for the scheme's own */
};

/* Parses only URLs that all browsers read alike: no user, backslash or escape in the name. */
static bool read_site(const char *url, struct site *site)
{
    size_t scheme = strncasecmp(url, "https://", 8) == 0  ? 8
                    : strncasecmp(url, "http://", 7) == 0 ? 7
                                                          : 0;
    char *name = text_before(url + scheme, "/?#"), *colon = strrchr(name, ':');

    for (const char *c = url; *c; c++)
        if (*c <= ' ' || *c >= 0x7f || *c == '\\')
            return false;
    *site = (struct site){name, 0};
    if (colon && !strchr(colon, ']')) {
        *colon++ = '\0';
        site->port =
            colon[strspn(colon, "0123456789")] || strlen(colon) > 5 ? 0 : port_in_pair(colon, 0);
        if (site->port < 1 || site->port > 65535)
            return false;
    }
    return scheme && strlen(url) <= URL_LIMIT &&
           (text_is_made_of(name, "_-.") || streq(name, "[::1]"));
}

static bool is_allowed(const struct spec *spec, struct site site)
{
    FOR_EACH_VALUE (entry, spec, S_OPEN_HOSTS) {
        char *port = text_upper(entry->key);
        const char *name = strsep(&port, ":");

        if ((name[0] == '*' ? ends_with(text_upper(site.name), name + 1)
                            : streq(text_upper(site.name), name)) &&
            (port ? port_in_pair(port, 0) == (site.port ? site.port : 443)
                  : !site.port || site.port == 80 || site.port == 443))
            return true;
    }
    return false;
}

/* The loopback port of the link's redirect_uri, or 0. */
static int callback_port(const char *url)
{
    const char *query = url + strcspn(url, "?#");
    struct site site;

    FOR_EACH_TEXT (field, list_split(text_before(query, "#"), "?&"))
        if (starts_with(field, "redirect_uri=") &&
            read_site(url_unescape(strchr(field, '=') + 1), &site) &&
            list_has(LIST("localhost", "127.0.0.1", "[::1]"), site.name))
            return site.port > 1023 ? site.port : 0;
    return 0;
}

/* Checks that a URL may be opened, and forwards its callback port. This runs before the fork. */
int browser_admit(struct broker *broker, struct list args, struct err *err)
{
    int64_t *opened_ms = broker->calls.opened_ms;
    size_t newest = COUNT(broker->calls.opened_ms) - 1;
    struct site site;

    if (args.len != 1 || !read_site(args.at[0], &site))
        return fail(err, "only a plain http or https link can be opened on the host");
    if (!is_allowed(broker->spec, site))
        return fail(err, "%s is not in open_hosts; show the link to the user", site.name);
    if (opened_ms[0] && clock_ms() - opened_ms[0] < BURST_MS)
        return fail(err, "too many links at once; show this one to the user");
    memmove(opened_ms, opened_ms + 1, newest * sizeof(*opened_ms));
    opened_ms[newest] = clock_ms();

    /* If another program has the port, the browser would hand the login to it. */
    int port = broker->shares_loopback ? 0 : callback_port(args.at[0]);
    if (!port || ports_forward(&broker->ports, CALLBACK, port, port) == 0)
        return 0;
    err_set_errno(err, "the login comes back to the port %d, which cannot be forwarded", port);
    report_warning(err); /* tools do not show what their browser prints */
    return -1;
}

/* Splits an entry of $BROWSER into words. By convention %s stands for the URL. */
static struct list opener_argv(const char *entry, const char *url)
{
    struct list argv = {0};
    bool has_url = false;

    FOR_EACH_TEXT (word, path_is_file(entry) ? LIST(entry) : list_split(entry, " ")) {
        const char *mark = strstr(word, "%s");

        list_add(&argv, mark ? fmt("%.*s%s%s", (int)(mark - word), word, url, mark + 2) : word);
        has_url |= mark != NULL;
    }
    if (!has_url)
        list_add(&argv, url);
    return argv;
}

/* Starts the browser, from a fork. An opener that still runs after a second counts as success. */
int browser_open(const char *url, struct err *err)
{
    struct list entries = list_split(env_value("BROWSER"), ":");

    /* cmd.exe's `start` would parse the link as a command line, and explorer.exe always fails. */
    if (env_value(WSL_VARIABLE))
        list_add(&entries, "rundll32.exe url.dll,FileProtocolHandler");
    list_add(&entries, USUAL_OPENER);
    FOR_EACH_TEXT (entry, entries) {
        int status = 0;
        pid_t pid;

        if (!*text_trim(entry) ||
            process_start(opener_argv(entry, url), (int[]){-1, -1, -1}, &pid) < 0)
            continue;
        for (int waited_ms = 0; waited_ms < OPENER_MS && waitpid(pid, &status, WNOHANG) == 0;
             waited_ms += OPENER_POLL_MS)
            sleep_ms(OPENER_POLL_MS);
        if (status == 0)
            return 0;
    }
    return fail(err, "no browser could be started on the host; show the link to the user");
}
