/*
 * A hash table on the disk, from a file's inode, size and times to its blob. A tool cannot set a
 * file's ctime. It is only a cache: without it, every file is read again.
 */
#include "work/vault.h"

/* The table's first entry holds this magic number and format, and the snapshot's id. */
static const struct stat_entry heading = {.inode = 0x786f6264, .stamp = WORK_FORMAT};

static uint64_t stamp_of(const struct stat *info)
{
    const uint64_t facts[] = {info->st_ctim.tv_sec,  info->st_ctim.tv_nsec, info->st_mtim.tv_sec,
                              info->st_mtim.tv_nsec, info->st_size,         info->st_ino};
    uint64_t stamp = 0;

    for (size_t i = 0; i < COUNT(facts); i++) {
        stamp = (stamp ^ facts[i]) * 0x9e3779b97f4a7c15;
        stamp ^= stamp >> 29;
    }
    return stamp | 1;
}

struct stats stats_open(const char *path)
{
    struct stats stats = {.path = path};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;

    if (fd < 0)
        return stats;
    struct stat_entry *table =
        fstat(fd, &info) < 0 || (size_t)info.st_size < 2 * sizeof(heading)
            ? MAP_FAILED
            : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (table == MAP_FAILED || table->inode != heading.inode || table->stamp != heading.stamp)
        return stats;
    stats.root = id_of(table->id.hex);
    stats.old = table + 1;
    stats.old_size = (size_t)info.st_size / sizeof(heading) - 1;
    return stats;
}

/* Returns the matching entry, or the free one where it would go. */
static struct stat_entry *probe(struct stat_entry *table, size_t size, uint64_t inode,
                                uint64_t stamp)
{
    size_t place = (stamp >> 1) % size;

    for (size_t tries = 1; tries < size && table[place].stamp &&
                           (table[place].stamp != stamp || table[place].inode != inode);
         tries++)
        place = (place + 1) % size;
    return &table[place];
}

const struct id *stats_find(struct stats *stats, const struct stat *info)
{
    uint64_t stamp = stamp_of(info);
    const struct stat_entry *entry =
        stats->old ? probe(stats->old, stats->old_size, info->st_ino, stamp) : NULL;

    if (!entry || entry->stamp != stamp || entry->inode != info->st_ino)
        return NULL;
    stats->hits++;
    return &entry->id;
}

void stats_add(struct stats *stats, const struct stat *info, struct id id)
{
    if ((stats->new_len & (stats->new_len - 1)) == 0 &&
        !(stats->new = realloc(stats->new, (2 * stats->new_len + 1) * sizeof(*stats->new))))
        abort();
    stats->new[stats->new_len++] = (struct stat_entry){info->st_ino, stamp_of(info), id};
}

static void write_table(struct vault *vault, const struct stats *stats, struct id root)
{
    const char *draft = path_join(vault->scratch, "stats");
    size_t size = stats->new_len + stats->new_len / 3 + 1;
    struct stat_entry *table = arena_alloc((size + 1) * sizeof(*table));

    table[0] = (struct stat_entry){heading.inode, heading.stamp, root};
    for (const struct stat_entry *entry = stats->new; entry &&entry != stats->new + stats->new_len;
         entry++)
        *probe(table + 1, size, entry->inode, entry->stamp) = *entry;
    if (file_write_bytes(draft, (struct buf){(char *)table, (size + 1) * sizeof(*table), 0}, 0600,
                         vault_err(vault)) == 0 &&
        rename(draft, stats->path) < 0)
        vault_fail_errno(vault, "cannot write %s", stats->path);
    arena_resize(table, 0);
}

/* Saves only the entries that were added since stats_open, and frees the table. */
void stats_save(struct vault *vault, struct stats *stats, struct id root)
{
    if (!vault->err.message && (stats->hits < stats->new_len || !streq(root.hex, stats->root.hex)))
        write_table(vault, stats, root);
    if (stats->old)
        munmap(stats->old - 1, (stats->old_size + 1) * sizeof(heading));
    free(stats->new);
    *stats = (struct stats){0};
}
