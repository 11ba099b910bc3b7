/* A command in a service's container. It brings its own variables, env files and hooks. */
#include "service/service.h"

static int check_usable(const struct spec *spec, const struct service *service, struct slot *slot,
                        struct err *err)
{
    const char *word = tool_word(&spec->tool), *status = json_text(service->info, "State/Status");

    if (!service->is_running) {
        err_set(err, "the service %s is not running", word);
        return with_hint(err, "start it with: %s", service_command(spec, "-u"));
    }
    if (!streq(status, "running")) {
        err_set(err, "the service %s is %s", word, status);
        return with_hint(err, "see why with: %s", service_command(spec, "--logs"));
    }
    if (service_slot(service, slot, err) < 0) {
        if (err->kind != ERR_ABSENT)
            return -1;
        err_set(err, "the service %s has lost its staged files", word);
        return with_hint(err, "recreate it with: %s", service_command(spec, "-r"));
    }
    if (ready_was_cut_short(slot)) {
        err_set(err, "the start of the service %s was interrupted", word);
        return with_hint(err, "finish it with: %s", service_command(spec, "-u"));
    }
    FOR_EACH_VALUE (mount, spec, S_MOUNTS) {
        if (mount->layer == L_COMMAND_LINE) {
            err_set(err, "nothing can be mounted into the running service %s", word);
            return with_hint(err, FOR_NEW_CONTAINER);
        }
    }
    if (spec_keys(spec, S_WITH).len > 0) {
        err_set(err, "`with` needs a run's own container, and this would run in the service %s",
                word);
        return with_hint(err, FOR_NEW_CONTAINER);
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
static struct view find_view(const struct spec *spec, const struct service *service,
                             const struct slot *slot)
{
    struct view view = {.spec = spec, .workdir = find_workdir(spec, service)};
    const cJSON *mount;

    if (audit_load(&view.audit, slot))
        audit_start_over(&view.audit, spec);
    cJSON_ArrayForEach (mount, json_at(service->info, "Mounts"))
        view_adopt(&view, container_mount_source(mount), json_text(mount, "Destination"),
                   cJSON_IsFalse(json_at(mount, "RW")));
    return view;
}

/* The service's FIFO is much quicker than an exec, but works only on this machine's kernel. */
static int open_link(struct session *session, struct err *err)
{
    const struct slot *slot = &session->container->slot;
    const char *program = path_join(slot->sandbox, "dbox-inside");

    if (exec_request_fill(session->container, session->purpose, &session->request, err) < 0)
        return -1;
    /* The scripts of host commands look for it there. */
    if (symlink(SANDBOX "/dbox-inside", program) == 0 &&
        link_service(&session->link, session->owner->sandbox, slot->sandbox))
        return 0;
    unlink(program);
    return session_exec(session, err);
}

int run_in_service(struct engine *engine, struct spec *spec, const struct run_options *options,
                   struct err *err)
{
    const char *word = tool_word(&spec->tool);
    struct container guest = {.engine = engine, .spec = spec};
    struct service service;
    struct slot slot;
    struct session session = {.container = &guest,
                              .open_link = open_link,
                              .purpose = options->is_shell ? TO_RUN_SHELL : TO_RUN,
                              .owner = &slot};

    if (options->workspace) {
        err_set(err, "%s runs in its service, which cannot see a workspace", word);
        return with_hint(err, FOR_NEW_CONTAINER);
    }
    if (service_find(engine, &spec->host, &spec->tool, &service, err) < 0 ||
        check_usable(spec, &service, &slot, err) < 0 ||
        watcher_ensure(engine, &spec->host, &slot, err) < 0 || signals_queue(err) < 0)
        return -1;
    guest.view = find_view(spec, &service, &slot);
    guest.slot = slot_within(spec, &slot);
    if (container_prepare(&guest, err) < 0 || record_name_and_keep(&session, options, err) < 0 ||
        container_make_slot(&guest, NULL, err) < 0)
        return session_conclude(&session, -1);

    int result = session_run(&session, err);
    if (result < 0 && err->kind == ERR_REFUSED)
        err->hint = fmt("%s%srecreate the service with: %s", err->hint ? err->hint : "",
                        err->hint ? "\n" : "", service_command(spec, "-r"));
    return session_conclude(&session, result);
}
