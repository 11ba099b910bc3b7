/*
 * Ends a program together with all that it started. It shares dbox's process group, so that it can
 * ask for a password on the terminal; there is no group of its own to signal.
 */
#include "base/base.h"

#ifdef __APPLE__
#include <libproc.h>
#endif

enum { FAMILY_LIMIT = 1024, GRACE_MS = 500, POLL_MS = 10 };

/* Returns how many it put into `children`. */
static size_t list_children(pid_t parent, pid_t *children, size_t room)
{
#ifdef __APPLE__
    int bytes =
        proc_listpids(PROC_PPID_ONLY, (uint32_t)parent, children, (int)(room * sizeof(pid_t)));

    return bytes > 0 ? (size_t)bytes / sizeof(pid_t) : 0;
#else
    size_t count = 0;

    /* The fields of stat are "PID (NAME) STATE PARENT", and a name may hold any byte. */
    FOR_EACH_TEXT (name, dir_names("/proc")) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        const char *stat = pid > 0 ? file_peek(fmt("/proc/%d/stat", (int)pid)) : NULL;
        const char *rest = stat ? strrchr(stat, ')') : NULL;

        if (count < room && rest && strtol(rest + strlen(") S"), NULL, 10) == parent)
            children[count++] = pid;
    }
    return count;
#endif
}

/*
 * Signals `child` and its descendants, then sends SIGKILL to the rest once `child` has ended or
 * GRACE_MS have passed. Reaps `child`.
 */
void process_end_family(pid_t child, int number)
{
    pid_t family[FAMILY_LIMIT] = {child};
    size_t count = 1;
    bool is_reaped = false;

    /* Stop each process before listing its children, so that it cannot fork one that we miss. */
    for (size_t i = 0; i < count; i++)
        if (kill(family[i], SIGSTOP) == 0 && count < FAMILY_LIMIT)
            count += list_children(family[i], family + count, FAMILY_LIMIT - count);
    for (size_t i = 0; i < count; i++) {
        kill(family[i], number);
        kill(family[i], SIGCONT);
    }
    for (int waited_ms = 0; waited_ms < GRACE_MS && !is_reaped; waited_ms += POLL_MS) {
        sleep_ms(POLL_MS);
        is_reaped = waitpid(child, NULL, WNOHANG) == child;
    }
    for (size_t i = is_reaped; i < count; i++)
        kill(family[i], SIGKILL);
    if (!is_reaped)
        waitpid(child, NULL, 0);
}
