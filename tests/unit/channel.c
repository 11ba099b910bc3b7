/* The host's end of the channel, against the frames of wire/wire.h and docs/dev/protocol.md. */
#include "bridge/channel.h"
#include "unit.h"

#include <signal.h>

static void say(struct channel *channel, enum frame_type type, enum stream_id stream,
                uint32_t value)
{
    const char head[] = {
        (char)type,         0,          0, (char)stream, (char)(value >> 24), (char)(value >> 16),
        (char)(value >> 8), (char)value};

    for (size_t i = 0; i < sizeof(head); i++)
        channel_receive(channel, head + i, 1);
}

static void print(struct channel *channel, size_t len)
{
    say(channel, FRAME_DATA, STREAM_OUT, (uint32_t)len);
    channel_receive(channel, repeated("x", len), len);
}

static struct channel *started(void)
{
    struct channel *channel = NEW(struct channel);

    channel_open(channel, &(struct exec_request){.workdir = "/"}, WIDEST_WINDOW);
    say(channel, FRAME_HELLO, 0, WIRE_VERSION);
    say(channel, FRAME_STARTED, 0, 0);
    return channel;
}

/* A running service keeps the dbox-inside that it started with, so these bytes must not change. */
TEST(the_host_opens_with_the_bytes_of_version_1)
{
    static const char expected[] = "\1\0\0\0\0\0\0\1"
                                   "\3\0\0\1\0\1\0\0"
                                   "\3\0\0\2\0\1\0\0"
                                   "\2\0\0\3\0\0\0\3w/\0"
                                   "\4\0\0\3\0\0\0\0";
    const char *sent;

    assert_int_equal(queue_front(&started()->wire.out, &sent), sizeof(expected) - 1);
    assert_memory_equal(sent, expected, sizeof(expected) - 1);
}

TEST(a_run_is_complete_only_with_its_status_and_the_end_of_both_outputs)
{
    struct channel *channel = started();

    say(channel, FRAME_EXIT, 0, 7);
    say(channel, FRAME_END, STREAM_ERR, 0);
    print(channel, 10);
    assert_false(channel_is_complete(channel));
    say(channel, FRAME_END, STREAM_OUT, 0);
    assert_true(channel_is_complete(channel));
    assert_int_equal(channel->ending, 7);
    assert_int_equal(channel->outputs[STREAM_OUT].queue.len, 10);
}

TEST(a_window_grows_with_a_steady_reader_up_to_its_limit)
{
    struct channel *channel = started();
    const struct flow *flow = &channel->wire.flows[STREAM_OUT];

    for (uint32_t window = FIRST_WINDOW, round = 0; round < 8; round++) {
        assert_int_equal(flow->window, window);
        print(channel, window);
        channel_take(channel, STREAM_OUT, window);
        window = window < WIDEST_WINDOW ? 2 * window : window;
    }
    print(channel, WIDEST_WINDOW);
    assert_null(channel->wire.fault);
    print(channel, 1);
    assert_holds(channel->wire.fault, "more of a stream than it was granted");
}

TEST(a_stop_from_before_a_sigcont_is_ignored)
{
    struct channel *channel = started();

    channel_signal(channel, SIGTSTP);
    channel_signal(channel, SIGCONT);
    say(channel, FRAME_SIGNAL, 0, 20);
    say(channel, FRAME_STOPPED, 0, 20);
    assert_int_equal(channel->stop_signal, 0);
    say(channel, FRAME_SIGNAL, 0, 18);
    say(channel, FRAME_STOPPED, 0, 21);
    assert_int_equal(signal_from_linux(channel->stop_signal), SIGTTIN);
}

TEST(frames_out_of_their_turn_are_faults)
{
    static const struct frame wrong[] = {
        {.type = FRAME_HELLO, .value = WIRE_VERSION},
        {.type = FRAME_STARTED},
        {.type = FRAME_REFUSED},
        {.type = FRAME_RESIZE},
        {.type = FRAME_DATA, .stream = STREAM_IN, .value = 1},
        {.type = FRAME_WINDOW, .stream = STREAM_OUT},
        {.type = FRAME_EXIT, .stream = STREAM_OUT},
        {.type = FRAME_TYPES},
        {.type = FRAME_END, .stream = STREAM_COUNT},
    };

    for (size_t i = 0; i < COUNT(wrong); i++) {
        struct channel *channel = started();

        assert_int_equal(channel_check(channel, &(struct err){0}), 0);
        say(channel, wrong[i].type, wrong[i].stream, wrong[i].value);
        assert_int_equal(channel_check(channel, &(struct err){0}), -1);
    }
}
