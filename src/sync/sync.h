/*
 * Moves files to and from an engine on another machine. They are kept in volumes there, one for
 * each profile and one for each workspace. For each transfer dbox starts a sync container, which
 * mounts the volumes and speaks wire/sync.h.
 */
#pragma once

#include "work/work.h"

/* places.c: names the volumes, and maps each mount's source to a path in them. */
struct remote_mounts {
    const struct host *host;
    const struct view *view;
    const struct slot *slot;
    const struct workspace *workspace; /* without a name, if there is none */
    bool probes; /* whether to test what a container without a network policy can reach */

    /* sync_upload sets the rest. */
    const char *profile_root, *workspace_root; /* the volumes, as the source of a mount */
    struct list reachable;                     /* with `probes`: the addresses that answered */
};

const char *sync_client_id(const struct host *host, const struct engine *engine);
int sync_name_volume(const struct spec *spec, const char **name, struct err *err);
const char *sync_source(const struct remote_mounts *remote_mounts, struct mount mount);

/* upload.c: sends a container's mounts before it starts, or one more file of its slot later. */
int sync_upload(struct engine *engine, struct remote_mounts *remote_mounts, struct err *err);
int sync_send(struct engine *engine, const struct host *host, const struct slot *slot,
              const char *path, struct err *err);

/* collect.c: fetches what runs wrote there, and cleans up after them. */
int sync_collect(struct engine *engine, const struct host *host, const struct slot *slot,
                 const struct workspace *workspace, bool is_last, struct err *err);
bool sync_has_news(const struct workspace *workspace);
int sync_fetch(struct engine *engine, const struct host *host, const struct workspace *workspace,
               struct err *err);
