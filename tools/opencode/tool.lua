local agent = require "dbox.agent"
local dbox = require "dbox"

description = "OpenCode, on the current directory; -u serves it"
dbox.npm { "opencode-ai" }
agent.system_file("/etc/opencode/opencode.json", '{"instructions": ["/sandbox/NOTE.md"]}')

-- A variable, because --auto breaks the subcommands that follow it.
env.OPENCODE_PERMISSION = '{"*":"allow"}'
local asking = 'OPENCODE_PERMISSION={"bash":"ask","edit":"ask","webfetch":"ask"}'
local function opencode(...)
    return agent.approvals { off = { "opencode", ... }, on = { "env", asking, "opencode", ... } }
end

command = opencode()
command_container = "new"
service = opencode("serve", "--hostname", "0.0.0.0", "--port", "4096")
ready = { "curl", "--silent", "--max-time", "5", "http://127.0.0.1:4096/global/health" } -- a 401 will do
env.OPENCODE_SERVER_PASSWORD = agent.token "password"

agent.project()
mounts["~/.config/opencode"] = agent.state "config"
mounts["~/.local/share/opencode"] = agent.state "share"
mounts["~/.local/state/opencode"] = agent.state "state"
mounts["~/.cache/opencode"] = agent.state "cache"
env.OPENCODE_DISABLE_AUTOUPDATE = 1

open_hosts = { "opencode.ai", "auth.openai.com" }
allow_hosts = {
    "opencode.ai", "*.opencode.ai", "api.anthropic.com", "api.openai.com", "auth.openai.com", "chatgpt.com",
    "generativelanguage.googleapis.com",
}
