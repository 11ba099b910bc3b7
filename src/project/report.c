/* Reports what a run did that no mount could prevent. */
#include "project/planning.h"

/* Returns the folders that an index records as repositories. `git status` runs git in each. */
static struct list gitlinks(const char *index, const char *worktree)
{
    struct git_target target = {
        .dir = worktree, .git_dir = path_parent(index), .work_tree = ".", .index = index};
    FILE *listing = tmpfile();
    struct list found = {0};
    char *record = NULL;
    size_t size = 0;
    pid_t pid;

    if (!listing) {
        warn("cannot look for new repositories in %s: no temporary file", worktree);
        return found;
    }
    /* A failure is harmless: git enters no folder from an index that it cannot read. */
    if (process_start(git_argv(target, LIST("ls-files", "--stage", "-z")),
                      (int[]){-1, fileno(listing), -1}, &pid) == 0)
        process_await(pid);
    rewind(listing);
    while (found.len < MOUNT_LIMIT && getdelim(&record, &size, '\0', listing) > 0)
        if (starts_with(record, "160000 ") && strchr(record, '\t'))
            list_add(&found, path_join(worktree, strchr(record, '\t') + 1));
    free(record);
    fclose(listing);
    return found;
}

/* Warns of each unguarded repository in an index that changed during the run. */
static void report_gitlinks(const struct audit *audit)
{
    for (size_t i = 0; i < audit->indexes.len; i++) {
        const char *index = audit->indexes.at[i];

        if (streq(stamp_of_contents(index), audit->index_stamps.at[i]) || !path_is_file(index))
            continue;
        FOR_EACH_TEXT (dir, gitlinks(index, audit->worktrees.at[i]))
            if (!list_has(audit->submodules, dir) &&
                !list_has(audit->guarded, path_join(dir, ".git")))
                report_warning(&(struct err){
                    .message = fmt("git looks into %s, a repository that the run could write", dir),
                    .hint = "even `git status` obeys its config; read its .git, or remove it, "
                            "before you run git here"});
    }
}

/* True if the host has replaced a guarded config, which made the kernel drop its mount. */
static bool has_lapsed(const struct audit *audit, const char *config)
{
    for (size_t i = 0; i < audit->guarded.len; i++)
        if (streq(audit->guarded.at[i], config) && list_has(audit->git_config, config))
            return !streq(stamp_of_identity(config), audit->stamps.at[i]);
    return false;
}

/*
 * If the project's file changed, makes the next run ask for approval. It asks even about a text
 * that was approved earlier, since that may lack guards which the newer text had.
 */
static void report_project_file(const struct audit *audit, const struct host *host)
{
    const char *file = audit->project_file.at[0], *before = audit->project_file.at[1];
    const char *approval = approval_path(host, file, ALLOWED),
               *mark = approval_path(host, file, DISTURBED);
    struct buf now = {0}, approved = {0};
    struct err err;

    if (file_read(file, &now, &err) == 0 && now.len == strlen(before) &&
        streq(buf_text(&now), before))
        return;
    if (!streq(stamp_of_contents(approval), audit->project_file.at[2]) &&
        file_read(approval, &approved, &err) == 0 && streq(buf_text(&approved), buf_text(&now)))
        return; /* the user has changed and approved it meanwhile */
    if (!path_exists(mark) && file_replace(mark, before, &err) < 0)
        report_warning(&err);
    note("%s was %s during the run; you will be asked about that before the next", path_short(file),
         path_exists(file) ? "changed" : "removed");
}

/* Warns of planted files and lost guards. Returns true if the host's git is safe to run here. */
static bool report_guards(const struct audit *audit)
{
    struct list watched = audit->watched;
    bool can_trust_git = audit->git_config.len > 0;

    list_sort_unique(&watched);
    FOR_EACH_TEXT (path, watched) {
        if (!path_exists(path))
            continue;
        can_trust_git = false;
        report_warning(&(struct err){
            .message = fmt("the run left %s, which can redirect git on this machine", path),
            .hint = "read it, or remove it, before you run git here"});
    }
    for (size_t i = 0; i < audit->guarded.len; i++) {
        if (streq(stamp_of_identity(audit->guarded.at[i]), audit->stamps.at[i]))
            continue;
        can_trust_git &= !list_has(audit->git_config, audit->guarded.at[i]);
        report_warning(&(struct err){
            .message = fmt("%s changed during the run, so its guard may have lapsed",
                           audit->guarded.at[i]),
            .hint = "once a file is replaced on this machine, a running tool can read and "
                    "write the new one"});
    }
    return can_trust_git;
}

void audit_report(struct audit *audit, const struct host *host, const struct slot *slot,
                  bool is_last)
{
    if (is_last)
        backups_restore(audit, host, slot);
    if (slot->dir)
        backups_report(slot);
    if (report_guards(audit)) {
        report_gitlinks(audit);
        note_unseen_versions(audit, host);
    }
    if (audit->config_copy.len > 0 && has_lapsed(audit, audit->config_copy.at[0]))
        report_config_changes(audit);
    if (audit->project_file.len == 3)
        report_project_file(audit, host);
    take_back_config(audit, slot, is_last);
    take_back_copies(audit, host, slot, is_last);
}
