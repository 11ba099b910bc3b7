/* Gives the project all of a workspace's work as commits, without touching its files. */
#include "work/history.h"

/* True for a path in a submodule or another inner repository, which no commit out here can hold. */
static bool is_in_inner_repository(const struct work *work, const char *path)
{
    while (strchr(path, '/'))
        if (tree_find(work->vault, work->now, path_join(path = path_parent(path), ".git")).mode)
            return true;
    return false;
}

/* Lists the files that have changed since the workspace was made, in its commits or beside them. */
static struct list paths_to_commit(const struct pair_of_repos *repos, struct work *all,
                                   bool *is_whole)
{
    const char *first =
        refs_head_in(all->worktree, id_of(all->record.first), ".git", &(const char *){0});
    struct changed_entries committed = *repos->tip
                                           ? commits_compare(repos, first ? first : "", repos->tip)
                                           : (struct changed_entries){0};
    struct ignores ignores = {0};
    struct list paths = {0};

    FOR_EACH_PAIR (entry, committed.to)
        if (!starts_with(entry->value, "160000"))
            list_add(&paths, entry->key);
    FOR_EACH_CHANGE (change, all->changes) {
        if (is_in_inner_repository(all, change->path) ||
            ignores_match(work_ignores(all, &ignores, change->path), change->path, false))
            *is_whole = false;
        else
            list_add(&paths, change->path);
    }
    ignores_close(&ignores);
    list_sort_unique(&paths);
    return paths;
}

/* Writes those files of a snapshot into a new folder of the scratch, and returns that. */
static const char *write_files(struct vault *vault, struct id root, struct list paths)
{
    const char *dir = vault_scratch(vault);

    dir_make(dir, 0700, vault_err(vault));
    FOR_EACH_TEXT (path, paths) {
        struct node node = tree_find(vault, root, path);
        const char *to = path_join(dir, path);

        if (!node_is_file(node) || !streq(path_real(path_parent(to)), path_parent(to)) ||
            dir_make(path_parent(to), 0700, vault_err(vault)) < 0)
            continue;
        node.mode |= S_IRUSR;
        if (node_is(node, NODE_LINKED))
            link_restore(vault, node, to, to);
        else
            node_write(vault, node, to);
    }
    return dir;
}

/* The project's own config must apply, or what git-crypt or LFS should filter would go in raw. */
static const char *write_tree(const struct pair_of_repos *repos, struct id root, const char *parent,
                              struct list paths)
{
    struct vault *vault = repos->work->vault;
    struct git_call call = {.git_dir = worktree_file(&vault->project, repos->ours),
                            .work_tree = path_real(write_files(vault, root, paths)),
                            .index = vault_scratch(vault),
                            .objects = path_join(repos->stand_in, "objects")};
    struct buf removed = {0}, written = {0}, output = {0};

    FOR_EACH_TEXT (path, paths)
        buf_add(node_is_file(tree_find(vault, root, path)) ? &written : &removed, path,
                strlen(path) + 1);

    const struct {
        const char *words;
        struct buf input;
    } commands[] = {{fmt("read-tree %s", *parent ? parent : "--empty"), {0}},
                    {"update-index --force-remove -z --stdin", removed},
                    {"update-index --add --replace -z --stdin", written},
                    {"write-tree --missing-ok", {0}}};
    for (size_t i = 0; i < COUNT(commands); i++) {
        call.words = list_split(
            fmt("-c core.sparseCheckout=false -c core.safecrlf=false %s", commands[i].words), " ");
        call.input = commands[i].input;
        output = git_output(vault, call);
    }
    return text_trim(buf_text(&output));
}

/*
 * Returns the workspace's commit, with a last one on top for what is uncommitted. Sets `paths` to
 * all that they change, and clears `is_whole` if some change cannot be committed.
 */
const char *branch_commit(const struct pair_of_repos *repos, struct list *paths, bool *is_whole)
{
    struct vault *vault = repos->work->vault;
    const char *parent = *repos->tip ? repos->tip : repos->base;
    struct work all = *repos->work;

    work_compare(&all, id_of(all.record.first));
    *paths = paths_to_commit(repos, &all, is_whole);

    const char *tree = write_tree(repos, all.tip, parent, *paths);
    if (*parent &&
        streq(tree, git_try(vault, repos->stand_in, LIST("rev-parse", fmt("%s^{tree}", parent)))))
        return parent;
    const char *user = git_try(vault, NULL, LIST("var", "GIT_AUTHOR_IDENT"));
    user = user ? user : fmt("dbox <> %jd +0000", (intmax_t)time(NULL));
    return commit_make(repos, tree, parent, user,
                       fmt("Uncommitted work in %s\n", all.worktree->workspace));
}

/*
 * Returns the project's snapshot with a commit at refs/dbox/NAME. What an earlier workspace of that
 * name left there moves to a ref of its own.
 */
struct id branch_keep(const struct pair_of_repos *repos, struct id project, const char *commit)
{
    const struct worktree *worktree = &repos->work->vault->project;
    const struct applied *offered = repos->work->record.offered;
    const char *common = git_common_dir(repos->ours),
               *name = fmt("refs/dbox/%s", repos->work->worktree->workspace);
    const char *old = pairs_find(refs_read(worktree, project, common), name),
               *aside = fmt("%s@%.8s", name, old);
    struct pairs edits = {0};

    if (streq(old, commit))
        return project;
    pairs_add(&edits, name, commit);
    if (!(offered && streq(offered->commit, old)) && !commit_is_ancestor(repos, old, commit))
        pairs_add(&edits, aside, old);
    return refs_edit(worktree, commits_bring(repos, project, commit), common, edits);
}

/* Adds the LFS objects that the project's snapshot lacks. Each must be named by its SHA-256. */
struct id lfs_bring(const struct work *work, struct id project)
{
    struct vault *vault = work->vault;
    struct changes objects = tree_list(vault, work->now, ".git/lfs/objects"), edits = {0};

    FOR_EACH_CHANGE (object, objects) {
        const char *name = path_name(object->path);
        const char *path = fmt("%s/lfs/objects/%.2s/%.2s/%s", vault->project.git, name,
                               name + strnlen(name, 2), name);
        struct digest digest = digest_new();

        if (!S_ISREG(object->to.mode) || tree_find(vault, project, path).mode)
            continue;
        blob_pour(vault, object->to.id, -1, &digest);
        if (streq(digest_whole(digest), name))
            changes_add(&edits, (struct change){.path = path, .to = object->to});
    }
    return tree_edit(vault, project, edits);
}
