/*
 * The services of `with`. Each gets a container in the run's network namespace, and a slot among
 * the runs' that dbox keeps locked. If dbox is killed, the reaper's sweep so finds it left over.
 */
#include "run/run.h"

static int resolve_companion(const struct host *host, const struct entry *with, struct spec **spec,
                             struct err *err)
{
    struct invocation invocation = {
        .mode = MODE_SERVICE, .skip_project = true, .is_companion = true};
    struct tool tool;

    if (catalog_find(host, with->key, &tool, err) < 0)
        return -1;
    /* A --yes is for the run's own profile, since a project's file can name this one. */
    if (profile_ensure(host, &tool, false, err) < 0)
        return err->kind == ERR_ABSENT ? with_hint(err, "create it with: d --yes -u %s && d -d %s",
                                                   with->key, with->key)
                                       : -1;
    *spec = resolve(host, &tool, &invocation);
    spec_check(*spec, true);
    if (spec_first_error(*spec, err) < 0)
        return -1;
    if (!spec_entry(*spec, S_SERVICE, "")) {
        err_set(err, "%s is not a service", with->key);
        return with_hint(err, "give it one, in its tool.lua: %s", settings[S_SERVICE].example);
    }
    if (spec_key_hosts(*spec).len > 0)
        return fail(err, "%s has a secret with hosts, which needs a network of its own", with->key);
    return project_check_companion(with, *spec, err);
}

/* Resolves them and makes their images. */
int companions_prepare(struct container *container, struct err *err)
{
    struct container **end = &container->companions;
    bool has_firewall = firewall_is_wanted(container->engine, container->spec);

    FOR_EACH_VALUE (with, container->spec, S_WITH) {
        struct container *companion = *end = NEW(struct container);

        *companion = (struct container){.engine = container->engine, .slot.lock = -1};
        if (resolve_companion(&container->spec->host, with, &companion->spec, err) < 0 ||
            engine_check(container->engine, companion->spec, err) < 0 ||
            (has_firewall && firewall_check_grants(companion->spec, err) < 0) ||
            container_find_images(companion, err) < 0) {
            err->message = fmt("with: %s", err->message);
            return with_origin(err, err->origin.file ? err->origin : with->origin);
        }
        end = &companion->next;
    }
    return 0;
}

/* Call once the run's container has started. Returns when all are ready. */
int companions_start(struct container *container, struct err *err)
{
    for (struct container *companion = container->companions; companion;
         companion = companion->next) {
        companion->beside = &container->slot;
        if (container_prepare(companion, err) < 0)
            return -1;
        companion->slot = slot_named(companion->spec, random_hex());
        if (container_make_slot(companion, container->slot.kept, err) < 0 ||
            ready_stage(companion, err) < 0 || ready_start(companion, err) < 0)
            return -1;
        /* It is never restarted, so its secrets need not stay. */
        unlink(path_join(companion->slot.sandbox, WIRE_SERVICE_REQUEST));
    }
    return 0;
}

void companions_end(struct container *container)
{
    for (struct container *companion = container->companions; companion;
         companion = companion->next) {
        struct engine hurried = engine_hurried(container->engine);

        if (companion->slot.lock >= 0) {
            if (companion->view.audit.backed.len > 0 &&
                container_remove(&hurried, companion->slot.container, &(struct err){0}) >= 0)
                backups_restore(&companion->view.audit, &container->spec->host, &companion->slot);
            backups_report(&companion->slot);
            slot_release(&hurried, &container->spec->host, &companion->slot, &(struct err){0});
            close(companion->slot.lock);
            companion->slot.lock = -1;
        }
        container_run_host_post(companion, 0);
    }
}
