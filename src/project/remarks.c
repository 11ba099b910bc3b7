/*
 * Warns of the parts of a repository that the container cannot see. A run could have written the
 * settings and links that name them, so dbox leaves it to the user to mount them.
 */
#include "project/planning.h"

/* Warns if `path` is not mounted: at every run if git needs it, and otherwise once. */
static void check_mounted(const struct view *view, const char *what, const char *path,
                          bool is_needed)
{
    const struct mount *holder = mounts_holding(&view->mounts, path);
    struct err warning = {.message = fmt("git in the container cannot see %s, %s", path, what),
                          .hint = fmt("if that is yours, " ADD_FLAG "-m %s%s",
                                      text_printable(shell_quoted(path)), is_needed ? "" : ":ro")};

    if (holder || !path_exists(path))
        return;
    if (is_needed)
        report_warning(&warning);
    else
        warn_once(view->spec->host.state, warning.message, warning.hint);
}

void git_remark_on_unseen(const struct view *view, const struct repo *repo)
{
    const char *objects = path_join(repo->common, "objects");
    const struct git_config *git = &repo->config;

    if (!view_place_of(view, repo->common))
        return;
    FOR_EACH_TEXT (line, list_lines(file_peek(path_join(objects, "info/alternates"))))
        if (*line && *line != '#' && !view_place_of(view, path_real(path_absolute(objects, line))))
            check_mounted(view, "from which this repository borrows objects",
                          path_absolute(objects, line), true);
    FOR_EACH_TEXT (name, LIST("objects", "refs", "lfs", "info", "packed-refs")) {
        const char *link = path_join(repo->common, name);
        if (path_is_link(link) && !view_place_of(view, path_real(link)))
            check_mounted(view, fmt("where this repository keeps its %s", name), path_real(link),
                          true);
    }
    for (size_t i = 0; i < git->keys.len; i++) {
        const char *key = git->keys.at[i],
                   *path = host_expand_home(&view->spec->host, git->values.at[i]);
        bool is_store = streq(key, "lfs.storage"),
             is_own = list_has(LIST("local", "worktree"), git->scopes.at[i]);

        if (path[0] == '/' && (is_store || (is_own && git_key_kind(key) == KEY_FILE)))
            check_mounted(view, fmt("which %s names", key), path, is_store);
    }
}
