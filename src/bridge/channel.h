/* The parts of a relay, which only this folder calls. */
#pragma once

#include "bridge/broker.h"

/* channel.c: the state of one channel. It does no I/O, and believes nothing that it can check. */
enum { FIRST_WINDOW = 64 << 10, WIDEST_WINDOW = 1 << 20 };
enum phase { OPENING, RUNNING, REFUSED, EXITED };
struct output {
    struct queue queue; /* its size is as far as the window may grow */
    uint32_t window, taken;
    uint64_t shown;
};
struct channel {
    struct wire wire;
    enum phase phase;
    struct output outputs[3]; /* by stream */
    struct tunnels tunnels;
    void (*on_port)(void *user, uint32_t report); /* gets the user of the tunnels */
    struct buf reason, blocked;
    bool is_prepared;
    uint32_t start_flags, ending;
    int stop_signal;      /* Linux's number, until the stop has been dealt with */
    int signals_underway; /* sent, and not yet confirmed */
    int stale_until; /* so many confirmations from now, a stop is newer than the last SIGCONT */
};
void channel_open(struct channel *channel, const struct exec_request *request,
                  size_t widest_window);
void channel_receive(struct channel *channel, const char *data, size_t len);
void channel_take(struct channel *channel, enum stream_id id, size_t len);
void channel_drop(struct channel *channel, enum stream_id id);
void channel_signal(struct channel *channel, int number);
bool channel_is_complete(const struct channel *channel);
int channel_reason(const struct channel *channel, struct err *err);
int channel_check(const struct channel *channel, struct err *err);

/* numbers.c: the channel carries Linux's signal numbers. Both give 0 if there is no such signal. */
int signal_to_linux(int number);
int signal_from_linux(int number);

/* link.c */
enum { LINK_FDS = 4 };
void link_watch(const struct link *link, const struct channel *channel, struct pollfd *fds);
int link_read(struct link *link, struct channel *channel, const struct pollfd *fds,
              struct err *err);
void link_write(struct link *link, struct channel *channel);
int link_lost(const struct link *link, struct err *err);
int link_explain_end(struct link *link, const struct channel *channel, struct err *err);

/* cues.c: each time is 0 once it has been dealt with. */
struct cues {
    int64_t interrupt_ms, key_ms; /* 0 once their cue has been given */
    int64_t pressed_ms;           /* the last key of either kind */
    bool is_interrupt_new;
};
void cues_note_keys(struct cues *cues, const char *keys, size_t len);
enum cue cues_next(struct cues *cues, int64_t drawn_ms);

/* console.c: dbox's own stdin, stdout and stderr. */
enum { CONSOLE_FDS = 3 };
struct sink {
    bool is_terminal, may_block;
    int64_t moved_ms; /* when it last took bytes */
};
struct console {
    bool tty;             /* the tool has a terminal */
    struct sink sinks[3]; /* by descriptor */
    struct paste *paste;  /* NULL if keys go straight to the tool */
    int write_error;
    int typed_signal; /* of the last key that would send one */
    int64_t typed_ms; /* of the first key that has had no answer */
    struct cues cues;
};
void console_open(struct console *console, bool tty, struct exec_streams *streams);
void console_watch(const struct console *console, const struct channel *channel, bool has_focus,
                   struct pollfd *fds);
void console_read(struct console *console, struct channel *channel);
void console_feed(struct console *console, struct channel *channel);
void console_write(struct console *console, struct channel *channel, const struct pollfd *fds,
                   bool is_in_a_hurry);
bool console_is_behind(const struct console *console, const struct channel *channel,
                       bool on_screen);

/* job.c: dbox as a job of the user's shell, standing in for the tool. */
struct job {
    bool tty, has_focus;
    bool was_asked_to_stop, is_leaving;
    const char *stop_note; /* as in struct callbacks */
    int ending_signal;     /* the last that asked for an end */
    int64_t ending_ms;
    int64_t narrowed_ms;    /* since when the tool has a wrong size, to make it redraw; else 0 */
    bool came_after_exit;   /* that signal found only output left to wait for */
    int64_t unconfirmed_ms; /* since when dbox-inside has not confirmed such a signal, else 0 */
};
void job_begin(struct job *job, struct channel *channel);
void job_poll(struct job *job, struct channel *channel);
void job_forward_signals(struct job *job, struct channel *channel);
bool job_is_in_a_hurry(const struct job *job, const struct channel *channel);
void job_stop(struct job *job, struct channel *channel);
