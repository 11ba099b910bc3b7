/*
 * The host's side of a run's turns. Each event is handled in a fork, one at a time: it updates the
 * run's activity, cuts the history, and sets off `host_events`. Events come from the container, so
 * they decide only whose a change is said to be, never whether it is recorded.
 */
#include "run/run.h"

enum { PROMPT_LIMIT = 200, HOOKS_AT_ONCE = 8 };

/* The first line that is not blank, cut to a length that a table can show. */
static const char *first_line(const char *text)
{
    char *line = text_before(text + strspn(text, " \t\r\n"), "\r\n");
    size_t len = MIN(strlen(line), (size_t)PROMPT_LIMIT);

    while (len > 0 && ((unsigned char)line[len] & 0xc0) == 0x80)
        len--;
    line[len] = '\0';
    return text_is_utf8(line) ? text_trim(line) : "";
}

static const char *failures_path(const struct session *session)
{
    return path_join(session->container->slot.dir, "event-failure");
}

static struct host_event describe(const struct session *session, const char *kind, const char *text)
{
    return (struct host_event){.kind = kind,
                               .run = session->record.name,
                               .workspace = session->record.workspace,
                               .text = text,
                               .is_kept = keeper_is_present(),
                               .status = -1};
}

/* Returns false if so many hooks are at work that the tool must be flooding them. */
static bool take_a_place(const struct slot *slot)
{
    for (int place = 0; place < HOOKS_AT_ONCE; place++) {
        int fd = open(fmt("%s/hook.%d", slot->dir, place), O_RDONLY | O_CREAT | O_CLOEXEC, 0600);

        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            return true;
        close(fd);
    }
    return false;
}

/* The hooks may take minutes, and the terminal is the tool's, so they run apart and unseen. */
static void set_off_hooks(const struct session *session, const char *kind, const char *text)
{
    struct spec *spec = session->container->spec;
    struct host_event event = describe(session, kind, text);
    struct err err;

    if (spec_keys(spec, S_HOST_EVENTS).len == 0 || fork() != 0)
        return;
    process_detach();
    close_all_but(-1);
    signals_default();
    if (take_a_place(&session->container->slot) && hooks_run_event(spec, &event, &err) < 0)
        file_write(failures_path(session), fmt("%s: %s", origin_text(err.origin), err.message),
                   0600, &err);
    _exit(0);
}

/* Ends the history's entry. A failure is noted there, and the next entry covers this one too. */
static void cut(const struct session *session, struct activity *activity, int64_t given_up_ms)
{
    const struct container *container = session->container;
    const struct host *host = &container->spec->host;
    struct turn turn = {.number = activity->is_in_turn ? activity->turns : 0,
                        .prompt = activity->prompt,
                        .command_began = session->prepared,
                        .given_up_ms = given_up_ms};
    struct err err;

    if (!session->pulse)
        return;
    if (container->workspace.volume) {
        engine_disown_connection();
        container->engine->interrupted = NULL;
        recording_await(host, &container->workspace);
    }
    if (sync_fetch(container->engine, host, &container->workspace, &err) < 0 ||
        recording_turn(host, &container->workspace, &container->slot, &turn, &err) < 0)
        recording_note_missed(host, &container->workspace);
    else if (!activity->is_in_turn)
        activity->files_changed = turn.files_changed;
}

/* The turn is announced before its snapshot, so that no --undo can begin between the two. */
static void begin_turn(const struct session *session, struct activity *activity,
                       const struct caller *caller, int64_t given_up_ms)
{
    const char *slot_dir = session->container->slot.dir, *path = activity_notice_path(slot_dir);

    activity->is_in_turn = true;
    activity->is_waiting = false;
    activity->turns++;
    activity->prompt = first_line(caller->args.at[1]);
    activity_write(slot_dir, *activity);
    cut(session, activity, given_up_ms);
    if (clock_ms() >= given_up_ms) /* nobody listens, so the notice waits for the next prompt */
        return;

    const char *notice = file_peek(path);
    if (notice)
        caller->write(STDOUT_FILENO, fmt("%s\n", notice), strlen(notice) + 1);
    unlink(path);
}

static void end_turn(const struct session *session, struct activity *activity, int64_t given_up_ms)
{
    activity->is_in_turn = false;
    activity->is_waiting = true;
    cut(session, activity, given_up_ms);
    activity_write(session->container->slot.dir, *activity);
}

/* Takes the run's activity for one event. The lock lasts until this process ends. */
static struct activity take_activity(const struct slot *slot)
{
    file_lock(slot->sandbox, true);
    return activity_read(slot->dir);
}

/* Answers a call of dbox-event, in the fork that the broker has made for it. */
void events_answer(void *user, const struct caller *caller)
{
    const struct session *session = user;
    const struct slot *slot = &session->container->slot;
    const char *kind = caller->args.len >= 2 ? caller->args.at[0] : "";
    bool is_late = caller->args.len > 2; /* it was repeated after a lost link */
    int64_t given_up_ms = clock_ms() + (is_late ? 0 : EVENT_SECONDS * 1000);
    struct activity activity = take_activity(slot);
    bool is_between_turns = activity_is_between_turns(activity);

    process_detach();
    activity.is_known = true;
    activity.serial++;
    if (streq(kind, "prompt")) {
        begin_turn(session, &activity, caller, given_up_ms);
    } else if (streq(kind, "done") && !is_between_turns) {
        end_turn(session, &activity, 0);
    } else if (streq(kind, "done") && is_late) { /* and its prompt never came */
        end_turn(session, &activity, given_up_ms);
    } else if (streq(kind, "waiting") && !activity.is_waiting) {
        activity.is_waiting = activity.is_in_turn = true;
        activity_write(slot->dir, activity);
    } else {
        return;
    }
    set_off_hooks(session, kind, activity.prompt);
}

/*
 * Agents send no event when the user interrupts a turn or answers a question, so the terminal has
 * to tell. An interruption counts only if no event has come since its key.
 */
void events_take_cue(void *user, enum cue cue)
{
    struct session *session = user;
    const struct slot *slot = &session->container->slot;
    uint64_t mark = arena_mark();
    struct activity activity = activity_read(slot->dir);
    int64_t serial = activity.serial;

    arena_release(mark);
    if (cue == CUE_INTERRUPT_KEY)
        session->interrupted_serial = serial;
    if (!activity.is_in_turn || !(cue == CUE_STOPPED ? serial == session->interrupted_serial
                                                     : cue == CUE_WENT_ON && activity.is_waiting))
        return;
    if (session->cue_taker > 0 && waitpid(session->cue_taker, NULL, WNOHANG) == 0)
        return;
    if ((session->cue_taker = fork()) != 0)
        return;
    process_detach();
    close_all_but(-1);
    signals_default();
    activity = take_activity(slot);
    activity.is_waiting = false;
    if (activity.serial++ != serial)
        _exit(0);
    if (cue == CUE_STOPPED)
        end_turn(session, &activity, 0);
    else
        activity_write(slot->dir, activity);
    _exit(0);
}

/* Call once the link has closed, and before the slot goes. */
void events_close(struct session *session)
{
    const char *failure = file_peek(failures_path(session));

    if (session->cue_taker > 0)
        process_await(session->cue_taker);
    session->cue_taker = 0;
    if (failure)
        warn("%s", failure);
}

/* The last event is the host's own. Like host_post, it has the terminal, and dbox waits for it. */
void events_announce_end(const struct session *session, int status)
{
    struct host_event event = describe(session, "ended", NULL);
    struct err err;

    event.status = status;
    if (session->record.name && session->outcome.started &&
        hooks_run_event(session->container->spec, &event, &err) < 0)
        report_warning(&err);
}
