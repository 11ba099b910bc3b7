/*
 * The host's end of the channel to dbox-inside. A link carries the channel's bytes. Over it,
 * bridge_relay joins a command to the user's streams and signals, and bridge_ask runs one unseen.
 */
#pragma once

#include "engine/engine.h"
#include "project/project.h"

/* link.c */
struct link {
    struct engine *engine; /* NULL for a service's FIFO, in which the engine has no part */
    int from, to, service_fifo;
    enum { FOR_ENGINE, FIFOS_OFFERED, FOR_FIFOS } way;
    struct stream stream, wait;
    struct frames frames;
    const char *container, *exec_id;
    int64_t keepalive_ms; /* when the last was sent */
    const char *fifos;    /* the folder that still has their names */
    bool has_more, is_ended;
    char remarks[512]; /* the start of the container's own stderr, such as a runtime's complaint */
};
int link_attach(struct link *link, struct engine *engine, const char *container, struct err *err);
int link_exec(struct link *link, struct engine *engine, const char *container, struct list argv,
              struct err *err);
int service_fifo_make(const char *sandbox, struct err *err);
bool link_service(struct link *link, const char *sandbox, const char *folder);
bool link_offer_fifos(struct link *link, const char *sandbox);
void link_close(struct link *link);

/* broker.c: the run's way to the host's ports, ssh agent, browser, commands and clipboard. */
struct broker;
struct caller;

struct grants {
    struct spec *spec;
    const struct view *view;
    const struct slot *slot;
    struct list proxy_ports; /* allowed beside allow_localhost */
    bool shares_loopback;    /* the container's is the host's */
    /* Answers dbox-event, in a fork. Without it the command has no such program of its own. */
    void (*on_event)(void *user, const struct caller *caller);
    void *user;
};

int broker_stage_event(const struct slot *slot, struct exec_setup *setup, struct err *err);
int broker_open(struct broker **opened, const struct grants *grants, struct exec_tunnels *tunnels,
                struct exec_setup *setup, struct err *err);
const char *broker_socket_path(const struct slot *slot, const char *use);
bool broker_has_ports(const struct broker *broker);
void broker_close(struct broker *broker);

/* relay.c */
struct outcome {
    bool started;   /* the guards held, and the command began */
    bool finished;  /* it ended, and nothing of it is alive */
    int status;     /* as a shell shows it */
    int signal;     /* by which dbox should end as the tool did, else 0 */
    bool was_typed; /* that signal came from a key, which dbox's own terminal passed on unheeded */
    uint64_t shown[3];   /* how many bytes of each output were written */
    struct list blocked; /* what the container says that its firewall refused */
};
/* What the terminal tells of a tool's turn: see cues.c. */
enum cue { NO_CUE, CUE_INTERRUPT_KEY, CUE_STOPPED, CUE_WENT_ON };
struct callbacks {
    void (*on_start)(void *user, unsigned flags); /* those of STARTED */
    void (*on_prepared)(void *user);              /* the pre hooks have succeeded */
    void (*on_stop)(bool is_stopped);             /* before dbox stops as a job, and after it */
    int (*check)(void *user,
                 struct err *err); /* called ten times a second; a failure ends the run */
    void (*on_cue)(void *user, enum cue cue);
    void *user;
    /* For a run that goes on without this machine. SIGTERM and SIGHUP are the tool's only if this
     * file exists; else they come from a shutdown, and end the link alone. */
    const char *stop_note;
};
int bridge_relay(struct link *link, struct broker *broker, struct exec_request *request,
                 struct callbacks callbacks, struct outcome *outcome, struct err *err);
void outcome_imitate(const struct outcome *outcome);

/* ask.c */
int bridge_ask(struct link *link, const struct exec_request *request, int64_t deadline_ms,
               const char *waiting, struct buf *output, struct err *err);
