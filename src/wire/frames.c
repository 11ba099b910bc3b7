/* Writes and reads frames, and holds the other end to the protocol and to each stream's window. */
#include "wire/wire.h"

static enum wire_end writer_of(enum stream_id stream)
{
    if (stream >= (int)FIRST_TUNNEL_STREAM)
        return stream % 2 == 0 ? WIRE_HOST : WIRE_INSIDE;
    return stream == STREAM_IN || stream == STREAM_REQUEST ? WIRE_HOST : WIRE_INSIDE;
}

/* Whether the other end is allowed to send this type of frame on this stream. */
static bool may_send(const struct wire *wire, enum frame_type type, enum stream_id stream)
{
    enum wire_end sender = wire->end == WIRE_HOST ? WIRE_INSIDE : WIRE_HOST;

    switch (type) {
    case FRAME_DATA:
    case FRAME_END:
        return sender == writer_of(stream);
    case FRAME_WINDOW:
    case FRAME_CLOSE:
        return sender != writer_of(stream);
    case FRAME_OPEN:
        return stream >= (int)FIRST_TUNNEL_STREAM && sender == writer_of(stream) &&
               (stream < FIRST_TUNNEL_STREAM + wire->tunnel_limit) == (sender == WIRE_HOST);
    case FRAME_HELLO:
    case FRAME_SIGNAL:
    case FRAME_KEEPALIVE:
        return stream == 0;
    case FRAME_RESIZE:
    case FRAME_FOCUS:
        return stream == 0 && sender == WIRE_HOST;
    default:
        return stream == 0 && sender == WIRE_INSIDE;
    }
}

static void put_head(struct wire *wire, enum frame_type type, enum stream_id stream, uint32_t value)
{
    const uint8_t head[FRAME_HEAD] = {type,        0,           stream >> 8, stream & 0xff,
                                      value >> 24, value >> 16, value >> 8,  value & 0xff};

    if (queue_room(&wire->out) < FRAME_HEAD)
        wire->fault = "does not read what it is sent";
    else
        queue_add(&wire->out, head, FRAME_HEAD);
}

/* `memory` is for outgoing frames. The host greets first, so a spare is silent until claimed. */
void wire_open(struct wire *wire, enum wire_end end, char *memory, size_t size)
{
    *wire = (struct wire){.end = end, .out = {.data = memory, .size = size}};
    wire->tunnel_limit = end == WIRE_INSIDE ? TUNNEL_LIMIT : FEW_TUNNELS;
    wire->flows[STREAM_REQUEST].window = REQUEST_LIMIT;
    wire->flows[STREAM_REASON].window = wire->flows[STREAM_BLOCKED].window = REASON_LIMIT;
    if (end == WIRE_HOST)
        wire_send(wire, FRAME_HELLO, WIRE_VERSION);
}

/* Queues a frame that concerns no stream. */
void wire_send(struct wire *wire, enum frame_type type, uint32_t value)
{
    put_head(wire, type, 0, value);
}

/* How many bytes of the stream can be written now. */
size_t wire_room(const struct wire *wire, enum stream_id stream)
{
    const struct flow *flow = &wire->flows[stream];
    size_t room = queue_room(&wire->out), kept = WIRE_RESERVE + FRAME_HEAD;

    if (flow->is_ended || flow->is_closed || room <= kept)
        return 0;
    return flow->window < room - kept ? flow->window : room - kept;
}

void wire_write(struct wire *wire, enum stream_id stream, const char *data, size_t len)
{
    assert(len <= wire_room(wire, stream));
    if (len == 0)
        return;
    put_head(wire, FRAME_DATA, stream, (uint32_t)len);
    queue_add(&wire->out, data, len);
    wire->flows[stream].window -= (uint32_t)len;
}

/* Lets the other end send `len` more bytes. The caller must have room for all it has granted. */
void wire_grant(struct wire *wire, enum stream_id stream, uint32_t len)
{
    put_head(wire, FRAME_WINDOW, stream, len);
    wire->flows[stream].window += len;
}

void wire_end(struct wire *wire, enum stream_id stream)
{
    if (!wire->flows[stream].is_ended)
        put_head(wire, FRAME_END, stream, 0);
    wire->flows[stream].is_ended = true;
}

/* Bytes that were already on their way are dropped as they arrive. */
void wire_close(struct wire *wire, enum stream_id stream)
{
    if (!wire->flows[stream].is_closed)
        put_head(wire, FRAME_CLOSE, stream, 0);
    wire->flows[stream].is_closed = true;
}

static void begin_tunnel(struct wire *wire, enum stream_id stream)
{
    wire->flows[stream] = wire->flows[stream ^ 1] =
        (struct flow){.window = TUNNEL_WINDOW, .is_open = true};
}

/* A tunnel's number is free again once each end has closed the stream that it reads. */
static void close_tunnel_stream(struct wire *wire, enum stream_id stream)
{
    wire->flows[stream].is_closed = true;
    if (wire->flows[stream ^ 1].is_closed)
        wire->flows[stream].is_open = wire->flows[stream ^ 1].is_open = false;
}

/* `stream` is the one that this end writes. */
void wire_open_tunnel(struct wire *wire, enum stream_id stream, uint32_t value)
{
    put_head(wire, FRAME_OPEN, stream, value);
    begin_tunnel(wire, stream);
}

/* `stream` is the one that this end reads. This is its last frame for the tunnel. */
void wire_close_tunnel(struct wire *wire, enum stream_id stream, bool has_failed)
{
    put_head(wire, FRAME_CLOSE, stream, has_failed);
    close_tunnel_stream(wire, stream);
}

/* Whether the frame is for a tunnel that is open or, if it is an OPEN, for one that is free. */
static bool fits_tunnel(const struct wire *wire, const struct frame *frame)
{
    const struct flow *own = &wire->flows[frame->stream ^ (writer_of(frame->stream) != wire->end)];

    return frame->type == FRAME_OPEN ? !own->is_open : own->is_open && !own->is_closed;
}

static const char *accept_hello(struct wire *wire, uint32_t value)
{
    if (wire->is_greeted)
        return "sent a second greeting";
    wire->is_greeted = true;
    if (wire->end == WIRE_INSIDE)
        wire_send(wire, FRAME_HELLO, WIRE_VERSION | HELLO_ALL_TUNNELS);
    if (value & HELLO_ALL_TUNNELS)
        wire->tunnel_limit = TUNNEL_LIMIT;
    return (value & ~HELLO_ALL_TUNNELS) == WIRE_VERSION ? NULL
                                                        : "speaks another version of the protocol";
}

/* Applies a frame's head to the windows. Returns what is wrong with it, or NULL. */
static const char *accept_frame(struct wire *wire, const struct frame *frame)
{
    struct flow *flow = &wire->flows[frame->stream];

    switch (frame->type) {
    case FRAME_HELLO:
        return accept_hello(wire, frame->value);
    case FRAME_DATA:
        if (flow->is_ended || frame->value > flow->window)
            return "sent more of a stream than it was granted";
        flow->window -= frame->value;
        wire->coming = *frame;
        return NULL;
    case FRAME_WINDOW:
        if (frame->value > UINT32_MAX - flow->window)
            return "granted a window of more than 4 GiB";
        flow->window += frame->value;
        return NULL;
    case FRAME_END:
        if (flow->is_ended)
            return "ended a stream twice";
        flow->is_ended = true;
        return NULL;
    case FRAME_CLOSE:
        flow->is_closed = true;
        if (flow->is_open)
            close_tunnel_stream(wire, frame->stream);
        return NULL;
    case FRAME_OPEN:
        begin_tunnel(wire, frame->stream);
        return NULL;
    default:
        return NULL;
    }
}

/* Decodes and checks the eight bytes of a head. Returns what is wrong with them, or NULL. */
static const char *read_head(struct wire *wire, struct frame *frame)
{
    const unsigned char *head = wire->head;
    unsigned stream = (unsigned)head[2] << 8 | head[3];

    if (head[0] == 0 || head[0] >= FRAME_TYPES || head[1] != 0 ||
        stream >= FIRST_TUNNEL_STREAM + 2 * wire->tunnel_limit)
        return "sent something that is no frame";
    *frame = (struct frame){.type = head[0], .stream = stream};
    for (int i = 4; i < FRAME_HEAD; i++)
        frame->value = frame->value << 8 | head[i];
    if (!may_send(wire, frame->type, frame->stream) ||
        (!wire->is_greeted && frame->type != FRAME_HELLO) ||
        (stream >= STREAM_COUNT && !fits_tunnel(wire, frame)))
        return "sent a frame out of its turn";
    return accept_frame(wire, frame);
}

/* Takes bytes in pieces of any size, and calls `handler` for each frame. Errors set wire->fault. */
void wire_receive(struct wire *wire, const char *data, size_t len, wire_handler handler, void *user)
{
    for (const char *end = data + len; data < end && !wire->fault;) {
        struct frame frame = wire->coming;

        if (frame.value > 0) {
            frame.data = data;
            frame.value = (uint32_t)MIN(frame.value, (size_t)(end - data));
            wire->coming.value -= frame.value;
            data += frame.value;
            if (!wire->flows[frame.stream].is_closed)
                handler(user, &frame);
            continue;
        }
        wire->head[wire->head_len++] = (unsigned char)*data++;
        if (wire->head_len < FRAME_HEAD)
            continue;
        wire->head_len = 0;
        const char *fault = read_head(wire, &frame);
        if (fault)
            wire->fault = fault;
        else if (frame.type != FRAME_DATA)
            handler(user, &frame);
    }
}
