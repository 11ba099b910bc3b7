/* Requests and replies, each bounded in time and size. */
#include "engine/curl.h"
#include "engine/engine.h"

enum { PODMAN_TRIES = 3 };

/* Kept so that calls share one connection. A call made during another gets its own. */
static CURL *idle;

struct exchange {
    struct engine *engine;
    CURL *curl;
    struct transfer transfer;
    struct reply *reply;
    int64_t since_ms, last_data_ms;
    bool timed_out, idled;
    int api_minor;
};

/* Not libcurl's, since a run may need nothing else of it: see stream_get. */
const char *url_escape(const char *text)
{
    struct buf escaped = {0};

    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        buf_fmt(&escaped, *c < 0x80 && (isalnum(*c) || strchr("-._~", *c)) ? "%c" : "%%%02X", *c);
    return buf_text(&escaped);
}

const char *url_unescape(const char *text)
{
    char *plain = curl_easy_unescape(NULL, text, 0, NULL);
    const char *copy = fmt("%s", plain);

    curl_free(plain);
    return copy;
}

const char *url_filter(const char *name, const char *value)
{
    cJSON *filters = cJSON_CreateObject();

    json_set_list(filters, name, LIST(value));
    return url_escape(cJSON_PrintUnformatted(filters));
}

static size_t on_body(char *data, size_t size, size_t count, void *user)
{
    struct exchange *exchange = user;
    struct reply *reply = exchange->reply;
    size_t len = size * count;

    curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    if (exchange->transfer.on_data && reply->status < 400) {
        int result = exchange->transfer.on_data(exchange->transfer.user, data, len);
        exchange->since_ms = exchange->last_data_ms = clock_ms();
        return result < 0 ? 0 : len;
    }
    buf_add(&reply->body, data, len);
    return reply->body.len > REPLY_LIMIT ? 0 : len;
}

/* Reads the API version and Podman's release from a reply's headers. */
static void take_header(struct exchange *exchange, const char *line)
{
    static const char version[] = "api-version: 1.", podman[] = "libpod-api-version:";

    if (strncasecmp(line, version, strlen(version)) == 0)
        exchange->api_minor = (int)strtol(line + strlen(version), NULL, 10);
    if (strncasecmp(line, podman, strlen(podman)) == 0) {
        char *minor;
        long major = strtol(line + strlen(podman), &minor, 10) % 100;
        exchange->engine->podman =
            (int)(major * 100 + strtol(minor + (*minor == '.'), NULL, 10) % 100);
    }
}

static size_t on_header(char *data, size_t size, size_t count, void *exchange)
{
    take_header(exchange, text_copy(data, size * count));
    return size * count;
}

/*
 * libcurl calls this during a transfer; non-zero aborts it. A build step or a log may be silent for
 * long, so for those dbox pings the engine on another connection before it gives up.
 */
static int on_tick(void *user, curl_off_t to_get, curl_off_t got, curl_off_t to_put, curl_off_t put)
{
    struct exchange *exchange = user;
    struct err ignored;

    (void)to_get, (void)got, (void)to_put, (void)put;
    if (!engine_too_slow(exchange->engine,
                         clock_ms() - exchange->since_ms - exchange->transfer.extra_ms))
        return 0;
    exchange->timed_out =
        !exchange->transfer.on_data || engine_ping(exchange->engine, &ignored) < 0;
    exchange->since_ms = clock_ms();
    exchange->idled =
        !exchange->transfer.may_idle &&
        engine_check_idle(exchange->engine, clock_ms() - exchange->last_data_ms, &ignored) < 0;
    return exchange->timed_out || exchange->idled;
}

static struct curl_slist *set_request(CURL *curl, const struct transfer *transfer)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");

    if (transfer->tar) {
        fseeko(transfer->tar, 0, SEEK_END);
        curl_easy_setopt(curl, CURLOPT_POST, 1L);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)ftello(transfer->tar));
        curl_easy_setopt(curl, CURLOPT_READDATA, transfer->tar);
        rewind(transfer->tar);
        headers = curl_slist_append(headers, "Content-Type: application/x-tar");
    } else if (streq(transfer->method, "POST")) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS,
                         transfer->json ? cJSON_PrintUnformatted(transfer->json) : "");
        headers = curl_slist_append(headers, "Content-Type: application/json");
    }
    if (transfer->header)
        headers = curl_slist_append(headers, transfer->header);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, transfer->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    return headers;
}

static int perform_with_curl(struct exchange *exchange, const char *url, struct err *err)
{
    struct engine *engine = exchange->engine;
    struct reply *reply = exchange->reply;
    char detail[CURL_ERROR_SIZE] = "";
    CURL *curl = exchange->curl = idle ? idle : curl_easy_init();

    idle = NULL;
    engine_aim(curl, &engine->endpoint);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_tick);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exchange);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    struct curl_slist *headers = set_request(curl, &exchange->transfer);

    exchange->since_ms = exchange->last_data_ms = clock_ms();
    CURLcode code = curl_easy_perform(curl);
    if (code == CURLE_OK)
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_reset(curl);
    curl_slist_free_all(headers);
    curl_easy_cleanup(idle);
    idle = curl;

    if (exchange->timed_out)
        return engine_silent(engine, err);
    if (exchange->idled)
        return engine_check_idle(engine, clock_ms() - exchange->last_data_ms, err);
    if (code == CURLE_COULDNT_CONNECT)
        return engine_lost(engine, "cannot be reached", err);
    if (code != CURLE_OK)
        return engine_lost(engine, fmt("failed: %s", *detail ? detail : curl_easy_strerror(code)),
                           err);
    return 0;
}

static int perform(struct exchange *exchange, const char *path, struct err *err)
{
    struct engine *engine = exchange->engine;
    struct reply *reply = exchange->reply;
    struct list headers = {0};
    bool is_look_up = streq(exchange->transfer.method, "GET") && !exchange->transfer.on_data &&
                      !exchange->transfer.header && !exchange->transfer.extra_ms;

    *reply = (struct reply){0};
    if ((is_look_up && engine_is_near(engine)
             ? stream_get(engine, path, reply, &headers, err)
             : perform_with_curl(exchange, fmt("%s%s", engine->endpoint.url, path), err)) < 0)
        return -1;
    FOR_EACH_TEXT (line, headers)
        take_header(exchange, line);
    reply->json = cJSON_Parse(buf_text(&reply->body));
    return reply->status >= 400 ? engine_refusal(engine, reply, err) : 0;
}

/* `reply` may be NULL. */
int engine_transfer(struct engine *engine, struct transfer transfer, struct reply *reply,
                    struct err *err)
{
    struct reply unread;
    struct exchange exchange = {
        .engine = engine, .transfer = transfer, .reply = reply ? reply : &unread};

    return perform(&exchange, fmt("/v%s%s", engine->api, transfer.path), err);
}

/* Sends a GET, and fails unless the reply is JSON. */
int engine_get(struct engine *engine, const char *path, struct reply *reply, struct err *err)
{
    struct transfer transfer = {.method = "GET", .path = path};

    /* Podman says 500 when a container goes while it is being described or listed. */
    for (int tries = 1; engine_transfer(engine, transfer, reply, err) < 0; tries++) {
        if (!engine->podman || reply->status != 500 || tries == PODMAN_TRIES)
            return -1;
        sleep_ms(30);
    }
    return reply->json ? 0 : engine_lost(engine, "sent a reply that is not JSON", err);
}

int engine_post(struct engine *engine, const char *path, const cJSON *json, struct reply *reply,
                struct err *err)
{
    struct transfer transfer = {.method = "POST", .path = path, .json = json};

    return engine_transfer(engine, transfer, reply, err);
}

/* Returns the minor number of the engine's newest API. */
int engine_ping(struct engine *engine, struct err *err)
{
    struct reply reply;
    struct exchange exchange = {.engine = engine, .transfer.method = "GET", .reply = &reply};
    int result = perform(&exchange, "/_ping", err);

    return result < 0 ? -1 : exchange.api_minor;
}

void engine_close_connection(void)
{
    if (idle)
        curl_easy_cleanup(idle);
    idle = NULL;
}

/* A forked child calls this to forget the parent's connection, which it must not use or close. */
void engine_disown_connection(void)
{
    idle = NULL;
}
