/* -l: running services, and waiting spares. */
#include "cli/cli.h"

static void add_service(struct table *table, struct engine *engine, const struct command *command,
                        const struct service *service, const cJSON *listed)
{
    const struct host *host = &command->host;
    struct list addresses = service_addresses(engine, service);
    struct tool tool =
        catalog_tool(host, service_label(service, "tool"), service_label(service, "profile"));
    struct spec *spec = load_service(host, &tool, service);
    const char *config = "current";

    if (spec->error_count > 0)
        config = fmt("changed, with errors (d --check %s)", tool_word(&tool));
    else if (drift_found(engine, spec, service))
        config = fmt("changed (%s -r %s)", command_on(command->engine), tool_word(&tool));
    table_add(table, LIST(service->name, json_text(listed, "Status"),
                          addresses.len ? list_join(addresses, ", ") : "-", config));
}

static void add_spare(struct table *table, const char *name, const cJSON *listed)
{
    struct spare spare;

    if (spare_read(json_text(listed, "Labels/dbox.stage"), &spare) && spare.seconds_left > 0)
        table_add(table, LIST(name, fmt("spare, %lld s left", (long long)spare.seconds_left), "-",
                              fmt("for d %s in %s", spare.word, path_short(spare.cwd))));
}

int verb_list(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    struct engine engine;
    struct table table = {0};
    cJSON *containers, *listed;

    if (load_engine(command, NULL, &engine, err) < 0 || engine_learn(&engine, err) < 0 ||
        container_list(&engine, "name", "dbox", &containers, err) < 0)
        return -1;
    table_add(&table, LIST("NAME", "STATUS", "PORTS", "CONFIG"));
    cJSON_ArrayForEach (listed, containers) {
        const char *name = path_name(json_text(listed, "Names/0"));
        struct service service;

        if (streq(json_text(listed, "Labels/dbox.role"), "run") &&
            streq(json_text(listed, "Labels/dbox.home"), path_real(host->tree)) &&
            streq(json_text(listed, "State"), "running"))
            add_spare(&table, name, listed);
        int ours =
            starts_with(name, "dbox-") ? service_inspect(&engine, host, name, &service, err) : 0;
        if (ours < 0)
            return -1;
        if (ours && service.is_running)
            add_service(&table, &engine, command, &service, listed);
    }
    if (table.len > 1)
        table_print(&table);
    else
        note("no service is running");
    return 0;
}
