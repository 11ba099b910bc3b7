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
 * Where a backup is kept. Beside it, ".mounted" identifies the file that was mounted, ".last" the
 * one that was last accepted, and ".first" is a config as it was when the container started.
 */
static const char *backup_of(const struct slot *slot, const char *path, const char *suffix)
{
    return fmt("%s/backups/%s%s", slot->dir, digest_of(LIST(path)), suffix);
}

static bool is_as_mounted(const struct slot *slot, const char *path)
{
    return streq(file_peek(backup_of(slot, path, ".mounted")), stamp_of_identity(path));
}

static const char *inode_of(const char *path)
{
    const char *birth = path_birth(path);
    struct stat info = {0};

    stat(path, &info);
    return birth ? birth : fmt("%ju", (uintmax_t)info.st_ino);
}

/*
 * True if the file that was last accepted has been written to, which git never does. Without birth
 * times a new file may have the old one's inode, but its rename has left its two times apart.
 */
static bool was_written_in_place(const struct slot *slot, const char *path)
{
    struct stat info;

    return stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
           streq(file_peek(backup_of(slot, path, ".last")), inode_of(path)) &&
           (path_birth(path) || memcmp(&info.st_mtim, &info.st_ctim, sizeof(info.st_ctim)) == 0);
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
    return file_replace(backup_of(slot, path, ".last"), inode_of(path), err);
}

int backups_make(const struct audit *audit, const struct slot *slot, struct err *err)
{
    tree_remove(path_join(slot->dir, "backups"));
    FOR_EACH_TEXT (path, backed_paths(audit))
        if (file_replace(backup_of(slot, path, ".mounted"), stamp_of_identity(path), err) < 0 ||
            backup_update(audit, slot, path, err) < 0 ||
            (path_is_file(path) && path_copy(path, backup_of(slot, path, ".first"), err) < 0))
            return -1;
    return hazards_accept(audit, slot, err);
}

/* True if a backed path was written since the last call, or a survey is due. */
bool backups_may_differ(struct audit *audit, const struct slot *slot)
{
    uint64_t mark = arena_mark();
    struct digest stamps = digest_new();

    digest_text(&stamps, hazards_stamp(audit, slot));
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

/* Lists the keys of a changed config that git must not obey if a run has set them. */
static struct list refused_keys(const struct audit *audit, const struct slot *slot,
                                const char *path, const char *name, struct list now)
{
    struct list before = git_config_pairs_in(path_join(backup_of(slot, path, ""), name)),
                keys = {0};
    struct list first = *name ? before : git_config_pairs_in(backup_of(slot, path, ".first"));
    /* After `git push -u` on the host, the user must still be able to edit the config by hand. */
    bool is_replaced = !is_as_mounted(slot, path),
         is_strict = !is_replaced || path_ignores_case(path);

    FOR_EACH_TEXT (pair, now) {
        if (list_has(before, pair) || list_has(first, pair) || git_pair_is_upstream(pair, first))
            continue;
        /* Git always replaces its config, so a write in place is not its work. */
        if (git_pair_is_hazard(pair, path_join(path, name)) ||
            git_pair_pushes_to_run(audit, pair, now) ||
            (is_strict && ((!*name && !is_replaced) || git_pair_redirects(pair, first))))
            list_add(&keys, git_pair_key(pair));
    }
    return keys;
}

/*
 * Returns why a changed config is refused, or accepts it as the new backup and returns NULL. It
 * reads a copy, since the run may be writing the file.
 */
static const char *judge_config(const struct audit *audit, const struct slot *slot,
                                const char *path, const char *name)
{
    const char *file = path_join(path, name), *backup = path_join(backup_of(slot, path, ""), name);
    const char *draft = path_join(slot->dir, "backups/draft"), *identity = inode_of(path);
    struct stat info = {.st_mode = 0600};
    struct buf bytes = {0};
    struct err ignored;

    lstat(backup, &info);
    if (path_is_link(file) || file_read(file, &bytes, &ignored) < 0 ||
        file_write_bytes(draft, bytes, info.st_mode & 0777, &ignored) < 0)
        return fmt("%s was replaced during the run", file);

    struct list now = git_config_pairs_in(draft);
    bool is_broken = now.len == 0 && git_config_pairs_in(backup).len > 0;
    if (now.len >= LINE_LIMIT ||
        (is_broken && (is_as_mounted(slot, path) || path_ignores_case(path))))
        return fmt("%s was overwritten during the run", file);

    struct list keys = refused_keys(audit, slot, path, name, now);
    if (keys.len > 0)
        return fmt("%s was set in %s during the run", some_of(keys), file);
    /* A file with a typo in it must not become the version to come back to. */
    if (!is_broken && dir_make(path_parent(backup), 0700, &ignored) == 0 &&
        rename(draft, backup) == 0)
        file_replace(backup_of(slot, path, ".last"), identity, &ignored);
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
static const char *judge(const struct audit *audit, const struct host *host,
                         const struct slot *slot, const char *path, const char *name)
{
    const char *file = path_join(path, name);
    const char *changed =
        fmt("%s was %s during the run", file, path_exists(file) ? "changed" : "removed");

    if (first_obstacle(path) != path)
        return fmt("%s was replaced during the run", first_obstacle(path));
    if (went_with_its_repository(audit, path, file) ||
        (list_has(audit->copies, path) &&
         (!path_exists(file) ||
          (audit->root &&
           version_is_known(host, audit->root, copy_tracked_path(audit, file), file)))))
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
struct differences backups_compare(const struct audit *audit, const struct host *host,
                                   const struct slot *slot)
{
    struct differences changes = {0};

    FOR_EACH_TEXT (path, backed_paths(audit)) {
        const char *reason = NULL;

        /* Without this note the run has not begun, or its slot has been deleted. */
        if (!path_exists(backup_of(slot, path, ".mounted")))
            continue;
        FOR_EACH_TEXT (name, changed_files(audit, slot, path))
            reason = reason ? reason : judge(audit, host, slot, path, name);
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
 * Holds back the change to a file that was replaced, as the user's git does it: by `git config`, or
 * by a pull that changes a script to which a hook links. Fails for any other change.
 */
int backup_withhold(const struct audit *audit, const struct host *host, const struct slot *slot,
                    const char *path, struct err *err)
{
    const char *backup = backup_of(slot, path, "");

    if (first_obstacle(path) != path || path_is_link(path) || was_written_in_place(slot, path))
        return -1;
    if (list_has(audit->backed_hooks, path))
        return path_is_file(path) && path_is_file(backup)
                   ? withhold_files(host, slot, LIST(path), backup, err)
                   : -1;
    FOR_EACH_TEXT (name, changed_files(audit, slot, path)) {
        const char *file = path_join(path, name);

        if (!judge(audit, host, slot, path, name))
            continue;
        struct list keys = list_has(LIST(".git", "commondir", "gitdir"), path_name(file))
                               ? (struct list){0}
                               : refused_keys(audit, slot, path, name, git_config_pairs_in(file));
        if (keys.len == 0 ||
            withhold_settings(host, slot, file, keys, git_config_pairs_in(path_join(backup, name)),
                              err) < 0)
            return -1;
        judge(audit, host, slot, path, name); /* what is left becomes the backup */
    }
    return 0;
}

/* Restores the files at `path`. It loops, because one listing has at most COPY_FILE_LIMIT files. */
static int restore(const struct audit *audit, const struct host *host, const struct slot *slot,
                   const char *path, struct list *kept, struct err *err)
{
    for (size_t count = COPY_FILE_LIMIT; count >= COPY_FILE_LIMIT / 2;) {
        struct list changed = changed_files(audit, slot, path);

        FOR_EACH_TEXT (name, changed) {
            const char *file = path_join(path, name),
                       *backup = path_join(backup_of(slot, path, ""), name);

            /* An earlier name may have put a file back in the place of this one's folder. */
            if (first_obstacle(path) == path && files_are_equal(file, backup))
                continue;
            if (quarantine_restore(host, file, backup, kept, err) < 0)
                return -1;
        }
        count = changed.len;
    }
    return 0;
}

/*
 * Restores what a run may have changed, and removes the hazards that it has left. Call once the
 * container has ended: it cannot be asked about its mounts any more, so where case is ignored a
 * change that was not accepted counts as the run's.
 */
void backups_restore(const struct audit *audit, const struct host *host, const struct slot *slot)
{
    struct err err = {0};

    FOR_EACH_TEXT (path, backups_compare(audit, host, slot).paths) {
        struct list kept = {0};

        if (!list_has(audit->breached, path) &&
            ((!backup_is_exposed(slot, path) && !path_ignores_case(path)) ||
             backup_withhold(audit, host, slot, path, &err) == 0))
            continue;
        if (restore(audit, host, slot, path, &kept, &err) < 0) {
            err.hint = fmt("the run may have changed %s; read it before you run git here", path);
        } else {
            err_set(&err, "restored %s, because the run may have changed it", path_short(path));
            if (kept.len > 0)
                err.hint = fmt("if the change was yours, copy it back from %s", some_of(kept));
        }
        backups_log(slot, &err);
    }
    if (hazards_remove(audit, host, slot, true, &err) < 0)
        backups_log(slot, &err);
    offer_withheld(host, slot->container);
}
