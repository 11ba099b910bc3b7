/* Works out every mount of a container. It reads the disk and changes nothing. */
#include "project/planning.h"

/* Sets `socket` to NULL if the spec does not grant it. */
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

/* Lets git read its config while dbox connects to the engine. */
void view_look_ahead(const struct host *host)
{
    process_query_ahead(git_config_argv(LIST("-C", host->cwd, "config")));
}

/* After a failure, view->audit holds as much as was found. */
int view_plan(struct view *view, const struct spec *spec, struct err *err)
{
    struct git_guards guards = {0};
    struct git_config config;
    struct err git_failure;
    bool git_works =
        git_config_read(LIST("-C", spec->host.cwd, "config"), &config, &git_failure) == 0;

    *view = view_unguarded(spec);
    for (size_t i = 0; i < view->mounts.len; i++)
        if (view->mounts.at[i].source)
            view->mounts.at[i].source = path_real(view->mounts.at[i].source);
    if (!git_works)
        git_config_read(LIST("-C", "/", "config"), &config, &git_failure);
    view->git = config;
    if (git_plan(view, git_works ? &config : NULL, &guards, err) < 0 ||
        guards_plan(view, &guards, err) < 0)
        return -1;
    if (view_sees_project(view))
        audit_project_file(&view->audit, spec);
    return mount_ssh_agent(view, err);
}
