/*
 * The channel between dbox and dbox-inside, which docs/protocol.md specifies. Both ends are built
 * from this folder. It does no I/O and allocates nothing, so memory is bounded by what callers
 * lend.
 *
 * A running service keeps its dbox-inside, so these numbers and letters are a stored format.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WIRE_VERSION 1
#define WIRE_DOOR                                                                                  \
    "door.1" /* the FIFO by which a service of this version is asked for a channel                 \
              */

/* queue.c: bytes in a ring, first in, first out. */
struct queue {
    char *data;
    size_t size, start, len;
};
size_t queue_room(const struct queue *queue);
void queue_add(struct queue *queue, const void *data, size_t len);
size_t queue_front(const struct queue *queue, const char **data);
void queue_drop(struct queue *queue, size_t len);

/* frames.c: a frame is a type, a stream and a value. Only DATA has bytes after that. */
enum frame_type {
    FRAME_HELLO = 1, /* the sender's version; first in each direction */
    FRAME_DATA,      /* so many bytes of a stream follow */
    FRAME_WINDOW,    /* the sender can take so many more bytes of a stream */
    FRAME_END,       /* the sender has no more bytes for a stream */
    FRAME_CLOSE,     /* nobody reads a stream on the sender's side any more */
    FRAME_SIGNAL,    /* from the host: deliver this signal; from inside: it was delivered */
    FRAME_RESIZE,    /* from the host: rows << 16 | columns */
    FRAME_FOCUS, /* from the host: 1 when dbox becomes the foreground job, 0 when it stops being */
    FRAME_STARTED, /* from inside: the guards hold, and the errand has begun */
    FRAME_REFUSED, /* from inside: nothing has run; the reason came on STREAM_REASON */
    FRAME_STOPPED, /* from inside: this signal has stopped the tool */
    FRAME_EXIT,    /* from inside: the status, with the flags below */
    FRAME_TYPES
};
enum { EXIT_BY_SIGNAL = 0x100, EXIT_LEFT_PROCESSES = 0x200 };
enum stream_id { STREAM_IN, STREAM_OUT, STREAM_ERR, STREAM_ERRAND, STREAM_REASON, STREAM_COUNT };
enum {
    FRAME_HEAD = 8,
    ERRAND_LIMIT = 16 << 20, /* this and the next are the first windows; the others start shut */
    REASON_LIMIT = 8 << 10,
    WIRE_RESERVE = 16 << 10, /* of the outgoing queue, which DATA may not fill */
};

struct frame {
    enum frame_type type;
    enum stream_id stream;
    uint32_t value;
    const char *data; /* for DATA, which is handed on in pieces: `value` bytes */
};
struct flow {
    uint32_t window; /* the bytes that may still be sent */
    bool is_ended, is_closed;
};
enum wire_end { WIRE_HOST, WIRE_INSIDE };
struct wire {
    enum wire_end end;
    struct queue out; /* what waits to be written to the other end */
    struct flow flows[STREAM_COUNT];
    bool is_greeted;
    const char *fault; /* why the channel cannot go on, else NULL */
    unsigned char head[FRAME_HEAD];
    size_t head_len;
    struct frame coming; /* a DATA frame, with the bytes that are still to come */
};
typedef void (*wire_handler)(void *user, const struct frame *frame);
void wire_open(struct wire *wire, enum wire_end end, char *memory, size_t size);
void wire_send(struct wire *wire, enum frame_type type, uint32_t value);
size_t wire_room(const struct wire *wire, enum stream_id stream);
void wire_write(struct wire *wire, enum stream_id stream, const char *data, size_t len);
void wire_grant(struct wire *wire, enum stream_id stream, uint32_t len);
void wire_end(struct wire *wire, enum stream_id stream);
void wire_close(struct wire *wire, enum stream_id stream);
void wire_receive(struct wire *wire, const char *data, size_t len, wire_handler handler,
                  void *user);

/* An errand tells dbox-inside what to run. It is items: a letter, a text and a zero byte each. */
enum item {
    ITEM_ARGUMENT = 'a',
    ITEM_SET = 'e', /* NAME=VALUE; this and the next two apply in their order */
    ITEM_UNSET = 'u',
    ITEM_ENV_FILE = 's',
    ITEM_PRE_HOOK = '<',
    ITEM_POST_HOOK = '>',
    ITEM_WORKDIR = 'w',
    ITEM_FORWARD = 'f',  /* the argument of sandbox/forward */
    ITEM_TERMINAL = 't', /* ROWS COLUMNS */
    ITEM_PRESENT = 'v',  /* a path that must be there */
    ITEM_MASKED = 'h',
    ITEM_PROTECTED = 'r',
    ITEM_MASKED_ALIAS = 'H', /* another spelling of a guarded path, where case is ignored */
    ITEM_PROTECTED_ALIAS = 'R',
    ITEM_MOUNTED = 'c',  /* a path that must be a mount point */
    ITEM_IF_FOUND = 'p', /* the next other item counts only if the image has this program or path */
    ITEM_DEFAULT = 'd',  /* NAME=VALUE, unless the image sets it */
    ITEM_FILE = 'F',     /* the file that the next texts are written to */
    ITEM_NEW_FILE = 'E', /* the same, unless it holds something already */
    ITEM_TEXT = 'g',
    ITEM_UMASK = 'U',      /* in octal */
    ITEM_LIMIT = 'l',      /* NAME SOFT_LIMIT */
    ITEM_JOINED = 'j',     /* this and the rest have no text. Stderr goes where stdout goes */
    ITEM_BACKGROUND = 'b', /* dbox starts as a background job */
    ITEM_SHELL = 'i',      /* the arguments are for a shell */
    ITEM_TMUX = 'x',
    ITEM_SURVEY = 'm', /* run nothing, and print the container's mounts */
};
#define ITEM_LETTERS "aeus<>wftvhrHRcpdFEgUljbixm"
