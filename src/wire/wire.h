/*
 * The channel between dbox and dbox-inside. This file and exec.h define its frames and requests,
 * and docs/dev/protocol.md gives their encoding and order. Both ends are built from this folder.
 * The frames do no I/O and allocate nothing; tunnels hold at most their windows.
 *
 * A running service keeps its dbox-inside, so these numbers and letters are a stored format.
 */
#pragma once

#include "wire/posix.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(index) __attribute__((format(printf, index, (index) + 1)))

#define WIRE_VERSION 1
/* The FIFO by which a service of this version is asked for a channel. */
#define WIRE_SERVICE_FIFO "door.1"
/* The file in a service's sandbox that holds its exec request. */
#define WIRE_SERVICE_REQUEST "errand"

/* How a run reaches its sidecar: a port in the tool's container, and a shared volume. */
enum { PROXY_PORT = 31280 };
#define SIDECAR_DIR "/egress"
#define SIDECAR_ROOTS SIDECAR_DIR "/roots.pem"
#define SIDECAR_CONFIG "/config" /* in the sidecar alone */

/* arrays.c: both start as {0} and end in a zero. Each program supplies arena_resize. */
struct buf {
    char *data;
    size_t len, cap;
};
struct list {
    const char **at;
    size_t len, cap;
};
#define FOR_EACH_TEXT(name, list)                                                                  \
    for (const char *name, *const *name##_at = (list).at; name##_at && (name = *name##_at);        \
         name##_at++)
void *arena_resize(void *memory, size_t size) __attribute__((returns_nonnull));
void *array_grow(void *array, size_t len, size_t item_size) __attribute__((returns_nonnull));
void buf_add(struct buf *buf, const void *data, size_t len);
void list_add(struct list *list, const char *text);
void list_extend(struct list *list, struct list more);
#define LIST(...) list_of((const char *[]){__VA_ARGS__, NULL})
struct list list_of(const char *const *texts);
struct list records_of(struct buf bytes);

/* common.c */
bool streq(const char *a, const char *b);
bool starts_with(const char *text, const char *prefix);
bool list_has(struct list list, const char *text);
const char *list_lookup(struct list variables, const char *name);
const char *path_name(const char *path);
struct buf read_all(int fd);
void process_detach(void);
int64_t now_ms(void);
bool signal_asks_to_end(int number);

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
    FRAME_HELLO = 1, /* the sender's version, and the flag below; first in each direction */
    FRAME_DATA,      /* `value` bytes of a stream follow */
    FRAME_WINDOW,    /* the sender can take `value` more bytes of a stream */
    FRAME_END,       /* the sender has no more bytes for a stream */
    FRAME_CLOSE,     /* nobody reads a stream on the sender's side any more */
    FRAME_SIGNAL,    /* from the host: deliver this signal; from inside: it was delivered */
    FRAME_RESIZE,    /* from the host: rows << 16 | columns */
    FRAME_FOCUS, /* from the host: 1 when dbox becomes the foreground job, 0 when it stops being */
    FRAME_STARTED,   /* from inside: the guards hold, and the request has begun */
    FRAME_REFUSED,   /* from inside: nothing has run; the reason came on STREAM_REASON */
    FRAME_STOPPED,   /* from inside: this signal has stopped the tool */
    FRAME_EXIT,      /* from inside: the status, with the flags below; a reason may come first */
    FRAME_OPEN,      /* begins a tunnel: kind << 16 | number */
    FRAME_LISTENS,   /* from inside: something listens on this port, or with PORT_GONE no longer */
    FRAME_PREPARED,  /* from inside: the pre hooks have succeeded, and the command begins */
    FRAME_KEEPALIVE, /* from a host on another machine: it is still there. Each is sent back */
    FRAME_TYPES
};
/* A flag in dbox-inside's HELLO. A service or a kept run that 0.4 started does not send it. */
enum { HELLO_ALL_TUNNELS = 0x10000 };
/* Flags in the STARTED after a reconnect: the run has ended; some output was overwritten. */
enum { STARTED_OVER = 1, STARTED_GAP = 2 };
enum { KEEPALIVE_MS = 5000, SILENCE_MS = 40000 }; /* either end drops a link that is so silent */
enum { EXIT_BY_SIGNAL = 0x100, EXIT_LEFT_PROCESSES = 0x200, PORT_GONE = 0x10000 };
enum stream_id {
    STREAM_IN,
    STREAM_OUT,
    STREAM_ERR,
    STREAM_REQUEST,
    STREAM_REASON,
    STREAM_BLOCKED, /* a line for each ADDRESS:PORT that the firewall refused */
    STREAM_COUNT
};
enum {
    FRAME_HEAD = 8,
    REQUEST_LIMIT = 16 << 20, /* this and the next are the first windows; the others start shut */
    REASON_LIMIT = 8 << 10,   /* also of STREAM_BLOCKED */
    WIRE_RESERVE =
        256 << 10, /* room in the outgoing queue that is kept for frames other than DATA */
};

/* A tunnel is two streams, of which the host writes the first. The host opens the lower half. */
enum {
    TUNNEL_LIMIT = 4096,
    FEW_TUNNELS = 512,        /* the limit without HELLO_ALL_TUNNELS */
    TUNNEL_WINDOW = 32 << 10, /* the first, in each direction */
    FIRST_TUNNEL_STREAM = 16,
    STREAM_LIMIT = FIRST_TUNNEL_STREAM + 2 * TUNNEL_LIMIT,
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
    bool is_open; /* of a tunnel, until both of its streams are closed */
};
enum wire_end { WIRE_HOST, WIRE_INSIDE };
struct wire {
    enum wire_end end;
    struct queue out; /* what waits to be written to the other end */
    struct flow flows[STREAM_LIMIT];
    bool is_greeted;
    size_t tunnel_limit; /* what both ends support */
    const char *fault;   /* why the channel cannot go on, else NULL */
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
void wire_open_tunnel(struct wire *wire, enum stream_id stream, uint32_t value);
void wire_close_tunnel(struct wire *wire, enum stream_id stream, bool has_failed);
void wire_receive(struct wire *wire, const char *data, size_t len, wire_handler handler,
                  void *user);

/* tunnels.c: joins a descriptor at one end of the channel to a descriptor at the other. */
enum tunnel_kind {
    TUNNEL_PORT = 1, /* to the other end's loopback; the number is the container's port */
    TUNNEL_PICTURE,  /* from the host, into a new file; the number makes its name */
    TUNNEL_AGENT,    /* from inside, to the ssh agent */
    TUNNEL_CALL,     /* from inside, to a host command or the browser */
};

enum verdict { VERDICT_PENDING, VERDICT_DONE, VERDICT_FAILED };

struct tunnel {
    int fd;
    struct queue queue; /* what fd has not taken yet; its size is the window */
    uint32_t taken;     /* since the last grant */
    bool is_shut, has_failed;
    enum verdict *verdict; /* if not NULL, is set when the other end closes the tunnel */
};

struct tunnels {
    struct wire *wire;
    /* Returns the descriptor for a tunnel that the other end opens, or -1 to refuse it. */
    int (*answer)(void *user, enum tunnel_kind kind, int number);
    void *user;
    struct tunnel at[TUNNEL_LIMIT];
    uint16_t active[TUNNEL_LIMIT]; /* those that have a descriptor, least recently read first */
    size_t active_count, growth;
    size_t reads; /* counts the reads that brought bytes */
};

bool tunnels_can_open(const struct tunnels *tunnels, enum tunnel_kind kind);
struct tunnel *tunnels_open(struct tunnels *tunnels, int fd, enum tunnel_kind kind, int number);
void tunnels_accept(struct tunnels *tunnels, int listener, enum tunnel_kind kind, int number);
void tunnels_receive(struct tunnels *tunnels, const struct frame *frame);
size_t tunnels_watch(const struct tunnels *tunnels, struct pollfd *fds);
void tunnels_move(struct tunnels *tunnels, const struct pollfd *fds, size_t count);
int tunnels_patience_ms(const struct tunnels *tunnels);
bool tunnels_are_behind(const struct tunnels *tunnels);
void tunnels_close(struct tunnels *tunnels);

/* sockets.c: all are non-blocking and close on exec. Failures set errno. */
int socket_prepare(int fd);
int loopback_listen(int port, int fds[2]);
int loopback_connect(int port);
int loopback_port_of(int fd);
int local_listen(const char *path);
int local_connect(const char *path);

/* A pasted image is saved as NUMBER.TYPE, and the number modulo 4 picks the type. */
/* clang-format off */
#define PICTURE_TYPES {"png", "jpg", "gif", "webp"}
/* clang-format on */

/*
 * On a TUNNEL_CALL the caller sends a length of four bytes, and then words that each end in a
 * zero. The host answers with records: a letter, a length of four bytes, and that many bytes.
 */
enum call_record { CALL_OUT = '1', CALL_ERR = '2', CALL_WANTS_INPUT = 'i', CALL_STATUS = 'x' };

/* An event is a call of this command, with a kind and a text. The tool waits so long for it. */
#define EVENT_COMMAND "dbox-event"
enum { EVENT_SECONDS = 25 };
enum { CALL_WORDS_LIMIT = 128 << 10, CALL_INPUT_LIMIT = 1 << 20 };
