/*
 * Remembers the reviewed files from before a run, and finds the changes to them when it has ended.
 * This needs no snapshot, and outlasts a dbox that is killed.
 *
 *   approvals/reviews/SLOT.json   a run that has not been reviewed. Its mtime is the run's pulse
 *   approvals/reviews/PROJECT/    the originals: each file as the user last had or accepted it
 *
 * The runs of a project share the originals. So what one run plants never becomes the starting
 * point of another, and a yes counts for all of them.
 */
#include "project/planning.h"

enum { REVIEW_FORMAT = 1, PULSE_SLACK_SECONDS = 5 };

#define FIELD(name) MEMBER(struct review, name)
static const struct member members[] = {
    FIELD(name),     FIELD(slot),   FIELD(container), FIELD(root),    FIELD(project), FIELD(scope),
    FIELD(patterns), FIELD(spared), FIELD(protected), FIELD(mounted), FIELD(stamps),  {0}};

static const char *reviews_dir(const struct host *host)
{
    return path_join(host->state, "approvals/reviews");
}

static const char *record_of(const struct host *host, const char *slot_dir)
{
    return fmt("%s/%s.json", reviews_dir(host), path_name(slot_dir));
}

static const char *originals_of(const struct review *review)
{
    return path_join(reviews_dir(review->host), review->project);
}

static struct review *load(const struct host *host, const char *path)
{
    struct review *review = NEW(struct review);

    if (record_load(review, members, REVIEW_FORMAT, path, &(struct err){0}) < 0 || !review->slot ||
        !review->root || !review->project || !review->scope || !review->container ||
        review->protected.len != review->mounted.len)
        return NULL;
    review->host = host;
    /* The project may have been renamed since. */
    if (host->cwd && streq(folder_id(host->repo), review->project))
        review->root = path_real(host->repo);
    return review;
}

/* Returns the review that a slot's run awaits, or NULL. */
struct review *review_of(const struct host *host, const struct slot *slot)
{
    return slot->dir ? load(host, record_of(host, slot->dir)) : NULL;
}

void review_pulse(const struct host *host, const struct slot *slot)
{
    utimensat(AT_FDCWD, record_of(host, slot->dir), NULL, 0);
}

static bool is_going(const struct review *review)
{
    return streq(path_parent(review->slot), slots_dir(review->host, MODE_SERVICE))
               ? path_exists(review->slot)
               : file_is_locked(review->slot);
}

/* Lists a project's runs, but for the one in `own_slot`: those that go on, or else the others. */
static struct review *runs_in(const struct host *host, const char *project, const char *own_slot,
                              bool are_going)
{
    struct review *first = NULL;

    FOR_EACH_TEXT (name, dir_names(reviews_dir(host))) {
        struct review *review =
            ends_with(name, ".json") ? load(host, path_join(reviews_dir(host), name)) : NULL;

        if (review && streq(review->project, project) && !streq(review->slot, own_slot) &&
            is_going(review) == are_going) {
            review->next = first;
            first = review;
        }
    }
    return first;
}

/* Lists the runs of this project that were killed along with all that could have reviewed them. */
struct review *reviews_abandoned(const struct host *host)
{
    return runs_in(host, folder_id(host->repo), NULL, false);
}

static int lock_reviews(const struct host *host, struct err *err)
{
    int lock = dir_make(reviews_dir(host), 0700, err) < 0 ? -1 : file_lock(reviews_dir(host), true);

    return lock < 0 ? fail_errno(err, "cannot lock %s", reviews_dir(host)) : lock;
}

static bool can_write(const struct review *review, const char *path)
{
    FOR_EACH_TEXT (guarded, review->spared)
        if (path_below(guarded, path))
            return false;
    return !*review->scope || path_below(review->scope, path);
}

static const char *stamp_for(const struct review *review, const char *path)
{
    struct stat info = {0};

    lstat(path_join(review->root, path), &info);
    return fmt("%s %jx", path, (uintmax_t)stamp_of(&info, 0));
}

static bool is_watched_by(const struct review *runs, const char *path)
{
    const char *start = fmt("%s ", path);

    for (const struct review *run = runs; run; run = run->next) {
        if (can_write(run, path) &&
            review_covers(run->patterns, path, path_is_link(path_join(run->root, path))))
            return true;
        FOR_EACH_TEXT (stamp, run->stamps)
            if (starts_with(stamp, start))
                return true;
    }
    return false;
}

/* The one before it stays under another name, since the run may have stashed that version. */
static int keep_original(const struct review *review, const char *path, struct err *err)
{
    const char *copy = review_original(originals_of(review), path);

    rename(copy, fmt("%s.%s", copy, version_id(copy, false)));
    return dir_make(path_parent(copy), 0700, err) < 0
               ? -1
               : path_copy(path_join(review->root, path), copy, err);
}

/*
 * What a guard covers, only the user can have changed. But the kernel drops the mount on a file
 * that the host replaces, so a file of the user's `protect` is reviewed if that has happened.
 */
static void note_guards(struct review *review, const struct view *view)
{
    const struct audit *audit = &view->audit;

    for (size_t i = 0; i < audit->guarded.len; i++) {
        const char *real = path_real(audit->guarded.at[i]), *path = path_below(review->root, real);

        if (!path || !*path)
            continue;
        if (!list_has(audit->protected_files, real)) {
            list_add(&review->spared, path);
            continue;
        }
        list_add(&review->patterns, path);
        list_add(&review->protected, path);
        list_add(&review->mounted, audit->stamps.at[i]);
    }
}

/* The paths of which a run's commits must not give the next run a version that counts as known. */
static struct list committed_patterns(const struct review *review)
{
    struct list patterns = {0};

    list_extend(&patterns, review->patterns);
    FOR_EACH_TEXT (path, review->spared)
        if (!list_has(list_split(path, "/"), ".git"))
            list_add(&patterns, path);
    return patterns;
}

static struct list originals_listed(const struct review *review)
{
    struct list files = {0};

    FOR_EACH_TEXT (name, dir_names(originals_of(review)))
        list_add(&files, path_join(originals_of(review), name));
    return files;
}

static void accept_worktree(const struct host *host, const char *root, struct list patterns)
{
    struct list files = {0};

    FOR_EACH_TEXT (path, review_files(root, patterns, NULL))
        list_add(&files, path_join(root, path));
    versions_accept(host, files);
}

/* With no run going, all that git and the worktree have is the user's. */
static int start_afresh(const struct review *review, struct err *err)
{
    tree_remove(originals_of(review));
    accept_worktree(review->host, review->root, committed_patterns(review));
    return versions_update(review->host, review->root, (struct list){0}, err);
}

/* Call before a run that can write the project. If this fails, the run must not start. */
int review_begin(const struct view *view, const struct slot *slot, const char *name,
                 struct err *err)
{
    const struct host *host = &view->spec->host;
    const char *root = path_real(host->repo);
    struct review review = {.host = host,
                            .name = name,
                            .slot = slot->dir,
                            .container = slot->container,
                            .root = root,
                            .project = folder_id(root),
                            .scope = path_below(root, view_written_folder(view)),
                            .patterns = patterns_from_root(view->spec, S_REVIEW)};
    int lock = lock_reviews(host, err);

    if (lock < 0)
        return -1;
    note_guards(&review, view);

    const struct review *others = runs_in(host, review.project, slot->dir, true);
    int result = others ? 0 : start_afresh(&review, err);
    FOR_EACH_TEXT (path, review_files(root, review.patterns, NULL)) {
        if (!can_write(&review, path))
            continue;
        list_add(&review.stamps, stamp_for(&review, path));
        if (result >= 0 && !is_watched_by(others, path))
            result = keep_original(&review, path, err);
    }
    if (result >= 0)
        result = record_save(&review, members, REVIEW_FORMAT, record_of(host, slot->dir), err);
    close(lock);
    return result;
}

static bool is_still_protected(const struct review *review, const char *path)
{
    for (size_t i = 0; i < review->protected.len; i++)
        if (streq(review->protected.at[i], path))
            return streq(stamp_of_identity(path_join(review->root, path)), review->mounted.at[i]);
    return false;
}

static bool was_written_later(const struct review *review, const char *file)
{
    struct stat pulse, info;

    return review->ended_unseen && stat(record_of(review->host, review->slot), &pulse) == 0 &&
           lstat(file, &info) == 0 && info.st_ctime > pulse.st_mtime + PULSE_SLACK_SECONDS;
}

static bool is_harmless(const char *path, const char *original, const char *file)
{
    struct buf before = {0}, after = {0};

    return !path_is_link(file) && !path_is_link(original) &&
           (!path_exists(original) || file_read(original, &before, &(struct err){0}) == 0) &&
           file_read(file, &after, &(struct err){0}) == 0 &&
           review_is_harmless(path, before, after);
}

/* A symlink's own text says little, so it must lead to nothing, or to what is reviewed too. */
static bool is_known(const struct review *review, const char *file, struct list known)
{
    const char *target = path_below(review->root, path_real(file));

    return version_is_among(file, known) &&
           (!path_is_link(file) || access(file, F_OK) < 0 ||
            (target && review_covers(review->patterns, target, false)));
}

/* Lists the files that differ from their originals: all, or those written since the run began. */
static struct list changed_files(const struct review *review, bool wants_all)
{
    const char *originals = originals_of(review);
    struct list paths = {0};

    FOR_EACH_TEXT (path, review_files(review->root, review->patterns, originals))
        if (can_write(review, path) &&
            !files_are_equal(path_join(review->root, path), review_original(originals, path)) &&
            (wants_all || !list_has(review->stamps, stamp_for(review, path))))
            list_add(&paths, path);
    return paths;
}

/* A removal alone needs no yes. But if the run has renamed a file, a no must not cost both. */
static void add_removals(const struct review *review, struct findings *findings)
{
    FOR_EACH_TEXT (stamp, review->stamps) {
        const char *path = text_copy(stamp, (size_t)(strrchr(stamp, ' ') - stamp));
        const char *file = path_join(review->root, path);
        const char *original = review_original(originals_of(review), path);

        if (!path_exists(file) && first_obstacle(file) == file && path_exists(original))
            findings_add(findings, (struct finding){file, original, file, stamp_for(review, path)});
    }
}

/* Finds the changes that need a yes. Those that need none become the originals. */
int review_find(const struct review *review, struct findings *findings, struct err *err)
{
    int lock = lock_reviews(review->host, err), result = 0;

    *findings = (struct findings){0};
    if (lock < 0)
        return -1;
    /* A power cut may have cost the originals, so then a file that nobody wrote is left alone. */
    struct list paths =
        changed_files(review, !review->ended_unseen &&
                                  !runs_in(review->host, review->project, review->slot, true));
    struct list known = versions_known(review->host, review->root, paths);
    FOR_EACH_TEXT (path, paths) {
        const char *file = path_join(review->root, path);
        const char *original = review_original(originals_of(review), path);

        if (is_still_protected(review, path) || was_written_later(review, file) ||
            is_harmless(path, original, file) || is_known(review, file, known)) {
            result |= keep_original(review, path, err);
            continue;
        }
        findings_add(findings, (struct finding){.file = file,
                                                .before = original,
                                                .after = file,
                                                .stamp = stamp_for(review, path)});
    }
    if (findings->len > 0 && !review->ended_unseen)
        add_removals(review, findings);
    close(lock);
    return result;
}

void findings_add(struct findings *findings, struct finding finding)
{
    findings->at = array_grow(findings->at, findings->len, sizeof(finding));
    findings->at[findings->len++] = finding;
}

/* Records the user's yes. It does not count for a file that has been written since it was shown. */
int review_accept(const struct review *review, struct findings findings, struct err *err)
{
    int lock = lock_reviews(review->host, err), result = lock < 0 ? -1 : 0;

    FOR_EACH_FINDING(finding, findings)
    {
        const char *path = path_below(review->root, finding->file);

        if (!path || (finding->stamp && !streq(finding->stamp, stamp_for(review, path))))
            continue;
        FOR_EACH_TEXT (shown, review_files(review->root, LIST(path), NULL))
            result |= keep_original(review, shown, err);
    }
    close(lock);
    return result;
}

/* Notes what the run has committed, and forgets the run. */
int review_end(const struct review *review, struct err *err)
{
    int lock = lock_reviews(review->host, err);
    int moved = lock < 0
                    ? -1
                    : versions_update(review->host, review->root, committed_patterns(review), err);

    if (moved > 0)
        versions_accept(review->host, originals_listed(review));
    if (moved >= 0) {
        unlink(record_of(review->host, review->slot));
        if (!runs_in(review->host, review->project, NULL, true) &&
            !runs_in(review->host, review->project, NULL, false))
            tree_remove(originals_of(review));
    }
    close(lock);
    return moved < 0 ? -1 : 0;
}

/*
 * Call before and after dbox itself brings a tool's commits into the project, as --apply does. The
 * versions that are then in the worktree have passed the gate, and the others have not.
 */
int review_note_commits(const struct host *host, struct list patterns, bool is_after,
                        struct err *err)
{
    const char *root = path_real(host->repo);
    int lock = lock_reviews(host, err);

    if (lock < 0)
        return -1;
    bool is_users =
        !is_after && !runs_in(host, folder_id(root), NULL, true) && !reviews_abandoned(host);
    int result = versions_update(host, root, is_users ? (struct list){0} : patterns, err);
    if (is_users || (is_after && !runs_in(host, folder_id(root), NULL, true)))
        accept_worktree(host, root, patterns);
    close(lock);
    return result;
}
