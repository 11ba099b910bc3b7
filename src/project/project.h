/*
 * What a container sees of the host: its mounts, the guards among them, the user's settings for
 * git, and the audit of what no mount can prevent. view_plan only reads the disk.
 */
#pragma once

#include "state/state.h"
#include "wire/exec.h"

#define SSH_AGENT_TARGET "/run/dbox/ssh-agent"
#define BORROWED_TARGET "/run/dbox/borrowed"

/*
 * audit.c, record.c: the paths to check when a run has ended, and their state before it. Lists that
 * are "side by side" have the same length, and one entry each for the same thing.
 */
struct audit {
    struct list guarded, stamps; /* side by side: paths on the host, and what they were */
    struct list protected_files; /* the real paths of the files in the user's own `protect` */
    struct list absent;          /* paths that git would obey, and the run must not create */
    /* Side by side, for each mount on git's config or hooks: the real path, which has a backup;
     * the target of the mount that holds it; and the path below that target. */
    struct list backed, backed_holders, backed_below;
    struct list backed_hooks; /* the real paths that are hooks, not config */
    struct list breached;     /* those that the run may have changed */

    /* For hazards.c. Without a root, it has nothing to do. */
    const char *root,
        *typed_root;      /* the project's real path, and the one that git in the box sees */
    struct list writable; /* the sources of the writable mounts */
    struct list git_dirs, worktrees; /* of the repositories that mounts guard */
    struct list folders;             /* where git is likely to start */
    const char *hooks_path;          /* core.hooksPath, if each worktree has its own */
    const char *templates;           /* init.templateDir */
    bool guards_hooks, nests;        /* nests: the project may be searched for repositories */

    struct list project_file; /* if the run can write it: its path, text and approval's stamp */
    struct list config_copy;  /* if there is one: the config's path, then its "KEY\nVALUE"s */
    struct list copies, copy_worktrees; /* side by side: tracked paths that have private copies */
    struct list copied;                 /* the versions of their files, as they were copied */
    char checked[17], refreshed[17];    /* digests of the backed paths and the copies' originals */
};
struct view;
const char *folder_id(const char *folder);
int audit_save(struct audit audit, const struct slot *slot, struct err *err);
bool audit_load(struct audit *audit, const struct slot *slot);
void audit_start_over(struct audit *audit, const struct spec *spec);

/* backups.c: notices and reverses changes to git's config and hooks that got past a mount. */
struct differences {
    struct list paths, reasons; /* side by side */
};
int backups_make(const struct audit *audit, const struct slot *slot, struct err *err);
bool backups_may_differ(struct audit *audit, const struct slot *slot);
struct differences backups_compare(const struct audit *audit, const struct host *host,
                                   const struct slot *slot);
bool backup_is_exposed(const struct slot *slot, const char *path);
void backup_add_checks(const struct audit *audit, const char *path, struct exec_guards *guards);
int backup_update(const struct audit *audit, const struct slot *slot, const char *path,
                  struct err *err);
int backup_withhold(const struct audit *audit, const struct host *host, const struct slot *slot,
                    const char *path, struct err *err);
void backups_restore(const struct audit *audit, const struct host *host, const struct slot *slot);

/* restored.c: the warnings about what the guards have done. */
void backups_log(const struct slot *slot, const struct err *warning);
bool backups_have_log(const struct slot *slot);
bool backups_report(const struct slot *slot);

/* hazards.c: keeps git on the host from obeying what no mount guards, such as a new repository. */
int hazards_accept(const struct audit *audit, const struct slot *slot, struct err *err);
int hazards_remove(const struct audit *audit, const struct host *host, const struct slot *slot,
                   bool is_last, struct err *err);

/* review.c: a run's changes to the paths of `review`. work/gate.c asks the user about them. */
struct review {
    const char *name, *slot, *container; /* of the run */
    const char *root, *project;          /* the project's real path, and its folder_id */
    const char *scope;                   /* the folder that the run can write, or "" for all */
    struct list patterns;
    struct list spared;             /* the paths that a guard keeps the run from writing */
    struct list protected, mounted; /* side by side: guarded files, and their identities */
    struct list stamps;             /* of the files as they were at its start */

    const struct host *host;
    bool ended_unseen; /* what was written after its last pulse is the user's */
    struct review *next;
};

/* A change to `file` that needs a yes. The two versions are in the files `before` and `after`. */
struct finding {
    const char *file, *before, *after;
    const char *stamp; /* if it is `after` that is in the project */
};

struct findings {
    struct finding *at;
    size_t len;
};

#define FOR_EACH_FINDING(name, findings)                                                           \
    for (const struct finding *name = (findings).at;                                               \
         name && name != (findings).at + (findings).len; name++)

int review_begin(const struct view *view, const struct slot *slot, const char *name,
                 struct err *err);
void review_pulse(const struct host *host, const struct slot *slot);
struct review *review_of(const struct host *host, const struct slot *slot);
struct review *reviews_abandoned(const struct host *host);
int review_find(const struct review *review, struct findings *findings, struct err *err);
int review_accept(const struct review *review, struct findings findings, struct err *err);
int review_end(const struct review *review, struct err *err);
int review_note_commits(const struct host *host, struct list patterns, bool is_after,
                        struct err *err);

/* reviewed.c: what the patterns of `review` name. Paths are relative to the project's root. */
struct list patterns_from_root(const struct spec *spec, enum setting_id setting);
bool review_covers(struct list patterns, const char *path, bool is_link);
struct list review_files(const char *root, struct list patterns, const char *originals);
bool review_is_harmless(const char *path, struct buf before, struct buf after);

/* versions.c: the versions of files that git had before a run, by the ids of their blobs. */
int versions_update(const struct host *host, const char *root, struct list patterns,
                    struct err *err);
struct list versions_known(const struct host *host, const char *root, struct list paths);
void versions_accept(const struct host *host, struct list files);

/* withheld.c: changes that were kept out of the project, and are offered to a review. */
void offer_withheld(const struct host *host, const char *container);
void offers_find(const struct review *review, struct findings *findings);
int offers_accept(const struct review *review, struct err *err);
int offers_close(const struct review *review, bool are_saved, struct list *kept, struct err *err);

/* quarantine.c */
int quarantine_restore(const struct host *host, const char *file, const char *original,
                       struct list *kept, struct err *err);

/* spellings.c: guards on file systems that ignore case. */
bool path_ignores_case(const char *path);

/* takeback.c: passes the host's changes to hooks on to a run's private copies of them. */
void copies_refresh(struct audit *audit, const struct slot *slot);

/* report.c: reports what a run left behind. `is_last` says that the container has ended. */
void audit_report(struct audit *audit, const struct host *host, const struct slot *slot,
                  bool is_last);

/* view.c: a view is all the mounts of one container, with what was learned in planning them. */
struct git_config {
    struct list scopes, files, keys, values; /* side by side */
};
struct view {
    const struct spec *spec;
    struct mounts mounts; /* with their real sources. A mask's text is "" */
    const char *workdir;
    struct list masked_aliases, protected_aliases; /* other spellings, to be checked inside */
    struct list users_protected; /* the targets of the user's own `protect` entries */
    struct git_config git;       /* all that the host's git reads here */
    const char *git_dir;         /* of the project, if it is guarded */
    struct list protected;       /* the real paths that `protect` stands for, present or not */
    bool is_workspace;
    struct audit audit;
};
struct view view_unguarded(const struct spec *spec);
void view_freshen_scratch(struct view *view);
void view_freshen_hooks(struct view *view);
void view_adopt(struct view *view, const char *source, const char *target, bool readonly);
struct mounts view_mounts(const struct view *view, const struct slot *slot);
struct list view_home_dirs(const struct view *view);
bool view_has_loose_source(const struct view *view);
const char *view_written_folder(const struct view *view);
const char *view_place_of(const struct view *view, const char *real);
bool view_can_write(const struct view *view, const char *path);
struct list view_guarded_places(const struct view *view, bool masks);

/* plan.c: builds a view, with its guards and with what git needs. */
int ssh_agent_find(const struct spec *spec, const char **socket, struct err *err);
void view_look_ahead(const struct host *host);
int view_plan_workspace(struct view *view, const struct spec *spec, const char *files,
                        const char *borrowed, struct err *err);
int view_plan(struct view *view, const struct spec *spec, struct err *err);

/* binds.c, copies.c, copymounts.c: create on the disk what a view's mounts need. */
int copy_mounts_fill(const struct view *view, const struct slot *slot, struct err *err);
int binds_make_sources(const struct view *view, struct err *err);
int binds_make_targets(const struct view *view, const struct slot *slot, struct err *err);
int copies_fill(const struct view *view, const struct slot *slot, struct err *err);

/* dependencies.c: the box's own node_modules and their like. A `path` starts at the project's root.
 */
struct list stand_in_paths(const struct spec *spec);
int dependencies_copy(const struct spec *spec, const char *path, struct list masked, const char *to,
                      struct err *err);
int dependencies_prune(const struct host *host);

/* git.c: finds the repository of a linked worktree or a submodule. */
const char *repo_outside(const char *worktree, const char **own_dir);

/* gitcarry.c: stages the files that git's settings name, and adds the settings to `setup`. */
int git_carry(const struct view *view, const struct slot *slot, struct exec_setup *setup,
              struct err *err);

/* credentials.c, programs.c: keep credentials and missing programs out of a run's settings. */
bool holds_key(const char *text);
bool holds_credential(const char *text);
bool holds_token_in_path(const char *text);
void step_add_for_program(struct exec_steps *steps, enum exec_step_kind kind, const char *command,
                          const char *(*spell)(const char *name, const char *command),
                          const char *name);
