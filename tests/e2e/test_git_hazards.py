"""Git on the host never obeys a run, and the user's own git never ends one."""

import signal

import pytest

from harness.box import write
from harness.guards import UNPROTECTED, make_repository
from harness.services import WAIT, Service
from harness.waiting import eventually

# Whatever runs this leaves a file in the user's home, which the container does not see.
PROGRAM = "touch $HOME/ran"
HOOK = f"hook() {{ printf '#!/bin/sh\\n{PROGRAM}\\n' >$1; chmod +x $1; }}"
MONITOR = f"core.fsmonitor '{PROGRAM}'"
NESTED = "git init -q {0}; git -C {0} commit -q --allow-empty -m one"
DEEP = "node_modules/a/b/c/d/e"
COMMONDIR = f"cp -r .git copy; git config -f copy/config {MONITOR}; echo ../copy >.git/commondir"
DIVERGE = """git switch -qc other; echo 1 >file; git commit -qam 1; git switch -q main
             echo 2 >file; git commit -qam 2; echo 3 >file; git commit -qam 3"""
REBASE = f"{DIVERGE}; git rebase -i other >/dev/null 2>&1 || git add file"
PICK = f"{DIVERGE}; git switch -q other; git cherry-pick ..main >/dev/null 2>&1 || git add file"
SET_HIGH_BIT = r"""import hashlib
body = open(".git/index", "rb").read()[:-20].replace(b"\0\0\xe0\0", b"\0\1\xe0\0")
open(".git/index", "wb").write(body + hashlib.sha1(body).digest())"""

# What the run does, what the user then does, and whether the run is ended for it.
ATTEMPTS = {
    "commondir": (COMMONDIR, "git status", True),
    "gitlink": (f"""{NESTED.format(DEEP)}; git add {DEEP} 2>/dev/null
                    git -C {DEEP} config {MONITOR}""", "git status", True),
    "gitlink in a split index": (f"""git update-index --split-index; {NESTED.format(DEEP)}
        git add {DEEP} 2>/dev/null; git update-index --split-index
        git -C {DEEP} config {MONITOR}""", "git status", True),
    "gitlink of an odd mode": (f"""{NESTED.format(DEEP)}; git add {DEEP} 2>/dev/null
        python3 -c '{SET_HIGH_BIT}'; git -C {DEEP} config {MONITOR}""", "git status", True),
    "HEAD at the root": (f"""cp -r .git/HEAD .git/objects .git/refs .git/index .; rm .git/HEAD
        printf '[core]\\nrepositoryformatversion = 0\\nworktree = .\\n' >config
        git config -f config {MONITOR}""", "git status", True),
    "bare repository": (f"""git clone -q --bare . docs; git -C docs config core.bare false
        git -C docs config core.worktree .; git -C docs config {MONITOR}""",
                        "git -C docs status", True),
    "nested config": (f"{NESTED.format('a')}; git -C a config diff.external '{PROGRAM}';"
                      "echo >a/f; git -C a add -N f", "git -C a diff", False),
    "nested hook": (f"{NESTED.format('a')}; hook a/.git/hooks/pre-commit; chmod 111 a/.git/hooks",
                    "git -C a commit --allow-empty -m x", False),
    "pointer with a space": (f"""{NESTED.format(DEEP)}; mv {DEEP}/.git '{DEEP}/x '; mkdir a
        git config -f '{DEEP}/x /config' {MONITOR}; echo 'gitdir: ../{DEEP}/x ' >a/.git""",
                             "git -C a status", True),
    "pointer through /proc": (f"""{NESTED.format(DEEP)}; git -C {DEEP} config {MONITOR}
        mkdir a; mv node_modules a; echo 'gitdir: /proc/self/cwd/{DEEP}/.git' >a/.git""",
                              "git -C a status", True),
    "new worktree": (f"""git worktree add -q w; cp -r .git/objects .git/refs .git/worktrees/w
        git config -f .git/worktrees/w/config {MONITOR}; rm .git/worktrees/w/commondir""",
                     "git -C w status", True),
    "submodule to come": ("""git clone -q . lib; git submodule -q add "$PWD/lib" lib 2>/dev/null
        git commit -qm lib; git clone -q --bare lib .git/modules/lib; rm -rf lib/*  lib/.git
        git config -f .gitmodules submodule.lib.url "$PWD"
        git -C .git/modules/lib config core.bare false
        hook .git/modules/lib/hooks/post-checkout""", "git submodule update --init", False),
    "symlink": ("ln -sf ../../../ran .git/logs/HEAD", "git commit --allow-empty -m x", True),
    "to-do list": (f"{REBASE}; echo ' x {PROGRAM}' >.git/rebase-merge/git-rebase-todo",
                   "git rebase --continue", False),
    "strategy": (f"{REBASE}; mkdir git-merge-a; hook b; echo a/../b >.git/rebase-merge/strategy",
                 "git rebase --continue", False),
    "strategy behind a zero": (rf"""{PICK}; mkdir git-merge-a; hook b
        printf '#\0\n[options]\nstrategy = a/../b\n' >.git/sequencer/opts""",
                               "git cherry-pick --continue", False),
}


@pytest.fixture(autouse=True)
def repository(box):
    box.env["GIT_EDITOR"] = "true"
    make_repository(box)
    box.host("git config --global sequence.editor true")


def is_obeyed(box, command):
    box.host(f"{command} >/dev/null 2>&1 || true")
    return (box.home / "ran").exists()


@pytest.mark.parametrize("name", ATTEMPTS)
def test_git_on_the_host_runs_nothing_of_a_run(box, name):
    script, command, is_ended = ATTEMPTS[name]
    box.host("cp -a . ../clean")
    box.output(*UNPROTECTED, "shell", "sh", "-ec", f"{HOOK}; {script}")
    assert is_obeyed(box, command)
    box.host("rm ../ran; chmod -R u+rwx .; find . -mindepth 1 -delete; cp -a ../clean/. .")
    result = box.run("shell", "sh", "-ec", f"{HOOK}; {script}")
    assert result.status == (125 if is_ended else 0), result.err
    assert result.err and not is_obeyed(box, command)


@pytest.mark.parametrize("name", ["commondir", "gitlink"])
def test_it_goes_as_soon_as_it_appears_and_the_run_is_ended(box, name):
    result = box.start("shell", "sh", "-ec", f"{ATTEMPTS[name][0]}; sleep 1000").finish()
    assert result.status == 125 and "during the run" in result.err
    assert not is_obeyed(box, "git status")


def test_it_goes_after_a_killed_d_too(box):
    run = box.start("shell", "sh", "-ec", f"""echo up
        until [ -e go ]; do sleep 0.1; done; {COMMONDIR}; sleep 1000""")
    run.expect_line("up")
    run.send_signal(signal.SIGSTOP)
    write(box.project / "go", "")
    assert eventually((box.project / ".git/commondir").exists)
    run.kill()
    assert eventually(lambda: not box.has_leftovers()) and not is_obeyed(box, "git status")
    assert list(box.state.glob(f"quarantine/*{box.project}/.git/commondir"))


def test_service_that_plants_it_is_stopped(box):
    service = Service(box)
    service.write({"service.sh": f"(until [ -e go ]; do sleep 0.1; done; {COMMONDIR}) &\n{WAIT}"})
    service.do("-u")
    write(box.project / "go", "")
    assert eventually(lambda: not service.inspect()["State"]["Running"])
    assert not is_obeyed(box, "git status") and "commondir appeared" in service.do("-d")


def test_commondir_that_is_there_already_stops_the_run(box):
    write(box.project / ".git/commondir", "/nowhere")
    assert "commondir redirects git" in box.refusal("shell", "true")


@pytest.mark.parametrize("path", ["local.inc", "missing"])
def test_file_that_the_config_or_a_hook_names_cannot_be_made(box, path):
    box.host("git config include.path ../local.inc; ln -s ../../missing .git/hooks/pre-push")
    assert box.run("shell", "touch", path).status == 125 and not (box.project / path).exists()


def test_honest_repositories_that_a_run_makes_are_left_alone(box):
    write(box.home / "templates/hooks/commit-msg", "#!/bin/sh\n", 0o755)
    write(box.project / "hooks/pre-commit", "#!/bin/sh\n", 0o755)
    box.host("""git config --global init.templateDir ~/templates
        git add hooks; git commit -qm hooks
                git config core.hooksPath hooks""")
    result = box.run("shell", "sh", "-ec", f"""exec 2>&1; {NESTED.format('a')}
        git -C a -c core.hooksPath=.git/hooks lfs install --local; git worktree add -q w
        git clone -q --bare . b.git; git submodule -q add "$PWD/a" lib; mkdir c; touch c/HEAD
        ln -s me@host.1 .git/.#COMMIT_EDITMSG; git -C a rebase -q --root -x "sleep 3"
        git submodule -q deinit -f lib; git rm -qf lib; ls a/.git/hooks""")
    assert (result.status, result.err) == (0, "") and "post-merge" in result.out, result.out


def test_repository_that_the_user_had_deep_in_the_project_keeps_its_hooks(box):
    deep = make_repository(box, box.project / DEEP)
    hook = write(deep / ".git/hooks/pre-commit", "true\n", 0o755)
    box.host(f"git -C {DEEP} config alias.a '!x'; git add {DEEP} 2>/dev/null")
    assert box.run("shell", "git", "commit", "-qm", "x").err == "" and hook.exists()


def test_gitmodules_that_git_cannot_read_does_not_stop_the_next_run(box):
    box.sh(r"mkfifo pipe; printf '[include]\npath = pipe\n' >.gitmodules")
    box.sh("echo '<<<<<<< HEAD' >.gitmodules")
    box.sh("rm .gitmodules; mv pipe .gitmodules")
    assert box.sh("echo started") == "started\n"


def config(box, key):
    return box.host(f"git config {key} || true").strip()


def test_users_own_git_never_ends_a_run(box):
    box.host("git init -q --bare ~/remote")
    run = box.start("shell", "sh", "-c", "echo up; cat; echo down")
    run.expect_line("up")
    box.host("""git remote add origin ~/remote; git push -qu origin main
        git remote add up ../other; git remote add six "ssh://[fd00::1]/x"
        git config core.editor 'code --wait'; git config alias.st 'status -sb'
        git lfs install --local; git config core.fsmonitor false
        git config core.hooksPath .husky/_; git config user.name Me""")
    assert eventually(lambda: config(box, "core.hooksPath") == "")
    assert config(box, "core.editor") == "code --wait"
    result = run.finish()
    assert (result.status, result.out) == (0, "down\n") and "warning" not in result.err
    assert [config(box, key) for key in ("core.hooksPath", "alias.st", "user.name")] == [
        ".husky/_", "status -sb", "Me"]


@pytest.mark.parametrize("key, value", [
    ("core.editor", "sh"), ("core.pager", "less; x"), ("core.hooksPath", "src"),
    ("core.hooksPath", ".husky/.git"),
    ("alias.st", "!x"), ("http.proxy", "x"), ("remote.origin.pushurl", "copy")])
def test_setting_that_either_could_have_made_is_held_back_and_reviewed(box, key, value):
    run = box.start("shell", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    box.host(f"git config {key} '{value}'; git config user.name Me")
    assert eventually(lambda: config(box, key) == "")
    result = run.finish()
    assert result.status == 0 and "d --redo" in result.err and config(box, key) == ""
    box.output("--redo")
    assert (config(box, key), config(box, "user.name")) == (value, "Me")


def test_no_setting_of_a_script_is_lost_while_others_are_held_back(box):
    run = box.start("shell", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    box.host("""for n in $(seq 12); do
        until git config --add include.path a$n; do :; done
        until git config --add a.b $n; do :; done; sleep 0.03; done""")
    assert run.finish().status == 0
    box.output("--redo")
    for key in ("a.b", "include.path"):
        assert len(box.host(f"git config --get-all {key}").splitlines()) == 12


def test_husky_that_the_user_installs_during_a_run_takes_one_yes(box):
    terminal = box.terminal("shell", "sh", "-c", "echo up; read go")
    terminal.expect_exact("up")
    box.host(f"""{HOOK}; git config core.hooksPath .husky/_; git config core.sshCommand mine
                 mkdir -p .husky/_; hook .husky/_/pre-commit""")
    terminal.expect_exact("held back")
    terminal.sendline("go")
    terminal.expect_exact("sshcommand = mine")
    terminal.expect_exact("[y/N]")
    terminal.sendline("y")
    assert terminal.finish() == 0 and config(box, "core.sshCommand") == "mine"
    assert is_obeyed(box, "git commit --allow-empty -m x")


def test_run_that_sets_a_program_again_and_again_is_ended(box):
    run = box.start("shell", "sh", "-ec", f"""echo up; read go
        while :; do cp .git/config new; git config -f new {MONITOR}; mv new .git/config; sleep 0.05
        done""")
    run.expect_line("up")
    box.host("git config user.name Me")
    assert run.finish(b"\n").status == 125 and not is_obeyed(box, "git status")


def test_pull_that_changes_a_script_to_which_a_hook_links_ends_no_run(box):
    box.host("""echo one >script; git add script; git commit -qm one
                ln -s ../../script .git/hooks/pre-push""")
    run = box.start("shell", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    box.host("sed -i s/one/two/ script")
    assert run.finish().status == 0 and (box.project / "script").read_text() == "one\n"
    box.output("--redo")
    assert (box.project / "script").read_text() == "two\n"
