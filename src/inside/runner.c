/* The runner as its parent sees it: starting it, telling it things, and learning how it ended. */
#include "inside/inside.h"

/* Checks the guards, and enters the directory. Returns why the command must not run, or NULL. */
const char *runner_prepare(const struct exec_request *request, struct mount_watch *mount_watch)
{
    mount_watch_open(mount_watch, &request->guards);

    const char *reason = guards_check(&request->guards);
    if (reason || (reason = mount_watch_check_patterns(mount_watch)))
        return reason;
    if (request->guards.has_firewall && !monitor_await())
        return "the firewall of the run did not come up";
    if (request->argv.len == 0 && !request->is_shell && !request->lists_mounts)
        return "the exec request has nothing to run";
    if (chdir(request->workdir) < 0)
        return text("cannot enter %s in the container: %s", request->workdir, strerror(errno));
    setenv("PWD", request->workdir, 1);
    return NULL;
}

/*
 * Closes all but the standard streams and `control`, above all the channel. Returns the new number
 * of `control`.
 */
static int close_all_but(int control)
{
    enum { KEPT = STDERR_FILENO + 1, MOST_OPEN = 64 };

    if (control != KEPT && dup3(control, KEPT, O_CLOEXEC) < 0)
        die("keep a descriptor");
    for (int fd = KEPT + 1; fd < MOST_OPEN || fd <= control; fd++)
        close(fd);
    return KEPT;
}

/* After a signal, what the command started gets `grace_seconds` to end. Fails with errno. */
int runner_start(struct runner *runner, struct exec_request *request, const int streams[3],
                 int grace_seconds)
{
    int control[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, control) < 0)
        return -1;
    pid_t pid = fork();
    if (pid < 0)
        return -1;
    if (pid == 0) {
        setsid();
        for (int fd = 0; fd < 3; fd++)
            if (dup2(streams[fd], fd) < 0)
                die("set up the standard streams");
        if (request->streams.terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
            die("take the terminal");
        sequence_begin(request, close_all_but(control[1]), grace_seconds);
    }
    close(control[1]);
    *runner = (struct runner){.pid = pid, .control = control[0], .exit_value = -1};
    return 0;
}

/* Reads the runner's messages up to the next stop of a job. Returns that signal, or 0. */
int runner_next_stop(struct runner *runner)
{
    struct message message;
    ssize_t got;

    while ((got = recv(runner->control, &message, sizeof(message), MSG_DONTWAIT)) > 0) {
        if (got == sizeof(message) && message.type == FRAME_STOPPED && !runner->is_waking)
            return message.value;
        runner->is_waking &= got != sizeof(message) || message.type != FRAME_SIGNAL;
        runner->runs_jobs |= got == sizeof(message) && message.type == FRAME_STARTED;
        runner->is_prepared |= got == sizeof(message) && message.type == FRAME_PREPARED;
        if (got == sizeof(message) && message.type == FRAME_EXIT)
            runner->exit_value = message.value & (0xff | EXIT_BY_SIGNAL);
    }
    if (got == 0) {
        close(runner->control);
        runner->control = -1;
    }
    return 0;
}

/* Collects every child that has ended: as the container's init, this process inherits orphans. */
void runner_reap(struct runner *runner)
{
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != runner->pid || runner->is_reaped)
            continue;
        while (runner_next_stop(runner))
            continue;
        runner->is_reaped = true;
        if (runner->exit_value < 0)
            runner->exit_value = exit_value_of(status);
    }
}

/* Kills the run at once, without its post hooks. It ends with dbox's own failure status. */
void runner_abort(struct runner *runner)
{
    runner->exit_value = STATUS_FAILED;
    if (getpid() == 1) {
        kill(-1, SIGKILL);
    } else {
        kill(-runner->pid, SIGKILL);
        session_signal(runner->pid, SIGKILL);
    }
}

/* Kills what is left of the run, and waits until it has gone. */
void runner_clean_up(struct runner *runner)
{
    struct cleanup cleanup = {runner->pid, 0, now_ms(), now_ms() - FILTER_IDLE_MS, false};

    while (runner->pid && leftovers_kill(&cleanup) && !leftovers_wait_is_over(&cleanup)) {
        poll(NULL, 0, leftovers_pause_ms(&cleanup));
        runner_reap(runner);
    }
}

/*
 * The runner passes a signal on to its job. Before that, its own group is the shell that reads the
 * env files; the kernel ignores SIGTSTP for that group, because no parent is in its session.
 */
void runner_signal(struct runner *runner, int number)
{
    bool to_group = signal_asks_to_end(number);

    if (!runner->pid || runner->is_reaped)
        return;
    if (number == SIGCONT || number == SIGTSTP) /* each cancels the other, if that is pending */
        runner->is_waking = number == SIGCONT && runner->runs_jobs;
    if (number == SIGCONT || (number == SIGTSTP && !runner->runs_jobs)) {
        number = number == SIGTSTP ? SIGSTOP : number;
        to_group = true;
    }
    if (!to_group || kill(-runner->pid, number) < 0)
        kill(runner->pid, number);
}

void runner_focus(const struct runner *runner, bool has_focus)
{
    if (runner->pid)
        send(runner->control, &(struct message){FRAME_FOCUS, has_focus}, sizeof(struct message),
             MSG_DONTWAIT);
}
