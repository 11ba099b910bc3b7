/*
 * Tracks the modes that a tool's output sets in a terminal, so that they can be turned off for the
 * shell and on again for the tool. dbox does not emulate the screen's contents: after a stop or an
 * attach, a change of size makes the tool draw them again.
 */
#include "term/term.h"

enum { MOST_NUMBERS = 32, SAVING_ALTERNATE = 1049 };

/* The DEC private modes that are tracked, apart from the alternate screen's. */
static const struct {
    int number;
    bool is_on_by_default;
} private_modes[] = {
    {1, false},    /* application cursor keys */
    {5, false},    /* reverse video */
    {7, true},     /* wrapping */
    {25, true},    /* the cursor is visible */
    {69, false},   /* left and right margins */
    {9, false},    /* mouse reports: presses */
    {1000, false}, /* ... and releases */
    {1002, false}, /* ... and drags */
    {1003, false}, /* ... and all motion */
    {1005, false}, /* mouse encoding: UTF-8 */
    {1015, false}, /* mouse encoding: urxvt */
    {1006, false}, /* mouse encoding: SGR */
    {1016, false}, /* mouse encoding: SGR in pixels */
    {1004, false}, /* focus reports */
    {1007, false}, /* the wheel sends cursor keys */
    {2004, false}, /* bracketed paste */
    {2026, false}, /* synchronized output */
    {2031, false}, /* theme reports */
    {2048, false}, /* size reports */
    {9001, false}, /* Windows Terminal's key reports */
};

/* A control sequence: ESC [, a prefix such as ?, numbers, an intermediate and a final byte. */
struct csi {
    char prefix, intermediate, final;
    size_t count;
    int numbers[MOST_NUMBERS]; /* 0 for one that is left out */
    int parts[MOST_NUMBERS];   /* the last part after a colon, as in 4:3; else -1 */
};

static void parse_csi(const struct escape *escape, struct csi *csi)
{
    const char *c = escape->text + 2;
    int *number = &csi->numbers[0];

    csi->prefix = (char)(*c >= '<' && *c <= '?' ? *c++ : 0);
    csi->count = 1;
    csi->numbers[0] = csi->numbers[1] = 0;
    csi->parts[0] = -1;
    for (; *c >= '0' && *c <= ';' && csi->count < MOST_NUMBERS; c++) {
        if (*c == ';') {
            csi->parts[csi->count] = -1;
            number = &csi->numbers[csi->count++];
            *number = 0;
        } else if (*c == ':') {
            number = &csi->parts[csi->count - 1];
            *number = 0;
        } else if (*number < 100000) {
            *number = *number * 10 + *c - '0';
        }
    }
    csi->intermediate = (char)(*c >= ' ' && *c <= '/' ? *c : 0);
    csi->final = escape->text[escape->len - 1];
}

static void set_private_mode(struct modes *modes, int number, bool is_on)
{
    if (number == SAVING_ALTERNATE && is_on)
        modes->saved_attributes = modes->attributes;
    else if (number == SAVING_ALTERNATE && modes->alternate)
        modes->attributes = modes->saved_attributes;
    if (number == SAVING_ALTERNATE || number == 1047 || number == 47)
        modes->alternate = is_on ? number : 0;
    for (size_t i = 0; i < COUNT(private_modes); i++) {
        if (private_modes[i].number != number)
            continue;
        modes->changed &= ~(1U << i);
        modes->changed |= (unsigned)(is_on != private_modes[i].is_on_by_default) << i;
    }
}

/* The SGR number that turns off the attribute that `number` sets, or 0 if that sets none. */
static int undoing(int number)
{
    /* One number turns off both bold and faint, and one both kinds of underline. */
    if (number == 1 || number == 21)
        return number == 1 ? 22 : 24;
    if (number >= 2 && number <= 9)
        return number == 6 ? 25 : number + 20;
    if ((number >= 30 && number <= 38) || (number >= 90 && number <= 97))
        return 39;
    if ((number >= 40 && number <= 48) || (number >= 100 && number <= 107))
        return 49;
    return number == 53 ? 55 : number == 58 ? 59 : 0;
}

static void set_attributes(struct modes *modes, const struct csi *csi)
{
    for (size_t at = 0; at < csi->count; at++) {
        int number = csi->numbers[at] == 4 && csi->parts[at] == 0 ? 24 : csi->numbers[at];

        if (number == 0)
            modes->attributes = 0;
        else if (undoing(number))
            modes->attributes |= 1ULL << undoing(number);
        else if (number < 64)
            modes->attributes &= ~(1ULL << number);
        /* A colour follows as 5;INDEX or 2;RED;GREEN;BLUE, whose numbers are no attributes. */
        if ((number == 38 || number == 48 || number == 58) && csi->parts[at] < 0 &&
            at + 1 < csi->count)
            at += csi->numbers[at + 1] == 2 ? 4 : 2;
    }
}

/* The kitty keyboard protocol: > pushes flags, < pops entries, and = changes the top one. */
static void change_key_flags(struct key_stack *stack, const struct csi *csi)
{
    int number = csi->numbers[0], *top = &stack->flags[stack->depth];

    if (csi->prefix == '>') {
        stack->depth += stack->depth + 1 < (int)COUNT(stack->flags);
        stack->flags[stack->depth] = number;
    } else if (csi->prefix == '<') {
        stack->depth -= number ? number : 1;
        if (stack->depth <= 0)
            *stack = (struct key_stack){0};
    } else if (csi->prefix == '=') {
        int how = csi->numbers[1];

        *top = how == 2 ? *top | number : how == 3 ? *top & ~number : number;
    }
}

static void obey_csi(struct modes *modes, const struct csi *csi)
{
    if (csi->intermediate) {
        /* Shapes 0 to 2 are blocks, and count as the default: terminfo resets to one of them. */
        if (csi->intermediate == ' ' && csi->final == 'q')
            modes->cursor_shape = csi->numbers[0] > 2 ? csi->numbers[0] : 0;
    } else if (csi->final == 'h' || csi->final == 'l') {
        for (size_t i = 0; i < csi->count; i++) {
            if (csi->prefix == '?')
                set_private_mode(modes, csi->numbers[i], csi->final == 'h');
            else if (!csi->prefix && csi->numbers[i] == 4)
                modes->inserts = csi->final == 'h';
        }
    } else if (csi->final == 'u') {
        change_key_flags(&modes->keys[modes->alternate != 0], csi);
    } else if (csi->prefix == '>' && csi->numbers[0] == 4 && strchr("mn", csi->final)) {
        modes->other_keys = csi->numbers[1];
    } else if (!csi->prefix && csi->final == 'm') {
        set_attributes(modes, csi);
    } else if (!csi->prefix && csi->final == 'r') {
        modes->top = csi->numbers[0];
        modes->bottom = csi->numbers[1];
    }
}

/* OSC 8 ; parameters ; URL begins a link, and the same without a URL ends it. */
static bool opens_link(const char *sequence)
{
    const char *url = strchr(sequence + strlen("\033]8;"), ';');

    return url && url[1] != '\a' && url[1] != '\033';
}

static void obey(struct modes *modes, const struct escape *escape)
{
    char kind = escape->text[1];
    struct csi csi;

    if (escape_is_cancelled(escape))
        return;
    if (kind == '[') {
        parse_csi(escape, &csi);
        obey_csi(modes, &csi);
    } else if (kind == '=' || kind == '>') {
        modes->has_keypad = kind == '=';
    } else if (kind == '(') {
        modes->draws_lines = escape->text[2] == '0';
    } else if (kind == '7') {
        modes->saved_attributes = modes->attributes;
    } else if (kind == '8') {
        modes->attributes = modes->saved_attributes;
    } else if (kind == 'c') {
        *modes = (struct modes){0};
    } else if (starts_with(escape->text, "\033]8;")) {
        modes->is_in_link = opens_link(escape->text);
    }
}

/* As escape_scan, and obeys a sequence that the piece completes. */
enum piece screen_scan(struct screen *screen, const char *data, size_t len, size_t *taken)
{
    enum piece piece = escape_scan(&screen->escape, data, len, taken);

    if (piece == PIECE_SEQUENCE)
        obey(&screen->modes, &screen->escape);
    return piece;
}

void screen_feed(struct screen *screen, const char *data, size_t len)
{
    for (size_t at = 0, taken; at < len; at += taken)
        screen_scan(screen, data + at, len - at, &taken);
}

static bool has_scroll_region(const struct modes *modes)
{
    return modes->top > 1 || (modes->bottom > 0 && modes->bottom < tty_size().rows);
}

/* Whether turning the modes off destroys screen contents that the tool must draw again. */
bool screen_needs_redraw(const struct screen *screen)
{
    return screen->modes.alternate || has_scroll_region(&screen->modes);
}

static void add_private_modes(struct buf *text, const struct modes *modes, bool to_default)
{
    for (size_t i = 0; i < COUNT(private_modes); i++)
        if (modes->changed & 1U << i)
            buf_fmt(text, "\033[?%d%c", private_modes[i].number,
                    private_modes[i].is_on_by_default == to_default ? 'h' : 'l');
}

static bool is_empty(const struct key_stack *stack)
{
    return stack->depth == 0 && stack->flags[0] == 0;
}

static void add_pops(struct buf *text, const struct key_stack *stack)
{
    if (stack->depth > 0)
        buf_fmt(text, "\033[<%du", stack->depth);
    if (stack->flags[0])
        buf_str(text, "\033[=0u");
}

static void add_pushes(struct buf *text, const struct key_stack *stack)
{
    if (stack->flags[0])
        buf_fmt(text, "\033[=%du", stack->flags[0]);
    for (int i = 1; i <= stack->depth; i++)
        buf_fmt(text, "\033[>%du", stack->flags[i]);
}

/* Returns the sequences that turn all modes off, or "" if the tool has done so itself. */
const char *screen_undo(const struct screen *screen)
{
    const struct modes *modes = &screen->modes;
    const struct escape *escape = &screen->escape;
    struct buf text = {0};

    /* An unfinished sequence would swallow what follows. CAN cancels it, and ST ends a string. */
    if (escape->is_open && escape_is_control_mode(escape))
        buf_str(&text, "\r\n%exit\r\n\033\\");
    else if (escape->is_open)
        buf_str(&text, escape_is_string(escape) ? "\030\033\\" : "\030");
    /* Resetting the region moves the cursor, so that is saved around it. */
    if (has_scroll_region(modes) && !modes->alternate)
        buf_str(&text, "\0337\033[r\0338");
    else if (has_scroll_region(modes))
        buf_str(&text, "\033[r");
    /* Each screen has a stack of key flags, which can be popped only while that screen shows. */
    if (modes->alternate || !is_empty(&modes->keys[1])) {
        if (!modes->alternate)
            buf_fmt(&text, "\033[?%dh", SAVING_ALTERNATE);
        add_pops(&text, &modes->keys[1]);
        buf_fmt(&text, "\033[?%dl", modes->alternate ? modes->alternate : SAVING_ALTERNATE);
    }
    add_pops(&text, &modes->keys[0]);
    add_private_modes(&text, modes, true);
    buf_str(&text, modes->other_keys ? "\033[>4;0m" : "");
    buf_str(&text, modes->has_keypad ? "\033>" : "");
    buf_str(&text, modes->inserts ? "\033[4l" : "");
    buf_str(&text, modes->cursor_shape ? "\033[0 q" : "");
    buf_str(&text, modes->draws_lines ? "\033(B" : "");
    buf_str(&text, modes->is_in_link ? "\033]8;;\033\\" : "");
    if (modes->attributes || (modes->alternate && modes->saved_attributes))
        buf_str(&text, "\033[0m");
    return buf_text(&text);
}

/*
 * Returns the sequences that turn the modes on again. Colours, links and the scroll region are left
 * out, because the tool sets them when it redraws.
 */
const char *screen_redo(const struct screen *screen)
{
    const struct modes *modes = &screen->modes;
    struct buf text = {0};

    add_pushes(&text, &modes->keys[0]);
    if (modes->alternate || !is_empty(&modes->keys[1])) {
        buf_fmt(&text, "\033[?%dh", modes->alternate ? modes->alternate : SAVING_ALTERNATE);
        add_pushes(&text, &modes->keys[1]);
        if (!modes->alternate)
            buf_fmt(&text, "\033[?%dl", SAVING_ALTERNATE);
    }
    add_private_modes(&text, modes, false);
    if (modes->other_keys)
        buf_fmt(&text, "\033[>4;%dm", modes->other_keys);
    if (modes->cursor_shape)
        buf_fmt(&text, "\033[%d q", modes->cursor_shape);
    buf_str(&text, modes->has_keypad ? "\033=" : "");
    buf_str(&text, modes->inserts ? "\033[4h" : "");
    return buf_text(&text);
}
