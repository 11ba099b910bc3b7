/* Finds a run's processes in /proc, to signal them, wait for them and end them. */
#include "inside/inside.h"

enum {
    BUSY_MS = 100,     /* for a process that has just been forked to show what it is */
    FILTER_MS = 30000, /* for a filter that keeps computing or printing */
    DYING_MS = 5000,   /* for killed processes to go */
    GROUP_LIMIT = 4096,
};

struct process {
    pid_t pid, parent, group, session;
    char state;
    long threads;
};

/* Fails if it is gone. Its name may hold any byte, so the fields are counted from the last ")". */
static bool read_process(pid_t pid, struct process *process)
{
    char line[1024];
    long numbers[17];

    snprintf(line, sizeof(line), "/proc/%d/stat", pid);
    int fd = open(line, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t len = read(fd, line, sizeof(line) - 1);
    close(fd);
    line[len > 0 ? len : 0] = '\0';

    char *field = strrchr(line, ')');
    if (!field || strlen(field) < strlen(") S "))
        return false;
    char state = field[2];
    field += strlen(") S");
    for (size_t i = 0; i < COUNT(numbers); i++)
        numbers[i] = strtol(field, &field, 10);
    *process = (struct process){pid,   (pid_t)numbers[0], (pid_t)numbers[1], (pid_t)numbers[2],
                                state, numbers[16]};
    return state != 'Z' || process->threads > 1;
}

/* The next live process of the session, or of any if that is 0, other than the caller. */
static bool next_process(DIR *proc, pid_t session, struct process *process)
{
    for (struct dirent *entry; (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid > 0 && pid != getpid() && read_process(pid, process) &&
            (!session || process->session == session))
            return true;
    }
    return false;
}

static DIR *open_proc(void)
{
    DIR *proc = opendir("/proc");

    if (!proc)
        die("read /proc");
    return proc;
}

/*
 * Signals each process group in the session but its leader's, and wakes those that are stopped.
 * The groups are listed first, so that a program which a signal handler starts is left alone.
 */
void session_signal(pid_t session, int number)
{
    static pid_t groups[GROUP_LIMIT];
    struct process process;
    DIR *proc = open_proc();
    size_t count = 0;

    while (count < GROUP_LIMIT && next_process(proc, session, &process)) {
        size_t place = 0;

        while (place < count && groups[place] != process.group)
            place++;
        if (place == count && process.group != session)
            groups[count++] = process.group;
    }
    closedir(proc);
    for (size_t i = 0; i < count; i++)
        if (kill(-groups[i], number) == 0)
            kill(-groups[i], SIGCONT);
}

bool session_has_others(pid_t session)
{
    struct process process;
    DIR *proc = open_proc();
    bool found = next_process(proc, session, &process);

    closedir(proc);
    return found;
}

/* Only an engine's exec has a parent outside the container. An orphan's is the first process. */
bool process_is_from_engine(pid_t pid)
{
    struct process process;

    return pid > 0 && read_process(pid, &process) && process.parent == 0;
}

/* A filter is a process whose stdin is a pipe from within the run, as in `exec > >(tee log)`. */
static bool is_filter(pid_t pid, ino_t tools_input)
{
    struct stat info;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/fd/0", pid);
    return stat(path, &info) == 0 && S_ISFIFO(info.st_mode) && info.st_ino != tools_input;
}

/*
 * Kills what a finished run has left: in its session or, for the container's first process, in the
 * whole container. A filter gets a while to end by itself, since it may still hold output. Returns
 * whether any was alive, so the caller repeats this until nothing can write to the project.
 */
bool leftovers_kill(struct cleanup *cleanup)
{
    bool owns_container = getpid() == 1, found = false, spared = false;
    int64_t waited_ms = now_ms() - cleanup->begun_ms;
    struct process process;
    DIR *proc = open_proc();

    while (next_process(proc, owns_container ? 0 : cleanup->session, &process)) {
        if (cleanup->spares_execs && process.parent == 0)
            continue;
        bool is_busy = process.state == 'R' || process.state == 'D';
        bool filters = waited_ms < FILTER_MS && now_ms() - cleanup->active_ms < FILTER_IDLE_MS &&
                       is_filter(process.pid, cleanup->tools_input);

        found = true;
        if (filters && is_busy)
            cleanup->active_ms = now_ms();
        if (filters || (is_busy && waited_ms < BUSY_MS))
            spared = true;
        else
            kill(process.pid, SIGKILL);
    }
    closedir(proc);
    /* This also reaches a process that keeps forking, and so slips through any list. */
    if (owns_container && !spared && !cleanup->spares_execs && kill(-1, SIGKILL) == 0)
        found = true;
    return found;
}

/* Whether what is still alive cannot be killed, such as a process stuck on a network disk. */
bool leftovers_wait_is_over(const struct cleanup *cleanup)
{
    return now_ms() >
           MIN(cleanup->active_ms + FILTER_IDLE_MS, cleanup->begun_ms + FILTER_MS) + DYING_MS;
}

/* How long to wait before the next look. Most leftovers are gone at once. */
int leftovers_pause_ms(const struct cleanup *cleanup)
{
    return now_ms() - cleanup->begun_ms <= BUSY_MS ? 2 : 50;
}
