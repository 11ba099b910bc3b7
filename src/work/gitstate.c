/*
 * Reads refs and the index entry by entry. Their files cannot be compared as bytes, because git
 * rewrites them without changing their meaning, as when it packs refs or refreshes the index.
 */
#include "work/vault.h"

void pairs_add(struct pairs *pairs, const char *key, const char *value)
{
    pairs->at = array_grow(pairs->at, pairs->len, sizeof(*pairs->at));
    pairs->at[pairs->len++] = (struct pair){key, value};
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

static struct pairs sorted(struct pairs pairs)
{
    if (pairs.len > 1)
        qsort(pairs.at, pairs.len, sizeof(*pairs.at), compare_keys);
    return pairs;
}

/* Returns the value of `key`, or "". */
const char *pairs_find(struct pairs pairs, const char *key)
{
    const struct pair *found = pairs.len ? bsearch(&(struct pair){key, NULL}, pairs.at, pairs.len,
                                                   sizeof(*pairs.at), compare_keys)
                                         : NULL;

    return found ? found->value : "";
}

/* Returns the keys whose values differ. */
struct list pairs_differing(struct pairs a, struct pairs b)
{
    struct list keys = {0};

    for (size_t i = 0; i < a.len + b.len; i++) {
        const char *key = i < a.len ? a.at[i].key : b.at[i - a.len].key;

        if (!streq(pairs_find(a, key), pairs_find(b, key)))
            list_add(&keys, key);
    }
    list_sort_unique(&keys);
    return keys;
}

static const char *text_of(struct vault *vault, struct node node)
{
    struct buf bytes = S_ISREG(node.mode) ? blob_read(vault, node.id) : (struct buf){0};

    return text_trim(buf_text(&bytes));
}

/* A tool may have written packed-refs, and each name in it may become a path. */
static bool is_ref_name(const char *name)
{
    return starts_with(name, "refs/") && !strstr(name, "/.") && streq(path_clean(name), name);
}

/* Reads the loose and packed refs of a repository in the snapshot `root`. */
struct pairs refs_read(struct vault *vault, struct id root, const char *git_dir)
{
    struct changes files = tree_list(vault, root, path_join(git_dir, "refs"));
    struct pairs loose = {0}, all = {0};

    FOR_EACH_CHANGE (file, files) {
        if (S_ISREG(file->to.mode)) {
            pairs_add(&loose, path_below(git_dir, file->path), text_of(vault, file->to));
            pairs_add(&all, loose.at[loose.len - 1].key, loose.at[loose.len - 1].value);
        }
    }
    loose = sorted(loose);
    FOR_EACH_TEXT (line, list_lines(text_of(
                             vault, tree_find(vault, root, path_join(git_dir, "packed-refs"))))) {
        const char *space = strchr(line, ' ');

        if (space && is_ref_name(space + 1) && !*pairs_find(loose, space + 1))
            pairs_add(&all, space + 1, text_copy(line, (size_t)(space - line)));
    }
    return sorted(all);
}

/* Maps each path to "MODE OBJECT STAGE". A path with a conflict has a line for each stage. */
struct pairs index_read(struct vault *vault, struct node index)
{
    struct git_call call = {.git_dir = git_make_dir(vault, "indexes", true),
                            .words = LIST("ls-files", "--stage", "--sparse", "-z")};
    struct pairs entries = {0};

    if (!index.mode)
        return entries;
    call.index = blob_path(vault, index.id);
    entries.is_unreadable = !S_ISREG(index.mode) || git_call(vault, &call) != 0;
    FOR_EACH_TEXT (record, records_of(call.output)) {
        char *path = (char *)record;
        const char *value = strsep(&path, "\t");
        struct pair *last = entries.len ? &entries.at[entries.len - 1] : NULL;

        if (path && last && streq(last->key, path))
            last->value = fmt("%s\n%s", last->value, value);
        else if (path)
            pairs_add(&entries, path, value);
    }
    return sorted(entries);
}

/* Returns a new index with those entries replaced. An empty value removes its entry. */
struct node index_edit(struct vault *vault, struct node index, struct pairs edits)
{
    const char *dir = git_make_dir(vault, "indexes", true),
               *config = file_peek(path_join(dir, "config"));
    struct git_call call = {.git_dir = dir,
                            .work_tree = dir,
                            .index = path_join(vault->scratch, random_hex()),
                            .words = LIST("update-index", "-z", "--index-info")};

    for (size_t i = 0; i < edits.len; i++) {
        struct list lines = LIST(fmt("0 %0*d", config && strstr(config, "sha256") ? 64 : 40, 0));

        list_extend(&lines, list_lines(edits.at[i].value));
        FOR_EACH_TEXT (line, lines)
            buf_fmt(&call.input, "%s\t%s", line, edits.at[i].key), buf_add(&call.input, "", 1);
    }
    if (index.mode)
        blob_copy(vault, index.id, call.index, S_IFREG | 0600);
    git_paths(vault, call);

    int fd = open(call.index, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return index;
    index = (struct node){.mode = index.mode ? index.mode : S_IFREG | (0666 & ~file_umask()),
                          .id = blob_put_file(vault, fd)};
    close(fd);
    return index;
}
