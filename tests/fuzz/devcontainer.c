/* A devcontainer.json, after a first line that is its image's label: neither gets past a limit. */
#include "fuzz.h"

#define STATE CONTAINER_HOME "/.tool"

/* A tool that mounts the project, and keeps a login in a folder that a variable names. */
static struct spec *sample_tool(void)
{
    struct spec *spec = sample_spec(MODE_COMMAND);
    struct value project = {.kind = V_DIR, .text = SAMPLE_CWD, .is_project = true};
    struct value state = {.kind = V_DIR, .text = SAMPLE_LAYER "/data"};
    struct origin origin = {"tool.lua", 1};
    struct err err;

    spec_set(spec, S_MOUNTS, SAMPLE_CWD, &project, origin, &err);
    spec_set(spec, S_MOUNTS, STATE, &state, origin, &err);
    spec_set_text(spec, S_ENV, "TOOL_DIR", STATE, origin, &err);
    return spec;
}

static struct spec *apply(cJSON *json, const char *label)
{
    struct devcontainer *devcontainer = NEW(struct devcontainer);
    struct spec *spec = sample_tool();

    *devcontainer = (struct devcontainer){.file = SAMPLE_CWD "/.devcontainer.json",
                                          .folder = SAMPLE_CWD,
                                          .json = json,
                                          .label = label};
    if (*json_text(json, "build/dockerfile"))
        devcontainer->dockerfile = SAMPLE_CWD "/Dockerfile";
    devcontainer_apply(spec, devcontainer, sample_tool());
    return spec;
}

static void check_limits(const struct spec *spec)
{
    struct mounts mounts = spec_mounts(spec);

    FOR_EACH_ENTRY (entry, spec) {
        const struct value *value = entry->value;

        if (entry->layer != L_PROJECT)
            continue;
        assert(!(settings[entry->setting].flags & NOT_IN_PROJECT));
        if (entry->setting == S_MOUNTS && value)
            assert(value->kind == V_SCRATCH || streq(value->text, SAMPLE_CWD));
        if (entry->setting == S_ENV)
            assert(!list_has(LIST("HOME", "TOOL_DIR"), entry->key));
    }
    assert(streq(mounts_holding(&mounts, STATE "/login")->source, SAMPLE_LAYER "/data"));
    for (const struct problem *problem = spec->problems; problem; problem = problem->next)
        assert(!problem->is_warning || !strpbrk(problem->err.message, "\n\r\033"));
}

void check_input(const char *data, size_t len)
{
    const char *text = saved_text(data, len), *file = text ? strchr(text, '\n') : NULL;
    cJSON *json = file ? json_parse_as_typed(file, &(int){0}) : NULL;

    if (!cJSON_IsObject(json))
        return;
    struct spec *alone = apply(json, ""), *merged = apply(json, text_before(text, "\n"));
    check_limits(alone);
    check_limits(merged);
    /* A label chooses no image, and adds no error. */
    assert(streq(spec_text(alone, S_IMAGE), spec_text(merged, S_IMAGE)) ||
           !spec_text(merged, S_IMAGE));
    assert(merged->error_count == alone->error_count);
}
