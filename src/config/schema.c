/*
 * Every setting. This table drives the flat keys, Lua's checks, did-you-mean, --show and the
 * REPL; tests hold docs/settings.md and lua/dbox/types.lua to it.
 */
#include "config/config.h"
#include "config/reviewed.h"

/* clang-format off */
const struct setting settings[SETTING_COUNT] = {
    [S_DESCRIPTION] = {"description", SINGLE, T_TEXT, FLAT | NO_RESTART, NULL, NULL, NULL,
        "description = \"Build the handbook\"", "Text for --tools and completion"},
    [S_IMAGE] = {"image", SINGLE, T_TEXT, FLAT | NEEDS_PROJECT, NULL, parse_image, NULL,
        "image = \"python:3.13\"", "An image to run in, pulled if absent"},
    [S_DOCKERFILE] = {"dockerfile", SINGLE, T_TEXT, FLAT | HOST_PATH | NEEDS_PROJECT, NULL, NULL, NULL,
        "dockerfile = \"Dockerfile.dev\"", "A Dockerfile to build; it gets ARG BASE"},
    [S_DEVCONTAINER] = {"devcontainer", SINGLE, T_BOOL_OR_PATH, FLAT | HOST_PATH | NEEDS_PROJECT, NULL, NULL, NULL,
        "devcontainer = true", "Take the image and environment from a devcontainer.json"},
    [S_BUILD] = {"build", MAP, T_TEXT, NEEDS_PROJECT, parse_name, NULL, NULL,
        "build.docs = \"pip install mkdocs\"", "Shell steps run as root on top of the image, cached"},
    [S_ON_CREATE] = {"on_create", MAP, T_TEXT, NEEDS_PROJECT, parse_name, NULL, NULL,
        "on_create.seed = \"touch ~/.seeded\"", "Shell text run once with the mounts; its results are kept"},
    [S_COMMAND] = {"command", SINGLE, T_ARGV, NEEDS_PROJECT | NO_RESTART, NULL, NULL, NULL,
        "command = { \"mkdocs\", \"build\" }", "What the tool runs; the user's arguments are appended"},
    [S_SERVICE] = {"service", SINGLE, T_ARGV, NEEDS_PROJECT, NULL, NULL, NULL,
        "service = { \"mkdocs\", \"serve\" }", "What d -u runs"},
    [S_COMMAND_CONTAINER] = {"command_container", SINGLE, T_TEXT, FLAT | NO_RESTART, NULL, parse_container_choice, NULL,
        "command_container = \"new\"", "Where commands run: new or service"},
    [S_TMUX_IN_ITERM] = {"tmux_in_iterm", SINGLE, T_BOOL, FLAT | NO_RESTART, NULL, parse_bool, NULL,
        "tmux_in_iterm = true", "In iTerm2, run the tool under tmux -CC"},
    [S_WORKDIR] = {"workdir", SINGLE, T_TEXT, FLAT | NEEDS_PROJECT, NULL, parse_container_path, NULL,
        "workdir = \"/src\"", "The working directory in the container"},
    [S_MOUNTS] = {"mounts", MAP, T_MOUNT, NEEDS_PROJECT, parse_container_path, NULL, NULL,
        "mounts[\"~/.cache\"] = dir \"data/cache\"", "What the container sees: dir, file or scratch, by target"},
    [S_REPOSITORY] = {"repository", SINGLE, T_BOOL, FLAT | NOT_IN_PROJECT, NULL, parse_bool, NULL,
        "repository = true", "In a subfolder, mount the whole repository"},
    [S_PORTS] = {"ports", MAP, T_NUMBER, PROFILE_ONLY, parse_container_port, parse_host_port, NULL,
        "ports[8000] = 8080", "A service's host ports, by container port"},
    [S_ENV_FILES] = {"env_files", MAP, T_TEXT, NEEDS_PROJECT, parse_name, parse_env_text, NULL,
        "env_files.go = \"PATH=$PATH:$HOME/go/bin\"", "Shell text sourced in the container, as an env file is"},
    [S_ENV] = {"env", MAP, T_ENV, 0, parse_variable, NULL, NULL,
        "env.SITE = \"handbook\"", "Variables: text, a number or a secret"},
    [S_HOST_PRE] = {"host_pre", MAP, T_FUNCTION, NOT_IN_PROJECT | NO_RESTART, parse_name, NULL, NULL,
        "host_pre.fetch = function(run) run.exec { \"git\", \"fetch\" } end", "Functions run on the host first; an error stops the run"},
    [S_PRE_EXEC] = {"pre_exec", MAP, T_TEXT, NEEDS_PROJECT, parse_name, NULL, NULL,
        "pre_exec.greet = \"echo hello >&2\"", "Shell text run in the container before the command"},
    [S_POST_EXEC] = {"post_exec", MAP, T_TEXT, NEEDS_PROJECT, parse_name, NULL, NULL,
        "post_exec.tidy = \"rm -rf site\"", "Shell text run in the container after the command"},
    [S_HOST_POST] = {"host_post", MAP, T_FUNCTION, NOT_IN_PROJECT | NO_RESTART, parse_name, NULL, NULL,
        "host_post.tell = function(run) print(run.status) end", "Functions run on the host last"},
    [S_HOST_EVENTS] = {"host_events", MAP, T_FUNCTION, NOT_IN_PROJECT | COMMAND_ONLY, parse_name, NULL, NULL,
        "host_events.tell = function(event) print(event.kind) end", "Functions run on the host at each turn, and at the end"},
    [S_FINALLY] = {"finally", MAP, T_FUNCTION, NOT_IN_PROJECT | NO_RESTART, parse_name, NULL, NULL,
        "finally.where = function() env.WHERE = ctx.workdir() end", "Functions that assign settings once all layers are read"},
    [S_READY] = {"ready", SINGLE, T_ARGV, NEEDS_PROJECT | NO_RESTART, NULL, NULL, NULL,
        "ready = { \"curl\", \"-fs\", \"localhost:8000\" }", "A command that succeeds once the service is up"},
    [S_READY_TIMEOUT] = {"ready_timeout", SINGLE, T_NUMBER, FLAT | NO_RESTART, NULL, parse_duration, "60s",
        "ready_timeout = \"2m\"", "How long d -u waits for ready"},
    [S_WITH] = {"with", SET, T_BOOL, FLAT | COMMAND_ONLY | NEEDS_PROJECT, parse_name, NULL, NULL,
        "with = { \"postgres\" }", "Tools whose services run on this run's localhost"},
    [S_NETWORK] = {"network", SINGLE, T_TEXT, FLAT, NULL, parse_network, "internet",
        "network = \"restricted\"", "internet, bridge, none, host, restricted or a network's name"},
    [S_ALLOW_HOSTS] = {"allow_hosts", SET, T_BOOL, FLAT, parse_host_or_registry, NULL, NULL,
        "allow_hosts = { \"example.com\", \"*.example.org\" }", "What a restricted network can reach, and internet besides public addresses"},
    [S_PROXY_ENV] = {"proxy_env", SINGLE, T_BOOL, FLAT | NOT_IN_PROJECT, NULL, parse_bool, NULL,
        "proxy_env = true", "Pass the host's proxy variables to runs"},
    [S_FORWARD] = {"forward", SET, T_BOOL, FLAT | COMMAND_ONLY, parse_forward, NULL, NULL,
        "forward = { 3000, \"8080:80\" }", "The container's ports on the host's loopback, or auto"},
    [S_ALLOW_LOCALHOST] = {"allow_localhost", SET, T_BOOL, FLAT | NOT_IN_PROJECT | COMMAND_ONLY, parse_port_pair, NULL, NULL,
        "allow_localhost = { 5432 }", "Ports of the host's loopback on the container's"},
    [S_OPEN_HOSTS] = {"open_hosts", SET, T_BOOL, FLAT | NOT_IN_PROJECT | COMMAND_ONLY, parse_allowed_host, NULL, NULL,
        "open_hosts = { \"github.com\" }", "Whose links the tool may open in your browser"},
    [S_PASTE] = {"paste", SINGLE, T_BOOL, FLAT | NOT_IN_PROJECT | COMMAND_ONLY, NULL, parse_bool, NULL,
        "paste = true", "Pasted and dragged images reach the tool"},
    [S_HOST_COMMANDS] = {"host_commands", MAP, T_FUNCTION, NOT_IN_PROJECT | COMMAND_ONLY, parse_name, NULL, NULL,
        "host_commands.hello = function(call) call.write \"hi\" end", "Functions on the host that are programs in the container"},
    [S_MASK] = {"mask", SET, T_BOOL, FLAT, parse_pattern, NULL, NULL,
        "mask = { \".env\", \"secrets\" }", "Paths or globs in the project that are hidden"},
    [S_PROTECT] = {"protect", SET, T_BOOL, FLAT, parse_pattern, NULL, ".git/hooks .git/config " PROJECT_FILE,
        "protect = { \".github\" }", "Paths or globs in the project that are read-only"},
    [S_REVIEW] = {"review", SET, T_BOOL, FLAT, parse_pattern, NULL, REVIEW_DEFAULTS,
        "review = { \"Makefile\" }", "Paths or globs whose changes stay only if you say yes"},
    [S_ALLOW_HOME] = {"allow_home", SINGLE, T_BOOL, FLAT | NOT_IN_PROJECT, NULL, parse_bool, NULL,
        "allow_home = true", "Let the project hold your home, DBOX_HOME or dbox's state"},
    [S_SSH_AGENT] = {"ssh_agent", SINGLE, T_BOOL, FLAT | NOT_IN_PROJECT, NULL, parse_bool, NULL,
        "ssh_agent = true", "Forward the host's ssh agent"},
    [S_CA_CERTS] = {"ca_certs", SINGLE, T_TEXT, FLAT | HOST_PATH, NULL, NULL, NULL,
        "ca_certs = \"~/company.pem\"", "A PEM file trusted in builds and runs"},
    [S_MEMORY] = {"memory", SINGLE, T_NUMBER, FLAT, NULL, parse_size, NULL,
        "memory = \"4g\"", "Most memory, swap included"},
    [S_CPUS] = {"cpus", SINGLE, T_NUMBER, FLAT, NULL, parse_cpus, NULL,
        "cpus = 1.5", "Most processor time, in cores"},
    [S_PIDS] = {"pids", SINGLE, T_NUMBER, FLAT, NULL, parse_count, "8192",
        "pids = 512", "Most processes and threads"},
    [S_SHM_SIZE] = {"shm_size", SINGLE, T_NUMBER, FLAT, NULL, parse_size, NULL,
        "shm_size = \"1g\"", "Size of /dev/shm"},
    [S_ULIMITS] = {"ulimits", MAP, T_NUMBER, FLAT, parse_limit_name, parse_limit, NULL,
        "ulimits.nofile = \"1024:4096\"", "Resource limits: one number, or soft:hard"},
    [S_GPUS] = {"gpus", SINGLE, T_NUMBER, FLAT, NULL, parse_gpus, NULL,
        "gpus = \"all\"", "GPUs to pass in: all, or a count"},
    [S_CAP_ADD] = {"cap_add", SET, T_BOOL, FLAT | NOT_IN_PROJECT, parse_capability, NULL, NULL,
        "cap_add = { \"SYS_NICE\" }", "Capabilities to keep; all others are dropped"},
    [S_RUNTIME] = {"runtime", SINGLE, T_TEXT, FLAT | NOT_IN_PROJECT, NULL, parse_name, NULL,
        "runtime = \"runsc\"", "The engine's OCI runtime, such as runsc or kata"},
    [S_ENGINE] = {"engine", SINGLE, T_TEXT, FLAT | NOT_IN_PROJECT, NULL, parse_engine, NULL,
        "engine = \"ssh://box\"", "Where to run: a Docker context, a socket, a machine or a cluster"},
    [S_REGISTRY] = {"registry", SINGLE, T_TEXT, FLAT | NOT_IN_PROJECT, NULL, parse_registry, NULL,
        "registry = \"registry.example.com/me\"", "Where images are pushed for a cluster to pull"},
    [S_STANDBY] = {"standby", SINGLE, T_NUMBER, FLAT | NO_RESTART, NULL, parse_duration, NULL,
        "standby = \"10m\"", "How long a fresh container waits for the next run"},
    [S_SNAPSHOT] = {"snapshot", SINGLE, T_BOOL, FLAT | COMMAND_ONLY, NULL, parse_bool, NULL,
        "snapshot = true", "Record the project first, for --diff and --undo"},
    [S_SNAPSHOT_SKIP] = {"snapshot_skip", SET, T_BOOL, FLAT | NOT_IN_PROJECT | COMMAND_ONLY, parse_pattern, NULL,
        "node_modules .venv venv __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .nox .gradle .next .nuxt .svelte-kit .turbo .parcel-cache",
        "snapshot_skip = { \"dist\" }", "Ignored folders that a build remakes, and no snapshot holds"},
    [S_KEEP] = {"keep", SINGLE, T_BOOL, FLAT | NOT_IN_PROJECT | COMMAND_ONLY, NULL, parse_bool, NULL,
        "keep = true", "The run outlives its terminal"},
    [S_DETACH_KEY] = {"detach_key", SINGLE, T_TEXT, FLAT | NOT_IN_PROJECT | COMMAND_ONLY, NULL, parse_key, NULL,
        "detach_key = \"ctrl-]\"", "The key that leaves a kept run; ctrl-\\ if unset"},
};
/* clang-format on */

/* Returns a setting_id, or -1. */
int setting_find(const char *name)
{
    for (int id = 0; id < SETTING_COUNT; id++)
        if (streq(settings[id].name, name))
            return id;
    return -1;
}

/* The settings with all of these flags. */
struct list setting_names(unsigned flags)
{
    struct list names = {0};

    for (int id = 0; id < SETTING_COUNT; id++)
        if ((settings[id].flags & flags) == flags)
            list_add(&names, settings[id].name);
    return names;
}
