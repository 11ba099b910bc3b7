/* --doctor: checks the set-up, and gives the fix for each problem. It builds and runs nothing. */
#include "cli/cli.h"

static int problems;

static void report(const char *verdict, const char *topic, const char *finding, const char *fix)
{
    printf("%s %-8s %s\n", verdict, topic, text_printable(finding));
    if (fix)
        printf("%17sfix: %s\n", "", text_printable(fix));
}

static void fine(const char *topic, const char *finding)
{
    report(paint(STDOUT_FILENO, GREEN, "ok     "), topic, finding, NULL);
}

/* dbox works, but perhaps not as the user expects. */
static void remark(const char *topic, const char *finding, const char *fix)
{
    report(paint(STDOUT_FILENO, YELLOW, "note   "), topic, finding, fix);
}

static void problem(const char *topic, const char *finding, const char *fix)
{
    report(paint(STDOUT_FILENO, RED, "problem"), topic, finding, fix);
    problems++;
}

/* Checks that the user can write or create one of dbox's directories, which `variable` sets. */
static void check_dir(const char *topic, const char *dir, const char *variable)
{
    const char *existing = dir;
    struct stat info = {0};

    while (stat(existing, &info) < 0 && !streq(existing, "/"))
        existing = path_parent(existing);

    const char *path = shell_quoted(existing), *closed = fmt("you cannot write to %s", existing);
    bool can_write = access(existing, W_OK | X_OK) == 0;
    if (!S_ISDIR(info.st_mode))
        problem(topic, fmt("%s is not a directory", existing),
                fmt("move it away, or point %s elsewhere", variable));
    else if (!can_write && info.st_uid == getuid() && (info.st_mode & S_IRWXU) != S_IRWXU)
        problem(topic, closed, fmt("chmod u+rwx %s", path));
    else if (!can_write && existing == dir && info.st_uid != getuid())
        problem(topic, closed, fmt("sudo chown -R %d:%d %s", (int)getuid(), (int)getgid(), path));
    else if (!can_write)
        problem(topic, closed, fmt("point %s at a place where you can", variable));
    else if (existing == dir && (info.st_mode & (S_IRWXG | S_IRWXO)))
        remark(topic, fmt("others can look into %s", dir), fmt("chmod 700 %s", path));
    else
        fine(topic, fmt("%s%s", dir, existing == dir ? "" : ", to be made on first use"));
}

/* Checks that `d` on the PATH is this program. */
static void check_path(const struct host *host)
{
    const char *self = process_executable(), *found = find_on_path(host, "d"), *fix;
    const char *bin = path_join(path_parent(path_parent(host->share)), "bin");

    if (found && streq(path_real(found), self)) {
        fine("PATH", fmt("`d` is %s", found));
        return;
    }
    if (streq(path_real(path_join(bin, "d")), self))
        fix = fmt("in your shell's startup file: export PATH=%s:\"$PATH\"", shell_quoted(bin));
    else if (path_is_file(path_join(host->share, "install.sh")))
        fix = shell_quoted(path_join(host->share, "install.sh"));
    else
        fix = "type dbox instead, or in your shell's startup file: alias d=dbox";
    remark("PATH", found ? fmt("`d` is %s, not this dbox", found) : "there is no `d` in your PATH",
           fix);
}

/* How the engine maps the container's user to the caller, as the end of a sentence. */
static const char *mapping_of(const struct engine *engine)
{
    const struct capabilities *can = &engine->can;

    if (can->rootless)
        return engine->podman ? ", through keep-id" : ", which this rootless engine maps to you";
    if (can->uid != (int)getuid())
        return ", which this engine maps to you";
    return can->remaps_users ? ", outside this engine's user namespace" : ", your own uid and gid";
}

static void check_user(const struct engine *engine)
{
    const struct capabilities *can = &engine->can;

    if (getuid() == 0 && env_value("SUDO_UID"))
        remark("user", "under sudo, tools write files as root",
               "`sudo usermod -aG docker $USER`, log in again, and run d without sudo");
    else
        fine("user", fmt("tools run as %d:%d%s", can->uid, can->gid, mapping_of(engine)));
    if (!can->limits_memory || !can->limits_cpus || !can->limits_pids)
        remark("limits", "this engine cannot apply all of memory, cpus and pids",
               "use cgroup v2, with those controllers delegated to your user");
}

/* Checks that there is a dbox-inside for the engine's processor. */
static void check_inside(const struct host *host, const struct engine *engine)
{
    const char *path;
    struct err err;

    if (inside_find(host, engine, &path, &err) < 0)
        problem("dbox", err.message, err.hint);
}

static void check_images(struct engine *engine, const struct host *host)
{
    struct list built = {0}, pending = {0};
    struct err err;

    FOR_EACH_TEXT (name, catalog_tools(host)) {
        struct tool tool = catalog_tool(host, name, "default");
        struct spec *spec = load_quietly(host, &tool, MODE_COMMAND);
        struct images images;

        if (spec_runs_in_service(spec))
            spec = load_quietly(host, &tool, MODE_SERVICE);
        spec_check(spec, false);
        if (spec->error_count > 0)
            continue; /* reported with the config */
        if (images_find(engine, spec, spec->host.repo, IMAGE_LOOK, &images, &err) < 0)
            problem("images", fmt("%s: %s", name, err.message),
                    fmt("%s --build %s", command_on(engine->choice), name));
        else
            list_add(images.tool ? &built : &pending, name);
    }
    if (built.len)
        fine("images", fmt("ready: %s", list_join(built, ", ")));
    if (pending.len)
        fine("images", fmt("to be built or pulled on first use: %s", list_join(pending, ", ")));
}

static void check_engine(const struct command *command, const struct host *host)
{
    struct engine *engine = NEW(struct engine);
    struct reply version;
    struct err err;

    if (load_engine(command, NULL, engine, &err) < 0 ||
        engine_get(engine, "/version", &version, &err) < 0 || engine_learn(engine, &err) < 0) {
        problem("engine", err.message, err.hint ? err.hint : "see the engine's log");
        return;
    }
    fine("engine", fmt("%s %s, API %s, at %s (%s)", engine->podman ? "Podman" : "Docker",
                       json_text(version.json, "Version"), engine->api, engine->endpoint.name,
                       engine->endpoint.source));
    if (engine->cluster)
        fine("cluster",
             fmt("Kubernetes %s, at %s", text_printable(engine->cluster->version), engine->name));
    if (!engine->is_remote)
        check_user(engine);
    check_inside(host, engine);
    check_images(engine, host);
}

static void check_disk(const struct host *host)
{
    for (const struct holding *holding = vaults_measure(host); holding; holding = holding->next) {
        const char *finding =
            fmt("%s for %s%s", text_size(holding->bytes), path_short(holding->project),
                holding->workspaces.len
                    ? fmt(", with %s", text_count((int)holding->workspaces.len, "workspace"))
                    : "");

        if (holding->is_gone)
            remark("disk", fmt("%s, which is gone", finding), "d --prune");
        else
            fine("disk", finding);
    }
}

int verb_doctor(struct command *command, struct err *err)
{
    struct host host = command->host.cwd ? command->host : host_in(command->host, "/");

    (void)err;
    fine("dbox", fmt(DBOX_VERSION ", with its files in %s", host.share));
    check_path(&host);
    check_dir("home", host.tree, "DBOX_HOME");
    check_dir("state", host.state, "XDG_STATE_HOME");
    check_disk(&host);
    check_engine(command, &host);
    fflush(stdout);

    int errors = check_tools(&host, catalog_tools(&host));
    if (errors > 0)
        problem("config", text_count(errors, "error"),
                "edit the lines named above; `d --check` lists them again");
    else
        fine("config", "no errors");
    return problems > 0 ? EXIT_DBOX : 0;
}
