/* Notes, warnings, errors, questions and progress. */
#include "term/term.h"

static bool progress_shown;

static bool is_fancy(int fd)
{
    return isatty(fd) && !streq(env_value("TERM"), "dumb");
}

const char *paint(int fd, enum colour colour, const char *text)
{
    return is_fancy(fd) && !env_value("NO_COLOR") ? fmt("\033[%dm%s\033[0m", colour, text) : text;
}

static const char *line_end(void)
{
    return tty_is_raw() && isatty(STDERR_FILENO) ? "\r\n" : "\n";
}

static void say(const char *label, const char *text)
{
    progress_end();
    fprintf(stderr, "dbox: %s%s%s", label, text_printable(text), line_end());
}

void note(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    say("", vfmt(format, args));
    va_end(args);
}

void warn(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    report_warning(&(struct err){.message = vfmt(format, args)});
    va_end(args);
}

static void report(enum colour colour, const char *label, const struct err *err)
{
    const char *where = err->origin.file ? fmt("%s: ", origin_text(err->origin)) : "";

    say(paint(STDERR_FILENO, colour, label), fmt("%s%s", where, err->message));
    FOR_EACH_TEXT (line, list_lines(err->hint))
        fprintf(stderr, "  %s%s", text_printable(line), line_end());
}

void report_error(const struct err *err)
{
    report(RED, "error: ", err);
}

void report_warning(const struct err *err)
{
    report(YELLOW, "warning: ", err);
}

/* Gives a warning only the first time. A file in the state directory records that it was given. */
void warn_once(const char *state, const char *message, const char *hint)
{
    const char *path = fmt("%s/said/%s", state, digest_of(LIST(message)));

    if (path_exists(path))
        return;
    report_warning(&(struct err){.message = message, .hint = hint});
    file_replace(path, message, &(struct err){0});
}

bool can_ask(void)
{
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

/* Asks for yes or no. It reads a byte at a time, to leave later input for the tool. */
bool ask(const char *question, bool by_default)
{
    for (;;) {
        struct buf line = {0};
        char byte = 0;

        fprintf(stderr, "dbox: %s [%s] ", question, by_default ? "Y/n" : "y/N");
        while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n')
            buf_add(&line, &byte, 1);
        const char *answer = text_upper(text_trim(buf_text(&line)));
        if (byte != '\n' || list_has(LIST("N", "NO"), answer))
            return false;
        if (list_has(LIST("", "Y", "YES"), answer))
            return *answer || by_default;
    }
}

/* A spinner and one line that the next call overwrites. Silent without a terminal. */
void progress(const char *text)
{
    struct winsize size = {0};

    if (!is_fancy(STDERR_FILENO))
        return;
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    fprintf(stderr, "\r%c %.*s\033[K", "|/-\\"[clock_ms() / 150 % 4],
            size.ws_col > 8 ? size.ws_col - 3 : 77, text_printable(text));
    progress_shown = true;
}

void progress_end(void)
{
    if (progress_shown)
        fputs("\r\033[K", stderr);
    progress_shown = false;
}
