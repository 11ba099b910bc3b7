/* What the host knows of one channel: how far the command has come, and the output that waits. */
#include "bridge/channel.h"

enum { OUTGOING = WIRE_RESERVE + (320 << 10) };

/* The whole request is queued at once, so the outgoing queue is made that much larger. */
void channel_open(struct channel *channel, const struct exec_request *request, size_t widest_window)
{
    struct buf bytes = exec_request_bytes(request);
    size_t size = OUTGOING + bytes.len;

    *channel = (struct channel){0};
    channel->tunnels.wire = &channel->wire;
    wire_open(&channel->wire, WIRE_HOST, arena_alloc(size), size);
    for (enum stream_id id = STREAM_OUT; id <= STREAM_ERR; id++) {
        channel->outputs[id] =
            (struct output){.queue = {.data = arena_alloc(widest_window), .size = widest_window},
                            .window = FIRST_WINDOW};
        wire_grant(&channel->wire, id, FIRST_WINDOW);
    }
    if (bytes.len > REQUEST_LIMIT) {
        buf_str(&channel->reason, "the arguments and variables come to more than 16 MiB");
        channel->phase = REFUSED;
        return;
    }
    wire_write(&channel->wire, STREAM_REQUEST, bytes.data, bytes.len);
    wire_end(&channel->wire, STREAM_REQUEST);
}

static void advance(struct channel *channel, enum phase from, enum phase to)
{
    if (channel->phase == from)
        channel->phase = to;
    else
        channel->wire.fault = "sent a frame out of its turn";
}

static void on_frame(void *user, const struct frame *frame)
{
    struct channel *channel = user;

    if (frame->stream >= (int)FIRST_TUNNEL_STREAM) {
        tunnels_receive(&channel->tunnels, frame);
        return;
    }
    switch (frame->type) {
    case FRAME_LISTENS:
        if (channel->on_port)
            channel->on_port(channel->tunnels.user, frame->value);
        break;
    case FRAME_DATA:
        if (frame->stream == STREAM_REASON)
            buf_add(&channel->reason, frame->data, frame->value);
        else if (frame->stream == STREAM_BLOCKED)
            buf_add(&channel->blocked, frame->data, frame->value);
        else
            queue_add(&channel->outputs[frame->stream].queue, frame->data, frame->value);
        break;
    case FRAME_SIGNAL:
        channel->signals_underway -= channel->signals_underway > 0;
        channel->stale_until -= channel->stale_until > 0;
        break;
    case FRAME_STARTED:
    case FRAME_REFUSED:
        channel->start_flags = frame->value;
        advance(channel, OPENING, frame->type == FRAME_STARTED ? RUNNING : REFUSED);
        break;
    case FRAME_PREPARED:
        channel->is_prepared = true;
        break;
    case FRAME_STOPPED:
        advance(channel, RUNNING, RUNNING);
        if (channel->stale_until == 0)
            channel->stop_signal = (int)(frame->value & 0xff);
        break;
    case FRAME_EXIT:
        advance(channel, RUNNING, EXITED);
        channel->ending = frame->value;
        channel->stop_signal = 0;
        break;
    default:
        break;
    }
}

void channel_receive(struct channel *channel, const char *data, size_t len)
{
    wire_receive(&channel->wire, data, len, on_frame, channel);
}

/*
 * Notes that bytes of an output have been written. The window starts at a pipe's size, so that a
 * tool meets `| head` as it would on the host, and grows by what a steady reader takes.
 */
void channel_take(struct channel *channel, enum stream_id id, size_t len)
{
    struct output *output = &channel->outputs[id];

    queue_drop(&output->queue, len);
    output->shown += len;
    output->taken += (uint32_t)len;
    if (output->taken < output->window / 4 || channel->wire.flows[id].is_ended)
        return;
    uint32_t growth = MIN((uint32_t)output->queue.size - output->window, output->taken);
    wire_grant(&channel->wire, id, output->taken + growth);
    output->window += growth;
    output->taken = 0;
}

/* The reader of an output has left. The tool gets SIGPIPE if it writes more. */
void channel_drop(struct channel *channel, enum stream_id id)
{
    wire_close(&channel->wire, id);
    queue_drop(&channel->outputs[id].queue, channel->outputs[id].queue.len);
}

void channel_signal(struct channel *channel, int number)
{
    wire_send(&channel->wire, FRAME_SIGNAL, (uint32_t)signal_to_linux(number));
    channel->signals_underway++;
    if (number == SIGCONT) {
        channel->stale_until = channel->signals_underway;
        channel->stop_signal = 0;
    }
}

/* Whether nothing more is to come. Output may still be waiting. */
bool channel_is_complete(const struct channel *channel)
{
    const struct flow *out = &channel->wire.flows[STREAM_OUT],
                      *err = &channel->wire.flows[STREAM_ERR];

    return channel->phase == EXITED && (out->is_ended || out->is_closed) &&
           (err->is_ended || err->is_closed);
}

/* Fails if dbox-inside has refused the request, or broken the protocol. */
int channel_check(const struct channel *channel, struct err *err)
{
    if (channel->wire.fault) {
        err_set(err, "dbox-inside, in the container, %s", channel->wire.fault);
        return with_hint(err, "the run was ended; recreate a service with `d -r TOOL`");
    }
    return channel->phase == REFUSED ? channel_reason(channel, err) : 0;
}

/* Fails with what dbox-inside gave as its reason to refuse the request, or to end it. */
int channel_reason(const struct channel *channel, struct err *err)
{
    char *hint = fmt("%s", buf_text(&channel->reason));

    err_set(err, "%s", text_printable(strsep(&hint, "\n")));
    err->hint = hint ? text_printable(hint) : NULL;
    return with_kind(err, ERR_REFUSED);
}
