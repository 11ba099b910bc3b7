/* Creates a service; stops and removes one. */
#include "launch/launch.h"
#include "script/script.h"
#include "term/term.h"

#include <errno.h>
#include <netdb.h>
#include <unistd.h>

/* Held until dbox exits, so that two starts at once give one container. */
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

/* The engine would tell only at the start, when the old service has been stopped. */
int service_check_ports(struct launch *launch, const struct service *old, struct err *err)
{
    const char *held = list_join(service_addresses(&launch->engine, old), "\n");

    FOR_EACH_VALUE (port, launch->spec, S_PORTS)
        if (!strstr(held, fmt(":%d ", (int)port->value->number)) && is_taken(port))
            return port_in_use(port, err);
    return 0;
}

static void explain_port(const struct spec *spec, struct err *err)
{
    if (!strstr(err->message, "already in use") && !strstr(err->message, "already allocated"))
        return;
    FOR_EACH_VALUE (port, spec, S_PORTS) {
        const char *number = fmt(":%d", (int)port->value->number),
                   *at = strstr(err->message, number);
        if (at && strspn(at + strlen(number), "0123456789") == 0)
            port_in_use(port, err);
    }
}

/* After launch_before_run. A service that does not come up leaves nothing behind. */
int service_start(struct launch *launch, struct err *err)
{
    drift_record(launch);
    launch->slot = slot_named(launch->spec, random_hex());
    if (slot_create(&launch->slot, &launch->engine, err) < 0)
        return -1;
    if (launch_create(launch, false, err) == 0 && watch_start(launch, err) == 0)
        return 0;
    explain_port(launch->spec, err);
    egress_report(launch->spec, launch->slot.dir, 0);
    slot_release(&launch->engine, &launch->slot, true, &(struct err){0});
    hooks_run_post(launch->spec, EXIT_DBOX);
    return -1;
}

/* Returns the service's exit status. `spec` is for the report of refused hosts. */
int service_stop(struct engine *engine, const struct service *service, const struct spec *spec,
                 struct err *err)
{
    const char *id = json_text(service->info, "Id");
    struct slot slot;
    cJSON *info;

    progress(fmt("stopping %s", service->name));
    int result = container_stop(engine, id, STOP_SECONDS, err);
    progress_end();
    if (result < 0 || container_inspect(engine, id, &info, err) < 0 ||
        container_remove(engine, id, err) < 0)
        return -1;
    if (!service->is_legacy) {
        if (slot_open(&slot, service_label(service, "stage")) < 0) {
            result = egress_remove(engine, &slot, err);
        } else {
            egress_report(spec, slot.dir, 0);
            result = slot_release(engine, &slot, true, err);
        }
    }
    return result < 0 ? -1 : (int)json_number(info, "State/ExitCode") & 0xff;
}
