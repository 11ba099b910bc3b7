/*
 * Stream frames into the marker scanner, as the relay joins them. The first bytes of the input are
 * the sizes of the reads. However the rest is split, the result is that of a plain model.
 */
#include "fuzz.h"
#include "launch/launch.h"

enum { SIZES = 4, FRAME_HEAD = 8 };
#define SLOT_ID "t.0123456789abcdef"

struct heard {
    struct buf output, markers;
};

static void on_data(void *user, int fd, const char *data, size_t len)
{
    assert(len > 0);
    buf_add(&((struct heard *)user)[fd].output, data, len);
}

static void on_marker(void *user, int fd, char kind, int number)
{
    struct heard *heard = &((struct heard *)user)[fd];

    buf_fmt(&heard->markers, "%d:%d at %zu\n", kind, number, heard->output.len);
}

static void on_frame(void *user, int fd, const char *data, size_t len)
{
    assert(fd == 1 || fd == 2);
    scanner_feed(&((struct scanner *)user)[fd], data, len);
}

/* Without frames it is a terminal's stream. */
static int feed(const char *data, size_t len, const unsigned char *sizes, bool framed,
                struct heard *heard)
{
    struct scanner scanners[3];
    struct frames frames = {0};
    int result = 0;

    for (int fd = 1; fd <= 2; fd++)
        scanners[fd] = (struct scanner){.prefix = marker_prefix(SLOT_ID),
                                        .on_data = on_data,
                                        .on_marker = on_marker,
                                        .user = heard,
                                        .fd = fd};
    for (size_t turn = 0, size; len > 0 && result == 0; turn++, data += size, len -= size) {
        size = sizes[turn % SIZES] && sizes[turn % SIZES] < len ? sizes[turn % SIZES] : len;
        char *piece = memcpy(arena_alloc(size), data, size);
        if (framed)
            result = frames_feed(&frames, piece, size, on_frame, scanners);
        else
            on_frame(scanners, 1, piece, size);
    }
    scanner_flush(&scanners[1]);
    scanner_flush(&scanners[2]);
    return result;
}

static int model_frames(const unsigned char *data, size_t len, struct buf *streams)
{
    for (size_t at = 0; at + FRAME_HEAD <= len;) {
        const unsigned char *head = data + at;
        size_t size = ((head[4] * 256UL + head[5]) * 256 + head[6]) * 256 + head[7];

        if (head[0] > 3 || memcmp(head + 1, "\0\0\0", 3) != 0)
            return -1;
        at += FRAME_HEAD;
        buf_add(&streams[head[0]], data + at, size < len - at ? size : len - at);
        at += size;
    }
    return 0;
}

static void check_against_model(const char *data, size_t len, struct heard heard)
{
    const char *prefix = marker_prefix(SLOT_ID);
    struct heard model = {0};

    for (size_t at = 0; at < len;) {
        if (len - at >= MARKER_SIZE && memcmp(data + at, prefix, MARKER_PREFIX) == 0) {
            on_marker(&model, 0, data[at + MARKER_PREFIX],
                      atoi(text_copy(data + at + MARKER_PREFIX + 1, 3)));
            at += MARKER_SIZE;
        } else {
            on_data(&model, 0, data + at++, 1);
        }
    }
    assert(same_bytes(heard.output, model.output) && same_bytes(heard.markers, model.markers));
}

void check_input(const char *data, size_t len)
{
    const unsigned char *sizes = (const unsigned char *)data;
    struct heard piped[3] = {0}, terminal[3] = {0};
    struct buf streams[4] = {0};

    if (len < SIZES)
        return;
    data += SIZES;
    len -= SIZES;
    int result = feed(data, len, sizes, true, piped);
    assert(result == model_frames(sizes + SIZES, len, streams));
    for (int fd = 1; fd <= 2; fd++)
        check_against_model(streams[fd].data, streams[fd].len, piped[fd]);
    feed(data, len, sizes, false, terminal);
    check_against_model(data, len, terminal[1]);
}
