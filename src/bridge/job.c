/*
 * Makes dbox and the tool one job. Signals go to the tool; when the tool stops, dbox stops; and the
 * tool has its terminal only while dbox is in the foreground of the user's.
 */
#include "bridge/channel.h"

enum { HURRY_MS = 10000 };

static void send_size(const struct job *job, struct channel *channel)
{
    struct tty_size size = tty_size();

    size.cols -= job->narrowed_ms != 0;
    if (job->tty)
        wire_send(&channel->wire, FRAME_RESIZE, (uint32_t)size.rows << 16 | (uint32_t)size.cols);
}

/* For a start, and after a stop: the terminal's mode and size may have changed meanwhile. */
void job_begin(struct job *job, struct channel *channel)
{
    job->has_focus = !tty_in_background();
    if (job->tty && job->has_focus)
        tty_make_raw();
    else
        tty_disown();
    if (job->has_focus && display_resume())
        job->narrowed_ms = clock_ms();
    if (!job->tty)
        return;
    send_size(job, channel);
    wire_send(&channel->wire, FRAME_FOCUS, job->has_focus);
}

/* For what wakes no poll: SIGTSTP, and `fg` on a running job, for which a shell sends nothing. */
void job_poll(struct job *job, struct channel *channel)
{
    if (channel->phase == RUNNING && !job->has_focus && !tty_in_background())
        job_begin(job, channel);
    if (job->narrowed_ms && clock_ms() - job->narrowed_ms > REDRAW_MS) {
        job->narrowed_ms = 0;
        send_size(job, channel);
    }
    if (job->is_leaving || !signals_stop_is_wanted())
        return;
    job->was_asked_to_stop = true;
    if (channel->phase == EXITED)
        channel->stop_signal = signal_to_linux(SIGTSTP); /* only output is left to wait for */
    else
        channel_signal(channel, SIGTSTP);
}

/* Returns whether SIGCONT came. That is left for last, as `kill %1` means SIGTERM to come first. */
static bool forward_signals(struct job *job, struct channel *channel)
{
    bool is_continued = false;

    for (int number; (number = signals_next());) {
        job->is_leaving |= job->stop_note && (number == SIGTERM || number == SIGHUP) &&
                           !path_exists(job->stop_note);
        if (job->is_leaving)
            continue;
        if (signal_asks_to_end(number)) {
            job->ending_signal = number;
            job->ending_ms = clock_ms();
            job->came_after_exit = channel->phase == EXITED;
            if (!job->unconfirmed_ms)
                job->unconfirmed_ms = job->ending_ms;
        }
        if (number == SIGCONT)
            is_continued = true;
        else if (number == SIGWINCH)
            send_size(job, channel);
        else
            channel_signal(channel, number);
    }
    return is_continued;
}

static void resume(struct job *job, struct channel *channel)
{
    job->was_asked_to_stop = false;
    job_begin(job, channel);
    channel_signal(channel, SIGCONT);
}

void job_forward_signals(struct job *job, struct channel *channel)
{
    if (forward_signals(job, channel))
        resume(job, channel);
}

/*
 * Whether output that nobody reads may be dropped, to let a signal end the run. A tool can survive
 * one, and so can a pager; then the output is kept.
 */
bool job_is_in_a_hurry(const struct job *job, const struct channel *channel)
{
    if (job->came_after_exit || (job->ending_signal && (channel->ending & EXIT_BY_SIGNAL)))
        return true;
    return (job->ending_signal == SIGTERM || job->ending_signal == SIGHUP) &&
           clock_ms() - job->ending_ms < HURRY_MS;
}

/*
 * The tool has stopped. SIGTSTP stands in for SIGSTOP, because the kernel drops it where no shell
 * could continue dbox. A raw terminal has not passed Ctrl-Z to the rest of the job, so dbox does.
 */
void job_stop(struct job *job, struct channel *channel)
{
    int number = signal_from_linux(channel->stop_signal);
    bool wants_terminal = number == SIGTTIN || number == SIGTTOU;

    channel->stop_signal = 0;
    /* The rest of the job stops at once, so the user may have continued it already. */
    if (forward_signals(job, channel)) {
        resume(job, channel);
        return;
    }
    /* Another process of the run has stopped the tool, and could not wake a stopped dbox. */
    if (number == SIGSTOP && !job->tty && !job->was_asked_to_stop)
        return;
    if (!wants_terminal || tty_in_background()) {
        display_suspend();
        signals_stop(wants_terminal ? number : SIGTSTP, job->tty);
    }
    /* No shell is left to give it the terminal. The kernel hangs up on such a job too. */
    if (!forward_signals(job, channel) && wants_terminal && tty_in_background()) {
        channel_signal(channel, SIGHUP);
        sleep_ms(100);
    }
    resume(job, channel);
}
