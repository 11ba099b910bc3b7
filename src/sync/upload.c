/* Uploads everything that a container on another machine is about to mount. */
#include "network/network.h"
#include "sync/client.h"

enum { SMALL_FILE = 64 << 10 };

/* A request that puts an object in its place. It is sent once the store has the object. */
struct placement {
    struct object *object;
    struct request request;
    struct placement *next;
};

struct upload {
    struct client client;
    const struct remote_mounts *remote_mounts;
    struct mounts mounts;
    struct placement *placements; /* the latest first */
};

/* Queues `path` to be sent through the store, and then copied or linked to `place`. */
static void send_via_store(struct upload *upload, enum sync_request letter, const char *path,
                           const char *place, struct packing packing)
{
    struct placement *placement = NEW(struct placement);
    struct object *object = object_pack(&upload->client, path, packing);

    /* A small mount may be a key, so it bypasses the store, which outlasts the run. */
    if (letter == SYNC_LINK && object->size <= SMALL_FILE) {
        object_write(&upload->client, object, place);
        return;
    }
    object->next_in_batch = upload->placements ? upload->placements->object : NULL;
    *placement = (struct placement){object,
                                    {letter, place, id_text(object->node.id), object->node.mode, 0},
                                    upload->placements};
    upload->placements = placement;
}

/* Sends a path in the slot. Small or private files may be secrets, so they bypass the store. */
static void send_staged(struct upload *upload, const char *path)
{
    const char *place = place_in_slot(upload->remote_mounts->host, path);
    struct stat info;

    if (lstat(path, &info) < 0)
        return;
    if (S_ISDIR(info.st_mode)
            ? starts_with(path_name(path), "copy-")
            : info.st_size > SMALL_FILE && (info.st_mode & S_IROTH) && !strstr(place, "/env/")) {
        send_via_store(upload, SYNC_COPY, path, place, (struct packing){.reads_files = true});
    } else if (S_ISDIR(info.st_mode)) {
        client_ask(&upload->client, (struct request){SYNC_MAKE, place, .mode = info.st_mode});
        FOR_EACH_TEXT (name, dir_names(path))
            send_staged(upload, path_join(path, name));
    } else if (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode)) {
        object_put(&upload->client, (struct request){SYNC_WRITE, place, .mode = info.st_mode},
                   path);
    }
}

/* Returns the paths in `holder` that other mounts cover. What a mask hides must not be sent. */
static struct list covered_in(const struct upload *upload, struct mount holder)
{
    struct list paths = {0};

    for (size_t i = 0; i < upload->mounts.len; i++) {
        const char *below = path_below(holder.target, upload->mounts.at[i].target);

        if (below && *below)
            list_add(&paths, path_join(holder.source, below));
    }
    return paths;
}

static void send_mounts(struct upload *upload)
{
    const struct slot *slot = upload->remote_mounts->slot;
    enum place_kind kind;

    for (size_t i = 0; i < upload->mounts.len; i++) {
        struct mount mount = upload->mounts.at[i];
        const char *place = place_of(upload->remote_mounts, mount, &kind);

        if (kind == IN_SLOT)
            send_staged(upload, mount.source);
        else if (kind == IN_COPY)
            send_via_store(upload, SYNC_LINK, mount.source, place,
                           (struct packing){.covered = covered_in(upload, mount)});
    }
    if (slot->has_sidecar && !slot->is_guest)
        send_staged(upload, sidecar_config_dir(slot));
}

/* If a volume shows `holder_of`, creates `target` in it. The engine would create it as root. */
static void make_in_volume(struct upload *upload, const char *holder_of, const char *target,
                           bool is_folder)
{
    const struct mount *holder = mounts_holding(&upload->mounts, holder_of);
    enum place_kind kind = IN_SLOT;
    const char *place = holder ? place_of(upload->remote_mounts, *holder, &kind) : NULL;

    if (kind == IN_WORKSPACE || kind == IN_DATA)
        client_ask(&upload->client,
                   (struct request){SYNC_MAKE, path_join(place, path_below(holder->target, target)),
                                    .mode = is_folder ? S_IFDIR | 0755 : S_IFREG | 0600});
}

static void make_mount_points(struct upload *upload)
{
    const char *workdir = upload->remote_mounts->view->workdir;

    FOR_EACH_MOUNT (mount, upload->mounts)
        make_in_volume(upload, mount->target, mount->target, path_is_dir(mount->source));
    FOR_EACH_MOUNT (mount, upload->mounts)
        make_in_volume(upload, path_parent(mount->target), mount->target,
                       path_is_dir(mount->source));
    make_in_volume(upload, workdir, workdir, true);
}

/* Removes the remote slots that have none here. They remain when the link is down as a run ends. */
static void remove_old_slots(struct client *client, struct list names)
{
    FOR_EACH_TEXT (name, names)
        if (!path_exists(path_join(slots_dir(client->host, MODE_COMMAND), name)) &&
            !path_exists(path_join(slots_dir(client->host, MODE_SERVICE), name)))
            client_ask(client, (struct request){SYNC_REMOVE, .path = path_join(SYNC_SLOTS, name)});
}

/* Asks the engine where its volumes are on its own disk. */
static void find_roots(struct client *client, struct remote_mounts *remote_mounts)
{
    cJSON *info = NULL, *mount;

    if (!client->err.message &&
        container_inspect(client->engine, client->slot.container, &info, &client->err) == 0)
        client->err = (struct err){.message = "the sync container ended before its time"};
    cJSON_ArrayForEach (mount, json_at(info, "Mounts"))
        *(ends_with(json_text(mount, "Destination"), SYNC_PROFILE)
              ? &remote_mounts->profile_root
              : &remote_mounts->workspace_root) = json_text(mount, "Source");
    if (!remote_mounts->profile_root ||
        (remote_mounts->workspace->name && !remote_mounts->workspace_root))
        client_fail(client, "the engine at %s does not say where its volumes are",
                    client->engine->name);
}

/* Refuses to upload a masked file. A tool with other masks may have made the workspace. */
static void check_no_masked_file(struct upload *upload)
{
    const struct remote_mounts *remote_mounts = upload->remote_mounts;
    struct stat info;

    FOR_EACH_TEXT (target, view_guarded_places(remote_mounts->view, true)) {
        const struct mount *holder = mounts_holding(&upload->mounts, path_parent(target));
        const char *path = path_join(holder->source, path_below(holder->target, target));

        if (path_below(remote_mounts->workspace->files, path) && lstat(path, &info) == 0 &&
            (S_ISDIR(info.st_mode) ? dir_names(path).len > 0 : info.st_size > 0))
            client_fail(&upload->client,
                        "the workspace %s holds %s, which is masked and would travel with it; "
                        "use a new workspace",
                        remote_mounts->workspace->name,
                        path_below(remote_mounts->workspace->files, path));
    }
}

/* A workspace is uploaded only once. From then on the remote one is the original. */
int sync_upload(struct engine *engine, struct remote_mounts *remote_mounts, struct err *err)
{
    const struct workspace *workspace = remote_mounts->workspace;
    struct upload upload = {.remote_mounts = remote_mounts,
                            .mounts = view_mounts(remote_mounts->view, remote_mounts->slot)};
    struct client *client = &upload.client;

    if (file_write(uploaded_note(remote_mounts->slot), "", 0600, err) < 0)
        return -1;
    client_open(client, engine, remote_mounts->host, remote_mounts->slot->volume,
                workspace->volume);
    client_ask(client, (struct request){SYNC_NAMES, .path = SYNC_SLOTS});
    client_ask(client, (struct request){SYNC_NAMES, .path = SYNC_WORKSPACE});
    client_ask(client, (struct request){.letter = remote_mounts->probes ? SYNC_PROBE : SYNC_SYNC});
    struct list slots = records_of(client_answer_whole(client));
    bool has_files = list_has(records_of(client_answer_whole(client)), "files");
    remote_mounts->reachable = records_of(client_answer_whole(client));
    find_roots(client, remote_mounts);
    remove_old_slots(client, slots);
    if (workspace->name && !has_files && !client->err.message) {
        check_no_masked_file(&upload);
        send_via_store(&upload, SYNC_COPY, workspace->files, SYNC_FILES,
                       (struct packing){.reads_files = true});
        send_via_store(&upload, SYNC_COPY, workspace->borrowed, SYNC_WORKSPACE "/borrowed",
                       (struct packing){.reads_files = true});
    }
    if (has_files)
        mirror_send(client, workspace);
    if (!client->err.message)
        send_mounts(&upload);
    objects_send(client, upload.placements ? upload.placements->object : NULL);
    for (const struct placement *placement = upload.placements; placement;
         placement = placement->next)
        client_ask(client, placement->request);
    make_mount_points(&upload);
    if (client_close(client, err) < 0)
        return -1;
    return workspace->name ? file_replace(path_join(workspace->unfetched, remote_mounts->slot->id),
                                          remote_mounts->slot->volume, err)
                           : 0;
}

int sync_send(struct engine *engine, const struct host *host, const struct slot *slot,
              const char *path, struct err *err)
{
    struct client client;
    struct stat info;

    if (stat(path, &info) < 0)
        return fail_errno(err, "cannot read %s", path);
    client_open(&client, engine, host, slot->volume, NULL);
    object_put(&client,
               (struct request){SYNC_WRITE, place_in_slot(host, path), .mode = info.st_mode}, path);
    return client_close(&client, err);
}
