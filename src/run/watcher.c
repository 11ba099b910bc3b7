/*
 * No `d` stays with a service, so a process of its own watches the service's guards. It lives as
 * long as the slot does. After a reboot, the next `d -u` or command in the service starts another.
 */
#include "run/run.h"
#include "term/term.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { TICK_MS = 100, INSPECT_MS = 3000 };

static const char *log_of(const struct slot *slot)
{
    return path_join(slot->dir, "watcher.log");
}

/* Takes the lock for comparing or restoring the backups. Returns -1 once they are gone. */
static int lock_backups(const struct slot *slot)
{
    return file_lock(path_join(slot->dir, "backups"), true);
}

static bool is_running(struct engine *engine, const struct slot *slot)
{
    cJSON *info;

    return container_inspect(engine, slot->container, &info, &(struct err){0}) > 0 &&
           cJSON_IsTrue(json_at(info, "State/Running"));
}

/*
 * Stops the service if it may have changed git's files, and restores them. The backups are then
 * removed, so that the user can make the change again.
 */
static int check(struct engine *engine, const struct host *host, const struct slot *slot,
                 struct audit *audit, struct err *err)
{
    int lock = lock_backups(slot), result = watch_compare(engine, slot, audit, err);

    if (result < 0) {
        err->hint = "the service was stopped: no mount kept it from making that change";
        container_stop(engine, slot->container, 0, &(struct err){0});
        backups_restore(audit, host, slot);
        tree_remove(path_join(slot->dir, "backups"));
    }
    close(lock);
    return result;
}

static void accept_all(const struct audit *audit, const struct slot *slot)
{
    int lock = lock_backups(slot);

    FOR_EACH_TEXT (path, backups_compare(audit, slot).paths)
        backup_update(audit, slot, path, &(struct err){0});
    close(lock);
}

/* While the service or its engine is stopped, every change is the user's. */
static int watch(struct engine *engine, const struct host *host, const struct slot *slot,
                 struct audit *audit, struct err *err)
{
    const char *backups = path_join(slot->dir, "backups");
    int64_t inspected_ms = clock_ms();
    bool was_running = true;

    for (; path_exists(backups); sleep_ms(TICK_MS)) {
        uint64_t mark = arena_mark();
        bool is_due = clock_ms() - inspected_ms > INSPECT_MS;
        /* Asked before the files are looked at, so that the service's last write is not missed. */
        bool runs = is_due ? is_running(engine, slot) : was_running;

        if (backups_may_differ(audit)) {
            if (!was_running && !is_running(engine, slot))
                accept_all(audit, slot);
            else if (check(engine, host, slot, audit, err) < 0)
                return -1;
        }
        was_running = runs;
        inspected_ms = is_due ? clock_ms() : inspected_ms;
        arena_release(mark);
    }
    return 0;
}

static _Noreturn void become_watcher(struct engine *engine, const struct host *host,
                                     const struct slot *slot, struct audit *audit, int lock)
{
    struct err err;

    process_detach();
    signals_default();
    engine_disown_connection();
    engine->interrupted = NULL;
    close_all_but(lock);
    dup2(open(log_of(slot), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDERR_FILENO);
    (void)!chdir("/");
    if (watch(engine, host, slot, audit, &err) < 0)
        report_warning(&err);
    _exit(0);
}

/* Starts the watcher of the service in `slot`, unless it has one or needs none. */
int watcher_ensure(struct engine *engine, const struct host *host, const struct slot *slot,
                   struct err *err)
{
    struct audit audit;

    if (!audit_load(&audit, slot) || audit.backed.len == 0)
        return 0;
    int lock = file_lock(path_join(slot->dir, "audit.json"), false);
    if (lock < 0)
        return 0;
    pid_t pid = fork();
    if (pid == 0)
        become_watcher(engine, host, slot, &audit, lock);
    close(lock);
    return pid < 0 ? fail_errno(err, "cannot start the process that watches the guards") : 0;
}

/* Prints the log of a watcher that has stopped its service. Returns whether there was one. */
static bool replay_log(const struct slot *slot)
{
    const char *text = file_peek(log_of(slot));

    if (!text || !*text)
        return false;
    close(file_lock(path_join(slot->dir, "audit.json"), true)); /* until it has written all */
    fprintf(stderr, "%s\n", file_peek(log_of(slot)));
    unlink(log_of(slot));
    return true;
}

/* Checks at the end of a command in the service, without waiting for the watcher's next tick. */
int watcher_check_now(struct engine *engine, const struct host *host, const struct slot *slot,
                      struct err *err)
{
    struct audit audit;

    if (audit_load(&audit, slot) && check(engine, host, slot, &audit, err) < 0)
        return -1;
    return replay_log(slot) ? fail(err, "the service was stopped during the command") : 0;
}

/* Blocks the watcher until dbox exits, and prints its log. Call when the service has ended. */
void watcher_dismiss(const struct slot *slot)
{
    lock_backups(slot);
    replay_log(slot);
}
