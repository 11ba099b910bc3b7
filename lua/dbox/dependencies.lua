--- dbox.dependencies(): finds the folders of a project that the host and the box cannot share.
local node = require "dbox.dependencies.node"

local dependencies = {}

-- Every run searches, so the search must stay short in a project of any size.
local DEPTH, MOST_IN_A_LEVEL = 2, 100

---@class dbox.Folder
---@field path string
---@field has table<string, boolean>  true for a folder, and false for anything else
---@field folders string[]  the paths of those that may hold a part of the project

---@param path string
---@return dbox.Folder
local function open(path)
    local names, folders = ctx.list(path)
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

--- The folders near the root, and those on the way to the current directory. Parents come first.
---@return dbox.Folder[]
local function search()
    local root, found, seen = ctx.realpath(ctx.repo), {}, {}
    local level = { root }
    for _ = 0, DEPTH do
        local below = {}
        for _, path in ipairs(#level <= MOST_IN_A_LEVEL and level or {}) do
            found[#found + 1], seen[path] = open(path), true
            table.move(found[#found].folders, 1, #found[#found].folders, #below + 1, below)
        end
        level = below
    end
    local path = root
    for name in ctx.realpath(ctx.cwd):sub(#root + 1):gmatch "[^/]+" do
        path = path .. "/" .. name
        found[#found + 1] = not seen[path] and open(path) or nil
    end
    return found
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
    local version = ("\n" .. config):match "\nversion[_a-z]* *= *(%d+%.%d+)" or ""
    local may_be_the_boxs = home == "/usr/bin" or home == "/usr/local/bin"
    return not may_be_the_boxs or ctx.exists(("%s/python%s"):format(home, version))
end

---@param folder dbox.Folder
local function keep_python_and_rust_apart(folder)
    for name, is_folder in pairs(folder.has) do
        local path = folder.path .. "/" .. name
        if is_folder and (name == "target" and folder.has["Cargo.toml"] ~= nil
                or name:lower():find "env" and is_hosts_environment(path)) then
            mounts[path] = mounts[path] or scratch { path }
        end
    end
end

function dependencies.keep_apart()
    if not require("dbox").mounts_project() or ctx.repo == "/" or ctx.realpath(ctx.repo) == ctx.realpath(ctx.home) then
        return
    end
    local is_member = {}
    for _, folder in ipairs(search()) do
        keep_python_and_rust_apart(folder)
        if folder.has["package.json"] ~= nil and not is_member[folder.path] then
            local members = node.members(folder, open)
            for _, member in ipairs(members) do
                is_member[member.path] = true
                keep_python_and_rust_apart(member)
            end
            node.keep_apart(folder, members)
        end
    end
end

return dependencies
