/*
 * Watches git's config and hooks while a container runs. The host cannot see who wrote a file, so a
 * change is the user's only if the container could not have made it. One that the user's git may
 * have made is held back, and any other ends the run.
 */
#include "run/run.h"

enum answer { MOUNTS_HOLD, MOUNTS_FAIL, NO_CONTAINER };

/*
 * This is the only time that another spelling of a default guard is looked up in the container,
 * because such a look-up can confuse Docker Desktop's file sharing. A check that is killed or hangs
 * counts as failed, since the tool could cause that.
 */
static enum answer ask_container(struct engine *engine, const struct slot *slot,
                                 const struct audit *audit, const char *path)
{
    struct exec_request request = {.workdir = "/", .lists_mounts = true};
    struct err err = {0};
    struct link link;

    backup_add_checks(audit, path, &request.guards);
    if (link_exec(&link, engine, slot->container, LIST(SANDBOX "/dbox-inside", "run", "check"),
                  &err) < 0)
        return NO_CONTAINER;
    int status = bridge_ask(&link, &request, clock_ms() + engine->timeout_ms, NULL, NULL, &err);
    link_close(&link);
    if (status == 0)
        return MOUNTS_HOLD;
    return err.kind != ERR_REFUSED && signals_fatal() ? NO_CONTAINER : MOUNTS_FAIL;
}

/* Fails if the run may have changed them. */
static int compare(struct engine *engine, const struct host *host, const struct slot *slot,
                   struct audit *audit, struct err *err)
{
    struct differences changes = backups_compare(audit, host, slot);

    for (size_t i = 0; i < changes.paths.len; i++) {
        const char *path = changes.paths.at[i];
        enum answer answer =
            backup_is_exposed(slot, path) ? MOUNTS_FAIL : ask_container(engine, slot, audit, path);

        /* The end of the run kills a check that is under way. */
        if (answer == MOUNTS_FAIL && !backup_is_exposed(slot, path))
            answer = ask_container(engine, slot, audit, path);
        if (answer == MOUNTS_HOLD && backup_update(audit, slot, path, err) < 0)
            return -1;
        if (answer == MOUNTS_HOLD || (answer == NO_CONTAINER && !path_ignores_case(path)))
            continue;
        if (backup_withhold(audit, host, slot, path, &(struct err){0}) == 0)
            continue;
        list_add(&audit->breached, path);
        return fail(err, "%s", changes.reasons.at[i]);
    }
    return hazards_remove(audit, host, slot, false, err);
}

/* Takes the lock for comparing or restoring the backups. Returns -1 if there are none. */
int watch_lock(const struct slot *slot)
{
    return file_lock(path_join(slot->dir, "backups"), true);
}

/*
 * Stops the container if it may have changed git's files, restores them, and fails. The backups
 * are then removed, so that the user can make the change again. backups_report prints the details.
 */
int watch_enforce(struct engine *engine, const struct host *host, const struct slot *slot,
                  struct audit *audit, struct err *err)
{
    int lock = watch_lock(slot), result = lock < 0 ? 0 : compare(engine, host, slot, audit, err);

    if (result < 0) {
        struct engine hurried = engine_hurried(engine);
        bool is_stopped = container_stop(&hurried, slot->container, 0, &(struct err){0}) >= 0;

        backups_log(slot, err);
        backups_restore(audit, host, slot);
        if (is_stopped)
            tree_remove(path_join(slot->dir, "backups"));
        err_set(err, WATCH_STOPPED);
    }
    close(lock);
    return result;
}

/*
 * The same for a command and its companions. Unless `is_last`, it compares only if anything has
 * been written since the last call, which is cheap enough for each tick.
 */
int watch_container(struct container *container, bool is_last, struct err *err)
{
    uint64_t mark = arena_mark();

    review_pulse(&container->spec->host, &container->slot);
    for (struct container *each = container; each;
         each = each == container ? container->companions : each->next) {
        if (!is_last && !backups_may_differ(&each->view.audit, &each->slot))
            continue;
        if (watch_enforce(container->engine, &container->spec->host, &each->slot, &each->view.audit,
                          err) < 0)
            return -1;
        if (backups_have_log(&each->slot)) /* the reaper found it while dbox was stopped */
            return fail(err, WATCH_STOPPED);
    }
    arena_release(mark);
    return 0;
}
