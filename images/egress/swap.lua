--- For HAProxy: puts real keys in the place of placeholders, in the headers of a request.
local core, io = rawget(_G, "core"), rawget(_G, "io") -- HAProxy's; a config file has neither

--- Headers that servers commonly repeat in an answer, from which the tool would learn the key.
local REPEATED = {
    "^host$", "^origin$", "^referer$", "^user%-agent$", "^from$", "^via$", "range$", "^expect$", "^upgrade$",
    "^accept", "^content%-", "^if%-", "^access%-control%-", "forwarded", "^idempotency%-", "trace",
    "%-id$", "version$", "%-beta$", "override$", "^x%-stainless%-", "%-organization$", "%-project$",
}
--- A shorter key could be part of any header by chance.
local SHORTEST_CONCEALED = 12

---@type table<string, { placeholder: string, value: string }[]>  by HOST:PORT
local keys = {}
for host, placeholder, value in ("\0" .. io.stdin:read "a"):gmatch "\0key=(%S+) (%S+) ([^\0]*)" do
    keys[host] = keys[host] or {}
    table.insert(keys[host], { placeholder = placeholder, value = value })
end

--- Both are plain text, whatever they hold.
---@param text string
---@param old string
---@param new string
---@return string
local function replace(text, old, new)
    return (text:gsub(old:gsub("%p", "%%%0"), function()
        return new
    end))
end

---@param name string
---@return boolean
local function is_repeated(name)
    for _, pattern in ipairs(REPEATED) do
        if name:find(pattern) then
            return true
        end
    end
    return false
end

---@param http any  HAProxy's
---@param side "req"|"res"
---@param change fun(name: string, value: string): string
local function rewrite(http, side, change)
    for name, values in pairs(http[side .. "_get_headers"](http)) do
        local changed, differs = {}, false
        for i = 0, #values do
            changed[i] = change(name, values[i])
            differs = differs or changed[i] ~= values[i]
        end
        for i = 0, differs and #values or -1 do
            http[side .. (i == 0 and "_set_header" or "_add_header")](http, name, changed[i])
        end
    end
end

core.register_action("swap", { "http-req" }, function(txn, host)
    rewrite(txn.http, "req", function(name, value)
        local scheme, encoded = value:match "^([Bb][Aa][Ss][Ii][Cc] +)(%S+)$"
        local shown = encoded and txn.c:b64dec(encoded) or value
        local real = shown
        for _, key in ipairs(keys[host] or {}) do
            if real:find(key.placeholder, 1, true) and not is_repeated(name) then
                real = replace(real, key.placeholder, key.value)
            end
        end
        return real == shown and value or shown == value and real or scheme .. txn.c:base64(real)
    end)
end, 1)

core.register_action("conceal", { "http-res" }, function(txn, host)
    rewrite(txn.http, "res", function(_, value)
        for _, key in ipairs(keys[host] or {}) do
            if #key.value >= SHORTEST_CONCEALED and value:find(key.value, 1, true) then
                value = replace(value, key.value, key.placeholder)
            end
        end
        return value
    end)
end, 1)
