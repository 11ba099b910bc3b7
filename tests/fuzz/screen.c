/*
 * A tool's output on its way to the terminal. No request for the clipboard passes, the result does
 * not depend on where reads split the bytes, and the modes that it sets can be turned off.
 */
#include "fuzz.h"
#include "term/term.h"

struct terminal {
    struct clipboard_filter filter;
    struct screen screen;
    struct buf shown;
};

static void show(void *user, const char *piece, size_t len)
{
    struct terminal *terminal = user;
    char *filtered = arena_alloc(CLIPBOARD_ROOM(len));

    len = clipboard_filter(&terminal->filter, piece, len, filtered);
    screen_feed(&terminal->screen, filtered, len);
    buf_add(&terminal->shown, filtered, len);
}

void check_input(const char *data, size_t len)
{
    struct terminal *whole = NEW(struct terminal), *split = NEW(struct terminal);

    if (len <= PIECE_SIZES)
        return;
    show(whole, data + PIECE_SIZES, len - PIECE_SIZES);
    feed_in_pieces(data, len, show, split);
    assert(same_bytes(whole->shown, split->shown));
    FOR_EACH_TEXT (request, LIST("\033]52;c;?", "\033]52;;?", "\033]5522;type=read"))
        assert(!memmem(buf_text(&whole->shown), whole->shown.len, request, strlen(request)));

    const char *undo = screen_undo(&whole->screen);
    assert(streq(undo, screen_undo(&split->screen)));
    screen_feed(&whole->screen, undo, strlen(undo));
    assert(!whole->screen.modes.alternate && !whole->screen.modes.changed);
}
