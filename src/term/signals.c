/*
 * Signals end dbox at once until signals_queue is called. From then on they queue in a pipe, so
 * that dbox can forward them to the tool.
 */
#include "term/term.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

/* Those that a tool gets when they are sent to dbox. */
static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

static int queue[2] = {-1, -1};
static volatile sig_atomic_t last_fatal;

bool signal_asks_to_end(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

/*
 * Ends dbox by the signal itself: a shell breaks a loop on Ctrl-C only for that, and not for exit
 * status 128+n. Core dumps are off, since dbox holds secrets. Safe in a signal handler.
 */
void signals_die_of(int number)
{
    sigset_t only;

    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
#ifdef __linux__
    prctl(PR_SET_DUMPABLE, 0); /* Linux ignores the limit when it pipes cores to a program */
#endif
    signal(number, SIG_DFL);
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    _exit(EXIT_SIGNAL + number);
}

static void die_now(int number)
{
    if (process_interrupt(number))
        return;
    process_kill_opened();
    tty_restore();
    signals_die_of(number);
}

static void enqueue(int number)
{
    int saved = errno;
    unsigned char byte = (unsigned char)number;

    if (signal_asks_to_end(number)) {
        last_fatal = number;
        process_interrupt(number);
    }
    if (number == SIGCONT)
        clock_skip_pause();
    if (queue[1] >= 0)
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
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = enqueue, .sa_flags = SA_RESTART}, NULL);
    for (size_t i = 0; i < COUNT(forwarded); i++)
        handle(forwarded[i], die_now);
}

int signals_queue(struct err *err)
{
    int fds[2];

    if (pipe_private(fds) < 0)
        return fail_errno(err, "cannot make a pipe");
    for (size_t i = 0; i < COUNT(fds); i++) {
        fcntl(fds[i], F_SETFL, O_NONBLOCK);
        queue[i] = fds[i];
    }
    for (size_t i = 0; i < COUNT(forwarded); i++)
        handle(forwarded[i], enqueue);
    return 0;
}

/* While a tool runs, Ctrl-Z and resizes are the tool's to act on, and so queue too. */
void signals_follow_terminal(bool follows)
{
    handle(SIGTSTP, follows ? enqueue : SIG_DFL);
    handle(SIGWINCH, follows ? enqueue : SIG_DFL);
}

/* For a fork that must outlive whatever ends dbox. */
void signals_ignore(void)
{
    for (size_t i = 0; i < COUNT(forwarded); i++)
        signal(forwarded[i], SIG_IGN);
    signal(SIGCONT, SIG_DFL);
}

/* For a fork that is to end as any program does. */
void signals_default(void)
{
    for (size_t i = 0; i < COUNT(forwarded); i++)
        signal(forwarded[i], SIG_DFL);
    signal(SIGCONT, SIG_DFL);
    signals_follow_terminal(false);
}

/*
 * Stops as a job until a shell continues it; with `whole_job`, so does the rest of its pipeline or
 * script. If there is no shell to return to, the kernel lets dbox run straight on.
 */
void signals_stop(int number, bool whole_job)
{
    struct sigaction before;

    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    kill(whole_job ? 0 : getpid(), number);
    sigaction(number, &before, NULL);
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
