local agent = require "dbox.agent"

description = "OpenAI Codex, on the current directory"
agent.bring("@openai/codex", "codex")
agent.system_link("/etc/codex/config.toml", "/tmp/codex-note.toml") -- see setup.sh

local hooks = {}
for name, words in pairs {
    UserPromptSubmit = "prompt UserPromptSubmit", Stop = "done", Interrupt = "done", PermissionRequest = "waiting",
} do
    hooks[#hooks + 1] = ('[[hooks.%s]]\nhooks = [{ type = "command", command = "%s" }]'):format(
        name, agent.event_hook(words))
end
agent.system_file("/etc/codex/requirements.toml", table.concat(hooks, "\n"))

local bypass = "--dangerously-bypass-approvals-and-sandbox"
command = { "codex" }
if not agent.has_flag { bypass, "--yolo", "-a", "--ask-for-approval", "--approve-for-me", "-s", "--sandbox" } then
    command = agent.approvals { off = { "codex", bypass }, on = { "codex" } }
end

agent.project()
mounts["~/.codex"] = agent.state "codex"
env.CODEX_SQLITE_HOME = agent.sqlite(".codex", "*.sqlite")
pre_exec.setup = agent.setup "codex"

open_hosts = { "auth.openai.com" }
allow_hosts = { "api.openai.com", "auth.openai.com", "chatgpt.com" }
