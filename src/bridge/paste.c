/*
 * Scans the user's input on its way to the tool. Ctrl-V with a picture on the clipboard, or a paste
 * of pictures' paths, becomes a paste of their paths in the container. Later keys wait until that
 * is done. All other input passes unchanged.
 */
#include "bridge/broker.h"

enum {
    MARK = sizeof(PASTE_START) - 1,
    REST_MS = 50, /* for the rest of a paste that may be paths */
    CTRL_C = 3,
    CTRL_V = 026,
    FIRST_BYTE_MS = 1000,
    CLIPBOARD_MS = 5000,
    COPY_MS = 60000,
};

static bool is_at(const struct paste *paste, size_t at, const char *text)
{
    return paste->typed.len - at >= strlen(text) &&
           memcmp(paste->typed.data + at, text, strlen(text)) == 0;
}

static size_t key_at(const struct paste *paste, size_t at)
{
    return key_length(paste->typed.data + at, paste->typed.len - at, CTRL_V);
}

/* Passes on `least` bytes, and then all up to the next key, paste or line for tmux. */
static void pass(struct paste *paste, size_t least)
{
    size_t len = 0;

    for (; len < paste->typed.len; len++) {
        if (len >= least && !paste->text.is_open &&
            (display_is_in_control_mode() || key_at(paste, len) || is_at(paste, len, PASTE_START)))
            break;
        bracket_track(&paste->text, paste->typed.data[len]);
    }
    buf_add(&paste->cleared, paste->typed.data, len);
    buf_drop(&paste->typed, len);
}

/* Replaces the key or paste with the pictures' new paths, or on failure passes it on. */
static void conclude(struct paste *paste, bool has_worked)
{
    if (has_worked && paste->sent.commands)
        sendkeys_write(&paste->sent, paste->places.data, &paste->cleared);
    else if (has_worked)
        buf_add(&paste->cleared, paste->places.data, paste->places.len);
    if (has_worked)
        buf_drop(&paste->typed, paste->taken);
    else
        pass(paste, paste->taken);
    paste->sent.commands = 0;
    unlink(paste->saved);
    paste->pictures = (struct list){0};
    paste->taken = paste->places.len = 0;
    paste->since_ms = 0;
}

/* Copies a picture into the container, unless it is mounted there under a name without quotes. */
static bool send_picture(struct paste *paste, struct tunnels *tunnels, const char *path)
{
    static const char *const types[] = PICTURE_TYPES;
    const char *place = path == paste->saved ? NULL : view_place_of(paste->view, path);
    int type, fd = picture_open(path, &type);

    if (fd < 0)
        return false;
    if (place && text_is_made_of(place, "/._-")) {
        close(fd);
    } else {
        int number = (uint16_t)(paste->serial++ * COUNT(types) + type);

        place = fmt("%s/%d.%s", paste->folder, number, types[type]);
        paste->verdict = VERDICT_PENDING;
        tunnels_open(tunnels, fd, TUNNEL_PICTURE, number)->verdict = &paste->verdict;
    }
    /* Each path is a paste of its own, since agents recognise only a lone path as a picture. */
    buf_fmt(&paste->places, "%s" PASTE_START "%s" PASTE_END, paste->places.len > 0 ? " " : "",
            place);
    return true;
}

static bool is_cancelled(const struct paste *paste)
{
    return memchr(paste->typed.data + paste->taken, CTRL_C, paste->typed.len - paste->taken);
}

static void copy_pictures(struct paste *paste, struct tunnels *tunnels)
{
    while (paste->verdict == VERDICT_DONE && paste->pictures.len > 0 &&
           tunnels_can_open(tunnels, TUNNEL_PICTURE)) {
        if (!send_picture(paste, tunnels, paste->pictures.at[0])) {
            conclude(paste, false);
            return;
        }
        paste->pictures = list_of(paste->pictures.at + 1);
    }
    if (paste->verdict == VERDICT_DONE && paste->pictures.len == 0) {
        conclude(paste, true);
    } else if (is_cancelled(paste)) {
        conclude(paste, false);
    } else if (paste->verdict == VERDICT_FAILED || clock_ms() - paste->since_ms > COPY_MS) {
        warn("the image could not be written in the container");
        conclude(paste, false);
    }
}

static void await_clipboard(struct paste *paste)
{
    struct stat info = {0};

    stat(paste->saved, &info);
    if (clock_ms() - paste->since_ms >
            (info.st_size || clipboard_is_slow() ? CLIPBOARD_MS : FIRST_BYTE_MS) ||
        is_cancelled(paste) || info.st_size > PICTURE_LIMIT)
        kill(paste->saver, SIGKILL);
    int status;
    if (waitpid(paste->saver, &status, WNOHANG) == 0)
        return;
    paste->saver = 0;
    if (status == 0 || info.st_size > PICTURE_LIMIT)
        paste->pictures = LIST(paste->saved);
    else
        conclude(paste, false);
}

/* Handles a paste at the start of the input. Returns false while the rest has yet to arrive. */
static bool take_paste(struct paste *paste)
{
    const char *text = paste->typed.data + MARK;
    const char *end = memmem(text, paste->typed.len - MARK, PASTE_END, MARK);
    size_t len = end ? (size_t)(end - text) : paste->typed.len - MARK;
    bool could_be_paths = could_name_pictures(text, len);

    if (could_be_paths && !end && clock_ms() - paste->since_ms < REST_MS)
        return false;
    paste->taken = end ? MARK + len + MARK : MARK;
    if (could_be_paths && end)
        paste->pictures = pictures_named(paste->view, text_copy(text, len));
    if (paste->pictures.len == 0)
        conclude(paste, false);
    return true;
}

static void take_key(struct paste *paste, size_t len)
{
    paste->taken = len;
    if (!(paste->saver = clipboard_save(paste->saved)))
        conclude(paste, false);
}

/* As take_paste, for a line of tmux commands that sends one key or one whole paste. */
static bool take_line(struct paste *paste)
{
    const char *end = memchr(paste->typed.data, '\r', paste->typed.len);

    if (!end && clock_ms() - paste->since_ms < REST_MS)
        return false;
    paste->taken = end ? (size_t)(end - paste->typed.data) + 1 : paste->typed.len;

    uint64_t mark = arena_mark();
    const struct buf *keys = &paste->sent.keys;
    if (end && sendkeys_read(text_copy(paste->typed.data, paste->taken - 1), &paste->sent)) {
        if (key_length(keys->data, keys->len, CTRL_V) == keys->len) {
            take_key(paste, paste->taken);
            return true;
        }
        if (starts_with(keys->data, PASTE_START) && ends_with(keys->data, PASTE_END) &&
            could_name_pictures(keys->data + MARK, keys->len - MARK - MARK))
            paste->pictures =
                pictures_named(paste->view, text_copy(keys->data + MARK, keys->len - MARK - MARK));
    }
    if (paste->pictures.len == 0) {
        arena_release(mark);
        conclude(paste, false);
    }
    return true;
}

/* Moves what it can from `typed` to `cleared`. */
void paste_advance(struct paste *paste, struct tunnels *tunnels)
{
    while (paste->typed.len > 0) {
        if (paste->saver)
            await_clipboard(paste);
        if (paste->taken && !paste->saver)
            copy_pictures(paste, tunnels);
        if (paste->taken)
            return;
        if (!paste->since_ms)
            pass(paste, 0);
        if (paste->typed.len == 0)
            return;
        paste->since_ms = paste->since_ms ? paste->since_ms : clock_ms();
        paste->verdict = VERDICT_DONE;
        if (key_at(paste, 0))
            take_key(paste, key_at(paste, 0));
        else if (!(is_at(paste, 0, PASTE_START) ? take_paste(paste) : take_line(paste)))
            return;
    }
}
