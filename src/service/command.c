/* A command in a service's container. It brings its own variables, env files and hooks. */
#include "service/service.h"
#include "term/term.h"

#include <unistd.h>

static int check_usable(const struct spec *spec, const struct service *service, struct slot *slot,
                        struct err *err)
{
    const char *word = tool_word(&spec->tool), *status = json_text(service->info, "State/Status");

    if (!service->is_running) {
        err_set(err, "the service %s is not running", word);
        return with_hint(err, "start it with: d -u %s", word);
    }
    if (!streq(status, "running")) {
        err_set(err, "the service %s is %s", word, status);
        return with_hint(err, "see why with: d --logs %s", word);
    }
    if (service_slot(service, slot, err) < 0) {
        if (err->kind != ERR_ABSENT)
            return -1;
        err_set(err, "the service %s %s", word,
                service->is_legacy ? "was started by dbox 0.2" : "has lost its staged files");
        return with_hint(err, "recreate it with: d -r %s", word);
    }
    if (ready_was_cut_short(slot)) {
        err_set(err, "the start of the service %s was interrupted", word);
        return with_hint(err, "finish it with: d -u %s", word);
    }
    FOR_EACH_VALUE (mount, spec, S_MOUNTS) {
        if (mount->layer == L_COMMAND_LINE) {
            err_set(err, "nothing can be mounted into the running service %s", word);
            return with_hint(err, "for a new container, add --set 'command_container = \"new\"'");
        }
    }
    if (spec_keys(spec, S_WITH).len > 0) {
        err_set(err, "`with` needs a run's own container, and this would run in the service %s",
                word);
        return with_hint(err, "for a new container, add --set 'command_container = \"new\"'");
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

/* The mounts are those that the container has, whatever the config says by now. */
static int find_view(struct run *run, const struct service *service,
                     const struct slot *services_slot, struct err *err)
{
    struct view *view = &run->view;
    const cJSON *mount;

    if (audit_load(&view->audit, services_slot))
        audit_start_over(&view->audit, run->spec);
    else if (spec_mounts_project(run->spec) && view_plan(view, run->spec, err) < 0)
        return -1;
    *view = (struct view){
        .spec = run->spec, .workdir = find_workdir(run->spec, service), .audit = view->audit};
    cJSON_ArrayForEach (mount, json_at(service->info, "Mounts"))
        view_adopt(view, container_mount_source(mount), json_text(mount, "Destination"),
                   cJSON_IsFalse(json_at(mount, "RW")));
    return 0;
}

/* Without the door, the command brings a dbox-inside of its own, and the engine starts that. */
static int open_link(struct run *run, const struct slot *services_slot, struct link *link,
                     struct err *err)
{
    const struct slot *slot = &run->slot;

    const char *program = path_join(slot->sandbox, "dbox-inside");

    /* The scripts of host commands look for it there. */
    if (symlink(SANDBOX "/dbox-inside", program) == 0 &&
        link_knock(link, services_slot->sandbox, slot->sandbox))
        return 0;
    unlink(program);
    if (stage_inside(run, err) < 0 || remote_stock(run, err) < 0)
        return -1;
    return link_exec(link, &run->engine, slot->container,
                     LIST(path_join(slot->inside, "dbox-inside"), "run", slot->id), err);
}

static int attend(struct run *run, const struct slot *services_slot, struct err *err)
{
    struct buf errand;
    struct link link;

    if (record_begin(run, err) < 0 || errand_make_with_gate(run, &errand, err) < 0 ||
        record_await(run, err) < 0 || open_link(run, services_slot, &link, err) < 0)
        return -1;
    int result = signals_fatal() ? 0
                                 : bridge_relay(&link, run->gate, errand, reaper_overseer(run),
                                                &run->outcome, err);
    link_close(&link);
    if (result < 0 && err->kind == ERR_REFUSED)
        return with_hint(err, "%s%srecreate the service with: d -r %s", err->hint ? err->hint : "",
                         err->hint ? "\n" : "", tool_word(&run->spec->tool));
    return result;
}

static int run_in_slot(struct run *run, const struct slot *services_slot, struct err *err)
{
    off_t log_size = egress_log_size(services_slot);

    if (watcher_ensure(&run->engine, &run->spec->host, services_slot, err) < 0 ||
        run_make_slot(run, err) < 0 || reaper_start(run, err) < 0)
        return -1;
    int result = attend(run, services_slot, err);
    gate_close(run->gate);
    if (run->outcome.started) {
        if (watcher_check_now(&run->engine, &run->spec->host, services_slot, err) < 0)
            result = -1;
        audit_report(&run->view.audit, &run->spec->host, services_slot, false);
        remote_collect(run, services_slot, false);
        egress_report(run->spec, services_slot, log_size);
    }
    record_end(run);
    reaper_leave(&run->slot);
    return result;
}

int run_in_service(struct run *run, struct err *err)
{
    struct spec *spec = run->spec;
    struct service service;
    struct slot services_slot;

    if (service_find(&run->engine, &spec->host, &spec->tool, &service, err) < 0 ||
        check_usable(spec, &service, &services_slot, err) < 0 ||
        find_view(run, &service, &services_slot, err) < 0 || signals_queue(err) < 0)
        return -1;
    run->slot = slot_within(spec, &services_slot);
    return run_conclude(run, run_host_steps(run, err) < 0 || run_name_and_keep(run, err) < 0
                                 ? -1
                                 : run_in_slot(run, &services_slot, err));
}
