/*
 * The user's settings for an agent, in JSON, TOML or Starlark, as agent.from_host() reads them.
 * What cannot be read is left out in plain words, and what is handed on is JSON.
 */
#include "fuzz.h"

static void check_agent(const char *home, const char *name)
{
    struct spec *spec = sample_spec(MODE_COMMAND);

    spec->host.home = home;
    spec->tool.name = name;
    run_config(spec, "require('dbox.agent').from_host { settings = true }");

    const struct entry *handed = spec_entry(spec, S_ENV, "DBOX_HOST_SETTINGS");
    assert(!handed || cJSON_IsObject(cJSON_Parse(handed->value->text)));
    /* Lua's own errors name the module that they arose in. */
    FOR_EACH_TEXT (line, list_lines(spec_entry(spec, S_PRE_EXEC, "from_host")->value->text))
        assert(!text_matches("leave_out*.lua:[0-9]*:?attempt?to*", line, 0) &&
               !text_matches("leave_out*.lua:[0-9]*:?bad?argument*", line, 0));
}

void check_input(const char *data, size_t len)
{
    const char *home = folder_fresh();

    FOR_EACH_TEXT (name,
                   LIST("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"))
        unsetenv(name);
    folder_fill(home, data, len);
    FOR_EACH_TEXT (dir, LIST(".claude", ".codex", ".gemini", ".config/opencode"))
        if (path_is_dir(path_join(home, dir)))
            check_agent(home, path_name(dir + 1));
}
