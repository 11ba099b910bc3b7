/* The clock that dbox's timeouts go by. */
#include "base/base.h"

static volatile sig_atomic_t was_stopped;

/* The SIGCONT handler calls this, so that clock_ms skips the time since its last reading. */
void clock_skip_pause(void)
{
    was_stopped = 1;
}

/* Monotonic time that stands still while dbox is stopped, so that Ctrl-Z causes no timeout. */
int64_t clock_ms(void)
{
    static int64_t last_ms, skipped_ms;
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (was_stopped && last_ms) {
        was_stopped = 0;
        clock_gettime(CLOCK_MONOTONIC, &now); /* the stop may have come after the first reading */
        now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
        skipped_ms += now_ms - last_ms;
    }
    last_ms = now_ms;
    return now_ms - skipped_ms;
}

void sleep_ms(int ms)
{
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000L}, NULL);
}
