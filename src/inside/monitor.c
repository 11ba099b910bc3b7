/*
 * The monitor keeps NET_ADMIN for as long as the container's first process needs it. Anyone may
 * connect to its socket, since neither of its two services gives anything away:
 *
 *   a byte          has it read `hosts` again, which only the host can write; it answers with one
 *   the end         gets a line for each target that was refused since the connection was made
 */
#include "inside/firewall.h"

#define SOCKET_NAME "monitor"

enum { CLIENT_LIMIT = 256, TARGET_LIMIT = 64, TARGET_SIZE = 64, LOOKUP_PAUSE_MS = 5000 };
enum { ANSWER_MS = 2000, PATIENCE_MS = 30000, RETRY_MS = 5 };

struct monitor {
    const struct firewall *firewall;
    struct {
        char text[TARGET_SIZE];
        uint64_t when; /* the value of `refusals` at its last refusal */
    } targets[TARGET_LIMIT];
    uint64_t refusals, joined[CLIENT_LIMIT];
    struct pollfd fds[CLIENT_LIMIT + 2]; /* the clients, the listener and the log */
    pid_t lookup;                        /* the child that reopens the firewall, or 0 */
    int64_t lookup_ms;
    bool has_names, prints;
};
enum { LISTENER = CLIENT_LIMIT, LOG };

int monitor_listen(void)
{
    return handover_listen(SOCKET_NAME);
}

/* Forks, since a name server may be slow. One child runs at a time, so the newest file wins. */
static void start_lookup(struct monitor *self, int client)
{
    if (self->lookup > 0 && waitpid(self->lookup, NULL, client < 0 ? WNOHANG : 0) == 0)
        return;
    self->lookup_ms = now_ms();
    if ((self->lookup = fork()) != 0)
        return;
    if (firewall_reopen(self->firewall) == 0)
        send(client, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    _exit(0);
}

/* Keeps the targets that were refused last. An allowed name may have moved to this one. */
static void on_refusal(void *user, const char *target)
{
    struct monitor *self = user;
    size_t place = 0;

    for (size_t i = 0; i < TARGET_LIMIT && !streq(self->targets[place].text, target); i++)
        if (streq(self->targets[i].text, target) ||
            self->targets[i].when < self->targets[place].when)
            place = i;
    if (self->prints && self->targets[place].when == 0)
        say("warning: the network refused %s; to allow that: d --allow-host '%s'", target, target);
    snprintf(self->targets[place].text, TARGET_SIZE, "%s", target);
    self->targets[place].when = ++self->refusals;
    if (self->has_names && now_ms() - self->lookup_ms > LOOKUP_PAUSE_MS)
        start_lookup(self, -1);
}

static void accept_client(struct monitor *self)
{
    int client = accept4(self->fds[LISTENER].fd, NULL, NULL, SOCK_NONBLOCK);
    size_t place = 0;

    while (place < CLIENT_LIMIT && self->fds[place].fd >= 0)
        place++;
    if (place == CLIENT_LIMIT) {
        close(client);
        return;
    }
    self->fds[place] = (struct pollfd){.fd = client, .events = POLLIN};
    self->joined[place] = self->refusals;
}

static void tell_refusals(const struct monitor *self, int client, uint64_t since)
{
    for (size_t i = 0; i < TARGET_LIMIT; i++)
        if (self->targets[i].when > since)
            dprintf(client, "%s\n", self->targets[i].text);
    shutdown(client, SHUT_WR); /* a lookup may have a copy of it */
}

static void serve_client(struct monitor *self, size_t place)
{
    int client = self->fds[place].fd;
    struct ucred peer = {0};

    if (read(client, &(char){0}, 1) == 1) {
        self->has_names = true;
        start_lookup(self, client);
    } else {
        tell_refusals(self, client, self->joined[place]);
    }
    getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    /* The first process waits for all others to end, and cannot kill the monitor or its child. */
    if (peer.pid == 1)
        kill(0, SIGKILL);
    close(client);
    self->fds[place].fd = -1;
}

/* With `prints`, the first refusals also go to stderr, which is a service's log. */
void monitor_serve(const struct firewall *firewall, int listener, int log, bool prints)
{
    static struct monitor self;

    self =
        (struct monitor){.firewall = firewall, .has_names = firewall->has_names, .prints = prints};
    for (size_t i = 0; i < COUNT(self.fds); i++)
        self.fds[i] = (struct pollfd){i == LISTENER ? listener : i == LOG ? log : -1, POLLIN, 0};
    if (self.has_names)
        start_lookup(&self, -1);
    for (;;) {
        poll(self.fds, COUNT(self.fds), -1);
        /* In this order, a client hears of all that was refused while it was connected. */
        if (self.fds[LISTENER].revents) {
            accept_client(&self);
            continue;
        }
        refusals_read(log, on_refusal, &self);
        for (size_t i = 0; i < CLIENT_LIMIT; i++)
            if (self.fds[i].revents)
                serve_client(&self, i);
    }
}

/* Returns a connection from which monitor_leave gets the refusals, or -1 if there is no monitor. */
int monitor_join(void)
{
    return handover_connect(SOCKET_NAME);
}

/* Returns the lines. If the container's first process calls this, the monitor ends. */
struct buf monitor_leave(int *connection)
{
    struct pollfd answer = {.fd = *connection, .events = POLLIN};
    char chunk[TARGET_LIMIT * TARGET_SIZE];
    struct buf lines = {0};
    ssize_t got;

    if (shutdown(*connection, SHUT_WR) == 0)
        while (lines.len < sizeof(chunk) && poll(&answer, 1, ANSWER_MS) > 0 &&
               (got = read(*connection, chunk, sizeof(chunk))) > 0)
            buf_add(&lines, chunk, (size_t)got);
    close(*connection);
    *connection = -1;
    return lines;
}

/* The monitor listens once the rules are set. Returns whether it has come to that in time. */
bool monitor_await(void)
{
    for (int64_t until_ms = now_ms() + PATIENCE_MS; !handover_is_listening(SOCKET_NAME);)
        if (poll(NULL, 0, RETRY_MS) < 0 || now_ms() > until_ms)
            return false;
    return true;
}

/* Waits until `hosts` has that size, as a file share may show the old one for a while. */
int monitor_reopen(const char *path, long size)
{
    int64_t until_ms = now_ms() + PATIENCE_MS;
    struct pollfd answer = {.events = POLLIN};

    for (size_t len = 0; !read_whole(path, &len) || len < (size_t)size;
         poll(NULL, 0, 20 * RETRY_MS))
        if (now_ms() > until_ms)
            return STATUS_FAILED;
    answer.fd = monitor_join();
    return write(answer.fd, "", 1) == 1 && poll(&answer, 1, PATIENCE_MS) > 0 &&
                   read(answer.fd, &(char){0}, 1) == 1
               ? 0
               : STATUS_FAILED;
}
