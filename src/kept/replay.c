/* The escape sequences that need a live terminal: in old output, and while nobody is attached. */
#include "kept/keeper.h"

/*
 * Whether a sequence is safe to replay. A query would have its answer typed again, and
 * notifications and clipboard writes must not happen twice. Key flags have been restored from the
 * keeper's record of the modes, and must not be pushed again.
 */
static bool is_repeatable(const struct escape *escape)
{
    const char *rest = escape->text + 1;
    char last = escape->text[escape->len - 1];

    if (escape_is_string(escape))
        return starts_with(rest, "]8;") || starts_with(rest, "]0;") || starts_with(rest, "]2;");
    return rest[0] != '[' ||
           !(strchr("nct", last) || ends_with(rest, "$p") || (last == 'q' && rest[1] == '>') ||
             (last == 'm' && rest[1] == '?') || (last == 'u' && strchr("<=>?", rest[1])));
}

/* Adds to `shown` the part of old output that can be shown again. */
void replay_filter(struct escape *escape, const char *data, size_t len, struct buf *shown)
{
    for (size_t at = 0, taken; at < len; at += taken) {
        enum piece piece = escape_scan(escape, data + at, len - at, &taken);

        if (piece == PIECE_SEQUENCE && is_repeatable(escape))
            buf_add(shown, escape->text, escape->len);
        for (size_t i = at; piece == PIECE_TEXT && i < at + taken; i++)
            if (data[i] != '\a')
                buf_add(shown, data + i, 1);
    }
}

/* As screen_feed, and answers the queries that block a tool: cursor position and device type. */
void replay_answer(struct screen *screen, const char *data, size_t len, struct buf *answers)
{
    const char *sequence = screen->escape.text;

    for (size_t at = 0, taken; at < len; at += taken) {
        if (screen_scan(screen, data + at, len - at, &taken) != PIECE_SEQUENCE)
            continue;
        if (streq(sequence, "\033[6n"))
            buf_str(answers, "\033[1;1R");
        else if (streq(sequence, "\033[c") || streq(sequence, "\033[0c"))
            buf_str(answers, "\033[?62c");
    }
}
