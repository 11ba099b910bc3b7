/*
 * What a run may ask of the host: ports, the ssh agent, the browser, commands and pasted pictures.
 * Each request is granted from the spec alone, whatever dbox-inside has been told.
 */
#include "bridge/broker.h"

enum { ENOUGH_FILES = 1024 };

/* /dev/shm is the container's own and writable in any image. */
const char *broker_socket_path(const struct slot *slot, const char *use)
{
    return fmt("/dev/shm/dbox%s.%s", strrchr(slot->id, '.'), use);
}

static int open_forwards(struct broker *broker, struct err *err)
{
    FOR_EACH_VALUE (entry, broker->spec, S_FORWARD) {
        int host_port = port_in_pair(entry->key, 0), port = port_in_pair(entry->key, 1);

        broker->ports.follows |= !port && !broker->shares_loopback;
        if (!port || (broker->shares_loopback && host_port == port) ||
            ports_forward(&broker->ports, NAMED, host_port, port) == 0)
            continue;
        /* As in an editor, a port of devcontainer.json gives way, so that runs can overlap. */
        if ((errno == EADDRINUSE || errno == EACCES) && broker->spec->devcontainer &&
            streq(entry->origin.file, broker->spec->devcontainer->file) &&
            ports_forward(&broker->ports, NAMED, 0, port) == 0)
            continue;
        err_set_errno(err, "cannot forward the port %d of this machine", host_port);
        err->hint = errno == ELOOP
                        ? fmt("in the container, the port %d leads back to this machine", port)
                        : fmt("stop what has it, or change this to HOST_PORT:%d", port);
        return with_origin(err, entry->origin);
    }
    return 0;
}

static void allow_ports(struct broker *broker, struct list pairs, struct exec_tunnels *tunnels)
{
    struct list taken = {0};

    /* Of two for one port of the container, the later holds. */
    for (size_t i = pairs.len; i-- > 0;) {
        const char *port = fmt("%d", port_in_pair(pairs.at[i], 0));

        if (list_has(taken, port) || (broker->shares_loopback && !strchr(pairs.at[i], ':')))
            continue;
        list_add(&taken, port);
        list_add(&broker->ports.allowed, pairs.at[i]);
        list_add(&tunnels->listeners, fmt("%d %s", TUNNEL_PORT, port));
    }
}

/* This script needs no shell, which an image may lack. In a service it finds no socket. */
int broker_stage_event(const struct slot *slot, struct exec_setup *setup, struct err *err)
{
    const char *dir = path_join(slot->sandbox, "host");

    setup->path = path_join(slot->inside, "host");
    if (dir_make(dir, 0755, err) < 0)
        return -1;
    return file_write(
        path_join(dir, EVENT_COMMAND),
        fmt("#!%s/dbox-inside event\n%s\n", slot->inside, broker_socket_path(slot, "call")), 0755,
        err);
}

/* A script names its socket itself, since agents strip the variables of what they start. */
static int stage_commands(const struct broker *broker, const struct slot *slot,
                          struct exec_tunnels *tunnels, struct exec_setup *setup, struct err *err)
{
    struct list names = spec_keys(broker->spec, S_HOST_COMMANDS);
    const char *dir = path_join(slot->sandbox, "host"), *socket = broker_socket_path(slot, "call");

    if (spec_keys(broker->spec, S_OPEN_HOSTS).len > 0)
        list_add(&names, BROWSER_COMMAND);
    if (names.len == 0 && !broker->on_event)
        return 0;
    if (list_has(names, BROWSER_COMMAND))
        exec_step_add(&setup->variables, STEP_SET,
                      fmt("BROWSER=%s/host/" BROWSER_COMMAND, slot->inside));
    setup->path = path_join(slot->inside, "host");
    list_add(&tunnels->listeners, fmt("%d %s", TUNNEL_CALL, socket));
    FOR_EACH_TEXT (name, names)
        if (dir_make(dir, 0755, err) < 0 ||
            file_write(path_join(dir, name),
                       fmt("#!/bin/sh\nexec %s/dbox-inside call %s %s \"$@\"\n", slot->inside,
                           socket, name),
                       0755, err) < 0)
            return -1;
    return broker->on_event ? broker_stage_event(slot, setup, err) : 0;
}

/* macOS gives a process 256 descriptors. Call once the request has the user's own limit. */
static void allow_many_files(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= ENOUGH_FILES)
        return;
    limit.rlim_cur = limit.rlim_max < ENOUGH_FILES ? limit.rlim_max : ENOUGH_FILES;
    setrlimit(RLIMIT_NOFILE, &limit);
}

/* Call before the user's variables are added, so that those win. Close it even on failure. */
int broker_open(struct broker **opened, const struct grants *grants, struct exec_tunnels *tunnels,
                struct exec_setup *setup, struct err *err)
{
    struct broker *broker = *opened = NEW(struct broker);
    const struct slot *slot = grants->slot;
    struct list allowed = {0};

    broker->spec = grants->spec;
    broker->shares_loopback = grants->shares_loopback;
    broker->on_event = grants->on_event;
    broker->user = grants->user;
    broker->ports.record = path_join(slot->dir, "ports");
    calls_open(&broker->calls);
    list_extend(&allowed, grants->proxy_ports);
    list_extend(&allowed, spec_keys(broker->spec, S_ALLOW_LOCALHOST));
    allow_ports(broker, allowed, tunnels);
    if (open_forwards(broker, err) < 0 || stage_commands(broker, slot, tunnels, setup, err) < 0 ||
        ssh_agent_find(broker->spec, &broker->agent, err) < 0)
        return -1;
    tunnels->follows_ports = broker->ports.follows;
    if (broker->agent) {
        list_add(&tunnels->listeners, fmt("%d %s", TUNNEL_AGENT, broker_socket_path(slot, "ssh")));
        exec_step_add(&setup->variables, STEP_SET,
                      fmt("SSH_AUTH_SOCK=%s", broker_socket_path(slot, "ssh")));
    }
    if (broker->spec->tty && spec_number(broker->spec, S_PASTE) != 0) {
        broker->paste =
            (struct paste){.view = grants->view,
                           .folder = fmt("/tmp/dbox-paste/%s", strrchr(slot->id, '.') + 1),
                           .saved = path_join(slot->dir, "clipboard")};
        tunnels->pictures = broker->paste.folder;
    }
    return 0;
}

/* True if any port is forwarded, in either direction. */
bool broker_has_ports(const struct broker *broker)
{
    return broker->ports.len > 0 || broker->ports.follows || broker->ports.allowed.len > 0;
}

static int answer(void *user, enum tunnel_kind kind, int number)
{
    struct broker *broker = user;

    if (kind == TUNNEL_PORT)
        return ports_connect(&broker->ports, number);
    if (kind == TUNNEL_AGENT && broker->agent)
        return local_connect(broker->agent);
    return kind == TUNNEL_CALL ? calls_answer(&broker->calls) : -1;
}

void broker_join(struct broker *broker, struct tunnels *tunnels)
{
    allow_many_files();
    broker->tunnels = tunnels;
    tunnels->answer = answer;
    tunnels->user = broker;
}

void broker_hear_of_port(void *broker, uint32_t report)
{
    ports_follow(&((struct broker *)broker)->ports, report);
}

/* Fills at most BROKER_FDS places, and returns how many. */
size_t broker_watch(struct broker *broker, struct pollfd *fds)
{
    bool can_open = broker->ports.len > 0 && tunnels_can_open(broker->tunnels, TUNNEL_PORT);

    broker->tunnel_fds = tunnels_watch(broker->tunnels, fds);
    broker->port_fds = ports_watch(&broker->ports, can_open, fds + broker->tunnel_fds);
    return broker->tunnel_fds + broker->port_fds +
           calls_watch(&broker->calls, fds + broker->tunnel_fds + broker->port_fds);
}

void broker_move(struct broker *broker, const struct pollfd *fds)
{
    tunnels_move(broker->tunnels, fds, broker->tunnel_fds);
    ports_accept(&broker->ports, broker->tunnels, fds + broker->tunnel_fds, broker->port_fds);
    calls_move(broker, fds + broker->tunnel_fds + broker->port_fds);
}

void broker_close(struct broker *broker)
{
    if (!broker)
        return;
    ports_close(&broker->ports);
    calls_close(&broker->calls);
}
