/*
 * What a run may ask of the host: ports, the ssh agent, the browser, commands and pasted pictures.
 * Each request is granted from the spec alone, whatever dbox-inside has been told.
 */
#include "bridge/gate.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

enum { ENOUGH_FILES = 1024 };

/* /dev/shm is the container's own and writable in any image. */
const char *gate_socket_path(const struct slot *slot, const char *use)
{
    return fmt("/dev/shm/dbox%s.%s", strrchr(slot->id, '.'), use);
}

static int open_forwards(struct gate *gate, struct buf *errand, struct err *err)
{
    FOR_EACH_VALUE (entry, gate->spec, S_FORWARD) {
        int host_port = port_in_pair(entry->key, 0), port = port_in_pair(entry->key, 1);

        gate->ports.follows |= !port && !gate->shares_loopback;
        if (!port || (gate->shares_loopback && host_port == port) ||
            ports_forward(&gate->ports, NAMED, host_port, port) == 0)
            continue;
        /* As in an editor, a port of devcontainer.json gives way, so that runs can overlap. */
        if (errno == EADDRINUSE && gate->spec->devcontainer &&
            streq(entry->origin.file, gate->spec->devcontainer->file) &&
            ports_forward(&gate->ports, NAMED, 0, port) == 0)
            continue;
        err_set_errno(err, "cannot forward the port %d of this machine", host_port);
        err->hint = errno == ELOOP
                        ? fmt("in the container, the port %d leads back to this machine", port)
                        : fmt("stop what has it, or choose another: -p HOST_PORT:%d", port);
        return with_origin(err, entry->origin);
    }
    if (gate->ports.follows)
        errand_add(errand, ITEM_FOLLOW_PORTS, "");
    return 0;
}

static void allow_ports(struct gate *gate, struct list pairs, struct buf *errand)
{
    struct list taken = {0};

    /* Of two for one port of the container, the later holds. */
    for (size_t i = pairs.len; i-- > 0;) {
        const char *port = fmt("%d", port_in_pair(pairs.at[i], 0));

        if (list_has(taken, port) || (gate->shares_loopback && !strchr(pairs.at[i], ':')))
            continue;
        list_add(&taken, port);
        list_add(&gate->ports.allowed, pairs.at[i]);
        errand_add(errand, ITEM_LISTEN, fmt("%d %s", TUNNEL_PORT, port));
    }
}

/* A script names its socket itself, since agents strip the variables of what they start. */
static int stage_commands(const struct gate *gate, const struct slot *slot, struct buf *errand,
                          struct err *err)
{
    struct list names = spec_keys(gate->spec, S_HOST_COMMANDS);
    const char *dir = path_join(slot->sandbox, "host"), *socket = gate_socket_path(slot, "call");

    if (spec_keys(gate->spec, S_OPEN_HOSTS).len > 0)
        list_add(&names, BROWSER_COMMAND);
    if (names.len == 0)
        return 0;
    if (list_has(names, BROWSER_COMMAND))
        errand_add(errand, ITEM_SET, fmt("BROWSER=%s/host/" BROWSER_COMMAND, slot->inside));
    errand_add(errand, ITEM_PATH, path_join(slot->inside, "host"));
    errand_add(errand, ITEM_LISTEN, fmt("%d %s", TUNNEL_CALL, socket));
    FOR_EACH_TEXT (name, names)
        if (dir_make(dir, 0755, err) < 0 ||
            file_write(path_join(dir, name),
                       fmt("#!/bin/sh\nexec %s/dbox-inside call %s %s \"$@\"\n", slot->inside,
                           socket, name),
                       0755, err) < 0)
            return -1;
    return 0;
}

/* macOS gives a process 256 descriptors. Call once the errand has the user's own limit. */
static void allow_many_files(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= ENOUGH_FILES)
        return;
    limit.rlim_cur = limit.rlim_max < ENOUGH_FILES ? limit.rlim_max : ENOUGH_FILES;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* Call before the rest of the errand is made, so that the user's variables win. Close it even on
 * failure. */
int gate_open(struct gate **opened, const struct grants *grants, struct buf *errand,
              struct err *err)
{
    struct gate *gate = *opened = NEW(struct gate);
    const struct slot *slot = grants->slot;
    struct list allowed = {0};

    gate->spec = grants->spec;
    gate->shares_loopback = grants->shares_loopback;
    gate->ports.record = path_join(slot->dir, "ports");
    calls_open(&gate->calls);
    list_extend(&allowed, grants->proxy_ports);
    list_extend(&allowed, spec_keys(gate->spec, S_ALLOW_LOCALHOST));
    allow_ports(gate, allowed, errand);
    if (open_forwards(gate, errand, err) < 0 || stage_commands(gate, slot, errand, err) < 0 ||
        ssh_agent_find(gate->spec, &gate->agent, err) < 0)
        return -1;
    if (gate->agent) {
        errand_add(errand, ITEM_LISTEN, fmt("%d %s", TUNNEL_AGENT, gate_socket_path(slot, "ssh")));
        errand_add(errand, ITEM_SET, fmt("SSH_AUTH_SOCK=%s", gate_socket_path(slot, "ssh")));
    }
    if (gate->spec->tty && spec_number(gate->spec, S_PASTE) != 0) {
        gate->paste =
            (struct paste){.view = grants->view,
                           .folder = fmt("/tmp/dbox-paste/%s", strrchr(slot->id, '.') + 1),
                           .saved = path_join(slot->dir, "clipboard")};
        errand_add(errand, ITEM_PICTURES, gate->paste.folder);
    }
    return 0;
}

/* Whether much may pass through it. */
bool gate_has_ports(const struct gate *gate)
{
    return gate->ports.len > 0 || gate->ports.follows || gate->ports.allowed.len > 0;
}

static int answer(void *user, enum tunnel_kind kind, int number)
{
    struct gate *gate = user;

    if (kind == TUNNEL_PORT)
        return ports_connect(&gate->ports, number);
    if (kind == TUNNEL_AGENT && gate->agent)
        return local_connect(gate->agent);
    return kind == TUNNEL_CALL ? calls_answer(&gate->calls) : -1;
}

void gate_join(struct gate *gate, struct tunnels *tunnels)
{
    allow_many_files();
    gate->tunnels = tunnels;
    tunnels->answer = answer;
    tunnels->user = gate;
}

void gate_hear_of_port(void *gate, uint32_t report)
{
    ports_follow(&((struct gate *)gate)->ports, report);
}

/* Fills at most GATE_FDS places, and returns how many. */
size_t gate_watch(struct gate *gate, struct pollfd *fds)
{
    bool can_open = gate->ports.len > 0 && tunnels_can_open(gate->tunnels, TUNNEL_PORT);

    gate->tunnel_fds = tunnels_watch(gate->tunnels, fds);
    gate->port_fds = ports_watch(&gate->ports, can_open, fds + gate->tunnel_fds);
    return gate->tunnel_fds + gate->port_fds +
           calls_watch(&gate->calls, fds + gate->tunnel_fds + gate->port_fds);
}

void gate_move(struct gate *gate, const struct pollfd *fds)
{
    tunnels_move(gate->tunnels, fds, gate->tunnel_fds);
    ports_accept(&gate->ports, gate->tunnels, fds + gate->tunnel_fds, gate->port_fds);
    calls_move(gate, fds + gate->tunnel_fds + gate->port_fds);
}

void gate_close(struct gate *gate)
{
    if (!gate)
        return;
    ports_close(&gate->ports);
    calls_close(&gate->calls);
}
