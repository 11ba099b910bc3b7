/*
 * Turns a devcontainer.json, and the label devcontainer.metadata of its image, into entries of the
 * project's layer, which has that layer's limits. What is not obeyed is named in one warning.
 */
#include "config/devreader.h"

enum { LABEL_ENTRY_LIMIT = 200 };
enum {
    BOOLEAN = cJSON_True | cJSON_False,
    COMMAND = cJSON_String | cJSON_Array | cJSON_Object,
    ANYTHING = BOOLEAN | COMMAND | cJSON_Number,
};

/* How a member of the label is merged with the file's. */
enum merge {
    FILE_ONLY,
    COLLECTED, /* every value counts, the file's last */
    LAST_WINS,
};

static void for_editor(struct reader *reader, const cJSON *item)
{
    if (!dev_says_nothing(item))
        dev_leave_to_editor(reader, reader->member);
}

/* Each tool obeys only the part under its own name, and dbox defines none. */
static void read_customizations(struct reader *reader, const cJSON *tools)
{
    for_editor(reader, tools);
    if (json_at(tools, "dbox"))
        dev_ignore(reader, "customizations.dbox");
}

/* For a member that is true of every run, and cannot be turned off. */
static void read_always_on(struct reader *reader, const cJSON *item)
{
    if (cJSON_IsFalse(item))
        dev_ignore(reader, reader->member);
}

static void read_shutdown_action(struct reader *reader, const cJSON *action)
{
    if (!streq(action->valuestring, "stopContainer"))
        dev_ignore(reader, reader->member);
}

/*
 * The members that dbox knows, in the order in which they are read. One without a function is read
 * with the workspace, the image or the features, or holds of every run. Any other is not obeyed.
 */
static const struct rule {
    const char *name;
    int types;
    enum merge merge;
    void (*read)(struct reader *reader, const cJSON *item);
} rules[] = {
    {"$schema", ANYTHING, FILE_ONLY, NULL},
    {"image", ANYTHING, FILE_ONLY, NULL},
    {"build", ANYTHING, FILE_ONLY, NULL},
    {"dockerFile", cJSON_String, FILE_ONLY, NULL},
    {"context", ANYTHING, FILE_ONLY, NULL},
    {"workspaceFolder", ANYTHING, FILE_ONLY, NULL},
    {"workspaceMount", ANYTHING, FILE_ONLY, NULL},
    {"overrideFeatureInstallOrder", cJSON_Array, FILE_ONLY, NULL},
    {"features", cJSON_Object, FILE_ONLY, dev_read_features},
    {"id", cJSON_String, COLLECTED, dev_read_feature_id},
    {"containerUser", cJSON_String, LAST_WINS, dev_read_user},
    {"remoteUser", cJSON_String, LAST_WINS, dev_read_user},
    {"userEnvProbe", cJSON_String, LAST_WINS, dev_read_probe},
    {"containerEnv", cJSON_Object, COLLECTED, dev_read_variables},
    {"runArgs", cJSON_Array, FILE_ONLY, dev_read_run_args},
    {"remoteEnv", cJSON_Object, COLLECTED, dev_read_variables},
    {"secrets", cJSON_Object, FILE_ONLY, dev_read_secrets},
    {"mounts", cJSON_Array, COLLECTED, dev_read_mounts},
    {"forwardPorts", cJSON_Array, COLLECTED, dev_read_forward_ports},
    {"appPort", cJSON_Number | cJSON_String | cJSON_Array, FILE_ONLY, dev_read_app_port},
    {"portsAttributes", cJSON_Object, COLLECTED, dev_read_ports_attributes},
    {"otherPortsAttributes", cJSON_Object, LAST_WINS, dev_read_port_attributes},
    {"hostRequirements", cJSON_Object, COLLECTED, dev_read_requirements},
    {"onCreateCommand", COMMAND, COLLECTED, dev_read_creation},
    {"updateContentCommand", COMMAND, COLLECTED, dev_read_creation},
    {"postCreateCommand", COMMAND, COLLECTED, dev_read_creation},
    {"postStartCommand", COMMAND, COLLECTED, dev_read_start},
    {"postAttachCommand", COMMAND, COLLECTED, dev_read_attach},
    {"waitFor", cJSON_String, LAST_WINS, dev_read_wait_for},
    {"init", BOOLEAN, COLLECTED, NULL},
    {"overrideCommand", BOOLEAN, LAST_WINS, read_always_on},
    {"updateRemoteUserUID", BOOLEAN, LAST_WINS, read_always_on},
    {"shutdownAction", cJSON_String, LAST_WINS, read_shutdown_action},
    {"customizations", cJSON_Object, COLLECTED, read_customizations},
    {"name", ANYTHING, FILE_ONLY, for_editor},
    {"extensions", ANYTHING, COLLECTED, for_editor}, /* these two are older than customizations */
    {"settings", ANYTHING, COLLECTED, for_editor},
};

static bool applies(const struct reader *reader, const struct rule *rule)
{
    return rule->merge != FILE_ONLY || !dev_in_label(reader);
}

static bool is_overridden(const struct reader *reader, const struct rule *rule)
{
    for (const cJSON *part = reader->part->next; part && rule->merge == LAST_WINS;
         part = part->next)
        if (json_at(part, rule->name) && !cJSON_IsNull(json_at(part, rule->name)))
            return true;
    return false;
}

static void read_member(struct reader *reader, const struct rule *rule)
{
    if (!applies(reader, rule) || is_overridden(reader, rule))
        return;
    reader->member = rule->name;
    const cJSON *item = dev_member(reader, rule->name, rule->types);
    if (item && rule->read)
        rule->read(reader, item);
}

static bool is_known(const struct reader *reader, const char *name)
{
    for (size_t i = 0; i < COUNT(rules); i++)
        if (streq(rules[i].name, name))
            return applies(reader, &rules[i]);
    return false;
}

static void ignore_the_rest(struct reader *reader)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, reader->part) {
        if (!is_known(reader, item->string) && !dev_says_nothing(item))
            dev_ignore(reader, item->string);
        else if (is_known(reader, item->string) && item != json_at(reader->part, item->string))
            dev_ignore(reader, fmt("a second %s", item->string));
    }
}

static bool is_list_of_objects(const cJSON *list)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, list)
        if (!cJSON_IsObject(item))
            return false;
    return cJSON_IsArray(list) && cJSON_GetArraySize(list) <= LABEL_ENTRY_LIMIT;
}

/* Lists the entries of the label, which is one object or a list of them, and then the file. */
static cJSON *list_parts(struct reader *reader)
{
    const char *text = reader->own->label;
    cJSON *label = cJSON_ParseWithOpts(text, NULL, true), *parts = cJSON_CreateArray();

    if (cJSON_IsObject(label))
        cJSON_AddItemToArray(parts, label);
    else if (is_list_of_objects(label))
        parts = label;
    else if (*text)
        list_add(&reader->ignored_in_label, "all of it, which is malformed");
    cJSON *file = cJSON_Duplicate(reader->own->json, true);
    cJSON_AddItemToArray(parts, file);
    reader->part = file;
    return parts;
}

static void warn_of_ignored(const struct reader *reader)
{
    struct err warning = {.origin = reader->origin};
    struct list clauses = {0}, in_label = {0};

    FOR_EACH_TEXT (name, reader->ignored_in_label)
        if (!list_has(reader->ignored, name))
            list_add(&in_label, name);
    if (reader->ignored.len > 0)
        list_add(&clauses, list_join(reader->ignored, ", "));
    if (in_label.len > 0)
        list_add(&clauses, fmt("in the image's label: %s", list_join(in_label, ", ")));
    if (clauses.len == 0)
        return;
    warning.message = fmt("not obeyed: %s", list_join(clauses, "; "));
    if (reader->wants_services)
        warning.hint = "a run has no Docker; for a database or another service, use `with`";
    spec_problem(reader->spec, &warning, true);
}

static void read_parts(struct reader *reader, const cJSON *parts)
{
    const cJSON *file = reader->part;

    dev_read_workspace(reader);
    dev_read_image(reader);
    dev_hold_variables(reader);
    for (size_t i = 0; i < COUNT(rules); i++)
        cJSON_ArrayForEach (reader->part, parts)
            read_member(reader, &rules[i]);
    cJSON_ArrayForEach (reader->part, parts)
        ignore_the_rest(reader);
    reader->part = file;
    dev_add_start_hook(reader);
}

void devcontainer_apply(struct spec *spec, struct devcontainer *devcontainer,
                        const struct spec *first)
{
    const char *below = path_below(path_real(spec->host.repo), devcontainer->folder);
    const char *local = path_join(spec->host.repo, below ? below : "");
    struct reader reader = {.spec = spec,
                            .first = first,
                            .own = devcontainer,
                            .origin.file = devcontainer->file,
                            .local = local,
                            .inside = local};

    spec->layer = L_PROJECT;
    spec->layer_dir = local;
    spec->devcontainer = devcontainer;
    if (json_at(devcontainer->json, "dockerComposeFile")) {
        struct err err = {.message = "dbox does not run Docker Compose",
                          .hint = "in a " PROJECT_FILE
                                  ", name the main service's `image` or `dockerfile`, "
                                  "and the others in `with`; or ignore this file with `d --deny`"};

        spec_error(spec, &err, reader.origin);
        return;
    }
    read_parts(&reader, list_parts(&reader));
    warn_of_ignored(&reader);
}
