/*
 * Tells a git config that the user wrote from one that a run may have written. A run can make a
 * repository, which the next run would find and guard like any other. So dbox keeps an empty file
 * for each folder in which a run was free to do that, whose time is that of the first such run.
 */
#include "run/run.h"

/* It lies with the approvals, which no container sees. */
static const char *mark_of(const struct host *host, const char *dir)
{
    return fmt("%s/approvals/%s.written", host->state, digest_of(LIST(dir)));
}

static int mark(const struct host *host, const char *dir, struct err *err)
{
    return path_exists(mark_of(host, dir)) ? 0 : file_replace(mark_of(host, dir), "", err);
}

static bool is_guarded(const struct view *view, const char *real)
{
    FOR_EACH_TEXT (path, view->protected)
        if (path_below(path, real))
            return true;
    return false;
}

/* Call before the container starts. */
int provenance_note(const struct view *view, struct err *err)
{
    const struct host *host = &view->spec->host;
    const char *dir = view_written_folder(view);

    if (!dir)
        return 0;
    if (!(view->git_dir && is_guarded(view, path_real(path_join(view->git_dir, "config")))) &&
        !path_is_file(path_join(dir, ".git")) && mark(host, path_join(dir, ".git"), err) < 0)
        return -1;
    return mark(host, dir, err);
}

static bool has_changed_since_mark(const struct host *host, const char *dir, const char *file)
{
    struct stat marked, info;

    if (stat(mark_of(host, dir), &marked) < 0)
        return false;
    return stat(file, &info) < 0 || info.st_ctim.tv_sec > marked.st_mtim.tv_sec ||
           (info.st_ctim.tv_sec == marked.st_mtim.tv_sec &&
            info.st_ctim.tv_nsec >= marked.st_mtim.tv_nsec);
}

/* `file` is one that the host's git reads here. */
bool provenance_is_users(const struct view *view, const char *file)
{
    const struct host *host = &view->spec->host;
    const char *real = path_real(path_absolute(host->repo, file)), *dir = path_parent(real);

    /* A file in the work tree came with the project, even if the repository includes it. */
    if (!streq(path_name(dir), ".git"))
        return *file && !view_can_write(view, real);
    if (has_changed_since_mark(host, dir, real))
        return false;
    /* A run in the repository itself had this file guarded, but not so one in a folder above it. */
    for (dir = path_parent(dir); !streq(dir, "/");)
        if (has_changed_since_mark(host, dir = path_parent(dir), real))
            return false;
    return true;
}
