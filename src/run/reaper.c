/*
 * A fork that outlives the run and cleans up after it. It waits for a pipe to close, which happens
 * however dbox ends, SIGKILL included. dbox itself then need not wait for the engine to tidy up.
 */
#include "run/run.h"
#include "term/term.h"

enum {
    WATCH_MS = 100,
    LATE_CREATE_TRIES = 30,
    LATE_CREATE_PAUSE_MS = 100,
    TOOL_START_MS = 600, /* a tool is busiest while it starts, and the engine would slow that */
};

static int to_reaper = -1;

/*
 * Starts the next spare while the tool still runs, unless the tool could swap what that mounts.
 * Another fork does it, so that the reaper stays free to clean up.
 */
static void start_spare_early(struct container *container, int news_fd)
{
    if (poll(&(struct pollfd){.fd = news_fd, .events = POLLIN}, 1, TOOL_START_MS) != 0 ||
        view_has_loose_source(&container->view) || fork() != 0)
        return;
    close(container->slot.lock);
    if (container->workspace.name)
        close(container->workspace.lock);
    standby_replenish(container);
    _exit(0);
}

/* Ctrl-Z stops only the tool's own job, so the reaper watches the guards until dbox goes on. */
static void stand_in_for_dbox(struct container *container, int news_fd)
{
    const char *pulse = snapshot_pulse_path(container);

    while (poll(&(struct pollfd){.fd = news_fd, .events = POLLIN}, 1, WATCH_MS) <= 0) {
        recording_pulse(pulse);
        if (watch_container(container, false, &(struct err){0}) < 0)
            return;
    }
}

/* Returns all that dbox has told, once it has closed the pipe or died. */
static unsigned await_news(struct container *container, bool keeps_spare, int fd)
{
    unsigned char byte;
    unsigned news = 0;

    for (ssize_t got; (got = read(fd, &byte, 1)) > 0 || (got < 0 && errno == EINTR);) {
        news |= got > 0 ? byte : 0;
        if (got > 0 && byte == NEWS_STARTED && keeps_spare)
            start_spare_early(container, fd);
        if (got > 0 && byte == NEWS_STOPPING && !container->slot.is_guest)
            stand_in_for_dbox(container, fd);
    }
    return news;
}

/* Waits for a container whose creation was requested, but not confirmed, before dbox ended. */
static void await_late_create(struct engine *engine, const char *name)
{
    cJSON *info;

    for (int tries = 0; tries < LATE_CREATE_TRIES; tries++, sleep_ms(LATE_CREATE_PAUSE_MS))
        if (container_inspect(engine, name, &info, &(struct err){0}) != 0)
            return;
}

static void reap(struct container *container, bool keeps_spare, unsigned news)
{
    const struct host *host = &container->spec->host;
    struct engine *engine = container->engine;
    struct slot slot = container->slot; /* a spare takes its place in `container` */
    struct err ignored;

    if (slot_is_kept_remotely(&slot))
        return;
    if ((news & NEWS_CREATING) && !(news & NEWS_CREATED))
        await_late_create(engine, slot.container);
    /* Podman keeps a container for as long as another has its network. */
    if (container->companions)
        slots_sweep(engine, host, &ignored);
    /* dbox was killed. Nobody sees the report, but the audit also saves work from the slot. */
    if ((news & NEWS_STARTED) && !(news & NEWS_LEAVING) && !slot.is_guest &&
        container_remove(engine, slot.container, &ignored) >= 0) {
        audit_report(&container->view.audit, host, &slot, true);
        snapshot_end(container);
    }
    if ((news & NEWS_FINISHED) && keeps_spare)
        standby_replenish(container);
    slot_release(engine, host, &slot, &ignored);
    slots_sweep(engine, host, &ignored);
    vaults_tidy(host);
}

/* Call before a link or a port is opened, or the reaper would keep that open. */
int reaper_start(struct container *container, bool keeps_spare, struct err *err)
{
    int fds[2];
    pid_t pid = pipe_private(fds) < 0 ? -1 : fork();

    if (pid < 0)
        return fail_errno(err, "cannot start the process that cleans up after the run");
    close(fds[pid == 0]);
    if (pid > 0) {
        to_reaper = fds[1];
        return 0;
    }
    signals_ignore();
    process_detach();
    engine_disown_connection();
    container->engine->interrupted = NULL;
    reap(container, keeps_spare, await_news(container, keeps_spare, fds[0]));
    _exit(0);
}

void reaper_tell(enum news news)
{
    write_all(to_reaper, &(unsigned char){(unsigned char)news}, 1);
}

void reaper_leave(const struct slot *slot)
{
    if (!path_exists(slot->dir))
        warn("%s was deleted during the run, and with it its hooks", slot->dir);
    close(slot->lock);
    reaper_tell(NEWS_LEAVING);
    close(to_reaper);
}
