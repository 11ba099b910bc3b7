/*
 * Watches git's config and hooks while a container runs. The host cannot see who wrote a file, so a
 * change is the user's only if the container could not have made it.
 */
#include "run/run.h"
#include "term/term.h"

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

/* Fails if the run may have changed them. The caller ends the container, and then restores them. */
int watch_compare(struct engine *engine, const struct slot *slot, struct audit *audit,
                  struct err *err)
{
    struct differences changes = backups_compare(audit, slot);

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
        list_add(&audit->breached, path);
        err_set(err, "%s", text_printable(changes.reasons.at[i]));
        return with_hint(err, "the run was ended: no mount kept it from making that change");
    }
    return 0;
}

/*
 * The same for a command and its companions. Unless `is_last`, only if anything has been written
 * since the last call, which is cheap enough for each tick.
 */
int watch_container(struct container *container, bool is_last, struct err *err)
{
    uint64_t mark = arena_mark();

    for (struct container *each = container; each;
         each = each == container ? container->companions : each->next)
        if ((is_last || backups_may_differ(&each->view.audit)) &&
            watch_compare(container->engine, &each->slot, &each->view.audit, err) < 0)
            return -1;
    arena_release(mark);
    if (!is_last)
        copies_refresh(&container->view.audit, &container->slot);
    return 0;
}
