/* The parts of the broker, which only this folder calls. */
#pragma once

#include "bridge/bridge.h"
#include "script/script.h"
#include "term/term.h"

/* ports.c: the host's listeners, each for a port of the container. */
enum { FORWARD_LIMIT = 64 };

enum forward_kind { NAMED, FOLLOWED, CALLBACK };

struct forward {
    enum forward_kind kind;
    int host_port, port;
    int fds[2];       /* -1 while it is not listening */
    int64_t until_ms; /* when a login's callback port closes */
};

struct ports {
    struct forward at[FORWARD_LIMIT];
    size_t len;
    bool follows;
    struct list allowed; /* PORT[:HOST_PORT] */
    const char *record;  /* the file in which `d --ps` finds the forwarded ports */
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
    int fd; /* -1 if this entry is free */
    char *words;
    uint32_t len, got;
};

struct calls {
    struct call waiting[CALL_LIMIT];
    pid_t running[8];
    int64_t opened_ms[3]; /* when the browser opened the last three URLs */
};

void calls_open(struct calls *calls);
int calls_answer(struct calls *calls);
size_t calls_watch(const struct calls *calls, struct pollfd *fds);
void calls_move(struct broker *broker, const struct pollfd *fds);
void calls_close(struct calls *calls);

/* caller.c: the input and output of a call, in the fork that answers it. */
struct caller caller_new(int fd, struct list args);
_Noreturn void caller_finish(int status, const char *complaint);

/* WSL sets this. The browser and the clipboard are then those of Windows. */
#define WSL_VARIABLE "WSL_DISTRO_NAME"

/* browser.c: opens URLs in the host's browser. */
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

/* paste.c: replaces pasted pictures with their paths in the container. */
struct paste {
    const struct view *view;
    const char *folder,
        *saved; /* the pictures' folder in the container; the clipboard's file here */
    struct buf typed, cleared; /* input not yet scanned; input ready for the tool */
    struct bracket text;       /* a bracketed paste that is passed on */
    size_t taken;              /* length of the key or paste in `typed` that is being replaced */
    int64_t since_ms;          /* when the present wait began, or 0 */
    struct sent_keys sent;     /* in tmux's control mode, the keys that those bytes stand for */
    pid_t saver;               /* the program that is saving the clipboard */
    struct list pictures;      /* the pictures that are still to be sent */
    struct buf places;         /* the paths of those that were sent, as a paste */
    enum verdict verdict;      /* the result of sending the current picture */
    int serial;
};

void paste_advance(struct paste *paste, struct tunnels *tunnels);

/* broker.c: grants or refuses each request. */
enum { BROKER_FDS = TUNNEL_LIMIT + 2 * FORWARD_LIMIT + CALL_LIMIT };

struct broker {
    struct spec *spec;
    bool shares_loopback;
    void (*on_event)(void *user, const struct caller *caller);
    void *user;
    const char *agent; /* the ssh agent's socket, if that is granted */
    struct ports ports;
    struct calls calls;
    struct paste paste; /* has a folder if pasting is allowed */
    struct tunnels *tunnels;
    size_t tunnel_fds, port_fds; /* how many of each broker_watch last added */
};

void broker_join(struct broker *broker, struct tunnels *tunnels);
void broker_hear_of_port(void *broker, uint32_t report);
size_t broker_watch(struct broker *broker, struct pollfd *fds);
void broker_move(struct broker *broker, const struct pollfd *fds);
