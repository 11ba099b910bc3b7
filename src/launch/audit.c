/* What no mount can prevent is looked for when the run ends, and reported. */
#include "launch/launch.h"
#include "term/term.h"

#include <sys/stat.h>

/* Tells a file from one that took its name. Inodes are reused, so a file's ctime is in it too. */
static const char *stamp_of(const char *path)
{
    struct stat info;

    if (stat(path, &info) < 0)
        return "";
#ifdef __APPLE__
    struct timespec changed = info.st_ctimespec;
#else
    struct timespec changed = info.st_ctim;
#endif
    if (S_ISDIR(info.st_mode))
        changed = (struct timespec){0};
    return fmt("%ju %jd.%ld %s", (uintmax_t)info.st_ino, (intmax_t)changed.tv_sec, changed.tv_nsec,
               path_real(path));
}

/* The kernel drops a mount when the host replaces the file under it, as editors and git do. */
void audit_guarded(struct launch *launch, const char *path)
{
    const char *stamp = stamp_of(path);

    if (*stamp && !list_has(launch->guarded, path)) {
        list_add(&launch->guarded, path);
        list_add(&launch->stamps, stamp);
    }
}

void audit_report(const struct launch *launch)
{
    struct list watched = launch->git.watched;

    list_sort_unique(&watched);
    FOR_EACH_TEXT (path, watched)
        if (path_exists(path))
            report_warning(&(struct err){
                .message = fmt("the run left %s, which can redirect git on this machine", path),
                .hint = "read it, or remove it, before you run git here"});
    for (size_t i = 0; i < launch->guarded.len; i++)
        if (!streq(stamp_of(launch->guarded.at[i]), launch->stamps.at[i]))
            report_warning(&(struct err){
                .message = fmt("%s changed during the run, so its guard may have lapsed",
                               launch->guarded.at[i]),
                .hint = "once a file is replaced on this machine, a running tool can read and "
                        "write the new one"});
}
