/*
 * Copies a folder that a tool may be writing, by reflinks where the disk has them. It goes by
 * descriptors and follows no symlink, so the tool cannot lead it to another file of the host.
 */
#include "project/planning.h"

struct cloning {
    struct list masked;
    size_t files;
    int64_t shown_ms;
};

static int clone_item(struct cloning *cloning, int parent, const struct item *item,
                      const char *path, const char *to, int depth);

/* The file system may ignore case, and so a mask's spelling may differ from the file's. */
static bool is_masked(const struct cloning *cloning, const char *path)
{
    FOR_EACH_TEXT (masked, cloning->masked)
        if (path_below(text_upper(masked), text_upper(path)))
            return true;
    return false;
}

static int clone_items(struct cloning *cloning, int parent, const struct item *item,
                       const char *path, const char *to, int depth)
{
    struct folder folder;

    if (folder_open(&folder, parent, item) < 0)
        return -1;
    int result = mkdir(to, (item->node.mode & 0777) | S_IRWXU);
    FOR_EACH_FOUND (inner, folder) {
        uint64_t mark = arena_mark();

        if (result == 0)
            result = clone_item(cloning, folder.fd, inner, path_join(path, inner->node.name),
                                path_join(to, inner->node.name), depth + 1);
        arena_release(mark);
    }
    int failure = errno;
    folder_close(&folder);
    errno = failure;
    return result;
}

static int clone_file(int parent, const struct item *item, const char *to)
{
    int fd = item_open(item, parent);

    if (fd < 0)
        return -1;
    int result = file_clone(fd, &item->info, to, true), failure = errno;
    item_close(item, fd);
    errno = failure;
    return result;
}

static int clone_link(int parent, const struct item *item, const char *to)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(parent, item->node.name, target, sizeof(target));

    return len < 0 ? -1 : symlink(text_copy(target, (size_t)len), to);
}

/* Fails with errno. What goes away meanwhile is no failure. */
static int clone_item(struct cloning *cloning, int parent, const struct item *item,
                      const char *path, const char *to, int depth)
{
    enum { QUIET_MS = 200 };
    int result = 0;

    if (depth > TREE_DEPTH_LIMIT || is_masked(cloning, path))
        return 0;
    if (++cloning->files % 64 == 0 && clock_ms() - cloning->shown_ms > QUIET_MS) {
        progress(fmt("copying %s: %zu files", path_parent(path), cloning->files));
        cloning->shown_ms = clock_ms();
    }
    if (S_ISDIR(item->node.mode))
        result = clone_items(cloning, parent, item, path, to, depth);
    else if (S_ISREG(item->node.mode))
        result = clone_file(parent, item, to);
    else if (S_ISLNK(item->node.mode))
        result = clone_link(parent, item, to);
    return result < 0 && errno != ENOENT ? -1 : 0;
}

/* Opens the folder that holds `path`, or returns -1. */
static int open_parent(const char *root, const char *path)
{
    struct list names = list_split(path, "/");
    int fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    for (size_t i = 0; fd >= 0 && i + 1 < names.len; i++) {
        int inner = openat(fd, names.at[i], O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

        close(fd);
        fd = inner;
    }
    return fd;
}

/*
 * Copies the folder `path` of `root`, if there is one. `place` is its path in the project, as those
 * in `masked` are.
 */
int folder_clone(const char *root, const char *path, const char *place, struct list masked,
                 const char *to, struct err *err)
{
    struct cloning cloning = {.masked = masked, .shown_ms = clock_ms()};
    struct item item = {.node.name = path_name(path)};
    int parent = open_parent(root, path), result = 0;

    if (parent < 0)
        return 0;
    if (item_stat(&item, parent) && S_ISDIR(item.node.mode) &&
        clone_item(&cloning, parent, &item, place, to, 0) < 0)
        result = fail_errno(err, "cannot copy %s", path_join(root, path));
    close(parent);
    progress_end();
    return result;
}
