/*
 * Runs one program at a time in a process group of its own, as a shell with job control does. The
 * kernel then stops and wakes it as it would on the host, and the supervisor is told of each stop.
 */
#include "inside/inside.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OTHERS_POLL_MS = 20 };

void jobs_open(struct jobs *jobs, int notes, const struct exec_request *request)
{
    *jobs = (struct jobs){.notes = notes,
                          .signals = signals_open(),
                          .joiners = -1,
                          .terminal = open("/dev/tty", O_RDWR | O_CLOEXEC),
                          .has_focus = !request->streams.in_background};
}

/* Without the focus the runner keeps the terminal, so a job that reads it stops with SIGTTIN. */
static void set_focus(struct jobs *jobs, bool has_focus)
{
    if (jobs->terminal >= 0 && jobs->group && has_focus != jobs->has_focus) {
        /* A tool that is a shell may have passed the terminal on to a job of its own. */
        if (!has_focus)
            jobs->focused = tcgetpgrp(jobs->terminal);
        if (tcsetpgrp(jobs->terminal, has_focus ? jobs->focused : getpid()) < 0)
            tcsetpgrp(jobs->terminal, jobs->group);
    }
    jobs->has_focus = has_focus;
}

static void read_notes(struct jobs *jobs)
{
    struct note note;
    ssize_t got;

    while ((got = recv(jobs->notes, &note, sizeof(note), MSG_DONTWAIT)) == sizeof(note))
        set_focus(jobs, note.value != 0);
    /* The supervisor was killed. In a service, nobody else would end this run. */
    if (got == 0) {
        session_signal(getpid(), SIGKILL);
        kill(0, SIGKILL);
    }
}

static void pass_on(struct jobs *jobs, int number)
{
    /* Like Ctrl-C these reach the whole run, so that a wrapper cannot keep them from the tool. */
    if (signal_asks_to_end(number)) {
        jobs->ending_signal = number;
        session_signal(getpid(), number);
    }
    if (number == SIGCONT)
        send(jobs->notes, &(struct note){FRAME_SIGNAL, number}, sizeof(struct note), MSG_DONTWAIT);
    if (!jobs->group)
        return;
    if (number == SIGTSTP || number == SIGCONT)
        kill(-jobs->group, number);
    /* These would kill any helper that does not expect them. */
    else if (number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM)
        kill(jobs->group, number);
}

/* Waits for news from the supervisor or a child. A note sent before a signal is handled before it.
 */
static void await_news(struct jobs *jobs, int timeout_ms)
{
    struct pollfd fds[] = {{.fd = jobs->notes, .events = POLLIN},
                           {.fd = jobs->signals, .events = POLLIN},
                           {.fd = jobs->joiners, .events = POLLIN}};
    int number;

    poll(fds, COUNT(fds), timeout_ms);
    if (fds[2].revents)
        environment_tell(jobs->joiners);
    do {
        number = signals_next(jobs->signals);
        read_notes(jobs);
        pass_on(jobs, number);
    } while (number);
}

/* Call between jobs. Other signals stay pending, and go to the next job. */
bool jobs_must_end(struct jobs *jobs)
{
    sigset_t pending;

    sigpending(&pending);
    for (int number = SIGHUP; number <= SIGTERM; number++)
        if (signal_asks_to_end(number) && sigismember(&pending, number))
            await_news(jobs, 0);
    return jobs->ending_signal != 0;
}

static _Noreturn void become_job(const struct jobs *jobs, char **argv, unsigned flags)
{
    setpgid(0, 0);
    if (jobs->terminal >= 0 && jobs->has_focus)
        tcsetpgrp(jobs->terminal, getpid());
    if ((flags & JOB_NO_INPUT) && dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0)
        die("open /dev/null");
    signals_unblock();
    if (flags & JOB_IGNORES_PIPE)
        signal(SIGPIPE, SIG_IGN);
    program_exec(argv);
}

static void report_stop(struct jobs *jobs, int number)
{
    /* A child may have taken the terminal and died. As `fg` would, the runner hands it back. */
    if (number == SIGTTIN || number == SIGTTOU) {
        jobs->focused = jobs->group;
        if (jobs->terminal >= 0 && jobs->has_focus)
            tcsetpgrp(jobs->terminal, jobs->group);
    }
    send(jobs->notes, &(struct note){FRAME_STOPPED, number}, sizeof(struct note), MSG_DONTWAIT);
}

/* Returns the job's ending. */
int jobs_run(struct jobs *jobs, char **argv, unsigned flags)
{
    int status = 0;

    read_notes(jobs);
    pid_t pid = fork();
    if (pid == 0)
        become_job(jobs, argv, flags);
    if (pid < 0) {
        say("error: cannot start %s: %s", argv[0], strerror(errno));
        return STATUS_CANNOT_RUN;
    }
    setpgid(pid, pid);
    jobs->group = jobs->focused = pid;
    /* Other children are what an env file started in the background. */
    for (pid_t changed = 0; changed != pid || WIFSTOPPED(status);) {
        if (changed == pid)
            report_stop(jobs, WSTOPSIG(status));
        if ((changed = waitpid(-1, &status, WNOHANG | WUNTRACED)) <= 0)
            await_news(jobs, -1);
    }
    jobs->group = 0;
    if (jobs->terminal >= 0)
        tcsetpgrp(jobs->terminal, getpid());
    return ending_of(status);
}

/* Returns when the runner is alone in its session, or the time is up. */
void jobs_await_others(struct jobs *jobs, int seconds)
{
    int64_t deadline_ms = now_ms() + (int64_t)seconds * 1000;

    while (session_has_others(getpid()) && now_ms() < deadline_ms)
        await_news(jobs, OTHERS_POLL_MS);
}
