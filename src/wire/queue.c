/* A ring buffer in memory that the caller provides. */
#include "wire/wire.h"

size_t queue_room(const struct queue *queue)
{
    return queue->size - queue->len;
}

/* The caller has checked queue_room. */
void queue_add(struct queue *queue, const void *data, size_t len)
{
    size_t end = (queue->start + queue->len) % queue->size;
    size_t first = MIN(len, queue->size - end);

    assert(len <= queue_room(queue));
    memcpy(queue->data + end, data, first);
    memcpy(queue->data, (const char *)data + first, len - first);
    queue->len += len;
}

/* Points at the oldest bytes, and returns how many of them lie in one piece. */
size_t queue_front(const struct queue *queue, const char **data)
{
    *data = queue->data + queue->start;
    return MIN(queue->len, queue->size - queue->start);
}

/* An empty queue starts over, so that a prompt reader touches only the first pages. */
void queue_drop(struct queue *queue, size_t len)
{
    queue->len -= len;
    queue->start = queue->len ? (queue->start + len) % queue->size : 0;
}
