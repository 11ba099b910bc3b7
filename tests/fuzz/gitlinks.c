/* An index that a run wrote: if dbox is sure that it has no gitlink, then git finds none in it. */
#include "project/gitfiles.c" /* for its reader, so that most inputs need no file and no git */

#include "fuzz.h"

static bool may_hold_the_mode(const char *data, size_t len)
{
    for (size_t at = 0; at + sizeof(uint32_t) <= len; at++)
        if ((number_at(data + at) & S_IFMT) == GITLINK)
            return true;
    return false;
}

void check_input(const char *data, size_t len)
{
    if (!has_only_files((struct buf){(char *)data, len, 0}) || !may_hold_the_mode(data, len))
        return;

    const char *dir = folder_fresh();
    FOR_EACH_TEXT (name, LIST("HEAD", "objects/none", "refs/none"))
        folder_put(dir, name, "ref: refs/heads/a\n", strlen("ref: refs/heads/a\n"));
    struct git_target target = {
        .dir = "/", .git_dir = dir, .work_tree = "/", .index = folder_put(dir, "index", data, len)};
    /* With threads, git reads a small index as it would read a large one. */
    struct buf listing = git_query(target, list_split("-c index.threads=3 ls-files -sz", " "), "");
    FOR_EACH_TEXT (record, records_of(listing))
        assert((strtoul(record, NULL, 8) & S_IFMT) != GITLINK);
}
