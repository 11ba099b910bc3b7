/* A stored tree, which may be damaged: its nodes lie within it, and give the same bytes again. */
#include "fuzz.h"

void check_input(const char *data, size_t len)
{
    struct buf rest = {(char *)data, len, 0};
    struct node node;

    for (const char *start = data; tree_next(&rest, &node); start = rest.data) {
        struct buf again = {0};

        assert(rest.data > start && rest.data + rest.len == data + len);
        tree_add(&again, node);
        assert(!node.mode ||
               same_bytes(again, (struct buf){(char *)start, (size_t)(rest.data - start), 0}));
    }
}
