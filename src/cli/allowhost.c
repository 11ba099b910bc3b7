/* --allow-host: opens hosts in this project's running containers, and saves them for later ones. */
#include "cli/cli.h"

static int read_hosts(const struct command *command, struct list *hosts, struct err *err)
{
    struct list words = LIST(command->word);

    list_extend(&words, command->invocation.args);
    FOR_EACH_TEXT (word, words) {
        struct value host = {.text = word};

        if (*word == '-')
            return fail(err, "--allow-host takes only hosts, but got '%s'", word);
        if (parse_host_or_registry(&host, err) < 0)
            return -1;
        list_add(hosts, host.text);
    }
    return 0;
}

static int save(const struct host *host, struct list hosts, struct err *err)
{
    struct list lines = {0};

    FOR_EACH_TEXT (each, hosts)
        list_add(&lines, fmt("allow_hosts = { %s }", lua_quoted(each)));
    return tree_ensure(host, err) < 0 ? -1 : projects_append(host, lines, err);
}

int verb_allow_host(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    struct list hosts = {0};

    if (host_need_cwd(host, err) < 0 || read_hosts(command, &hosts, err) < 0)
        return -1;
    const char *project = path_real(host->repo);
    if (save(host, hosts, err) < 0)
        return -1;
    note("allowed %s under %s, in %s/projects.local.lua", list_join(hosts, ", "),
         path_short(project), path_short(host->tree));
    if (strchr(list_join(hosts, " "), '*'))
        note("a wildcard counts under `restricted`; `internet` needs the name itself, or a range");

    /* Two of these at once would each replace a container's file without the other's hosts. */
    file_lock(path_join(host->tree, "projects.local.lua"), true);
    return running_change(host, reach_widen, hosts, "open");
}
