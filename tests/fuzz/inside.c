/*
 * dbox-inside's end of the channel, up to where it would start something. Input stays within its
 * window, and an exec request that parses comes through another round trip unchanged.
 */
#include "fuzz.h"
#include "wire/exec.h"

enum { INPUT_WINDOW = 64 };

struct inside_end {
    struct wire wire;
    struct buf request;
    struct queue input;
    int requests;
    size_t tunnelled[TUNNEL_LIMIT / 2];
};

static void check_request(struct buf bytes)
{
    struct exec_request request, again;

    if (exec_request_parse(&request, bytes))
        return;
    struct buf written = exec_request_bytes(&request);
    assert(request.workdir && written.len <= bytes.len);
    assert(!exec_request_parse(&again, written));
    assert(same_bytes(exec_request_bytes(&again), written));
}

/* Only the host's half of the tunnels can be open, and none gets more than its first window. */
static void check_tunnel(struct inside_end *end, const struct frame *frame)
{
    int tunnel = ((int)frame->stream - FIRST_TUNNEL_STREAM) / 2;

    assert(tunnel < TUNNEL_LIMIT / 2);
    if (frame->type == FRAME_OPEN)
        end->tunnelled[tunnel] = 0;
    if (frame->type == FRAME_DATA)
        end->tunnelled[tunnel] += frame->value;
    assert(end->tunnelled[tunnel] <= TUNNEL_WINDOW);
}

static void on_frame(void *user, const struct frame *frame)
{
    struct inside_end *end = user;

    assert(frame->type < FRAME_STARTED || frame->type == FRAME_OPEN ||
           frame->type == FRAME_KEEPALIVE);
    assert(end->wire.is_greeted);
    if (frame->stream >= (int)FIRST_TUNNEL_STREAM) {
        check_tunnel(end, frame);
    } else if (frame->type == FRAME_DATA && frame->stream == STREAM_REQUEST) {
        assert(end->requests == 0);
        buf_add(&end->request, frame->data, frame->value);
    } else if (frame->type == FRAME_DATA) {
        assert(frame->stream == STREAM_IN && end->requests == 1);
        queue_add(&end->input, frame->data, frame->value);
    } else if (frame->type == FRAME_END && frame->stream == STREAM_REQUEST) {
        assert(end->requests++ == 0);
        check_request(end->request);
        wire_grant(&end->wire, STREAM_IN, INPUT_WINDOW);
    } else if (frame->type == FRAME_SIGNAL) {
        wire_send(&end->wire, FRAME_SIGNAL, frame->value);
    }
}

/* The first byte is the size of the reads. */
void check_input(const char *data, size_t len)
{
    char outgoing[8 * FRAME_HEAD], input[INPUT_WINDOW];
    struct inside_end end = {.input = {.data = input, .size = sizeof(input)}};

    wire_open(&end.wire, WIRE_INSIDE, outgoing, sizeof(outgoing));
    for (size_t at = 1, size; at < len; at += size) {
        size_t piece = (unsigned char)data[0];

        size = piece && piece < len - at ? piece : len - at;
        wire_receive(&end.wire, data + at, size, on_frame, &end);
    }
}
