/* The steps up to a created container, which runs, spares and services share. */
#include "launch/launch.h"
#include "script/script.h"

/*
 * The engine would tell only at the start, when an old service has been stopped. It would also
 * take a word such as "db" for the beginning of another network's id, even the host's.
 */
int launch_check_network(struct launch *launch, struct err *err)
{
    const struct entry *entry = spec_entry(launch->spec, S_NETWORK, "");
    struct list names = LIST("bridge", "none", "host", "restricted");
    const cJSON *network;
    struct reply reply;

    if (!entry || list_has(names, entry->value->text))
        return 0;
    if (engine_get(&launch->engine, "/networks", &reply, err) < 0)
        return -1;
    cJSON_ArrayForEach (network, reply.json)
        list_add(&names, json_text(network, "Name"));
    if (list_has(names, entry->value->text))
        return 0;
    err_set(err, "the engine has no network '%s'", entry->value->text);
    err->hint = fmt("create it with: docker network create %s", entry->value->text);
    err_suggest(err, names, entry->value->text);
    return with_origin(err, entry->origin);
}

/* Podman's API ignores the request's runtime, so there only its default one can be had. */
int launch_check_runtime(struct launch *launch, struct err *err)
{
    const struct entry *entry = spec_entry(launch->spec, S_RUNTIME, "");
    struct list names = {0};
    const cJSON *runtime;
    struct reply reply;

    if (!entry)
        return 0;
    if (engine_get(&launch->engine, "/info", &reply, err) < 0)
        return -1;
    const char *name = entry->value->text, *usual = json_text(reply.json, "DefaultRuntime");
    if (streq(name, path_name(usual)))
        return 0;
    if (launch->engine.podman) {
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

/* All that may take long, and that a signal may cut short with nothing to undo. */
int launch_prepare(struct launch *launch, struct err *err)
{
    const char *egress_image;

    if (launch_plan(launch, err) < 0 || image_resolve(launch, IMAGE_ENSURE, err) < 0)
        return -1;
    return launch_is_restricted(launch) ? image_for_egress(launch, &egress_image, err) : 0;
}

int launch_before_run(struct launch *launch, struct err *err)
{
    struct spec *spec = launch->spec;

    if (spec_keys(spec, S_HOST_PRE).len > 0) {
        /* A hook may have made files that a guard has to cover. */
        if (hooks_run_pre(spec, err) < 0 || launch_prepare(launch, err) < 0)
            return -1;
    }
    /* It may have gone during a build or a hook, and would come back empty as a mount's source. */
    if (secrets_fetch(launch, err) < 0 || host_need_cwd(&spec->host, err) < 0)
        return -1;
    return binds_make_sources(launch, err);
}

static int explain(const struct launch *launch, struct err *err)
{
    /* In the words of Docker, Docker Desktop and Podman. */
    FOR_EACH_TEXT (words, LIST("source path does not exist", "ounts denied", "statfs /"))
        if (strstr(err->message, words))
            return with_hint(err,
                             "the engine at %s cannot see this machine's files; use a local "
                             "engine, or share the path with its virtual machine",
                             launch->engine.endpoint.name);
    return -1;
}

/* In the slot that launch->slot names, which the caller has created and will release. */
int launch_create(struct launch *launch, bool is_spare, struct err *err)
{
    struct engine *engine = &launch->engine;
    const char *name = launch->slot.container;

    if (stage_scripts(launch, err) < 0 || (!is_spare && stage_run(launch, ERRAND_TOOL, err) < 0) ||
        binds_make_targets(launch, err) < 0)
        return -1;
    if (launch->slot.has_egress && egress_start(launch, err) < 0)
        return explain(launch, err);
    if (container_create(engine, name, request_build(launch, is_spare), err) == 0)
        return 0;
    /* Somebody may have pruned the image since it was looked up. */
    if (!strstr(err->message, "answered 404") || image_resolve(launch, IMAGE_ENSURE, err) < 0)
        return explain(launch, err);
    return container_create(engine, name, request_build(launch, is_spare), err);
}
