/* What comes from an engine: HTTP heads and stream frames. */
#include "engine/engine.h"
#include "unit.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static int head_state(const char *text)
{
    struct http_head head;

    return http_head_parse(text, strlen(text), &head);
}

TEST(a_head_ends_at_its_blank_line)
{
    const char *reply = "HTTP/1.1 404 Not Found\r\ncontent-LENGTH:  12 \r\n\r\nbody\r\n\r\n";
    struct http_head head;

    assert_int_equal(http_head_parse(reply, strlen(reply), &head), 1);
    assert_int_equal(head.status, 404);
    assert_int_equal(head.body_len, 12);
    assert_string_equal(reply + head.len, "body\r\n\r\n");
    for (size_t len = 0; len < head.len; len++)
        assert_int_equal(head_state(text_copy(reply, len)), 0);
    assert_int_equal(head_state("HTTP/1.0 200\r\n\r\n"), 1);
}

TEST(what_is_not_http_is_refused_without_waiting)
{
    FOR_EACH_TEXT (text, LIST("S", "<html>", "HTTP/2", "HTTP/1.G", "HTTP/1.1\r\n", "HTTP/1.1 2x",
                              "HTTP/1.1 0500\r\n\r\n", "HTTP/1.1 999\r\n\r\n",
                              "HTTP/1.1 500\r\nContent-Length: -1\r\n\r\n",
                              fmt("HTTP/1.1 200 OK\r\n%s", repeated("A: b\r\n", 3000))))
        assert_int_equal(head_state(text), -1);
}

static void note_frame(void *user, int fd, const char *data, size_t len)
{
    buf_add(&((struct buf *)user)[fd], data, len);
}

TEST(frames_may_be_cut_anywhere)
{
    static const char stream[] = "\1\0\0\0\0\0\0\2ab"
                                 "\2\0\0\0\0\0\0\1c"
                                 "\1\0\0\0\0\0\0\0"
                                 "\3\0\0\0\0\0\0\1!"
                                 "\1\0\0\0\0\0\0\1d";

    for (size_t cut = 0; cut < sizeof(stream); cut++) {
        struct frames frames = {0};
        struct buf got[3] = {0};

        assert_int_equal(frames_feed(&frames, stream, cut, note_frame, got), 0);
        assert_int_equal(
            frames_feed(&frames, stream + cut, sizeof(stream) - 1 - cut, note_frame, got), 0);
        assert_string_equal(got[1].data, "abd");
        assert_string_equal(got[2].data, "c");
        assert_int_equal(frames.left + frames.head_len, 0);
    }
}

TEST(a_frame_can_be_of_4_gib_but_not_of_garbage)
{
    struct frames frames = {0};

    assert_int_equal(frames_feed(&frames, BYTES("\1\0\0\0\377\377\377\376"), NULL, NULL), 0);
    assert_int_equal(frames.left, 0xfffffffe);
    assert_int_equal(frames_feed(&(struct frames){0}, BYTES("plain text"), NULL, NULL), -1);
    assert_int_equal(frames_feed(&(struct frames){0}, BYTES("\1\0\1\0\0\0\0\0"), NULL, NULL), -1);
}
