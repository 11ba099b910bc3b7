"""--apply and --drop with the less usual repositories and projects, and --apply --branch."""

import os
import shutil

import pytest

from harness.box import write
from harness.work import (COMMIT, KINDS, LOG, files_of, history, in_workspace, listing,
                          project_of_kind, state, used_project)


@pytest.fixture
def project(box):
    return used_project(box)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_repository_takes_an_apply_and_its_undo(plain_box, kind):
    box = plain_box
    project_of_kind(box, kind)
    before = state(box)
    assert in_workspace(box, """git status -s; echo more >>a/list; echo new >new; git add -A
        git commit -qm new; echo more >more""") == ""
    assert box.output("--diff", "w", "--name-only") == "a/list\nmore\nnew\n"
    box.output("--apply", "w")
    assert box.host("git log -1 --format=%s; git status -s; git fsck --no-dangling 2>&1") == \
        "new\n?? more\n"
    box.output("--undo")
    assert state(box) == before
    box.host("d --redo; d --drop w; rm new; git checkout -q .; test $(cat new) = new")


@pytest.mark.parametrize("kind, change", [
    ("plain", "set a"), ("sparse", "add b"), ("sparse", "disable"), ("sparse", "set b")])
def test_change_of_cone_neither_deletes_nor_adds(box, kind, change):
    project_of_kind(box, kind)
    before = state(box)
    in_workspace(box, f"git sparse-checkout {change}")
    assert box.output("--diff", "w") == ""
    box.host("d --apply w; d --drop w")
    assert state(box) == before


@pytest.mark.parametrize("kind, script", [
    ("sparse", "git sparse-checkout add b; echo new >>b/file; git commit -qam new"),
    ("plain", "echo new >>b/file; git commit -qam new; git sparse-checkout set a")])
def test_commit_outside_one_sides_cone_arrives(box, kind, script):
    project_of_kind(box, kind)
    in_workspace(box, script)
    assert box.output("--diff", "w", "--name-status") == "M\tb/file\n"
    box.output("--apply", "w")
    assert box.host("git status -s; git show HEAD:b/file") == "b\nmore\nnew\n"


@pytest.mark.parametrize("name", ["other", "vendor/hooks", "a/logs/modules"])
def test_commit_in_a_submodule_arrives_and_is_undone(box, name):
    project_of_kind(box, "submodules")
    box.host(f"git submodule -q add ~/origin {name}; git commit -qm second")
    look = f"git submodule -q update; git status -s; git -C {name} rev-parse HEAD"
    before = box.host(look)
    inner = in_workspace(box, f"""(cd {name}; echo new >new; git add new; git commit -qm inner
        git rev-parse HEAD); git commit -qam pointer""")
    box.output("--apply", "w")
    assert box.host(look) == inner
    box.output("--undo")
    assert box.host(look) == before
    box.host("d --redo; d --drop w")


def test_workspace_has_only_those_ignored_files_of_a_submodule_that_are_asked_for(box):
    project_of_kind(box, "submodules")
    box.host("""echo '*.env' >.git/modules/lib/info/exclude; touch lib/a.env lib/b.env lib/new
        echo lib/b.env >.worktreeinclude""")
    assert in_workspace(box, "ls lib/*.env lib/new") == "lib/b.env\nlib/new\n"


def test_large_included_file_that_a_workspace_changes_is_applied(box, project):
    write(project / "data.big", b"weights!" * (9 << 20))
    write(project / ".worktreeinclude", "data.big\n")
    in_workspace(box, "echo more >>data.big")
    box.output("--apply", "w")
    assert box.host("tail -c 6 data.big") == "!more\n"


def test_look_at_the_branch_does_not_count_as_an_apply(box, project):
    in_workspace(box, "echo new >new; git add new; git commit -qm new new")
    box.host("""git stash -qu; d --apply w --branch look; git switch -q look
        d -w w --undo; d -w w --redo; git switch -q main; git branch -qD look""")
    assert "not applied" in box.refusal("--drop", "w")
    assert box.output("--diff", "w", "--name-only") == "new\n"


def test_drop_refuses_what_is_only_staged_or_in_a_tag(box, project):
    in_workspace(box, "echo precious >p; git add p; rm p; git tag -m notes v2")
    message = box.refusal("--drop", "w")
    assert "p, as staged" in message and "refs/tags/v2" in message and "gone" not in message


@pytest.mark.parametrize("script, name", [
    ("echo plan >plan.big", "plan.big, which git ignores"),
    ("mkdir data.big; echo 1 >data.big/results", "data.big/, which git ignores"),
    ("git switch -qd; git commit -qm lost; git switch -q main", "on no branch"),
    ("git stash -q; git stash apply -q --index", "refs/stash"),
    ("git init -q in; git -C in commit -q --allow-empty -m in", "refs/heads/master in in/.git")])
def test_drop_refuses_what_no_apply_brings(box, project, script, name):
    in_workspace(box, script)
    box.output("--apply", "w")
    message = box.refusal("--drop", "w")
    assert name in message and (str(files_of(box)) in message or "--branch" in message)


def test_drop_lets_go_of_what_a_build_remakes(box, project):
    in_workspace(box, "mkdir -p node_modules; touch node_modules/a; cp ~/project/.env .")
    box.output("--drop", "w")
    assert listing(box, "workspaces") == []


def test_drop_sees_other_branches_in_a_reftable(box):
    project_of_kind(box, "reftable")
    in_workspace(box, "git switch -qc side; git commit -q --allow-empty -m s; git switch -q main")
    assert "refs/heads/side" in box.refusal("--drop", "w")


def test_advice_never_overwrites_an_ignored_file(box, project):
    in_workspace(box, "echo theirs >.env; git add -f .env; git commit -qm env .env")
    message = box.refusal("--apply", "w")
    assert "move it aside" in message and "git merge" not in message
    box.host("mv .env mine; d --apply w")
    assert box.host("cat mine .env") == "KEY=1\ntheirs\n"


def test_name_that_is_used_again_keeps_the_earlier_commits_reachable(box, project):
    tips = []
    for word in "one", "two":
        tips += in_workspace(box, f"git commit -q --amend -m {word}; git rev-parse HEAD").split()
        box.host("d --apply w; d --drop w")
    assert set(tips) == set(box.host("git for-each-ref --format='%(objectname)' refs/dbox").split())


def test_branch_has_all_the_work_and_nothing_else_changes(box, project):
    in_workspace(box, f"{COMMIT}; echo new >new; rm run")
    tree, git = state(box)
    box.output("--apply", "w", "--branch", "login")
    assert state(box)[0] == tree
    assert [line for line in state(box)[1].splitlines() if "login" not in line] == git.splitlines()
    assert box.host("git log --format=%s login; git diff --name-status main login") == \
        "Uncommitted work in w\nthree\nsecond\nfirst\nA\tnew\nD\trun\nM\tsrc/list\n"
    for branch, cause in ("login", "already"), ("a..b", "not a name"), ("-x", "not a name"):
        assert cause in box.refusal("--apply", "w", f"--branch={branch}")
    box.output("--undo")
    assert "not applied" in box.refusal("--drop", "w")
    box.host("d --redo; d --drop w")


def test_branch_passes_files_through_the_projects_filters_and_leaves_ignored_ones_out(box, project):
    box.host("""git config filter.secret.clean 'tr a-z A-Z'; echo .env >.worktreeinclude
        echo '*.key filter=secret' >.gitattributes
        git add .gitattributes; git commit -qm filter""")
    in_workspace(box, "echo plain >a.key; echo MORE=1 >>.env")
    assert "ignored files" in box.run("--apply", "w", "--branch", "b").err
    assert box.host("git diff --name-only main b; git show b:a.key") == "a.key\nPLAIN\n"
    assert "not applied" in box.refusal("--drop", "w")


def test_diff_names_the_commits_and_what_only_they_change(box, project):
    in_workspace(box, "echo hidden >run; git commit -qm hide run; git show HEAD~:run >run")
    assert box.output("--diff", "w").split(" ", 2)[2] == \
        "hide\ncommitted, with no change to the file: run\n"


def test_git_status_needs_no_filter_in_a_new_workspace(box, project):
    box.host("""git config filter.crypt.clean 'tr a-z A-Z'; git config filter.crypt.required true
        echo 'file filter=crypt' >.gitattributes; touch -d '1 hour ago' file src/deep/file
        git add -A; git commit -qm crypt; git config filter.crypt.clean no-such-program""")
    assert in_workspace(box, "git status -s") == box.host("git status -s") == ""


def test_workspace_borrows_no_object_that_the_project_has_pruned(box, project):
    secret = box.host("echo secret | git hash-object -w --stdin").strip()
    box.script("touch new")
    box.host("git gc -q --prune=now")
    in_workspace(box, f"git fsck --no-dangling; if git cat-file -e {secret}; then exit 1; fi")


def test_work_outlives_a_project_that_is_replaced_by_a_copy(box, project):
    in_workspace(box, COMMIT)
    box.host("cd; cp -a project copy; rm -rf project; mv copy project")
    box.script("touch later")
    in_workspace(box, "echo new >new")
    box.host("d --apply w; d --drop w")
    assert box.host("git log -1 --format=%s; cat new") == "three\nnew\n"


def test_work_of_a_deleted_project_can_be_read_applied_in_a_clone_or_dropped(box, project):
    for name in "w", "x":
        in_workspace(box, f"{COMMIT}; echo {name} >new", name)
    box.script("touch undoable")
    box.host("git clone -q . ~/clone")
    shutil.rmtree(project)
    project.mkdir()
    box.tidy()
    assert box.output("--diff", "x", "--name-only") == "new\nsrc/list\n"
    assert "not applied" in box.refusal("--drop", "x") and "clone" in box.refusal("--apply", "x")
    assert box.host(f"d --apply w; {LOG}", cwd=box.home / "clone") == "three second first\n?? new\n"
    box.host("d --drop x --force; d --drop w", cwd=box.home / "clone")
    assert listing(box, "workspaces") == [] and len(history(box, cwd=box.home / "clone")) == 1


def test_large_project_is_copied_whole_by_several_processes(box):
    for number in range(1500):
        os.utime(write(box.project / f"{number % 7}/{number}.c", f"{number}\n"), (1, number))
        write(box.project / f"{number % 7}/{number}.o", "")
    write(box.project / ".gitignore", "*.o\n")
    look = "find . -name '*.c' -printf '%p %T@ %m\\n' -exec cat {} + | sort"
    box.script("true")
    assert in_workspace(box, f"find . -name '*.o'; {look}") == box.host(look)


def test_submodule_that_only_the_workspace_has_checked_out_can_still_be_checked_out(box):
    project_of_kind(box, "submodules")
    box.host("git submodule -q deinit lib; rm -rf .git/modules")
    in_workspace(box, "git submodule -q update --init; touch new")
    assert "update --init" in box.run("--apply", "w").err
    assert "lib/file, in a submodule" in box.refusal("--drop", "w")
    assert box.host("git submodule -q update --init; git status -s") == "?? new\n"
    box.output("--drop", "w")


@pytest.mark.parametrize("mine", ["true", "git commit -q --allow-empty -m mine"])
def test_commits_that_both_sides_have_pulled_are_no_conflict(box, mine):
    project_of_kind(box, "plain")
    in_workspace(box, "true")
    box.host(f"""(cd ~/origin; for n in 1 2; do echo $n >file; git commit -qam $n; done)
        git pull -q; {mine}""")
    in_workspace(box, "git pull -q; touch new; git add new; git commit -qm new")
    box.output("--apply", "w")
    assert box.host(LOG).replace("mine ", "") == "new 2 1 second first\n"


@pytest.mark.parametrize("words", [["@1"], ["@1", "--", "one"]])
def test_earlier_apply_that_was_undone_counts_as_unapplied(box, project, words):
    for name in "one", "two":
        in_workspace(box, f"touch {name}")
        box.output("--apply", "w")
    box.output("--undo", *words)
    assert box.output("--diff", "w", "--name-only") == "one\n"
    assert "not applied" in box.refusal("--drop", "w")
    box.host("d --redo; d --drop w")
