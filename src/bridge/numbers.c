/* macOS numbers some signals differently from the Linux in the container. */
#include "bridge/channel.h"

static const int by_linux_number[] = {
    [1] = SIGHUP,   [2] = SIGINT,   [3] = SIGQUIT,    [4] = SIGILL,   [5] = SIGTRAP,
    [6] = SIGABRT,  [7] = SIGBUS,   [8] = SIGFPE,     [9] = SIGKILL,  [10] = SIGUSR1,
    [11] = SIGSEGV, [12] = SIGUSR2, [13] = SIGPIPE,   [14] = SIGALRM, [15] = SIGTERM,
    [18] = SIGCONT, [19] = SIGSTOP, [20] = SIGTSTP,   [21] = SIGTTIN, [22] = SIGTTOU,
    [24] = SIGXCPU, [25] = SIGXFSZ, [26] = SIGVTALRM, [27] = SIGPROF, [31] = SIGSYS,
};

int signal_to_linux(int number)
{
    for (size_t i = 0; i < COUNT(by_linux_number); i++)
        if (by_linux_number[i] == number)
            return (int)i;
    return 0;
}

int signal_from_linux(int number)
{
    return number > 0 && (size_t)number < COUNT(by_linux_number) ? by_linux_number[number] : 0;
}
