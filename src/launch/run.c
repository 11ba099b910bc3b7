/* A command in a container of its own: a waiting spare if there is one, else a new one. */
#include "launch/launch.h"
#include "script/script.h"
#include "term/term.h"

static int never_started(const struct launch *launch, int status, struct err *err)
{
    err_set(err, "the container ended with status %d before the tool could start", status);
    return with_hint(err,
                     "the image has no /bin/sh for this processor, or the engine cannot see this "
                     "machine's files: those of the project, or in %s",
                     launch->spec->host.state);
}

/* Returns the exit status. Attach and wait come before the start, so as to miss nothing. */
static int attend(struct launch *launch, struct relay *relay, bool is_spare, struct err *err)
{
    struct engine *engine = &launch->engine;
    const char *name = launch->slot.container;
    struct engine hurried = engine_hurried(engine);
    struct stream wait = {0};
    int status = -1;

    *relay = (struct relay){.engine = engine,
                            .slot = &launch->slot,
                            .route = fmt("/containers/%s", name),
                            .tty = launch->spec->tty};
    if (container_attach(engine, name, &relay->stream, err) == 0 &&
        container_wait_begin(engine, name, &wait, err) == 0) {
        if (signals_fatal())
            status = EXIT_SIGNAL + signals_fatal();
        else if ((is_spare ? stream_write(&relay->stream, "\n", 1) >= 0
                           : container_start(engine, name, err) == 0) &&
                 relay_run(relay, err) == 0)
            status = relay->status >= 0 ? relay->status : container_wait_end(&hurried, &wait, err);
    }
    relay_explain_end(relay, status);
    stream_close(&wait);
    stream_close(&relay->stream);
    return status >= 0 && !relay->started && !signals_fatal() ? never_started(launch, status, err)
                                                              : status;
}

static int run_in_slot(struct launch *launch, bool is_spare, bool *started, struct err *err)
{
    struct relay relay = {0};
    int guardian = guardian_start(launch, err), status = -1;

    if (guardian < 0)
        return -1;
    int result = is_spare ? stage_run(launch, ERRAND_TOOL, err) : launch_create(launch, false, err);
    if (result == 0 || !engine_was_lost(err))
        guardian_tell(guardian, NEWS_CREATED);
    if (result == 0)
        status = attend(launch, &relay, is_spare, err);
    *started = relay.started;

    /* Without the entrypoint's word that all has ended, only the engine's will do. */
    if (!relay.finished && status >= 0)
        container_remove(&launch->engine, launch->slot.container, &(struct err){0});
    if (relay.started) {
        audit_report(launch);
        egress_report(launch->spec, launch->slot.dir, 0);
    }
    if (relay.finished && spec_number(launch->spec, S_STANDBY) > 0)
        guardian_tell(guardian, NEWS_WANTS_SPARE);
    guardian_leave(guardian, &launch->slot);
    return status;
}

static int run(struct launch *launch, struct err *err)
{
    bool started = false;

    if (spec_number(launch->spec, S_STANDBY) > 0 && standby_claim(launch)) {
        int status = run_in_slot(launch, true, &started, err);
        if (started || status >= 0)
            return status;
    }
    launch->slot = slot_named(launch->spec, random_hex());
    if (slot_create(&launch->slot, &launch->engine, err) < 0)
        return -1;
    return run_in_slot(launch, false, &started, err);
}

int run_in_new_container(struct launch *launch, struct err *err)
{
    if (launch_prepare(launch, err) < 0 || signals_queue(err) < 0 ||
        launch_before_run(launch, err) < 0)
        return -1;
    int status = run(launch, err);
    hooks_run_post(launch->spec, status < 0 ? EXIT_DBOX : status);
    return status;
}
