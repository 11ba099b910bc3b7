--- The part of dbox.dependencies() that is about npm, pnpm and Yarn.
local dbox = require "dbox"

local node = {}

local CPU = ({ amd64 = "x64", arm64 = "arm64" })[ctx.arch]
local PLATFORM_WORDS = { "darwin", "win32", "windows", "bsd", "android", "linux", "fsevents" }
local LOCKS = { "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb" }
local MOST_MEMBERS, DEEPEST_MEMBER, MOST_PACKAGES = 400, 3, 10000

--- A file of the project may be broken or huge, and that is no reason to stop a run.
---@generic T
---@param reader fun(path: string): T
---@param path string
---@return T?
local function try(reader, path)
    local is_read, contents = pcall(reader, path)
    return is_read and contents or nil
end

---@param folder string
---@return table
local function manifest_of(folder)
    local manifest = try(ctx.json, folder .. "/package.json")
    return type(manifest) == "table" and manifest or {}
end

--- The globs that name a monorepo's members.
---@param root dbox.Folder
---@return string[]
local function member_globs(root)
    local globs, declared = {}, manifest_of(root.path).workspaces
    for _, glob in ipairs(type(declared) ~= "table" and {} or type(declared.packages) == "table" and declared.packages
        or declared) do
        globs[#globs + 1] = type(glob) == "string" and glob or nil
    end
    local yaml = "\n" .. (try(ctx.read, root.path .. "/pnpm-workspace.yaml") or "") .. "\nend"
    for glob in (yaml:match "\npackages *:(.-)\n%a" or ""):gsub("#[^\n]*", ""):gmatch "[^%s'\"%[%],]+" do
        globs[#globs + 1] = glob ~= "-" and glob or nil
    end
    return globs
end

--- Lists the members of a monorepo. A folder that is none has no members.
---@param root dbox.Folder
---@param open fun(path: string): dbox.Folder
---@return dbox.Folder[]
function node.members(root, open)
    local members, seen, opened = {}, { [root.path] = true }, 0

    ---@param folder dbox.Folder
    ---@param glob string  what is left of it
    local function match(folder, glob)
        local part, rest = glob:match "^/*([^/]*)(.*)$"
        if part == "" and folder.has["package.json"] ~= nil and not seen[folder.path] then
            members[#members + 1], seen[folder.path] = folder, true
        elseif part == "." then
            match(folder, rest)
        elseif part == "**" then
            for depth = 0, DEEPEST_MEMBER do
                match(folder, ("/*"):rep(depth) .. rest)
            end
        elseif part ~= "" and select(2, part:gsub("%*", "")) <= 2 then -- more could take for ever to match
            local pattern = "/" .. part:gsub("%p", function(mark) return mark == "*" and "[^/]*" or "%" .. mark end)
            for _, path in ipairs(folder.folders) do
                if #members < MOST_MEMBERS and opened < 5 * MOST_MEMBERS and path:find(pattern .. "$") then
                    opened = opened + 1
                    match(open(path), rest)
                end
            end
        end
    end

    for i, glob in ipairs(member_globs(root)) do
        if i <= MOST_MEMBERS and #glob < 200 and not glob:find "%*%*.*%*%*" then
            match(root, glob)
        end
    end
    return members
end

--- Whether the `os` or `cpu` of a package.json lets it run on this one.
---@param choices any
---@param ours string?
---@return boolean
local function admits(choices, ours)
    local names_others = false
    for _, choice in ipairs(type(choices) == "table" and choices or { choices }) do
        if choice == ours then
            return true
        end
        names_others = names_others or not tostring(choice):find "^!"
    end
    return not names_others
end

--- True for a package that is another system's build, or that was compiled here, for the host's Node.
---@param path string
---@param name string
---@return boolean
local function is_hosts_own(path, name)
    for _, word in ipairs(PLATFORM_WORDS) do
        if name:find(word, 1, true) then
            local manifest = manifest_of(path)
            return not admits(manifest.os, "linux") or not admits(manifest.cpu, CPU)
        end
    end
    return ctx.exists(path .. "/build/Release") or ctx.exists(path .. "/lib/binding")
end

--- The folders in a folder, without those whose names ctx would refuse in a path.
---@param path string
---@param most integer
---@return string[]
local function package_folders(path, most)
    local names = {}
    for _, name in ipairs((select(2, ctx.list(path, most)))) do
        names[#names + 1] = utf8.len(name) and name or nil
    end
    return names
end

local packages_left = MOST_PACKAGES

---@param modules string  a node_modules, or a scope in one
---@return boolean
local function holds_hosts_own(modules)
    local names = package_folders(modules, packages_left)
    packages_left = packages_left - #names
    for _, name in ipairs(#modules < 1000 and names or {}) do
        local path = modules .. "/" .. name
        if name:find "^@" then
            if holds_hosts_own(path) then
                return true
            end
        elseif name == ".pnpm" then
            for _, entry in ipairs(package_folders(path, MOST_PACKAGES)) do
                local package = (entry:match "^@?[^@]*"):gsub("%+", "/")
                if is_hosts_own(("%s/%s/node_modules/%s"):format(path, entry, package), package) then
                    return true
                end
            end
        elseif not name:find "^%." and (is_hosts_own(path, name) or holds_hosts_own(path .. "/node_modules")) then
            return true
        end
    end
    return false
end

--- A variable of the host that names a folder. The package managers pass over an empty one too.
---@param name string
---@return string?
local function folder_in(name)
    return (ctx.getenv(name) or ""):match "^/.*"
end

--- Puts a package manager on the PATH, which is fetched at its first use.
---@param program string
---@param package string
---@param is_needed string  a shell's condition
local function offer(program, package, is_needed)
    local script = ('#!/bin/sh\nexec npx --yes --no-update-notifier --package %s -- %s "$@"'):format(
        dbox.quote(package), program)
    env_files[program] = ([[
if %s; then
    mkdir -p /tmp/dbox-bin && printf '%%s\n' %s >/tmp/dbox-bin/%s && chmod +x /tmp/dbox-bin/%s
    PATH=/tmp/dbox-bin:$PATH
fi]]):format(is_needed, dbox.quote(script), program, program)
end

---@param root dbox.Folder
---@param program string
---@return string?  the version that the project asks for
local function wanted_version(root, program)
    return tostring(manifest_of(root.path).packageManager):sub(1, 100):match("^" .. program .. "@(%d[%w.-]*)")
end

--- The version of pnpm that reads the project's lock file as it is.
---@param root dbox.Folder
---@return string
local function pnpm_for_lock(root)
    local lock = try(ctx.read, root.path .. "/pnpm-lock.yaml") or ""
    return ({ ["5"] = "7", ["6"] = "8" })[lock:match "^lockfileVersion: '?(%d+)"] or "10"
end

--- pnpm refuses a node_modules that names another store, so the box's has the path that the host's has by default.
--- Left alone, pnpm would put it into the project.
---@param root dbox.Folder
local function prepare_pnpm(root)
    offer("pnpm", "pnpm@" .. (wanted_version(root, "pnpm") or pnpm_for_lock(root)), "! command -v pnpm >/dev/null")
    local data = folder_in "XDG_DATA_HOME" or ctx.home .. (ctx.os == "macos" and "/Library" or "/.local/share")
    local store = (folder_in "PNPM_HOME" or data .. "/pnpm") .. "/store"
    mounts[store] = mounts[store] or scratch()
    -- From version 11 it reads the variable, and before that the file.
    env.pnpm_config_store_dir = env.pnpm_config_store_dir or store
    env_files.pnpm_store = [[
[ -e ~/.config/pnpm/rc ] ||
    { mkdir -p ~/.config/pnpm && printf 'store-dir=%s\n' "$pnpm_config_store_dir" >~/.config/pnpm/rc; }]]
end

--- Yarn 2 and later write the path of their cache into .pnp.cjs, so the box's has the same path as the host's.
---@param root dbox.Folder
local function prepare_modern_yarn(root)
    local data = folder_in "XDG_DATA_HOME"
    local global = folder_in "YARN_GLOBAL_FOLDER" or data and data .. "/yarn/berry" or ctx.home .. "/.yarn/berry"
    mounts[global] = mounts[global] or scratch()
    env.YARN_GLOBAL_FOLDER = env.YARN_GLOBAL_FOLDER or global
    if tostring(env.YARN_CACHE_FOLDER):find "/%.cache/dbox/yarn$" then -- as dbox.caches() sets it
        env.YARN_CACHE_FOLDER = nil
    end
    -- Node's images have Yarn 1, which refuses such a project.
    offer("yarn", "@yarnpkg/cli-dist@" .. (wanted_version(root, "yarn") or "4"), "command -v npx >/dev/null")
    local unplugged = root.path .. "/.yarn/unplugged"
    if root.has[".yarn"] and root.has[".pnp.cjs"] ~= nil and ctx.realpath(unplugged) == unplugged then
        mounts[unplugged] = mounts[unplugged] or scratch { unplugged }
    end
end

---@param root dbox.Folder
---@return boolean
local function is_installed_from(root)
    for _, lock in ipairs(LOCKS) do
        if root.has[lock] ~= nil then
            return true
        end
    end
    return root.path == ctx.realpath(ctx.repo)
end

--- One install writes the node_modules of all members, so they are all apart, or none is.
---@param root dbox.Folder
---@param members dbox.Folder[]
function node.keep_apart(root, members)
    local uses_pnpm = root.has["pnpm-lock.yaml"] ~= nil
    if uses_pnpm then
        prepare_pnpm(root)
    elseif root.has[".yarnrc.yml"] ~= nil or root.has[".pnp.cjs"] ~= nil
        or (wanted_version(root, "yarn") or ""):find "^[2-9]" then
        prepare_modern_yarn(root)
    end

    local folders, is_foreign = { root, table.unpack(members) }, false
    for _, folder in ipairs(folders) do
        is_foreign = is_foreign or folder.has.node_modules and holds_hosts_own(folder.path .. "/node_modules") or false
    end
    -- The files of pnpm and Bun are hard links into a store that all of the user's projects share.
    local is_linked = uses_pnpm or root.has["bun.lock"] ~= nil or root.has["bun.lockb"] ~= nil
    -- On another system, whatever the box installs is wrong for the host.
    if not is_foreign and not is_linked and ctx.os == "linux" then
        return
    end
    local is_yet_to_come = is_installed_from(root) and root.has[".pnp.cjs"] == nil
        and #ctx.list(root.path .. "/node_modules", 1) == 0
    for _, folder in ipairs(folders) do
        local path = folder.path .. "/node_modules"
        if folder.has.node_modules or folder.has.node_modules == nil and is_yet_to_come then
            mounts[path] = mounts[path] or scratch { path, copy = not is_foreign }
        end
    end
end

return node
