/* --undo and --redo. Each reverses an entry of the history, and is an entry itself. */
#include "term/term.h"
#include "work/history.h"

enum { EXIT_INCOMPLETE = 1, MOST_NAMED = 4 };

/* Names folders in few words: those with the same name count as one. */
static const char *folders_for_people(struct list paths)
{
    struct list names = {0}, words = {0};

    FOR_EACH_TEXT (path, paths)
        list_add(&names, path_name(path));
    list_sort_unique(&names);
    FOR_EACH_TEXT (name, names) {
        const char *only = NULL;
        int count = 0;

        FOR_EACH_TEXT (path, paths)
            if (streq(path_name(path), name) && count++ == 0)
                only = path;
        if (words.len < MOST_NAMED)
            list_add(&words, count > 1 ? fmt("%s (%d)", name, count) : only);
    }
    if (names.len > MOST_NAMED)
        list_add(&words, fmt("and %zu more", names.len - MOST_NAMED));
    return text_printable(list_join(words, ", "));
}

static bool cannot_be_undone(const struct event *event)
{
    return event->kind == EVENT_UNRECORDED || event->skipped.len > 0;
}

static void refuse_impossible(struct history history, const struct event *event,
                              const struct event *older)
{
    vault_refuse(history.worktree->vault,
                 event->kind == EVENT_UNRECORDED
                     ? fmt("the run %s was not recorded, so nothing was undone", event_who(event))
                     : fmt("the run %s changed only what no snapshot holds, so nothing was undone; "
                           "rebuild %s",
                           event_who(event), folders_for_people(event->skipped)),
                 (struct list){0},
                 older ? fmt("to take back %s from before it: %s --undo @%jd", event_who(older),
                             command_in(history.worktree->workspace), (intmax_t)older->number)
                       : NULL);
}

/* True if the user has gone past the entry already, by naming an earlier one. */
static bool was_passed(struct history history, const struct event *event)
{
    FOR_EACH_EVENT (later, history)
        if (later->number > event->number && later->target && later->target < event->number)
            return true;
    return false;
}

/* Finds the newest entry that is still in effect: for a redo an undo, and else anything but. */
static const struct event *find_last(struct history history, bool is_redo)
{
    const struct event *in_the_way = NULL, *found = NULL;

    FOR_EACH_EVENT_BACK (event, history) {
        if (found || event->kind == EVENT_USER || (event->kind == EVENT_UNDO) != is_redo ||
            event_is_undone(history, event))
            continue;
        if (!cannot_be_undone(event))
            found = event;
        else if (!in_the_way && !was_passed(history, event))
            in_the_way = event;
    }
    if (in_the_way)
        refuse_impossible(history, in_the_way, found);
    else if (!found)
        vault_refuse(history.worktree->vault,
                     fmt("there is no run to %s here", is_redo ? "redo" : "undo"), (struct list){0},
                     history.len > 0 ? fmt("`%s --history` lists what has been done",
                                           command_in(history.worktree->workspace))
                                     : NULL);
    return found;
}

static const struct event *find_target(struct history history, const struct undo_request *request)
{
    struct vault *vault = history.worktree->vault;

    if (!request->what)
        return find_last(history, request->is_redo);

    const struct event *event = history_find(history, request->what);
    if (!event)
        vault_refuse(vault, fmt("this history has no %s", request->what), (struct list){0},
                     path_exists(request->what)
                         ? "to take back only some paths, put -- before them"
                         : fmt("`%s --history` lists it. A run that changed nothing is not in it",
                               command_in(history.worktree->workspace)));
    else if (cannot_be_undone(event))
        refuse_impossible(history, event, NULL);
    else if (event_is_undone(history, event))
        vault_fail(vault, "%s has been undone already", request->what);
    return event;
}

/* A tool can pass its own changes off as the user's. So with --force, a run's name means them all.
 */
static struct selection select_targets(struct history history, const struct undo_request *request)
{
    struct selection all = request->is_forced && request->what
                               ? history_select_run(history, request->what, true)
                               : (struct selection){0};

    if (all.last && !cannot_be_undone(all.last))
        return all;
    const struct event *target = find_target(history, request);
    return target ? history_select(target, request->what) : (struct selection){0};
}

/* The user's paths, which are relative to the current directory, as the snapshots have them. */
static struct list paths_in_snapshot(struct vault *vault, struct list typed)
{
    struct list paths = {0};

    FOR_EACH_TEXT (path, typed) {
        const char *file = path_absolute(path_real(vault->host->cwd), path);
        const char *below = path_below(vault->project.root, file);

        below = below ? below
                      : path_below(vault->project.root,
                                   path_join(path_real(path_parent(file)), path_name(file)));
        if (!below || git_part_of(below, NULL) != NOT_GIT)
            vault_fail(vault, "%s is not among the project's files", path);
        list_add(&paths, below ? below : "");
    }
    return paths;
}

/* A linked file that cannot be restored may have been moved first, so no such file is removed. */
static void spare_linked(struct plan *plan)
{
    struct vault *vault = plan->worktree->vault;
    struct changes changes = tree_compare(vault, plan->now, plan->wanted, "");
    struct list paths = {0};

    FOR_EACH_CHANGE (change, changes)
        if (node_is(change->from, NODE_LINKED) && !change->to.mode)
            list_add(&paths, change->path);
    plan->wanted = tree_graft(vault, plan->wanted, plan->now, paths);
}

/* Adds to the plan the reversal of an entry or, with `paths`, of its changes to those. */
static void plan_reversal_of(struct plan *plan, const struct event *event, struct list paths)
{
    struct vault *vault = plan->worktree->vault;

    for (size_t i = event->spans.len; i > 1; i -= 2) {
        struct id after = id_of(event->spans.at[i - 1]), before = id_of(event->spans.at[i - 2]);

        plan_span(plan, after, paths.len > 0 ? tree_graft(vault, after, before, paths) : before);
    }
}

static struct plan plan_reversal(struct history history, struct selection targets,
                                 const struct undo_request *request)
{
    struct vault *vault = history.worktree->vault;
    struct id before = event_before(selection_first(history, targets)),
              after = event_after(targets.last);
    struct list paths = paths_in_snapshot(vault, request->paths);
    struct plan plan = plan_begin(history.worktree, after, before);

    plan.is_forced = request->is_forced;
    plan.is_resumed = targets.last->is_unfinished;
    plan.spares_git = paths.len > 0;
    for (size_t i = 0; i < paths.len; i++)
        if (nodes_are_same(tree_find(vault, before, paths.at[i]),
                           tree_find(vault, after, paths.at[i])))
            vault_fail(vault, "@%jd did not change %s", (intmax_t)targets.last->number,
                       request->paths.at[i]);
    FOR_EACH_EVENT_BACK (event, history)
        if (selection_has(history, targets, event))
            plan_reversal_of(&plan, event, paths);
    if (plan.lost.len > 0)
        spare_linked(&plan);
    return plan;
}

static struct list names_among(struct history history, struct selection targets)
{
    struct list names = {0};

    FOR_EACH_EVENT (event, history)
        FOR_EACH_TEXT (name,
                       selection_has(history, targets, event) ? event->names : (struct list){0})
            if (!list_has(names, name))
                list_add(&names, name);
    if (targets.is_total && !list_has(names, targets.run))
        list_add(&names, targets.run);
    return names.len == 0 ? LIST("your edits") : names;
}

static struct list earlier_numbers(struct history history, struct selection targets)
{
    struct list numbers = {0};

    FOR_EACH_EVENT (event, history)
        if (event != targets.last && selection_has(history, targets, event))
            list_add(&numbers, fmt("%jd", (intmax_t)event->number));
    return numbers;
}

static const char *force_hint(struct history history, const struct undo_request *request)
{
    FOR_EACH_EVENT (event, history)
        if (request->what && list_has(event->idle, request->what))
            return fmt("with a run's name, --force takes back all that changed while it lasted, "
                       "your edits too; `%s --undo @N --force` takes one turn",
                       command_in(history.worktree->workspace));
    return "--force takes back your changes to them too, and that can be reversed";
}

static const struct event *reverse(struct history *history, struct selection targets,
                                   const struct undo_request *request, struct plan *plan)
{
    const struct event *last = history_last(*history), *target = targets.last, *resumed = NULL;
    bool is_whole = request->paths.len == 0;
    struct event event = {.kind = target->kind == EVENT_UNDO ? EVENT_REDO : EVENT_UNDO,
                          .names = names_among(*history, targets),
                          .target = target->number,
                          .also = earlier_numbers(*history, targets),
                          .prompt = targets.run ? NULL : target->prompt,
                          .is_of_paths = !is_whole,
                          .workspace = target->workspace,
                          .applied_before = target->applied_after,
                          .applied_after = target->applied_before};

    if (last->is_unfinished && last->target == event.target &&
        streq(digest_of(last->also), digest_of(event.also)) && is_whole && !last->is_of_paths)
        resumed = history_resume(history, plan);
    if (resumed)
        return resumed;
    *plan = plan_reversal(*history, targets, request);
    if (plan->conflicts.len > 0)
        vault_refuse(history->worktree->vault,
                     fmt("nothing was %s, because you have changed these since:",
                         event.kind == EVENT_REDO ? "redone" : "undone"),
                     plan->conflicts, force_hint(*history, request));
    return history_carry_out(history, event, plan);
}

/* Returns the exit status. */
static int report(const struct worktree *worktree, const struct event *event,
                  const struct plan *plan, struct list skipped)
{
    struct summary summary = summary_of(worktree, event_before(event), event_after(event));
    bool is_redo = event->kind == EVENT_REDO;

    if (worktree->vault->err.message)
        return -1;
    note("%s %s%s%s%s: %s; `%s --%s` reverses that", is_redo ? "redid" : "undid",
         event->is_of_paths || plan->lost.len > 0 ? "part of " : "",
         event->prompt && *event->prompt ? fmt("\"%s\" of ", event->prompt) : "", event_who(event),
         event->names.len > 1 ? ", together, since they overlapped" : "",
         text_count((int)summary.files.len, "file"), command_in(worktree->workspace),
         is_redo ? "undo" : "redo");
    FOR_EACH_TEXT (line, summary_lines(summary))
        fprintf(stderr, "%s\n", line);
    FOR_EACH_TEXT (name, plan->staying)
        if (!streq(name, "HEAD"))
            note("%s stays, since it is checked out", text_printable(name));
    if (skipped.len > 0)
        note("rebuild what no snapshot holds: %s", folders_for_people(skipped));
    if (plan->lost.len == 0)
        return 0;
    report_warning(&(struct err){.message = "these cannot be restored, since they were held only "
                                            "by a link and have been rewritten:",
                                 .hint = list_for_people(plan->lost)});
    return EXIT_INCOMPLETE;
}

static const char *path_if_skipped(const struct change *change)
{
    return node_is(change->from, NODE_SKIPPED) || node_is(change->to, NODE_SKIPPED) ? change->path
                                                                                    : NULL;
}

static int undo_in(const struct worktree *worktree, const struct undo_request *request)
{
    struct vault *vault = worktree->vault;
    struct history history = history_open_idle(worktree);
    struct selection targets = select_targets(history, request);
    struct list skipped = {0};
    struct plan plan;

    if (vault->err.message || !targets.last)
        return -1;
    FOR_EACH_EVENT (event, history)
        if (event->kind == EVENT_RUN && request->paths.len == 0 &&
            selection_has(history, targets, event))
            list_extend(&skipped,
                        tree_pick(vault, event_before(event), event_after(event), path_if_skipped));
    list_sort_unique(&skipped);
    mirror_note_unsent(worktree);

    const struct event *event = reverse(&history, targets, request, &plan);
    return vault->err.message ? -1 : report(worktree, event, &plan, skipped);
}

int undo_perform(const struct host *host, const struct undo_request *request, struct err *err)
{
    struct vault vault;
    struct work work;
    int status = -1;

    if (request->workspace ? work_open(&work, &vault, host, request->workspace, false, err) == 0
                           : vault_open(&vault, host, err) == 0)
        status = undo_in(worktree_named(&vault, request->workspace), request);
    /* It is read again: what work_open counts as merged may only be checked out for a look. */
    if (request->workspace && status >= 0 &&
        workspace_load(&vault, work.worktree->dir, &work.record)) {
        work_examine(&work);
        work_save(&work);
    }
    return vault_close(&vault, err) < 0 ? -1 : status;
}
