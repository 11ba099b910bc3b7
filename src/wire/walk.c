/* Lists a folder with all that the disk says of each item, and opens the items. */
#include "wire/tree.h"

/* Fills in an item from its name. Returns false if it is gone, or is a socket or a device. */
bool item_stat(struct item *item, int parent)
{
    if (fstatat(parent, item->node.name, &item->info, AT_SYMLINK_NOFOLLOW) < 0) {
        item->info = (struct stat){0};
        item->node.mode = 0;
        return errno != ENOENT;
    }
    mode_t mode = item->info.st_mode;
    item->node.mode = S_ISLNK(mode)                     ? S_IFLNK | 0777
                      : S_ISDIR(mode)                   ? mode & (S_IFMT | 07777)
                      : S_ISREG(mode) || S_ISFIFO(mode) ? mode & (S_IFMT | 0777)
                                                        : 0;
    return item->node.mode != 0;
}

static mode_t missing_rights(const struct item *item)
{
    mode_t needed = S_ISDIR(item->info.st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;

    return item->info.st_mode ? needed & ~item->info.st_mode : 0;
}

/* Opens a file or folder, after giving the user back any right to read it that a run took away. */
int item_open(const struct item *item, int parent)
{
    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

    if (missing_rights(item))
        fchmodat(parent, item->node.name, (item->info.st_mode | missing_rights(item)) & 07777,
                 AT_SYMLINK_NOFOLLOW);
    return openat(parent, item->node.name, flags | (S_ISDIR(item->node.mode) ? O_DIRECTORY : 0));
}

/* Closes it, and puts back the mode that item_open found. */
void item_close(const struct item *item, int fd)
{
    if (missing_rights(item))
        fchmod(fd, item->info.st_mode & 07777);
    close(fd);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Reads the names into one block, and counts them. Fails with errno. */
static int read_names(struct folder *folder, size_t *count)
{
    DIR *stream = fdopendir(fcntl(folder->fd, F_DUPFD_CLOEXEC, 0));
    size_t len = 0, room = 0;

    if (!stream)
        return -1;
    for (const struct dirent *entry; (errno = 0, entry = readdir(stream));) {
        size_t size = strlen(entry->d_name) + 1;

        if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
            continue;
        if (len + size > room && !(folder->names = realloc(folder->names, room = 2 * room + 2048)))
            abort();
        memcpy(folder->names + len, entry->d_name, size);
        len += size;
        ++*count;
    }
    int failure = errno;
    closedir(stream);
    return (errno = failure) ? -1 : 0;
}

/* Lists the folder `item`. Fails with errno. */
int folder_open(struct folder *folder, int parent, const struct item *item)
{
    size_t count = 0;

    *folder = (struct folder){.fd = item_open(item, parent), .info = item->info};
    if (folder->fd < 0 || read_names(folder, &count) < 0) {
        int failure = errno;

        folder_close(folder);
        errno = failure;
        return -1;
    }
    const char **sorted = malloc((count + 1) * sizeof(*sorted)), *name = folder->names;
    if (!sorted || !(folder->items = malloc((count + 1) * sizeof(*folder->items))))
        abort();
    for (size_t i = 0; i < count; i++, name += strlen(name) + 1)
        sorted[i] = name;
    qsort(sorted, count, sizeof(*sorted), compare_names);
    for (size_t i = 0; i < count; i++) {
        folder->items[folder->len].node = (struct node){.name = sorted[i]};
        folder->len += item_stat(&folder->items[folder->len], folder->fd);
    }
    free(sorted);
    return 0;
}

struct item *folder_find(const struct folder *folder, const char *name)
{
    return bsearch(&name, folder->items, folder->len, sizeof(*folder->items), compare_names);
}

void folder_close(struct folder *folder)
{
    if (folder->fd >= 0)
        item_close(&(struct item){.info = folder->info}, folder->fd);
    free(folder->items);
    free(folder->names);
    *folder = (struct folder){.fd = -1};
}

/* A hash that differs after any change to a file, since no tool can set a ctime back. Never 0. */
uint64_t stamp_of(const struct stat *info, uint64_t salt)
{
    const uint64_t facts[] = {info->st_ino,         info->st_size,         info->st_mode,
                              info->st_ctim.tv_sec, info->st_ctim.tv_nsec, info->st_mtim.tv_sec,
                              info->st_mtim.tv_nsec};

    for (size_t i = 0; i < COUNT(facts); i++) {
        salt = (salt ^ facts[i]) * 0x9e3779b97f4a7c15;
        salt ^= salt >> 29;
    }
    return salt | 1;
}
