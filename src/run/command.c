/* A command in a container of its own: a waiting spare if there is one, else a new one. */
#include "run/run.h"
#include "script/script.h"
#include "term/term.h"

static int attend(struct run *run, struct buf errand, bool is_spare, struct err *err)
{
    struct stream to_sidecar = {0};
    struct link link;
    int result = link_attach(&link, &run->engine, run->slot.container, err);

    if (result == 0 && gate_has_ports(run->gate) && !run->engine.is_remote)
        link_offer_fifos(&link, &run->slot, &errand);
    if (result == 0 && !is_spare && !signals_fatal())
        result = container_start(&run->engine, run->slot.container, err);
    if (result == 0 && run->slot.has_egress && !signals_fatal())
        result = egress_brief(&run->engine, &run->slot, run->briefing, &to_sidecar, err);
    if (result == 0 && !signals_fatal())
        result = companions_start(run, err);
    if (result == 0)
        result = record_await(run, err);
    if (result == 0)
        result = remote_prove_closed(run, &errand, err) < 0 ? -1 : lasting_begin(run, &errand, err);
    if (result == 0 && !signals_fatal())
        result = bridge_relay(&link, run->gate, errand, reaper_overseer(run), &run->outcome, err);
    /* The container can be asked about its mounts only until the link closes. */
    if (result == 0 && run->outcome.finished)
        result = watch_run(run, true, err);
    lasting_end(run, result, err);
    companions_end(run);
    link_close(&link);
    stream_close(&to_sidecar);
    return result;
}

/* All that follows the relay in a run's own container, up to host_post. Returns `result`. */
int run_clear_up(struct run *run, int result, const struct err *err)
{
    const struct outcome *outcome = &run->outcome;
    bool is_reachable = result == 0 || err->kind != ERR_ENGINE_LOST, is_over = outcome->finished;

    gate_close(run->gate);
    /* Unless dbox-inside has said that nothing is alive, dbox waits until the engine says so. */
    if (outcome->started && !is_over && is_reachable) {
        struct engine hurried = engine_hurried(&run->engine);
        is_over = container_remove(&hurried, run->slot.container, &(struct err){0}) >= 0;
    }
    if (outcome->started)
        audit_report(&run->view.audit, &run->spec->host, &run->slot, true);
    if (run->engine.is_remote) /* --stop waits for this, and a fetch may take long */
        record_end(run);
    if (outcome->started && is_reachable)
        remote_collect(run, &run->slot, is_over);
    if (outcome->started)
        egress_report(run->spec, &run->slot, 0);
    record_end(run);
    if (outcome->finished)
        reaper_tell(NEWS_FINISHED);
    reaper_leave(&run->slot);
    return result;
}

static int run_in_slot(struct run *run, bool is_spare, struct err *err)
{
    struct buf errand;

    if (reaper_start(run, err) < 0)
        return -1;
    int result = record_begin(run, err) < 0 ? -1 : errand_make_with_gate(run, &errand, err);
    if (result == 0 && !is_spare)
        result = run_create(run, false, err);
    if (result == 0 || err->kind != ERR_ENGINE_LOST)
        reaper_tell(NEWS_CREATED);
    return run_clear_up(run, result < 0 ? -1 : attend(run, errand, is_spare, err), err);
}

/* A spare that has died, or whose guards have lapsed while it waited, has run nothing. */
static int run_anywhere(struct run *run, struct err *err)
{
    if (standby_is_on(run) && standby_claim(run)) {
        int result = run_in_slot(run, true, err);
        if (run->outcome.started || signals_fatal())
            return result;
    }
    run->slot = slot_named(run->spec, random_hex());
    if (run_make_slot(run, err) < 0)
        return -1;
    return run_in_slot(run, false, err);
}

/* Runs host_post. Returns the exit status, or -1 if `result` is and no signal is the cause. */
int run_conclude(struct run *run, int result)
{
    if (!run->outcome.started && signals_fatal()) {
        run->outcome =
            (struct outcome){.status = EXIT_SIGNAL + signals_fatal(), .signal = signals_fatal()};
        result = 0;
    }
    if (run->workspace.name)
        workspace_leave(&run->workspace, &run->spec->host);
    if (run->owes_host_post)
        hooks_run_post(run->spec, result < 0 ? EXIT_DBOX : run->outcome.status);
    return result < 0 ? -1 : run->outcome.status;
}

int run_in_new_container(struct run *run, struct err *err)
{
    if (run_prepare(run, err) < 0 || companions_prepare(run, err) < 0 || signals_queue(err) < 0)
        return -1;
    return run_conclude(run, run_host_steps(run, err) < 0 || creation_ensure(run, err) < 0 ||
                                     run_name_and_keep(run, err) < 0
                                 ? -1
                                 : run_anywhere(run, err));
}
