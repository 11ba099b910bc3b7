local agent = require "dbox.agent"
local dbox = require "dbox"

description = "Claude Code, on the current directory"
dbox.npm { "@anthropic-ai/claude-code" }
agent.system_link("/etc/claude-code/CLAUDE.md", "/sandbox/NOTE.md")
tmux_in_iterm = true

command = { "claude" }
if not agent.has_flag { "--permission-mode", "--allow-dangerously-skip-permissions", "--restricted" } then
    command = agent.approvals { off = { "claude", "--dangerously-skip-permissions" }, on = { "claude" } }
end

agent.project()
mounts["~/.claude"] = agent.state "claude"
env.CLAUDE_CONFIG_DIR = "/home/devuser/.claude" -- which moves ~/.claude.json in there too
env.IS_SANDBOX = 1 -- or root may not skip permissions
env.DISABLE_UPDATES = 1
pre_exec.setup = agent.setup "claude"

allow_hosts = { "api.anthropic.com", "platform.claude.com", "claude.ai", "claude.com" }
