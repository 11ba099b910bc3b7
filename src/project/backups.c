/*
 * The second defence for git's config and hooks. A mount stops the usual write, but the kernel
 * drops it when the host replaces the file, an engine can lose it, and where case is ignored
 * another spelling gets round it. So the slot has a backup of each such path, to compare with while
 * the container runs and to restore once it has ended.
 */
#include "project/planning.h"

#ifdef __linux__
#include <sys/vfs.h>
#define FUSE_SUPER_MAGIC 0x65735546
#endif

/*
 * Where a backup is kept. Beside it, ".mounted" identifies the file that was mounted, and ".first"
 * is a config as it was when the container started.
 */
static const char *backup_of(const struct slot *slot, const char *path, const char *suffix)
{
    return fmt("%s/backups/%s%s", slot->dir, digest_of(LIST(path)), suffix);
}

static bool is_as_mounted(const struct slot *slot, const char *path)
{
    return streq(file_peek(backup_of(slot, path, ".mounted")), stamp_of_identity(path));
}

/* A config.worktree counts even if it does not exist yet, because git could be made to read it. */
static struct list backed_paths(const struct audit *audit)
{
    struct list paths = {0};

    FOR_EACH_TEXT (path, audit->backed) {
        list_add(&paths, path);
        if (!list_has(audit->backed_hooks, path) &&
            (ends_with(path, "/config") || ends_with(path, "/commondir")))
            list_add(&paths, path_join(path_parent(path), "config.worktree"));
    }
    list_sort_unique(&paths);
    return paths;
}

/* The files that git obeys, relative to `root`, which is `path` or its backup. */
static struct list files_of(const struct audit *audit, const char *path, const char *root)
{
    struct list files = {0};

    /* Git on the host goes on writing the rest of a linked worktree's folder. */
    if (!list_has(audit->backed_hooks, path) && path_is_dir(root) && !path_is_link(root))
        return LIST("commondir", "gitdir", "config", "config.worktree");
    FOR_EACH_TEXT (name, copy_files_below(root))
        if (!ends_with(name, ".sample"))
            list_add(&files, name);
    return files;
}

/* Returns the first parent of `file` that is now a symlink or a file, or else `file` itself. */
static const char *first_obstacle(const char *file)
{
    for (const char *slash = file; (slash = strchr(slash + 1, '/'));) {
        const char *parent = text_copy(file, (size_t)(slash - file));

        if (path_is_link(parent) || (path_exists(parent) && !path_is_dir(parent)))
            return parent;
    }
    return file;
}

/* On FUSE, Linux may cache each spelling of a name apart, and miss a write under another. */
static void drop_cached_copy(const char *file)
{
#ifdef __linux__
    int fd = path_is_file(file) ? open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct statfs disk;

    if (fstatfs(fd, &disk) == 0 && disk.f_type == FUSE_SUPER_MAGIC) {
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &(struct statx){0});
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    }
    close(fd);
#else
    (void)file;
#endif
}

/* Lists the files at `path` that differ from their backups. */
static struct list changed_files(const struct audit *audit, const struct slot *slot,
                                 const char *path)
{
    const char *backup = backup_of(slot, path, "");
    struct list files = files_of(audit, path, path), changed = {0};
    bool is_diverted = first_obstacle(path) != path;

    list_extend(&files, files_of(audit, path, backup));
    list_sort_unique(&files);
    FOR_EACH_TEXT (name, files) {
        drop_cached_copy(path_join(path, name));
        if (is_diverted || !files_are_equal(path_join(path, name), path_join(backup, name)))
            list_add(&changed, name);
    }
    return changed;
}

/* Replaces the backup of `path` with what is there now. */
int backup_update(const struct audit *audit, const struct slot *slot, const char *path,
                  struct err *err)
{
    const char *backup = backup_of(slot, path, "");

    tree_remove(backup);
    FOR_EACH_TEXT (name, files_of(audit, path, path)) {
        const char *file = path_join(path, name), *copy = path_join(backup, name);

        if (path_exists(file) &&
            (dir_make(path_parent(copy), 0700, err) < 0 || path_copy(file, copy, err) < 0))
            return -1;
    }
    return 0;
}

int backups_make(const struct audit *audit, const struct slot *slot, struct err *err)
{
    tree_remove(path_join(slot->dir, "backups"));
    FOR_EACH_TEXT (path, backed_paths(audit))
        if (file_replace(backup_of(slot, path, ".mounted"), stamp_of_identity(path), err) < 0 ||
            backup_update(audit, slot, path, err) < 0 ||
            (path_is_file(path) && path_copy(path, backup_of(slot, path, ".first"), err) < 0))
            return -1;
    return 0;
}

/* True if a backed path was written since the last call. It costs one stat for each file. */
bool backups_may_differ(struct audit *audit)
{
    uint64_t mark = arena_mark();
    struct digest stamps = digest_new();

    FOR_EACH_TEXT (path, backed_paths(audit)) {
        FOR_EACH_TEXT (name, files_of(audit, path, path)) {
            digest_text(&stamps, name);
            digest_text(&stamps, stamp_of_contents(path_join(path, name)));
        }
    }
    bool has_changed = !streq(digest_short(stamps), audit->checked);
    snprintf(audit->checked, sizeof(audit->checked), "%s", digest_short(stamps));
    arena_release(mark);
    return has_changed;
}

/* `git sparse-checkout` sets this key, which does harm only through what it has git read. */
static bool enables_harmless_worktrees(const struct audit *audit, const char *pair)
{
    if (!starts_with(pair, "extensions.worktreeconfig\n"))
        return false;
    FOR_EACH_TEXT (path, backed_paths(audit))
        FOR_EACH_TEXT (other, ends_with(path, "/config.worktree") ? git_config_pairs_in(path)
                                                                  : (struct list){0})
            if (git_key_runs_program(other))
                return false;
    return true;
}

/*
 * Returns why a changed config is refused, or accepts it as the new backup and returns NULL. It
 * reads a copy, since the run may be writing the file.
 */
static const char *judge_config(const struct audit *audit, const struct slot *slot,
                                const char *path, const char *name)
{
    const char *file = path_join(path, name), *backup = path_join(backup_of(slot, path, ""), name);
    const char *draft = path_join(slot->dir, "backups/draft");
    struct list before = git_config_pairs_in(backup);
    struct list first = *name ? before : git_config_pairs_in(backup_of(slot, path, ".first"));
    /* After `git push -u` on the host, the user must still be able to edit the config by hand. */
    bool is_replaced = !is_as_mounted(slot, path),
         is_strict = !is_replaced || path_ignores_case(path);
    struct stat info = {.st_mode = 0600};
    struct buf bytes = {0};
    struct err ignored;

    lstat(backup, &info);
    if (path_is_link(file) || file_read(file, &bytes, &ignored) < 0 ||
        file_write_bytes(draft, bytes, info.st_mode & 0777, &ignored) < 0)
        return fmt("%s was replaced during the run", file);

    struct list now = git_config_pairs_in(draft);
    bool is_broken = now.len == 0 && before.len > 0;
    if (now.len >= LINE_LIMIT || (is_broken && is_strict))
        return fmt("%s was overwritten during the run", file);
    FOR_EACH_TEXT (pair, now) {
        const char *set = fmt("%s was set in %s during the run", git_pair_key(pair), file);

        if (list_has(before, pair) || list_has(first, pair) || git_pair_is_upstream(pair, first) ||
            enables_harmless_worktrees(audit, pair))
            continue;
        if (git_key_runs_program(pair))
            return fmt("%s, and can make git run a program here", set);
        /* Git always replaces its config, so a write in place is not its work. */
        if (is_strict && ((!*name && !is_replaced) || git_pair_redirects(pair, first)))
            return set;
    }
    /* A file with a typo in it must not become the version to come back to. */
    if (!is_broken && dir_make(path_parent(backup), 0700, &ignored) == 0)
        rename(draft, backup);
    return NULL;
}

/* True if a `gitdir` file names a worktree that names it in turn, as after `git worktree move`. */
static bool names_its_worktree(const char *file)
{
    const char *dot_git = git_follow(path_parent(file), file_peek(file));
    struct repo repo;

    return !path_is_link(file) && dot_git && repo_find(path_parent(dot_git), &repo) &&
           streq(repo.dir, path_parent(file));
}

/* True if `file` is gone because its whole repository, worktree or submodule was removed. */
static bool went_with_its_repository(const struct audit *audit, const char *path, const char *file)
{
    const char *folder =
        list_has(audit->backed_hooks, path) ? path_parent(path) : path_parent(file);

    return !path_exists(file) && (!path_exists(folder) || streq(path_name(file), ".git"));
}

/* Returns why the change to one file must not stay if a run made it, or NULL if it may. */
static const char *judge(const struct audit *audit, const struct slot *slot, const char *path,
                         const char *name)
{
    const char *file = path_join(path, name);
    const char *changed =
        fmt("%s was %s during the run", file, path_exists(file) ? "changed" : "removed");

    if (first_obstacle(path) != path)
        return fmt("%s was replaced during the run", first_obstacle(path));
    if (went_with_its_repository(audit, path, file) ||
        (list_has(audit->copies, path) && copy_was_committed(audit, file)))
        return NULL;
    if (list_has(audit->backed_hooks, path) || !path_exists(file))
        return changed;
    if (streq(path_name(file), "gitdir") && names_its_worktree(file))
        return NULL;
    if (list_has(LIST(".git", "commondir", "gitdir"), path_name(file)))
        return changed;
    return judge_config(audit, slot, path, name);
}

/* Returns the backed paths with a change that git would obey. Harmless changes are accepted. */
struct differences backups_compare(const struct audit *audit, const struct slot *slot)
{
    struct differences changes = {0};

    FOR_EACH_TEXT (path, backed_paths(audit)) {
        const char *reason = NULL;

        /* Without this note the run has not begun, or its slot has been deleted. */
        if (!path_exists(backup_of(slot, path, ".mounted")))
            continue;
        FOR_EACH_TEXT (name, changed_files(audit, slot, path))
            reason = reason ? reason : judge(audit, slot, path, name);
        if (reason) {
            list_add(&changes.paths, path);
            list_add(&changes.reasons, reason);
        }
    }
    return changes;
}

/* True if the host can tell, without asking the container, that the mount on `path` has a gap. */
bool backup_is_exposed(const struct slot *slot, const char *path)
{
    return !is_as_mounted(slot, path) || (!path_is_dir(path) && path_ignores_case(path));
}

/* Adds the checks that the mounts on `path` hold, under another spelling too. */
void backup_add_checks(const struct audit *audit, const char *path, struct exec_guards *guards)
{
    bool is_copy = list_has(audit->copies, path);

    for (size_t i = 0; i < audit->backed.len; i++) {
        const char *holder = audit->backed_holders.at[i], *below = audit->backed_below.at[i];

        if (!streq(audit->backed.at[i], path))
            continue;
        const char *source = path_clean(text_copy(path, strlen(path) - strlen(below)));
        FOR_EACH_TEXT (spelling, LIST(below, spelling_other(source, below)))
            list_add(is_copy ? &guards->mounted : &guards->readonly, path_join(holder, spelling));
    }
}

/*
 * Moves `path` to `kept` or, if the state directory cannot take it, to a name beside it that git
 * ignores. Returns where it is now.
 */
static const char *move_aside(const char *path, const char *kept)
{
    const char *beside = fmt("%s.%s.sample", path, random_hex());
    struct err ignored;

    if (dir_make(path_parent(kept), 0700, &ignored) < 0 || path_exists(kept) ||
        (rename(path, kept) < 0 && path_copy(path, kept, &ignored) < 0))
        return rename(path, beside) == 0 ? beside : path;
    tree_remove(path);
    return kept;
}

static int restore_file(const char *file, const char *backup, const char *kept_dir,
                        struct list *kept, struct err *err)
{
    const char *obstacle = first_obstacle(file);

    if (path_exists(obstacle)) {
        /* The run may have taken away the right to write there. */
        if (access(path_parent(obstacle), W_OK | X_OK) < 0)
            chmod(path_parent(obstacle), 0777 & ~file_umask());
        list_add(kept, path_short(move_aside(obstacle, path_join(kept_dir, obstacle + 1))));
    }
    if (path_exists(obstacle))
        return fail(err, "cannot remove %s", obstacle);
    if (!path_exists(backup))
        return 0;
    return dir_make(path_parent(file), 0777, err) < 0 ? -1 : path_copy(backup, file, err);
}

/* Restores the files at `path`. It loops, because one listing has at most COPY_FILE_LIMIT files. */
static int restore(const struct audit *audit, const struct slot *slot, const char *path,
                   const char *kept_dir, struct list *kept, struct err *err)
{
    for (size_t count = COPY_FILE_LIMIT; count >= COPY_FILE_LIMIT / 2;) {
        struct list changed = changed_files(audit, slot, path);

        FOR_EACH_TEXT (name, changed) {
            const char *file = path_join(path, name),
                       *backup = path_join(backup_of(slot, path, ""), name);

            /* An earlier name may have put a file back in the place of this one's folder. */
            if (first_obstacle(path) == path && files_are_equal(file, backup))
                continue;
            if (restore_file(file, backup, kept_dir, kept, err) < 0)
                return -1;
        }
        count = changed.len;
    }
    return 0;
}

/*
 * Restores what a run may have changed. Call once the container has ended: it cannot be asked about
 * its mounts any more, so where case is ignored a change that was not accepted counts as the run's.
 */
void backups_restore(const struct audit *audit, const struct host *host, const struct slot *slot)
{
    FOR_EACH_TEXT (path, backups_compare(audit, slot).paths) {
        /* One for each path, so that no move leads through a symlink that was set aside before. */
        const char *kept_dir = fmt("%s/quarantine/%s", host->state, random_hex());
        struct list kept = {0};
        struct err err = {0};

        if (!list_has(audit->breached, path) && !backup_is_exposed(slot, path) &&
            !path_ignores_case(path))
            continue;
        if (restore(audit, slot, path, kept_dir, &kept, &err) < 0) {
            err.hint = fmt("the run may have changed %s; read it before you run git here", path);
        } else {
            err_set(&err, "restored %s, because the run may have changed it", path_short(path));
            if (kept.len > 0)
                err.hint = fmt("if the change was yours, copy it back from %s", some_of(kept));
        }
        backups_log(slot, &err);
    }
}

static const char *log_of(const struct slot *slot)
{
    return path_join(slot->dir, "restored");
}

/* Saves a warning for backups_report, since the process that restores may have no terminal. */
void backups_log(const struct slot *slot, const struct err *warning)
{
    FILE *log = fopen(log_of(slot), "ae");

    if (!log) {
        report_warning(warning);
        return;
    }
    fprintf(log, "%s%c%s%c", warning->message, '\0', warning->hint ? warning->hint : "", '\0');
    fclose(log);
}

bool backups_have_log(const struct slot *slot)
{
    return path_exists(log_of(slot));
}

/* Prints the saved warnings once, and returns whether there were any. */
bool backups_report(const struct slot *slot)
{
    struct buf bytes = {0};

    if (file_read(log_of(slot), &bytes, &(struct err){0}) < 0)
        return false;
    unlink(log_of(slot));

    struct list texts = records_of(bytes);
    for (size_t i = 0; i + 1 < texts.len; i += 2)
        report_warning(&(struct err){.message = texts.at[i], .hint = texts.at[i + 1]});
    return true;
}
