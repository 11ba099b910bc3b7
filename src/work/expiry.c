/* Lets go of old entries and of projects that are gone, and measures what is held. */
#include "work/history.h"

enum { DAY = 24 * 60 * 60, UNUSED_SECONDS = 30 * DAY };

/* Removes the workspaces that were dropped. */
void trash_empty(const struct host *host)
{
    const char *trash = path_join(host->state, "trash");

    FOR_EACH_TEXT (name, dir_names(trash))
        tree_remove(path_join(trash, name));
}

static bool is_older_than(const char *path, time_t seconds)
{
    struct stat info;

    return stat(path, &info) == 0 && time(NULL) - info.st_mtime > seconds;
}

/* The last snapshot of a worktree in use stays, since it saves the next run from copying it all. */
static void expire(const struct worktree *worktree)
{
    struct history history = history_load(worktree);
    const char *stamps = path_join(worktree->dir, "stamps");
    size_t len = history.len;

    history_expire(&history, true);
    if (history.len < len)
        history_save(history);
    if (is_older_than(stamps, UNUSED_SECONDS))
        unlink(stamps);
}

/* With `forgets`, the project's history goes. Its workspaces never do. */
static void tidy(const struct host *host, const char *dir, bool forgets)
{
    struct list workspaces = dir_names(path_join(dir, "workspaces"));
    struct vault vault;
    struct err ignored;

    if (vault_open_at(&vault, host, dir, &ignored) == 0) {
        struct recording recording;

        forgets &= !recording_load(&vault.project, &recording) ||
                   !recording_is_going(&vault.project, &recording, NULL);
        FOR_EACH_TEXT (name, forgets ? LIST("history.json", "running.json", "reserve", "stamps")
                                     : (struct list){0})
            unlink(path_join(dir, name));
        expire(&vault.project);
        FOR_EACH_TEXT (name, workspaces)
            expire(worktree_named(&vault, name));
        store_collect(&vault);
    }
    file_replace(path_join(dir, "tidied"), "", &ignored);
    if (forgets && !vault.err.message && dir_names(path_join(dir, "workspaces")).len == 0)
        tree_remove(dir);
    vault_close(&vault, &ignored);
}

/* Tidies each vault once a day, starting a day after it is made. */
void vaults_tidy(const struct host *host)
{
    const char *projects = path_join(host->state, "projects");

    trash_empty(host);
    FOR_EACH_TEXT (name, dir_names(projects)) {
        const char *dir = path_join(projects, name), *stamp = path_join(dir, "tidied");

        if (!path_exists(stamp))
            file_write(stamp, "", 0600, &(struct err){0});
        else if (is_older_than(stamp, DAY))
            tidy(host, dir, false);
    }
}

/* The bytes below a path. Those of a file with several names are divided among them. */
static int64_t bytes_below(int parent, const char *name)
{
    struct item top = {.node.name = name};
    struct folder folder;
    int64_t bytes = 0;

    if (!item_stat(&top, parent) || !S_ISDIR(top.node.mode) ||
        folder_open(&folder, parent, &top) < 0)
        return 0;
    FOR_EACH_FOUND (item, folder)
        if (S_ISDIR(item->node.mode))
            bytes += bytes_below(folder.fd, item->node.name);
        else if (item->info.st_nlink > 0)
            bytes += (int64_t)item->info.st_blocks * 512 / (int64_t)item->info.st_nlink;
    folder_close(&folder);
    return bytes;
}

/* Lists what each project holds. A store that several share counts for the first of them. */
struct holding *vaults_measure(const struct host *host)
{
    const char *projects = path_join(host->state, "projects");
    struct holding *first = NULL, **end = &first;
    struct list stores = {0};

    FOR_EACH_TEXT (name, dir_names(projects)) {
        struct vault vault = {.dir = path_join(projects, name)};
        struct holding *holding = *end = NEW(struct holding);

        vault_record_load(&vault);
        holding->project = vault.record.project ? vault.record.project : vault.dir;
        holding->is_gone = vault.record.project && vault_is_orphan(vault.dir, vault.record.project);
        holding->workspaces = dir_names(path_join(vault.dir, "workspaces"));
        holding->bytes = bytes_below(AT_FDCWD, vault.dir);
        if (vault.record.store && !list_has(stores, vault.record.store)) {
            list_add(&stores, vault.record.store);
            holding->bytes +=
                bytes_below(AT_FDCWD, fmt("%s/stores/%s", host->state, vault.record.store));
        }
        end = &holding->next;
    }
    return first;
}

static int64_t bytes_held(const struct host *host)
{
    int64_t bytes = 0;

    FOR_EACH_TEXT (name, LIST("projects", "stores", "trash"))
        bytes += bytes_below(AT_FDCWD, path_join(host->state, name));
    return bytes;
}

/* Tidies every vault now, and forgets the projects that are gone. Returns the bytes freed. */
int64_t vaults_prune(const struct host *host)
{
    const char *projects = path_join(host->state, "projects");
    int64_t before = bytes_held(host);

    trash_empty(host);
    FOR_EACH_TEXT (name, dir_names(projects)) {
        const char *dir = path_join(projects, name);

        tidy(host, dir,
             vault_is_orphan(dir, vault_project_of(dir)) &&
                 !(host->cwd && streq(dir, vault_dir_of(host))));
    }
    return before - bytes_held(host);
}
