/* Works out every mount of a container. It reads the disk and changes nothing. */
#include "project/planning.h"

/* Sets `socket` to the ssh agent's, or to NULL if `ssh_agent` is off. */
int ssh_agent_find(const struct spec *spec, const char **socket, struct err *err)
{
    bool is_granted = spec_number(spec, S_SSH_AGENT) != 0;

    *socket = is_granted ? env_value("SSH_AUTH_SOCK") : NULL;
    if (!is_granted || (*socket && path_exists(*socket)))
        return 0;
    err_set(err, "ssh_agent is on, but SSH_AUTH_SOCK names no agent");
    err->hint = "start one with `eval $(ssh-agent)`, or turn ssh_agent off";
    return with_origin(err, spec_entry(spec, S_SSH_AGENT, "")->origin);
}

/* A command reaches the agent through its channel. A service has none, and so needs a mount. */
static int mount_ssh_agent(struct view *view, struct err *err)
{
    struct mount mount = {.target = SSH_AGENT_TARGET};

    if (ssh_agent_find(view->spec, &mount.source, err) < 0)
        return -1;
    if (!mount.source || view->spec->mode != MODE_SERVICE)
        return 0;
#ifdef __APPLE__
    /* A socket cannot cross into the engine's virtual machine, which has its own for this. */
    mount.source = "/run/host-services/ssh-auth.sock";
#else
    mount.source = path_real(mount.source);
#endif
    mounts_put(&view->mounts, mount);
    return 0;
}

/* Starts git early, so that it reads its config while dbox connects to the engine. */
void view_look_ahead(const struct host *host)
{
    process_query_ahead(git_config_argv(LIST("-C", host->cwd, "config")));
}

/* Starts the view from the spec's mounts. Returns false if git cannot read its config here. */
static bool begin(struct view *view, const struct spec *spec)
{
    struct err ignored;

    *view = view_unguarded(spec);
    for (size_t i = 0; i < view->mounts.len; i++)
        if (view->mounts.at[i].source)
            view->mounts.at[i].source = path_real(view->mounts.at[i].source);
    if (git_config_read(LIST("-C", spec->host.cwd, "config"), &view->git, &ignored) == 0)
        return true;
    git_config_read(LIST("-C", "/", "config"), &view->git, &ignored);
    return false;
}

/* After a failure, view->audit holds as much as was found. */
int view_plan(struct view *view, const struct spec *spec, struct err *err)
{
    struct git_guards guards = {0};
    bool git_works = begin(view, spec);
    struct git_config config = view->git;

    dependencies_mount(view);
    if (git_plan(view, git_works ? &config : NULL, &guards, err) < 0 ||
        guards_plan(view, &guards, err) < 0)
        return -1;
    list_extend(&view->protected, view->audit.absent);
    if (view_sees_project(view))
        audit_project_file(&view->audit, spec);
    return mount_ssh_agent(view, err);
}

/* Points every mount that would show the project at the workspace's files instead. */
static int move_to_workspace(struct view *view, const char *root, const char *files,
                             struct err *err)
{
    for (size_t i = 0, len = view->mounts.len; i < len; i++) {
        struct mount *mount = &view->mounts.at[i], inner = *mount;
        const char *below = mount->source ? path_below(root, mount->source) : NULL;

        /* What -m names and the workspace lacks, such as node_modules, is the project's. */
        if (below && mount->entry->layer == L_COMMAND_LINE && path_exists(mount->source) &&
            !path_exists(path_join(files, below)))
            continue;
        if (below) {
            mount->source = path_join(files, below);
            if (!streq(path_real(mount->source), mount->source))
                return fail(err, "cannot mount %s: in the workspace, a symlink has taken its place",
                            below);
        } else if (mount->source && path_below(mount->source, root)) {
            inner.target = path_join(mount->target, path_below(mount->source, root));
            inner.source = files;
            mounts_put(&view->mounts, inner);
        }
    }
    return 0;
}

/* Like view_plan, but without git's guards: the host never obeys a workspace's repository. */
int view_plan_workspace(struct view *view, const struct spec *spec, const char *files,
                        const char *borrowed, struct err *err)
{
    const char *root = path_real(spec->host.repo);
    struct spec *there = memcpy(NEW(struct spec), spec, sizeof(*spec));

    there->host.repo = files;
    there->host.cwd = path_join(files, path_below(root, path_real(spec->host.cwd)));
    there->project_file =
        spec->project_file ? path_join(files, path_below(root, spec->project_file)) : NULL;
    begin(view, spec);
    if (guards_hide_state(view, err) < 0 || move_to_workspace(view, root, files, err) < 0)
        return -1;
    view->is_workspace = true;
    view->spec = there;
    int result = guards_plan(view, &(struct git_guards){0}, err);
    view->spec = spec;
    view->audit = (struct audit){0};
    mounts_put(&view->mounts,
               (struct mount){
                   .source = borrowed, .target = BORROWED_TARGET, .kind = V_DIR, .readonly = true});
    return result < 0 ? -1 : mount_ssh_agent(view, err);
}
