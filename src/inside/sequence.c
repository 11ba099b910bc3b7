/* What the runner does, in order: the network, variables, pre hooks, the command, post hooks. */
#include "inside/inside.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { WRAPPER_WORDS = 3 };

static _Noreturn void finish(const struct jobs *jobs, int ending)
{
    send(jobs->notes, &(struct note){FRAME_EXIT, ending}, sizeof(struct note), 0);
    _exit(ENDING_STATUS(ending));
}

/* A hook may ask on a terminal, but piped input is the tool's. */
static int run_hook(struct jobs *jobs, const char *path, unsigned flags)
{
    return jobs_run(jobs, (char *[]){(char *)path, NULL},
                    flags | (jobs->terminal < 0 ? JOB_NO_INPUT : 0));
}

static const char *name_of(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* A hook that fails ends the run at once. One that is interrupted still leads to the post hooks. */
static void run_pre_hooks(struct jobs *jobs, const struct errand *errand)
{
    FOR_EACH_ITEM (item, errand) {
        if (*item != ITEM_PRE_HOOK || jobs_must_end(jobs))
            continue;
        int status = ENDING_STATUS(run_hook(jobs, item + 1, 0));
        if (status == STATUS_SIGNAL + SIGINT)
            jobs->ending_signal = SIGINT;
        if (status != 0 && !jobs_must_end(jobs)) {
            say("error: the hook %s failed with status %d", name_of(item + 1), status);
            finish(jobs, status);
        }
    }
}

/* They ignore SIGPIPE, so that a reader who has left cannot cut a cleanup short. */
static void run_post_hooks(struct jobs *jobs, const struct errand *errand, int ending)
{
    setenv("DBOX_EXIT_CODE", text("%d", ENDING_STATUS(ending)), 1);
    FOR_EACH_ITEM (item, errand) {
        if (*item != ITEM_POST_HOOK)
            continue;
        jobs_must_end(jobs); /* a signal that came before the hook is not for it */
        int status = ENDING_STATUS(run_hook(jobs, item + 1, JOB_IGNORES_PIPE));
        if (status != 0)
            say("warning: the hook %s failed with status %d", name_of(item + 1), status);
    }
}

/* For `d -s`. The start-up file gives the shell the aliases of the env files. */
static char **shell_command(const struct errand *errand)
{
    char **argv = errand_list(errand, ITEM_ARGUMENT, WRAPPER_WORDS);
    const char *shell = shell_find();
    char *startup = own_script("shellrc");
    bool is_bash = strcmp(name_of(shell), "bash") == 0;

    setenv(is_bash ? "BASH_ENV" : "ENV", startup, 1);
    argv[0] = (char *)shell;
    argv[1] = "--rcfile";
    argv[2] = is_bash ? startup : argv[0];
    return is_bash ? argv : argv + 2;
}

static char **tool_command(const struct errand *errand)
{
    char **argv = errand_list(errand, ITEM_ARGUMENT, WRAPPER_WORDS);

    if (!errand_find(errand, ITEM_TMUX) || !program_find(argv[WRAPPER_WORDS]))
        return argv + WRAPPER_WORDS;
    if (!program_find("tmux")) {
        say("warning: this image has no tmux; running without it");
        return argv + WRAPPER_WORDS;
    }
    argv[0] = (char *)shell_find();
    argv[1] = own_script("tmux");
    argv[2] = (char *)own_path;
    return argv;
}

/* How often the kernel has killed a process of this container for lack of memory. */
static long oom_kills(void)
{
    static const char *const paths[] = {"/sys/fs/cgroup/memory.events",
                                        "/sys/fs/cgroup/memory/memory.oom_control"};
    static const char field[] = "\noom_kill ";

    for (size_t i = 0; i < COUNT(paths); i++) {
        const char *events = read_whole(paths[i], &(size_t){0});
        if (events && strstr(events, field))
            return strtol(strstr(events, field) + strlen(field), NULL, 10);
    }
    return 0;
}

static int run_command(struct jobs *jobs, const struct errand *errand, int grace_seconds)
{
    bool is_shell = errand_find(errand, ITEM_SHELL);
    long earlier_kills = oom_kills();

    if (jobs_must_end(jobs))
        return ENDING_OF_SIGNAL(jobs->ending_signal);
    int ending = jobs_run(jobs, (is_shell ? shell_command : tool_command)(errand), 0);
    int number = ENDING_STATUS(ending) - STATUS_SIGNAL;

    if (is_shell) {
        unsetenv("BASH_ENV"); /* or the post hooks would read the start-up file */
        unsetenv("ENV");
    }
    /* A wrapper script dies at once; what it started may still be saving its work. */
    if ((number == SIGHUP || number == SIGTERM) && jobs_must_end(jobs))
        jobs_await_others(jobs, grace_seconds);
    if (number == SIGKILL && oom_kills() > earlier_kills)
        say("error: killed: out of memory; raise the 'memory' setting");
    return ending;
}

static _Noreturn void run_all(struct jobs *jobs, const struct errand *errand, int grace_seconds)
{
    send(jobs->notes, &(struct note){FRAME_STARTED, 0}, sizeof(struct note), 0);
    if (errand_find(errand, ITEM_OFFER_VARIABLES))
        jobs->joiners = local_listen(errand_find(errand, ITEM_OFFER_VARIABLES));
    run_pre_hooks(jobs, errand);
    if (!jobs_must_end(jobs))
        send(jobs->notes, &(struct note){FRAME_PREPARED, 0}, sizeof(struct note), 0);
    int ending = run_command(jobs, errand, grace_seconds);
    run_post_hooks(jobs, errand, ending);
    finish(jobs, ending);
}

/* The runner's life, from the moment that it has its session and its streams. */
void sequence_begin(const struct errand *errand, int notes, int grace_seconds)
{
    const char *forward = errand_find(errand, ITEM_FORWARD);
    struct jobs jobs;

    jobs_open(&jobs, notes, errand);
    if (errand_find(errand, ITEM_LIST_MOUNTS)) {
        guards_print_mounts();
        finish(&jobs, 0);
    }
    if (forward && jobs_run(&jobs, (char *[]){(char *)own_path, "forward", (char *)forward, NULL},
                            JOB_NO_INPUT))
        finish(&jobs, jobs_must_end(&jobs) ? ENDING_OF_SIGNAL(jobs.ending_signal) : STATUS_FAILED);
    if (jobs_must_end(&jobs))
        finish(&jobs, ENDING_OF_SIGNAL(jobs.ending_signal));
    set_up(errand);
    if (errand_find(errand, ITEM_TAKE_VARIABLES))
        environment_take(errand_find(errand, ITEM_TAKE_VARIABLES));
    if (environment_needs_shell(errand))
        environment_through_shell(errand, notes, grace_seconds, jobs.has_focus);
    environment_finish(errand, false);
    run_all(&jobs, errand, grace_seconds);
}

/* Goes on after exec.sh. `state` is from environment_through_shell, with any signal that came. */
void sequence_resume(char *state)
{
    int errand_fd = (int)strtol(state, &state, 10), notes = (int)strtol(state, &state, 10);
    int grace_seconds = (int)strtol(state, &state, 10);
    struct errand errand = {0};
    struct jobs jobs;
    char chunk[16384];

    for (ssize_t got; (got = pread(errand_fd, chunk, sizeof(chunk), (off_t)errand.len)) > 0;)
        errand_append(&errand, chunk, (size_t)got);
    if (errand_check(&errand) || close(errand_fd) < 0 || fcntl(notes, F_SETFD, FD_CLOEXEC) < 0)
        die("go on after the env files, which closed a descriptor of dbox's");
    jobs_open(&jobs, notes, &errand);
    jobs.has_focus = strtol(state, &state, 10) != 0;
    jobs.ending_signal = (int)strtol(state, NULL, 10);
    environment_finish(&errand, true);
    run_all(&jobs, &errand, grace_seconds);
}
