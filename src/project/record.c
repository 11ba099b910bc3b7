/*
 * Stores a service's audit in its slot as audit.json. It cannot be computed again when the service
 * stops, because the service may have changed the files that it is computed from.
 */
#include "project/project.h"

#define FIELD(name) MEMBER(struct audit, name)
static const struct member members[] = {
    FIELD(guarded),      FIELD(stamps),         FIELD(protected_files), FIELD(absent),
    FIELD(backed),       FIELD(backed_holders), FIELD(backed_below),    FIELD(backed_hooks),
    FIELD(root),         FIELD(typed_root),     FIELD(writable),        FIELD(git_dirs),
    FIELD(worktrees),    FIELD(folders),        FIELD(hooks_path),      FIELD(templates),
    FIELD(guards_hooks), FIELD(nests),          FIELD(project_file),    FIELD(config_copy),
    FIELD(copies),       FIELD(copy_worktrees), FIELD(copied),          {0}};

int audit_save(struct audit audit, const struct slot *slot, struct err *err)
{
    return file_replace(path_join(slot->dir, "audit.json"),
                        cJSON_Print(record_to_json(&audit, members)), err);
}

/* Returns false if the record is missing or damaged. */
bool audit_load(struct audit *audit, const struct slot *slot)
{
    cJSON *record = cJSON_Parse(file_peek(path_join(slot->dir, "audit.json")));
    struct audit read = {0};

    record_from_json(&read, members, record);
    if (!json_at(record, "guarded") || read.stamps.len != read.guarded.len ||
        read.copy_worktrees.len != read.copies.len || read.backed_holders.len != read.backed.len ||
        read.backed_below.len != read.backed.len)
        return false;
    *audit = read;
    return true;
}
