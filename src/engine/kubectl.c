/* Runs the user's kubectl, which knows their clusters and how to log in to each. */
#include "engine/cluster.h"

static struct list argv_for(const struct cluster *cluster, struct list words)
{
    struct list argv = LIST("kubectl", fmt("--context=%s", cluster->context));

    if (cluster->namespace)
        list_add(&argv, fmt("--namespace=%s", cluster->namespace));
    list_extend(&argv, words);
    return argv;
}

static int cannot_run(struct err *err)
{
    err_set_errno(err, "cannot run kubectl");
    return with_hint(err, "dbox reaches a cluster through it; install it, or put it on PATH");
}

/* Turns kubectl's stderr into an error. Two prefixes show that the cluster itself answered. */
static int explain(const struct engine *engine, struct buf complaints, struct err *err)
{
    struct list lines = list_split(buf_text(&complaints), "\n");
    const char *line = text_printable(lines.len ? lines.at[lines.len - 1] : "kubectl failed");

    FOR_EACH_TEXT (answer, lines) {
        if (!starts_with(answer, "Error from server") && !starts_with(answer, "The Pod"))
            continue;
        err_set(err, "%s: %s", engine->name, text_printable(answer));
        err->http_status = strstr(answer, "(AlreadyExists)") ? 409 : 400;
        return strstr(answer, " cannot ")
                   ? with_hint(err, "dbox needs the Role that docs/machines.md names")
                   : -1;
    }
    err_set(err, "the cluster at %s cannot be used: %s", engine->name, line);
    return with_kind(err, ERR_ENGINE_LOST);
}

int kubectl(const struct engine *engine, struct list words, const cJSON *input, cJSON **output,
            struct err *err)
{
    struct list argv = argv_for(engine->cluster, words);
    const char *text = input ? cJSON_PrintUnformatted(input) : "";
    int streams[] = {file_unnamed(), file_unnamed(), file_unnamed()};
    pid_t pid;

    list_add(&argv, fmt("--request-timeout=%ds", engine->timeout_ms / 1000));
    int status = pwrite(streams[0], text, strlen(text), 0) < 0 ||
                         process_start_apart(argv, streams, &pid) < 0
                     ? cannot_run(err)
                     : process_await(pid);
    if (status > 0)
        status = explain(engine, read_all(streams[2]), err);
    if (output)
        *output = cJSON_Parse(read_all(streams[1]).data);
    for (size_t i = 0; i < COUNT(streams); i++)
        close(streams[i]);
    return status;
}

int kubectl_stream(const struct engine *engine, struct list words, struct stream *stream,
                   struct err *err)
{
    int ends[2];

    *stream = (struct stream){0};
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
        return cannot_run(err);
    stream->fd = socket_prepare(ends[0]);
    stream->complaints = file_unnamed();
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    int result = process_start_apart(argv_for(engine->cluster, words),
                                     (int[]){ends[1], ends[1], stream->complaints}, &stream->pid);
    if (result < 0) {
        cannot_run(err);
        close(stream->fd);
        close(stream->complaints);
        stream->pid = 0;
    }
    close(ends[1]);
    return result;
}

/* Resolves the context's name with kubectl, and its namespace if none was given. */
static int find_context(struct engine *engine, struct err *err)
{
    struct cluster *cluster = engine->cluster;
    cJSON *config;

    if (kubectl(engine, LIST("config", "view", "--minify", "--output=json"), NULL, &config, err) <
        0)
        return -1;
    const char *namespace = json_text(config, "contexts/0/context/namespace");
    cluster->context = json_text(config, "contexts/0/name");
    if (!cluster->namespace)
        cluster->namespace = *namespace ? namespace : "default";
    return 0;
}

/*
 * Parses kubernetes://CONTEXT[/NAMESPACE]. A context's name may contain a slash, as Amazon's do, so
 * the whole text is tried as a context first.
 */
int kubectl_connect(struct engine *engine, const char *choice, struct err *err)
{
    struct cluster *cluster = engine->cluster = NEW(struct cluster);
    const char *rest = choice + strlen(CLUSTER_SCHEME), *slash = strrchr(rest, '/');
    cJSON *versions;

    engine->name = choice;
    cluster->context = rest;
    int result = find_context(engine, err);
    if (result < 0 && slash && err->kind == ERR_ENGINE_LOST) {
        cluster->context = text_copy(rest, (size_t)(slash - rest));
        cluster->namespace = slash[1] ? slash + 1 : NULL;
        result = find_context(engine, err);
    }
    if (result < 0)
        return err->hint ? -1 : with_hint(err, "`kubectl config get-contexts` lists the contexts");
    engine->name = fmt(CLUSTER_SCHEME "%s/%s", cluster->context, cluster->namespace);
    if (kubectl(engine, LIST("version", "--output=json"), NULL, &versions, err) < 0)
        return -1;
    cluster->version = json_text(versions, "serverVersion/gitVersion");
    return 0;
}
