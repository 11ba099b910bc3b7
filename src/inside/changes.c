/*
 * Finds the files of a workspace that the host lacks, without reading them. The volume keeps a
 * stamp for each file that the host has: a hash of its path, inode, size and times.
 */
#include "inside/sync.h"

#include <search.h>

#define STAMPS SYNC_WORKSPACE "/stamps"

struct scanned {
    const char *path;
    mode_t mode;
    off_t size;
    uint64_t stamp;
    bool is_known;   /* the host has it or, for a folder, its listing */
    bool is_changed; /* the host lacked this, or something below it */
    bool is_settled; /* its ctime is old enough for any further change to alter the stamp */
    struct scanned *first, *next;
};

static struct {
    struct scanned *root;
    void *by_path;
    uint64_t *stamps; /* sorted */
    size_t stamp_count;
    time_t begun;
    bool is_new; /* the workspace has just come from the host */
} scan;

static int compare_stamps(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct scanned *)a)->path, ((const struct scanned *)b)->path);
}

static uint64_t hash_of(const char *path)
{
    uint64_t sum = 0xcbf29ce484222325;

    while (*path)
        sum = (sum ^ (unsigned char)*path++) * 0x100000001b3;
    return sum;
}

/* Fails rather than skip an item, which the host would take for deleted. */
static int scan_item(struct scanned *node, int dir, struct item *item, int depth)
{
    struct folder folder;
    int result = 0;

    if (!item->node.mode)
        return -1;
    if (S_ISFIFO(item->node.mode) || (S_ISDIR(item->node.mode) && depth > TREE_DEPTH_LIMIT))
        return 0;
    node->mode = item->node.mode & (S_IFMT | 0777);
    node->size = item->info.st_size;
    node->stamp = stamp_of(&item->info, hash_of(node->path));
    node->is_known = scan.stamps && bsearch(&node->stamp, scan.stamps, scan.stamp_count,
                                            sizeof(uint64_t), compare_stamps);
    node->is_changed = !node->is_known;
    node->is_settled = item->info.st_ctim.tv_sec < scan.begun - 1;
    if (!tsearch(node, &scan.by_path, compare_paths))
        die("allocate memory");
    if (!S_ISDIR(node->mode))
        return 0;
    /* It stays open to its owner, since its files are asked for later. */
    if ((node->mode & 0500) != 0500)
        fchmodat(dir, item->node.name, item->info.st_mode |= 0500, 0);
    if (folder_open(&folder, dir, item) < 0)
        return errno == ENOENT ? 0 : -1;
    node->mode |= folder_find(&folder, "CACHEDIR.TAG") ? SYNC_TAGGED : 0;
    for (size_t i = 0; result == 0 && i < folder.len; i++) {
        struct scanned *inner = allocate(sizeof(*inner));

        inner->path = text("%s/%s", node->path, folder.items[i].node.name);
        inner->next = node->first;
        node->first = inner;
        result = scan_item(inner, folder.fd, &folder.items[i], depth + 1);
        node->is_changed |= inner->is_changed;
    }
    folder_close(&folder);
    return result;
}

static void write_stamps(const struct scanned *node, FILE *file)
{
    if (node->is_known || scan.is_new)
        fwrite(&node->stamp, sizeof(node->stamp), 1, file);
    for (node = node->first; node; node = node->next)
        write_stamps(node, file);
}

/* Saves the stamps. If that fails, as on a full disk, the next fetch only carries more. */
void changes_commit(void)
{
    const char *draft = store_draft(STAMPS);
    FILE *file = fopen(draft, "we");

    if (!file)
        return;
    if (scan.root)
        write_stamps(scan.root, file);
    if (fclose(file) != 0 || rename(draft, STAMPS) < 0)
        unlink(draft);
}

static int scan_all(const char *folder)
{
    static struct scanned root = {.path = SYNC_FILES};
    struct item item = {.node.name = folder};
    size_t len = 0;

    if ((scan.stamps = (uint64_t *)read_whole(STAMPS, &len)))
        qsort(scan.stamps, scan.stamp_count = len / sizeof(uint64_t), sizeof(uint64_t),
              compare_stamps);
    scan.begun = time(NULL);
    scan.root = &root;
    return item_stat(&item, AT_FDCWD) ? scan_item(&root, AT_FDCWD, &item, 0) : 0;
}

/*
 * Stamps a workspace that has just been uploaded, before it is in place and a tool can change it.
 */
int changes_take_for_known(const char *draft)
{
    scan.is_new = true;
    return scan_all(draft);
}

static struct scanned *find(const char *path)
{
    struct scanned **found = tfind(&(struct scanned){.path = path}, &scan.by_path, compare_paths);

    return found ? *found : NULL;
}

void changes_note_sent(const char *path)
{
    struct scanned *node = find(path);

    if (node && node->is_settled)
        node->is_known = true;
}

/*
 * Lists a folder for SYNC_LIST. The first call drops the stamps of changed files at once, because
 * even a fetch that is cut short alters the host's copy.
 */
int changes_list(const char *path, FILE *listing)
{
    if (!scan.root) {
        if (scan_all(SYNC_FILES) < 0)
            return -1;
        changes_commit();
    }
    const struct scanned *folder = find(path);
    if (!folder) {
        errno = ENOENT;
        return -1;
    }
    changes_note_sent(path);
    for (const struct scanned *node = folder->first; node; node = node->next)
        if (node->mode)
            fprintf(listing, "%o %d %lld %s%c", node->mode, node->is_changed, (long long)node->size,
                    strrchr(node->path, '/') + 1, '\0');
    return 0;
}
