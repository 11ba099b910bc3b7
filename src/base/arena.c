/*
 * Each block is its own malloc, so that sanitizers catch overruns. A list links the blocks, so that
 * arena_release can free them and callers need not.
 */
#include "base/base.h"

struct block {
    struct block *older, *newer;
    uint64_t serial;
    max_align_t data[];
};

static struct block *newest;
static uint64_t next_serial;
static size_t spent;

static struct block *checked(struct block *block)
{
    if (!block) {
        fputs("dbox: error: out of memory\n", stderr);
        exit(EXIT_DBOX);
    }
    return block;
}

static void *link_in(struct block *block)
{
    if (block->older)
        block->older->newer = block;
    *(block->newer ? &block->newer->older : &newest) = block;
    return block->data;
}

void *arena_alloc(size_t size)
{
    struct block *block = checked(calloc(1, sizeof(*block) + size));

    spent += sizeof(*block) + size;
    block->older = newest;
    block->serial = next_serial++;
    return link_in(block);
}

/* The block keeps its serial, so arena_release spares a buffer that was made before the mark. */
void *arena_resize(void *memory, size_t size)
{
    if (!memory)
        return arena_alloc(size);
    spent += size;
    void *block = (char *)memory - offsetof(struct block, data);
    return link_in(checked(realloc(block, sizeof(struct block) + size)));
}

/* The bytes handed out so far, released or not. */
size_t arena_spent(void)
{
    return spent;
}

uint64_t arena_mark(void)
{
    return next_serial;
}

void arena_release(uint64_t mark)
{
    while (newest && newest->serial >= mark) {
        struct block *older = newest->older;
        free(newest);
        newest = older;
    }
    if (newest)
        newest->newer = NULL;
}
