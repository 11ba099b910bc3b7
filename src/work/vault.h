/*
 * How snapshots are taken and stored. history.h has what is done with them, and other folders use
 * work.h.
 *
 *   projects/NAME/   a vault: one project's history, and its workspaces with theirs
 *   stores/NAME/     the bytes of the snapshots, shared by all the worktrees of a repository
 */
#pragma once

#include "work/work.h"

enum { WORK_FORMAT = 2 };

/* In a snapshot, the folder of a repository that lies outside the project, as a worktree's does. */
#define OUTSIDE_GIT ".git\001"
/* In a snapshot, it follows a part of a submodule's name that git's layout has too: gitparts.c. */
#define MODULE_MARK '\002'
/* No snapshot has a name that begins so: it is a file on its way into or out of the project. */
#define DRAFT_NAME ".dbox-draft"

/* Besides files, symlinks, FIFOs and folders, a snapshot has nodes of these types. */
#define NODE_LINKED S_IFBLK   /* a large file that is held by a link: see links.c */
#define NODE_OBJECTS S_IFCHR  /* a file of git's objects. The objects are held, not the file */
#define NODE_SKIPPED S_IFSOCK /* not held. Its id only tells whether it has changed */

/* A folder that has a history: the project, or a workspace's files. */
struct worktree {
    struct vault *vault;
    const char *workspace;     /* its name, or NULL for the project */
    const char *root, *dir;    /* its files, and the folder of its records */
    const char *outside;       /* what OUTSIDE_GIT stands for, or NULL */
    const char *git, *own_git; /* in a snapshot: the repository, and the folder with HEAD */
};

/*
 * vault.c: an open vault keeps its first error. After it, reads give nothing and writes do nothing.
 * So a caller checks vault_result once, before it acts on what it has read.
 */
struct vault_record {
    const char *project; /* the path that it had when the vault was last used */
    const char *store;
    struct list skip; /* the `snapshot_skip` of the last run */
};

struct vault {
    const struct host *host;
    const char *dir;
    const char *scratch; /* emptied whenever the vault is opened or closed */
    struct vault_record record;
    struct worktree project;
    struct store *store;
    struct known_refs *known_refs; /* a cache, for refs.c */
    int lock;
    int freezer; /* leads to the fork that keeps runs paused, or is 0 */
    int64_t shown_ms;
    struct err err;
};

#define vault_fail(vault, ...)                                                                     \
    ((vault)->err.message ? (void)0 : err_set(&(vault)->err, __VA_ARGS__))
#define vault_fail_errno(vault, ...)                                                               \
    ((vault)->err.message ? (void)0 : err_set_errno(&(vault)->err, __VA_ARGS__))

int vault_lock(struct vault *vault, const char *dir);
bool vault_is_orphan(const char *dir, const char *project);
struct err *vault_err(struct vault *vault);
void vault_refuse(struct vault *vault, const char *message, struct list names, const char *advice);
void vault_release(const struct vault *vault, uint64_t mark);
void vault_progress(struct vault *vault, const char *doing, size_t files);
const char *vault_scratch(struct vault *vault);
int vault_result(const struct vault *vault, struct err *err);
struct worktree *worktree_named(struct vault *vault, const char *workspace);
const char *worktree_file(const struct worktree *worktree, const char *path);
const char *worktree_path(const struct worktree *worktree, const char *file);
const char *command_in(const char *workspace);
void worktree_check_idle(const struct worktree *worktree);
void worktree_check_between_turns(const struct worktree *worktree);
void worktree_check_not_merging(const struct worktree *worktree);

/* freeze.c: pauses the runs that could write a worktree. */
void worktree_freeze(const struct worktree *worktree);
void vault_thaw(struct vault *vault);

/* store.c, packs.c: the store's files. Each is written once, and never changed. */
enum pack_kind { PACK_OWN, PACK_SHA1, PACK_SHA256, PACK_KINDS };
extern const char *const pack_dirs[PACK_KINDS];

/* A mapped table of sorted ids: one of dbox's own packs, or the index of one of git's. */
struct pack {
    enum pack_kind kind;
    char name[ID_LEN + 1];
    const unsigned char *map, *ids;
    size_t size, count, stride;
};

struct packs {
    struct pack *at;
    size_t len;
};

#define FOR_EACH_PACK(name, packs)                                                                 \
    for (struct pack *name = (packs).at; name && name != (packs).at + (packs).len; name++)

/* A `git cat-file` or the like, which is started once and then asked many times. */
struct git_pipe {
    pid_t pid; /* 0 if it is not running */
    int to;
    FILE *from;
};

struct store {
    const char *dir;
    int lock;
    uint64_t epoch; /* changes when something was lost, so that every file is read again */
    struct packs packs;
    struct draft_pack *draft; /* the blobs that are in no finished pack yet */
    struct git_pipe reader;
    bool is_unflushed, has_damage;
    int64_t room, copied; /* in bytes: free on its disk, and added since it was opened */
};

void store_open(struct vault *vault);
void store_replace(struct vault *vault, struct list paths, bool has_lost);
void store_flush(struct vault *vault);
void store_import(struct vault *vault, const char *into);
void store_close(struct vault *vault);

bool pack_map(struct pack *pack, enum pack_kind kind, const char *path);
void pack_unmap(struct pack *pack);
const unsigned char *pack_find(const struct pack *pack, struct id id);
void packs_append(struct packs *packs, struct pack pack);
const struct pack *packs_find(struct packs packs, enum pack_kind kind, struct id id);
const unsigned char *pack_row(const struct pack *pack, size_t index);
struct id pack_id(const struct pack *pack, size_t index);
const char *pack_hex(const struct pack *pack, size_t index);
struct buf pack_blob(const struct pack *pack, const unsigned char *row);
const char *pack_path(const struct vault *vault, enum pack_kind kind, const char *name,
                      const char *suffix);
void pack_add(struct vault *vault, const char *draft, const char *path);
void pack_load(struct vault *vault, enum pack_kind kind, const char *name);
bool packs_have_room(struct vault *vault, int64_t size);
void pack_mark_sound(struct vault *vault, const char *path);
bool pack_is_marked_sound(const char *path);
bool draft_find(struct vault *vault, struct id id, struct buf *bytes);
void draft_write(struct vault *vault, const void *data, size_t len);
void draft_name_blob(struct vault *vault, struct id id);
void draft_finish(struct vault *vault);

/* blobs.c: bytes, under the id that git would give them. */
struct buf bytes_of(const char *text);
struct id blob_name(struct buf bytes);
struct id blob_name_file(int fd);
bool blob_in_pack(const struct pack *pack, const unsigned char *row, struct buf *bytes);
struct id blob_put(struct vault *vault, struct buf bytes);
struct id blob_put_file(struct vault *vault, int fd);
bool blob_try_read(struct vault *vault, struct id id, struct buf *bytes);
struct buf blob_read(struct vault *vault, struct id id);
void blob_pour(struct vault *vault, struct id id, int fd, struct digest *digest);
void node_write(struct vault *vault, struct node node, const char *to);
void blobs_salvage(struct vault *vault, const struct pack *pack);

/* links.c: holds a large file without a second copy. */
struct id link_name(int fd, const char *file);
bool links_are_alike(struct id a, struct id b);
const char *link_path(const struct vault *vault, struct id id);
bool link_hold(struct vault *vault, int fd, const char *file, struct id id);
bool link_is_intact(const struct vault *vault, struct id id);
void link_restore(struct vault *vault, struct node node, const char *file, const char *to);

/* trees.c: a snapshot is the id of a tree. No id stands for an empty folder. */
struct nodes {
    struct node *at;
    size_t len;
};

struct change {
    const char *path;
    struct node from, to;
};

struct changes {
    struct change *at;
    size_t len;
};

#define FOR_EACH_NODE(name, nodes)                                                                 \
    for (const struct node *name = (nodes).at; name && name != (nodes).at + (nodes).len; name++)
#define FOR_EACH_CHANGE(name, changes)                                                             \
    for (const struct change *name = (changes).at; name && name != (changes).at + (changes).len;   \
         name++)

bool node_is(struct node node, mode_t type);
bool node_is_file(struct node node);
bool nodes_are_alike(struct node a, struct node b);
bool nodes_are_same(struct node a, struct node b);
struct id node_contents(struct node node);
const char *path_in(const char *folder, const char *name);
void changes_add(struct changes *changes, struct change change);
struct nodes nodes_parse(struct buf tree);
struct node nodes_find(struct nodes nodes, const char *name);
struct nodes tree_read(struct vault *vault, struct id id);
struct id tree_put(struct vault *vault, struct buf tree);
struct node tree_find(struct vault *vault, struct id root, const char *path);
struct changes tree_compare(struct vault *vault, struct id from, struct id to, const char *path);
struct list tree_pick(struct vault *vault, struct id from, struct id to,
                      const char *(*pick)(const struct change *change));
struct changes tree_list(struct vault *vault, struct id root, const char *path);
struct id tree_edit(struct vault *vault, struct id root, struct changes edits);
struct id tree_graft(struct vault *vault, struct id root, struct id from, struct list paths);
void tree_write(struct vault *vault, struct id root, const char *dir);

/* gitparts.c: what a path in a snapshot is to git. */
enum git_part {
    NOT_GIT,
    GIT_OBJECT,
    GIT_LFS,
    GIT_REF,
    GIT_INDEX,
    GIT_LOG, /* a note that git can do without, such as a reflog */
    GIT_TRANSIENT,
    GIT_OTHER
};

enum object_file { NO_OBJECT, OBJECT_LOOSE, OBJECT_INDEX, OBJECT_PACK, OBJECT_CACHE, OBJECT_MARK };

enum git_part git_part_of(const char *path, const char **git_dir);
enum object_file object_file_of(const char *path, enum pack_kind *kind, const char **hex);
bool is_object_cache(const char *path);
const char *git_common_dir(const char *git_dir);
bool is_modules_folder(const char *path);
bool module_is_shown_by(const char *file_name);
const char *module_name(const char *name);
const char *path_unmarked(const char *path);
const char *path_for_people(const char *path);

/* git.c: runs git. A `git_dir` of NULL means the project's own repository. */
struct git_call {
    const char *git_dir, *work_tree, *index, *objects;
    bool may_hang; /* it reads files that a tool wrote, and a FIFO there would block it */
    struct list words;
    struct buf input, output, errors;
    FILE *long_input; /* in place of `input`. The call closes it */
};

struct git_format {
    bool is_sha256, is_reftable;
};

int git_call(struct vault *vault, struct git_call *call);
const char *git_try(struct vault *vault, const char *git_dir, struct list words);
const char *git_need(struct vault *vault, const char *git_dir, struct list words, struct buf input);
struct buf git_output(struct vault *vault, struct git_call call);
bool git_pipe_open(struct vault *vault, struct git_pipe *pipe, struct git_call call);
void git_pipe_close(struct git_pipe *pipe);
bool git_config_says_sha256(const char *config);
const char *git_make_dir(struct vault *vault, const char *dir, struct git_format format);
void git_lend_objects(const struct worktree *worktree, const char *git_dir, const char *dir,
                      struct git_format format);

/* repos.c: a repository as a snapshot has it. */
struct list git_dirs_changed(struct vault *vault, struct id from, struct id to);
struct list git_part_changes(struct vault *vault, struct id from, struct id to, const char *git_dir,
                             enum git_part part);
struct git_format git_format_in(struct vault *vault, struct id root, const char *git_dir);
const char *git_stand_in(const struct worktree *worktree, struct id root, const char *git_dir);

/* objects.c: takes git's objects into the store. */
struct intake {
    struct vault *vault;
    enum pack_kind kind;
    char dir[PATH_MAX]; /* a repository that has symlinks to the files, once there is one */
    struct git_pipe reader;
    FILE *lacking;
};

typedef bool (*object_sink)(void *user, const void *data, size_t len);
bool sink_to_buf(void *user, const void *data, size_t len);
bool object_read(struct vault *vault, struct git_pipe *reader, const char *git_dir, const char *hex,
                 object_sink sink, void *user);
struct id checksum_copy(const char *file, enum pack_kind kind, const char *to);
bool intake_loose(struct intake *intake, enum pack_kind kind, const char *file, const char *hex);
struct id intake_pack(struct intake *intake, enum pack_kind kind, const char *index,
                      const char *pack);
bool intake_salvage(struct intake *intake, enum pack_kind kind, const char *index,
                    const char *pack);
bool intake_finish(struct intake *intake);
const char *objects_pack(struct vault *vault, struct git_call call);
struct id objects_keep(struct vault *vault, enum pack_kind kind, const char *index,
                       const char *pack);
const char *objects_store_dir(struct vault *vault, enum pack_kind kind);
const char *pack_beside(const char *index, const char *suffix);

/* supply.c: gives a repository the objects that a snapshot had in it. */
bool objects_were_lost(struct vault *vault, struct id from, struct id to, const char *git_dir);
struct list objects_prepare(struct vault *vault, struct id from, struct id to, const char *git_dir);
void objects_lend(struct vault *vault, struct id root, const char *git_dir, const char *into);

/* ignores.c: asks git which paths of a repository's folder are ignored. */
struct ignores {
    const struct worktree *worktree;
    const char *folder; /* in the worktree */
    struct git_pipe pipe;
    bool has_failed, knows_tracked;
    char *tracked; /* outside the arena, which a walk releases as it goes */
    size_t tracked_len;
};

bool ignores_match(struct ignores *ignores, const char *path, bool is_folder);
struct list ignores_list(const struct worktree *worktree, const char *folder);
void ignores_close(struct ignores *ignores);
bool skip_matches(struct list patterns, const char *path);

/* stamps.c: which files are as the last snapshot found them, so that they need not be read. */
struct stamps {
    const char *path;
    struct id root; /* that snapshot */
    uint64_t epoch;
    const uint64_t *old;
    uint64_t *new;
    size_t old_size, new_len, hits;
};

struct stamps stamps_open(const struct vault *vault, const char *dir);
uint64_t stamp_of_node(const struct stat *info, struct node node);
bool stamps_have(struct stamps *stamps, uint64_t stamp);
void stamps_add(struct stamps *stamps, uint64_t stamp);
void stamps_save(struct vault *vault, struct stamps *stamps, struct id root);
void stamps_close(struct stamps *stamps);

/* snapshot.c: takes a snapshot, and flushes the store. */
struct snapshot_options {
    bool precedes_run; /* decide anew what is skipped, and fail if the disk has no room */
    struct id also[2]; /* snapshots: what they hold is not skipped */
    struct id copy_of; /* the files were just copied from this snapshot, and need not be read */
};

struct id snapshot_take(const struct worktree *worktree, struct snapshot_options options);
struct id snapshot_of_scratch(struct vault *vault, const char *dir);

/* pairs.c: refs and the index, as texts under sorted keys. A key that is absent has "". */
struct pair {
    const char *key, *value;
};

struct pairs {
    struct pair *at;
    size_t len;
    bool is_unreadable;
};

#define FOR_EACH_PAIR(name, pairs)                                                                 \
    for (const struct pair *name = (pairs).at; name && name != (pairs).at + (pairs).len; name++)

void pairs_add(struct pairs *pairs, const char *key, const char *value);
struct pairs pairs_sorted(struct pairs pairs);
const char *pairs_find(struct pairs pairs, const char *key);
struct pairs pairs_changed(struct pairs from, struct pairs to);

/* refs.c: a value is an object's id, "ref: NAME", or for the stash lines of "ID MESSAGE". */
struct pairs refs_read(const struct worktree *worktree, struct id root, const char *git_dir);
const char *refs_stand_in(const struct worktree *worktree, struct id root, const char *git_dir);
const char *refs_head_in(const struct worktree *worktree, struct id root, const char *git_dir,
                         const char **name);
struct id refs_edit(const struct worktree *worktree, struct id root, const char *git_dir,
                    struct pairs edits);
struct pairs refs_to_write(const struct worktree *worktree, struct id from, struct id to,
                           const char *git_dir);
const char *refs_write(const struct worktree *worktree, struct id from, struct id to,
                       const char *git_dir, const char *reason);

/* index.c: a value has a line "MODE ID STAGE\tFLAGS" for each stage. */
enum { INDEX_SKIPS = 'S', INDEX_ASSUMES = 'A', INDEX_INTENDS = 'N' };
struct pairs index_read(const struct worktree *worktree, struct id root, const char *git_dir,
                        struct list paths);
struct pairs index_staged(const struct worktree *worktree, struct id root, const char *git_dir,
                          const char *commit);
bool index_entries_match(const char *one, const char *other);
bool index_path_is_clean(const char *path);
bool index_has_flag(const char *value, int flag);
struct id index_edit(const struct worktree *worktree, struct id root, const char *git_dir,
                     struct pairs edits);

/* idmap.c: a hash table from ids to ids, outside the arena. */
struct id_map {
    struct id (*at)[2];
    size_t size, len;
};

struct id id_map_get(const struct id_map *map, struct id key);
void id_map_set(struct id_map *map, struct id key, struct id value);
void id_map_free(struct id_map *map);
