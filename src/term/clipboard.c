/*
 * Keeps a tool from reading the clipboard, by OSC 52 or by kitty's OSC 5522. Copying passes.
 *
 * The head of each OSC is held back until it shows what it is. That of a request is replaced by a
 * number which no terminal knows. The start and the terminator stay, so the sequence is still whole
 * in whatever wraps it, such as the DCS by which tmux and screen pass it on.
 */
#include "term/term.h"

enum { ESC = 033, CAN = 030, SUB = 032, DEL = 0x7f, C1_OSC = 0x9d, MOST_DIGITS = 6 };
enum { XTERM = 52, KITTY = 5522 };

#define UNKNOWN_OSC "65535;"

enum ruling {
    HOLD,  /* the byte belongs to the head */
    SKIP,  /* a terminal may ignore the byte, so the head is yet to come */
    PASS,  /* the head is harmless */
    CLOSE, /* it is so far, and a semicolon keeps it from growing */
    REPLACE
};

static bool is_base64(int c)
{
    return c < 0x80 && (isalnum(c) || c == '+' || c == '/' || c == '=');
}

/* Terminals act on a control character in the middle of a sequence, and then go on with that. */
static bool is_ignored(int c)
{
    return (c < ' ' && c != ESC && c != CAN && c != SUB) || c == DEL;
}

/* In a DCS an ESC may end only the wrapping, and the next DCS then has the rest of the OSC. */
static bool surely_ends(const struct clipboard_filter *filter, int c)
{
    return c == '\a' || (c == ESC && !filter->is_wrapped);
}

/* Terminals read the number as strtol does, with any zeros before it and with overflow. */
static enum ruling judge_number(const struct clipboard_filter *filter, long number, int c)
{
    bool may_grow = number == 0 || number == 5 || number == XTERM || number == 55 ||
                    number == 552 || number == KITTY;

    if (c >= '0' && c <= '9')
        return filter->len < MOST_DIGITS ? HOLD : REPLACE;
    if (c == ';')
        return number == XTERM || number == KITTY ? HOLD : PASS;
    if (!may_grow || surely_ends(filter, c))
        return PASS;
    if (filter->len > 0 || c == ESC)
        return REPLACE;
    return is_ignored(c) || c == ' ' || c == '+' ? SKIP : PASS;
}

/* "52;SELECTIONS;DATA" asks if the data is "?". With none, or with "!", it clears. */
static enum ruling judge_xterm(const struct clipboard_filter *filter, const char *rest, int c)
{
    if (!strchr(rest, ';'))
        return is_base64(c) || c == ';' ? HOLD : REPLACE;
    return is_base64(c) || c == '!' || surely_ends(filter, c) ? PASS : REPLACE;
}

/* "5522;KEY=VALUE:...;DATA" copies if its type is write, wdata or walias. */
static enum ruling judge_kitty(const struct clipboard_filter *filter, const char *rest, int c)
{
    if (c > ' ' && c < DEL && c != ';' && c != '\\')
        return HOLD;
    if (!strstr(rest, "type=w") || strstr(rest, "=read"))
        return REPLACE;
    return c == ';' || surely_ends(filter, c) ? PASS : CLOSE;
}

static enum ruling judge(const struct clipboard_filter *filter, int c)
{
    char *rest;
    long number = strtol(filter->head, &rest, 10);

    if (filter->len == sizeof(filter->head) - 1)
        return REPLACE;
    if (!*rest)
        return judge_number(filter, number, c);
    return (number == XTERM ? judge_xterm : judge_kitty)(filter, rest + 1, c);
}

/* Returns whether the byte is used up. */
static bool add_to_head(struct clipboard_filter *filter, int c, char **out)
{
    enum ruling ruling = judge(filter, c);

    if (ruling == HOLD) {
        filter->head[filter->len++] = (char)c;
        filter->head[filter->len] = '\0';
    } else if (ruling != SKIP) {
        *out = stpcpy(*out, ruling == REPLACE ? UNKNOWN_OSC : filter->head);
        *out = stpcpy(*out, ruling == CLOSE ? ";" : "");
        filter->is_in_head = false;
    }
    return ruling == HOLD || (ruling == REPLACE && c == '?');
}

/* Whether the next byte is a part of a UTF-8 character above the C1 controls, as 9D is in ”. */
static bool is_in_character(uint32_t recent)
{
    static const uint32_t least_leads[] = {0xc3, 0xe0, 0xf0};

    for (size_t i = 0; i < COUNT(least_leads); i++, recent >>= 8)
        if ((recent & 0xc0) != 0x80)
            return (recent & 0xff) >= least_leads[i];
    return false;
}

/*
 * Each level of tmux doubles the ESC of an ST. Any other count would leave an ESC open in the
 * terminal beyond it, for a later DCS to complete. A letter that means nothing closes that.
 */
static void end_wrapping(struct clipboard_filter *filter, char **out)
{
    unsigned escapes = filter->escapes;
    bool is_sound = (escapes & (escapes - 1)) == 0 && !filter->is_interrupted;

    if (escapes > 1 && !is_sound)
        *out = stpcpy(*out, "Y\033");
    filter->is_wrapped = escapes != 1 && (is_sound || escapes == 0);
}

/* Follows the output outside a head, to find where the next begins. */
static void follow(struct clipboard_filter *filter, int c, char **out)
{
    /* That is how tmux's control mode spells the ESC in a pane's output. */
    bool follows_spelt = filter->is_wrapped && filter->recent == 0x5c303333;
    bool follows_esc = filter->escapes > 0 || follows_spelt;
    bool begins_dcs = follows_esc && c == 'P';

    if ((c == ']' && (follows_esc || filter->begins_dcs)) ||
        (c == C1_OSC && !is_in_character(filter->recent))) {
        filter->is_in_head = true;
        filter->head[filter->len = 0] = '\0';
    }
    if (c == '\\' && filter->is_wrapped)
        end_wrapping(filter, out);
    filter->is_wrapped |= begins_dcs;
    filter->begins_dcs = begins_dcs;
    if (c == ESC)
        filter->escapes += filter->escapes < UINT_MAX;
    else if (!is_ignored(c) && c < 0x80)
        filter->escapes = 0;
    filter->is_interrupted = filter->escapes > 0 && (filter->is_interrupted || c != ESC);
    filter->recent = filter->recent << 8 | (uint32_t)c;
}

/* Returns how many bytes at the start are plain text, which needs no closer look. */
static size_t skip_text(struct clipboard_filter *filter, const unsigned char *data, size_t len)
{
    size_t plain = 0;

    if (filter->is_in_head || filter->escapes > 0 || filter->is_wrapped)
        return 0;
    while (plain < len && data[plain] != ESC && data[plain] != C1_OSC)
        plain++;
    for (size_t i = plain - MIN(plain, sizeof(filter->recent)); i < plain; i++)
        filter->recent = filter->recent << 8 | data[i];
    return plain;
}

/* Filters output into `out`, which has CLIPBOARD_ROOM(len) bytes. Returns how many it has used. */
size_t clipboard_filter(struct clipboard_filter *filter, const char *data, size_t len, char *out)
{
    const unsigned char *at = (const unsigned char *)data, *end = at + len;
    char *next = out;

    for (; at < end; at++) {
        size_t plain = skip_text(filter, at, (size_t)(end - at));

        next = (char *)memcpy(next, at, plain) + plain;
        if ((at += plain) == end)
            break;
        if (filter->is_in_head && add_to_head(filter, *at, &next))
            continue;
        follow(filter, *at, &next);
        *next++ = (char)*at;
    }
    return (size_t)(next - out);
}

static bool ends_in(uint64_t recent, const char *text)
{
    for (size_t i = strlen(text); i > 0; i--, recent >>= 8)
        if ((recent & 0xff) != (unsigned char)text[i - 1])
            return false;
    return true;
}

/*
 * A request can also reach the terminal past dbox, as in `d tool | cat`. So this takes the data out
 * of the terminal's replies, in place, and returns the new length. The clipboard then looks empty.
 */
size_t clipboard_empty_replies(struct clipboard_reply *reply, char *keys, size_t len)
{
    size_t kept = 0;

    for (size_t i = 0; i < len; i++) {
        unsigned char c = (unsigned char)keys[i];

        if (reply->part == REPLY_DATA && is_base64(c))
            continue;
        keys[kept++] = (char)c;
        reply->recent = reply->recent << 8 | c;
        if (reply->part == REPLY_HEAD && c >= ' ')
            reply->part = c == ';' ? REPLY_DATA : REPLY_HEAD;
        else if (ends_in(reply->recent, "\033]52;") || ends_in(reply->recent, "\033]5522;") ||
                 ends_in(reply->recent, "\23552;"))
            reply->part = REPLY_HEAD;
        else
            reply->part = REPLY_NONE;
    }
    return kept;
}
