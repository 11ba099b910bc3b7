/* Puts in place, on the other machine, all that a container is about to mount. */
#include "network/network.h"
#include "sync/client.h"

enum { SMALL_FILE = 64 << 10 };

struct order {
    struct object *object;
    struct request request;
    struct order *next;
};

struct uploading {
    struct client client;
    const struct remote_mounts *remote_mounts;
    struct mounts mounts;
    struct order *orders; /* the latest first */
};

static void order(struct uploading *uploading, enum sync_request letter, const char *path,
                  const char *place, struct packing packing)
{
    struct order *order = NEW(struct order);
    struct object *object = object_pack(&uploading->client, path, packing);

    /* The store outlasts the run, and a small mount may well be a key. */
    if (letter == SYNC_LINK && object->size <= SMALL_FILE) {
        object_write(&uploading->client, object, place);
        return;
    }
    object->next_in_turn = uploading->orders ? uploading->orders->object : NULL;
    *order =
        (struct order){object, {letter, place, object->id, object->mode, 0}, uploading->orders};
    uploading->orders = order;
}

/* A slot's own small files may hold secrets. They stay out of the store, and so go with the slot.
 */
static void send_staged(struct uploading *uploading, const char *path)
{
    const char *place = place_in_slot(uploading->remote_mounts->host, path);
    struct stat info;

    if (lstat(path, &info) < 0)
        return;
    if (S_ISDIR(info.st_mode)
            ? starts_with(path_name(path), "copy-")
            : info.st_size > SMALL_FILE && (info.st_mode & S_IROTH) && !strstr(place, "/env/")) {
        order(uploading, SYNC_COPY, path, place, (struct packing){.reads_files = true});
    } else if (S_ISDIR(info.st_mode)) {
        client_ask(&uploading->client, (struct request){SYNC_MAKE, place, .mode = info.st_mode});
        FOR_EACH_TEXT (name, dir_names(path))
            send_staged(uploading, path_join(path, name));
    } else if (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode)) {
        object_put(&uploading->client, (struct request){SYNC_WRITE, place, .mode = info.st_mode},
                   path);
    }
}

/* What a mask hides in a read-only mount must not travel with it. */
static struct list covered_in(const struct uploading *uploading, struct mount holder)
{
    struct list paths = {0};

    for (size_t i = 0; i < uploading->mounts.len; i++) {
        const char *below = path_below(holder.target, uploading->mounts.at[i].target);

        if (below && *below)
            list_add(&paths, path_join(holder.source, below));
    }
    return paths;
}

static void send_mounts(struct uploading *uploading)
{
    const struct slot *slot = uploading->remote_mounts->slot;
    enum place_kind kind;

    for (size_t i = 0; i < uploading->mounts.len; i++) {
        struct mount mount = uploading->mounts.at[i];
        const char *place = place_of(uploading->remote_mounts, mount, &kind);

        if (kind == IN_SLOT)
            send_staged(uploading, mount.source);
        else if (kind == IN_COPY)
            order(uploading, SYNC_LINK, mount.source, place,
                  (struct packing){.covered = covered_in(uploading, mount)});
    }
    if (slot->has_sidecar && !slot->is_guest)
        send_staged(uploading, sidecar_config_dir(slot));
}

/* If the container sees `holder_of` in a volume, makes `target` there. The engine would, as root.
 */
static void make_in_volume(struct uploading *uploading, const char *holder_of, const char *target,
                           bool is_folder)
{
    const struct mount *holder = mounts_holding(&uploading->mounts, holder_of);
    enum place_kind kind = IN_SLOT;
    const char *place = holder ? place_of(uploading->remote_mounts, *holder, &kind) : NULL;

    if (kind == IN_WORKSPACE || kind == IN_DATA)
        client_ask(&uploading->client,
                   (struct request){SYNC_MAKE, path_join(place, path_below(holder->target, target)),
                                    .mode = is_folder ? S_IFDIR | 0755 : S_IFREG | 0600});
}

static void make_mount_points(struct uploading *uploading)
{
    const struct mount *first = uploading->mounts.at, *end = first + uploading->mounts.len;
    const char *workdir = uploading->remote_mounts->view->workdir;

    for (const struct mount *mount = first; mount != end; mount++)
        make_in_volume(uploading, mount->target, mount->target, path_is_dir(mount->source));
    for (const struct mount *mount = first; mount != end; mount++)
        make_in_volume(uploading, path_parent(mount->target), mount->target,
                       path_is_dir(mount->source));
    make_in_volume(uploading, workdir, workdir, true);
}

/* A slot exists here before its copy there, and goes after it, unless the link was down then. */
static void remove_old_slots(struct client *client, struct list names)
{
    FOR_EACH_TEXT (name, names)
        if (!path_exists(path_join(slots_dir(client->host, MODE_COMMAND), name)) &&
            !path_exists(path_join(slots_dir(client->host, MODE_SERVICE), name)))
            client_ask(client, (struct request){SYNC_REMOVE, .path = path_join(SYNC_SLOTS, name)});
}

static void find_roots(struct client *client, struct remote_mounts *remote_mounts)
{
    cJSON *info = NULL, *mount;

    if (!client->err.message &&
        container_inspect(client->engine, client->slot.container, &info, &client->err) == 0)
        client->err = (struct err){.message = "the depot's container ended before its time"};
    cJSON_ArrayForEach (mount, json_at(info, "Mounts"))
        *(ends_with(json_text(mount, "Destination"), SYNC_PROFILE)
              ? &remote_mounts->profile_root
              : &remote_mounts->workspace_root) = json_text(mount, "Source");
    if (!remote_mounts->profile_root ||
        (remote_mounts->workspace->name && !remote_mounts->workspace_root))
        client_fail(client, "the engine at %s does not say where its volumes are",
                    client->engine->name);
}

/* A tool with other masks may have made the workspace. */
static void check_no_masked_file(struct uploading *uploading)
{
    const struct remote_mounts *remote_mounts = uploading->remote_mounts;
    struct stat info;

    FOR_EACH_TEXT (target, view_guarded_places(remote_mounts->view, true)) {
        const struct mount *holder = mounts_holding(&uploading->mounts, path_parent(target));
        const char *path = path_join(holder->source, path_below(holder->target, target));

        if (path_below(remote_mounts->workspace->files, path) && lstat(path, &info) == 0 &&
            (S_ISDIR(info.st_mode) ? dir_names(path).len > 0 : info.st_size > 0))
            client_fail(&uploading->client,
                        "the workspace %s holds %s, which is masked and would travel with it; "
                        "use a new workspace",
                        remote_mounts->workspace->name,
                        path_below(remote_mounts->workspace->files, path));
    }
}

/* A workspace goes only once: from then on it is the copy here that follows. */
int sync_upload(struct engine *engine, struct remote_mounts *remote_mounts, struct err *err)
{
    const struct workspace *workspace = remote_mounts->workspace;
    struct uploading uploading = {.remote_mounts = remote_mounts,
                                  .mounts = view_mounts(remote_mounts->view, remote_mounts->slot)};
    struct client *client = &uploading.client;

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
        check_no_masked_file(&uploading);
        order(&uploading, SYNC_COPY, workspace->files, SYNC_FILES,
              (struct packing){.reads_files = true});
        order(&uploading, SYNC_COPY, workspace->borrowed, SYNC_WORKSPACE "/borrowed",
              (struct packing){.reads_files = true});
    }
    if (!client->err.message)
        send_mounts(&uploading);
    objects_send(client, uploading.orders ? uploading.orders->object : NULL);
    for (const struct order *order = uploading.orders; order; order = order->next)
        client_ask(client, order->request);
    make_mount_points(&uploading);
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

    client_open(&client, engine, host, slot->volume, NULL);
    object_put(&client,
               (struct request){SYNC_WRITE, place_in_slot(host, path), .mode = S_IFREG | 0600},
               path);
    return client_close(&client, err);
}
