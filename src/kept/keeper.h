/* The parts of a keeper, which only this folder calls. */
#pragma once

#include "kept/kept.h"

#include <stdint.h>

/* What a client sends: a letter and four bytes, in network order. Keys then follow. */
enum request { REQUEST_KEYS = 'k', REQUEST_SIZE = 's', REQUEST_SIGNAL = 'g' };
enum { REQUEST_HEAD = 5, CHUNK = 32 << 10 };

/* log.c: numbered files, of which the oldest go. Without a terminal they hold records. */
struct log {
    const char *dir;
    bool has_records;
    int fd, number;
    off_t size; /* written or read, of the present file */
    bool has_gap;
};

void log_write(struct log *log, int stream, const char *data, size_t len);
void log_open_end(struct log *log);
void log_open_oldest(struct log *log);
void log_open_last(struct log *log, off_t bytes);
size_t log_read(struct log *log, int *stream, char data[CHUNK]);

/* screen.c: as much of a terminal as it takes to leave one and come back. */
struct screen {
    char sequence[512]; /* the escape sequence that has begun */
    size_t len;
    char modes[16];            /* for each that is followed: 'h', 'l' or 0 */
    int key_flags, other_keys; /* of the kitty protocol, and of xterm's modifyOtherKeys */
};

void screen_feed(struct screen *screen, const char *data, size_t len, struct buf *shown,
                 struct buf *answers);
const char *screen_modes(const struct screen *screen);
#define SCREEN_RESET "\033[<9u\033[?1l\033>\033[?2026l\033[?2031l\033[?7h\0337\033[r\0338"

/* attach.c: `line` is a connection to the keeper, or -1 if that has ended. */
int attend(const char *dir, const cJSON *record, int line, bool is_starter, struct err *err);
