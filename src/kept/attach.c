/* A client of a keeper: it shows the run's log as that grows, and sends the user's keys. */
#include "kept/keeper.h"
#include "term/term.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { REPLAYED_BYTES = 256 << 10, REDRAW_MS = 300, READS_A_TURN = 16 };

enum parting { STAYING, KEEPER_GONE, BY_KEY, BY_SIGNAL };

struct client {
    int line, key;
    struct log log;
    bool has_terminal, is_starter;
    int signal; /* that it parts by */
};

static void send_request(const struct client *client, enum request letter, uint32_t value,
                         const char *keys)
{
    char request[REQUEST_HEAD + CHUNK] = {(char)letter};
    size_t len = keys ? value : 0;

    memcpy(request + 1, &(uint32_t){htonl(value)}, sizeof(value));
    memcpy(request + REQUEST_HEAD, keys ? keys : "", len);
    write_all(client->line, request, REQUEST_HEAD + len);
}

static void send_size(const struct client *client, int fewer_columns)
{
    struct tty_size size = tty_size();

    send_request(client, REQUEST_SIZE,
                 (uint32_t)size.rows << 16 | (uint32_t)(size.cols - fewer_columns), NULL);
}

/* Returns whether more may be waiting. With a `screen`, the output is old, and asks nothing again.
 */
static bool show_some(struct client *client, struct screen *screen)
{
    char chunk[CHUNK];
    int stream;

    for (int reads = 0; reads < READS_A_TURN; reads++) {
        uint64_t mark = arena_mark();
        struct buf shown = {chunk, log_read(&client->log, &stream, chunk), 0}, filtered = {0};

        if (shown.len == 0)
            return false;
        if (client->log.has_gap)
            warn("earlier output is gone: a kept run keeps its last 256 MB");
        client->log.has_gap = false;
        if (screen)
            screen_feed(screen, chunk, shown.len, &filtered, NULL);
        shown = screen ? filtered : shown;
        if (write_all(stream, shown.data, shown.len) < 0 && stream == STDOUT_FILENO) {
            tty_restore();
            signals_die_of(SIGPIPE);
        }
        arena_release(mark);
    }
    return true;
}

/* A tool draws its screen anew only if the size changes, so it gets another one for a moment. */
static void show_screen(struct client *client)
{
    struct screen screen = {0};

    if (read(client->line, &(char){0}, 1) < 0) /* the keeper has written the modes by then */
        return;
    const char *modes = file_peek(path_join(client->log.dir, "modes"));
    modes = fmt("\033[H\033[2J%s", modes ? modes : "");
    write_all(STDOUT_FILENO, modes, strlen(modes));
    log_open_last(&client->log, REPLAYED_BYTES);
    while (show_some(client, &screen) && !signals_fatal())
        continue;
    send_size(client, 1);
    sleep_ms(REDRAW_MS);
}

/* As a byte, and as the kitty protocol and xterm send it. */
static const char *find_key(const struct client *client, const char *keys, size_t len)
{
    int letter = client->key >= 1 && client->key <= 26 ? client->key + 'a' - 1 : client->key + '@';
    const char *found = memchr(keys, client->key, len);
    uint64_t mark = arena_mark();

    FOR_EACH_TEXT (form, LIST(fmt("\033[%d;5u", letter), fmt("\033[%d;5:1u", letter),
                              fmt("\033[%d;69u", letter), fmt("\033[%d;133u", letter),
                              fmt("\033[27;5;%d~", letter)))
        if (!found)
            found = memmem(keys, len, form, strlen(form));
    arena_release(mark);
    return found;
}

static enum parting read_keys(const struct client *client)
{
    char keys[CHUNK];
    ssize_t got = read(STDIN_FILENO, keys, sizeof(keys));

    if (got <= 0)
        return got < 0 && errno == EINTR ? STAYING : BY_KEY;
    const char *key = find_key(client, keys, (size_t)got);
    send_request(client, REQUEST_KEYS, (uint32_t)(key ? key - keys : got), keys);
    return key ? BY_KEY : STAYING;
}

/* Ctrl-C is the run's for the `d` that started it. One that only watches leaves. */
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

static enum parting follow(struct client *client)
{
    enum parting parting = STAYING;
    char wakes[4096];

    while (!parting) {
        struct pollfd fds[] = {{.fd = signals_fd(), .events = POLLIN},
                               {.fd = client->has_terminal ? STDIN_FILENO : -1, .events = POLLIN},
                               {.fd = client->line, .events = POLLIN}};

        if (tty_poll(fds, COUNT(fds), show_some(client, NULL) ? 0 : -1) < 0)
            continue;
        parting = read_signals(client);
        if (!parting && fds[1].revents)
            parting = read_keys(client);
        if (!parting && fds[2].revents && read(client->line, wakes, sizeof(wakes)) <= 0)
            parting = KEEPER_GONE;
    }
    return parting;
}

static void reset_screen(void)
{
    write_all(STDOUT_FILENO, SCREEN_RESET, strlen(SCREEN_RESET));
    tty_reset_screen();
}

/* Once its output and status have been delivered, nothing is left of the run. */
static int conclude(struct client *client, bool was_live, struct err *err)
{
    const char *dir = client->log.dir, *name = path_name(dir);
    const char *status = file_peek(path_join(dir, "status"));
    bool is_taken = !status && file_is_locked(path_join(dir, "run.json"));
    bool is_old = !was_live && !client->log.has_records && isatty(STDOUT_FILENO);
    struct screen screen = {0};

    while (!is_taken && show_some(client, is_old ? &screen : NULL))
        continue;
    if ((client->has_terminal || is_old) && !status)
        reset_screen();
    tty_restore();
    if (is_taken || !path_exists(dir))
        return fail(err, "another `d -a` has taken over %s", name);
    if (path_exists(kept_slot_note(dir))) {
        err_set(err, "the link to %s was lost, but the run goes on", name);
        return with_hint(err, "come back with: d -a %s", name);
    }
    tree_remove(dir);
    if (status)
        return (int)strtol(status, NULL, 10);
    err_set(err, "the run %s was lost, as when the machine restarts", name);
    return with_hint(err, "its workspace, if it had one, is whole");
}

int attend(const char *dir, const cJSON *record, int line, bool is_starter, struct err *err)
{
    bool tty = cJSON_IsTrue(json_at(record, "tty"));
    struct client client = {.line = line,
                            .key = (int)json_number(record, "detach_key"),
                            .log = {dir, .has_records = !tty, .fd = -1},
                            .has_terminal = line >= 0 && tty && tty_present(),
                            .is_starter = is_starter};

    if (signals_queue(err) < 0)
        return -1;
    log_open_oldest(&client.log);
    if (client.has_terminal) {
        signals_follow_terminal(true);
        tty_make_raw();
        client.log.has_gap = false;
        if (!is_starter)
            show_screen(&client);
        send_size(&client, 0);
    }
    enum parting parting = line < 0 ? KEEPER_GONE : follow(&client);
    if (parting == KEEPER_GONE)
        return conclude(&client, line >= 0, err);
    if (client.has_terminal)
        reset_screen();
    tty_restore();
    note("%s goes on; come back with: d -a %s", path_name(dir), path_name(dir));
    if (parting == BY_SIGNAL)
        signals_die_of(client.signal);
    return 0;
}

int kept_attach(const char *dir, struct err *err)
{
    const char *path = path_join(dir, "run.json");
    cJSON *record = cJSON_Parse(file_peek(path));

    if (format_check(record, RUN_FORMAT, path, err) < 0)
        return -1;
    int line = local_at(dir, "socket", local_connect);
    if (line >= 0)
        fcntl(line, F_SETFL, 0);
    return attend(dir, record, line, false, err);
}
