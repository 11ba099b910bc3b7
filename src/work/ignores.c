/* Asks one `git check-ignore` about all the paths of a walk, since only git knows all its rules. */
#include "work/vault.h"

enum { ANSWER_MS = 5000 }; /* a FIFO in the place of a .gitignore makes git wait for ever */

static void start(struct ignores *ignores)
{
    struct vault *vault = ignores->vault;
    const char *dir = git_make_dir(vault, "ignores", false);
    const char *excluded = file_peek(path_join(vault_place(vault, vault->git), "info/exclude"));
    struct git_call call = {.git_dir = dir,
                            .work_tree = ignores->root,
                            .words = list_split("check-ignore --no-index --stdin -z -v -n", " ")};
    int in[2], out[2];

    ignores->pid = -1;
    if (file_write(path_join(dir, "info/exclude"), excluded ? excluded : "", 0600,
                   vault_err(vault)) < 0 ||
        pipe_private(in) < 0 || pipe_private(out) < 0)
        return;
    if (process_start(git_call_argv(vault, &call), (int[]){in[0], out[1], -1}, &ignores->pid) < 0)
        ignores->pid = -1;
    close(in[0]);
    close(out[1]);
    ignores->to = in[1];
    ignores->from = out[0];
}

void ignores_close(struct ignores *ignores)
{
    if (ignores->pid > 0) {
        close(ignores->to);
        close(ignores->from);
        kill(ignores->pid, SIGKILL);
        process_await(ignores->pid);
    }
    ignores->pid = -1;
    free(ignores->tracked);
    ignores->tracked = NULL;
    ignores->tracked_len = 0;
}

/*
 * True if git ignores the path. Its answer has four fields: a file, a line, a pattern and the path.
 * If git does not answer, nothing counts as ignored.
 */
static bool ask(struct ignores *ignores, const char *path)
{
    const char *question = fmt("./%s", path);
    struct buf answer = {0};
    char chunk[4096];
    ssize_t got = write_all(ignores->to, question, strlen(question) + 1) < 0 ? -1 : 1;

    while (got > 0 && (records_of(answer).len < 4 || buf_text(&answer)[answer.len - 1])) {
        got = poll(&(struct pollfd){.fd = ignores->from, .events = POLLIN}, 1, ANSWER_MS) == 0
                  ? 0
                  : read(ignores->from, chunk, sizeof(chunk));
        buf_add(&answer, chunk, got > 0 ? (size_t)got : 0);
    }
    if (got <= 0)
        ignores_close(ignores);
    return got > 0 && !strchr("!", *records_of(answer).at[2]);
}

/*
 * Prepares the call that lists tracked files which a rule matches. If a tool may have made the
 * repository, git reads only its index.
 */
static struct git_call listing_of_tracked(const struct ignores *ignores)
{
    struct git_call call = {
        .words = LIST("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"),
        .may_hang = true};
    const char *dir = path_join(ignores->root, ".git");

    if (!ignores->is_workspace && streq(ignores->root, ignores->vault->root) &&
        vault_has_repository(ignores->vault))
        return call;
    const char *link = path_is_file(dir) ? file_peek(dir) : NULL;
    if (link && starts_with(link, "gitdir:"))
        dir = path_absolute(ignores->root, text_trim(link + strlen("gitdir:")));
    call.git_dir = git_make_dir(ignores->vault, "indexes", true);
    call.work_tree = ignores->root;
    call.index = path_join(dir, "index");
    return call;
}

/* Tracked files that a rule matches are rare, so they are listed once, at the first match. */
static bool holds_tracked(struct ignores *ignores, const char *path)
{
    if (ignores->asks_index && path_exists(path_join(ignores->root, ".git"))) {
        struct git_call call = listing_of_tracked(ignores);

        if (git_call(ignores->vault, &call) == 0 &&
            (ignores->tracked = malloc(call.output.len + 1)))
            memcpy(ignores->tracked, buf_text(&call.output),
                   ignores->tracked_len = call.output.len);
    }
    ignores->asks_index = false;
    for (size_t at = 0; ignores->tracked && at < ignores->tracked_len;
         at += strlen(ignores->tracked + at) + 1)
        if (path_below(path, ignores->tracked + at))
            return true;
    return false;
}

bool ignores_match(struct ignores *ignores, const char *path)
{
    if (ignores->pid == 0)
        start(ignores);
    return ignores->pid > 0 && ask(ignores, path) && !holds_tracked(ignores, path);
}
