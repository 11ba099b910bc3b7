--- dbox.dependencies(): finds the folders of a project that the host and the box cannot share.
local node = require "dbox.dependencies.node"

local dependencies = {}

-- Every run searches, so the search must stay short in a project of any size.
local DEPTH, MOST_SUBFOLDERS, MOST_IN_A_FOLDER, MOST_NAMES = 2, 200, 2000, 30000

---@class dbox.Folder
---@field path string
---@field has table<string, boolean>  true for a folder, and false for anything else
---@field folders string[]  the paths of those that may hold a part of the project

local names_left = MOST_NAMES

---@param path string
---@param most integer?  names
---@return dbox.Folder
local function open(path, most)
    local names, folders = ctx.list(path, math.min(most or MOST_IN_A_FOLDER, names_left))
    names_left = names_left - #names
    local folder = { path = path, has = {}, folders = {} }
    for _, name in ipairs(names) do
        folder.has[name] = false
    end
    for _, name in ipairs(folders) do
        -- An engine takes no other name for a mount.
        folder.has[name] = utf8.len(name) ~= nil and not name:find "%c"
        if folder.has[name] and not name:find "^%." and name ~= "node_modules" and name ~= "target" then
            folder.folders[#folder.folders + 1] = path .. "/" .. name
        end
    end
    return folder
end

--- A virtual environment is tied to the Python that made it. One that an earlier run has made names a
--- Python in the usual place of an image, which the host lacks.
---@param path string
---@return boolean
local function is_hosts_environment(path)
    local is_read, config = pcall(ctx.read, path .. "/pyvenv.cfg")
    if not is_read or not config then
        return false
    end
    local home = ("\n" .. config):match "\nhome *= *([^\r\n]*)" or ""
    local version = ("\n" .. config):match "\nversion[_a-z]* *= *(%d%.%d%d?)" or ""
    local may_be_the_boxs = home == "/usr/bin" or home == "/usr/local/bin"
    return not may_be_the_boxs or ctx.exists(("%s/python%s"):format(home, version))
end

---@param folder dbox.Folder
local function keep_python_and_rust_apart(folder)
    -- uv would make it on its first use in the box, and leave the host one that is dead.
    if folder.has["uv.lock"] ~= nil and folder.has[".venv"] ~= false then
        mounts[folder.path .. "/.venv"] = mounts[folder.path .. "/.venv"] or scratch { folder.path .. "/.venv" }
    end
    for name, is_folder in pairs(folder.has) do
        local path = folder.path .. "/" .. name
        if is_folder and (name == "target" and folder.has["Cargo.toml"] ~= nil
                or name:lower():find "env" and is_hosts_environment(path)) then
            mounts[path] = mounts[path] or scratch { path }
        end
    end
end

function dependencies.keep_apart()
    local root = ctx.realpath(ctx.repo)
    if not require("dbox").mounts_project() or root == "/" or root == ctx.realpath(ctx.home) then
        return
    end
    ---@type table<string, dbox.Folder>
    local visited = {}

    ---@param path string
    ---@return dbox.Folder
    local function visit(path)
        if not visited[path] then
            local folder = open(path, path == root and MOST_NAMES // 2 or nil)
            visited[path] = folder
            keep_python_and_rust_apart(folder)
            if folder.has["package.json"] ~= nil then
                local members = node.members(folder, open)
                for _, member in ipairs(members) do
                    visited[member.path] = member
                    keep_python_and_rust_apart(member)
                end
                node.keep_apart(folder, members)
            end
        end
        return visited[path]
    end

    -- The way to the current directory comes first, in case the search has to be cut short.
    local level, path = { visit(root) }, root
    for name in ctx.realpath(ctx.cwd):sub(#root + 1):gmatch "[^/]+" do
        path = path .. "/" .. name
        visit(path)
    end
    for _ = 1, DEPTH do
        local below = {}
        for _, parent in ipairs(level) do
            for _, child in ipairs(#parent.folders <= MOST_SUBFOLDERS and names_left > 0 and parent.folders or {}) do
                below[#below + 1] = visit(child)
            end
        end
        level = below
    end
end

return dependencies
