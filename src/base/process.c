/* Programs on the host, started from an argv and never through a shell. */
#include "base/base.h"

#include <spawn.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
extern char **environ;
#endif

enum { INTERRUPT_POLL_MS = 100 };

struct child {
    struct list argv;
    pid_t pid;
    int output;
};

static struct child ahead;                              /* by process_query_ahead */
static volatile pid_t opened;                           /* by process_open */
static volatile sig_atomic_t is_awaiting, interruption; /* see process_interrupt */

/* A pipe that no child inherits by accident. */
int pipe_private(int fds[2])
{
    if (pipe(fds) < 0)
        return -1;
    fcntl(fds[0], F_SETFD, FD_CLOEXEC);
    fcntl(fds[1], F_SETFD, FD_CLOEXEC);
    return 0;
}

/* Closes all but the standard streams and `kept`, so that a fork holds no port, lock or link. */
void close_all_but(int kept)
{
    FOR_EACH_TEXT (name, dir_names("/dev/fd")) {
        int fd = (int)strtol(name, NULL, 10);

        if (fd > STDERR_FILENO && fd != kept)
            close(fd);
    }
}

/*
 * streams[n] becomes the child's descriptor n; -1 stands for /dev/null. With an `environment` of
 * its own, the child also gets a process group of its own.
 */
static int spawn(struct list argv, const int streams[3], const char **environment, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t restored;

    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < 3; fd++) {
        if (streams[fd] < 0)
            posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
        else if (streams[fd] != fd)
            posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
    }
    sigemptyset(&restored);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &restored); /* dbox blocks SIGTSTP during a run */
    sigaddset(&restored, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
                                              (environment ? POSIX_SPAWN_SETPGROUP : 0));
    errno = posix_spawnp(pid, argv.at[0], &actions, &attributes, (char *const *)argv.at,
                         environment ? (char *const *)environment : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return errno ? -1 : 0;
}

/* Starts a program that the caller waits for. Fails with errno. */
int process_start(struct list argv, const int streams[3], pid_t *pid)
{
    return spawn(argv, streams, NULL, pid);
}

/* The same in a process group of its own, where Ctrl-C does not reach it. */
int process_start_apart(struct list argv, const int streams[3], pid_t *pid)
{
    return spawn(argv, streams, (const char **)environ, pid);
}

/* Turns a wait status into an exit status, as a shell does. */
int process_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXIT_SIGNAL + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

/*
 * Signal handlers call this. Returns whether dbox is waiting for a program. If so, run() ends that
 * program and its children, and then raises the signal again.
 */
bool process_interrupt(int number)
{
    if (is_awaiting)
        interruption = number;
    return is_awaiting;
}

static void collect(int fd, struct buf *output)
{
    char chunk[4096];

    while (output->len <= FILE_SIZE_LIMIT && !interruption) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, INTERRUPT_POLL_MS) <= 0)
            continue;
        ssize_t got = read(fd, chunk, sizeof(chunk));
        if (got <= 0)
            return;
        buf_add(output, chunk, (size_t)got);
    }
}

/* Returns its exit status. */
int process_await(pid_t pid)
{
    int status = 0;

    while (interruption || waitpid(pid, &status, 0) < 0) {
        if (interruption) {
            process_end_family(pid, interruption);
            return EXIT_SIGNAL + interruption;
        }
        if (errno != EINTR)
            break;
    }
    return process_status(status);
}

static int start(struct child *child, struct list argv, int in, bool keeps_output, int errors)
{
    int out[2];

    if (pipe_private(out) < 0)
        return -1;
    *child = (struct child){.argv = argv, .output = out[0]};
    int result =
        spawn(argv, (int[]){in, keeps_output ? out[1] : STDERR_FILENO, errors}, NULL, &child->pid);
    int saved = errno;
    close(out[1]);
    if (result < 0)
        close(out[0]);
    errno = saved;
    return result;
}

/* Starts a query early, so that it runs beside dbox's own work. process_query collects it. */
void process_query_ahead(struct list argv)
{
    if (start(&ahead, argv, -1, true, -1) < 0)
        ahead.pid = 0;
}

static int run(struct list argv, int in, struct buf *output, int errors, struct err *err)
{
    bool is_ahead = ahead.pid && streq(digest_of(argv), digest_of(ahead.argv));
    struct child child = ahead;
    int status;

    is_awaiting = 1;
    if (is_ahead)
        ahead.pid = 0;
    if (is_ahead || start(&child, argv, in, output, errors) == 0) {
        if (output)
            collect(child.output, output);
        close(child.output);
        status = process_await(child.pid);
    } else {
        status = fail_errno(err, "cannot run %s", argv.at[0]);
    }
    is_awaiting = 0;

    int number = interruption;
    interruption = 0;
    if (number)
        raise(number);
    return status;
}

/*
 * Returns the program's exit status. Piped input and stdout belong to the tool, so the program
 * reads the short `input` or a terminal, and writes to `output` or stderr.
 */
int process_run(struct list argv, const char *input, struct buf *output, struct err *err)
{
    int in[2];

    if (!input)
        return run(argv, isatty(STDIN_FILENO) ? STDIN_FILENO : -1, output, STDERR_FILENO, err);
    if (strlen(input) > _POSIX_PIPE_BUF || pipe_private(in) < 0)
        return fail(err, "cannot hand %s its input", argv.at[0]);
    write_all(in[1], input, strlen(input));
    close(in[1]);
    int status = run(argv, in[0], output, STDERR_FILENO, err);
    close(in[0]);
    return status;
}

/* Like process_run, for a program that the user should neither see nor answer. */
int process_query(struct list argv, struct buf *output, struct err *err)
{
    return run(argv, -1, output, -1, err);
}

/*
 * Starts a program that may run long, one at a time, with more NAME=VALUE variables. Returns a
 * descriptor of all that it prints, for process_close.
 */
int process_open(struct list argv, struct list variables, struct err *err)
{
    struct list environment = {0};
    int out[2];
    pid_t pid;

    /* Drop inherited duplicates: given two, some programs use the first and some the last. */
    for (char **inherited = environ; *inherited; inherited++)
        if (!list_lookup(variables, text_before(*inherited, "=")))
            list_add(&environment, *inherited);
    list_extend(&environment, variables);
    if (pipe_private(out) < 0)
        return fail_errno(err, "cannot run %s", argv.at[0]);
    int started = spawn(argv, (int[]){-1, out[1], out[1]}, environment.at, &pid);
    if (started < 0) {
        err_set_errno(err, "cannot run %s", argv.at[0]);
        close(out[0]);
    }
    close(out[1]);
    opened = started < 0 ? 0 : pid;
    return started < 0 ? -1 : out[0];
}

/* Kills the open program and all that it started. Safe in a signal handler. */
void process_kill_opened(void)
{
    if (opened)
        kill(-opened, SIGKILL);
}

/* Returns the open program's exit status. */
int process_close(int output, bool kill_it)
{
    pid_t pid = opened;

    if (kill_it)
        process_kill_opened();
    opened = 0;
    close(output);
    return process_await(pid);
}

const char *process_executable(void)
{
#ifdef __APPLE__
    char path[PATH_MAX] = "";
    uint32_t size = sizeof(path);

    _NSGetExecutablePath(path, &size);
    return path_real(fmt("%s", path));
#else
    return path_real("/proc/self/exe");
#endif
}
