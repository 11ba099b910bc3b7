/*
 * An engine at the other end of the user's ssh. dbox logs in once. A fork then listens on a socket
 * here, and gives each connection a session of that login, until dbox and its forks have ended.
 */
#include "engine/engine.h"
#include "term/term.h"

struct login {
    const char *dir, *host;
    struct list options;
    struct list destination; /* the user and the port as options, and the host */
    bool is_own; /* false when reusing a connection that the user's ssh config keeps open */
};

static int parse(const char *name, struct login *login, struct err *err)
{
    char *host = fmt("%s", name + strlen("ssh://")), *user = NULL;

    if (strrchr(host, '@')) {
        user = text_copy(host, (size_t)(strrchr(host, '@') - host));
        host += strlen(user) + 1;
    }
    char *port = strchr(host + (*host == '[' ? strcspn(host, "]") : 0), ':');
    if (port)
        *port++ = '\0';
    if (*host == '[' && ends_with(host, "]"))
        host = text_copy(host + 1, strlen(host) - 2);
    /* ssh puts the names into a ProxyCommand, which a shell reads. */
    if (!text_is_made_of(host, "_-.:") || *host == '-' ||
        (user && (!text_is_made_of(user, "_-.@") || *user == '-')) ||
        (port && (!*port || port[strspn(port, "0123456789")]))) {
        err_set(err, "cannot use the engine at %s", name);
        return with_hint(err, "write ssh://[USER@]HOST[:PORT]; all else goes in ~/.ssh/config");
    }
    *login = (struct login){.host = host,
                            .options = LIST("-T", "-a", "-x", "-oClearAllForwardings=yes",
                                            "-oRemoteCommand=none", "-oConnectTimeout=20",
                                            "-oServerAliveInterval=10", "-oServerAliveCountMax=3")};
    if (user)
        list_extend(&login->destination, LIST("-l", user));
    if (port)
        list_extend(&login->destination, LIST("-p", port));
    list_extend(&login->options, login->destination);
    list_add(&login->destination, host);
    return 0;
}

static struct list ssh_argv(const struct login *login, struct list options, const char *command)
{
    struct list argv = LIST("ssh");

    list_extend(&argv, login->options);
    list_extend(&argv, options);
    if (login->is_own)
        list_extend(&argv, LIST("-S", path_join(login->dir, "login")));
    list_extend(&argv, LIST("--", login->host, command));
    return argv;
}

static int open_errors(const char *dir)
{
    return open(path_join(dir, "errors"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

static const char *last_error(const char *dir)
{
    struct list lines = list_split(file_peek(path_join(dir, "errors")), "\r\n");

    return lines.len ? text_printable(lines.at[lines.len - 1]) : NULL;
}

/* Opens an ssh master connection, unless one exists. ssh prompts on the terminal by itself. */
static int log_in(struct login *login, struct err *err)
{
    int errors;
    pid_t pid;

    if (process_query(ssh_argv(login, LIST("-O", "check"), NULL), &(struct buf){0}, err) == 0)
        return 0;
    login->is_own = true;
    int status = process_start(ssh_argv(login, LIST("-M", "-N", "-f", "-oControlPersist=60"), NULL),
                               (int[]){-1, -1, errors = open_errors(login->dir)}, &pid) < 0
                     ? fail_errno(err, "cannot run ssh")
                     : process_await(pid);
    close(errors);
    if (status <= 0)
        return status;
    const char *reason = last_error(login->dir);
    err_set(err, "cannot log in to %s: %s", login->host, reason ? reason : "ssh failed");
    err->kind = ERR_ENGINE_LOST;
    return with_hint(err, "dbox uses your own ssh and its config; try: ssh %s",
                     list_join(login->destination, " "));
}

/* Gives a connection to a new ssh session. If the master is gone, ssh logs in without prompts. */
static void pass_on(const struct login *login, int connection)
{
    uint64_t mark = arena_mark();
    int errors = open_errors(login->dir);
    pid_t pid;

    fcntl(connection, F_SETFD, FD_CLOEXEC);
    process_start(
        ssh_argv(login, LIST("-oBatchMode=yes", "-oControlMaster=no"), "docker system dial-stdio"),
        (int[]){connection, connection, errors}, &pid);
    close(errors);
    close(connection);
    arena_release(mark);
}

/* Accepts connections until `lifeline`, which dbox and its forks hold open, is closed. */
static _Noreturn void serve(const struct login *login, int listener, int lifeline)
{
    struct pollfd fds[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                           {.fd = listener, .events = POLLIN}};

    signals_default();
    process_detach();
    dup2(lifeline, STDIN_FILENO);
    close_all_but(listener);
    signal(SIGCHLD, SIG_IGN);
    while (poll(fds, COUNT(fds), -1) < 0 || !fds[0].revents)
        for (int connection; (connection = accept(listener, NULL, NULL)) >= 0;)
            pass_on(login, connection);
    if (login->is_own)
        process_query(ssh_argv(login, LIST("-O", "stop"), NULL), &(struct buf){0},
                      &(struct err){0});
    tree_remove(login->dir);
    _exit(0);
}

/* Logs in and sets endpoint->socket. It is in /tmp, as macOS's TMPDIR is too long for a socket. */
int ssh_open(struct endpoint *endpoint, struct err *err)
{
    struct login login;
    int listener = -1, lifeline[2];

    if (parse(endpoint->name, &login, err) < 0)
        return -1;
    if (!(login.dir = mkdtemp(fmt("/tmp/dbox-ssh.XXXXXX"))))
        return fail_errno(err, "cannot create a folder in /tmp");
    endpoint->socket = path_join(login.dir, "engine");
    endpoint->url = "http://localhost";
    pid_t pid = log_in(&login, err);
    if (pid == 0 && ((listener = local_listen(endpoint->socket)) < 0 ||
                     pipe_private(lifeline) < 0 || (pid = fork()) < 0))
        pid = fail_errno(err, "cannot listen on %s", endpoint->socket);
    if (pid < 0) {
        tree_remove(login.dir);
        return -1;
    }
    if (pid == 0)
        serve(&login, listener, lifeline[0]);
    close(listener);
    close(lifeline[0]);
    return 0;
}

/* Explains why the engine does not answer although the login works. */
int ssh_explain(const struct endpoint *endpoint, struct err *err)
{
    const char *reason = last_error(path_parent(endpoint->socket));

    if (reason)
        err->message = fmt("the engine at %s cannot be reached: %s", endpoint->name, reason);
    return with_hint(err, "`docker version` must work there for the user that ssh logs in as, "
                          "whose shell must print nothing of its own");
}
