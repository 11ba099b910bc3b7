---@meta
--- What a dbox config file can see, for editors that run lua-language-server. Never loaded.

---@class dbox.Mount
---@field kind "dir"|"file"|"scratch"
---@field source string?  absolute; for a scratch folder, the one that it stands in for
---@field readonly boolean

---@class dbox.Secret
---@field kind "secret"

---@class (exact) dbox.MountOptions
---@field [1] string  the path on the host
---@field readonly boolean?
---@field copy boolean?  a read-only copy for each run, with symlinks followed

---@class (exact) dbox.SecretOptions
---@field env string?  one of env, file and command is its source
---@field file string?
---@field command dbox.Argv?
---@field hosts (string[]|string)?  the real value goes only into requests to these

---@alias dbox.Argv (string|number)[]
---@alias dbox.Set table<string, boolean>|string[]|string
---@alias dbox.Ports dbox.Set|(integer|string)[]|integer
---@alias dbox.Duration string|number  such as "90s", "10m" or "1h30m"; a number is seconds
---@alias dbox.Size string|number  such as "512m" or "4g"; a number is bytes

---@class (exact) dbox.Run
---@field exec fun(argv: dbox.Argv)  runs a program on the host; its failure is an error
---@field status integer?  the tool's exit status, in host_post

---@class (exact) dbox.Event
---@field kind "prompt"|"done"|"waiting"|"ended"
---@field run string
---@field workspace string?
---@field text string?  the first line of the last prompt
---@field kept boolean  whether the run outlives its terminal
---@field status integer?  the tool's exit status, when it has ended
---@field exec fun(argv: dbox.Argv)  runs a program on the host; its failure is an error

---@class (exact) dbox.Call
---@field args string[]
---@field stdin string  read at its first use, up to 1 MiB
---@field write fun(text: string)  to the caller's stdout
---@field exec fun(argv: dbox.Argv, input: string?)  runs a program on the host; its failure is an error

---@class (exact) dbox.Context
---@field tool string
---@field profile string
---@field mode "command"|"service"
---@field args string[]  what follows the tool's name on the command line
---@field cwd string
---@field repo string  the git root, else cwd
---@field workspace string|false  the name given to -w
---@field place string  identifies the project, or this workspace of it
---@field home string  the host's home directory
---@field os "linux"|"macos"
---@field arch "amd64"|"arm64"|"other"
---@field tty boolean  whether the run has a terminal
---@field getenv fun(name: string): string?  a variable of the host
---@field exists fun(path: string): boolean  a relative path starts at this layer's directory
---@field list fun(path: string, most: integer?): string[], string[]  the names in a folder, and its folders
---@field realpath fun(path: string): string  absolute, with symlinks resolved
---@field json fun(path: string): any  a JSON file as Lua values; nil if there is no such file
---@field read fun(path: string): string?  nil if there is no such file
---@field workdir fun(): string  the container's working directory, by the settings so far
---@field ask fun(name: string, question: string): boolean?  the user's saved answer; nil until there is one

--- What is known of this run and of the host. Read-only.
---@type dbox.Context
ctx = nil

--- A directory of the host, created if missing. A relative path starts at this layer's directory.
---@param source string|dbox.MountOptions
---@return dbox.Mount
function dir(source) end

--- A file of the host, created empty if missing. A relative path starts at this layer's directory.
---@param source string|dbox.MountOptions
---@return dbox.Mount
function file(source) end

--- A folder of the container's own for each project. With the path of a folder in the project, it stands in for
--- that one wherever the container sees it, and with `copy` it starts as a copy of it.
---@param original { [1]: string, copy: boolean? }?
---@return dbox.Mount
function scratch(original) end

--- A folder for each profile that is on the engine's own disk, where locks work. Its target is below ~.
---@return dbox.Mount
function volume() end

--- A value that is fetched at launch, and never shown. With `hosts`, not even to the tool.
---@param source dbox.SecretOptions
---@return dbox.Secret
function secret(source) end

--- Text for --tools and completion
---@type string?
description = nil

--- An image to run in, pulled if absent
---@type string?
image = nil

--- A Dockerfile to build; it gets ARG BASE
---@type string?
dockerfile = nil

--- Take the image and environment from a devcontainer.json
---@type boolean|string|nil
devcontainer = nil

--- Shell steps run as root on top of the image, cached
---@type table<string, string>
build = {}

--- Shell text run once with the mounts; its results are kept
---@type table<string, string>
on_create = {}

--- What the tool runs; the user's arguments are appended
---@type dbox.Argv?
command = nil

--- What d -u runs
---@type dbox.Argv?
service = nil

--- Where commands run: new or service
---@type "new"|"service"|nil
command_container = nil

--- In iTerm2, run the tool under tmux -CC
---@type boolean?
tmux_in_iterm = nil

--- The working directory in the container
---@type string?
workdir = nil

--- What the container sees: dir, file or scratch, by target
---@type table<string, dbox.Mount>
mounts = {}

--- A service's host ports, by container port
---@type table<integer|string, integer|string>
ports = {}

--- Shell text sourced in the container, as an env file is
---@type table<string, string>
env_files = {}

--- Variables: text, a number or a secret
---@type table<string, string|number|dbox.Secret>
env = {}

--- Functions run on the host first; an error stops the run
---@type table<string, fun(run: dbox.Run)>
host_pre = {}

--- Shell text run in the container before the command
---@type table<string, string>
pre_exec = {}

--- Shell text run in the container after the command
---@type table<string, string>
post_exec = {}

--- Functions run on the host last
---@type table<string, fun(run: dbox.Run)>
host_post = {}

--- Functions run on the host at each turn, and at the end
---@type table<string, fun(event: dbox.Event)>
host_events = {}

--- Functions that assign settings once all layers are read
---@type table<string, fun()>
finally = {}

--- A command that succeeds once the service is up
---@type dbox.Argv?
ready = nil

--- How long d -u waits for ready
---@type dbox.Duration?
ready_timeout = nil

--- Tools whose services run on this run's localhost
---@type dbox.Set
with = {}

--- internet, bridge, none, host, restricted or a network's name
---@type "internet"|"bridge"|"none"|"host"|"restricted"|string|nil
network = nil

--- What a restricted network can reach, and internet besides public addresses
---@type dbox.Set
allow_hosts = {}

--- Pass the host's proxy variables to runs
---@type boolean?
proxy_env = nil

--- The container's ports on the host's loopback, or auto
---@type dbox.Ports
forward = {}

--- Ports of the host's loopback on the container's
---@type dbox.Ports
allow_localhost = {}

--- Whose links the tool may open in your browser
---@type dbox.Set
open_hosts = {}

--- Pasted and dragged images reach the tool
---@type boolean?
paste = nil

--- Functions on the host that are programs in the container
---@type table<string, fun(call: dbox.Call): integer?>
host_commands = {}

--- Paths or globs in the project that are hidden
---@type dbox.Set
mask = {}

--- Paths or globs in the project that are read-only
---@type dbox.Set
protect = {}

--- Paths or globs whose changes stay only if you say yes
---@type dbox.Set
review = {}

--- In a subfolder, mount the whole repository
---@type boolean?
repository = nil

--- Let the project hold your home, DBOX_HOME or dbox's state
---@type boolean?
allow_home = nil

--- Forward the host's ssh agent
---@type boolean?
ssh_agent = nil

--- A PEM file trusted in builds and runs
---@type string?
ca_certs = nil

--- Most memory, swap included
---@type dbox.Size?
memory = nil

--- Most processor time, in cores
---@type number?
cpus = nil

--- Most processes and threads
---@type integer?
pids = nil

--- Size of /dev/shm
---@type dbox.Size?
shm_size = nil

--- Resource limits: one number, or soft:hard
---@type table<string, integer|string>
ulimits = {}

--- GPUs to pass in: all, or a count
---@type "all"|integer|nil
gpus = nil

--- Capabilities to keep; all others are dropped
---@type dbox.Set
cap_add = {}

--- The engine's OCI runtime, such as runsc or kata
---@type string?
runtime = nil

--- Where to run: a Docker context, a socket, a machine or a cluster
---@type string?
engine = nil

--- Where images are pushed for a cluster to pull
---@type string?
registry = nil

--- How long a fresh container waits for the next run
---@type dbox.Duration?
standby = nil

--- Record the project first, for --diff and --undo
---@type boolean?
snapshot = nil

--- Ignored folders that a build remakes, and no snapshot holds
---@type dbox.Set
snapshot_skip = {}

--- The run outlives its terminal
---@type boolean?
keep = nil

--- The key that leaves a kept run; ctrl-\ if unset
---@type string?
detach_key = nil
