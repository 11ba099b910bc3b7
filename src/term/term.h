/* The user's terminal: its mode, its signals, and what dbox itself says on it. */
#pragma once

#include "base/base.h"

/* tty.c */
struct tty_size {
    int rows, cols;
};
bool tty_present(void);
bool tty_in_background(void);
struct tty_size tty_size(void);
void tty_make_raw(void);
bool tty_is_raw(void);
void tty_restore(void);
void tty_restore_for(int fd);
void tty_remember(void);
void tty_reset_screen(void);
void tty_disown(void);

/* poll.c */
struct pollfd;
int tty_poll(struct pollfd *fds, size_t count, int timeout_ms);

/* signals.c */
void signals_exit_at_once(void);
int signals_queue(struct err *err);
void signals_follow_terminal(bool follows);
void signals_ignore(void);
void signals_default(void);
void signals_stop(int number, bool whole_job);
_Noreturn void signals_die_of(int number);
bool signal_asks_to_end(int number);
int signals_fatal(void);
int signals_fd(void);
int signals_next(void);

/* message.c: all of it goes to stderr. */
enum colour { BOLD = 1, DIM = 2, RED = 31, GREEN = 32, YELLOW = 33, CYAN = 36 };
const char *paint(int fd, enum colour colour, const char *text);
void note(const char *format, ...) PRINTF(1);
void warn(const char *format, ...) PRINTF(1);
void report_error(const struct err *err);
void report_warning(const struct err *err);
bool can_ask(void);
bool ask(const char *question, bool by_default);
void warn_once(const char *notes_dir, const struct err *err);
void progress(const char *text);
void progress_end(void);

/* table.c: aligned columns on stdout. The last can be an aside: dimmed, and kept on screen. */
struct table {
    struct list *rows;
    size_t len;
    bool dim_last;
};
void table_add(struct table *table, struct list cells);
void table_print(const struct table *table);
