/*
 * Looks at what the user types, on its way to the tool. Ctrl-V with a picture on the clipboard, or
 * a paste of pictures' paths, becomes a paste of their paths in the container. Later keys wait
 * behind it, and all else passes as it came.
 */
#include "bridge/gate.h"
#include "term/term.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PASTE_START "\033[200~"
#define PASTE_END "\033[201~"

enum {
    MARK = sizeof(PASTE_START) - 1,
    REST_MS = 50, /* for the rest of a paste that may be paths */
    CTRL_C = 3,
#ifdef __APPLE__
    FIRST_BYTE_MS = 3000, /* osascript converts the whole picture first */
#else
    FIRST_BYTE_MS = 1000,
#endif
    CLIPBOARD_MS = 5000,
    COPY_MS = 60000,
};

/* As a byte, and as the kitty protocol and xterm send it, with Caps Lock and Num Lock too. */
static const char *const paste_keys[] = {"\026",         "\033[118;5u",   "\033[118;5:1u",
                                         "\033[118;69u", "\033[118;133u", "\033[27;5;118~"};

bool paste_is_waiting(const struct paste *paste)
{
    return paste->since_ms != 0;
}

static bool is_at(const struct paste *paste, size_t at, const char *text)
{
    return paste->typed.len - at >= strlen(text) &&
           memcmp(paste->typed.data + at, text, strlen(text)) == 0;
}

static size_t key_at(const struct paste *paste, size_t at)
{
    for (size_t i = 0; i < COUNT(paste_keys); i++)
        if (is_at(paste, at, paste_keys[i]))
            return strlen(paste_keys[i]);
    return 0;
}

/* Passes on `least` bytes, and then all up to the next key or paste. Marks may span two reads. */
static void pass(struct paste *paste, size_t least)
{
    size_t len = 0;

    for (; len < paste->typed.len; len++) {
        if (len >= least && !paste->is_in_text &&
            (key_at(paste, len) || is_at(paste, len, PASTE_START)))
            break;
        memmove(paste->last, paste->last + 1, MARK - 1);
        paste->last[MARK - 1] = paste->typed.data[len];
        if (memcmp(paste->last, paste->is_in_text ? PASTE_END : PASTE_START, MARK) == 0)
            paste->is_in_text = !paste->is_in_text;
    }
    buf_add(&paste->cleared, paste->typed.data, len);
    buf_drop(&paste->typed, len);
}

/* Replaces the key or the paste with the places, or without them passes it on. */
static void conclude(struct paste *paste, bool has_worked)
{
    if (has_worked) {
        buf_add(&paste->cleared, paste->places.data, paste->places.len);
        buf_drop(&paste->typed, paste->taken);
    } else {
        pass(paste, paste->taken);
    }
    unlink(paste->saved);
    paste->pictures = (struct list){0};
    paste->taken = paste->places.len = 0;
    paste->since_ms = 0;
}

/* A paste for each, since agents take only a lone path for a picture. */
static void add_place(struct paste *paste, const char *place)
{
    buf_str(&paste->places, paste->places.len > 0 ? " " PASTE_START : PASTE_START);
    buf_str(&paste->places, place);
    buf_str(&paste->places, PASTE_END);
}

/* One that the container sees needs no copy, unless its name would need quotes. */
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
    add_place(paste, place);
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
    if (clock_ms() - paste->since_ms > (info.st_size ? CLIPBOARD_MS : FIRST_BYTE_MS) ||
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

/* At a paste's start mark. Returns false while it waits for the rest. */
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
        if ((paste->taken = key_at(paste, 0)) && !(paste->saver = clipboard_save(paste->saved)))
            conclude(paste, false);
        else if (!paste->taken && !take_paste(paste))
            return;
    }
}
