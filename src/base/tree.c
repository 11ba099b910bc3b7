/* Directory trees: list, copy, remove. */
#include "base/base.h"

/* d_type saves an lstat for each file of a large tree, but not every file system fills it in. */
bool dirent_is_folder(const char *dir, const struct dirent *entry)
{
    struct stat info;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return lstat(path_join(dir, entry->d_name), &info) == 0 && S_ISDIR(info.st_mode);
}

/*
 * Like dir_names, but stops after `most` names. `folders`, unless it is NULL, gets those that are
 * folders and no symlinks.
 */
struct list dir_list(const char *dir, size_t most, struct list *folders)
{
    struct list names = {0};
    DIR *stream = opendir(dir);

    if (!stream)
        return names;
    for (struct dirent *entry; names.len < most && (entry = readdir(stream));) {
        if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
            continue;
        list_add(&names, fmt("%s", entry->d_name));
        if (folders && dirent_is_folder(dir, entry))
            list_add(folders, names.at[names.len - 1]);
    }
    closedir(stream);
    list_sort_unique(&names);
    if (folders)
        list_sort_unique(folders);
    return names;
}

/* Sorted, and empty if dir cannot be read. */
struct list dir_names(const char *dir)
{
    return dir_list(dir, SIZE_MAX, NULL);
}

/* Copies a file's bytes to `to`, which must not exist. Fails with errno. */
int file_copy(const char *from, const char *to, mode_t mode)
{
    int in = open(from, O_RDONLY | O_CLOEXEC);
    char chunk[65536];
    ssize_t got = -1;

    if (in < 0)
        return -1;
    int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    while (out >= 0 && (got = read(in, chunk, sizeof(chunk))) > 0)
        if (write_all(out, chunk, (size_t)got) < 0)
            break;
    close(in);
    return out < 0 || close(out) < 0 || got != 0 ? -1 : 0;
}

/* What a symlink holds, or "" if `path` is none. */
const char *link_text(const char *path)
{
    char text[PATH_MAX];
    ssize_t len = readlink(path, text, sizeof(text));

    return text_copy(text, len < 0 ? 0 : (size_t)len);
}

/* Copies what the directory `from` holds into the directory `to`. The copies are writable. */
int tree_copy(const char *from, const char *to, struct err *err)
{
    if (access(from, R_OK) < 0)
        return fail_errno(err, "cannot read %s", from);
    FOR_EACH_TEXT (name, dir_names(from))
        if (path_copy(path_join(from, name), path_join(to, name), err) < 0)
            return -1;
    return 0;
}

/* Copies a file, a symlink or a whole directory to a path that is free. */
int path_copy(const char *from, const char *to, struct err *err)
{
    struct stat info;
    int result = lstat(from, &info);

    if (result == 0 && S_ISLNK(info.st_mode))
        result = symlink(link_text(from), to);
    else if (result == 0 && S_ISREG(info.st_mode))
        result = file_copy(from, to, (info.st_mode & 0777) | S_IWUSR);
    else if (result == 0 && S_ISDIR(info.st_mode))
        result = mkdir(to, (info.st_mode & 0777) | S_IRWXU);
    if (result < 0)
        return fail_errno(err, "cannot copy %s to %s", from, to);
    return S_ISDIR(info.st_mode) ? tree_copy(from, to, err) : 0;
}

static bool hold_same_bytes(const char *one, const char *other)
{
    int fds[] = {open(one, O_RDONLY | O_NONBLOCK | O_CLOEXEC),
                 open(other, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    char chunks[2][16384];
    ssize_t got;

    while ((got = read(fds[0], chunks[0], sizeof(chunks[0]))) > 0 &&
           read(fds[1], chunks[1], sizeof(chunks[1])) == got &&
           memcmp(chunks[0], chunks[1], (size_t)got) == 0)
        continue;
    close(fds[0]);
    close(fds[1]);
    return got == 0;
}

/* Compares as git does: the type, the right to execute, and the bytes. Both may be absent. */
bool files_are_equal(const char *one, const char *other)
{
    struct stat infos[2];
    bool exists[] = {lstat(one, &infos[0]) == 0, lstat(other, &infos[1]) == 0};

    if (!exists[0] || !exists[1])
        return exists[0] == exists[1];
    if ((infos[0].st_mode ^ infos[1].st_mode) & (S_IFMT | S_IXUSR))
        return false;
    if (S_ISLNK(infos[0].st_mode))
        return streq(link_text(one), link_text(other));
    return S_ISREG(infos[0].st_mode) && infos[0].st_size == infos[1].st_size &&
           hold_same_bytes(one, other);
}

/* Removes a file or a whole folder, without following symlinks. Ignores failures. */
void tree_remove(const char *path)
{
    if (unlink(path) == 0 || path_is_link(path))
        return;
    if (access(path, R_OK | W_OK | X_OK) < 0)
        fchmodat(AT_FDCWD, path, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    FOR_EACH_TEXT (name, dir_names(path))
        tree_remove(path_join(path, name));
    rmdir(path);
}
