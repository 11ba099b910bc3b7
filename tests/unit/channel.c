/* The host's end of the channel, against the frames that docs/protocol.md gives. */
#include "bridge/session.h"
#include "unit.h"

#include <signal.h>

static void say(struct session *session, enum frame_type type, enum stream_id stream,
                uint32_t value)
{
    const char head[] = {
        (char)type,         0,          0, (char)stream, (char)(value >> 24), (char)(value >> 16),
        (char)(value >> 8), (char)value};

    for (size_t i = 0; i < sizeof(head); i++)
        session_receive(session, head + i, 1);
}

static void print(struct session *session, size_t len)
{
    say(session, FRAME_DATA, STREAM_OUT, (uint32_t)len);
    session_receive(session, repeated("x", len), len);
}

static struct session *started(void)
{
    struct session *session = NEW(struct session);

    session_open(session, (struct buf){"w/", 3, 0}, WIDEST_WINDOW);
    say(session, FRAME_HELLO, 0, WIRE_VERSION);
    say(session, FRAME_STARTED, 0, 0);
    return session;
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
    struct session *session = started();

    say(session, FRAME_EXIT, 0, 7);
    say(session, FRAME_END, STREAM_ERR, 0);
    print(session, 10);
    assert_false(session_is_complete(session));
    say(session, FRAME_END, STREAM_OUT, 0);
    assert_true(session_is_complete(session));
    assert_int_equal(session->ending, 7);
    assert_int_equal(session->outputs[STREAM_OUT].queue.len, 10);
}

TEST(a_window_grows_with_a_steady_reader_up_to_its_limit)
{
    struct session *session = started();
    const struct flow *flow = &session->wire.flows[STREAM_OUT];

    for (uint32_t window = FIRST_WINDOW, round = 0; round < 8; round++) {
        assert_int_equal(flow->window, window);
        print(session, window);
        session_take(session, STREAM_OUT, window);
        window = window < WIDEST_WINDOW ? 2 * window : window;
    }
    print(session, WIDEST_WINDOW);
    assert_null(session->wire.fault);
    print(session, 1);
    assert_holds(session->wire.fault, "more of a stream than it was granted");
}

TEST(a_stop_from_before_a_sigcont_is_ignored)
{
    struct session *session = started();

    session_signal(session, SIGTSTP);
    session_signal(session, SIGCONT);
    say(session, FRAME_SIGNAL, 0, 20);
    say(session, FRAME_STOPPED, 0, 20);
    assert_int_equal(session->stop_signal, 0);
    say(session, FRAME_SIGNAL, 0, 18);
    say(session, FRAME_STOPPED, 0, 21);
    assert_int_equal(signal_from_linux(session->stop_signal), SIGTTIN);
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
        struct session *session = started();

        assert_int_equal(session_check(session, &(struct err){0}), 0);
        say(session, wrong[i].type, wrong[i].stream, wrong[i].value);
        assert_int_equal(session_check(session, &(struct err){0}), -1);
    }
}
