--- Reads as much TOML as an agent's settings have. Dates stay text.
local toml = {}

local ESCAPES = { n = "\n", t = "\t", r = "\r", ['"'] = '"', ["\\"] = "\\" }

---@param text string
---@return table
function toml.parse(text)
    local at = 1

    --- Passes spaces and comments, and then the pattern if it is next.
    ---@param pattern string
    ---@return string?
    local function take(pattern)
        repeat
            at = text:match("^%s*()", at)
            local after_comment = text:match("^#[^\n]*()", at)
            at = after_comment or at
        until not after_comment
        local found, after = text:match("^(" .. pattern .. ")()", at)
        at = after or at
        return found
    end

    ---@param pattern string
    ---@return string
    local function need(pattern)
        return take(pattern) or error(("line %d is not TOML"):format(select(2, text:sub(1, at):gsub("\n", "")) + 1), 0)
    end

    ---@return string?
    local function quoted()
        local quote = take '"""' or take "'''" or take "[\"']"
        local parts = {}
        while quote and text:sub(at, at + #quote - 1) ~= quote do
            local char = quote:find '"' and text:match("^\\.", at) or text:match("^.", at) or need(quote)
            parts[#parts + 1] = #char == 2 and ESCAPES[char:sub(2)] or char
            at = at + #char
        end
        at = at + #(quote or "")
        return quote and table.concat(parts)
    end

    --- Follows a dotted key from `from`. Returns the table that holds its last part, and that part.
    ---@param from table
    ---@return table, string
    local function place(from)
        local key = quoted() or need "[%w_-]+"
        if not take "%." then
            return from, key
        end
        from[key] = type(from[key]) == "table" and from[key] or {}
        return place(from[key])
    end

    local assign

    ---@return any
    local function value()
        local closing = take "%[" and "%]" or take "{" and "}"
        if not closing then
            local words = quoted()
            local bare = not words and need("[^,%]}#\n]+"):match "^(.-)%s*$"
            return words or bare == "true" or bare ~= "false" and (tonumber(bare) or bare)
        end
        local items = {}
        while not take(closing) do
            if closing == "}" then assign(items) else items[#items + 1] = value() end
            take ","
        end
        return items
    end

    ---@param into table
    function assign(into)
        local holder, key = place(into)
        need "="
        holder[key] = value()
    end

    local root = {}
    local section = root
    while take "" and at <= #text do
        local opening = take "%[%[?"
        if opening then
            local holder, key = place(root)
            need "%]%]?"
            holder[key] = type(holder[key]) == "table" and holder[key] or {}
            section = holder[key]
            if opening == "[[" then
                section = {}
                table.insert(holder[key], section)
            end
        else
            assign(section)
        end
    end
    return root
end

return toml
