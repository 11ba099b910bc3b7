/* The steps that every container takes, in their order: a command's, a spare's or a service's. */
#include "run/run.h"

/* The folder that it sees as the project. */
const char *container_files(const struct container *container)
{
    return container->workspace.name ? container->workspace.files : container->spec->host.repo;
}

/* Builds or pulls what is missing, and asks the image which hosts its package managers need. */
int container_find_images(struct container *container, struct err *err)
{
    const struct spec *spec = container->spec;
    struct engine *engine = container->engine;
    const char *inside;

    if (remote_check_project(container, err) < 0 ||
        inside_find(&spec->host, engine, &inside, err) < 0 ||
        images_find(engine, spec, container_files(container), IMAGE_ENSURE, &container->images,
                    err) < 0)
        return -1;
    if (container->images.spec) {
        spec = container->spec = container->images.spec;
        if (remote_check_engine(engine, spec, err) < 0)
            return -1;
    }
    if (!engine->cluster && !spec->is_companion &&
        registries_expand(engine, spec, container->images.tool, reach_allowed(spec),
                          &container->allowed_hosts, err) < 0)
        return -1;
    return spec_has_sidecar(spec) ? image_for_sidecar(engine, spec, &container->images.sidecar, err)
                                  : 0;
}

/* Works out the mounts, and checks that the engine can give them. It only reads the disk. */
int container_plan(struct container *container, struct err *err)
{
    const struct workspace *workspace = &container->workspace;
    struct view *view = &container->view;

    container->slot = slot_named(container->spec, "new");
    if (workspace->name ? view_plan_workspace(view, container->spec, workspace->files,
                                              workspace->borrowed, err) < 0
                        : view_plan(view, container->spec, err) < 0)
        return -1;
    if (container->spec->is_companion)
        view_freshen_scratch(view);
    return request_check(container, err);
}

/* The plan comes after host_pre, since a hook may make files that a guard has to cover. */
static int prepare_own(struct container *container, struct err *err)
{
    const struct spec *spec = container->spec;
    const char *host_name =
        engine_shares_network(container->engine) ? NULL : "host.docker.internal";

    /* The current directory may have gone meanwhile, and would come back empty as a mount. */
    if (host_need_cwd(&spec->host, err) < 0 || container_plan(container, err) < 0 ||
        secrets_fetch(&container->view, &container->workspace, &container->secrets, err) < 0 ||
        reach_plan(container, err) < 0)
        return -1;
    if (spec_has_sidecar(spec) && proxies_for_sidecar(container->engine, spec, host_name,
                                                      &container->secrets.proxy_config, err) < 0)
        return -1;
    return binds_make_sources(&container->view, err);
}

/*
 * Runs host_pre, plans the mounts and fetches the secrets. A guest has its mounts already. Once a
 * host_pre has run, host_post is owed even on failure.
 */
int container_prepare(struct container *container, struct err *err)
{
    if (hooks_run_pre(container->spec, err) < 0)
        return -1;
    int result = container->slot.is_guest ? secrets_fetch(&container->view, &container->workspace,
                                                          &container->secrets, err)
                                          : prepare_own(container, err);
    container->owes_host_post = result == 0 || spec_keys(container->spec, S_HOST_PRE).len > 0;
    return result;
}

/* Creates the slot that container->slot names. `remote_dir` is as a session has it. */
int container_make_slot(struct container *container, const char *remote_dir, struct err *err)
{
    struct slot *slot = &container->slot;

    slot->kept = remote_dir;
    if (container->engine->is_remote && !slot->is_guest &&
        sync_name_volume(container->spec, &slot->volume, err) < 0)
        return -1;
    return slot_create(slot, container->engine->name, err);
}

static int create(struct container *container, bool is_spare, struct err *err)
{
    struct engine *engine = container->engine;
    const struct slot *slot = &container->slot;
    cJSON *request = request_build(container, is_spare);

    /* In a cluster, only the containers of one Pod can share a socket. */
    if (slot->has_sidecar && engine->cluster)
        cJSON_AddItemToObject(request, "Sidecar", request_sidecar(container));
    else if (slot->has_sidecar && sidecar_start(engine, slot, request_sidecar(container), err) < 0)
        return -1;
    if (container_create(engine, slot->container, request, err) == 0)
        return 0;
    /* Somebody may have pruned the image since it was looked up. */
    if (err->http_status != 404 || engine->cluster || container_find_images(container, err) < 0)
        return -1;
    return container_create(engine, slot->container, request_build(container, is_spare), err);
}

/* Stages its files in the slot, and has the engine create it. The caller releases the slot. */
int container_make(struct container *container, bool is_spare, struct err *err)
{
    const struct slot *slot = &container->slot;

    if (stage_inside(&container->spec->host, container->engine, slot, err) < 0 ||
        provenance_note(&container->view, err) < 0 ||
        binds_make_targets(&container->view, slot, err) < 0 ||
        (slot->has_sidecar &&
         sidecar_write_policy(container->spec, slot, container->reach, err) < 0) ||
        (firewall_is_wanted(container->engine, container->spec) &&
         firewall_stage(slot, firewall_mount(view_mounts(&container->view, slot), slot),
                        container->reach, err) < 0) ||
        remote_upload(container, err) < 0)
        return -1;
    return create(container, is_spare, err);
}

/* Does nothing unless it is owed. */
void container_run_host_post(struct container *container, int status)
{
    if (container->owes_host_post)
        hooks_run_post(container->spec, status);
    container->owes_host_post = false;
}
