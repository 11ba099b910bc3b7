/* The steps of view_plan, which only this folder calls. */
#pragma once

#include "project/project.h"
#include "term/term.h"

/* gitconfig.c */
struct list git_config_argv(struct list options);
int git_config_read(struct list options, struct git_config *config, struct err *err);
int git_config_read_file(const char *file, struct git_config *config, struct err *err);
void git_config_extend(struct git_config *config, const struct git_config *more);
const char *git_config_value(const struct git_config *config, const char *key);
const char *git_config_line(const char *key, const char *value);
const char *git_config_pair(const struct git_config *config, size_t index);
struct list git_config_pairs_in(const char *file);
const char *git_pair_key(const char *pair);
const char *git_pair_value(const char *pair);
int git_config_edit(const char *file, struct list words);

/* gitkeys.c */
enum key_kind { KEY_PLAIN, KEY_PROGRAM, KEY_FILE, KEY_SIGNING, KEY_LEFT_OUT };
enum key_kind git_key_kind(const char *key);
bool git_key_is_gits_own(const char *key);
bool git_key_holds_credential(const char *key, const char *value);
bool git_pair_is_hazard(const char *pair, const char *config);

/* repo.c: a repository on the host. */
struct repo {
    const char *worktree; /* NULL for a submodule that is not checked out */
    const char *dir;      /* HEAD and the index */
    const char *common;   /* config, hooks and objects; differs in a linked worktree */
    const char *link;     /* what a .git file says, else NULL */
    struct git_config config;
};
const char *git_follow(const char *base, const char *path);
bool repo_find(const char *worktree, struct repo *repo);
int repo_complete_config(struct repo *repo, struct err *err);
int repo_read_config(struct repo *repo, struct err *err);

/* gitguards.c: the paths that the entries `.git/hooks` and `.git/config` of `protect` stand for. */
struct git_guards {
    struct list hooks, config;
    struct list worktrees; /* of every repository that was found */
};
int git_guards_find(struct view *view, const struct repo *repo, struct git_guards *guards,
                    struct err *err);

/* git.c, guards.c */
int git_plan(struct view *view, const struct git_config *config, struct git_guards *guards,
             struct err *err);
const char *link_target(const char *link);
int guards_hide_state(struct view *view, struct err *err);
int guards_plan(struct view *view, const struct git_guards *git, struct err *err);

/* copies.c: `by_default` are the real paths that only a default protects, `by_user` the others. */
#define CONFIG_COPY_TARGET "/run/dbox/git-config"
#define CONFIG_COPY_TEXT "config"
enum { COPY_FILE_LIMIT = 1000 };
void copies_plan(struct view *view, const struct git_guards *git, struct list by_default,
                 struct list by_user);
bool git_tracks(const struct git_guards *git, const char *real);
const char *copy_id(const char *path, struct buf *bytes);
struct list copy_files_below(const char *root);

/* upstreams.c, takeback.c: what a run's private copies may give back to the host. */
const char *some_of(struct list names);
bool git_pair_is_upstream(const char *pair, struct list config);
bool git_pair_redirects(const char *pair, struct list config);
bool git_pair_pushes_to_run(const struct audit *audit, const char *pair, struct list config);
void report_redirections(const struct audit *audit);
void take_back_config(const struct audit *audit, const struct slot *slot, bool is_last);
const char *copy_tracked_path(const struct audit *audit, const char *file);
void take_back_copies(const struct audit *audit, const struct host *host, const struct slot *slot);

/* hazards.c, gitfiles.c */
const char *hazards_stamp(const struct audit *audit, const struct slot *slot);
struct list index_gitlinks(const char *index);
bool hook_is_from_lfs(const char *hook);

/* review.c, reviewed.c, versions.c */
const char *review_original(const char *originals, const char *path);
void findings_add(struct findings *findings, struct finding finding);
struct list dir_names_opened(const char *dir);
const char *version_id(const char *file, bool is_sha256);
bool version_is_among(const char *file, struct list ids);
bool version_is_known(const struct host *host, const char *root, const char *path,
                      const char *file);

/* withheld.c: a failure of these two means that the run has to be ended. */
int withhold_files(const struct host *host, const struct slot *slot, struct list files,
                   const char *stand_in, struct err *err);
int withhold_settings(const struct host *host, const struct slot *slot, const char *config,
                      struct list keys, struct list before, struct err *err);
int offer_file(const struct host *host, const struct slot *slot, const char *file,
               const char *version, struct err *err);

/* quarantine.c */
const char *quarantine_place(const struct host *host, const char *file);
const char *quarantine_move(const char *file, const char *kept);
int quarantine_swap(const char *source, const char *file, const char *expected, struct err *err);
int quarantine_put(const char *source, const char *file, struct err *err);
const char *first_obstacle(const char *file);

/* dependencies.c, clone.c */
void dependencies_mount(struct view *view);
int dependencies_make(const struct spec *spec, struct mount mount, struct err *err);
int folder_clone(const char *root, const char *path, const char *place, struct list masked,
                 const char *to, struct err *err);

/* nested.c */
struct list nested_repositories(const char *root);

/* signing.c */
struct signing {
    bool is_possible;
    const char *key; /* if it is the ssh agent that signs */
};

struct signing signing_plan(const struct view *view, struct exec_steps *variables);
void signing_carry(const struct signing *signing, struct exec_steps *files, const char *key,
                   const char *value);

/* programs.c */
const char *command_by_name(const char *command);

/* remarks.c */
void git_remark_on_unseen(const struct view *view, const struct repo *repo);

/* spellings.c */
const char *spelling_other(const char *dir, const char *below);
const char *spelling_folded(const char *name);
int spellings_of(const char *path, struct list *others, struct err *err);

/* audit.c, view.c */
void audit_guarded(struct audit *audit, const char *path);
bool audit_can_write(const struct audit *audit, const char *real);
void audit_project_file(struct audit *audit, const struct spec *spec);
const char *stamp_of_identity(const char *path);
const char *stamp_of_contents(const char *path);
const char *copy_of(const struct slot *slot, const char *text);
const char *view_made_path(const struct slot *slot, struct mount mount);
bool view_sees_project(const struct view *view);
