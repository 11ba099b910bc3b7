/*
 * Starts a service, and finds out whether it comes up. Until it has, its sandbox holds a
 * folder `start` with the exec requests for that, so that an interrupted `d -u` can be taken up.
 */
#include "run/run.h"

enum { WATCH_MS = 1500, POLL_MS = 150 };

static void keep_output(void *user, int fd, const char *data, size_t len)
{
    (void)fd;
    buf_add(user, data, len);
}

static void show_last_output(const struct container *container)
{
    struct buf output = {0};

    container_logs(container->engine, container->slot.container, "tail=20", keep_output, &output,
                   &(struct err){0});
    FOR_EACH_TEXT (line, list_lines(buf_text(&output)))
        fprintf(stderr, "  | %s\n", text_printable(line));
}

static int check_alive(const struct container *container, struct err *err)
{
    uint64_t mark = arena_mark();
    cJSON *info;

    if (container_inspect(container->engine, container->slot.container, &info, err) < 0)
        return -1;
    if (streq(json_text(info, "State/Status"), "running") &&
        json_number(info, "RestartCount") == 0) {
        arena_release(mark);
        return 0;
    }
    err_set(err, "the service %s ended before it was up", tool_word(&container->spec->tool));
    return with_hint(err, "its last output is above; a service must stay in the foreground");
}

static const char *start_dir(const struct slot *slot)
{
    return path_join(slot->sandbox, "start");
}

static const char *waiting(const struct container *container)
{
    return fmt("waiting for %s", tool_word(&container->spec->tool));
}

static int stage_request(const struct container *container, enum purpose purpose, const char *path,
                         struct err *err)
{
    struct exec_request request = {0};

    if (exec_request_fill(container, purpose, &request, err) < 0)
        return -1;
    return file_write_bytes(path, exec_request_bytes(&request), 0600, err);
}

/* Runs a staged request in the service, and returns its status. */
static int ask_service(const struct container *container, const char *name, int64_t deadline_ms,
                       struct buf *output, struct err *err)
{
    const struct slot *slot = &container->slot;
    const char *path = path_join(start_dir(slot), name), *problem;
    struct buf bytes = {0};
    struct exec_request request;
    struct link link;

    if (file_read(path, &bytes, err) < 0)
        return -1;
    if ((problem = exec_request_parse(&request, bytes)))
        return fail(err, "%s: %s", path, problem);
    if (!link_service(&link, slot->sandbox, start_dir(slot)) &&
        link_exec(&link, container->engine, slot->container,
                  LIST(SANDBOX "/dbox-inside", "run", name), err) < 0)
        return -1;
    int status = bridge_ask(&link, &request, deadline_ms, waiting(container), output, err);
    link_close(&link);
    return status;
}

/*
 * Records what the mounts are, for dbox-inside to compare after each restart. The service waits
 * for this file, so nothing has run in the container that could falsify it.
 */
static int record_mounts(const struct container *container, struct err *err)
{
    const char *path = path_join(container->slot.sandbox, "mounts");
    struct buf mounts = {0};

    if (path_exists(path))
        return 0;
    int status =
        ask_service(container, "survey", clock_ms() + container->engine->timeout_ms, &mounts, err);
    if (status != 0)
        return status < 0 ? -1 : fail(err, "cannot read the mounts of the service's container");
    if (file_replace(path, buf_text(&mounts), err) < 0)
        return -1;
    if (!container->slot.volume ||
        sync_send(container->engine, &container->spec->host, &container->slot, path, err) == 0)
        return 0;
    unlink(path);
    return -1;
}

/* Whether the container runs, but still waits for its survey. */
bool ready_was_cut_short(const struct slot *slot)
{
    return path_exists(start_dir(slot)) && !path_exists(path_join(slot->sandbox, "mounts"));
}

/* A `ready` that hangs, or cannot be run, counts as a no. */
static int await_ready(const struct container *container, struct err *err)
{
    const struct spec *spec = container->spec;
    const char *timeout = spec_text(spec, S_READY_TIMEOUT);
    int64_t deadline_ms =
        timeout ? clock_ms() + (int64_t)(spec_number(spec, S_READY_TIMEOUT) * 1000) : INT64_MAX;

    for (; clock_ms() < deadline_ms && !signals_fatal(); sleep_ms(POLL_MS)) {
        uint64_t mark = arena_mark();
        bool is_ready = ask_service(container, "ready", deadline_ms, NULL, err) == 0;

        arena_release(mark);
        if (check_alive(container, err) < 0)
            return -1;
        if (is_ready)
            return 0;
    }
    err_set(err, "the service %s was not ready after %s", tool_word(&spec->tool), timeout);
    err->hint = "its last output is above; check `ready`, or raise ready_timeout";
    return with_origin(err, spec_entry(spec, S_READY, "")->origin);
}

static int watch_briefly(const struct container *container, struct err *err)
{
    for (int64_t until = clock_ms() + WATCH_MS; clock_ms() < until;) {
        progress(waiting(container));
        sleep_ms(POLL_MS);
        if (check_alive(container, err) < 0)
            return -1;
    }
    return 0;
}

/* Does nothing for one that has come up already, so it also takes up an interrupted `d -u`. */
int ready_await(const struct container *container, struct err *err)
{
    if (!path_exists(start_dir(&container->slot)))
        return 0;
    bool has_check = spec_entry(container->spec, S_READY, "") &&
                     path_exists(path_join(start_dir(&container->slot), "ready"));
    int result = record_mounts(container, err) < 0
                     ? -1
                     : (has_check ? await_ready : watch_briefly)(container, err);

    progress_end();
    if (result < 0 && !signals_fatal())
        show_last_output(container);
    else if (result == 0)
        tree_remove(start_dir(&container->slot));
    return result;
}

/* The engine may restart a service without dbox, so its request is a file, secrets and all. */
int ready_stage(const struct container *container, struct err *err)
{
    const struct slot *slot = &container->slot;
    const char *dir = start_dir(slot);

    if (stage_request(container, TO_RUN, path_join(slot->sandbox, WIRE_SERVICE_REQUEST), err) < 0 ||
        service_fifo_make(slot->sandbox, err) < 0 ||
        audit_save(container->view.audit, slot, err) < 0 ||
        (slot->has_sidecar && sidecar_save_config(slot, container->secrets.proxy_config, err) < 0))
        return -1;
    /* `survey` checks the guards and prints the mounts. */
    if (dir_make(dir, 0700, err) < 0 ||
        stage_request(container, TO_LIST_MOUNTS, path_join(dir, "survey"), err) < 0)
        return -1;
    if (!spec_entry(container->spec, S_READY, ""))
        return 0;
    return stage_request(container, TO_CHECK_READY, path_join(dir, "ready"), err);
}

/* The caller has created and staged the slot, and will release it. */
int ready_start(struct container *container, struct err *err)
{
    if (container_make(container, false, err) < 0 ||
        container_start(container->engine, container->slot.container, err) < 0)
        return -1;
    return ready_await(container, err);
}
