--- agent.ide(): an editor listens on a loopback port, and describes itself in ide/PORT.lock.
local dbox = require "dbox"

local ide = {}

local LOCKS = (ctx.getenv "CLAUDE_CONFIG_DIR" or "~/.claude") .. "/ide"

--- Whether an editor's folder holds the current directory. One above the project, such as the home
--- directory, counts only if dbox was started in that editor's terminal.
---@param folder any
---@param is_parent boolean
---@return boolean
local function is_project(folder, is_parent)
    if type(folder) ~= "string" or not folder:find "^/" or not dbox.under(folder) then
        return false
    end
    return is_parent or #ctx.realpath(folder) >= #ctx.realpath(ctx.repo)
end

---@param port string
---@param is_parent boolean
---@return boolean
local function has_project_open(port, is_parent)
    local lock = ctx.json(("%s/%s.lock"):format(LOCKS, port))
    -- A lock outlives an editor that has crashed, and its port may be another program's by now.
    if not is_parent and ctx.os == "linux" and not ctx.exists(("/proc/%d"):format(lock.pid)) then
        return false
    end
    for _, folder in ipairs(lock.workspaceFolders) do
        if is_project(folder, is_parent) then
            return true
        end
    end
    return false
end

--- Prefers the editor in whose terminal dbox runs. A lock that is half written counts as none.
---@return string? port
local function find_editor()
    local named, found = ctx.getenv "CLAUDE_CODE_SSE_PORT", nil
    for _, name in ipairs(ctx.list(LOCKS)) do
        local port = name:match "^(%d+)%.lock$"
        local is_read, is_open = pcall(has_project_open, port, port == named)
        if port and is_read and is_open and (not found or port == named) then
            found = port
        end
    end
    return found
end

function ide.connect()
    local port = find_editor()
    if not port then
        return
    end
    allow_localhost = { port }
    env.CLAUDE_CODE_SSE_PORT = port
    env.CLAUDE_CODE_IDE_SKIP_VALID_CHECK = 1 -- the box may have the project at another path
    env.CLAUDE_CODE_IDE_SKIP_AUTO_INSTALL = 1
    -- The lock has the editor's token, which must reach neither --show nor the profile's other projects.
    env.DBOX_IDE_LOCK = secret { file = ("%s/%s.lock"):format(LOCKS, port) }
    mounts["~/.claude/ide"] = scratch()
    -- Claude removes a lock whose process it cannot see.
    pre_exec.ide = ("umask 077; jq -n 'env.DBOX_IDE_LOCK | fromjson | del(.pid)' >~/.claude/ide/%s.lock"):format(port)
end

return ide
