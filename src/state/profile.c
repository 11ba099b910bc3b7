/* Creates the user's tree and new profiles. Nothing in dbox deletes either. */
#include "state/state.h"
#include "term/term.h"

static const char gitignore[] = "# Logins, keys and whatever is true of one machine only.\n"
                                "data/\n"
                                "*/profiles/*\n"
                                "!*/profiles/template/\n"
                                "*.local\n"
                                "*.local.lua\n";

/* Creates the user's tree, with a .gitignore, if it is missing or empty. */
int tree_ensure(const struct host *host, struct err *err)
{
    const char *path = path_join(host->tree, ".gitignore");
    bool is_blank = streq(file_peek(path), "");

    /* A tree with nothing in it may be one that a killed dbox had only begun. */
    if (dir_names(host->tree).len > (is_blank ? 1 : 0))
        return 0;
    return dir_make(host->tree, 0700, err) < 0 ? -1 : file_write(path, gitignore, 0644, err);
}

/* Asks before creating a profile other than the default, since its name may be a typo. */
static int confirm(const struct tool *tool, bool yes, const struct host *host, struct err *err)
{
    if (yes || streq(tool->profile, "default"))
        return 0;
    if (can_ask() &&
        ask(fmt("%s has no profile '%s'. Create it?", tool->name, tool->profile), true))
        return 0;
    const char *nearest = list_nearest(catalog_profiles(host, tool->name), tool->profile);
    err_set(err, "%s has no profile '%s'%s", tool->name, tool->profile,
            nearest ? fmt("; did you mean '%s'?", nearest) : "");
    err->hint = "to create it, " ADD_FLAG "--yes";
    return with_kind(err, ERR_ABSENT);
}

/* Copies the template aside and renames it, so a profile is whole or absent. Hold the lock. */
static int create(const struct tool *tool, struct err *err)
{
    const char *draft = path_join(path_parent(tool->profile_dir), ".new-profile");

    if (path_is_dir(tool->profile_dir))
        return 0;
    tree_remove(draft);
    int result = dir_make(draft, 0700, err);
    if (result == 0 && tool->template_dir)
        result = tree_copy(tool->template_dir, draft, err);
    if (result == 0 && rename(draft, tool->profile_dir) < 0)
        result = fail_errno(err, "cannot create %s", tool->profile_dir);
    tree_remove(draft);
    if (result == 0 && !streq(tool->profile, "default"))
        note("created the profile %s", path_short(tool->profile_dir));
    return result;
}

int profile_ensure(const struct host *host, const struct tool *tool, bool yes, struct err *err)
{
    const char *profiles = path_parent(tool->profile_dir);

    if (path_is_dir(tool->profile_dir))
        return 0;
    if (confirm(tool, yes, host, err) < 0 || tree_ensure(host, err) < 0 ||
        dir_make(profiles, 0700, err) < 0)
        return -1;
    int lock = file_lock(profiles, true);
    if (lock < 0)
        return fail_errno(err, "cannot lock %s", profiles);
    int result = create(tool, err);
    close(lock);
    return result;
}
