/* Shows changes as `git diff` does, from two commits that hold the changed files alone. */
#include "term/term.h"
#include "work/history.h"

static void add_quoted(FILE *stream, const char *path)
{
    fputc('"', stream);
    for (const unsigned char *c = (const unsigned char *)path; *c; c++)
        fprintf(stream, *c < ' ' || *c == '"' || *c == '\\' ? "\\%03o" : "%c", *c);
    fputs("\"\n", stream);
}

/* A file that is held by a link is too large to show. Its id stands for it, as a binary file. */
static void add_file(struct vault *vault, FILE *stream, const char *path, struct node node)
{
    uint64_t mark = arena_mark();
    struct buf bytes = {0};

    if (node_is(node, NODE_LINKED))
        buf_add(&bytes, id_text(node.id), ID_LEN + 1);
    else
        bytes = blob_read(vault, node.id);
    fprintf(stream, "M %s inline ",
            S_ISLNK(node.mode)    ? "120000"
            : node.mode & S_IXUSR ? "100755"
                                  : "100644");
    add_quoted(stream, path);
    fprintf(stream, "data %zu\n", bytes.len);
    fwrite(buf_text(&bytes), 1, bytes.len, stream);
    vault_release(vault, mark);
}

/* Makes the commits refs/dbox/before and refs/dbox/after. */
static void import(struct vault *vault, const char *git_dir, struct changes files)
{
    struct git_call call = {
        .git_dir = git_dir,
        .long_input = tmpfile(),
        .words = list_split("-c fastimport.unpackLimit=0 -c core.fsync=none -c core.compression=0 "
                            "fast-import --quiet --date-format=now",
                            " ")};

    if (!call.long_input) {
        vault_fail_errno(vault, "cannot make a temporary file");
        return;
    }
    for (int is_after = 0; is_after <= 1; is_after++) {
        fprintf(call.long_input, "commit refs/dbox/%s\ncommitter dbox <> now\ndata 0\n",
                is_after ? "after" : "before");
        FOR_EACH_CHANGE (file, files)
            if (node_is_file(is_after ? file->to : file->from))
                add_file(vault, call.long_input, file->path, is_after ? file->to : file->from);
    }
    git_output(vault, call);
}

/* Builds the arguments of `git diff`. The user's paths are relative to the current directory. */
static struct list diff_words(const struct vault *vault, struct list options)
{
    struct list words = LIST("diff", "--no-ext-diff", "--no-textconv"), paths = {0};
    const char *here = path_real(vault->host->cwd);
    bool is_past_options = false;

    FOR_EACH_TEXT (option, options) {
        const char *below = path_below(vault->project.root, path_absolute(here, option));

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
        bool is_control = (c || out == stderr) && c != '\t' && (c < ' ' || c == 0x7f) &&
                          !(c == '\r' && i + 1 == len);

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

static bool has_option(struct list options)
{
    FOR_EACH_TEXT (option, options)
        if (option[0] == '-' && !streq(option, "--"))
            return true;
    return false;
}

/* The heading goes before a plain diff. Options most often mean that a script reads the output. */
static struct buf with_heading(struct buf diff, struct list heading, struct list options)
{
    struct buf text = {0};

    FOR_EACH_TEXT (line, heading) {
        if (!has_option(options))
            buf_fmt(&text, "%s\n", line);
        else if (isatty(STDERR_FILENO))
            note("%s", text_printable(line));
    }
    if (text.len == 0)
        return diff;
    buf_str(&text, diff.len > 0 ? "\n" : "");
    buf_add(&text, buf_text(&diff), diff.len);
    return text;
}

/* Returns git's status. --binary output is not escaped, so that `git apply` can read it. */
int diff_show(struct vault *vault, struct changes files, struct list heading, struct list options,
              struct err *err)
{
    if (vault->err.message || files.len + heading.len + options.len == 0)
        return vault_close(vault, err);

    struct git_call call = {.git_dir =
                                git_make_dir(vault, vault_scratch(vault), (struct git_format){0})};
    import(vault, call.git_dir, files);
    call.words = diff_words(vault, options);
    int status = git_call(vault, &call);
    call.output = with_heading(call.output, heading, options);
    const char *pager =
        isatty(STDOUT_FILENO) ? git_try(vault, call.git_dir, LIST("var", "GIT_PAGER")) : NULL;
    if (status > 1)
        vault_fail(vault, "git diff: %s", text_before(buf_text(&call.errors), "\n"));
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

/* Prints changes on stderr, for a question about them. A zero byte in a file must not hide it. */
void diff_print(struct vault *vault, struct changes files)
{
    struct git_call call = {.git_dir =
                                git_make_dir(vault, vault_scratch(vault), (struct git_format){0}),
                            .words = diff_words(vault, LIST("--text", "--no-renames"))};

    import(vault, call.git_dir, files);
    print_all(stderr, git_output(vault, call), *paint(STDERR_FILENO, BOLD, "") != '\0');
}
