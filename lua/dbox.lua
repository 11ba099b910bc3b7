--- Helpers for config files: `local dbox = require "dbox"`.
local dbox = {}

local root = select(2, ...):match "^(.*)/lua/dbox%.lua$"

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

--- Whether the settings so far mount the current directory or its repository.
---@return boolean
function dbox.mounts_project()
    for _, mount in pairs(mounts) do
        if mount.source == ctx.cwd or mount.source == ctx.repo then
            return true
        end
    end
    return false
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
    env.UV_PYTHON_INSTALL_DIR = kept .. "/uv-python"
    env.UV_LINK_MODE = "copy" -- no hard link can cross from one mount to another
    env.YARN_CACHE_FOLDER = kept .. "/yarn"
    env.PRE_COMMIT_HOME = kept .. "/pre-commit"
    env.GOMODCACHE = kept .. "/go-modules"
end

--- Gives the box its own node_modules, .venv and their like wherever it cannot share the host's.
function dbox.dependencies()
    finally.dependencies = function() require("dbox.dependencies").keep_apart() end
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

--- Names a build step after its packages, without versions, so that pinning one replaces the step.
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

--- What `d --install` writes: Debian packages for each tool that mounts the project.
---@param packages string[]
function dbox.install(packages)
    local words = package_words("install", packages)
    -- `shell` has the project's image. Another tool may have one of its own, which must still build.
    local without_apt = ctx.tool == "shell" and "{ echo 'this image has no apt-get'; exit 1; }" or "exit 0"
    -- Without the option, apt takes an unknown name with a dot or a plus for a regular expression.
    build[step_name("install", packages)] = dbox.mounts_project() and table.concat({
        "command -v apt-get >/dev/null || " .. without_apt,
        "apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends --no-remove "
        .. ("-o APT::Cmd::Pattern-Only=true -- %s && rm -rf /var/lib/apt/lists/*"):format(words),
    }, "\n") or nil
end

--- Adds a headless Chromium that Playwright and Puppeteer find, and can start.
function dbox.browser()
    dbox.apt { "chromium", "fonts-liberation", "fonts-noto-color-emoji" }
    build.browser = assert(ctx.read(root .. "/lua/dbox/browser.sh"))
    env.CHROME_BIN = "/usr/bin/chromium"
    env.PUPPETEER_EXECUTABLE_PATH = "/usr/bin/chromium"
    env.PUPPETEER_SKIP_DOWNLOAD = "true"
    env.PLAYWRIGHT_BROWSERS_PATH = "/opt/playwright"
    env.PLAYWRIGHT_SKIP_BROWSER_GC = 1
    env.PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS = 1
end

local PORTABLE = "# portable\n"

---@param words string  the packages, quoted
---@param packages string[]
---@param is_portable boolean
local function add_npm_step(words, packages, is_portable)
    local names = {}
    for i, package in ipairs(packages) do
        names[i] = package:match "^@?[^@]*"
    end
    local name = step_name("npm", names)
    -- So that a line which pins a shipped agent's version leaves it portable.
    is_portable = is_portable or (build[name] or ""):sub(1, #PORTABLE) == PORTABLE
    -- From version 12, npm runs install scripts only for the packages named here. Older ones
    -- ignore the setting.
    build[name] = ("%snpm_config_allow_scripts=%s npm install --global %s"):format(
        is_portable and PORTABLE or "",
        dbox.quote(table.concat(names, ",")),
        is_portable and "--prefix /opt/dbox/npm " or ""
    ) .. ("--no-fund --no-audit --cache /tmp/npm %s && rm -rf /tmp/npm"):format(words)
end

--- Installs npm packages into the tool's image: `dbox.npm { "prettier", "typescript@5.6" }`.
---@param packages string[]
function dbox.npm(packages)
    add_npm_step(package_words("npm", packages), packages, false)
end

--- The same for programs that must run on any image. They come with a Node and a libc of their own.
---@param packages string[]
function dbox.bring(packages)
    add_npm_step(package_words("bring", packages), packages, true)
end

--- Gives the run the versions in the project's mise.toml, .tool-versions or .nvmrc.
function dbox.mise()
    local kept = "/home/devuser/.local/share/mise"
    dbox.bring { "@jdxcode/mise" }
    mounts[kept] = scratch()
    env.MISE_DATA_DIR = kept
    env.MISE_CACHE_DIR = kept .. "/cache"
    env.MISE_TRUSTED_CONFIG_PATHS = "/" -- the container is the boundary
    env.MISE_IDIOMATIC_VERSION_FILE_ENABLE_TOOLS = "node"
    env.MISE_DISABLE_UPDATE_WARNING = 1
    env_files.mise = 'PATH="$MISE_DATA_DIR/shims:$PATH"'
    pre_exec.mise = "mise install --yes --quiet >&2 && mise reshim"
end

--- What each name of dbox.allow stands for. A run replaces "@NAME" with the hosts that the image's
--- own package manager is set to use.
---@type table<string, string[]>
local HOSTS = {
    apt = { "@apt" },
    cargo = { "@cargo", "static.rust-lang.org" }, -- the second is for rustup's toolchains
    github = { "github.com", "github.com:22", "api.github.com", "codeload.github.com", "*.githubusercontent.com" },
    go = { "@go" },
    npm = { "@npm" },
    pypi = { "@pypi" },
}

--- Adds to allow_hosts what package managers need: `dbox.allow { "npm", "pypi", "github" }`.
---@param names string[]
function dbox.allow(names)
    if type(names) ~= "table" or #names == 0 then
        error('dbox.allow takes a list of names\nwrite: dbox.allow { "npm", "github" }', 2)
    end
    for _, name in pairs(names) do
        if not HOSTS[name] then
            local all = {}
            for each in pairs(HOSTS) do
                all[#all + 1] = each
            end
            error(("dbox.allow does not know '%s'\nit knows %s; a host goes into allow_hosts"):format(
                tostring(name), table.concat(all, ", ")), 2)
        end
        allow_hosts = HOSTS[name]
    end
end

--- Shows a desktop notification when an agent has answered or waits for you, and when a kept run ends.
function dbox.notify()
    host_events.notify = function(event)
        local news = ({
            done = "has answered",
            waiting = "needs you",
            ended = event.kept and ("has ended with status %d"):format(event.status or 0),
        })[event.kind]
        if not news then
            return
        end
        local title, text = ("%s %s"):format(event.workspace or event.run, news), event.text or ""
        if ctx.os == "macos" then
            local script = "display notification (item 2 of argv) with title (item 1 of argv)"
            event.exec { "osascript", "-e", "on run argv", "-e", script, "-e", "end run", "--", title, text }
        else
            -- The text may be read as markup.
            event.exec { "notify-send", "--", title, (text:gsub("[<&]", { ["<"] = "&lt;", ["&"] = "&amp;" })) }
        end
    end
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
