/*
 * A file that a sparse checkout leaves off the disk is not deleted, and one that it brings back is
 * not new. So where the index has changed, such files are filled in from it, on both sides.
 */
#include "work/history.h"

struct filler {
    struct work *work;
    const char *stand_in;
    struct git_pipe reader;
};

/* The node for an index entry. `other` is the same file on the other side, if it is there. */
static struct node node_of(struct filler *filler, const char *entry, struct node other)
{
    struct vault *vault = filler->work->vault;
    struct list words = list_split(entry, " ");
    mode_t kind = (mode_t)strtoul(entry, NULL, 8);
    struct node node = {.mode = S_ISLNK(kind)
                                    ? S_IFLNK | 0777
                                    : S_IFREG | ((kind & S_IXUSR ? 0777 : 0666) & ~file_umask()),
                        .id = id_of(words.at[1])};
    struct buf bytes = {0};

    if (!S_ISREG(kind) && !S_ISLNK(kind))
        return (struct node){0};
    if (!((node.mode ^ other.mode) & (S_IFMT | S_IXUSR)))
        node.mode = other.mode;
    if (ids_match(node.id, other.id))
        return node;
    if (!object_read(vault, &filler->reader, filler->stand_in, words.at[1], sink_to_buf, &bytes))
        return (struct node){0}; /* a partial clone has not fetched it */
    node.id = blob_put(vault, bytes);
    return node;
}

void sparse_fill(struct work *work)
{
    struct vault *vault = work->vault;
    const char *rules = ".git/info/sparse-checkout";

    if ((!tree_find(vault, work->base, rules).mode && !tree_find(vault, work->tip, rules).mode) ||
        git_part_changes(vault, work->base, work->tip, ".git", GIT_INDEX).len == 0)
        return;

    struct filler filler = {.work = work,
                            .stand_in = git_stand_in(work->worktree, work->tip, ".git")};
    struct pairs old = index_read(work->worktree, work->base, ".git", (struct list){0});
    struct pairs changed =
        pairs_changed(old, index_read(work->worktree, work->tip, ".git", (struct list){0}));
    struct changes in_base = {0}, in_tip = {0};
    FOR_EACH_PAIR (pair, changed) {
        const char *before = pairs_find(old, pair->key);
        struct node base = tree_find(vault, work->base, pair->key),
                    tip = tree_find(vault, work->tip, pair->key);

        if (!index_path_is_clean(pair->key) || git_part_of(pair->key, NULL) != NOT_GIT)
            continue;
        if (!base.mode && index_has_flag(before, INDEX_SKIPS))
            changes_add(&in_base, (struct change){.path = pair->key,
                                                  .to = base = node_of(&filler, before, tip)});
        if (!tip.mode && index_has_flag(pair->value, INDEX_SKIPS))
            changes_add(&in_tip,
                        (struct change){.path = pair->key,
                                        .to = *before && index_entries_match(before, pair->value)
                                                  ? base
                                                  : node_of(&filler, pair->value, base)});
    }
    git_pipe_close(&filler.reader);
    work->base = tree_edit(vault, work->base, in_base);
    work->tip = tree_edit(vault, work->tip, in_tip);
}
