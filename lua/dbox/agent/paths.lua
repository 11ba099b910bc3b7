--- agent.path_flags(): finds the host's paths among an agent's arguments.
local dbox = require "dbox"

local paths = {}

--- What follows a flag. The agent writes in a "folder", reads an "input", and creates an "output".
--- A plural takes every word up to the next flag. The flag "@" stands for words such as @notes.md.
---@alias dbox.PathFlag "folder"|"folders"|"input"|"inputs"|"output"

--- Calls `visit` with each value of one of the flags.
---@param flags table<string, dbox.PathFlag>
---@param visit fun(flag: string, value: string)
local function each_value(flags, visit)
    local open
    for _, word in ipairs(ctx.args) do
        local flag, attached = word:match "^(%-%-[^=]+)=(.*)"
        if word == "--" then
            return
        elseif flag or word:find "^%-" then
            open = not flag and flags[word] and word or nil
            if flags[flag] then visit(flag, attached) end
        elseif open then
            visit(open, word)
            open = flags[open]:find "s$" and open or nil
        elseif flags["@"] and word:find "^@" then
            visit("@", word)
        end
    end
end

--- Makes a path absolute without looking at the disk, as the agents do.
---@param base string
---@param path string
---@return string
local function absolute(base, path)
    local parts = {}
    for part in (path:find "^/" and path or base .. "/" .. path):gmatch "[^/]+" do
        if part == ".." then
            table.remove(parts)
        elseif part ~= "." then
            parts[#parts + 1] = part
        end
    end
    return "/" .. table.concat(parts, "/")
end

--- A value may as well be JSON or a prompt, which ctx.exists refuses if it is too long for a path.
---@param path string
---@return boolean
local function exists(path)
    local is_path, is_there = pcall(ctx.exists, path)
    return is_path and is_there
end

--- The argument of the -m that shows `source` at `target`.
---@param source string
---@param target string
---@param kind dbox.PathFlag
---@return string
local function mapping(source, target, kind)
    local text = source
    if source ~= target or not exists(source) then
        local is_folder = exists(source) and not pcall(ctx.read, source) and kind ~= "output"
        text = ("%s:%s:%s"):format(is_folder and "d" or "f", source, target)
    end
    text = kind:find "^input" and text .. ":ro" or text
    return text:find "^[%w_./:-]+$" and text or dbox.quote(text)
end

--- Shell text that warns unless the container has the path, or nil if the host lacks it too.
---@param flag string
---@param path string
---@param kind dbox.PathFlag
---@return string?
local function check(flag, path, kind)
    local source, target = absolute(ctx.cwd, path), absolute(ctx.workdir(), path)
    if path == "" or path:find "%c" or not exists(kind == "output" and absolute(source, "..") or source) then
        return nil
    end
    local test = "is_mounted " .. dbox.quote(target)
    if kind == "output" then
        test = ("%s || is_mounted %s"):format(test, dbox.quote(absolute(target, "..")))
    end
    local message = ("%s names %s, which is not mounted in the box"):format(flag, path)
    local advice = ("before the tool's name, add: -m %s"):format(mapping(source, target, kind))
    return ("%s || warn %s %s"):format(test, dbox.quote(message), dbox.quote(advice))
end

--- The calls of agent/hints.sh. The container has the last word, since only it has all the mounts.
---@param flags table<string, dbox.PathFlag>
---@return string[]
function paths.checks(flags)
    local calls = {}
    each_value(flags, function(flag, value)
        local is_list = flags[flag]:find "s$" and not exists(absolute(ctx.cwd, value))
        for path in value:gsub("^@", ""):gmatch(is_list and "[^,]+" or ".+") do
            calls[#calls + 1] = check(flag, path, flags[flag])
        end
    end)
    return calls
end

return paths
