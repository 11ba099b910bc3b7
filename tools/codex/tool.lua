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
agent.login_hint {
    keys = { "CODEX_API_KEY" },
    files = { [".codex/auth.json"] = ".", [".codex/config.toml"] = "^[^#]*(model_provider|openai_base_url)" },
}
pre_exec.setup = agent.setup "codex"

agent.offer_from_host()
agent.conversations(function(place) mounts["~/.codex/sessions"] = agent.state("places/" .. place) end)
if not agent.has_flag { "exec", "e" } then
    agent.resume_hint "resume "
end
agent.path_flags {
    ["--add-dir"] = "folder", ["-C"] = "folder", ["--cd"] = "folder", ["-i"] = "inputs", ["--image"] = "inputs",
    ["--output-schema"] = "input", ["-o"] = "output", ["--output-last-message"] = "output",
}

open_hosts = { "auth.openai.com" }
allow_hosts = { "api.openai.com", "auth.openai.com", "chatgpt.com" }
