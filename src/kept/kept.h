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
 * keeper.c. Returns only in the process that is to go on with the run, or on failure. That process
 * calls keeping_note_start once the command has started. For a revival, the caller's own process
 * then returns 1, as it does once the run is over.
 */
int keeper_start(const struct keeper_setup *keeper_setup, struct err *err);
void keeper_note_start(void);
bool keeper_is_present(void);

/* log.c */
void kept_clear_log(const char *dir);

/* attach.c: returns the run's status, or 0 if the user leaves it running. */
int kept_attach(const char *dir, struct err *err);
