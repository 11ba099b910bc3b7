local agent = require "dbox.agent"

description = "Gemini CLI, on the current directory"
agent.bring("@google/gemini-cli", "gemini")
-- Gemini does not attach an image that a prompt names, and drops the folder from its path.
-- So the model is told where to look.
local images = "A pasted image is named as @PATH, and is not attached. To see it, use read_file on /tmp/dbox-paste/PATH"
agent.system_file("/etc/gemini-cli/system-defaults.json", ([[
{"context": {"includeDirectories": ["/tmp/dbox-paste"]},
 "hooks": {"SessionStart": [{"hooks": [{"name": "dbox-note", "type": "command",
    "command": "jq -Rs '{hookSpecificOutput: {additionalContext: (. + \"- %s\")}}' /sandbox/NOTE.md"}]}],
%s}}]]):format(images, agent.json_hooks {
    { "BeforeAgent", "prompt" }, { "AfterAgent", "done" }, { "Notification", "waiting" },
}))

-- After a flag, a subcommand would be sent to the model as a prompt.
local subcommands = { "mcp", "extensions", "extension", "skills", "skill", "hooks", "hook", "gemma", "models" }
command = { "gemini" }
if not agent.has_subcommand(subcommands) and not agent.has_flag { "-y", "--yolo", "--approval-mode" } then
    command = agent.approvals { off = { "gemini", "--yolo" }, on = { "gemini" } }
end

agent.project()
mounts["~/.gemini"] = agent.state "gemini"
env.GEMINI_CLI_TRUST_WORKSPACE = "true" -- an untrusted folder cancels --yolo
env.NO_BROWSER = "true"
pre_exec.setup = agent.setup "gemini"

open_hosts = { "accounts.google.com" }
allow_hosts = {
    "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com",
}
