/*
 * Reads and writes a vault's JSON files: vault.json, and for each worktree history.json,
 * running.json and workspace.json. Users have these stored, so their keys must not change.
 */
#include "work/history.h"

const char *const event_kind_names[] = {"run", "you", "unrecorded", "undo", "redo", "apply"};

#define FIELD(name) MEMBER(struct vault_record, name)
static const struct member vault_members[] = {FIELD(project), FIELD(store), FIELD(skip), {0}};
#undef FIELD

#define FIELD(name) MEMBER(struct applied, name)
static const struct member applied_members[] = {FIELD(base), FIELD(head), FIELD(commit), {0}};
#undef FIELD

#define FIELD(name) MEMBER(struct event, name)
static const struct member event_members[] = {
    FIELD(number),
    FIELD(started),
    FIELD(files_changed),
    FIELD(names),
    FIELD(spans),
    FIELD(skipped),
    FIELD(target),
    FIELD(also),
    FIELD(turns),
    FIELD(idle),
    FIELD(prompt),
    FIELD(is_folded),
    FIELD(is_after_failure),
    FIELD(is_of_paths),
    FIELD(is_review),
    FIELD(is_unfinished),
    FIELD(workspace),
    MEMBER_POINTER("applied_before", struct event, applied_before, applied_members),
    MEMBER_POINTER("applied_after", struct event, applied_after, applied_members),
    {0}};
#undef FIELD

#define FIELD(name) MEMBER(struct recording, name)
static const struct member recording_members[] = {
    FIELD(before),  FIELD(scope),   FIELD(spared), FIELD(names),  FIELD(slots), FIELD(turns),
    FIELD(prompts), FIELD(started), FIELD(cuts),   FIELD(stored), {0}};
#undef FIELD

#define FIELD(name) MEMBER(struct workspace_record, name)
static const struct member workspace_members[] = {
    FIELD(tree),
    FIELD(started),
    FIELD(first),
    MEMBER_NAMED("base", struct workspace_record, applied.base),
    MEMBER_NAMED("head", struct workspace_record, applied.head),
    FIELD(files_changed),
    FIELD(guards),
    FIELD(reviewed),
    FIELD(engine),
    FIELD(volume),
    MEMBER_POINTER("offered", struct workspace_record, offered, applied_members),
    {0}};

/* Reads a file of this format or of format 1. Returns NULL if there is none, or on failure. */
cJSON *records_read(struct vault *vault, const char *dir, const char *name)
{
    const char *path = path_join(dir, name);
    int fd = vault->err.message ? -1 : open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0) {
        if (errno != ENOENT)
            vault_fail_errno(vault, "cannot read %s", path);
        return NULL;
    }
    struct buf text = read_all(fd);
    cJSON *json = cJSON_Parse(buf_text(&text));
    close(fd);
    if (json_number(json, "format") != 1 && format_check(json, WORK_FORMAT, path, &vault->err) < 0)
        return NULL;

    /* One wrong digit would otherwise read as another snapshot, or as none. */
    cJSON *sum = cJSON_DetachItemFromObject(json, "checksum");
    if (!sum || streq(sum->valuestring, digest_of(LIST(cJSON_PrintUnformatted(json)))))
        return json;
    vault_fail(vault, "%s is damaged", path);
    return NULL;
}

/* The store reaches the disk first, and then this file, so it never names what a power cut lost. */
static void write_json(struct vault *vault, const char *dir, const char *name, cJSON *json)
{
    const char *path = path_join(dir, name), *draft = vault_scratch(vault);

    json_set_integer(json, "format", WORK_FORMAT);
    json_set_text(json, "checksum",
                  digest_of(LIST(cJSON_PrintUnformatted(cJSON_Parse(cJSON_Print(json))))));
    if (vault->store)
        store_flush(vault);
    if (!vault->err.message && file_write(draft, cJSON_Print(json), 0600, &vault->err) == 0 &&
        (path_flush(draft, true) < 0 || rename(draft, path) < 0 || path_flush(dir, true) < 0))
        vault_fail_errno(vault, "cannot write %s", path);
}

void vault_record_load(struct vault *vault)
{
    record_from_json(&vault->record, vault_members, records_read(vault, vault->dir, "vault.json"));
}

/* The path that a vault's project had when it was last used, or "". */
const char *vault_project_of(const char *dir)
{
    return json_text(records_read(&(struct vault){0}, dir, "vault.json"), "project");
}

void vault_record_save(struct vault *vault)
{
    write_json(vault, vault->dir, "vault.json", record_to_json(&vault->record, vault_members));
}

struct history history_load(const struct worktree *worktree)
{
    const cJSON *json = records_read(worktree->vault, worktree->dir, "history.json"), *item;
    struct history history = {.worktree = worktree};

    cJSON_ArrayForEach (item, json_at(json, "entries")) {
        struct event event = {0};

        record_from_json(&event, event_members, item);
        for (size_t kind = 0; kind < COUNT(event_kind_names); kind++)
            if (streq(json_text(item, "kind"), event_kind_names[kind]))
                event.kind = (enum event_kind)kind;
        history.at = array_grow(history.at, history.len, sizeof(event));
        history.at[history.len++] = event;
    }
    history.last_number = (int64_t)json_number(json, "last_number");
    return history;
}

void history_save(struct history history)
{
    cJSON *json = cJSON_CreateObject(), *entries = cJSON_AddArrayToObject(json, "entries");

    FOR_EACH_EVENT (event, history) {
        cJSON *item = record_to_json(event, event_members);

        json_set_text(item, "kind", event_kind_names[event->kind]);
        cJSON_AddItemToArray(entries, item);
    }
    json_set_integer(json, "last_number", history.last_number);
    write_json(history.worktree->vault, history.worktree->dir, "history.json", json);
}

/* Returns false if no run is being recorded. */
bool recording_load(const struct worktree *worktree, struct recording *recording)
{
    const cJSON *json = records_read(worktree->vault, worktree->dir, "running.json");

    record_from_json(recording, recording_members, json);
    recording->scope = recording->scope ? recording->scope : "";
    while (recording->turns.len < recording->names.len) { /* a migrated one has no turns */
        list_add(&recording->turns, "");
        list_add(&recording->prompts, "");
    }
    return json;
}

void recording_save(const struct worktree *worktree, const struct recording *recording)
{
    write_json(worktree->vault, worktree->dir, "running.json",
               record_to_json(recording, recording_members));
}

void recording_remove(const struct worktree *worktree)
{
    if (!worktree->vault->err.message)
        unlink(path_join(worktree->dir, "running.json"));
}

/* Returns false if the workspace in `dir` is absent or unreadable. */
bool workspace_load(struct vault *vault, const char *dir, struct workspace_record *record)
{
    const cJSON *json = records_read(vault, dir, "workspace.json");

    record_from_json(record, workspace_members, json);
    record->applied.head = record->applied.head ? record->applied.head : "";
    return json;
}

void workspace_save(struct vault *vault, const char *dir, const struct workspace_record *record)
{
    write_json(vault, dir, "workspace.json", record_to_json(record, workspace_members));
}
