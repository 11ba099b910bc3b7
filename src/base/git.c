/* Builds the command line for the host's git, and runs it. Every call of git on the host starts
 * here. */
#include "base/base.h"

/*
 * Unless the target is `as_user`, git runs no hook or file monitor, fetches nothing, and ignores
 * the variables that would point it at another repository, as they do when a hook starts dbox.
 */
struct list git_argv(struct git_target target, struct list words)
{
    const char *const places[][2] = {{"GIT_DIR", target.git_dir},
                                     {"GIT_WORK_TREE", target.work_tree},
                                     {"GIT_INDEX_FILE", target.index},
                                     {"GIT_OBJECT_DIRECTORY", target.objects}};
    struct list argv = LIST("git");

    if (!target.as_user) {
        argv = list_split("env -u GIT_DIR -u GIT_WORK_TREE -u GIT_INDEX_FILE -u GIT_COMMON_DIR "
                          "-u GIT_OBJECT_DIRECTORY GIT_ALLOW_PROTOCOL=none "
                          "GIT_NO_REPLACE_OBJECTS=1 GIT_GRAFT_FILE=/dev/null/none GIT_FLUSH=1",
                          " ");
        for (size_t i = 0; i < COUNT(places); i++)
            if (places[i][1])
                list_add(&argv, fmt("%s=%s", places[i][0], places[i][1]));
        list_extend(&argv, list_split("git -c core.fsmonitor= -c core.hooksPath=/dev/null "
                                      "-c core.splitIndex=false -c gc.auto=0 "
                                      "-c maintenance.auto=false -c log.showSignature=false",
                                      " "));
    }
    if (target.dir)
        list_extend(&argv, LIST("-C", target.dir));
    list_extend(&argv, words);
    return argv;
}

/* Waits for git, and kills it if it takes too long. */
static int await_briefly(pid_t pid)
{
    enum { MOST_MS = 20000, PAUSE_NS = 200000 };
    int status = 0;

    for (int64_t begun_ms = clock_ms(); waitpid(pid, &status, WNOHANG) == 0;
         nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL))
        if (clock_ms() - begun_ms > MOST_MS)
            kill(pid, SIGKILL);
    return process_status(status);
}

/*
 * Runs git on `input`, which it closes, and returns the exit status or fails with errno. `may_hang`
 * is for a git that reads what a tool wrote, where a FIFO would block it. Since that one is sure to
 * end, Ctrl-C does not reach it, and so cannot cut a check short.
 */
int git_run(struct list argv, FILE *input, bool may_hang, struct buf *output, struct buf *errors)
{
    FILE *files[] = {input, tmpfile(), tmpfile()};
    int status = -1;
    pid_t pid;

    if (files[0] && files[1] && files[2] && fflush(input) == 0 &&
        lseek(fileno(input), 0, SEEK_SET) == 0 &&
        (may_hang ? process_start_apart : process_start)(
            argv, (int[]){fileno(files[0]), fileno(files[1]), fileno(files[2])}, &pid) == 0) {
        status = may_hang ? await_briefly(pid) : process_await(pid);
        *output = read_all(fileno(files[1]));
        *errors = read_all(fileno(files[2]));
    }
    int saved = errno;
    for (size_t i = 0; i < COUNT(files); i++)
        if (files[i])
            fclose(files[i]);
    errno = saved;
    return status;
}

/* Asks git about files that a tool could write. Returns its output, or nothing if it fails. */
struct buf git_query(struct git_target target, struct list words, const char *input)
{
    struct buf output = {0}, errors;
    FILE *file = tmpfile();

    if (file)
        fputs(input, file);
    return git_run(git_argv(target, words), file, true, &output, &errors) == 0 ? output
                                                                               : (struct buf){0};
}
