/* --join and --stop: acting on a run that another `d` looks after. */
#include "run/run.h"
#include "term/term.h"

#include <signal.h>
#include <unistd.h>

enum { STOP_POLL_MS = 20, KILL_MS = 20000 };

/* It brings no guards or hooks of its own: the container has them, and the variables are the run's.
 */
static struct buf errand_of(const struct run *run, const cJSON *record, const struct slot *joined)
{
    struct buf errand = {0};

    errand_add(&errand, ITEM_WORKDIR, json_text(record, "workdir"));
    errand_add(&errand, ITEM_TAKE_VARIABLES, gate_socket_path(joined, "env"));
    errand_add(&errand, ITEM_UMASK, fmt("%o", (unsigned)file_umask()));
    if (env_value("TERM"))
        errand_add(&errand, ITEM_SET, fmt("TERM=%s", env_value("TERM")));
    FOR_EACH_VALUE (entry, run->spec, S_ENV)
        errand_add(&errand, ITEM_SET,
                   fmt("%s=%s", entry->key,
                       entry->value->kind == V_PLAIN ? entry->value->text
                                                     : list_lookup(run->secrets, entry->key)));
    if (run->spec->args.len == 0)
        errand_add(&errand, ITEM_SHELL, "");
    FOR_EACH_TEXT (word, run->spec->args)
        errand_add(&errand, ITEM_ARGUMENT, word);
    return errand;
}

static int attend(struct run *run, const cJSON *record, const struct slot *joined, struct err *err)
{
    struct grants grants = {.spec = run->spec, .view = &run->view, .slot = &run->slot};
    struct buf errand = errand_of(run, record, joined);
    struct link link;

    if (gate_open(&run->gate, &grants, &errand, err) < 0 || stage_inside(run, err) < 0 ||
        remote_stock(run, err) < 0 ||
        link_exec(&link, &run->engine, run->slot.container,
                  LIST(path_join(run->slot.inside, "dbox-inside"), "run", run->slot.id), err) < 0)
        return -1;
    int result = bridge_relay(&link, run->gate, errand, reaper_overseer(run), &run->outcome, err);
    link_close(&link);
    return result;
}

/* The usual engine may have certificates of its own, as a context does, so it is not named. */
static const char *slot_engine_choice(const struct slot *slot)
{
    struct endpoint usual;

    if (slot->volume || !starts_with(slot->engine, "tcp://") ||
        endpoint_find(&usual, NULL, &(struct err){0}) < 0)
        return slot->engine;
    return streq(usual.name, slot->engine) ? NULL : slot->engine;
}

static int open_slot(struct run *run, const cJSON *record, struct slot *slot, struct err *err)
{
    if (!*json_text(record, "slot"))
        return fail(err, "%s is not running", json_text(record, "name"));
    return slot_open(slot, json_text(record, "slot"), err) < 0
               ? -1
               : run_connect(run, slot_engine_choice(slot), err);
}

/* allow_hosts widens the run for as long as that lasts. Its keys were fixed at its start. */
static int apply_network(struct run *run, const struct slot *joined, struct err *err)
{
    const struct spec *spec = run->spec;
    struct list hosts = spec_keys(spec, S_ALLOW_HOSTS);

    if (spec_key_hosts(spec).len > 0)
        return fail(err, "a secret with hosts cannot be added to a run that has started");
    if (hosts.len > 0 && joined->in_service)
        return fail(err,
                    "that run has its service's network; add to allow_hosts there, and use `d -r`");
    if (hosts.len > 0 && egress_widen(joined, hosts, err) < 0)
        return -1;
    return hosts.len > 0 && joined->volume
               ? depot_send(&run->engine, &spec->host, joined,
                            path_join(egress_config_dir(joined), "hosts"), err)
               : 0;
}

/* run->spec holds only what the command line sets. Returns the command's status, or -1. */
int run_join(struct run *run, const cJSON *record, struct err *err)
{
    struct slot joined;

    if (open_slot(run, record, &joined, err) < 0 || apply_network(run, &joined, err) < 0 ||
        secrets_fetch(run, err) < 0 || signals_queue(err) < 0)
        return -1;
    run->view = (struct view){.spec = run->spec};
    run->slot = slot_within(run->spec, &joined);
    if (run_make_slot(run, err) < 0 || reaper_start(run, err) < 0)
        return -1;
    int result = attend(run, record, &joined, err);
    gate_close(run->gate);
    reaper_leave(&run->slot);
    return run_conclude(run, result);
}

static bool has_ended(const char *lock, int within_ms)
{
    for (int64_t deadline_ms = clock_ms() + within_ms; file_is_locked(lock); sleep_ms(STOP_POLL_MS))
        if (clock_ms() > deadline_ms)
            return false;
    return true;
}

static int kill_run(struct run *run, const cJSON *record, const char *lock, struct err *err)
{
    struct slot slot;

    warn("%s has not ended in %d s, and is killed", json_text(record, "name"), STOP_SECONDS);
    if (open_slot(run, record, &slot, err) == 0 && !slot.in_service &&
        container_remove(&run->engine, slot.container, err) >= 0 && has_ended(lock, KILL_MS))
        return 0;
    if (file_is_locked(path_join(json_text(record, "slot"), "run.json")))
        kill((pid_t)json_number(record, "pid"), SIGKILL);
    return has_ended(lock, KILL_MS) ? 0 : fail(err, "%s does not end", json_text(record, "name"));
}

/* Its own `d` is asked, since that owes the host's hooks. After that the container is killed. */
int run_stop(struct run *run, const cJSON *record, struct err *err)
{
    const char *kept = json_text(record, "kept"), *name = json_text(record, "name");
    bool is_remote = *json_text(record, "engine"); /* the fetching of its work has no time limit */
    const char *lock =
        path_join(*kept && !is_remote ? kept : json_text(record, "slot"), "run.json");
    pid_t pid = (pid_t)json_number(record, "pid");

    if (!*json_text(record, "slot") || pid <= 1)
        return fail(err, "%s is not running", name);
    if (*kept && is_remote && file_write(lasting_stop_note(kept), "", 0600, err) < 0)
        return -1;
    if (kill(pid, SIGTERM) == 0 && kill(pid, SIGCONT) == 0 &&
        !has_ended(lock, STOP_SECONDS * 1000) && kill_run(run, record, lock, err) < 0)
        return -1;
    if (!*kept || !is_remote)
        return 0;
    close(file_lock(path_join(kept, "run.json"), true));
    return path_exists(kept_slot_note(kept))
               ? fail(err, "the link to %s was lost before it had ended", name)
               : 0;
}
