--- agent.from_host { settings = true }: finds the user's model and deny rules. They reach the agent's
--- setup.sh as JSON in DBOX_HOST_SETTINGS, and as the text of a file of rules in DBOX_HOST_RULES.
local mcp = require "dbox.agent.mcp"
local toml = require "dbox.agent.toml"

local settings = {}

--- Follows keys through tables. Returns nil unless that leads to a value of this type.
---@param kind string
---@param value any
---@param ... string
---@return any
local function typed(kind, value, ...)
    for _, key in ipairs { ... } do
        value = type(value) == "table" and value[key] or nil
    end
    return type(value) == kind and value or nil
end

---@param value any
---@return string
local function json(value)
    return mcp.encode(value, ": ")
end

---@param path string
---@return table
local function read_toml(path)
    local is_read, parsed = pcall(toml.parse, ctx.read(path) or "")
    return is_read and parsed or error(("%s: %s"):format(path, parsed), 0)
end

--- Calls `read` with each file of a folder that has this ending, and joins the lists that it returns.
---@param folder string
---@param ending string
---@param read fun(path: string): string[]
---@return string[]
local function gather(folder, ending, read)
    local all = {}
    for _, name in ipairs(ctx.list(folder)) do
        local found = name:sub(-#ending) == ending and read(folder .. "/" .. name) or {}
        table.move(found, 1, #found, #all + 1, all)
    end
    return all
end

--- Blanks the strings and comments of Starlark, and keeps every position.
---@param text string
---@return string
local function bare_code(text)
    local code, at = {}, 1
    local unescaped = text:gsub("\\.", "__")
    while at <= #text do
        local quote = unescaped:match('^"""', at) or unescaped:match("^'''", at) or unescaped:match("^[\"']", at)
        local blank = quote and unescaped:match("^" .. quote .. ".-" .. quote, at) or unescaped:match("^#[^\n]*", at)
        code[#code + 1] = blank and (" "):rep(#blank) or unescaped:match("^.[^\"'#]*", at)
        at = at + #code[#code]
    end
    return table.concat(code)
end

--- The calls in a file of Codex's rules that forbid a command. The others may quote a key.
---@param path string
---@return string[]
local function forbidding_calls(path)
    local text, calls = ctx.read(path) or "", {}
    for first, arguments, after in bare_code(text):gmatch "()prefix_rule%s*(%b())()" do
        local call = text:sub(first --[[@as integer]], after - 1)
        if call:find "decision%s*=%s*[\"']forbidden" then
            if arguments:gsub("[%w_]+%s*=", ""):find "[%a_]" then
                error(path .. " has a rule that depends on the rest of the file", 0)
            end
            calls[#calls + 1] = call
        end
    end
    return calls
end

--- The rules of a Gemini policy that deny, as TOML.
---@param path string
---@return string[]
local function denying_rules(path)
    local rules = {}
    for _, rule in ipairs(typed("table", read_toml(path), "rule") or {}) do
        rules[#rules + 1] = typed("string", rule, "decision") == "deny" and mcp.encode(rule, " = ") or nil
    end
    return rules
end

--- OpenCode's permissions that deny, as JSON, with the exceptions to a "*" that denies. The last
--- match wins there, and a Lua table has no order, so the denials go last.
---@param rules any
---@param is_exception boolean?
---@return string?
local function denying_permissions(rules, is_exception)
    if type(rules) ~= "table" then
        return (rules == "deny" or is_exception) and json(rules) or nil
    end
    local first, middle, last = {}, {}, {}
    for pattern, rule in pairs(rules) do
        local kept = denying_permissions(rule, is_exception or rules["*"] == "deny")
        local group = pattern == "*" and first or rule == "deny" and last or middle
        group[#group + 1] = kept and ("%s: %s"):format(json(tostring(pattern)), kept)
    end
    table.move(middle, 1, #middle, #first + 1, first)
    table.move(last, 1, #last, #first + 1, first)
    return first[1] and ("{%s}"):format(table.concat(first, ", "))
end

--- For each agent, functions that read its folder and set the variables. A model that belongs to
--- another endpoint stays behind, as that endpoint does.
---@type table<string, fun(home: string)[]>
local READERS = {
    claude = { function(home)
        local own = ctx.json(home .. "/settings.json")
        local variables = typed("table", own, "env") or {}
        local is_elsewhere = variables.ANTHROPIC_BASE_URL or variables.CLAUDE_CODE_USE_BEDROCK
            or variables.CLAUDE_CODE_USE_VERTEX
        env.DBOX_HOST_SETTINGS = json {
            model = not is_elsewhere and typed("string", own, "model") or nil,
            deny = typed("table", own, "permissions", "deny"),
        }
    end },
    codex = { function(home)
        local own = read_toml(home .. "/config.toml")
        local is_elsewhere = (own.model_provider or "openai") ~= "openai"
        env.DBOX_HOST_SETTINGS = json { model = not is_elsewhere and typed("string", own, "model") or nil }
    end, function(home)
        env.DBOX_HOST_RULES = table.concat(gather(home .. "/rules", ".rules", forbidding_calls), "\n")
    end },
    gemini = { function(home)
        local own = ctx.json(home .. "/settings.json")
        env.DBOX_HOST_SETTINGS = json {
            model = typed("string", own, "model", "name"), deny = typed("table", own, "tools", "exclude"),
        }
    end, function(home)
        local rules = gather(home .. "/policies", ".toml", denying_rules)
        env.DBOX_HOST_RULES = rules[1] and ("rule = [\n%s\n]"):format(table.concat(rules, ",\n"))
    end },
    opencode = { function(home)
        local own = ctx.json(home .. "/opencode.jsonc") or ctx.json(home .. "/opencode.json")
        local model, members = typed("string", own, "model"), {}
        local denied = denying_permissions(typed("table", own, "permission") or typed("string", own, "permission"))
        if model and not typed("table", own, "provider", model:match "^[^/]*") then
            members[1] = '"model": ' .. json(model)
        end
        members[#members + 1] = denied and '"permission": ' .. denied
        env.DBOX_HOST_SETTINGS = ("{%s}"):format(table.concat(members, ", "))
    end },
}

--- Returns a description of each part that could not be read.
---@param home string  the agent's folder on the host
---@return string[]
function settings.bring(home)
    local left_out = {}
    for _, read in ipairs(READERS[ctx.tool]) do
        local is_read, why = pcall(read, home)
        left_out[#left_out + 1] = not is_read and "your model or deny rules: " .. tostring(why) or nil
    end
    return left_out
end

return settings
