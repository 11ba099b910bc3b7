/* Reads two kinds of git's files for hazards.c: an index, and a hook. */
#include "project/planning.h"

enum { GITLINK = 0160000 };

static uint32_t number_at(const char *bytes)
{
    uint32_t number;

    memcpy(&number, bytes, sizeof(number));
    return ntohl(number);
}

/*
 * If it ends in this extension, git may read a large index by a table of offsets, and those can
 * lead to other entries than the ones that follow the header.
 */
static bool may_have_offsets(struct buf index)
{
    enum { FROM_END = 12 + 2 * SHA1_DIGEST_SIZE };

    return index.len >= FROM_END && memcmp(index.data + index.len - FROM_END, "EOIE", 4) == 0;
}

/* True if an index of version 2 or 3, with SHA-1, has files and symlinks alone. */
static bool has_only_files(struct buf index)
{
    enum { HEADER = 12, MODE_AT = 24, FLAGS_AT = 60, EXTENDED = 0x4000, LONG_NAME = 0xfff };
    size_t at = HEADER;

    if (index.len < HEADER || number_at(index.data + 4) > 3 || may_have_offsets(index))
        return false;
    for (uint32_t left = number_at(index.data + 8); left > 0; left--) {
        if (at + FLAGS_AT + sizeof(uint32_t) > index.len)
            return false;
        uint32_t type = number_at(index.data + at + MODE_AT) & S_IFMT;
        uint32_t flags = number_at(index.data + at + FLAGS_AT) >> 16;
        if ((type != S_IFREG && type != S_IFLNK) || (flags & LONG_NAME) == LONG_NAME)
            return false;
        at += (FLAGS_AT + (flags & EXTENDED ? 4 : 2) + (flags & LONG_NAME) + 8) & ~(size_t)7;
    }
    return true;
}

/* False if an index is sure to have no gitlink, as most are. That saves starting git. */
static bool may_have_gitlinks(const char *index)
{
    const char *dir = path_parent(index);
    struct buf config = {0};

    if (path_exists(path_join(dir, "commondir")) ||
        file_read(path_join(dir, "config"), &config, &(struct err){0}) < 0 ||
        strlen(config.data) < config.len || strcasestr(config.data, "objectformat"))
        return true;
    FOR_EACH_TEXT (name, dir_names(dir))
        if (starts_with(text_upper(spelling_folded(name)), "SHAREDINDEX."))
            return true;

    int fd = open(index, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct buf bytes = fd < 0 ? (struct buf){0} : read_all(fd);
    bool may_have = !has_only_files(bytes);
    close(fd);
    arena_resize(bytes.data, 0);
    return may_have;
}

/* Returns "." and the folders that an index records as repositories, or nothing if git fails. */
struct list index_gitlinks(const char *index)
{
    struct git_target target = {
        .dir = "/", .git_dir = path_parent(index), .work_tree = "/", .index = index};
    struct list found = LIST(".");

    if (!may_have_gitlinks(index))
        return found;
    /* A failure is harmless: git enters no folder from an index that it cannot read. */
    struct buf listing = git_query(target, LIST("ls-files", "--stage", "-z"), "");
    FOR_EACH_TEXT (record, records_of(listing))
        if ((strtoul(record, NULL, 8) & S_IFMT) == GITLINK && strchr(record, '\t'))
            list_add(&found, strchr(record, '\t') + 1);
    return listing.len > 0 ? found : (struct list){0};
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
