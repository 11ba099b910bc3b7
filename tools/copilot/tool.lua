local agent = require "dbox.agent"

description = "GitHub Copilot CLI, on the current directory"
agent.bring("@github/copilot", "copilot")
agent.system_link("/etc/copilot/dbox.instructions.md", "/sandbox/NOTE.md")
env.COPILOT_CUSTOM_INSTRUCTIONS_DIRS = "/etc/copilot" -- it loads only *.instructions.md from there
agent.system_file("/etc/github-copilot/policy.d/dbox.json", ([[
{"version": 1, "hooks": {
 "userPromptSubmitted": [{"type": "command", "bash": "%s"}],
 "agentStop": [{"type": "command", "bash": "%s"}],
 "notification": [{"type": "command", "bash": "%s", "matcher": "permission_prompt|elicitation_dialog"}]}}]]
):format(agent.event_hook "prompt", agent.event_hook "done", agent.event_hook "waiting"))

-- The variable allows its tools and trusts the folder; the flag adds paths and addresses.
local subcommands = {
    "app", "completion", "config", "help", "init", "instruction", "login", "lsp", "mcp", "memories", "plugin",
    "sandbox", "sessions", "skill", "update", "version", "workflow",
}
command = { "copilot" }
if not agent.has_subcommand(subcommands) and not agent.has_flag { "--allow-all", "--yolo" } then
    command = agent.approvals {
        off = { "env", "COPILOT_ALLOW_ALL=true", "copilot", "--allow-all" }, on = { "copilot" },
    }
end

agent.project()
mounts["~/.copilot"] = agent.state "copilot"
mounts["~/.cache/copilot"] = agent.state "cache" -- it unpacks itself there
env.COPILOT_AUTO_UPDATE = "false"
agent.login_hint {
    keys = { "COPILOT_PROVIDER_API_KEY", "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN" },
    with = { "COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_TYPE", "COPILOT_MODEL" },
    instead = { "COPILOT_PROVIDER_BASE_URL" },
    files = { [".copilot/config.json"] = '"login"' },
}

agent.conversations(function(place) mounts["~/.copilot/session-state"] = agent.state("places/" .. place) end)
agent.resume_hint "--resume="
agent.path_flags {
    ["--add-dir"] = "folder", ["-C"] = "folder", ["--log-dir"] = "folder", ["--attachment"] = "input",
    ["--plugin-dir"] = "input", ["--additional-mcp-config"] = "input", ["--share"] = "output",
    ["--usage-output-file"] = "output",
}

-- It always runs on glibc, but on Alpine it goes by the image's ldd and looks for its addons under musl's name.
pre_exec.addons = [[
grep -qs musl /usr/bin/ldd || exit 0
copilot --version >/dev/null 2>&1 # unpacks them
for build in ~/.cache/copilot/pkg/*/*/prebuilds/linux-* ~/.cache/copilot/pkg/*/*/ripgrep/bin/linux-*; do
    [ ! -d "$build" ] || ln -sfn "${build##*/}" "${build%/*}/linuxmusl-${build##*-}"
done
]]

open_hosts = { "github.com" }
allow_hosts = { "github.com", "api.github.com", "*.githubcopilot.com" }
