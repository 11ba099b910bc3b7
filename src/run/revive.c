/* Takes up a kept run that has gone on without this machine, with a new keeper and a new link. */
#include "run/run.h"
#include "script/script.h"
#include "term/term.h"

#include <stdlib.h>
#include <unistd.h>

enum { SLOT_MS = 15000, PAUSE_MS = 50 };

/* The host's part of the run, such as its ports and hooks, is as the config has it now. */
static int load(struct run *run, const struct host *host, const cJSON *record, struct err *err)
{
    struct host there = host_in(*host, path_existing(json_text(record, "cwd")));
    struct invocation invocation = {.tty = cJSON_IsTrue(json_at(record, "tty")),
                                    .overrides = run->overrides};
    struct tool tool;

    if (catalog_find(&there, json_text(record, "tool"), &tool, err) < 0)
        return -1;
    run->spec = resolve(&there, &tool, &invocation);
    for (const struct problem *problem = run->spec->problems; problem; problem = problem->next) {
        if (!problem->is_warning) {
            *err = problem->err;
            return -1;
        }
    }
    if (run_connect(run, json_text(record, "engine"), err) < 0)
        return -1;
    if (!*json_text(record, "workspace"))
        return view_plan(&run->view, run->spec, err);
    if (!workspace_find(&there, json_text(record, "workspace")).engine)
        return fail(err, "the workspace of %s is no longer in %s", run->name, there.repo);
    if (workspace_enter(&run->workspace, run->spec, json_text(record, "workspace"), &run->engine,
                        err) < 0)
        return -1;
    return view_plan_workspace(&run->view, run->spec, run->workspace.files, run->workspace.borrowed,
                               err);
}

/* Returns 1 with the slot locked, 0 if another dbox has been quicker, or -1. */
static int take_slot(struct run *run, struct err *err)
{
    for (int64_t since_ms = clock_ms(); clock_ms() - since_ms < SLOT_MS; sleep_ms(PAUSE_MS)) {
        const char *dir = file_peek(kept_slot_note(run->lasting));

        if (!dir || file_is_locked(path_join(run->lasting, "run.json")))
            return 0;
        if (slot_open(&run->slot, dir, err) < 0)
            return -1;
        if ((run->slot.lock = file_lock(dir, false)) >= 0)
            return 1;
    }
    return fail(err, "another process still has the link to %s", run->name);
}

/* If dbox was killed, nothing says how far the output has come. Pipes then get all of it anew. */
static const char *resume_point(const struct run *run)
{
    const char *path = path_join(run->lasting, "shown"), *shown = file_peek(path);

    unlink(path);
    if (shown || run->spec->tty)
        return shown ? shown : "";
    kept_clear_log(run->lasting);
    return "all";
}

static int attend(struct run *run, const char *point, struct err *err)
{
    struct grants grants = grants_of(run);
    struct list dial = LIST(SANDBOX "/dbox-inside", "dial", request_dial_name(&run->slot));
    struct buf errand = {0};
    struct link link;

    errand_add(&errand, ITEM_WORKDIR, "/");
    errand_add(&errand, ITEM_RESUME, point);
    if (gate_open(&run->gate, &grants, &errand, err) < 0)
        report_warning(err); /* a port that is taken by now must not cost the run */
    if (link_exec(&link, &run->engine, run->slot.container, dial, err) == 0) {
        int result =
            bridge_relay(&link, run->gate, errand, reaper_overseer(run), &run->outcome, err);

        link_close(&link);
        return result;
    }
    if (err->http_status != 404 && err->http_status != 409)
        return with_kind(err, ERR_ENGINE_LOST);
    return fail(err, "the run's container on %s has ended, as when that machine restarts",
                run->engine.name);
}

static _Noreturn void work(struct run *run, const char *point)
{
    struct err err;

    if (reaper_start(run, &err) < 0 || record_begin(run, &err) < 0) {
        report_error(&err);
        exit(EXIT_DBOX);
    }
    reaper_tell(NEWS_CREATED);
    int result = attend(run, point, &err);
    lasting_end(run, result, &err);
    run->outcome.started = run->owes_host_post = true;
    int status = run_conclude(run, run_clear_up(run, result, &err));
    if (status < 0)
        report_error(&err);
    exit(status < 0 ? EXIT_DBOX : status);
}

/* Returns once the run has its link again or, if it has ended meanwhile, its status is here. */
int run_revive(const struct host *host, const cJSON *record, struct err *err)
{
    struct run run = {.name = json_text(record, "name"),
                      .lasting = json_text(record, "kept"),
                      .overrides = json_texts(json_at(record, "overrides")),
                      .started = json_number(record, "started"),
                      .is_revived = true};
    int result = load(&run, host, record, err) < 0 ? -1 : take_slot(&run, err);

    if (result <= 0) {
        if (run.workspace.name)
            close(run.workspace.lock);
        return result;
    }
    const char *point = resume_point(&run);
    result = keeping_begin(&(struct keeping){run.lasting, record_of(&run), run.spec->tty,
                                             .is_background = true, .is_revival = true},
                           err);
    if (result == 0)
        work(&run, point);
    engine_disown_connection();
    return result < 0 ? -1 : 0;
}
