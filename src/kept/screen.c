/*
 * Follows the escape sequences in a run's output. dbox has no terminal emulator: a client gets the
 * modes and the last output, and the tool draws the rest again when its size changes.
 */
#include "kept/keeper.h"

#include <stdlib.h>
#include <string.h>

/* The second screen, cursor keys, wrapping, the cursor, the mouse, focus, paste and theme reports.
 */
static const long followed[] = {1049, 1047, 47,   1,    7,    25,   1000,
                                1002, 1003, 1004, 1006, 1007, 2004, 2031};

static void set_modes(struct screen *screen, const char *numbers, char letter)
{
    for (char *end; *numbers >= '0' && *numbers <= '9'; numbers = end + 1) {
        long number = strtol(numbers, &end, 10);

        for (size_t i = 0; i < COUNT(followed); i++)
            if (followed[i] == number)
                screen->modes[i] = letter;
    }
}

static void obey(struct screen *screen, const char *rest, char last)
{
    if (starts_with(rest, "[?") && (last == 'h' || last == 'l'))
        set_modes(screen, rest + 2, last);
    else if (last == 'u' && rest[0] == '[' && rest[1] && strchr("<=>", rest[1]))
        screen->key_flags = rest[1] == '<' ? 0 : (int)strtol(rest + 2, NULL, 10);
    else if (last == 'm' && starts_with(rest, "[>4"))
        screen->other_keys = rest[3] == ';' ? (int)strtol(rest + 4, NULL, 10) : 0;
}

/* What must not happen twice: questions to the terminal, notifications, and writes to the
 * clipboard. */
static bool is_for_the_moment(const char *rest, char last)
{
    if (rest[0] == ']')
        return !starts_with(rest, "]8;") && !starts_with(rest, "]0;") && !starts_with(rest, "]2;");
    return strchr("P_^X", rest[0]) ||
           (rest[0] == '[' && (strchr("nct", last) || ends_with(rest, "$p") || streq(rest, "[?u") ||
                               (last == 'q' && rest[1] == '>') || (last == 'm' && rest[1] == '?') ||
                               (last == 'u' && strchr("<=>", rest[1]))));
}

static bool is_complete(const struct screen *screen, char c)
{
    char kind = screen->sequence[1];

    if (strchr("]P_^X", kind))
        return c == '\a' || (c == '\\' && screen->sequence[screen->len - 2] == '\033');
    return kind == '[' ? screen->len > 2 && c >= '@' && c <= '~' : c >= '0';
}

static void finish(struct screen *screen, struct buf *shown, struct buf *answers)
{
    const char *rest = screen->sequence + 1;
    char last = screen->sequence[screen->len - 1];

    obey(screen, rest, last);
    if (shown && !is_for_the_moment(rest, last))
        buf_add(shown, screen->sequence, screen->len);
    if (answers && streq(rest, "[6n"))
        buf_str(answers, "\033[1;1R");
    if (answers && (streq(rest, "[c") || streq(rest, "[0c")))
        buf_str(answers, "\033[?62c");
    screen->len = 0;
}

/*
 * Adds to `shown` what can be shown again, and to `answers` what a tool needs to hear if it is not
 * to wait for a terminal. Either may be NULL.
 */
void screen_feed(struct screen *screen, const char *data, size_t len, struct buf *shown,
                 struct buf *answers)
{
    for (const char *c = data; c != data + len; c++) {
        if (screen->len == 0 && *c != '\033') {
            if (shown && *c != '\a')
                buf_add(shown, c, 1);
            continue;
        }
        /* Of a long one, only the start and the end are of interest. */
        if (screen->len == sizeof(screen->sequence) - 1) {
            screen->sequence[screen->len - 2] = screen->sequence[screen->len - 1];
            screen->len--;
        }
        screen->sequence[screen->len++] = *c;
        screen->sequence[screen->len] = '\0';
        if (screen->len > 1 && is_complete(screen, *c))
            finish(screen, shown, answers);
    }
}

/* What puts a terminal into the modes that the tool has asked for. */
const char *screen_modes(const struct screen *screen)
{
    struct buf text = {0};

    for (size_t i = 0; i < COUNT(followed); i++)
        if (screen->modes[i] == 'h' ||
            (screen->modes[i] && (followed[i] == 7 || followed[i] == 25)))
            buf_fmt(&text, "\033[?%ld%c", followed[i], screen->modes[i]);
    if (screen->key_flags)
        buf_fmt(&text, "\033[>%du", screen->key_flags);
    if (screen->other_keys)
        buf_fmt(&text, "\033[>4;%dm", screen->other_keys);
    return buf_text(&text);
}
