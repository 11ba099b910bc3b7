/* Growing bytes and growing lists of strings, for both programs. base/buffer.c builds on them. */
#include "wire/wire.h"

/* Makes room for one more item in an array of `len`. Its size is always a power of two. */
void *array_grow(void *array, size_t len, size_t item_size)
{
    return array && (len & (len - 1)) ? array
                                      : arena_resize(array, (len ? 2 * len : 1) * item_size);
}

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

struct list list_of(const char *const *texts)
{
    struct list list = {0};

    while (*texts)
        list_add(&list, *texts++);
    return list;
}

/* Lists the texts in `bytes`, each of which ends in a zero. They are not copied. */
struct list records_of(struct buf bytes)
{
    struct list records = {0};

    for (size_t at = 0; at < bytes.len; at += strlen(bytes.data + at) + 1)
        list_add(&records, bytes.data + at);
    return records;
}
