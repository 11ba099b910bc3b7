/*
 * Keeps a run's private copies of tracked hooks in step with the host. The host's changes go to the
 * copy. The run's changes come back if they restore a version that the user had committed. Any
 * other is offered to the review.
 */
#include "project/planning.h"

static const char *path_in(const char *version)
{
    return strchr(version, ' ') + 1;
}

/* Returns the "MODE:BLOB" that `versions` has for `path`, or "none". */
static const char *id_for(struct list versions, const char *path)
{
    FOR_EACH_TEXT (version, versions)
        if (streq(path_in(version), path))
            return text_before(version, " ");
    return "none";
}

/* The files that are below `root` now, and those that were below `real` when it was copied. */
static struct list files_of(const struct audit *audit, const char *real, const char *root)
{
    struct list files = copy_files_below(root);

    FOR_EACH_TEXT (version, audit->copied)
        if (path_below(real, path_in(version)))
            list_add(&files, path_below(real, path_in(version)));
    list_sort_unique(&files);
    return files;
}

/* Makes `path` the file or symlink that `id` describes, or removes it for "none". */
static int put_version(const char *path, const char *id, struct buf bytes)
{
    mode_t mode = (starts_with(id, "100755") ? 0777 : 0666) & ~file_umask();

    if (streq(id, "none"))
        return unlink(path);
    if (dir_make(path_parent(path), 0777, &(struct err){0}) < 0)
        return -1;
    if (path_is_link(path) || starts_with(id, "120000"))
        unlink(path);
    return starts_with(id, "120000") ? symlink(buf_text(&bytes), path)
                                     : file_write_bytes(path, bytes, mode, &(struct err){0});
}

/*
 * Updates a file of the copy from the host, unless the run changed it. The tool can swap anything
 * inside the copy for a symlink, so only top-level files are updated, and by a rename.
 */
static void refresh_file(struct audit *audit, const struct slot *slot, const char *real,
                         const char *below)
{
    const char *path = path_join(real, below), *copy = path_join(copy_of(slot, real), below);
    const char *draft = *below ? path_join(slot->dir, "refreshed") : copy;
    struct list copied = audit->copied;
    struct buf bytes;
    const char *in_copy = copy_id(copy, &bytes);
    const char *on_host = copy_id(path, &bytes);

    if (strchr(below, '/') || streq(on_host, in_copy) || streq(on_host, "other") ||
        !streq(in_copy, id_for(copied, path)))
        return;
    if (streq(on_host, "none") ? !*below || unlink(copy) < 0
                               : put_version(draft, on_host, bytes) < 0 || rename(draft, copy) < 0)
        return;
    audit->copied = LIST(fmt("%s %s", on_host, path));
    FOR_EACH_TEXT (version, copied)
        if (!streq(path_in(version), path))
            list_add(&audit->copied, version);
}

/*
 * Passes the host's changes on to the copies. Otherwise, after a pull on the host, the tool's next
 * `git commit -a` would bring the old hook back.
 */
void copies_refresh(struct audit *audit, const struct slot *slot)
{
    uint64_t mark = arena_mark();
    struct digest stamps = digest_new();

    FOR_EACH_TEXT (real, audit->copies)
        FOR_EACH_TEXT (below, files_of(audit, real, real))
            digest_text(&stamps, stamp_of_contents(path_join(real, below)));
    bool has_changed = !streq(digest_short(stamps), audit->refreshed);
    snprintf(audit->refreshed, sizeof(audit->refreshed), "%s", digest_short(stamps));
    arena_release(mark);
    FOR_EACH_TEXT (real, has_changed ? audit->copies : (struct list){0})
        FOR_EACH_TEXT (below, files_of(audit, real, real))
            refresh_file(audit, slot, real, below);
}

/* Returns the path in its worktree of a file in a private copy, or NULL for any other file. */
const char *copy_tracked_path(const struct audit *audit, const char *file)
{
    for (size_t i = 0; i < audit->copies.len; i++)
        if (path_below(audit->copies.at[i], file))
            return path_below(audit->copy_worktrees.at[i], file);
    return NULL;
}

static bool is_committed(const char *file, struct list known)
{
    return !path_exists(file) || version_is_among(file, known);
}

/* A service's copy is looked at after each command in it, and a version is offered only once. */
static int offer_once(const struct host *host, const struct slot *slot, const char *path,
                      const char *copy, const char *id, struct err *err)
{
    const char *note = fmt("%s/offered/%s", slot->dir, digest_of(LIST(path, id)));

    if (path_exists(note) || !(path_is_link(copy) || path_is_file(copy)))
        return 0;
    return offer_file(host, slot, path, copy, err) < 0 ? -1 : file_replace(note, "", err);
}

/* Writes the run's version to the host if both versions were committed, so that nothing is lost. */
static bool take_back_file(const struct audit *audit, const struct host *host,
                           const struct slot *slot, const char *copy, const char *path)
{
    const char *root = audit->root ? audit->root : path_real(host->repo);
    struct buf bytes;
    const char *on_host = copy_id(path, &bytes), *in_copy = copy_id(copy, &bytes);
    struct err err;

    if (streq(in_copy, id_for(audit->copied, path)) || streq(in_copy, on_host))
        return false;
    struct list known = versions_known(host, root, LIST(copy_tracked_path(audit, path)));
    /* The bytes that were read are the ones to check: a service may be writing the copy. */
    bool is_known = streq(in_copy, "none") ||
                    (known.len > 0 && !streq(in_copy, "other") &&
                     list_has(known, git_blob_id(bytes, strlen(known.at[0]) > ID_LEN)));
    if (is_known && is_committed(path, known) && first_obstacle(path) == path &&
        put_version(path, in_copy, bytes) == 0)
        return true;
    if (offer_once(host, slot, path, copy, in_copy, &err) < 0)
        report_warning(&err);
    return false;
}

void take_back_copies(const struct audit *audit, const struct host *host, const struct slot *slot)
{
    FOR_EACH_TEXT (real, audit->copies) {
        const char *copy = copy_of(slot, real);
        struct list taken = {0};

        FOR_EACH_TEXT (below, path_exists(copy) ? files_of(audit, real, copy) : (struct list){0})
            if (take_back_file(audit, host, slot, path_join(copy, below), path_join(real, below)))
                list_add(&taken, path_short(path_join(real, below)));
        if (taken.len > 0 && isatty(STDERR_FILENO))
            note("the run has removed these hooks, or changed them to a committed version: %s",
                 some_of(taken));
    }
}
