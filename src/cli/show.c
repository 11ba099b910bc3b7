/* --show: the spec as a table for people, or as JSON for scripts. */
#include "cli/access.h"
#include "cli/cli.h"

enum { SHOW_FORMAT = 1, WIDEST_SHELL_TEXT = 57, MOST_DEFAULTS = 4 };

/* Leaves out what has no bearing on this run. */
static bool is_shown(const struct spec *spec, enum setting_id id)
{
    if (id == S_IMAGE || id == S_DOCKERFILE)
        return id == (spec_dockerfile(spec) ? S_DOCKERFILE : S_IMAGE);
    if (spec->mode == MODE_SERVICE)
        return id != S_COMMAND && id != S_STANDBY && id != S_TMUX_IN_ITERM &&
               !(settings[id].flags & COMMAND_ONLY);
    return id != S_PORTS && id != S_READY && id != S_READY_TIMEOUT;
}

/* A hook or a build step can be pages long; the next column says where to read it. */
static const char *value_cell(const struct entry *entry)
{
    const struct setting *setting = &settings[entry->setting];
    const char *text = entry_text(entry);
    size_t len = WIDEST_SHELL_TEXT;

    if (entry->value && entry->value->script && setting->type != T_ARGV)
        return "(file)";
    if (strlen(text) <= len || setting->type != T_TEXT || setting->shape != MAP)
        return text;
    while ((text[len] & 0xc0) == 0x80)
        len--;
    return fmt("%.*s...", (int)len, text);
}

/* A variable set to nil is listed too: it still undoes what an env file says. */
static struct list shown_keys(const struct spec *spec, enum setting_id id)
{
    struct list keys = {0};

    if (id != S_ENV)
        return is_shown(spec, id) ? spec_keys_in_running_order(spec, id) : keys;
    for (const struct entry *entry = spec->first_of[id]; entry; entry = entry->next_of_setting)
        if (!entry->overridden)
            list_add(&keys, entry->key);
    return keys;
}

static void add_row(struct table *table, const struct entry *entry)
{
    struct origin origin = {path_short(entry->origin.file), entry->origin.line};

    table_add(table, LIST(entry_name(entry), value_cell(entry), origin_text(origin)));
}

/* A long list of defaults takes one row, or it would bury what the user has set. */
static void add_setting(struct table *table, const struct spec *spec, enum setting_id id)
{
    struct list keys = shown_keys(spec, id), defaults = {0};

    FOR_EACH_TEXT (key, keys)
        if (spec_last_write(spec, id, key)->layer == L_DEFAULT)
            list_add(&defaults, key);
    if (defaults.len > MOST_DEFAULTS)
        table_add(table, LIST(settings[id].name,
                              fmt("%s and %zu more", lua_quoted(defaults.at[0]), defaults.len - 1),
                              "default"));
    FOR_EACH_TEXT (key, keys)
        if (defaults.len <= MOST_DEFAULTS || !list_has(defaults, key))
            add_row(table, spec_last_write(spec, id, key));
}

/* Files and variables together, in the order they apply: either can override the other. */
static void add_environment(struct table *table, const struct spec *spec)
{
    FOR_EACH_ENTRY (entry, spec)
        if (!entry->overridden &&
            (entry->setting == S_ENV || (entry->setting == S_ENV_FILES && entry->value)))
            add_row(table, entry);
}

static void print_heading(const struct spec *spec, const char *workspace)
{
    const struct tool *tool = &spec->tool;
    bool is_guest = spec->mode == MODE_COMMAND && spec_runs_in_service(spec);

    access_print(spec, workspace);
    printf("\n%s: tool %s, profile %s, %s\n", paint(1, BOLD, tool_word(tool)), tool->name,
           tool->profile,
           spec->mode == MODE_SERVICE ? "as a service"
           : is_guest                 ? "in the service's container"
                                      : "in a new container");
    if (is_guest)
        printf("For that container's image, mounts and limits: d --show -u %s\n", tool_word(tool));
    if (workspace)
        printf("The workspace %s takes the project's place.\n", text_printable(workspace));
    if (!path_is_dir(tool->profile_dir))
        printf("The profile does not exist yet; this is what it would be.\n");
    printf("\n");
}

static void print_table(const struct spec *spec, const char *workspace)
{
    struct table table = {.dim_last = true};

    for (int id = 0; id < SETTING_COUNT; id++) {
        if (id == S_IMAGE && !spec_text(spec, S_IMAGE) && !spec_text(spec, S_DOCKERFILE))
            table_add(&table,
                      LIST("image", "(the base)", path_short(host_base_dockerfile(&spec->host))));
        if (id == S_WORKDIR && !spec_text(spec, S_WORKDIR))
            table_add(&table, LIST("workdir", lua_quoted(spec_workdir(spec)), "default"));
        if (id == S_ENV)
            add_environment(&table, spec);
        else if (id != S_ENV_FILES)
            add_setting(&table, spec, id);
    }
    print_heading(spec, workspace);
    table_print(&table);
}

static cJSON *setting_json(const struct spec *spec, enum setting_id id)
{
    bool is_single = settings[id].shape == SINGLE;
    cJSON *items = is_single ? cJSON_CreateNull() : cJSON_CreateArray();

    FOR_EACH_TEXT (key, shown_keys(spec, id)) {
        cJSON *item = is_single ? (items = cJSON_CreateObject()) : json_append_object(items);
        const struct entry *entry = spec_last_write(spec, id, key);

        if (!is_single)
            json_set_text(item, "key", key);
        cJSON_AddItemToObject(item, "value", entry_json(entry));
        json_set_text(item, "layer", layer_names[entry->layer]);
        json_set_text(item, "file", entry->layer == L_DEFAULT ? NULL : entry->origin.file);
        cJSON_AddItemToObject(item, "line",
                              entry->origin.line ? cJSON_CreateNumber(entry->origin.line)
                                                 : cJSON_CreateNull());
    }
    return items;
}

static int print_json(const struct spec *spec, struct err *err)
{
    cJSON *json = cJSON_CreateObject();

    json_set_integer(json, "format", SHOW_FORMAT);
    json_set_text(json, "tool", spec->tool.name);
    json_set_text(json, "profile", spec->tool.profile);
    cJSON_AddBoolToObject(json, "profile_exists", path_is_dir(spec->tool.profile_dir));
    json_set_text(json, "mode", spec->mode == MODE_SERVICE ? "service" : "command");
    json_set_text(json, "container",
                  spec->mode == MODE_SERVICE || spec_runs_in_service(spec) ? "service" : "new");
    json_set_text(json, "base_dockerfile", host_base_dockerfile(&spec->host));
    json_set_text(json, "workdir", spec_workdir(spec));
    json_set_list(json, "args", spec->args);
    cJSON *all = cJSON_AddObjectToObject(json, "settings");
    for (int id = 0; id < SETTING_COUNT; id++)
        cJSON_AddItemToObject(all, settings[id].name, setting_json(spec, id));

    const char *text = cJSON_Print(json);
    if (!text_is_utf8(text))
        return fail(err, "a value or an argument is not UTF-8, which JSON cannot carry");
    puts(text);
    return 0;
}

int verb_show(struct command *command, struct err *err)
{
    struct spec *spec;

    if (load_word(command, &spec, err) < 0)
        return -1;
    if (command->modifiers & M_JSON)
        return print_json(spec, err);
    print_table(spec, command->invocation.workspace);
    return 0;
}
