/*
 * The services of `with`. Each gets a container in the run's network namespace, and a slot among
 * the runs' that dbox keeps locked. If dbox is killed, the reaper's sweep so finds it left over.
 */
#include "run/run.h"
#include "script/script.h"
#include "term/term.h"

#include <unistd.h>

static int resolve_companion(const struct host *host, const struct entry *with, struct spec **spec,
                             struct err *err)
{
    struct invocation invocation = {
        .mode = MODE_SERVICE, .skip_project = true, .is_companion = true};
    struct tool tool;

    if (catalog_find(host, with->key, &tool, err) < 0 ||
        profile_ensure(host, &tool, false, err) < 0)
        return -1;
    *spec = resolve(host, &tool, &invocation);
    spec_check(*spec, true);
    for (const struct problem *problem = (*spec)->problems; problem; problem = problem->next) {
        if (!problem->is_warning) {
            *err = problem->err;
            return -1;
        }
    }
    if (!spec_entry(*spec, S_SERVICE, "")) {
        err_set(err, "%s is not a service", with->key);
        return with_hint(err, "give it one, in its tool.lua: %s", settings[S_SERVICE].example);
    }
    if (spec_key_hosts(*spec).len > 0)
        return fail(err, "%s has a secret with hosts, which needs a network of its own", with->key);
    return project_check_companion(with, *spec, err);
}

/* Resolves them and makes their images. */
int companions_prepare(struct run *run, struct err *err)
{
    struct run **end = &run->companions;

    FOR_EACH_VALUE (with, run->spec, S_WITH) {
        struct run *companion = *end = NEW(struct run);

        *companion = (struct run){.engine = run->engine, .beside = run};
        if (resolve_companion(&run->spec->host, with, &companion->spec, err) < 0 ||
            run_check_engine(companion, err) < 0 || run_prepare(companion, err) < 0) {
            err->message = fmt("with: %s", err->message);
            return with_origin(err, err->origin.file ? err->origin : with->origin);
        }
        end = &companion->next;
    }
    return 0;
}

/* Call once the run's container has started. Returns when all are ready. */
int companions_start(struct run *run, struct err *err)
{
    for (struct run *companion = run->companions; companion; companion = companion->next) {
        if (run_host_steps(companion, err) < 0)
            return -1;
        companion->slot = slot_named(companion->spec, random_hex());
        if (run_make_slot(companion, err) < 0 || ready_stage(companion, err) < 0 ||
            ready_start(companion, err) < 0)
            return -1;
        /* It is never restarted, so its secrets need not stay. */
        unlink(path_join(companion->slot.sandbox, "errand"));
    }
    return 0;
}

void companions_end(struct run *run)
{
    for (struct run *companion = run->companions; companion; companion = companion->next) {
        struct engine hurried = engine_hurried(&run->engine);

        if (companion->slot.lock >= 0) {
            if (companion->view.audit.backed.len > 0 &&
                container_remove(&hurried, companion->slot.container, &(struct err){0}) >= 0)
                backups_restore(&companion->view.audit, &run->spec->host, &companion->slot);
            slot_release(&hurried, &run->spec->host, &companion->slot, &(struct err){0});
            close(companion->slot.lock);
            companion->slot.lock = -1;
        }
        if (companion->owes_host_post)
            hooks_run_post(companion->spec, 0);
        companion->owes_host_post = false;
    }
}
