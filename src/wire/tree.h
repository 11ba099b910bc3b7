/*
 * Folders as trees, for snapshots and for files on their way to and from another machine. A tree
 * lists a folder's nodes in the order of their names: each is a mode of two bytes, an id, and a
 * name that ends in a zero. Users have these stored, so the format must not change.
 */
#pragma once

#include "wire/wire.h"

enum { ID_SIZE = 20, ID_LEN = 2 * ID_SIZE, TREE_DEPTH_LIMIT = 100 };

/* tree.c: an id is a digest, or all zeros for none. A node's mode is 0 if it is absent. */
struct id {
    unsigned char bytes[ID_SIZE];
};

struct node {
    const char *name;
    mode_t mode;
    struct id id;
};

bool id_is_set(struct id id);
bool ids_match(struct id a, struct id b);
struct id id_of(const char *hex);
char *id_spell(struct id id, char hex[ID_LEN + 1]);
void tree_add(struct buf *tree, struct node node);
bool tree_next(struct buf *rest, struct node *node);

/*
 * walk.c: reads a folder on the disk. It goes by descriptors and follows no symlink, so a tool that
 * is still running cannot lead it out. Sockets and devices are not listed.
 */
struct item {
    struct node node; /* with its name and mode. The id is for the caller to fill in */
    struct stat info; /* all zeros if it could not be had */
};

struct folder {
    int fd;
    struct stat info;
    struct item *items; /* in the order of their names */
    size_t len;
    char *names;
};

#define FOR_EACH_FOUND(name, folder)                                                               \
    for (struct item *name = (folder).items; name != (folder).items + (folder).len; name++)

int folder_open(struct folder *folder, int parent, const struct item *item);
struct item *folder_find(const struct folder *folder, const char *name);
void folder_close(struct folder *folder);
bool item_stat(struct item *item, int parent);
int item_open(const struct item *item, int parent);
void item_close(const struct item *item, int fd);
uint64_t stamp_of(const struct stat *info, uint64_t salt);
