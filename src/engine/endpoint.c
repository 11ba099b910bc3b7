/* Where the engine is: as the docker CLI decides it, and then the usual sockets. */
#include "engine/engine.h"
#include "term/term.h"

#define DEFAULT_SOCKET "/var/run/docker.sock"

static const struct {
    const char *variable, *path;
} usual_sockets[] = {
    {NULL, DEFAULT_SOCKET},
    {"HOME", ".docker/run/docker.sock"},
    {"HOME", ".docker/desktop/docker.sock"},
    {"HOME", ".colima/default/docker.sock"},
    {"HOME", ".config/colima/default/docker.sock"},
    {"HOME", ".orbstack/run/docker.sock"},
    {"HOME", ".rd/docker.sock"},
    {"XDG_RUNTIME_DIR", "docker.sock"},
    {"XDG_RUNTIME_DIR", "podman/podman.sock"},
    {"TMPDIR", "podman/podman-machine-default-api.sock"},
    {NULL, "/run/podman/podman.sock"},
};

static const char *docker_config_dir(void)
{
    const char *dir = env_value("DOCKER_CONFIG"), *home = env_value("HOME");

    return dir ? dir : path_join(home ? home : "/", ".docker");
}

/* Reads config.json. If it does not parse, warns once and goes on, as the docker CLI does. */
cJSON *docker_config(void)
{
    static bool has_warned;
    const char *path = path_join(docker_config_dir(), "config.json"), *text = file_peek(path);
    cJSON *config = cJSON_Parse(text);

    if (!config && text && *text && !has_warned) {
        warn("%s is not valid JSON; going on without its context and logins", path);
        has_warned = true;
    }
    return config;
}

static const char *file_in(const char *dir, const char *name)
{
    return path_is_file(path_join(dir, name)) ? path_join(dir, name) : NULL;
}

/* `certificates` is a directory, or NULL for no TLS. */
static int from_name(struct endpoint *endpoint, const char *name, const char *certificates,
                     struct err *err)
{
    if (!strstr(name, "://") && !strchr(name, '/'))
        name = fmt("tcp://%s", name);
    endpoint->name = name;
    if (starts_with(name, "unix://")) {
        endpoint->socket = name + strlen("unix://");
        endpoint->url = "http://localhost";
        if (strlen(endpoint->socket) >= sizeof(((struct sockaddr_un *)0)->sun_path))
            return fail(err, "the engine's socket has too long a path for this system: %s", name);
        return 0;
    }
    if (starts_with(name, "ssh://"))
        return ssh_open(endpoint, err);
    if (!starts_with(name, "tcp://")) {
        err_set(err, "cannot use the engine at %s (%s)", name, endpoint->source);
        return with_hint(err, "an endpoint is unix:///PATH, tcp://HOST:PORT or ssh://HOST");
    }

    struct list parts = list_split(name + strlen("tcp://"), "/");
    const char *address = parts.len ? parts.at[0] : "localhost";
    if (!strchr(address, ':') || ends_with(address, "]"))
        address = fmt("%s:%d", address, certificates ? 2376 : 2375);
    endpoint->url = fmt("%s://%s", certificates ? "https" : "http", address);
    if (certificates) {
        endpoint->certificates = certificates;
        endpoint->ca = file_in(certificates, "ca.pem");
        endpoint->cert = file_in(certificates, "cert.pem");
        endpoint->key = file_in(certificates, "key.pem");
    }
    return 0;
}

static int from_variables(struct endpoint *endpoint, const char *name, struct err *err)
{
    const char *certificates = env_value("DOCKER_CERT_PATH");

    if (!certificates)
        certificates = docker_config_dir();
    endpoint->source = name ? "from the setting `engine`" : "from DOCKER_HOST";
    endpoint->unverified = env_value("DOCKER_TLS") && !env_value("DOCKER_TLS_VERIFY");
    bool tls = endpoint->unverified || env_value("DOCKER_TLS_VERIFY");
    return from_name(endpoint, name ? name : env_value("DOCKER_HOST"), tls ? certificates : NULL,
                     err);
}

static int from_context(struct endpoint *endpoint, const char *context, struct err *err)
{
    const char *root = path_join(docker_config_dir(), "contexts"), *hash = sha256_hex(context);
    const char *certificates = fmt("%s/tls/%s/docker", root, hash);
    cJSON *meta = cJSON_Parse(file_peek(fmt("%s/meta/%s/meta.json", root, hash)));
    const char *name = json_text(meta, "Endpoints/docker/Host");

    if (!*name) {
        err_set(err, "the Docker context '%s' is not in %s", context, root);
        return with_hint(err,
                         "`docker context ls` lists the others; a machine is written ssh://HOST");
    }
    endpoint->source = fmt("from the Docker context '%s'", context);
    endpoint->unverified = cJSON_IsTrue(json_at(meta, "Endpoints/docker/SkipTLSVerify"));
    bool tls = endpoint->unverified || path_is_dir(certificates);
    return from_name(endpoint, name, tls ? certificates : NULL, err);
}

static bool is_listening(const char *path)
{
    int fd = local_connect(path);

    /* EAGAIN is from a hung engine, which has stopped accepting. */
    if (fd < 0)
        return errno == EAGAIN;
    close(fd);
    return true;
}

/* Returns the first socket that answers, or else the first that exists, for a useful error. */
static const char *usual_socket(void)
{
    const char *existing = NULL;

    for (size_t i = 0; i < COUNT(usual_sockets); i++) {
        const char *variable = usual_sockets[i].variable, *path = usual_sockets[i].path;

        if (variable && !env_value(variable))
            continue;
        if (variable)
            path = path_join(env_value(variable), path);
        if (is_listening(path))
            return path;
        if (!existing && path_exists(path))
            existing = path;
    }
    return existing ? existing : DEFAULT_SOCKET;
}

/* The start of a command for that engine, or with NULL for the usual one. */
const char *command_on(const char *choice)
{
    if (!choice)
        return "d";
    return fmt("d --on %s", text_is_made_of(choice, "/._-:@") ? choice : shell_quoted(choice));
}

/* Finds the engine from `choice`, DOCKER_HOST, the Docker context or the usual sockets. */
int endpoint_find(struct endpoint *endpoint, const char *choice, struct err *err)
{
    const char *context = choice ? choice : env_value("DOCKER_CONTEXT");

    *endpoint = (struct endpoint){0};
    if (choice ? strstr(choice, "://") : env_value("DOCKER_HOST"))
        return from_variables(endpoint, choice, err);
    if (!context)
        context = json_text(docker_config(), "currentContext");
    if (*context && !streq(context, "default"))
        return from_context(endpoint, context, err);
    endpoint->source = "the usual socket";
    return from_name(endpoint, fmt("unix://%s", usual_socket()), NULL, err);
}
