/* Removes expired recordings, and then the blobs that no recording or workspace needs. */
#include "work/vault.h"

enum { DAY = 24 * 60 * 60, SET_SIZE = 1 << 16 };

struct marks {
    struct list buckets[SET_SIZE];
};

static struct list *bucket_of(struct marks *marks, const char *hex)
{
    return &marks->buckets[strtoul(text_copy(hex, 4), NULL, 16) % SET_SIZE];
}

/*
 * Marks a blob as needed, with all that a folder holds. Folders get a second mark, "ID/", because a
 * file with the same bytes as a folder's listing must not end the walk.
 */
static void mark(struct vault *vault, struct marks *marks, struct id id, bool is_folder)
{
    struct list *bucket = *id.hex ? bucket_of(marks, id.hex) : NULL;

    if (!bucket || list_has(*bucket, is_folder ? fmt("%s/", id.hex) : id.hex))
        return;
    list_add(bucket, fmt("%s", id.hex));
    if (!is_folder)
        return;
    list_add(bucket, fmt("%s/", id.hex));
    struct nodes nodes = tree_read(vault, id);
    for (size_t i = 0; i < nodes.len; i++)
        mark(vault, marks, nodes.at[i].id, S_ISDIR(nodes.at[i].mode));
}

static void mark_applied(struct vault *vault, struct marks *marks, const struct applied *applied)
{
    if (applied)
        mark(vault, marks, id_of(applied->base), true);
}

/* Removes the blobs that have no mark. */
static void sweep(struct vault *vault, struct marks *marks)
{
    const char *blobs = path_join(vault->dir, "blobs");

    FOR_EACH_TEXT (start, vault->err.message ? (struct list){0} : dir_names(blobs)) {
        FOR_EACH_TEXT (rest, dir_names(path_join(blobs, start))) {
            struct id id = id_of(fmt("%s%s", start, rest));

            if (*id.hex && !list_has(*bucket_of(marks, id.hex), id.hex))
                unlink(blob_path(vault, id));
        }
    }
}

static void tidy(struct vault *vault)
{
    const char *workspaces = path_join(vault->dir, "workspaces"),
               *stats = path_join(vault->dir, "stats");
    struct history history = history_write(vault, history_load(vault));
    struct marks *marks = NEW(struct marks);

    if (history.len == 0 && dir_names(workspaces).len == 0 && !vault->err.message)
        unlink(stats);
    mark(vault, marks, stats_open(stats).root, true);
    FOR_EACH_RECORDING (recording, history) {
        mark(vault, marks, id_of(recording->before), true);
        mark(vault, marks, id_of(recording->after), true);
        mark_applied(vault, marks, recording->applied_before);
        mark_applied(vault, marks, recording->applied_after);
    }
    FOR_EACH_TEXT (name, dir_names(workspaces)) {
        const char *dir = path_join(workspaces, name);
        struct workspace_record record;

        workspace_load(vault, dir, &record);
        if (record.journal)
            return; /* an unfinished apply needs blobs that are in no snapshot */
        mark(vault, marks, id_of(record.first), true);
        mark_applied(vault, marks, &record.applied);
        mark_applied(vault, marks, record.offered);
        mark(vault, marks, stats_open(path_join(dir, "stats")).root, true);
    }
    sweep(vault, marks);
}

static bool is_due(const char *dir)
{
    const char *last = file_peek(path_join(dir, "tidied"));

    return !last || time(NULL) - strtoll(last, NULL, 10) > DAY;
}

/* Tidies every vault. Without `all`, each is tidied once a day, starting a day after it is made. */
void vaults_tidy(const struct host *host, bool all)
{
    const char *projects = path_join(host->state, "projects");

    FOR_EACH_TEXT (name, dir_names(projects)) {
        const char *dir = path_join(projects, name), *stamp = path_join(dir, "tidied");
        struct vault vault;
        struct err ignored;

        if (!all && !is_due(dir))
            continue;
        if (vault_open_at(&vault, host, dir, &ignored) == 0) {
            if (all || path_exists(stamp))
                tidy(&vault);
            file_replace(stamp, fmt("%jd", (intmax_t)time(NULL)), &ignored);
        }
        vault_close(&vault, &ignored);
    }
}
