/* Creates a service; stops and removes one. */
#include "service/service.h"

#include <netdb.h>

/* Takes a lock that is held until dbox exits, so that two starts at once make one container. */
int service_lock(const struct host *host, const struct tool *tool, struct err *err)
{
    const char *path = fmt("%s/locks/%s", host->state, service_name(tool));

    if (dir_make(path_parent(path), 0700, err) < 0 || file_write(path, "", 0600, err) < 0)
        return -1;
    return file_lock(path, true) < 0 ? fail_errno(err, "cannot lock %s", path) : 0;
}

static int port_in_use(const struct entry *port, struct err *err)
{
    err_set(err, "the port %s is in use", port->value->text);
    err->hint = "stop what has it, or choose another here";
    return with_origin(err, port->origin);
}

static bool is_taken(const struct entry *port)
{
    struct addrinfo *found,
        hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                 .ai_socktype = ends_with(port->key, "/udp") ? SOCK_DGRAM : SOCK_STREAM};

    if (getaddrinfo(port->value->address, fmt("%d", (int)port->value->number), &hints, &found) != 0)
        return false;
    int fd = socket(found->ai_family, found->ai_socktype, 0);
    bool taken = fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                 bind(fd, found->ai_addr, found->ai_addrlen) < 0 && errno == EADDRINUSE;
    if (fd >= 0)
        close(fd);
    freeaddrinfo(found);
    return taken;
}

/* Checks that the ports are free now. The engine would report that after the old service stops. */
static int check_ports(struct engine *engine, const struct spec *spec, const struct service *old,
                       struct err *err)
{
    const char *held = list_join(service_addresses(engine, old), "\n");

    FOR_EACH_VALUE (port, spec, S_PORTS)
        if (!strstr(held, fmt(":%d ", (int)port->value->number)) && is_taken(port))
            return port_in_use(port, err);
    return 0;
}

static int open_gate(const struct container *container, struct err *err)
{
    if (container->engine->is_remote || !view_written_folder(&container->view))
        return 0;
    return gate_open(&container->view, &container->slot, tool_word(&container->spec->tool), true,
                     err);
}

/* Starts the service. If it does not come up, its container and slot are removed. */
static int start(struct container *container, struct err *err)
{
    container->labels = drift_labels(container);
    container->slot = slot_named(container->spec, random_hex());
    if (container_make_slot(container, NULL, err) < 0)
        return -1;
    if (open_gate(container, err) == 0 && ready_stage(container, err) == 0 &&
        watcher_ensure(container->engine, &container->spec->host, &container->slot, err) == 0 &&
        ready_start(container, err) == 0)
        return 0;
    FOR_EACH_VALUE (port, container->spec, S_PORTS)
        if (err->kind == ERR_PORT_TAKEN && engine_blames_port(err, (int)port->value->number))
            port_in_use(port, err);
    sidecar_report(container->spec, &container->slot, 0);
    container_remove(container->engine, container->slot.container, &(struct err){0});
    watch_lock(&container->slot); /* holds the watcher off until dbox exits */
    backups_restore(&container->view.audit, &container->spec->host, &container->slot);
    backups_report(&container->slot);
    gate_close(review_of(&container->spec->host, &container->slot), true);
    slot_release(container->engine, &container->spec->host, &container->slot, &(struct err){0});
    return -1;
}

/* Resumes waiting for a service whose `d -u` was interrupted. */
int service_await_again(struct engine *engine, struct spec *spec, const struct service *service,
                        struct err *err)
{
    struct container container = {.engine = engine, .spec = spec};

    if (service_slot(service, &container.slot, err) < 0)
        return err->kind == ERR_ABSENT ? 0 : -1;
    if (watcher_ensure(engine, &spec->host, &container.slot, err) < 0)
        return -1;
    return json_number(service->info, "RestartCount") > 0 ? 0 : ready_await(&container, err);
}

/* Reports and reviews what the service changed. If its slot was deleted, only the review is left.
 */
static void report_audit(const struct slot *slot, const struct spec *spec, bool was_running)
{
    struct review *review = review_of(&spec->host, slot);
    struct audit audit = {0};

    if (audit_load(&audit, slot))
        watch_lock(slot); /* holds the watcher off until dbox exits */
    audit_report(&audit, &spec->host, slot, true);
    if (review) /* only a watcher gives it a pulse */
        review->ended_unseen = !was_running && audit.root;
    gate_close(review, true);
}

/* Stops and removes the container. Returns the service's exit status. */
static int remove_container(struct engine *engine, const struct service *service, struct err *err)
{
    const char *id = json_text(service->info, "Id");
    cJSON *info;

    progress(fmt("stopping %s", service->name));
    int result = container_stop(engine, id, STOP_SECONDS, err);
    progress_end();
    if (result < 0 || container_inspect(engine, id, &info, err) < 0 ||
        container_remove(engine, id, err) < 0)
        return -1;
    return (int)json_number(info, "State/ExitCode") & 0xff;
}

/* Stops and removes a service, even if its slot is damaged. A slot of a later format fails. */
int service_stop(struct engine *engine, const struct service *service, struct spec *spec,
                 struct err *err)
{
    struct slot slot;

    if (service_slot(service, &slot, err) < 0) {
        if (err->kind == ERR_LATER_FORMAT)
            return -1;
        if (err->kind == ERR_DAMAGED)
            warn("%s; it goes with the service", err->message);
        slot.container = service->name;
        slot.has_sidecar = slot.dir != NULL; /* unknown, so look for one */
    }
    watcher_catch_up(engine, &spec->host, &slot);
    int status = remove_container(engine, service, err);
    if (status < 0)
        return -1;
    sync_collect(engine, &spec->host, &slot, NULL, true, &(struct err){0});
    if (slot.has_sidecar)
        sidecar_report(spec, &slot, 0);
    report_audit(&slot, spec, service->is_running);
    if (slot.has_sidecar && sidecar_remove(engine, &slot, err) < 0)
        return -1;
    if (slot.dir && streq(path_name(path_parent(slot.dir)), "services"))
        tree_remove(slot.dir);
    if (spec->error_count == 0)
        hooks_run_post(spec, status);
    else if (spec_keys(spec, S_HOST_POST).len > 0)
        warn("its host_post hooks did not run, because its config has errors");
    return 0;
}

static int stop_then_start(struct container *container, const struct service *old, struct err *err)
{
    bool stop_first = old->info && spec_keys(container->spec, S_HOST_POST).len > 0 &&
                      spec_keys(container->spec, S_HOST_PRE).len > 0;

    /* A plan that is sure to fail must not cost the user the old service. */
    if (stop_first && (container_plan(container, err) < 0 ||
                       service_stop(container->engine, old, container->spec, err) < 0))
        return -1;
    if (container_prepare(container, err) < 0 || creation_ensure(container, err) < 0)
        return -1;
    if (old->info && !stop_first &&
        service_stop(container->engine, old, container->spec, err) < 0) {
        container->owes_host_post = false; /* the old service is still there */
        return -1;
    }
    return start(container, err);
}

/*
 * Starts a service in the place of `old`, which need not exist. All that can fail comes before the
 * stop, unless the old host_post has to run before the new host_pre.
 */
int service_replace(struct engine *engine, struct spec *spec, const struct service *old,
                    struct err *err)
{
    struct container container = {.engine = engine, .spec = spec};
    struct slot slot;

    if (service_slot(old, &slot, err) < 0 && err->kind != ERR_ABSENT)
        return -1;
    if (container_find_images(&container, err) < 0 ||
        (old->is_running && !engine->is_remote && check_ports(engine, spec, old, err) < 0))
        return -1;
    if (stop_then_start(&container, old, err) == 0)
        return 0;
    container_run_host_post(&container, EXIT_DBOX);
    return -1;
}
