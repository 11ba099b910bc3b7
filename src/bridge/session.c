/* What the host knows of one channel: how far the errand has come, and the output that waits. */
#include "bridge/session.h"

#include <signal.h>

enum { OUTGOING = WIRE_RESERVE + (320 << 10) };

/* The whole errand is queued at once, so the outgoing queue is made that much larger. */
void session_open(struct session *session, struct buf errand, size_t widest_window)
{
    size_t size = OUTGOING + errand.len;

    *session = (struct session){0};
    session->tunnels.wire = &session->wire;
    wire_open(&session->wire, WIRE_HOST, arena_alloc(size), size);
    for (enum stream_id id = STREAM_OUT; id <= STREAM_ERR; id++) {
        session->outputs[id] =
            (struct output){.queue = {.data = arena_alloc(widest_window), .size = widest_window},
                            .window = FIRST_WINDOW};
        wire_grant(&session->wire, id, FIRST_WINDOW);
    }
    if (errand.len > ERRAND_LIMIT) {
        buf_str(&session->reason, "the arguments and variables come to more than 16 MiB");
        session->phase = REFUSED;
        return;
    }
    wire_write(&session->wire, STREAM_ERRAND, errand.data, errand.len);
    wire_end(&session->wire, STREAM_ERRAND);
}

static void advance(struct session *session, enum phase from, enum phase to)
{
    if (session->phase == from)
        session->phase = to;
    else
        session->wire.fault = "sent a frame out of its turn";
}

static void on_frame(void *user, const struct frame *frame)
{
    struct session *session = user;

    if (frame->stream >= (int)FIRST_TUNNEL_STREAM) {
        tunnels_receive(&session->tunnels, frame);
        return;
    }
    switch (frame->type) {
    case FRAME_LISTENS:
        if (session->on_port)
            session->on_port(session->tunnels.user, frame->value);
        break;
    case FRAME_DATA:
        if (frame->stream == STREAM_REASON)
            buf_add(&session->reason, frame->data, frame->value);
        else
            queue_add(&session->outputs[frame->stream].queue, frame->data, frame->value);
        break;
    case FRAME_SIGNAL:
        session->signals_underway -= session->signals_underway > 0;
        session->stale_until -= session->stale_until > 0;
        break;
    case FRAME_STARTED:
    case FRAME_REFUSED:
        session->start_flags = frame->value;
        advance(session, OPENING, frame->type == FRAME_STARTED ? RUNNING : REFUSED);
        break;
    case FRAME_PREPARED:
        session->is_prepared = true;
        break;
    case FRAME_STOPPED:
        advance(session, RUNNING, RUNNING);
        if (session->stale_until == 0)
            session->stop_signal = (int)(frame->value & 0xff);
        break;
    case FRAME_EXIT:
        advance(session, RUNNING, EXITED);
        session->ending = frame->value;
        session->stop_signal = 0;
        break;
    default:
        break;
    }
}

void session_receive(struct session *session, const char *data, size_t len)
{
    wire_receive(&session->wire, data, len, on_frame, session);
}

/*
 * Notes that bytes of an output have been written. The window starts at a pipe's size, so that a
 * tool meets `| head` as it would on the host, and grows by what a steady reader takes.
 */
void session_take(struct session *session, enum stream_id id, size_t len)
{
    struct output *output = &session->outputs[id];

    queue_drop(&output->queue, len);
    output->shown += len;
    output->taken += (uint32_t)len;
    if (output->taken < output->window / 4 || session->wire.flows[id].is_ended)
        return;
    uint32_t growth = (uint32_t)output->queue.size - output->window;
    growth = growth < output->taken ? growth : output->taken;
    wire_grant(&session->wire, id, output->taken + growth);
    output->window += growth;
    output->taken = 0;
}

/* The reader of an output has left. The tool gets SIGPIPE if it writes more. */
void session_drop(struct session *session, enum stream_id id)
{
    wire_close(&session->wire, id);
    queue_drop(&session->outputs[id].queue, session->outputs[id].queue.len);
}

void session_signal(struct session *session, int number)
{
    wire_send(&session->wire, FRAME_SIGNAL, (uint32_t)signal_to_linux(number));
    session->signals_underway++;
    if (number == SIGCONT) {
        session->stale_until = session->signals_underway;
        session->stop_signal = 0;
    }
}

/* Whether nothing more is to come. Output may still be waiting. */
bool session_is_complete(const struct session *session)
{
    const struct flow *out = &session->wire.flows[STREAM_OUT],
                      *err = &session->wire.flows[STREAM_ERR];

    return session->phase == EXITED && (out->is_ended || out->is_closed) &&
           (err->is_ended || err->is_closed);
}

/* Fails if dbox-inside has refused the errand, or broken the protocol. */
int session_check(const struct session *session, struct err *err)
{
    if (session->wire.fault) {
        err_set(err, "dbox-inside, in the container, %s", session->wire.fault);
        return with_hint(err, "the run was ended; if it is a service's, recreate that with `d -r`");
    }
    return session->phase == REFUSED ? session_reason(session, err) : 0;
}

/* Fails with what dbox-inside gave as its reason to refuse the errand, or to end it. */
int session_reason(const struct session *session, struct err *err)
{
    char *hint = fmt("%s", buf_text(&session->reason));

    err_set(err, "%s", text_printable(strsep(&hint, "\n")));
    err->hint = hint ? text_printable(hint) : NULL;
    return with_kind(err, ERR_REFUSED);
}
