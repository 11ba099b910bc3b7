local agent = require "dbox.agent"

description = "The pi coding agent, on the current directory"
agent.bring("@earendil-works/pi-coding-agent", "pi")
agent.system_copy("/etc/pi/events.js", "pi/events.js")

-- pi asks for no approvals. After a flag, a subcommand would be sent to the model as a prompt.
command = { "pi" }
if not agent.has_subcommand { "install", "remove", "uninstall", "update", "list", "config", "auth", "mcp" } then
    command = { "pi", "--append-system-prompt", "/sandbox/NOTE.md", "--extension", "/etc/pi/events.js" }
end

agent.project()
mounts["~/.pi"] = agent.state "pi"
env.PI_SKIP_VERSION_CHECK = 1
agent.login_hint {
    keys = agent.PROVIDER_KEYS, files = { [".pi/agent/auth.json"] = '"type"', [".pi/agent/models.json"] = "apiKey" },
}

agent.conversations(function(place) env.PI_CODING_AGENT_SESSION_DIR = "/home/devuser/.pi/agent/sessions/" .. place end)
if not agent.has_flag { "-p", "--print" } then
    agent.resume_hint "--session "
end
agent.path_flags {
    ["@"] = "input", ["-e"] = "input", ["--extension"] = "input", ["--skill"] = "input", ["--theme"] = "input",
    ["--prompt-template"] = "input", ["--append-system-prompt"] = "input", ["--fork"] = "input",
    ["--export"] = "input", ["--session"] = "folder", ["--session-dir"] = "folder", ["--agent-dir"] = "folder",
}

open_hosts = { "claude.ai", "auth.openai.com", "github.com" }
allow_hosts = {
    "api.anthropic.com", "platform.claude.com", "api.openai.com", "auth.openai.com", "chatgpt.com",
    "generativelanguage.googleapis.com", "github.com", "api.github.com", "*.githubcopilot.com",
}
