/*
 * Says what of a repository lies where the container cannot see it. A run could have written any of
 * these names, so dbox never mounts what they lead to: the user does.
 */
#include "project/planning.h"
#include "term/term.h"

static void check_seen(const struct view *view, const char *what, const char *path, bool is_vital)
{
    const struct mount *holder = mounts_holding(&view->mounts, path);
    struct err remark = {
        .message = fmt("git in the container cannot see %s, %s", path, what),
        .hint = fmt("if that is yours, add: -m %s%s", text_printable(path), is_vital ? "" : ":ro")};

    if (holder || !path_exists(path))
        return;
    if (is_vital)
        report_warning(&remark);
    else
        warn_once(path_join(view->spec->host.state, "said"), &remark);
}

void git_remark_on_unseen(const struct view *view, const struct repo *repo)
{
    const char *objects = path_join(repo->common, "objects");
    const char *alternates = file_peek(path_join(objects, "info/alternates"));
    const struct git_config *git = &repo->config;

    if (!view_place_of(view, repo->common))
        return;
    FOR_EACH_TEXT (line, list_lines(alternates ? alternates : ""))
        if (*line && *line != '#' && !view_place_of(view, path_real(path_absolute(objects, line))))
            check_seen(view, "from which this repository borrows objects",
                       path_absolute(objects, line), true);
    FOR_EACH_TEXT (name, LIST("objects", "refs", "lfs", "info", "packed-refs")) {
        const char *link = path_join(repo->common, name);
        if (path_is_link(link) && !view_place_of(view, path_real(link)))
            check_seen(view, fmt("where this repository keeps its %s", name), path_real(link),
                       true);
    }
    for (size_t i = 0; i < git->keys.len; i++) {
        const char *key = git->keys.at[i],
                   *path = host_expand_home(&view->spec->host, git->values.at[i]);
        bool is_store = streq(key, "lfs.storage"),
             is_own = list_has(LIST("local", "worktree"), git->scopes.at[i]);

        if (path[0] == '/' && (is_store || (is_own && git_key_kind(key) == KEY_FILE)))
            check_seen(view, fmt("which %s names", key), path, is_store);
    }
}
