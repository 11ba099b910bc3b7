/*
 * Connections on which dbox writes the HTTP itself: hijacked ones, which stay open both ways, and
 * look-ups on this machine. Only an engine elsewhere needs libcurl to connect.
 */
#include "engine/curl.h"
#include "engine/engine.h"

/* Returns the count, 0 at the end, STREAM_AGAIN if nothing waits, or -1. */
ssize_t stream_read(struct stream *stream, char *data, size_t size)
{
    size_t got = stream->early.len < size ? stream->early.len : size;

    if (got > 0) {
        memcpy(data, stream->early.data, got);
        buf_drop(&stream->early, got);
        return (ssize_t)got;
    }
    if (!stream->curl) {
        ssize_t len = read(stream->fd, data, size);

        return len < 0 && (errno == EAGAIN || errno == EINTR) ? STREAM_AGAIN : len;
    }
    CURLcode code = curl_easy_recv(stream->curl, data, size, &got);
    return code == CURLE_OK ? (ssize_t)got : code == CURLE_AGAIN ? STREAM_AGAIN : -1;
}

/* Returns how much was taken, which may be nothing, or -1. */
ssize_t stream_write(struct stream *stream, const char *data, size_t len)
{
    size_t sent = 0;

    if (!stream->curl) {
        ssize_t wrote =
            stream->pid ? write(stream->fd, data, len) : send(stream->fd, data, len, MSG_NOSIGNAL);

        return wrote < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : wrote;
    }
    CURLcode code = curl_easy_send(stream->curl, data, len, &sent);

    return code == CURLE_OK || code == CURLE_AGAIN ? (ssize_t)sent : -1;
}

/* What kubectl or the program that it runs has printed on stderr, or "". */
const char *stream_complaint(const struct stream *stream)
{
    char text[512] = "";

    return stream->pid && pread(stream->complaints, text, sizeof(text) - 1, 0) > 0 ? text_trim(text)
                                                                                   : "";
}

void stream_close(struct stream *stream)
{
    if (stream->curl)
        curl_easy_cleanup(stream->curl);
    else if (stream->fd > STDERR_FILENO)
        close(stream->fd);
    if (stream->pid) {
        close(stream->complaints);
        kill(stream->pid, SIGKILL);
        process_await(stream->pid);
    }
    *stream = (struct stream){0};
}

static int await(struct engine *engine, struct stream *stream, short events, int64_t since_ms,
                 struct err *err)
{
    if (engine_too_slow(engine, clock_ms() - since_ms))
        return engine_silent(engine, err);
    poll(&(struct pollfd){.fd = stream->fd, .events = events}, 1, 500);
    return 0;
}

/* Adds what comes next to `into`. Returns 0 at the end, else 1 or -1. */
static int read_more(struct engine *engine, struct stream *stream, struct buf *into,
                     int64_t since_ms, struct err *err)
{
    char chunk[16384];
    ssize_t got;

    while ((got = stream_read(stream, chunk, sizeof(chunk))) == STREAM_AGAIN)
        if (await(engine, stream, POLLIN, since_ms, err) < 0)
            return -1;
    if (into->len > REPLY_LIMIT)
        return engine_lost(engine, "sent a reply without end", err);
    if (got > 0)
        buf_add(into, chunk, (size_t)got);
    return got > 0;
}

int stream_read_rest(struct engine *engine, struct stream *stream, struct buf *rest,
                     struct err *err)
{
    int64_t since_ms = clock_ms();
    int more;

    while ((more = read_more(engine, stream, rest, since_ms, err)) > 0)
        continue;
    return more;
}

static int send_request(struct engine *engine, struct stream *stream, const char *request,
                        struct err *err)
{
    int64_t since_ms = clock_ms();

    while (*request) {
        ssize_t sent = stream_write(stream, request, strlen(request));
        if (sent < 0)
            return engine_lost(engine, "closed the connection", err);
        request += sent;
        if (*request && await(engine, stream, POLLOUT, since_ms, err) < 0)
            return -1;
    }
    return 0;
}

/* Reads into `got` until that holds the head of a reply, and perhaps more. */
static int read_head(struct engine *engine, struct stream *stream, struct buf *got,
                     struct http_head *head, struct err *err)
{
    int64_t since_ms = clock_ms();
    int state;

    while ((state = http_head_parse(buf_text(got), got->len, head)) == 0) {
        int more = read_more(engine, stream, got, since_ms, err);
        if (more <= 0)
            return more < 0 ? -1 : engine_lost(engine, "closed the connection", err);
    }
    return state < 0 ? engine_lost(engine, "sent a reply that is not HTTP", err) : 0;
}

static int await_upgrade(struct engine *engine, struct stream *stream, struct err *err)
{
    int64_t since_ms = clock_ms();
    struct http_head head;
    struct buf got = {0};

    if (read_head(engine, stream, &got, &head, err) < 0)
        return -1;
    buf_drop(&got, head.len);
    if (head.status == 101 || head.status == 200) {
        stream->early = got;
        return 0;
    }
    while (got.len < head.body_len && read_more(engine, stream, &got, since_ms, err) > 0)
        continue;
    return engine_refusal(engine, &(struct reply){head.status, got, cJSON_Parse(buf_text(&got))},
                          err);
}

/* Points a curl handle at the engine, with its TLS settings. */
void engine_aim(void *curl, const struct endpoint *endpoint)
{
    curl_easy_setopt(curl, CURLOPT_URL, endpoint->url);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, endpoint->socket);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_SSLCERT, endpoint->cert);
    curl_easy_setopt(curl, CURLOPT_SSLKEY, endpoint->key);
    if (endpoint->ca) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, endpoint->ca);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    if (endpoint->unverified) {
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    }
}

/* True for an engine at a socket of this machine, where a new connection costs next to nothing. */
bool engine_is_near(const struct engine *engine)
{
    return starts_with(engine->endpoint.name, "unix://");
}

/* A socket whose queue is full refuses a connection that does not wait, as this one does not. */
static int connect_near(struct engine *engine)
{
    int64_t since_ms = clock_ms();
    int fd;

    while ((fd = local_connect(engine->endpoint.socket)) < 0 && errno == EAGAIN &&
           !engine_too_slow(engine, clock_ms() - since_ms))
        sleep_ms(10);
    return fd;
}

static int connect_stream(struct engine *engine, struct stream *stream, struct err *err)
{
    curl_socket_t fd = CURL_SOCKET_BAD;

    *stream = (struct stream){0};
    if (engine_is_near(engine)) {
        fd = connect_near(engine);
    } else {
        engine_aim(stream->curl = curl_easy_init(), &engine->endpoint);
        curl_easy_setopt(stream->curl, CURLOPT_CONNECTTIMEOUT_MS, (long)engine->timeout_ms);
        curl_easy_setopt(stream->curl, CURLOPT_CONNECT_ONLY, 1L);
        if (curl_easy_perform(stream->curl) == CURLE_OK)
            curl_easy_getinfo(stream->curl, CURLINFO_ACTIVESOCKET, &fd);
    }
    stream->fd = fd;
    return fd < 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0
               ? engine_lost(engine, "cannot be reached", err)
               : 0;
}

/* Posts, and returns once the head of the reply is in. Without `upgrade`, the body ends at EOF. */
int stream_open(struct engine *engine, const char *path, const cJSON *json, bool upgrade,
                struct stream *stream, struct err *err)
{
    const char *body = json ? cJSON_PrintUnformatted(json) : "";
    const char *request = fmt(
        "POST /v%s%s %s\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        "Content-Length: %zu\r\n\r\n%s",
        engine->api, path, upgrade ? "HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: tcp" : "HTTP/1.0",
        strlen(body), body);

    if (connect_stream(engine, stream, err) == 0 &&
        send_request(engine, stream, request, err) == 0 && await_upgrade(engine, stream, err) == 0)
        return 0;
    stream_close(stream);
    return -1;
}

/* HTTP/1.0 has no chunks: a body has its length, or else ends with the connection. */
static int read_reply(struct engine *engine, struct stream *stream, struct reply *reply,
                      struct list *headers, struct err *err)
{
    int64_t since_ms = clock_ms();
    struct http_head head;
    int more = 1;

    if (read_head(engine, stream, &reply->body, &head, err) < 0)
        return -1;
    *headers = list_split(text_copy(reply->body.data, head.len), "\r\n");
    buf_drop(&reply->body, head.len);
    while (more > 0 && (head.body_len == 0 || reply->body.len < head.body_len))
        more = read_more(engine, stream, &reply->body, since_ms, err);
    if (more < 0)
        return -1;
    if (reply->body.len < head.body_len)
        return engine_lost(engine, "broke off in the middle of a reply", err);
    reply->status = head.status;
    return 0;
}

/*
 * Sends a GET on a connection of its own. A run in a spare or a service needs no other request, and
 * so never loads libcurl, which would take a quarter of its time.
 */
int stream_get(struct engine *engine, const char *path, struct reply *reply, struct list *headers,
               struct err *err)
{
    const char *request = fmt("GET %s HTTP/1.0\r\nHost: localhost\r\n\r\n", path);
    struct stream stream;
    int result =
        connect_stream(engine, &stream, err) < 0 || send_request(engine, &stream, request, err) < 0
            ? -1
            : read_reply(engine, &stream, reply, headers, err);

    stream_close(&stream);
    return result;
}
