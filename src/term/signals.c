/*
 * Signals end dbox at once until signals_queue is called. From then on they queue in a pipe, so
 * that dbox can forward them to the tool.
 *
 * SIGTSTP is different. Ctrl-Z stops the rest of a job at once, and dbox only after the tool, so
 * `fg` can come in between. If dbox caught the signal and raised it again, it could stop just after
 * that SIGCONT, for good. So the signal stays blocked and pending, and dbox stops by unblocking it.
 * The kernel discards a pending stop when SIGCONT is sent, which leaves no gap.
 */
#include "term/term.h"

#ifdef __linux__
#include <sys/prctl.h>
#endif

/* The signals that dbox forwards to the tool. */
static const int forwarded[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

/* A tool may ignore Ctrl-Z. After this long the signal is dropped, so that the next one is seen. */
enum { HOLD_STOP_MS = 1000 };

static int queue[2] = {-1, -1};
static volatile sig_atomic_t last_fatal, is_continued;
static bool holds_stops;
static int64_t stop_seen_ms; /* when the pending SIGTSTP was reported, or 0 */

static void set_blocked(int number, bool is_blocked)
{
    sigset_t only;

    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(is_blocked ? SIG_BLOCK : SIG_UNBLOCK, &only, NULL);
}

/*
 * Ends dbox by the signal itself: a shell breaks a loop on Ctrl-C only for that, and not for exit
 * status 128+n. Core dumps are off, since dbox holds secrets. Safe in a signal handler.
 */
void signals_die_of(int number)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
#ifdef __linux__
    prctl(PR_SET_DUMPABLE, 0); /* Linux ignores the limit when it pipes cores to a program */
#endif
    signal(number, SIG_DFL);
    set_blocked(number, false);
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
    if (number == SIGCONT) {
        is_continued = 1;
        clock_skip_pause();
    }
    if (queue[1] >= 0)
        (void)!write(queue[1], &byte, 1);
    errno = saved;
}

/* Sets a handler, unless nohup has the signal ignored. No SA_RESTART, so blocked writes return. */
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

static void discard_pending(int number)
{
    struct sigaction before;

    sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, &before);
    sigaction(number, &before, NULL);
}

/* While a tool runs, Ctrl-Z and resizes are the tool's to act on. */
void signals_follow_terminal(bool follows)
{
    struct sigaction stop;

    sigaction(SIGTSTP, NULL, &stop);
    if (holds_stops)
        discard_pending(SIGTSTP);
    holds_stops = follows && stop.sa_handler != SIG_IGN;
    stop_seen_ms = 0;
    set_blocked(SIGTSTP, holds_stops);
    handle(SIGWINCH, follows ? enqueue : SIG_DFL);
}

/* True once for each SIGTSTP. That signal does not make signals_fd readable, so it is polled. */
bool signals_stop_is_wanted(void)
{
    sigset_t pending;

    if (stop_seen_ms && clock_ms() - stop_seen_ms > HOLD_STOP_MS) {
        discard_pending(SIGTSTP);
        stop_seen_ms = 0;
    }
    if (!holds_stops || stop_seen_ms || sigpending(&pending) < 0 || !sigismember(&pending, SIGTSTP))
        return false;
    stop_seen_ms = clock_ms();
    return true;
}

/* Ignores the forwarded signals, in a fork that must outlive dbox. */
void signals_ignore(void)
{
    for (size_t i = 0; i < COUNT(forwarded); i++)
        signal(forwarded[i], SIG_IGN);
    signal(SIGCONT, SIG_DFL);
}

/* Restores the default actions, in a fork that should end on a signal. */
void signals_default(void)
{
    for (size_t i = 0; i < COUNT(forwarded); i++)
        signal(forwarded[i], SIG_DFL);
    signal(SIGCONT, SIG_DFL);
    signals_follow_terminal(false);
}

/*
 * Stops as a job until a shell continues it, unless one has done so already. If the stop began in
 * the tool, `whole_job` also stops the rest of dbox's pipeline or script. If there is no shell to
 * return to, the kernel lets dbox run straight on.
 */
void signals_stop(int number, bool whole_job)
{
    struct sigaction before;

    if (stop_seen_ms)
        number = SIGTSTP;
    set_blocked(number, true);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    if (!stop_seen_ms) {
        kill(whole_job ? 0 : getpid(), number);
        if (is_continued && !whole_job)
            discard_pending(number);
    }
    set_blocked(number, false);
    set_blocked(SIGTSTP, holds_stops);
    sigaction(number, &before, NULL);
    stop_seen_ms = 0;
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

    if (read(queue[0], &byte, 1) != 1)
        return 0;
    if (byte == SIGCONT) {
        is_continued = 0;
        stop_seen_ms = 0;
    }
    return byte;
}
