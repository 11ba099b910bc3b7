/*
 * One command in a container, from the fork of its reaper to the report at its end. Every command
 * takes this path: in a new container or a spare, in a service, beside another run, after a lost
 * link, or to create a devcontainer. They differ in how they get their link.
 */
#include "run/run.h"
#include "term/term.h"

/* The engine copies each byte three times, which matters for a port or a pipe, and not for a
 * screen. */
static bool may_carry_much(const struct session *session)
{
    const struct container *container = session->container;

    return session->broker && !container->engine->is_remote &&
           container->engine->can.has_our_kernel &&
           (!container->spec->tty || broker_has_ports(session->broker));
}

/* The link to a container of the session's own. A spare has been created and started already. */
int session_start_container(struct session *session, struct err *err)
{
    struct container *container = session->container;
    struct engine *engine = container->engine;
    const struct slot *slot = &container->slot;

    if (exec_request_fill(container, session->purpose, &session->request, err) < 0)
        return -1;
    if (!session->is_spare) {
        reaper_tell(NEWS_CREATING);
        int result = container_make(container, false, err);
        if (result == 0 || err->kind != ERR_ENGINE_LOST)
            reaper_tell(NEWS_CREATED);
        if (result < 0)
            return -1;
    }
    if (link_attach(&session->link, engine, slot->container, err) < 0)
        return -1;
    if (may_carry_much(session) && link_offer_fifos(&session->link, slot->sandbox))
        session->request.fifos = slot->inside;
    if (!session->is_spare && !signals_fatal() && container_start(engine, slot->container, err) < 0)
        return -1;
    if (slot->has_sidecar && !signals_fatal() &&
        sidecar_send_config(engine, slot, container->secrets.proxy_config, &session->to_sidecar,
                            err) < 0)
        return -1;
    if (!signals_fatal() && companions_start(container, err) < 0)
        return -1;
    return remote_prove_closed(&container->remote_mounts, &session->request.guards, err);
}

/* The link of a guest: it brings a dbox-inside of its own, and the engine starts that. */
int session_exec(struct session *session, struct err *err)
{
    struct container *guest = session->container;
    const struct slot *slot = &guest->slot;

    if (stage_inside(&guest->spec->host, guest->engine, slot, err) < 0 ||
        remote_upload(guest, err) < 0)
        return -1;
    return link_exec(&session->link, guest->engine, slot->container,
                     LIST(path_join(slot->inside, "dbox-inside"), "run", slot->id), err);
}

/* Opens what the command may ask of the host. One that joins a run has no proxy of its own. */
static int open_broker(struct session *session, struct err *err)
{
    struct container *container = session->container;
    struct spec *spec = container->spec;
    struct grants grants = {.spec = spec,
                            .view = &container->view,
                            .slot = &container->slot,
                            .on_event = session->record.name ? events_answer : NULL,
                            .user = session};

    if (session->owner && !container->slot.has_sidecar && !spec_is_restricted(spec))
        grants.proxy_ports = proxies_on_loopback(container->engine, spec);
    grants.shares_loopback =
        streq(spec_text(spec, S_NETWORK), "host") && engine_shares_network(container->engine);
    if (broker_open(&session->broker, &grants, &session->request.tunnels, &session->request.setup,
                    err) == 0)
        return 0;
    if (!session->resume_point)
        return -1;
    report_warning(err); /* a port that is taken by now must not cost a run that is under way */
    return 0;
}

/* The snapshot is taken while the engine starts the container, and the command waits for both. */
static int begin(struct session *session, struct err *err)
{
    const struct container *container = session->container;

    session->record.pid = getpid(); /* a kept run has forked since it got its record */
    session->pulse = snapshot_pulse_path(container);
    if (session->record.name &&
        (run_record_write(container->slot.dir, &session->record, err) < 0 ||
         (!session->resume_point &&
          snapshot_begin(container, session->record.name, &session->recorder, err) < 0)))
        return -1;
    if ((!session->converse && open_broker(session, err) < 0) ||
        session->open_link(session, err) < 0 || snapshot_await(&session->recorder, err) < 0)
        return -1;
    if (!session->remote_dir || session->resume_point)
        return 0;
    session->request.kept = session->is_background && !container->spec->tty ? "input" : "";
    return file_replace(kept_slot_note(session->remote_dir), container->slot.dir, err);
}

static void on_start(void *user, unsigned flags)
{
    const struct session *session = user;

    reaper_tell(NEWS_STARTED);
    if (session->resume_point && (flags & STARTED_GAP))
        warn("earlier output is gone: a kept run keeps its last 256 MB, if the disk has room");
    if (session->resume_point && !(flags & STARTED_OVER))
        keeper_note_start();
}

static void on_prepared(void *user)
{
    struct session *session = user;

    if (!session->resume_point)
        clock_gettime(CLOCK_REALTIME, &session->prepared);
    if (session->container->workspace.name)
        workspace_note_prepared(&session->container->workspace);
    if (!session->resume_point)
        keeper_note_start();
}

static int on_tick(void *user, struct err *err)
{
    const struct session *session = user;
    struct container *container = session->container;

    recording_pulse(session->pulse);
    if (container->slot.is_guest) /* the service has a watcher */
        return 0;
    if (watch_container(container, false, err) < 0)
        return -1;
    copies_refresh(&container->view.audit, &container->slot);
    return 0;
}

static void on_stop(bool is_stopped)
{
    reaper_tell(is_stopped ? NEWS_STOPPING : NEWS_CONTINUED);
}

static int relay(struct session *session, struct err *err)
{
    struct callbacks callbacks = {
        .on_start = on_start,
        .on_prepared = on_prepared,
        .on_stop = on_stop,
        .check = on_tick,
        .on_cue = events_take_cue,
        .user = session,
        .stop_note = session->remote_dir ? kept_stop_note(session->remote_dir) : NULL};

    return bridge_relay(&session->link, session->broker, &session->request, callbacks,
                        &session->outcome, err);
}

/* Call before the link closes: after that the container cannot be asked about its mounts. */
static int check_guards(const struct session *session, int result, struct err *err)
{
    struct container *container = session->container;

    if (!container->slot.is_guest)
        return result == 0 && session->outcome.finished ? watch_container(container, true, err)
                                                        : result;
    if (session->owner && session->outcome.started &&
        watcher_check_now(container->engine, &container->spec->host, session->owner, err) < 0)
        return -1;
    return result;
}

/* Whether a kept run on another machine has ended, or only its link has. */
static bool is_over(const struct session *session, bool is_reachable)
{
    struct engine hurried = engine_hurried(session->container->engine);
    const char *name = session->container->slot.container;
    const struct outcome *outcome = &session->outcome;
    cJSON *info;

    if (outcome->finished || !(outcome->started || session->resume_point))
        return true;
    if (!is_reachable)
        return false;
    if (outcome->started)
        return container_remove(&hurried, name, &(struct err){0}) >= 0;
    /* A link that could not be had, as on a full disk there, says nothing about the run. */
    return container_inspect(&hurried, name, &info, &(struct err){0}) >= 0 &&
           !cJSON_IsTrue(json_at(info, "State/Running"));
}

/* Leaves the slot and the container as they are, for reconnect.c to take up again. */
static _Noreturn void leave_running(const struct session *session)
{
    const uint64_t *shown = session->outcome.shown;

    if (session->outcome.started)
        file_replace(path_join(session->remote_dir, "shown"),
                     fmt("%ju %ju", (uintmax_t)shown[STREAM_OUT], (uintmax_t)shown[STREAM_ERR]),
                     &(struct err){0});
    exit(EXIT_DBOX);
}

/* Tells the user what the command has left, and fetches its work from another machine. */
static void report(struct session *session, bool is_reachable, off_t log_size)
{
    struct container *container = session->container;
    struct engine hurried = engine_hurried(container->engine);
    bool is_guest = container->slot.is_guest, is_gone = !is_guest && session->outcome.finished;

    /* Unless dbox-inside has said that nothing is alive, dbox waits until the engine says so. */
    if (!is_guest && !is_gone && is_reachable)
        is_gone = container_remove(&hurried, container->slot.container, &(struct err){0}) >= 0;
    audit_report(&container->view.audit, &container->spec->host, session->owner, !is_guest);
    if (container->engine->is_remote) /* --stop waits for the record, and a fetch may take long */
        unlink(run_record_path(container->slot.dir));
    if (is_reachable)
        remote_collect(container, session->owner, is_gone);
    refusals_report(container->spec, session->owner, log_size, session->outcome.blocked);
}

static void end(struct session *session, bool is_reachable, off_t log_size)
{
    if (session->remote_dir) {
        if (!is_over(session, is_reachable))
            leave_running(session);
        unlink(kept_slot_note(session->remote_dir));
    }
    session->outcome.started |= session->resume_point != NULL;
    companions_end(session->container);
    link_close(&session->link);
    stream_close(&session->to_sidecar);
    broker_close(session->broker);
    events_close(session);
    if (session->outcome.started && session->owner)
        report(session, is_reachable, log_size);
    snapshot_await(&session->recorder, &(struct err){0});
    snapshot_end(session->container);
    unlink(run_record_path(session->container->slot.dir));
    if (session->outcome.finished)
        reaper_tell(NEWS_FINISHED);
    reaper_leave(&session->container->slot);
}

/* The caller has created the slot. It is released from here on, however dbox ends. */
int session_run(struct session *session, struct err *err)
{
    struct container *container = session->container;
    off_t log_size =
        container->slot.is_guest && session->owner ? sidecar_log_size(session->owner) : 0;

    session->request = (struct exec_request){0};
    session->broker = NULL;
    session->link = (struct link){.from = -1, .to = -1, .service_fifo = -1};
    session->to_sidecar = (struct stream){0};
    if (reaper_start(container, !session->converse && standby_is_on(container), err) < 0)
        return -1;
    int result = begin(session, err);
    if (result == 0 && !signals_fatal())
        result = (session->converse ? session->converse : relay)(session, err);
    result = check_guards(session, result, err);
    end(session, result == 0 || err->kind != ERR_ENGINE_LOST, log_size);
    return result;
}

/*
 * Runs host_post, and dies of the signal that ended the tool, if one did. Otherwise returns the
 * tool's status, or -1 if `result` is.
 */
int session_conclude(struct session *session, int result)
{
    struct container *container = session->container;
    struct outcome *outcome = &session->outcome;

    if (!outcome->started && signals_fatal()) {
        *outcome =
            (struct outcome){.status = EXIT_SIGNAL + signals_fatal(), .signal = signals_fatal()};
        result = 0;
    }
    if (container->workspace.name)
        workspace_leave(&container->workspace, &container->spec->host);
    events_announce_end(session, result < 0 ? EXIT_DBOX : outcome->status);
    container_run_host_post(container, result < 0 ? EXIT_DBOX : outcome->status);
    if (result < 0)
        return -1;
    outcome_imitate(outcome);
    return outcome->status;
}
