/*
 * Private copies, for guarded paths that git itself must be able to change: the repository's
 * config, and tracked files such as .husky. The host's file is as safe as under a read-only mount.
 */
#include "project/planning.h"

/* The innermost worktree that holds a path outside its .git, or NULL. */
static const char *worktree_of(const struct git_guards *git, const char *real)
{
    const char *found = NULL;

    FOR_EACH_TEXT (worktree, git->worktrees)
        if (path_below(worktree, real) && (!found || strlen(worktree) > strlen(found)))
            found = worktree;
    return found && !streq(found, real) &&
                   !list_has(list_split(path_below(found, real), "/"), ".git")
               ? found
               : NULL;
}

/* Runs a query about the path `real`. Returns its lines, or none on failure. */
static struct list ask_git(const char *worktree, struct list words, const char *real)
{
    struct list argv = git_argv((struct git_target){.dir = worktree},
                                LIST("-c", "core.quotePath=false", "--literal-pathspecs"));
    struct buf output = {0};

    list_extend(&argv, words);
    list_extend(&argv, LIST("--", path_below(worktree, real)));
    return process_query(argv, &output, &(struct err){0}) == 0 ? list_split(buf_text(&output), "\n")
                                                               : (struct list){0};
}

bool git_tracks(const struct git_guards *git, const char *real)
{
    const char *worktree = worktree_of(git, real);

    return worktree && ask_git(worktree, LIST("ls-files"), real).len > 0;
}

/* True if it is tracked, or a switch of branches could make it so. */
static bool was_ever_tracked(const char *worktree, const char *real)
{
    return ask_git(worktree, LIST("ls-files"), real).len > 0 ||
           ask_git(worktree,
                   list_split("log --name-only --format= --all --sparse --full-history "
                              "--no-follow --max-count=300",
                              " "),
                   real)
                   .len > 0;
}

/* Returns a file's "MODE:BLOB" and its bytes: "none" if it is missing, "other" if it is unfit. */
const char *copy_id(const char *path, struct buf *bytes)
{
    *bytes = (struct buf){0};
    if (path_is_link(path))
        buf_str(bytes, link_text(path));
    else if (file_read(path, bytes, &(struct err){0}) < 0)
        return path_exists(path) ? "other" : "none";
    return fmt("%s:%s",
               path_is_link(path)        ? "120000"
               : access(path, X_OK) == 0 ? "100755"
                                         : "100644",
               git_blob_id(*bytes, false));
}

static void add_files(const char *root, const char *below, struct list *files)
{
    const char *path = path_join(root, below);

    if (path_is_link(path) || !path_is_dir(path)) {
        if (path_exists(path))
            list_add(files, below);
        return;
    }
    FOR_EACH_TEXT (name, dir_names(path))
        if (files->len <= COPY_FILE_LIMIT)
            add_files(root, *below ? path_join(below, name) : name, files);
}

/* Lists the files below `root` as relative paths. If `root` is itself a file, the list has "". */
struct list copy_files_below(const char *root)
{
    struct list files = {0};

    add_files(root, "", &files);
    return files;
}

static bool is_guard_on(const struct mount *mount, const char *real)
{
    return !mount->entry && mount->readonly && streq(mount->source, real);
}

/*
 * True if `real` is guarded and a copy may replace that guard. It may not if it would show what
 * another guard covers, or make writable what the user protects.
 */
static bool can_copy(const struct view *view, const char *real, struct list by_user)
{
    bool is_guarded = false;

    FOR_EACH_TEXT (path, by_user)
        if (paths_overlap(path, real))
            return false;
    FOR_EACH_MOUNT (guard, view->mounts) {
        if (!is_guard_on(guard, real))
            continue;
        is_guarded = true;
        FOR_EACH_MOUNT (other, view->mounts)
            if (other != guard && path_below(guard->target, other->target))
                return false;
    }
    return is_guarded;
}

static void replace_guards(struct view *view, const char *real, struct mount copy)
{
    FOR_EACH_MOUNT (mount, view->mounts) {
        if (!is_guard_on(mount, real))
            continue;
        copy.target = mount->target;
        copy.kind = mount->kind;
        *mount = copy;
    }
}

/* Mounts the config's copy read-only where git looks, and writable for sandbox/git-config. */
static void copy_config(struct view *view, const char *real)
{
    const struct git_config *git = &view->git;

    replace_guards(view, real,
                   (struct mount){.text = CONFIG_COPY_TEXT, .is_copy = true, .readonly = true});
    mounts_put(&view->mounts, (struct mount){.target = CONFIG_COPY_TARGET,
                                             .kind = V_FILE,
                                             .text = CONFIG_COPY_TEXT,
                                             .is_copy = true});
    list_add(&view->audit.config_copy, real);
    for (size_t i = 0; i < git->keys.len; i++)
        if (streq(git->scopes.at[i], "local"))
            list_add(&view->audit.config_copy, git_config_pair(git, i));
}

/* Replaces the guard on a tracked path by a writable copy, and records its files' versions. */
static void copy_tracked(struct view *view, const char *real, const char *worktree)
{
    struct audit *audit = &view->audit;
    struct list files = copy_files_below(real);

    if (files.len > COPY_FILE_LIMIT || !was_ever_tracked(worktree, real))
        return;
    replace_guards(view, real, (struct mount){.text = real, .is_copy = true});
    list_add(&audit->copies, real);
    list_add(&audit->copy_worktrees, worktree);
    FOR_EACH_TEXT (below, files) {
        const char *path = path_join(real, below);

        list_add(&audit->copied, fmt("%s %s", copy_id(path, &(struct buf){0}), path));
    }
}

/* Replaces default guards by private copies wherever that is safe. */
void copies_plan(struct view *view, const struct git_guards *git, struct list by_default,
                 struct list by_user)
{
    const char *config = view->git_dir ? path_real(path_join(view->git_dir, "config")) : NULL;

    list_sort_unique(&by_default);
    FOR_EACH_TEXT (real, by_default) {
        const char *worktree = worktree_of(git, real);
        bool is_config = streq(real, config) && list_has(view->git.scopes, "local");

        if ((!is_config && !worktree) || !can_copy(view, real, by_user))
            continue;
        if (is_config)
            copy_config(view, real);
        else
            copy_tracked(view, real, worktree);
    }
}

/*
 * Writes into the existing sources, because a spare has them mounted already. The config's copy is
 * filled by dbox-inside.
 */
int copies_fill(const struct view *view, const struct slot *slot, struct err *err)
{
    FOR_EACH_TEXT (real, view->audit.copies) {
        const char *copy = copy_of(slot, real);
        struct buf bytes = {0};

        if (path_is_file(real)
                ? file_read(real, &bytes, err) < 0 ||
                      file_write_bytes(copy, bytes, access(real, X_OK) == 0 ? 0755 : 0644, err) < 0
                : dir_make(copy, 0755, err) < 0 ||
                      (path_exists(real) && tree_copy(real, copy, err) < 0))
            return -1;
    }
    return 0;
}
