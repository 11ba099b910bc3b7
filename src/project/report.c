/* Puts right what a run did to git's files and the project's file, and says so. */
#include "project/planning.h"

/* True if the host has replaced a guarded file, which made the kernel drop its mount. */
static bool has_lapsed(const struct audit *audit, const char *file)
{
    for (size_t i = 0; i < audit->guarded.len; i++)
        if (streq(audit->guarded.at[i], file))
            return !streq(stamp_of_identity(file), audit->stamps.at[i]);
    return false;
}

/*
 * If the project's file changed, makes the next run ask for approval. It asks even about a text
 * that was approved earlier, since that may lack guards which the newer text had.
 */
static void report_project_file(const struct audit *audit, const struct host *host)
{
    const char *file = audit->project_file.at[0], *before = audit->project_file.at[1];
    const char *approval = approval_path(host, file, ALLOWED),
               *mark = approval_path(host, file, DISTURBED);
    struct buf now = {0}, approved = {0};
    struct err err;

    if (file_read(file, &now, &err) == 0 && now.len == strlen(before) &&
        streq(buf_text(&now), before))
        return;
    if (!streq(stamp_of_contents(approval), audit->project_file.at[2]) &&
        file_read(approval, &approved, &err) == 0 && streq(buf_text(&approved), buf_text(&now)))
        return; /* the user has changed and approved it meanwhile */
    if (!path_exists(mark) && file_replace(mark, before, &err) < 0)
        report_warning(&err);
    note("%s was %s during the run; you will be asked about that before the next", path_short(file),
         path_exists(file) ? "changed" : "removed");
}

void audit_report(struct audit *audit, const struct host *host, const struct slot *slot,
                  bool is_last)
{
    if (is_last)
        backups_restore(audit, host, slot);
    if (slot->dir)
        backups_report(slot);
    if (audit->config_copy.len > 0 && has_lapsed(audit, audit->config_copy.at[0]))
        report_redirections(audit);
    if (audit->project_file.len == 3)
        report_project_file(audit, host);
    take_back_config(audit, slot, is_last);
    take_back_copies(audit, host, slot);
}
