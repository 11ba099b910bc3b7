/*
 * The files of runs on an engine that cannot see this machine's. They lie in volumes there: one for
 * each profile, and one for each workspace. dbox reaches them through a depot, a container that
 * lasts for one visit.
 */
#pragma once

#include "work/work.h"

/* places.c: all that one container needs there. */
struct remote_mounts {
    const struct host *host;
    const struct view *view;
    const struct slot *slot;
    const struct workspace *workspace; /* without a name, if there is none */
    bool probes;

    /* depot_stock sets the rest. */
    const char *profile_root, *workspace_root; /* the volumes, as the source of a mount */
    struct list reachable; /* with `probes`: what an open network reaches there */
};

const char *sync_client_id(const struct host *host, const struct engine *engine);
int sync_name_volume(const struct spec *spec, const char **name, struct err *err);
const char *sync_source(const struct remote_mounts *remote_mounts, struct mount mount);

/* upload.c. `path` is a file in the slot. */
int sync_upload(struct engine *engine, struct remote_mounts *remote_mounts, struct err *err);
int sync_send(struct engine *engine, const struct host *host, const struct slot *slot,
              const char *path, struct err *err);

/* collect.c */
int sync_collect(struct engine *engine, const struct host *host, const struct slot *slot,
                 const struct workspace *workspace, bool is_last, struct err *err);
bool sync_has_news(const struct workspace *workspace);
int sync_fetch(struct engine *engine, const struct host *host, const struct workspace *workspace,
               struct err *err);
