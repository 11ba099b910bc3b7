/*
 * The files in the sync container's volumes. A profile's volume has `store`, with all objects by
 * id; `data`, with its writable mounts; and `slots`. A workspace's has `files` and `borrowed`.
 * Tools write below some of these, so no symlink is followed there.
 */
#include "inside/sync.h"

#include <ftw.h>
#include <sys/random.h>
#include <sys/sendfile.h>

#define STORE SYNC_PROFILE "/store"

enum { STORE_SECONDS = 30 * 86400, OPEN_FOLDERS = 32 };

static int open_up(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)place;
    if (type == FTW_D || type == FTW_DNR)
        chmod(path, info->st_mode | S_IRWXU);
    return 0;
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    remove(path);
    return 0;
}

void store_remove(const char *path)
{
    nftw(path, open_up, OPEN_FOLDERS, FTW_PHYS);
    nftw(path, remove_one, OPEN_FOLDERS, FTW_PHYS | FTW_DEPTH);
}

/*
 * Removes leftover drafts and an old store. A folder's object implies that all below it is present,
 * so the store can only be removed as a whole.
 */
static void tidy(const char *volume)
{
    struct stat info;

    if (stat(text("%s/store/begun", volume), &info) == 0 &&
        time(NULL) - info.st_mtime > STORE_SECONDS)
        rename(text("%s/store", volume), store_draft(volume));
    store_remove(text("%s/drafts", volume));
}

/* Tidies each volume that no other container uses. This needs no free space on the disk. */
void store_prepare(void)
{
    static const char *const volumes[] = {SYNC_PROFILE, SYNC_WORKSPACE};

    umask(0);
    if (chdir(SYNC_ROOT) < 0)
        die("enter " SYNC_ROOT);
    for (size_t i = 0; i < COUNT(volumes); i++) {
        /* On NFS, only the lock of a file holds for other nodes. */
        int lock = open(text("%s/lock", volumes[i]), O_RDWR | O_CREAT | O_CLOEXEC, 0600);

        if (flock(lock, LOCK_EX | LOCK_NB) == 0)
            tidy(volumes[i]);
        flock(lock, LOCK_SH);
    }
    mkdir(STORE, 0700);
    mkdir(STORE "/begun", 0700);
}

/* Opens the folder that holds the path, and points at its last name. */
static int open_parent(const char *path, bool makes, const char **name)
{
    int dir = open(".", O_PATH | O_CLOEXEC);

    for (const char *slash; dir >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
        char *part = text("%.*s", (int)(slash - path), path);
        int parent = dir;

        if (!makes || mkdirat(parent, part, 0755) == 0 || errno == EEXIST)
            dir = openat(parent, part, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        else
            dir = -1;
        close(parent);
        free(part);
    }
    *name = path;
    return dir;
}

/* A tool can remove its own permission to read a file, so that is restored just for the open. */
int store_open(const char *path, int flags)
{
    const char *name;
    int dir = open_parent(path, false, &name);
    struct stat info;

    flags |= O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = dir < 0 ? -1 : openat(dir, name, flags);
    if (fd < 0 && errno == EACCES && fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
        fchmodat(dir, name, info.st_mode | S_IRUSR, 0) == 0) {
        fd = openat(dir, name, flags);
        fchmodat(dir, name, info.st_mode, 0);
    }
    if (dir >= 0)
        close(dir);
    return fd;
}

/* Returns a temporary name in the same volume as `path`. It is valid until the next call. */
const char *store_draft(const char *path)
{
    static char draft[64];
    unsigned long long number = 0;
    int len = snprintf(draft, sizeof(draft), "%.*s/drafts", (int)strcspn(path, "/"), path);

    mkdir(draft, 0700);
    (void)!getrandom(&number, sizeof(number), 0);
    snprintf(draft + len, sizeof(draft) - (size_t)len, "/%llx", number);
    return draft;
}

/* Renames a draft to `path`, or removes it if that fails. */
int store_place(const char *draft, const char *path)
{
    const char *name;
    int dir = open_parent(path, true, &name);
    int result = dir < 0 ? -1 : renameat(AT_FDCWD, draft, dir, name), saved = errno;

    close(dir);
    if (result < 0)
        store_remove(draft);
    errno = saved;
    return result;
}

/* A folder that still holds something, which the host does not know of, stays. */
int store_unlink(const char *path)
{
    const char *name;
    int dir = open_parent(path, false, &name);

    if (dir < 0)
        return 0;
    bool is_done =
        unlinkat(dir, name, 0) == 0 || errno == ENOENT ||
        (errno == EISDIR && (unlinkat(dir, name, AT_REMOVEDIR) == 0 || errno == ENOTEMPTY));
    close(dir);
    return is_done ? 0 : -1;
}

static const char *object_path(const char *id)
{
    static char path[sizeof(STORE) + ID_LEN + 1];

    snprintf(path, sizeof(path), STORE "/%.*s", ID_LEN, id);
    return path;
}

bool store_has(const char *id)
{
    return access(object_path(id), F_OK) == 0;
}

/* A file's mode is part of its id, so that a hard link has the right one. */
int store_add(const char *id, mode_t mode, const char *draft)
{
    return chmod(draft, S_ISREG(mode) ? (mode & 0777) | S_IRUSR : 0600) < 0
               ? -1
               : rename(draft, object_path(id));
}

static int copy_file(const char *from, const char *to, mode_t mode)
{
    int in = open(from, O_RDONLY | O_CLOEXEC);
    int out = in < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0777);
    ssize_t sent = -1;

    while (out >= 0 && (sent = sendfile(out, in, NULL, 1 << 30)) > 0)
        continue;
    if (in >= 0)
        close(in);
    return out < 0 || close(out) < 0 || sent < 0 ? -1 : 0;
}

/*
 * Makes `path` from an object. chmod also clears the setgid bit that a cluster's volume passes on.
 */
static int build(const char *id, mode_t mode, const char *path, bool links)
{
    size_t len = 0;

    if (S_ISREG(mode))
        return links && link(object_path(id), path) == 0 ? 0
                                                         : copy_file(object_path(id), path, mode);
    char *bytes = read_whole(object_path(id), &len);
    int result = !bytes ? -1 : S_ISLNK(mode) ? symlink(bytes, path) : mkdir(path, 0700);
    if (result == 0 && S_ISDIR(mode))
        result = chmod(path, (mode & 0777) | S_IRWXU);
    struct buf rest = {bytes, len, 0};
    for (struct node node; result == 0 && S_ISDIR(mode) && tree_next(&rest, &node);) {
        char *inner = text("%s/%s", path, node.name);

        result = build(id_spell(node.id, (char[ID_LEN + 1]){0}), node.mode, inner, links);
        free(inner);
    }
    free(bytes);
    return result;
}

/* Builds an object as a draft in the volume of `near`, for store_place. Returns NULL on failure. */
const char *store_check_out(const char *id, mode_t mode, const char *near, bool links)
{
    const char *draft = store_draft(near);

    if (build(id, mode, draft, links) == 0)
        return draft;
    int saved = errno;
    store_remove(draft);
    errno = saved;
    return NULL;
}

/*
 * Makes an empty file or folder to be mounted, unless it exists. A symlink is refused, because the
 * engine would follow it to any file of its machine.
 */
int store_make(const char *path, mode_t mode)
{
    const char *name;
    int dir = open_parent(path, true, &name), result = -1;
    struct stat info;

    if (dir < 0)
        return -1;
    if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        result =
            (S_ISDIR(mode) ? mkdirat(dir, name, mode & 0777) : mknodat(dir, name, mode, 0)) < 0 &&
                    errno != EEXIST
                ? -1
                : 0;
    else if ((info.st_mode & S_IFMT) == (mode & S_IFMT))
        result = 0;
    else
        errno = S_ISLNK(info.st_mode) ? ELOOP : S_ISDIR(mode) ? ENOTDIR : EISDIR;
    close(dir);
    return result;
}
