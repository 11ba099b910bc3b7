/* Registry logins, as the docker CLI finds them: its variable, its helpers, its config.json. */
#include "engine/engine.h"
#include "term/term.h"

#include <nettle/base64.h>

#define DOCKER_HUB "https://index.docker.io/v1/"

static const char *registry_of(const char *image)
{
    const char *first = text_before(image, "/");
    bool is_host = strchr(image, '/') && (strpbrk(first, ".:") || streq(first, "localhost"));

    return !is_host || streq(first, "docker.io") || streq(first, "index.docker.io") ? DOCKER_HUB
                                                                                    : first;
}

static cJSON *login(const char *user, const char *secret, const char *registry)
{
    cJSON *json = cJSON_CreateObject();

    if (streq(user, "<token>")) {
        json_set_text(json, "identitytoken", secret);
    } else {
        json_set_text(json, "username", user);
        json_set_text(json, "password", secret);
    }
    json_set_text(json, "serveraddress", registry);
    return json;
}

/* NULL if the helper fails. It does so when it has no login, and a public image needs none. */
static cJSON *from_helper(const char *helper, const char *registry)
{
    struct buf output = {0};
    struct err err;
    const char *program = fmt("docker-credential-%s", helper);
    int status = process_run(LIST(program, "get"), registry, &output, &err);
    cJSON *answer = cJSON_Parse(buf_text(&output));

    if (status == 0 && *json_text(answer, "Secret"))
        return login(json_text(answer, "Username"), json_text(answer, "Secret"), registry);
    /* Only a failed helper's output is shown: any other may hold the secret. */
    if (status < 0)
        warn("%s; pulling without a login", err.message);
    else if (status > 0 && !strstr(buf_text(&output), "credentials not found"))
        warn("%s failed: %.200s; pulling without a login", program, text_trim(buf_text(&output)));
    else if (status == 0 && !answer)
        warn("%s did not answer in JSON; pulling without a login", program);
    return NULL;
}

static cJSON *from_stored(const cJSON *stored, const char *registry)
{
    const char *encoded = json_text(stored, "auth");
    size_t len = strlen(encoded);
    char *pair = arena_alloc(len + 1);
    struct base64_decode_ctx decoder;

    if (*json_text(stored, "identitytoken"))
        return login("<token>", json_text(stored, "identitytoken"), registry);
    if (*json_text(stored, "password"))
        return login(json_text(stored, "username"), json_text(stored, "password"), registry);
    base64_decode_init(&decoder);
    if (!base64_decode_update(&decoder, &len, (uint8_t *)pair, len, encoded) || !strchr(pair, ':'))
        return NULL;
    const char *user = strsep(&pair, ":");
    return login(user, pair, registry);
}

static cJSON *from_auths(const cJSON *config, const char *registry)
{
    const cJSON *stored;

    cJSON_ArrayForEach (stored, json_at(config, "auths")) {
        /* Older logins are filed under a URL. */
        const char *key = stored->string ? stored->string : "", *scheme = strstr(key, "://");
        if (streq(key, registry) || (scheme && streq(text_before(scheme + 3, "/"), registry)))
            return from_stored(stored, registry);
    }
    return NULL;
}

/* DOCKER_AUTH_CONFIG holds `auths` as config.json does. CI systems set it. */
static cJSON *from_variable(const char *registry)
{
    const char *text = env_value("DOCKER_AUTH_CONFIG");
    cJSON *config = cJSON_Parse(text);

    if (text && !cJSON_IsObject(json_at(config, "auths")))
        warn("DOCKER_AUTH_CONFIG is not JSON with \"auths\"; going on without it");
    return from_auths(config, registry);
}

static cJSON *find_login(const char *registry)
{
    cJSON *config = docker_config(), *given = from_variable(registry);
    const char *helper = cJSON_GetStringValue(
        cJSON_GetObjectItemCaseSensitive(json_at(config, "credHelpers"), registry));

    if (given)
        return given;
    if (!helper)
        helper = json_text(config, "credsStore");
    return *helper ? from_helper(helper, registry) : from_auths(config, registry);
}

/* URL-safe base64 with its padding: without that, engines ignore the header in silence. */
static const char *header(const char *name, const cJSON *json)
{
    const char *text = cJSON_PrintUnformatted(json);
    char *encoded = arena_alloc(BASE64_ENCODE_RAW_LENGTH(strlen(text)) + 1);
    struct base64_encode_ctx encoder;

    base64url_encode_init(&encoder);
    size_t len = base64_encode_update(&encoder, encoded, strlen(text), (const uint8_t *)text);
    base64_encode_final(&encoder, encoded + len);
    return fmt("%s: %s", name, encoded);
}

const char *credentials_for_pull(const char *image)
{
    cJSON *found = find_login(registry_of(image));

    return found ? header("X-Registry-Auth", found) : NULL;
}

const char *credentials_for_build(struct list images)
{
    cJSON *logins = cJSON_CreateObject();

    FOR_EACH_TEXT (image, images) {
        const char *registry = registry_of(image);
        if (!cJSON_HasObjectItem(logins, registry))
            cJSON_AddItemToObject(logins, registry, find_login(registry));
    }
    return logins->child ? header("X-Registry-Config", logins) : NULL;
}
