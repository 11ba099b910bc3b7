/* --prune: removes what dbox has left in the engine and its state directory, and nothing else. */
#include "cli/cli.h"

/* Ends each spare by claiming its slot, as a run would, and then dropping the lock. */
static void dismiss_spares(const struct host *host)
{
    FOR_EACH_TEXT (name, dir_names(slots_dir(host, MODE_COMMAND))) {
        struct slot slot;

        if (spare_claim(path_join(slots_dir(host, MODE_COMMAND), name), &slot) == 0)
            close(slot.lock);
    }
}

/* Removes the records of kept runs that have ended, but never their workspaces. */
static int remove_ended_runs(const struct host *host)
{
    int removed = 0;

    FOR_EACH_RUN (run, host) {
        if (!streq(run->tree, path_real(host->tree)) ||
            (run->state != RUN_ENDED && run->state != RUN_LOST))
            continue;
        tree_remove(run->kept);
        removed++;
    }
    return removed;
}

static bool is_kept_remotely(const char *slot_dir)
{
    struct slot slot;

    return slot_open(&slot, slot_dir, &(struct err){0}) == 0 && slot_is_kept_remotely(&slot);
}

/* True if the slot belongs to a service that has been started. */
static bool has_service(const cJSON *containers, const char *slot_dir)
{
    const cJSON *listed;

    cJSON_ArrayForEach (listed, containers)
        if (streq(json_text(listed, "Labels/dbox.role"), "service") &&
            streq(json_text(listed, "Labels/dbox.stage"), slot_dir) &&
            !streq(json_text(listed, "State"), "created"))
            return true;
    return false;
}

/* Removes volumes whose slot is not locked. The engine keeps any that is still in use. */
static int remove_stray_volumes(struct engine *engine, const char *label, struct err *err)
{
    const cJSON *volume;
    struct reply reply;

    if (engine_get(engine, fmt("/volumes?filters=%s", url_filter("label", label)), &reply, err) < 0)
        return -1;
    cJSON_ArrayForEach (volume, json_at(reply.json, "Volumes")) {
        const char *dir = json_text(volume, "Labels/dbox.stage");

        if (!file_is_locked(dir) && !slot_is_unreadable(dir, &(struct err){0}))
            volume_remove(engine, json_text(volume, "Name"), &(struct err){0});
    }
    return 0;
}

/*
 * Removes what slots_sweep misses: containers whose slot is gone, and services that never started.
 */
static int remove_strays(struct engine *engine, const struct host *host, struct err *err)
{
    const char *label = fmt("dbox.home=%s", path_real(host->tree));
    cJSON *containers, *listed;
    int removed = 0;

    if (container_list(engine, "label", label, &containers, err) < 0)
        return -1;
    cJSON_ArrayForEach (listed, containers) {
        const char *dir = json_text(listed, "Labels/dbox.stage");
        struct spare spare;

        if (!streq(json_text(listed, "Labels/dbox.client"), sync_client_id(host, engine)) ||
            file_is_locked(dir) || has_service(containers, dir) || spare_read(dir, &spare) ||
            is_kept_remotely(dir) || slot_is_unreadable(dir, &(struct err){0}))
            continue;
        if (container_remove(engine, json_text(listed, "Id"), err) < 0)
            return -1;
        removed++;
    }
    return !engine->cluster && remove_stray_volumes(engine, label, err) < 0 ? -1 : removed;
}

/* Returns the bytes freed. This needs no engine, so it comes first. */
static int64_t prune_histories(const struct host *host)
{
    enum { WORTH_SAYING = 16 << 10 };
    int64_t freed = vaults_prune(host);

    if (freed >= WORTH_SAYING)
        note("freed %s of old snapshots", text_size(freed));
    for (const struct holding *holding = vaults_measure(host); holding; holding = holding->next)
        FOR_EACH_TEXT (name, holding->is_gone ? holding->workspaces : (struct list){0})
            note("%s is gone, and its workspace %s stays: `d --apply %s` in a clone brings it, and "
                 "`d --drop %s` removes it",
                 path_short(holding->project), name, name, name);
    return freed >= WORTH_SAYING ? freed : 0;
}

int verb_prune(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    struct engine engine;

    int64_t freed = prune_histories(host);
    int projects = dependencies_prune(host);
    if (projects > 0)
        note("removed the box's dependencies of %s that no longer exist%s",
             text_count(projects, "project"), projects == 1 ? "s" : "");
    if (load_engine(command, NULL, &engine, err) < 0)
        return -1;
    dismiss_spares(host);
    int runs = slots_sweep(&engine, host, err), strays = remove_strays(&engine, host, err);
    if (strays < 0 || (strays > 0 && slots_sweep(&engine, host, err) < 0))
        return -1;
    int images = collect_images(&engine, true);
    if (runs < 0)
        return -1;
    runs += strays + remove_ended_runs(host);
    if (runs + images > 0)
        note("removed %s and %s", text_count(runs, "leftover run"),
             text_count(images, "superseded image"));
    else if (freed <= 0 && projects == 0)
        note("nothing to remove");
    return 0;
}
