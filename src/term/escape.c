/* Splits terminal output into text and escape sequences, which may span reads. */
#include "term/term.h"

enum { ESC = 033, CAN = 030, SUB = 032 };

#define CONTROL_MODE "\033P1000p"

/* OSC, DCS, APC, PM and SOS carry any text, up to a terminator. */
bool escape_is_string(const struct escape *escape)
{
    char kind = escape->text[1];

    return escape->len > 1 &&
           (kind == ']' || kind == 'P' || kind == '_' || kind == '^' || kind == 'X');
}

/* A whole session of `tmux -CC` is one string, which may hold other sequences. */
bool escape_is_control_mode(const struct escape *escape)
{
    return escape->len >= strlen(CONTROL_MODE) &&
           memcmp(escape->text, CONTROL_MODE, strlen(CONTROL_MODE)) == 0;
}

bool escape_is_cancelled(const struct escape *escape)
{
    return escape->text[escape->len - 1] == CAN || escape->text[escape->len - 1] == SUB;
}

/* Adds a byte. An overlong sequence keeps only its start and its last two bytes. */
static void append(struct escape *escape, char c)
{
    if (escape->len == sizeof(escape->text) - 1) {
        escape->text[escape->len - 2] = escape->text[escape->len - 1];
        escape->len--;
    }
    escape->text[escape->len++] = c;
    escape->text[escape->len] = '\0';
}

static void begin(struct escape *escape)
{
    escape->len = 0;
    append(escape, ESC);
}

/* Returns whether `c` ends the sequence. As in a terminal, ESC abandons one that is unfinished. */
static bool add(struct escape *escape, char c)
{
    if (escape_is_string(escape)) {
        bool follows_esc = escape->text[escape->len - 1] == ESC;

        if (follows_esc && c == '\\') {
            append(escape, c);
            return true;
        }
        if (!follows_esc || escape_is_control_mode(escape)) {
            append(escape, c);
            return (c == '\a' || escape_is_cancelled(escape)) && !escape_is_control_mode(escape);
        }
        begin(escape);
    }
    if (c == ESC) {
        begin(escape);
        return false;
    }
    append(escape, c);
    if (escape_is_cancelled(escape) || (unsigned char)c > 0x7f)
        return true;
    if (escape->text[1] == '[')
        return escape->len > 2 && c >= '@' && c <= '~';
    return c >= '0' && !escape_is_string(escape);
}

/* A fast path for a complete CSI sequence, as in coloured output. Returns its length, or 0. */
static size_t take_whole(struct escape *escape, const char *data, size_t len)
{
    size_t end = 2, limit = len < sizeof(escape->text) ? len : sizeof(escape->text) - 1;

    if (len <= end || data[1] != '[')
        return 0;
    while (end < limit && data[end] >= ' ' && data[end] < '@')
        end++;
    if (end == limit || data[end] < '@' || data[end] > '~')
        return 0;
    escape->len = end + 1;
    memcpy(escape->text, data, escape->len);
    escape->text[escape->len] = '\0';
    return escape->len;
}

/* Takes the first piece of `data`, which is not empty, and sets `taken` to its length. */
enum piece escape_scan(struct escape *escape, const char *data, size_t len, size_t *taken)
{
    size_t at = 0;

    if (!escape->is_open) {
        const char *next = data[0] == ESC ? data : memchr(data, ESC, len);

        if (next != data) {
            *taken = next ? (size_t)(next - data) : len;
            return PIECE_TEXT;
        }
        if ((*taken = take_whole(escape, data, len)))
            return PIECE_SEQUENCE;
        begin(escape);
        escape->is_open = true;
        at++;
    }
    while (at < len && escape->is_open)
        escape->is_open = !add(escape, data[at++]);
    *taken = at;
    return escape->is_open ? PIECE_UNFINISHED : PIECE_SEQUENCE;
}
