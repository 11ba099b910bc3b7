/* Looks at a repository as a snapshot has it. */
#include "work/vault.h"

static const char *git_dir_with_state(const struct change *change)
{
    const char *dir;
    enum git_part part = git_part_of(change->path, &dir);

    return part == GIT_OBJECT || part == GIT_LFS || part == GIT_REF || part == GIT_INDEX ? dir
                                                                                         : NULL;
}

/* Lists the git directories in which objects, refs or the index have changed. */
struct list git_dirs_changed(struct vault *vault, struct id from, struct id to)
{
    return tree_pick(vault, from, to, git_dir_with_state);
}

/* Lists the paths of one part of a git directory that differ between two snapshots. */
struct list git_part_changes(struct vault *vault, struct id from, struct id to, const char *git_dir,
                             enum git_part part)
{
    struct changes changes = tree_compare(vault, from, to, git_dir);
    struct list paths = {0};
    const char *dir;

    FOR_EACH_CHANGE (change, changes)
        if (git_part_of(change->path, &dir) == part && streq(dir, git_dir))
            list_add(&paths, change->path);
    return paths;
}

/* The formats of a repository in a snapshot. */
struct git_format git_format_in(struct vault *vault, struct id root, const char *git_dir)
{
    struct node file = tree_find(vault, root, path_join(git_common_dir(git_dir), "config"));
    struct buf config = S_ISREG(file.mode) ? blob_read(vault, file.id) : (struct buf){0};

    return (struct git_format){
        .is_sha256 = git_config_says_sha256(config.data),
        .is_reftable = S_ISDIR(tree_find(vault, root, path_join(git_dir, "reftable")).mode)};
}

/* Makes a stand-in with the formats and objects of a repository in a snapshot, and no refs. */
const char *git_stand_in(const struct worktree *worktree, struct id root, const char *git_dir)
{
    struct vault *vault = worktree->vault;
    struct git_format format = git_format_in(vault, root, git_dir);
    struct node shallow = tree_find(vault, root, path_join(git_common_dir(git_dir), "shallow"));
    const char *dir = git_make_dir(vault, vault_scratch(vault), format);

    git_lend_objects(worktree, git_dir, dir, format);
    if (S_ISREG(shallow.mode))
        node_write(vault, shallow, path_join(dir, "shallow"));
    return dir;
}
