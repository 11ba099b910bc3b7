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

open_hosts = { "claude.ai", "auth.openai.com", "github.com" }
allow_hosts = {
    "api.anthropic.com", "platform.claude.com", "api.openai.com", "auth.openai.com", "chatgpt.com",
    "generativelanguage.googleapis.com", "github.com", "api.github.com", "*.githubcopilot.com",
}
