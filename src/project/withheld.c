/*
 * Holds back a setting or a hook that git on the host would run, when either the user or the run
 * may have made it. The run goes on, git does not obey it meanwhile, and the review at the run's
 * end offers it to the user.
 *
 *   quarantine/CONTAINER.withheld/files/PATH      the version of PATH that is held back
 *   quarantine/CONTAINER.withheld/settings/PATH   the settings that were taken out of that config
 *
 * The folder is renamed to CONTAINER.offered once the container has ended.
 */
#include "project/planning.h"

/* Git obeys each change until dbox notices it, so a run that keeps making them is ended. */
enum { MOST_TIMES = 25 };

static const char *folder_of(const struct host *host, const char *container, const char *state)
{
    return fmt("%s/quarantine/%s.%s", host->state, container, state);
}

static const char *place_of(const char *folder, const char *kind, const char *file)
{
    return fmt("%s/%s%s", folder, kind, file);
}

/* Makes a place free and its parents folders, whatever symlink was held there before. */
static int clear_place(const char *folder, const char *place, struct err *err)
{
    const char *real = path_join(path_real(folder), path_below(folder, place));

    tree_remove(first_obstacle(real));
    return dir_make(path_parent(place), 0700, err);
}

static int count_once_more(const struct slot *slot, const char *what, struct err *err)
{
    const char *path = path_join(slot->dir, "withheld"), *before = file_peek(path);
    long times = (before ? strtol(before, NULL, 10) : 0) + 1;

    if (times > MOST_TIMES)
        return fail(err, "%s, again and again", what);
    note("%s. The run could have done that, so it is held back until the run ends", what);
    return file_replace(path, fmt("%ld", times), err);
}

/* Holds back a file, and puts `stand_in` in its place unless that is NULL. */
static int hold_file(const struct host *host, const struct slot *slot, const char *file,
                     const char *stand_in, struct err *err)
{
    const char *folder = folder_of(host, slot->container, "withheld");
    const char *place = place_of(folder, "files", file);

    if (clear_place(folder, place, err) < 0)
        return -1;
    if (stand_in)
        return path_copy(file, place, err) < 0 ? -1 : quarantine_put(stand_in, file, err);
    return quarantine_move(file, place) == file ? fail(err, "cannot move %s away", file) : 0;
}

/* A run may remove a file just after a survey has found it, as with a whole worktree. */
static bool is_gone(const char *file)
{
    return !path_exists(file) && errno == ENOENT;
}

int withhold_files(const struct host *host, const struct slot *slot, struct list files,
                   const char *stand_in, struct err *err)
{
    struct list names = {0};

    FOR_EACH_TEXT (file, files) {
        struct err failure = {0};

        if (hold_file(host, slot, file, stand_in, &failure) == 0) {
            list_add(&names, path_short(file));
        } else if (!is_gone(file)) {
            *err = failure;
            return -1;
        }
    }
    return names.len == 0 ? 0 : count_once_more(slot, fmt("%s was written", some_of(names)), err);
}

/* Gives each of `keys` in the config file `draft` the values that it has among `pairs`. */
static int set_keys(const char *draft, struct list keys, struct list pairs, struct err *err)
{
    enum { NO_SUCH_KEY = 5 };

    FOR_EACH_TEXT (key, keys) {
        int status = git_config_edit(draft, LIST("--unset-all", "--", key));

        status = status == NO_SUCH_KEY ? 0 : status;
        FOR_EACH_TEXT (pair, pairs)
            if (status == 0 && streq(git_pair_key(pair), key))
                status = git_config_edit(draft, LIST("--add", "--", key, git_pair_value(pair)));
        if (status != 0)
            return fail(err, "git cannot change %s", key);
    }
    return 0;
}

/* Adds the config's values of `keys` to those that are held back already. */
static int hold_settings(const char *held, struct list keys, const char *config, struct err *err)
{
    struct list now = git_config_pairs_in(config), pairs = {0};

    FOR_EACH_TEXT (pair, git_config_pairs_in(held))
        if (!list_has(now, pair))
            list_add(&pairs, pair);
    list_extend(&pairs, now);
    return dir_make(path_parent(held), 0700, err) < 0 ? -1 : set_keys(held, keys, pairs, err);
}

/*
 * Takes `keys` out of a config, and gives them the values that they had `before`. If the user's git
 * writes the config meanwhile, it starts over.
 */
int withhold_settings(const struct host *host, const struct slot *slot, const char *config,
                      struct list keys, struct list before, struct err *err)
{
    enum { MOST_KEYS = 50, MOST_TRIES = 20 };
    const char *held = place_of(folder_of(host, slot->container, "withheld"), "settings", config);
    const char *seen = path_join(slot->dir, "withheld.seen");
    const char *draft = path_join(slot->dir, "withheld.draft");

    list_sort_unique(&keys);
    for (int tries = 0, result; keys.len <= MOST_KEYS && tries < MOST_TRIES; tries++) {
        tree_remove(seen);
        tree_remove(draft);
        if (path_copy(config, seen, err) < 0 || path_is_link(seen) || !path_is_file(seen))
            break;
        if (path_copy(seen, draft, err) < 0 || hold_settings(held, keys, seen, err) < 0 ||
            set_keys(draft, keys, before, err) < 0 ||
            (result = quarantine_swap(draft, config, seen, err)) < 0)
            return -1;
        if (result > 0)
            return count_once_more(slot, fmt("%s was set in %s", some_of(keys), path_short(config)),
                                   err);
    }
    return fail(err, "%s was overwritten", config);
}

/* Offers a version of `file` that has not reached the project, as one in a run's private copy. */
int offer_file(const struct host *host, const struct slot *slot, const char *file,
               const char *version, struct err *err)
{
    const char *folder = folder_of(host, slot->container, "offered");
    const char *place = place_of(folder, "files", file);

    return clear_place(folder, place, err) < 0 ? -1 : path_copy(version, place, err);
}

/* Call once the container has ended, and before offer_file. */
void offer_withheld(const struct host *host, const char *container)
{
    rename(folder_of(host, container, "withheld"), folder_of(host, container, "offered"));
}

static struct list offered(const struct review *review, const char *kind)
{
    const char *dir = path_join(folder_of(review->host, review->container, "offered"), kind);
    struct list files = {0};

    FOR_EACH_TEXT (below, copy_files_below(dir))
        list_add(&files, fmt("/%s", below));
    return files;
}

static const char *offer_at(const struct review *review, const char *kind, const char *file)
{
    return place_of(folder_of(review->host, review->container, "offered"), kind, file);
}

/*
 * True for a core.hooksPath that names a reviewed folder, as Husky sets it. Once the review is
 * over, all the hooks there are the user's. The project's other worktrees are not reviewed.
 */
static bool needs_no_yes(const struct review *review, const char *config, const char *pair)
{
    const char *hooks = path_absolute(review->root, git_pair_value(pair));
    const char *path = path_below(review->root, hooks);
    struct repo repo;

    if (!streq(git_pair_key(pair), "core.hookspath") || !path ||
        strcasestr(fmt("/%s/", path), "/.git/") || /* which no review looks into */
        !streq(path_real(hooks), hooks) || !repo_find(review->root, &repo) ||
        !streq(config, path_join(repo.common, "config")))
        return false;
    FOR_EACH_TEXT (name, dir_names(path_join(repo.common, "worktrees"))) {
        const char *dir = fmt("%s/worktrees/%s", repo.common, name);
        const char *dot_git = git_follow(dir, file_peek(path_join(dir, "gitdir")));

        if (dot_git && path_below(review->root, dot_git) &&
            !streq(path_parent(dot_git), review->root))
            return false;
    }
    return review_covers(review->patterns, path, false);
}

/*
 * Returns a draft of a config with the settings that were held back: those that need a yes, or
 * else the others. Returns NULL if there are none.
 */
static const char *draft_config(const struct review *review, const char *config, bool with_yes)
{
    struct list pairs = git_config_pairs_in(offer_at(review, "settings", config)), keys = {0};
    const char *draft = offer_at(review, "drafts", config);
    struct list asked = {0};
    struct err ignored;

    FOR_EACH_TEXT (pair, pairs)
        if (!needs_no_yes(review, config, pair))
            list_add(&asked, git_pair_key(pair));
    FOR_EACH_TEXT (pair, pairs)
        if (list_has(asked, git_pair_key(pair)) == with_yes)
            list_add(&keys, git_pair_key(pair));
    list_sort_unique(&keys);
    unlink(draft);
    if (keys.len == 0 || path_is_link(config) || !path_is_file(config) ||
        dir_make(path_parent(draft), 0700, &ignored) < 0 ||
        path_copy(config, draft, &ignored) < 0 || set_keys(draft, keys, pairs, &ignored) < 0)
        return NULL;
    return draft;
}

/* A hook or a setting of a repository that the run has removed since is of no more use. */
static bool has_place(const char *file)
{
    const char *in_git = strstr(file, "/.git/");

    return first_obstacle(file) == file &&
           (!in_git || path_is_dir(text_copy(file, (size_t)(in_git - file) + strlen("/.git"))));
}

/* Adds what is on offer to the findings of a review. */
void offers_find(const struct review *review, struct findings *findings)
{
    FOR_EACH_TEXT (file, offered(review, "files"))
        if (has_place(file) && !files_are_equal(file, offer_at(review, "files", file)))
            findings_add(findings, (struct finding){.file = file,
                                                    .before = file,
                                                    .after = offer_at(review, "files", file)});
    FOR_EACH_TEXT (config, offered(review, "settings")) {
        const char *draft = draft_config(review, config, true);

        if (draft && !files_are_equal(config, draft))
            findings_add(findings,
                         (struct finding){.file = config, .before = config, .after = draft});
    }
}

/* The config is drafted anew, since the user may have changed it while the question stood. */
static int put_settings(const struct review *review, bool with_yes, struct err *err)
{
    FOR_EACH_TEXT (config, offered(review, "settings")) {
        const char *draft = draft_config(review, config, with_yes);

        if (draft && quarantine_put(draft, config, err) < 0)
            return -1;
    }
    return 0;
}

/* Puts all that is on offer into the project. */
int offers_accept(const struct review *review, struct err *err)
{
    struct list files = {0};

    FOR_EACH_TEXT (file, offered(review, "files")) {
        if (!has_place(file))
            continue;
        if (dir_make(path_parent(file), 0777, err) < 0 ||
            quarantine_put(offer_at(review, "files", file), file, err) < 0)
            return -1;
        list_add(&files, file);
    }
    versions_accept(review->host, files);
    return put_settings(review, true, err);
}

/*
 * Call once the review is over. Unless the history has the offers, or the project does, they move
 * to a folder of the quarantine, whose name is added to `kept`.
 */
int offers_close(const struct review *review, bool are_saved, struct list *kept, struct err *err)
{
    const char *folder = folder_of(review->host, review->container, "offered");
    const char *aside = quarantine_place(review->host, "");

    if (!path_exists(folder))
        return 0;
    if (put_settings(review, false, err) < 0)
        return -1;
    if (are_saved)
        tree_remove(folder);
    else if (rename(folder, aside) == 0)
        list_add(kept, path_short(aside));
    return 0;
}
