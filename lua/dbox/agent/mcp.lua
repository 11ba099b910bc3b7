--- Decides which of the host's MCP servers can go into the box, and writes them as text.
local mcp = {}

local SECRET_WORDS = { "key", "token", "secret", "pass", "pwd", "auth", "cred", "cookie", "bearer" }

---@param name string
---@return boolean
local function is_secret_name(name)
    for _, word in ipairs(SECRET_WORDS) do
        if name:lower():find(word, 1, true) then
            return true
        end
    end
    return name == "-p"
end

--- Whether a value only names a variable, as "${TOKEN}" or "Bearer {env:TOKEN}" do.
---@param text string
---@return boolean
local function is_reference(text)
    text = text:gsub("^Bearer ", "")
    return (text:match "^%$[%a_][%w_]*$" or text:match "^%${[%w_]+}$" or text:match "^{env:[%w_]+}$") ~= nil
end

--- Detects a likely key: a URL's password or query, a long word with digits, or a suggestive NAME=VALUE.
---@param text string
---@return boolean
local function looks_secret(text)
    for word in text:gmatch "[%w_+-]+" do
        if #word >= 20 and word:find "%d.*%d" then
            return true
        end
    end
    for name, value in text:gmatch "([%w_-]+)[\"']?%s*[=:]%s*[\"']?([^;,\"']+)" do
        if is_secret_name(name) and not is_reference(value) then
            return true
        end
    end
    for flag, value in text:gmatch "(%-%-?[%w-]+) +(%S+)" do
        if is_secret_name(flag) and not is_reference(value) then
            return true
        end
    end
    return (text:find "://[^/]*@" or text:find "://.*%?.") ~= nil
end

---@param text string
---@return string? port
local function port_on_host(text)
    for _, name in ipairs { "localhost", "127%.0%.0%.1", "%[::1%]" } do
        local port = (text .. "/"):match("://" .. name .. ":?(%d*)/")
        if port then
            return port ~= "" and port or text:find "https:" and "443" or "80"
        end
    end
end

--- Looks in the field `name` for a likely key, or for something that the container lacks.
---@param value any
---@param name string
---@return string? objection
local function objection_to(value, name)
    if type(value) == "table" then
        for key, item in pairs(value) do
            local flag = type(key) == "number" and tostring(value[key - 1]):match "^%-[%w-]+$"
            local why = objection_to(item, flag or type(key) == "string" and key or name)
            if why then
                return why
            end
        end
    elseif type(value) ~= "boolean" and not is_reference(tostring(value)) and not name:find "env_vars?$" then
        local text = tostring(value)
        local port, path = port_on_host(text), text:match "^[/~].*" or text:match "^%-[%w-]+=([/~].*)"
        if is_secret_name(name) or looks_secret(text) then
            return ("its %s may hold a key; add it in the box, with the key as a secret"):format(name)
        elseif port and not allow_localhost[port] then
            return ("it is on the host; before from_host(), add: allow_localhost = { %s }"):format(port)
        elseif path and not mounts[path] and (path .. "/"):sub(1, #ctx.cwd + 1) ~= ctx.cwd .. "/" then
            return ("%s is on the host"):format(path)
        end
    end
end

--- Returns why the server stays out, or nil; and the program that it needs, if any.
--- A program's path is cut to its name, since the image has it elsewhere.
---@param server table
---@return string? objection
---@return string? program
function mcp.examine(server)
    local holder, key = server, "command" ---@type table, string|integer
    if type(server.command) == "table" then
        holder, key = server.command, 1
    end
    holder[key] = type(holder[key]) == "string" and holder[key]:match "[^/]*$" or nil
    return objection_to(server, "server"), holder[key]
end

--- As JSON or, with " = " between keys and values, as one line of TOML. Empty tables are left out.
---@param value any
---@param equals string
---@return string
function mcp.encode(value, equals)
    if type(value) == "string" then
        return '"' .. value:gsub('[%c"\\]', function(char) return ("\\u%04x"):format(char:byte()) end) .. '"'
    elseif type(value) ~= "table" then
        return (tostring(value):gsub("inf", "1e999")) -- JSON has no word for it
    end
    -- A list may begin with a null, which leaves a gap.
    local parts, is_list = {}, value[1] ~= nil or type(next(value)) == "number"
    for key, item in pairs(value) do
        if type(item) ~= "table" or next(item) then
            parts[#parts + 1] = (is_list and "" or mcp.encode(key, equals) .. equals) .. mcp.encode(item, equals)
        end
    end
    return (is_list and "[%s]" or "{%s}"):format(table.concat(parts, ", "))
end

return mcp
