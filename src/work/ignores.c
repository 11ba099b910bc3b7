/* Asks one `git check-ignore` about all the paths of a walk, since only git knows all its rules. */
#include "work/vault.h"

enum { ANSWER_MS = 5000 }; /* a FIFO in the place of a .gitignore makes git wait for ever */

/* True if a pattern of `snapshot_skip` names the path. One without a slash matches at any depth. */
bool skip_matches(struct list patterns, const char *path)
{
    FOR_EACH_TEXT (pattern, patterns)
        if (fnmatch(pattern, strchr(pattern, '/') ? path : path_name(path), 0) == 0 ||
            (starts_with(pattern, "**/") && fnmatch(pattern + strlen("**/"), path, 0) == 0))
            return true;
    return false;
}

/* Finds the folder's git directory, as a path of the snapshot. A `.git` file may name one. */
static const char *git_dir_of(const struct ignores *ignores)
{
    const struct worktree *worktree = ignores->worktree;
    const char *dir = *ignores->folder ? path_join(ignores->folder, ".git") : worktree->own_git;
    const char *file = worktree_file(worktree, dir), *link = file_peek(file);

    if (!link || !starts_with(link, "gitdir:"))
        return dir;
    const char *named = worktree_path(
        worktree, path_absolute(path_parent(file), text_trim(link + strlen("gitdir:"))));
    return named ? named : dir;
}

/* Prepares a call on a stand-in that has the repository's excludes, index and objects. */
static struct git_call call_for(const struct ignores *ignores, const char *words)
{
    const struct worktree *worktree = ignores->worktree;
    struct vault *vault = worktree->vault;
    const char *git_dir = git_dir_of(ignores), *own = worktree_file(worktree, git_dir);
    const char *common = worktree_file(worktree, git_common_dir(git_dir));
    const char *excluded = file_peek(path_join(common, "info/exclude"));
    struct git_format format = {.is_sha256 =
                                    git_config_says_sha256(file_peek(path_join(common, "config")))};
    const char *dir = git_make_dir(vault, vault_scratch(vault), format);

    git_lend_objects(worktree, git_dir, dir, format);
    file_replace(path_join(dir, "info/exclude"), excluded ? excluded : "", vault_err(vault));
    FOR_EACH_TEXT (name, dir_names(own))
        if ((streq(name, "index") || starts_with(name, "sharedindex.")) &&
            symlink(path_join(own, name), path_join(dir, name)) < 0)
            vault_fail_errno(vault, "cannot write in %s", dir);
    return (struct git_call){.git_dir = dir,
                             .work_tree = worktree_file(worktree, ignores->folder),
                             .may_hang = true,
                             .words = list_split(words, " ")};
}

/* Lists all that a repository ignores and does not track. A folder ends with a slash. */
struct list ignores_list(const struct worktree *worktree, const char *folder)
{
    struct git_call call =
        call_for(&(struct ignores){.worktree = worktree, .folder = folder},
                 "ls-files -z --others --ignored --exclude-standard --directory");
    struct list paths = {0};

    if (git_call(worktree->vault, &call) == 0)
        FOR_EACH_TEXT (path, records_of(call.output))
            list_add(&paths, fmt("%s/%s", folder, path));
    return paths;
}

void ignores_close(struct ignores *ignores)
{
    git_pipe_close(&ignores->pipe);
    free(ignores->tracked);
    ignores->tracked = NULL;
    ignores->tracked_len = 0;
    ignores->has_failed = true;
}

/*
 * True if git ignores the path. Its answer has four fields: a file, a line, a pattern and the path.
 * If git does not answer, nothing counts as ignored.
 */
static bool ask(struct ignores *ignores, const char *path)
{
    const char *question = fmt("./%s", path);
    struct pollfd from = {.fd = fileno(ignores->pipe.from), .events = POLLIN};
    struct buf answer = {0};
    char chunk[4096];
    ssize_t got = write_all(ignores->pipe.to, question, strlen(question) + 1) < 0 ? -1 : 1;

    while (got > 0 && (records_of(answer).len < 4 || buf_text(&answer)[answer.len - 1])) {
        got = poll(&from, 1, ANSWER_MS) == 0 ? 0 : read(from.fd, chunk, sizeof(chunk));
        buf_add(&answer, chunk, got > 0 ? (size_t)got : 0);
    }
    if (got <= 0)
        ignores_close(ignores);
    return got > 0 && !strchr("!", *records_of(answer).at[2]);
}

/* Tracked files that a rule matches are rare, so they are listed once, at the first match. */
static bool holds_tracked(struct ignores *ignores, const char *path)
{
    if (!ignores->knows_tracked) {
        struct git_call call =
            call_for(ignores, "ls-files -z --cached --ignored --exclude-standard");

        if (git_call(ignores->worktree->vault, &call) == 0 &&
            (ignores->tracked = malloc(call.output.len + 1)))
            memcpy(ignores->tracked, buf_text(&call.output),
                   ignores->tracked_len = call.output.len);
        ignores->knows_tracked = true;
    }
    for (size_t at = 0; ignores->tracked && at < ignores->tracked_len;
         at += strlen(ignores->tracked + at) + 1)
        if (path_below(path, ignores->tracked + at))
            return true;
    return false;
}

/*
 * True if git ignores a path of the worktree, and tracks nothing there. For a folder, the question
 * is about a new file in it, since a .venv or the like may ignore its own contents.
 */
bool ignores_match(struct ignores *ignores, const char *path, bool is_folder)
{
    const char *below = *ignores->folder ? path_below(ignores->folder, path) : path;

    if (!ignores->has_failed && !ignores->pipe.pid)
        ignores->has_failed =
            !git_pipe_open(ignores->worktree->vault, &ignores->pipe,
                           call_for(ignores, "check-ignore --no-index --stdin -z -v -n"));
    return !ignores->has_failed && below &&
           ask(ignores, is_folder ? path_join(below, "any") : below) &&
           !holds_tracked(ignores, below);
}
