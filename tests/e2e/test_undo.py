"""That a real run is recorded, however it ends, and what it sees of its snapshots."""

import os
import shutil

import pytest

from harness.box import write
from harness.guards import make_repository
from harness.waiting import eventually
from harness.work import history, listing, make_old, state, stored_bytes, used_project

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


def test_what_a_run_does_to_git_is_undone_and_redone(box, project):
    before = state(box)
    box.script("git commit -qam all; git switch -qc new; git branch -qD topic; git tag -d v1;"
               "git stash drop")
    after = state(box)
    assert after != before and "undid" in box.run("--undo").err and state(box) == before
    box.output("--redo")
    assert state(box) == after


def test_one_line_on_a_terminal_alone_counts_the_files(box, project):
    assert box.run("shell", "touch", "a").err == ""
    terminal = box.terminal("shell", "touch", "b", "c")
    assert terminal.finish() == 0
    [line] = terminal.transcript.strip().splitlines()
    assert all(text in line for text in ("2 files", "d --diff", "d --undo"))
    quiet = box.terminal("shell", "git", "status", "-s", "nothing")
    assert (quiet.finish(), quiet.transcript) == (0, "")


def test_run_whose_d_was_killed_can_be_undone(box, project):
    run = box.start("shell", "sh", "-c", "rm file; echo up; sleep 100")
    run.expect_line("up")
    run.kill()
    assert eventually(lambda: listing(box, "undo"))
    box.output("--undo")
    assert (project / "file").exists()


def test_disk_grows_by_what_changed_and_old_runs_expire(box):
    make_repository(box)
    write(box.project / "large", os.urandom(3 << 20))
    box.sh("echo 1 >n")
    first = stored_bytes(box)
    box.sh("echo 2 >n")
    assert first > 3 << 20 and stored_bytes(box) - first < 5000
    make_old(box, 31)
    box.output("--prune")
    assert history(box) == [] and stored_bytes(box) < 5000


def test_snapshots_are_out_of_reach_and_of_a_checked_format(box, project):
    box.sh("touch a")
    seen = box.output("-m", "d:~:/host", "shell", "find", "/host/.local/state/dbox", "-type", "f")
    assert {line.split("/")[5] for line in seen.splitlines()} <= {"engines", "said"}
    [file] = box.state.glob("projects/*/history.json")
    file.write_text('{"format": 3}')
    for words in ["--undo"], ["--ps"], ["shell", "true"]:
        assert "later dbox" in box.refusal(*words)
    box.output("--prune")
    assert file.read_text() == '{"format": 3}' and stored_bytes(box) > 0


def test_project_that_is_renamed_during_a_run_is_recorded_when_that_ends(box, project):
    run = box.start("shell", "sh", "-c", "rm file; echo up; read go")
    run.expect_line("up")
    moved = project.rename(box.home / "moved")
    run.finish(b"\n")
    write(moved / "later", "")
    box.output("--undo", cwd=moved)
    assert (moved / "file").exists() and (moved / "later").exists()


def test_run_does_not_start_if_its_snapshot_cannot_be_written(box, project):
    box.sh("true")
    [blobs] = box.state.glob("stores/*/blobs")
    shutil.rmtree(blobs)
    write(blobs, "in the way")
    assert "snapshot=false" in box.refusal("shell", "touch", "ran")
    assert not (box.project / "ran").exists()


def test_file_that_cannot_be_read_is_not_replaced_even_by_force(box, project, needs_root):
    box.become(1500, 1500)
    box.sh("echo run >>file")
    os.chown(write(project / "file", "root's", 0o600), 0, 0)
    assert "cannot read" in box.refusal("--undo", "--force")
    assert (project / "file").read_text() == "root's"
