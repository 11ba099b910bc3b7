/*
 * What the user's terminal sends. The search for the detach key loses and changes no byte, and the
 * line that dbox puts in place of iTerm2's for tmux has as many commands, for the same pane.
 */
#include "bridge/broker.h"
#include "fuzz.h"
#include "kept/keeper.h"

struct keyboard {
    struct detach detach;
    struct buf passed;
    bool is_detached;
};

static void type(void *user, const char *piece, size_t len)
{
    struct keyboard *keyboard = user;

    buf_add(&keyboard->detach.typed, piece, len);
    if (!keyboard->is_detached)
        keyboard->is_detached = detach_scan(&keyboard->detach, &keyboard->passed);
}

static void check_tmux_line(const char *line)
{
    struct sent_keys sent, again;
    struct buf written = {0};

    if (!sendkeys_read(line, &sent))
        return;
    sendkeys_write(&sent, PASTE_START "a;b c", &written);
    assert(sendkeys_read(text_before(written.data, "\r"), &again));
    assert(again.pane == sent.pane && again.commands == sent.commands);
    assert(starts_with(again.keys.data, PASTE_START "a;b c"));
}

void check_input(const char *data, size_t len)
{
    struct keyboard keyboard = {.detach.key = '\\' - '@'};
    const struct buf *held = &keyboard.detach.typed;

    if (len <= PIECE_SIZES)
        return;
    struct buf all = {(char *)data + PIECE_SIZES, len - PIECE_SIZES, 0};
    feed_in_pieces(data, len, type, &keyboard);
    assert(keyboard.is_detached ? key_length(held->data, held->len, keyboard.detach.key) > 0
                                : held->len == 0 || key_is_unfinished(held->data, held->len));
    buf_add(&keyboard.passed, held->data, held->len);
    assert(same_bytes(keyboard.passed, all));
    check_tmux_line(text_copy(all.data, all.len));
}
