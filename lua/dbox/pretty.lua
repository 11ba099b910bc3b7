--- Prints values as Lua would have them typed.
local WIDTH = 72

--- Whether `pairs` works on it: a table, or one of dbox's maps and sets.
---@param value any
---@return boolean
local function has_pairs(value)
    local meta = debug.getmetatable(value) or {}
    return meta.__pairs ~= nil or (type(value) == "table" and not meta.__tostring)
end

---@param text string
---@return string
local function quoted(text)
    return (("%q"):format(text):gsub("\\\n", "\\n"))
end

--- The keys after the list part. dbox's own maps keep their order, which is the running order.
---@param value any
---@param count integer
---@return any[]
local function named_keys(value, count)
    local keys = {}
    for key in pairs(value) do
        if math.type(key) ~= "integer" or key < 1 or key > count then
            keys[#keys + 1] = key
        end
    end
    if type(value) == "table" then
        table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
    end
    return keys
end

---@param value any
---@param indent string
---@param open table<any, boolean>  the tables that this one is inside
---@return string
local function format(value, indent, open)
    if type(value) == "string" then
        return quoted(value)
    elseif type(value) == "function" then
        return "function"
    elseif not has_pairs(value) then
        return tostring(value)
    elseif open[value] or #indent > 12 then
        return "{...}"
    end
    open[value] = true
    local items, inner = {}, indent .. "  "
    for i = 1, type(value) == "table" and #value or 0 do
        items[i] = format(value[i], inner, open)
    end
    for _, key in ipairs(named_keys(value, #items)) do
        local is_name = type(key) == "string" and key:match "^[%a_][%w_]*$"
        local label = is_name and key or "[" .. format(key, inner, open) .. "]"
        items[#items + 1] = label .. " = " .. format(value[key], inner, open)
    end
    open[value] = nil

    local line = table.concat(items, ", ")
    if #line + #indent <= WIDTH and not line:find "\n" then
        return #items == 0 and "{}" or "{ " .. line .. " }"
    end
    return "{\n" .. inner .. table.concat(items, ",\n" .. inner) .. ",\n" .. indent .. "}"
end

local pretty = { has_pairs = has_pairs }

--- Text of several lines is shown as it is.
---@param value any
---@return string
function pretty.format(value)
    if type(value) == "string" and value:find "\n." then
        return value
    end
    return format(value, "", {})
end

--- Prints rows of cells in aligned columns.
---@param rows string[][]
function pretty.columns(rows)
    local widths = {}
    for _, row in ipairs(rows) do
        for i, cell in ipairs(row) do
            widths[i] = math.max(widths[i] or 0, math.min(utf8.len(cell) or #cell, 60))
        end
    end
    for _, row in ipairs(rows) do
        local cells = {}
        for i, cell in ipairs(row) do
            cells[i] = cell .. (" "):rep(widths[i] - (utf8.len(cell) or #cell))
        end
        print((table.concat(cells, "  "):gsub(" +$", "")))
    end
end

return pretty
