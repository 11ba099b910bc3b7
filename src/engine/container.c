/* The calls on containers and on commands run inside them. */
#include "engine/cluster.h"

enum { STALLED_MS = 5000, COPYING_MS = 30 * 60 * 1000 };

static const char *route(const char *name, const char *rest)
{
    return fmt("/containers/%s%s", url_escape(name), rest);
}

int container_create(struct engine *engine, const char *name, const cJSON *request, struct err *err)
{
    struct reply reply;

    if (engine->cluster)
        return cluster_create(engine, name, request, err);
    if (engine_post(engine, fmt("/containers/create?name=%s", url_escape(name)), request, &reply,
                    err) < 0)
        return -1;
    return *json_text(reply.json, "Id") ? 0 : engine_lost(engine, "sent no container id", err);
}

/* A Pod has started by the time it has been created, and waits for its attach. */
int container_start(struct engine *engine, const char *name, struct err *err)
{
    return engine->cluster ? 0 : engine_post(engine, route(name, "/start"), NULL, NULL, err);
}

/* Saves the container's files as the image `tag`, which is REPOSITORY:TAG. */
int container_commit(struct engine *engine, const char *name, const char *tag, struct err *err)
{
    struct transfer transfer = {.method = "POST",
                                .path = fmt("/commit?container=%s&repo=%s&tag=%s&pause=0",
                                            url_escape(name), url_escape(text_before(tag, ":")),
                                            url_escape(strchr(tag, ':') + 1)),
                                .json = cJSON_CreateObject(),
                                .extra_ms = COPYING_MS};

    return engine_transfer(engine, transfer, NULL, err);
}

static int on_archive_data(void *file, const char *data, size_t len)
{
    return fwrite(data, 1, len, file) == len ? 0 : -1;
}

/* Copies a folder of the container `from`, if it has one, into the root of the container `to`. */
int container_copy(struct engine *engine, const char *from, const char *path, const char *to,
                   struct err *err)
{
    FILE *tar = tmpfile();
    struct transfer get = {.method = "GET",
                           .path = route(from, fmt("/archive?path=%s", url_escape(path))),
                           .on_data = on_archive_data,
                           .user = tar};
    struct transfer put = {
        .method = "PUT", .path = route(to, "/archive?path=/"), .tar = tar, .extra_ms = COPYING_MS};
    struct reply reply;

    if (!tar)
        return fail_errno(err, "cannot create a temporary file");
    int result = engine_transfer(engine, get, &reply, err);
    if (result == 0)
        result = fflush(tar) == 0 ? engine_transfer(engine, put, NULL, err)
                                  : fail_errno(err, "cannot write a temporary file");
    else if (reply.status == 404)
        result = 0;
    fclose(tar);
    return result;
}

int container_pause(struct engine *engine, const char *name, bool is_paused, struct err *err)
{
    return engine_post(engine, route(name, is_paused ? "/pause" : "/unpause"), NULL, NULL, err);
}

int container_stop(struct engine *engine, const char *name, int seconds, struct err *err)
{
    struct transfer transfer = {.method = "POST",
                                .path = route(name, fmt("/stop?t=%d", seconds)),
                                .extra_ms = seconds * 1000};

    return engine_transfer(engine, transfer, NULL, err);
}

/*
 * Docker removes an AutoRemove container as soon as it ends. A forced DELETE would start a second
 * removal, and Docker logs an error for the loser; so such a container is only killed. One that
 * never started, or whose removal has stalled, takes a DELETE after all.
 */
static struct transfer next_step_to_removal(const struct engine *engine, const cJSON *info,
                                            int64_t waited_ms)
{
    const char *id = json_text(info, "Id"), *status = json_text(info, "State/Status");

    if (engine->podman || !cJSON_IsTrue(json_at(info, "HostConfig/AutoRemove")))
        return (struct transfer){.method = "DELETE", .path = route(id, "?force=1&v=1")};
    if (cJSON_IsTrue(json_at(info, "State/Running")))
        return (struct transfer){.method = "POST", .path = route(id, "/kill")};
    if (streq(status, "created") || (!streq(status, "removing") && waited_ms > STALLED_MS))
        return (struct transfer){.method = "DELETE", .path = route(id, "?v=1")};
    return (struct transfer){0};
}

/* Kills and removes it, and waits until it is gone. Returns 1, 0 if there was none, or -1. */
int container_remove(struct engine *engine, const char *name, struct err *err)
{
    int64_t since_ms = clock_ms();
    cJSON *info;

    if (engine->cluster)
        return cluster_remove(engine, name, true, err);
    for (int tries = 0; !engine_too_slow(engine, clock_ms() - since_ms); tries++) {
        int found = container_inspect(engine, name, &info, err);
        if (found <= 0)
            return found < 0 ? -1 : tries > 0;

        struct transfer step = next_step_to_removal(engine, info, clock_ms() - since_ms);
        struct reply reply = {0};
        int result = step.method ? engine_transfer(engine, step, &reply, err) : 0;
        if (result == 0 && streq(step.method, "DELETE"))
            return 1;
        /* Its state may have changed since it was inspected: Docker says 409 then, Podman 500. */
        if (result < 0 && reply.status != 404 && reply.status != 409 &&
            (reply.status != 500 || tries >= 10))
            return -1;
        name = json_text(info, "Id"); /* a service's name can go to a new container meanwhile */
        sleep_ms(30);
    }
    return engine_lost(engine, "does not remove the container", err);
}

/* Call when an AutoRemove container is about to end. A Pod does not remove itself. */
void container_let_go(struct engine *engine, const char *name)
{
    if (engine->cluster)
        cluster_remove(engine, name, false, &(struct err){0});
}

int container_inspect(struct engine *engine, const char *name, cJSON **info, struct err *err)
{
    struct reply reply;

    if (engine->cluster)
        return cluster_inspect(engine, name, info, err);
    int result = engine_get(engine, route(name, "/json"), &reply, err);

    if (result == 0 && !*json_text(reply.json, "Id"))
        result = engine_lost(engine, "sent no container id", err);
    *info = result < 0 ? NULL : reply.json;
    return result == 0 ? 1 : reply.status == 404 ? 0 : -1;
}

/* Lists the containers that match a filter, including stopped ones. */
int container_list(struct engine *engine, const char *filter, const char *value, cJSON **list,
                   struct err *err)
{
    struct reply reply;

    if (engine->cluster) { /* dbox runs no services there, and sweeps Pods by name */
        *list = cJSON_CreateArray();
        return 0;
    }
    int result = engine_get(
        engine, fmt("/containers/json?all=1&filters=%s", url_filter(filter, value)), &reply, err);

    *list = reply.json;
    return result < 0 || cJSON_IsArray(*list) ? result : engine_lost(engine, "sent no list", err);
}

/* The host's path of one of an inspected container's Mounts. Docker Desktop gives its VM's. */
const char *container_mount_source(const cJSON *mount)
{
    const char *source = json_text(mount, "Source");
    bool is_translated = starts_with(source, "/host_mnt/") && !path_exists(source);

    return source + (is_translated ? strlen("/host_mnt") : 0);
}

/* Returns 1 if it is gone, and 0 if a container still uses it. */
int volume_remove(struct engine *engine, const char *name, struct err *err)
{
    struct transfer transfer = {.method = "DELETE", .path = fmt("/volumes/%s", url_escape(name))};
    struct reply reply;

    if (engine->cluster)
        return cluster_remove_claim(engine, name, err);
    if (engine_transfer(engine, transfer, &reply, err) == 0 || reply.status == 404)
        return 1;
    return reply.status == 409 ? 0 : -1;
}

int container_attach(struct engine *engine, const char *name, struct stream *stream,
                     struct err *err)
{
    if (engine->cluster)
        return cluster_exec(engine, name, (struct list){0}, stream, err);
    /* Podman looks for its detach keys even without a terminal, unless it is given none. */
    return stream_open(engine,
                       route(name, "/attach?stream=1&stdin=1&stdout=1&stderr=1&detachKeys="), NULL,
                       true, stream, err);
}

/* Call before the container can end: the engine forgets an AutoRemove container's exit status. */
int container_wait_begin(struct engine *engine, const char *name, struct stream *stream,
                         struct err *err)
{
    return stream_open(engine, route(name, "/wait?condition=next-exit"), NULL, false, stream, err);
}

/* Returns the exit status. */
int container_wait_end(struct engine *engine, struct stream *stream, struct err *err)
{
    struct buf body = {0};

    if (stream_read_rest(engine, stream, &body, err) < 0)
        return engine_lost(engine, "dropped the connection to the run", err);
    cJSON *status = json_at(cJSON_Parse(buf_text(&body)), "StatusCode");
    if (!status || !cJSON_IsNumber(status) || status->valueint < 0)
        return engine_lost(engine, "went away during the run", err);
    return status->valueint;
}

static void collect_output(void *output, int fd, const char *data, size_t len)
{
    if (fd == STDOUT_FILENO && ((struct buf *)output)->len < FILE_SIZE_LIMIT)
        buf_add(output, data, len);
}

/*
 * Runs a program of an image to its end, with no mounts and no privilege, and returns its stdout.
 * The container removes itself, even if dbox is killed meanwhile.
 */
int container_query(struct engine *engine, struct container_query query, struct buf *output,
                    struct err *err)
{
    const char *name = fmt("dbox.%s.%s", random_hex(), query.role);
    cJSON *request = cJSON_Parse(
        "{\"WorkingDir\": \"/\", \"Labels\": {}, \"HostConfig\": {\"AutoRemove\": true}}");
    struct stream stream = {0};
    struct buf raw = {0};

    json_set_text(request, "Image", query.image);
    json_set_text(request, "User", fmt("%d:%d", engine->can.uid, engine->can.gid));
    json_set_text(json_at(request, "Labels"), "dbox.role", query.role);
    json_set_text(json_at(request, "Labels"), "dbox.home", query.home);
    json_set_list(request, "Entrypoint", query.argv);
    json_set_list(request, "Env", query.variables);
    json_set_text(json_at(request, "HostConfig"), "NetworkMode", query.network);
    engine_confine(engine, false, json_at(request, "HostConfig"));
    if (container_create(engine, name, request, err) < 0)
        return -1;
    int result = container_attach(engine, name, &stream, err);
    if (result == 0) {
        if (container_start(engine, name, err) < 0 ||
            stream_read_rest(engine, &stream, &raw, err) < 0)
            result = -1;
        stream_close(&stream);
    }
    container_remove(engine, name, &(struct err){0});
    frames_feed(&(struct frames){0}, buf_text(&raw), raw.len, collect_output, output);
    return result;
}

struct log_reader {
    struct frames frames;
    frame_handler handler;
    void *user;
};

static int on_log_data(void *user, const char *data, size_t len)
{
    struct log_reader *reader = user;

    return frames_feed(&reader->frames, data, len, reader->handler, reader->user);
}

/* Passes a container's log to `handler`. The container must have no terminal. */
int container_logs(struct engine *engine, const char *name, const char *query,
                   frame_handler handler, void *user, struct err *err)
{
    struct log_reader reader = {.handler = handler, .user = user};
    struct transfer transfer = {.method = "GET",
                                .path = route(name, fmt("/logs?stdout=1&stderr=1&%s", query)),
                                .on_data = on_log_data,
                                .may_idle = true,
                                .user = &reader};

    return engine_transfer(engine, transfer, NULL, err);
}

/*
 * An exec gets the user and the capabilities that the container was created with. Where those are
 * the launcher's, the entrypoint has its arguments too, and every exec must pass through it.
 */
static int add_launcher(struct engine *engine, const char **name, struct list *argv,
                        struct err *err)
{
    struct reply reply;

    if (engine_get(engine, route(*name, "/json"), &reply, err) < 0)
        return -1;
    if (!*json_text(reply.json, "Id"))
        return engine_lost(engine, "sent no container id", err);
    struct list words = json_texts(json_at(reply.json, "Config/Entrypoint"));

    /* Podman may give it as one text. None of its words has a space. */
    list_add(&words, json_text(reply.json, "Config/Entrypoint"));
    if ((words = list_split(list_join(words, " "), " ")).len == 0)
        return engine_lost(engine, "does not tell the container's entrypoint", err);
    *name = json_text(reply.json, "Id"); /* a service's name can go to a new container meanwhile */
    if (words.len > 1) {
        list_extend(&words, *argv);
        *argv = words;
    }
    return 0;
}

/*
 * Runs a command in a container. It starts in "/", because the container's own working directory
 * may have been removed.
 */
int exec_start(struct engine *engine, const char *name, struct list argv, const char **id,
               struct stream *stream, struct err *err)
{
    cJSON *request = cJSON_CreateObject(), *start = cJSON_CreateObject();
    struct reply reply;

    if (engine->cluster)
        return cluster_exec(engine, name, argv, stream, err);
    if (add_launcher(engine, &name, &argv, err) < 0)
        return -1;
    json_set_list(request, "Cmd", argv);
    json_set_text(request, "WorkingDir", "/");
    json_set_text(request, "DetachKeys", "");
    FOR_EACH_TEXT (field, LIST("AttachStdin", "AttachStdout", "AttachStderr"))
        cJSON_AddTrueToObject(request, field);
    if (engine_post(engine, route(name, "/exec"), request, &reply, err) < 0)
        return -1;
    *id = url_escape(json_text(reply.json, "Id"));
    if (!**id)
        return engine_lost(engine, "sent no id for the command", err);
    cJSON_AddFalseToObject(start, "Tty");
    return stream_open(engine, fmt("/exec/%s/start", *id), start, true, stream, err);
}

/* Returns the exit status, once the stream has ended. */
int exec_status(struct engine *engine, const char *id, struct err *err)
{
    for (int64_t since_ms = clock_ms(); !engine_too_slow(engine, clock_ms() - since_ms);) {
        struct reply reply;

        /* 404 means that the container is gone, so report the command as killed. */
        if (engine_get(engine, fmt("/exec/%s/json", id), &reply, err) < 0)
            return reply.status == 404 ? EXIT_SIGNAL + SIGKILL : -1;
        if (!cJSON_IsTrue(json_at(reply.json, "Running")))
            return json_at(reply.json, "ExitCode")
                       ? json_at(reply.json, "ExitCode")->valueint & 0xff
                       : engine_lost(engine, "sent no exit status", err);
        sleep_ms(10);
    }
    return engine_lost(engine, "dropped the connection to a command that still runs", err);
}
