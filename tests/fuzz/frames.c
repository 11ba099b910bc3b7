/* The engine's stream frames. However the input is split, the result is that of a plain model. */
#include "engine/engine.h"
#include "fuzz.h"

enum { HEAD = 8 };

struct reader {
    struct frames frames;
    struct buf streams[3];
    int result;
};

static void on_frame(void *user, int fd, const char *data, size_t len)
{
    assert((fd == 1 || fd == 2) && len > 0);
    buf_add(&((struct reader *)user)->streams[fd], data, len);
}

static void on_piece(void *user, const char *data, size_t len)
{
    struct reader *reader = user;

    if (reader->result == 0)
        reader->result = frames_feed(&reader->frames, data, len, on_frame, reader);
}

static int model_frames(const unsigned char *data, size_t len, struct buf *streams)
{
    for (size_t at = 0; at + HEAD <= len;) {
        const unsigned char *head = data + at;
        size_t size = ((head[4] * 256UL + head[5]) * 256 + head[6]) * 256 + head[7];

        if (head[0] > 3 || memcmp(head + 1, "\0\0\0", 3) != 0)
            return -1;
        at += HEAD;
        buf_add(&streams[head[0]], data + at, size < len - at ? size : len - at);
        at += size;
    }
    return 0;
}

void check_input(const char *data, size_t len)
{
    struct reader reader = {0};
    struct buf model[4] = {0};

    if (len < PIECE_SIZES)
        return;
    feed_in_pieces(data, len, on_piece, &reader);
    assert(reader.result ==
           model_frames((const unsigned char *)data + PIECE_SIZES, len - PIECE_SIZES, model));
    for (int fd = 1; fd <= 2; fd++)
        assert(same_bytes(reader.streams[fd], model[fd]));
}
