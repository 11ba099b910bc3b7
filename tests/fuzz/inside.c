/*
 * dbox-inside's end of the channel, up to where it would start something. Input stays within its
 * window, and an errand that passes the check can be walked item by item.
 */
#include "inside/inside.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { INPUT_WINDOW = 64 };

struct inside_end {
    struct wire wire;
    struct errand errand;
    struct queue input;
    int errands;
    size_t tunnelled[TUNNEL_LIMIT / 2];
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

static void check_errand(const struct errand *errand)
{
    size_t walked = 0, arguments = 0;

    if (errand_check(errand))
        return;
    FOR_EACH_ITEM (item, errand) {
        walked += strlen(item) + 1;
        arguments += *item == ITEM_ARGUMENT;
    }
    char **argv = errand_list(errand, ITEM_ARGUMENT, 1);
    assert(walked == errand->len && errand_find(errand, ITEM_WORKDIR));
    assert(!argv[0] && !argv[1 + arguments] && argv[1] == errand_find(errand, ITEM_ARGUMENT));
    free(argv);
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
    } else if (frame->type == FRAME_DATA && frame->stream == STREAM_ERRAND) {
        assert(end->errands == 0);
        errand_append(&end->errand, frame->data, frame->value);
    } else if (frame->type == FRAME_DATA) {
        assert(frame->stream == STREAM_IN && end->errands == 1);
        queue_add(&end->input, frame->data, frame->value);
    } else if (frame->type == FRAME_END && frame->stream == STREAM_ERRAND) {
        assert(end->errands++ == 0);
        check_errand(&end->errand);
        wire_grant(&end->wire, STREAM_IN, INPUT_WINDOW);
    } else if (frame->type == FRAME_SIGNAL) {
        wire_send(&end->wire, FRAME_SIGNAL, frame->value);
    }
}

/* The first byte is the size of the reads. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
    char outgoing[8 * FRAME_HEAD], input[INPUT_WINDOW];
    struct inside_end end = {.input = {.data = input, .size = sizeof(input)}};

    wire_open(&end.wire, WIRE_INSIDE, outgoing, sizeof(outgoing));
    for (size_t at = 1, size; at < len; at += size) {
        size = data[0] && data[0] < len - at ? data[0] : len - at;
        wire_receive(&end.wire, (const char *)data + at, size, on_frame, &end);
    }
    free(end.errand.bytes);
    return 0;
}
