local agent = require "dbox.agent"
local dbox = require "dbox"

description = "OpenAI Codex, on the current directory"
dbox.npm { "@openai/codex" }

local bypass = "--dangerously-bypass-approvals-and-sandbox"
command = { "codex" }
if not agent.has_flag { bypass, "--yolo", "-a", "--ask-for-approval", "--approve-for-me", "-s", "--sandbox" } then
    command = agent.approvals { off = { "codex", bypass }, on = { "codex" } }
end

mounts[ctx.cwd] = dir(ctx.cwd)
mounts["~/.codex"] = agent.state "codex"
pre_exec.setup = agent.setup "codex"

allow_hosts = { "api.openai.com", "auth.openai.com", "chatgpt.com" }
