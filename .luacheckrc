-- The names that a config file can use are those that lua/dbox/types.lua declares.
local names = {}
for line in io.lines "lua/dbox/types.lua" do
    names[#names + 1] = line:match "^([%w_]+) = " or line:match "^function ([%w_]+)"
end

std = "lua54"
max_line_length = 120
globals = names
not_globals = { "io", "os" }

files["lua/dbox/types.lua"] = { unused_args = false }
