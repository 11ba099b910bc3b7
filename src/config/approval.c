/*
 * Whether the user has approved a project's file. An approval is a copy of the exact bytes, named
 * for the file's real path and kept in the state directory, which no project may hold.
 */
#include "config/config.h"

/* In the current directory or, inside a repository, above it up to the root. */
const char *project_file_find(const struct host *host)
{
    const char *root = path_real(host->repo);

    for (const char *dir = path_real(host->cwd);; dir = path_parent(dir)) {
        if (path_exists(path_join(dir, PROJECT_FILE)))
            return path_join(dir, PROJECT_FILE);
        if (streq(dir, root) || streq(dir, "/"))
            return NULL;
    }
}

const char *approval_path(const struct host *host, const char *file, enum approval decision)
{
    return fmt("%s/approvals/%s.%s", host->state, sha256_hex(file),
               decision == ALLOWED ? "allowed" : "denied");
}

enum approval approval_of(const struct host *host, const char *file, struct buf bytes)
{
    struct buf approved = {0};
    struct err absent;

    if (path_exists(approval_path(host, file, DENIED)))
        return DENIED;
    if (file_read(approval_path(host, file, ALLOWED), &approved, &absent) < 0)
        return UNDECIDED;
    bool same =
        approved.len == bytes.len && memcmp(buf_text(&approved), buf_text(&bytes), bytes.len) == 0;
    return same ? ALLOWED : CHANGED;
}
