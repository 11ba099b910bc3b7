/* Whole files: reading them as people save them, writing and locking them. */
#include "base/base.h"

static int read_open_file(int fd, const char *path, struct buf *bytes, struct err *err)
{
    struct stat info;
    char chunk[16384];
    ssize_t got;

    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode))
        return fail(err, "%s is not a regular file", path);
    buf_str(bytes, "");
    while ((got = read(fd, chunk, sizeof(chunk))) > 0) {
        buf_add(bytes, chunk, (size_t)got);
        if (bytes->len > FILE_SIZE_LIMIT)
            return fail(err, "%s is larger than the limit of 1 MiB", path);
    }
    return got < 0 ? fail_errno(err, "cannot read %s", path) : 0;
}

int file_read(const char *path, struct buf *bytes, struct err *err)
{
    /* O_NONBLOCK: a FIFO in a file's place is refused rather than waited for. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return fail_errno(err, "cannot read %s", path);
    int result = read_open_file(fd, path, bytes, err);
    close(fd);
    return result;
}

/* Drops a UTF-8 byte order mark and turns every kind of line end into "\n". */
int text_from_saved(struct buf bytes, const char **text, struct err *err)
{
    const char *in = buf_text(&bytes);
    bool has_zero = strlen(in) < bytes.len;

    if (has_zero || starts_with(in, "\xff\xfe") || starts_with(in, "\xfe\xff")) {
        err_set(err, "this file is UTF-16 or binary, not UTF-8 text");
        return with_hint(err, "save it as UTF-8");
    }
    if (starts_with(in, "\xef\xbb\xbf"))
        in += 3;

    bool ends_lines_in_cr = !strchr(in, '\n');
    char *out = arena_alloc(bytes.len + 1);
    for (*text = out; *in; in++) {
        if (*in == '\r' && ends_lines_in_cr)
            *out++ = '\n';
        else if (*in != '\r' || (in[1] && in[1] != '\n' && in[1] != '\r'))
            *out++ = *in;
    }
    return 0;
}

int file_read_text(const char *path, const char **text, struct err *err)
{
    struct buf bytes = {0};

    if (file_read(path, &bytes, err) < 0)
        return -1;
    if (text_from_saved(bytes, text, err) < 0)
        return with_origin(err, ((struct origin){path, 0}));
    return 0;
}

/* Reads a small file, such as one of dbox's or git's, and trims it. NULL if it cannot be read. */
const char *file_peek(const char *path)
{
    struct buf bytes = {0};

    return file_read(path, &bytes, &(struct err){0}) < 0 ? NULL : text_trim(buf_text(&bytes));
}

/* Calls `action` on a socket from inside `dir`, since a socket's address has to be short. */
int local_at(const char *dir, const char *name, int (*action)(const char *path))
{
    int here = open(".", O_RDONLY | O_CLOEXEC), fd = chdir(dir) < 0 ? -1 : action(name),
        saved = errno;

    if (here >= 0) {
        (void)!fchdir(here);
        close(here);
    }
    errno = saved;
    return fd;
}

int write_all(int fd, const void *data, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t wrote = write(fd, (const char *)data + done, len - done);
        if (wrote < 0 && errno != EINTR)
            return -1;
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    return 0;
}

/* Makes dir and its parents, where they are missing. */
int dir_make(const char *dir, mode_t mode, struct err *err)
{
    if (path_is_dir(dir))
        return 0;
    if (errno == ENOENT && !streq(dir, ".") && dir_make(path_parent(dir), mode, err) < 0)
        return -1;
    if (mkdir(dir, mode) < 0 && !(errno == EEXIST && path_is_dir(dir)))
        return fail_errno(err, "cannot create the directory %s", dir);
    return 0;
}

mode_t file_umask(void)
{
    mode_t mask = umask(0);

    umask(mask);
    return mask;
}

/* The file gets exactly this mode, whatever the umask. */
int file_write_bytes(const char *path, struct buf bytes, mode_t mode, struct err *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, mode);

    if (fd < 0)
        return fail_errno(err, "cannot write %s", path);
    if (fchmod(fd, mode) < 0 || write_all(fd, bytes.data, bytes.len) < 0) {
        err_set_errno(err, "cannot write %s", path);
        close(fd);
        return -1;
    }
    return close(fd) < 0 ? fail_errno(err, "cannot write %s", path) : 0;
}

int file_write(const char *path, const char *text, mode_t mode, struct err *err)
{
    return file_write_bytes(path, (struct buf){(char *)text, strlen(text), 0}, mode, err);
}

/* Writes a private file so that readers see the old text or the new, never a part. */
int file_replace(const char *path, const char *text, struct err *err)
{
    const char *dir = path_parent(path), *draft = fmt("%s/.%s", dir, random_hex());

    if (dir_make(dir, 0700, err) < 0)
        return -1;
    int result = file_write(draft, text, 0600, err);
    if (result == 0 && rename(draft, path) < 0)
        result = fail_errno(err, "cannot write %s", path);
    unlink(draft);
    return result;
}

static int open_locked(const char *path, int operation)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd >= 0 && flock(fd, operation) < 0) {
        close(fd);
        return -1;
    }
    return fd;
}

/*
 * Locks a file or directory until every copy of the returned descriptor is closed; or gives -1. A
 * signal for the tool does not end the wait, since the guards still have their work to do.
 */
int file_lock(const char *path, bool wait)
{
    int fd;

    do
        fd = open_locked(path, LOCK_EX | (wait ? 0 : LOCK_NB));
    while (fd < 0 && errno == EINTR);
    return fd;
}

/* For a lock that only saves work, and may be held for minutes. A signal ends the wait. */
int file_lock_unless_interrupted(const char *path)
{
    return open_locked(path, LOCK_EX);
}

/* A file that exists but cannot be opened counts as locked: it may be another user's. */
bool file_is_locked(const char *path)
{
    int lock = file_lock(path, false);

    if (lock < 0)
        return errno != ENOENT && errno != ENOTDIR;
    close(lock);
    return false;
}

/* Opens a temporary file that is deleted when it is closed. Fails with errno. */
int file_unnamed(void)
{
    FILE *file = tmpfile();

    if (!file)
        return -1;
    int fd = fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);
    fclose(file);
    return fd;
}
