/* Finds the engine, and agrees on an API version with it. */
#include "engine/cluster.h"

enum {
    OLDEST_API = 41, /* 1.41: Docker 20.10 and Podman 4 */
    NEWEST_API = 44, /* 1.44: the oldest that Docker 29.0 accepts */
    DEFAULT_TIMEOUT_S = 60,
    LONGEST_TIMEOUT_S = 86400,
};

static int explain_unreachable(const struct engine *engine, struct err *err)
{
    const struct endpoint *endpoint = &engine->endpoint;
    const char *socket = endpoint->socket;

    if (starts_with(endpoint->name, "ssh://"))
        return ssh_explain(endpoint, err);
    err->message = fmt("%s (%s)", err->message, endpoint->source);
    if (socket && access(socket, W_OK) < 0 && errno == EACCES)
        return with_hint(err, "you may not use this socket; join its group, as in "
                              "`sudo usermod -aG docker $USER`, and log in again");
    if (starts_with(endpoint->url, "https:"))
        return with_hint(err, "check that it runs, and ca.pem, cert.pem and key.pem in %s",
                         endpoint->certificates);
    if (!socket)
        return with_hint(err, "check that it runs; if it expects TLS, set DOCKER_TLS_VERIFY=1");
    return with_hint(err,
                     "start Docker or Podman (`sudo systemctl start docker`, or open Docker "
                     "Desktop), or point %s at a running engine",
                     engine->choice && !engine->cluster ? "--on or `engine`" : "DOCKER_HOST");
}

int engine_connect(struct engine *engine, const char *choice, const char *state_root,
                   struct err *err)
{
    const char *timeout = env_value("DBOX_ENGINE_TIMEOUT");
    char *rest = "";
    long seconds = timeout ? strtol(timeout, &rest, 10) : DEFAULT_TIMEOUT_S;

    if (*rest || seconds < 1 || seconds > LONGEST_TIMEOUT_S)
        return fail(err, "DBOX_ENGINE_TIMEOUT must be a number of seconds from 1 to %d, not '%s'",
                    LONGEST_TIMEOUT_S, timeout);
    *engine = (struct engine){
        .choice = choice, .timeout_ms = (int)seconds * 1000, .can = capabilities_assumed()};
    if (choice && starts_with(choice, CLUSTER_SCHEME) && kubectl_connect(engine, choice, err) < 0)
        return -1;
    if (endpoint_find(&engine->endpoint, engine->cluster ? NULL : choice, err) < 0)
        return -1;
    engine->name = engine->cluster ? engine->name : engine->endpoint.name;
    engine->is_remote = engine->cluster || starts_with(engine->name, "ssh://");
    engine->state_dir = fmt("%s/engines/%s", state_root, digest_of(LIST(engine->endpoint.name)));

    int minor = engine_ping(engine, err);
    if (minor < 0)
        return explain_unreachable(engine, err);
    if (minor == 0)
        return engine_lost(engine, "does not speak the Docker Engine API", err);
    if (minor < OLDEST_API) {
        err_set(err, "the engine at %s is too old (API 1.%d)", engine->endpoint.name, minor);
        return with_hint(err, "dbox needs Docker 20.10 or Podman 4.3, or later");
    }
    engine->newest_api = minor;
    engine->api = fmt("1.%d", minor < NEWEST_API ? minor : NEWEST_API);
    return 0;
}
