/* Formats entries as Lua or JSON, without the contents of secrets, scripts and env files. */
#include "config/config.h"

const char *lua_quoted(const char *text)
{
    struct buf out = {0};

    buf_str(&out, "\"");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '"' || *c == '\\' || *c == '\n')
            buf_fmt(&out, "\\%c", *c == '\n' ? 'n' : *c);
        else if (*c < ' ' || *c == 0x7f)
            buf_fmt(&out, "\\%03d", *c);
        else
            buf_add(&out, c, 1);
    }
    buf_str(&out, "\"");
    return out.data;
}

/* As Lua names it: network, env.HOME, mounts["/src"]. */
const char *entry_name(const struct entry *entry)
{
    const char *name = settings[entry->setting].name, *key = entry->key;

    if (!*key)
        return name;
    if (text_is_made_of(key, "_") && !isdigit((unsigned char)key[0]))
        return fmt("%s.%s", name, key);
    return fmt("%s[%s]", name, lua_quoted(key));
}

static const char *argv_text(struct list argv)
{
    struct list quoted = {0};

    FOR_EACH_TEXT (arg, argv)
        list_add(&quoted, lua_quoted(arg));
    return fmt("{ %s }", list_join(quoted, ", "));
}

/* Whether its value is true or false. */
bool entry_is_switch(const struct entry *entry)
{
    enum type type = settings[entry->setting].type;

    return type == T_BOOL || (type == T_BOOL_OR_PATH && entry->value->text[0] != '/');
}

/* The value in Lua syntax, or a description if it has none. */
const char *entry_text(const struct entry *entry)
{
    const struct value *value = entry->value;
    enum type type = settings[entry->setting].type;

    if (!value)
        return "nil";
    const char *hosts = value->hosts.len ? fmt(", hosts = %s", argv_text(value->hosts)) : "";
    switch (value->kind) {
    case V_DIR:
    case V_FILE:
        return fmt(value->copies     ? "%s { %s, copy = true }"
                   : value->readonly ? "%s { %s, readonly = true }"
                                     : "%s %s",
                   value->kind == V_DIR ? "dir" : "file", lua_quoted(value->text));
    case V_SCRATCH:
        if (value->text)
            return fmt("scratch { %s%s }", lua_quoted(value->text),
                       value->is_seeded ? ", copy = true" : "");
        return value->is_volume ? "volume()" : "scratch()";
    case V_SECRET_ENV:
    case V_SECRET_FILE:
        return fmt("secret { %s = %s%s }", value->kind == V_SECRET_ENV ? "env" : "file",
                   lua_quoted(value->text), hosts);
    case V_SECRET_COMMAND:
        return fmt("secret { command = %s%s }", argv_text(value->argv), hosts);
    case V_PLAIN:
        break;
    }
    if (type == T_ARGV)
        return argv_text(value->argv);
    if (value->script)
        return fmt("the file %s", path_short(value->script));
    if (entry->setting == S_ENV_FILES)
        return "(shell text)";
    if (type == T_FUNCTION)
        return "function";
    bool is_number = type == T_NUMBER && !value->text[strspn(value->text, "0123456789.")];
    return entry_is_switch(entry) || is_number ? value->text : lua_quoted(value->text);
}

static cJSON *object_with(const char *name, cJSON *item)
{
    cJSON *object = cJSON_CreateObject();

    cJSON_AddItemToObject(object, name, item);
    return object;
}

static cJSON *mount_json(const struct value *value)
{
    cJSON *mount = cJSON_CreateObject();

    json_set_text(mount, "kind",
                  value->kind == V_DIR    ? "dir"
                  : value->kind == V_FILE ? "file"
                                          : "scratch");
    json_set_text(mount, "source", value->text);
    cJSON_AddBoolToObject(mount, "readonly", value->readonly);
    if (value->copies || value->is_seeded)
        cJSON_AddTrueToObject(mount, "copy");
    if (value->is_volume)
        cJSON_AddTrueToObject(mount, "volume");
    return mount;
}

static cJSON *secret_json(const struct value *value)
{
    cJSON *secret = value->kind == V_SECRET_COMMAND
                        ? object_with("command", json_list(value->argv))
                        : object_with(value->kind == V_SECRET_ENV ? "env" : "file",
                                      cJSON_CreateString(value->text));

    if (value->hosts.len > 0)
        json_set_list(secret, "hosts", value->hosts);
    return object_with("secret", secret);
}

cJSON *entry_json(const struct entry *entry)
{
    const struct value *value = entry->value;
    enum type type = settings[entry->setting].type;

    if (!value)
        return cJSON_CreateNull();
    if (type == T_MOUNT)
        return mount_json(value);
    if (value->kind != V_PLAIN)
        return secret_json(value);
    if (type == T_ARGV)
        return json_list(value->argv);
    if (value->script)
        return object_with("file", cJSON_CreateString(value->script));
    if (entry->setting == S_ENV_FILES)
        return object_with("file", cJSON_CreateNull());
    if (type == T_FUNCTION)
        return object_with("function", cJSON_CreateTrue());
    if (entry_is_switch(entry))
        return cJSON_CreateBool(settings[entry->setting].shape == SET || value->number != 0);
    return cJSON_CreateString(value->text);
}
