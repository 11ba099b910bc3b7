--- What the shipped agents share: `local agent = require "dbox.agent"`, in a tool.lua.
local dbox = require "dbox"

local agent = {}

local QUESTIONS = { "-h", "--help", "-v", "-V", "--version" }
local root = select(2, ...):match "^(.*)/lua/dbox/agent%.lua$"

--- A path in the current profile. A tool's relative paths start in its folder of the user's tree.
---@param path string
---@return string
local function in_profile(path)
    return ("profiles/%s/%s"):format(ctx.profile, path)
end

--- A folder that belongs to the profile: `mounts["~/.x"] = agent.state "x"`.
--- It lies below the profile's own files, which a run must never be able to write.
---@param name string
---@return dbox.Mount
function agent.state(name)
    return dir(in_profile("data/" .. name))
end

--- Whether the user passed one of these flags or words, with or without a value.
---@param flags string[]
---@return boolean
function agent.has_flag(flags)
    for _, argument in ipairs(ctx.args) do
        if argument == "--" then
            break
        end
        for _, flag in ipairs(flags) do
            local is_short = flag:match "^%-.$"
            if (is_short and argument:sub(1, 2) or argument:match "^[^=]*") == flag then
                return true
            end
        end
    end
    return false
end

--- Whether the user's first argument is one of these words.
---@param words string[]
---@return boolean
function agent.has_subcommand(words)
    for _, word in ipairs(words) do
        if ctx.args[1] == word then
            return true
        end
    end
    return false
end

--- Mounts the current directory and records it for --undo, keeps its package caches, and lets images be pasted.
--- `--version` and `--help` need no project, so they answer from anywhere.
function agent.project()
    if #ctx.args ~= 1 or not agent.has_flag(QUESTIONS) then
        mounts[ctx.cwd] = dir(ctx.cwd)
    end
    dbox.caches()
    dbox.dependencies()
    paste = true
    snapshot = true
end

---@param path string
---@param making string  shell text, to which the path is added
local function add_to_image(path, making)
    local name = path:match("[^/]*$"):gsub("[^%w.]", "_")
    build["file-" .. name] = ("mkdir -p %s && %s%s"):format(dbox.quote(path:match "^(.*)/"), making, dbox.quote(path))
end

--- Installs an agent as dbox.bring does. The build then fails unless `PROGRAM --version` works.
---@param package string
---@param program string
function agent.bring(package, program)
    dbox.bring { package }
    -- images/fit-portable runs it, after the steps that later files add.
    build["check-version"] = "mkdir -p /opt/dbox/checks && : >/opt/dbox/checks/" .. dbox.quote(program)
end

--- Writes a file of the image, such as an agent's system-wide settings.
---@param path string
---@param text string
function agent.system_file(path, text)
    add_to_image(path, ("printf '%%s\\n' %s >"):format(dbox.quote(text)))
end

--- The same for a file that is made only when the container runs.
---@param path string
---@param target string
function agent.system_link(path, target)
    add_to_image(path, ("ln -sf %s "):format(dbox.quote(target)))
end

--- Puts a file of a shipped tool's folder into the image.
---@param path string
---@param shipped string  such as "pi/events.js"
function agent.system_copy(path, shipped)
    agent.system_file(path, assert(ctx.read(("%s/tools/%s"):format(root, shipped))))
end

--- The command that an agent's hook runs to send an event: see agent/hook.sh for the words.
---@param words string
---@return string
function agent.event_hook(words)
    if not build["file-agent_hook"] then
        agent.system_file("/etc/dbox/agent-hook", assert(ctx.read(root .. "/lua/dbox/agent/hook.sh")))
    end
    return "sh /etc/dbox/agent-hook " .. words
end

--- Such hooks as members of a JSON object, in the form that Claude and Gemini share.
---@param events { [1]: string, [2]: string, matcher: string? }[]  the agent's name for each, and dbox's
---@return string
function agent.json_hooks(events)
    local members = {}
    for i, event in ipairs(events) do
        local command = agent.event_hook(event[2] == "prompt" and "prompt " .. event[1] or event[2])
        members[i] = ('"%s": [{%s"hooks": [{"type": "command", "command": "%s"}]}]'):format(
            event[1], event.matcher and ('"matcher": "%s", '):format(event.matcher) or "", command)
    end
    return table.concat(members, ",\n")
end

---@param argv string[]
---@return string  shell text that runs it with the user's arguments
local function exec_text(argv)
    local words = {}
    for i, word in ipairs(argv) do
        words[i] = word:match "^[%w_./=-]+$" and word or dbox.quote(word)
    end
    return ('exec %s "$@"'):format(table.concat(words, " "))
end

--- A `command` or `service` that is `off` unless NO_SKIP_PERMISSIONS is set, and `on` if it is.
--- Env files are sourced in the container, so only a shell there can choose.
---@param argvs { off: string[], on: string[], first: string? }  `first` is shell text that runs before
---@return dbox.Argv
function agent.approvals(argvs)
    local choice = 'if [ "${NO_SKIP_PERMISSIONS:-0}" = 0 ]; then %s; else %s; fi'
    return { "sh", "-c", (argvs.first or "") .. choice:format(exec_text(argvs.off), exec_text(argvs.on)), ctx.tool }
end

--- The text of a pre hook: a shipped tool's setup.sh, after the functions of agent/setup.sh.
---@param tool string
---@return string
function agent.setup(tool)
    return ("%s\nmay_ask=%s\n%s"):format(
        ctx.read(root .. "/lua/dbox/agent/setup.sh"),
        not agent.has_flag(QUESTIONS) and not agent.has_subcommand { "login", "auth", "setup-token" },
        ctx.read(("%s/tools/%s/setup.sh"):format(root, tool))
    )
end

--- Keeps an agent's SQLite files safe where locks on the profile's folder fail: see agent/sqlite.sh.
---@param folder string  where the agent has them by itself, below ~
---@param pattern string  a glob of their names
---@return string  the folder that the agent must be told to use instead
function agent.sqlite(folder, pattern)
    local functions = ctx.read(root .. "/lua/dbox/agent/sqlite.sh")
    local arguments = ('"$HOME"/%s %s'):format(dbox.quote(folder), dbox.quote(pattern))
    mounts["~/.sqlite"] = volume()
    pre_exec.sqlite = ("%s\nenter %s\n"):format(functions, arguments)
    post_exec.sqlite = ("%s\nleave %s\n"):format(functions, arguments)
    return "/home/devuser/.sqlite/files"
end

--- Shows the agent your own instructions, skills, commands, subagents and MCP servers, read-only.
--- Under any other tool it does nothing, so it can stand in global.lua.
function agent.from_host()
    require("dbox.agent.host").show()
end

--- A random secret, made on first use and kept in the profile: `env.TOKEN = agent.token "token"`.
---@param name string  its file
---@return dbox.Secret
function agent.token(name)
    local path = file(in_profile(name)).source --[[@as string]]
    host_pre[name] = function(run)
        if not ctx.exists(path) then
            run.exec { "sh", root .. "/lua/dbox/agent/token.sh", path }
        end
        if ctx.mode == "service" then
            print(("dbox: the generated %s is in %s"):format(name, path))
        end
    end
    return secret { file = path }
end

return agent
