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
    int64_t now = now_ms();

    if (was_stopped && last_ms) {
        was_stopped = 0;
        now = now_ms(); /* the stop may have come after the first reading */
        skipped_ms += now - last_ms;
    }
    last_ms = now;
    return now - skipped_ms;
}

void sleep_ms(int ms)
{
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000L}, NULL);
}
