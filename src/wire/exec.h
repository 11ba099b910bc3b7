/*
 * The exec request tells dbox-inside what to check, set up and run. The host fills it in, and
 * dbox-inside parses it into the same struct. A text that is not given is NULL.
 */
#pragma once

#include "wire/wire.h"

/* A step's kind is also its letter on the wire. */
enum exec_step_kind {
    STEP_SET = 'e',      /* NAME=VALUE */
    STEP_DEFAULT = 'd',  /* NAME=VALUE, unless the image sets it */
    STEP_UNSET = 'u',    /* NAME */
    STEP_ENV_FILE = 's', /* the path of a file for a shell to source */
    STEP_FILE = 'F',     /* the path of the file that the following texts are written to */
    STEP_NEW_FILE = 'E', /* the same, but a file that is not empty is left alone */
    STEP_TEXT = 'g',
};
struct exec_step {
    enum exec_step_kind kind;
    const char *text;
    struct list needs; /* the step is skipped unless the image has all these programs or paths */
};
struct exec_steps {
    struct exec_step *at;
    size_t len;
};
#define FOR_EACH_ITEM(step, steps)                                                                 \
    for (const struct exec_step *step = (steps).at; step && step < (steps).at + (steps).len; step++)

/* What must be true in the container before anything runs. Most of these hold paths. */
struct exec_guards {
    struct list present, mounted, masked, readonly;
    struct list stays_readonly; /* the run ends if one of these mounts is lost, as for a mask */
    struct list mask_patterns;  /* the run ends if one of these matches a file without a mask */
    struct list overlays;       /* mounts in the project, where those patterns do not count */
    struct list masked_aliases, readonly_aliases; /* other spellings, where case is ignored */
    struct list unreachable;                      /* ADDRESS:PORT */
    bool has_firewall; /* for a companion: that of the run whose network it shares is up */
};

/* What a process would inherit on the host. */
struct exec_setup {
    struct exec_steps variables, files;
    struct list limits; /* NAME SOFT_LIMIT */
    const char *umask;  /* in octal */
    const char *path;   /* a folder to put on the PATH */
};

struct exec_tunnels {
    struct list listeners; /* KIND PORT or KIND PATH: each connection there opens a tunnel */
    const char *pictures;  /* the folder for pasted images */
    bool follows_ports;    /* tell the host which ports are listening */
};

struct exec_streams {
    const char *terminal; /* ROWS COLUMNS */
    bool is_joined;       /* stderr goes where stdout goes */
    bool in_background;   /* dbox starts as a background job */
};

struct exec_request {
    const char *workdir;
    struct list argv, pre_hooks, post_hooks;
    bool is_shell;     /* argv holds the arguments of a shell */
    bool under_tmux;   /* in its control mode, for iTerm2 */
    bool lists_mounts; /* run nothing, and print the container's mounts */
    struct exec_guards guards;
    struct exec_setup setup;
    struct exec_tunnels tunnels;
    struct exec_streams streams;
    const char *forward;         /* the words for `dbox-inside forward`, between spaces */
    const char *fifos;           /* a folder with two FIFOs, for the channel to move to */
    const char *offer_variables; /* a socket at which the run hands out its variables */
    const char *take_variables;  /* another run's socket, whose variables this one starts from */
    const char *kept;   /* the run outlives its link; with "input", PREPARED waits for all stdin */
    const char *resume; /* reconnect: "OUT ERR" bytes were shown on the last link, or "all" or "" */
};

/* The limits that a request can name. The table ends in {0}. */
extern const struct exec_limit {
    const char *name;
    int resource;
} exec_limits[];

void exec_step_add(struct exec_steps *steps, enum exec_step_kind kind, const char *text);
void exec_step_add_if(struct exec_steps *steps, struct list needs, enum exec_step_kind kind,
                      const char *text);
struct buf exec_request_bytes(const struct exec_request *request);
const char *exec_request_parse(struct exec_request *request, struct buf bytes);
