/*
 * Whether the user has approved a project's file. An approval is a copy of the exact bytes, kept in
 * the state directory, which no project may hold. The last one for a path is named for that path;
 * all for a repository are also in one folder, so that they hold on every branch and in every
 * worktree.
 */
#include "config/config.h"

/* Finds .dbox.lua here or above, up to the repository's root. One that a run removed counts. */
const char *project_file_find(const struct host *host)
{
    FOR_EACH_TEXT (dir, host_dirs_up_to_root(host)) {
        const char *file = path_join(dir, PROJECT_FILE);

        if (path_exists(file) || path_exists(approval_path(host, file, DISTURBED)))
            return file;
    }
    return NULL;
}

/* The file that records a decision. For DISTURBED it holds the project's file before the run. */
const char *approval_path(const struct host *host, const char *file, enum approval decision)
{
    return fmt("%s/approvals/%s.%s", host->state, sha256_hex(file),
               decision == ALLOWED  ? "allowed"
               : decision == DENIED ? "denied"
                                    : "disturbed");
}

/*
 * The same file's path in the main worktree. A .git file can name any repository, so the repository
 * must name this worktree in turn.
 */
static const char *in_main_worktree(const struct host *host, const char *file)
{
    const char *root = path_real(host->repo), *link = file_peek(path_join(root, ".git"));

    if (!link || !starts_with(link, "gitdir:") || !path_below(root, file))
        return file;
    const char *dir = path_real(path_absolute(root, text_trim(link + strlen("gitdir:"))));
    const char *back = file_peek(path_join(dir, "gitdir")), *common = path_parent(path_parent(dir));
    if (!back || !streq(path_real(path_absolute(dir, back)), path_join(root, ".git")) ||
        !streq(path_name(path_parent(dir)), "worktrees"))
        return file;
    return path_join(ends_with(common, "/.git") ? path_parent(common) : common,
                     path_below(root, file));
}

/* The folder of all versions of the file that were approved in this repository. */
const char *approval_folder(const struct host *host, const char *file)
{
    return fmt("%s/approvals/%s.all", host->state, sha256_hex(in_main_worktree(host, file)));
}

/* Reads the bytes to approve. For a devcontainer.json they include its Dockerfile. */
int approval_read(const struct host *host, const char *file, struct buf *bytes, struct err *err)
{
    struct devcontainer devcontainer;

    if (streq(path_name(file), PROJECT_FILE))
        return file_read(file, bytes, err);
    if (devcontainer_load(host, file, &devcontainer, err) < 0)
        return -1;
    *bytes = devcontainer.bytes;
    return 0;
}

static bool holds(const char *path, const struct buf *bytes)
{
    struct buf kept = {0};

    return bytes && file_read(path, &kept, &(struct err){0}) == 0 && kept.len == bytes->len &&
           memcmp(buf_text(&kept), buf_text(bytes), kept.len) == 0;
}

/* `bytes` is NULL for a file that is not there, or has not been read yet. */
enum approval approval_of(const struct host *host, const char *file, const struct buf *bytes)
{
    const char *disturbed = approval_path(host, file, DISTURBED),
               *last = approval_path(host, file, ALLOWED);

    if (path_exists(approval_path(host, file, DENIED)))
        return DENIED;
    if (path_exists(disturbed) && !holds(disturbed, bytes))
        return DISTURBED;
    if (holds(last, bytes) ||
        holds(approval_path(host, in_main_worktree(host, file), ALLOWED), bytes) ||
        (bytes &&
         holds(path_join(approval_folder(host, file), sha256_hex(buf_text(bytes))), bytes)))
        return ALLOWED;
    return path_exists(last) ? CHANGED : UNDECIDED;
}

/* Holds "true" or "false", once the user has said whether to mount all of this repository. */
const char *repository_answer_path(const struct host *host)
{
    return fmt("%s/approvals/%s.repository", host->state, sha256_hex(path_real(host->repo)));
}

/* The same for a question of ctx.ask, which each profile answers for itself. */
const char *question_answer_path(const struct spec *spec, const char *name)
{
    const struct tool *tool = &spec->tool;

    return fmt("%s/approvals/%s.%s", spec->host.state,
               digest_of(LIST(path_real(spec->host.tree), tool->name, tool->profile)), name);
}
