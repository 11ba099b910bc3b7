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

static int save(const struct host *host, const char *project, struct list hosts, struct err *err)
{
    struct list lines = {0};

    FOR_EACH_TEXT (each, hosts)
        list_add(&lines, fmt("if dbox.under %s then allow_hosts = { %s } end", lua_quoted(project),
                             lua_quoted(each)));
    return tree_ensure(host, err) < 0 ? -1 : projects_append(host, lines, err);
}

static void warn_unchanged(const char *name, struct err *err)
{
    err->message = fmt("%s has to be restarted for it: %s", name, err->message);
    report_warning(err);
}

/* A command in a service has that service's network. */
static bool widen_runs(const struct spec *spec, struct list hosts, struct list *widened)
{
    bool has_failed = false;

    FOR_EACH_RUN (run, &spec->host) {
        struct engine engine;
        struct slot slot;
        struct err err;

        if (!run_is_ours(&spec->host, run) || !run->cwd || !project_holds(spec, run->cwd) ||
            (!run->slot && run->state != RUN_AWAY))
            continue;
        const char *dir = run->slot ? run->slot : file_peek(kept_slot_note(run->kept));
        int result = !dir ? 0
                     : slot_connect(spec, dir, &slot, &engine, &err) < 0
                         ? -1
                         : reach_widen(&engine, &spec->host, &slot, run->tool, hosts, &err);
        if (result < 0)
            warn_unchanged(run->name, &err);
        else if (result > 0)
            list_add(widened, run->name);
        has_failed |= result < 0;
    }
    return !has_failed;
}

/* Returns as reach_widen does. A service belongs to the project in which it was started. */
static int widen_service(const struct spec *spec, const char *dir, struct list hosts,
                         const char **name, struct err *err)
{
    struct engine engine;
    struct slot slot;
    cJSON *info;

    if (slot_connect(spec, dir, &slot, &engine, &(struct err){0}) < 0 ||
        container_inspect(&engine, slot.container, &info, &(struct err){0}) <= 0)
        return 0;
    const cJSON *labels = json_at(info, "Config/Labels");
    if (!streq(json_text(labels, "dbox.home"), path_real(spec->host.tree)) ||
        !streq(path_name(json_text(labels, "dbox.stage")), slot.id) ||
        !project_holds(spec, json_text(labels, "dbox.cwd")))
        return 0;
    *name = fmt("%s-%s", json_text(labels, "dbox.tool"), json_text(labels, "dbox.profile"));
    return reach_widen(&engine, &spec->host, &slot, *name, hosts, err);
}

static bool widen_services(const struct spec *spec, struct list hosts, struct list *widened)
{
    const char *services = slots_dir(&spec->host, MODE_SERVICE), *name;
    bool has_failed = false;
    struct err err;

    FOR_EACH_TEXT (id, dir_names(services)) {
        int result = widen_service(spec, path_join(services, id), hosts, &name, &err);

        if (result < 0)
            warn_unchanged(name, &err);
        else if (result > 0)
            list_add(widened, name);
        has_failed |= result < 0;
    }
    return !has_failed;
}

int verb_allow_host(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    struct list hosts = {0}, widened = {0};

    if (host_need_cwd(host, err) < 0 || read_hosts(command, &hosts, err) < 0)
        return -1;
    const char *project = path_real(host->repo);
    if (save(host, project, hosts, err) < 0)
        return -1;
    note("allowed %s under %s, in %s/projects.local.lua", list_join(hosts, ", "),
         path_short(project), path_short(host->tree));
    if (strchr(list_join(hosts, " "), '*'))
        note("a wildcard counts under `restricted`; `internet` needs the name itself, or a range");

    /* Two of these at once would each replace a container's file without the other's hosts. */
    file_lock(path_join(host->tree, "projects.local.lua"), true);
    struct tool nobody = catalog_tool(host, "shell", "default");
    const struct spec *spec = spec_new(host, &nobody, MODE_COMMAND);
    bool is_everywhere = widen_runs(spec, hosts, &widened);
    is_everywhere &= widen_services(spec, hosts, &widened);
    if (widened.len > 0)
        note("open now in %s", list_join(widened, ", "));
    return is_everywhere ? 0 : 1;
}
