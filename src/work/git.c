/* Runs the host's git: on the project's guarded repository, or on one that dbox has made itself. */
#include "work/vault.h"

struct list git_call_argv(const struct vault *vault, const struct git_call *call)
{
    const char *dir = call->work_tree ? call->work_tree : call->git_dir;
    struct git_target target = {.dir = dir ? dir : vault->root,
                                .git_dir = call->git_dir,
                                .work_tree = call->work_tree,
                                .index = call->index,
                                .objects = call->objects};

    return git_argv(target, call->words);
}

/* Waits for git, and kills it if it takes too long. */
static int await_briefly(pid_t pid)
{
    enum { MOST_MS = 20000 };
    int status = 0;

    for (int64_t begun_ms = clock_ms(); waitpid(pid, &status, WNOHANG) == 0; sleep_ms(1))
        if (clock_ms() - begun_ms > MOST_MS)
            kill(pid, SIGKILL);
    return process_status(status);
}

/* Runs git, fills the call's `output` and `errors`, and returns the exit status. */
int git_call(struct vault *vault, struct git_call *call)
{
    FILE *files[] = {tmpfile(), tmpfile(), tmpfile()};
    int status = -1;
    pid_t pid;

    if (!vault->err.message && files[0] && files[1] && files[2] &&
        write_all(fileno(files[0]), call->input.data, call->input.len) == 0 &&
        lseek(fileno(files[0]), 0, SEEK_SET) == 0 &&
        process_start(git_call_argv(vault, call),
                      (int[]){fileno(files[0]), fileno(files[1]), fileno(files[2])}, &pid) == 0) {
        status = call->may_hang ? await_briefly(pid) : process_await(pid);
        call->output = read_all(fileno(files[1]));
        call->errors = read_all(fileno(files[2]));
    } else {
        vault_fail_errno(vault, "cannot run git");
    }
    for (size_t i = 0; i < COUNT(files); i++)
        if (files[i])
            fclose(files[i]);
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

/* Like git_output, for the records that -z prints. */
struct list git_paths(struct vault *vault, struct git_call call)
{
    return records_of(git_output(vault, call));
}

/* Returns the commit that the project is on, or "". */
const char *git_head(struct vault *vault)
{
    const char *head = git_try(vault, NULL, LIST("rev-parse", "-q", "--verify", "HEAD"));

    return head ? head : "";
}

bool vault_has_repository(const struct vault *vault)
{
    return path_is_file(path_join(vault_place(vault, vault->own_git), "HEAD"));
}

/* Makes an empty repository in the scratch folder, with the project's formats if `like_project`. */
const char *git_make_dir(struct vault *vault, const char *name, bool like_project)
{
    const char *dir = path_join(vault->scratch, name);
    const char *own =
        like_project ? file_peek(path_join(vault_place(vault, vault->git), "config")) : NULL;
    struct buf config = {0};

    if (path_exists(dir) || vault->err.message)
        return dir;
    buf_str(&config, "[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\n");
    if (own && strcasestr(own, "objectformat = sha256"))
        buf_str(&config, "objectformat = sha256\n");
    if (own && strcasestr(own, "refstorage = reftable"))
        buf_str(&config, "refstorage = reftable\n");
    FOR_EACH_TEXT (folder, LIST("objects/info", "refs", "info"))
        dir_make(path_join(dir, folder), 0700, vault_err(vault));
    file_write(path_join(dir, "HEAD"), "ref: refs/heads/none\n", 0600, vault_err(vault));
    file_write(path_join(dir, "config"), config.data, 0600, vault_err(vault));
    return dir;
}
