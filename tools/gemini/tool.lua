local agent = require "dbox.agent"

description = "Gemini CLI, on the current directory"
agent.bring("@google/gemini-cli", "gemini")
-- Gemini does not attach an image that a prompt names, and drops the folder from its path.
-- So the model is told where to look.
local images = "A pasted image is named as @PATH, and is not attached. To see it, use read_file on /tmp/dbox-paste/PATH"
agent.system_file("/etc/gemini-cli/note-hook", ([[
[ "$1" = "${DBOX_NOTE_EVENT:-SessionStart}" ] || exit 0
exec jq -Rs '{hookSpecificOutput: {additionalContext: (. + "- %s")}}' /sandbox/NOTE.md]]):format(images))
agent.system_file("/etc/gemini-cli/system-defaults.json", ([[
{"context": {"includeDirectories": ["/tmp/dbox-paste"]},
 "hooks": {"SessionStart": [{"hooks": [
    {"name": "dbox-note", "type": "command", "command": "sh /etc/gemini-cli/note-hook SessionStart"}]}],
  "BeforeAgent": [{"hooks": [{"type": "command", "command": "%s"},
    {"name": "dbox-note", "type": "command", "command": "sh /etc/gemini-cli/note-hook BeforeAgent"}]}],
%s}}]]):format(agent.event_hook "prompt BeforeAgent", agent.json_hooks {
    { "AfterAgent", "done" }, { "Notification", "waiting" },
}))

-- Outside a session, a note from SessionStart goes before the prompt, and --resume then leaves out both.
local is_session = ctx.tty and not agent.has_flag { "-p", "--prompt" }
env.DBOX_NOTE_EVENT = is_session and "SessionStart" or "BeforeAgent"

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
agent.login_hint {
    keys = { "GEMINI_API_KEY", "GOOGLE_API_KEY" },
    with = { "GOOGLE_GEMINI_BASE_URL", "GOOGLE_GENAI_USE_VERTEXAI" },
    instead = { "GOOGLE_APPLICATION_CREDENTIALS" },
    files = { [".gemini/*cred*.json"] = ".", [".gemini/.env"] = "_KEY" },
}
pre_exec.setup = agent.setup "gemini"

--- Gemini keeps a project's chats and memory in tmp/NAME. It takes the name from the directory, adds
--- a number if another has that, and notes it in projects.json. On another machine that file is out
--- of sight, so the plain name is always among those returned.
---@return string[]
local function folder_names()
    local plain = ctx.workdir():match("[^/]*$"):lower():gsub("[^a-z0-9]+", "-"):match "^%-?(.-)%-?$"
    plain = plain == "" and "project" or plain
    local is_read, registry = pcall(ctx.json, agent.state("gemini").source .. "/projects.json")
    local projects = is_read and type(registry) == "table" and registry.projects
    local taken, name, count = {}, plain, 0
    for path, noted in pairs(type(projects) == "table" and projects or {}) do
        -- A run can write that file, so a name must not lead anywhere else.
        if path == ctx.workdir() and #tostring(noted) < 200 and tostring(noted):find "^[a-z0-9-]+$" then
            return { plain, noted }
        end
        taken[noted] = true
    end
    while taken[name] do
        count = count + 1
        name = ("%s-%d"):format(plain, count)
    end
    return { plain, name }
end

agent.offer_from_host()
agent.conversations(function(place)
    for _, name in ipairs(folder_names()) do
        mounts[("~/.gemini/tmp/%s/chats"):format(name)] = agent.state("places/" .. place)
    end
end)
if is_session then
    agent.resume_hint "--resume "
end
agent.path_flags {
    ["--include-directories"] = "folders", ["--policy"] = "inputs", ["--admin-policy"] = "inputs",
    ["--session-file"] = "input",
}

open_hosts = { "accounts.google.com" }
allow_hosts = {
    "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com",
}
