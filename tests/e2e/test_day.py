"""Everyday sequences, on the host and in the box. docs/config.md lists what differs on purpose."""

import pytest

from harness.twins import Twins

WHEEL = r"""
mkdir -p w/tiny-1.dist-info && (cd w && echo 'print("tiny")' >tiny.py &&
printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1\n' >tiny-1.dist-info/METADATA &&
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >tiny-1.dist-info/WHEEL &&
: >tiny-1.dist-info/RECORD && find . -exec touch -d @1700000000 {} + &&
python3 -m zipfile -c ../tiny-1-py3-none-any.whl tiny.py tiny-1.dist-info)
"""

# Each is a script, and a text that its output must hold, so that two equal failures cannot pass.
SEQUENCES = {
    "status": ("touch new; git st", "?? new"),
    "global ignore": ("echo KEY=1 >.env; touch a; git add -A; git status -s", "A  a"),
    "commit runs the hook": ("echo x >>README.md; git commit -am edit", "checking"),
    "conditional identity": ("git commit -q --allow-empty -m x; git log -1 --format=%ae", "work@"),
    "commit template": ("git -c core.editor='sed -i 1s/A/The/' commit -q --allow-empty;"
                        "git log -1 --format=%s", "The subject"),
    "amend": ("git commit --amend --no-edit --reset-author", "second"),
    "shell alias": ("touch a; git wip; git lg", "wip"),
    "log in local time": ("git log", "+0900"),
    "mailmap": ("git shortlog -s HEAD", "Lovelace"),
    "blame": ("git blame README.md", "Ada"),
    "textconv": ("echo seven >>notes.txt; git diff", "+sEvEn"),
    "order file": ("echo x | tee -a deps.lock >>README.md; git diff --name-only | xargs",
                   "README.md deps.lock"),
    "autocrlf": (r"printf 'a\r\n' >dos; git add dos; git cat-file -s :dos", "2"),
    "clean filter": (r"printf '\ta' >t.tsv; git add t.tsv; git cat-file -s :t.tsv", "5"),
    "lfs commit": ("echo larger >model.bin; git commit -qam model; git show HEAD:model.bin",
                   "oid sha256"),
    "lfs checkout": ("rm model.bin; git restore model.bin; cat model.bin", "large"),
    "lfs track": ("git lfs track '*.psd'; echo p >a.psd; git add -A; git lfs ls-files", "a.psd"),
    "run bit and symlink": ("chmod +x src/main.c; ln -s src link; git add -A; git ls-files -s",
                            "120000"),
    "mv and rm": ("git mv notes.txt src; git rm -q README.md; git status -s", "R  notes.txt"),
    "odd names": ("touch 'a b' é $'x\\ny'; git add -A; git status -s", "a b"),
    "new branch": ("git switch -c feature; git branch", "* feature"),
    "switch": ("git switch topic; cat notes.txt", "topic"),
    "track a remote's branch": ("git switch theirs; git st", "origin/theirs"),
    "rename a branch": ("git branch -m main trunk; git st", "trunk...origin/main"),
    "delete a tracking branch": ("git branch t origin/theirs; git branch -D t", "Deleted"),
    "set an upstream": ("git branch -u origin/main topic; git branch -vv", "origin/main"),
    "merge": ("git merge --no-edit topic", "notes.txt"),
    "merge driver": ("echo 3 >deps.lock; git commit -qam l; git merge -q --no-edit topic;"
                     "cat deps.lock", "3"),
    "conflict": ("sed -i s/two/mine/ notes.txt; git commit -qam m; git merge topic; cat notes.txt;"
                 "git ls-files -u | grep -q . && exit 1", "|||||||"),
    "abort a merge": ("sed -i s/two/mine/ notes.txt; git commit -qam m; git merge topic;"
                      "git merge --abort", "CONFLICT"),
    "rerere": ("sed -i s/two/mine/ notes.txt; git commit -qam m; git merge topic;"
               "echo ok >notes.txt; git commit -qam r; git reset -q --hard HEAD~; git merge topic;"
               "true", "previous"),
    "merge a hook": ("git merge --no-edit hooks; git commit --allow-empty -m x", "more"),
    "switch to a hook": ("git switch hooks; git status -s; cat .husky/pre-commit", "more"),
    "rebase a hook": ("git rebase -q main hooks; git lg", "hooks"),
    "rebase with autostash": ("git switch -q topic; echo x >>src/main.c; git rebase -q main",
                              "autostash"),
    "autosquash": ("echo x >>README.md; git commit -qa --fixup HEAD; git rebase -qi HEAD~2; git lg",
                   "second"),
    "cherry-pick": ("git cherry-pick topic", "topic"),
    "revert": ("git revert --no-edit HEAD", "Revert"),
    "reset": ("git reset --hard hooks", "HEAD is now"),
    "stash": ("echo x >>notes.txt; touch u; git stash -u; git stash list", "stash@{0}"),
    "stash pop": ("echo x >>notes.txt; git stash -q; git stash pop", "Dropped"),
    "clean": ("mkdir d; touch d/f .env; git clean -fd", "Removing d/"),
    "tags": ("git tag -a v2 -m two; git tag | xargs; git describe", "v1.9 v1.10 v2"),
    "notes": ("git notes add -m seen; git log -1", "seen"),
    "bisect": ("git bisect start topic v1.9; git bisect reset", "first bad"),
    "patches": ("git format-patch -q -1 topic; git am 0001*", "Applying"),
    "archive": ("git archive HEAD src | tar -tv", "src/main.c"),
    "grep": ("git grep -n two", "notes.txt:2"),
    "push a new branch": ("git switch -qc new; git push -q; git commit -qm x --allow-empty;"
                          "git push -q; git pull -q; git st", "new...origin/new"),
    "push -u": ("git push -u origin topic", "set up to track"),
    "pull": ("git commit -qm mine --allow-empty; git pull -q origin theirs; git lg", "theirs"),
    "fetch prunes": ('git -C "$REMOTES/app.git" branch -qD theirs; git fetch', "[deleted]"),
    "clone": ("git clone -q ours:lib copy; cat copy/.git/info/exclude", "from-template"),
    "init": ("git init -q n; git -C n config a.b c; git -C n branch --show-current", "main"),
    "global config": ("git config --global a.b c; git config a.b", "c"),
    "worktree": ("git worktree add -q w topic; git -C w commit -m x --allow-empty", "[topic"),
    "worktree removal": ("git worktree add -q w topic; git worktree remove --force w; ls", "src"),
    "submodule commit": ("cd lib; echo x >>lib.c; git commit -qam x; cd ..; git add lib; git st",
                         "M  lib"),
    "submodule update": ("git submodule update --init; git submodule foreach pwd", "Entering"),
    "gc and fsck": ("git gc -q --prune=now; git fsck; git count-objects", "0 objects"),
    "subfolder": ("cd src; git log --oneline .; git rev-parse --show-toplevel", "/project"),
    "umask": ("touch f; mkdir d; stat -c %a f d | xargs", "640 750"),
    "ownership": ("touch f; stat -c %u:%g f; id -u", ":"),
    "time zone": ("date -d @0", "JST"),
    "characters": ("printf é | wc -m; printf 'b\\nA\\n' | sort", "1"),
    "limits": ("ulimit -n; ulimit -s; ulimit -f", "unlimited"),
    "links and fifos": ("ln notes.txt hard; mkfifo pipe; stat -c '%h %F' hard pipe", "2 regular"),
    "editing in place": ("sed -i s/one/1/ notes.txt; cp -a src s2; mv s2 s3; head -1 notes.txt",
                         "1"),
    "tar": ("tar -cf - src | (mkdir out; tar -C out -xvf -)", "src/main.c"),
    "patch": ("git diff --no-textconv main topic notes.txt | patch -p1", "patching"),
    "make and cc": ("cd src; make main && ./main; rm main", "main.c"),
    "pipes": ("yes | head -1; echo ${PIPESTATUS[0]}; cat <(echo sub)", "141"),
    "background jobs": ("sleep 9 & kill $!; wait $!; echo $?", "143"),
    "a missing command": ("no-such-program", "not found"),
    "npm init": ("mkdir p; cd p; npm init -y", '"MIT"'),
    "npm install": ("npm install -s ./vendor/greet; npx greet", "hello"),
    "npm saves exactly": ("npm config get save-exact", "true"),
    "npm run": ("npm run -s hi", "hi app"),
    "npm pack and ci": ("npm pack -s ./vendor/greet; npm i -s ./greet-2.0.0.tgz; npm ci -s; npm ls",
                        "greet@2.0.0"),
    "npm version": ("npm version minor; git log -1 --format=%s", "1.1.0"),
    "node's zone": ("node -p 'Intl.DateTimeFormat().resolvedOptions().timeZone'", "Asia/Tokyo"),
    "venv and pip": (WHEEL + "python3 -m venv .venv; .venv/bin/pip install *.whl;"
                             ".venv/bin/python -m tiny", "tiny"),
    "pip's settings": ("python3 -m pip config get global.no-index -v", "true"),
    "pip into a folder": (WHEEL + "python3 -m pip install --target deps *.whl; ls deps", "tiny.py"),
}
FAILING = {"conflict": 1, "a missing command": 127}


@pytest.mark.parametrize("name", SEQUENCES)
def test_the_box_does_as_the_host_does(box, name):
    script, evidence = SEQUENCES[name]
    outcome = Twins(box).compare(script)
    assert evidence in "\n".join(outcome["output"])
    assert outcome["status"] == FAILING.get(name, 0)
