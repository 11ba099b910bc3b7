/* --allow and --deny: record whether the user trusts a project's .dbox.lua or devcontainer.json. */
#include "cli/cli.h"

/* Resolves the project with the tool `shell`, which mounts it and adds nothing else. */
static struct spec *try_project(const struct host *host)
{
    struct tool tool = catalog_tool(host, "shell", "default");

    return resolve(host, &tool, &(struct invocation){0});
}

/* Finds the file to approve: a .dbox.lua, or else a devcontainer.json. */
static int find_file(const struct host *host, const char **file, struct err *err)
{
    if (host_need_cwd(host, err) < 0)
        return -1;
    if ((*file = project_file_find(host)))
        return 0;
    const struct spec *spec = try_project(host);
    *file = spec->unapproved     ? spec->unapproved
            : spec->devcontainer ? spec->devcontainer->file
                                 : devcontainer_find(host);
    return *file ? 0
                 : fail(err, "there is no " PROJECT_FILE
                             " here, or above in this repository, and no devcontainer.json");
}

/* A diff against the approved copy, or NULL if none can be made. */
static const char *changes(const char *approved, const char *text)
{
    const char *before = fmt("%s.before", approved), *after = fmt("%s.after", approved), *old;
    struct buf output = {0};
    struct err err;
    bool differs = file_read_text(approved, &old, &err) == 0 &&
                   file_replace(before, old, &err) == 0 && file_replace(after, text, &err) == 0 &&
                   process_query(LIST("diff", "-u", "-L", "allowed", "-L", "now", before, after),
                                 &output, &err) == 1;

    unlink(before);
    unlink(after);
    return differs ? buf_text(&output) : NULL;
}

/* The length of a UTF-8 control that text_printable lets by: C1, or one that reorders text. */
static size_t control_length(const unsigned char *at)
{
    if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
        return 2;
    bool reorders = at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) ||
                                      (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
    return reorders ? 3 : 0;
}

/* Prints a line with controls escaped, so that the user sees what Lua will read. */
static void print_plainly(FILE *out, const char *line)
{
    size_t to_escape = 0;

    for (const unsigned char *at = (const unsigned char *)text_printable(line); *at; at++) {
        to_escape = to_escape > 1 ? to_escape - 1 : control_length(at);
        fprintf(out, to_escape ? "\\x%02x" : "%c", *at);
    }
    fputc('\n', out);
}

/* Shows the file, or what changed in it. `bytes` is NULL if a run has removed it. */
static int show(const struct host *host, const char *file, const struct buf *bytes, FILE *out,
                struct err *err)
{
    enum approval approval = approval_of(host, file, bytes);
    const char *text = "", *shown = NULL;

    if (bytes && text_from_saved(*bytes, &text, err) < 0)
        return with_origin(err, ((struct origin){file, 0}));
    if (approval == CHANGED || approval == DISTURBED)
        shown = changes(approval_path(host, file, approval == CHANGED ? ALLOWED : DISTURBED), text);
    if (approval == DISTURBED)
        note("a run has %s %s:", bytes ? "changed" : "removed", file);
    else
        note(shown ? "%s has changed:" : "%s says:", file);
    FOR_EACH_TEXT (line, list_lines(shown ? shown : text))
        print_plainly(out, line);
    fflush(out);
    return 0;
}

/* Saves an approval that holds on every branch and in every worktree. */
static int keep_for_repository(const struct host *host, const char *file, const char *text,
                               struct err *err)
{
    return file_replace(path_join(approval_folder(host, file), sha256_hex(text)), text, err);
}

/* Records the approval of `bytes`. They are NULL if the user accepts that the file is gone. */
static int record(const struct host *host, const char *file, const struct buf *bytes,
                  struct err *err)
{
    const char *last = approval_path(host, file, ALLOWED);
    struct buf earlier = {0};

    /* dbox 0.3 kept only the last approval, and not for the repository. */
    if (file_read(last, &earlier, &(struct err){0}) == 0 &&
        keep_for_repository(host, file, buf_text(&earlier), err) < 0)
        return -1;
    if (bytes && (keep_for_repository(host, file, buf_text(bytes), err) < 0 ||
                  file_replace(last, buf_text(bytes), err) < 0))
        return -1;
    unlink(approval_path(host, file, DISTURBED));
    unlink(approval_path(host, file, DENIED));
    return 0;
}

/*
 * Shows the file and asks. Returns whether it was approved, or -1. During a run the question is
 * unexpected, so Enter means no.
 */
int allow_review(const struct host *host, const char *file, enum manner manner, struct err *err)
{
    struct buf bytes = {0}, *present = path_exists(file) ? &bytes : NULL;

    if ((present && approval_read(host, file, &bytes, err) < 0) ||
        show(host, file, present, manner == IN_A_RUN ? stderr : stdout, err) < 0)
        return -1;
    if (manner != UNASKED && !ask(present ? "Allow it?" : "Go on without it?", manner == ASKED_FOR))
        return 0;
    return record(host, file, present, err) < 0 ? -1 : 1;
}

/* Says this once what would be noise in every run. */
static void remark_on_devcontainer(const struct spec *spec)
{
    const struct devcontainer *own = spec->devcontainer;
    struct list others = {0};

    if (own->for_editors.len > 0)
        note("only an editor has a use for: %s", list_join(own->for_editors, ", "));
    FOR_EACH_TEXT (file, devcontainer_choices(&spec->host))
        if (!streq(file, own->file))
            list_add(&others, text_printable(path_short(file)));
    if (others.len > 0)
        note("the setting `devcontainer` can choose another: %s", list_join(others, ", "));
}

/* Tells the user whether the file that was just approved has errors. */
static void report_problems(const struct host *host, const char *file)
{
    struct spec *spec = try_project(host);
    bool can_run = true;

    spec_check(spec, false);
    for (const struct problem *problem = spec->problems; problem; problem = problem->next) {
        if (!streq(problem->err.origin.file, file))
            continue;
        report_warning(&problem->err);
        can_run &= problem->is_warning;
    }
    if (spec->devcontainer && streq(spec->devcontainer->file, file))
        remark_on_devcontainer(spec);
    if (can_run)
        note("allowed, until it changes");
    else
        note("allowed, but it could not run as it is; correct it, or ignore it with `d --deny`");
}

static int allow(const struct command *command, const char *file, struct err *err)
{
    enum manner manner = can_ask() && !(command->modifiers & M_YES) ? ASKED_FOR : UNASKED;
    int approved = allow_review(&command->host, file, manner, err);

    if (approved <= 0)
        return approved < 0 ? -1 : fail(err, "not allowed");
    if (path_exists(file))
        report_problems(&command->host, file);
    return 0;
}

/* If the .dbox.lua asks for a devcontainer.json, that is reviewed next. */
int verb_allow(struct command *command, struct err *err)
{
    const char *file = NULL;

    if (find_file(&command->host, &file, err) < 0 || allow(command, file, err) < 0)
        return -1;
    const char *next = try_project(&command->host)->unapproved;
    return next && !streq(next, file) ? allow(command, next, err) : 0;
}

int verb_deny(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    const char *file = NULL;

    if (find_file(host, &file, err) < 0 ||
        file_replace(approval_path(host, file, DENIED), file, err) < 0)
        return -1;
    unlink(approval_path(host, file, ALLOWED));
    unlink(approval_path(host, file, DISTURBED));
    tree_remove(approval_folder(host, file));
    note("ignoring %s until you run `d --allow`", file);
    return 0;
}
