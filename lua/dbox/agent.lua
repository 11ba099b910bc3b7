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

--- The text of a pre hook that has the functions of one of this module's scripts.
---@param name string
---@param calls string[]  lines of shell text
---@return string
local function script(name, calls)
    return ("%s\n%s\n"):format(ctx.read(("%s/lua/dbox/agent/%s"):format(root, name)), table.concat(calls, "\n"))
end

--- What the user types to run this tool with this profile.
---@return string
local function tool_word()
    return ctx.profile == "default" and ctx.tool or ctx.tool .. "-" .. ctx.profile
end

--- The same after `d`, with the workspace: without it, a pasted line would run on the project itself.
---@param flags string  more of dbox's flags, each followed by a space
---@return string
local function command_line(flags)
    return ("d %s%s%s"):format(ctx.workspace and ("-w %s "):format(ctx.workspace) or "", flags, tool_word())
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

--- Whether the user only asks for help or a version, or logs in.
---@return boolean
local function needs_no_login()
    return agent.has_flag(QUESTIONS) or agent.has_subcommand { "login", "auth", "setup-token" }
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
        not needs_no_login(),
        ctx.read(("%s/tools/%s/setup.sh"):format(root, tool))
    )
end

--- Keeps an agent's SQLite files safe where locks on the profile's folder fail: see agent/sqlite.sh.
---@param folder string  where the agent has them by itself, below ~
---@param pattern string  globs of their names, with spaces between
---@return string  the folder that the agent must be told to use instead
function agent.sqlite(folder, pattern)
    local arguments = ('"$HOME"/%s %s'):format(dbox.quote(folder), dbox.quote(pattern))
    mounts["~/.sqlite"] = volume()
    pre_exec.sqlite = script("sqlite.sh", { "enter " .. arguments })
    post_exec.sqlite = script("sqlite.sh", { "leave " .. arguments })
    return "/home/devuser/.sqlite/files"
end

--- Whether the agent's usual store holds this project's conversations. Agents file those by the
--- working directory, which several projects can have in common, as devcontainers often do. The
--- first project to run there keeps the usual store.
---@return boolean
local function owns_workdir()
    if ctx.workdir() == ctx.cwd then
        return true
    end
    local owners = ctx.realpath(in_profile("data/workdirs" .. ctx.workdir() .. "/.owner"))
    local mine = owners .. "/" .. ctx.place
    if ctx.exists(owners) then
        return ctx.exists(mine)
    end
    host_pre.conversations = function(run) run.exec { "mkdir", "-p", mine } end
    return true
end

--- Gives each place conversations of its own. Where the usual store would mix them, as in a
--- workspace, `separate` is called to point the agent at another.
---@param separate fun(place: string)  gets a name of letters, digits, _ and -
function agent.conversations(separate)
    finally.conversations = function()
        if not agent.has_flag(QUESTIONS) and (ctx.workspace or not owns_workdir()) then
            local label = (ctx.workspace or ctx.repo:match "[^/]*$"):gsub("[^%w_]", "-")
            separate(("%s-%s"):format(label:sub(1, 40), ctx.place))
        end
    end
end

--- An agent's own advice on resuming would start it on the host. This adds the line for the box.
---@param words string  what goes before the conversation's id, such as "--resume "
function agent.resume_hint(words)
    local line = command_line "" .. " " .. words
    if ctx.tty then
        post_exec.resume_hint = ([[
            id=$(grep -sxE '[A-Za-z0-9_-]+' /tmp/dbox-conversation) || exit 0
            printf 'dbox: to resume it in the box: %%s%%s\n' %s "$id" >&2]]):format(dbox.quote(line))
    end
end

--- The usual keys of an agent that works with many providers.
agent.PROVIDER_KEYS = {
    "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY", "OPENCODE_API_KEY",
    "DEEPSEEK_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY", "XAI_API_KEY",
}

---@class dbox.AgentLogin
---@field keys string[]  the variables that can hold a key
---@field with string[]?  those that go with a key, such as its endpoint
---@field instead string[]?  those that choose another way to log in
---@field files table<string, string>  by path below ~, a regular expression that finds a login there

--- Names the `-e` to add if the host has a key, and the run has neither a key nor a login.
---@param login dbox.AgentLogin
function agent.login_hint(login)
    local function exported(names)
        local found = {}
        for _, name in ipairs(names or {}) do
            found[#found + 1] = (ctx.getenv(name) or "") ~= "" and name or nil
        end
        return found
    end
    local keys, with = exported(login.keys), exported(login.with)
    if #keys == 0 or ctx.mode == "service" or needs_no_login() then
        return
    end
    local calls = { ("end_if_set %s %s"):format(table.concat(login.keys, " "), table.concat(login.instead or {}, " ")) }
    for path, pattern in pairs(login.files) do
        calls[#calls + 1] = ("end_if_found %s ~/%s"):format(dbox.quote(pattern), path)
    end
    -- A key for another endpoint must not go to the usual one, so the advice has both.
    local flags = "-e " .. table.concat({ keys[1], table.unpack(with) }, " -e ")
    local message = tool_word() .. " has no login, and the box does not get your " .. table.concat(keys, " or ")
    local advice = ("to pass it: %s ..."):format(command_line(flags .. " "))
    calls[#calls + 1] = ("warn %s %s"):format(dbox.quote(message), dbox.quote(advice))
    -- Only the container knows what its env files set, and on another machine what the profile holds.
    pre_exec.login_hint = script("hints.sh", calls)
end

--- Warns, with the `-m` to add, if one of these flags names a path that the box lacks.
---@param flags table<string, dbox.PathFlag>
function agent.path_flags(flags)
    finally.path_flags = function()
        local calls = #ctx.args > 0 and require("dbox.agent.paths").checks(flags) or {}
        if #calls > 0 then
            pre_exec.path_flags = script("hints.sh", calls)
        end
    end
end

local has_chosen = false

--- Shows the agent your own instructions, skills, commands, subagents and MCP servers, read-only.
--- With `{ settings = true }` it also gets your model and deny rules; with `false`, nothing.
--- Under any other tool it does nothing, so it can stand in global.lua.
---@param options { settings: boolean? }|false|nil
function agent.from_host(options)
    if options and (type(options) ~= "table" or next(options) and type(options.settings) ~= "boolean") then
        error("from_host takes nothing, false, or { settings = true }", 2)
    end
    has_chosen = true
    if options ~= false then
        require("dbox.agent.host").show(options and options.settings or false)
    end
end

--- Asks once whether to do that, unless one of the user's files has called from_host().
function agent.offer_from_host()
    finally.from_host = function()
        local home = not has_chosen and not agent.has_flag(QUESTIONS) and require("dbox.agent.host").home()
        local question = "Use your %s for `d %s`? It gets a copy of your instructions, skills,\n"
            .. "      MCP servers, model and deny rules, and never your login."
        if home and ctx.ask("from-host", question:format(home, tool_word())) then
            agent.from_host { settings = true }
        end
    end
end

--- Lets Claude's /ide reach an editor that has this project open. Through that editor, Claude can
--- open and save files of the host. Under any other tool it does nothing.
function agent.ide()
    -- An editor would save to the project itself, which a workspace is meant to spare.
    if ctx.tool == "claude" and not ctx.workspace then
        require("dbox.agent.ide").connect()
    end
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
