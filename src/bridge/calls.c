/* Takes calls from the container. A few are answered at a time, and the rest wait their turn. */
#include "bridge/broker.h"

enum { STATUS_NOT_GRANTED = 127 };

void calls_open(struct calls *calls)
{
    for (size_t i = 0; i < CALL_LIMIT; i++)
        calls->waiting[i].fd = -1;
}

/* Returns the tunnel's end of a new call, or -1 if too many wait. */
int calls_answer(struct calls *calls)
{
    int ends[2];

    for (struct call *call = calls->waiting; call != calls->waiting + CALL_LIMIT; call++) {
        if (call->fd >= 0)
            continue;
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
            break;
        *call = (struct call){.fd = socket_prepare(ends[0])};
        return socket_prepare(ends[1]);
    }
    return -1;
}

static bool is_whole(const struct call *call)
{
    return call->words && call->got == call->len;
}

/* Always fills CALL_LIMIT entries. */
size_t calls_watch(const struct calls *calls, struct pollfd *fds)
{
    for (size_t i = 0; i < CALL_LIMIT; i++)
        fds[i] = (struct pollfd){.fd = is_whole(&calls->waiting[i]) ? -1 : calls->waiting[i].fd,
                                 .events = POLLIN};
    return CALL_LIMIT;
}

static void forget(struct call *call)
{
    close(call->fd);
    free(call->words);
    *call = (struct call){.fd = -1};
}

/* Reads the length, and then the words. */
static void read_more(struct call *call)
{
    char *into = call->words ? call->words : (char *)&call->len;
    ssize_t got =
        read(call->fd, into + call->got, (call->words ? call->len : sizeof(call->len)) - call->got);

    if (got <= 0) {
        if (got == 0 || errno != EAGAIN)
            forget(call);
        return;
    }
    call->got += (uint32_t)got;
    if (call->words || call->got < sizeof(call->len))
        return;
    *call = (struct call){.fd = call->fd, .len = ntohl(call->len)};
    if (call->len == 0 || call->len > CALL_WORDS_LIMIT || !(call->words = calloc(call->len + 1, 1)))
        forget(call);
}

/* Forks to answer a call. The fork leads a session, so it cannot touch the user's terminal. */
static pid_t answer(struct broker *broker, const struct call *call)
{
    const struct entry *command = spec_entry(broker->spec, S_HOST_COMMANDS, call->words);
    bool is_link = !command && streq(call->words, BROWSER_COMMAND);
    struct list args = list_of(records_of((struct buf){call->words, call->len, 0}).at + 1);
    struct err err = {.message = "that is no host command of this run"};

    bool is_admitted = is_link && browser_admit(broker, args, &err) == 0;
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    setsid();
    signals_default();
    close_all_but(call->fd);
    struct caller caller = caller_new(call->fd, args);
    if (broker->on_event && streq(call->words, EVENT_COMMAND)) {
        broker->on_event(broker->user, &caller);
        caller_finish(0, NULL);
    }
    if (command)
        caller_finish(hooks_run_command(broker->spec, command, &caller), NULL);
    if (is_admitted && args.at && browser_open(args.at[0], &err) == 0)
        caller_finish(0, NULL);
    caller_finish(is_link ? 1 : STATUS_NOT_GRANTED, err.message);
}

static pid_t *free_runner(struct calls *calls)
{
    pid_t *found = NULL;

    for (pid_t *pid = calls->running; pid != calls->running + COUNT(calls->running); pid++) {
        if (*pid > 0 && waitpid(*pid, NULL, WNOHANG) != 0)
            *pid = 0;
        found = *pid > 0 ? found : pid;
    }
    return found;
}

void calls_move(struct broker *broker, const struct pollfd *fds)
{
    for (size_t i = 0; i < CALL_LIMIT; i++) {
        struct call *call = &broker->calls.waiting[i];
        pid_t *runner;

        if (fds[i].revents)
            read_more(call);
        if (is_whole(call) && (runner = free_runner(&broker->calls))) {
            uint64_t mark = arena_mark();

            *runner = answer(broker, call);
            arena_release(mark);
            forget(call);
        }
    }
}

/* Ends the calls under way. What a finished call left running, such as an editor, stays. */
void calls_close(struct calls *calls)
{
    free_runner(calls);
    for (size_t i = 0; i < COUNT(calls->running); i++)
        if (calls->running[i] > 0)
            kill(calls->running[i], SIGTERM);
    for (size_t i = 0; i < CALL_LIMIT; i++)
        if (calls->waiting[i].fd >= 0)
            forget(&calls->waiting[i]);
}
