/*
 * Runs one program at a time in a process group of its own, as a shell with job control does. The
 * kernel then stops and wakes it as it would on the host, and the supervisor is told of each stop.
 */
#include "inside/inside.h"

enum { OTHERS_POLL_MS = 20 };

void jobs_open(struct jobs *jobs, int control, const struct exec_request *request)
{
    *jobs = (struct jobs){.control = control,
                          .signals = signals_open(),
                          .variables_socket = -1,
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

static void read_messages(struct jobs *jobs)
{
    struct message message;
    ssize_t got;

    while ((got = recv(jobs->control, &message, sizeof(message), MSG_DONTWAIT)) == sizeof(message))
        set_focus(jobs, message.value != 0);
    /* The supervisor was killed. In a service, nobody else would end this run. */
    if (got == 0) {
        session_signal(getpid(), SIGKILL);
        kill(0, SIGKILL);
    }
}

/* Delivers a signal that the runner has received to the processes that it is meant for. */
static void pass_on(struct jobs *jobs, int number)
{
    /* Like Ctrl-C these reach the whole run, so that a wrapper cannot keep them from the tool. */
    if (signal_asks_to_end(number)) {
        jobs->ending_signal = number;
        session_signal(getpid(), number);
    }
    if (number == SIGCONT)
        send(jobs->control, &(struct message){FRAME_SIGNAL, number}, sizeof(struct message),
             MSG_DONTWAIT);
    if (number == SIGTSTP || number == SIGCONT)
        jobs->owes_stop = number == SIGTSTP;
    if (!jobs->group)
        return;
    if (number == SIGTSTP || number == SIGCONT)
        kill(-jobs->group, number);
    /* These would kill any helper that does not expect them. */
    else if (number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM)
        kill(jobs->group, number);
}

/* Waits for a message, a signal or a `d --join`. A message sent before a signal comes first. */
static void await_event(struct jobs *jobs, int timeout_ms)
{
    struct pollfd fds[] = {{.fd = jobs->control, .events = POLLIN},
                           {.fd = jobs->signals, .events = POLLIN},
                           {.fd = jobs->variables_socket, .events = POLLIN}};
    int number;

    poll(fds, COUNT(fds), timeout_ms);
    if (fds[2].revents)
        environment_tell(jobs->variables_socket);
    do {
        number = signals_next(jobs->signals);
        read_messages(jobs);
        pass_on(jobs, number);
    } while (number);
}

/* Whether a signal has asked the run to end. Call between jobs; other signals wait for the next. */
bool jobs_must_end(struct jobs *jobs)
{
    sigset_t pending;

    sigpending(&pending);
    for (int number = SIGHUP; number <= SIGTERM; number++)
        if (signal_asks_to_end(number) && sigismember(&pending, number))
            await_event(jobs, 0);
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
    send(jobs->control, &(struct message){FRAME_STOPPED, number}, sizeof(struct message),
         MSG_DONTWAIT);
}

/* Runs a program to its end, and returns its exit value. */
int jobs_run(struct jobs *jobs, char **argv, unsigned flags)
{
    int status = 0;

    read_messages(jobs);
    pid_t pid = fork();
    if (pid == 0)
        become_job(jobs, argv, flags);
    if (pid < 0) {
        say("error: cannot start %s: %s", argv[0], strerror(errno));
        return STATUS_CANNOT_RUN;
    }
    setpgid(pid, pid);
    jobs->group = jobs->focused = pid;
    /* The last job ended before it could stop, and the user's shell is still waiting for that. */
    if (jobs->owes_stop)
        kill(-pid, SIGTSTP);
    /* Other children are reaped too: an env file may have started some in the background. */
    for (pid_t changed = 0; changed != pid || WIFSTOPPED(status);) {
        if (changed == pid)
            report_stop(jobs, WSTOPSIG(status));
        if ((changed = waitpid(-1, &status, WNOHANG | WUNTRACED)) <= 0)
            await_event(jobs, -1);
    }
    jobs->group = 0;
    if (jobs->terminal >= 0)
        tcsetpgrp(jobs->terminal, getpid());
    return exit_value_of(status);
}

/* Returns when the runner is alone in its session, or the time is up. */
void jobs_await_others(struct jobs *jobs, int seconds)
{
    int64_t deadline_ms = now_ms() + (int64_t)seconds * 1000;

    while (session_has_others(getpid()) && now_ms() < deadline_ms)
        await_event(jobs, OTHERS_POLL_MS);
}
