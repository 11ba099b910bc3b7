/* A command in a service's container. It brings its own entrypoint, env files and hooks. */
#include "launch/launch.h"
#include "script/script.h"
#include "term/term.h"

static int check_usable(const struct launch *launch, const struct service *service,
                        struct slot *host_slot, struct err *err)
{
    const struct spec *spec = launch->spec;
    const char *word = tool_word(&spec->tool), *status = json_text(service->info, "State/Status");

    if (!service->is_running) {
        err_set(err, "the service %s is not running", word);
        return with_hint(err, "start it with: d -u %s", word);
    }
    if (!streq(status, "running")) {
        err_set(err, "the service %s is %s", word, status);
        return with_hint(err, "see why with: d --logs %s", word);
    }
    if (service->is_legacy || slot_open(host_slot, service_label(service, "stage")) < 0) {
        err_set(err, "the service %s %s", word,
                service->is_legacy ? "was started by dbox 0.2" : "has lost its staged files");
        return with_hint(err, "recreate it with: d -r %s", word);
    }
    FOR_EACH_VALUE (mount, spec, S_MOUNTS) {
        if (mount->layer == L_COMMAND_LINE) {
            err_set(err, "nothing can be mounted into the running service %s", word);
            return with_hint(err, "for a new container, add --set 'command_container = \"new\"'");
        }
    }
    return drift_check_guards(spec, service, err);
}

/* The current directory where the service can see it, else the service's own. */
static const char *find_workdir(const struct spec *spec, const struct service *service)
{
    const char *cwd = path_real(spec->host.cwd),
               *own = json_text(service->info, "Config/WorkingDir");
    const char *found = NULL, *chosen = spec_text(spec, S_WORKDIR);
    const cJSON *mount;

    if (chosen && chosen[0] == '/')
        return chosen;
    cJSON_ArrayForEach (mount, json_at(service->info, "Mounts")) {
        const char *source = container_mount_source(mount);
        if (!found && *source && path_below(source, cwd))
            found = path_join(json_text(mount, "Destination"), path_below(source, cwd));
    }
    if (!found && spec_mounts_project(spec))
        warn("the service cannot see %s; running in its %s", spec->host.cwd, own);
    return found && !chosen ? found : own;
}

static int attend(struct launch *launch, struct relay *relay, struct err *err)
{
    const struct slot *slot = &launch->slot;
    struct list argv = LIST("/bin/sh", path_join(slot->inside, "entrypoint"), slot->id);
    const char *id;

    *relay = (struct relay){.engine = &launch->engine, .slot = slot, .tty = launch->spec->tty};
    if (stage_scripts(launch, err) < 0 || stage_run(launch, ERRAND_TOOL, err) < 0 ||
        exec_start(&launch->engine, slot->container, argv, relay->tty, &id, &relay->stream, err) <
            0)
        return -1;
    relay->route = fmt("/exec/%s", id);
    int result = relay_run(relay, err);
    stream_close(&relay->stream);
    if (result == 0 && !relay->started)
        return fail(err, "the command could not start in the service's container");
    if (result < 0)
        return -1;
    struct engine hurried = engine_hurried(&launch->engine);
    int status = relay->status >= 0 ? relay->status : exec_status(&hurried, id, err);
    relay_explain_end(relay, status);
    return status;
}

static int run(struct launch *launch, const struct slot *host_slot, struct err *err)
{
    struct slot *slot = &launch->slot;
    off_t log_size = egress_log_size(host_slot->dir);
    struct relay relay;

    *slot = slot_named(launch->spec, random_hex());
    slot->is_guest = true;
    slot->has_egress = host_slot->has_egress;
    slot->container = host_slot->container;
    slot->sandbox = fmt("%s/runs/%s", host_slot->sandbox, slot->id);
    slot->inside = fmt(SANDBOX "/runs/%s", slot->id);
    int guardian = slot_create(slot, &launch->engine, err) < 0 ? -1 : guardian_start(launch, err);
    if (guardian < 0)
        return -1;

    int status = attend(launch, &relay, err);
    if (relay.finished)
        guardian_tell(guardian, NEWS_ENDED);
    guardian_leave(guardian, slot);
    audit_report(launch);
    egress_report(launch->spec, host_slot->dir, log_size);
    return status;
}

int run_in_service(struct launch *launch, struct err *err)
{
    struct spec *spec = launch->spec;
    struct service service;
    struct slot host_slot;

    if (service_find(&launch->engine, &spec->host, &spec->tool, &service, err) < 0 ||
        check_usable(launch, &service, &host_slot, err) < 0)
        return -1;
    /* Only for what it finds to watch in the repository. */
    if (spec_mounts_project(spec) && launch_plan(launch, err) < 0)
        return -1;
    launch->workdir = find_workdir(spec, &service);
    if (signals_queue(err) < 0 || hooks_run_pre(spec, err) < 0 || secrets_fetch(launch, err) < 0)
        return -1;
    int status = run(launch, &host_slot, err);
    hooks_run_post(spec, status < 0 ? EXIT_DBOX : status);
    return status;
}
