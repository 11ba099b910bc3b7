--- What `d --repl` offers. The C side loads this file and calls the function that it returns.
local pretty = require "dbox.pretty"

---@class dbox.Write
---@field setting string
---@field key string
---@field name string  such as env.HOME
---@field text string  the value as Lua would have it
---@field origin string
---@field script string?  what a flat file or an env file holds; compared, never printed

---@class dbox.SettingInfo
---@field name string
---@field shape "single"|"map"|"set"
---@field key string?  its key in `config`
---@field default string?
---@field help string
---@field example string

--- src/cli/natives.c
---@class dbox.Natives
---@field use fun(word: string, mode: string?)
---@field tools fun(): string[]
---@field current fun(): string?, string?
---@field entries fun(word: string?, mode: string?): dbox.Write[]
---@field key fun(setting: string, key: string): string
---@field nearest fun(typo: string): string?
---@field settings fun(): dbox.SettingInfo[]
---@field request fun(): string
---@field history fun(workspace: string?): table[]
---@field runs fun(): table[]

---@type dbox.Natives
local native
---@type table<string, dbox.SettingInfo>
local settings = {}
local commands = {}

local HELP = [[
use "claude-zai"       resolve a tool; use("web", "service") for its service
tools()                what can be used
spec, spec.env.A       the settings in force; each is also a global: env.A
why "env.A"            the winning value, and each that it overrode
diff("a", "b")         how two tools differ; diff "b" compares the one in use
request()              the JSON that the engine would get
history(), runs()      what --history and --ps list, as tables; history "NAME" for a workspace
memory = "2g"          try a setting out; nothing is saved
reload()               read the files again, and drop what was tried
help "memory"          one setting; settings() has them all as data
]]

---@param name string
---@return dbox.SettingInfo
local function setting_named(name)
    local nearest = not settings[name] and native.nearest(name)
    local hint = nearest and ("did you mean '%s'?"):format(nearest) or "help() lists them"
    return settings[name] or error(("there is no setting '%s'\n%s"):format(name, hint), 0)
end

function commands.reload()
    local word, mode = native.current()
    if not word then
        error("no tool is in use\nchoose one with use \"NAME\"; tools() lists them", 0)
    end
    for name in pairs(package.loaded) do
        if package.searchpath(name, package.path) then
            package.loaded[name] = nil
        end
    end
    native.use(word, mode)
end

--- Splits env.A, mounts["/src"] or ports[80] into a setting and a key.
---@param path any
---@return string setting, string? key
local function split(path)
    if type(path) ~= "string" then
        error('why takes a name in quotes\nwrite: why "env.HOME"', 0)
    end
    local name, rest = path:gsub("^spec%.", ""):match "^([%w_]*)(.*)$"
    local key = rest:match "^%.(.+)$" or rest:match "^%[[\"']?(.-)[\"']?%]$"
    setting_named(name)
    if rest ~= "" and (not key or settings[name].shape == "single") then
        error(("'%s' names no setting or key\nwrite: why \"%s\""):format(path, name), 0)
    end
    return name, key and native.key(name, key)
end

--- Groups the writes by name, newest first. Also returns the names in order of first appearance.
---@param writes dbox.Write[]
---@param wanted fun(write: dbox.Write): boolean
---@return table<string, dbox.Write[]>, string[]
local function histories(writes, wanted)
    local by_name, names = {}, {}
    for _, write in ipairs(writes) do
        if wanted(write) then
            if not by_name[write.name] then
                by_name[write.name], names[#names + 1] = {}, write.name
            end
            table.insert(by_name[write.name], 1, write)
        end
    end
    return by_name, names
end

--- Env files are shell, run in the container. This finds plain assignments, and shows no value.
---@param writes dbox.Write[]
---@param key string?  without it, the variables that Lua sets: any other name may be part of a value
---@return dbox.Write[]
local function with_env_files(writes, key)
    local all, files = {}, histories(writes, function(write) return write.setting == "env_files" end)
    local in_lua = histories(writes, function(write) return write.setting == "env" end)
    for _, write in ipairs(writes) do
        local is_sourced, number = files[write.name] and files[write.name][1] == write, 0
        for line in (is_sourced and write.script or ""):gmatch "([^\n]*)\n?" do
            number = number + 1
            local variable = line:gsub("^%s*export%s", ""):match "^%s*([%w_]+)="
            if variable and (variable == key or in_lua["env." .. variable]) then
                all[#all + 1] = {
                    setting = "env",
                    key = variable,
                    name = "env." .. variable,
                    text = "(set in an env file)",
                    origin = write.origin:find ":%d+$" and write.origin or write.origin .. ":" .. number,
                }
            end
        end
        all[#all + 1] = write
    end
    return all
end

---@param path string
function commands.why(path)
    local setting, key = split(path)
    local writes = native.entries()
    if setting == "env" then
        writes = with_env_files(writes, key)
    end
    local by_name, names = histories(writes, function(write)
        return write.setting == setting and (not key or write.key == key)
    end)
    local rows = {}
    for _, name in ipairs(names) do
        for i, write in ipairs(by_name[name]) do
            rows[#rows + 1] = { i == 1 and name .. " =" or "  overrides", write.text, write.origin }
        end
    end
    pretty.columns(#rows > 0 and rows or { { path .. " is not set" } })
end

--- A text by which to compare values. Functions are compared by where they were defined.
---@param write dbox.Write
---@return string
local function identity(write)
    return write.script or (write.text == "function" and write.origin) or write.text
end

---@param first string
---@param second string?
function commands.diff(first, second)
    if type(first) ~= "string" then
        error('diff takes one or two tools in quotes\nwrite: diff("claude", "claude-zai")', 0)
    end
    local function all() return true end
    local word, mode = native.current()
    local left, names = histories(native.entries(second and first, mode), all)
    local right, more = histories(native.entries(second or first, mode), all)
    local labels, rows = { second and first or word, second or first }, {}
    for _, name in ipairs(more) do
        names[#names + 1] = not left[name] and name or nil
    end
    for _, name in ipairs(names) do
        local unset = { { text = "nil", origin = "" } }
        local a, b = (left[name] or unset)[1], (right[name] or unset)[1]
        if identity(a) ~= identity(b) then
            rows[#rows + 1] = { name, labels[1], a.text, a.origin }
            rows[#rows + 1] = { "", labels[2], b.text, b.origin }
        end
    end
    pretty.columns(#rows > 0 and rows or { { "no difference" } })
end

---@param name string?
function commands.help(name)
    if name then
        local setting = setting_named(name)
        print(setting.help .. "\n  " .. setting.example)
        if setting.default then
            print("  default: " .. setting.default)
        end
        return
    end
    print(HELP)
    local rows = {}
    for i, setting in ipairs(native.settings()) do
        rows[i] = { setting.name, setting.help }
    end
    pretty.columns(rows)
end

commands.spec = setmetatable({}, {
    __index = function(_, name) return _G[setting_named(name).name] end,
    __newindex = function(_, name, value) _G[setting_named(name).name] = value end,
    __pairs = function()
        local values = {}
        for name, setting in pairs(settings) do
            if setting.shape == "single" or #_G[name] > 0 then
                values[name] = _G[name]
            end
        end
        return next, values
    end,
})

local helpers = {}

---@param chunk function
function helpers.evaluate(chunk)
    local results = table.pack(chunk())
    if results[1] == commands.help then
        return commands.help()
    end
    for i = 1, results.n do
        results[i] = pretty.format(results[i])
    end
    if results.n > 0 then
        print(table.concat(results, "\t"))
    end
end

--- The names inside `value`. Settings are not among the real globals, nor all listed in `spec`.
---@param value any
---@return string[]
local function fields_of(value)
    local names = {}
    if value == _G or value == commands.spec then
        for name in pairs(settings) do
            names[#names + 1] = name
        end
        names[#names + 1] = value == _G and "ctx" or nil
    end
    if value ~= commands.spec and pretty.has_pairs(value) then
        for name in pairs(value) do
            names[#names + 1] = type(name) == "string" and name:match "^[%a_][%w_]*$" or nil
        end
    end
    return names
end

---@param word string  what is being completed, such as spec.en
---@param line string  the line up to the cursor
---@return string[]
function helpers.complete(word, line)
    local path, start = word:match "^(.-)([^.]*)$"
    local found = {}
    local names
    if line:match "^%s*use%W*[\"'][%w_-]*$" or line:match "^%s*diff%W.*[\"'][%w_-]*$" then
        names = native.tools()
    else
        ---@type any
        local value = _G
        for name in path:gmatch "[^.]+" do
            value = value[name]
        end
        names = fields_of(value)
    end
    for _, name in ipairs(names) do
        found[#found + 1] = name:sub(1, #start) == start and path .. name or nil
    end
    table.sort(found)
    return found
end

---@param natives dbox.Natives
return function(natives)
    native = natives
    for _, setting in ipairs(native.settings()) do
        settings[setting.name] = setting
    end
    for _, name in ipairs { "use", "tools", "request", "settings", "history", "runs" } do
        commands[name] = native[name]
    end
    for name, command in pairs(commands) do
        rawset(_G, name, command)
    end
    return helpers
end
