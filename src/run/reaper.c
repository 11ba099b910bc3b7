/*
 * A fork that outlives the run and cleans up after it. It waits for a pipe to close, which happens
 * however dbox ends, SIGKILL included. dbox itself then need not wait for the engine to tidy up.
 */
#include "run/run.h"
#include "term/term.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    LATE_CREATE_TRIES = 30,
    LATE_CREATE_PAUSE_MS = 100,
    SHORT_RUN_MS = 50, /* one that ends by then is not slowed down by the start of a spare */
};

static int to_reaper = -1;

static void detach(void)
{
    signals_ignore();
    process_detach();
    engine_disown_connection();
}

/*
 * Starts the next spare while the tool still runs, unless the tool could swap what that mounts.
 * Another fork does it, so that the reaper stays free to clean up.
 */
static void start_spare_early(struct run *run, int news_fd)
{
    if (!standby_is_on(run) ||
        poll(&(struct pollfd){.fd = news_fd, .events = POLLIN}, 1, SHORT_RUN_MS) != 0 ||
        view_has_loose_source(&run->view) || fork() != 0)
        return;
    close(run->slot.lock);
    if (run->workspace.name)
        close(run->workspace.lock);
    standby_replenish(run);
    _exit(0);
}

static unsigned await_news(struct run *run, int fd)
{
    unsigned char byte;
    unsigned news = 0;

    for (ssize_t got; (got = read(fd, &byte, 1)) > 0 || (got < 0 && errno == EINTR);) {
        news |= got > 0 ? byte : 0;
        if (got > 0 && byte == NEWS_STARTED)
            start_spare_early(run, fd);
    }
    return news;
}

/* A create whose client has died or given up can still go through, a moment later. */
static void await_late_create(struct run *run)
{
    cJSON *info;
    struct err ignored;

    for (int tries = 0; tries < LATE_CREATE_TRIES; tries++, sleep_ms(LATE_CREATE_PAUSE_MS))
        if (container_inspect(&run->engine, run->slot.container, &info, &ignored) != 0)
            return;
}

static _Noreturn void reap(struct run *run, int news_fd)
{
    struct slot slot = run->slot;
    struct err ignored;

    detach();
    run->engine.interrupted = NULL;
    unsigned news = await_news(run, news_fd);
    if (slot_lasts(&slot))
        _exit(0);
    if (!(news & NEWS_CREATED) && !slot.in_service)
        await_late_create(run);
    /* Podman keeps a container for as long as another has its network. */
    if (run->companions)
        slots_sweep(&run->engine, &run->spec->host, &ignored);
    /* dbox was killed. Nobody hears the report, but the run's work must not go with the slot. */
    if ((news & NEWS_STARTED) && !(news & NEWS_LEAVING) && !slot.in_service &&
        container_remove(&run->engine, slot.container, &ignored) >= 0) {
        audit_report(&run->view.audit, &run->spec->host, &slot, true);
        record_end(run);
    }
    if ((news & NEWS_FINISHED) && standby_is_on(run))
        standby_replenish(run);
    slot_release(&run->engine, &run->spec->host, &slot, &ignored);
    slots_sweep(&run->engine, &run->spec->host, &ignored);
    vaults_tidy(&run->spec->host, false);
    _exit(0);
}

/* Call before a link is opened, or the reaper would keep that open. */
int reaper_start(struct run *run, struct err *err)
{
    int fds[2];

    pid_t pid = pipe_private(fds) < 0 ? -1 : fork();
    if (pid < 0)
        return fail_errno(err, "cannot start the process that cleans up after the run");
    if (pid == 0) {
        close(fds[1]);
        reap(run, fds[0]);
    }
    close(fds[0]);
    to_reaper = fds[1];
    return 0;
}

void reaper_tell(enum news news)
{
    write_all(to_reaper, &(unsigned char){(unsigned char)news}, 1);
}

static void on_start(void *user, unsigned flags)
{
    const struct run *run = user;

    reaper_tell(NEWS_STARTED);
    if (run->is_revived && (flags & STARTED_GAP))
        warn("earlier output is gone: a kept run keeps its last 256 MB, if the disk has room");
    if (run->is_revived && !(flags & STARTED_OVER))
        keeping_note_start();
}

static void on_prepared(void *user)
{
    const struct run *run = user;

    if (run->workspace.name)
        workspace_note_prepared(&run->workspace);
    if (!run->is_revived)
        keeping_note_start();
}

static int check_guards(void *user, struct err *err)
{
    struct run *run = user;

    if (run->slot.in_service) /* which has a watcher of its own */
        return 0;
    if (watch_run(run, false, err) < 0)
        return -1;
    copies_refresh(&run->view.audit, &run->slot);
    return 0;
}

struct overseer reaper_overseer(struct run *run)
{
    return (struct overseer){on_start, on_prepared, check_guards, run,
                             run->lasting ? lasting_stop_note(run->lasting) : NULL};
}

void reaper_leave(const struct slot *slot)
{
    if (!path_exists(slot->dir))
        warn("%s was deleted during the run, and with it its hooks", slot->dir);
    close(slot->lock);
    reaper_tell(NEWS_LEAVING);
    close(to_reaper);
}
