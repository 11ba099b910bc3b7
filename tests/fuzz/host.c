/*
 * The host's end of the channel, fed whatever a container might send. It holds no more than it has
 * granted, its messages are safe to print, and the result does not depend on where reads split.
 */
#include "bridge/channel.h"
#include "fuzz.h"

struct host_end {
    struct channel channel;
    bool reads; /* whether the output has a reader */
    struct buf written[3];
};

static void on_piece(void *user, const char *data, size_t len)
{
    struct host_end *end = user;
    struct channel *channel = &end->channel;

    channel_receive(channel, data, len);
    for (enum stream_id id = STREAM_OUT; id <= STREAM_ERR; id++) {
        const struct output *output = &channel->outputs[id];

        assert(output->queue.len + channel->wire.flows[id].window <= output->window);
        assert(output->window <= output->queue.size);
        while (end->reads && (len = queue_front(&output->queue, &data)) > 0) {
            buf_add(&end->written[id], data, len);
            channel_take(channel, id, len);
        }
    }
    assert(channel->reason.len <= REASON_LIMIT && channel->blocked.len <= REASON_LIMIT);
}

static struct host_end *open_end(bool reads)
{
    struct host_end *end = NEW(struct host_end);

    channel_open(&end->channel, &(struct exec_request){.workdir = "/"}, 2 * FIRST_WINDOW);
    end->reads = reads;
    return end;
}

void check_input(const char *data, size_t len)
{
    struct host_end *split = open_end(false), *whole = open_end(false), *read = open_end(true);
    struct err err;

    if (len < PIECE_SIZES)
        return;
    feed_in_pieces(data, len, on_piece, split);
    feed_in_pieces(data, len, on_piece, read);
    on_piece(whole, data + PIECE_SIZES, len - PIECE_SIZES);

    const struct channel *a = &split->channel, *b = &whole->channel;
    assert(a->phase == b->phase && a->ending == b->ending && a->wire.fault == b->wire.fault);
    assert(same_bytes(a->reason, b->reason));
    for (enum stream_id id = STREAM_OUT; id <= STREAM_ERR; id++) {
        struct buf held = {b->outputs[id].queue.data, b->outputs[id].queue.len, 0};

        assert(
            same_bytes((struct buf){a->outputs[id].queue.data, a->outputs[id].queue.len, 0}, held));
        assert(b->wire.fault || same_bytes(read->written[id], held));
    }
    if (channel_check(b, &err) < 0)
        assert(!strchr(err.message, '\033') && !(err.hint && strchr(err.hint, '\033')));
}
