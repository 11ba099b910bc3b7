/* A kept run's log. A record is a stream number, a two-byte length, and that many bytes. */
#include "kept/keeper.h"

enum { FILE_BYTES = 32 << 20, FULL_FILES = 8, RECORD_HEAD = 3 };

/* Uses a static buffer, because a run may print for days and the arena would grow. */
static const char *path_of(const struct log *log, int number)
{
    static char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/log.%d", log->dir, number);
    return path;
}

static void move_to(struct log *log, int number, int flags)
{
    if (log->fd >= 0)
        close(log->fd);
    log->fd = open(path_of(log, number), flags | O_CLOEXEC, 0600);
    log->number = number;
    log->size = 0;
}

/* Writes all of it or nothing. */
static bool append(struct log *log, int stream, const char *data, size_t len)
{
    static char record[RECORD_HEAD + CHUNK];
    size_t head = log->has_records ? RECORD_HEAD : 0;

    if (log->size >= FILE_BYTES) {
        unlink(path_of(log, log->number - FULL_FILES));
        move_to(log, log->number + 1, O_WRONLY | O_CREAT);
    } else if (log->fd < 0) {
        move_to(log, log->number, O_WRONLY | O_CREAT);
    }
    memcpy(record, (char[]){(char)stream, (char)(len >> 8), (char)len}, RECORD_HEAD);
    memcpy(record + head, data, len);
    if (pwrite(log->fd, record, head + len, log->size) != (ssize_t)(head + len)) {
        (void)!ftruncate(log->fd, log->size);
        return false;
    }
    log->size += (off_t)(head + len);
    return true;
}

/* On a full disk the bytes are dropped, as the run must not wait. A line marks the place. */
void log_write(struct log *log, int stream, const char *data, size_t len)
{
    static const char mark[] = "\r\ndbox: some output is missing here\r\n";

    if (log->has_gap)
        log->has_gap = !append(log, STDERR_FILENO, mark, strlen(mark));
    if (log->has_gap || !append(log, stream, data, len)) {
        log->has_gap = true;
        log->dropped += (int64_t)len;
    }
}

/* The lowest number from `least` on, or with `least` -1 the highest. Returns -1 for none. */
static int find_number(const struct log *log, int least)
{
    uint64_t mark = arena_mark();
    int found = -1;

    FOR_EACH_TEXT (name, dir_names(log->dir)) {
        int number = starts_with(name, "log.") ? (int)strtol(name + strlen("log."), NULL, 10) : -2;

        if (least < 0 ? number > found : number >= least && (found < 0 || number < found))
            found = number;
    }
    arena_release(mark);
    return found;
}

/* Opens the log for appending. */
void log_open_end(struct log *log)
{
    int newest = find_number(log, -1);

    move_to(log, MAX(newest, 0), O_WRONLY | O_CREAT);
    log->size = lseek(log->fd, 0, SEEK_END);
    log->has_gap = false;
}

void kept_clear_log(const char *dir)
{
    struct log log = {.dir = dir};

    for (int number; (number = find_number(&log, -1)) >= 0 && unlink(path_of(&log, number)) == 0;)
        continue;
}

void log_open_oldest(struct log *log)
{
    int oldest = find_number(log, 0);

    move_to(log, MAX(oldest, 0), O_RDONLY);
    log->has_gap = oldest > 0;
}

/* Opens a log that has no records, to read its last `bytes` bytes. */
void log_open_last(struct log *log, off_t bytes)
{
    int newest = find_number(log, -1);

    move_to(log, MAX(newest, 0), O_RDONLY);
    off_t size = lseek(log->fd, 0, SEEK_END);
    if (size < bytes && newest > 0) {
        move_to(log, newest - 1, O_RDONLY);
        size += lseek(log->fd, 0, SEEK_END);
    }
    log->size = size > bytes ? size - bytes : 0;
}

static size_t read_here(struct log *log, int *stream, char data[CHUNK])
{
    unsigned char head[RECORD_HEAD] = {STDOUT_FILENO, CHUNK >> 8, 0};
    off_t at = log->size + (log->has_records ? RECORD_HEAD : 0);

    if (log->has_records && pread(log->fd, head, RECORD_HEAD, log->size) != RECORD_HEAD)
        return 0;
    ssize_t len = head[1] << 8 | head[2],
            got = len > CHUNK ? -1 : pread(log->fd, data, (size_t)len, at);
    if (got <= 0 || (log->has_records && got < len))
        return 0;
    *stream = head[0] == STDERR_FILENO ? STDERR_FILENO : STDOUT_FILENO;
    log->size = at + got;
    return (size_t)got;
}

/* Returns 0 when all that has been written so far is read. */
size_t log_read(struct log *log, int *stream, char data[CHUNK])
{
    size_t got = read_here(log, stream, data);

    if (got > 0 || (log->fd >= 0 && log->size < FILE_BYTES))
        return got;
    int wanted = log->number + (log->fd >= 0), next = find_number(log, wanted);
    if (next < 0)
        return 0;
    log->has_gap |= next > wanted;
    move_to(log, next, O_RDONLY);
    return read_here(log, stream, data);
}
