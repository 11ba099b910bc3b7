/*
 * The box's own folders of dependencies. `scratch { PATH }` stands in for a folder of the project,
 * such as a node_modules with another system's binaries, so that the host's stays as it is. All
 * tools share these, since what one installs the next expects to find.
 */
#include "project/planning.h"

#define PROJECT_NOTE "project"

static const char *dependencies_dir(const struct host *host)
{
    return fmt("%s/dependencies/%s", host->state, digest_of(LIST(path_real(host->repo))));
}

/* `path` is relative to the project's root. */
static const char *stand_in_dir(const struct host *host, const char *path)
{
    return path_join(dependencies_dir(host), digest_of(LIST(path)));
}

/* The path from the project's root of what the entry stands in for, or NULL. */
const char *stand_in_path(const struct spec *spec, const struct entry *entry)
{
    const char *path = entry_is_stand_in(entry)
                           ? path_below(path_real(spec->host.repo), path_real(entry->value->text))
                           : NULL;

    return path && *path ? path : NULL;
}

static bool holds_any(const char *folder, struct list paths)
{
    FOR_EACH_TEXT (path, paths)
        if (path_below(folder, path))
            return true;
    return false;
}

/* A folder with tracked files gets no stand-in, or git in the box would take those for deleted. */
struct list stand_in_paths(const struct spec *spec)
{
    struct list words = LIST("--literal-pathspecs", "ls-files", "-z", "--"), asked = {0},
                paths = {0};

    FOR_EACH_VALUE (entry, spec, S_MOUNTS)
        if (stand_in_path(spec, entry))
            list_add(&asked, stand_in_path(spec, entry));
    if (asked.len == 0)
        return asked;
    list_extend(&words, asked);
    struct list tracked =
        records_of(git_query((struct git_target){.dir = spec->host.repo}, words, ""));
    FOR_EACH_TEXT (path, asked)
        if (!holds_any(path, tracked))
            list_add(&paths, path);
    return paths;
}

/* Mounts the stand-in wherever the container sees that folder, unless another mount is there. */
static void mount_stand_in(struct view *view, const struct entry *entry)
{
    const struct host *host = &view->spec->host;
    const char *real = path_real(entry->value->text);

    for (size_t i = 0, len = view->mounts.len; i < len; i++) {
        struct mount holder = view->mounts.at[i];
        const char *below = holder.source ? path_below(holder.source, real) : NULL;

        if (!below || !*below || !holder.entry->value->is_project ||
            (holder.readonly && !path_exists(real)))
            continue;
        const char *target = path_join(holder.target, below);
        if (streq(mounts_holding(&view->mounts, target)->target, holder.target))
            mounts_put(&view->mounts, (struct mount){.source = path_real(stand_in_dir(
                                                         host, stand_in_path(view->spec, entry))),
                                                     .target = target,
                                                     .kind = V_SCRATCH,
                                                     .origin = entry->origin,
                                                     .entry = entry});
    }
}

void dependencies_mount(struct view *view)
{
    struct list paths = stand_in_paths(view->spec);

    FOR_EACH_VALUE (entry, view->spec, S_MOUNTS)
        if (list_has(paths, stand_in_path(view->spec, entry)))
            mount_stand_in(view, entry);
}

/*
 * Copies the project's folder `path`, or else its stand-in, for a new workspace. A folder that
 * cannot work in the box, and has no stand-in yet, is left out.
 */
int dependencies_copy(const struct spec *spec, const char *path, struct list masked, const char *to,
                      struct err *err)
{
    const char *own = stand_in_dir(&spec->host, path);

    FOR_EACH_VALUE (entry, spec, S_MOUNTS) {
        if (!streq(stand_in_path(spec, entry), path))
            continue;
        if (path_exists(own))
            return folder_clone(path_parent(own), path_name(own), (struct list){0}, to, err);
        if (!entry->value->is_seeded)
            return 0;
    }
    return folder_clone(path_real(spec->host.repo), path, masked, to, err);
}

/* The copy is made aside, so that an interrupted one is not taken for whole. */
static int seed(const struct spec *spec, const char *path, const char *dir, struct err *err)
{
    const char *draft = fmt("%s.draft", dir);
    struct list masked = {0};

    tree_remove(draft);
    if (glob_masked_paths(spec, &masked, err) < 0 ||
        folder_clone(path_real(spec->host.repo), path, masked, draft, err) < 0) {
        tree_remove(draft);
        return -1;
    }
    return rename(draft, dir) < 0 && errno != ENOENT ? fail_errno(err, "cannot create %s", dir) : 0;
}

/* Creates the source of a stand-in's mount. */
int dependencies_make(const struct spec *spec, struct mount mount, struct err *err)
{
    const char *record = path_join(path_parent(mount.source), PROJECT_NOTE);
    const char *path = stand_in_path(spec, mount.entry);

    if (dir_make(path_parent(record), 0700, err) < 0 ||
        (!path_exists(record) && file_write(record, path_real(spec->host.repo), 0600, err) < 0))
        return -1;
    int lock = file_lock(record, true), result = 0;
    if (mount.entry->value->is_seeded && !path_exists(mount.source))
        result = seed(spec, path, mount.source, err);
    else if (!path_exists(mount.source) && dir_names(mount.entry->value->text).len > 0)
        note("your %s cannot work in the box, which has an empty one of its own to install into",
             path);
    close(lock);
    return result < 0 ? -1 : dir_make(mount.source, 0777, err);
}

/* Removes the stand-ins of projects that are gone, and returns how many projects that were. */
int dependencies_prune(const struct host *host)
{
    const char *parent = path_join(host->state, "dependencies");
    int removed = 0;

    FOR_EACH_TEXT (name, dir_names(parent)) {
        const char *project = file_peek(fmt("%s/%s/" PROJECT_NOTE, parent, name));

        if (project && *project && !path_exists(project)) {
            tree_remove(path_join(parent, name));
            removed++;
        }
    }
    return removed;
}
