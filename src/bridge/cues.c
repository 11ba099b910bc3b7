/*
 * Reads from a terminal what an agent's hooks do not report. An agent at work keeps redrawing a
 * spinner. So if its screen stands still after Esc or Ctrl-C, it has stopped; and if it still moves
 * a while after another key, it has had its answer.
 */
#include "bridge/channel.h"

enum { ESC = 033, CTRL_C = 3, STILL_MS = 1500, MOVING_MS = 400, STOPPING_MS = 5000 };

static bool is_interrupt(const char *keys, size_t len)
{
    const char *kitty_escape = "\033[27";
    size_t head = strlen(kitty_escape);

    if (key_length(keys, len, CTRL_C))
        return true;
    if (keys[len - 1] == ESC)
        return true;
    return len > head && memcmp(keys, kitty_escape, head) == 0 && keys[len - 1] == 'u' &&
           strchr("u;:", keys[head]);
}

/* Call for each read of the user's keys. */
void cues_note_keys(struct cues *cues, const char *keys, size_t len)
{
    if (is_interrupt(keys, len)) {
        cues->interrupt_ms = cues->pressed_ms = clock_ms();
        cues->is_interrupt_new = true;
    } else if (keys[0] != ESC || keys[len - 1] == 'u') { /* and not the terminal's own report */
        cues->key_ms = cues->pressed_ms = clock_ms();
    }
}

/* Returns each cue once. `drawn_ms` is when the tool last wrote to the terminal. */
enum cue cues_next(struct cues *cues, int64_t drawn_ms)
{
    int64_t now_ms = clock_ms();

    if (cues->is_interrupt_new) {
        cues->is_interrupt_new = false;
        return CUE_INTERRUPT_KEY;
    }
    if (drawn_ms - cues->pressed_ms > STOPPING_MS) /* it works on, so that Esc only closed a menu */
        cues->interrupt_ms = 0;
    if (cues->interrupt_ms && now_ms - MAX(cues->interrupt_ms, drawn_ms) > STILL_MS) {
        cues->interrupt_ms = 0;
        return CUE_STOPPED;
    }
    if (cues->key_ms && now_ms - cues->key_ms > STILL_MS) {
        cues->key_ms = 0;
        return now_ms - drawn_ms < MOVING_MS ? CUE_WENT_ON : NO_CUE;
    }
    return NO_CUE;
}
