/*
 * A set on the disk of hashes, each of a file's times and inode together with its node in the last
 * snapshot. It is only a cache: without it, or if it is damaged, files are read again.
 */
#include "work/vault.h"

struct heading {
    uint64_t epoch;
    struct id root;
};

/* The stamps are empty if the store has lost something since they were saved. */
struct stamps stamps_open(const struct vault *vault, const char *dir)
{
    struct stamps stamps = {.path = path_join(dir, "stamps"), .epoch = vault->store->epoch};
    int fd = open(stamps.path, O_RDONLY | O_CLOEXEC);
    struct stat info;

    if (fd < 0)
        return stamps;
    struct heading *heading =
        fstat(fd, &info) < 0 || (size_t)info.st_size < sizeof(*heading) + sizeof(uint64_t)
            ? MAP_FAILED
            : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (heading == MAP_FAILED)
        return stamps;
    stamps.old = (const uint64_t *)(heading + 1);
    stamps.old_size = ((size_t)info.st_size - sizeof(*heading)) / sizeof(uint64_t);
    if (heading->epoch == stamps.epoch)
        stamps.root = heading->root;
    return stamps;
}

uint64_t stamp_of_node(const struct stat *info, struct node node)
{
    uint64_t salt;

    memcpy(&salt, node.id.bytes, sizeof(salt));
    return stamp_of(info, salt + node.mode);
}

/* Returns the place of a stamp in a hash table, or the free one where it would go. */
static size_t probe(const uint64_t *table, size_t size, uint64_t stamp)
{
    size_t place = (stamp >> 1) % size;

    for (size_t tries = 1; tries < size && table[place] && table[place] != stamp; tries++)
        place = place + 1 < size ? place + 1 : 0;
    return place;
}

bool stamps_have(struct stamps *stamps, uint64_t stamp)
{
    bool is_known = id_is_set(stamps->root) &&
                    stamps->old[probe(stamps->old, stamps->old_size, stamp)] == stamp;

    stamps->hits += is_known;
    return is_known;
}

void stamps_add(struct stamps *stamps, uint64_t stamp)
{
    if ((stamps->new_len & (stamps->new_len - 1)) == 0 &&
        !(stamps->new = realloc(stamps->new, (2 * stamps->new_len + 1) * sizeof(stamp))))
        abort();
    stamps->new[stamps->new_len++] = stamp;
}

/* Saves the stamps that were added since stamps_open. The file's mtime tells when that last was. */
void stamps_save(struct vault *vault, struct stamps *stamps, struct id root)
{
    if (vault->err.message)
        return;
    if (stamps->hits >= stamps->new_len && ids_match(root, stamps->root)) {
        utimensat(AT_FDCWD, stamps->path, NULL, 0);
        return;
    }
    size_t size = stamps->new_len + stamps->new_len / 3 + 1;
    size_t len = sizeof(struct heading) + size * sizeof(uint64_t);
    struct heading *heading = arena_alloc(len);
    uint64_t *table = (uint64_t *)(heading + 1);
    const char *draft = vault_scratch(vault);

    heading->epoch = stamps->epoch;
    heading->root = root;
    for (size_t i = 0; i < stamps->new_len; i++)
        table[probe(table, size, stamps->new[i])] = stamps->new[i];
    if (file_write_bytes(draft, (struct buf){(char *)heading, len, 0}, 0600, &(struct err){0}) <
            0 ||
        rename(draft, stamps->path) < 0)
        unlink(draft);
    arena_resize(heading, 0);
}

void stamps_close(struct stamps *stamps)
{
    if (stamps->old)
        munmap((struct heading *)stamps->old - 1,
               sizeof(struct heading) + stamps->old_size * sizeof(uint64_t));
    free(stamps->new);
    *stamps = (struct stamps){0};
}
