/*
 * A spare's slot holds a note. Unlinking that note claims the spare, and only one process can
 * succeed in that. The slot stays locked while its container starts.
 */
#include "state/state.h"

struct note {
    struct spare spare;
    int64_t until; /* when the spare expires, in seconds since the epoch */
};
static const struct member members[] = {MEMBER_NAMED("fingerprint", struct note, spare.fingerprint),
                                        MEMBER_NAMED("tool", struct note, spare.word),
                                        MEMBER_NAMED("cwd", struct note, spare.cwd),
                                        MEMBER(struct note, until),
                                        {0}};

static const char *note_path(const char *slot_dir)
{
    return path_join(slot_dir, "spare.json");
}

bool spare_read(const char *dir, struct spare *spare)
{
    const cJSON *json = cJSON_Parse(file_peek(note_path(dir)));
    struct note note = {.spare.dir = dir};

    record_from_json(&note, members, json);
    *spare = note.spare;
    spare->seconds_left = note.until - time(NULL);
    return json != NULL;
}

int spare_offer(const struct spare *spare, struct err *err)
{
    struct note note = {*spare, time(NULL) + spare->seconds_left};

    return file_replace(note_path(spare->dir), cJSON_Print(record_to_json(&note, members)), err);
}

/* Returns whether this call took the note. The next sweep removes a spare that has none. */
bool spare_withdraw(const char *dir)
{
    return !slot_is_unreadable(dir, &(struct err){0}) && unlink(note_path(dir)) == 0;
}

/* Claims and locks a spare, or returns -1. Waiting for one to start beats starting anew. */
int spare_claim(const char *dir, struct slot *slot)
{
    int lock = spare_withdraw(dir) ? file_lock(dir, true) : -1;

    if (lock < 0)
        return -1;
    if (slot_open(slot, dir, &(struct err){0}) < 0) {
        close(lock);
        return -1;
    }
    slot->lock = lock;
    return 0;
}
