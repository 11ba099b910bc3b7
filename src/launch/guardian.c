/*
 * A fork that outlives the run and cleans up after it. It waits for a pipe to close, which happens
 * however dbox ends, SIGKILL included. dbox itself then need not wait for the engine to tidy up.
 */
#include "launch/launch.h"
#include "term/term.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { LATE_CREATE_TRIES = 30, LATE_CREATE_PAUSE_MS = 100 };

static void detach(void)
{
    int nothing = open("/dev/null", O_RDWR);

    for (int number = 1; number < NSIG; number++)
        if (signal_name(number))
            signal(number, SIG_IGN);
    setsid();
    for (int fd = 0; fd < 3; fd++)
        dup2(nothing, fd);
}

static unsigned await_news(int fd)
{
    unsigned char byte;
    unsigned news = 0;

    for (ssize_t got; (got = read(fd, &byte, 1)) > 0 || (got < 0 && errno == EINTR);)
        news |= got > 0 ? byte : 0;
    return news;
}

/* A create whose client has died or given up can still go through, a moment later. */
static void await_late_create(struct launch *launch)
{
    cJSON *info;
    struct err ignored;

    for (int tries = 0; tries < LATE_CREATE_TRIES; tries++, sleep_ms(LATE_CREATE_PAUSE_MS))
        if (container_inspect(&launch->engine, launch->slot.container, &info, &ignored) != 0)
            return;
}

static _Noreturn void guard(struct launch *launch, int news_fd)
{
    int terminal = launch->spec->tty ? dup(STDIN_FILENO) : -1;
    struct slot slot = launch->slot;
    struct err ignored;

    detach();
    engine_disown_connection();
    launch->engine.interrupted = NULL;
    unsigned news = await_news(news_fd);
    if (terminal >= 0) {
        if (!(news & NEWS_LEAVING))
            tty_restore_for(terminal);
        close(terminal);
    }
    slot_forget_plan(&slot);
    if (!(news & NEWS_CREATED) && !slot.is_guest)
        await_late_create(launch);
    if (news & NEWS_WANTS_SPARE)
        standby_replenish(launch);
    slot_release(&launch->engine, &slot, news & NEWS_ENDED, &ignored);
    slots_sweep(&launch->engine, &launch->spec->host, &ignored);
    _exit(0);
}

/* Returns the descriptor to tell it things on. From here on, launch->slot is its to release. */
int guardian_start(struct launch *launch, struct err *err)
{
    int fds[2];

    tty_remember();
    pid_t pid = pipe_private(fds) < 0 ? -1 : fork();
    if (pid < 0)
        return fail_errno(err, "cannot start the process that cleans up after the run");
    if (pid == 0) {
        close(fds[1]);
        guard(launch, fds[0]);
    }
    close(fds[0]);
    return fds[1];
}

void guardian_tell(int guardian, enum news news)
{
    unsigned char byte = (unsigned char)news;

    write_all(guardian, &byte, 1);
}

void guardian_leave(int guardian, struct slot *slot)
{
    if (!path_exists(slot->dir))
        warn("%s was deleted during the run, and with it its hooks", slot->dir);
    slot_forget_plan(slot);
    close(slot->lock);
    guardian_tell(guardian, NEWS_LEAVING);
    close(guardian);
}
