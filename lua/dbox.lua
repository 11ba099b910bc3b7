--- Helpers for config files: `local dbox = require "dbox"`.
local dbox = {}

--- Quotes text as one word of a shell command, for build steps and hooks.
---@param text string
---@return string
function dbox.quote(text)
    return "'" .. text:gsub("'", [['\'']]) .. "'"
end

--- Whether the current directory is that folder or below it: `if dbox.under "~/src/app" then`.
---@param folder string
---@return boolean
function dbox.under(folder)
    local prefix = ctx.realpath(folder):gsub("/$", "") .. "/"
    return (ctx.realpath(ctx.cwd) .. "/"):sub(1, #prefix) == prefix
end

--- Keeps package caches and the shell's history from run to run, apart for each project.
function dbox.caches()
    mounts["~/.npm"] = scratch()
    mounts["~/.cache/pip"] = scratch()
    -- One mount for the rest, since each costs every start some milliseconds.
    local kept = "/home/devuser/.cache/dbox"
    mounts[kept] = scratch()
    env.HISTFILE = kept .. "/history"
    env.UV_CACHE_DIR = kept .. "/uv"
    env.YARN_CACHE_FOLDER = kept .. "/yarn"
    env.GOMODCACHE = kept .. "/go-modules"
end

--- Checks a list of packages, and blames the config line that passed it.
---@param helper string
---@param packages any
---@return string words  the packages, quoted
local function package_words(helper, packages)
    if type(packages) ~= "table" or #packages == 0 then
        error(("dbox.%s takes a list of packages\nwrite: dbox.%s { \"NAME\" }"):format(helper, helper), 3)
    end
    local words = {}
    for key, package in pairs(packages) do
        if math.type(key) ~= "integer" or type(package) ~= "string" or not package:match "^[^-%s]%S*$" then
            error(("dbox.%s: '%s' is not a package"):format(helper, tostring(package)), 3)
        end
        words[key] = dbox.quote(package)
    end
    return table.concat(words, " ")
end

--- A step is named for its packages without their versions, so pinning one replaces its step.
---@param helper string
---@param names string[]
---@return string
local function step_name(helper, names)
    local name = (helper .. "-" .. table.concat(names, "-")):gsub("[^%w_.-]+", "_")
    if #name <= 60 then
        return name
    end
    local sum = 0
    for _, byte in utf8.codes(name) do
        sum = (sum * 31 + byte) & 0xffffffff
    end
    return ("%s-%08x"):format(name:sub(1, 50), sum)
end

--- Installs Debian packages into the tool's image: `dbox.apt { "jq", "tree=2.1.0-1" }`.
---@param packages string[]
function dbox.apt(packages)
    local words, names = package_words("apt", packages), {}
    for i, package in ipairs(packages) do
        names[i] = package:match "^[^=]*"
    end
    build[step_name("apt", names)] = "apt-get update && DEBIAN_FRONTEND=noninteractive "
        .. ("apt-get install -y --no-install-recommends %s && rm -rf /var/lib/apt/lists/*"):format(words)
end

--- Installs npm packages into the tool's image: `dbox.npm { "prettier", "typescript@5.6" }`.
---@param packages string[]
function dbox.npm(packages)
    local words, names = package_words("npm", packages), {}
    for i, package in ipairs(packages) do
        names[i] = package:match "^@?[^@]*"
    end
    -- From version 12, npm runs install scripts only for the packages named here. Older ones
    -- ignore the setting.
    build[step_name("npm", names)] = ("npm_config_allow_scripts=%s npm install --global "):format(
        dbox.quote(table.concat(names, ","))
    ) .. ("--no-fund --no-audit --cache /tmp/npm %s && rm -rf /tmp/npm"):format(words)
end

return setmetatable(dbox, {
    __index = function(_, name)
        local helpers = {}
        for helper in pairs(dbox) do
            helpers[#helpers + 1] = helper
        end
        error(("dbox has no helper '%s'\nit has %s"):format(name, table.concat(helpers, ", ")), 2)
    end,
})
