/*
 * Makes a workspace's files from a snapshot of the project. Git's objects are not copied: they are
 * links to the vault's blobs, which the workspace borrows read-only, so no `git gc` can take them.
 */
#include "work/vault.h"

struct checkout {
    struct vault *vault;
    const char *files, *borrowed;
    struct list masked, ignored; /* relative paths */
    struct stats stats;
};

/* Fails if the repository is in a state that a workspace could not reproduce. */
static void check_copyable(struct vault *vault)
{
    const char *own = vault_place(vault, vault->own_git);
    const char *lender =
        file_peek(path_join(vault_place(vault, vault->git), "objects/info/alternates"));

    vault_check_not_merging(vault);
    if (!vault_has_repository(vault) && path_exists(own))
        vault_fail(vault, "%s leads to no repository that names this folder as its own", own);
    if (lender && *lender && !vault->err.message) {
        err_set(&vault->err, "this repository borrows objects from %s, which a workspace cannot",
                lender);
        vault->err.hint =
            "make it whole with `git repack -a -d`, and remove its objects/info/alternates";
    }
}

/* Lists the untracked paths that match `rules`, which are options of `git ls-files`. */
static struct list untracked(struct vault *vault, struct list rules)
{
    struct git_call call = {.words = LIST("ls-files", "-z", "--others", "--ignored"),
                            .may_hang = true};

    if (!vault_has_repository(vault)) {
        call.git_dir = git_make_dir(vault, "plain", false);
        call.work_tree = vault->root;
    }
    list_extend(&call.words, rules);
    return git_paths(vault, call);
}

static bool is_below_any(struct list folders, const char *path)
{
    FOR_EACH_TEXT (folder, folders)
        if (path_below(folder, path))
            return true;
    return false;
}

/*
 * Maps a snapshot's path to the workspace's, or to NULL to leave it out. Even for a linked
 * worktree, the workspace gets a whole repository with one worktree.
 */
static const char *place_of(const struct vault *vault, const char *path)
{
    const char *own = path_below(vault->own_git, path), *common = path_below(vault->git, path);
    bool is_linked = !streq(vault->own_git, vault->git);

    if (is_linked && own && *own)
        return list_has(LIST("HEAD", "index", "config.worktree", "info", "info/sparse-checkout"),
                        own) ||
                       path_below("modules", own) || starts_with(own, "sharedindex.")
                   ? path_join(".git", own)
                   : NULL;
    if (!common)
        return vault->outside && streq(path, ".git") ? NULL : path;
    return path_below("worktrees", common) ||
                   (is_linked &&
                    (list_has(LIST("HEAD", "index", "config.worktree", "info/sparse-checkout"),
                              common) ||
                     path_below("modules", common)))
               ? NULL
               : path_join(".git", common);
}

/* Links one of git's objects into `borrowed`, or makes an objects folder borrow from there. */
static void borrow(struct checkout *checkout, const char *place, struct node node,
                   const char *git_dir)
{
    const char *objects = path_join(git_dir, "objects");
    struct vault *vault = checkout->vault;

    if (S_ISREG(node.mode))
        blob_link(vault, node.id, path_join(checkout->borrowed, place));
    else if (streq(place, objects) && !vault->err.message &&
             dir_make(path_join(checkout->borrowed, place), 0755, vault_err(vault)) == 0)
        file_replace(fmt("%s/%s/info/alternates", checkout->files, place),
                     fmt(BORROWED_TARGET "/%s\n", place), vault_err(vault));
}

static void put(struct checkout *checkout, const char *place, struct node node)
{
    const char *to = path_join(checkout->files, place), *git_dir;
    struct vault *vault = checkout->vault;
    struct stat info;

    if (git_part_of(place, &git_dir) == GIT_OBJECT) {
        borrow(checkout, place, node, git_dir);
    } else if (S_ISDIR(node.mode)) {
        if (dir_make(to, 0700, vault_err(vault)) == 0)
            chmod(to, (node.mode & 07777) | S_IRWXU);
    } else {
        blob_copy(vault, node.id, to, node.mode);
        if (lstat(to, &info) == 0)
            stats_add(&checkout->stats, &info, node.id);
    }
}

/*
 * Copies what .worktreeinclude names. It comes from the disk, as no snapshot has ignored folders.
 */
static void put_included(struct checkout *checkout)
{
    struct vault *vault = checkout->vault;
    const char *rules = path_join(vault->root, ".worktreeinclude");

    if (path_is_link(rules) || !path_is_file(rules))
        return;
    FOR_EACH_TEXT (path, untracked(vault, LIST("--exclude-from", rules))) {
        const char *from = path_join(vault->root, path), *to = path_join(checkout->files, path);
        char target[4096] = "";
        struct stat info;

        if (path_exists(to) || is_below_any(checkout->masked, path) || lstat(from, &info) < 0 ||
            !streq(path_real(path_parent(to)), path_parent(to)) ||
            dir_make(path_parent(to), 0777, vault_err(vault)) < 0)
            continue;
        if (S_ISREG(info.st_mode)
                ? file_copy(from, to, info.st_mode & 0777) < 0
                : readlink(from, target, sizeof(target) - 1) > 0 && symlink(target, to) < 0)
            vault_fail_errno(vault, "cannot copy %s", from);
    }
}

/*
 * Makes the copied repository stand alone, and keeps masked files from looking deleted. Git may run
 * on it here, because no tool has touched it yet.
 */
static void adjust_repository(struct checkout *checkout)
{
    struct vault *vault = checkout->vault;
    const char *git_dir = path_join(checkout->files, ".git"),
               *config = path_join(git_dir, "config");
    struct git_call call = {.git_dir = git_dir,
                            .work_tree = checkout->files,
                            .words = LIST("--literal-pathspecs", "ls-files", "-z", "--")};

    if (vault->outside) {
        git_try(vault, NULL, LIST("config", "--file", config, "--unset-all", "core.worktree"));
        git_try(vault, NULL, LIST("config", "--file", config, "core.bare", "false"));
    }
    list_extend(&call.words, checkout->masked);
    if (checkout->masked.len == 0 || git_call(vault, &call) != 0)
        return;
    call.input = call.output;
    call.words = LIST("update-index", "--skip-worktree", "-z", "--stdin");
    git_paths(vault, call);
}

static struct list masked_paths(struct vault *vault, const struct spec *spec)
{
    struct list found = {0}, paths = {0};

    FOR_EACH_VALUE (entry, spec, S_MASK)
        glob_matches(spec, entry, &found, vault_err(vault));
    FOR_EACH_TEXT (path, found)
        FOR_EACH_TEXT (spelling, LIST(path, path_real(path)))
            if (path_below(vault->root, spelling))
                list_add(&paths, path_below(vault->root, spelling));
    return paths;
}

/* Fills `dir`, and notes in `record` what the workspace starts from. */
void checkout_make(struct vault *vault, const struct spec *spec, const char *dir,
                   struct workspace_record *record)
{
    check_copyable(vault);
    dir_make(path_join(dir, "borrowed"), 0755, vault_err(vault));
    dir_make(path_join(dir, "files"), 0755, vault_err(vault));

    struct checkout checkout = {vault, path_real(path_join(dir, "files")),
                                path_join(dir, "borrowed"), masked_paths(vault, spec),
                                .stats.path = path_join(dir, "stats")};
    struct id project = snapshot_of_project(vault);
    const char *head = vault_has_repository(vault) ? git_head(vault) : "";
    struct changes all = tree_list(vault, project, "");

    FOR_EACH_TEXT (path, untracked(vault, LIST("--exclude-standard", "--directory")))
        list_add(&checkout.ignored, path_clean(path));
    FOR_EACH_CHANGE (change, all) {
        const char *place = place_of(vault, change->path);

        if (place && !vault->err.message && !is_below_any(checkout.masked, place) &&
            !is_below_any(checkout.ignored, place))
            put(&checkout, place, change->to);
    }
    stats_save(vault, &checkout.stats, project);
    put_included(&checkout);
    if (vault_has_repository(vault))
        adjust_repository(&checkout);
    record->applied.head = head;
    struct id first = snapshot_of_workspace(vault, dir, project);
    record->first = record->applied.base = fmt("%s", first.hex);
}
