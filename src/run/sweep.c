/*
 * Removes slots with their containers. A slot is created before its container and removed after it,
 * and is locked while a process uses it. So a slot that is not locked was left behind.
 */
#include "run/run.h"

/* Returns whether the slot's container exists. A service's name may since have gone to another. */
static int find_own_container(struct engine *engine, const struct slot *slot, struct err *err)
{
    cJSON *info;
    int found = container_inspect(engine, slot->container, &info, err);

    return found <= 0 ? found
                      : streq(path_name(json_text(info, "Config/Labels/dbox.stage")), slot->id);
}

/* Ends what runs for the slot and removes it. On failure it stays, for a later sweep. */
int slot_release(struct engine *engine, const struct host *host, const struct slot *slot,
                 struct err *err)
{
    if (slot->is_guest) {
        if (streq(path_name(slot->sandbox), slot->id))
            tree_remove(slot->sandbox);
    } else {
        int found = find_own_container(engine, slot, err);
        if (found < 0 || (found && container_remove(engine, slot->container, err) < 0) ||
            (slot->has_sidecar && sidecar_remove(engine, slot, err) < 0))
            return -1;
    }
    /* A copy that stays is removed by the profile's next run there. */
    sync_collect(engine, host, slot, NULL, true, &(struct err){0});
    tree_remove(slot->dir);
    return 0;
}

/* Call with the slot locked. Returns 1 if it was removed, 0 if it is to stay, or -1. */
static int sweep_slot(struct engine *engine, const struct host *host, const char *dir,
                      enum mode mode, struct err *err)
{
    struct spare spare;
    struct slot slot;

    if (slot_open(&slot, dir, err) < 0) {
        if (err->kind != ERR_ABSENT)
            return -1;
        tree_remove(dir);
        return path_exists(dir) ? 0 : 1;
    }
    if (!streq(slot.engine, engine->name) || slot_is_kept_remotely(&slot))
        return 0;
    bool is_wanted = mode == MODE_SERVICE || (spare_read(dir, &spare) && spare.seconds_left > 0);
    int found = is_wanted ? find_own_container(engine, &slot, err) : 0;
    if (found != 0)
        return found < 0 ? -1 : 0;
    if (slot_release(engine, host, &slot, err) < 0)
        return -1;
    if (rmdir(dir) == 0 || errno == ENOENT)
        return 1;
    err_set_errno(err, "cannot remove %s", dir);
    return with_hint(err, "fix its permissions, or remove it yourself");
}

/* Releases the slots that nobody looks after. Returns their number, or -1 if any would not go. */
int slots_sweep(struct engine *engine, const struct host *host, struct err *err)
{
    int swept = 0;

    for (enum mode mode = MODE_COMMAND; mode <= MODE_SERVICE; mode++) {
        FOR_EACH_TEXT (name, dir_names(slots_dir(host, mode))) {
            const char *dir = path_join(slots_dir(host, mode), name);
            int lock = file_lock(dir, false);
            struct err failure;

            if (lock < 0)
                continue;
            int went = slot_is_held(lock, dir) ? sweep_slot(engine, host, dir, mode, &failure) : 0;
            if (went < 0)
                *err = failure;
            swept = swept < 0 || went < 0 ? -1 : swept + went;
            close(lock);
        }
    }
    return swept;
}
