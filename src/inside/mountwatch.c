/*
 * Notices a guard that lapses while the tool runs. There are three sources of news:
 *
 * - mountinfo, when the engine loses a mount or the host replaces the file under one;
 * - inotify, when the host makes a new file, or renames a masked one, which takes its mount along;
 * - a timer, because a folder that is shared with a virtual machine may report neither.
 *
 * Only masks and the user's own `protect` are followed here. The host watches git's files itself.
 */
#include "inside/inside.h"

#include <sys/inotify.h>
#include <sys/timerfd.h>

enum { TICK_NS = 200 * 1000 * 1000 };
enum { MOUNTS, FOLDERS, TIMER }; /* the places in watch->fds */

static void add_source(struct mount_watch *watch, int place, int fd)
{
    if (fd < 0)
        die(place == FOLDERS ? "watch the masks with inotify" : "watch the mounts");
    watch->fds[place] = fd;
}

/* Has the watch woken when a name that matches `part` comes into `dir`, or leaves it. */
static void watch_folder(struct mount_watch *watch, const char *dir, const char *part)
{
    if (inotify_add_watch(watch->fds[FOLDERS], *dir ? dir : "/", IN_CREATE | IN_MOVE | IN_ONLYDIR) <
            0 &&
        (errno == ENOSPC || errno == ENOMEM))
        die("watch the masks with inotify");
    if (!list_has(watch->parts, part))
        list_add(&watch->parts, text("%s", part));
}

/* Each folder on the way counts, since the host may rename any of them. */
static void watch_way_to(struct mount_watch *watch, const char *path)
{
    char dir[PATH_MAX], part[NAME_MAX + 1];

    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        snprintf(dir, sizeof(dir), "%.*s", (int)(slash - path), path);
        snprintf(part, sizeof(part), "%.*s", (int)strcspn(slash + 1, "/"), slash + 1);
        watch_folder(watch, dir, part);
    }
}

static void watch_guard(struct mount_watch *watch, const char *path, bool is_mask)
{
    struct stat info;

    if (is_mask)
        watch_way_to(watch, path);
    if (stat(path, &info) < 0) /* it lies inside a mask */
        return;
    watch->guards = array_grow(watch->guards, watch->count, sizeof(*watch->guards));
    watch->guards[watch->count++] = (struct watched_mount){path, info.st_ino, is_mask};
}

/* Call before the guards are checked, so that no loss falls between the check and the watch. */
void mount_watch_open(struct mount_watch *watch, const struct exec_guards *guards)
{
    bool has_masks = guards->masked.len > 0 || guards->mask_patterns.len > 0;

    *watch = (struct mount_watch){
        .fds = {-1, -1, -1}, .patterns = guards->mask_patterns, .overlays = guards->overlays};
    if (!has_masks && guards->stays_readonly.len == 0)
        return;
    watch->is_on = true;
    add_source(watch, MOUNTS, open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC));
    add_source(watch, TIMER, timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    if (has_masks)
        add_source(watch, FOLDERS, inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    timerfd_settime(watch->fds[TIMER], 0, &(struct itimerspec){{0, TICK_NS}, {0, TICK_NS}}, NULL);
    FOR_EACH_TEXT (path, guards->masked)
        watch_guard(watch, path, true);
    FOR_EACH_TEXT (path, guards->stays_readonly)
        watch_guard(watch, path, false);
}

/* As on the host, a part also matches itself, so that a name such as [id].js needs no escapes. */
static bool part_matches(const char *part, const char *name, int flags)
{
    return streq(part, name) || fnmatch(part, name, flags) == 0;
}

/* True if the tool can read a file of the project at `path`. A symlink may lead elsewhere. */
static bool is_exposed(const struct mount_watch *watch, const char *path)
{
    struct stat own, target;
    char real[PATH_MAX];

    if (lstat(path, &own) < 0 || stat(path, &target) < 0 || own.st_dev != target.st_dev ||
        path_is_masked(path) || !realpath(path, real))
        return false;
    FOR_EACH_TEXT (overlay, watch->overlays)
        if (starts_with(real, overlay) && strchr("/", real[strlen(overlay)]))
            return false;
    return true;
}

static const char *find_exposed(struct mount_watch *watch, const char *dir, const char *rest);

static const char *find_in(struct mount_watch *watch, const char *dir, const char *name,
                           const char *rest)
{
    char path[PATH_MAX];

    if (streq(name, ".") || streq(name, "..") ||
        snprintf(path, sizeof(path), "%s/%s", dir, name) >= (int)sizeof(path))
        return NULL;
    return find_exposed(watch, path, rest);
}

/*
 * Returns an unmasked file below `dir` that matches `rest`, which starts with a slash. It watches
 * each folder before it looks in, so that no new file falls between the two.
 */
static const char *find_exposed(struct mount_watch *watch, const char *dir, const char *rest)
{
    const char *found = NULL;
    char part[NAME_MAX + 1];

    if (!*rest)
        return is_exposed(watch, dir) ? text("%s", dir) : NULL;
    size_t len = strcspn(++rest, "/");
    snprintf(part, sizeof(part), "%.*s", (int)len, rest);
    watch_folder(watch, dir, part);
    if (!strpbrk(part, "*?["))
        return find_in(watch, dir, part, rest + len);

    DIR *listing = opendir(*dir ? dir : "/");
    for (const struct dirent *entry; listing && !found && (entry = readdir(listing));)
        if (part_matches(part, entry->d_name, 0))
            found = find_in(watch, dir, entry->d_name, rest + len);
    if (listing)
        closedir(listing);
    return found;
}

static const char *lost_mask(const char *path)
{
    return text("%s lost its mask, so the run was ended\nthe file was replaced or removed on the "
                "host, or the engine lost the mount; start the run again",
                path);
}

/* Returns why the run must not go on, if `mask` names a file that came after the mounts. */
const char *mount_watch_check_patterns(struct mount_watch *watch)
{
    FOR_EACH_TEXT (pattern, watch->patterns) {
        const char *path = find_exposed(watch, "", pattern);

        /* The file may have had a mask when check_guard looked, a moment ago. */
        for (size_t i = 0; path && i < watch->count; i++)
            if (watch->guards[i].is_mask && streq(watch->guards[i].path, path))
                return lost_mask(path);
        if (path)
            return text(
                "%s is new and has no mask, so the run was ended\n`mask` names it, but only "
                "a new container can hide it; run again, or for a service: d -r TOOL",
                path);
    }
    return NULL;
}

/*
 * A masked file that is gone counts too, since the host may be about to write a new one. A
 * protected path that is now another file was saved by the user, and the run goes on.
 */
static const char *check_guard(const struct watched_mount *guard)
{
    struct stat info;
    bool is_same_file = stat(guard->path, &info) == 0 && info.st_ino == guard->inode;

    if (is_same_file && path_is_readonly(guard->path))
        return NULL;
    if (guard->is_mask)
        return lost_mask(guard->path);
    if (is_same_file)
        return text("%s became writable, so the run was ended\nthe engine lost the mount that "
                    "protected it; start the run again",
                    guard->path);
    return NULL;
}

/* Reads inotify's events, and returns whether one matters. Most are of the tool's own work. */
static bool has_watched_name_changed(const struct mount_watch *watch)
{
    _Alignas(struct inotify_event) static char events[64 << 10];
    ssize_t got = read(watch->fds[FOLDERS], events, sizeof(events));

    for (const char *at = events; at < events + MAX(got, 0);) {
        const struct inotify_event *event = (const void *)at;

        FOR_EACH_TEXT (part, watch->parts)
            if (event->len == 0 || part_matches(part, event->name, FNM_CASEFOLD))
                return true;
        at += sizeof(*event) + event->len;
    }
    return false;
}

/* Fills in MOUNT_WATCH_FDS places for the caller's poll. */
void mount_watch_poll(const struct mount_watch *watch, struct pollfd *fds)
{
    for (int place = 0; place < MOUNT_WATCH_FDS; place++)
        fds[place] = (struct pollfd){.fd = watch->is_on ? watch->fds[place] : -1,
                                     .events = place == MOUNTS ? POLLPRI : POLLIN};
}

/* Call after that poll. Returns why the run must end, once, or else NULL. */
const char *mount_watch_check(struct mount_watch *watch, const struct pollfd *fds)
{
    const char *reason = NULL;

    if (fds[TIMER].revents)
        (void)!read(watch->fds[TIMER], &(uint64_t){0}, sizeof(uint64_t));
    else if (!fds[MOUNTS].revents && !(fds[FOLDERS].revents && has_watched_name_changed(watch)))
        return NULL;
    for (size_t i = 0; i < watch->count && !reason; i++)
        reason = check_guard(&watch->guards[i]);
    if (!reason)
        reason = mount_watch_check_patterns(watch);
    watch->is_on = !reason;
    return reason;
}
