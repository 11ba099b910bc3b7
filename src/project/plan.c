/* Works out every mount of a container. It reads the disk and changes nothing. */
#include "project/planning.h"

static int add_ssh_agent(struct view *view, struct err *err)
{
    struct mount mount = {.target = SSH_AGENT_TARGET,
                          .origin = spec_entry(view->spec, S_SSH_AGENT, "")->origin};

#ifdef __APPLE__
    /* A socket cannot cross into the engine's virtual machine, which has its own for this. */
    mount.source = "/run/host-services/ssh-auth.sock";
    (void)err;
#else
    mount.source = env_value("SSH_AUTH_SOCK");
    if (!mount.source || !path_exists(mount.source)) {
        err_set(err, "ssh_agent is on, but SSH_AUTH_SOCK names no agent");
        err->hint = "start one with `eval $(ssh-agent)`, or turn ssh_agent off";
        return with_origin(err, mount.origin);
    }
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
        view->mounts.at[i].source = path_real(view->mounts.at[i].source);
    if (!git_works)
        git_config_read(LIST("-C", "/", "config"), &config, &git_failure);
    view->git = config;
    if (git_plan(view, git_works ? &config : NULL, &guards, err) < 0 ||
        guards_plan(view, &guards, err) < 0)
        return -1;
    if (view_sees_project(view))
        audit_project_file(&view->audit, spec);
    return spec_number(spec, S_SSH_AGENT) != 0 ? add_ssh_agent(view, err) : 0;
}
