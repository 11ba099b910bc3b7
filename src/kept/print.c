/* --logs: a kept run's output as plain text. The log stays as it is, for `d -a`. */
#include "kept/keeper.h"

enum { FOLLOW_MS = 100 };

struct plain {
    struct escape escape;
    int newlines; /* how many the text ends in */
    bool has_return;
};

static void put(struct plain *plain, char c, struct buf *text)
{
    if (c == '\n' && plain->newlines >= 2)
        return;
    plain->newlines = c == '\n' ? plain->newlines + 1 : 0;
    buf_add(text, &c, 1);
}

static void end_line(struct plain *plain, struct buf *text)
{
    if (plain->newlines == 0)
        put(plain, '\n', text);
}

/* Programs that draw a screen move the cursor where others print a space or a line's end. */
static void imitate(struct plain *plain, struct buf *text)
{
    const char *sequence = plain->escape.text;
    char last = sequence[plain->escape.len - 1];

    if (sequence[1] != '[' || !last)
        return;
    if (strchr("CG", last) && plain->newlines == 0)
        put(plain, ' ', text);
    else if (strchr("ABEFHfd", last))
        end_line(plain, text);
}

static void add_text(struct plain *plain, const char *data, size_t len, struct buf *text)
{
    for (const char *c = data; c != data + len; c++) {
        if (plain->has_return && *c != '\n' && *c != '\r') /* the line is drawn again */
            end_line(plain, text);
        plain->has_return = *c == '\r';
        if (*c == '\n' || *c == '\t' || ((unsigned char)*c >= ' ' && *c != 0x7f))
            put(plain, *c, text);
    }
}

static struct buf make_plain(struct plain *plain, const char *data, size_t len, bool is_screen)
{
    struct buf text = {0};

    for (size_t at = 0, taken; at < len; at += taken) {
        enum piece piece = escape_scan(&plain->escape, data + at, len - at, &taken);

        if (piece == PIECE_TEXT && !is_screen)
            buf_add(&text, data + at, taken);
        else if (piece == PIECE_TEXT)
            add_text(plain, data + at, taken, &text);
        else if (piece == PIECE_SEQUENCE && is_screen)
            imitate(plain, &text);
    }
    return text;
}

/* With `follows`, goes on until the run has ended. */
int kept_print(const struct run *run, bool follows, struct err *err)
{
    struct log log = {run->kept, .has_records = !run->tty, .fd = -1};
    struct plain plains[3] = {[STDOUT_FILENO].newlines = 2};
    char chunk[CHUNK];
    int stream;

    log_open_oldest(&log);
    for (bool is_last = !follows;;) {
        uint64_t mark = arena_mark();
        size_t len = log_read(&log, &stream, chunk);

        if (log.has_gap)
            warn("earlier output is gone: a kept run keeps its last 256 MB");
        log.has_gap = false;
        if (len > 0) {
            struct buf text = make_plain(&plains[stream], chunk, len, run->tty);

            if (display_write_all(stream, buf_text(&text), text.len) < 0 && stream == STDOUT_FILENO)
                return errno == EPIPE ? 0 : fail_errno(err, "cannot write the output");
        } else if (is_last) {
            return 0;
        } else if (!(is_last = !file_is_locked(run_record_path(run->kept)))) {
            sleep_ms(FOLLOW_MS);
        }
        arena_release(mark);
    }
}
