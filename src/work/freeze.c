/*
 * Has the engine pause a worktree's runs while dbox writes there. "Between turns" is only a tool's
 * word, and one that still ran could swap a folder for a symlink, and lead a write out of the
 * project. A fork does the pausing, so that the runs go on even if dbox is killed.
 */
#include "engine/engine.h"
#include "term/term.h"
#include "work/history.h"

#include <sys/socket.h>

/* Pauses or unpauses the container of the run in that slot. */
static int set_paused(const struct host *host, const char *slot_dir, bool is_paused,
                      struct err *err)
{
    struct engine engine;
    struct slot slot;

    if (slot_open(&slot, slot_dir, err) < 0 ||
        engine_connect(&engine, slot_engine_choice(&slot), host->state, err) < 0)
        return -1;
    return container_pause(&engine, slot.container, is_paused, err);
}

static void await_hangup(int fd)
{
    while (read(fd, &(char){0}, 1) < 0 && errno == EINTR)
        continue;
}

/* Tells `parent` of a failure, or sends it a zero, and keeps the runs paused until it hangs up. */
static void hold(const struct host *host, struct list slots, int parent)
{
    struct err err = {0};
    size_t paused = 0;

    process_detach();
    close_all_but(parent);
    signals_default();
    signal(SIGPIPE, SIG_IGN);
    engine_disown_connection();
    while (paused < slots.len && set_paused(host, slots.at[paused], true, &err) == 0)
        paused++;
    if (paused < slots.len)
        write_all(parent, err.message, strlen(err.message));
    else if (write_all(parent, "", 1) == 0)
        await_hangup(parent);
    while (paused > 0)
        set_paused(host, slots.at[--paused], false, &err);
}

/* Lasts until the vault is closed. A run on another machine cannot reach this disk. */
void worktree_freeze(const struct worktree *worktree)
{
    struct vault *vault = worktree->vault;
    struct list slots = {0};
    int ends[2];
    char failure[512] = "";

    FOR_EACH_RUN (run, vault->host)
        if (!run->engine && run_writes_to(run, vault->dir, worktree->workspace, worktree->root))
            list_add(&slots, run->slot);
    if (slots.len == 0 || vault->err.message)
        return;
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 ? -1 : fork();
    if (pid < 0) {
        vault_fail_errno(vault, "cannot pause the runs here");
        return;
    }
    if (pid == 0) {
        hold(vault->host, slots, ends[1]);
        _exit(0);
    }
    close(ends[1]);
    fcntl(vault->freezer = ends[0], F_SETFD, FD_CLOEXEC);
    if (read(ends[0], failure, sizeof(failure) - 1) <= 0 || *failure)
        vault_refuse(vault, fmt("cannot pause the runs here: %s", failure), (struct list){0},
                     "end them first; `d --ps` lists them");
}

/* Returns once the runs go on. */
void vault_thaw(struct vault *vault)
{
    if (!vault->freezer)
        return;
    shutdown(vault->freezer, SHUT_WR);
    await_hangup(vault->freezer);
    close(vault->freezer);
    vault->freezer = 0;
}
