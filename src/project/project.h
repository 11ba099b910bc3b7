/*
 * What a container sees of the host: its mounts, the guards among them, and the audit of what no
 * mount can prevent. view_plan only reads the disk; binds.c then creates what the mounts need.
 */
#pragma once

#include "state/state.h"

#define SSH_AGENT_TARGET "/run/dbox/ssh-agent"

/* audit.c, record.c: what to look at when a run has ended, and how it was before. */
struct audit {
    struct list watched;         /* paths that the run should not create */
    struct list guarded, stamps; /* side by side: paths on the host, and what they were */
    struct list git_config;      /* the guarded paths that configure the host's git */
    struct list submodules;      /* the folders that a .gitmodules names */
    struct list indexes, worktrees, index_stamps; /* side by side, for each repository */
};
int audit_save(struct audit audit, const struct slot *slot, struct err *err);
bool audit_load(struct audit *audit, const struct slot *slot);
void audit_start_over(struct audit *audit, const struct spec *spec);
void audit_report(const struct audit *audit);

/* view.c */
struct view {
    const struct spec *spec;
    struct mounts mounts; /* with their real sources. A mask's text is "" */
    const char *workdir;
    struct list masked_aliases, protected_aliases; /* other spellings, to be checked inside */
    struct audit audit;
};
struct view view_unguarded(const struct spec *spec);
void view_adopt(struct view *view, const char *source, const char *target, bool readonly);
struct mounts view_mounts(const struct view *view, const struct slot *slot);
struct list view_home_dirs(const struct view *view);
bool view_has_loose_source(const struct view *view);

/* plan.c: the view with its guards, and with what git needs. */
void view_look_ahead(const struct host *host);
int view_plan(struct view *view, const struct spec *spec, struct err *err);

/* binds.c */
int binds_make_sources(const struct view *view, struct err *err);
int binds_make_targets(const struct view *view, const struct slot *slot, struct err *err);
