/* Creates the slot and the container of a run, a spare or a service, with its sidecar. */
#include "run/run.h"

/* For the slot that run->slot names. */
int run_make_slot(struct run *run, struct err *err)
{
    run->slot.kept = (run->beside ? run->beside : run)->lasting;
    if (run->engine.is_remote && !run->slot.in_service &&
        depot_name_volume(run->spec, &run->slot.volume, err) < 0)
        return -1;
    return slot_create(&run->slot, run->engine.name, err);
}

static int create(struct run *run, bool is_spare, struct err *err)
{
    struct engine *engine = &run->engine;
    const char *name = run->slot.container;
    cJSON *request = request_build(run, is_spare);

    /* In a cluster, only the containers of one Pod can share a socket. */
    if (run->slot.has_egress && engine->cluster)
        cJSON_AddItemToObject(request, "Sidecar", request_sidecar(run));
    else if (run->slot.has_egress &&
             egress_start(engine, &run->slot, request_sidecar(run), err) < 0)
        return -1;
    if (container_create(engine, name, request, err) == 0)
        return 0;
    /* Somebody may have pruned the image since it was looked up. */
    if (err->http_status != 404 || engine->cluster || run_find_image(run, IMAGE_ENSURE, err) < 0)
        return -1;
    return container_create(engine, name, request_build(run, is_spare), err);
}

/* In the slot that run->slot names, which the caller has created and will release. */
int run_create(struct run *run, bool is_spare, struct err *err)
{
    if (stage_inside(run, err) < 0 || binds_make_targets(&run->view, &run->slot, err) < 0 ||
        (run->slot.has_egress && egress_configure(run->spec, &run->slot, err) < 0) ||
        remote_stock(run, err) < 0)
        return -1;
    return create(run, is_spare, err);
}
