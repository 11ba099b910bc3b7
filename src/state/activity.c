/* What a run is doing, as its events have told. It is a file in the run's slot. */
#include "state/state.h"

enum { ACTIVITY_FORMAT = 1 };

#define FIELD(name) MEMBER(struct activity, name)
static const struct member members[] = {
    FIELD(is_known),      FIELD(is_waiting), FIELD(is_in_turn), FIELD(turns),
    FIELD(files_changed), FIELD(prompt),     FIELD(serial),     {0}};

static const char *path_in_slot(const char *slot_dir)
{
    return path_join(slot_dir, "activity.json");
}

/* All zeros for a run that has sent no event. */
struct activity activity_read(const char *slot_dir)
{
    struct activity activity = {0};

    record_load(&activity, members, ACTIVITY_FORMAT, path_in_slot(slot_dir), &(struct err){0});
    return activity;
}

void activity_write(const char *slot_dir, struct activity activity)
{
    /* On a full disk the old one must go, or a turn could pass for the pause before it. */
    if (path_exists(slot_dir) && record_save(&activity, members, ACTIVITY_FORMAT,
                                             path_in_slot(slot_dir), &(struct err){0}) < 0)
        unlink(path_in_slot(slot_dir));
}

bool activity_is_between_turns(struct activity activity)
{
    return activity.is_known && !activity.is_in_turn;
}

/* The file with what the run's tool is to be told at its next prompt. */
const char *activity_notice_path(const char *slot_dir)
{
    return path_join(slot_dir, "notice");
}
