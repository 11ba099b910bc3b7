/*
 * The runs that exist. Each has a run.json in its slot, which its `d` keeps locked. A kept run also
 * has a folder of its own, which outlasts the slot until its output has been delivered.
 */
#include "state/state.h"

enum { RUN_FORMAT = 1 };

#define FIELD(name) MEMBER(struct run, name)
static const struct member members[] = {
    FIELD(name),       FIELD(tool),      FIELD(tree),      FIELD(project),
    FIELD(vault),      FIELD(workspace), FIELD(writes),    FIELD(workdir),
    FIELD(engine),     FIELD(cwd),       FIELD(overrides), FIELD(tty),
    FIELD(detach_key), FIELD(started),   FIELD(pid),       {0}};

const char *const run_state_names[] = {"running", "ended", "away", "lost", "unreadable"};

const char *kept_dir(const struct host *host, const char *name)
{
    return fmt("%s/keep/%s", host->state, name);
}

/* `dir` is a slot, or the folder of a kept run. */
const char *run_record_path(const char *dir)
{
    return path_join(dir, "run.json");
}

/* Writes run.json and locks it, which shows that the run is alive. Returns the lock, or -1. */
int run_record_write(const char *dir, const struct run *run, struct err *err)
{
    const char *path = run_record_path(dir);

    if (record_save(run, members, RUN_FORMAT, path, err) < 0)
        return -1;
    int lock = file_lock(path, true);
    return lock < 0 ? fail_errno(err, "cannot lock %s", path) : lock;
}

int run_record_read(const char *dir, struct run *run, struct err *err)
{
    *run = (struct run){.status = -1};
    return record_load(run, members, RUN_FORMAT, run_record_path(dir), err);
}

/* Adds a kept run's folder to its entry in the list, or appends one if it has no live slot. */
static void add_kept(struct run **place, const char *dir)
{
    bool is_alive = file_is_locked(run_record_path(dir));
    const char *status = file_peek(path_join(dir, "status"));
    struct run run;
    struct err err = {0};
    bool is_readable = run_record_read(dir, &run, &err) == 0 && run.name;

    if (err.kind == ERR_ABSENT)
        return;
    while (*place && !streq((*place)->name, path_name(dir)))
        place = &(*place)->next;
    if (!*place) {
        run.name = path_name(dir);
        run.state = !is_readable                       ? RUN_UNREADABLE
                    : status                           ? RUN_ENDED
                    : is_alive                         ? RUN_RUNNING
                    : path_exists(kept_slot_note(dir)) ? RUN_AWAY
                                                       : RUN_LOST;
        *place = memcpy(NEW(struct run), &run, sizeof(run));
    }
    (*place)->status = status ? (int)strtol(status, NULL, 10) : -1;
    (*place)->kept = dir;
}

/* The runs of every tree, linked by `next`. */
const struct run *runs_list(const struct host *host)
{
    const char *slots = slots_dir(host, MODE_COMMAND), *kept = path_parent(kept_dir(host, "any"));
    struct run *first = NULL, **end = &first;

    FOR_EACH_TEXT (name, dir_names(slots)) {
        const char *dir = path_join(slots, name);
        struct run *run = NEW(struct run);

        if (run_record_read(dir, run, &(struct err){0}) < 0 || !run->name ||
            !file_is_locked(run_record_path(dir)))
            continue;
        run->slot = dir;
        run->activity = activity_read(dir);
        *end = run;
        end = &run->next;
    }
    FOR_EACH_TEXT (name, dir_names(kept))
        add_kept(&first, path_join(kept, name));
    return first;
}

/* True if the run writes to that workspace of a vault or, for NULL, to the project at `root`. */
bool run_writes_to(const struct run *run, const char *vault, const char *workspace,
                   const char *root)
{
    bool is_here = streq(run->vault, vault);

    return run->state == RUN_RUNNING &&
           (workspace ? is_here && streq(run->workspace, workspace)
                      : run->writes && (is_here || paths_overlap(root, run->writes)));
}

/* The first such run. With `spares_idle`, one that is between turns does not count. */
const struct run *run_writing_to(const struct host *host, const char *vault, const char *workspace,
                                 const char *root, bool spares_idle)
{
    FOR_EACH_RUN (run, host)
        if (run_writes_to(run, vault, workspace, root) &&
            !(spares_idle && activity_is_between_turns(run->activity)))
            return run;
    return NULL;
}
