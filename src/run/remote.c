/* Checks, uploads and fetches for a run on an engine that cannot see this machine's files. */
#include "run/run.h"

static int refuse(const struct spec *spec, enum setting_id id, const char *what, const char *hint,
                  struct err *err)
{
    const struct entry *entry = entry_in_force(spec->first_of[id]);

    err_set(err, "on a cluster, a run cannot have %s", what);
    err->hint = hint;
    return entry ? with_origin(err, entry->origin) : -1;
}

static int check_cluster(struct engine *engine, const struct spec *spec, struct err *err)
{
    static const enum setting_id impossible[] = {S_WITH, S_CAP_ADD, S_ULIMITS};
    static const char elsewhere[] = "remove that, or use an engine over ssh";
    const char *network = spec_text(spec, S_NETWORK);

    if (spec->mode == MODE_SERVICE || spec_runs_in_service(spec)) {
        err_set(err, "%s is a service, and dbox runs none on a cluster", tool_word(&spec->tool));
        return with_hint(err, "use a local engine, or one over ssh");
    }
    for (size_t i = 0; i < COUNT(impossible); i++)
        if (spec_keys(spec, impossible[i]).len > 0)
            return refuse(spec, impossible[i], fmt("`%s`", settings[impossible[i]].name), elsewhere,
                          err);
    if (!spec_is_internet(spec) && !streq(network, "bridge") && !streq(network, "none"))
        return refuse(spec, S_NETWORK, fmt("the network '%s'", network),
                      "choose internet or none, or use an engine over ssh", err);
    if (spec_number(spec, S_GPUS) < 0)
        return refuse(spec, S_GPUS, "all GPUs", "say how many, as in gpus = 1", err);
    if (spec_keys(spec, S_ON_CREATE).len > 0)
        return refuse(spec, S_ON_CREATE, "commands for creation",
                      "move them into a Dockerfile, or use an engine over ssh", err);
    if (!registry_choose(engine, spec_text(spec, S_REGISTRY))) {
        err_set(err, "a cluster pulls its images from a registry, and `registry` is not set");
        return with_hint(err, "name one that you can push to: %s", settings[S_REGISTRY].example);
    }
    return 0;
}

int remote_check_engine(struct engine *engine, const struct spec *spec, struct err *err)
{
    if (engine->is_remote && spec_has_sidecar(spec) && proxies_on_loopback(engine, spec).len > 0) {
        err_set(err, "the sidecar on %s cannot use a proxy on this machine's loopback",
                engine->name);
        return with_hint(err, "name one that can be reached from there, or turn proxy_env off");
    }
    return engine->cluster ? check_cluster(engine, spec, err) : 0;
}

int remote_check_project(const struct container *container, struct err *err)
{
    const struct spec *spec = container->spec;

    if (!container->engine->is_remote || container->workspace.name || !spec_mounts_project(spec))
        return 0;
    err_set(err, "%s mounts the project, which %s cannot see", tool_word(&spec->tool),
            container->engine->name);
    if (spec->mode == MODE_SERVICE)
        return with_hint(err, "a service there cannot have it; use a local engine");
    return with_hint(err, "to send it there as a workspace, " ADD_FLAG "-w NAME");
}

/* Nobody expects a profile's data to be shared, but a folder of their own they might. */
static int check_writable(const struct container *container, const struct mount *mount,
                          struct err *err)
{
    const struct host *host = &container->spec->host;

    if (!mount->source || mount->readonly)
        return 0;
    if (!path_is_dir(mount->source) && !path_is_file(mount->source))
        return fail(err, "%s is no file or folder, and cannot go to another machine",
                    mount->source);
    if (!path_below(path_real(host->tree), mount->source) &&
        !path_below(path_real(host->state), mount->source))
        warn_once(host->state,
                  fmt("%s is not copied to %s", path_short(mount->source), container->engine->name),
                  "a writable mount is a volume that stays there; a read-only one is copied");
    return 0;
}

/* Call once all is staged. A command in a service brings only its sandbox. */
int remote_upload(struct container *container, struct err *err)
{
    static const struct view nothing = {.workdir = "/"};
    const struct view *view = container->slot.is_guest ? &nothing : &container->view;

    if (!container->engine->is_remote)
        return 0;
    for (size_t i = 0; i < view->mounts.len; i++)
        if (check_writable(container, &view->mounts.at[i], err) < 0)
            return with_origin(err, view->mounts.at[i].origin);
    container->remote_mounts = (struct remote_mounts){
        &container->spec->host, view, &container->slot, &container->workspace,
        .probes =
            container->engine->cluster && streq(spec_text(container->spec, S_NETWORK), "none")};
    return sync_upload(container->engine, &container->remote_mounts, err);
}

/*
 * Adds the other machine's addresses to `ranges`. It takes a container on that machine's own
 * network to list them, so the answer is kept for an hour, as the engine's capabilities are.
 */
int remote_addresses(struct engine *engine, const struct host *host, struct list *ranges,
                     struct err *err)
{
    const char *path = path_join(engine->state_dir, "addresses");
    struct container_query query = {"addresses", path_real(host->tree), .network = "host",
                                    .argv = LIST(SANDBOX "/dbox-inside", "addresses", "all")};
    struct buf output = {0};
    struct stat info;

    if (stat(path, &info) < 0 || time(NULL) / 3600 != info.st_mtime / 3600) {
        if (image_for_sync(engine, host, &query.image, err) < 0 ||
            container_query(engine, query, &output, err) < 0)
            return with_context(err, "cannot list the addresses of %s", engine->name);
        if (!ends_with(buf_text(&output), "done\n"))
            return fail(err, "cannot list the addresses of %s", engine->name);
        if (file_replace(path, buf_text(&output), err) < 0)
            return -1;
    }
    const char *text;
    if (file_read_text(path, &text, err) < 0)
        return -1;
    FOR_EACH_TEXT (line, list_lines(text))
        if (range_parse(line, &(struct range){0}))
            list_add(ranges, line);
    return 0;
}

/* A cluster may accept a NetworkPolicy and not enforce it, so dbox-inside checks from inside. */
int remote_prove_closed(const struct remote_mounts *remote_mounts, struct exec_guards *guards,
                        struct err *err)
{
    if (!remote_mounts->probes)
        return 0;
    guards->unreachable = remote_mounts->reachable;
    if (remote_mounts->reachable.len > 0)
        return 0;
    err_set(err, "cannot prove that the run's network is closed");
    return with_hint(err, "that takes something that an open one reaches, but there Pods reach "
                          "neither the API server nor a name server");
}

/* A signal that has ended the tool must not also stop the fetching of its work. */
static int interrupted_anew(void)
{
    static int fatal;

    for (int number; (number = signals_next());)
        fatal = signal_asks_to_end(number) ? number : fatal;
    return fatal;
}

/* `slot` is the container's. What cannot be fetched now is by the next command that needs it. */
void remote_collect(const struct container *container, const struct slot *slot, bool is_last)
{
    struct engine engine = *container->engine;
    struct err err;

    engine.interrupted = interrupted_anew;
    if (sync_collect(&engine, &container->spec->host, slot, &container->workspace, is_last, &err) ==
            0 ||
        !container->workspace.name)
        return;
    err.hint =
        fmt("the work is safe there, and `d --diff %s` fetches it", container->workspace.name);
    report_warning(&err);
}
