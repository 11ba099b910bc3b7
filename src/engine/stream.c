/* Hijacked connections, which stay open both ways. libcurl connects, and dbox writes the HTTP. */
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
    if (stream->pid) {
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

    if (stream->pid) {
        ssize_t wrote = write(stream->fd, data, len);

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
    if (stream->pid) {
        close(stream->fd);
        close(stream->complaints);
        kill(stream->pid, SIGKILL);
        process_await(stream->pid);
    }
    curl_easy_cleanup(stream->curl);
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
    char chunk[4096];
    ssize_t got;

    while ((got = stream_read(stream, chunk, sizeof(chunk))) == STREAM_AGAIN)
        if (await(engine, stream, POLLIN, since_ms, err) < 0)
            return -1;
    if (into->len > FILE_SIZE_LIMIT)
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

static int read_head(struct engine *engine, struct stream *stream, struct err *err)
{
    int64_t since_ms = clock_ms();
    struct http_head head;
    struct buf got = {0};
    int state;

    while ((state = http_head_parse(buf_text(&got), got.len, &head)) == 0) {
        int more = read_more(engine, stream, &got, since_ms, err);
        if (more <= 0)
            return more < 0 ? -1 : engine_lost(engine, "closed the connection", err);
    }
    if (state < 0)
        return engine_lost(engine, "sent a reply that is not HTTP", err);
    buf_drop(&got, head.len);
    if (head.status == 101 || head.status == 200) {
        stream->early = got;
        return 0;
    }
    while (got.len < head.body_len && read_more(engine, stream, &got, since_ms, err) > 0)
        continue;
    return engine_refusal(&(struct reply){head.status, got, cJSON_Parse(buf_text(&got))}, err);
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
    curl_socket_t fd = CURL_SOCKET_BAD;

    *stream = (struct stream){.curl = engine_new_handle(engine)};
    curl_easy_setopt(stream->curl, CURLOPT_CONNECT_ONLY, 1L);
    if (curl_easy_perform(stream->curl) == CURLE_OK)
        curl_easy_getinfo(stream->curl, CURLINFO_ACTIVESOCKET, &fd);
    stream->fd = fd;
    if (fd == CURL_SOCKET_BAD || fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
        engine_lost(engine, "cannot be reached", err);
    else if (send_request(engine, stream, request, err) == 0 && read_head(engine, stream, err) == 0)
        return 0;
    stream_close(stream);
    return -1;
}
