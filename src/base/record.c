/* Reads and writes a struct as a JSON object, by a table of its members. */
#include "base/base.h"

cJSON *record_to_json(const void *record, const struct member *members)
{
    cJSON *json = cJSON_CreateObject();

    for (const struct member *member = members; member->name; member++) {
        const void *value = (const char *)record + member->offset;

        if (member->type == MEMBER_TEXT)
            json_set_text(json, member->name, *(const char *const *)value);
        else if (member->type == MEMBER_LIST)
            cJSON_AddItemToObject(json, member->name, json_list(*(const struct list *)value));
        else if (member->type == MEMBER_BOOL)
            cJSON_AddBoolToObject(json, member->name, *(const bool *)value);
        else if (member->type == MEMBER_INTEGER)
            json_set_integer(json, member->name, *(const int64_t *)value);
        else if (*(void *const *)value)
            cJSON_AddItemToObject(json, member->name,
                                  record_to_json(*(void *const *)value, member->members));
    }
    return json;
}

/* A member that the object lacks becomes NULL, empty, false or 0. */
void record_from_json(void *record, const struct member *members, const cJSON *json)
{
    for (const struct member *member = members; member->name; member++) {
        const cJSON *item = json_at(json, member->name);
        void *value = (char *)record + member->offset;

        if (member->type == MEMBER_TEXT)
            *(const char **)value = cJSON_GetStringValue(item);
        else if (member->type == MEMBER_LIST)
            *(struct list *)value = json_texts(item);
        else if (member->type == MEMBER_BOOL)
            *(bool *)value = cJSON_IsTrue(item);
        else if (member->type == MEMBER_INTEGER)
            *(int64_t *)value = (int64_t)json_number(item, "");
        else if ((*(void **)value = cJSON_IsObject(item) ? arena_alloc(member->size) : NULL))
            record_from_json(*(void **)value, member->members, item);
    }
}

/* Replaces the file at `path` with the record and the number of its format. */
int record_save(const void *record, const struct member *members, int format, const char *path,
                struct err *err)
{
    cJSON *json = record_to_json(record, members);

    json_set_integer(json, "format", format);
    return file_replace(path, cJSON_Print(json), err);
}

/* Fails with ERR_ABSENT, ERR_DAMAGED or ERR_LATER_FORMAT, and then leaves the record as it is. */
int record_load(void *record, const struct member *members, int format, const char *path,
                struct err *err)
{
    cJSON *json = cJSON_Parse(file_peek(path));

    if (!path_exists(path)) {
        err_set(err, "%s is missing", path);
        return with_kind(err, ERR_ABSENT);
    }
    if (format_check(json, format, path, err) < 0)
        return -1;
    record_from_json(record, members, json);
    return 0;
}
