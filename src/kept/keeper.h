/* The parts of a keeper, which only this folder calls. */
#pragma once

#include "kept/kept.h"
#include "term/term.h"

/* What a client sends: a letter and four bytes, in network order. Keys then follow. */
enum request { REQUEST_KEYS = 'k', REQUEST_SIZE = 's', REQUEST_SIGNAL = 'g' };
enum { REQUEST_HEAD = 5, CHUNK = 32 << 10 };

/* log.c: the output, in numbered files. Without a terminal, records tell stdout from stderr. */
struct log {
    const char *dir;
    bool has_records;
    int fd, number;
    off_t size;      /* how much of the current file has been written or read */
    bool has_gap;    /* output is missing just before that place */
    int64_t dropped; /* how many bytes could not be written */
};

void log_write(struct log *log, int stream, const char *data, size_t len);
void log_open_end(struct log *log);
void log_open_oldest(struct log *log);
void log_open_last(struct log *log, off_t bytes);
size_t log_read(struct log *log, int *stream, char data[CHUNK]);

/* replay.c: handles terminal queries in old output, and while nobody is attached. */
void replay_filter(struct escape *escape, const char *data, size_t len, struct buf *shown);
void replay_answer(struct screen *screen, const char *data, size_t len, struct buf *answers);

/* detach.c: finds the detach key in the input. */
struct detach {
    int key;
    struct buf typed; /* read, and not yet passed on */
    struct bracket paste;
    int64_t held_ms; /* when an incomplete key was first held back, or 0 */
};

bool detach_scan(struct detach *detach, struct buf *keys);
int detach_wait_ms(const struct detach *detach);

/* attach.c: `connection` leads to the keeper, or -1 if that has ended. */
int client_run(const char *dir, const struct run *record, int connection, bool is_starter,
               struct err *err);
