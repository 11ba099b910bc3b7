/* The keeper. It logs a run's output as it comes, whether or not a client is attached. */
#include "kept/keeper.h"

enum { TICK_MS = 250, STATUS_LEN = 24 };

struct keeper {
    pid_t worker; /* the `d` that goes on with the run */
    int listener, client;
    int outputs[3]; /* by stream number; a terminal is outputs[1], which also takes the keys */
    struct log log;
    struct screen screen;
    struct buf requests, keys;
};

static int to_starter = -1;
static bool is_behind_keeper;
static volatile bool *has_client; /* in memory that the keeper shares with the worker */

void keeper_note_start(void)
{
    if (to_starter >= 0)
        write_all(to_starter, "", 1);
}

/* Tells the client that the log has grown. If the socket is full, it has been told already. */
static void wake_client(const struct keeper *keeper)
{
    if (keeper->client >= 0)
        (void)!write(keeper->client, "", 1);
}

static void set_client(struct keeper *keeper, int client)
{
    uint64_t mark = arena_mark();

    if (keeper->client >= 0)
        close(keeper->client);
    keeper->client = socket_prepare(client);
    *has_client = keeper->client >= 0;
    keeper->requests.len = 0;
    if (client >= 0 && !keeper->log.has_records)
        file_replace(path_join(keeper->log.dir, "modes"), screen_redo(&keeper->screen),
                     &(struct err){0});
    arena_release(mark);
    wake_client(keeper);
}

static void obey(struct keeper *keeper, char letter, uint32_t value, const char *keys)
{
    if (letter == REQUEST_KEYS && !keeper->log.has_records)
        buf_add(&keeper->keys, keys, value);
    else if (letter == REQUEST_SIZE)
        ioctl(keeper->outputs[STDOUT_FILENO], TIOCSWINSZ,
              &(struct winsize){.ws_row = value >> 16, .ws_col = value & 0xffff});
    else if (letter == REQUEST_SIGNAL)
        kill(keeper->worker, (int)value);
}

static void read_client(struct keeper *keeper)
{
    struct buf *requests = &keeper->requests;
    char chunk[CHUNK];
    ssize_t got = read(keeper->client, chunk, sizeof(chunk));

    if (got == 0 || (got < 0 && errno != EAGAIN))
        set_client(keeper, -1);
    if (got > 0)
        buf_add(requests, chunk, (size_t)got);
    while (requests->len >= REQUEST_HEAD) {
        uint32_t value;

        memcpy(&value, requests->data + 1, sizeof(value));
        value = ntohl(value);
        size_t len = REQUEST_HEAD + (requests->data[0] == REQUEST_KEYS ? (size_t)value : 0);
        if (requests->len < len)
            break;
        obey(keeper, requests->data[0], value, requests->data + REQUEST_HEAD);
        buf_drop(requests, len);
    }
}

/* Returns whether anything came. */
static bool read_output(struct keeper *keeper, int stream)
{
    char chunk[CHUNK];
    ssize_t got =
        keeper->outputs[stream] < 0 ? 0 : read(keeper->outputs[stream], chunk, sizeof(chunk));
    bool must_answer = keeper->client < 0 && keeper->keys.len < CHUNK;

    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        keeper->outputs[stream] = -1;
    if (got <= 0)
        return false;
    log_write(&keeper->log, stream, chunk, (size_t)got);
    if (!keeper->log.has_records && must_answer)
        replay_answer(&keeper->screen, chunk, (size_t)got, &keeper->keys);
    else if (!keeper->log.has_records)
        screen_feed(&keeper->screen, chunk, (size_t)got);
    wake_client(keeper);
    return true;
}

/* One turn of the keeper's poll loop. */
static void turn(struct keeper *keeper)
{
    struct buf *keys = &keeper->keys;
    struct pollfd fds[] = {
        {.fd = keys->len < CHUNK ? keeper->client : -1, .events = POLLIN},
        {.fd = keeper->outputs[STDOUT_FILENO], .events = keys->len ? POLLIN | POLLOUT : POLLIN},
        {.fd = keeper->outputs[STDERR_FILENO], .events = POLLIN},
        {.fd = keeper->listener, .events = POLLIN},
    };

    tty_poll(fds, COUNT(fds), TICK_MS);
    if (fds[0].revents)
        read_client(keeper);
    ssize_t wrote = keys->len ? write(keeper->outputs[STDOUT_FILENO], keys->data, keys->len) : 0;
    buf_drop(keys, wrote > 0 ? (size_t)wrote : 0);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (fds[stream].revents)
            read_output(keeper, stream);
    int client = fds[3].revents ? accept(keeper->listener, NULL, NULL) : -1;
    if (client >= 0)
        set_client(keeper, client);
}

/*
 * Serves the run until the worker ends, and then records its status and how many bytes of its
 * output were dropped. The file is created first, so that a disk that fills up cannot lose them.
 */
static _Noreturn void keep(struct keeper *keeper, int lock)
{
    const char *draft = path_join(keeper->log.dir, ".status");
    int status = 0;

    file_write(draft, fmt("%*s", STATUS_LEN, ""), 0600, &(struct err){0});
    while (waitpid(keeper->worker, &status,
                   keeper->outputs[1] < 0 && keeper->outputs[2] < 0 ? 0 : WNOHANG) == 0)
        turn(keeper);
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        for (int reads = 0; reads < 64 && read_output(keeper, stream); reads++)
            continue;
    const char *text = fmt("%3d %20lld", process_status(status), (long long)keeper->log.dropped);
    /* If the slot's note is there, only the link was lost, and the run goes on. */
    if (!path_exists(kept_slot_note(keeper->log.dir)) &&
        write_all(open(draft, O_WRONLY | O_CLOEXEC), text, STATUS_LEN) == 0)
        rename(draft, path_join(keeper->log.dir, "status"));
    close(lock); /* before the socket closes, or the client would think it was displaced */
    _exit(0);
}

/* Opens a pseudo-terminal, and puts the run's end in `streams`. Fails with errno. */
static int open_terminal(struct keeper *keeper, int streams[3])
{
    int master = keeper->outputs[STDOUT_FILENO] = socket_prepare(posix_openpt(O_RDWR | O_NOCTTY));
    struct tty_size size = tty_size();
    struct termios modes;

    if (master < 0 || grantpt(master) < 0 || unlockpt(master) < 0 ||
        (streams[0] = streams[1] = streams[2] =
             open(ptsname(master), O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
        return -1;
    if (tcgetattr(STDIN_FILENO, &modes) == 0)
        tcsetattr(streams[0], TCSANOW, &modes);
    return ioctl(streams[0], TIOCSWINSZ,
                 &(struct winsize){.ws_row = size.rows, .ws_col = size.cols});
}

/* Opens the run's stdin. -b reads it all first, as a pipe's writer ends with the user's shell. */
static int open_input(const struct keeper_setup *setup)
{
    const char *path = path_join(setup->dir, "input");
    char chunk[CHUNK];
    ssize_t got = 0;

    if (isatty(STDIN_FILENO) || setup->is_reconnection)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (!setup->is_background)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    unlink(path);
    while (fd >= 0 && (got = read(STDIN_FILENO, chunk, sizeof(chunk))) > 0)
        if (write_all(fd, chunk, (size_t)got) < 0)
            break;
    return got != 0 || lseek(fd, 0, SEEK_SET) < 0 ? -1 : fd;
}

static int open_pipes(struct keeper *keeper, const struct keeper_setup *setup, int streams[3])
{
    for (int stream = STDOUT_FILENO, ends[2]; stream <= STDERR_FILENO; stream++) {
        if (pipe_private(ends) < 0)
            return -1;
        keeper->outputs[stream] = socket_prepare(ends[0]);
        streams[stream] = ends[1];
    }
    return streams[STDIN_FILENO] = open_input(setup);
}

/* Returns only in the worker, which gets the run's ends as its standard streams. */
static int fork_worker(struct keeper *keeper, const int streams[3], int lock, struct err *err)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    setsid();
    has_client =
        mmap(NULL, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (has_client == MAP_FAILED)
        _exit(EXIT_DBOX);
    *has_client = keeper->client >= 0;
    if ((keeper->worker = fork()) < 0)
        _exit(EXIT_DBOX);
    for (int fd = 0; fd < 3; fd++)
        dup2(keeper->worker ? nothing : streams[fd], fd);
    for (int fd = 0; fd < 3; fd++)
        if (fd == 0 || streams[fd] != streams[0])
            close(streams[fd]);
    if (keeper->worker) {
        close(to_starter);
        signals_ignore();
        (void)!chdir("/");
        keep(keeper, lock);
    }
    close(keeper->listener);
    close(keeper->client);
    close(keeper->outputs[STDOUT_FILENO]);
    close(keeper->outputs[STDERR_FILENO]);
    close(lock);
    close(nothing);
    setsid();
    if (!keeper->log.has_records)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    is_behind_keeper = true;
    return signals_queue(err);
}

/* Whether this process has a keeper in the place of the user's terminal. */
bool keeper_is_present(void)
{
    return is_behind_keeper;
}

/* Whether it has, and nobody is attached who would see a question. */
bool keeper_is_unattended(void)
{
    return is_behind_keeper && !*has_client;
}

/*
 * Attaches the `d` that started the run, and exits. With -b it prints the run's name instead,
 * unless the run ends before its command starts.
 */
static _Noreturn void follow(const struct keeper_setup *setup, int connection)
{
    struct err err;
    char byte;
    ssize_t got = setup->is_background ? read(connection, &byte, 1) : 0;

    if (got != 0) {
        puts(path_name(setup->dir));
        exit(got > 0 ? 0 : EXIT_SIGNAL + signals_fatal());
    }
    int status = setup->is_background
                     ? kept_attach(setup->dir, &err)
                     : client_run(setup->dir, setup->record, connection, true, &err);
    if (status < 0)
        report_error(&err);
    exit(status < 0 ? EXIT_DBOX : status);
}

/* Reopens an existing log, and recovers the terminal's modes from it. */
static void take_up_log(struct keeper *keeper)
{
    char chunk[CHUNK];
    int stream;

    log_open_oldest(&keeper->log);
    for (size_t len;
         !keeper->log.has_records && (len = log_read(&keeper->log, &stream, chunk)) > 0;)
        screen_feed(&keeper->screen, chunk, len);
    log_open_end(&keeper->log);
}

int keeper_start(const struct keeper_setup *setup, struct err *err)
{
    struct keeper keeper = {.client = -1,
                            .outputs = {-1, -1, -1},
                            .log = {setup->dir, .has_records = !setup->record->tty, .fd = -1}};
    int streams[3], connection[2] = {-1, -1}, news[2],
                    lock = run_record_write(setup->dir, setup->record, err);
    pid_t pid = -1;

    fflush(stdout);
    if (lock >= 0 && setup->is_reconnection)
        unlink(path_join(setup->dir, "socket"));
    if (lock < 0 || (keeper.listener = local_at(setup->dir, "socket", local_listen)) < 0 ||
        (setup->record->tty ? open_terminal(&keeper, streams)
                            : open_pipes(&keeper, setup, streams)) < 0 ||
        (!setup->is_background && socketpair(AF_UNIX, SOCK_STREAM, 0, connection) < 0) ||
        pipe_private(news) < 0 || (pid = fork()) < 0) {
        if (lock >= 0)
            err_set_errno(err, "cannot keep the run in %s", setup->dir);
        if (!setup->is_reconnection)
            tree_remove(setup->dir);
        return -1;
    }
    if (pid > 0) {
        int own = setup->is_background ? news[0] : connection[0];

        close_all_but(own);
        if (!setup->is_reconnection)
            follow(setup, own);
        /* Wait until the worker has reconnected or, if it fails to, until the keeper has ended. */
        if (read(own, &(char){0}, 1) == 0)
            close(file_lock(run_record_path(setup->dir), true));
        close(own);
        return 1;
    }
    if (setup->is_reconnection)
        take_up_log(&keeper);
    close(news[0]);
    close(connection[0]);
    to_starter = news[1];
    keeper.client = socket_prepare(connection[1]);
    return fork_worker(&keeper, streams, lock, err);
}
