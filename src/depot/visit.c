/* Starts a depot, and carries requests and answers. What it answers is checked like a tool's
 * output. */
#include "depot/visit.h"
#include "image/image.h"
#include "term/term.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { FIELD_LIMIT = 8 << 10, ANSWER_LIMIT = 64 << 20, TICK_MS = 200 };

static void add_volume(cJSON *mounts, const char *name, const char *folder)
{
    if (!name)
        return;
    cJSON *mount = json_append_object(mounts);
    json_set_text(mount, "Type", "volume");
    json_set_text(mount, "Source", name);
    json_set_text(mount, "Target", path_join(DEPOT_ROOT, folder));
}

/* On a cluster it has the usual network, to show what a run would reach without a guard. */
static cJSON *request_for(const struct visit *visit, const char *image)
{
    const struct engine *engine = visit->engine;
    cJSON *request = cJSON_Parse(
        "{\"Entrypoint\": [\"" SANDBOX "/dbox-inside\"], \"WorkingDir\": \"/\","
        "\"Labels\": {\"dbox.role\": \"depot\"}, \"OpenStdin\": true, \"StdinOnce\": true,"
        "\"AttachStdin\": true, \"AttachStdout\": true, \"AttachStderr\": true, \"StopTimeout\": 0,"
        "\"HostConfig\": {\"AutoRemove\": true, \"LogConfig\": {\"Type\": \"none\"}, \"Mounts\": "
        "[]}}");

    json_set_text(request, "Image", image);
    json_set_text(request, "User", fmt("%d:%d", engine->can.uid, engine->can.gid));
    cJSON_AddItemToObject(request, "Cmd", json_list(LIST("depot", visit->slot.id)));
    json_set_text(json_at(request, "Labels"), "dbox.home", path_real(visit->host->tree));
    json_set_text(json_at(request, "Labels"), "dbox.client", depot_client(visit->host, engine));
    json_set_text(json_at(request, "Labels"), "dbox.stage", visit->slot.dir);
    json_set_text(json_at(request, "HostConfig"), "NetworkMode",
                  engine->cluster ? "bridge" : "none");
    engine_confine(engine, false, json_at(request, "HostConfig"));
    return request;
}

/* The engine makes a volume at its first use. */
void visit_open(struct visit *visit, struct engine *engine, const struct host *host,
                const char *profile_volume, const char *workspace_volume)
{
    struct tool depot = catalog_tool(host, "depot", "visit");
    struct err *err = &visit->err, failure;
    const char *image;

    *visit = (struct visit){.engine = engine,
                            .host = host,
                            .slot = slot_named(spec_new(host, &depot, MODE_COMMAND), random_hex()),
                            .in = {.data = arena_alloc(VISIT_CHUNK), .size = VISIT_CHUNK},
                            .out = {.data = arena_alloc(VISIT_CHUNK), .size = VISIT_CHUNK}};
    if ((!engine->can.processor && engine_learn(engine, &failure) < 0) ||
        image_for_depot(engine, host, &image, &failure) < 0 ||
        slot_create(&visit->slot, engine->name, &failure) < 0) {
        *err = failure;
        return;
    }
    cJSON *request = request_for(visit, image);
    const char *name = visit->slot.container;
    add_volume(json_at(request, "HostConfig/Mounts"), profile_volume, DEPOT_PROFILE);
    add_volume(json_at(request, "HostConfig/Mounts"), workspace_volume, DEPOT_WORKSPACE);
    if (container_create(engine, name, request, &failure) < 0 ||
        container_attach(engine, name, &visit->stream, &failure) < 0 ||
        container_start(engine, name, &failure) < 0)
        *err = failure;
    visit->frames.are_absent = visit->stream.pid;
}

static void lose(struct visit *visit)
{
    const char *reason =
        *visit->remarks ? text_trim(visit->remarks) : stream_complaint(&visit->stream);

    visit_fail(visit, "the link to %s broke off in a transfer%s%s", visit->engine->name,
               *reason ? ": " : "", text_printable(reason));
    visit->err.kind = ERR_ENGINE_LOST;
}

/* The depot may be copying a large project, and has nothing to say meanwhile. */
static void await(struct visit *visit, short events, int64_t since_ms)
{
    enum { TIMEOUTS = 5 };
    const struct engine *engine = visit->engine;

    if (poll(&(struct pollfd){.fd = visit->stream.fd, .events = events}, 1, TICK_MS) == 0)
        progress(fmt("waiting for the files on %s", engine->name));
    if (engine->interrupted && engine->interrupted())
        visit_fail(visit, "the transfer was interrupted");
    else if ((clock_ms() - since_ms) / TIMEOUTS > engine->timeout_ms)
        lose(visit);
}

static void flush(struct visit *visit)
{
    for (int64_t since_ms = clock_ms(); visit->out.len > 0 && !visit->err.message;) {
        const char *data;
        size_t len = queue_front(&visit->out, &data);
        ssize_t sent = stream_write(&visit->stream, data, len);

        if (sent < 0)
            lose(visit);
        else if (sent == 0)
            await(visit, POLLOUT, since_ms);
        else
            queue_drop(&visit->out, (size_t)sent);
    }
}

void visit_put(struct visit *visit, const char *data, size_t len)
{
    while (len > 0 && !visit->err.message) {
        size_t part = len < queue_room(&visit->out) ? len : queue_room(&visit->out);

        queue_add(&visit->out, data, part);
        data += part;
        if ((len -= part) > 0)
            flush(visit);
    }
}

/* Its bytes follow with visit_put. Requests travel together, once an answer is wanted. */
void visit_ask(struct visit *visit, struct request request)
{
    visit_put(visit, &(char){(char)request.letter}, 1);
    FOR_EACH_TEXT (field,
                   LIST(request.path ? request.path : "", request.id ? request.id : "",
                        fmt("%o", (unsigned)request.mode), fmt("%lld", (long long)request.size)))
        visit_put(visit, field, strlen(field) + 1);
}

static void on_frame(void *user, int fd, const char *data, size_t len)
{
    struct visit *visit = user;
    size_t used = strlen(visit->remarks), room = sizeof(visit->remarks) - 1 - used;

    if (fd == STDOUT_FILENO)
        queue_add(&visit->in, data, len);
    else
        memcpy(visit->remarks + used, data, len < room ? len : room);
}

/* Points at the next bytes of an answer, and returns how many: 0 only after a failure. */
size_t visit_take(struct visit *visit, const char **data, size_t most)
{
    static char chunk[VISIT_CHUNK];

    flush(visit);
    for (int64_t since_ms = visit->in.len ? 0 : clock_ms();
         visit->in.len == 0 && !visit->err.message;) {
        ssize_t got = stream_read(&visit->stream, chunk, sizeof(chunk));

        if (got == STREAM_AGAIN)
            await(visit, POLLIN, since_ms);
        else if (got <= 0 || frames_feed(&visit->frames, chunk, (size_t)got, on_frame, visit) < 0)
            lose(visit);
    }
    size_t len = queue_front(&visit->in, data);
    len = visit->err.message ? 0 : len < most ? len : most;
    queue_drop(&visit->in, len);
    return len;
}

static const char *take_field(struct visit *visit)
{
    struct buf field = {0};

    for (const char *byte; visit_take(visit, &byte, 1) > 0 && *byte;) {
        buf_add(&field, byte, 1);
        if (field.len > FIELD_LIMIT)
            lose(visit);
    }
    return buf_text(&field);
}

/* Returns the size of the next answer, whose bytes the caller then takes; or -1. */
off_t visit_answer(struct visit *visit)
{
    const char *complaint = take_field(visit);
    off_t size = strtoll(take_field(visit), NULL, 10);

    if (*complaint && !visit->err.message) {
        err_set(&visit->err, "in dbox's volumes on %s: %s", visit->engine->name,
                text_printable(complaint));
        if (strstr(complaint, "No space") || strstr(complaint, "quota"))
            visit->err.hint = "free some there, as with `d --drop`, and try again; nothing is lost";
    }
    return visit->err.message || size < 0 ? -1 : size;
}

struct buf visit_answer_whole(struct visit *visit)
{
    off_t size = visit_answer(visit);
    struct buf bytes = {0};

    if (size > ANSWER_LIMIT)
        lose(visit);
    for (const char *data; (off_t)bytes.len < size && !visit->err.message;) {
        size_t len = visit_take(visit, &data, (size_t)size - bytes.len);

        buf_add(&bytes, data, len);
    }
    return visit->err.message ? (struct buf){0} : bytes;
}

/* Returns once all requests are carried out. If the container may be left, so is its slot. */
int visit_close(struct visit *visit, struct err *err)
{
    struct engine hurried = engine_hurried(visit->engine);

    visit_ask(visit, (struct request){.letter = DEPOT_SYNC});
    visit_answer(visit);
    progress_end();
    stream_close(&visit->stream);
    if (!visit->err.message)
        container_let_go(visit->engine, visit->slot.container);
    if (visit->slot.lock >= 0) {
        if (!visit->err.message ||
            (visit->err.kind != ERR_ENGINE_LOST &&
             container_remove(&hurried, visit->slot.container, &(struct err){0}) >= 0))
            tree_remove(visit->slot.dir);
        close(visit->slot.lock);
    }
    *err = visit->err;
    return err->message ? -1 : 0;
}
