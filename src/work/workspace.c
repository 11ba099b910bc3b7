/* Creates a workspace on first use, locks it for each run, and lists workspaces for --ps. */
#include "term/term.h"
#include "work/history.h"

/* Builds the workspace in the scratch folder and renames it, so it is never left partial. */
static void create(struct vault *vault, const struct spec *spec, const char *dir, bool is_remote)
{
    const char *draft = path_join(vault->scratch, "workspace");
    struct workspace_record record = {.tree = path_real(spec->host.tree), .started = time(NULL)};

    vault_set_skip(vault, spec);
    checkout_make(vault, spec, draft, is_remote, &record);
    workspace_save(vault, draft, &record);
    if (!vault->err.message &&
        file_write(path_join(draft, "new"), "", 0600, vault_err(vault)) == 0 &&
        dir_make(path_parent(dir), 0700, vault_err(vault)) == 0 && rename(draft, dir) < 0)
        vault_fail_errno(vault, "cannot create %s", dir);
}

/* --apply names no tool, so the workspace remembers the guards of every run in it. */
static void remember_guards(struct vault *vault, const struct spec *spec, const char *dir,
                            struct workspace_record *record)
{
    size_t known = record->guards.len + record->reviewed.len;

    list_extend(&record->guards, guard_patterns(spec));
    list_sort_unique(&record->guards);
    list_extend(&record->reviewed, patterns_from_root(spec, S_REVIEW));
    list_sort_unique(&record->reviewed);
    if (record->guards.len + record->reviewed.len != known)
        workspace_save(vault, dir, record);
}

static struct workspace described(const char *name, const char *dir,
                                  const struct workspace_record *record)
{
    return (struct workspace){.name = name,
                              .dir = dir,
                              .files = path_join(dir, "files"),
                              .borrowed = path_join(dir, "borrowed"),
                              .engine = record->engine,
                              .volume = record->volume,
                              .unfetched = path_join(dir, "unfetched"),
                              .has_moved = path_exists(path_join(dir, "unfetched")),
                              .lock = -1};
}

/*
 * Records the workspace's engine. Once it has been uploaded to another machine, it must run there.
 */
static void bind_to_engine(struct vault *vault, struct workspace old, const struct engine *engine,
                           struct workspace_record *record)
{
    const char *home = engine->is_remote ? engine->name : NULL;

    if (old.engine ? streq(old.engine, home) : !home)
        return;
    if (old.has_moved)
        vault_fail(vault, "the workspace %s lives on %s; use it there, or choose another name",
                   old.name, old.engine);
    worktree_check_idle(worktree_named(vault, old.name));
    record->engine = home;
    record->volume = home ? plain_name(fmt("dbox-w-%s", old.name), random_hex()) : NULL;
    workspace_save(vault, old.dir, record);
}

/* Describes a workspace of a vault. If it is absent or unreadable, `engine` is NULL. */
static struct workspace workspace_in(const char *vault_dir, const char *name)
{
    const char *dir = path_real(fmt("%s/workspaces/%s", vault_dir, name));
    struct workspace_record record;

    workspace_load(&(struct vault){0}, dir, &record);
    return described(name, dir, &record);
}

/* The same for the current project, without taking a lock. */
struct workspace workspace_find(const struct host *host, const char *name)
{
    return host->cwd && name && name_is_valid(name) ? workspace_in(vault_dir_of(host), name)
                                                    : (struct workspace){.lock = -1};
}

/* Like workspace_find, but also finds one whose project was moved or deleted. */
struct workspace workspace_seek(const struct host *host, const char *name)
{
    const char *orphan = orphan_recover(host, name, false);

    return orphan ? workspace_in(orphan, name) : workspace_find(host, name);
}

/* Creates the workspace if it is new, and takes the lock that its runs share. */
int workspace_enter(struct workspace *workspace, const struct spec *spec, const char *name,
                    const struct engine *engine, struct err *err)
{
    struct vault vault;

    if (workspace_check_name(name, err) < 0)
        return -1;
    orphan_recover(&spec->host, name, true);
    if (vault_open(&vault, &spec->host, err) < 0)
        return vault_close(&vault, err);
    const char *dir = path_real(fmt("%s/workspaces/%s", vault.dir, name));
    if (!path_exists(dir))
        create(&vault, spec, dir, engine->is_remote);
    struct workspace_record record;
    bool is_loaded = workspace_load(&vault, dir, &record);
    if (is_loaded) {
        bind_to_engine(&vault, described(name, dir, &record), engine, &record);
        remember_guards(&vault, spec, dir, &record);
    }
    int lock = open(dir, O_RDONLY | O_CLOEXEC);
    if (!is_loaded || flock(lock, LOCK_SH) < 0)
        vault_fail_errno(&vault, "cannot open the workspace %s", dir);
    *workspace = described(name, dir, &record);
    workspace->lock = lock;
    return vault_close(&vault, err);
}

bool workspace_is_new(const struct workspace *workspace)
{
    return path_exists(path_join(workspace->dir, "new"));
}

void workspace_note_prepared(const struct workspace *workspace)
{
    unlink(path_join(workspace->dir, "new"));
}

/*
 * Counts the changes for --ps, and unlocks the workspace for every process that inherited the lock.
 */
void workspace_leave(const struct workspace *workspace, const struct host *host)
{
    struct vault vault;
    struct work work = {.vault = &vault};
    const char *name = workspace->name;
    struct err err;

    if (vault_open_for(&vault, host, workspace, &err) == 0 &&
        workspace_load(&vault, workspace->dir, &work.record)) {
        work.worktree = worktree_named(&vault, name);
        work_examine(&work);
        work_save(&work);
    }
    flock(workspace->lock, LOCK_UN);

    int files = (int)work.record.files_changed;
    if (vault_close(&vault, &err) < 0)
        report_warning(&err);
    else if (files > 0 && isatty(STDERR_FILENO))
        note("%s changed in the workspace: `d --diff %s` shows that, and `d --apply %s` brings it "
             "here",
             text_count(files, "file"), name, name);
}

static bool is_half_applied(const char *vault_dir, const char *name)
{
    struct worktree project = {.vault = &(struct vault){0}, .dir = vault_dir};
    const struct event *last = history_last(history_load(&project));

    return last && last->is_unfinished && last->kind == EVENT_APPLY && streq(last->workspace, name);
}

/* Lists the workspaces of this config tree in every project, unreadable ones included. */
cJSON *workspaces_list(const struct host *host)
{
    const char *projects = path_join(host->state, "projects");
    cJSON *listed = cJSON_CreateArray();

    FOR_EACH_TEXT (project, dir_names(projects)) {
        const char *vault_dir = path_join(projects, project),
                   *parent = path_join(vault_dir, "workspaces");
        const char *root = vault_project_of(vault_dir);

        if (host->cwd && streq(vault_dir, vault_dir_of(host)))
            root = path_real(host->repo);
        FOR_EACH_TEXT (name, dir_names(parent)) {
            struct workspace_record record;
            bool is_loaded = workspace_load(&(struct vault){0}, path_join(parent, name), &record);

            if (is_loaded && !streq(record.tree, path_real(host->tree)))
                continue;
            struct workspace workspace = described(name, path_join(parent, name), &record);
            cJSON *item = json_append_object(listed);
            json_set_text(item, "name", name);
            json_set_text(item, "project", root);
            json_set_text(item, "engine", workspace.has_moved ? workspace.engine : NULL);
            json_set_text(item, "files", path_real(workspace.files));
            json_set_text(item, "branch_command", fmt("d --apply %s --branch %s", name, name));
            json_set_text(item, "state",
                          !is_loaded                         ? "unreadable"
                          : is_half_applied(vault_dir, name) ? "half applied"
                                                             : "idle");
            cJSON_AddNumberToObject(item, "started", (double)record.started);
            cJSON_AddNumberToObject(item, "files_changed", (double)record.files_changed);
        }
    }
    return listed;
}
