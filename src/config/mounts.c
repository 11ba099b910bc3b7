/* From mount entries to a table of mounts, and the working directory that follows from them. */
#include "config/config.h"

/* A later mount of the same target replaces the earlier. */
void mounts_put(struct mounts *mounts, struct mount mount)
{
    size_t place = 0;

    while (place < mounts->len && !streq(mounts->at[place].target, mount.target))
        place++;
    if (place == mounts->len)
        mounts->at = array_grow(mounts->at, place, sizeof(mount));
    mounts->len += place == mounts->len;
    mounts->at[place] = mount;
}

/* The mount through which the container sees this path, or NULL. */
const struct mount *mounts_holding(const struct mounts *mounts, const char *target)
{
    const struct mount *deepest = NULL;

    FOR_EACH_MOUNT (mount, *mounts)
        if (path_below(mount->target, target) &&
            (!deepest || strlen(mount->target) > strlen(deepest->target)))
            deepest = mount;
    return deepest;
}

static bool mounts_subfolder(const struct spec *spec, const struct entry *entry)
{
    return entry->value->is_project && entry->key[0] == '/' &&
           !streq(entry->value->text, spec->host.repo);
}

/* True if `repository` would change anything: a subfolder is mounted, and the root is not. */
bool spec_could_mount_repository(const struct spec *spec)
{
    bool has_subfolder = false;

    FOR_EACH_VALUE (entry, spec, S_MOUNTS) {
        if (streq(entry->value->text, spec->host.repo))
            return false;
        has_subfolder |= mounts_subfolder(spec, entry);
    }
    return has_subfolder && !host_private_dir_in(&spec->host, spec->host.repo);
}

/*
 * An entry's source and target. Under `repository` the root replaces the subfolder, at its own path
 * if the subfolder was at its own, and else at the same target.
 */
static struct mount place(const struct spec *spec, const struct entry *entry)
{
    const struct host *host = &spec->host;

    if (spec_number(spec, S_REPOSITORY) == 0 || !mounts_subfolder(spec, entry) ||
        !spec_could_mount_repository(spec))
        return (struct mount){.source = entry->value->text, .target = entry->key};
    return (struct mount){.source = host->repo,
                          .target = streq(entry->key, host->cwd) ? host->repo : entry->key};
}

/* The `workdir` setting, or else where the container sees the current directory, or its home. */
const char *spec_workdir(const struct spec *spec)
{
    const char *workdir = CONTAINER_HOME, *chosen = spec_text(spec, S_WORKDIR);

    FOR_EACH_VALUE (entry, spec, S_MOUNTS) {
        if (!entry->value->is_project || entry->key[0] != '/')
            continue;
        struct mount mount = place(spec, entry);
        const char *below = path_below(path_real(mount.source), path_real(spec->host.cwd));
        workdir = path_join(mount.target, below ? below : "");
    }
    return chosen ? path_absolute(workdir, chosen) : workdir;
}

/* Each project, tool and target has its own, so files built in one image never reach another. */
static const char *scratch_dir(const struct spec *spec, const char *key)
{
    const char *project = path_real(key[0] == '/' ? spec->host.repo : spec->host.cwd);

    return fmt("%s/scratch/%s-%s", spec->host.state, spec->tool.name,
               digest_of(LIST(project, key)));
}

/* On an engine in a virtual machine, a volume that is named after this folder takes its place. */
static const char *volume_dir(const struct spec *spec, const char *target)
{
    return fmt("%s/volumes/%s-%s", spec->host.state, spec->tool.name,
               digest_of(LIST(path_real(spec->host.tree), spec->tool.profile, target)));
}

/* True for `scratch { PATH }`. Its place depends on the other mounts: see project/dependencies.c.
 */
bool entry_is_stand_in(const struct entry *entry)
{
    return entry && entry->value->kind == V_SCRATCH && entry->value->text;
}

bool mount_is_volume(struct mount mount)
{
    return mount.kind == V_SCRATCH && mount.entry && mount.entry->value->is_volume;
}

struct mounts spec_mounts(const struct spec *spec)
{
    const char *workdir = spec_workdir(spec);
    struct mounts mounts = {0};

    FOR_EACH_VALUE (entry, spec, S_MOUNTS) {
        const struct value *value = entry->value;
        struct mount mount = {.source = place(spec, entry).source,
                              .target = path_absolute(workdir, place(spec, entry).target),
                              .kind = value->kind,
                              .readonly = value->readonly,
                              .origin = entry->origin,
                              .entry = entry};

        /* dbox 0.2 configs map these by hand. Skip them: dbox supplies executable copies. */
        if (streq(mount.target, SANDBOX "/tool.sh") || streq(mount.target, SANDBOX "/service.sh"))
            continue;
        if (entry_is_stand_in(entry))
            continue;
        if (value->kind == V_SCRATCH)
            mount.source =
                value->is_volume ? volume_dir(spec, mount.target) : scratch_dir(spec, entry->key);
        mounts_put(&mounts, mount);
    }
    return mounts;
}

bool spec_mounts_project(const struct spec *spec)
{
    FOR_EACH_VALUE (mount, spec, S_MOUNTS)
        if (mount->value->is_project)
            return true;
    return false;
}
