/* --doctor: checks the set-up, and gives the fix for each problem. It builds and runs nothing. */
#include "cli/cli.h"

#include <sys/stat.h>
#include <unistd.h>

static int problems;

static void fine(const char *topic, const char *finding)
{
    printf("%s %-8s %s\n", paint(STDOUT_FILENO, GREEN, "ok     "), topic, finding);
}

static void flag_up(bool is_problem, const char *topic, const char *finding, const char *fix)
{
    printf("%s %-8s %s\n",
           is_problem ? paint(STDOUT_FILENO, RED, "problem")
                      : paint(STDOUT_FILENO, YELLOW, "note   "),
           topic, text_printable(finding));
    if (fix)
        printf("%17sfix: %s\n", "", fix);
    problems += is_problem;
}

static void check_dir(const char *topic, const char *dir)
{
    const char *existing = dir;
    struct stat info;

    while (stat(existing, &info) < 0 && !streq(existing, "/"))
        existing = path_parent(existing);
    if (!path_is_dir(existing) || access(existing, W_OK | X_OK) < 0)
        flag_up(
            true, topic, fmt("you cannot write to %s", existing),
            fmt("make it a directory of yours: chown -R \"$USER\" %s; chmod u+rwx it", existing));
    else if (existing == dir && (info.st_mode & 077))
        flag_up(false, topic, fmt("others can look into %s", dir), fmt("chmod 700 %s", dir));
    else
        fine(topic, fmt("%s%s", dir, existing == dir ? "" : ", to be made on first use"));
}

static const char *find_in_path(const char *name)
{
    FOR_EACH_TEXT (dir, list_split(env_value("PATH") ? env_value("PATH") : "", ":"))
        if (path_is_file(path_join(dir, name)) && access(path_join(dir, name), X_OK) == 0)
            return path_join(dir, name);
    return NULL;
}

static void check_path(void)
{
    const char *self = process_executable(), *found = find_in_path("d");

    if (!found)
        flag_up(false, "PATH", "there is no `d` in your PATH",
                "run ./install.sh, and put ~/.local/bin in PATH");
    else if (!streq(path_real(found), self))
        flag_up(false, "PATH", fmt("`d` is %s, not this dbox", found),
                fmt("put %s earlier in PATH, or type dbox", path_parent(self)));
    else
        fine("PATH", fmt("`d` is %s", found));
}

static void check_user(const struct traits *traits)
{
    const char *how = !traits->rootless ? ""
                      : traits->podman  ? ", through keep-id"
                                        : ", which this rootless engine maps to you";

    if (getuid() == 0 && env_value("SUDO_UID"))
        flag_up(false, "user", "under sudo, tools write files as root",
                "join the engine's group, and run d as yourself");
    else
        fine("user", fmt("tools run as %d:%d%s", traits->uid, traits->gid, how));
    if (!traits->limits_memory || !traits->limits_cpus || !traits->limits_pids)
        flag_up(false, "limits", "this engine cannot apply all of memory, cpus and pids",
                "use cgroup v2, with those controllers delegated to your user");
}

static void check_images(struct launch *launch, const struct host *host)
{
    struct list built = {0}, pending = {0};
    struct err err;

    FOR_EACH_TEXT (name, catalog_tools(host)) {
        struct tool tool = catalog_tool(host, name, "default");

        launch->spec = load_quietly(host, &tool, MODE_COMMAND);
        if (spec_runs_in_service(launch->spec))
            launch->spec = load_quietly(host, &tool, MODE_SERVICE);
        launch->workdir = spec_workdir(launch->spec);
        launch->mounts = spec_mounts(launch->spec);
        if (image_resolve(launch, IMAGE_LOOK, &err) < 0)
            flag_up(true, "images", fmt("%s: %s", name, err.message), fmt("d --build %s", name));
        else
            list_add(launch->image ? &built : &pending, name);
    }
    if (built.len)
        fine("images", fmt("built: %s", list_join(built, ", ")));
    if (pending.len)
        fine("images", fmt("to be built on first use: %s", list_join(pending, ", ")));
}

static void check_engine(const struct host *host)
{
    struct launch launch = {0};
    struct engine *engine = &launch.engine;
    struct reply version;
    struct err err;

    if (engine_connect(engine, &err) < 0 || engine_get(engine, "/version", &version, &err) < 0 ||
        traits_find(engine, host, &launch.traits, &err) < 0) {
        flag_up(true, "engine", err.message, err.hint ? err.hint : "see the engine's log");
        return;
    }
    fine("engine", fmt("%s %s, API %s, at %s (%s)", engine->podman ? "Podman" : "Docker",
                       json_text(version.json, "Version"), engine->api, engine->endpoint.name,
                       engine->endpoint.source));
    check_user(&launch.traits);
    check_images(&launch, host);
}

int verb_doctor(struct command *command, struct err *err)
{
    struct host host = command->host.cwd ? command->host : host_in(command->host, "/");

    (void)err;
    fine("dbox", fmt(DBOX_VERSION ", with its files in %s", host.share));
    check_path();
    check_dir("home", host.tree);
    check_dir("state", host.state);
    check_engine(&host);
    fflush(stdout);

    int errors = check_tools(&host, catalog_tools(&host));
    if (errors > 0)
        flag_up(true, "config", fmt("%d error%s", errors, errors == 1 ? "" : "s"),
                "edit the lines named above; `d --check` lists them again");
    else
        fine("config", "no errors");
    return problems > 0 ? EXIT_DBOX : 0;
}
