/* Spares: containers that are started ahead of a run, and wait for its request. */
#include "run/run.h"

enum { SPARE_LIMIT = 8 };

static void digest_inode(struct digest *digest, const char *path, bool with_time)
{
    struct stat info = {0};

    if (path)
        stat(path, &info);
    digest_bytes(digest, &info.st_dev, sizeof(info.st_dev));
    digest_bytes(digest, &info.st_ino, sizeof(info.st_ino));
    if (with_time)
        digest_text(digest, fmt("%jd", (intmax_t)info.st_mtime));
}

/* All that a started container has fixed. A mount holds on to an inode, whatever takes its name. */
static const char *fingerprint(const struct container *container)
{
    struct container unplaced = *container;
    struct digest digest = digest_new();
    const char *inside;

    unplaced.slot = slot_named(container->spec, "spare");
    inside_find(&container->spec->host, container->engine, &inside, &(struct err){0});
    digest_inode(&digest, inside, true);
    digest_text(&digest, container->engine->name);
    digest_text(&digest, cJSON_PrintUnformatted(request_build(&unplaced, true)));
    digest_text(&digest, digest_of(container->reach));
    digest_text(&digest, masks_digest(&container->view));
    if (unplaced.slot.has_sidecar)
        digest_text(&digest, cJSON_PrintUnformatted(request_sidecar(&unplaced)));
    if (unplaced.slot.has_keys && spec_text(container->spec, S_CA_CERTS))
        digest_text(&digest, file_peek(spec_text(container->spec, S_CA_CERTS)));
    for (size_t i = 0; i < container->view.mounts.len; i++)
        digest_inode(&digest, container->view.mounts.at[i].source, false);
    return digest_short(digest);
}

/* A spare on another machine would miss what is staged for the run that claims it. */
bool standby_is_on(const struct container *container)
{
    return !container->slot.is_guest && !container->engine->is_remote &&
           spec_number(container->spec, S_STANDBY) > 0;
}

/* Sets container->slot if a spare fits. */
bool standby_claim(struct container *container)
{
    const char *runs = slots_dir(&container->spec->host, MODE_COMMAND),
               *wanted = fingerprint(container);
    struct spare spare;

    FOR_EACH_TEXT (name, dir_names(runs))
        if (spare_read(path_join(runs, name), &spare) && streq(spare.fingerprint, wanted) &&
            spare.seconds_left > 0 && spare_claim(spare.dir, &container->slot) == 0)
            return true;
    return false;
}

/*
 * Returns whether the `wanted` spare is needed. One that has waited through a long run is replaced,
 * so that `standby` counts from the run's end. At the limit, the next to expire is let go.
 */
static bool make_room(const char *runs, const struct spare *wanted)
{
    int64_t least_seconds = wanted->seconds_left - wanted->seconds_left / 20 - 2;
    struct spare spare, soonest = {0};
    int count = 0;

    FOR_EACH_TEXT (name, dir_names(runs)) {
        if (!spare_read(path_join(runs, name), &spare) || spare.seconds_left <= 0)
            continue;
        if (streq(spare.fingerprint, wanted->fingerprint))
            return spare.seconds_left < least_seconds && spare_withdraw(spare.dir);
        if (count++ == 0 || spare.seconds_left < soonest.seconds_left)
            soonest = spare;
    }
    if (count >= SPARE_LIMIT)
        spare_withdraw(soonest.dir);
    return true;
}

static int offer(struct container *container, const char *wanted, struct err *err)
{
    const struct spec *spec = container->spec;
    const char *runs = slots_dir(&spec->host, MODE_COMMAND);
    int lock = file_lock(runs, true), result = -1;

    if (lock < 0)
        return -1;
    container->slot = slot_named(spec, random_hex());
    struct spare spare = {.dir = container->slot.dir,
                          .fingerprint = wanted,
                          .word = tool_word(&spec->tool),
                          .cwd = spec->host.cwd,
                          .seconds_left = (int64_t)spec_number(spec, S_STANDBY)};
    if (make_room(runs, &spare) && container_make_slot(container, NULL, err) == 0)
        result = spare_offer(&spare, err);
    close(lock);
    return result;
}

/* Runs in the reaper, where there is nobody to tell: a failure only means a cold start. */
void standby_replenish(struct container *container)
{
    const char *wanted = fingerprint(container);
    struct err err;

    /* The run may have moved things, and a spare must not create or mount what it has planted. */
    FOR_EACH_MOUNT (mount, container->view.mounts)
        if (mount->source && mount->kind != V_PLAIN &&
            (!path_exists(mount->source) || !streq(path_real(mount->source), mount->source)))
            return;
    if (offer(container, wanted, &err) < 0)
        return;
    if (container_make(container, true, &err) < 0 ||
        container_start(container->engine, container->slot.container, &err) < 0 ||
        !streq(fingerprint(container), wanted))
        slot_release(container->engine, &container->spec->host, &container->slot, &err);
    close(container->slot.lock);
}
