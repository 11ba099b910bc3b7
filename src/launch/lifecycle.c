/* Starts a service and watches it come up; stops and removes one. */
#include "launch/launch.h"
#include "script/script.h"
#include "term/term.h"

#include <poll.h>
#include <unistd.h>

enum { WATCH_MS = 1500, POLL_MS = 150 };

/* Held until dbox exits, so that two starts at once give one container. */
int service_lock(const struct host *host, const struct tool *tool, struct err *err)
{
    const char *path = fmt("%s/locks/%s", host->state, service_name(tool));

    if (dir_make(path_parent(path), 0700, err) < 0 || file_write(path, "", 0600, err) < 0)
        return -1;
    return file_lock(path, true) < 0 ? fail_errno(err, "cannot lock %s", path) : 0;
}

static void keep_output(void *user, int fd, const char *data, size_t len)
{
    (void)fd;
    buf_add(user, data, len);
}

static void show_last_output(struct launch *launch)
{
    struct buf output = {0};
    struct err ignored;

    progress_end();
    container_logs(&launch->engine, launch->slot.container, "tail=20", keep_output, &output,
                   &ignored);
    FOR_EACH_TEXT (line, list_lines(buf_text(&output)))
        fprintf(stderr, "  | %s\n", line);
}

/* The engine restarts it at once, so a count of restarts is the lasting trace of a death. */
static int check_alive(struct launch *launch, struct err *err)
{
    uint64_t mark = arena_mark();
    cJSON *info;

    if (container_inspect(&launch->engine, launch->slot.container, &info, err) < 0)
        return -1;
    int status = (int)json_number(info, "State/ExitCode");
    if (streq(json_text(info, "State/Status"), "running") &&
        json_number(info, "RestartCount") == 0) {
        arena_release(mark);
        return 0;
    }
    err_set(err, "the service %s ended as soon as it started%s", tool_word(&launch->spec->tool),
            status ? fmt(", with status %d", status) : "");
    return with_hint(err, "its last output is above; a service must stay in the foreground");
}

static void spin(const struct launch *launch)
{
    progress(fmt("waiting for %s", tool_word(&launch->spec->tool)));
}

/* Runs `ready` once, with the service's variables. One that hangs counts as a no. */
static bool is_ready(struct launch *check, int64_t deadline_ms)
{
    struct list argv = LIST("/bin/sh", path_join(check->slot.inside, "entrypoint"), "ready");
    struct stream stream;
    struct err ignored;
    char discarded[4096];
    const char *id;
    ssize_t got = STREAM_AGAIN;

    if (exec_start(&check->engine, check->slot.container, argv, false, &id, &stream, &ignored) < 0)
        return false;
    stream_end_input(&stream);
    while (got != 0 && got != -1 && clock_ms() < deadline_ms) {
        if ((got = stream_read(&stream, discarded, sizeof(discarded))) == STREAM_AGAIN)
            poll(&(struct pollfd){.fd = stream.fd, .events = POLLIN}, 1, POLL_MS);
        spin(check);
    }
    stream_close(&stream);
    return got == 0 && exec_status(&check->engine, id, &ignored) == 0;
}

static int await_ready(struct launch *launch, struct err *err)
{
    const struct spec *spec = launch->spec;
    const char *timeout = spec_text(spec, S_READY_TIMEOUT);
    int64_t deadline_ms =
        timeout ? clock_ms() + (int64_t)(spec_number(spec, S_READY_TIMEOUT) * 1000) : INT64_MAX;
    struct launch check = *launch;

    check.slot.is_guest = true;
    check.slot.sandbox = path_join(launch->slot.sandbox, "ready");
    check.slot.inside = SANDBOX "/ready";
    if (stage_scripts(&check, err) < 0 || stage_run(&check, ERRAND_READY, err) < 0)
        return -1;
    for (; clock_ms() < deadline_ms; sleep_ms(POLL_MS)) {
        bool ready = is_ready(&check, deadline_ms);

        if (check_alive(launch, err) < 0)
            return -1;
        if (ready) {
            tree_remove(check.slot.sandbox);
            return 0;
        }
    }
    err_set(err, "the service %s was not ready after %s", tool_word(&spec->tool), timeout);
    err->hint = "its last output is above; check `ready`, or raise ready_timeout";
    return with_origin(err, spec_entry(spec, S_READY, "")->origin);
}

static int watch_briefly(struct launch *launch, struct err *err)
{
    for (int64_t until = clock_ms() + WATCH_MS; clock_ms() < until;) {
        spin(launch);
        sleep_ms(POLL_MS);
        if (check_alive(launch, err) < 0)
            return -1;
    }
    return 0;
}

static int explain_port(const struct spec *spec, struct err *err)
{
    if (!strstr(err->message, "already in use") && !strstr(err->message, "already allocated"))
        return -1;
    FOR_EACH_VALUE (port, spec, S_PORTS) {
        const char *at = strstr(err->message, fmt(":%d", (int)port->value->number));
        if (!at || strspn(at + 1, "0123456789") != strlen(fmt("%d", (int)port->value->number)))
            continue;
        err_set(err, "the port %s is in use", port->value->text);
        err->hint = "stop what has it, or choose another here";
        return with_origin(err, port->origin);
    }
    return -1;
}

static int bring_up(struct launch *launch, struct err *err)
{
    if (launch_create(launch, false, err) < 0 ||
        container_start(&launch->engine, launch->slot.container, err) < 0)
        return explain_port(launch->spec, err);
    int result = (spec_entry(launch->spec, S_READY, "") ? await_ready : watch_briefly)(launch, err);
    if (result < 0)
        show_last_output(launch);
    progress_end();
    return result;
}

/* After launch_before_run. A service that does not come up leaves nothing behind. */
int service_start(struct launch *launch, struct err *err)
{
    drift_record(launch);
    launch->slot = slot_named(launch->spec, random_hex());
    if (slot_create(&launch->slot, &launch->engine, err) < 0)
        return -1;
    if (bring_up(launch, err) == 0)
        return 0;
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
