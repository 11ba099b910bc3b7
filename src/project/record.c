/*
 * Keeps a service's audit in its slot, from its start to its stop. It cannot be worked out again at
 * the stop, because by then the service may have changed what that would be worked out from.
 */
#include "project/project.h"

static const struct {
    const char *name;
    size_t offset;
} fields[] = {
    {"watched", offsetof(struct audit, watched)},
    {"guarded", offsetof(struct audit, guarded)},
    {"stamps", offsetof(struct audit, stamps)},
    {"git_config", offsetof(struct audit, git_config)},
    {"backed", offsetof(struct audit, backed)},
    {"backed_holders", offsetof(struct audit, backed_holders)},
    {"backed_below", offsetof(struct audit, backed_below)},
    {"backed_hooks", offsetof(struct audit, backed_hooks)},
    {"project_file", offsetof(struct audit, project_file)},
    {"config_copy", offsetof(struct audit, config_copy)},
    {"copies", offsetof(struct audit, copies)},
    {"copy_worktrees", offsetof(struct audit, copy_worktrees)},
    {"copied", offsetof(struct audit, copied)},
    {"committed", offsetof(struct audit, committed)},
    {"submodules", offsetof(struct audit, submodules)},
    {"indexes", offsetof(struct audit, indexes)},
    {"worktrees", offsetof(struct audit, worktrees)},
    {"index_stamps", offsetof(struct audit, index_stamps)},
};

static struct list *field(struct audit *audit, size_t index)
{
    return (struct list *)((char *)audit + fields[index].offset);
}

int audit_save(struct audit audit, const struct slot *slot, struct err *err)
{
    cJSON *record = cJSON_CreateObject();

    for (size_t i = 0; i < COUNT(fields); i++)
        cJSON_AddItemToObject(record, fields[i].name, json_list(*field(&audit, i)));
    return file_replace(path_join(slot->dir, "audit.json"), cJSON_Print(record), err);
}

/* Returns false if there is no whole record, as for a service that dbox 0.3 started. */
bool audit_load(struct audit *audit, const struct slot *slot)
{
    cJSON *record = cJSON_Parse(file_peek(path_join(slot->dir, "audit.json")));
    struct audit read = {0};

    for (size_t i = 0; i < COUNT(fields); i++)
        *field(&read, i) = json_texts(json_at(record, fields[i].name));
    if (!json_at(record, "watched") || read.stamps.len != read.guarded.len ||
        read.copy_worktrees.len != read.copies.len || read.worktrees.len != read.indexes.len ||
        read.index_stamps.len != read.indexes.len || read.backed_holders.len != read.backed.len ||
        read.backed_below.len != read.backed.len)
        return false;
    *audit = read;
    return true;
}
