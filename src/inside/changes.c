/*
 * Finds the files of a workspace that the host lacks, without reading them. The volume keeps a
 * stamp for each file that the host has: a hash of its path, inode, size and ctime, which no tool
 * can set back.
 */
#include "inside/sync.h"

#include <search.h>

#define STAMPS SYNC_WORKSPACE "/stamps"

struct node {
    const char *path;
    mode_t mode;
    off_t size;
    uint64_t stamp;
    bool is_known;   /* the host has it or, for a folder, its listing */
    bool is_changed; /* the host lacked this, or something below it */
    bool is_settled; /* its ctime is old enough for any further change to alter the stamp */
    struct node *first, *next;
};

static struct {
    struct node *root;
    void *by_path;
    uint64_t *stamps; /* sorted */
    size_t stamp_count;
    time_t begun;
    bool is_new; /* the workspace has just come from the host */
} scan;

static uint64_t hash(uint64_t sum, const void *data, size_t len)
{
    for (const unsigned char *byte = data; len-- > 0; byte++)
        sum = (sum ^ *byte) * 0x100000001b3;
    return sum;
}

static uint64_t stamp_of(const char *path, const struct stat *info)
{
    const int64_t facts[] = {(int64_t)info->st_ino, info->st_size, info->st_mode,
                             info->st_ctim.tv_sec, info->st_ctim.tv_nsec};

    return hash(hash(0xcbf29ce484222325, path, strlen(path)), facts, sizeof(facts));
}

static int compare_stamps(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct node *)a)->path, ((const struct node *)b)->path);
}

static int scan_entry(struct node *node, int dir, const char *name, int depth);

/* Fails rather than skip an entry, which the host would take for deleted. */
static int scan_folder(struct node *node, int fd, int depth)
{
    DIR *stream = fdopendir(fd);
    int result = stream ? 0 : -1;

    for (const struct dirent *entry; result == 0 && (entry = readdir(stream));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        struct node *inner = allocate(sizeof(*inner));
        inner->path = text("%s/%s", node->path, entry->d_name);
        inner->next = node->first;
        node->first = inner;
        result = scan_entry(inner, fd, entry->d_name, depth + 1);
        node->is_changed |= inner->is_changed;
    }
    if (stream)
        closedir(stream);
    return result;
}

/* A node keeps the mode 0 if its file is gone, or is of a kind that no snapshot holds. */
static int scan_entry(struct node *node, int dir, const char *name, int depth)
{
    struct stat info;

    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? 0 : -1;
    if (!S_ISREG(info.st_mode) && !S_ISLNK(info.st_mode) &&
        (!S_ISDIR(info.st_mode) || depth > SYNC_DEPTH_LIMIT))
        return 0;
    node->mode = info.st_mode & (S_IFMT | 0777);
    node->size = info.st_size;
    node->stamp = stamp_of(node->path, &info);
    node->is_known = scan.stamps && bsearch(&node->stamp, scan.stamps, scan.stamp_count,
                                            sizeof(uint64_t), compare_stamps);
    node->is_changed = !node->is_known;
    node->is_settled = info.st_ctim.tv_sec < scan.begun - 1;
    if (!tsearch(node, &scan.by_path, compare_paths))
        die("allocate memory");
    if (!S_ISDIR(info.st_mode))
        return 0;
    if ((info.st_mode & 0500) != 0500)
        fchmodat(dir, name, info.st_mode | 0500, 0);
    int fd = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? (errno == ENOENT ? 0 : -1) : scan_folder(node, fd, depth);
}

static void write_stamps(const struct node *node, FILE *file)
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
    static struct node root = {.path = SYNC_FILES};
    size_t len = 0;

    if ((scan.stamps = (uint64_t *)read_whole(STAMPS, &len)))
        qsort(scan.stamps, scan.stamp_count = len / sizeof(uint64_t), sizeof(uint64_t),
              compare_stamps);
    scan.begun = time(NULL);
    scan.root = &root;
    return scan_entry(&root, AT_FDCWD, folder, 0);
}

/*
 * Stamps a workspace that has just been uploaded, before it is in place and a tool can change it.
 */
int changes_take_for_known(const char *draft)
{
    scan.is_new = true;
    return scan_all(draft);
}

static struct node *find(const char *path)
{
    struct node **found = tfind(&(struct node){.path = path}, &scan.by_path, compare_paths);

    return found ? *found : NULL;
}

void changes_note_sent(const char *path)
{
    struct node *node = find(path);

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
    const struct node *folder = find(path);
    if (!folder) {
        errno = ENOENT;
        return -1;
    }
    changes_note_sent(path);
    for (const struct node *node = folder->first; node; node = node->next)
        if (node->mode)
            fprintf(listing, "%o %d %lld %s%c", node->mode, node->is_changed, (long long)node->size,
                    strrchr(node->path, '/') + 1, '\0');
    return 0;
}
