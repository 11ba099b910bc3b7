/* Appends entries to a spec, under the rules of their layer. */
#include "config/config.h"

enum { ENTRY_BYTES_LIMIT = 8 << 20 };

const char *const layer_names[] = {"default", "global",  "shipped",  "tool",
                                   "profile", "project", "projects", "command line"};

struct spec *spec_new(const struct host *host, const struct tool *tool, enum mode mode)
{
    struct spec *spec = NEW(struct spec);
    struct origin origin = {"default", 0};

    spec->host = *host;
    spec->tool = *tool;
    spec->mode = mode;
    for (int id = 0; id < SETTING_COUNT; id++) {
        bool is_set = settings[id].shape == SET;
        FOR_EACH_TEXT (word, list_split(settings[id].fallback, " "))
            spec_set_text(spec, id, is_set ? word : "", is_set ? "true" : word, origin,
                          &(struct err){0});
    }
    return spec;
}

static void append(struct spec *spec, struct entry *entry)
{
    struct entry **bucket = &spec->buckets[spec_bucket_of(spec, entry->setting, entry->key)];
    struct entry **last_of = &spec->last_of[entry->setting];

    if (entry->overrides)
        entry->overrides->overridden = true;
    entry->position = spec->entry_count++;
    entry->next_in_bucket = *bucket;
    *bucket = entry;
    *(spec->last ? &spec->last->next : &spec->first) = entry;
    *(*last_of ? &(*last_of)->next_of_setting : &spec->first_of[entry->setting]) = entry;
    spec->last = *last_of = entry;
}

static size_t bytes_of(const char *key, const struct value *value)
{
    size_t bytes = strlen(key) + (value && value->text ? strlen(value->text) : 0);

    for (size_t i = 0; value && i < value->argv.len; i++)
        bytes += strlen(value->argv.at[i]) + 64;
    return bytes;
}

static int blame(enum setting_id id, struct origin origin, struct err *err)
{
    err->message = fmt("%s: %s", settings[id].name, err->message);
    return with_origin(err, origin);
}

/* Rewrites a key in the one form that entries keep, so that "~/a/" meets "/home/devuser/a". */
int spec_key(enum setting_id id, const char **key, struct err *err)
{
    struct value parsed = {.text = *key};

    if (settings[id].parse_key && settings[id].parse_key(&parsed, err) < 0)
        return -1;
    *key = parsed.text;
    return 0;
}

/* Checks value->text as the setting asks, and completes or rewrites the value. */
int spec_parse(const struct spec *spec, enum setting_id id, struct value *value, struct err *err)
{
    if (settings[id].type == T_BOOL_OR_PATH && parse_bool(value, &(struct err){0}) == 0)
        return 0;
    if (settings[id].flags & HOST_PATH)
        return resolve_host_path(spec, value, err);
    return settings[id].parse_value ? settings[id].parse_value(value, err) : 0;
}

bool spec_is_full(const struct spec *spec)
{
    return spec->entry_count >= ENTRY_LIMIT || spec->entry_bytes > ENTRY_BYTES_LIMIT;
}

/* Counts bytes against the spec's limit on size. */
int spec_charge(struct spec *spec, size_t bytes, struct err *err)
{
    spec->entry_bytes += bytes;
    if (spec_is_full(spec))
        return fail(err, "past the limit of %d values or 8 MiB for one tool", ENTRY_LIMIT);
    return 0;
}

/* A companion has its run's network, and none of what the global layer gives to every run. */
static bool is_kept_from_companion(const struct entry *entry)
{
    enum setting_id id = entry->setting;

    return id == S_NETWORK || id == S_PORTS || id == S_DEVCONTAINER || id == S_ON_CREATE ||
           id == S_STANDBY ||
           (entry->layer == L_GLOBAL &&
            (id == S_ENV || id == S_ENV_FILES || id == S_MOUNTS || id == S_PRE_EXEC ||
             id == S_POST_EXEC || id == S_GPUS || id == S_BUILD ||
             (id != S_RUNTIME && (settings[id].flags & NOT_IN_PROJECT))));
}

/* Checks an entry against the rules of its layer. Returns 1 if it is to be left out. */
static int admit(struct spec *spec, struct entry *entry, struct err *err)
{
    enum setting_id id = entry->setting;

    if (spec_key(id, &entry->key, err) < 0)
        return -1;
    entry->overrides = (struct entry *)spec_last_write(spec, id, entry->key);
    if ((settings[id].flags & PROFILE_ONLY) && spec->layer != L_PROFILE &&
        spec->layer != L_PROJECTS) {
        const char *file = entry->origin.file;
        bool is_flat = file && text_matches("-m */mappings */mappings.local", file, 0);

        err_set(err, "only a profile can set these, or two profiles would claim the same one");
        return with_hint(err, "move the line into %s/%s, and into profiles/template for new ones",
                         spec->tool.profile_dir, is_flat ? "mappings" : "profile.lua");
    }
    if (spec_charge(spec, bytes_of(entry->key, entry->value), err) < 0)
        return -1;
    if (spec->layer != L_PROJECT)
        return spec->is_companion && is_kept_from_companion(entry);
    int verdict = project_permits(spec, entry, err);
    if (verdict == LEFT_OUT_ALOUD) {
        err->origin = entry->origin;
        spec_problem(spec, err, true);
    }
    return verdict < 0 ? -1 : verdict != 0;
}

/* The value is copied; NULL removes the key. */
int spec_set(struct spec *spec, enum setting_id id, const char *key, const struct value *value,
             struct origin origin, struct err *err)
{
    struct entry *entry = NEW(struct entry);

    *entry = (struct entry){.setting = id, .key = key, .origin = origin, .layer = spec->layer};
    if (value)
        entry->value = memcpy(NEW(struct value), value, sizeof(*value));
    int is_left_out = admit(spec, entry, err);
    if (is_left_out < 0)
        return blame(id, origin, err);
    if (!is_left_out)
        append(spec, entry);
    return 0;
}

int spec_set_text(struct spec *spec, enum setting_id id, const char *key, const char *text,
                  struct origin origin, struct err *err)
{
    struct value value = {.text = text};

    if (spec_parse(spec, id, &value, err) < 0)
        return blame(id, origin, err);
    return spec_set(spec, id, key, &value, origin, err);
}

/* Removes a value, or every key. */
int spec_clear(struct spec *spec, enum setting_id id, struct origin origin, struct err *err)
{
    if (id == S_ENV && spec_clear(spec, S_ENV_FILES, origin, err) < 0)
        return -1;
    if (settings[id].shape == SINGLE)
        return spec_set(spec, id, "", NULL, origin, err);

    const struct entry *entry = spec->cleared_to[id] ? spec->cleared_to[id] : spec->first_of[id];
    for (; (entry = entry_in_force(entry)); entry = entry->next_of_setting)
        if (spec_set(spec, id, entry->key, NULL, origin, err) < 0)
            return -1;
    spec->cleared_to[id] = spec->last_of[id];
    return 0;
}

/* Reading goes on after a problem, so that one run reports them all, each once. */
void spec_problem(struct spec *spec, const struct err *err, bool is_warning)
{
    struct problem **end = &spec->problems;
    int alike = 0;

    /* The project's file never stops a tool that does not mount the project. */
    is_warning |= spec->layer == L_PROJECT && spec->is_outside_project;
    spec->error_count += !is_warning;
    for (; *end; end = &(*end)->next) {
        const struct err *known = &(*end)->err;

        if (known->origin.line == err->origin.line && streq(known->origin.file, err->origin.file) &&
            streq(known->message, err->message))
            return;
        alike += (*end)->is_warning == is_warning;
    }
    if (alike < PROBLEM_LIMIT) {
        *end = NEW(struct problem);
        **end = (struct problem){*err, is_warning, NULL};
    }
}

void spec_error(struct spec *spec, struct err *err, struct origin origin)
{
    err->origin = origin;
    spec_problem(spec, err, false);
}
