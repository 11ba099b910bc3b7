/*
 * Runs the host's git. A repository that a tool could configure is read and written through a
 * stand-in: one in the scratch folder, with a config that dbox wrote.
 */
#include "work/vault.h"

static struct list argv_of(const struct vault *vault, const struct git_call *call)
{
    const char *dir = call->work_tree ? call->work_tree : call->git_dir;
    struct git_target target = {.dir = dir ? dir : vault->project.root,
                                .git_dir = call->git_dir,
                                .work_tree = call->work_tree,
                                .index = call->index,
                                .objects = call->objects};

    return git_argv(target, call->words);
}

/* Runs git, fills the call's `output` and `errors`, and returns the exit status. */
int git_call(struct vault *vault, struct git_call *call)
{
    FILE *input = call->long_input ? call->long_input : tmpfile();

    if (input)
        fwrite(buf_text(&call->input), 1, call->input.len, input);
    if (input && (vault->err.message || ferror(input))) {
        fclose(input);
        input = NULL;
    }
    int status = git_run(argv_of(vault, call), input, call->may_hang, &call->output, &call->errors);
    if (status < 0)
        vault_fail_errno(vault, "cannot run git");
    return status;
}

/* Returns git's trimmed output, or NULL if git fails. That is no error of the vault. */
const char *git_try(struct vault *vault, const char *git_dir, struct list words)
{
    struct git_call call = {.git_dir = git_dir, .words = words};

    return git_call(vault, &call) == 0 ? text_trim(buf_text(&call.output)) : NULL;
}

/* Returns git's output. If git fails, so does the vault. */
struct buf git_output(struct vault *vault, struct git_call call)
{
    if (git_call(vault, &call) == 0)
        return call.output;
    if (!vault->err.message) {
        err_set(&vault->err, "git has failed, and says:");
        vault->err.hint = fmt("%.2000s", text_trim(buf_text(&call.errors)));
    }
    return (struct buf){0};
}

/* Like git_output, for a trimmed text. */
const char *git_need(struct vault *vault, const char *git_dir, struct list words, struct buf input)
{
    struct buf output =
        git_output(vault, (struct git_call){.git_dir = git_dir, .words = words, .input = input});

    return text_trim(buf_text(&output));
}

/* Starts a git that answers one question after another, unless it runs already. */
bool git_pipe_open(struct vault *vault, struct git_pipe *pipe, struct git_call call)
{
    int in[2], out[2];

    if (pipe->pid > 0 || vault->err.message)
        return pipe->pid > 0;
    if (pipe_private(in) < 0 || pipe_private(out) < 0) {
        vault_fail_errno(vault, "cannot run git");
        return false;
    }
    signal(SIGPIPE, SIG_IGN); /* git dies of a damaged object */
    if (process_start(argv_of(vault, &call), (int[]){in[0], out[1], -1}, &pipe->pid) < 0)
        vault_fail_errno(vault, "cannot run git");
    close(in[0]);
    close(out[1]);
    pipe->to = in[1];
    if (!(pipe->from = fdopen(out[0], "r")))
        abort();
    return pipe->pid > 0;
}

void git_pipe_close(struct git_pipe *pipe)
{
    if (pipe->from) {
        close(pipe->to);
        fclose(pipe->from);
    }
    if (pipe->pid > 0) {
        kill(pipe->pid, SIGKILL);
        process_await(pipe->pid);
    }
    *pipe = (struct git_pipe){0};
}

bool git_config_says_sha256(const char *config)
{
    return config && strcasestr(config, "objectformat = sha256");
}

/* Makes an empty repository at `dir`, unless there is one. Returns `dir`. */
const char *git_make_dir(struct vault *vault, const char *dir, struct git_format format)
{
    const char *config = fmt("[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\n%s%s",
                             format.is_sha256 ? "objectformat = sha256\n" : "",
                             format.is_reftable ? "refstorage = reftable\n" : "");
    const char *const files[][2] = {{"HEAD", "ref: refs/heads/none\n"}, {"config", config}};

    FOR_EACH_TEXT (folder, LIST("objects/info", "objects/pack", "refs"))
        dir_make(path_join(dir, folder), 0700, vault_err(vault));
    for (size_t i = 0; i < COUNT(files) && !vault->err.message; i++)
        if (!streq(file_peek(path_join(dir, files[i][0])), text_trim(files[i][1])))
            file_write(path_join(dir, files[i][0]), files[i][1], 0600, &vault->err);
    return dir;
}

/*
 * Lets the repository at `dir` read the objects of one in a worktree: those in the store, and those
 * that it borrows. What a workspace's own alternates name is never followed.
 */
void git_lend_objects(const struct worktree *worktree, const char *git_dir, const char *dir,
                      struct git_format format)
{
    struct vault *vault = worktree->vault;
    const char *objects = path_join(git_common_dir(git_dir), "objects");
    const char *own = worktree_file(worktree, objects);
    const char *named = worktree->workspace ? fmt("%s/borrowed/%s", worktree->dir, objects)
                                            : file_peek(path_join(own, "info/alternates"));
    struct list lenders = list_lines(named ? named : "");
    struct buf alternates = {0};

    list_add(&lenders, pack_path(vault, format.is_sha256 ? PACK_SHA256 : PACK_SHA1, "..", ""));
    FOR_EACH_TEXT (lender, lenders)
        if (*lender && path_is_dir(path_absolute(own, lender)))
            buf_fmt(&alternates, "%s\n", path_absolute(own, lender));
    if (!vault->err.message)
        file_write(path_join(dir, "objects/info/alternates"), buf_text(&alternates), 0600,
                   &vault->err);
}
