/*
 * Restores the user's terminal however a run ends. All of a tool's output to the terminal passes
 * through here, so dbox knows which modes to turn off. That state is in memory shared with a fork,
 * which restores the terminal if dbox is killed.
 */
#include "term/term.h"

enum { STALL_MS = 2000, MOST_AT_ONCE = 16 << 10 };

struct display {
    int fd;               /* stdout or stderr, whichever is the terminal */
    struct screen shown;  /* the terminal's state, once the present write is through */
    struct screen before; /* its state before that write */
    volatile bool is_writing;
    struct tty_mode mode;
};

static struct display *display;
static int lifeline[2];         /* the fork acts when dbox's end of this pipe closes */
static struct screen suspended; /* the tool's own state, while the terminal is the shell's */
static bool is_suspended;
static struct clipboard_filter filter; /* one for stdout and stderr, as they share the terminal */

/* Waits for dbox to end. It may die during a write, so the modes before and after are undone. */
static _Noreturn void clean_up_after_dbox(void)
{
    signals_ignore();
    setsid();
    close_all_but(lifeline[0]);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (!isatty(fd))
            close(fd);
    while (read(lifeline[0], &(char){0}, 1) < 0 && errno == EINTR)
        continue;

    const char *undo = screen_undo(&display->shown);
    if (display->is_writing && !streq(undo, screen_undo(&display->before)))
        undo = fmt("%s%s", screen_undo(&display->before), undo);
    tty_restore_abandoned();
    write_all(display->fd, undo, strlen(undo));
    /* A shell that was quicker has put its prompt on the alternate screen, which is now gone. */
    if (display->shown.modes.alternate)
        note("the terminal is restored; press Enter if there is no prompt");
    _exit(0);
}

/* Call before a tool's first output. Does nothing if neither output is a terminal. */
int display_open(struct err *err)
{
    int fd = isatty(STDOUT_FILENO) ? STDOUT_FILENO : STDERR_FILENO;

    if (!isatty(fd))
        return 0;
    void *shared =
        mmap(NULL, sizeof(*display), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || pipe_private(lifeline) < 0)
        return fail_errno(err, "cannot prepare to restore the terminal");
    display = shared;
    display->fd = fd;
    tty_share_mode(&display->mode);

    pid_t pid = fork();
    if (pid < 0)
        return fail_errno(err, "cannot start the process that restores the terminal");
    if (pid == 0)
        clean_up_after_dbox();
    close(lifeline[0]);
    return 0;
}

/* As write(), and notes the modes that the bytes set. */
static ssize_t write_tracked(int fd, const char *data, size_t len)
{
    if (!display)
        return write(fd, data, len);
    display->before = display->shown;
    display->is_writing = true;
    screen_feed(&display->shown, data, len);

    ssize_t wrote = write(fd, data, len);
    size_t done = wrote > 0 ? (size_t)wrote : 0;
    if (done < len) {
        display->shown = display->before;
        screen_feed(&display->shown, data, done);
    }
    display->is_writing = false;
    if (is_suspended)
        screen_feed(&suspended, data, done);
    return wrote;
}

/*
 * After a short write of filtered output, filters the data anew up to that place, and returns how
 * much of it that took. What the last byte has released beyond the place must be written now.
 */
static ssize_t settle(int fd, const char *data, size_t wrote)
{
    char out[CLIPBOARD_ROOM(1)];
    size_t taken = 0, made = 0, last = 0;

    while (made < wrote)
        made += last = clipboard_filter(&filter, data + taken++, 1, out);
    for (size_t left = made - wrote; left > 0;) {
        tty_poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        ssize_t more = write_tracked(fd, out + last - left, left);

        if (more < 0 && errno != EINTR && errno != EAGAIN)
            return -1;
        left -= (size_t)MAX(more, 0);
    }
    return (ssize_t)taken;
}

/* As write(), for a tool's output to a descriptor that is the terminal. */
ssize_t display_write(int fd, const char *data, size_t len)
{
    static char out[CLIPBOARD_ROOM(MOST_AT_ONCE)];
    struct clipboard_filter before = filter;
    size_t taken = MIN(len, MOST_AT_ONCE), made = clipboard_filter(&filter, data, taken, out);
    ssize_t wrote = made > 0 ? write_tracked(fd, out, made) : 0;

    if (wrote == (ssize_t)made)
        return (ssize_t)taken;
    filter = before;
    return wrote < 0 ? -1 : settle(fd, data, (size_t)wrote);
}

/* Writes a tool's output to any descriptor. Only a terminal gets other than the exact bytes. */
int display_write_all(int fd, const char *data, size_t len)
{
    if (!isatty(fd))
        return write_all(fd, data, len);
    for (size_t done = 0; done < len;) {
        ssize_t wrote = display_write(fd, data + done, len - done);

        if (wrote < 0 && errno != EINTR)
            return -1;
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    return 0;
}

/* The modes that the terminal is in, or NULL if there is none. */
const struct screen *display_screen(void)
{
    return display ? &display->shown : NULL;
}

/* Turns the tool's modes off. If the terminal is stalled, dbox leaves that to the fork. */
static void undo_modes(void)
{
    const char *undo = screen_undo(&display->shown);
    struct pollfd ready = {.fd = display->fd, .events = POLLOUT};

    if (!*undo || tty_poll(&ready, 1, STALL_MS) == 0)
        return;
    write_all(display->fd, undo, strlen(undo));
    display->shown = (struct screen){0};
}

/* Restores the terminal at the end of a run. */
void display_restore(void)
{
    if (display)
        undo_modes();
    tty_restore();
    if (display)
        close(lifeline[1]);
    display = NULL;
    is_suspended = false;
}

/* Whether the terminal speaks tmux's protocol, as iTerm2 does under `tmux -CC`. */
bool display_is_in_control_mode(void)
{
    return display && display->shown.escape.is_open &&
           escape_is_control_mode(&display->shown.escape);
}

/* Restores the terminal until display_resume. tmux's control mode stays on: it cannot resume. */
void display_suspend(void)
{
    if (display && !display_is_in_control_mode()) {
        if (!is_suspended)
            suspended = display->shown;
        is_suspended = true;
        undo_modes();
    }
    tty_restore();
}

/* Sets the tool's modes again. Returns whether the tool has to be made to redraw. */
bool display_resume(void)
{
    if (!is_suspended)
        return false;
    is_suspended = false;
    undo_modes(); /* those that the tool has set in the background */

    const struct escape *escape = &suspended.escape;
    const char *redo = fmt("%s%s", screen_redo(&suspended), escape->is_open ? escape->text : "");
    display_write_all(display->fd, redo, strlen(redo));
    return screen_needs_redraw(&suspended);
}

/* Leaves the modes on, for a tool that goes on using them after dbox has ended. */
void display_disown(void)
{
    if (display)
        display->shown = (struct screen){0};
}
