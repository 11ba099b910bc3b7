/* Puts the terminal in raw mode, and restores it. */
#include "term/term.h"

static struct tty_mode own_mode, *mode = &own_mode;

/* Whether the tool gets a terminal of its own. */
bool tty_present(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

/* Whether reading stdin would stop dbox with SIGTTIN. */
bool tty_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);

    return foreground > 0 && foreground != getpgrp();
}

struct tty_size tty_size(void)
{
    struct winsize size = {0};

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col)
        return (struct tty_size){24, 80};
    return (struct tty_size){size.ws_row, size.ws_col};
}

static struct termios raw_from(struct termios cooked)
{
    cfmakeraw(&cooked);
    return cooked;
}

/* TCSADRAIN, here and below, keeps what the user typed ahead. */
void tty_make_raw(void)
{
    if (!mode->is_raw)
        tcgetattr(STDIN_FILENO, &mode->cooked);

    struct termios raw = raw_from(mode->cooked);
    mode->is_raw = 1;
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
}

bool tty_is_raw(void)
{
    return mode->is_raw;
}

/* Safe to repeat, and to call from a signal handler. */
void tty_restore(void)
{
    if (mode->is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &mode->cooked);
    mode->is_raw = 0;
}

/* From now on the mode is recorded in `shared`, where another process can see it. */
void tty_share_mode(struct tty_mode *shared)
{
    *shared = *mode;
    mode = shared;
}

/* Undoes raw mode after dbox was killed, unless a shell has changed the mode since. */
void tty_restore_abandoned(void)
{
    struct termios now, raw = raw_from(mode->cooked);

    if (mode->is_raw && tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == raw.c_lflag &&
        now.c_oflag == raw.c_oflag)
        tcsetattr(STDIN_FILENO, TCSANOW, &mode->cooked);
}

/* Forgets raw mode without restoring it. Once dbox is a background job, the shell owns the mode. */
void tty_disown(void)
{
    mode->is_raw = 0;
}
