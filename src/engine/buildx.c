/* Builds by running the user's `docker buildx`, which speaks BuildKit's gRPC, or `devcontainer`. */
#include "engine/engine.h"

bool buildx_is_installed(void)
{
    return process_query(LIST("docker", "buildx", "version"), &(struct buf){0}, &(struct err){0}) ==
           0;
}

/* Prefers the socket, so that over ssh the client reuses dbox's login. */
static const char *address_of(const struct endpoint *endpoint)
{
    return endpoint->socket ? fmt("unix://%s", endpoint->socket) : endpoint->name;
}

/* The client's flags for the engine that dbox found, which the client might not choose itself. */
static struct list client_for(const struct endpoint *endpoint)
{
    struct list argv = LIST("docker", "--host", address_of(endpoint));

    if (!endpoint->certificates)
        return argv;
    list_add(&argv, endpoint->unverified ? "--tls" : "--tlsverify");
    list_add(&argv, fmt("--tlscacert=%s", endpoint->ca ? endpoint->ca : ""));
    if (endpoint->cert && endpoint->key)
        list_extend(&argv, LIST("--tlscert", endpoint->cert, "--tlskey", endpoint->key));
    return argv;
}

static struct list command_for(const struct engine *engine, const struct build *build)
{
    struct list argv = client_for(&engine->endpoint);

    /* The builder `default` is the engine's own. Any other could not see the engine's images. */
    list_extend(&argv, LIST("buildx", "build", "--builder=default", "--progress=plain", "--load",
                            "--label=dbox.image=1", "--tag", build->tag, "--file",
                            path_join(build->dir, build->dockerfile)));
    FOR_EACH_TEXT (arg, build->args)
        list_extend(&argv, LIST("--build-arg", arg));
    /* Only the name, so that ps shows no password. buildx reads the value from its environment. */
    FOR_EACH_TEXT (proxy, build->proxies)
        list_extend(&argv, LIST("--build-arg", text_before(proxy, "=")));
    /* BuildKit cannot join a network by its name. */
    if (streq(build->network, "host"))
        list_add(&argv, "--network=host");
    if (build->target)
        list_add(&argv, fmt("--target=%s", build->target));
    if (build->no_cache)
        list_add(&argv, "--no-cache");
    list_add(&argv, build->dir);
    return argv;
}

/* Passes the builder's output to on_line until it ends. Pings the engine during silences. */
static int follow(struct engine *engine, int fd, line_handler on_line, void *user, struct err *err)
{
    struct lines lines = lines_new(on_line, user);
    int64_t heard_ms = clock_ms();
    char chunk[4096];

    for (;;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, engine->timeout_ms) == 0) {
            if (engine_ping(engine, err) < 0 ||
                engine_check_idle(engine, clock_ms() - heard_ms, err) < 0)
                return -1;
            continue;
        }
        ssize_t got = read(fd, chunk, sizeof(chunk));
        if (got == 0 || (got < 0 && errno != EINTR))
            break;
        lines_feed(&lines, chunk, got > 0 ? (size_t)got : 0);
        heard_ms = clock_ms();
    }
    lines_flush(&lines);
    return 0;
}

/* Returns the program's exit status, or -1. The reason for a failure is in its output. */
static int run_builder(struct engine *engine, struct list argv, struct list variables,
                       line_handler on_line, void *user, struct err *err)
{
    /* An attestation holds the time, and would give the same image a new id at every build. */
    struct list all = LIST("BUILDX_NO_DEFAULT_ATTESTATIONS=1", "DOCKER_CLI_HINTS=false");
    list_extend(&all, variables);
    int output = process_open(argv, all, err);
    if (output < 0)
        return -1;
    int result = follow(engine, output, on_line, user, err);
    int status = process_close(output, result < 0);
    return result < 0 ? -1 : status;
}

int buildx_build(struct engine *engine, const struct build *build, line_handler on_line, void *user,
                 struct err *err)
{
    return run_builder(engine, command_for(engine, build), build->proxies, on_line, user, err);
}

/* Runs the devcontainer CLI, which installs the features of build->dir's devcontainer.json. */
int devcontainer_build(struct engine *engine, const struct build *build, line_handler on_line,
                       void *user, struct err *err)
{
    struct list argv = LIST("devcontainer", "build", "--workspace-folder", build->dir, "--config",
                            path_join(build->dir, build->dockerfile), "--image-name", build->tag);
    struct list variables = LIST(fmt("DOCKER_HOST=%s", address_of(&engine->endpoint)),
                                 "DOCKER_CONTEXT=", "BUILDX_BUILDER=default");

    if (process_query(LIST("devcontainer", "--version"), &(struct buf){0}, &(struct err){0}) != 0) {
        err_set(err, "its features need the `devcontainer` program, which does not run here");
        return with_hint(err, "install it with: npm install --global @devcontainers/cli");
    }
    if (engine->endpoint.certificates)
        list_extend(&variables,
                    LIST(fmt("DOCKER_CERT_PATH=%s", engine->endpoint.certificates),
                         engine->endpoint.unverified ? "DOCKER_TLS=1" : "DOCKER_TLS_VERIFY=1"));
    /* Podman's socket has no BuildKit, and the docker client would start one in a container. */
    if (engine->podman) {
        list_extend(&argv, LIST("--buildkit", "never"));
        list_add(&variables, "DOCKER_BUILDKIT=0");
    }
    if (build->no_cache)
        list_add(&argv, "--no-cache");
    return run_builder(engine, argv, variables, on_line, user, err);
}
