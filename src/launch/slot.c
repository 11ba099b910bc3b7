/*
 * A slot is written before its container exists and removed after it is gone, and stays locked
 * while a process looks after it. So an unlocked slot is all that a sweep needs to find leftovers.
 */
#include "launch/launch.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SLOT_FORMAT = 1 };

const char *slots_dir(const struct host *host, enum mode mode)
{
    return path_join(host->state, mode == MODE_SERVICE ? "services" : "runs");
}

/* Only names it. */
struct slot slot_named(const struct spec *spec, const char *token)
{
    struct slot slot = {.inside = SANDBOX, .lock = -1};

    slot.id = fmt("%.50s-%.50s.%s", spec->tool.name, spec->tool.profile, token);
    slot.dir = path_join(slots_dir(&spec->host, spec->mode), slot.id);
    slot.sandbox = path_join(slot.dir, "sandbox");
    slot.container =
        spec->mode == MODE_SERVICE ? service_name(&spec->tool) : fmt("dbox.%s", slot.id);
    slot.has_egress = streq(spec_text(spec, S_NETWORK), "restricted");
    return slot;
}

/* Not if the folder was removed before the lock came, and perhaps made anew. */
static bool still_locks(int lock, const char *dir)
{
    struct stat locked, named;

    return fstat(lock, &locked) == 0 && stat(dir, &named) == 0 && locked.st_ino == named.st_ino;
}

/* Until it is locked, a sweep may take the new folder for a leftover. */
static int make_locked(struct slot *slot, struct err *err)
{
    while (dir_make(slot->dir, 0700, err) == 0) {
        if ((slot->lock = file_lock(slot->dir, true)) < 0 && errno != ENOENT)
            return fail_errno(err, "cannot lock %s", slot->dir);
        if (slot->lock < 0)
            continue;
        if (still_locks(slot->lock, slot->dir))
            return 0;
        close(slot->lock);
    }
    return -1;
}

int slot_create(struct slot *slot, const struct engine *engine, struct err *err)
{
    cJSON *about = cJSON_CreateObject();

    json_set_integer(about, "format", SLOT_FORMAT);
    json_set_text(about, "engine", engine->endpoint.name);
    json_set_text(about, "container", slot->container);
    json_set_text(about, "sandbox", slot->sandbox);
    json_set_text(about, "inside", slot->inside);
    cJSON_AddBoolToObject(about, "guest", slot->is_guest);
    cJSON_AddBoolToObject(about, "egress", slot->has_egress);
    if (make_locked(slot, err) == 0 &&
        file_write(path_join(slot->dir, "slot.json"), cJSON_Print(about), 0600, err) == 0 &&
        dir_make(slot->sandbox, 0755, err) == 0)
        return 0;
    tree_remove(slot->dir);
    return with_hint(err, "dbox stages each run there; free some space, fix its permissions, or "
                          "point XDG_STATE_HOME elsewhere");
}

/* Reads a slot without locking it. */
int slot_open(struct slot *slot, const char *dir)
{
    cJSON *about = cJSON_Parse(file_peek(path_join(dir, "slot.json")));

    *slot = (struct slot){.id = path_name(dir),
                          .dir = dir,
                          .container = json_text(about, "container"),
                          .sandbox = json_text(about, "sandbox"),
                          .inside = json_text(about, "inside"),
                          .is_guest = cJSON_IsTrue(json_at(about, "guest")),
                          .has_egress = cJSON_IsTrue(json_at(about, "egress")),
                          .engine = json_text(about, "engine"),
                          .lock = -1};
    return about ? 0 : -1;
}

/* The plan holds the secrets, and its going tells the entrypoint that the host has all output. */
void slot_forget_plan(const struct slot *slot)
{
    unlink(path_join(slot->sandbox, "plan"));
}

/* Returns whether the slot's container exists. A service's name may since have gone to another. */
static int find_own_container(struct engine *engine, const struct slot *slot, struct err *err)
{
    cJSON *info;
    int found = container_inspect(engine, slot->container, &info, err);

    return found <= 0 ? found
                      : streq(path_name(json_text(info, "Config/Labels/dbox.stage")), slot->id);
}

/* Ends what runs for the slot and removes it. On failure it stays, for a later sweep. */
int slot_release(struct engine *engine, struct slot *slot, bool run_ended, struct err *err)
{
    struct err ignored;

    slot_forget_plan(slot);
    if (slot->is_guest) {
        if (!run_ended && relay_signal(engine, slot, "KILL", &ignored) < 0 &&
            engine_ping(engine, err) < 0)
            return -1;
        if (streq(path_name(slot->sandbox), slot->id))
            tree_remove(slot->sandbox);
    } else {
        int found = find_own_container(engine, slot, err);
        if (found < 0 || (found && container_remove(engine, slot->container, err) < 0) ||
            (slot->has_egress && egress_remove(engine, slot, err) < 0))
            return -1;
    }
    tree_remove(slot->dir);
    return 0;
}

static int confirm_gone(const char *dir, struct err *err)
{
    if (rmdir(dir) == 0 || errno == ENOENT)
        return 1;
    err_set_errno(err, "cannot remove %s", dir);
    return with_hint(err, "fix its permissions, or remove it yourself");
}

/* With the lock in hand. Returns 1 if the slot went, 0 if it is to stay, or -1. */
static int sweep_slot(struct engine *engine, const char *dir, enum mode mode, struct err *err)
{
    struct spare spare;
    struct slot slot;

    if (slot_open(&slot, dir) < 0) {
        tree_remove(dir);
        return path_exists(dir) ? 0 : 1;
    }
    if (!streq(slot.engine, engine->endpoint.name)) {
        if (mode == MODE_COMMAND)
            slot_forget_plan(&slot);
        return 0;
    }
    bool is_wanted = mode == MODE_SERVICE || (spare_read(dir, &spare) && spare.seconds_left > 0);
    int found = is_wanted ? find_own_container(engine, &slot, err) : 0;
    if (found != 0)
        return found < 0 ? -1 : 0;
    return slot_release(engine, &slot, false, err) < 0 ? -1 : confirm_gone(dir, err);
}

/* Releases the slots that nobody looks after. Returns their number, or -1 if any would not go. */
int slots_sweep(struct engine *engine, const struct host *host, struct err *err)
{
    int swept = 0;

    for (enum mode mode = MODE_COMMAND; mode <= MODE_SERVICE; mode++) {
        FOR_EACH_TEXT (name, dir_names(slots_dir(host, mode))) {
            const char *dir = path_join(slots_dir(host, mode), name);
            int lock = file_lock(dir, false);

            if (lock < 0)
                continue;
            int went = still_locks(lock, dir) ? sweep_slot(engine, dir, mode, err) : 0;
            swept = swept < 0 || went < 0 ? -1 : swept + went;
            close(lock);
        }
    }
    return swept;
}
