/* Growing bytes and growing lists of strings, for both programs. base/buffer.c builds on them. */
#include "wire/wire.h"

void buf_add(struct buf *buf, const void *data, size_t len)
{
    if (!buf->data || buf->len + len >= buf->cap) {
        buf->cap = 2 * (buf->len + len) + 32;
        buf->data = arena_resize(buf->data, buf->cap);
    }
    memcpy(buf->data + buf->len, data, len);
    buf->len += len;
    buf->data[buf->len] = '\0';
}

void list_add(struct list *list, const char *text)
{
    if (list->len + 1 >= list->cap) {
        list->cap = 2 * list->len + 8;
        list->at = arena_resize(list->at, list->cap * sizeof(*list->at));
    }
    list->at[list->len++] = text;
    list->at[list->len] = NULL;
}

void list_extend(struct list *list, struct list more)
{
    FOR_EACH_TEXT (text, more)
        list_add(list, text);
}
