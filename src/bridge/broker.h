/* The parts of a gate, which only this folder calls. */
#pragma once

#include "bridge/bridge.h"
#include "script/script.h"
#include "term/term.h"

#include <poll.h>

/* ports.c: the host's listeners, each for a port of the container. */
enum { FORWARD_LIMIT = 64 };

enum forward_kind { NAMED, FOLLOWED, CALLBACK };

struct forward {
    enum forward_kind kind;
    int host_port, port;
    int fds[2];       /* -1 while it is not listening */
    int64_t until_ms; /* of a callback */
};

struct ports {
    struct forward at[FORWARD_LIMIT];
    size_t len;
    bool follows;
    struct list allowed; /* PORT[:HOST_PORT] */
    const char *record;  /* the file that lists them for other programs */
};

int port_in_pair(const char *pair, int which);
int ports_forward(struct ports *ports, enum forward_kind kind, int host_port, int port);
void ports_follow(struct ports *ports, uint32_t report);
int ports_connect(const struct ports *ports, int port);
size_t ports_watch(struct ports *ports, bool can_open, struct pollfd *fds);
void ports_accept(const struct ports *ports, struct tunnels *tunnels, const struct pollfd *fds,
                  size_t count);
void ports_close(struct ports *ports);

/* calls.c: each call is answered by a fork, so that none can hold up the terminal. */
enum { CALL_LIMIT = 64 };

struct call {
    int fd; /* -1 for a free place */
    char *words;
    uint32_t len, got;
};

struct calls {
    struct call waiting[CALL_LIMIT];
    pid_t running[8];
    int64_t opened_ms[3]; /* when the last links were opened */
};

void calls_open(struct calls *calls);
int calls_answer(struct calls *calls);
size_t calls_watch(const struct calls *calls, struct pollfd *fds);
void calls_move(struct broker *broker, const struct pollfd *fds);
void calls_close(struct calls *calls);

/* caller.c: a fork's end of its call. */
struct caller *caller_new(int fd, struct list args);
_Noreturn void caller_finish(struct caller *caller, int status, const char *complaint);

/* WSL sets this. The browser and the clipboard are then those of Windows. */
#define WSL_VARIABLE "WSL_DISTRO_NAME"

/* browser.c */
#define BROWSER_COMMAND "xdg-open"
int browser_admit(struct broker *broker, struct list args, struct err *err);
int browser_open(const char *url, struct err *err);

/* pictures.c: what a paste may name, and the clipboard. */
enum { PICTURE_LIMIT = 32 << 20 };

bool could_name_pictures(const char *text, size_t len);
struct list pictures_named(const struct view *view, const char *text);
int picture_open(const char *path, int *type);
pid_t clipboard_save(const char *path);
bool clipboard_is_slow(void);

/* sendkeys.c: keys as iTerm2 sends them to `tmux -CC`. */
struct sent_keys {
    struct buf keys;
    int pane, commands;
};

bool sendkeys_read(const char *line, struct sent_keys *sent);
void sendkeys_write(const struct sent_keys *sent, const char *keys, struct buf *line);

/* paste.c: stands between the user's keys and the tool. */
struct paste {
    const struct view *view;
    const char *folder, *saved; /* in the container; the clipboard's file on the host */
    struct buf typed, cleared;  /* not yet looked at; ready for the tool */
    struct bracket text;        /* a bracketed paste that is passed on */
    size_t taken;               /* of `typed`: the key or paste that is being replaced */
    int64_t since_ms;           /* when the present wait began, or 0 */
    struct sent_keys sent;      /* what that stands for, in tmux's control mode */
    pid_t saver;
    struct list pictures; /* those that are still to go in */
    struct buf places;    /* the paste of those that have */
    enum verdict verdict; /* of the one that is on its way */
    int serial;
};

bool paste_is_waiting(const struct paste *paste);
void paste_advance(struct paste *paste, struct tunnels *tunnels);

/* broker.c */
enum { BROKER_FDS = TUNNEL_LIMIT + 2 * FORWARD_LIMIT + CALL_LIMIT };

struct broker {
    struct spec *spec;
    bool shares_loopback;
    const char *agent; /* the ssh agent's socket, if that is granted */
    struct ports ports;
    struct calls calls;
    struct paste paste; /* with a folder, if that is granted */
    struct tunnels *tunnels;
    size_t tunnel_fds, port_fds; /* as last watched */
};

void broker_join(struct broker *broker, struct tunnels *tunnels);
void broker_hear_of_port(void *broker, uint32_t report);
size_t broker_watch(struct broker *broker, struct pollfd *fds);
void broker_move(struct broker *broker, const struct pollfd *fds);
