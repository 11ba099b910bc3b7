"""--diff, --undo and --redo, of runs that were recorded on the host."""

import pytest

from harness.box import write
from harness.guards import make_repository
from harness.work import listing, state, used_project


@pytest.fixture
def project(box):
    return used_project(box)


@pytest.mark.parametrize("script", [
    "git commit -qam all; git switch -qc new; git branch -qD topic; git tag -d v1; git stash drop",
    "git reset -q --hard HEAD~; git stash clear; git reflog expire --expire=now --all;"
    " git gc -q --prune=now",
    "git add -A", "chmod 700 src; chmod -x run; chmod 644 .env; ln -sf file link; rmdir empty",
    "rm file; mkdir -p file/in; touch file/in/x; rm -r src; ln -s /etc src",
    "echo src >>.gitignore; rm src/list; touch $'new\\nline' $'\\xff'; git init -q inner",
])
def test_each_kind_of_change_is_undone_and_redone(box, project, script):
    before = state(box)
    box.script(script)
    after = state(box)
    assert after != before and "undid" in box.run("--undo").err and state(box) == before
    box.output("--redo")
    assert state(box) == after


def test_what_a_run_made_unreadable_is_undone_without_root(box, project):
    box.leave_root()
    before = state(box)
    box.script("echo new >src/deep/new; echo more >>file; chmod 0 src/deep/* file src/deep src")
    box.output("--undo")
    assert state(box) == before


def test_runs_are_undone_one_further_each_time_past_those_that_changed_nothing(box, project):
    for script in "echo 1 >n", "echo 2 >n", "git status; git log", "true":
        box.script(script)
    assert [run["files_changed"] for run in listing(box, "undo")] == [1, 1]
    assert "-1\n+2\n" in box.output("--diff")
    seen = []
    for verb in "--undo", "--undo", "--redo", "--redo":
        box.output(verb)
        seen.append((project / "n").exists() and (project / "n").read_text())
    assert seen == ["1\n", False, "1\n", "2\n"] and "no run to redo" in box.refusal("--redo")


def test_later_work_of_the_users_is_left_alone_or_named(box, project):
    box.script("echo run >>file; echo run >>run; git add file; mkdir made; touch made/x;"
               "git tag runs")
    box.host("echo mine >>binary; git add binary; echo mine >>run; touch made/mine; git tag mine")
    before = state(box)
    for flags in (), ("--yes",):
        message = box.refusal("--undo", *flags)
        assert "  run\n" in message and "file" not in message and state(box) == before
    box.output("--undo", "--force")
    assert box.host("cat file run; ls made; git tag; git diff --cached --name-only") == \
        "content\n#!/bin/sh\nmine\nmine\nv1\nbinary\ngone\n"


def test_nothing_is_written_through_a_symlink_that_has_taken_a_folders_place(box, project):
    box.script("rm src/deep/file")
    (box.home / "outside").mkdir()
    box.host("rmdir src/deep; ln -s ~/outside src/deep")
    assert "src/deep" in box.refusal("--undo")
    box.output("--undo", "--force")
    assert (project / "src/deep/file").exists() and list((box.home / "outside").iterdir()) == []


def test_overlapping_runs_are_undone_together_and_none_while_one_writes(box, project):
    first = box.start_script("touch one; echo up; read go; touch three")
    first.expect_line("up")
    box.script("touch two")
    [run] = listing(box)
    assert run["name"] in box.refusal("--undo")
    assert box.output("--diff", "--name-only") == "one\ntwo\n"
    first.finish(b"\n")
    assert "together" in box.run("--undo").err
    assert not any((project / name).exists() for name in ("one", "two", "three"))


def test_diff_looks_like_gits_and_shows_escapes_as_text(box, project):
    box.host("git commit -qam clean")
    box.script("sed -i s/7/seven/ src/list; rm gone; chmod -x run; printf '\\2' >>binary")
    assert box.output("--diff") == box.host("git diff")
    assert box.output("--diff", "--", "--stat") == box.host("git diff --stat")
    assert box.output("--diff", "--", "--name-only", "list", cwd=project / "src") == "src/list\n"
    box.script(r"printf '\033]0;x\007\302\233\n' >file")
    assert "+^[]0;x^G<U+009B>\n" in box.output("--diff")


def test_linked_worktree_is_undone_without_its_neighbours(box, project):
    linked = box.home / "linked"
    box.host(f"git worktree add -q {linked} topic")
    start = box.host("git rev-parse topic")
    run = box.start_script("git rm -q file; git commit -qm x; echo up; read go", cwd=linked)
    run.expect_line("up")
    box.host("git commit -qm neighbour")
    run.finish(b"\n")
    box.output("--undo", cwd=linked)
    assert box.host("git rev-parse HEAD; git status -s", cwd=linked) == start
    assert box.host("git log -1 --format=%s; git diff --cached") == "neighbour\n"


def test_plain_folder_follows_a_rename_and_is_not_mixed_with_its_successor(box):
    write(box.project / "file", "mine")
    box.script("rm file")
    moved = box.project.rename(box.home / "moved")
    box.project.mkdir()
    assert "no run to undo" in box.refusal("--undo")
    box.output("--undo", cwd=moved)
    assert (moved / "file").read_text() == "mine"


def test_projects_file_can_only_turn_snapshots_on(box):
    for value, status in ("true", 0), ("false", 125), ("nil", 125):
        write(box.project / ".dbox.lua", f"snapshot = {value}")
        box.output("--allow")
        assert box.run("--show", "shell").status == status


def test_undo_that_could_not_begin_still_spares_later_commits(box, project):
    box.script("git branch new; git add -A")
    lock = write(project / ".git/index.lock", "")
    assert "index.lock" in box.refusal("--undo")
    lock.unlink()
    box.host("git branch -f new HEAD~")
    assert "refs/heads/new" in box.refusal("--undo")


def test_skipped_folder_that_a_run_renamed_is_named_and_not_lost(box, project):
    box.script("mv node_modules kept")
    assert "rebuild what no snapshot holds: node_modules" in box.run("--undo").err
    box.output("--redo")
    assert (project / "kept/module").exists()


def test_older_stash_and_what_an_inner_repository_tracks_come_back(box, project):
    inner = make_repository(box, project / "inner")
    box.host("mkdir node_modules; echo mine >node_modules/a; git add .", cwd=inner)
    box.host("git stash -q")
    before = state(box)
    box.script("git stash drop -q 'stash@{1}'")
    box.script("rm -r inner/node_modules")
    box.host("d --undo; d --undo")
    assert state(box) == before
