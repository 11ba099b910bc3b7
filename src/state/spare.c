/*
 * A spare's slot holds a note. Unlinking that note claims the spare, and only one process can
 * succeed in that. The slot stays locked while its container starts.
 */
#include "state/state.h"

#include <time.h>
#include <unistd.h>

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

int spare_offer(const struct spare *spare, struct err *err)
{
    cJSON *note = cJSON_CreateObject();

    json_set_text(note, "fingerprint", spare->fingerprint);
    json_set_text(note, "tool", spare->word);
    json_set_text(note, "cwd", spare->cwd);
    json_set_integer(note, "until", time(NULL) + spare->seconds_left);
    return file_replace(note_path(spare->dir), cJSON_Print(note), err);
}

/* Returns whether this call took the note. The next sweep removes a spare that has none. */
bool spare_withdraw(const char *dir)
{
    return !slot_is_unreadable(dir, &(struct err){0}) && unlink(note_path(dir)) == 0;
}

/* Opens and locks its slot, or returns -1. One that is still starting is sooner than a new one. */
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
