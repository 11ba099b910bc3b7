/* Reads a history for the user: --history, --diff of an entry, and completion. */
#include "work/history.h"

/* Loads a history as it stands, without waiting for the lock. */
static struct history peek(struct vault *vault, const struct host *host, const char *workspace)
{
    *vault = (struct vault){.dir = vault_dir_of(host)};
    vault->project = (struct worktree){.vault = vault, .dir = vault->dir};
    return history_load(worktree_named(vault, workspace));
}

/* Returns the workspace in which a run was or is being recorded, or NULL for the project. */
const char *history_holding(const struct host *host, const char *run_name)
{
    struct recording recording;
    struct vault vault;

    FOR_EACH_TEXT (name,
                   run_name && run_name[0] != '@' ? workspace_names(host) : (struct list){0}) {
        struct history history = peek(&vault, host, name);

        if (history_find(history, run_name) || history_select_run(history, run_name, true).last ||
            (recording_load(history.worktree, &recording) && list_has(recording.names, run_name)))
            return name;
    }
    return NULL;
}

/* Lists "@" and each "@N", newest first. */
struct list history_words(const struct host *host, const char *workspace)
{
    struct vault vault;
    struct history history = host->cwd ? peek(&vault, host, workspace) : (struct history){0};
    struct list words = {0};

    if (history_find(history, "@"))
        list_add(&words, "@");
    FOR_EACH_EVENT_BACK (event, history)
        list_add(&words, fmt("@%jd", (intmax_t)event->number));
    return words;
}

static cJSON *describe(struct history history, const struct event *event)
{
    static const struct member members[] = {
        MEMBER(struct event, number),
        MEMBER(struct event, names),
        MEMBER(struct event, started),
        MEMBER(struct event, files_changed),
        MEMBER(struct event, prompt),
        MEMBER_NAMED("folded", struct event, is_folded),
        MEMBER_NAMED("after_failure", struct event, is_after_failure),
        {0}};
    cJSON *item = record_to_json(event, members);

    json_set_text(item, "kind", event_kind_names[event->kind]);
    cJSON_AddItemToObject(item, "reverses",
                          event->target ? cJSON_CreateNumber((double)event->target)
                                        : cJSON_CreateNull());
    cJSON_AddBoolToObject(item, "review", event->is_review);
    cJSON_AddBoolToObject(item, "undone", event_is_undone(history, event));
    cJSON_AddBoolToObject(item, "unfinished", event->is_unfinished);
    cJSON_AddItemToObject(item, "skipped", json_list(event->skipped));
    return item;
}

/* Lists the entries as --history --json has them, newest first. Returns NULL on failure. */
cJSON *history_entries(const struct host *host, const char *workspace, struct err *err)
{
    cJSON *listed = cJSON_CreateArray();
    struct recording recording;
    struct vault vault;

    if (!host->cwd)
        return listed;
    if (workspace && !list_has(workspace_names(host), workspace)) {
        work_open(&(struct work){0}, &vault, host, workspace, false, err); /* for its message */
        vault_close(&vault, err);
        return NULL;
    }
    struct history history = peek(&vault, host, workspace);
    if (vault_needs_migration(vault.dir) ||
        (recording_load(history.worktree, &recording) &&
         !recording_is_going(history.worktree, &recording, NULL))) {
        if (vault_open(&vault, host, err) == 0)
            history = history_open(worktree_named(&vault, workspace));
        vault_close(&vault, err);
    }
    FOR_EACH_EVENT_BACK (event, history)
        cJSON_AddItemToArray(listed, describe(history, event));
    return vault_result(&vault, err) < 0 ? NULL : listed;
}

/* The last run is the one that --undo would take back. */
static const struct event *find_shown(struct history history, const char *what)
{
    if (what)
        return history_find(history, what);
    FOR_EACH_EVENT_BACK (event, history)
        if (event->kind != EVENT_USER && event->kind != EVENT_UNDO &&
            !event_is_undone(history, event))
            return event;
    return NULL;
}

/* Returns the index of the run that `what` means, if that is at work now, or else -1. */
static int working_run(const struct recording *recording, const char *what)
{
    for (int i = (int)recording->names.len; i-- > 0;)
        if (!streq(recording->turns.at[i], BETWEEN_TURNS) &&
            (!what || streq(what, "@") || streq(what, recording->names.at[i])))
            return i;
    return -1;
}

static int refuse_unknown(struct vault *vault, const char *workspace, const struct event *event,
                          const char *what, struct err *err)
{
    vault_refuse(vault,
                 event  ? fmt("the run %s was not recorded", event_who(event))
                 : what ? fmt("this project has no workspace, run or entry '%s'", what)
                        : "no recorded run has changed anything here",
                 (struct list){0},
                 what ? fmt("`d --ps` and `%s --history` list them", command_in(workspace)) : NULL);
    if (what)
        err_suggest(&vault->err, workspace_names(vault->host), what);
    return vault_close(vault, err);
}

/* Shows what an entry changed. For a run or a turn that is still going, shows its changes so far.
 */
int history_diff(const struct host *host, const char *workspace, const char *what,
                 struct list options, struct err *err)
{
    struct recording recording;
    struct vault vault;

    if (workspace ? work_open(&(struct work){0}, &vault, host, workspace, false, err) < 0
                  : vault_open(&vault, host, err) < 0)
        return vault_close(&vault, err);

    const struct worktree *worktree = worktree_named(&vault, workspace);
    struct history history = history_open(worktree);
    const struct event *event = find_shown(history, what);
    int working = recording_load(worktree, &recording) ? working_run(&recording, what) : -1;
    if (working >= 0) { /* the entry to come is added here, and not saved */
        struct id after =
            recording_within_reach(worktree, &recording, recording_snapshot(worktree, &recording));
        event = history_append(
            &history,
            (struct event){
                .kind = EVENT_RUN,
                .names = LIST(recording.names.at[working]),
                .turns = LIST(*recording.turns.at[working] ? recording.turns.at[working] : NULL),
                .spans = LIST(recording.before, id_text(after))});
    } else if (!event && list_has(recording.names, what)) {
        return vault_close(&vault, err);
    } else if (!event || event->kind == EVENT_UNRECORDED) {
        return refuse_unknown(&vault, workspace, event, what, err);
    }

    struct selection selection = history_select(event, what);
    struct summary summary =
        summary_of(worktree, event_before(selection_first(history, selection)), event_after(event));
    return diff_show(&vault, selection_files(history, selection), summary.refs, options, err);
}
