/*
 * Writes a snapshot's files into a new folder, with several processes. Each file is copied from the
 * project, by a reflink if it can be, and comes from the store only if it has changed since.
 */
#include "work/history.h"

enum { FILES_IN_A_ROW = 64, MOST_PROCESSES = 8 };

struct copier {
    const struct worktree *project;
    const char *into;
    struct stamps stamps;
    size_t seen, share, shares; /* each process copies one of every `shares` rows of files */
};

/* The mtime stays, so that make and git need not take every file for changed. */
static bool copy_from_project(struct copier *copier, int dir, struct node node, const char *to)
{
    int fd = S_ISREG(node.mode)
                 ? openat(dir, node.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                 : -1;
    struct stat before, after;

    if (fd < 0)
        return false;
    bool is_made = fstat(fd, &before) == 0 && (before.st_mode & (S_IFMT | 0777)) == node.mode &&
                   (stamps_have(&copier->stamps, stamp_of_node(&before, node)) ||
                    ids_match(blob_name_file(fd), node.id)) &&
                   file_clone(fd, &before, to, true) == 0;
    bool is_true = is_made && fstat(fd, &after) == 0 && stamp_of(&before, 0) == stamp_of(&after, 0);

    close(fd);
    if (is_made && !is_true)
        unlink(to);
    return is_true;
}

/* `dir` is the same folder in the project, or -1. */
static void copy_folder(struct copier *copier, int dir, struct id tree, const char *into)
{
    struct vault *vault = copier->project->vault;
    uint64_t mark = arena_mark();
    struct nodes nodes = tree_read(vault, tree);

    FOR_EACH_NODE (node, nodes) {
        if (vault->err.message ||
            (!S_ISDIR(node->mode) &&
             (!node_is_file(*node) ||
              copier->seen++ / FILES_IN_A_ROW % copier->shares != copier->share)))
            continue;
        const char *to = path_join(into, node->name);
        if (strchr(node->name, MODULE_MARK))
            to = path_join(copier->into, path_unmarked(path_below(copier->into, to)));
        if (S_ISDIR(node->mode)) {
            int inner = openat(dir, path_name(to), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

            if (mkdir(to, 0700) == 0 ? chmod(to, (node->mode & 07777) | S_IRWXU) < 0
                                     : errno != EEXIST)
                vault_fail_errno(vault, "cannot create %s", to);
            copy_folder(copier, inner, node->id, to);
            if (inner >= 0)
                close(inner);
        } else if (node_is(*node, NODE_LINKED)) {
            link_restore(vault, *node, to, to);
        } else if (!copy_from_project(copier, dir, *node, to)) {
            node_write(vault, *node, to);
        }
    }
    if (copier->share == 0)
        vault_progress(vault, "making the workspace", copier->seen);
    vault_release(vault, mark);
}

void copy_out(const struct worktree *project, struct id root, const char *into)
{
    struct vault *vault = project->vault;
    struct copier copier = {project, into, stamps_open(vault, project->dir), .shares = 1};
    int dir = open(project->root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const char *complaint = vault_scratch(vault);
    long processors = sysconf(_SC_NPROCESSORS_ONLN);
    pid_t helpers[MOST_PROCESSES] = {0};

    store_flush(vault);
    git_pipe_close(&vault->store->reader);
    if (copier.stamps.old_size > (size_t)FILES_IN_A_ROW * MOST_PROCESSES && processors > 1)
        copier.shares = processors < MOST_PROCESSES ? (size_t)processors : MOST_PROCESSES;
    for (size_t i = 1; i < copier.shares && !vault->err.message; i++) {
        if ((helpers[i] = fork()) < 0)
            vault_fail_errno(vault, "cannot copy the project");
        if (helpers[i] != 0)
            continue;
        copier.share = i;
        copy_folder(&copier, dir, root, into);
        if (vault->err.message)
            file_write(complaint, vault->err.message, 0600, &(struct err){0});
        _exit(vault->err.message ? 1 : 0);
    }
    copy_folder(&copier, dir, root, into);
    for (size_t i = 1; i < copier.shares; i++)
        if (helpers[i] > 0 && process_await(helpers[i]) != 0)
            vault_fail(vault, "%s",
                       file_peek(complaint) ? file_peek(complaint) : "cannot copy the project");
    stamps_close(&copier.stamps);
    close(dir);
}
