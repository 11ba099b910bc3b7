local agent = require "dbox.agent"

description = "OpenCode, on the current directory; -u serves it"
agent.bring("opencode-ai", "opencode")
agent.system_copy("/etc/opencode/events.js", "opencode/events.js")
agent.system_file("/etc/opencode/opencode.json",
    '{"instructions": ["/sandbox/NOTE.md"], "plugin": ["file:///etc/opencode/events.js"]}')

-- --auto approves what would be asked, and leaves Plan mode and the user's own `deny` rules alone.
-- It must follow `run`, and breaks any other subcommand.
local subcommands = {
    "acp", "agent", "attach", "auth", "completion", "db", "debug", "export", "github", "import", "mcp", "models",
    "plugin", "pr", "providers", "run", "serve", "session", "stats", "uninstall", "upgrade", "web",
}
local asking = { "env", 'OPENCODE_PERMISSION={"bash":"ask","edit":"ask","webfetch":"ask"}', "opencode" }
local serving = { "serve", "--hostname", "0.0.0.0", "--port", "4096" }
if agent.has_subcommand { "run" } then
    command = agent.approvals {
        first = "shift; ", off = { "opencode", "run", "--auto" }, on = { asking[1], asking[2], "opencode", "run" },
    }
else
    command = agent.approvals { off = { "opencode", not agent.has_flag(subcommands) and "--auto" or nil }, on = asking }
end
command_container = "new"
service = agent.approvals {
    off = { "opencode", table.unpack(serving) }, on = { asking[1], asking[2], "opencode", table.unpack(serving) },
}
ready = { "curl", "--silent", "--max-time", "5", "http://127.0.0.1:4096/global/health" } -- a 401 also means it is up
env.OPENCODE_SERVER_PASSWORD = agent.token "password"

agent.project()
mounts["~/.config/opencode"] = agent.state "config"
mounts["~/.local/share/opencode"] = agent.state "share"
mounts["~/.local/state/opencode"] = agent.state "state"
mounts["~/.cache/opencode"] = agent.state "cache"
local databases = agent.sqlite(".local/share/opencode", "opencode.db place-*.db")
env.OPENCODE_DB = databases .. "/opencode.db"
env.OPENCODE_DISABLE_AUTOUPDATE = 1
agent.login_hint {
    keys = agent.PROVIDER_KEYS,
    with = { "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL" },
    files = { [".local/share/opencode/auth.json"] = '"type"', [".config/opencode/opencode.json*"] = '"provider"' },
}

agent.offer_from_host()
agent.conversations(function(place) env.OPENCODE_DB = ("%s/place-%s.db"):format(databases, place) end)
if not agent.has_flag(subcommands) then
    agent.resume_hint "-s "
end
local path_flags = { ["-f"] = "inputs", ["--file"] = "inputs" }
if not agent.has_flag { "attach", "--attach" } then
    path_flags["--dir"] = "folder" -- otherwise it is a path of the server's
end
agent.path_flags(path_flags)

open_hosts = { "opencode.ai", "auth.openai.com" }
allow_hosts = {
    "opencode.ai", "*.opencode.ai", "api.anthropic.com", "api.openai.com", "auth.openai.com", "chatgpt.com",
    "generativelanguage.googleapis.com",
}
