/*
 * The one gate for what a run may not leave behind. It shows the changes that project/review.c has
 * found, and asks. Without a yes they are taken back as an entry of the history, which --redo
 * reverses. That entry's snapshots hold only those files, so a run needs no `snapshot` for it.
 */
#include "term/term.h"
#include "work/history.h"

#include <termios.h>

static struct node node_of_file(struct vault *vault, const char *file)
{
    struct item item = {.node.name = file};

    if (!item_stat(&item, AT_FDCWD) || !node_is_file(item.node))
        return (struct node){0};
    if (S_ISLNK(item.node.mode)) {
        item.node.id = blob_put(vault, bytes_of(link_text(file)));
        return item.node;
    }
    int fd = item_open(&item, AT_FDCWD);
    if (fd < 0 || !id_is_set(item.node.id = blob_put_file(vault, fd)))
        vault_fail_errno(vault, "cannot keep a copy of %s", file);
    if (fd >= 0)
        item_close(&item, fd);
    return item.node;
}

/* A file outside the project has no place in its history, and is only shown. */
static struct changes changes_of(struct vault *vault, struct findings findings)
{
    struct changes changes = {0};

    FOR_EACH_FINDING(finding, findings)
    {
        const char *path = worktree_path(&vault->project, finding->file);

        changes_add(&changes, (struct change){.path = path ? path : finding->file + 1,
                                              .from = node_of_file(vault, finding->before),
                                              .to = node_of_file(vault, finding->after)});
    }
    return changes;
}

static struct list names_of(struct changes changes)
{
    struct list names = {0};

    FOR_EACH_CHANGE (change, changes)
        list_add(&names, path_for_people(change->path));
    return names;
}

/* True if the user is at this terminal, and dbox may read it. */
static bool is_attended(void)
{
    pid_t owner = tcgetpgrp(STDIN_FILENO);

    return can_ask() && (owner < 0 || owner == getpgrp());
}

/* Prints the changes, and then their files, since a long diff could push the first out of sight. */
static void show(struct vault *vault, struct changes changes, const char *who)
{
    struct changes shown = {0};

    FOR_EACH_CHANGE (change, changes)
        changes_add(&shown,
                    (struct change){path_for_people(change->path), change->from, change->to});
    diff_print(vault, shown);
    report_warning(&(struct err){
        .message = fmt("%s changed what programs on this machine run by themselves:", who),
        .hint = list_for_people(names_of(changes))});
}

/* Keys that were typed before the question, or that the tool had the terminal type, are no answer.
 */
static bool ask_anew(const char *question)
{
    tcflush(STDIN_FILENO, TCIFLUSH);
    return ask(question, false);
}

static int open_vault(struct vault *vault, const struct review *review, struct err *err)
{
    struct host *host = memcpy(NEW(struct host), review->host, sizeof(*host));

    host->cwd = host->repo = review->root;
    return vault_open(vault, host, err);
}

/* The vault is closed again for the question, so that other runs need not wait for the answer. */
static bool is_accepted(const struct review *review, struct findings findings)
{
    struct vault vault;
    struct err err;

    if (open_vault(&vault, review, &err) == 0)
        show(&vault, changes_of(&vault, findings), fmt("the run %s", review->name));
    return vault_close(&vault, &err) == 0 && ask_anew("keep these changes?");
}

/* A snapshot of nothing but the folders in which these files lie. */
static struct id folders_of(const struct worktree *project, struct changes files)
{
    struct changes folders = {0};

    FOR_EACH_CHANGE (file, files) {
        for (const char *path = file->path; strchr(path, '/');) {
            struct stat info = {.st_mode = 0777 & ~file_umask()};

            stat(worktree_file(project, path = path_parent(path)), &info);
            changes_add(&folders,
                        (struct change){.path = path, .to.mode = S_IFDIR | (info.st_mode & 0777)});
        }
    }
    return tree_edit(project->vault, (struct id){0}, folders);
}

/* True if the run has staged or committed one of its versions, which git could then bring back. */
static bool is_in_git(const struct worktree *project, struct changes changes)
{
    struct buf asked = {0};

    FOR_EACH_CHANGE (change, changes)
        buf_fmt(&asked, ":%s\nHEAD:%s\n", change->path, change->path);
    struct buf ids = git_query((struct git_target){.dir = project->root},
                               LIST("cat-file", "--batch-check"), buf_text(&asked));
    FOR_EACH_CHANGE (change, changes)
        if (change->to.mode && strstr(buf_text(&ids), id_text(change->to.id)))
            return true;
    return false;
}

/* Returns false if a version could not be put into the history. */
static bool take_back(struct vault *vault, const struct review *review, struct findings findings)
{
    const struct worktree *project = &vault->project;
    struct history history = history_open(project);
    struct changes changes = changes_of(vault, findings), left = {0}, now = {0}, wanted = {0};

    for (size_t i = 0; i < changes.len; i++) {
        const struct finding *finding = &findings.at[i];
        struct change change = changes.at[i];

        if (!worktree_path(project, finding->file))
            continue;
        changes_add(&left, change);
        changes_add(&wanted, (struct change){.path = change.path, .to = change.from});
        changes_add(&now, (struct change){.path = change.path,
                                          .to = finding->stamp ? change.to : change.from});
    }
    struct id folders = folders_of(project, left);
    struct plan plan = {.worktree = project,
                        .now = tree_edit(vault, folders, now),
                        .wanted = tree_edit(vault, folders, wanted)};
    struct id with_offers = tree_edit(vault, folders, left);
    struct event *event = history_carry_out(
        &history,
        (struct event){.kind = EVENT_UNDO, .names = LIST(review->name), .is_review = true}, &plan);

    /* What was only on offer never reached the disk, but a redo is to bring that too. */
    event->spans = LIST(id_text(with_offers), id_text(plan.wanted));
    event->files_changed = (int64_t)left.len;
    history_save(history);
    if (!vault->err.message)
        report_warning(&(struct err){
            .message = fmt("took back what the run %s changed in %s, since programs on this "
                           "machine would run it:",
                           review->name, path_short(project->root)),
            .hint = fmt("%s\nthere, `d --diff @%jd` shows that, and `d --redo` restores it%s",
                        list_for_people(names_of(left)), (intmax_t)event->number,
                        is_in_git(project, left)
                            ? "\ngit still has the run's version, and a checkout would bring it "
                              "back; commit the files as they are now"
                            : "")});
    return left.len == findings.len;
}

/* Without the history, as on a full disk, the changes must still go. They are moved aside. */
static int set_aside(const struct review *review, struct findings findings, struct list *kept,
                     struct err *err)
{
    int result = 0;

    FOR_EACH_FINDING(finding, findings)
    if (finding->stamp && !files_are_equal(finding->file, finding->before))
        result |= quarantine_restore(review->host, finding->file, finding->before, kept, err);
    return result;
}

static int refuse(const struct review *review, struct findings findings, struct err *err)
{
    struct vault vault;
    struct list kept = {0};
    struct err failure = {.message = "it lies outside the project"};
    bool is_saved =
        open_vault(&vault, review, &failure) == 0 && take_back(&vault, review, findings);

    is_saved &= vault_close(&vault, &failure) == 0;
    if ((!is_saved && set_aside(review, findings, &kept, err) < 0) ||
        offers_close(review, is_saved, &kept, err) < 0)
        return -1;
    if (kept.len > 0)
        report_warning(&(struct err){
            .message =
                fmt("the history cannot take a change that needs a review: %s", failure.message),
            .hint = fmt("it is out of the project, and kept here:\n%s", list_for_people(kept))});
    return 0;
}

static int pass(const struct review *review, bool may_ask, struct err *err)
{
    struct findings findings;
    /* Even without a record of the rest, what has been found must not stay. */
    int result = review_find(review, &findings, err);

    offers_find(review, &findings);
    if (findings.len > 0 && !(may_ask && is_attended() && is_accepted(review, findings)))
        result |= refuse(review, findings, err);
    else if (offers_accept(review, err) < 0 || review_accept(review, findings, err) < 0 ||
             offers_close(review, true, NULL, err) < 0)
        return -1;
    return result < 0 ? -1 : review_end(review, err);
}

/* Call before a run that can write the project. It first reviews those that nobody saw end. */
int gate_open(const struct view *view, const struct slot *slot, const char *name, bool may_ask,
              struct err *err)
{
    for (struct review *review = reviews_abandoned(&view->spec->host); review;
         review = review->next) {
        review->ended_unseen = true;
        offer_withheld(review->host, review->container);
        if (pass(review, may_ask, err) < 0)
            return with_context(err, "cannot review the run %s", review->name);
    }
    return review_begin(view, slot, name, err);
}

/* Call once the run's processes have ended. On failure, the project's next run tries again. */
void gate_close(struct review *review, bool may_ask)
{
    struct err err;

    if (review && path_is_dir(review->root) && pass(review, may_ask, &err) < 0)
        report_warning(
            &(struct err){.message = fmt("cannot review the run %s: %s", review->name, err.message),
                          .hint = "the next run here tries again"});
}

static bool needs_yes(struct vault *vault, const struct change *change, struct list known)
{
    struct buf after = blob_read(vault, change->to.id);

    if (S_ISLNK(change->to.mode))
        return true;
    if (known.len > 0 && list_has(known, git_blob_id(after, strlen(known.at[0]) > ID_LEN)))
        return false;
    return S_ISLNK(change->from.mode) ||
           !review_is_harmless(change->path,
                               S_ISREG(change->from.mode) ? blob_read(vault, change->from.id)
                                                          : (struct buf){0},
                               after);
}

/* The same gate for --apply, before anything has been written. Without a yes, the vault fails. */
void gate_check_plan(const struct plan *plan, struct list patterns, const char *workspace)
{
    struct vault *vault = plan->worktree->vault;
    const char *root = plan->worktree->root;
    struct changes all = files_among(tree_compare(vault, plan->now, plan->wanted, ""));
    struct changes reviewed = {0}, asked = {0};
    struct list linked = review_files(root, patterns, NULL);

    FOR_EACH_CHANGE (change, all) {
        uint64_t mark = arena_mark();
        bool is_reviewed = node_is_file(change->to) &&
                           (list_sorted_has(linked, change->path) ||
                            review_covers(patterns, change->path, S_ISLNK(change->to.mode)));

        vault_release(vault, mark);
        if (is_reviewed)
            changes_add(&reviewed, *change);
    }
    struct list known = versions_known(vault->host, root, names_of(reviewed));
    FOR_EACH_CHANGE (change, reviewed)
        if (node_is(change->to, NODE_LINKED) || needs_yes(vault, change, known))
            changes_add(&asked, *change);
    if (asked.len == 0 || vault->err.message)
        return;
    if (!is_attended()) {
        vault_refuse(vault,
                     "nothing was applied, because programs on this machine would run these by "
                     "themselves:",
                     names_of(asked),
                     fmt("read them with `d --diff %s`; --force then applies them too", workspace));
        return;
    }
    show(vault, asked, fmt("the workspace %s", workspace));
    if (vault->err.message || !ask_anew("apply these changes too?"))
        vault_refuse(vault, "nothing was applied", (struct list){0},
                     fmt("to take them back in the workspace: d -w %s shell", workspace));
}
