/* The calls on images. Pulls and builds report in JSON lines, failures included. */
#include "engine/engine.h"
#include "term/term.h"

struct report {
    struct buf pending;
    struct lines lines;
    const char *failure;
    bool garbled;
};

/* Recognises the builder's own messages, which can follow a step's output with no line break. */
static bool is_builders_remark(const char *text)
{
    FOR_EACH_TEXT (start, LIST("Step ", "STEP ", " ---> ", "--> ", "Removing intermediate "))
        if (starts_with(text, start))
            return true;
    return false;
}

/* Formats a pull's progress from its byte counts, since Docker 29 sends no text for it. */
static const char *progress_of(const cJSON *message)
{
    double total = json_number(message, "progressDetail/total") / 1e6;

    return total > 0
               ? fmt("%.1f of %.1f MB", json_number(message, "progressDetail/current") / 1e6, total)
               : "";
}

static void on_message(struct report *report, const cJSON *message)
{
    const char *failure = json_text(message, "errorDetail/message");
    const char *output = json_text(message, "stream"), *status = json_text(message, "status");

    if (!*failure)
        failure = json_text(message, "error");
    if (*failure)
        report->failure = text_trim(failure);
    if (*status)
        output =
            fmt("%s\n",
                text_trim(fmt("%s %s %s", json_text(message, "id"), status, progress_of(message))));
    if (*status || is_builders_remark(output))
        lines_flush(&report->lines);
    lines_feed(&report->lines, output, strlen(output));
}

static int on_report_data(void *user, const char *data, size_t len)
{
    struct report *report = user;
    struct buf *pending = &report->pending;

    buf_add(pending, data, len);
    for (char *end; (end = memchr(pending->data, '\n', pending->len));) {
        size_t line_len = (size_t)(end - pending->data);
        uint64_t mark = arena_mark();
        const char *earlier_failure = report->failure;
        cJSON *message = cJSON_ParseWithLength(pending->data, line_len);

        report->garbled |= !message && line_len > 1;
        on_message(report, message);
        buf_drop(pending, line_len + 1);
        if (report->failure == earlier_failure)
            arena_release(mark);
    }
    return pending->len > FILE_SIZE_LIMIT ? -1 : 0;
}

/* Posts a pull, push or build and reads its report. What on_line allocates is freed each line. */
static int follow(struct engine *engine, struct transfer transfer, line_handler on_line, void *user,
                  struct err *err)
{
    struct report report = {.lines = lines_new(on_line, user)};

    transfer.method = "POST";
    transfer.on_data = on_report_data;
    transfer.user = &report;
    if (engine_transfer(engine, transfer, NULL, err) < 0)
        return -1;
    on_report_data(&report, "\n", 1);
    lines_flush(&report.lines);
    if (report.failure) {
        err_set(err, "%s", report.failure);
        return with_kind(err, engine_kind_of(report.failure));
    }
    return report.garbled ? engine_lost(engine, "sent a report that is not JSON", err) : 0;
}

/* Whether dbox gave an image this name. Podman puts a registry before every name. */
bool image_is_own(const char *name)
{
    return text_matches("dbox-* localhost/dbox-* docker.io/library/dbox-*", name, 0);
}

int image_inspect(struct engine *engine, const char *name, cJSON **info, struct err *err)
{
    struct reply reply;

    if (engine_get(engine, fmt("/images/%s/json", url_escape(name)), &reply, err) < 0)
        return reply.status == 404 ? 0 : -1;
    *info = reply.json;
    return *json_text(*info, "Id") ? 1 : engine_lost(engine, "sent no image id", err);
}

static void show_progress(void *label, const char *line)
{
    if (label)
        progress(fmt("%s%s", (const char *)label, line));
}

/* Shows its progress after `label`, unless that is NULL. */
int image_pull(struct engine *engine, const char *name, const char *label, struct err *err)
{
    /* Without a tag, the engine would pull every tag there is. */
    const char *tag = strpbrk(path_name(name), ":@") ? "" : "&tag=latest";
    struct transfer transfer = {.path = fmt("/images/create?fromImage=%s%s", url_escape(name), tag),
                                .header = credentials_for_pull(name)};

    return follow(engine, transfer, show_progress, (void *)label, err);
}

/*
 * Pushes an image as `name`, which is REPOSITORY:TAG. The tag is removed afterwards, because a
 * tagged image would never be collected.
 */
int image_push(struct engine *engine, const char *id, const char *name, struct err *err)
{
    const char *tag = strrchr(name, ':') + 1, *login = credentials_for_pull(name);
    const char *repository = url_escape(text_copy(name, (size_t)(tag - 1 - name)));

    if (engine_post(engine, fmt("/images/%s/tag?repo=%s&tag=%s", url_escape(id), repository, tag),
                    NULL, NULL, err) < 0)
        return -1;
    /* Docker wants the header even without a login. */
    struct transfer transfer = {.path = fmt("/images/%s/push?tag=%s", repository, tag),
                                .header =
                                    login ? login : fmt("X-Registry-Auth: %s", base64_of("{}"))};
    int result = follow(engine, transfer, show_progress, "pushing an image: ", err);
    image_remove(engine, name, false);
    return result;
}

/* Podman ignores Docker's names for a network, and would build on the host's. */
static const char *podman_network(const char *network)
{
    cJSON *namespaces = cJSON_CreateArray(), *option = json_append_object(namespaces);
    bool is_host = streq(network, "host"), is_none = streq(network, "none");

    json_set_text(option, "Name", "network");
    cJSON_AddBoolToObject(option, "Host", is_host);
    json_set_text(option, "Path", !network || is_host || is_none ? "" : network);
    return fmt("&networkmode=%s&nsoptions=%s", is_none ? "NetworkDisabled" : "NetworkEnabled",
               url_escape(cJSON_PrintUnformatted(namespaces)));
}

int image_build(struct engine *engine, const struct build *build, line_handler on_line, void *user,
                struct err *err)
{
    cJSON *args = cJSON_CreateObject();
    struct list variables = {0};
    struct buf path = {0};

    list_extend(&variables, build->proxies);
    list_extend(&variables, build->args);
    FOR_EACH_TEXT (arg, variables)
        json_set_text(args, text_before(arg, "="), strchr(arg, '=') + 1);
    buf_fmt(&path, "/build?forcerm=1&rm=1&layers=1&t=%s&dockerfile=%s&labels=%s&buildargs=%s",
            url_escape(build->tag), url_escape(build->dockerfile),
            url_escape("{\"dbox.image\":\"1\"}"), url_escape(cJSON_PrintUnformatted(args)));
    if (engine->podman)
        buf_str(&path, podman_network(build->network));
    else if (build->network)
        buf_fmt(&path, "&networkmode=%s", url_escape(build->network));
    if (build->target)
        buf_fmt(&path, "&target=%s", url_escape(build->target));
    if (build->no_cache)
        buf_str(&path, "&nocache=1");

    struct transfer transfer = {
        .path = path.data, .tar = build->tar, .header = credentials_for_build(build->parents)};
    return follow(engine, transfer, on_line, user, err);
}

/* Succeeds if the image is gone. The engine keeps one that a container needs. */
int image_remove(struct engine *engine, const char *name, bool with_parents)
{
    struct transfer transfer = {
        .method = "DELETE", .path = fmt("/images/%s?noprune=%d", url_escape(name), !with_parents)};
    struct reply reply;

    return engine_transfer(engine, transfer, &reply, &(struct err){0}) == 0 || reply.status == 404
               ? 0
               : -1;
}

/* Whether the registry has the image NAME@DIGEST. This changes no local tag. */
bool image_is_in_registry(struct engine *engine, const char *name)
{
    struct transfer transfer = {.method = "GET",
                                .path = fmt("/distribution/%s/json", url_escape(name)),
                                .header = credentials_for_pull(name)};

    /* Podman lacks this call. A pull by digest is cheap, since it has the layers already. */
    if (engine->podman)
        return image_pull(engine, name, NULL, &(struct err){0}) == 0;
    return engine_transfer(engine, transfer, NULL, &(struct err){0}) == 0;
}
