/* Works out every mount of a container. It reads the disk and changes nothing. */
#include "launch/launch.h"
#include "term/term.h"

int launch_connect(struct launch *launch, struct err *err)
{
    if (engine_connect(&launch->engine, err) < 0)
        return -1;
    launch->engine.interrupted = signals_fatal;
    return traits_find(&launch->engine, &launch->spec->host, &launch->traits, err);
}

bool launch_is_restricted(const struct launch *launch)
{
    return streq(spec_text(launch->spec, S_NETWORK), "restricted");
}

bool launch_sees_project(const struct launch *launch)
{
    const char *root = path_real(launch->spec->host.repo);

    for (size_t i = 0; i < launch->mounts.len; i++) {
        const char *source = launch->mounts.at[i].source;
        if (source && (path_below(root, source) || path_below(source, root)))
            return true;
    }
    return false;
}

static int add_ssh_agent(struct launch *launch, struct err *err)
{
    struct mount mount = {.target = SSH_AGENT_TARGET,
                          .origin = spec_entry(launch->spec, S_SSH_AGENT, "")->origin};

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
    mounts_put(&launch->mounts, mount);
    return 0;
}

static void add_git_config(struct launch *launch, const struct git_config *config)
{
    struct mount mount = {.target = CONTAINER_HOME "/.gitconfig",
                          .kind = V_FILE,
                          .readonly = true,
                          .text = git_config_for_container(&launch->spec->host, config)};
    const struct mount *users = mounts_holding(&launch->mounts, mount.target);

    if (*mount.text && !(users && streq(users->target, mount.target)))
        mounts_put(&launch->mounts, mount);
}

int launch_plan(struct launch *launch, struct err *err)
{
    const struct spec *spec = launch->spec;
    struct git_config config;
    struct err git_failure;
    bool git_works =
        git_config_read(LIST("-C", spec->host.cwd, "config"), &config, &git_failure) == 0;

    launch->slot = slot_named(spec, "new");
    launch->workdir = spec_workdir(spec);
    launch->mounts = spec_mounts(spec);
    for (size_t i = 0; i < launch->mounts.len; i++)
        launch->mounts.at[i].source = path_real(launch->mounts.at[i].source);
    if (git_plan(launch, git_works ? &config : NULL, err) < 0 || guards_plan(launch, err) < 0)
        return -1;
    if (!git_works)
        git_config_read(LIST("config", "--global", "--includes"), &config, &git_failure);
    add_git_config(launch, &config);
    if (spec_number(spec, S_SSH_AGENT) != 0 && add_ssh_agent(launch, err) < 0)
        return -1;
    return request_check(launch, err);
}

/* The planned mounts, with those that live in the slot given their place there. */
struct mounts launch_mounts(const struct launch *launch)
{
    struct mounts mounts = {0};

    mounts_put(&mounts, (struct mount){.source = launch->slot.sandbox,
                                       .target = SANDBOX,
                                       .kind = V_DIR,
                                       .readonly = true});
    for (size_t i = 0; i < launch->mounts.len; i++) {
        struct mount mount = launch->mounts.at[i];
        if (mount.text)
            mount.source = fmt("%s/%s-%s", launch->slot.dir, mount.kind == V_DIR ? "dir" : "file",
                               digest_of(LIST(mount.text)));
        mounts_put(&mounts, mount);
    }
    return mounts;
}

/* The directories in the home that the engine would otherwise create, as root. */
struct list launch_home_parents(const struct launch *launch)
{
    struct list dirs = LIST(launch->workdir), parents = {0};

    for (size_t i = 0; i < launch->mounts.len; i++)
        list_add(&dirs, path_parent(launch->mounts.at[i].target));
    FOR_EACH_TEXT (dir, dirs)
        if (starts_with(dir, CONTAINER_HOME "/") && !strchr(dir, '\n') &&
            !mounts_holding(&launch->mounts, dir))
            list_add(&parents, dir);
    list_sort_unique(&parents);
    return parents;
}
