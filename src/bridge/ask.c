/* Runs a command that the user does not see, such as a service's `ready`. */
#include "bridge/channel.h"

enum { TICK_MS = 150 };

static void keep_output(struct channel *channel, struct buf *output)
{
    const char *data;

    for (enum stream_id id = STREAM_OUT; id <= STREAM_ERR; id++) {
        for (size_t len; (len = queue_front(&channel->outputs[id].queue, &data)) > 0;) {
            if (output && id == STREAM_OUT)
                buf_add(output, data, len);
            if (output && output->len > FILE_SIZE_LIMIT)
                buf_drop(output, output->len - FILE_SIZE_LIMIT / 2);
            channel_take(channel, id, len);
        }
    }
}

/* Returns its exit status. `waiting`, if any, is shown meanwhile, and `output`, if any, gets the
 * end of its stdout. */
int bridge_ask(struct link *link, const struct exec_request *request, int64_t deadline_ms,
               const char *waiting, struct buf *output, struct err *err)
{
    struct channel channel;

    channel_open(&channel, request, FIRST_WINDOW);
    wire_end(&channel.wire, STREAM_IN);
    while (!channel_is_complete(&channel) && !link->is_ended) {
        struct pollfd fds[LINK_FDS];

        if (signals_fatal())
            return fail(err, "interrupted");
        if (clock_ms() >= deadline_ms)
            return fail(err, "the service does not answer");
        if (waiting)
            progress(waiting);
        link_write(link, &channel);
        link_watch(link, &channel, fds);
        poll(fds, COUNT(fds), link->has_more ? 0 : TICK_MS);
        if (link_read(link, &channel, fds, err) < 0 || channel_check(&channel, err) < 0)
            return -1;
        keep_output(&channel, output);
    }
    return channel_is_complete(&channel) ? (int)(channel.ending & 0xff)
                                         : link_explain_end(link, &channel, err);
}
