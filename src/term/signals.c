/* Signals end dbox at once until there is a run to tell; from then on they queue in a pipe. */
#include "term/term.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static const struct {
    int number;
    const char *name;
} forwarded[] = {
    {SIGHUP, "HUP"},   {SIGINT, "INT"},   {SIGQUIT, "QUIT"}, {SIGTERM, "TERM"},
    {SIGUSR1, "USR1"}, {SIGUSR2, "USR2"}, {SIGALRM, "ALRM"},
};

static int queue[2] = {-1, -1};
static volatile sig_atomic_t last_fatal;

static void exit_now(int number)
{
    process_kill_opened();
    tty_restore();
    _exit(EXIT_SIGNAL + number);
}

static void enqueue(int number)
{
    int saved = errno;
    unsigned char byte = (unsigned char)number;

    if (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM)
        last_fatal = number;
    (void)!write(queue[1], &byte, 1);
    errno = saved;
}

/* Without SA_RESTART, so that a blocked write comes back. What nohup ignores stays ignored. */
static void handle(int number, void (*handler)(int))
{
    struct sigaction before;

    sigaction(number, NULL, &before);
    if (before.sa_handler != SIG_IGN)
        sigaction(number, &(struct sigaction){.sa_handler = handler}, NULL);
}

void signals_exit_at_once(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < COUNT(forwarded); i++)
        handle(forwarded[i].number, exit_now);
}

int signals_queue(struct err *err)
{
    if (pipe_private(queue) < 0)
        return fail_errno(err, "cannot make a pipe");
    fcntl(queue[0], F_SETFL, O_NONBLOCK);
    fcntl(queue[1], F_SETFL, O_NONBLOCK);
    for (size_t i = 0; i < COUNT(forwarded); i++)
        handle(forwarded[i].number, enqueue);
    if (tty_present()) {
        handle(SIGWINCH, enqueue);
        handle(SIGTSTP, enqueue);
    }
    return 0;
}

/* The last queued signal that asks for an end, or 0. */
int signals_fatal(void)
{
    return last_fatal;
}

/* Readable while a signal waits. */
int signals_fd(void)
{
    return queue[0];
}

/* The oldest waiting signal, or 0. */
int signals_next(void)
{
    unsigned char byte;

    return read(queue[0], &byte, 1) == 1 ? byte : 0;
}

/* The name of a signal that the tool should get, else NULL. Numbers differ between systems. */
const char *signal_name(int number)
{
    for (size_t i = 0; i < COUNT(forwarded); i++)
        if (forwarded[i].number == number)
            return forwarded[i].name;
    return NULL;
}
