/*
 * No `d` stays with a service, so a process of its own watches the service's guards. It lives as
 * long as the slot does. After a reboot, the next `d -u` or command in the service starts another.
 */
#include "run/run.h"

enum { TICK_MS = 100, INSPECT_MS = 3000 };

static bool is_running(struct engine *engine, const struct slot *slot)
{
    cJSON *info;

    return container_inspect(engine, slot->container, &info, &(struct err){0}) > 0 &&
           cJSON_IsTrue(json_at(info, "State/Running"));
}

static void accept_all(const struct audit *audit, const struct host *host, const struct slot *slot)
{
    int lock = watch_lock(slot);

    FOR_EACH_TEXT (path, backups_compare(audit, host, slot).paths)
        backup_update(audit, slot, path, &(struct err){0});
    hazards_accept(audit, slot, &(struct err){0});
    close(lock);
}

/* While the service or its engine is stopped, every change is the user's. */
static void watch(struct engine *engine, const struct host *host, const struct slot *slot,
                  struct audit *audit)
{
    const char *backups = path_join(slot->dir, "backups");
    int64_t inspected_ms = clock_ms();
    bool was_running = true;

    for (; path_exists(backups); sleep_ms(TICK_MS)) {
        uint64_t mark = arena_mark();
        bool is_due = clock_ms() - inspected_ms > INSPECT_MS;
        /* Asked before the files are looked at, so that the service's last write is not missed. */
        bool runs = is_due ? is_running(engine, slot) : was_running;

        if (runs && is_due)
            review_pulse(host, slot);
        if (backups_may_differ(audit, slot)) {
            if (!was_running && !is_running(engine, slot))
                accept_all(audit, host, slot);
            else if (watch_enforce(engine, host, slot, audit, &(struct err){0}) < 0)
                return;
        }
        was_running = runs;
        inspected_ms = is_due ? clock_ms() : inspected_ms;
        arena_release(mark);
    }
}

/* Starts the watcher of the service in `slot`, unless it has one or needs none. */
int watcher_ensure(struct engine *engine, const struct host *host, const struct slot *slot,
                   struct err *err)
{
    struct audit audit;

    if (!audit_load(&audit, slot) || (audit.backed.len == 0 && !audit.root))
        return 0;
    int lock = file_lock(path_join(slot->dir, "audit.json"), false);
    if (lock < 0)
        return 0;
    pid_t pid = fork();
    if (pid == 0) {
        process_detach();
        signals_default();
        engine_disown_connection();
        engine->interrupted = NULL;
        close_all_but(lock);
        (void)!chdir("/");
        watch(engine, host, slot, &audit);
        _exit(0);
    }
    close(lock);
    return pid < 0 ? fail_errno(err, "cannot start the process that watches the guards") : 0;
}

/* Checks at the end of a command in the service, without waiting for the watcher's next tick. */
int watcher_check_now(struct engine *engine, const struct host *host, const struct slot *slot,
                      struct err *err)
{
    struct audit audit;

    if (audit_load(&audit, slot))
        watch_enforce(engine, host, slot, &audit, &(struct err){0});
    return backups_report(slot) ? fail(err, WATCH_STOPPED) : 0;
}

/*
 * Call before a service is removed. If it has no watcher, as after a reboot, its backups may be
 * days old. One that runs can still be asked about its mounts. For one that does not, the changes
 * are far more likely the user's, and so are only named.
 */
void watcher_catch_up(struct engine *engine, const struct host *host, const struct slot *slot)
{
    struct audit audit;

    if (!audit_load(&audit, slot) || file_is_locked(path_join(slot->dir, "audit.json")))
        return;
    if (is_running(engine, slot)) {
        watch_enforce(engine, host, slot, &audit, &(struct err){0});
        return;
    }
    FOR_EACH_TEXT (reason, backups_compare(&audit, host, slot).reasons)
        report_warning(&(struct err){
            .message = reason, .hint = "unless that was you, read it before you run git here"});
    tree_remove(path_join(slot->dir, "backups"));
}
