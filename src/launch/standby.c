/*
 * Spares: containers that are started but have run nothing. A spare's slot holds a note, and
 * unlinking that note claims it, which only one process can do. Its lock is held while it starts.
 */
#include "launch/launch.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { SPARE_LIMIT = 8 };

static const char *note_path(const char *slot_dir)
{
    return path_join(slot_dir, "spare.json");
}

bool spare_read(const char *dir, struct spare *spare)
{
    cJSON *note = cJSON_Parse(file_peek(note_path(dir)));

    *spare = (struct spare){.dir = dir,
                            .fingerprint = json_text(note, "fingerprint"),
                            .word = json_text(note, "tool"),
                            .cwd = json_text(note, "cwd"),
                            .seconds_left = (int64_t)json_number(note, "until") - time(NULL)};
    return note != NULL;
}

/* All that a started container has fixed. A mount holds on to an inode, whatever takes its name. */
static const char *fingerprint(const struct launch *launch)
{
    struct launch unplaced = *launch;
    struct digest digest = digest_new();

    unplaced.slot = slot_named(launch->spec, "spare");
    digest_text(&digest, DBOX_VERSION);
    digest_text(&digest, file_peek(path_join(launch->spec->host.share, "exec.sh")));
    digest_text(&digest, launch->engine.endpoint.name);
    digest_text(&digest, cJSON_PrintUnformatted(request_build(&unplaced, true)));
    digest_text(&digest, digest_of(spec_keys(launch->spec, S_ALLOW_HOSTS)));
    for (size_t i = 0; i < launch->mounts.len; i++) {
        struct stat info = {0};

        if (launch->mounts.at[i].source)
            stat(launch->mounts.at[i].source, &info);
        digest_bytes(&digest, &info.st_dev, sizeof(info.st_dev));
        digest_bytes(&digest, &info.st_ino, sizeof(info.st_ino));
    }
    return digest_short(digest);
}

/* Returns its slot's lock, or -1. One that is still starting is waited for: it is ahead. */
int spare_claim(const char *dir)
{
    return unlink(note_path(dir)) < 0 ? -1 : file_lock(dir, true);
}

/* Sets launch->slot if a spare fits. */
bool standby_claim(struct launch *launch)
{
    const char *runs = slots_dir(&launch->spec->host, MODE_COMMAND), *wanted = fingerprint(launch);
    struct spare spare;
    struct slot slot;

    FOR_EACH_TEXT (name, dir_names(runs)) {
        if (!spare_read(path_join(runs, name), &spare) || !streq(spare.fingerprint, wanted) ||
            spare.seconds_left <= 0)
            continue;
        int lock = spare_claim(spare.dir);
        if (lock >= 0 && slot_open(&slot, spare.dir) == 0) {
            launch->slot = slot;
            launch->slot.lock = lock;
            return true;
        }
        if (lock >= 0)
            close(lock);
    }
    return false;
}

/* Returns whether a spare of this kind is needed. At the limit, the next to expire is let go. */
static bool make_room(const char *runs, const char *wanted)
{
    struct spare spare, soonest = {0};
    int count = 0;

    FOR_EACH_TEXT (name, dir_names(runs)) {
        if (!spare_read(path_join(runs, name), &spare) || spare.seconds_left <= 0)
            continue;
        if (streq(spare.fingerprint, wanted))
            return false;
        if (count++ == 0 || spare.seconds_left < soonest.seconds_left)
            soonest = spare;
    }
    if (count >= SPARE_LIMIT)
        unlink(note_path(soonest.dir)); /* which leaves it to the sweep */
    return true;
}

static int announce(struct launch *launch, const char *wanted, struct err *err)
{
    const struct spec *spec = launch->spec;
    const char *runs = slots_dir(&spec->host, MODE_COMMAND);
    cJSON *note = cJSON_CreateObject();
    int lock = file_lock(runs, true), result = -1;

    if (lock < 0)
        return -1;
    json_set_text(note, "fingerprint", wanted);
    json_set_text(note, "tool", tool_word(&spec->tool));
    json_set_text(note, "cwd", spec->host.cwd);
    json_set_integer(note, "until", time(NULL) + (int64_t)spec_number(spec, S_STANDBY));
    launch->slot = slot_named(spec, random_hex());
    if (make_room(runs, wanted) && slot_create(&launch->slot, &launch->engine, err) == 0)
        result = file_replace(note_path(launch->slot.dir), cJSON_Print(note), err);
    close(lock);
    return result;
}

/* Runs in the guardian, where there is nobody to tell: a failure only means a cold start. */
void standby_replenish(struct launch *launch)
{
    const char *wanted = fingerprint(launch);
    struct err err;

    /* The run may have moved things, and a spare must not create or mount what it has planted. */
    for (size_t i = 0; i < launch->mounts.len; i++) {
        const char *source = launch->mounts.at[i].source;
        if (source && launch->mounts.at[i].kind != V_PLAIN &&
            (!path_exists(source) || !streq(path_real(source), source)))
            return;
    }
    if (announce(launch, wanted, &err) < 0)
        return;
    if (launch_create(launch, true, &err) < 0 ||
        container_start(&launch->engine, launch->slot.container, &err) < 0 ||
        !streq(fingerprint(launch), wanted))
        slot_release(&launch->engine, &launch->slot, true, &err);
    close(launch->slot.lock);
}
