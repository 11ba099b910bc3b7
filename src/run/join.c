/* --join and --stop: acting on a run that another `d` looks after. */
#include "run/run.h"

enum { STOP_POLL_MS = 20, KILL_MS = 20000 };

/* A joining command has no guards or hooks of its own, and starts from the run's variables. */
static int open_link(struct session *session, struct err *err)
{
    const struct container *guest = session->container;
    struct exec_request *request = &session->request;
    struct exec_steps *variables = &request->setup.variables;

    request->workdir = guest->view.workdir;
    request->argv = guest->spec->args;
    request->is_shell = request->argv.len == 0;
    request->take_variables = broker_socket_path(session->host_of, "env");
    request->setup.umask = fmt("%o", (unsigned)file_umask());
    if (env_value("TERM"))
        exec_step_add(variables, STEP_SET, fmt("TERM=%s", env_value("TERM")));
    FOR_EACH_VALUE (entry, guest->spec, S_ENV)
        exec_step_add(variables, STEP_SET, secrets_assignment(&guest->secrets, entry));
    return session_exec(session, err);
}

/* Reads the slot in `dir`, and connects to its engine. */
int slot_connect(const struct spec *spec, const char *dir, struct slot *slot, struct engine *engine,
                 struct err *err)
{
    return slot_open(slot, dir, err) < 0 ? -1
                                         : engine_open(engine, spec, slot_engine_choice(slot), err);
}

static int open_slot(const struct spec *spec, const struct run *run, struct slot *slot,
                     struct engine *engine, struct err *err)
{
    return run->slot ? slot_connect(spec, run->slot, slot, engine, err)
                     : fail(err, "%s is not running", run->name);
}

/* `spec` holds only what the command line sets. Returns the command's status, or -1. */
int run_join(struct spec *spec, const struct run *run, struct err *err)
{
    struct engine engine;
    struct slot joined;
    struct container guest = {
        .engine = &engine, .spec = spec, .view = {.spec = spec, .workdir = run->workdir}};
    struct session session = {.container = &guest, .open_link = open_link, .host_of = &joined};

    if (spec_key_hosts(spec).len > 0)
        return fail(err, "a secret with hosts cannot be added to a run that has started");
    if (open_slot(spec, run, &joined, &engine, err) < 0 ||
        secrets_fetch(&guest.view, &guest.workspace, &guest.secrets, err) < 0 ||
        signals_queue(err) < 0)
        return -1;
    guest.slot = slot_within(spec, &joined);
    if (container_make_slot(&guest, NULL, err) < 0)
        return -1;
    return session_conclude(&session, session_run(&session, err));
}

static bool has_ended(const char *lock, int within_ms)
{
    for (int64_t deadline_ms = clock_ms() + within_ms; file_is_locked(lock); sleep_ms(STOP_POLL_MS))
        if (clock_ms() > deadline_ms)
            return false;
    return true;
}

static int kill_run(const struct spec *spec, const struct run *run, const char *lock,
                    struct err *err)
{
    struct engine engine;
    struct slot slot;

    warn("%s has not ended in %d s, and is killed", run->name, STOP_SECONDS);
    if (open_slot(spec, run, &slot, &engine, err) == 0 && !slot.is_guest &&
        container_remove(&engine, slot.container, err) >= 0 && has_ended(lock, KILL_MS))
        return 0;
    if (file_is_locked(run_record_path(run->slot)))
        kill((pid_t)run->pid, SIGKILL);
    return has_ended(lock, KILL_MS) ? 0 : fail(err, "%s does not end", run->name);
}

/* Its own `d` is asked, since that owes the host's hooks. After that the container is killed. */
int run_stop(const struct spec *spec, const struct run *run, struct err *err)
{
    bool is_kept_remotely = run->kept && run->engine;
    pid_t pid = (pid_t)run->pid;

    if (!run->slot || pid <= 1)
        return fail(err, "%s is not running", run->name);
    /* The fetching of its work from another machine has no time limit. */
    const char *lock = run_record_path(run->kept && !run->engine ? run->kept : run->slot);
    if (is_kept_remotely && file_write(kept_stop_note(run->kept), "", 0600, err) < 0)
        return -1;
    if (kill(pid, SIGTERM) == 0 && kill(pid, SIGCONT) == 0 &&
        !has_ended(lock, STOP_SECONDS * 1000) && kill_run(spec, run, lock, err) < 0)
        return -1;
    if (!is_kept_remotely)
        return 0;
    close(file_lock(run_record_path(run->kept), true));
    return path_exists(kept_slot_note(run->kept))
               ? fail(err, "the link to %s was lost before it had ended", run->name)
               : 0;
}
