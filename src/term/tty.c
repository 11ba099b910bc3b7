/* Raw mode, and the ways back from it. */
#include "term/term.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static struct termios cooked;
static volatile sig_atomic_t is_raw;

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

/* Notes the current mode as the one to go back to. */
void tty_remember(void)
{
    if (!is_raw)
        tcgetattr(STDIN_FILENO, &cooked);
}

static struct termios raw_mode(void)
{
    struct termios raw = cooked;

    cfmakeraw(&raw);
    return raw;
}

/* TCSADRAIN, here and below, keeps what the user typed ahead. */
void tty_make_raw(void)
{
    tty_remember();
    struct termios raw = raw_mode();
    is_raw = 1;
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
}

bool tty_is_raw(void)
{
    return is_raw;
}

/* Safe to repeat, and to call from a signal handler. */
void tty_restore(void)
{
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &cooked);
    is_raw = 0;
}

/*
 * Lets the reaper undo raw mode after dbox was killed, unless a shell has changed the mode since.
 */
void tty_restore_for(int fd)
{
    struct termios now, raw = raw_mode();

    if (tcgetattr(fd, &now) == 0 && now.c_lflag == raw.c_lflag && now.c_oflag == raw.c_oflag)
        tcsetattr(fd, TCSANOW, &cooked);
}

/* Undoes what a full-screen tool had no chance to: second screen, cursor, mouse, paste, keys. */
void tty_reset_screen(void)
{
    static const char reset[] = "\0337\033[?1049l\0338\033[?25h\033[0m"
                                "\033[?1000l\033[?1002l\033[?1003l\033[?1004l\033[?1006l"
                                "\033[?2004l\033[>4;0m\r\n";

    write_all(STDOUT_FILENO, reset, sizeof(reset) - 1);
}

/* Forgets raw mode without restoring it. Once dbox is a background job, the shell owns the mode. */
void tty_disown(void)
{
    is_raw = 0;
}
