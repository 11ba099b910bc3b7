/* Conveniences over cJSON. */
#include "base/base.h"

#include <inttypes.h>

static void leave_to_arena(void *memory)
{
    (void)memory;
}

void json_use_arena(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){arena_alloc, leave_to_arena});
}

static size_t comment_length(const char *text)
{
    if (starts_with(text, "/*") && strstr(text + 2, "*/"))
        return (size_t)(strstr(text + 2, "*/") - text) + 2;
    return starts_with(text, "//") ? strcspn(text, "\n") : 0;
}

/*
 * Parses JSON with comments and trailing commas, as editors' settings have them. On failure it
 * returns NULL and sets *line. cJSON_Minify is no use here: it misreads a string that ends in a
 * backslash.
 */
cJSON *json_parse_as_typed(const char *text, int *line)
{
    char *plain = fmt("%s", text), *comma = NULL;
    const char *end = plain;
    bool is_quoted = false;

    for (char *c = plain; *c; c++) {
        if (!is_quoted)
            memset(c, ' ', comment_length(c));
        if (comma && (*c == ']' || *c == '}'))
            *comma = ' ';
        if (!strchr(" \t\r\n", *c))
            comma = !is_quoted && *c == ',' ? c : NULL;
        if (is_quoted && *c == '\\' && c[1])
            c++;
        else if (*c == '"')
            is_quoted = !is_quoted;
    }
    cJSON *json = cJSON_ParseWithOpts(plain, &end, true);
    *line = 1;
    for (const char *c = text; *c && c < text + (end - plain); c++)
        *line += *c == '\n';
    return json;
}

/* Checks the format number of a record read from `path`. A NULL record counts as damaged. */
int format_check(const cJSON *record, int format, const char *path, struct err *err)
{
    if (json_number(record, "format") == format)
        return 0;
    if (json_number(record, "format") < format) {
        err_set(err, "%s is damaged", path);
        return with_kind(err, ERR_DAMAGED);
    }
    err_set(err, "%s is of format %g, from a later dbox", path, json_number(record, "format"));
    err->hint = "use that dbox, or update this one";
    return with_kind(err, ERR_LATER_FORMAT);
}

cJSON *json_at(const cJSON *json, const char *path)
{
    FOR_EACH_TEXT (name, list_split(path, "/"))
        json = cJSON_IsArray(json) && isdigit((unsigned char)*name)
                   ? cJSON_GetArrayItem(json, (int)strtol(name, NULL, 10))
                   : cJSON_GetObjectItemCaseSensitive(json, name);
    return (cJSON *)json;
}

const char *json_text(const cJSON *json, const char *path)
{
    const char *text = cJSON_GetStringValue(json_at(json, path));

    return text ? text : "";
}

double json_number(const cJSON *json, const char *path)
{
    const cJSON *item = json_at(json, path);

    if (item && cJSON_IsRaw(item)) /* from json_set_integer */
        return strtod(item->valuestring, NULL);
    return item && cJSON_IsNumber(item) ? item->valuedouble : 0;
}

cJSON *json_list(struct list list)
{
    cJSON *array = cJSON_CreateArray();

    FOR_EACH_TEXT (text, list)
        cJSON_AddItemToArray(array, cJSON_CreateString(text));
    return array;
}

struct list json_texts(const cJSON *array)
{
    struct list texts = {0};
    const cJSON *item;

    cJSON_ArrayForEach (item, array)
        list_add(&texts, json_text(item, ""));
    return texts;
}

cJSON *json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();

    cJSON_AddItemToArray(array, object);
    return object;
}

/* NULL becomes null. */
void json_set_text(cJSON *object, const char *name, const char *text)
{
    cJSON_AddItemToObject(object, name, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_set_list(cJSON *object, const char *name, struct list list)
{
    cJSON_AddItemToObject(object, name, json_list(list));
}

/* cJSON would print a large number with an exponent, which engines refuse. */
void json_set_integer(cJSON *object, const char *name, int64_t number)
{
    cJSON_AddRawToObject(object, name, fmt("%" PRId64, number));
}
