/* Brings a workspace's commits into the project's repository, on top of where that is now. */
#include "work/vault.h"

static const char *write_object(struct work *work, const char *type, const char *text)
{
    return git_need(work->vault, work->git_dir, LIST("hash-object", "-w", "--stdin", "-t", type),
                    bytes_of(text));
}

/* Returns a commit's tree, or the empty tree for "". */
static const char *tree_of(struct work *work, const char *commit)
{
    return *commit ? git_need(work->vault, work->git_dir,
                              LIST("rev-parse", fmt("%s^{tree}", commit)), bytes_of(""))
                   : write_object(work, "tree", "");
}

static const char *parent_line(const char *parent)
{
    return *parent ? fmt("parent %s\n", parent) : "";
}

/* Makes a throwaway commit of `tree`. */
static const char *stand_in(struct work *work, const char *tree, const char *parent)
{
    return write_object(work, "commit",
                        fmt("tree %s\n%sauthor dbox <> 0 +0000\ncommitter dbox <> 0 +0000\n\n",
                            tree, parent_line(parent)));
}

/* Merges three trees. Git before 2.40 cannot be given a base, so throwaway commits supply it. */
static const char *merge_trees(struct work *work, const char *base, const char *ours,
                               const char *theirs, struct list *conflicts)
{
    const char *root = stand_in(work, base, "");
    struct git_call call = {.git_dir = work->git_dir,
                            .words = LIST("merge-tree", "--write-tree", "--name-only",
                                          "--no-messages", "-z", stand_in(work, ours, root),
                                          stand_in(work, theirs, root))};
    int status = git_call(work->vault, &call);
    struct list records = records_of(call.output);

    if (status == 1 && records.len > 1)
        list_extend(conflicts, list_of(records.at + 1));
    else if (status != 0 || records.len == 0)
        vault_fail(work->vault, "cannot merge the commits, which takes git 2.38: %.200s",
                   buf_text(&call.errors));
    return records.len > 0 ? records.at[0] : "";
}

/* Copies a commit to a new tree and parent. Its signature is dropped, as it would be invalid. */
static const char *copy_commit(struct work *work, const char *commit, const char *tree,
                               const char *parent)
{
    struct git_call call = {.git_dir = work->git_dir, .words = LIST("cat-file", "commit", commit)};
    struct buf copy = {0};

    git_call(work->vault, &call);
    const char *text = buf_text(&call.output), *body = strstr(text, "\n\n");
    buf_fmt(&copy, "tree %s\n%s", tree, parent_line(parent));
    FOR_EACH_TEXT (line, list_lines(text_copy(text, body ? (size_t)(body - text) : strlen(text))))
        if (starts_with(line, "author ") || starts_with(line, "committer ") ||
            starts_with(line, "encoding "))
            buf_fmt(&copy, "%s\n", line);
    buf_str(&copy, body ? body + 1 : "\n");
    return write_object(work, "commit", copy.data);
}

/*
 * Replays base..tip on `onto`, and returns the new tip. If `onto` is `base`, nothing is rewritten.
 */
const char *commits_replay(struct work *work, const char *base, const char *tip, const char *onto,
                           struct list *conflicts)
{
    struct vault *vault = work->vault;

    if (streq(onto, base))
        return tip;
    const char *before = tree_of(work, base), *ours = tree_of(work, onto);
    struct list range =
        LIST("rev-list", "--reverse", "--first-parent", tip, *base ? fmt("^%s", base) : NULL);
    FOR_EACH_TEXT (commit, list_lines(git_need(vault, work->git_dir, range, bytes_of("")))) {
        const char *theirs = tree_of(work, commit),
                   *merged = merge_trees(work, before, ours, theirs, conflicts);

        if (conflicts->len > 0 || vault->err.message)
            break;
        if (!streq(merged, ours) || streq(theirs, before)) /* else the project has it already */
            onto = copy_commit(work, commit, merged, onto);
        before = theirs;
        ours = merged;
    }
    return onto;
}

/*
 * Copies a commit's objects into the project. It pipes a pack, because the project's config could
 * redirect a fetch. Git checks each object, and refuses a tree with a path such as .git/x or ../x.
 */
void commits_fetch(struct work *work, const char *commit)
{
    struct vault *vault = work->vault;
    const char *head = git_head(vault);
    struct buf range = bytes_of(*head ? fmt("%s\n^%s\n", commit, head) : fmt("%s\n", commit));
    struct git_call taking = {.git_dir = git_make_dir(vault, "indexes", true),
                              .objects = path_join(vault_place(vault, vault->git), "objects"),
                              .words = LIST("index-pack", "--fsck-objects", "--stdin")};

    taking.input = git_output(
        vault, (struct git_call){.git_dir = work->git_dir,
                                 .input = range,
                                 .words = LIST("pack-objects", "-q", "--revs", "--stdout")});
    git_output(vault, taking);
    git_need(vault, NULL,
             LIST("rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin"),
             range);
}

/* Returns the index entries that differ between two commits of the project, as `to` has them. */
struct pairs commits_changes(struct vault *vault, const char *from, const char *to)
{
    const char *empty =
        *from ? NULL
              : git_need(vault, NULL, LIST("hash-object", "-t", "tree", "--stdin"), bytes_of(""));
    struct list records =
        git_paths(vault, (struct git_call){.words = LIST("diff-tree", "-r", "-z", "--no-renames",
                                                         "--ignore-submodules=none",
                                                         empty ? empty : from, to)});
    struct pairs entries = {0};

    for (size_t i = 0; i + 1 < records.len; i += 2) {
        struct list words = list_split(records.at[i], ": ");

        if (words.len == 5)
            pairs_add(&entries, records.at[i + 1],
                      streq(words.at[4], "D") ? "" : fmt("%s %s 0", words.at[1], words.at[3]));
    }
    return entries;
}
