/* Tells the user what the sidecar has refused, with the line that would allow it. */
#include "network/network.h"
#include "term/term.h"

struct refusal {
    const char *shown, *entry;
};

off_t sidecar_log_size(const struct slot *slot)
{
    struct stat info;

    return stat(path_join(sidecar_config_dir(slot), "log"), &info) == 0 ? info.st_size : 0;
}

/* Returns the allow_hosts entry that would allow HOST:PORT, or NULL if none would. */
static const char *entry_of(const char *host)
{
    struct value entry = {.text = host};

    if (ends_with(host, ":80") || ends_with(host, ":443"))
        entry.text = text_before(host, ":");
    return *host == '*' || parse_allowed_host(&entry, &(struct err){0}) < 0 ? NULL : entry.text;
}

/* A line is "refused HOST:PORT [ADDRESS]". */
static struct refusal read_line(const char *line)
{
    struct list words = list_split(line, " \n");

    if (words.len < 2 || !streq(words.at[0], "refused"))
        return (struct refusal){0};
    const char *host = entry_of(words.at[1]);
    if (words.len == 2 || !host)
        return (struct refusal){host, host};
    const char *port = strchr(host, ':');
    return (struct refusal){
        fmt("%s (at the private address %s)", host, text_printable(words.at[2])),
        entry_of(fmt("%s%s", words.at[2], port ? port : ""))};
}

/* Lists the hosts refused since the log had that size. */
void sidecar_report(const struct spec *spec, const struct slot *slot, off_t since)
{
    FILE *log = fopen(path_join(sidecar_config_dir(slot), "log"), "r");
    struct list shown = {0}, quoted = {0};
    char line[1024];

    if (!log)
        return;
    fseeko(log, since, SEEK_SET);
    while (shown.len < PROBLEM_LIMIT && fgets(line, sizeof(line), log)) {
        uint64_t mark = arena_mark();
        struct refusal refusal = read_line(line);

        if (!refusal.shown || list_has(shown, refusal.shown)) {
            arena_release(mark);
            continue;
        }
        list_add(&shown, refusal.shown);
        if (refusal.entry && !list_has(quoted, lua_quoted(refusal.entry)))
            list_add(&quoted, lua_quoted(refusal.entry));
    }
    fclose(log);
    if (shown.len > 0)
        report_warning(&(struct err){
            .message = fmt("the restricted network refused %s", list_join(shown, ", ")),
            .hint = quoted.len == 0
                        ? NULL
                        : fmt("to allow that, add to %s/profile.lua:\nallow_hosts = { %s }",
                              path_short(spec->tool.profile_dir), list_join(quoted, ", "))});
}
