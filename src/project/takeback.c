/* Brings back from a run's copies of tracked hooks what the user had committed, and no more. */
#include "project/planning.h"
#include "term/term.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *path_in(const char *version)
{
    return strchr(version, ' ') + 1;
}

static const char *id_for(struct list versions, const char *path)
{
    FOR_EACH_TEXT (version, versions)
        if (streq(path_in(version), path))
            return text_copy(version, strcspn(version, " "));
    return "none";
}

static const char *copy_of(const struct slot *slot, const char *real)
{
    return view_made_path(slot, (struct mount){.text = real, .is_copy = true});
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

/* The tool can swap anything below the copy's top, so a file gets there only by a rename. */
static void refresh_file(struct audit *audit, const struct slot *slot, const char *real,
                         const char *below)
{
    const char *path = path_join(real, below), *copy = path_join(copy_of(slot, real), below);
    const char *draft = *below ? path_join(slot->dir, "refreshed") : copy;
    struct list copied = audit->copied;
    struct buf bytes;
    const char *runs = copy_id(copy, copy_is_sha256(audit), &bytes);
    const char *hosts = copy_id(path, copy_is_sha256(audit), &bytes);

    if (strchr(below, '/') || streq(hosts, runs) || streq(hosts, "other") ||
        !streq(runs, id_for(copied, path)))
        return;
    if (streq(hosts, "none") ? !*below || unlink(copy) < 0
                             : put_version(draft, hosts, bytes) < 0 || rename(draft, copy) < 0)
        return;
    audit->copied = LIST(fmt("%s %s", hosts, path));
    FOR_EACH_TEXT (version, copied)
        if (!streq(path_in(version), path))
            list_add(&audit->copied, version);
}

/* Or else, after a pull on the host, the tool's next `git commit -a` would bring the old hook back.
 */
void copies_refresh(struct audit *audit, const struct slot *slot)
{
    uint64_t mark = arena_mark();
    struct digest stamps = digest_new();

    FOR_EACH_TEXT (real, audit->copies)
        FOR_EACH_TEXT (below, files_of(audit, real, real))
            digest_text(&stamps, stamp_of_contents(path_join(real, below)));
    bool is_news = !streq(digest_short(stamps), audit->refreshed);
    snprintf(audit->refreshed, sizeof(audit->refreshed), "%s", digest_short(stamps));
    arena_release(mark);
    FOR_EACH_TEXT (real, is_news ? audit->copies : (struct list){0})
        FOR_EACH_TEXT (below, files_of(audit, real, real))
            refresh_file(audit, slot, real, below);
}

static struct list unseen_versions(const struct host *host, const char *real)
{
    const char *text = file_peek(copy_unseen_path(host, real));

    return list_lines(text ? text : "");
}

/* Runs the host's git. A version counts as seen once the user has it in the worktree. */
void note_unseen_versions(const struct audit *audit, const struct host *host)
{
    for (size_t i = 0; i < audit->copies.len; i++) {
        const char *real = audit->copies.at[i];
        struct list before = unseen_versions(host, real), unseen = {0};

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

/* Whether the file is now as some commit from before the run has it, or absent. */
bool copy_was_committed(const struct audit *audit, const char *path)
{
    return was_committed(audit, copy_id(path, copy_is_sha256(audit), &(struct buf){0}), path);
}

enum fate { AS_IT_WAS, TAKEN, LEFT };

/* Nothing is lost, since the host's old text is in a commit too. */
static enum fate take_back_file(const struct audit *audit, struct list unseen, const char *copy,
                                const char *path)
{
    struct buf bytes;
    const char *hosts = copy_id(path, copy_is_sha256(audit), &bytes);
    const char *runs = copy_id(copy, copy_is_sha256(audit), &bytes);

    if (streq(runs, id_for(audit->copied, path)) || streq(runs, hosts))
        return AS_IT_WAS;
    if (!was_committed(audit, hosts, path) || !was_committed(audit, runs, path) ||
        list_has(unseen, fmt("%s %s", runs, path)) ||
        !streq(path_real(path_parent(path)), path_parent(path)))
        return LEFT;
    return put_version(path, runs, bytes) < 0 ? LEFT : TAKEN;
}

/* The slot is about to go, and with it the only trace of that work. */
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
        struct list unseen = unseen_versions(host, real), fates[LEFT + 1] = {0};

        FOR_EACH_TEXT (below, path_exists(copy) ? files_of(audit, real, copy) : (struct list){0}) {
            const char *path = path_join(real, below);

            list_add(&fates[take_back_file(audit, unseen, path_join(copy, below), path)],
                     path_short(path));
        }
        if (fates[TAKEN].len > 0 && isatty(STDERR_FILENO))
            note("the run has removed these hooks, or changed them to a committed version: %s",
                 some_of(fates[TAKEN]));
        if (fates[LEFT].len > 0 && is_last)
            keep_aside(host, copy, real, fates[LEFT]);
    }
}
