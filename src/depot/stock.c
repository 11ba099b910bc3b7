/* Puts in place, on the other machine, all that a container is about to mount. */
#include "depot/visit.h"
#include "network/network.h"

enum { SMALL_FILE = 64 << 10 };

struct order {
    struct parcel *parcel;
    struct request request;
    struct order *next;
};

struct stocking {
    struct visit visit;
    const struct shipment *shipment;
    struct mounts mounts;
    struct order *orders; /* the latest first */
};

static void order(struct stocking *stocking, enum depot_request letter, const char *path,
                  const char *place, struct packing packing)
{
    struct order *order = NEW(struct order);
    struct parcel *parcel = parcel_pack(&stocking->visit, path, packing);

    /* The store outlasts the run, and a small mount may well be a key. */
    if (letter == DEPOT_LINK && parcel->size <= SMALL_FILE) {
        parcel_write(&stocking->visit, parcel, place);
        return;
    }
    parcel->next_in_turn = stocking->orders ? stocking->orders->parcel : NULL;
    *order = (struct order){parcel, {letter, place, parcel->id, parcel->mode, 0}, stocking->orders};
    stocking->orders = order;
}

/* A slot's own small files may hold secrets. They stay out of the store, and so go with the slot.
 */
static void send_staged(struct stocking *stocking, const char *path)
{
    const char *place = place_in_slot(stocking->shipment->host, path);
    struct stat info;

    if (lstat(path, &info) < 0)
        return;
    if (S_ISDIR(info.st_mode)
            ? starts_with(path_name(path), "copy-")
            : info.st_size > SMALL_FILE && (info.st_mode & S_IROTH) && !strstr(place, "/env/")) {
        order(stocking, DEPOT_COPY, path, place, (struct packing){.reads_files = true});
    } else if (S_ISDIR(info.st_mode)) {
        visit_ask(&stocking->visit, (struct request){DEPOT_MAKE, place, .mode = info.st_mode});
        FOR_EACH_TEXT (name, dir_names(path))
            send_staged(stocking, path_join(path, name));
    } else if (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode)) {
        parcel_put(&stocking->visit, (struct request){DEPOT_WRITE, place, .mode = info.st_mode},
                   path);
    }
}

/* What a mask hides in a read-only mount must not travel with it. */
static struct list covered_in(const struct stocking *stocking, struct mount holder)
{
    struct list paths = {0};

    for (size_t i = 0; i < stocking->mounts.len; i++) {
        const char *below = path_below(holder.target, stocking->mounts.at[i].target);

        if (below && *below)
            list_add(&paths, path_join(holder.source, below));
    }
    return paths;
}

static void send_mounts(struct stocking *stocking)
{
    const struct slot *slot = stocking->shipment->slot;
    enum keeping_place kind;

    for (size_t i = 0; i < stocking->mounts.len; i++) {
        struct mount mount = stocking->mounts.at[i];
        const char *place = place_of(stocking->shipment, mount, &kind);

        if (kind == IN_SLOT)
            send_staged(stocking, mount.source);
        else if (kind == IN_COPY)
            order(stocking, DEPOT_LINK, mount.source, place,
                  (struct packing){.covered = covered_in(stocking, mount)});
    }
    if (slot->has_egress && !slot->in_service)
        send_staged(stocking, egress_config_dir(slot));
}

/* If the container sees `holder_of` in a volume, makes `target` there. The engine would, as root.
 */
static void make_in_volume(struct stocking *stocking, const char *holder_of, const char *target,
                           bool is_folder)
{
    const struct mount *holder = mounts_holding(&stocking->mounts, holder_of);
    enum keeping_place kind = IN_SLOT;
    const char *place = holder ? place_of(stocking->shipment, *holder, &kind) : NULL;

    if (kind == IN_WORKSPACE || kind == IN_DATA)
        visit_ask(&stocking->visit,
                  (struct request){DEPOT_MAKE, path_join(place, path_below(holder->target, target)),
                                   .mode = is_folder ? S_IFDIR | 0755 : S_IFREG | 0600});
}

static void make_mount_points(struct stocking *stocking)
{
    const struct mount *first = stocking->mounts.at, *end = first + stocking->mounts.len;
    const char *workdir = stocking->shipment->view->workdir;

    for (const struct mount *mount = first; mount != end; mount++)
        make_in_volume(stocking, mount->target, mount->target, path_is_dir(mount->source));
    for (const struct mount *mount = first; mount != end; mount++)
        make_in_volume(stocking, path_parent(mount->target), mount->target,
                       path_is_dir(mount->source));
    make_in_volume(stocking, workdir, workdir, true);
}

/* A slot exists here before its copy there, and goes after it, unless the link was down then. */
static void remove_old_slots(struct visit *visit, struct list names)
{
    FOR_EACH_TEXT (name, names)
        if (!path_exists(path_join(slots_dir(visit->host, MODE_COMMAND), name)) &&
            !path_exists(path_join(slots_dir(visit->host, MODE_SERVICE), name)))
            visit_ask(visit, (struct request){DEPOT_REMOVE, .path = path_join(DEPOT_SLOTS, name)});
}

static void find_roots(struct visit *visit, struct shipment *shipment)
{
    cJSON *info = NULL, *mount;

    if (!visit->err.message &&
        container_inspect(visit->engine, visit->slot.container, &info, &visit->err) == 0)
        visit->err = (struct err){.message = "the depot's container ended before its time"};
    cJSON_ArrayForEach (mount, json_at(info, "Mounts"))
        *(ends_with(json_text(mount, "Destination"), DEPOT_PROFILE) ? &shipment->profile_root
                                                                    : &shipment->workspace_root) =
            json_text(mount, "Source");
    if (!shipment->profile_root || (shipment->workspace->name && !shipment->workspace_root))
        visit_fail(visit, "the engine at %s does not say where its volumes are",
                   visit->engine->name);
}

/* A tool with other masks may have made the workspace. */
static void check_no_masked_file(struct stocking *stocking)
{
    const struct shipment *shipment = stocking->shipment;
    struct stat info;

    FOR_EACH_TEXT (target, view_guarded_places(shipment->view, true)) {
        const struct mount *holder = mounts_holding(&stocking->mounts, path_parent(target));
        const char *path = path_join(holder->source, path_below(holder->target, target));

        if (path_below(shipment->workspace->files, path) && lstat(path, &info) == 0 &&
            (S_ISDIR(info.st_mode) ? dir_names(path).len > 0 : info.st_size > 0))
            visit_fail(&stocking->visit,
                       "the workspace %s holds %s, which is masked and would travel with it; "
                       "use a new workspace",
                       shipment->workspace->name, path_below(shipment->workspace->files, path));
    }
}

/* A workspace goes only once: from then on it is the copy here that follows. */
int depot_stock(struct engine *engine, struct shipment *shipment, struct err *err)
{
    const struct workspace *workspace = shipment->workspace;
    struct stocking stocking = {.shipment = shipment,
                                .mounts = view_mounts(shipment->view, shipment->slot)};
    struct visit *visit = &stocking.visit;

    if (file_write(stocked_note(shipment->slot), "", 0600, err) < 0)
        return -1;
    visit_open(visit, engine, shipment->host, shipment->slot->volume, workspace->volume);
    visit_ask(visit, (struct request){DEPOT_NAMES, .path = DEPOT_SLOTS});
    visit_ask(visit, (struct request){DEPOT_NAMES, .path = DEPOT_WORKSPACE});
    visit_ask(visit, (struct request){.letter = shipment->probes ? DEPOT_PROBE : DEPOT_SYNC});
    struct list slots = records_of(visit_answer_whole(visit));
    bool has_files = list_has(records_of(visit_answer_whole(visit)), "files");
    shipment->reachable = records_of(visit_answer_whole(visit));
    find_roots(visit, shipment);
    remove_old_slots(visit, slots);
    if (workspace->name && !has_files && !visit->err.message) {
        check_no_masked_file(&stocking);
        order(&stocking, DEPOT_COPY, workspace->files, DEPOT_FILES,
              (struct packing){.reads_files = true});
        order(&stocking, DEPOT_COPY, workspace->borrowed, DEPOT_WORKSPACE "/borrowed",
              (struct packing){.reads_files = true});
    }
    if (!visit->err.message)
        send_mounts(&stocking);
    parcels_send(visit, stocking.orders ? stocking.orders->parcel : NULL);
    for (const struct order *order = stocking.orders; order; order = order->next)
        visit_ask(visit, order->request);
    make_mount_points(&stocking);
    if (visit_close(visit, err) < 0)
        return -1;
    return workspace->name ? file_replace(path_join(workspace->unfetched, shipment->slot->id),
                                          shipment->slot->volume, err)
                           : 0;
}

int depot_send(struct engine *engine, const struct host *host, const struct slot *slot,
               const char *path, struct err *err)
{
    struct visit visit;

    visit_open(&visit, engine, host, slot->volume, NULL);
    parcel_put(&visit,
               (struct request){DEPOT_WRITE, place_in_slot(host, path), .mode = S_IFREG | 0600},
               path);
    return visit_close(&visit, err);
}
