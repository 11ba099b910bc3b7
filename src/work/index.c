/*
 * Reads and edits the index through git, entry by entry. Git gets the repository's objects and the
 * shared part of a split index, so it sees every entry of a sparse or split one. It writes a plain
 * index, which the user's git makes sparse or split again.
 */
#include "work/vault.h"

enum { MOST_PATHS = 200 };

/* The bits that `git ls-files --debug` prints. */
static const struct {
    unsigned long bit;
    char letter;
} flags[] = {{1UL << 30, INDEX_SKIPS}, {1UL << 15, INDEX_ASSUMES}, {1UL << 29, INDEX_INTENDS}};

/* A tool may have written the index, so its paths may be anything. */
bool index_path_is_clean(const char *path)
{
    return streq(path_clean(fmt("/%s", path)) + 1, path);
}

bool index_has_flag(const char *value, int flag)
{
    const char *letters = strchr(value, '\t');

    return letters && memchr(letters, flag, strcspn(letters, "\n"));
}

/* True if both are absent, or have the same mode and blob and no conflict. Flags do not count. */
bool index_entries_match(const char *one, const char *other)
{
    return strncmp(one, other, strcspn(*one ? one : other, "\t") + 1) == 0 && !strchr(one, '\n');
}

/* Makes a stand-in with a repository's index. Returns NULL if that is no regular file. */
static const char *stand_in(const struct worktree *worktree, struct id root, const char *git_dir)
{
    struct vault *vault = worktree->vault;
    struct nodes nodes = tree_read(vault, node_contents(tree_find(vault, root, git_dir)));
    const char *dir = git_stand_in(worktree, root, git_dir);

    FOR_EACH_NODE (node, nodes) {
        if (!streq(node->name, "index") && !starts_with(node->name, "sharedindex."))
            continue;
        if (!S_ISREG(node->mode))
            return NULL;
        node_write(vault, (struct node){.mode = S_IFREG | 0600, .id = node->id},
                   path_join(dir, node->name));
    }
    return dir;
}

/* Each record is "MODE ID STAGE\tPATH" and a zero, and then lines that end with the flags. */
static void parse(struct pairs *entries, struct buf output)
{
    for (char *at = (char *)buf_text(&output), *end = at + output.len; at < end;) {
        char *path = strchr(at, '\t'), *facts = at + strlen(at) + 1, letters[COUNT(flags) + 1] = "";
        char *bits = facts < end ? strstr(facts, "flags: ") : NULL;
        struct pair *last = entries->len ? &entries->at[entries->len - 1] : NULL;

        if (!path || !bits) {
            entries->is_unreadable = true;
            return;
        }
        *path++ = '\0';
        unsigned long number = strtoul(bits + strlen("flags: "), &bits, 16);
        for (size_t i = 0; i < COUNT(flags); i++)
            if (number & flags[i].bit)
                letters[strlen(letters)] = flags[i].letter;
        if (last && streq(last->key, path))
            last->value = fmt("%s\n%s\t%s", last->value, at, letters);
        else
            pairs_add(entries, fmt("%s", path), fmt("%s\t%s", at, letters));
        at = bits + 1;
    }
}

/* Reads the entries of `paths`, or of more. With none, reads all. */
struct pairs index_read(const struct worktree *worktree, struct id root, const char *git_dir,
                        struct list paths)
{
    struct vault *vault = worktree->vault;
    struct pairs entries = {.is_unreadable =
                                !tree_find(vault, root, path_join(git_dir, "HEAD")).mode};

    if (entries.is_unreadable || !tree_find(vault, root, path_join(git_dir, "index")).mode)
        return entries;
    struct git_call call = {
        .git_dir = stand_in(worktree, root, git_dir),
        .words = list_split("--literal-pathspecs ls-files --stage --debug -z --", " ")};
    if (paths.len <= MOST_PATHS)
        list_extend(&call.words, paths);
    if (!(entries.is_unreadable = !call.git_dir || git_call(vault, &call) != 0))
        parse(&entries, call.output);
    arena_resize(call.output.data, 0);
    return pairs_sorted(entries);
}

/* Lists the files that are staged otherwise than in a commit, each with its blob's id. */
struct pairs index_staged(const struct worktree *worktree, struct id root, const char *git_dir,
                          const char *commit)
{
    struct git_call call = {.git_dir = stand_in(worktree, root, git_dir),
                            .words =
                                LIST("diff-index", "--cached", "-z", "--diff-filter=AMT",
                                     "--ignore-submodules", "--ita-invisible-in-index", commit)};
    struct pairs staged = {0};

    if (!call.git_dir || git_call(worktree->vault, &call) != 0)
        return staged;
    struct list records = records_of(call.output);
    for (size_t i = 0; i + 1 < records.len; i += 2)
        pairs_add(&staged, records.at[i + 1], list_split(records.at[i], " ").at[3]);
    return staged;
}

/* Runs git on the paths of those edits that have a flag. */
static void set_flag(struct vault *vault, struct git_call call, struct pairs edits, int flag,
                     const char *words)
{
    call.words = list_split(words, " ");
    call.input = (struct buf){0};
    FOR_EACH_PAIR (edit, edits) {
        if (!index_has_flag(edit->value, flag) || !index_path_is_clean(edit->key))
            continue;
        buf_add(&call.input, edit->key, strlen(edit->key) + 1);
        if (flag == INDEX_INTENDS) /* git wants to see the file */
            file_replace(path_join(call.work_tree, edit->key), "", vault_err(vault));
    }
    if (call.input.len > 0)
        git_output(vault, call);
}

/* Returns a snapshot in which those entries are replaced. An empty value removes its entry. */
struct id index_edit(const struct worktree *worktree, struct id root, const char *git_dir,
                     struct pairs edits)
{
    struct vault *vault = worktree->vault;
    struct change change = {.path = path_join(git_dir, "index")};

    if (edits.len == 0)
        return root;
    int digits = git_format_in(vault, root, git_dir).is_sha256 ? 2 * DIGEST_MOST : ID_LEN;
    struct git_call call = {.git_dir = stand_in(worktree, root, git_dir),
                            .work_tree = vault_scratch(vault),
                            .words = LIST("update-index", "-z", "--index-info")};
    if (!call.git_dir)
        vault_fail(vault, "%s is no regular file", path_for_people(change.path));
    dir_make(call.work_tree, 0700, vault_err(vault));
    FOR_EACH_PAIR (edit, edits) {
        struct list lines = LIST(fmt("0 %0*d", digits, 0));

        if (!index_has_flag(edit->value, INDEX_INTENDS))
            list_extend(&lines, list_lines(edit->value));
        FOR_EACH_TEXT (line, lines) {
            buf_fmt(&call.input, "%.*s\t", (int)strcspn(line, "\t"), line);
            buf_add(&call.input, edit->key, strlen(edit->key) + 1);
        }
    }
    git_output(vault, call);
    set_flag(vault, call, edits, INDEX_INTENDS,
             "--literal-pathspecs add -N -f --pathspec-file-nul --pathspec-from-file=-");
    set_flag(vault, call, edits, INDEX_SKIPS, "update-index --skip-worktree -z --stdin");
    set_flag(vault, call, edits, INDEX_ASSUMES, "update-index --assume-unchanged -z --stdin");

    int fd = vault->err.message ? -1 : open(path_join(call.git_dir, "index"), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return root;
    change.to = tree_find(vault, root, change.path);
    change.to.mode = change.to.mode ? change.to.mode : S_IFREG | (0666 & ~file_umask());
    if (!id_is_set(change.to.id = blob_put_file(vault, fd)))
        vault_fail_errno(vault, "cannot write in %s", vault->dir);
    close(fd);
    return tree_edit(vault, root, (struct changes){&change, 1});
}
