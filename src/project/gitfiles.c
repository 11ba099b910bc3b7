/* Reads two kinds of git's files for hazards.c: an index, and a hook. */
#include "project/planning.h"

#include <sys/mman.h>

/*
 * False if an index is sure to have no gitlink, which saves starting git. A gitlink's mode is four
 * bytes of it, unless the index is split or sparse, and so has the extension "link" or "sdir".
 */
static bool may_have_gitlinks(const char *index)
{
    int fd = open(index, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct buf bytes = fd < 0 ? (struct buf){0} : read_all(fd);
    const char *start = buf_text(&bytes), *end = start + bytes.len;
    bool may_have = memmem(start, bytes.len, "sdir\0\0\0\0", 8) != NULL;

    /* Git looks only at the bits of a mode that give its type. */
    for (const char *at = start; !may_have && end - at >= 4; at++)
        may_have = at[0] == 0 && at[1] == 0 && (at[2] & 0xf0) == 0xe0;
    FOR_EACH_TEXT (name, dir_names(path_parent(index)))
        may_have |= strncasecmp(name, "sharedindex.", strlen("sharedindex.")) == 0;
    close(fd);
    arena_resize(bytes.data, 0);
    return may_have;
}

/* Returns the folders that an index records as repositories. */
struct list index_gitlinks(const char *index)
{
    struct git_target target = {
        .dir = "/", .git_dir = path_parent(index), .work_tree = "/", .index = index};
    struct list found = {0};

    if (!may_have_gitlinks(index))
        return found;
    /* A failure is harmless: git enters no folder from an index that it cannot read. */
    FOR_EACH_TEXT (record, records_of(git_query(target, LIST("ls-files", "--stage", "-z"), "")))
        if (starts_with(record, "16") && strchr(record, '\t'))
            list_add(&found, strchr(record, '\t') + 1);
    return found;
}

/* True for a hook that Git LFS writes into every repository that uses it. Only its message varies.
 */
bool hook_is_from_lfs(const char *hook)
{
    struct buf bytes = {0};

    if (path_is_link(hook) || file_read(hook, &bytes, &(struct err){0}) < 0 ||
        strlen(buf_text(&bytes)) != bytes.len)
        return false;
    FOR_EACH_TEXT (printer, LIST("echo >&2", "printf >&2 \"\\n%s\\n\\n\"")) {
        const char *start =
            fmt("#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { %s \"", printer);
        const char *message = bytes.data + (starts_with(bytes.data, start) ? strlen(start) : 0);

        if (message != bytes.data &&
            streq(message + strcspn(message, "\"$`"),
                  fmt("\"; exit 2; }\ngit lfs %s \"$@\"\n", path_name(hook))))
            return true;
    }
    return false;
}
