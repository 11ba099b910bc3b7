/* Connects to a run's engine, and refuses what the config names and that engine lacks. */
#include "run/run.h"

int engine_open(struct engine *engine, const struct spec *spec, const char *choice, struct err *err)
{
    if (engine_connect(engine, choice ? choice : spec_text(spec, S_ENGINE), spec->host.state, err) <
        0)
        return -1;
    engine->interrupted = signals_fatal;
    return engine_learn(engine, err);
}

/* Whether the engine's `host` network is this machine's. A rootless Docker has one of its own. */
bool engine_shares_network(const struct engine *engine)
{
    return !engine->is_remote && engine->can.has_our_kernel &&
           (engine->podman || !engine->can.rootless);
}

/* The start of a command for the engine's own client. */
static const char *client_of(const struct engine *engine)
{
    if (!engine->choice)
        return engine->podman ? "podman" : "docker";
    return fmt("docker %s %s", strstr(engine->choice, "://") ? "-H" : "--context",
               shell_quoted(engine->choice));
}

/*
 * Fails if the engine lacks the network. The engine would report that only after an old service has
 * stopped. It would also take a name such as "db" for the start of another network's id, even the
 * host's.
 */
static int check_network(struct engine *engine, const struct spec *spec, struct err *err)
{
    const struct entry *entry = spec_entry(spec, S_NETWORK, "");
    struct list names = LIST("internet", "bridge", "none", "host", "restricted");
    const cJSON *network;
    struct reply reply;

    if (!entry || list_has(names, entry->value->text))
        return 0;
    if (engine_get(engine, "/networks", &reply, err) < 0)
        return -1;
    cJSON_ArrayForEach (network, reply.json)
        list_add(&names, json_text(network, "Name"));
    if (list_has(names, entry->value->text))
        return 0;
    err_set(err, "the engine has no network '%s'", entry->value->text);
    err->hint = fmt("create it with: %s network create %s", client_of(engine), entry->value->text);
    err_suggest(err, names, entry->value->text);
    return with_origin(err, entry->origin);
}

/* Fails if the engine lacks the runtime. Podman's API can give only its default one. */
static int check_runtime(struct engine *engine, const struct spec *spec, struct err *err)
{
    const struct entry *entry = spec_entry(spec, S_RUNTIME, "");
    struct list names = {0};
    const cJSON *runtime;
    struct reply reply;

    if (!entry)
        return 0;
    if (engine_get(engine, "/info", &reply, err) < 0)
        return -1;
    const char *name = entry->value->text, *usual = json_text(reply.json, "DefaultRuntime");
    if (streq(name, path_name(usual)))
        return 0;
    if (engine->podman) {
        err_set(err, "Podman would run this with %s, not with the runtime '%s'", usual, name);
        err->hint = "its API cannot choose one; set `runtime` in its containers.conf";
        return with_origin(err, entry->origin);
    }
    cJSON_ArrayForEach (runtime, json_at(reply.json, "Runtimes"))
        list_add(&names, runtime->string ? runtime->string : "");
    /* A containerd shim, such as io.containerd.kata.v2, need not be registered. */
    if (list_has(names, name) || strchr(name, '.'))
        return 0;
    err_set(err, "the engine has no runtime '%s'", name);
    err->hint = fmt("it has %s; others are registered in its daemon.json", list_join(names, ", "));
    return with_origin(err, entry->origin);
}

int engine_check(struct engine *engine, const struct spec *spec, struct err *err)
{
    if (remote_check_engine(engine, spec, err) < 0)
        return -1;
    if (engine->cluster) /* a cluster checks the runtime itself */
        return 0;
    return check_network(engine, spec, err) < 0 ? -1 : check_runtime(engine, spec, err);
}
