/*
 * Reads and writes refs through git, whichever way the repository stores them. A snapshot has their
 * files as they were, since those cannot be compared as bytes: git rewrites them when it packs
 * refs.
 */
#include "work/vault.h"

#define STASH "refs/stash"
#define SYMBOLIC "ref: "

struct known_refs {
    struct id files;
    struct pairs refs;
    struct known_refs *next;
};

static struct list ref_paths(void)
{
    return LIST("HEAD", "packed-refs", "refs", "reftable", "logs/refs/stash");
}

/* The part of a git directory that stores its refs, as a tree of its own. */
static struct id files_of(struct vault *vault, struct id root, const char *git_dir)
{
    return tree_graft(vault, (struct id){0}, node_contents(tree_find(vault, root, git_dir)),
                      ref_paths());
}

static bool is_open_folder(struct node node)
{
    return S_ISDIR(node.mode) && (node.mode & S_IRWXU) == S_IRWXU;
}

/* False for a symlink or the like, through which git might write anywhere, or a closed folder. */
static bool is_plain(struct vault *vault, struct id root, const char *path)
{
    struct changes all = tree_list(vault, root, path);
    struct node top = tree_find(vault, root, path);

    FOR_EACH_CHANGE (change, all)
        if (!S_ISREG(change->to.mode) && !is_open_folder(change->to))
            return false;
    return !top.mode || is_open_folder(top);
}

/* True if each of git's files and folders for refs is of its right type, where it exists. */
static bool has_shape(struct vault *vault, struct id files)
{
    FOR_EACH_TEXT (path, ref_paths()) {
        mode_t mode = tree_find(vault, files, path).mode;

        if (mode ? S_ISDIR(mode) != (streq(path, "refs") || streq(path, "reftable"))
                 : streq(path, "HEAD"))
            return false;
    }
    return is_plain(vault, files, "");
}

static const char *stash_in(struct vault *vault, const char *dir, const char *top)
{
    const char *log = git_try(vault, dir, LIST("log", "-g", "--format=%H %gs", STASH, "--"));

    return log && starts_with(log, top) ? log : top;
}

/* With reftable, HEAD and the like are among the refs; HEAD before the first commit is not. */
static struct pairs list_refs(struct vault *vault, const char *dir, struct git_format format)
{
    struct git_call call = {.git_dir = dir,
                            .words =
                                LIST("for-each-ref", "--format=%(refname) %(objectname) %(symref)",
                                     format.is_reftable ? "--include-root-refs" : NULL)};
    struct pairs refs = {.is_unreadable = git_call(vault, &call) != 0 ||
                                          strstr(buf_text(&call.errors), "ignoring")};
    const char *head = format.is_reftable ? git_try(vault, dir, LIST("symbolic-ref", "-q", "HEAD"))
                                          : file_peek(path_join(dir, "HEAD"));

    if (head)
        pairs_add(&refs, "HEAD", format.is_reftable ? fmt(SYMBOLIC "%s", head) : head);
    FOR_EACH_TEXT (line, list_lines(buf_text(&call.output))) {
        struct list words = list_split(line, " ");

        if (words.len < 2 || (head && streq(words.at[0], "HEAD")) ||
            list_has(LIST("ORIG_HEAD", "AUTO_MERGE"), words.at[0]))
            continue;
        pairs_add(&refs, words.at[0],
                  words.len > 2               ? fmt(SYMBOLIC "%s", words.at[2])
                  : streq(words.at[0], STASH) ? stash_in(vault, dir, words.at[1])
                                              : words.at[1]);
    }
    return pairs_sorted(refs);
}

/* Makes a stand-in with the refs that a repository has in a snapshot. */
const char *refs_stand_in(const struct worktree *worktree, struct id root, const char *git_dir)
{
    const char *dir = git_stand_in(worktree, root, git_dir);

    tree_write(worktree->vault, files_of(worktree->vault, root, git_dir), dir);
    return dir;
}

/* The refs are unreadable if there is no repository, or git finds any of them broken. */
struct pairs refs_read(const struct worktree *worktree, struct id root, const char *git_dir)
{
    struct vault *vault = worktree->vault;
    struct id files = files_of(vault, root, git_dir);

    if (!has_shape(vault, files) || !is_plain(vault, root, path_join(git_dir, "logs")))
        return (struct pairs){.is_unreadable = true};
    for (const struct known_refs *known = vault->known_refs; known; known = known->next)
        if (ids_match(known->files, files))
            return known->refs;

    struct known_refs *known = NEW(struct known_refs);
    *known = (struct known_refs){files,
                                 list_refs(vault, refs_stand_in(worktree, root, git_dir),
                                           git_format_in(vault, root, git_dir)),
                                 vault->known_refs};
    vault->known_refs = known;
    return known->refs;
}

/*
 * Returns the commit that a repository is on, "" before its first, or NULL if it is unreadable.
 * Sets `name` to its branch, or to "HEAD" if it is detached.
 */
const char *refs_head_in(const struct worktree *worktree, struct id root, const char *git_dir,
                         const char **name)
{
    struct pairs own = refs_read(worktree, root, git_dir);
    struct pairs common = refs_read(worktree, root, git_common_dir(git_dir));
    const char *value = pairs_find(own, *name = "HEAD");

    for (int depth = 0; depth < 5 && starts_with(value, SYMBOLIC); depth++)
        value = pairs_find(common, *name = value + strlen(SYMBOLIC));
    return own.is_unreadable || common.is_unreadable || starts_with(value, SYMBOLIC) ? NULL : value;
}

struct writer {
    struct vault *vault;
    const char *dir, *reason;
    const char *flushes; /* a setting of git's */
    const char *failure; /* what git said */
};

static void run(struct writer *writer, struct list words, struct buf input)
{
    struct git_call call = {.git_dir = writer->dir,
                            .input = input,
                            .words = LIST("-c", writer->flushes, "-c", "core.logAllRefUpdates=true",
                                          "-c", "core.filesRefLockTimeout=1000")};

    list_extend(&call.words, words);
    if (!writer->failure && git_call(writer->vault, &call) != 0)
        writer->failure = text_before(buf_text(&call.errors), "\n");
}

static const char *id_in(const char *value)
{
    return text_before(value, " \n");
}

/* Adds to a transaction. Git refuses all of it if a ref no longer has its old value. */
static void add_update(struct buf *commands, const char *name, const char *old, const char *new)
{
    buf_str(commands, "option no-deref\n");
    if (!*new)
        buf_fmt(commands, "delete %s", name);
    else
        buf_fmt(commands, "%s %s %s", *old ? "update" : "create", name, new);
    buf_fmt(commands, *old && !starts_with(old, SYMBOLIC) ? " %s\n" : "\n", id_in(old));
}

/* The stash is its ref's log, so it is written anew from its oldest line on. */
static void write_stash(struct writer *writer, const char *value)
{
    struct list lines = list_lines(value);

    for (size_t i = lines.len; i-- > 0;) {
        const char *id = id_in(lines.at[i]), *message = text_trim(lines.at[i] + strlen(id));

        run(writer,
            LIST("update-ref", "--create-reflog", "-m", *message ? message : "stash", STASH, id),
            (struct buf){0});
    }
}

/* Removals are a transaction of their own, since `a` may have to make way for `a/b`. */
static void write_refs(struct writer *writer, struct pairs old, struct pairs edits)
{
    struct buf removals = {0}, updates = {0};

    FOR_EACH_PAIR (edit, edits) {
        const char *before = pairs_find(old, edit->key);
        bool is_stash = streq(edit->key, STASH);

        if (!*edit->value || is_stash) /* a stash's log may have outlived its ref */
            add_update(&removals, edit->key, before, "");
        if (*edit->value && !is_stash && !starts_with(edit->value, SYMBOLIC))
            add_update(&updates, edit->key, before, edit->value);
    }
    for (int i = 0; i < 2; i++)
        if ((i ? updates : removals).len > 0)
            run(writer, LIST("update-ref", "-m", writer->reason, "--stdin"),
                i ? updates : removals);
    FOR_EACH_PAIR (edit, edits) {
        if (streq(edit->key, STASH))
            write_stash(writer, edit->value);
        else if (starts_with(edit->value, SYMBOLIC))
            run(writer,
                LIST("symbolic-ref", "-m", writer->reason, edit->key,
                     edit->value + strlen(SYMBOLIC)),
                (struct buf){0});
    }
}

/* Returns a snapshot in which those refs have new values. An empty one removes its ref. */
struct id refs_edit(const struct worktree *worktree, struct id root, const char *git_dir,
                    struct pairs edits)
{
    struct vault *vault = worktree->vault;
    struct changes changes = {0};

    if (edits.len == 0)
        return root;
    struct writer writer = {vault, refs_stand_in(worktree, root, git_dir), "dbox",
                            "core.fsync=none", NULL};
    write_refs(&writer, refs_read(worktree, root, git_dir), edits);
    if (writer.failure)
        vault_fail(vault, "git cannot set the refs of %s: %s", path_for_people(git_dir),
                   writer.failure);

    struct id made = snapshot_of_scratch(vault, writer.dir);
    FOR_EACH_TEXT (path, ref_paths()) {
        struct node node = tree_find(vault, made, path),
                    old = tree_find(vault, root, path_join(git_dir, path));

        if (node.mode && old.mode)
            node.mode = old.mode;
        changes_add(&changes, (struct change){.path = path_join(git_dir, path), .to = node});
    }
    return tree_edit(vault, root, changes);
}

/* Makes a stand-in whose refs and logs are symlinks to the real ones. Git locks them there. */
static const char *link_refs(const struct worktree *worktree, struct id root, const char *git_dir)
{
    struct vault *vault = worktree->vault;
    const char *dir = git_stand_in(worktree, root, git_dir),
               *real = worktree_file(worktree, git_dir);
    bool is_reftable = git_format_in(vault, root, git_dir).is_reftable;

    FOR_EACH_TEXT (name, is_reftable ? LIST("reftable") : LIST("refs", "logs", "packed-refs")) {
        rmdir(path_join(dir, name));
        if (!streq(name, "packed-refs"))
            mkdir(path_join(real, name), 0777);
        if (symlink(path_join(real, name), path_join(dir, name)) < 0)
            vault_fail_errno(vault, "cannot write in %s", dir);
    }
    unlink(path_join(dir, "HEAD"));
    node_write(vault, tree_find(vault, root, path_join(git_dir, "HEAD")), path_join(dir, "HEAD"));
    return dir;
}

/* The refs that git is to write. Without reftable, HEAD is a file like any other. */
struct pairs refs_to_write(const struct worktree *worktree, struct id from, struct id to,
                           const char *git_dir)
{
    struct pairs all =
        pairs_changed(refs_read(worktree, from, git_dir), refs_read(worktree, to, git_dir));
    struct pairs edits = {0};

    FOR_EACH_PAIR (edit, all)
        if (!streq(edit->key, "HEAD") || git_format_in(worktree->vault, from, git_dir).is_reftable)
            pairs_add(&edits, edit->key, edit->value);
    return edits;
}

/* Moves the real refs from one snapshot's values to another's. Returns NULL, or why not. */
const char *refs_write(const struct worktree *worktree, struct id from, struct id to,
                       const char *git_dir, const char *reason)
{
    struct vault *vault = worktree->vault;
    struct pairs edits = refs_to_write(worktree, from, to, git_dir);

    if (edits.len == 0)
        return NULL;
    struct writer writer = {vault, link_refs(worktree, from, git_dir), reason,
                            "core.fsync=reference", NULL};
    write_refs(&writer, refs_read(worktree, from, git_dir), edits);

    struct pairs written = list_refs(vault, writer.dir, git_format_in(vault, from, git_dir));
    FOR_EACH_PAIR (edit, edits)
        if (!writer.failure && !streq(pairs_find(written, edit->key), edit->value))
            writer.failure = edit->key;
    return writer.failure;
}
