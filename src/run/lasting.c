/*
 * A kept run on another machine does not need its link. When that goes, so does this process, and
 * leaves the slot and the container as they are. revive.c takes them up again.
 */
#include "run/run.h"

#include <stdlib.h>
#include <unistd.h>

const char *lasting_stop_note(const char *kept)
{
    return path_join(kept, "stopping");
}

/* Call just before the errand is sent. */
int lasting_begin(const struct run *run, struct buf *errand, struct err *err)
{
    if (!run->lasting)
        return 0;
    errand_add(errand, ITEM_KEPT, run->is_background && !run->spec->tty ? "input" : "");
    return file_replace(kept_slot_note(run->lasting), run->slot.dir, err);
}

static bool is_over(const struct run *run, int result, const struct err *err)
{
    struct engine hurried = engine_hurried(&run->engine);
    const struct outcome *outcome = &run->outcome;
    cJSON *info;

    if (outcome->finished || !(outcome->started || run->is_revived))
        return true;
    if (result < 0 && err->kind == ERR_ENGINE_LOST)
        return false;
    if (outcome->started)
        return container_remove(&hurried, run->slot.container, &(struct err){0}) >= 0;
    /* A link that could not be had, as on a full disk there, says nothing about the run. */
    return container_inspect(&hurried, run->slot.container, &info, &(struct err){0}) >= 0 &&
           !cJSON_IsTrue(json_at(info, "State/Running"));
}

/* For the result of the relay. Returns only if the run is over. */
void lasting_end(const struct run *run, int result, const struct err *err)
{
    const struct outcome *outcome = &run->outcome;

    if (!run->lasting)
        return;
    if (is_over(run, result, err)) {
        unlink(kept_slot_note(run->lasting));
        return;
    }
    if (outcome->started)
        file_replace(path_join(run->lasting, "shown"),
                     fmt("%ju %ju", (uintmax_t)outcome->shown[STREAM_OUT],
                         (uintmax_t)outcome->shown[STREAM_ERR]),
                     &(struct err){0});
    exit(EXIT_DBOX);
}
