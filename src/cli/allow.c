/* --allow and --deny: record whether the user trusts a project's .dbox.lua. */
#include "cli/cli.h"

#include <unistd.h>

static int find_file(const struct host *host, const char **file, struct err *err)
{
    if (host_need_cwd(host, err) < 0)
        return -1;
    *file = project_file_find(host);
    return *file ? 0 : fail(err, "there is no " PROJECT_FILE " here, or above in this repository");
}

/* What changed since the approved copy, or NULL if that cannot be told. */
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

/* The user must see what Lua will read, and not what a terminal would make of it. */
static void print_plainly(const char *line)
{
    size_t to_escape = 0;

    for (const unsigned char *at = (const unsigned char *)text_printable(line); *at; at++) {
        to_escape = to_escape > 1 ? to_escape - 1 : control_length(at);
        printf(to_escape ? "\\x%02x" : "%c", *at);
    }
    putchar('\n');
}

int verb_allow(struct command *command, struct err *err)
{
    const struct host *host = &command->host;
    const char *file = NULL, *text;
    struct buf bytes = {0};

    if (find_file(host, &file, err) < 0 || file_read(file, &bytes, err) < 0)
        return -1;
    if (text_from_saved(bytes, &text, err) < 0)
        return with_origin(err, ((struct origin){file, 0}));

    const char *approved = approval_path(host, file, ALLOWED);
    const char *shown = approval_of(host, file, bytes) == CHANGED ? changes(approved, text) : NULL;
    note(shown ? "%s has changed:" : "%s says:", file);
    FOR_EACH_TEXT (line, list_lines(shown ? shown : text))
        print_plainly(line);
    fflush(stdout);
    if (can_ask() && !(command->modifiers & M_YES) && !ask("Allow it?"))
        return fail(err, "not allowed");
    if (file_replace(approved, buf_text(&bytes), err) < 0)
        return -1;
    unlink(approval_path(host, file, DENIED));
    note("allowed, until it changes");
    return 0;
}

int verb_deny(struct command *command, struct err *err)
{
    const char *file = NULL;

    if (find_file(&command->host, &file, err) < 0 ||
        file_replace(approval_path(&command->host, file, DENIED), file, err) < 0)
        return -1;
    unlink(approval_path(&command->host, file, ALLOWED));
    note("ignoring %s until you run `d --allow`", file);
    return 0;
}
