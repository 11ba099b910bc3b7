local agent = require "dbox.agent"

description = "Claude Code, on the current directory"
agent.bring("@anthropic-ai/claude-code", "claude")
agent.system_link("/etc/claude-code/CLAUDE.md", "/sandbox/NOTE.md")
agent.system_file("/etc/claude-code/managed-settings.d/dbox.json", ('{"hooks": {%s}}'):format(agent.json_hooks {
    { "UserPromptSubmit", "prompt" },
    { "Stop", "done" },
    { "StopFailure", "done" },
    { "PreToolUse", "waiting", matcher = "AskUserQuestion|ExitPlanMode" },
    { "Notification", "waiting", matcher = "permission_prompt|elicitation_dialog" },
}))

-- from_host() names a file of MCP servers, which only a flag can add to the profile's own.
local servers = 'set -- ${DBOX_MCP_CONFIG:+"--mcp-config=$DBOX_MCP_CONFIG"} "$@"; '
local is_chosen = agent.has_flag { "--permission-mode", "--allow-dangerously-skip-permissions", "--restricted" }
local skipping = is_chosen and { "claude" } or { "claude", "--dangerously-skip-permissions" }
command = agent.approvals { off = skipping, on = { "claude" }, first = servers }

agent.project()
mounts["~/.claude"] = agent.state "claude"
env.CLAUDE_CONFIG_DIR = "/home/devuser/.claude" -- which moves ~/.claude.json in there too
env.IS_SANDBOX = 1 -- without it, Claude refuses to skip permissions as root
env.DISABLE_UPDATES = 1
pre_exec.setup = agent.setup "claude"

open_hosts = { "claude.ai", "claude.com", "platform.claude.com", "console.anthropic.com" }
allow_hosts = { "api.anthropic.com", "mcp-proxy.anthropic.com", "platform.claude.com", "claude.ai", "claude.com" }
