/*
 * Starts a service, and finds out whether it comes up. Until it has, its sandbox holds a
 * folder `start` with the errands for that, so that a `d -u` which was interrupted can be taken up.
 */
#include "run/run.h"
#include "term/term.h"

#include <stdio.h>
#include <unistd.h>

enum { WATCH_MS = 1500, POLL_MS = 150 };

static void keep_output(void *user, int fd, const char *data, size_t len)
{
    (void)fd;
    buf_add(user, data, len);
}

static void show_last_output(struct run *run)
{
    struct buf output = {0};
    struct err ignored;

    container_logs(&run->engine, run->slot.container, "tail=20", keep_output, &output, &ignored);
    FOR_EACH_TEXT (line, list_lines(buf_text(&output)))
        fprintf(stderr, "  | %s\n", line);
}

static int check_alive(struct run *run, struct err *err)
{
    uint64_t mark = arena_mark();
    cJSON *info;

    if (container_inspect(&run->engine, run->slot.container, &info, err) < 0)
        return -1;
    if (streq(json_text(info, "State/Status"), "running") &&
        json_number(info, "RestartCount") == 0) {
        arena_release(mark);
        return 0;
    }
    err_set(err, "the service %s ended before it was up", tool_word(&run->spec->tool));
    return with_hint(err, "its last output is above; a service must stay in the foreground");
}

static const char *start_dir(const struct slot *slot)
{
    return path_join(slot->sandbox, "start");
}

static const char *waiting(const struct run *run)
{
    return fmt("waiting for %s", tool_word(&run->spec->tool));
}

/* Stages `survey`, which checks the guards and prints the mounts, and `ready` if there is one. */
static int stage_checks(const struct run *run, struct err *err)
{
    const char *dir = start_dir(&run->slot);
    struct buf errand;

    if (dir_make(dir, 0700, err) < 0 || errand_make(run, TO_SURVEY, &errand, err) < 0 ||
        file_write_bytes(path_join(dir, "survey"), errand, 0600, err) < 0)
        return -1;
    if (!spec_entry(run->spec, S_READY, ""))
        return 0;
    if (errand_make(run, TO_CHECK_READY, &errand, err) < 0)
        return -1;
    return file_write_bytes(path_join(dir, "ready"), errand, 0600, err);
}

/* Runs a staged errand in the service, and returns its status. */
static int ask_service(struct run *run, const char *name, int64_t deadline_ms, struct buf *output,
                       struct err *err)
{
    const struct slot *slot = &run->slot;
    struct buf errand = {0};
    struct link link;

    if (file_read(path_join(start_dir(slot), name), &errand, err) < 0)
        return -1;
    if (!link_knock(&link, slot->sandbox, start_dir(slot)) &&
        link_exec(&link, &run->engine, slot->container, LIST(SANDBOX "/dbox-inside", "run", name),
                  err) < 0)
        return -1;
    int status = bridge_ask(&link, errand, deadline_ms, waiting(run), output, err);
    link_close(&link);
    return status;
}

/*
 * Records what the mounts are, for dbox-inside to compare after each restart. The service waits
 * for this file, so nothing has run in the container that could falsify it.
 */
static int survey(struct run *run, struct err *err)
{
    const char *path = path_join(run->slot.sandbox, "mounts");
    struct buf mounts = {0};

    if (path_exists(path))
        return 0;
    int status = ask_service(run, "survey", clock_ms() + run->engine.timeout_ms, &mounts, err);
    if (status != 0)
        return status < 0 ? -1 : fail(err, "cannot read the mounts of the service's container");
    if (file_replace(path, buf_text(&mounts), err) < 0)
        return -1;
    if (!run->slot.volume || depot_send(&run->engine, &run->spec->host, &run->slot, path, err) == 0)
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
static int await_ready(struct run *run, struct err *err)
{
    const struct spec *spec = run->spec;
    const char *timeout = spec_text(spec, S_READY_TIMEOUT);
    int64_t deadline_ms =
        timeout ? clock_ms() + (int64_t)(spec_number(spec, S_READY_TIMEOUT) * 1000) : INT64_MAX;

    for (; clock_ms() < deadline_ms && !signals_fatal(); sleep_ms(POLL_MS)) {
        uint64_t mark = arena_mark();
        bool is_ready = ask_service(run, "ready", deadline_ms, NULL, err) == 0;

        arena_release(mark);
        if (check_alive(run, err) < 0)
            return -1;
        if (is_ready)
            return 0;
    }
    err_set(err, "the service %s was not ready after %s", tool_word(&spec->tool), timeout);
    err->hint = "its last output is above; check `ready`, or raise ready_timeout";
    return with_origin(err, spec_entry(spec, S_READY, "")->origin);
}

static int watch_briefly(struct run *run, struct err *err)
{
    for (int64_t until = clock_ms() + WATCH_MS; clock_ms() < until;) {
        progress(waiting(run));
        sleep_ms(POLL_MS);
        if (check_alive(run, err) < 0)
            return -1;
    }
    return 0;
}

static int ready_await(struct run *run, struct err *err)
{
    bool has_check = spec_entry(run->spec, S_READY, "") &&
                     path_exists(path_join(start_dir(&run->slot), "ready"));
    int result = survey(run, err) < 0 ? -1 : (has_check ? await_ready : watch_briefly)(run, err);

    progress_end();
    if (result < 0 && !signals_fatal())
        show_last_output(run);
    else if (result == 0)
        tree_remove(start_dir(&run->slot));
    return result;
}

/* The engine may restart a service without dbox, so its errand is a file, secrets and all. */
int ready_stage(const struct run *run, struct err *err)
{
    const struct slot *slot = &run->slot;
    struct buf errand;

    if (errand_make(run, TO_RUN, &errand, err) < 0 ||
        file_write_bytes(path_join(slot->sandbox, "errand"), errand, 0600, err) < 0 ||
        door_make(slot->sandbox, err) < 0 || audit_save(run->view.audit, slot, err) < 0 ||
        (slot->has_egress && egress_brief_service(slot, run->briefing, err) < 0))
        return -1;
    return stage_checks(run, err);
}

/* In the slot that run->slot names, which the caller has created and staged, and will release. */
int ready_start(struct run *run, struct err *err)
{
    if (run_create(run, false, err) < 0 ||
        container_start(&run->engine, run->slot.container, err) < 0)
        return -1;
    return ready_await(run, err);
}

/* Takes up the wait of a `d -u` that was interrupted. */
int ready_await_again(struct run *run, struct err *err)
{
    return path_exists(start_dir(&run->slot)) ? ready_await(run, err) : 0;
}
