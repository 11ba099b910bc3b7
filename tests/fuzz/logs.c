/*
 * A kept run's output, as --logs prints it and as `d -a` replays it. Neither depends on where reads
 * split the bytes. The first has no escapes, and the second asks the terminal nothing.
 */
#include "kept/print.c" /* for its filter, which otherwise writes to the terminal */

#include "fuzz.h"

struct shown {
    struct plain of_screen, of_pipe;
    struct escape escape;
    struct buf screen, pipe, replayed;
};

static void show(void *user, const char *piece, size_t len)
{
    struct shown *shown = user;
    struct buf screen = make_plain(&shown->of_screen, piece, len, true);
    struct buf pipe = make_plain(&shown->of_pipe, piece, len, false);

    buf_add(&shown->screen, buf_text(&screen), screen.len);
    buf_add(&shown->pipe, buf_text(&pipe), pipe.len);
    replay_filter(&shown->escape, piece, len, &shown->replayed);
}

void check_input(const char *data, size_t len)
{
    struct shown *whole = NEW(struct shown), *split = NEW(struct shown);
    struct buf answers = {0};

    if (len <= PIECE_SIZES)
        return;
    show(whole, data + PIECE_SIZES, len - PIECE_SIZES);
    feed_in_pieces(data, len, show, split);
    assert(same_bytes(whole->screen, split->screen) && same_bytes(whole->pipe, split->pipe) &&
           same_bytes(whole->replayed, split->replayed));

    const char *screen = buf_text(&whole->screen), *replayed = buf_text(&whole->replayed);
    for (size_t i = 0; i < whole->screen.len; i++)
        assert(!iscntrl((unsigned char)screen[i]) || screen[i] == '\n' || screen[i] == '\t');
    assert(!strstr(screen, "\n\n\n") && !memchr(buf_text(&whole->pipe), '\033', whole->pipe.len));
    replay_answer(NEW(struct screen), replayed, whole->replayed.len, &answers);
    assert(answers.len == 0 && !memmem(replayed, whole->replayed.len, "\033]52;", 5));
}
