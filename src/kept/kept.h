/*
 * Runs that outlive their terminal. A keeper stands in for the user: it holds a pseudo-terminal or
 * pipes, runs the rest of `d` behind them, and writes all output to a log. Whoever attaches reads
 * that log, and sends keys through the keeper's socket.
 */
#pragma once

#include "state/state.h"

struct keeper_setup {
    const char *dir;
    const struct run *record;
    bool is_background;
    bool is_reconnection; /* of a run on another machine, whose folder and log exist */
};

/*
 * keeper.c: forks the keeper. keeper_start returns 0 in the process that goes on with the run,
 * which calls keeper_note_start once the command has started. The caller's own process follows the
 * run and exits; on a reconnection it returns 1 instead, once the run has started or ended.
 */
int keeper_start(const struct keeper_setup *keeper_setup, struct err *err);
void keeper_note_start(void);
bool keeper_is_present(void);
bool keeper_is_unattended(void);

/* log.c: deletes a run's log. */
void kept_clear_log(const char *dir);

/* print.c */
int kept_print(const struct run *run, bool follows, struct err *err);

/* attach.c: returns the run's status, or 0 if the user leaves it running. */
int kept_attach(const char *dir, struct err *err);
