/* What others can learn of a run while it lasts, and its snapshots before and after. */
#include "run/run.h"
#include "term/term.h"

#include <limits.h>
#include <time.h>
#include <unistd.h>

enum { CTRL_BACKSLASH = 28 };

/* Variables are left out: they may be secrets, and a run that has started has them. */
static struct list lasting_overrides(const struct run *run)
{
    struct list overrides = {0};

    FOR_EACH_TEXT (override, run->overrides)
        if (override[0] != 'e')
            list_add(&overrides, override);
    return overrides;
}

cJSON *record_of(const struct run *run)
{
    const struct spec *spec = run->spec;
    const char *written = view_written_folder(&run->view);
    cJSON *record = cJSON_CreateObject();

    json_set_text(record, "name", run->name);
    json_set_text(record, "tool", tool_word(&spec->tool));
    json_set_text(record, "tree", path_real(spec->host.tree));
    json_set_text(record, "project", path_real(spec->host.repo));
    json_set_text(record, "vault", vault_dir_of(&spec->host));
    json_set_text(record, "workspace", run->workspace.name);
    json_set_text(record, "writes", written);
    json_set_text(record, "workdir", run->view.workdir);
    cJSON_AddBoolToObject(record, "tty", spec->tty);
    cJSON_AddNumberToObject(record, "detach_key",
                            spec_entry(spec, S_DETACH_KEY, "") ? spec_number(spec, S_DETACH_KEY)
                                                               : CTRL_BACKSLASH);
    cJSON_AddNumberToObject(record, "started", run->started);
    cJSON_AddNumberToObject(record, "pid", getpid());
    json_set_text(record, "engine", run->engine.is_remote ? run->engine.name : NULL);
    if (run->lasting) {
        json_set_text(record, "cwd", spec->host.cwd);
        cJSON_AddItemToObject(record, "overrides", json_list(lasting_overrides(run)));
    }
    return record;
}

/* Gives the run its name. A kept one goes on in another process, and this one never returns. */
int run_name_and_keep(struct run *run, struct err *err)
{
    const struct spec *spec = run->spec;
    struct keeping keeping = {.tty = spec->tty, .is_background = run->is_background};

    run->started = (double)time(NULL);
    do {
        run->name = fmt("%s-%.5s", tool_word(&spec->tool), random_hex());
    } while (path_exists(keeping.dir = kept_dir(&spec->host, run->name)));
    if (!run->is_background && spec_number(spec, S_KEEP) == 0)
        return 0;
    if (run->engine.is_remote && !run->slot.in_service)
        run->lasting = keeping.dir;
    keeping.record = record_of(run);
    return keeping_begin(&keeping, err);
}

static bool is_recorded(const struct run *run)
{
    return spec_number(run->spec, S_SNAPSHOT) != 0 && !run->engine.is_remote &&
           view_written_folder(&run->view);
}

/* Call once the reaper has forked. A fork takes the snapshot, while the engine starts the
 * container. */
int record_begin(struct run *run, struct err *err)
{
    if (run_record_write(run->slot.dir, record_of(run), err) < 0)
        return -1;
    if (!is_recorded(run))
        return 0;
    /* Mount points are made first, or they would count as the run's changes. */
    if (!run->slot.in_service && binds_make_targets(&run->view, &run->slot, err) < 0)
        return -1;
    if ((run->recorder = fork()) != 0)
        return run->recorder < 0 ? fail_errno(err, "cannot take a snapshot") : 0;
    signals_default();
    close_all_but(-1);
    if (recording_begin(&run->view, run->name, &run->slot, err) == 0)
        _exit(0);
    report_error(err);
    _exit(1);
}

/* The tool must not begin before this has returned. */
int record_await(struct run *run, struct err *err)
{
    pid_t recorder = run->recorder;

    run->recorder = 0;
    if (recorder <= 0 || process_await(recorder) == 0 || signals_fatal())
        return 0;
    return fail(err, "the run did not start, since the project could not be recorded");
}

/* For dbox, or for the reaper if dbox was killed. Nothing of the run may be alive. */
void record_end(struct run *run)
{
    struct host host = run->spec->host;
    char here[PATH_MAX];

    record_await(run, &(struct err){0});
    /* The project may have been renamed meanwhile, or the current directory removed. */
    if (!path_is_dir(host.repo) && getcwd(here, sizeof(here)))
        host = host_in(host, here);
    host.cwd = host.repo;
    if (is_recorded(run))
        recording_end(&host, &run->slot);
    unlink(path_join(run->slot.dir, "run.json"));
}
