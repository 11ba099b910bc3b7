/* Starts a service's container, and finds out whether the service came up. */
#include "launch/launch.h"
#include "term/term.h"

#include <poll.h>

enum { WATCH_MS = 1500, POLL_MS = 150 };

static void keep_output(void *user, int fd, const char *data, size_t len)
{
    (void)fd;
    buf_add(user, data, len);
}

static void show_last_output(struct launch *launch)
{
    struct buf output = {0};
    struct err ignored;

    container_logs(&launch->engine, launch->slot.container, "tail=20", keep_output, &output,
                   &ignored);
    FOR_EACH_TEXT (line, list_lines(buf_text(&output)))
        fprintf(stderr, "  | %s\n", line);
}

/* The engine restarts it at once and may lose its status, so the entrypoint prints that. */
static int check_alive(struct launch *launch, struct err *err)
{
    uint64_t mark = arena_mark();
    cJSON *info;

    if (container_inspect(&launch->engine, launch->slot.container, &info, err) < 0)
        return -1;
    if (streq(json_text(info, "State/Status"), "running") &&
        json_number(info, "RestartCount") == 0) {
        arena_release(mark);
        return 0;
    }
    err_set(err, "the service %s ended before it was up", tool_word(&launch->spec->tool));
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

/* `ready` is staged as a guest of the service, and stays until it has succeeded once. */
static struct launch ready_check(const struct launch *launch)
{
    struct launch check = *launch;

    check.slot.is_guest = true;
    check.slot.sandbox = path_join(launch->slot.sandbox, "ready");
    check.slot.inside = SANDBOX "/ready";
    return check;
}

static int await_ready(struct launch *launch, struct err *err)
{
    const struct spec *spec = launch->spec;
    const char *timeout = spec_text(spec, S_READY_TIMEOUT);
    int64_t deadline_ms =
        timeout ? clock_ms() + (int64_t)(spec_number(spec, S_READY_TIMEOUT) * 1000) : INT64_MAX;
    struct launch check = ready_check(launch);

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

static int watch(struct launch *launch, struct err *err)
{
    bool has_check = spec_entry(launch->spec, S_READY, "");
    int result = (has_check ? await_ready : watch_briefly)(launch, err);

    progress_end();
    if (result < 0)
        show_last_output(launch);
    return result;
}

int watch_start(struct launch *launch, struct err *err)
{
    struct launch check = ready_check(launch);

    if (spec_entry(launch->spec, S_READY, "") &&
        (stage_scripts(&check, err) < 0 || stage_run(&check, ERRAND_READY, err) < 0))
        return -1;
    if (container_start(&launch->engine, launch->slot.container, err) < 0)
        return -1;
    return watch(launch, err);
}

/* Takes up the wait of a `d -u` that was interrupted. */
int watch_again(struct launch *launch, const struct service *service, struct err *err)
{
    if (!spec_entry(launch->spec, S_READY, "") || json_number(service->info, "RestartCount") > 0 ||
        slot_open(&launch->slot, service_label(service, "stage")) < 0 ||
        !path_exists(ready_check(launch).slot.sandbox))
        return 0;
    return watch(launch, err);
}
