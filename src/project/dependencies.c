/*
 * The box's own folders of dependencies. `scratch { PATH }` stands in for a folder of the project,
 * such as a node_modules with another system's binaries, so that the host's stays as it is. All
 * tools share these, since what one installs the next expects to find.
 */
#include "project/planning.h"

#define PROJECT_NOTE "project"
#define REPLACED ".replaced" /* a copy that a newer one has replaced, and a run may still use */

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
static const char *stand_in_path(const struct spec *spec, const struct entry *entry)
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

/*
 * The folders that get their stand-in. One with tracked files gets none, or git in the box would
 * take those for deleted. A run can write the index, so that counts only until there is one.
 */
struct list stand_in_paths(const struct spec *spec)
{
    struct list words = LIST("--literal-pathspecs", "ls-files", "-z", "--"), fresh = {0},
                paths = {0};

    FOR_EACH_VALUE (entry, spec, S_MOUNTS) {
        const char *path = stand_in_path(spec, entry);

        if (path)
            list_add(path_exists(stand_in_dir(&spec->host, path)) ? &paths : &fresh, path);
    }
    if (fresh.len == 0)
        return paths;
    list_extend(&words, fresh);
    struct list tracked =
        records_of(git_query((struct git_target){.dir = spec->host.repo}, words, ""));
    FOR_EACH_TEXT (path, fresh)
        if (!holds_any(path, tracked))
            list_add(&paths, path);
    return paths;
}

/* Mounts the stand-in wherever the container sees that folder, unless another mount is there. */
static void mount_stand_in(struct view *view, const struct entry *entry, const char *path)
{
    const char *source = path_real(stand_in_dir(&view->spec->host, path));
    const char *real = path_real(entry->value->text);

    for (size_t i = 0, len = view->mounts.len; i < len; i++) {
        struct mount holder = view->mounts.at[i];
        const char *below = holder.source ? path_below(holder.source, real) : NULL;

        if (!below || !*below || !holder.entry->value->is_project ||
            (holder.readonly && !path_exists(real)))
            continue;
        const char *target = path_join(holder.target, below);
        if (streq(mounts_holding(&view->mounts, target)->target, holder.target))
            mounts_put(&view->mounts, (struct mount){.source = source,
                                                     .target = target,
                                                     .kind = V_SCRATCH,
                                                     .origin = entry->origin,
                                                     .entry = entry});
    }
}

void dependencies_mount(struct view *view)
{
    struct list paths = stand_in_paths(view->spec);

    FOR_EACH_VALUE (entry, view->spec, S_MOUNTS) {
        const char *path = stand_in_path(view->spec, entry);

        if (list_has(paths, path))
            mount_stand_in(view, entry, path);
    }
}

/*
 * Changes with each install on the host: a package manager replaces a folder or a link, or writes
 * its own notes. The folders that begin with a dot are caches, which a mere test run may write.
 */
static const char *install_stamp(const char *dir)
{
    struct digest digest = digest_new();
    struct stat info;

    FOR_EACH_TEXT (name, dir_names(dir))
        if (!streq(name, ".DS_Store") && lstat(path_join(dir, name), &info) == 0 &&
            (*name != '.' || !S_ISDIR(info.st_mode)))
            digest_text(&digest, fmt("%s %jd", name, (intmax_t)info.st_mtime));
    return digest_short(digest);
}

static const char *stamp_path(const char *stand_in)
{
    return fmt("%s.stamp", stand_in);
}

/* False if it does not exist, or is a copy from before the host's last install. */
static bool is_current(const struct entry *entry, const char *stand_in)
{
    return path_exists(stand_in) &&
           (!entry->value->is_seeded ||
            streq(file_peek(stamp_path(stand_in)), install_stamp(entry->value->text)));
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
        if (is_current(entry, own))
            return folder_clone(path_parent(own), path_name(own), path, masked, to, err);
        if (!entry->value->is_seeded)
            return 0;
    }
    return folder_clone(path_real(spec->host.repo), path, path, masked, to, err);
}

/* True if a container may have a stand-in mounted. It could then lead a removal astray. */
static bool may_be_mounted(const struct host *host, const char *project)
{
    FOR_EACH_RUN (run, host)
        if (run->slot && streq(run->project, project))
            return true;
    return dir_names(slots_dir(host, MODE_SERVICE)).len > 0;
}

static void remove_replaced(const char *dir)
{
    FOR_EACH_TEXT (name, dir_names(dir))
        if (ends_with(name, REPLACED))
            tree_remove(path_join(dir, name));
}

/* The copy is made aside, so that an interrupted one is not taken for whole. */
static int seed(const struct spec *spec, const struct entry *entry, const char *dir,
                struct err *err)
{
    const char *draft = fmt("%s.draft", dir), *old = fmt("%s.%s" REPLACED, dir, random_hex());
    const char *path = stand_in_path(spec, entry), *stamp = install_stamp(entry->value->text);
    struct list masked = {0};

    tree_remove(draft);
    if (glob_masked_paths(spec, &masked, err) < 0 ||
        folder_clone(path_real(spec->host.repo), path, path, masked, draft, err) < 0 ||
        dir_make(draft, 0777, err) < 0) {
        tree_remove(draft);
        return -1;
    }
    if (path_exists(dir))
        note("you have installed into %s, so the box gets a new copy of it", path);
    if ((rename(dir, old) < 0 && errno != ENOENT) || rename(draft, dir) < 0)
        return fail_errno(err, "cannot create %s", dir);
    if (!may_be_mounted(&spec->host, path_real(spec->host.repo)))
        remove_replaced(path_parent(dir));
    return file_replace(stamp_path(dir), stamp, err);
}

/* Creates the source of a stand-in's mount, or brings a copy up to date. */
int dependencies_make(const struct spec *spec, struct mount mount, struct err *err)
{
    const char *record = path_join(path_parent(mount.source), PROJECT_NOTE);
    const struct value *value = mount.entry->value;

    if (dir_make(path_parent(record), 0700, err) < 0 ||
        (!path_exists(record) && file_write(record, path_real(spec->host.repo), 0600, err) < 0))
        return -1;
    int lock = file_lock(record, true), result = 0;
    if (!is_current(mount.entry, mount.source)) {
        if (!value->is_seeded && dir_names(value->text).len > 0)
            note(
                "your %s cannot work in the box, which has an empty one of its own to install into",
                stand_in_path(spec, mount.entry));
        result = value->is_seeded ? seed(spec, mount.entry, mount.source, err)
                                  : dir_make(mount.source, 0777, err);
    }
    close(lock);
    return result;
}

/* Removes the stand-ins of projects that are gone, and returns how many projects that were. */
int dependencies_prune(const struct host *host)
{
    const char *parent = path_join(host->state, "dependencies");
    int removed = 0;

    FOR_EACH_TEXT (name, dir_names(parent)) {
        const char *project = file_peek(fmt("%s/%s/" PROJECT_NOTE, parent, name));

        if (!project || !*project || may_be_mounted(host, project))
            continue;
        remove_replaced(path_join(parent, name));
        if (!path_exists(project)) {
            tree_remove(path_join(parent, name));
            removed++;
        }
    }
    return removed;
}
