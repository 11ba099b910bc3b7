"""One project, made twice: a script runs in the first on the host, and in the second in the box."""

import hashlib
import os
import shlex
import stat

from .box import write
from .process import Process

USER = 4321
DATE = "2026-01-02T03:04:05"

GITCONFIG = """
[user]
    name = Ada Example
    email = home@example.test
[include]
    path = .config/git/aliases
[includeIf "gitdir:~/project/"]
    path = ~/.config/git/work
[core]
    excludesFile = ~/.gitignore_global
    attributesFile = ~/.gitattributes_global
    autocrlf = input
    pager = delta
    whitespace = trailing-space
[init]
    defaultBranch = main
    templateDir = ~/.git-template
[commit]
    template = ~/.gitmessage
[pull]
    rebase = true
[push]
    autoSetupRemote = true
    followTags = true
[fetch]
    prune = true
[rebase]
    autoSquash = true
    autoStash = true
[merge]
    conflictStyle = zdiff3
[merge "ours"]
    driver = true
[rerere]
    enabled = true
[diff]
    algorithm = histogram
    renames = copies
    orderFile = ~/.gitorder
[diff "shout"]
    textconv = sed s/e/E/g
[branch]
    sort = -refname
[tag]
    sort = version:refname
[log]
    date = iso-local
[mailmap]
    file = ~/.mailmap
[filter "lfs"]
    clean = git-lfs clean -- %f
    smudge = git-lfs smudge -- %f
    process = git-lfs filter-process
    required = true
[filter "tabs"]
    clean = expand -t 4
[credential]
    helper = osxkeychain
[protocol "file"]
    allow = always
[url "{remotes}/"]
    insteadOf = ours:
"""

HOME_FILES = {
    ".config/git/aliases": '[alias]\nst = status --short --branch\nlg = log --oneline --graph\n'
                           'wip = "!git add -A && git commit -qm wip"\n',
    ".config/git/work": "[user]\nemail = work@example.test\n",
    ".gitignore_global": ".env\n*.swp\nnode_modules/\n.venv/\n__pycache__/\n",
    ".gitattributes_global": "*.txt diff=shout\n*.lock merge=ours\n*.tsv filter=tabs\n",
    ".gitmessage": "A subject from the template\n",
    ".gitorder": "*.md\n",
    ".mailmap": "Ada Lovelace <work@example.test>\n",
    ".git-template/info/exclude": "from-template\n",
    ".npmrc": "save-exact=true\ninit-license=MIT\nfund=false\naudit=false\nupdate-notifier=false\n"
              "offline=true\nloglevel=error\n",
    ".config/pip/pip.conf": "[global]\nno-index = true\ndisable-pip-version-check = true\n"
                            "quiet = 1\n",
}

PROJECT = r"""
git init -q --bare "$REMOTES/app.git"
git init -q "$REMOTES/lib"
(cd "$REMOTES/lib" && echo lib >lib.c && git add . && git commit -qm lib)
git init -q
git remote add origin ours:app.git
mkdir -p src .husky vendor/greet
printf 'one\ntwo\nthree\n' >notes.txt
echo '# App' >README.md
echo 'int main(void) { return 0; }' >src/main.c
echo 1 >deps.lock
echo '*.bin filter=lfs -text' >.gitattributes
echo 'large' >model.bin
printf '#!/bin/sh\necho checking >&2\n' >.husky/pre-commit
echo 'env.STAGE = "dev"' >.dbox.lua
echo '{"name": "app", "version": "1.0.0", "scripts": {"hi": "echo hi $npm_package_name"}}' \
    >package.json
echo '{"name": "greet", "version": "2.0.0", "bin": {"greet": "cli.js"}}' >vendor/greet/package.json
printf '#!/usr/bin/env node\nconsole.log("hello")\n' >vendor/greet/cli.js
chmod +x .husky/pre-commit vendor/greet/cli.js
git config core.hooksPath .husky
git lfs update
git submodule -q add ours:lib lib
git add -A && git commit -qm first && git tag v1.9
git switch -qc topic && sed -i s/two/topic/ notes.txt && echo 2 >deps.lock && git commit -qam topic
git switch -qc hooks main && echo 'echo more >&2' >>.husky/pre-commit && git commit -qam hooks
git switch -qc theirs main && echo theirs >theirs && git add theirs && git commit -qm theirs
git switch -q main && echo more >>README.md && git commit -qam second && git tag v1.10
git push -q --no-verify -u origin main && git push -q --no-verify origin theirs:theirs
git branch -qD theirs
"""

STATE = """
git for-each-ref; git rev-parse --symbolic-full-name HEAD; git ls-files --stage; git stash list
git status --porcelain --ignored; git worktree list; git config --local --list | sort
git -C "$REMOTES/app.git" for-each-ref
"""


def tree_of(folder):
    """Modes and contents. Git's own files, and caches that hold times, are left out."""
    found = {}
    for path in folder.rglob("*"):
        if {".git", "__pycache__"} & set(path.parts):
            continue
        mode = path.lstat().st_mode
        content = (os.readlink(path) if stat.S_ISLNK(mode) else
                   hashlib.sha256(path.read_bytes()).hexdigest() if stat.S_ISREG(mode) else None)
        found[str(path.relative_to(folder))] = (stat.filemode(mode), path.lstat().st_uid, content)
    return found


class Twins:
    """The box gets the host's /usr, so that only dbox can make a difference."""

    def __init__(self, box):
        self.box = box
        self.remotes = box.home / "remotes"
        self.remotes.mkdir()
        write(box.home / ".gitconfig", GITCONFIG.format(remotes=self.remotes))
        for name, text in HOME_FILES.items():
            write(box.home / name, text)
        box.write({"shell/mappings": f"d:/usr:/usr:ro\nd:{self.remotes}:{self.remotes}\n"
                                     "d:/etc/alternatives:/etc/alternatives:ro\n",
                   "shell/env": f"REMOTES={self.remotes}\n"})
        box.env.update(REMOTES=self.remotes, TZ="Asia/Tokyo", GIT_AUTHOR_DATE=DATE,
                       GIT_COMMITTER_DATE=DATE, EDITOR="true")
        if os.geteuid() == 0:
            box.become(USER, USER)
        box.host(PROJECT + 'd --allow; mkdir ~/twin; cp -a ~/project "$REMOTES" ~/twin')

    def outcome(self, prefix, script):
        line = f"umask 027; exec {prefix} bash -c {shlex.quote(script)} 2>&1"
        result = self.box.launch(Process, ["sh", "-c", line], **self.box.identity).finish()
        return {"status": result.status, "output": result.out.splitlines(),
                "git": self.box.host(STATE).splitlines(), "tree": tree_of(self.box.project)}

    def compare(self, script):
        """Returns the outcome, which is the same on both sides."""
        native = self.outcome("", script)
        self.box.host('rm -rf project "$REMOTES"; mv twin/* .', cwd=self.box.home)
        self.box.host("git update-index -q --refresh")  # the copies have other inodes
        boxed = self.outcome("d shell", script)
        for aspect, expected in native.items():
            assert boxed[aspect] == expected, (aspect, boxed["output"])
        return native
