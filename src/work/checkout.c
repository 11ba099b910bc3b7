/*
 * Makes a workspace from a snapshot of the project. Git's objects are not copied: the workspace
 * borrows packs of the store read-only, so no `git gc` in the project can take them.
 */
#include "term/term.h"
#include "work/history.h"

struct checkout {
    struct vault *vault;
    const struct worktree *project;
    const char *files, *borrowed;
    struct id original; /* the project's snapshot */
    struct id root;     /* what the workspace is to be */
    struct list masked, stand_ins;
    struct list git_dirs, inner; /* as find_repositories lists them */
};

static bool has_repository(const struct worktree *project)
{
    return path_is_file(path_join(worktree_file(project, project->own_git), "HEAD"));
}

/* Fails if the repository is in a state that a workspace could not reproduce. */
static void check_copyable(const struct worktree *project)
{
    const char *own = worktree_file(project, project->own_git);
    const char *lender =
        file_peek(path_join(worktree_file(project, project->git), "objects/info/alternates"));

    worktree_check_not_merging(project);
    if (!has_repository(project) && path_exists(own))
        vault_fail(project->vault, "%s leads to no repository that names this folder as its own",
                   own);
    if (lender && *lender)
        vault_refuse(
            project->vault,
            fmt("this repository borrows objects from %s, which a workspace cannot", lender),
            (struct list){0},
            "make it whole with `git repack -a -d`, and remove its objects/info/alternates");
}

/* Lists the untracked paths that match `rules`, which are options of `git ls-files`. */
static struct list untracked(const struct worktree *project, struct list rules)
{
    struct vault *vault = project->vault;
    struct git_call call = {.words = LIST("ls-files", "-z", "--others", "--ignored"),
                            .may_hang = true};

    if (!has_repository(project)) {
        call.git_dir = git_make_dir(vault, vault_scratch(vault), (struct git_format){0});
        call.work_tree = project->root;
    }
    list_extend(&call.words, rules);
    return records_of(git_output(vault, call));
}

/* Returns the project's .worktreeinclude, or NULL. */
static const char *include_rules(const struct checkout *checkout)
{
    const char *rules = path_join(checkout->project->root, ".worktreeinclude");

    return !path_is_link(rules) && path_is_file(rules) ? rules : NULL;
}

static void leave_out(struct checkout *checkout, struct list paths)
{
    struct changes edits = {0};

    FOR_EACH_TEXT (path, paths)
        changes_add(&edits, (struct change){.path = path_clean(path)});
    checkout->root = tree_edit(checkout->vault, checkout->root, edits);
}

/* True for what a linked worktree has of its own, among the names in a git directory. */
static bool is_worktrees_own(const char *name)
{
    return list_has(LIST("index", "config.worktree", "info/sparse-checkout", "modules"), name) ||
           starts_with(name, "sharedindex.");
}

/* Even for a linked worktree or a submodule, the workspace gets a whole repository of its own. */
static void bring_repository_in(struct checkout *checkout)
{
    struct vault *vault = checkout->vault;
    const struct worktree *project = checkout->project;
    struct node common = tree_find(vault, checkout->root, project->git);
    struct node own = tree_find(vault, checkout->root, project->own_git);
    struct list names = LIST("info/sparse-checkout");
    struct changes edits = {0};
    struct pairs head = {0};

    for (int i = 0; i < 2; i++) {
        struct nodes nodes = tree_read(vault, node_contents(i ? own : common));

        FOR_EACH_NODE (node, nodes)
            if (is_worktrees_own(node->name))
                list_add(&names, node->name);
    }
    list_sort_unique(&names);
    common.id = tree_graft(vault, common.id, own.id, names);
    changes_add(&edits, (struct change){.path = ".git", .to = common});
    changes_add(&edits, (struct change){.path = OUTSIDE_GIT});
    pairs_add(&head, "HEAD",
              pairs_find(refs_read(project, checkout->root, project->own_git), "HEAD"));
    checkout->root = refs_edit(project, tree_edit(vault, checkout->root, edits), ".git", head);
}

/* The project's git directory for one of the workspace's. */
const char *checkout_origin(const struct worktree *project, const char *git_dir)
{
    const char *below = path_below(".git", git_dir);

    return below ? path_join(project->own_git, below) : git_dir;
}

/* Lists the git directories that have objects, and the inner folders that have a `.git`. */
static void find_repositories(struct checkout *checkout, struct id tree, const char *path)
{
    struct nodes nodes = tree_read(checkout->vault, tree);
    const char *git_dir;

    if (*path && nodes_find(nodes, ".git").mode)
        list_add(&checkout->inner, path);
    FOR_EACH_NODE (node, nodes) {
        if (!S_ISDIR(node->mode))
            continue;
        const char *inner = path_in(path, node->name);
        if (streq(node->name, "objects") && git_part_of(inner, &git_dir) == GIT_OBJECT)
            list_add(&checkout->git_dirs, git_dir);
        else
            find_repositories(checkout, node->id, inner);
    }
    arena_resize(nodes.at, 0);
}

/* The project's git does not look into inner repositories, so each is asked what it ignores. */
static void leave_out_inner(struct checkout *checkout)
{
    struct vault *vault = checkout->vault;
    struct list ignored = {0}, left = {0}, included = {0};
    struct buf input = {0};

    FOR_EACH_TEXT (folder, checkout->inner)
        list_extend(&ignored, ignores_list(checkout->project, folder));
    FOR_EACH_TEXT (path, ignored)
        buf_add(&input, path, strlen(path) + 1);
    if (ignored.len > 0 && include_rules(checkout)) {
        struct git_call call = {
            .git_dir = git_make_dir(vault, vault_scratch(vault), (struct git_format){0}),
            .input = input,
            .words = LIST("-c", fmt("core.excludesFile=%s", include_rules(checkout)),
                          "check-ignore", "--no-index", "--stdin", "-z")};

        call.work_tree = call.git_dir;
        git_call(vault, &call);
        included = records_of(call.output);
    }
    FOR_EACH_TEXT (path, ignored)
        if (!list_has(included, path))
            list_add(&left, path);
    leave_out(checkout, left);
}

/* Replaces each repository's objects by a line that says where to borrow them. */
static void borrow_objects(struct checkout *checkout)
{
    struct vault *vault = checkout->vault;
    struct node folder = {.mode = S_IFDIR | 0755};
    struct changes edits = {0};

    FOR_EACH_TEXT (dir, checkout->git_dirs) {
        if (!tree_find(vault, checkout->root, dir).mode)
            continue;
        const char *objects = path_join(dir, "objects"),
                   *line = fmt(BORROWED_TARGET "/%s\n", objects);

        objects_lend(vault, checkout->original,
                     git_common_dir(checkout_origin(checkout->project, dir)),
                     fmt("%s/%s/pack", checkout->borrowed, objects));
        changes_add(&edits, (struct change){.path = objects, .to = folder});
        changes_add(&edits, (struct change){.path = path_join(objects, "pack"), .to = folder});
        changes_add(&edits, (struct change){.path = path_join(objects, "info/alternates"),
                                            .to = {.mode = S_IFREG | 0644,
                                                   .id = blob_put(vault, bytes_of(line))}});
        FOR_EACH_TEXT (name, LIST("worktrees", "lfs"))
            changes_add(&edits, (struct change){.path = path_join(dir, name)});
    }
    checkout->root = tree_edit(vault, checkout->root, edits);
}

/* Keeps masked files from looking deleted. */
static void skip_masked(struct checkout *checkout)
{
    struct pairs edits = {0};

    if (checkout->masked.len == 0)
        return;
    struct pairs entries = index_read(checkout->project, checkout->root, ".git", checkout->masked);
    FOR_EACH_PAIR (entry, entries)
        FOR_EACH_TEXT (path, checkout->masked)
            if (path_below(path, entry->key) && !strchr(entry->value, '\n'))
                pairs_add(&edits, entry->key, fmt("%s%c", entry->value, INDEX_SKIPS));
    checkout->root = index_edit(checkout->project, checkout->root, ".git", edits);
}

/* Copies what .worktreeinclude names. It comes from the disk, since it may be skipped. */
static void put_included(struct checkout *checkout)
{
    struct vault *vault = checkout->vault;
    const char *root = checkout->project->root, *rules = include_rules(checkout);

    if (!rules)
        return;
    FOR_EACH_TEXT (path, untracked(checkout->project, LIST("--exclude-from", rules))) {
        const char *from = path_join(root, path), *to = path_join(checkout->files, path);
        bool is_masked = false;

        FOR_EACH_TEXT (masked, checkout->masked)
            is_masked |= path_below(masked, path) != NULL;
        if (!is_masked && !path_exists(to) && (path_is_link(from) || path_is_file(from)) &&
            streq(path_real(path_parent(to)), path_parent(to)) &&
            dir_make(path_parent(to), 0777, vault_err(vault)) == 0 &&
            path_copy(from, to, vault_err(vault)) == 0)
            path_copy_mtime(from, to); /* a linked file's id goes by it */
    }
}

/* The other folders that no snapshot holds are caches, which may be huge and are soon remade. */
static bool holds_dependencies(const struct vault *vault, const char *path)
{
    return streq(path_name(path), "node_modules") ||
           path_exists(fmt("%s/%s/pyvenv.cfg", vault->project.root, path));
}

static void find_skipped(struct vault *vault, struct id tree, const char *path,
                         struct list *skipped)
{
    struct nodes nodes = tree_read(vault, tree);

    FOR_EACH_NODE (node, nodes) {
        if (node_is(*node, NODE_SKIPPED) && holds_dependencies(vault, path_in(path, node->name)))
            list_add(skipped, path_in(path, node->name));
        else if (S_ISDIR(node->mode) && !starts_with(node->name, ".git"))
            find_skipped(vault, node->id, path_in(path, node->name), skipped);
    }
    arena_resize(nodes.at, 0);
}

/* Copies node_modules and its like, so that the project's tests run at once. */
static void put_dependencies(struct checkout *checkout, const struct spec *spec)
{
    struct list paths = {0};
    struct err err;

    find_skipped(checkout->vault, checkout->original, "", &paths);
    list_extend(&paths, checkout->stand_ins);
    list_sort_unique(&paths);
    FOR_EACH_TEXT (path, paths) {
        const char *to = path_join(checkout->files, path), *parent = path_parent(to);

        if (checkout->vault->err.message || !path_is_dir(parent) ||
            !streq(path_real(parent), parent) || dir_names(to).len > 0)
            continue;
        rmdir(to);
        if (!path_exists(to) && dependencies_copy(spec, path, checkout->masked, to, &err) < 0) {
            warn("the workspace has no %s: %s", path, err.message);
            tree_remove(to);
        }
    }
}

/* The project may not ignore such a folder, and --apply would then write into the host's. */
static void ignore_stand_ins(struct checkout *checkout)
{
    const char *path = path_join(checkout->files, ".git/info/exclude"), *before = file_peek(path);
    struct buf rules = {0};

    if (checkout->stand_ins.len == 0 || !has_repository(checkout->project) ||
        !streq(path_real(path), path))
        return;
    buf_str(&rules, before ? before : "");
    FOR_EACH_TEXT (folder, checkout->stand_ins) {
        buf_str(&rules, "\n/");
        for (const char *c = folder; *c; c++)
            buf_fmt(&rules, "%s%c", strchr("\\*?[", *c) ? "\\" : "", *c);
        buf_str(&rules, "/\n");
    }
    file_replace(path, rules.data, vault_err(checkout->vault));
}

static void configure(struct checkout *checkout, struct list words)
{
    struct list all = LIST("config", "--file", path_join(checkout->files, ".git/config"));

    list_extend(&all, words);
    git_try(checkout->vault, NULL, all);
}

/*
 * A copied file has a new inode, so git would pass it through its filter to see if it has changed,
 * and the image may lack that program. It is told to go by the size and the mtime, which are kept.
 */
static void adjust_config(struct checkout *checkout)
{
    const struct worktree *project = checkout->project;
    const char *attributes = file_peek(path_join(checkout->files, ".gitattributes"));
    const char *common = worktree_file(project, project->git);

    if (project->outside) {
        configure(checkout, LIST("--unset-all", "core.worktree"));
        configure(checkout, LIST("core.bare", "false"));
    }
    if ((attributes && strstr(attributes, "filter=")) ||
        path_exists(path_join(common, "lfs/objects")) ||
        path_exists(path_join(common, "git-crypt"))) {
        configure(checkout, LIST("core.checkStat", "minimal"));
        configure(checkout, LIST("core.trustCtime", "false"));
    }
    path_copy_mtime(path_join(worktree_file(project, project->own_git), "index"),
                    path_join(checkout->files, ".git/index"));
}

/*
 * Fills `dir`, and notes in `record` what the workspace starts from. One for another machine gets
 * no dependencies: that may have another processor, and installs them sooner than it is sent them.
 */
void checkout_make(struct vault *vault, const struct spec *spec, const char *dir, bool is_remote,
                   struct workspace_record *record)
{
    const struct worktree *project = &vault->project;
    const char *branch;

    check_copyable(project);
    dir_make(path_join(dir, "borrowed"), 0755, vault_err(vault));
    dir_make(path_join(dir, "files"), 0755, vault_err(vault));

    struct checkout checkout = {vault, project, path_real(path_join(dir, "files")),
                                .borrowed = path_join(dir, "borrowed")};
    glob_masked_paths(spec, &checkout.masked, vault_err(vault));
    checkout.root = checkout.original =
        snapshot_take(project, (struct snapshot_options){.precedes_run = true});
    const char *head = refs_head_in(project, checkout.original, project->own_git, &branch);
    leave_out(&checkout, untracked(project, LIST("--exclude-standard", "--directory")));
    leave_out(&checkout, checkout.masked);
    leave_out(&checkout, checkout.stand_ins = stand_in_paths(spec));
    if (project->outside)
        bring_repository_in(&checkout);
    if (head)
        skip_masked(&checkout);
    find_repositories(&checkout, checkout.root, "");
    leave_out_inner(&checkout);
    borrow_objects(&checkout);
    copy_out(project, checkout.root, checkout.files);
    if (!is_remote)
        put_dependencies(&checkout, spec);
    put_included(&checkout);
    ignore_stand_ins(&checkout);
    if (head)
        adjust_config(&checkout);

    struct worktree made = {vault, "new", checkout.files, dir, NULL, ".git", ".git"};
    record->applied.head = head ? head : "";
    record->first = record->applied.base =
        id_text(snapshot_take(&made, (struct snapshot_options){.copy_of = checkout.root}));
}
