/* Copies the upstreams that a run set in its private config to the repository's real config. */
#include "project/planning.h"

enum { NAMED_LIMIT = 8 };

/* The last pair for a key, or NULL. */
static const char *pair_for(struct list pairs, const char *key)
{
    const char *found = NULL, *prefix = fmt("%s\n", key);

    FOR_EACH_TEXT (pair, pairs)
        found = starts_with(pair, prefix) ? pair : found;
    return found;
}

/* Joins the first few names for a message. */
const char *some_of(struct list names)
{
    struct list first = {0};

    list_sort_unique(&names);
    for (size_t i = 0; i < names.len && i < NAMED_LIMIT; i++)
        list_add(&first, names.at[i]);
    return fmt("%s%s", list_join(first, ", "), names.len > NAMED_LIMIT ? " and more" : "");
}

/* A branch may follow a remote that the user has, but no address of the run's choosing. */
static bool is_upstream(const char *key, const char *pair, struct list hosts)
{
    const char *value = pair ? git_pair_value(pair) : NULL;

    if (!starts_with(key, "branch.") || !strchr(key + strlen("branch."), '.'))
        return false;
    if (ends_with(key, ".remote") || ends_with(key, ".pushremote"))
        return !value || streq(value, ".") || pair_for(hosts, fmt("remote.%s.url", value));
    if (ends_with(key, ".rebase"))
        return !value || list_has(LIST("true", "false", "merges"), value);
    return !value || ends_with(key, ".description") ||
           (ends_with(key, ".merge") && starts_with(value, "refs/"));
}

bool git_pair_is_upstream(const char *pair, struct list config)
{
    return is_upstream(git_pair_key(pair), pair, config);
}

/* True if the setting changes where or how git reaches a remote that `config` has. */
bool git_pair_redirects(const char *pair, struct list config)
{
    const char *key = git_pair_key(pair), *name = strrchr(key, '.');
    const char *section = text_copy(key, name ? (size_t)(name - key) : 0);

    if (starts_with(key, "branch."))
        return list_has(LIST(".remote", ".pushremote"), name) &&
               pair_for(config, fmt("%s.remote", section));
    if (starts_with(key, "remote.") && !streq(key, "remote.pushdefault"))
        return list_has(LIST(".url", ".pushurl", ".proxy", ".push", ".mirror"), name) &&
               pair_for(config, fmt("%s.url", section));
    return starts_with(key, "remote.") || starts_with(key, "http.");
}

/*
 * True if the setting names a folder that the run can write as a remote. A push there would run the
 * hooks of a repository that dbox may not have found.
 */
bool git_pair_pushes_to_run(const struct audit *audit, const char *pair, struct list config)
{
    const char *key = git_pair_key(pair), *value = git_pair_value(pair);
    bool is_url = starts_with(value, "file://");

    if (!text_matches("remote.*url branch.*remote remote.pushdefault", key, 0) ||
        (!ends_with(key, "url") &&
         (streq(value, ".") || pair_for(config, fmt("remote.%s.url", value)))) ||
        (!is_url && value[strcspn(value, ":/")] == ':'))
        return false;
    value += is_url ? strlen("file://") : 0;
    FOR_EACH_TEXT (worktree, audit->worktrees) {
        const char *real = path_real(value[0] == '/' ? value : fmt("%s/%s", worktree, value));

        if (!streq(real, path_absolute(worktree, value)) || audit_can_write(audit, real))
            return true;
    }
    return value[0] == '~' || strchr(value, '%') || audit->worktrees.len == 0;
}

/* Sets `key` in the file `draft` to the run's value, or unsets it if the run has none. */
static int edit(const char *draft, const char *key, struct list runs)
{
    const char *pair = pair_for(runs, key);

    return git_config_edit(draft, LIST(pair ? "--replace-all" : "--unset-all", "--", key,
                                       pair ? git_pair_value(pair) : NULL));
}

/*
 * Writes the run's values of `keys` to the config, under git's own lock. It writes in place,
 * because a new file would drop the guard of every other run that has this one mounted. In case of
 * a crash, the lock file gets the whole new text first.
 */
static bool record(const char *config, struct list keys, struct list runs, const struct slot *slot)
{
    const char *lock = fmt("%s.lock", config), *draft = path_join(slot->dir, random_hex());
    int locked = open(lock, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int fd = locked < 0 ? -1 : open(config, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    bool is_done = fd >= 0 && file_copy(config, draft, 0600) == 0;
    struct buf bytes = {0};

    FOR_EACH_TEXT (key, keys)
        is_done = is_done && edit(draft, key, runs) == 0;
    is_done = is_done && file_read(draft, &bytes, &(struct err){0}) == 0 &&
              write_all(locked, bytes.data, bytes.len) == 0 &&
              write_all(fd, bytes.data, bytes.len) == 0 && ftruncate(fd, (off_t)bytes.len) == 0;
    unlink(draft);
    if (fd >= 0)
        close(fd);
    if (locked >= 0) {
        close(locked);
        unlink(lock);
    }
    return is_done;
}

/* Returns the keys that the run changed, in the sections that sandbox/git-config lets it write. */
static struct list changed_keys(struct list before, struct list runs)
{
    struct list all = {0}, keys = {0};

    list_extend(&all, before);
    list_extend(&all, runs);
    FOR_EACH_TEXT (pair, all) {
        const char *key = git_pair_key(pair);

        if (keys.len < MOUNT_LIMIT &&
            (starts_with(key, "branch.") || starts_with(key, "user.") ||
             starts_with(key, "submodule.")) &&
            !(list_has(before, pair) && list_has(runs, pair)))
            list_add(&keys, key);
    }
    list_sort_unique(&keys);
    return keys;
}

/* Records the run's upstreams on the host. With `is_last`, warns of the settings that it left. */
void take_back_config(const struct audit *audit, const struct slot *slot, bool is_last)
{
    struct list upstreams = {0}, left = {0};

    if (audit->config_copy.len == 0)
        return;
    const char *copy = copy_of(slot, CONFIG_COPY_TEXT), *text = file_peek(copy);
    /* sandbox/git-config adds a comment when it writes. Without one, git need not be asked. */
    if (!text || !strstr(text, "\n# "))
        return;
    const char *config = audit->config_copy.at[0];
    struct list before = list_of(audit->config_copy.at + 1), runs = git_config_pairs_in(copy);
    struct list hosts = git_config_pairs_in(config);
    FOR_EACH_TEXT (key, runs.len > 0 && runs.len < LINE_LIMIT ? changed_keys(before, runs)
                                                              : (struct list){0}) {
        const char *wanted = pair_for(runs, key), *now = pair_for(hosts, key);

        if (streq(wanted, now))
            continue;
        bool is_hosts_as_before = streq(now, pair_for(before, key));
        list_add(is_hosts_as_before && is_upstream(key, wanted, hosts) ? &upstreams : &left, key);
    }
    if (upstreams.len > 0 && !record(config, upstreams, runs, slot))
        list_extend(&left, upstreams);
    FOR_EACH_TEXT (line, list_lines(text))
        if (starts_with(line, "# refused: "))
            list_add(&left, fmt("%.200s", line + strlen("# refused: ")));
    if (left.len > 0 && is_last)
        report_warning(&(struct err){
            .message = fmt("not recorded in %s: %s", path_short(config), some_of(left)),
            .hint = "a run can only give branches their upstream; set the rest yourself, if you "
                    "want it"});
}

/* Names the remotes that were pointed elsewhere in a config that the host replaced. */
void report_redirections(const struct audit *audit)
{
    const char *config = audit->config_copy.at[0];
    struct list before = list_of(audit->config_copy.at + 1), keys = {0};

    FOR_EACH_TEXT (pair, git_config_pairs_in(config))
        if (!list_has(before, pair) && !git_pair_is_upstream(pair, before) &&
            git_pair_redirects(pair, before))
            list_add(&keys, git_pair_key(pair));
    if (keys.len > 0)
        note("set in %s during the run, by you or by it: %s", path_short(config), some_of(keys));
}
