/*
 * Joins a run to the user's streams and signals, in one poll loop with fixed buffers. A slow reader
 * slows the tool down, as it would natively, and delays nothing else.
 */
#include "bridge/channel.h"

enum {
    TICK_MS = 100,
    PASTE_TICK_MS = 2,
    LINGER_MS = 10000,         /* for connections to take their last bytes, once the run is over */
    SERVICE_ANSWER_MS = 60000, /* for a service to answer on its FIFO */
    UNANSWERED_MS = 5000,      /* keys without echo, before the engine is asked if it lives */
    UNCONFIRMED_MS = 10000,    /* a signal without confirmation, before the run is ended by force */
};

struct relay {
    struct link *link;
    struct broker *broker;
    struct channel channel;
    struct console console;
    struct job job;
    int64_t begun_ms, heard_ms;
    bool is_begun;     /* the tool has started, and the terminal is set for it */
    struct err remark; /* a warning, for when the terminal has been restored */
};

/* The tool may be silent for ever, the engine not. In raw mode even Ctrl-C is only a key. */
static int check_engine(struct relay *relay, struct err *err)
{
    struct engine *engine = relay->link->engine;
    int64_t typed_ms = relay->console.typed_ms;

    if (engine && engine->is_remote) /* where dbox-inside answers each keepalive */
        return relay->job.is_leaving || clock_ms() - relay->heard_ms > SILENCE_MS
                   ? link_lost(relay->link, err)
                   : 0;
    if (!engine || (clock_ms() - relay->heard_ms < engine->timeout_ms &&
                    (!typed_ms || clock_ms() - typed_ms < UNANSWERED_MS)))
        return 0;
    uint64_t mark = arena_mark();
    if (engine_ping(engine, err) < 0)
        return -1;
    arena_release(mark);
    relay->heard_ms = clock_ms();
    relay->console.typed_ms = 0;
    return 0;
}

static int check_start(const struct relay *relay, struct err *err)
{
    const struct engine *engine = relay->link->engine;
    int64_t waited_ms = clock_ms() - (signals_fatal() ? relay->begun_ms : relay->heard_ms);

    if (engine && engine_too_slow(engine, waited_ms))
        return engine_lost(engine, "started the run, but nothing came of it", err);
    if (engine || waited_ms < (signals_fatal() ? UNCONFIRMED_MS : SERVICE_ANSWER_MS))
        return 0;
    err_set(err, "the service does not answer");
    return with_hint(err, "recreate it with `d -r TOOL`");
}

/* Waits for one round of events, and handles them. */
static int turn(struct relay *relay, struct err *err)
{
    struct channel *channel = &relay->channel;
    struct pollfd fds[CONSOLE_FDS + LINK_FDS + 1 + BROKER_FDS], *links = fds + CONSOLE_FDS,
                                                                *signals = links + LINK_FDS;

    console_feed(&relay->console, channel);
    link_write(relay->link, channel);
    console_watch(&relay->console, channel, relay->job.has_focus, fds);
    link_watch(relay->link, channel, links);
    *signals =
        (struct pollfd){.fd = channel->phase == OPENING ? -1 : signals_fd(), .events = POLLIN};
    size_t brokered = channel->phase == OPENING ? 0 : broker_watch(relay->broker, signals + 1);
    int timeout_ms = relay->broker->paste.since_ms ? PASTE_TICK_MS : TICK_MS;
    if (tty_poll(fds, COUNT(fds) - BROKER_FDS + brokered, relay->link->has_more ? 0 : timeout_ms) <
        0)
        return 0; /* a signal, which the next round reads */
    if (brokered)
        broker_move(relay->broker, signals + 1);
    if (signals->revents)
        job_forward_signals(&relay->job, channel);
    if (channel->phase != OPENING)
        job_poll(&relay->job, channel);
    if (fds[STDIN_FILENO].revents && relay->job.has_focus)
        console_read(&relay->console, channel);

    int heard = link_read(relay->link, channel, links, err);
    if (heard > 0) {
        relay->heard_ms = clock_ms();
        relay->console.typed_ms = 0;
    }
    if (heard < 0 || channel_check(channel, err) < 0)
        return -1;
    /* Output waits until the terminal is raw, or its line ends would be turned twice. */
    if (relay->is_begun || channel->phase == OPENING)
        console_write(&relay->console, channel, fds, job_is_in_a_hurry(&relay->job, channel));
    return channel->phase == OPENING ? check_start(relay, err) : 0;
}

/* The user must be able to get out, even if the engine or the container has frozen. */
static bool is_unreachable(struct relay *relay)
{
    struct job *job = &relay->job;

    if (relay->channel.signals_underway == 0)
        job->unconfirmed_ms = 0;
    return job->unconfirmed_ms && clock_ms() - job->unconfirmed_ms > UNCONFIRMED_MS;
}

static int follow(struct relay *relay, struct callbacks callbacks, struct err *err)
{
    struct channel *channel = &relay->channel;
    int64_t checked_ms = clock_ms();

    while (!channel_is_complete(channel) && !relay->link->is_ended && !is_unreachable(relay)) {
        if (turn(relay, err) < 0)
            return -1;
        if (!relay->is_begun && channel->phase != OPENING) {
            relay->is_begun = true;
            job_begin(&relay->job, channel);
            callbacks.on_start(callbacks.user, channel->start_flags);
        }
        if (channel->is_prepared && callbacks.on_prepared) {
            callbacks.on_prepared(callbacks.user);
            callbacks.on_prepared = NULL;
        }
        if (channel->stop_signal && !console_is_behind(&relay->console, channel, true)) {
            callbacks.on_stop(true);
            job_stop(&relay->job, channel);
            callbacks.on_stop(false);
            checked_ms -= TICK_MS; /* check at once: the clock has stood still meanwhile */
        }
        enum cue cue =
            cues_next(&relay->console.cues, relay->console.sinks[STDOUT_FILENO].moved_ms);
        if (cue)
            callbacks.on_cue(callbacks.user, cue);
        if (!relay->is_begun || clock_ms() - checked_ms < TICK_MS)
            continue;
        checked_ms = clock_ms();
        if (callbacks.check(callbacks.user, err) < 0 || check_engine(relay, err) < 0)
            return -1;
    }
    return 0;
}

/* What has arrived is the tool's own output, however the run ended. */
static void deliver_rest(struct relay *relay)
{
    struct channel *channel = &relay->channel;

    relay->is_begun = relay->link->is_ended = true;
    relay->link->has_more = false;
    channel->wire.fault = NULL;
    channel->phase = EXITED;
    int64_t deadline_ms = clock_ms() + LINGER_MS;
    while (
        (console_is_behind(&relay->console, channel, false) ||
         (tunnels_are_behind(&channel->tunnels) && clock_ms() < deadline_ms && !signals_fatal())) &&
        turn(relay, &(struct err){0}) == 0)
        if (channel->stop_signal)
            job_stop(&relay->job, channel);
}

/* SIGSTOP and the like would not end dbox, and no honest dbox-inside reports them. */
static int deadly_signal(uint32_t ending)
{
    int number = signal_from_linux((int)(ending & 0xff) - EXIT_SIGNAL);

    if (!(ending & EXIT_BY_SIGNAL) || number == SIGCONT || number == SIGSTOP || number == SIGTSTP ||
        number == SIGTTIN || number == SIGTTOU)
        return 0;
    return number;
}

static int conclude(struct relay *relay, struct outcome *outcome, struct err *err)
{
    const struct channel *channel = &relay->channel;

    if (channel_is_complete(channel)) {
        outcome->finished = !(channel->ending & EXIT_LEFT_PROCESSES);
        outcome->signal = deadly_signal(channel->ending);
        outcome->status =
            outcome->signal ? EXIT_SIGNAL + outcome->signal : (int)(channel->ending & 0xff);
        outcome->was_typed = outcome->signal == relay->console.typed_signal && !signals_fatal();
        return channel->reason.len > 0 ? channel_reason(channel, err) : 0;
    }
    if (!relay->link->is_ended) {
        outcome->signal = relay->job.ending_signal;
        outcome->status = EXIT_SIGNAL + outcome->signal;
        relay->remark = (struct err){
            .message = fmt("ending the run by force, as the signal (%s) did not reach it",
                           strsignal(outcome->signal))};
        return 0;
    }
    if ((outcome->status = link_explain_end(relay->link, channel, err)) < 0)
        return -1;
    /* The status is not the tool's, and would pass for it. */
    relay->remark =
        (struct err){.message = "the run was killed from outside, before its post hooks",
                     .hint = "its container or the engine was stopped, or memory ran out"};
    return 0;
}

/* Returns when the run is over, with its output written and the terminal as it was. */
int bridge_relay(struct link *link, struct broker *broker, struct exec_request *request,
                 struct callbacks callbacks, struct outcome *outcome, struct err *err)
{
    bool tty = broker->spec->tty;
    struct relay relay = {
        .link = link, .broker = broker, .begun_ms = clock_ms(), .heard_ms = clock_ms()};

    *outcome = (struct outcome){0};
    if (display_open(err) < 0)
        return -1;
    signals_follow_terminal(true);
    console_open(&relay.console, tty, &request->streams);
    relay.job = (struct job){
        .tty = tty, .has_focus = !tty_in_background(), .stop_note = callbacks.stop_note};
    request->streams.in_background = tty && !relay.job.has_focus;
    /* A wide window would put a long way between Ctrl-C and the end of a flood on the screen. */
    channel_open(&relay.channel, request, isatty(STDOUT_FILENO) ? FIRST_WINDOW : WIDEST_WINDOW);

    relay.console.paste = broker->paste.folder ? &broker->paste : NULL;
    relay.channel.on_port = broker_hear_of_port;
    broker_join(broker, &relay.channel.tunnels);
    int result = follow(&relay, callbacks, err) < 0 ? -1 : conclude(&relay, outcome, err);
    bool has_exited = relay.channel.phase == EXITED;
    outcome->started = has_exited || relay.channel.phase == RUNNING;
    /* A pager may leave the rest unread for hours, and the guards must not wait for that. */
    if (result == 0 && outcome->started && console_is_behind(&relay.console, &relay.channel, false))
        result = callbacks.check(callbacks.user, err);
    if (outcome->started)
        deliver_rest(&relay);
    for (enum stream_id id = STREAM_OUT; id <= STREAM_ERR; id++)
        outcome->shown[id] = relay.channel.outputs[id].shown;
    outcome->blocked = list_lines(buf_text(&relay.channel.blocked));
    tunnels_close(&relay.channel.tunnels);
    /* A kept run on another machine goes on, and the next attach needs its modes. */
    if (callbacks.stop_note && result < 0 && err->kind == ERR_ENGINE_LOST)
        display_disown();
    display_restore();
    /* The tool was cut off, perhaps in the middle of a line. */
    if (tty && outcome->started && (!has_exited || relay.channel.reason.len > 0) &&
        relay.job.has_focus)
        write_all(STDOUT_FILENO, "\n", 1);
    signals_follow_terminal(false);
    if (relay.remark.message)
        report_warning(&relay.remark);
    errno = relay.console.write_error;
    return errno ? fail_errno(err, "cannot write the output") : result;
}

/* Ends dbox by the signal that ended the tool, if one did. */
void outcome_imitate(const struct outcome *outcome)
{
    if (!outcome->signal)
        return;
    /* A script that called dbox gives up only if it has had the Ctrl-C too. */
    if (outcome->was_typed)
        kill(0, outcome->signal);
    signals_die_of(outcome->signal);
}
