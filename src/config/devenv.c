/* The variables of a devcontainer.json, less those that would part the tool from its login. */
#include "config/devreader.h"

/* Variables that move a program's files away from their usual folder in the home. */
static const struct {
    const char *name, *folder;
} movers[] = {
    {"XDG_CONFIG_HOME", ".config"},      {"XDG_DATA_HOME", ".local/share"},
    {"XDG_STATE_HOME", ".local/state"},  {"XDG_CACHE_HOME", ".cache"},
    {"CLAUDE_CONFIG_DIR", ".claude"},    {"CODEX_HOME", ".codex"},
    {"GEMINI_CLI_HOME", ".gemini"},      {"COPILOT_HOME", ".copilot"},
    {"PI_CODING_AGENT_DIR", ".pi"},      {"OPENCLAW_HOME", ".openclaw"},
    {"OPENCLAW_STATE_DIR", ".openclaw"}, {"OPENCLAW_CONFIG_PATH", ".openclaw"},
};

/*
 * Finds the variables that the tool's state depends on: those of the table whose folder holds some
 * of it, and any that the tool itself points into it.
 */
void dev_hold_variables(struct reader *reader)
{
    struct mounts mounts = spec_mounts(reader->first);
    struct list *held = &reader->own->held_variables;

    FOR_EACH_MOUNT (mount, mounts)
        for (size_t i = 0; i < COUNT(movers); i++)
            if (dev_is_state(mount) &&
                path_below(path_join(CONTAINER_HOME, movers[i].folder), mount->target))
                list_add(held, movers[i].name);
    FOR_EACH_VALUE (entry, reader->spec, S_ENV)
        if (entry->value->kind == V_PLAIN &&
            dev_is_state(mounts_holding(&mounts, entry->value->text)))
            list_add(held, entry->key);
    list_sort_unique(held);
}

/* Returns whether the variable has to stay as it is, and says so if `text` would change it. */
static bool is_held(struct reader *reader, const char *name, const char *text)
{
    const struct entry *own = spec_entry(reader->spec, S_ENV, name);

    if (!streq(name, "HOME") && !list_has(reader->own->held_variables, name))
        return false;
    if (!own || !streq(own->value->text, text))
        dev_ignore(reader, fmt("the variable %s", name));
    return true;
}

/* True for `"KEY": "${localEnv:KEY}"`, which must not erase the value that dbox passes in. */
static bool leaves_to_the_user(struct reader *reader, const char *name, const char *text)
{
    if (!strstr(text, "${localEnv:") && !strstr(text, "${env:"))
        return false;
    if (spec_entry(reader->first, S_ENV, name) &&
        list_has(LIST(fmt("${localEnv:%s}", name), fmt("${env:%s}", name)), text))
        return true; /* the user has given it, so there is nothing to warn of */
    return streq(dev_shell_word(reader, text), "''") || spec_entry(reader->spec, S_ENV, name);
}

/* NULL unsets it. A value that depends on the container's variables takes an env file. */
static void set_variable(struct reader *reader, const char *name, const char *text)
{
    struct err err;

    if (is_held(reader, name, text) || (text && leaves_to_the_user(reader, name, text)))
        return;
    if (!text)
        dev_set(reader, S_ENV, name, NULL);
    else if (!strstr(text, "${containerEnv:"))
        dev_set_text(reader, S_ENV, name, dev_expand(reader, text));
    else if (spec_key(S_ENV, &name, &err) < 0)
        dev_fail(reader, &err);
    else
        dev_set_text(reader, S_ENV_FILES, fmt("%s-%s", reader->member, name),
                     fmt("%s=%s", name, dev_shell_word(reader, text)));
}

/* Only the last value counts, so a later ${containerEnv:PATH} must not build on an earlier one. */
static bool is_set_later(const struct reader *reader, const char *name)
{
    for (const cJSON *part = reader->part->next; part; part = part->next)
        if (cJSON_GetObjectItemCaseSensitive(json_at(part, reader->member), name))
            return true;
    return false;
}

void dev_read_variables(struct reader *reader, const cJSON *variables)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, variables)
        if (!is_set_later(reader, item->string))
            set_variable(reader, item->string, cJSON_IsNull(item) ? NULL : dev_text(item));
}

/* The file only recommends these. A project cannot fetch one, so the user's own `env` has to. */
void dev_read_secrets(struct reader *reader, const cJSON *secrets)
{
    const cJSON *secret;

    cJSON_ArrayForEach (secret, secrets)
        if (!spec_entry(reader->first, S_ENV, secret->string))
            dev_ignore(reader, fmt("the secret %s", secret->string));
}

/* Every container of dbox's has an init, and is removed at its end. */
static void read_run_flag(struct reader *reader, const char *flag, const char *value)
{
    if (list_has(LIST("-e", "--env"), flag) && value && strchr(value, '='))
        set_variable(reader, text_before(value, "="), strchr(value, '=') + 1);
    else if (streq(flag, "--shm-size") && value &&
             parse_size(&(struct value){.text = value}, &(struct err){0}) == 0)
        dev_set_text(reader, S_SHM_SIZE, "", value);
    else if (!list_has(LIST("--init", "--rm"), flag))
        dev_ignore(reader, fmt("runArgs %s", flag));
    reader->wants_services |= value && strstr(value, "docker.sock");
}

/* A flag's value follows an equals sign, or is the next word unless that is a flag too. */
void dev_read_run_args(struct reader *reader, const cJSON *args)
{
    for (const cJSON *arg = args->child; arg; arg = arg->next) {
        const char *word = dev_text(arg), *value = strchr(word, '=');

        if (value) {
            value++;
        } else if (arg->next && dev_text(arg->next)[0] != '-') {
            arg = arg->next;
            value = dev_text(arg);
        }
        read_run_flag(reader, text_before(word, "="), value);
    }
}
