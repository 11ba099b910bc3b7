/* Lets git in the container sign through the ssh agent, or turns signing off if it cannot. */
#include "project/planning.h"

/* The key that user.signingkey gives: literally, or as the path of either half of a pair. */
static const char *public_key(const struct view *view)
{
    const char *named = git_config_value(&view->git, "user.signingkey");

    if (!named || starts_with(named, "key::") || starts_with(named, "ssh-"))
        return named && starts_with(named, "key::") ? named + strlen("key::") : named;
    named = path_absolute(view->spec->host.repo, host_expand_home(&view->spec->host, named));
    return file_peek(ends_with(named, ".pub") ? named : fmt("%s.pub", named));
}

/* The agent's own line for the key, so that no other text of a file enters the container. */
static const char *key_in_agent(const struct view *view)
{
    struct list words = list_split(public_key(view), " ");
    struct buf keys = {0};

    if (words.len < 2 || process_query(LIST("ssh-add", "-L"), &keys, &(struct err){0}) != 0)
        return NULL;
    FOR_EACH_TEXT (line, list_lines(buf_text(&keys)))
        if (starts_with(fmt("%s ", line), fmt("%s %s ", words.at[0], words.at[1])))
            return line;
    return NULL;
}

/* Finds out whether signing can work. If it cannot, warns once and turns it off. */
struct signing signing_plan(const struct view *view, struct exec_steps *variables)
{
    const struct git_config *git = &view->git;
    bool by_ssh = streq(git_config_value(git, "gpg.format"), "ssh");
    bool has_agent = spec_number(view->spec, S_SSH_AGENT) != 0;
    struct signing signing = {.key = by_ssh && has_agent ? key_in_agent(view) : NULL};
    struct list overrides = {0};

    signing.is_possible =
        signing.key ||
        (by_ssh && has_agent && git_config_value(git, "gpg.ssh.defaultkeycommand")) ||
        mounts_holding(&view->mounts,
                       by_ssh ? CONTAINER_HOME "/.ssh/key" : CONTAINER_HOME "/.gnupg");
    for (size_t i = 0; i < git->keys.len && !signing.is_possible; i++) {
        if (git_key_kind(git->keys.at[i]) != KEY_SIGNING || streq(git->values.at[i], "false"))
            continue;
        if (view_sees_project(view))
            warn_once(view->spec->host.state,
                      "commits and tags that are made in the container are not signed",
                      !by_ssh      ? "only an ssh key can sign there: see gpg.format"
                      : !has_agent ? "to sign them, set ssh_agent = true"
                                   : "the ssh agent lacks user.signingkey; see `ssh-add -L`");
        /* The container reads the repository's own file, unless it has a copy. */
        if (streq(git->scopes.at[i], "worktree") ||
            (streq(git->scopes.at[i], "local") && view->audit.config_copy.len == 0))
            list_add(&overrides, fmt("'%s=false'", git->keys.at[i]));
    }
    if (overrides.len > 0)
        exec_step_add(variables, STEP_DEFAULT,
                      fmt("GIT_CONFIG_PARAMETERS=%s", list_join(overrides, " ")));
    return signing;
}

/* Carries user.signingkey, or a setting that turns signing on if signing can work. */
void signing_carry(const struct signing *signing, struct exec_steps *files, const char *key,
                   const char *value)
{
    bool is_key = streq(key, "user.signingkey");

    if (!is_key && !signing->is_possible)
        return;
    exec_step_add_if(
        files, !is_key && signing->key ? LIST("ssh-keygen") : (struct list){0}, STEP_TEXT,
        git_config_line(key, is_key && signing->key ? fmt("key::%s", signing->key) : value));
}
