/* -a, --join, --stop and --logs of a run, and finding the run that they mean. */
#include "cli/cli.h"

enum wanted { ANY_RUNNING, KEPT };

/* True if the run belongs to this DBOX_HOME. An unreadable record belongs to all. */
bool run_is_ours(const struct host *host, const struct run *run)
{
    return !run->tree || streq(run->tree, path_real(host->tree));
}

bool run_is_here(const struct host *host, const struct run *run)
{
    return host->cwd && streq(run->vault, vault_dir_of(host));
}

/* A task goes by its workspace's name, as long as that names no other run too. */
const char *run_short_name(const struct host *host, const struct run *run)
{
    FOR_EACH_RUN (other, host)
        if (streq(other->vault, run->vault) && streq(other->workspace, run->workspace) &&
            !streq(other->name, run->name))
            return run->name;
    return run->workspace ? run->workspace : run->name;
}

/* The names of runs, and of the workspaces here that have one. */
struct list run_names(const struct host *host)
{
    struct list names = {0};

    FOR_EACH_RUN (run, host) {
        if (run_is_ours(host, run))
            list_add(&names, run->name);
        if (run_is_ours(host, run) && run_is_here(host, run) && run->workspace)
            list_add(&names, run->workspace);
    }
    list_sort_unique(&names);
    return names;
}

/* Finds a run by its name or its workspace's. With no word, the project must have only one. */
static const struct run *look_up_run(const struct host *host, const char *word, enum wanted wanted,
                                     struct err *err)
{
    const struct run *found = NULL;
    struct list names = {0};

    FOR_EACH_RUN (run, host) {
        bool fits = (wanted == KEPT ? run->kept : run->slot) || run->state == RUN_AWAY;

        if (!run_is_ours(host, run))
            continue;
        if (streq(run->name, word))
            return run;
        if (fits && run_is_here(host, run) && (!word || streq(run->workspace, word))) {
            found = run;
            list_add(&names, run->name);
        }
    }
    if (names.len == 1)
        return found;
    if (names.len > 1)
        err_set(err, "there are several runs; name one of: %s", list_join(names, ", "));
    else
        err_set(err, "there is no %s run %s", wanted == KEPT ? "kept" : "running",
                word ? fmt("'%s'", word) : "in this project");
    err->hint = "`d --ps` lists them";
    return NULL;
}

static int reconnect(const struct host *host, const struct run *run, struct err *err)
{
    if (run_reconnect(host, run, err) < 0)
        return -1;
    if (!path_exists(kept_slot_note(run->kept)) || file_is_locked(run_record_path(run->kept)))
        return 0;
    err_set(err, "cannot reach %s on %s; try again", run->name, run->engine);
    err->hint = "if that goes on, the disk there may be full, or the container paused";
    return with_kind(err, ERR_ENGINE_LOST);
}

/* Looks up a run, and reconnects first if it is running unattended on another machine. */
static const struct run *find_run(const struct command *command, enum wanted wanted,
                                  struct err *err)
{
    const struct host *host = &command->host;
    const struct run *run = look_up_run(host, command->word, wanted, err);

    if (!run || run->state != RUN_AWAY)
        return run;
    return reconnect(host, run, err) < 0 ? NULL : look_up_run(host, run->name, wanted, err);
}

/*
 * Reconnects to a workspace's remote runs, to learn whether they have ended. With `may_abandon`,
 * one that cannot be reached is marked as lost.
 */
int runs_reconnect_in(const struct host *host, const char *workspace, bool may_abandon,
                      struct err *err)
{
    FOR_EACH_RUN (run, host) {
        if (run->state != RUN_AWAY || !run_is_here(host, run) ||
            !streq(run->workspace, workspace) || reconnect(host, run, err) == 0)
            continue;
        if (!may_abandon)
            return -1;
        unlink(kept_slot_note(run->kept));
    }
    return 0;
}

int verb_attach(struct command *command, struct err *err)
{
    const struct run *run = find_run(command, KEPT, err);

    if (!run)
        return -1;
    if (run->kept)
        return kept_attach(run->kept, err);
    err_set(err, "%s is not a kept run, and belongs to its terminal", run->name);
    return with_hint(err, "for a shell beside it: d --join %s", run->name);
}

int run_print_log(const struct command *command, struct err *err)
{
    const struct run *run = find_run(command, KEPT, err);

    if (!run)
        return -1;
    if (!run->kept)
        return fail(err, "%s is not a kept run, so only its terminal has its output", run->name);
    return kept_print(run, command->modifiers & M_FOLLOW, err);
}

static bool can_join_with(const struct entry *entry)
{
    enum setting_id id = entry->setting;

    return id == S_ENV || id == S_SSH_AGENT ||
           (id != S_WITH && (settings[id].flags & COMMAND_ONLY));
}

int verb_join(struct command *command, struct err *err)
{
    const struct run *run = find_run(command, ANY_RUNNING, err);
    struct spec *spec;

    if (!run || load_overrides(command, &spec, err) < 0)
        return -1;
    FOR_EACH_ENTRY (entry, spec) {
        if (entry->layer != L_COMMAND_LINE || can_join_with(entry))
            continue;
        err_set(err, "%s cannot be changed in a container that is running",
                settings[entry->setting].name);
        return entry->setting == S_ALLOW_HOSTS ? with_hint(err, "use: d --allow-host HOST") : -1;
    }
    return run_join(spec, run, err);
}

int verb_stop(struct command *command, struct err *err)
{
    const struct run *run = find_run(command, ANY_RUNNING, err);
    struct spec *spec;

    if (!run || load_overrides(command, &spec, err) < 0 || run_stop(spec, run, err) < 0)
        return -1;
    note("stopped %s", run->name);
    return 0;
}
