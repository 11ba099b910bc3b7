/* Directory trees: list, copy, remove. */
#include "base/base.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* Sorted, and empty if dir cannot be read. */
struct list dir_names(const char *dir)
{
    struct list names = {0};
    DIR *stream = opendir(dir);

    if (!stream)
        return names;
    for (struct dirent *entry; (entry = readdir(stream));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            list_add(&names, fmt("%s", entry->d_name));
    closedir(stream);
    list_sort_unique(&names);
    return names;
}

/* `to` must be new. Fails with errno. */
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

static int copy_link(const char *from, const char *to)
{
    char target[PATH_MAX] = "";

    return readlink(from, target, sizeof(target) - 1) < 0 ? -1 : symlink(target, to);
}

/* Copies what the directory `from` holds into the directory `to`. The copies are writable. */
int tree_copy(const char *from, const char *to, struct err *err)
{
    if (access(from, R_OK) < 0)
        return fail_errno(err, "cannot read %s", from);
    FOR_EACH_TEXT (name, dir_names(from)) {
        const char *source = path_join(from, name), *copy = path_join(to, name);
        struct stat info;
        int result = lstat(source, &info);

        if (result == 0 && S_ISLNK(info.st_mode))
            result = copy_link(source, copy);
        else if (result == 0 && S_ISREG(info.st_mode))
            result = file_copy(source, copy, (info.st_mode & 0777) | S_IWUSR);
        else if (result == 0 && S_ISDIR(info.st_mode))
            result = mkdir(copy, (info.st_mode & 0777) | S_IRWXU);
        if (result < 0)
            return fail_errno(err, "cannot copy %s to %s", source, to);
        if (S_ISDIR(info.st_mode) && tree_copy(source, copy, err) < 0)
            return -1;
    }
    return 0;
}

/* Never follows a symlink. What cannot be removed stays for the next sweep. */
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
