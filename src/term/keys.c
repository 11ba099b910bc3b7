/* Recognises a control key, and bracketed pastes, in what a terminal sends. */
#include "term/term.h"

enum { SHIFT = 1, CTRL = 4, CAPS_LOCK = 64, NUM_LOCK = 128, RELEASE = 3, LONGEST_KEY = 48 };

/* A key sent as a CSI sequence. Semicolons separate its fields, and colons their parts. */
struct key_report {
    int fields[3][3];
    char final;
};

/* Returns the length of the report that `keys` starts with, 0 if none, or -1 if it is cut short. */
static int read_report(const char *keys, size_t len, struct key_report *report)
{
    size_t field = 0, part = 0;

    *report = (struct key_report){0};
    if (keys[0] != '\033' || (len > 1 && keys[1] != '['))
        return 0;
    for (size_t at = 2; at < LONGEST_KEY; at++) {
        if (at >= len)
            return -1;
        if (keys[at] == ';') {
            field++;
            part = 0;
        } else if (keys[at] == ':') {
            part++;
        } else if (keys[at] < '0' || keys[at] > '9') {
            report->final = keys[at];
            return (int)at + 1;
        } else if (field < 3 && part < 3 && report->fields[field][part] < 10000000) {
            report->fields[field][part] = report->fields[field][part] * 10 + keys[at] - '0';
        }
    }
    return 0;
}

/* ^ and _ need Shift, and kitty then names the key without it. Caps Lock can make a capital. */
static bool is_control_of(int control, int code, int modifiers)
{
    int character = control + '@';

    if (modifiers == (CTRL | SHIFT) && (character == '^' || character == '_'))
        return code == character || code == (character == '^' ? '6' : '-');
    return modifiers == CTRL && code < 0x80 && toupper(code) == character;
}

/*
 * The length of the key `control` if `keys` starts with it, else 0. It can come as its byte, as
 * xterm's `CSI 27 ; modifiers ; code ~`, or as kitty's `CSI code : shifted : base ; modifiers :
 * event u`, where `base` is the same key on a US layout.
 */
size_t key_length(const char *keys, size_t len, int control)
{
    struct key_report report;

    if (keys[0] == control)
        return 1;
    int length = read_report(keys, len, &report);
    if (length <= 0)
        return 0;

    const int *codes = report.fields[0];
    int code = 0, modifiers = (report.fields[1][0] - 1) & ~(CAPS_LOCK | NUM_LOCK);
    if (report.final == '~' && codes[0] == 27)
        code = report.fields[2][0];
    else if (report.final == 'u' && report.fields[1][1] != RELEASE)
        code = codes[0] >= 0x80 ? codes[2] : codes[0];
    return is_control_of(control, code, modifiers) ? (size_t)length : 0;
}

/* Whether all of `keys` may be the start of a key's report. */
bool key_is_unfinished(const char *keys, size_t len)
{
    return read_report(keys, len, &(struct key_report){0}) < 0;
}

/* Call for each byte that is typed. A mark may span two reads. */
void bracket_track(struct bracket *bracket, char byte)
{
    const char *mark = bracket->is_open ? PASTE_END : PASTE_START;

    bracket->matched = byte == mark[bracket->matched] ? bracket->matched + 1 : byte == mark[0];
    if (bracket->matched == strlen(mark))
        *bracket = (struct bracket){.is_open = !bracket->is_open};
}
