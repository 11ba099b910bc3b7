/* Starts a sync container, sends it requests and reads its answers, which are not trusted. */
#include "sync/client.h"
#include "image/image.h"
#include "term/term.h"

enum { FIELD_LIMIT = 8 << 10, ANSWER_LIMIT = 64 << 20, TICK_MS = 200 };

static void add_volume(cJSON *mounts, const char *name, const char *folder)
{
    if (!name)
        return;
    cJSON *mount = json_append_object(mounts);
    json_set_text(mount, "Type", "volume");
    json_set_text(mount, "Source", name);
    json_set_text(mount, "Target", path_join(SYNC_ROOT, folder));
}

/*
 * Describes the sync container. On a cluster it gets the default network, so that it can probe what
 * a run would reach without a network policy.
 */
static cJSON *request_for(const struct client *client, const char *image)
{
    const struct engine *engine = client->engine;
    cJSON *request = cJSON_Parse(
        "{\"Entrypoint\": [\"" SANDBOX "/dbox-inside\"], \"WorkingDir\": \"/\","
        "\"Labels\": {\"dbox.role\": \"depot\"}, \"OpenStdin\": true, \"StdinOnce\": true,"
        "\"AttachStdin\": true, \"AttachStdout\": true, \"AttachStderr\": true, \"StopTimeout\": 0,"
        "\"HostConfig\": {\"AutoRemove\": true, \"LogConfig\": {\"Type\": \"none\"}, \"Mounts\": "
        "[]}}");

    json_set_text(request, "Image", image);
    json_set_text(request, "User", fmt("%d:%d", engine->can.uid, engine->can.gid));
    json_set_list(request, "Cmd", LIST("depot", client->slot.id));
    json_set_text(json_at(request, "Labels"), "dbox.home", path_real(client->host->tree));
    json_set_text(json_at(request, "Labels"), "dbox.client", sync_client_id(client->host, engine));
    json_set_text(json_at(request, "Labels"), "dbox.stage", client->slot.dir);
    json_set_text(json_at(request, "HostConfig"), "NetworkMode",
                  engine->cluster ? "bridge" : "none");
    engine_confine(engine, false, json_at(request, "HostConfig"));
    return request;
}

/*
 * Starts the container with those volumes, which the engine creates if they are new. Call
 * client_close even after a failure.
 */
void client_open(struct client *client, struct engine *engine, const struct host *host,
                 const char *profile_volume, const char *workspace_volume)
{
    struct tool sync = catalog_tool(host, "depot", "visit");
    struct err *err = &client->err, failure;
    const char *image;

    *client = (struct client){.engine = engine,
                              .host = host,
                              .slot = slot_named(spec_new(host, &sync, MODE_COMMAND), random_hex()),
                              .in = {.data = arena_alloc(CLIENT_CHUNK), .size = CLIENT_CHUNK},
                              .out = {.data = arena_alloc(CLIENT_CHUNK), .size = CLIENT_CHUNK}};
    if ((!engine->can.processor && engine_learn(engine, &failure) < 0) ||
        image_for_sync(engine, host, &image, &failure) < 0 ||
        slot_create(&client->slot, engine->name, &failure) < 0) {
        *err = failure;
        return;
    }
    cJSON *request = request_for(client, image);
    const char *name = client->slot.container;
    add_volume(json_at(request, "HostConfig/Mounts"), profile_volume, SYNC_PROFILE);
    add_volume(json_at(request, "HostConfig/Mounts"), workspace_volume, SYNC_WORKSPACE);
    if (container_create(engine, name, request, &failure) < 0 ||
        container_attach(engine, name, &client->stream, &failure) < 0 ||
        container_start(engine, name, &failure) < 0)
        *err = failure;
    client->frames.are_absent = client->stream.pid;
}

/* Fails with the best explanation there is for a broken connection. */
static void fail_as_lost(struct client *client)
{
    const char *reason =
        *client->stderr_text ? text_trim(client->stderr_text) : stream_complaint(&client->stream);

    client_fail(client, "the link to %s broke off in a transfer%s%s", client->engine->name,
                *reason ? ": " : "", text_printable(reason));
    client->err.kind = ERR_ENGINE_LOST;
}

/* Waits one tick. The timeout is long, as the container is silent while it copies a project. */
static void await(struct client *client, short events, int64_t since_ms)
{
    enum { TIMEOUTS = 5 };
    const struct engine *engine = client->engine;

    if (poll(&(struct pollfd){.fd = client->stream.fd, .events = events}, 1, TICK_MS) == 0)
        progress(fmt("waiting for the files on %s", engine->name));
    if (engine->interrupted && engine->interrupted())
        client_fail(client, "the transfer was interrupted");
    else if ((clock_ms() - since_ms) / TIMEOUTS > engine->timeout_ms)
        fail_as_lost(client);
}

static void flush(struct client *client)
{
    for (int64_t since_ms = clock_ms(); client->out.len > 0 && !client->err.message;) {
        const char *data;
        size_t len = queue_front(&client->out, &data);
        ssize_t sent = stream_write(&client->stream, data, len);

        if (sent < 0)
            fail_as_lost(client);
        else if (sent == 0)
            await(client, POLLOUT, since_ms);
        else
            queue_drop(&client->out, (size_t)sent);
    }
}

/* Queues bytes to be sent. */
void client_put(struct client *client, const char *data, size_t len)
{
    while (len > 0 && !client->err.message) {
        size_t part = len < queue_room(&client->out) ? len : queue_room(&client->out);

        queue_add(&client->out, data, part);
        data += part;
        if ((len -= part) > 0)
            flush(client);
    }
}

/* Queues a request; its data follows with client_put. The queue is sent when an answer is read. */
void client_ask(struct client *client, struct request request)
{
    client_put(client, &(char){(char)request.letter}, 1);
    FOR_EACH_TEXT (field,
                   LIST(request.path ? request.path : "", request.id ? request.id : "",
                        fmt("%o", (unsigned)request.mode), fmt("%lld", (long long)request.size)))
        client_put(client, field, strlen(field) + 1);
}

static void on_frame(void *user, int fd, const char *data, size_t len)
{
    struct client *client = user;
    size_t used = strlen(client->stderr_text), room = sizeof(client->stderr_text) - 1 - used;

    if (fd == STDOUT_FILENO)
        queue_add(&client->in, data, len);
    else
        memcpy(client->stderr_text + used, data, len < room ? len : room);
}

/* Points `data` at the next bytes of an answer. Returns their number, or 0 on failure. */
size_t client_take(struct client *client, const char **data, size_t most)
{
    static char chunk[CLIENT_CHUNK];

    flush(client);
    for (int64_t since_ms = client->in.len ? 0 : clock_ms();
         client->in.len == 0 && !client->err.message;) {
        ssize_t got = stream_read(&client->stream, chunk, sizeof(chunk));

        if (got == STREAM_AGAIN)
            await(client, POLLIN, since_ms);
        else if (got <= 0 || frames_feed(&client->frames, chunk, (size_t)got, on_frame, client) < 0)
            fail_as_lost(client);
    }
    size_t len = queue_front(&client->in, data);
    len = client->err.message ? 0 : len < most ? len : most;
    queue_drop(&client->in, len);
    return len;
}

static const char *take_field(struct client *client)
{
    struct buf field = {0};

    for (const char *byte; client_take(client, &byte, 1) > 0 && *byte;) {
        buf_add(&field, byte, 1);
        if (field.len > FIELD_LIMIT)
            fail_as_lost(client);
    }
    return buf_text(&field);
}

/* Returns the size of the next answer, whose bytes the caller then takes; or -1. */
off_t client_answer(struct client *client)
{
    const char *complaint = take_field(client);
    off_t size = strtoll(take_field(client), NULL, 10);

    if (*complaint && !client->err.message) {
        err_set(&client->err, "in dbox's volumes on %s: %s", client->engine->name,
                text_printable(complaint));
        if (strstr(complaint, "No space") || strstr(complaint, "quota"))
            client->err.hint =
                "free some there, as with `d --drop`, and try again; nothing is lost";
    }
    return client->err.message || size < 0 ? -1 : size;
}

/* Takes `size` bytes of an answer. Returns none on failure. */
struct buf client_take_all(struct client *client, off_t size)
{
    struct buf bytes = {0};

    for (const char *data; (off_t)bytes.len < size && !client->err.message;) {
        size_t len = client_take(client, &data, (size_t)size - bytes.len);

        buf_add(&bytes, data, len);
    }
    return client->err.message ? (struct buf){0} : bytes;
}

struct buf client_answer_whole(struct client *client)
{
    off_t size = client_answer(client);

    if (size > ANSWER_LIMIT)
        fail_as_lost(client);
    return client_take_all(client, size);
}

/* Waits for all requests to finish. If the container may remain, its slot stays for a sweep. */
int client_close(struct client *client, struct err *err)
{
    struct engine hurried = engine_hurried(client->engine);

    client_ask(client, (struct request){.letter = SYNC_SYNC});
    client_answer(client);
    progress_end();
    stream_close(&client->stream);
    if (!client->err.message)
        container_let_go(client->engine, client->slot.container);
    if (client->slot.lock >= 0) {
        if (!client->err.message ||
            (client->err.kind != ERR_ENGINE_LOST &&
             container_remove(&hurried, client->slot.container, &(struct err){0}) >= 0))
            tree_remove(client->slot.dir);
        close(client->slot.lock);
    }
    *err = client->err;
    return err->message ? -1 : 0;
}
