/* A client of a keeper: it shows the run's log as that grows, and sends the user's keys. */
#include "kept/keeper.h"

enum { REPLAYED_BYTES = 256 << 10, READS_A_TURN = 16, TICK_MS = 250 };

enum parting { STAYING, KEEPER_GONE, BY_KEY, BY_SIGNAL, BY_ERROR };

struct client {
    int connection; /* the connection to the keeper */
    struct detach detach;
    struct buf keys; /* on their way to the keeper */
    struct log log;
    bool has_terminal, is_starter;
    int signal;      /* the signal that made the client leave */
    int write_error; /* the errno of a write to stdout that failed */
};

static void send_request(const struct client *client, enum request letter, uint32_t value,
                         const char *keys)
{
    char request[REQUEST_HEAD + CHUNK] = {(char)letter};
    size_t len = keys ? value : 0;

    memcpy(request + 1, &(uint32_t){htonl(value)}, sizeof(value));
    memcpy(request + REQUEST_HEAD, keys ? keys : "", len);
    write_all(client->connection, request, REQUEST_HEAD + len);
}

static void send_size(const struct client *client, int fewer_columns)
{
    struct tty_size size = tty_size();

    send_request(client, REQUEST_SIZE,
                 (uint32_t)size.rows << 16 | (uint32_t)(size.cols - fewer_columns), NULL);
}

/* Returns whether more may be waiting. With `replayed`, the output is old and is filtered. */
static bool show_some(struct client *client, struct escape *replayed)
{
    char chunk[CHUNK];
    int stream;

    for (int reads = 0; reads < READS_A_TURN && !client->write_error; reads++) {
        uint64_t mark = arena_mark();
        struct buf shown = {chunk, log_read(&client->log, &stream, chunk), 0}, filtered = {0};

        if (shown.len == 0)
            return false;
        if (client->log.has_gap)
            warn("earlier output is gone: a kept run keeps its last 256 MB");
        client->log.has_gap = false;
        if (replayed)
            replay_filter(replayed, chunk, shown.len, &filtered);
        shown = replayed ? filtered : shown;

        if (display_write_all(stream, shown.data, shown.len) < 0 && stream == STDOUT_FILENO)
            client->write_error = errno;
        arena_release(mark);
    }
    return !client->write_error;
}

/* Narrows the tool's terminal for a moment, which makes it redraw. */
static void force_redraw(const struct client *client)
{
    send_size(client, 1);
    sleep_ms(REDRAW_MS);
}

/* Sets the tool's modes, and shows its last output. */
static void show_screen(struct client *client)
{
    struct escape replayed = {0};

    if (read(client->connection, &(char){0}, 1) < 0) /* the keeper has written the modes by then */
        return;
    const char *modes = file_peek(path_join(client->log.dir, "modes"));
    modes = fmt("\033[H\033[2J%s", modes ? modes : "");
    display_write_all(STDOUT_FILENO, modes, strlen(modes));
    log_open_last(&client->log, REPLAYED_BYTES);
    while (show_some(client, &replayed) && !signals_fatal())
        continue;
    force_redraw(client);
}

static enum parting pass_keys(struct client *client, bool is_readable)
{
    char chunk[CHUNK / 2]; /* with what was held back, it still fits a request */
    ssize_t got = is_readable ? read(STDIN_FILENO, chunk, sizeof(chunk)) : 0;

    if (is_readable && got <= 0)
        return got < 0 && errno == EINTR ? STAYING : BY_KEY;
    buf_add(&client->detach.typed, chunk, (size_t)got);
    client->keys.len = 0;

    bool is_detached = detach_scan(&client->detach, &client->keys);
    if (client->keys.len > 0)
        send_request(client, REQUEST_KEYS, (uint32_t)client->keys.len, client->keys.data);
    return is_detached ? BY_KEY : STAYING;
}

/* Ctrl-C goes to the run if this `d` started it. A `d` that attached later leaves instead. */
static enum parting read_signals(struct client *client)
{
    for (int number; (number = signals_next());) {
        if (number == SIGWINCH && client->has_terminal)
            send_size(client, 0);
        else if (number == SIGINT && client->is_starter)
            send_request(client, REQUEST_SIGNAL, SIGINT, NULL);
        else if (signal_asks_to_end(number))
            client->signal = number;
    }
    return client->signal ? BY_SIGNAL : STAYING;
}

/* Only this `d` stops, and the run goes on. After `bg`, raw mode stops it again until `fg`. */
static enum parting suspend(struct client *client)
{
    display_suspend();
    signals_stop(SIGTSTP, false);
    if (read_signals(client))
        return BY_SIGNAL;
    if (client->has_terminal)
        tty_make_raw();
    if (display_resume() && client->has_terminal)
        force_redraw(client);
    if (client->has_terminal)
        send_size(client, 0);
    return STAYING;
}

/* Shows output and passes on keys until the client leaves or the keeper ends. */
static enum parting follow(struct client *client)
{
    enum parting parting = STAYING;
    char wakes[4096];

    while (!parting) {
        struct pollfd fds[] = {{.fd = signals_fd(), .events = POLLIN},
                               {.fd = client->has_terminal ? STDIN_FILENO : -1, .events = POLLIN},
                               {.fd = client->connection, .events = POLLIN}};
        bool has_more = show_some(client, NULL);
        int held_ms = detach_wait_ms(&client->detach);

        if (client->write_error)
            return BY_ERROR;
        if (tty_poll(fds, COUNT(fds), has_more ? 0 : held_ms < 0 ? TICK_MS : held_ms) < 0)
            continue;
        parting = read_signals(client);
        if (!parting && (fds[1].revents || held_ms >= 0))
            parting = pass_keys(client, fds[1].revents);
        if (!parting && fds[2].revents && read(client->connection, wakes, sizeof(wakes)) <= 0)
            parting = KEEPER_GONE;
        if (!parting && signals_stop_is_wanted())
            parting = suspend(client);
    }
    return parting;
}

/* A tool that is cut off may be in the middle of a line, where dbox's message must not begin. */
static void restore_terminal(bool is_cut_off)
{
    display_restore();
    signals_follow_terminal(false);
    if (is_cut_off)
        write_all(STDOUT_FILENO, "\n", 1);
}

/* The log stays, so that the next `d -a` shows all of it. */
static int fail_to_write(const struct client *client, struct err *err)
{
    if (client->write_error == EPIPE)
        signals_die_of(SIGPIPE);
    errno = client->write_error;
    err_set_errno(err, "cannot write the output");
    return with_hint(err, "it is kept; come back with: d -a %s", path_name(client->log.dir));
}

/* `status` is the text of the keeper's file. */
static int report_status(const char *status)
{
    char *rest;
    int number = (int)strtol(status, &rest, 10);
    int64_t dropped = strtoll(rest, NULL, 10);

    if (dropped > 0)
        warn("%s of the output could not be kept: dbox's disk was full", text_size(dropped));
    return number;
}

/* Shows the last output, removes the run's folder and returns its exit status. */
static int conclude(struct client *client, bool was_live, struct err *err)
{
    const char *dir = client->log.dir, *name = path_name(dir);
    const char *status = file_peek(path_join(dir, "status"));
    bool is_taken = !status && file_is_locked(path_join(dir, "run.json"));
    bool is_old = !was_live && !client->log.has_records && isatty(STDOUT_FILENO);
    struct escape replayed = {0};

    while (!is_taken && show_some(client, is_old ? &replayed : NULL))
        continue;
    restore_terminal((client->has_terminal || is_old) && !status);
    if (client->write_error)
        return fail_to_write(client, err);
    if (is_taken || !path_exists(dir))
        return fail(err, "another `d -a` has taken over %s", name);
    if (path_exists(kept_slot_note(dir))) {
        err_set(err, "the link to %s was lost, but the run goes on", name);
        return with_hint(err, "come back with: d -a %s", name);
    }
    tree_remove(dir);
    if (status)
        return report_status(status);
    err_set(err, "the run %s was lost, as when the machine restarts", name);
    return with_hint(err, "its workspace, if it had one, is whole");
}

int client_run(const char *dir, const struct run *record, int connection, bool is_starter,
               struct err *err)
{
    bool tty = record->tty;
    struct client client = {.connection = connection,
                            .detach.key = (int)record->detach_key,
                            .log = {dir, .has_records = !tty, .fd = -1},
                            .has_terminal = connection >= 0 && tty && tty_present(),
                            .is_starter = is_starter};

    if (signals_queue(err) < 0 || display_open(err) < 0)
        return -1;
    log_open_oldest(&client.log);
    /* A write to a pipe could block for as long as its reader is stopped, and Ctrl-Z with it. */
    signals_follow_terminal(connection >= 0 && isatty(STDOUT_FILENO));
    if (client.has_terminal) {
        tty_make_raw();
        client.log.has_gap = false;
        if (!is_starter)
            show_screen(&client);
        send_size(&client, 0);
    }
    enum parting parting = connection < 0 ? KEEPER_GONE : follow(&client);
    if (parting == KEEPER_GONE)
        return conclude(&client, connection >= 0, err);
    restore_terminal(client.has_terminal);
    if (parting == BY_ERROR)
        return fail_to_write(&client, err);
    note("%s goes on; come back with: d -a %s", path_name(dir), path_name(dir));
    if (parting == BY_SIGNAL)
        signals_die_of(client.signal);
    return 0;
}

int kept_attach(const char *dir, struct err *err)
{
    struct run record;

    if (run_record_read(dir, &record, err) < 0)
        return -1;
    int connection = local_at(dir, "socket", local_connect);
    if (connection >= 0)
        fcntl(connection, F_SETFL, 0);
    return client_run(dir, &record, connection, false, err);
}
