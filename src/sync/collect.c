/* Fetches what runs have left on the other machine, and removes what they no longer need there. */
#include "network/network.h"
#include "sync/client.h"
#include "term/term.h"

/* Returns the ids of the slots whose work in the workspace may not have been fetched yet. */
static struct list unfetched(const struct workspace *workspace)
{
    struct list names = {0};

    FOR_EACH_TEXT (name, workspace->volume ? dir_names(workspace->unfetched) : (struct list){0})
        if (name[0] != '.')
            list_add(&names, name);
    return names;
}

/* True if the remote workspace may have changes that the copy here lacks. */
bool sync_has_news(const struct workspace *workspace)
{
    return unfetched(workspace).len > 0;
}

/* Fetches the workspace. If the volume is empty, it was removed, and the copy here must be kept. */
static void update(struct client *client, const struct workspace *workspace)
{
    client_ask(client, (struct request){SYNC_NAMES, .path = SYNC_WORKSPACE});
    if (list_has(records_of(client_answer_whole(client)), "files"))
        mirror_update(client, workspace);
    else if (!client->err.message)
        warn("the volume %s on %s is gone; the workspace is as it was last fetched",
             workspace->volume, workspace->engine);
}

/* A run counts as fetched only if it was over before the fetch began. `ended` names such a run. */
static int fetch_and_close(struct client *client, const struct workspace *workspace,
                           const char *ended, struct err *err)
{
    int lock = file_lock(workspace->unfetched, true);
    struct list over = {0};

    FOR_EACH_TEXT (id, unfetched(workspace))
        if (streq(id, ended) || !path_exists(path_join(slots_dir(client->host, MODE_COMMAND), id)))
            list_add(&over, path_join(workspace->unfetched, id));
    update(client, workspace);
    int result = client_close(client, err);
    FOR_EACH_TEXT (note, result == 0 ? over : (struct list){0})
        unlink(note);
    close(lock);
    return result;
}

/*
 * Fetches the workspace if it may have changed. The profile's volume is mounted too, so that a
 * cluster puts the sync container on the same node as a run.
 */
int sync_fetch(struct engine *engine, const struct host *host, const struct workspace *workspace,
               struct err *err)
{
    struct list ids = unfetched(workspace);
    struct client client;

    if (ids.len == 0 && !workspace_has_unsent(workspace))
        return 0;
    client_open(&client, engine, host,
                ids.len > 0 ? file_peek(path_join(workspace->unfetched, ids.at[0])) : NULL,
                workspace->volume);
    return fetch_and_close(&client, workspace, NULL, err);
}

/*
 * Fetches the sidecar's log and the workspace, if there are any. `is_last` says that the container
 * has ended, so its remote slot is removed. Does nothing if the slot was never uploaded.
 */
int sync_collect(struct engine *engine, const struct host *host, const struct slot *slot,
                 const struct workspace *workspace, bool is_last, struct err *err)
{
    bool has_log = slot->has_sidecar && !slot->is_guest,
         has_workspace = workspace && workspace->volume;
    struct client client;

    if (!slot->volume || !path_exists(uploaded_note(slot)) ||
        (!has_log && !has_workspace && !is_last))
        return 0;
    client_open(&client, engine, host, slot->volume, has_workspace ? workspace->volume : NULL);
    if (has_log) {
        const char *log = path_join(sidecar_config_dir(slot), "log");

        client_ask(&client, (struct request){SYNC_GET, place_in_slot(host, log), .mode = S_IFREG});
        mirror_receive(&client, log, fmt("%s.%s", log, random_hex()), S_IFREG | 0600);
    }
    if (is_last)
        client_ask(&client, (struct request){SYNC_REMOVE, .path = place_in_slot(
                                                              host, slot->is_guest ? slot->sandbox
                                                                                   : slot->dir)});
    int result = has_workspace ? fetch_and_close(&client, workspace, is_last ? slot->id : NULL, err)
                               : client_close(&client, err);
    if (result == 0 && is_last)
        unlink(uploaded_note(slot));
    return result;
}
