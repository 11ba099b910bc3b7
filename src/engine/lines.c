/* Splits a builder's output, which arrives in pieces of any size, into lines. */
#include "engine/engine.h"

enum { LONGEST_LINE = 4096 };

struct lines lines_new(line_handler handler, void *user)
{
    struct lines lines = {.handler = handler, .user = user};

    buf_str(&lines.begun, ""); /* allocate now, or lines_flush would release the buffer */
    return lines;
}

/* Passes on the unfinished line, if any. Whatever the handler allocates is released. */
void lines_flush(struct lines *lines)
{
    uint64_t mark = arena_mark();

    if (lines->begun.len > 0)
        lines->handler(lines->user, lines->begun.data);
    buf_drop(&lines->begun, lines->begun.len);
    arena_release(mark);
}

void lines_feed(struct lines *lines, const char *data, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        bool is_end = data[i] == '\n' || data[i] == '\r';

        if (!is_end)
            buf_add(&lines->begun, data + i, 1);
        if (is_end || lines->begun.len == LONGEST_LINE)
            lines_flush(lines);
    }
}
