/* What no mount can prevent is looked for when the run ends, and reported. */
#include "launch/launch.h"
#include "term/term.h"

#include <stdlib.h>
#include <sys/stat.h>

/* Tells a file from one that took its name. Inodes are reused, so a file's ctime is in it too. */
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
void audit_guarded(struct launch *launch, const char *path)
{
    const char *stamp = stamp_of(path);

    if (*stamp && !list_has(launch->guarded, path)) {
        list_add(&launch->guarded, path);
        list_add(&launch->stamps, stamp);
    }
}

void audit_index(struct git_guards *git, const char *index, const char *worktree)
{
    list_add(&git->indexes, index);
    list_add(&git->worktrees, worktree);
    list_add(&git->index_stamps, stamp_of(index));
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

static void report_gitlinks(const struct launch *launch)
{
    const struct git_guards *git = &launch->git;

    for (size_t i = 0; i < git->indexes.len; i++) {
        const char *index = git->indexes.at[i];
        /* A service's stamps are taken when it is stopped, and say nothing of its life. */
        bool is_untouched =
            launch->spec->mode == MODE_COMMAND && streq(stamp_of(index), git->index_stamps.at[i]);

        if (is_untouched || !path_is_file(index))
            continue;
        FOR_EACH_TEXT (dir, gitlinks(index, git->worktrees.at[i]))
            if (!list_has(git->submodules, dir) &&
                !list_has(launch->guarded, path_join(dir, ".git")))
                report_warning(&(struct err){
                    .message = fmt("git looks into %s, a repository that the run could write", dir),
                    .hint = "even `git status` obeys its config; read its .git, or remove it, "
                            "before you run git here"});
    }
}

void audit_report(const struct launch *launch)
{
    struct list watched = launch->git.watched;
    bool can_trust_git = spec_entry(launch->spec, S_PROTECT, ".git/config") != NULL;

    list_sort_unique(&watched);
    FOR_EACH_TEXT (path, watched) {
        if (!path_exists(path))
            continue;
        can_trust_git = false;
        report_warning(&(struct err){
            .message = fmt("the run left %s, which can redirect git on this machine", path),
            .hint = "read it, or remove it, before you run git here"});
    }
    for (size_t i = 0; i < launch->guarded.len; i++) {
        if (streq(stamp_of(launch->guarded.at[i]), launch->stamps.at[i]))
            continue;
        can_trust_git &= !list_has(launch->git.config, launch->guarded.at[i]);
        report_warning(&(struct err){
            .message = fmt("%s changed during the run, so its guard may have lapsed",
                           launch->guarded.at[i]),
            .hint = "once a file is replaced on this machine, a running tool can read and "
                    "write the new one"});
    }
    /* This runs the host's git, which must not meet a config of the run's making. */
    if (can_trust_git)
        report_gitlinks(launch);
}
