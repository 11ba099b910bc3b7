/* Finds the detach key in the input, even if it is split across reads. */
#include "kept/keeper.h"

enum {
    ESCAPE_MS = 25, /* ESC, or ESC [, may be a key of its own, which must not lag */
    REST_MS = 500,
};

/*
 * Moves the keys that are the tool's from `detach->typed` to `keys`. What may be the start of the
 * detach key stays behind until the rest has come, or detach_wait_ms has run out. Returns whether
 * the key was typed. Inside a bracketed paste, its byte is only text.
 */
bool detach_scan(struct detach *detach, struct buf *keys)
{
    struct buf *typed = &detach->typed;
    bool is_overdue = detach_wait_ms(detach) == 0, is_found = false;
    size_t len = 0;

    for (; len < typed->len; len++) {
        const char *rest = typed->data + len;

        if (!detach->paste.is_open) {
            is_found = key_length(rest, typed->len - len, detach->key) > 0;
            if (is_found || (key_is_unfinished(rest, typed->len - len) && (len > 0 || !is_overdue)))
                break;
        }
        bracket_track(&detach->paste, *rest);
    }
    buf_add(keys, typed->data, len);
    buf_drop(typed, len);
    if (len > 0 || !detach->held_ms)
        detach->held_ms = typed->len > 0 ? clock_ms() : 0;
    return is_found;
}

/* How much longer the start of a key is held back, or -1 if none is. */
int detach_wait_ms(const struct detach *detach)
{
    const struct screen *screen = display_screen();

    if (!detach->held_ms)
        return -1;
    /* With kitty's flags on, the Escape key sends a sequence, so a bare ESC is never a key. */
    const struct key_stack *stack =
        screen ? &screen->modes.keys[screen->modes.alternate != 0] : NULL;
    bool may_be_whole =
        detach->typed.len <= strlen("\033[") && !(stack && stack->flags[stack->depth]);
    int64_t left_ms = detach->held_ms + (may_be_whole ? ESCAPE_MS : REST_MS) - clock_ms();
    return left_ms > 0 ? (int)left_ms : 0;
}
