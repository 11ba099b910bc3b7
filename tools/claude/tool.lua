local agent = require "dbox.agent"

description = "Claude Code, on the current directory"
agent.bring("@anthropic-ai/claude-code", "claude")
agent.system_link("/etc/claude-code/CLAUDE.md", "/sandbox/NOTE.md")
agent.system_file("/etc/claude-code/managed-settings.d/dbox.json", ('{"hooks": {%s}}'):format(agent.json_hooks {
    { "UserPromptSubmit", "prompt" },
    { "SessionStart", "resumed", matcher = "resume" },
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
agent.login_hint {
    keys = { "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN" },
    with = { "ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL" },
    instead = { "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY" },
    files = {
        [".claude/.credentials.json"] = "claudeAiOauth",
        [".claude/.claude.json"] = "primaryApiKey",
        [".claude/settings.json"] = "ANTHROPIC_(AUTH_TOKEN|API_KEY|BASE_URL)|apiKeyHelper|CLAUDE_CODE_USE_",
    },
}
pre_exec.setup = agent.setup "claude"

agent.offer_from_host()
agent.conversations(function(place)
    env.CLAUDE_CODE_PROJECT_DIR_NAME = place
    -- setup.sh shares the memory. A linked worktree has its main one's, but a workspace of it cannot tell.
    local is_linked, link = pcall(ctx.read, ctx.repo .. "/.git")
    env.DBOX_MEMORY_ROOT = is_linked and link and link:match "^gitdir: (/[^\n]*)/%.git/worktrees/" or ""
end)
if not agent.has_flag { "-p", "--print" } then
    agent.resume_hint "--resume "
end
agent.path_flags {
    ["--add-dir"] = "folders", ["--mcp-config"] = "inputs", ["--settings"] = "input", ["--agents"] = "input",
    ["--plugin-dir"] = "input", ["--system-prompt-file"] = "input", ["--append-system-prompt-file"] = "input",
    ["--debug-file"] = "output",
}

open_hosts = { "claude.ai", "claude.com", "platform.claude.com", "console.anthropic.com" }
allow_hosts = { "api.anthropic.com", "mcp-proxy.anthropic.com", "platform.claude.com", "claude.ai", "claude.com" }
