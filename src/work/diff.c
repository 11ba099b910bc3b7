/* Shows changes as `git diff` does, from two commits that hold the changed files alone. */
#include "term/term.h"
#include "work/vault.h"

/* Keeps the changes to files below `scope`, and drops those to folders and to git's own files. */
struct changes files_among(struct changes changes, const char *scope)
{
    struct changes files = {0};

    FOR_EACH_CHANGE (change, changes)
        if ((node_is_file(change->from) || node_is_file(change->to)) &&
            git_part_of(change->path, NULL) == NOT_GIT &&
            (!*scope || path_below(scope, change->path)))
            changes_add(&files, *change);
    return files;
}

static void add_quoted(struct buf *stream, const char *path)
{
    buf_str(stream, "\"");
    for (const unsigned char *c = (const unsigned char *)path; *c; c++)
        if (*c < ' ' || *c == '"' || *c == '\\')
            buf_fmt(stream, "\\%03o", *c);
        else
            buf_add(stream, c, 1);
    buf_str(stream, "\"\n");
}

/* Adds a commit to a fast-import stream. Removals come first, since a file may replace a folder. */
static void add_commit(struct vault *vault, struct buf *stream, const char *branch,
                       const char *parent, struct changes files, bool of_before)
{
    static const char message[] = "Uncommitted work";

    buf_fmt(stream, "commit refs/dbox/%s\nmark :1\ncommitter dbox <> now\ndata %zu\n%s\n", branch,
            strlen(message), message);
    if (*parent)
        buf_fmt(stream, "from %s\n", parent);
    for (int is_addition = 0; is_addition <= 1; is_addition++) {
        FOR_EACH_CHANGE (file, files) {
            struct node node = of_before ? file->from : file->to;

            if (node_is_file(node) != is_addition)
                continue;
            buf_str(stream, !is_addition          ? "D "
                            : S_ISLNK(node.mode)  ? "M 120000 inline "
                            : node.mode & S_IXUSR ? "M 100755 inline "
                                                  : "M 100644 inline ");
            add_quoted(stream, file->path);
            if (!is_addition)
                continue;
            struct buf bytes = blob_read(vault, node.id);
            buf_fmt(stream, "data %zu\n", bytes.len);
            buf_add(stream, buf_text(&bytes), bytes.len);
            arena_resize(bytes.data, 0);
        }
    }
}

static const char *import(struct vault *vault, const char *git_dir, struct buf stream)
{
    return git_need(vault, git_dir,
                    LIST("-c", "fastimport.unpackLimit=0", "-c", "core.fsync=none", "fast-import",
                         "--quiet", "--force", "--date-format=now"),
                    stream);
}

/* Makes a commit of the changes on top of `parent`, which may be "". Returns its id. */
const char *commit_of_changes(struct vault *vault, const char *git_dir, const char *parent,
                              struct changes files)
{
    struct buf stream = {0};

    add_commit(vault, &stream, "uncommitted", parent, files, false);
    buf_str(&stream, "\nget-mark :1\n");
    return import(vault, git_dir, stream);
}

/* Builds the arguments of `git diff`. The user's paths are relative to the current directory. */
static struct list diff_words(const struct vault *vault, struct list options)
{
    struct list words = LIST("diff", "--no-ext-diff", "--no-textconv"), paths = {0};
    const char *here = path_real(vault->host->cwd);
    bool is_past_options = false;

    FOR_EACH_TEXT (option, options) {
        const char *below = path_below(vault->root, path_absolute(here, option));

        if (!is_past_options && streq(option, "--"))
            is_past_options = true;
        else if (!is_past_options && option[0] == '-')
            list_add(&words, option);
        else
            list_add(&paths, option[0] == ':' || !below ? option : *below ? below : ".");
    }
    list_extend(&words, LIST("--no-color", "refs/dbox/before", "refs/dbox/after", "--"));
    list_extend(&words, paths);
    return words;
}

/* Prints a line of the diff. A tool wrote it, so control characters are made visible. */
static void print_line(FILE *out, const char *line, size_t len, bool has_colour)
{
    int colour =
        starts_with(line, "diff --git ") || starts_with(line, "+++ ") || starts_with(line, "--- ")
            ? BOLD
        : line[0] == '+'           ? GREEN
        : line[0] == '-'           ? RED
        : starts_with(line, "@@ ") ? CYAN
                                   : 0;

    if (has_colour && colour)
        fprintf(out, "\033[%dm", colour);
    for (size_t i = 0; i < len; i++) {
        unsigned char c = (unsigned char)line[i], next = (unsigned char)line[i + 1];
        bool is_control = c && c != '\t' && (c < ' ' || c == 0x7f) && !(c == '\r' && i + 1 == len);

        if (is_control)
            fprintf(out, "^%c", c ^ 0x40);
        else if (c == 0xc2 && next >= 0x80 && next <= 0x9f)
            fprintf(out, "<U+%04X>", (unsigned char)line[++i]);
        else
            fputc(c, out);
    }
    fputs(has_colour && colour ? "\033[0m" : "", out);
}

static void print_all(FILE *out, struct buf text, bool has_colour)
{
    for (const char *line = buf_text(&text), *end = line + text.len; line < end;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));

        print_line(out, line, (size_t)((newline ? newline : end) - line), has_colour);
        fputs(newline ? "\n" : "", out);
        line = newline ? newline + 1 : end;
    }
}

/* The pager is the user's own shell command, as it is for git. */
static void page(const char *pager, struct buf text)
{
    FILE *file = tmpfile();
    pid_t pid;

    if (file) {
        print_all(file, text, !env_value("NO_COLOR"));
        rewind(file);
    }
    setenv("LESS", "FRX", 0);
    if (file && process_start(LIST("sh", "-c", pager),
                              (int[]){fileno(file), STDOUT_FILENO, STDERR_FILENO}, &pid) == 0) {
        signal(SIGINT, SIG_IGN);
        process_await(pid);
    } else {
        print_all(stdout, text, false);
    }
    if (file)
        fclose(file);
}

/*
 * Shows the diff, closes the vault, and returns git's status. --binary output is not escaped, so
 * that `git apply` can read it.
 */
int diff_show(struct vault *vault, struct changes files, struct list options, struct err *err)
{
    struct git_call call = {.git_dir = git_make_dir(vault, "diff", false)};
    struct buf stream = {0};

    if (vault->err.message)
        return vault_close(vault, err);
    add_commit(vault, &stream, "before", "", files, true);
    add_commit(vault, &stream, "after", "", files, false);
    import(vault, call.git_dir, stream);
    call.words = diff_words(vault, options);
    int status = git_call(vault, &call);
    const char *pager =
        isatty(STDOUT_FILENO) ? git_try(vault, call.git_dir, LIST("var", "GIT_PAGER")) : NULL;
    if (status > 1)
        vault_fail(vault, "git diff: %s",
                   text_copy(buf_text(&call.errors), strcspn(buf_text(&call.errors), "\n")));
    if (vault_close(vault, err) < 0)
        return -1;
    if (pager && call.output.len > 0)
        page(pager, call.output);
    else if (!pager && list_has(options, "--binary"))
        fwrite(buf_text(&call.output), 1, call.output.len, stdout);
    else
        print_all(stdout, call.output, false);
    return status;
}
