/* Records the state of the guarded paths before a run, for report.c to compare with afterwards. */
#include "project/planning.h"

/* Returns a text that changes when the file is written or replaced; "" if it is missing. */
const char *stamp_of_contents(const char *path)
{
    struct stat info;

    if (stat(path, &info) < 0)
        return "";
    return fmt("%ju %jd.%ld", (uintmax_t)info.st_ino, (intmax_t)info.st_ctim.tv_sec,
               info.st_ctim.tv_nsec);
}

/*
 * Returns a text that changes only when the file is replaced; "" if it is missing. It includes the
 * birth time, because inodes are reused.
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

/*
 * Remembers which file a guard covers. The kernel drops the mount if the host replaces that file,
 * as editors and git do.
 */
void audit_guarded(struct audit *audit, const char *path)
{
    const char *stamp = stamp_of_identity(path);

    if (*stamp && !list_has(audit->guarded, path)) {
        list_add(&audit->guarded, path);
        list_add(&audit->stamps, stamp);
    }
}

/* True if a real path lies in one of the run's writable mounts. */
bool audit_can_write(const struct audit *audit, const char *real)
{
    FOR_EACH_TEXT (source, audit->writable)
        if (path_below(source, real))
            return true;
    return false;
}

/* A name from a folder's inode and birth time. It follows a rename, and a new folder has another.
 */
const char *folder_id(const char *folder)
{
    const char *root = path_real(folder), *birth = path_birth(root);

    return digest_of(LIST(birth ? birth : root));
}

/*
 * Remembers the text of the project's config file. A mount alone cannot guard it: git must be able
 * to change a tracked one, and the file system may ignore case.
 */
void audit_project_file(struct audit *audit, const struct spec *spec)
{
    const char *file = spec->project_file;
    struct buf bytes = {0};

    audit->project_file = (struct list){0};
    if (file && file_read(file, &bytes, &(struct err){0}) == 0)
        audit->project_file = LIST(file, buf_text(&bytes),
                                   stamp_of_contents(approval_path(&spec->host, file, ALLOWED)));
}

/* Takes the present as the baseline, for a command that starts in a service's container. */
void audit_start_over(struct audit *audit, const struct spec *spec)
{
    if (audit->project_file.len > 0)
        audit_project_file(audit, spec);
    for (size_t i = 0; i < audit->guarded.len; i++)
        audit->stamps.at[i] = stamp_of_identity(audit->guarded.at[i]);
}
