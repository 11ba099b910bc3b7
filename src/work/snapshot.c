/*
 * Walks a folder into a snapshot. It goes by descriptors and follows no symlink, so a tool that is
 * still running cannot lead it out of the folder.
 */
#include "term/term.h"
#include "work/vault.h"

#define BYTE_LIMIT ((off_t)4 << 30)

enum { FILE_LIMIT = 500000, IGNORED_FILE_LIMIT = 1 << 20, DEPTH_LIMIT = 100, QUIET_MS = 500 };

struct walk {
    struct vault *vault;
    struct stats stats;
    const char *root;
    bool is_dry_run;    /* only count files, to check the limits before copying */
    bool follows_rules; /* ask git again where a .gitignore has changed */
    bool skips_excess;  /* past a limit, leave out what is new instead of failing */
    bool is_workspace;
    size_t files;
    off_t bytes;
    struct timespec begun;
    int64_t shown_ms;
};

struct folder {
    int fd, depth;
    const char *path;
    bool is_in_git, has_new_rules;
    struct ignores *ignores; /* of the innermost repository */
};

/* False if the file changed so recently that another change could leave its times the same. */
static bool is_settled(const struct walk *walk, const struct stat *info)
{
    double age = (double)(walk->begun.tv_sec - info->st_ctim.tv_sec) +
                 (double)(walk->begun.tv_nsec - info->st_ctim.tv_nsec) / 1e9;

    return age > (info->st_ctim.tv_nsec ? 0.02 : 2);
}

/* Opens a file or folder, after giving the user back any read permission that a run took away. */
static int open_own(int dir, const char *name, const struct stat *info)
{
    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    mode_t needed = S_ISDIR(info->st_mode) ? 0500 : 0400;

    if ((info->st_mode & needed) != needed && info->st_uid == geteuid())
        fchmodat(dir, name, (info->st_mode | needed) & 07777, AT_SYMLINK_NOFOLLOW);
    return openat(dir, name, flags);
}

/* Closes it, and puts back the mode that open_own found. */
static void close_own(int fd, const struct stat *info)
{
    mode_t needed = S_ISDIR(info->st_mode) ? 0500 : 0400;

    if ((info->st_mode & needed) != needed)
        fchmod(fd, info->st_mode & 07777);
    close(fd);
}

static struct id read_file(struct walk *walk, int dir, const char *name, const struct stat *info)
{
    char target[PATH_MAX];
    struct id id = {0};
    struct stat opened;

    if (S_ISLNK(info->st_mode)) {
        ssize_t len = readlinkat(dir, name, target, sizeof(target));

        return len < 0 ? id : blob_put(walk->vault, (struct buf){target, (size_t)len, 0});
    }
    int fd = open_own(dir, name, info);
    if (fd < 0)
        return id;
    if (fstat(fd, &opened) == 0 && S_ISREG(opened.st_mode))
        id = blob_put_file(walk->vault, fd);
    close_own(fd, info);
    if (clock_ms() - walk->shown_ms > QUIET_MS) {
        progress(fmt("recording the project: %zu files", walk->files));
        walk->shown_ms = clock_ms() - QUIET_MS + 100;
    }
    return id;
}

/* Stores a file, unless the cache knows it. Returns an empty id if it is not recorded. */
static struct id record_file(struct walk *walk, int dir, const char *name, const struct stat *info)
{
    const struct id *known = stats_find(&walk->stats, info);

    if (!known && (walk->files >= FILE_LIMIT || info->st_size > BYTE_LIMIT - walk->bytes)) {
        if (!walk->skips_excess && !walk->vault->err.message) {
            err_set(&walk->vault->err, "the project is past the limit of 500,000 files or 4 GiB");
            walk->vault->err.kind = ERR_TOO_LARGE;
        }
        return (struct id){0};
    }
    walk->files++;
    walk->bytes += info->st_size;
    if (walk->is_dry_run)
        return (struct id){0};
    uint64_t mark = arena_mark();
    struct id id = known ? *known : read_file(walk, dir, name, info);
    if (*id.hex && (known || is_settled(walk, info)))
        stats_add(&walk->stats, info, id);
    if (!walk->vault->err.message)
        arena_release(mark);
    return id;
}

static const char *path_in(const struct folder *folder, const char *name)
{
    return *folder->path ? fmt("%s/%s", folder->path, name) : name;
}

/* True for special files, git's transient files, and ignored folders and large files. */
static bool is_left_out(struct walk *walk, const struct folder *folder, const struct stat *info,
                        struct node like)
{
    if (!S_ISDIR(info->st_mode) && !S_ISREG(info->st_mode) && !S_ISLNK(info->st_mode))
        return true;
    if (folder->is_in_git) {
        enum git_part part = git_part_of(path_in(folder, like.name), NULL);

        return part == GIT_TRANSIENT || (part == GIT_LFS && !walk->is_workspace);
    }
    if (like.mode == UNRECORDED && !walk->follows_rules)
        return true;
    if ((!S_ISDIR(info->st_mode) && info->st_size <= IGNORED_FILE_LIMIT) ||
        streq(like.name, ".git"))
        return false;
    if (like.mode && like.mode != UNRECORDED && (!folder->has_new_rules || walk->is_workspace))
        return false;
    return ignores_match(
        folder->ignores,
        path_below(folder->ignores->root, path_join(walk->root, path_in(folder, like.name))));
}

static struct id record_folder(struct walk *walk, struct folder folder, struct id like);

/* Records one entry of a folder. `like` is the same entry in the earlier snapshot. */
static struct node record_node(struct walk *walk, const struct folder *folder, int dir,
                               const char *name, struct node like)
{
    struct node node = {.name = like.name};
    struct stat info;

    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0) {
        node.mode = errno == ENOENT ? 0 : UNRECORDED;
        return node;
    }
    if (is_left_out(walk, folder, &info, like)) {
        node.mode = folder->is_in_git ? 0 : UNRECORDED;
        node.id = id_of_birth(node.mode ? path_join(walk->root, path_in(folder, name)) : NULL);
        return node;
    }
    if (!S_ISDIR(info.st_mode)) {
        node.id = record_file(walk, dir, name, &info);
    } else if (folder->depth < DEPTH_LIMIT) {
        struct folder inner = {open_own(dir, name, &info),
                               folder->depth + 1,
                               path_in(folder, like.name),
                               folder->is_in_git || streq(name, ".git") ||
                                   streq(like.name, OUTSIDE_GIT),
                               folder->has_new_rules,
                               folder->ignores};

        if (inner.fd >= 0) {
            node.id = record_folder(walk, inner, S_ISDIR(like.mode) ? like.id : (struct id){0});
            close_own(inner.fd, &info);
        }
    }
    node.mode = !*node.id.hex ? UNRECORDED
                : S_ISLNK(info.st_mode)
                    ? S_IFLNK | 0777
                    : info.st_mode & (S_ISDIR(info.st_mode) ? S_IFMT | 07777 : S_IFMT | 0777);
    return node;
}

static struct list names_in(struct walk *walk, const struct folder *folder)
{
    DIR *stream = fdopendir(dup(folder->fd));
    struct list names = {0};
    struct buf bytes = {0};

    if (!stream) {
        vault_fail_errno(walk->vault, "cannot read the folder %s", folder->path);
        return names;
    }
    for (const struct dirent *entry; (entry = readdir(stream));)
        if (entry->d_name[0] != '.' ||
            !(streq(entry->d_name, ".") || streq(entry->d_name, "..") ||
              streq(entry->d_name, DRAFT_NAME) || streq(entry->d_name, OUTSIDE_GIT)))
            buf_add(&bytes, entry->d_name, strlen(entry->d_name) + 1);
    closedir(stream);
    names = records_of(bytes);
    if (folder->depth == 0 && walk->vault->outside && !walk->is_workspace)
        list_add(&names, OUTSIDE_GIT);
    list_sort_unique(&names);
    return names;
}

static struct id record_folder(struct walk *walk, struct folder folder, struct id like)
{
    struct vault *vault = walk->vault;
    uint64_t mark = arena_mark();
    struct nodes before = tree_read(vault, like);
    struct list names = names_in(walk, &folder);
    struct node rules = nodes_find(before, ".gitignore");
    struct ignores ignores = {
        .vault = vault, .asks_index = walk->follows_rules, .is_workspace = walk->is_workspace};
    struct buf tree = {0};

    if (!folder.ignores || (!folder.is_in_git && list_has(names, ".git"))) {
        ignores.root = path_join(walk->root, folder.path);
        folder.ignores = &ignores;
    }
    if (walk->follows_rules && !folder.has_new_rules && list_has(names, rules.name))
        folder.has_new_rules =
            !nodes_are_alike(rules, record_node(walk, &folder, folder.fd, rules.name, rules));
    FOR_EACH_TEXT (name, vault->err.message ? (struct list){0} : names) {
        struct node node =
            streq(name, OUTSIDE_GIT)
                ? record_node(walk, &folder, AT_FDCWD, vault->outside, nodes_find(before, name))
                : record_node(walk, &folder, folder.fd, name, nodes_find(before, name));

        if (node.mode)
            tree_add(&tree, node);
    }
    ignores_close(&ignores);
    struct id id = blob_name(tree);
    if (!walk->is_dry_run && !streq(id.hex, like.hex))
        blob_put(vault, tree);
    if (!vault->err.message)
        arena_release(mark);
    return id;
}

static struct id take(struct walk walk, const char *root, struct id like)
{
    struct folder top = {.fd = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .path = ""};
    struct id id = {0};

    walk.root = root;
    walk.shown_ms = clock_ms();
    clock_gettime(CLOCK_REALTIME, &walk.begun);
    if (top.fd < 0) {
        vault_fail_errno(walk.vault, "cannot read %s", root);
    } else {
        id = record_folder(&walk, top, like);
        close(top.fd);
    }
    progress_end();
    if (!walk.is_dry_run)
        stats_save(walk.vault, &walk.stats, id);
    return id;
}

/* Before a project's first snapshot, checks the limits without copying anything. */
struct id snapshot_of_project(struct vault *vault)
{
    struct walk walk = {
        .vault = vault, .follows_rules = true, .stats = stats_open(path_join(vault->dir, "stats"))};

    if (!*walk.stats.root.hex)
        take((struct walk){.vault = vault, .follows_rules = true, .is_dry_run = true}, vault->root,
             (struct id){0});
    return take(walk, vault->root, walk.stats.root);
}

/* Takes the snapshot that is compared with `like`. New files past the limits are left out. */
struct id snapshot_like(struct vault *vault, struct id like)
{
    return take((struct walk){.vault = vault,
                              .skips_excess = true,
                              .stats = stats_open(path_join(vault->dir, "stats"))},
                vault->root, like);
}

/* `dir` is the workspace's own folder. Its LFS objects are recorded, as runs made all of them. */
struct id snapshot_of_workspace(struct vault *vault, const char *dir, struct id like)
{
    return take((struct walk){.vault = vault,
                              .is_workspace = true,
                              .follows_rules = true,
                              .stats = stats_open(path_join(dir, "stats"))},
                path_join(dir, "files"), like);
}
