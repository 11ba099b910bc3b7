/* Classifies git's settings, following `git help config`. Keys are spelled as git lists them. */
#include "project/planning.h"

/* Keys whose value is a command. If the image lacks it, the key is dropped and git falls back. */
static const char programs[] =
    "core.editor sequence.editor core.pager pager.* interactive.difffilter diff.external "
    "diff.*.command diff.*.textconv merge.*.driver core.sshcommand core.gitproxy gpg.program "
    "gpg.*.program credential.helper credential.*.helper filter.*.clean filter.*.smudge "
    "filter.*.process";

/* Keys whose value is a file or a folder that git reads. */
static const char files[] =
    "core.excludesfile core.attributesfile core.hookspath commit.template blame.ignorerevsfile "
    "mailmap.file diff.orderfile fsck.skiplist *.fsck.skiplist init.templatedir "
    "format.signaturefile gpg.ssh.allowedsignersfile gpg.ssh.revocationfile http.sslcainfo "
    "http.*.sslcainfo";

static const char signing[] = "commit.gpgsign tag.gpgsign tag.forcesignannotated push.gpgsign";

/*
 * Keys that stay on the host: includes, which are resolved already; settings for this machine only;
 * and a merge driver's name, which is an error without its driver.
 */
static const char left_out[] = "include.path includeif.* safe.directory core.fsmonitor "
                               "maintenance.repo trace2.* http.sslbackend "
                               "http.*.sslbackend http.sslcapath merge.*.name";

/* Other keys that make git run a program, read settings from elsewhere, or give a login away. */
static const char exec_keys[] =
    "core.fsmonitor core.hookspath core.worktree core.askpass core.alternaterefscommand "
    "include.path includeif.* alias.* hook.* *tool.*.cmd *tool.*.path remote.*.uploadpack "
    "remote.*.receivepack remote.*.vcs url.* protocol.* pull.twohead pull.octopus "
    "branch.*.mergeoptions guitool.* help.browser web.browser http.*proxy* http.*ssl* "
    "http.*curloptresolve http.*cookie* remote.*.proxy "
    "gpg.ssh.defaultkeycommand trailer.*.cmd trailer.*.command submodule.*.update sendemail.* "
    "browser.* man.* instaweb.* tar.*.command uploadpack.packobjectshook lfs.customtransfer.* "
    "lfs.extension.* gc.recentobjectshook imap.tunnel";

/*
 * Everyday values of those keys, as "KEY=VALUE". They are harmless whoever sets them. A name alone
 * proves nothing: with `sh` as the editor, git would run the text of a commit.
 */
static const char *const everyday[] = {
    "filter.lfs.clean=git-lfs clean -- %f",
    "filter.lfs.smudge=git-lfs smudge -- %f",
    "filter.lfs.process=git-lfs filter-process",
    "filter.lfs.smudge=git-lfs smudge --skip -- %f",
    "filter.lfs.process=git-lfs filter-process --skip",
    "credential.helper=osxkeychain",
    "credential.helper=libsecret",
    "credential.helper=manager",
    "credential.helper=cache",
};
static const char editors[] = "vi vim nvim nano pico micro hx kak emacs emacsclient code codium "
                              "code-insiders cursor subl zed mate bbedit gedit kate idea true";
static const char pagers[] = "less more cat delta bat diff-so-fancy";
static const char aliased[] = "status log diff show branch checkout switch commit add restore";

/* The sections of git itself and of its common extensions. */
static const char sections[] =
    "add advice alias am apply attr author bitmappseudomerge blame branch bundle checkout clean "
    "clone color column commit commitgraph committer completion core credential diff difftool "
    "extensions fastimport feature fetch filter format fsck gc gpg grep help http i18n index init "
    "interactive lfs log lsrefs mailinfo mailmap maintenance merge mergetool notes pack pager "
    "pretty promisor protocol pull push rebase receive reftable remote remotes repack rerere "
    "revert safe sequence showbranch sparse splitindex ssh delta gitflow hook stash status "
    "submodule tag trailer transfer url user versionsort worktree";

/* The last part of a key whose value is, or leads to, a credential. */
static const char secret_names[] = "*token* *pass* *secret* *apikey* *api-key* *cookie* *oauth* "
                                   "auth key extraheader *sslkey *sslcert";

enum key_kind git_key_kind(const char *key)
{
    return text_matches(left_out, key, 0)   ? KEY_LEFT_OUT
           : text_matches(programs, key, 0) ? KEY_PROGRAM
           : text_matches(files, key, 0)    ? KEY_FILE
           : text_matches(signing, key, 0)  ? KEY_SIGNING
                                            : KEY_PLAIN;
}

bool git_key_is_gits_own(const char *key)
{
    return text_matches(sections, text_before(key, "."), 0);
}

bool git_key_holds_credential(const char *key, const char *value)
{
    const char *name = strrchr(key, '.');

    return (name && !starts_with(key, "alias.") && text_matches(secret_names, name + 1, 0)) ||
           holds_credential(key) || holds_credential(value);
}

/* True if a command is one of `names`, perhaps in a folder of the system, with plain options. */
static bool is_one_of(const char *names, const char *options, const char *command)
{
    struct list words = list_split(command, " ");

    FOR_EACH_TEXT (option, words.len > 0 ? list_of(words.at + 1) : words)
        if (!text_matches(options, option, 0))
            return false;
    return text_is_made_of(command, " /-") && words.len > 0 &&
           text_matches(names, path_name(words.at[0]), 0) &&
           (!strchr(words.at[0], '/') ||
            text_matches("/bin /usr/bin /usr/local/bin /opt/homebrew/bin", path_parent(words.at[0]),
                         0));
}

/* A submodule's core.worktree names a folder of the project, or one whose .git names it in turn. */
static bool names_own_worktree(const char *config, const char *value)
{
    const char *dir = path_absolute(path_parent(config), value), *in_git = strstr(config, "/.git/");
    const char *below =
        in_git ? path_below(text_copy(config, (size_t)(in_git - config)), dir) : NULL;
    struct repo repo;

    if (!streq(dir, path_real(value[0] == '/' ? value : fmt("%s/%s", path_parent(config), value))))
        return false;
    return (below && *below && !path_exists(dir) && !strcasestr(fmt("/%s/", below), "/.git/")) ||
           (repo_find(dir, &repo) && streq(path_real(repo.dir), path_parent(config)));
}

static bool is_everyday(const char *key, const char *value, const char *config)
{
    for (size_t i = 0; i < COUNT(everyday); i++)
        if (streq(everyday[i], fmt("%s=%s", key, value)))
            return true;
    if (streq(key, "core.fsmonitor"))
        return !*value || text_matches("true false yes no on off 0 1", value, 0);
    if (text_matches("core.editor sequence.editor", key, 0))
        return is_one_of(editors, "--wait -w -n -nw --new-window", value);
    if (text_matches("core.pager pager.*", key, 0))
        return streq(value, "true") || streq(value, "false") ||
               is_one_of(pagers, "-[FRSX] -FRX -FRSX", value);
    if (starts_with(key, "alias."))
        return !strchr(value, '/') && is_one_of(aliased, "*", value);
    if (streq(key, "core.worktree"))
        return names_own_worktree(config, value);
    return text_matches("submodule.*.update", key, 0) && value[0] != '!';
}

/* `pair` is "KEY\nVALUE" in the file `config`. An address such as "ext::COMMAND" is a program too.
 */
bool git_pair_is_hazard(const char *pair, const char *config)
{
    const char *key = git_pair_key(pair), *value = git_pair_value(pair);

    if (text_matches("remote.*url *remote remote.pushdefault submodule.*.url", key, 0))
        return starts_with(value + strcspn(value, ":/["), "::");
    return (text_matches(programs, key, 0) || text_matches(exec_keys, key, 0)) &&
           !is_everyday(key, value, config);
}
