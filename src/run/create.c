/* Creates the container of a run, a spare or a service, with its sidecar. */
#include "run/run.h"

static int create(struct run *run, bool is_spare, struct err *err)
{
    struct engine *engine = &run->engine;
    const char *name = run->slot.container;

    if (run->slot.has_egress &&
        egress_start(engine, run->spec, &run->slot, request_sidecar(run), err) < 0)
        return -1;
    if (container_create(engine, name, request_build(run, is_spare), err) == 0)
        return 0;
    /* Somebody may have pruned the image since it was looked up. */
    if (err->http_status != 404 || run_find_image(run, IMAGE_ENSURE, err) < 0)
        return -1;
    return container_create(engine, name, request_build(run, is_spare), err);
}

/* In the slot that run->slot names, which the caller has created and will release. */
int run_create(struct run *run, bool is_spare, struct err *err)
{
    if (stage_inside(run, err) < 0 || binds_make_targets(&run->view, &run->slot, err) < 0)
        return -1;
    return create(run, is_spare, err);
}
