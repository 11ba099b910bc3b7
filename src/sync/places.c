/*
 * Names the volumes and the paths in them. Users have these stored, so the names must not change.
 */
#include "sync/client.h"

/* Reads or creates this machine's random id, so that users of one engine never share a login. */
static int find_client_id(const struct host *host, const char **id, struct err *err)
{
    const char *path = path_join(host->state, "client"), *draft = fmt("%s.%s", path, random_hex());

    if ((*id = file_peek(path)))
        return 0;
    if (file_replace(draft, random_hex(), err) < 0)
        return -1;
    bool is_there = link(draft, path) == 0 || errno == EEXIST;
    unlink(draft);
    return is_there && (*id = file_peek(path)) ? 0 : fail_errno(err, "cannot write %s", path);
}

/*
 * Returns the value of the label dbox.client. Without it, a sweep would take other machines'
 * containers for leftovers, since their slots are not here.
 */
const char *sync_client_id(const struct host *host, const struct engine *engine)
{
    const char *id = engine->is_remote ? file_peek(path_join(host->state, "client")) : "";

    return id ? id : "unknown";
}

/* Names the volume of the spec's tool and profile. */
int sync_name_volume(const struct spec *spec, const char **name, struct err *err)
{
    const char *client, *word = service_name(&spec->tool);

    if (find_client_id(&spec->host, &client, err) < 0)
        return -1;
    *name = plain_name(word, digest_of(LIST(client, path_real(spec->host.tree), spec->tool.name,
                                            spec->tool.profile)));
    return 0;
}

/*
 * Maps a path in the slot of a run or a service to its remote path. Returns NULL for other paths.
 */
const char *place_in_slot(const struct host *host, const char *path)
{
    for (enum mode mode = MODE_COMMAND; mode <= MODE_SERVICE; mode++)
        if (path_below(slots_dir(host, mode), path))
            return path_join(SYNC_SLOTS, path_below(slots_dir(host, mode), path));
    return NULL;
}

/*
 * Returns the path of a mount's source in the sync container. Writable mounts are kept side by side
 * even if their sources nest, so that a tool cannot replace one with a symlink through another.
 */
const char *place_of(const struct remote_mounts *remote_mounts, struct mount mount,
                     enum place_kind *kind)
{
    const struct workspace *workspace = remote_mounts->workspace;

    *kind = path_below(remote_mounts->slot->dir, mount.source) ||
                    streq(mount.source, remote_mounts->slot->sandbox)
                ? IN_SLOT
            : workspace->name && path_below(workspace->dir, mount.source) ? IN_WORKSPACE
            : mount.readonly                                              ? IN_COPY
                                                                          : IN_DATA;
    switch (*kind) {
    case IN_SLOT:
        return place_in_slot(remote_mounts->host, mount.source);
    case IN_WORKSPACE:
        return path_join(SYNC_WORKSPACE, path_below(workspace->dir, mount.source));
    case IN_COPY:
        return fmt(SYNC_SLOTS "/%s/mount-%s", remote_mounts->slot->id,
                   digest_of(LIST(mount.target)));
    default:
        return fmt(SYNC_PROFILE "/data/%s",
                   plain_name(fmt("of-%s", path_name(mount.source)), mount.source));
    }
}

/* Returns the source that the remote engine must mount in the place of this machine's. */
const char *sync_source(const struct remote_mounts *remote_mounts, struct mount mount)
{
    enum place_kind kind;
    const char *place = place_of(remote_mounts, mount, &kind);

    return path_join(kind == IN_WORKSPACE ? remote_mounts->workspace_root
                                          : remote_mounts->profile_root,
                     strchr(place, '/') + 1);
}

/* The file that exists while the slot may have a remote copy. */
const char *uploaded_note(const struct slot *slot)
{
    return path_join(slot->dir, "stocked");
}
