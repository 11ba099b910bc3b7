/*
 * A slot is written before its container exists and removed after it is gone, and stays locked
 * while a process looks after it. So an unlocked slot is all that a sweep needs to find leftovers.
 */
#include "engine/engine.h"
#include "state/state.h"

enum { SLOT_FORMAT = 1 };

static const struct member members[] = {MEMBER(struct slot, engine),
                                        MEMBER(struct slot, container),
                                        MEMBER(struct slot, sandbox),
                                        MEMBER(struct slot, inside),
                                        MEMBER_NAMED("guest", struct slot, is_guest),
                                        MEMBER_NAMED("egress", struct slot, has_sidecar),
                                        MEMBER_NAMED("keys", struct slot, has_keys),
                                        MEMBER(struct slot, volume),
                                        MEMBER(struct slot, kept),
                                        {0}};

const char *service_name(const struct tool *tool)
{
    return fmt("dbox-%s-%s", tool->name, tool->profile);
}

const char *slots_dir(const struct host *host, enum mode mode)
{
    return path_join(host->state, mode == MODE_SERVICE ? "services" : "runs");
}

/* Works out the names, and creates nothing. */
struct slot slot_named(const struct spec *spec, const char *token)
{
    struct slot slot = {.inside = SANDBOX, .lock = -1};
    bool is_service = spec->mode == MODE_SERVICE && !spec->is_companion;

    slot.id = fmt("%.50s-%.50s.%s", spec->tool.name, spec->tool.profile, token);
    slot.dir = path_join(slots_dir(&spec->host, is_service ? MODE_SERVICE : MODE_COMMAND), slot.id);
    slot.sandbox = path_join(slot.dir, "sandbox");
    slot.container = is_service ? service_name(&spec->tool) : fmt("dbox.%s", slot.id);
    slot.has_sidecar = spec_has_sidecar(spec);
    slot.has_keys = spec_hides_keys(spec);
    return slot;
}

/*
 * Names the slot of a command in a running container. Its files go below that container's, which
 * are mounted already.
 */
struct slot slot_within(const struct spec *spec, const struct slot *service)
{
    struct slot slot = slot_named(spec, random_hex());

    slot.is_guest = true;
    slot.has_sidecar = service->has_sidecar;
    slot.has_keys = service->has_keys;
    slot.container = service->container;
    slot.volume = service->volume;
    slot.sandbox = fmt("%s/runs/%s", service->sandbox, slot.id);
    slot.inside = fmt("%s/runs/%s", service->inside, slot.id);
    return slot;
}

/* The file that names the slot of a kept remote run, until this machine has seen it end. */
const char *kept_slot_note(const char *dir)
{
    return path_join(dir, "elsewhere");
}

/* The file that tells such a run's `d` that a SIGTERM is from --stop, and not from a shutdown. */
const char *kept_stop_note(const char *dir)
{
    return path_join(dir, "stopping");
}

/* True if its container runs on without this machine. Such a slot is no leftover when unlocked. */
bool slot_is_kept_remotely(const struct slot *slot)
{
    return slot->kept && path_exists(kept_slot_note(slot->kept));
}

/* Whether the lock is on `dir`. A sweep may have removed the folder while this process waited. */
bool slot_is_held(int lock, const char *dir)
{
    struct stat locked, named;

    return fstat(lock, &locked) == 0 && stat(dir, &named) == 0 && locked.st_ino == named.st_ino;
}

/* Creates and locks the folder. Retries if a sweep removes it before it is locked. */
static int make_locked(struct slot *slot, struct err *err)
{
    while (dir_make(slot->dir, 0700, err) == 0) {
        if ((slot->lock = file_lock(slot->dir, true)) < 0 && errno != ENOENT)
            return fail_errno(err, "cannot lock %s", slot->dir);
        if (slot->lock < 0)
            continue;
        if (slot_is_held(slot->lock, slot->dir))
            return 0;
        close(slot->lock);
    }
    return -1;
}

int slot_create(struct slot *slot, const char *engine, struct err *err)
{
    slot->engine = engine;
    if (make_locked(slot, err) == 0 &&
        record_save(slot, members, SLOT_FORMAT, path_join(slot->dir, "slot.json"), err) == 0 &&
        dir_make(slot->sandbox, 0755, err) == 0)
        return 0;
    tree_remove(slot->dir);
    return with_hint(err, "dbox stages each run there; free some space, fix its permissions, or "
                          "point XDG_STATE_HOME elsewhere");
}

/* Reads a slot without locking it. Its id and dir are set even if that fails. */
int slot_open(struct slot *slot, const char *dir, struct err *err)
{
    const char *path = path_join(dir, "slot.json");

    *slot = (struct slot){.id = path_name(dir), .dir = dir, .lock = -1};
    if (record_load(slot, members, SLOT_FORMAT, path, err) < 0) {
        if (err->kind != ERR_DAMAGED)
            return -1;
    } else if (slot->container && slot->sandbox && slot->inside && slot->engine) {
        return 0;
    }
    err_set(err, "%s is damaged", path);
    err->hint = "if it is a service's, stop that with `d -d`; otherwise remove its folder";
    return with_kind(err, ERR_DAMAGED);
}

/* The usual engine may have certificates of its own, as a context does, so it is not named. */
const char *slot_engine_choice(const struct slot *slot)
{
    struct endpoint usual;

    if (slot->volume || !starts_with(slot->engine, "tcp://") ||
        endpoint_find(&usual, NULL, &(struct err){0}) < 0)
        return slot->engine;
    return streq(usual.name, slot->engine) ? NULL : slot->engine;
}

/* Whether `dir` holds a slot that is damaged or of a later format, which must be left as it is. */
bool slot_is_unreadable(const char *dir, struct err *err)
{
    struct slot slot;

    return slot_open(&slot, dir, err) < 0 && err->kind != ERR_ABSENT;
}
