/* The head of an HTTP reply: more bytes never change a verdict, and a verdict is in the bytes. */
#include "engine/engine.h"
#include "fuzz.h"

static void check_cut(const char *data, size_t cut, int state, struct http_head whole)
{
    struct http_head head;
    int cut_state = http_head_parse(memcpy(arena_alloc(cut), data, cut), cut, &head);

    if (state != 1)
        assert(cut_state == 0 || cut_state == state);
    else if (cut < whole.len)
        assert(cut_state == 0);
    else
        assert(cut_state == 1 && head.status == whole.status && head.len == whole.len &&
               head.body_len == whole.body_len);
}

void check_input(const char *data, size_t len)
{
    struct http_head head = {0};
    int state = http_head_parse(data, len, &head);

    for (size_t cut = 0; cut < len; cut += 1 + len / 16)
        check_cut(data, cut, state, head);
    if (state != 1)
        return;
    check_cut(data, head.len - 1, state, head);
    check_cut(data, head.len, state, head);
    assert(memmem(data, len, "\r\n\r\n", 4) == data + head.len - 4);

    const char *text = text_copy(data, head.len);
    assert(head.status >= 100 && head.status <= 599);
    assert(starts_with(text + strlen("HTTP/1.1"), fmt(" %d", head.status)));
    assert(head.body_len == 0 || strstr(text, fmt("%zu", head.body_len)));
}
