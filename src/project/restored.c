/* A log in the slot of what the guards have restored or moved away, until somebody can be told. */
#include "project/planning.h"

static const char *log_of(const struct slot *slot)
{
    return path_join(slot->dir, "restored");
}

/* Saves a warning for backups_report, since the process that restores may have no terminal. */
void backups_log(const struct slot *slot, const struct err *warning)
{
    FILE *log = fopen(log_of(slot), "ae");

    if (!log) {
        report_warning(warning);
        return;
    }
    fprintf(log, "%s%c%s%c", warning->message, '\0', warning->hint ? warning->hint : "", '\0');
    fclose(log);
}

bool backups_have_log(const struct slot *slot)
{
    return path_exists(log_of(slot));
}

/* Prints the saved warnings once, and returns whether there were any. */
bool backups_report(const struct slot *slot)
{
    struct buf bytes = {0};

    if (file_read(log_of(slot), &bytes, &(struct err){0}) < 0)
        return false;
    unlink(log_of(slot));

    struct list texts = records_of(bytes);
    for (size_t i = 0; i + 1 < texts.len; i += 2)
        report_warning(&(struct err){.message = texts.at[i], .hint = texts.at[i + 1]});
    return true;
}
