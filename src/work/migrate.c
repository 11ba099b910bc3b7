/*
 * Brings a vault of format 1 up to date. That has each blob in a file of its own, named by its
 * SHA-256; trees of lines "MODE ID NAME"; and git's objects as plain files. Each record is replaced
 * only once the store has all that it names, and the old blobs go last. So after a kill at any
 * step, the next command carries on.
 */
#include "work/history.h"

struct migration {
    struct vault *vault;
    struct id_map files, trees; /* from old ids to new */
    struct id_map objects;      /* from the old id of a file of git's objects to its new node's */
    struct intake intake;
};

bool vault_needs_migration(const char *dir)
{
    return path_is_dir(path_join(dir, "blobs"));
}

static const char *old_path(const struct migration *migration, struct id id)
{
    const char *hex = id_text(id);

    return fmt("%s/blobs/%.2s/%s", migration->vault->dir, hex, hex + 2);
}

/* Opens an old blob. Returns -1 if it is missing or damaged. */
static int open_old(const struct migration *migration, struct id id)
{
    static char chunk[64 << 10];
    int fd = open(old_path(migration, id), O_RDONLY | O_CLOEXEC);
    struct digest digest = digest_new();

    for (ssize_t got; fd >= 0 && (got = read(fd, chunk, sizeof(chunk))) > 0;)
        digest_bytes(&digest, chunk, (size_t)got);
    if (fd < 0 && errno != ENOENT)
        vault_fail_errno(migration->vault, "cannot read %s", old_path(migration, id));
    if (fd < 0 || ids_match(digest_id(digest), id))
        return fd;
    close(fd);
    return -1;
}

/* A blob that was damaged keeps its old id, and so stays one that cannot be read. */
static struct id convert_file(struct migration *migration, struct id old)
{
    struct id id = id_map_get(&migration->files, old);
    int fd = id_is_set(id) ? -1 : open_old(migration, old);

    if (fd < 0)
        return id_is_set(id) ? id : old;
    if (!id_is_set(id = blob_put_file(migration->vault, fd)))
        vault_fail_errno(migration->vault, "cannot convert %s", migration->vault->dir);
    close(fd);
    id_map_set(&migration->files, old, id);
    return id;
}

/* Returns the new id of an object or of a pack's index, or none if it is to stay a plain file. */
static struct id convert_object(struct migration *migration, const char *path, struct node old,
                                struct nodes beside)
{
    enum pack_kind kind;
    const char *hex;
    enum object_file type = S_ISREG(old.mode) ? object_file_of(path, &kind, &hex) : NO_OBJECT;
    struct id id = id_map_get(&migration->objects, old.id);

    if (type == NO_OBJECT || id_is_set(id))
        return type == NO_OBJECT ? (struct id){0} : id;
    if (type == OBJECT_PACK)
        return id_map_get(&migration->objects,
                          nodes_find(beside, pack_beside(old.name, ".idx")).id);
    if (type == OBJECT_INDEX)
        id =
            intake_pack(&migration->intake, kind, old_path(migration, old.id),
                        old_path(migration, nodes_find(beside, pack_beside(old.name, ".pack")).id));
    else if (type != OBJECT_LOOSE ||
             intake_loose(&migration->intake, kind, old_path(migration, old.id), hex))
        id = old.id;
    id_map_set(&migration->objects, old.id, id);
    return id;
}

static struct nodes read_old_tree(const struct migration *migration, struct id id)
{
    enum { ID_AT = 7, NAME_AT = ID_AT + ID_LEN + 1 };
    int fd = open_old(migration, id);
    struct nodes nodes = {0};

    if (fd < 0)
        return (struct nodes){.len = SIZE_MAX};
    FOR_EACH_TEXT (line, records_of(read_all(fd))) {
        nodes.at = array_grow(nodes.at, nodes.len, sizeof(*nodes.at));
        nodes.at[nodes.len++] =
            (struct node){line + NAME_AT, (mode_t)strtoul(line, NULL, 8), id_of(line + ID_AT)};
    }
    close(fd);
    return nodes;
}

static bool is_repository(struct nodes nodes)
{
    FOR_EACH_NODE (node, nodes)
        if (!S_ISDIR(node->mode) && module_is_shown_by(node->name))
            return true;
    return false;
}

static struct id convert_tree(struct migration *migration, struct id old, const char *path,
                              bool is_among_modules)
{
    struct vault *vault = migration->vault;
    struct id id = id_map_get(&migration->trees, old);
    uint64_t mark = arena_mark();
    struct buf tree = {0};

    if (id_is_set(id) || !id_is_set(old) || vault->err.message)
        return id;
    struct nodes nodes = read_old_tree(migration, old);
    if (nodes.len == SIZE_MAX)
        return old;
    bool has_modules = is_among_modules ? !is_repository(nodes) : is_modules_folder(path);
    for (size_t i = 0; has_modules && i < nodes.len; i++)
        nodes.at[i].name = module_name(nodes.at[i].name);
    for (int is_git = 1; is_git >= 0; is_git--) { /* git's objects first, as they hold most files */
        for (size_t i = 0; i < nodes.len; i++) {
            struct node node = nodes.at[i];
            const char *inner = path_in(path, node.name);

            if (is_git && !(S_ISDIR(node.mode) && git_part_of(inner, NULL) != NOT_GIT))
                continue;
            if (S_ISDIR(node.mode))
                node.id = convert_tree(migration, node.id, inner, has_modules);
            else if (id_is_set(id = convert_object(migration, inner, node, nodes)))
                node = (struct node){node.name, NODE_OBJECTS,
                                     .id = ends_with(inner, ".idx") ? id : (struct id){{0}}};
            else
                node.id =
                    node_is(node, NODE_SKIPPED) ? (struct id){0} : convert_file(migration, node.id);
            if (!is_git)
                tree_add(&tree, node);
        }
    }
    if (streq(path_name(path), "objects") && !intake_finish(&migration->intake))
        vault_fail(vault, "git cannot pack the objects that %s holds", vault->dir);
    id_map_set(&migration->trees, old, id = tree_put(vault, tree));
    vault_release(vault, mark);
    return id;
}

static struct id convert_root(struct migration *migration, const cJSON *json, const char *key)
{
    return convert_tree(migration, id_of(json_text(json, key)), "", false);
}

/* Format 1 lists the ignored files that an apply left out. Now its base does not have them. */
static struct applied *convert_applied(struct migration *migration, const cJSON *json)
{
    struct applied *applied = cJSON_IsObject(json) ? NEW(struct applied) : NULL;
    struct changes left_out = {0};

    FOR_EACH_TEXT (path, json_texts(json_at(json, "skipped")))
        changes_add(&left_out, (struct change){.path = path});
    if (applied)
        *applied = (struct applied){
            id_text(tree_edit(migration->vault, convert_root(migration, json, "base"), left_out)),
            json_text(json, "head"), cJSON_GetStringValue(json_at(json, "commit"))};
    return applied;
}

/* An interrupted apply moved HEAD last. If it got that far, its work counts as merged. */
static void convert_workspace(struct migration *migration, const char *dir)
{
    struct vault *vault = migration->vault;
    struct vault reader = {0};
    const cJSON *json = records_read(&reader, dir, "workspace.json"),
                *journal = json_at(json, "applying");
    struct workspace_record record;

    if (json_number(json, "format") != 1 || !workspace_load(vault, dir, &record))
        return;
    record.first = id_text(convert_root(migration, json, "first"));
    record.applied = *convert_applied(migration, json);
    record.offered = convert_applied(migration, json_at(json, "offered"));
    if (!streq(json_text(journal, "from"), json_text(journal, "to")) &&
        (record.offered = convert_applied(migration, json_at(journal, "stands"))))
        record.offered->commit = json_text(journal, "to");
    workspace_save(vault, dir, &record);
    unlink(path_join(dir, "stats"));
}

/* Format 1 only marks a run as undone, with its place among the undone ones. */
static void add_undos(struct history *history, const cJSON *runs)
{
    size_t count = history->len;

    for (int64_t last = 0, next = 1; count > 0 && next > 0; last = next) {
        size_t index = 0;

        next = 0;
        for (size_t i = 0; i < count; i++) {
            const cJSON *run = cJSON_GetArrayItem(runs, (int)i);
            int64_t place = cJSON_IsTrue(json_at(run, "is_half_done"))
                                ? INT_MAX
                                : (int64_t)json_number(run, "undone");

            if (place > last && (next == 0 || place < next)) {
                next = place;
                index = i;
            }
        }
        if (next == 0)
            break;
        struct event run = history->at[index];
        history_append(history, (struct event){.kind = EVENT_UNDO,
                                               .names = run.names,
                                               .spans = LIST(run.spans.at[1], run.spans.at[0]),
                                               .files_changed = run.files_changed,
                                               .target = run.number,
                                               .is_unfinished = next == INT_MAX,
                                               .workspace = run.workspace,
                                               .applied_before = run.applied_after,
                                               .applied_after = run.applied_before});
    }
}

static void convert_history(struct migration *migration)
{
    struct vault *vault = migration->vault;
    const cJSON *json = records_read(vault, vault->dir, "history.json"), *run;
    struct history history = {.worktree = &vault->project};

    if (json_number(json, "format") != 1)
        return;
    cJSON_ArrayForEach (run, json_at(json, "runs")) {
        struct id before = convert_root(migration, run, "before");
        struct recording recording = {id_text(before), json_text(run, "scope"),
                                      .names = json_texts(json_at(run, "names")),
                                      .slots = json_texts(json_at(run, "slots")),
                                      .started = (int64_t)json_number(run, "started")};

        if (!*json_text(run, "after")) {
            recording_save(&vault->project, &recording);
            continue;
        }
        struct id after =
            tree_graft(vault, before, convert_root(migration, run, "after"), LIST(recording.scope));
        history_append(
            &history,
            (struct event){.kind = *json_text(run, "workspace") ? EVENT_APPLY : EVENT_RUN,
                           .started = recording.started,
                           .names = recording.names,
                           .spans = LIST(id_text(before), id_text(after)),
                           .files_changed = (int64_t)json_number(run, "files_changed"),
                           .workspace = cJSON_GetStringValue(json_at(run, "workspace")),
                           .applied_before = convert_applied(migration, json_at(run, "stood")),
                           .applied_after = convert_applied(migration, json_at(run, "stands"))});
    }
    add_undos(&history, json_at(json, "runs"));
    history_save(history);
}

void vault_migrate(struct vault *vault)
{
    const char *workspaces = path_join(vault->dir, "workspaces");
    struct migration migration = {.vault = vault, .intake.vault = vault};

    if (vault->err.message || !vault_needs_migration(vault->dir))
        return;
    FOR_EACH_TEXT (name, dir_names(workspaces))
        convert_workspace(&migration, path_join(workspaces, name));
    convert_history(&migration);
    intake_finish(&migration.intake);
    unlink(path_join(vault->dir, "stats"));
    if (!vault->err.message && rename(path_join(vault->dir, "blobs"), vault_scratch(vault)) < 0)
        vault_fail_errno(vault, "cannot write in %s", vault->dir);
    id_map_free(&migration.files);
    id_map_free(&migration.trees);
    id_map_free(&migration.objects);
}
