/*
 * Moves files out of the project, into the state directory's quarantine/. The tool may still be
 * running, and could turn any folder on the way into a symlink. So each change is made from inside
 * the file's folder, once that has proved to be the right one.
 */
#include "project/planning.h"

enum { LOCK_MS = 200, PAUSE_MS = 5 };

/* Makes the folder of `file` the current one. Returns a descriptor for `leave`, or -1. */
static int enter(const char *file)
{
    int before = open(".", O_RDONLY | O_CLOEXEC);
    char here[PATH_MAX];

    if (before < 0)
        before = open("/", O_RDONLY | O_CLOEXEC);
    if (chdir(path_parent(file)) == 0 && getcwd(here, sizeof(here)) &&
        strcasecmp(here, path_parent(file)) == 0) {
        if (access(".", W_OK) < 0) /* the run may have taken that right away */
            chmod(".", 0777 & ~file_umask());
        return before;
    }
    (void)!fchdir(before);
    close(before);
    return -1;
}

static void leave(int before)
{
    (void)!fchdir(before);
    close(before);
}

/* A new place for `file`. Each has a folder of its own, so no move leads through an earlier one. */
const char *quarantine_place(const struct host *host, const char *file)
{
    return fmt("%s/quarantine/%s%s", host->state, random_hex(), file);
}

/*
 * Moves `file` to `kept` or, if the state directory cannot take it, to a name beside it that git
 * ignores. Returns where it is now, which is `file` itself on failure.
 */
const char *quarantine_move(const char *file, const char *kept)
{
    const char *beside = fmt("%s.%s.sample", path_name(file), random_hex());
    int before = enter(file);
    struct err ignored;

    if (before < 0)
        return file;
    if (rename(path_name(file), beside) < 0)
        kept = file;
    else if (dir_make(path_parent(kept), 0700, &ignored) < 0 ||
             (rename(beside, kept) < 0 &&
              ((path_is_dir(beside) && !path_is_link(beside)) ||
               path_copy(beside, kept, &ignored) < 0 || unlink(beside) < 0)))
        kept = path_join(path_parent(file), beside);
    leave(before);
    return kept;
}

/* Copies `source` to the lock file of `name`, as git does. Returns the copy's name, or NULL. */
static const char *take_lock(const char *source, const char *name, struct err *err)
{
    const char *lock = fmt("%s.lock", name);
    bool is_taken = true;

    for (int ms = 0; is_taken; ms += PAUSE_MS) {
        if (ms >= LOCK_MS) /* a stale one, or the run's, must not keep a bad file in place */
            lock = fmt("%s.%s.sample", name, random_hex());
        if (path_copy(source, lock, err) == 0)
            return lock;
        if ((is_taken = errno == EEXIST))
            sleep_ms(PAUSE_MS);
    }
    unlink(lock);
    return NULL;
}

/*
 * Puts a copy of `source` in the place of `file`, in one step. Returns 1 if it did, or 0 if the
 * file is no longer like `expected`, which may be NULL.
 */
int quarantine_swap(const char *source, const char *file, const char *expected, struct err *err)
{
    const char *name = path_name(file);
    int before = enter(file), result = -1;

    if (before < 0)
        return fail(err, "cannot write %s: its folder is gone, or has become a symlink", file);
    const char *lock = take_lock(source, name, err);
    if (lock && expected && !files_are_equal(name, expected))
        result = 0;
    else if (lock)
        result = rename(lock, name) < 0 ? fail_errno(err, "cannot write %s", file) : 1;
    if (lock && result <= 0)
        unlink(lock);
    leave(before);
    return result;
}

int quarantine_put(const char *source, const char *file, struct err *err)
{
    return quarantine_swap(source, file, NULL, err) < 0 ? -1 : 0;
}

/* Returns the first parent of `file` that is now a symlink or a file, or else `file` itself. */
const char *first_obstacle(const char *file)
{
    for (const char *slash = file; (slash = strchr(slash + 1, '/'));) {
        const char *parent = text_copy(file, (size_t)(slash - file));

        if (path_is_link(parent) || (path_exists(parent) && !path_is_dir(parent)))
            return parent;
    }
    return file;
}

/* Makes `file` as `original` is, which may be absent. Adds to `kept` where its own version went. */
int quarantine_restore(const struct host *host, const char *file, const char *original,
                       struct list *kept, struct err *err)
{
    const char *obstacle = first_obstacle(file), *place = quarantine_place(host, obstacle);

    /* A file is replaced in one step, so that git never finds its config missing. */
    if (obstacle == file && path_is_file(file) && path_exists(original) &&
        dir_make(path_parent(place), 0700, err) == 0 && path_copy(file, place, err) == 0) {
        list_add(kept, path_short(place));
        return quarantine_put(original, file, err);
    }
    if (path_exists(obstacle))
        list_add(kept, path_short(quarantine_move(obstacle, place)));
    if (path_exists(obstacle))
        return fail(err, "cannot remove %s", obstacle);
    if (!path_exists(original))
        return 0;
    return dir_make(path_parent(file), 0777, err) < 0 ? -1 : quarantine_put(original, file, err);
}
