/* Spares: containers that are started ahead of a run, and wait for its errand. */
#include "run/run.h"

#include <sys/stat.h>
#include <unistd.h>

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
static const char *fingerprint(const struct run *run)
{
    struct run unplaced = *run;
    struct digest digest = digest_new();
    const char *inside;

    unplaced.slot = slot_named(run->spec, "spare");
    inside_find(&run->spec->host, &run->engine, &inside, &(struct err){0});
    digest_inode(&digest, inside, true);
    digest_text(&digest, run->engine.name);
    digest_text(&digest, cJSON_PrintUnformatted(request_build(&unplaced, true)));
    digest_text(&digest, digest_of(spec_keys(run->spec, S_ALLOW_HOSTS)));
    if (unplaced.slot.has_egress)
        digest_text(&digest, cJSON_PrintUnformatted(request_sidecar(&unplaced)));
    if (unplaced.slot.has_keys && spec_text(run->spec, S_CA_CERTS))
        digest_text(&digest, file_peek(spec_text(run->spec, S_CA_CERTS)));
    for (size_t i = 0; i < run->view.mounts.len; i++)
        digest_inode(&digest, run->view.mounts.at[i].source, false);
    return digest_short(digest);
}

/* A spare on another machine would miss what is staged for the run that claims it. */
bool standby_is_on(const struct run *run)
{
    return !run->slot.in_service && !run->engine.is_remote && spec_number(run->spec, S_STANDBY) > 0;
}

/* Sets run->slot if a spare fits. */
bool standby_claim(struct run *run)
{
    const char *runs = slots_dir(&run->spec->host, MODE_COMMAND), *wanted = fingerprint(run);
    struct spare spare;

    FOR_EACH_TEXT (name, dir_names(runs))
        if (spare_read(path_join(runs, name), &spare) && streq(spare.fingerprint, wanted) &&
            spare.seconds_left > 0 && spare_claim(spare.dir, &run->slot) == 0)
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

static int offer(struct run *run, const char *wanted, struct err *err)
{
    const struct spec *spec = run->spec;
    const char *runs = slots_dir(&spec->host, MODE_COMMAND);
    int lock = file_lock(runs, true), result = -1;

    if (lock < 0)
        return -1;
    run->slot = slot_named(spec, random_hex());
    struct spare spare = {.dir = run->slot.dir,
                          .fingerprint = wanted,
                          .word = tool_word(&spec->tool),
                          .cwd = spec->host.cwd,
                          .seconds_left = (int64_t)spec_number(spec, S_STANDBY)};
    if (make_room(runs, &spare) && run_make_slot(run, err) == 0)
        result = spare_offer(&spare, err);
    close(lock);
    return result;
}

/* Runs in the reaper, where there is nobody to tell: a failure only means a cold start. */
void standby_replenish(struct run *run)
{
    const struct mounts *mounts = &run->view.mounts;
    const char *wanted = fingerprint(run);
    struct err err;

    /* The run may have moved things, and a spare must not create or mount what it has planted. */
    for (size_t i = 0; i < mounts->len; i++) {
        const char *source = mounts->at[i].source;
        if (source && mounts->at[i].kind != V_PLAIN &&
            (!path_exists(source) || !streq(path_real(source), source)))
            return;
    }
    if (offer(run, wanted, &err) < 0)
        return;
    if (run_create(run, true, &err) < 0 ||
        container_start(&run->engine, run->slot.container, &err) < 0 ||
        !streq(fingerprint(run), wanted))
        slot_release(&run->engine, &run->spec->host, &run->slot, &err);
    close(run->slot.lock);
}
