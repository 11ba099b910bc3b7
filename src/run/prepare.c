/* The steps before there is a container. */
#include "run/run.h"
#include "script/script.h"
#include "term/term.h"

/* `engine` is where the run has to be, or NULL for the config's choice. */
int run_connect(struct run *run, const char *engine, struct err *err)
{
    if (engine_connect(&run->engine, engine ? engine : spec_text(run->spec, S_ENGINE),
                       run->spec->host.state, err) < 0)
        return -1;
    run->engine.interrupted = signals_fatal;
    return engine_learn(&run->engine, err);
}

/*
 * The engine would tell only at the start, when an old service has been stopped. It would also
 * take a word such as "db" for the beginning of another network's id, even the host's.
 */
static int check_network(struct run *run, struct err *err)
{
    const struct entry *entry = spec_entry(run->spec, S_NETWORK, "");
    struct list names = LIST("bridge", "none", "host", "restricted");
    const cJSON *network;
    struct reply reply;

    if (!entry || list_has(names, entry->value->text))
        return 0;
    if (engine_get(&run->engine, "/networks", &reply, err) < 0)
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
static int check_runtime(struct run *run, struct err *err)
{
    const struct entry *entry = spec_entry(run->spec, S_RUNTIME, "");
    struct list names = {0};
    const cJSON *runtime;
    struct reply reply;

    if (!entry)
        return 0;
    if (engine_get(&run->engine, "/info", &reply, err) < 0)
        return -1;
    const char *name = entry->value->text, *usual = json_text(reply.json, "DefaultRuntime");
    if (streq(name, path_name(usual)))
        return 0;
    if (run->engine.podman) {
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

/* Refuses what the config names and the engine lacks. */
int run_check_engine(struct run *run, struct err *err)
{
    if (remote_check_engine(run, err) < 0)
        return -1;
    if (run->engine.cluster) /* which checks a runtime itself */
        return 0;
    return check_network(run, err) < 0 ? -1 : check_runtime(run, err);
}

/* Has no effects. */
int run_plan(struct run *run, struct err *err)
{
    const struct workspace *workspace = &run->workspace;

    run->slot = slot_named(run->spec, "new");
    if (remote_check_project(run, err) < 0)
        return -1;
    if (workspace->name ? view_plan_workspace(&run->view, run->spec, workspace->files,
                                              workspace->borrowed, err) < 0
                        : view_plan(&run->view, run->spec, err) < 0)
        return -1;
    if (run->spec->is_companion)
        view_freshen_scratch(&run->view);
    return request_check(run, err);
}

/* For the image in run->image. The commands also write to the project, so each copy of it has its
 * own. */
static const char *creation_tag(const struct run *run)
{
    const struct devcontainer *devcontainer = run->spec->devcontainer;
    const char *files = run->workspace.name ? run->workspace.files : run->spec->host.repo;

    if (!devcontainer || !devcontainer->creation || !run->image)
        return NULL;
    /* The image keeps the files that dbox writes into the home. */
    struct buf inherited = {0};
    struct digest digest = digest_new();
    inherit_package_settings(run, &inherited);
    inherit_known_hosts(run, &inherited);
    digest_bytes(&digest, buf_text(&inherited), inherited.len);
    digest_text(&digest, digest_of(LIST(run->image, devcontainer->creation, path_real(files),
                                        path_birth(files))));
    return fmt("dbox-created:%s", digest_short(digest));
}

int run_find_image(struct run *run, enum image_effort effort, struct err *err)
{
    cJSON *info;

    if (image_resolve(&run->engine, run->spec, view_home_dirs(&run->view), effort, &run->image,
                      err) < 0)
        return -1;
    if (!(run->uncreated = creation_tag(run)))
        return 0;
    if (effort == IMAGE_UPDATE)
        image_remove(&run->engine, run->uncreated, false);
    int found = image_inspect(&run->engine, run->uncreated, &info, err);
    if (found > 0) {
        run->image = json_text(info, "Id");
        run->uncreated = NULL;
    }
    return found < 0 ? -1 : 0;
}

/* The steps that may take long. A signal may end dbox in any of them, as there is nothing to undo.
 */
int run_prepare(struct run *run, struct err *err)
{
    const char *inside;

    if (run_plan(run, err) < 0 || inside_find(&run->spec->host, &run->engine, &inside, err) < 0 ||
        run_find_image(run, IMAGE_ENSURE, err) < 0)
        return -1;
    return spec_has_sidecar(run->spec)
               ? image_for_egress(&run->engine, run->spec, &run->egress_image, err)
               : 0;
}

/* A command in a service has its mounts already. */
static int finish_host_steps(struct run *run, bool had_hooks, struct err *err)
{
    bool mounts = !run->slot.in_service;

    /* A hook may have made files that a guard has to cover. */
    if ((mounts && had_hooks && run_prepare(run, err) < 0) || secrets_fetch(run, err) < 0)
        return -1;
    if (!mounts)
        return 0;
    /* It may have gone during a build or a hook, and would come back empty as a mount's source. */
    return host_need_cwd(&run->spec->host, err) < 0 ? -1 : binds_make_sources(&run->view, err);
}

/* Runs host_pre and fetches the secrets. Once host_pre has run, host_post is owed even on failure.
 */
int run_host_steps(struct run *run, struct err *err)
{
    bool has_hooks = spec_keys(run->spec, S_HOST_PRE).len > 0;

    if (hooks_run_pre(run->spec, err) < 0)
        return -1;
    int result = finish_host_steps(run, has_hooks, err);
    run->owes_host_post = has_hooks || result == 0;
    return result;
}
