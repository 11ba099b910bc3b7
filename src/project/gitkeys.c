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

/* Other keys that make git run a program, or read settings from elsewhere. */
static const char exec_keys[] =
    "core.fsmonitor core.hookspath core.worktree core.askpass core.alternaterefscommand "
    "include.path includeif.* alias.* hook.* *tool.*.cmd *tool.*.path remote.*.uploadpack "
    "remote.*.receivepack remote.*.vcs url.* protocol.* extensions.worktreeconfig "
    "gpg.ssh.defaultkeycommand trailer.*.cmd trailer.*.command submodule.*.update sendemail.* "
    "browser.* man.* instaweb.* tar.*.command uploadpack.packobjectshook lfs.customtransfer.* "
    "lfs.extension.* gc.recentobjectshook imap.tunnel";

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

/* `pair` is "KEY\nVALUE". An address such as "ext::COMMAND" names a program too. */
bool git_key_runs_program(const char *pair)
{
    const char *key = git_pair_key(pair);

    return text_matches(programs, key, 0) || text_matches(exec_keys, key, 0) ||
           (text_matches("remote.*url *remote remote.pushdefault submodule.*.url", key, 0) &&
            strstr(pair + strlen(key), "::"));
}
