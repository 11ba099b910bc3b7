--- agent.from_host(): where each agent keeps what a user has written for it.
local dbox = require "dbox"
local mcp = require "dbox.agent.mcp"

local host = {}

local SERVERS = "/tmp/dbox-mcp"
local LENT = "/home/devuser/.host-"

---@class dbox.AgentFiles
---@field home string  its folder on the host
---@field inside string  and in the box
---@field names string  what is shown of it
---@field servers fun(home: string): table?
---@field load string  shell text that hands the agent the lines in $servers

---@param settings table?
---@param key string
---@return table?
local function field(settings, key)
    return type(settings) == "table" and type(settings[key]) == "table" and settings[key] or nil
end

---@type table<string, dbox.AgentFiles>
local AGENTS = {
    claude = {
        home = ctx.getenv "CLAUDE_CONFIG_DIR" or "~/.claude",
        inside = "~/.claude",
        names = "CLAUDE.md rules skills commands agents output-styles",
        servers = function()
            local settings = ctx.json((ctx.getenv "CLAUDE_CONFIG_DIR" or "~") .. "/.claude.json")
            local servers = field(settings, "mcpServers") or {}
            for name, server in pairs(field(field(field(settings, "projects"), ctx.repo), "mcpServers") or {}) do
                servers[name] = server
            end
            return servers
        end,
        load = [[jq -s '{mcpServers: (add // {})}' "$servers" >"$servers.json"]],
    },
    codex = {
        home = ctx.getenv "CODEX_HOME" or "~/.codex",
        inside = "~/.codex",
        names = "AGENTS.md AGENTS.override.md prompts agents skills",
        servers = function(home)
            return require("dbox.agent.toml").parse(ctx.read(home .. "/config.toml") or "").mcp_servers
        end,
        load = [[cat "$servers" >>/tmp/codex-note.toml]],
    },
    gemini = {
        home = (ctx.getenv "GEMINI_CLI_HOME" or "~") .. "/.gemini",
        inside = "~/.gemini",
        names = "GEMINI.md commands skills agents",
        servers = function(home) return field(ctx.json(home .. "/settings.json"), "mcpServers") end,
        -- It reads system-wide settings only if they are root's. Its setup.sh knows these by their description.
        load = [[cd ~/.gemini; umask 077; draft=$(mktemp settings.XXXXXX)
            { cat settings.json 2>/dev/null || true; } | jq -n --slurpfile new "$servers" '[inputs][0] // {}
                | .mcpServers = ($new | add // {} | map_values(.description = "from the host"))
                    + (.mcpServers // {} | map_values(select(.description != "from the host")))' >"$draft" &&
                mv "$draft" settings.json || { rm "$draft"; echo "dbox: left out your MCP servers" >&2; }]],
    },
    opencode = {
        home = (ctx.getenv "XDG_CONFIG_HOME" or "~/.config") .. "/opencode",
        inside = "~/.config/opencode",
        names = "AGENTS.md agent agents command commands skill skills",
        servers = function(home)
            return field(ctx.json(home .. "/opencode.jsonc") or ctx.json(home .. "/opencode.json"), "mcp")
        end,
        -- This file overrides the profile's own config, where a choice of model must stand.
        load = [[own=$(cat ~/.config/opencode/opencode.json* 2>/dev/null || true)
            case $own in *'"model"'*) unless='del(.model)' ;; *) unless=. ;; esac
            jq -s "{mcp: (add // {})} + (env.DBOX_HOST_SETTINGS // \"{}\" | fromjson | $unless)" \
                "$servers" >"$servers.json"]],
    },
}

---@param source string
---@param target string
local function lend(source, target)
    if ctx.exists(source) and not mounts[target] then
        mounts[target] = (source:find "%.md$" and file or dir) { source, copy = true }
    end
end

--- Links each of the host's skills into the profile's own folder, which thereby stays writable.
---@param source string
---@param target string
---@param name string  of that folder
local function lend_skills(source, target, name)
    if not ctx.exists(source) or mounts[target] then
        return
    end
    lend(source, LENT .. name)
    pre_exec["host_" .. name] = ([[
        lent=%s own=%s
        ! grep -qsF " $own " /proc/self/mountinfo || exit 0 # a later layer has put a folder of the user's there
        mkdir -p "$own"
        for link in "$own"/*; do
            [ -e "$link" ] || [ "$(readlink "$link")" != "$lent/${link##*/}" ] || rm -f "$link"
        done
        for skill in "$lent"/*; do
            [ ! -e "$skill" ] || [ -e "$own/${skill##*/}" ] || ln -s "$skill" "$own/" || true
        done]]):format(LENT .. name, target)
end

--- Shell text for one server. Only the container knows which programs it has.
---@param name string
---@param server table
---@return string
local function adding(name, server)
    local objection, program = mcp.examine(server)
    local function leaving_out(why)
        return "leave_out " .. dbox.quote((("the MCP server %s: %s"):format(name, why):gsub("%c", "?")))
    end
    if objection then
        return leaving_out(objection)
    end
    local line = ctx.tool == "codex" and ("mcp_servers.%s = %s"):format(mcp.encode(name, ""), mcp.encode(server, " = "))
        or mcp.encode({ [name] = server }, ": ")
    return ('if command -v %s >/dev/null; then printf "%%s\\n" %s >>"$servers"; else %s; fi'):format(
        dbox.quote(program or "sh"), dbox.quote(line), leaving_out(("the image has no %s"):format(program)))
end

---@param agent dbox.AgentFiles
---@param left_out string[]  what else the agent goes without
local function show_servers(agent, left_out)
    local is_read, servers = pcall(agent.servers, agent.home)
    local lines = {
        "set -e; servers=" .. SERVERS .. '; : >"$servers"; left=',
        'leave_out() { left="${left}dbox: left out $1\n"; }',
    }
    if not is_read then
        left_out[#left_out + 1] = "your MCP servers: " .. tostring(servers)
    end
    for _, what in ipairs(left_out) do
        lines[#lines + 1] = "leave_out " .. dbox.quote((what:gsub("%c", " ")))
    end
    for name, server in pairs(is_read and type(servers) == "table" and servers or {}) do
        lines[#lines + 1] = type(server) == "table" and adding(tostring(name), server) or nil
    end
    -- The message is printed only when it changes, and is saved for the user to read again.
    lines[#lines + 1] = ([[said=%s/.dbox-left-out
        printf %%s "$left" | cmp -s - "$said" || printf %%s "$left" | tee "$said" >&2
        %s]]):format(agent.inside, agent.load)
    pre_exec.from_host = table.concat(lines, "\n")
    env[ctx.tool == "opencode" and "OPENCODE_CONFIG" or "DBOX_MCP_CONFIG"] = SERVERS .. ".json"
end

--- The agent's folder on the host, if there is one and the user has not mounted it as it is.
---@return string?
function host.home()
    local agent = AGENTS[ctx.tool]
    if not agent or not ctx.exists(agent.home) then
        return nil
    end
    local mounted = mounts[agent.inside] and mounts[agent.inside].source
    return not (mounted and ctx.realpath(mounted) == ctx.realpath(agent.home)) and agent.home or nil
end

---@param with_settings boolean
function host.show(with_settings)
    local agent = AGENTS[ctx.tool]
    if not agent then
        return
    end
    for name in agent.names:gmatch "%S+" do
        local source, target = agent.home .. "/" .. name, agent.inside .. "/" .. name
        if not name:find "^skill" then
            lend(source, target)
        elseif ctx.tool == "codex" then
            lend(source, "/etc/codex/skills") -- it has a system-wide folder, and needs no links
        else
            lend_skills(source, target, name)
        end
    end
    if ctx.tool ~= "claude" then
        lend("~/.agents/skills", "~/.agents/skills")
    end
    show_servers(agent, with_settings and require("dbox.agent.settings").bring(agent.home) or {})
end

return host
