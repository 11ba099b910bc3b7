/* The user's terminal: its mode, its signals, and what dbox itself says on it. */
#pragma once

#include "base/base.h"

/* tty.c: raw mode and the terminal's size. */
struct tty_size {
    int rows, cols;
};
struct tty_mode {
    struct termios cooked;
    volatile sig_atomic_t is_raw;
};
bool tty_present(void);
bool tty_in_background(void);
struct tty_size tty_size(void);
void tty_make_raw(void);
bool tty_is_raw(void);
void tty_restore(void);
void tty_share_mode(struct tty_mode *shared);
void tty_restore_abandoned(void);
void tty_disown(void);

/* escape.c: splits output into text and escape sequences. */
struct escape {
    char text[512]; /* the sequence that is open, or else the last one */
    size_t len;
    bool is_open;
};
enum piece { PIECE_TEXT, PIECE_UNFINISHED, PIECE_SEQUENCE };
enum piece escape_scan(struct escape *escape, const char *data, size_t len, size_t *taken);
bool escape_is_string(const struct escape *escape);
bool escape_is_cancelled(const struct escape *escape);
bool escape_is_control_mode(const struct escape *escape);

/* screen.c: tracks the modes that a tool sets. A zeroed struct is a terminal with none set. */
struct key_stack {
    int flags[16], depth; /* flags[0] is in force while nothing is pushed */
};
struct modes {
    int alternate;            /* the mode by which the alternate screen was entered, or 0 */
    unsigned changed;         /* a bit for each private mode that is not at its default */
    struct key_stack keys[2]; /* kitty's keyboard flags, on the main and the alternate screen */
    int other_keys;           /* xterm's modifyOtherKeys */
    int cursor_shape;
    int top, bottom;                       /* of the scroll region */
    uint64_t attributes, saved_attributes; /* a bit for each SGR number that would turn one off */
    bool has_keypad, inserts, draws_lines, is_in_link;
};
struct screen {
    struct escape escape;
    struct modes modes;
};
enum piece screen_scan(struct screen *screen, const char *data, size_t len, size_t *taken);
void screen_feed(struct screen *screen, const char *data, size_t len);
bool screen_needs_redraw(const struct screen *screen);
const char *screen_undo(const struct screen *screen);
const char *screen_redo(const struct screen *screen);

/* clipboard.c: keeps a tool from reading the clipboard. Both structs start zeroed. */
struct clipboard_filter {
    char head[512]; /* what is held back of an OSC, from its number on */
    size_t len;
    bool is_in_head;
    bool is_wrapped, begins_dcs; /* within a DCS, and at its first byte */
    unsigned escapes;            /* how many ESC have just come */
    bool is_interrupted;         /* other control characters have come among those */
    uint32_t recent;             /* the last four bytes */
};
#define CLIPBOARD_ROOM(len) (4 * (size_t)(len) + 2 * sizeof(struct clipboard_filter))
size_t clipboard_filter(struct clipboard_filter *filter, const char *data, size_t len, char *out);
struct clipboard_reply {
    enum { REPLY_NONE, REPLY_HEAD, REPLY_DATA } part;
    uint64_t recent; /* the last eight bytes */
};
size_t clipboard_empty_replies(struct clipboard_reply *reply, char *keys, size_t len);

/* display.c: writes a tool's output, and restores the terminal afterwards. */
enum { REDRAW_MS = 300 }; /* how long a false size lasts, to make a tool redraw */
int display_open(struct err *err);
ssize_t display_write(int fd, const char *data, size_t len);
int display_write_all(int fd, const char *data, size_t len);
const struct screen *display_screen(void);
bool display_is_in_control_mode(void);
void display_restore(void);
void display_suspend(void);
bool display_resume(void);
void display_disown(void);

/* keys.c: recognises control keys and bracketed pastes. */
#define PASTE_START "\033[200~"
#define PASTE_END "\033[201~"
struct bracket {
    bool is_open;   /* within a bracketed paste */
    size_t matched; /* bytes of the next mark */
};
size_t key_length(const char *keys, size_t len, int control);
bool key_is_unfinished(const char *keys, size_t len);
void bracket_track(struct bracket *bracket, char byte);

/* poll.c: a poll that also works on macOS's terminals. */
int tty_poll(struct pollfd *fds, size_t count, int timeout_ms);

/* signals.c: queues signals for the tool, and stops or ends dbox as a shell expects. */
void signals_exit_at_once(void);
int signals_queue(struct err *err);
void signals_follow_terminal(bool follows);
void signals_ignore(void);
void signals_default(void);
bool signals_stop_is_wanted(void);
void signals_stop(int number, bool whole_job);
_Noreturn void signals_die_of(int number);
int signals_fatal(void);
int signals_fd(void);
int signals_next(void);

/* message.c: dbox's own messages, all on stderr. */
enum colour { BOLD = 1, DIM = 2, RED = 31, GREEN = 32, YELLOW = 33, CYAN = 36 };
const char *paint(int fd, enum colour colour, const char *text);
void note(const char *format, ...) PRINTF(1);
void warn(const char *format, ...) PRINTF(1);
void report_error(const struct err *err);
void report_warning(const struct err *err);
bool can_ask(void);
bool ask(const char *question, bool by_default);
void warn_once(const char *state, const char *message, const char *hint);
void progress(const char *text);
void progress_end(void);

/* table.c: aligned columns on stdout. `dim_last` dims the last, and keeps it from wrapping. */
struct table {
    struct list *rows;
    size_t len;
    bool dim_last;
};
void table_add(struct table *table, struct list cells);
void table_print(const struct table *table);
