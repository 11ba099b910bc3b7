/* The three ways to a dbox-inside: an attach, an exec, or the FIFO of a service on this kernel. */
#include "bridge/channel.h"

#define OWN_ERROR "dbox: error: "

enum { FIFO_SIZE = 256 << 10 };
enum { ENGINES, FIFO, SERVICE, OUTGOING };

static void use_stream(struct link *link)
{
    link->has_more = link->stream.early.len > 0;
    link->frames.are_absent = link->stream.pid;
}

/* Call before the container starts, so as to miss nothing. */
int link_attach(struct link *link, struct engine *engine, const char *container, struct err *err)
{
    *link = (struct link){
        .engine = engine, .container = container, .from = -1, .to = -1, .service_fifo = -1};
    if (container_attach(engine, container, &link->stream, err) < 0)
        return -1;
    use_stream(link);
    return engine->is_remote ? 0 : container_wait_begin(engine, container, &link->wait, err);
}

int link_exec(struct link *link, struct engine *engine, const char *container, struct list argv,
              struct err *err)
{
    *link = (struct link){
        .engine = engine, .container = container, .from = -1, .to = -1, .service_fifo = -1};
    if (exec_start(engine, container, argv, &link->exec_id, &link->stream, err) < 0)
        return -1;
    use_stream(link);
    return 0;
}

int service_fifo_make(const char *sandbox, struct err *err)
{
    const char *path = path_join(sandbox, WIRE_SERVICE_FIFO);

    return mkfifo(path, 0600) < 0 ? fail_errno(err, "cannot create %s", path) : 0;
}

static int open_new_fifo(const char *path, int access)
{
    unlink(path);
    int fd = mkfifo(path, 0600) < 0 ? -1 : open(path, access | O_NONBLOCK | O_CLOEXEC);
#ifdef F_SETPIPE_SZ
    fcntl(fd, F_SETPIPE_SZ, FIFO_SIZE);
#endif
    return fd;
}

/* "in" is read-write, because a FIFO cannot be opened for writing alone before it has a reader. */
static bool open_fifos(struct link *link, const char *folder)
{
    link->fifos = folder;
    link->from = open_new_fifo(path_join(folder, "out"), O_RDONLY);
    link->to = open_new_fifo(path_join(folder, "in"), O_RDWR);
    return link->from >= 0 && link->to >= 0;
}

/* Without their names, no tool can open them too. */
static void unlink_fifos(struct link *link)
{
    if (link->fifos) {
        unlink(path_join(link->fifos, "out"));
        unlink(path_join(link->fifos, "in")); /* dbox-inside waits for this one */
    }
    link->fifos = NULL;
}

/* For an attach. dbox-inside answers on these if it shares the kernel, and else as usual. */
bool link_offer_fifos(struct link *link, const char *sandbox)
{
    if (!open_fifos(link, sandbox))
        return false;
    link->way = FIFOS_OFFERED;
    return true;
}

/*
 * Asks the service for a channel through two FIFOs in `folder`, which lies below its `sandbox`.
 * Returns false if nobody reads its FIFO: the engine has a kernel of its own, or the service speaks
 * another version. The container cannot replace these FIFOs, since it sees the sandbox read-only.
 */
bool link_service(struct link *link, const char *sandbox, const char *folder)
{
    int service_fifo =
        open(path_join(sandbox, WIRE_SERVICE_FIFO), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    const char *ring = fmt("%s\n", path_below(sandbox, folder));

    if (service_fifo < 0)
        return false;
    *link = (struct link){.service_fifo = service_fifo, .way = FOR_FIFOS};
    bool has_rung = open_fifos(link, folder) && write_all(service_fifo, ring, strlen(ring)) == 0;
    if (!has_rung)
        link_close(link);
    return has_rung;
}

/* dbox-inside takes this as the order to end, and to kill whatever still runs. */
void link_close(struct link *link)
{
    if (link->engine) {
        stream_close(&link->stream);
        stream_close(&link->wait);
    }
    close(link->service_fifo);
    close(link->from);
    close(link->to);
}

int link_lost(const struct link *link, struct err *err)
{
    err_set(err, "the link to %s was lost", link->engine->name);
    err->hint = "the run ends there within a minute; with -b or `keep`, it would go on";
    return with_kind(err, ERR_ENGINE_LOST);
}

void link_watch(const struct link *link, const struct channel *channel, struct pollfd *fds)
{
    int engines = link->engine ? link->stream.fd : -1;

    fds[ENGINES] = (struct pollfd){.fd = engines, .events = POLLIN};
    fds[FIFO] = (struct pollfd){.fd = link->way == FOR_ENGINE ? -1 : link->from, .events = POLLIN};
    /* Poll reports an error on the service's FIFO if the service ends before it answers. */
    fds[SERVICE] = (struct pollfd){.fd = link->fifos ? link->service_fifo : -1};
    fds[OUTGOING] = (struct pollfd){.fd = channel->wire.out.len == 0 ? -1
                                          : link->way == FOR_FIFOS   ? link->to
                                                                     : engines,
                                    .events = POLLOUT};
    for (size_t i = 0; link->is_ended && i < LINK_FDS; i++)
        fds[i].fd = -1;
}

struct receiver {
    struct link *link;
    struct channel *channel;
};

static void on_engine_frame(void *user, int fd, const char *data, size_t len)
{
    struct receiver *receiver = user;
    char *remarks = receiver->link->remarks;
    size_t room = sizeof(receiver->link->remarks) - 1 - strlen(remarks);

    if (fd == STDOUT_FILENO && receiver->link->way != FOR_FIFOS) {
        receiver->link->way = FOR_ENGINE;
        unlink_fifos(receiver->link);
        channel_receive(receiver->channel, data, len);
    } else {
        memcpy(remarks + strlen(remarks), data, len < room ? len : room);
    }
}

static int read_engine(struct link *link, struct channel *channel, char *chunk, size_t size,
                       struct err *err)
{
    ssize_t got = stream_read(&link->stream, chunk, size);

    /* TLS may hold more than the socket shows, so there dbox reads until nothing comes. */
    link->has_more = got > 0 && link->engine->endpoint.certificates;
    link->is_ended = got == 0 || got == -1;
    if (link->is_ended && !channel_is_complete(channel) &&
        (link->frames.left || link->frames.head_len))
        return engine_lost(link->engine, "broke off in the middle of the output", err);
    if (got > 0 && frames_feed(&link->frames, chunk, (size_t)got, on_engine_frame,
                               &(struct receiver){link, channel}) < 0)
        return engine_lost(link->engine, "sent a garbled stream", err);
    return got > 0;
}

/* Passes what has come to the channel. Returns whether anything had, or -1. */
int link_read(struct link *link, struct channel *channel, const struct pollfd *fds, struct err *err)
{
    static char chunk[256 << 10];

    if (!fds[FIFO].revents) {
        link->is_ended |= fds[SERVICE].revents != 0;
        return fds[ENGINES].revents || link->has_more
                   ? read_engine(link, channel, chunk, sizeof(chunk), err)
                   : 0;
    }
    ssize_t got = read(link->from, chunk, sizeof(chunk));
    link->is_ended = got == 0;
    link->way = FOR_FIFOS;
    unlink_fifos(link); /* dbox-inside has both open by now */
    if (got > 0)
        channel_receive(channel, chunk, (size_t)got);
    return got > 0;
}

/* If the other end has gone, the frames are dropped; reading will tell why. */
void link_write(struct link *link, struct channel *channel)
{
    const char *data;

    if (link->engine && link->engine->is_remote &&
        (!link->keepalive_ms || clock_ms() - link->keepalive_ms >= KEEPALIVE_MS)) {
        wire_send(&channel->wire, FRAME_KEEPALIVE, 0);
        link->keepalive_ms = clock_ms();
    }
    size_t len = queue_front(&channel->wire.out, &data);
    if (len == 0)
        return;
    ssize_t sent = link->way == FOR_FIFOS ? write(link->to, data, len)
                                          : stream_write(&link->stream, data, len);
    if (sent >= 0 || link->way != FOR_FIFOS || errno != EAGAIN)
        queue_drop(&channel->wire.out, sent < 0 ? len : (size_t)sent);
}

/* Passes on an error of dbox-inside's own from before it had a channel. Its second line is advice.
 */
static int explain_launch(const struct link *link, struct err *err)
{
    char *hint = text_trim(link->remarks + strlen(OWN_ERROR));

    err_set(err, "%s", text_printable(strsep(&hint, "\n")));
    err->hint = hint ? text_printable(hint) : NULL;
    return -1;
}

/* On another machine it is most often the link that ends, and not the container. */
static int explain_far_end(struct link *link, const struct channel *channel, struct err *err)
{
    enum { LOOKS = 10, PAUSE_MS = 200 };
    const char *complaint =
        *link->remarks ? text_trim(link->remarks) : stream_complaint(&link->stream);
    struct engine hurried = engine_hurried(link->engine);
    bool is_running = true;
    cJSON *info;

    stream_close(&link->stream);
    int status = link->exec_id ? exec_status(&hurried, link->exec_id, err) : 0;
    if (status > EXIT_SIGNAL && channel->phase != OPENING)
        return status;
    for (int looks = 0; is_running && looks < LOOKS &&
                        container_inspect(&hurried, link->container, &info, err) >= 0;
         looks++)
        if ((is_running = cJSON_IsTrue(json_at(info, "State/Running"))))
            sleep_ms(PAUSE_MS);
    if (is_running)
        return link_lost(link, err);
    if (channel->phase != OPENING)
        return EXIT_SIGNAL + SIGKILL;
    return fail(err, "the run's container on %s has ended%s%s", link->engine->name,
                *complaint ? ": " : "", text_printable(complaint));
}

/* For a link that ended before its command. Returns the status of a run that was killed, or -1. */
int link_explain_end(struct link *link, const struct channel *channel, struct err *err)
{
    int status = EXIT_SIGNAL + SIGKILL;

    if (channel->phase == OPENING && starts_with(link->remarks, OWN_ERROR))
        return explain_launch(link, err);
    if (link->engine && link->engine->is_remote)
        return explain_far_end(link, channel, err);
    if (link->engine) {
        struct engine hurried = engine_hurried(link->engine);

        stream_close(&link->stream);
        status = link->exec_id ? exec_status(&hurried, link->exec_id, err)
                               : container_wait_end(&hurried, &link->wait, err);
    }
    if (status < 0 || (channel->phase != OPENING && status > EXIT_SIGNAL))
        return status;
    if (link->engine && (channel->phase != OPENING || (status == EXIT_DBOX && !*link->remarks)))
        return engine_lost(link->engine, "dropped the connection to the run", err);
    if (!link->engine) {
        err_set(err, "the service's container could not start the command");
        return with_hint(err, "it may have ended, or be at its limit of memory or pids");
    }
    err_set(err, "the run ended with status %d before the tool could start", status);
    if (*link->remarks)
        err->message = fmt("%s: %s", err->message, text_printable(text_trim(link->remarks)));
    return with_hint(err, "the container may be at its limit of memory or pids, or the engine "
                          "cannot see dbox's state directory");
}
