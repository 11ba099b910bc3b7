/* Brings a workspace's commits into the project's repository, on top of where that is now. */
#include "work/history.h"

/* Lists the workspace's git directories whose refs are not as in an earlier snapshot. */
struct list repos_changed(const struct work *work, struct id since)
{
    struct list dirs = {0};

    FOR_EACH_TEXT (dir, git_dirs_changed(work->vault, since, work->now))
        if (tree_find(work->vault, work->now, dir).mode &&
            (git_part_changes(work->vault, since, work->now, dir, GIT_REF).len > 0 ||
             git_part_changes(work->vault, since, work->now, dir, GIT_OBJECT).len > 0))
            list_add(&dirs, dir);
    return dirs;
}

/* Returns the commit that a repository of the workspace is on in a snapshot, or "". */
static const char *commit_in(const struct pair_of_repos *repos, struct id root)
{
    const char *head = refs_head_in(repos->work->worktree, root, repos->theirs, &(const char *){0});
    bool is_commit =
        head && id_is_set(id_of(head)) &&
        streq(git_try(repos->work->vault, repos->stand_in, LIST("cat-file", "-t", head)), "commit");

    return is_commit ? head : "";
}

/*
 * Pairs a repository of the workspace with the one in a snapshot of the project. The stand-in has
 * the project's `shallow`, since a tool's could hide that commits are missing.
 */
struct pair_of_repos repos_pair(struct work *work, const char *git_dir, struct id project)
{
    struct vault *vault = work->vault;
    struct pair_of_repos repos = {
        .work = work, .theirs = git_dir, .ours = checkout_origin(&vault->project, git_dir)};

    repos.stand_in = git_stand_in(&vault->project, project, repos.ours);
    git_lend_objects(work->worktree, git_dir, repos.stand_in,
                     git_format_in(vault, project, repos.ours));
    repos.tip = commit_in(&repos, work->now);
    repos.base = streq(git_dir, ".git") ? work->record.applied.head
                                        : commit_in(&repos, id_of(work->record.applied.base));
    return repos;
}

/* "" stands for no commit, which is older than any. */
bool commit_is_ancestor(const struct pair_of_repos *repos, const char *older, const char *newer)
{
    return !*older || streq(older, newer) ||
           (*newer && git_try(repos->work->vault, repos->stand_in,
                              LIST("merge-base", "--is-ancestor", older, newer)));
}

static const char *write_object(const struct pair_of_repos *repos, const char *type,
                                const char *text)
{
    return git_need(repos->work->vault, repos->stand_in,
                    LIST("hash-object", "-w", "--stdin", "-t", type), bytes_of(text));
}

/* Returns a commit's tree, or the empty tree for "". */
static const char *tree_of(const struct pair_of_repos *repos, const char *commit)
{
    return *commit ? git_need(repos->work->vault, repos->stand_in,
                              LIST("rev-parse", fmt("%s^{tree}", commit)), bytes_of(""))
                   : write_object(repos, "tree", "");
}

static const char *parent_line(const char *parent)
{
    return *parent ? fmt("parent %s\n", parent) : "";
}

/* `who` is the author and the committer, with the time. */
const char *commit_make(const struct pair_of_repos *repos, const char *tree, const char *parent,
                        const char *who, const char *message)
{
    return write_object(repos, "commit",
                        fmt("tree %s\n%sauthor %s\ncommitter %s\n\n%s", tree, parent_line(parent),
                            who, who, message));
}

/* Makes a commit of `tree` that nobody will see. */
static const char *throwaway(const struct pair_of_repos *repos, const char *tree,
                             const char *parent)
{
    return commit_make(repos, tree, parent, "dbox <> 0 +0000", "");
}

/* Merges three trees. Git before 2.40 cannot be given a base, so throwaway commits supply it. */
static const char *merge_trees(const struct pair_of_repos *repos, const char *base,
                               const char *ours, const char *theirs, struct list *conflicts)
{
    const char *root = throwaway(repos, base, "");
    struct git_call call = {.git_dir = repos->stand_in,
                            .words = LIST("merge-tree", "--write-tree", "--name-only",
                                          "--no-messages", "-z", throwaway(repos, ours, root),
                                          throwaway(repos, theirs, root))};
    int status = git_call(repos->work->vault, &call);
    struct list records = records_of(call.output);

    if (status == 1 && records.len > 1)
        list_extend(conflicts, list_of(records.at + 1));
    else if (status != 0 || records.len == 0)
        vault_fail(repos->work->vault, "cannot merge the commits, which takes git 2.38: %.200s",
                   buf_text(&call.errors));
    return records.len > 0 ? records.at[0] : "";
}

/* Copies a commit to a new tree and parent. Its signature is dropped, as it would be invalid. */
static const char *copy_commit(const struct pair_of_repos *repos, const char *commit,
                               const char *tree, const char *parent)
{
    struct git_call call = {.git_dir = repos->stand_in,
                            .words = LIST("cat-file", "commit", commit)};
    struct buf copy = {0};

    git_call(repos->work->vault, &call);
    const char *text = buf_text(&call.output), *body = strstr(text, "\n\n");
    buf_fmt(&copy, "tree %s\n%s", tree, parent_line(parent));
    FOR_EACH_TEXT (line, list_lines(text_copy(text, body ? (size_t)(body - text) : strlen(text))))
        if (starts_with(line, "author ") || starts_with(line, "committer ") ||
            starts_with(line, "encoding "))
            buf_fmt(&copy, "%s\n", line);
    buf_str(&copy, body ? body + 1 : "\n");
    return write_object(repos, "commit", copy.data);
}

/*
 * Replays base..tip on `onto`, and returns the new tip. If `onto` is on the way, nothing is
 * rewritten.
 */
const char *commits_replay(const struct pair_of_repos *repos, const char *onto,
                           struct list *conflicts)
{
    const char *base = repos->base, *tip = repos->tip;
    struct vault *vault = repos->work->vault;

    if (commit_is_ancestor(repos, base, onto) && commit_is_ancestor(repos, onto, tip))
        return tip;
    const char *before = tree_of(repos, base), *ours = tree_of(repos, onto);
    struct list range =
        LIST("rev-list", "--reverse", "--first-parent", tip, *base ? fmt("^%s", base) : NULL);
    const char *head = onto;
    FOR_EACH_TEXT (commit, list_lines(git_need(vault, repos->stand_in, range, bytes_of("")))) {
        const char *theirs = tree_of(repos, commit);

        if (commit_is_ancestor(repos, commit, head)) { /* as when both sides have pulled it */
            before = theirs;
            continue;
        }
        const char *merged = merge_trees(repos, before, ours, theirs, conflicts);

        if (conflicts->len > 0 || vault->err.message)
            break;
        if (!streq(merged, ours) || streq(theirs, before)) /* else the project has it already */
            onto = copy_commit(repos, commit, merged, onto);
        before = theirs;
        ours = merged;
    }
    return onto;
}

static bool is_partial(struct vault *vault, struct id root, const char *packs)
{
    struct changes files = tree_list(vault, root, packs);

    FOR_EACH_CHANGE (file, files)
        if (ends_with(file->path, ".promisor"))
            return true;
    return false;
}

/*
 * Returns the project's snapshot with a pack of the objects that it lacks for a commit. Git checks
 * each of them, and refuses a tree with a path such as .git/x or ../x.
 */
struct id commits_bring(const struct pair_of_repos *repos, struct id project, const char *commit)
{
    struct vault *vault = repos->work->vault;
    const char *common = git_common_dir(repos->ours), *packs = path_join(common, "objects/pack");
    struct pairs refs = refs_read(&vault->project, project, common);
    enum pack_kind kind = strlen(commit) > ID_LEN ? PACK_SHA256 : PACK_SHA1;
    bool is_promised = is_partial(vault, project, packs);
    struct git_call call = {
        .git_dir = repos->stand_in,
        .words = LIST("--revs", "--window=10", is_promised ? "--missing=allow-any" : NULL)};
    const char *head = refs_head_in(&vault->project, project, repos->ours, &(const char *){0});
    struct changes edits = {0};

    buf_fmt(&call.input, head && *head ? "%s\n^%s\n" : "%s\n", commit, head);
    FOR_EACH_PAIR (ref, refs)
        if (starts_with(ref->key, "refs/") && id_is_set(id_of(ref->value)) &&
            !strchr(ref->value, ' '))
            buf_fmt(&call.input, "^%s\n", ref->value);

    const char *index = objects_pack(vault, call);
    if (!index) {
        vault_fail(vault, "git cannot read all of the workspace's commit %s", commit);
        return project;
    }
    git_need(vault, repos->stand_in,
             LIST("index-pack", "--fsck-objects", "-o", fmt("%s.idx", vault_scratch(vault)),
                  pack_beside(index, ".pack")),
             (struct buf){0});

    struct node node = {.mode = NODE_OBJECTS,
                        .id = objects_keep(vault, kind, index, pack_beside(index, ".pack"))};
    changes_add(&edits, (struct change){.path = path_join(packs, path_name(index)), .to = node});
    FOR_EACH_TEXT (suffix, LIST(".pack", is_promised ? ".promisor" : NULL))
        changes_add(&edits, (struct change){.path = pack_beside(edits.at[0].path, suffix),
                                            .to.mode = NODE_OBJECTS});
    return tree_edit(vault, project, edits);
}

/* Lists the paths that differ between two commits, with their entries as an index has them. */
struct changed_entries commits_compare(const struct pair_of_repos *repos, const char *from,
                                       const char *to)
{
    struct git_call call = {.git_dir = repos->stand_in,
                            .words = LIST("diff-tree", "-r", "-z", "--no-renames",
                                          "--ignore-submodules=none",
                                          *from ? from : tree_of(repos, from), to)};
    struct list records = records_of(git_output(repos->work->vault, call));
    struct changed_entries changed = {0};

    for (size_t i = 0; i + 1 < records.len; i += 2) {
        struct list words = list_split(records.at[i], ": ");
        const char *path = records.at[i + 1];

        if (words.len != 5)
            continue;
        list_add(&changed.paths, path);
        pairs_add(&changed.from, path,
                  streq(words.at[4], "A") ? "" : fmt("%s %s 0\t", words.at[0], words.at[2]));
        pairs_add(&changed.to, path,
                  streq(words.at[4], "D") ? "" : fmt("%s %s 0\t", words.at[1], words.at[3]));
    }
    return changed;
}
