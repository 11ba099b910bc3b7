/*
 * A project whose files a run wrote. After the last survey, the repository that git itself finds
 * there has no rebase command, no path for a strategy, and no hook but a harmless one of Git LFS.
 */
#include "fuzz.h"
#include "project/planning.h"

static void make_executable(const char *dir)
{
    FOR_EACH_TEXT (below, copy_files_below(dir))
        chmod(path_join(dir, below), 0700);
}

/* Returns NULL if git finds no repository, or the path is not in the project. */
static const char *found_by_git(const char *root, const char *name)
{
    struct buf line =
        git_query((struct git_target){.dir = root, .as_user = true},
                  LIST("rev-parse", "--path-format=absolute", "--git-path", name), "");
    const char *path = line.len > 0 ? text_copy(line.data, line.len - 1) : "/";

    return path_below(root, path) ? path : NULL;
}

static void check_todo(const char *todo)
{
    struct buf bytes = {0};

    file_read(todo, &bytes, &(struct err){0});
    assert(strlen(buf_text(&bytes)) == bytes.len);
    FOR_EACH_TEXT (line, list_split(buf_text(&bytes), "\n"))
        FOR_EACH_TEXT (command, LIST("exec ", "exec\t", "x ", "x\t"))
            assert(!starts_with(line + strspn(line, " \t"), command));
}

static void check_options(const char *file)
{
    FOR_EACH_TEXT (pair, path_is_file(file) ? git_config_pairs_in(file) : (struct list){0})
        assert(!streq(git_pair_key(pair), "options.strategy") || !strchr(pair, '/'));
}

static void check_hook(const char *hook)
{
    const char *text = file_peek(hook);

    assert(text && list_lines(text).len >= 3 && !strchr(text, '`'));
    assert(strchr(text, '$') && streq(strchr(text, '$'), "$@\""));
}

void check_input(const char *data, size_t len)
{
    const char *dir = folder_fresh(), *root = path_join(dir, "project");
    struct host host = {.home = dir, .state = path_join(dir, "state")};
    struct slot slot = {.dir = path_join(dir, "slot"), .container = "run"};
    struct audit audit = {.root = root,
                          .typed_root = root,
                          .writable = LIST(root),
                          .folders = LIST(root),
                          .guards_hooks = true};
    struct err err;

    assert(dir_make(root, 0700, &err) == 0);
    assert(dir_make(path_join(slot.dir, "backups"), 0700, &err) == 0);
    assert(hazards_accept(&audit, &slot, &err) == 0);
    folder_fill(root, data, len);
    make_executable(root);
    hazards_remove(&audit, &host, &slot, true, &err);

    const char *todo = found_by_git(root, "rebase-merge/git-rebase-todo");
    if (!todo)
        return;
    check_todo(todo);
    check_options(path_absolute(todo, "../../sequencer/opts"));
    const char *hooks = found_by_git(root, "hooks");
    FOR_EACH_TEXT (name, hooks ? dir_names(hooks) : (struct list){0})
        if (!strchr(name, '.') && path_is_file(path_join(hooks, name)))
            check_hook(path_join(hooks, name));
}
