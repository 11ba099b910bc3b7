/* What other commands can learn of a run while it lasts, and its snapshots before and after. */
#include "run/run.h"
#include "term/term.h"

enum { CTRL_BACKSLASH = 28 };

struct run record_make(const struct container *container, const char *name)
{
    const struct spec *spec = container->spec;
    bool has_key = spec_entry(spec, S_DETACH_KEY, "");

    return (struct run){.name = name,
                        .tool = tool_word(&spec->tool),
                        .tree = path_real(spec->host.tree),
                        .project = path_real(spec->host.repo),
                        .vault = vault_dir_of(&spec->host),
                        .workspace = container->workspace.name,
                        .writes = view_written_folder(&container->view),
                        .workdir = container->view.workdir,
                        .engine = container->engine->is_remote ? container->engine->name : NULL,
                        .cwd = spec->host.cwd,
                        .tty = spec->tty,
                        .detach_key =
                            has_key ? (int64_t)spec_number(spec, S_DETACH_KEY) : CTRL_BACKSLASH,
                        .started = time(NULL),
                        .pid = getpid()};
}

/* Names the run. For a kept run this forks, and returns only in the process behind the keeper. */
int record_name_and_keep(struct session *session, const struct run_options *options,
                         struct err *err)
{
    const struct container *container = session->container;
    const struct spec *spec = container->spec;
    struct keeper_setup keeper_setup = {.record = &session->record,
                                        .is_background = options->is_background};
    const char *name;

    do {
        name = fmt("%s-%.5s", tool_word(&spec->tool), random_hex());
    } while (path_exists(keeper_setup.dir = kept_dir(&spec->host, name)));
    session->record = record_make(container, name);
    session->is_background = options->is_background;
    if (!options->is_background && spec_number(spec, S_KEEP) == 0)
        return 0;
    if (container->engine->is_remote && !container->slot.is_guest)
        session->remote_dir = keeper_setup.dir;
    /* A reconnection resolves the config anew. Variables may be secrets, and the run has them. */
    FOR_EACH_TEXT (override, session->remote_dir ? options->overrides : (struct list){0})
        if (override[0] != 'e')
            list_add(&session->record.overrides, override);
    return keeper_start(&keeper_setup, err);
}

static bool can_change_files(const struct container *container)
{
    return container->workspace.name ||
           (!container->engine->is_remote && view_written_folder(&container->view));
}

static bool is_recorded(const struct container *container)
{
    return spec_number(container->spec, S_SNAPSHOT) != 0 && can_change_files(container);
}

/* The file whose time shows until when a recorded run was alive, or NULL. */
const char *snapshot_pulse_path(const struct container *container)
{
    return is_recorded(container)
               ? recording_pulse_path(&container->spec->host, &container->workspace)
               : NULL;
}

/* Nobody answers after a hang-up or a `d --stop`. Ctrl-C, though, shows that the user is there. */
static bool may_ask(void)
{
    return (!signals_fatal() || signals_fatal() == SIGINT) && !keeper_is_unattended();
}

/* Notes the reviewed files. Sets `recorder` to a fork that takes the snapshot, if there is one. */
int snapshot_begin(const struct container *container, const char *name, pid_t *recorder,
                   struct err *err)
{
    if (can_change_files(container) && !container->workspace.name &&
        gate_open(&container->view, &container->slot, name, may_ask(), err) < 0)
        return -1;
    if (!is_recorded(container) && can_change_files(container))
        recording_note_absent(&container->spec->host, &container->workspace, name);
    if (!is_recorded(container))
        return 0;
    /* Mount points are made first, or they would count as the run's changes. */
    if (!container->slot.is_guest && !container->engine->is_remote &&
        binds_make_targets(&container->view, &container->slot, err) < 0)
        return -1;
    if ((*recorder = fork()) != 0)
        return *recorder < 0 ? fail_errno(err, "cannot take a snapshot") : 0;
    signals_default();
    close_all_but(-1);
    if (recording_begin(&container->view, &container->workspace, name, &container->slot, err) == 0)
        _exit(0);
    report_error(err);
    _exit(1);
}

/* Waits for the snapshot. The tool must not start before this has returned. */
int snapshot_await(pid_t *recorder, struct err *err)
{
    pid_t pid = *recorder;

    *recorder = 0;
    if (pid <= 0 || process_await(pid) == 0 || signals_fatal())
        return 0;
    return fail(err, "the run did not start, since the project could not be recorded");
}

/* Reviews the run, and then takes its snapshot. All of the run's processes must have ended. */
void snapshot_end(const struct container *container)
{
    struct host host = container->spec->host;
    char here[PATH_MAX];

    /* The project may have been renamed meanwhile, or the current directory removed. */
    if (!path_is_dir(host.repo) && getcwd(here, sizeof(here)))
        host = host_in(host, here);
    host.cwd = host.repo;
    gate_close(review_of(&host, &container->slot), may_ask());
    if (is_recorded(container))
        recording_end(&host, &container->workspace, &container->slot);
}
