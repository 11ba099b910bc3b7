/* Messages, memory and signals. Little is ever freed: a process runs one command. */
#include "inside/inside.h"

#include <sys/signalfd.h>

const char *own_path;

void say(const char *format, ...)
{
    char line[4096];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    fprintf(stderr, "dbox: %s\n", line);
}

void die(const char *what)
{
    say("error: cannot %s: %s", what, strerror(errno));
    _exit(STATUS_FAILED);
}

void *allocate(size_t size)
{
    return memset(arena_resize(NULL, size), 0, size);
}

void *arena_resize(void *memory, size_t size)
{
    memory = realloc(memory, size);
    if (!memory)
        die("allocate memory");
    return memory;
}

char *text(const char *format, ...)
{
    va_list args;
    char *result;

    va_start(args, format);
    if (vasprintf(&result, format, args) < 0)
        die("allocate memory");
    va_end(args);
    return result;
}

/* The host stages the scripts beside the program, so the two are always of one release. */
char *own_script(const char *name)
{
    return text("%.*s/%s", (int)(strrchr(own_path, '/') - own_path), own_path, name);
}

/* Returns a file's bytes with a zero after them, or NULL. Files in /proc do not tell their size. */
char *read_whole(const char *path, size_t *len)
{
    FILE *file = fopen(path, "re");
    char *bytes, chunk[4096];

    if (!file)
        return NULL;
    FILE *copy = open_memstream(&bytes, len);
    if (!copy)
        die("allocate memory");
    for (size_t got; (got = fread(chunk, 1, sizeof(chunk), file)) > 0;)
        fwrite(chunk, 1, got, copy);
    fclose(file);
    fclose(copy);
    return bytes;
}

void make_parents(const char *path)
{
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));)
        mkdir(text("%.*s", (int)(slash - path), path), 0777);
}

/* Blocks every signal, and returns a descriptor to read them from. */
int signals_open(void)
{
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, children would leave no status */
    int fd = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    if (fd < 0)
        die("wait for signals");
    return fd;
}

/* The next pending signal, or 0. */
int signals_next(int fd)
{
    struct signalfd_siginfo info;

    return read(fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

/* Resets all signals before an exec. A runtime or an env file may have left some ignored. */
void signals_unblock(void)
{
    sigset_t none;

    /* A write to a closed pipe, such as a warning's, may have left this one pending. */
    signal(SIGPIPE, SIG_IGN);
    for (int number = 1; number <= SIGSYS; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int exit_value_of(int wait_status)
{
    return WIFSIGNALED(wait_status) ? EXIT_VALUE_OF_SIGNAL(WTERMSIG(wait_status))
                                    : WEXITSTATUS(wait_status);
}
