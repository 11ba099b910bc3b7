/* Notes how things are before a run, for report.c to compare with afterwards. */
#include "project/planning.h"

#include <fcntl.h>
#include <sys/stat.h>

/* Differs once the file has been written, or another has taken its name. */
const char *stamp_of_contents(const char *path)
{
    struct stat info;

    if (stat(path, &info) < 0)
        return "";
#ifdef __APPLE__
    struct timespec changed = info.st_ctimespec;
#else
    struct timespec changed = info.st_ctim;
#endif
    return fmt("%ju %jd.%ld", (uintmax_t)info.st_ino, (intmax_t)changed.tv_sec, changed.tv_nsec);
}

/* Differs only once another has taken the name. Inodes are reused, so the time of birth counts too.
 */
const char *stamp_of_identity(const char *path)
{
    const char *birth = path_birth(path);
    struct stat info;

    if (stat(path, &info) < 0)
        return "";
    if (!birth)
        birth = S_ISDIR(info.st_mode) ? fmt("%ju 0.0", (uintmax_t)info.st_ino)
                                      : stamp_of_contents(path);
    return fmt("%s %s", birth, path_real(path));
}

/* The kernel drops a mount when the host replaces the file under it, as editors and git do. */
void audit_guarded(struct audit *audit, const char *path)
{
    const char *stamp = stamp_of_identity(path);

    if (*stamp && !list_has(audit->guarded, path)) {
        list_add(&audit->guarded, path);
        list_add(&audit->stamps, stamp);
    }
}

void audit_index(struct audit *audit, const char *index, const char *worktree)
{
    list_add(&audit->indexes, index);
    list_add(&audit->worktrees, worktree);
    list_add(&audit->index_stamps, stamp_of_contents(index));
}

/* Between the current directory and the root, a new .git or HEAD makes git see a repository. */
void audit_watch_for_repositories(struct audit *audit, const struct spec *spec)
{
    const char *root = path_real(spec->host.repo);

    for (const char *dir = path_real(spec->host.cwd);; dir = path_parent(dir)) {
        FOR_EACH_TEXT (path, LIST(path_join(dir, ".git"), path_join(dir, "HEAD")))
            if (!path_exists(path))
                list_add(&audit->watched, path);
        if (streq(dir, root) || streq(dir, "/"))
            return;
    }
}

/* Its mount is not enough: git must be able to change a tracked one, and case may be ignored. */
void audit_project_file(struct audit *audit, const struct spec *spec)
{
    const char *file = spec->project_file;
    struct buf bytes = {0};

    audit->project_file = (struct list){0};
    if (file && file_read(file, &bytes, &(struct err){0}) == 0)
        audit->project_file = LIST(file, buf_text(&bytes),
                                   stamp_of_contents(approval_path(&spec->host, file, ALLOWED)));
}

/* Takes the disk as it is now for how it was before: for a command in a service's container. */
void audit_start_over(struct audit *audit, const struct spec *spec)
{
    struct list watched = audit->watched;

    audit->watched = (struct list){0};
    FOR_EACH_TEXT (path, watched)
        if (!path_exists(path) || streq(path_name(path), "commondir"))
            list_add(&audit->watched, path);
    if (watched.len > 0)
        audit_watch_for_repositories(audit, spec);
    if (audit->project_file.len > 0)
        audit_project_file(audit, spec);
    for (size_t i = 0; i < audit->guarded.len; i++)
        audit->stamps.at[i] = stamp_of_identity(audit->guarded.at[i]);
    for (size_t i = 0; i < audit->indexes.len; i++)
        audit->index_stamps.at[i] = stamp_of_contents(audit->indexes.at[i]);
}
