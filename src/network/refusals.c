/* Tells the user what the firewall and the sidecar have refused, and how to allow it. */
#include "network/network.h"
#include "term/term.h"

struct refusal {
    const char *shown, *entry;
};

struct refusals {
    struct list shown, entries;
};

off_t sidecar_log_size(const struct slot *slot)
{
    struct stat info;

    return stat(path_join(sidecar_config_dir(slot), "log"), &info) == 0 ? info.st_size : 0;
}

/* A container chooses these words, so anything but one plain host is passed over. */
static bool is_one_host(const char *text, struct destination *host)
{
    return parse_destination(&(struct value){.text = text}, &(struct err){0}) == 0 &&
           destination_parse(text, host) && !strpbrk(text, "*/") && *text != '-';
}

static bool is_address(const char *text)
{
    return range_parse(text, &(struct range){0}) && !strchr(text, '/');
}

/* Under `restricted`, an entry without a port stands for these two. */
static const char *without_usual_port(const struct spec *spec, const char *host)
{
    const char *port = strchr(host, ':'); /* the first colon, so never for IPv6 */
    bool is_usual = streq(port, ":80") || streq(port, ":443");

    return is_usual && spec_is_restricted(spec) ? text_before(host, ":") : host;
}

/* A line of the sidecar's log is "refused HOST:PORT [ADDRESS]". */
static struct refusal read_line(const struct spec *spec, const char *line)
{
    struct list words = list_split(line, " \n");
    struct destination host;

    if (words.len < 2 || !streq(words.at[0], "refused") || !is_one_host(words.at[1], &host))
        return (struct refusal){0};
    const char *name = without_usual_port(spec, words.at[1]);
    if (words.len == 2 || !*host.name || !host.port || !is_address(words.at[2]))
        return (struct refusal){name, name};
    const char *there = fmt(strchr(words.at[2], ':') ? "[%s]:%d" : "%s:%d", words.at[2], host.port);
    return (struct refusal){fmt("%s (at the private address %s)", name, words.at[2]),
                            without_usual_port(spec, there)};
}

/* Returns whether it is new. */
static bool add(struct refusals *all, struct refusal refusal)
{
    if (!refusal.shown || list_has(all->shown, refusal.shown) || all->shown.len >= PROBLEM_LIMIT)
        return false;
    list_add(&all->shown, refusal.shown);
    const char *word = *refusal.entry == '[' ? shell_quoted(refusal.entry) : refusal.entry;
    if (!list_has(all->entries, word))
        list_add(&all->entries, word);
    return true;
}

static void add_log(struct refusals *all, const struct spec *spec, const struct slot *slot,
                    off_t since)
{
    FILE *log = fopen(path_join(sidecar_config_dir(slot), "log"), "r");
    char line[1024];

    if (!log)
        return;
    fseeko(log, since, SEEK_SET);
    while (all->shown.len < PROBLEM_LIMIT && fgets(line, sizeof(line), log)) {
        uint64_t mark = arena_mark();

        if (!add(all, read_line(spec, line)))
            arena_release(mark);
    }
    fclose(log);
}

/* Lists `blocked`, and the hosts that the sidecar has refused since its log had that size. */
void refusals_report(const struct spec *spec, const struct slot *slot, off_t since,
                     struct list blocked)
{
    struct refusals all = {0};
    struct destination host;

    add_log(&all, spec, slot, since);
    FOR_EACH_TEXT (target, spec_is_internet(spec) ? blocked : (struct list){0})
        if (is_one_host(target, &host) && !*host.name)
            add(&all, (struct refusal){target, target});
    if (all.shown.len > 0)
        report_warning(&(struct err){.message = fmt("the %snetwork refused %s",
                                                    spec_is_restricted(spec) ? "restricted " : "",
                                                    list_join(all.shown, ", ")),
                                     .hint = fmt("to allow that in this project: d --allow-host %s",
                                                 list_join(all.entries, " "))});
}

/* For a service, whose firewall prints its refusals to the service's log. */
void sidecar_report(const struct spec *spec, const struct slot *slot, off_t since)
{
    refusals_report(spec, slot, since, (struct list){0});
}
