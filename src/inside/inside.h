/*
 * dbox-inside: the first process of every container that runs a tool. It is a static Linux program,
 * so it needs nothing of the image.
 *
 * A supervisor holds the channel to the host and the tool's streams. Its child, the runner, leads a
 * new session and runs the env files, the hooks and the command there. The runner execs a shell for
 * the env files, and can be killed along with the tool, so it never holds the channel.
 */
#pragma once

#include "wire/exec.h"

enum { STATUS_FAILED = 125, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL = 128 };

/* An exit value is that of an EXIT frame: a status, and whether a signal caused it. */
#define EXIT_VALUE_OF_SIGNAL(number) ((STATUS_SIGNAL + (number)) | EXIT_BY_SIGNAL)
#define STATUS_OF(exit_value) ((exit_value)&0xff)

/* system.c: messages, memory and signals. */
extern const char *own_path;
void say(const char *format, ...) PRINTF(1);
_Noreturn void die(const char *what);
void *allocate(size_t size) __attribute__((returns_nonnull));
char *text(const char *format, ...) PRINTF(1) __attribute__((returns_nonnull));
char *own_script(const char *name);
char *read_whole(const char *path, size_t *len);
void make_parents(const char *path);
int signals_open(void);
int signals_next(int fd);
void signals_unblock(void);
int exit_value_of(int wait_status);

/* guards.c: checks the mounts before anything runs. A text that is returned says what is wrong. */
const char *guards_check(const struct exec_guards *guards);
const char *guards_compare_mounts(char *recorded);
void guards_print_mounts(void);
bool path_is_readonly(const char *path);
bool path_is_masked(const char *path);

/* mountwatch.c: notices a guard that lapses during the run. A zeroed struct watches nothing. */
enum { MOUNT_WATCH_FDS = 3 };
struct watched_mount {
    const char *path;
    ino_t inode;
    bool is_mask;
};
struct mount_watch {
    bool is_on;
    int fds[MOUNT_WATCH_FDS];
    struct watched_mount *guards;
    size_t count;
    struct list patterns, overlays; /* as in the exec request */
    struct list parts;              /* of those patterns and of the masks' paths */
};
void mount_watch_open(struct mount_watch *watch, const struct exec_guards *guards);
const char *mount_watch_check_patterns(struct mount_watch *watch);
void mount_watch_poll(const struct mount_watch *watch, struct pollfd *fds);
const char *mount_watch_check(struct mount_watch *watch, const struct pollfd *fds);

/* processes.c: signals a run's processes, and kills those that it leaves behind. */
void session_signal(pid_t session, int number);
bool session_has_others(pid_t session);
bool process_is_from_engine(pid_t pid);
enum { FILTER_IDLE_MS = 2000 }; /* for a filter that neither computes nor prints */
struct cleanup {
    pid_t session;
    ino_t tools_input;           /* the tool's stdin; reading it does not make a process a filter */
    int64_t begun_ms, active_ms; /* when the cleanup began, and when a filter last worked */
    bool spares_execs;           /* an engine's exec may be carrying the channel */
};
bool leftovers_kill(struct cleanup *cleanup);
bool leftovers_wait_is_over(const struct cleanup *cleanup);
int leftovers_pause_ms(const struct cleanup *cleanup);

/* The supervisor and the runner exchange these over a socket pair, named `control`. */
struct message {
    enum frame_type type; /* FOCUS to the runner; all others from it */
    int value;
};

/* jobs.c: runs the runner's children, with job control. */
struct jobs {
    int control, signals;
    int variables_socket; /* where `d --join` asks for the variables, or -1 */
    int terminal;         /* -1 if there is none */
    bool has_focus;       /* dbox is the foreground job on the host */
    pid_t group;          /* of the current job */
    pid_t focused;        /* the group that has the terminal while dbox has the focus */
    int ending_signal;    /* the last signal that asked the run to end, or 0 */
    bool owes_stop;       /* SIGTSTP has come, and no SIGCONT since */
};
enum job_flag { JOB_NO_INPUT = 1, JOB_IGNORES_PIPE = 2 };
void jobs_open(struct jobs *jobs, int control, const struct exec_request *request);
int jobs_run(struct jobs *jobs, char **argv, unsigned flags);
bool jobs_must_end(struct jobs *jobs);
void jobs_await_others(struct jobs *jobs, int seconds);

/* exec.c: finds and starts a program as a shell would. */
const char *program_find(const char *name);
const char *shell_find(void);
_Noreturn void program_exec(char **argv);

/* setup.c: the PATH, default variables, config files, the umask and limits. */
void set_up(struct exec_setup *setup);

/* java.c: tells Java of dbox's proxy and certificates. */
void java_configure(const struct exec_request *request);

/* environment.c: sets the variables, and sources the env files. */
bool environment_needs_shell(const struct exec_request *request);
_Noreturn void environment_through_shell(const struct exec_request *request, int control,
                                         int grace_seconds, bool has_focus);
void environment_tell(int listener);
void environment_take(const char *socket_path);
void environment_finish(const struct exec_request *request, bool came_through_shell);

/* sequence.c: the runner's steps, in order. */
_Noreturn void sequence_begin(struct exec_request *request, int control, int grace_seconds);
_Noreturn void sequence_resume(char *state);

/* runner.c: the supervisor's handle on the runner. */
struct runner {
    pid_t pid; /* and its session's id */
    int control;
    int exit_value;   /* -1 until it is known */
    bool runs_jobs;   /* it is past the env files */
    bool is_prepared; /* and past the pre hooks */
    bool is_waking;   /* it has yet to pass a SIGCONT on, so a stop that it reports is stale */
    bool is_reaped;
};
const char *runner_prepare(const struct exec_request *request, struct mount_watch *mount_watch);
int runner_start(struct runner *runner, struct exec_request *request, const int streams[3],
                 int grace_seconds);
int runner_next_stop(struct runner *runner);
void runner_reap(struct runner *runner);
void runner_abort(struct runner *runner);
void runner_clean_up(struct runner *runner);
void runner_signal(struct runner *runner, int number);
void runner_focus(const struct runner *runner, bool has_focus);

/* spool.c: holds one output of a kept run in a ring file. Offsets count all bytes ever added. */
struct spool {
    int fd;
    uint64_t size, allocated;
    uint64_t end, sent, link_start;
};
int spool_open(struct spool *spool);
size_t spool_room(struct spool *spool, bool is_read);
void spool_add(struct spool *spool, const char *data, size_t len);
bool spool_rewind(struct spool *spool, uint64_t offset);
void spool_send(struct spool *spool, struct wire *wire, enum stream_id id);

/* streams.c: the supervisor's ends of the tool's stdin, stdout and stderr. */
struct streams {
    int fds[3]; /* -1 once closed; with a terminal, the first two are its master */
    bool is_terminal;
    ino_t input_pipe;
    struct queue input;
    uint32_t input_taken; /* since the last grant */
    size_t drained_after_end[3];
    struct spool *spools; /* by stream, if the run is kept */
    bool is_disconnected; /* there is no link, so nothing goes on the wire */
    bool input_is_whole;
};
int streams_open(struct streams *streams, struct wire *wire, const struct exec_request *request,
                 int tools[3]);
void streams_resize(const struct streams *streams, uint32_t size);
void streams_feed(struct streams *streams, struct wire *wire);
bool streams_can_drain(const struct streams *streams, const struct wire *wire, enum stream_id id);
bool streams_drain(struct streams *streams, struct wire *wire, enum stream_id id, bool is_last);
bool streams_have_unsent(const struct streams *streams, const struct wire *wire);
void streams_send(struct streams *streams, struct wire *wire);
void streams_disconnect(struct streams *streams);
bool streams_resume(struct streams *streams, struct wire *wire, const char *shown);

/* listeners.c: the container's ends of the tunnels. */
enum { LISTENER_LIMIT = 66, LISTENER_FDS = 2 * LISTENER_LIMIT + TUNNEL_LIMIT };

struct listener {
    enum tunnel_kind kind;
    int fds[2], port;
    const char *path; /* in place of a port */
};

struct listeners {
    struct tunnels tunnels;
    struct listener listeners[LISTENER_LIMIT];
    size_t listener_count;
    const char *pictures, *variables;
    bool follows_ports, is_disconnected;
    uint8_t reported[65536 / 8]; /* a bit for each port that the host takes to be listening */
    int64_t looked_ms, read_ms;
};

const char *listeners_open(struct listeners *listeners, const struct exec_request *request);
size_t listeners_watch(const struct listeners *listeners, struct pollfd *fds, int *timeout_ms);
void listeners_move(struct listeners *listeners, const struct pollfd *fds, size_t count);
void listeners_disconnect(struct listeners *listeners);
void listeners_close(struct listeners *listeners);

/* call.c: runs a host command from inside the container. */
int call_over(int fd, char **words);
int call_host(const char *socket_path, char **words);

/* event.c */
int event_send(const char *script, char **args);

/* handover.c: passes the streams of an engine's exec to a process that is already running. */
int handover_listen(const char *name);
int handover_accept(int listener, int streams[2]);
int handover_connect(const char *name);
bool handover_is_listening(const char *name);
void handover_await(const char *name);
int handover_dial(const char *name);

/* monitor.c: what others ask of the firewall's monitor. The rest is in firewall.h. */
int monitor_join(void);
struct buf monitor_leave(int *connection);
bool monitor_await(void);

/* supervisor.c, service.c: the main loops of a command and a service. Both return a status. */
int supervise(int in, int out, int listener, int64_t wait_ms);
int serve(const char *run_name);
