/* Takes up a kept run that has gone on without this machine, with a new keeper and a new link. */
#include "run/run.h"
#include "script/script.h"
#include "term/term.h"

#include <stdlib.h>
#include <unistd.h>

enum { SLOT_MS = 15000, PAUSE_MS = 50 };

/* The host's part of the run, such as its ports and hooks, is as the config has it now. */
static struct spec *resolve_anew(const struct run *run, const struct host *host, const char *word,
                                 bool tty, struct err *err)
{
    struct tool tool;

    if (catalog_find(host, word, &tool, err) < 0)
        return NULL;
    struct spec *spec =
        resolve(host, &tool, &(struct invocation){.tty = tty, .overrides = run->overrides});
    for (const struct problem *problem = spec->problems; problem; problem = problem->next) {
        if (!problem->is_warning) {
            *err = problem->err;
            return NULL;
        }
    }
    return spec;
}

/* The project may have been renamed since, and then the caller has to be in it. */
static struct host host_of(const struct host *caller, const cJSON *record)
{
    struct host there = host_in(*caller, path_existing(json_text(record, "cwd")));
    const char *vault = json_text(record, "vault");

    return !streq(vault_dir_of(&there), vault) && caller->cwd && streq(vault_dir_of(caller), vault)
               ? *caller
               : there;
}

/* A config that has broken meanwhile grants nothing, but must not keep the user from the run. */
static int load(struct run *run, const struct host *caller, const cJSON *record, struct err *err)
{
    const char *word = json_text(record, "tool"), *workspace = json_text(record, "workspace");
    bool tty = cJSON_IsTrue(json_at(record, "tty"));
    struct host host = host_of(caller, record);
    struct tool bare = catalog_tool(&host, word, "default");
    struct spec *resolved = resolve_anew(run, &host, word, tty, err);

    if (!resolved) {
        err->hint = fmt("%s goes on without its ports, host commands and hooks", run->name);
        report_warning(err);
    }
    run->spec = resolved ? resolved : spec_new(&host, &bare, MODE_COMMAND);
    run->spec->tty = tty;
    run->view = (struct view){.spec = run->spec, .workdir = json_text(record, "workdir")};
    if (run_connect(run, json_text(record, "engine"), err) < 0)
        return -1;
    if (!*workspace)
        return resolved ? view_plan(&run->view, run->spec, err) : 0;
    if (!workspace_find(&host, workspace).engine) {
        err_set(err, "the workspace of %s is no longer in %s", run->name, host.repo);
        return with_hint(err, "if the project has moved, try again from there");
    }
    if (workspace_enter(&run->workspace, run->spec, workspace, &run->engine, err) < 0)
        return -1;
    return resolved ? view_plan_workspace(&run->view, run->spec, run->workspace.files,
                                          run->workspace.borrowed, err)
                    : 0;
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
        link.exec_id = NULL; /* the end of a dial is not the run's */
        int result =
            bridge_relay(&link, run->gate, errand, reaper_overseer(run), &run->outcome, err);

        link_close(&link);
        return result;
    }
    if (err->http_status != 404 && err->http_status != 409)
        return -1;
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
    engine_close_connection(); /* the fork that goes on here closes all that it has open */
    result = keeping_begin(&(struct keeping){run.lasting, record_of(&run), run.spec->tty,
                                             .is_background = true, .is_revival = true},
                           err);
    if (result == 0)
        work(&run, point);
    return result < 0 ? -1 : 0;
}
