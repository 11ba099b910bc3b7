/*
 * Sets the runner's variables. Env files are shell, and may also change the directory, the umask
 * or a limit; so for them the runner becomes exec.sh, which then becomes the runner again.
 */
#include "inside/inside.h"

/* An env file may redirect any descriptor below 10, and shells keep their own from there on. */
enum { FIRST_SAFE_FD = 20 };

/* Some images set up their toolchain through BASH_ENV, which only bash reads. */
bool environment_needs_shell(const struct exec_request *request)
{
    FOR_EACH_ITEM (step, request->setup.variables)
        if (step->kind == STEP_ENV_FILE)
            return true;
    return getenv("BASH_ENV");
}

/* Returns a copy of `fd` that survives an exec, with a number that no env file will touch. */
static int inheritable(int fd)
{
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD, FIRST_SAFE_FD);

    if (copy < 0)
        die("keep a descriptor for after the env files");
    return copy;
}

static int request_as_file(const struct exec_request *request)
{
    struct buf bytes = exec_request_bytes(request);
    int fd = inheritable(memfd_create("request", MFD_CLOEXEC));

    if (write(fd, bytes.data, bytes.len) != (ssize_t)bytes.len)
        die("keep the exec request for after the env files");
    return fd;
}

/*
 * Passes a step to exec.sh. Its text goes in a numbered variable, and only its letter on the
 * command line, which any user of the host can read.
 */
static void pass_step(struct buf *letters, char letter, const char *step_text)
{
    setenv(text("dbox_%zu", letters->len), step_text, 1);
    buf_add(letters, &letter, 1);
}

/* Replaces this process with exec.sh, which ends by running `dbox-inside resume STATE`. */
void environment_through_shell(const struct exec_request *request, int control, int grace_seconds,
                               bool has_focus)
{
    const char *shell = shell_find();
    struct buf letters = {0};

    FOR_EACH_ITEM (step, request->setup.variables)
        if (step->kind != STEP_DEFAULT)
            pass_step(&letters, (char)step->kind, step->text);
    if (request->is_shell)
        pass_step(&letters, 'i', ""); /* keeps the aliases */
    const char *script = own_script("entrypoint");
    const char *state = text("%d %d %d %d", request_as_file(request), inheritable(control),
                             grace_seconds, has_focus);
    signals_unblock();
    execl(shell, shell, script, letters.len ? letters.data : "", own_path, state, (char *)NULL);
    die("start a shell for the env files");
}

static bool is_known_terminal(const char *name)
{
    const char *home = getenv("HOME");

    FOR_EACH_TEXT (root, LIST(text("%s/.terminfo", home ? home : ""), "/etc/terminfo",
                              "/lib/terminfo", "/usr/share/terminfo"))
        if (access(text("%s/%c/%s", root, name[0], name), F_OK) == 0)
            return true;
    return false;
}

/* The host's terminal may be newer than the image's terminfo. */
static void choose_terminal(void)
{
    const char *names[] = {getenv("TERM"), "xterm-256color", "xterm"};

    for (size_t i = 0; names[0] && *names[0] && i < COUNT(names); i++) {
        if (is_known_terminal(names[i])) {
            setenv("TERM", names[i], 1);
            return;
        }
    }
}

/* Sends the variables to a command that joins the run. A socket keeps secrets out of files. */
void environment_tell(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

    if (fd < 0)
        return;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 2}, sizeof(struct timeval));
    for (char **variable = environ; *variable; variable++)
        if (send(fd, *variable, strlen(*variable) + 1, MSG_NOSIGNAL) < 0)
            break;
    close(fd);
}

/* Replaces the variables with those that another run's environment_tell sends. */
void environment_take(const char *socket_path)
{
    int fd = local_connect(socket_path);
    FILE *from = fd < 0 || fcntl(fd, F_SETFL, 0) < 0 ? NULL : fdopen(fd, "r");
    size_t size = 0;

    if (!from)
        die("get the variables of a run that is starting or ending");
    clearenv();
    for (char *variable = NULL; getdelim(&variable, &size, '\0', from) > 0; variable = NULL)
        putenv(variable);
    fclose(from);
    unsetenv("BASH_ENV"); /* it has had its effect */
}

/* Applies the variables that no shell has applied, or that it could not. */
void environment_finish(const struct exec_request *request, bool came_through_shell)
{
    /* Names to which bash gives values of its own, or refuses any. */
    struct list shells_own = LIST("UID", "EUID", "GROUPS", "PPID", "BASHPID", "RANDOM", "SRANDOM",
                                  "SECONDS", "LINENO", "OPTIND");

    FOR_EACH_ITEM (step, request->setup.variables) {
        if (step->kind != STEP_SET && step->kind != STEP_UNSET)
            continue;
        char *value = text("%s", step->text), *name = strsep(&value, "=");
        if (came_through_shell && !list_has(shells_own, name))
            continue;
        if (step->kind == STEP_SET)
            setenv(name, value, 1);
        else
            unsetenv(name);
    }
    choose_terminal();
    java_configure(request);
    /* A login shell sets PATH anew, and the user layer's profile script then puts this back. */
    const char *path = getenv("PATH");
    if (path)
        setenv("DBOX_PATH", path, 1);
}
