/* Ids, and the bytes of a tree. */
#include "wire/tree.h"

static const char digits[] = "0123456789abcdef";

bool ids_match(struct id a, struct id b)
{
    return memcmp(a.bytes, b.bytes, ID_SIZE) == 0;
}

bool id_is_set(struct id id)
{
    return !ids_match(id, (struct id){0});
}

/* Reads the first ID_LEN digits. Returns no id if `hex` is NULL or has fewer. */
struct id id_of(const char *hex)
{
    struct id id = {0};

    for (size_t i = 0; hex && i < ID_LEN; i++) {
        const char *digit = hex[i] ? strchr(digits, hex[i]) : NULL;

        if (!digit)
            return (struct id){0};
        id.bytes[i / 2] = (unsigned char)(id.bytes[i / 2] << 4 | (digit - digits));
    }
    return id;
}

char *id_spell(struct id id, char hex[ID_LEN + 1])
{
    for (size_t i = 0; i < ID_LEN; i++)
        hex[i] = digits[id.bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    hex[ID_LEN] = '\0';
    return hex;
}

/* Appends a node, unless it is absent. */
void tree_add(struct buf *tree, struct node node)
{
    unsigned char head[2 + ID_SIZE] = {node.mode >> 8 & 255, node.mode & 255};

    if (!node.mode)
        return;
    memcpy(head + 2, node.id.bytes, ID_SIZE);
    buf_add(tree, head, sizeof(head));
    buf_add(tree, node.name, strlen(node.name) + 1);
}

/* Takes the first node off a tree's bytes. Its name stays where it is. */
bool tree_next(struct buf *rest, struct node *node)
{
    enum { HEAD = 2 + ID_SIZE };
    const unsigned char *head = (const unsigned char *)rest->data;
    char *end = rest->len > HEAD ? memchr(rest->data + HEAD, '\0', rest->len - HEAD) : NULL;

    if (!end)
        return false;
    node->mode = (mode_t)(head[0] << 8 | head[1]);
    memcpy(node->id.bytes, head + 2, ID_SIZE);
    node->name = rest->data + HEAD;
    rest->len -= (size_t)(end + 1 - rest->data);
    rest->data = end + 1;
    return true;
}
