/*
 * Reads and writes a vault's JSON files: vault.json, history.json and each workspace.json. Users
 * have these stored, so the keys in the tables below must not change.
 */
#include "work/vault.h"

struct vault_record {
    const char *project;
};
static const struct member vault_members[] = {MEMBER(struct vault_record, project), {0}};

#define FIELD(name) MEMBER(struct applied, name)
static const struct member applied_members[] = {FIELD(base), FIELD(head), FIELD(skipped), {0}};
static const struct member offered_members[] = {
    FIELD(base), FIELD(head), FIELD(skipped), FIELD(commit), {0}};
#undef FIELD

#define FIELD(name) MEMBER(struct recording, name)
static const struct member recording_members[] = {
    FIELD(before),
    FIELD(after),
    FIELD(scope),
    FIELD(started),
    FIELD(names),
    FIELD(slots),
    FIELD(files_changed),
    FIELD(undone),
    FIELD(is_half_done),
    FIELD(workspace),
    MEMBER_POINTER("stood", struct recording, applied_before, applied_members),
    MEMBER_POINTER("stands", struct recording, applied_after, applied_members),
    {0}};
#undef FIELD

static const struct member journal_members[] = {
    MEMBER(struct journal, changes),
    MEMBER(struct journal, from),
    MEMBER(struct journal, to),
    MEMBER(struct journal, before),
    MEMBER_POINTER("stands", struct journal, applied_after, applied_members),
    {0}};

#define FIELD(name) MEMBER(struct workspace_record, name)
static const struct member workspace_members[] = {
    FIELD(tree),
    FIELD(started),
    FIELD(first),
    MEMBER_NAMED("base", struct workspace_record, applied.base),
    MEMBER_NAMED("head", struct workspace_record, applied.head),
    MEMBER_NAMED("skipped", struct workspace_record, applied.skipped),
    FIELD(files_changed),
    FIELD(guards),
    FIELD(engine),
    FIELD(volume),
    MEMBER_POINTER("offered", struct workspace_record, offered, offered_members),
    MEMBER_POINTER("applying", struct workspace_record, journal, journal_members),
    {0}};

/*
 * Returns NULL if there is no such file, or on failure. record_load would not do, because a list of
 * skipped files can outgrow its size limit.
 */
static cJSON *read_json(struct vault *vault, const char *dir, const char *name)
{
    const char *path = path_join(dir, name);
    FILE *file = vault->err.message ? NULL : fopen(path, "re");

    if (!file) {
        if (errno != ENOENT)
            vault_fail_errno(vault, "cannot read %s", path);
        return NULL;
    }
    struct buf text = read_all(fileno(file));
    cJSON *json = cJSON_Parse(buf_text(&text));
    fclose(file);
    return format_check(json, WORK_FORMAT, path, &vault->err) < 0 ? NULL : json;
}

static void write_json(struct vault *vault, const char *dir, const char *name, cJSON *json)
{
    json_set_integer(json, "format", WORK_FORMAT);
    if (!vault->err.message)
        file_replace(path_join(dir, name), cJSON_Print(json), &vault->err);
}

/* Returns the path that the vault's project had when it was last used, or "". */
const char *vault_project_load(struct vault *vault)
{
    struct vault_record record;

    record_from_json(&record, vault_members, read_json(vault, vault->dir, "vault.json"));
    return record.project ? record.project : "";
}

void vault_project_save(struct vault *vault)
{
    write_json(vault, vault->dir, "vault.json",
               record_to_json(&(struct vault_record){vault->root}, vault_members));
}

/* Appends an empty recording. Pointers to the earlier ones become invalid. */
struct recording *history_append(struct history *history)
{
    history->at = array_grow(history->at, history->len, sizeof(*history->at));
    history->at[history->len] = (struct recording){0};
    return &history->at[history->len++];
}

struct history history_load(struct vault *vault)
{
    const cJSON *runs = json_at(read_json(vault, vault->dir, "history.json"), "runs"), *run;
    struct history history = {0};

    cJSON_ArrayForEach (run, runs) {
        struct recording *recording = history_append(&history);

        record_from_json(recording, recording_members, run);
        recording->scope = recording->scope ? recording->scope : "";
    }
    return history;
}

void history_save(struct vault *vault, struct history history)
{
    cJSON *json = cJSON_CreateObject(), *runs = cJSON_AddArrayToObject(json, "runs");

    FOR_EACH_RECORDING (recording, history)
        cJSON_AddItemToArray(runs, record_to_json(recording, recording_members));
    write_json(vault, vault->dir, "history.json", json);
}

/* Returns false if the workspace in `dir` is absent or unreadable. */
bool workspace_load(struct vault *vault, const char *dir, struct workspace_record *record)
{
    const cJSON *json = read_json(vault, dir, "workspace.json");

    record_from_json(record, workspace_members, json);
    record->applied.head = record->applied.head ? record->applied.head : "";
    const struct journal *journal = record->journal;
    if (journal && (!journal->from || !journal->to || !journal->applied_after))
        vault_fail(vault, "%s/workspace.json is damaged", dir);
    return json && !vault->err.message;
}

void workspace_save(struct vault *vault, const char *dir, const struct workspace_record *record)
{
    write_json(vault, dir, "workspace.json", record_to_json(record, workspace_members));
}
