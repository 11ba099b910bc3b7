/* What no mount can prevent is looked for when the run ends, and reported. */
#include "project/planning.h"
#include "term/term.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Differs once another file has taken the name. Inodes are reused, so a file's ctime counts too. */
static const char *stamp_of(const char *path)
{
    struct stat info;

    if (stat(path, &info) < 0)
        return "";
#ifdef __APPLE__
    struct timespec changed = info.st_ctimespec;
#else
    struct timespec changed = info.st_ctim;
#endif
    if (S_ISDIR(info.st_mode))
        changed = (struct timespec){0};
    return fmt("%ju %jd.%ld %s", (uintmax_t)info.st_ino, (intmax_t)changed.tv_sec, changed.tv_nsec,
               path_real(path));
}

/* The kernel drops a mount when the host replaces the file under it, as editors and git do. */
void audit_guarded(struct audit *audit, const char *path)
{
    const char *stamp = stamp_of(path);

    if (*stamp && !list_has(audit->guarded, path)) {
        list_add(&audit->guarded, path);
        list_add(&audit->stamps, stamp);
    }
}

void audit_index(struct audit *audit, const char *index, const char *worktree)
{
    list_add(&audit->indexes, index);
    list_add(&audit->worktrees, worktree);
    list_add(&audit->index_stamps, stamp_of(index));
}

/* Between the current directory and the root, a new .git or HEAD makes git see a repository. */
void audit_watch_for_repositories(struct audit *audit, const struct spec *spec)
{
    const char *root = path_real(spec->host.repo);

    for (const char *dir = path_real(spec->host.cwd);; dir = path_parent(dir)) {
        FOR_EACH_TEXT (path, LIST(path_join(dir, ".git"), path_join(dir, "HEAD")))
            if (!path_exists(path))
                list_add(&audit->watched, path);
        if (streq(dir, root) || streq(dir, "/"))
            return;
    }
}

/* Takes the disk as it is now for how it was before: for a command in a service's container. */
void audit_start_over(struct audit *audit, const struct spec *spec)
{
    struct list watched = audit->watched;

    audit->watched = (struct list){0};
    FOR_EACH_TEXT (path, watched)
        if (!path_exists(path) || streq(path_name(path), "commondir"))
            list_add(&audit->watched, path);
    if (watched.len > 0)
        audit_watch_for_repositories(audit, spec);
    for (size_t i = 0; i < audit->guarded.len; i++)
        audit->stamps.at[i] = stamp_of(audit->guarded.at[i]);
    for (size_t i = 0; i < audit->indexes.len; i++)
        audit->index_stamps.at[i] = stamp_of(audit->indexes.at[i]);
}

/* The folders that an index records as repositories. `git status` runs git in each of them. */
static struct list gitlinks(const char *index, const char *worktree)
{
    struct list argv = LIST("env", fmt("GIT_INDEX_FILE=%s", index), "git", "-C", worktree,
                            "--git-dir", path_parent(index), "--work-tree", ".", "-c",
                            "core.fsmonitor=", "ls-files", "--stage", "-z");
    FILE *listing = tmpfile();
    struct list found = {0};
    char *record = NULL;
    size_t size = 0;

    if (!listing) {
        warn("cannot look for new repositories in %s: no temporary file", worktree);
        return found;
    }
    /* An index that git cannot read leads it nowhere. */
    process_query_into(argv, fileno(listing), &(struct err){0});
    rewind(listing);
    while (found.len < MOUNT_LIMIT && getdelim(&record, &size, '\0', listing) > 0)
        if (starts_with(record, "160000 ") && strchr(record, '\t'))
            list_add(&found, path_join(worktree, strchr(record, '\t') + 1));
    free(record);
    fclose(listing);
    return found;
}

static void report_gitlinks(const struct audit *audit)
{
    for (size_t i = 0; i < audit->indexes.len; i++) {
        const char *index = audit->indexes.at[i];

        if (streq(stamp_of(index), audit->index_stamps.at[i]) || !path_is_file(index))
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

void audit_report(const struct audit *audit)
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
        if (streq(stamp_of(audit->guarded.at[i]), audit->stamps.at[i]))
            continue;
        can_trust_git &= !list_has(audit->git_config, audit->guarded.at[i]);
        report_warning(&(struct err){
            .message = fmt("%s changed during the run, so its guard may have lapsed",
                           audit->guarded.at[i]),
            .hint = "once a file is replaced on this machine, a running tool can read and "
                    "write the new one"});
    }
    /* This runs the host's git, which must not meet a config of the run's making. */
    if (can_trust_git)
        report_gitlinks(audit);
}
