/*
 * Keeps a run's private copies of tracked hooks in step with the host. The host's changes go to the
 * copy. The run's changes come back only if they restore a version that the user had committed.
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
    const char *in_copy = copy_id(copy, copy_is_sha256(audit), &bytes);
    const char *on_host = copy_id(path, copy_is_sha256(audit), &bytes);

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

/*
 * Records the versions that this run committed, which stay "unseen" until the user has them in the
 * worktree. This runs the host's git.
 */
void note_unseen_versions(const struct audit *audit, const struct host *host)
{
    for (size_t i = 0; i < audit->copies.len; i++) {
        const char *real = audit->copies.at[i];
        struct list before = list_lines(file_peek(copy_unseen_path(host, real))), unseen = {0};

        FOR_EACH_TEXT (version, before)
            if (!list_has(audit->copied, version))
                list_add(&unseen, version);
        FOR_EACH_TEXT (version, copy_versions(audit->copy_worktrees.at[i], real))
            if (!list_has(audit->committed, version) && !list_has(audit->copied, version))
                list_add(&unseen, version);
        list_sort_unique(&unseen);
        struct err err;
        if (before.len + unseen.len > 0 &&
            file_replace(copy_unseen_path(host, real), list_join(unseen, "\n"), &err) < 0)
            report_warning(&err);
    }
}

static bool was_committed(const struct audit *audit, const char *id, const char *path)
{
    return streq(id, "none") || list_has(audit->committed, fmt("%s %s", id, path));
}

/* True if the file is absent, or is as some commit from before the run has it. */
bool copy_was_committed(const struct audit *audit, const char *path)
{
    return was_committed(audit, copy_id(path, copy_is_sha256(audit), &(struct buf){0}), path);
}

enum outcome { UNCHANGED, TAKEN, REFUSED };

/* Writes the run's version to the host if both versions were committed, so that nothing is lost. */
static enum outcome take_back_file(const struct audit *audit, struct list unseen, const char *copy,
                                   const char *path)
{
    struct buf bytes;
    const char *on_host = copy_id(path, copy_is_sha256(audit), &bytes);
    const char *in_copy = copy_id(copy, copy_is_sha256(audit), &bytes);

    if (streq(in_copy, id_for(audit->copied, path)) || streq(in_copy, on_host))
        return UNCHANGED;
    if (!was_committed(audit, on_host, path) || !was_committed(audit, in_copy, path) ||
        list_has(unseen, fmt("%s %s", in_copy, path)) ||
        !streq(path_real(path_parent(path)), path_parent(path)))
        return REFUSED;
    return put_version(path, in_copy, bytes) < 0 ? REFUSED : TAKEN;
}

/* Moves a copy with refused changes to the quarantine, because its slot is about to be removed. */
static void keep_aside(const struct host *host, const char *copy, const char *real,
                       struct list left)
{
    const char *kept = fmt("%s/quarantine/%s/%s", host->state, random_hex(), path_name(real));
    bool is_kept =
        dir_make(path_parent(kept), 0700, &(struct err){0}) == 0 && rename(copy, kept) == 0;

    report_warning(&(struct err){
        .message =
            fmt("not changed on this machine, where git would run or obey it: %s", some_of(left)),
        .hint = is_kept ? fmt("the run's version is in %s; read it before you copy it",
                              path_short(kept))
                        : "if the run has committed it, read it with `git diff -R`"});
}

void take_back_copies(const struct audit *audit, const struct host *host, const struct slot *slot,
                      bool is_last)
{
    FOR_EACH_TEXT (real, audit->copies) {
        const char *copy = copy_of(slot, real);
        struct list unseen = list_lines(file_peek(copy_unseen_path(host, real))),
                    outcomes[REFUSED + 1] = {0};

        FOR_EACH_TEXT (below, path_exists(copy) ? files_of(audit, real, copy) : (struct list){0}) {
            const char *path = path_join(real, below);

            list_add(&outcomes[take_back_file(audit, unseen, path_join(copy, below), path)],
                     path_short(path));
        }
        if (outcomes[TAKEN].len > 0 && isatty(STDERR_FILENO))
            note("the run has removed these hooks, or changed them to a committed version: %s",
                 some_of(outcomes[TAKEN]));
        if (outcomes[REFUSED].len > 0 && is_last)
            keep_aside(host, copy, real, outcomes[REFUSED]);
    }
}
