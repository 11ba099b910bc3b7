/*
 * Makes dbox and the tool one job. Signals go to the tool; when the tool stops, dbox stops; and the
 * tool has its terminal only while dbox is in the foreground of the user's.
 */
#include "bridge/session.h"
#include "term/term.h"

#include <signal.h>

void job_open(struct job *job, bool tty, struct buf *errand)
{
    *job = (struct job){.tty = tty, .has_focus = !tty_in_background()};
    if (tty && !job->has_focus)
        errand_add(errand, ITEM_BACKGROUND, "");
}

static void send_size(const struct job *job, struct session *session)
{
    struct tty_size size = tty_size();

    if (job->tty)
        wire_send(&session->wire, FRAME_RESIZE, (uint32_t)size.rows << 16 | (uint32_t)size.cols);
}

/* For a start, and after a stop: the terminal's mode and size may have changed meanwhile. */
void job_begin(struct job *job, struct session *session)
{
    job->has_focus = !tty_in_background();
    if (!job->tty)
        return;
    if (job->has_focus)
        tty_make_raw();
    else
        tty_disown();
    send_size(job, session);
    wire_send(&session->wire, FRAME_FOCUS, job->has_focus);
}

/* A shell sends no signal when `fg` brings a running job to the foreground, so this is polled. */
void job_follow_focus(struct job *job, struct session *session)
{
    if (job->has_focus == tty_in_background())
        job_begin(job, session);
}

/* SIGCONT goes last: `kill %1` sends it after SIGTERM, but its handler can run first. */
static void forward_signals(struct job *job, struct session *session, bool is_continued)
{
    for (int number; (number = signals_next());) {
        if (number == SIGCONT)
            is_continued = true;
        else if (number == SIGWINCH)
            send_size(job, session);
        else if (number == SIGTSTP && session->phase == EXITED)
            session->stop_signal = signal_to_linux(SIGTSTP); /* only output is left to wait for */
        else
            session_signal(session, number);
        if (signal_asks_to_end(number) && !job->unconfirmed) {
            job->unconfirmed = number;
            job->unconfirmed_ms = clock_ms();
        }
    }
    if (is_continued) {
        job_begin(job, session);
        session_signal(session, SIGCONT);
    }
}

void job_forward_signals(struct job *job, struct session *session)
{
    forward_signals(job, session, false);
}

/*
 * The tool has stopped. SIGTSTP stands in for SIGSTOP, because the kernel drops it where no shell
 * could continue dbox. A raw terminal has not passed Ctrl-Z to the rest of the job, so dbox does.
 */
void job_stop(struct job *job, struct session *session)
{
    int number = signal_from_linux(session->stop_signal);
    bool wants_terminal = number == SIGTTIN || number == SIGTTOU;

    if (!wants_terminal || tty_in_background()) {
        tty_restore();
        signals_stop(wants_terminal ? number : SIGTSTP, job->tty);
    }
    forward_signals(job, session, true);
}
