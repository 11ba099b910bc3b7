/* What the runner does, in order: the network, variables, pre hooks, the command, post hooks. */
#include "inside/inside.h"

static _Noreturn void finish(const struct jobs *jobs, int exit_value)
{
    send(jobs->control, &(struct message){FRAME_EXIT, exit_value}, sizeof(struct message), 0);
    _exit(STATUS_OF(exit_value));
}

/* A hook may ask on a terminal, but piped input is the tool's. */
static int run_hook(struct jobs *jobs, const char *path, unsigned flags)
{
    return jobs_run(jobs, (char *[]){(char *)path, NULL},
                    flags | (jobs->terminal < 0 ? JOB_NO_INPUT : 0));
}

/* A hook that fails ends the run at once. One that is interrupted still leads to the post hooks. */
static void run_pre_hooks(struct jobs *jobs, struct list hooks)
{
    FOR_EACH_TEXT (hook, hooks) {
        if (jobs_must_end(jobs))
            return;
        int status = STATUS_OF(run_hook(jobs, hook, 0));
        if (status == STATUS_SIGNAL + SIGINT)
            jobs->ending_signal = SIGINT;
        if (status != 0 && !jobs_must_end(jobs)) {
            say("error: the hook %s failed with status %d", path_name(hook), status);
            finish(jobs, status);
        }
    }
}

/* Post hooks ignore SIGPIPE, so that a reader who has left cannot cut a cleanup short. */
static void run_post_hooks(struct jobs *jobs, struct list hooks, int exit_value)
{
    setenv("DBOX_EXIT_CODE", text("%d", STATUS_OF(exit_value)), 1);
    FOR_EACH_TEXT (hook, hooks) {
        jobs_must_end(jobs); /* a signal that came before the hook is not for it */
        int status = STATUS_OF(run_hook(jobs, hook, JOB_IGNORES_PIPE));
        if (status != 0)
            say("warning: the hook %s failed with status %d", path_name(hook), status);
    }
}

/* The request's arguments, after the words that start a shell or tmux if it asks for one. */
static char **command_of(const struct exec_request *request)
{
    struct list words = {0};

    if (request->is_shell) {
        /* The shell of `d -s` reads a start-up file, which has the env files' aliases. */
        const char *shell = shell_find(), *startup = own_script("shellrc");
        bool is_bash = streq(path_name(shell), "bash");

        setenv(is_bash ? "BASH_ENV" : "ENV", startup, 1);
        words = is_bash ? LIST(shell, "--rcfile", startup) : LIST(shell);
    } else if (request->under_tmux && program_find(request->argv.at[0])) {
        if (program_find("tmux"))
            words = LIST(shell_find(), own_script("tmux"), own_path);
        else
            say("warning: this image has no tmux; running without it");
    }
    list_extend(&words, request->argv);
    return (char **)words.at;
}

/* How often the kernel has killed a process of this container for lack of memory. */
static long oom_kills(void)
{
    static const char field[] = "\noom_kill ";

    FOR_EACH_TEXT (
        path, LIST("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")) {
        const char *events = read_whole(path, &(size_t){0});
        if (events && strstr(events, field))
            return strtol(strstr(events, field) + strlen(field), NULL, 10);
    }
    return 0;
}

static int run_command(struct jobs *jobs, const struct exec_request *request, int grace_seconds)
{
    long earlier_kills = oom_kills();

    if (jobs_must_end(jobs))
        return EXIT_VALUE_OF_SIGNAL(jobs->ending_signal);
    int exit_value = jobs_run(jobs, command_of(request), 0);
    int number = STATUS_OF(exit_value) - STATUS_SIGNAL;

    jobs->owes_stop = false; /* a tool may have ignored Ctrl-Z long ago */
    if (request->is_shell) {
        unsetenv("BASH_ENV"); /* or the post hooks would read the start-up file */
        unsetenv("ENV");
    }
    /* A wrapper script dies at once; what it started may still be saving its work. */
    if ((number == SIGHUP || number == SIGTERM) && jobs_must_end(jobs))
        jobs_await_others(jobs, grace_seconds);
    if (number == SIGKILL && oom_kills() > earlier_kills)
        say("error: killed: out of memory; raise the 'memory' setting");
    return exit_value;
}

static _Noreturn void run_all(struct jobs *jobs, const struct exec_request *request,
                              int grace_seconds)
{
    send(jobs->control, &(struct message){FRAME_STARTED, 0}, sizeof(struct message), 0);
    if (request->offer_variables)
        jobs->variables_socket = local_listen(request->offer_variables);
    run_pre_hooks(jobs, request->pre_hooks);
    if (!jobs_must_end(jobs))
        send(jobs->control, &(struct message){FRAME_PREPARED, 0}, sizeof(struct message), 0);
    int exit_value = run_command(jobs, request, grace_seconds);
    run_post_hooks(jobs, request->post_hooks, exit_value);
    finish(jobs, exit_value);
}

/* The runner's main function. It already has its own session and the tool's streams. */
void sequence_begin(struct exec_request *request, int control, int grace_seconds)
{
    char *forward[] = {(char *)own_path, "forward", (char *)request->forward, NULL};
    struct jobs jobs;

    jobs_open(&jobs, control, request);
    if (request->lists_mounts) {
        guards_print_mounts();
        finish(&jobs, 0);
    }
    if (request->forward && jobs_run(&jobs, forward, JOB_NO_INPUT))
        finish(&jobs,
               jobs_must_end(&jobs) ? EXIT_VALUE_OF_SIGNAL(jobs.ending_signal) : STATUS_FAILED);
    if (jobs_must_end(&jobs))
        finish(&jobs, EXIT_VALUE_OF_SIGNAL(jobs.ending_signal));
    set_up(&request->setup);
    if (request->take_variables)
        environment_take(request->take_variables);
    if (environment_needs_shell(request))
        environment_through_shell(request, control, grace_seconds, jobs.has_focus);
    environment_finish(request, false);
    run_all(&jobs, request, grace_seconds);
}

/* Goes on after exec.sh. `state` is from environment_through_shell, with any signal that came. */
void sequence_resume(char *state)
{
    int request_fd = (int)strtol(state, &state, 10), control = (int)strtol(state, &state, 10);
    int grace_seconds = (int)strtol(state, &state, 10);
    struct exec_request request;
    struct jobs jobs;

    if (exec_request_parse(&request, read_all(request_fd)) || close(request_fd) < 0 ||
        fcntl(control, F_SETFD, FD_CLOEXEC) < 0)
        die("go on after the env files, which closed a descriptor of dbox's");
    jobs_open(&jobs, control, &request);
    jobs.has_focus = strtol(state, &state, 10) != 0;
    jobs.ending_signal = (int)strtol(state, NULL, 10);
    environment_finish(&request, true);
    run_all(&jobs, &request, grace_seconds);
}
