"""snapshot, --diff, --undo and --redo."""

import json
import os

import pytest

from harness.box import write
from harness.guards import make_repository
from harness.waiting import eventually
from harness.work import listing, state, used_project

WIPE = "find . -mindepth 1 -delete 2>/dev/null || true"


@pytest.fixture
def project(box):
    return used_project(box)


@pytest.mark.parametrize("flags", [(), ("--set", "protect = nil")], ids=["guarded", "unguarded"])
def test_undo_brings_back_a_project_that_was_removed_whole(box, project, flags):
    before = state(box)
    box.output(*flags, "shell", "sh", "-c", WIPE)
    assert not (project / ".git/objects").exists() and not (project / "file").exists()
    wiped = state(box, git=False)
    box.output("--undo")
    assert state(box) == before
    box.output("--redo")
    assert state(box, git=False) == wiped
    box.output("--undo")
    assert state(box) == before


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
    box.output("shell", "bash", "-ec", script)
    after = state(box)
    assert after != before and "undid" in box.run("--undo").err and state(box) == before
    box.output("--redo")
    assert state(box) == after


def test_what_a_run_made_unreadable_is_undone_without_root(box, project, needs_root):
    box.become(4321, 4321)
    before = state(box)
    box.sh("echo new >src/deep/new; echo more >>file; chmod 0 src/deep/* file src/deep src")
    box.output("--undo")
    assert state(box) == before


def test_one_line_on_a_terminal_alone_counts_the_files(box, project):
    assert box.run("shell", "touch", "a").err == ""
    terminal = box.terminal("shell", "touch", "b", "c")
    assert terminal.finish() == 0
    [line] = terminal.transcript.strip().splitlines()
    assert all(text in line for text in ("2 files", "d --diff", "d --undo"))
    quiet = box.terminal("shell", "git", "status", "-s", "nothing")
    assert (quiet.finish(), quiet.transcript) == (0, "")


def test_runs_are_undone_one_further_each_time_past_those_that_changed_nothing(box, project):
    for script in "echo 1 >n", "echo 2 >n", "git status; git log", "true":
        box.sh(script)
    assert [run["files_changed"] for run in listing(box, "undo")] == [1, 1]
    assert "-1\n+2\n" in box.output("--diff")
    seen = []
    for verb in "--undo", "--undo", "--redo", "--redo":
        box.output(verb)
        seen.append((project / "n").exists() and (project / "n").read_text())
    assert seen == ["1\n", False, "1\n", "2\n"] and "no run to redo" in box.refusal("--redo")


def test_later_work_of_the_users_is_left_alone_or_named(box, project):
    box.sh("echo run >>file; echo run >>run; git add file; mkdir made; touch made/x; git tag runs")
    box.host("echo mine >>binary; git add binary; echo mine >>run; touch made/mine; git tag mine")
    before = state(box)
    for flags in (), ("--yes",):
        message = box.refusal("--undo", *flags)
        assert "  run\n" in message and "file" not in message and state(box) == before
    box.output("--undo", "--force")
    assert box.host("cat file run; ls made; git tag; git diff --cached --name-only") == \
        "content\n#!/bin/sh\nmine\nmine\nv1\nbinary\ngone\n"


def test_nothing_is_written_through_a_symlink_that_has_taken_a_folders_place(box, project):
    box.sh("rm src/deep/file")
    (box.home / "outside").mkdir()
    box.host("rmdir src/deep; ln -s ~/outside src/deep")
    assert "src/deep" in box.refusal("--undo") and box.run("--undo", "--force").status == 125
    assert list((box.home / "outside").iterdir()) == []


def test_overlapping_runs_are_undone_together_and_none_while_one_writes(box, project):
    first = box.start("shell", "sh", "-c", "touch one; echo up; read go; touch three")
    first.expect_line("up")
    box.sh("touch two")
    [run] = listing(box)
    assert run["name"] in box.refusal("--undo")
    assert box.output("--diff", "--name-only") == "one\ntwo\n"
    first.finish(b"\n")
    assert "together" in box.run("--undo").err
    assert not any((project / name).exists() for name in ("one", "two", "three"))


def test_run_whose_d_was_killed_can_be_undone(box, project):
    run = box.start("shell", "sh", "-c", "rm file; echo up; sleep 100")
    run.expect_line("up")
    run.kill()
    assert eventually(lambda: listing(box, "undo"))
    box.output("--undo")
    assert (project / "file").exists()


def test_diff_looks_like_gits_and_shows_escapes_as_text(box, project):
    box.host("git commit -qam clean")
    box.sh("sed -i s/7/seven/ src/list; rm gone; chmod -x run; printf '\\2' >>binary")
    assert box.output("--diff") == box.host("git diff")
    assert box.output("--diff", "--", "--stat") == box.host("git diff --stat")
    assert box.output("--diff", "--", "--name-only", "list", cwd=project / "src") == "src/list\n"
    box.sh(r"printf '\033]0;x\007\302\233\n' >file")
    assert "+^[]0;x^G<U+009B>\n" in box.output("--diff")


def test_linked_worktree_is_undone_without_its_neighbours(box, project):
    linked = box.home / "linked"
    box.host(f"git worktree add -q {linked} topic")
    start = box.host("git rev-parse topic")
    run = box.start("shell", "sh", "-ec", "git rm -q file; git commit -qm x; echo up; read go",
                    cwd=linked)
    run.expect_line("up")
    box.host("git commit -qm neighbour")
    run.finish(b"\n")
    box.output("--undo", cwd=linked)
    assert box.host("git rev-parse HEAD; git status -s", cwd=linked) == start
    assert box.host("git log -1 --format=%s; git diff --cached") == "neighbour\n"


def test_plain_folder_follows_a_rename_and_is_not_mixed_with_its_successor(box):
    box.write({"global.lua": "snapshot = true"})
    write(box.project / "file", "mine")
    box.sh("rm file")
    moved = box.project.rename(box.home / "moved")
    box.project.mkdir()
    assert "no run to undo" in box.refusal("--undo")
    box.output("--undo", cwd=moved)
    assert (moved / "file").read_text() == "mine"


def test_project_that_is_too_large_gets_a_warning_and_runs(box, project):
    os.truncate(write(project / "huge", ""), 5 << 30)
    result = box.run("shell", "touch", "ran")
    assert result.status == 0 and "4 GiB" in result.err and not list(box.state.glob("*/*/blobs/*"))


def test_disk_grows_by_what_changed_and_old_runs_expire(box):
    make_repository(box)
    box.write({"global.lua": "snapshot = true"})
    write(box.project / "large", os.urandom(3 << 20))

    def stored():
        return sum(path.stat().st_size for path in box.state.glob("projects/*/blobs/*/*"))

    box.sh("echo 1 >n")
    first = stored()
    box.sh("echo 2 >n")
    assert first > 3 << 20 and stored() - first < 5000
    [file] = box.state.glob("projects/*/history.json")
    history = json.loads(file.read_text())
    file.write_text(json.dumps({**history, "runs": history["runs"][:1] * 30}))
    box.output("--prune")
    box.output("--undo", "--force")
    assert len(json.loads(file.read_text())["runs"]) == 20
    file.write_text(json.dumps({**history, "runs": [{**history["runs"][0], "started": 1}]}))
    box.output("--prune")
    assert stored() == 0


def test_snapshots_are_out_of_reach_and_of_a_checked_format(box, project):
    box.sh("touch a")
    assert box.output("-m", "d:~:/host", "shell", "ls", "/host/.local/state/dbox/projects") == ""
    [file] = box.state.glob("projects/*/history.json")
    file.write_text('{"format": 2}')
    for words in ["--undo"], ["--ps"], ["shell", "true"]:
        assert "later dbox" in box.refusal(*words)
    box.output("--prune")
    assert file.read_text() == '{"format": 2}' and list(file.parent.glob("blobs/*/*"))


def test_projects_file_can_only_turn_snapshots_on(box):
    for value, status in ("true", 0), ("false", 125), ("nil", 125):
        write(box.project / ".dbox.lua", f"snapshot = {value}")
        box.output("--allow")
        assert box.run("--show", "shell").status == status


def test_undo_that_could_not_begin_still_spares_later_commits(box, project):
    box.sh("git branch new; git add -A")
    lock = write(project / ".git/index.lock", "")
    assert "index.lock" in box.refusal("--undo")
    lock.unlink()
    box.host("git branch -f new HEAD~")
    assert "refs/heads/new" in box.refusal("--undo")


def test_ignored_folder_that_a_run_renamed_is_not_removed(box, project):
    box.sh("mv node_modules kept")
    assert "move it back" in box.refusal("--undo") and (project / "kept/module").exists()


def test_older_stash_and_what_an_inner_repository_tracks_come_back(box, project):
    inner = make_repository(box, project / "inner")
    box.host("mkdir node_modules; echo mine >node_modules/a; git add .", cwd=inner)
    box.host("git stash -q")
    before = state(box)
    box.sh("git stash drop -q 'stash@{1}'")
    box.sh("rm -r inner/node_modules")
    box.host("d --undo; d --undo")
    assert state(box) == before


def test_project_that_is_renamed_during_a_run_is_recorded_when_that_ends(box, project):
    run = box.start("shell", "sh", "-c", "rm file; echo up; read go")
    run.expect_line("up")
    moved = project.rename(box.home / "moved")
    run.finish(b"\n")
    write(moved / "later", "")
    box.output("--undo", cwd=moved)
    assert (moved / "file").exists() and (moved / "later").exists()
