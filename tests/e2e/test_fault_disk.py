"""Full, read-only and vanishing directories."""

import contextlib
import itertools
import os
import shutil
import subprocess

import pytest

from harness.box import write
from harness.engine import BUSYBOX
from harness.faults import assert_explained, assert_next_run_cleans_up
from harness.scripts import IDLE
from harness.waiting import eventually

NO_SPACE = "No space left on device"
PAGE = os.sysconf("SC_PAGE_SIZE")


@pytest.fixture(autouse=True)
def tool(box):
    box.tool({"config": f"IMAGE={BUSYBOX}\n", "post-exec": "true\n"})


class Disk:
    """A file system in memory, whose room can be set."""

    def __init__(self, path):
        self.path = path

    def remount(self, options):
        subprocess.run(["mount", "-o", f"remount,{options}", self.path], check=True)

    def leave(self, unit, count):
        usage = os.statvfs(self.path)
        if unit == "files":
            self.remount(f"nr_inodes={usage.f_files - usage.f_ffree + count}")
        else:
            self.remount(f"nr_blocks={usage.f_blocks - usage.f_bfree + count}")


@pytest.fixture
def disk_at(box, needs_root):
    def mount(path):
        path.mkdir(parents=True, exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "dbox-test", path], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", path], check=True)
        # A size of zero would mean no limit.
        (path / "ballast").write_text("x")
        return Disk(path)

    with contextlib.ExitStack() as stack:
        yield mount


def refusals_until_it_fits(box, disk, unit, *args):
    """Gives dbox one more unit of room each time, so that each write is the last once."""
    for room in itertools.count():
        assert eventually(lambda: not list(box.state.glob("runs/*")))
        disk.leave(unit, room)
        result = box.run(*args)
        if result.status == 0:
            assert room > 0
            return
        assert_explained(result, NO_SPACE, disk.path)
        yield result


@pytest.mark.parametrize("unit", ["files", "blocks"])
def test_state_directory_is_full(box, disk_at, unit):
    disk = disk_at(box.state)
    box.output("t", "true")
    for _ in refusals_until_it_fits(box, disk, unit, "t", "touch", "ran"):
        assert not (box.project / "ran").exists()


@pytest.mark.parametrize("unit", ["files", "blocks"])
def test_disk_fills_while_a_profile_is_copied(box, disk_at, unit):
    box.output("--build", "t")
    profiles, key = box.tree / "t/profiles", "k" * 3 * PAGE
    disk = disk_at(profiles)
    box.write({"t/profiles/template/data/key": key, "t/profiles/old/data/key": "mine"})
    before = sorted(profiles.rglob("*"))
    for _ in refusals_until_it_fits(box, disk, unit, "--yes", "t-new", "true"):
        assert sorted(profiles.rglob("*")) == before
    assert (profiles / "new/data/key").read_text() == key
    assert (profiles / "old/data/key").read_text() == "mine"


def test_output_goes_to_a_full_disk(box):
    with open("/dev/full", "w") as full:
        for args in ["t", "yes"], ["--show", "t"], ["--tools"]:
            assert_explained(box.run(*args, stdout=full), "the output", NO_SPACE)


def test_kept_output_that_cannot_be_written_is_an_error_and_stays(box):
    name = box.output("-b", "t", "echo", "kept").strip()
    with open("/dev/full", "w") as full:
        assert_explained(box.run("-a", name, stdout=full), "the output", NO_SPACE)
    assert box.output("-a", name) == "kept\n"


def test_gap_in_a_kept_runs_output_is_marked_and_reported(box, disk_at):
    disk = disk_at(box.state)
    wait = "until [ -e %s ]; do sleep 0.1; done"
    name = box.output("-b", "t", "sh", "-c", f"""echo first; {wait % "full"}
        head -c 30000000 /dev/zero; touch written; {wait % "room"}; echo last; exit 3""").strip()
    disk.leave("blocks", 0)
    (box.project / "full").touch()
    assert eventually((box.project / "written").exists)
    disk.remount("size=64m")
    (box.project / "room").touch()
    result = box.run("-a", name)
    assert (result.status, result.out.replace("\0", "")) == (3, "first\nlast\n")
    assert "missing here" in result.err and "could not be kept" in result.err


def test_run_that_fills_the_disk_is_undone_and_the_next_one_recorded(box, disk_at):
    """The project and dbox's state share the disk, as they do on most machines."""
    disk = disk_at(box.root / "disk")
    disk.remount("size=32m")
    box.env["XDG_STATE_HOME"] = str(disk.path / "state")
    project = write(disk.path / "project/file", "mine").parent
    recorded = ("--set", "snapshot = true", "t", "sh", "-c")
    box.run(*recorded, "rm file; cat /dev/urandom >huge", cwd=project)
    assert shutil.disk_usage(disk.path).free < 8 << 20
    box.run("--undo", cwd=project)
    assert [(path.name, path.read_text()) for path in project.iterdir()] == [("file", "mine")]
    box.output(*recorded, "rm file", cwd=project)
    box.output("--undo", cwd=project)
    assert (project / "file").read_text() == "mine"


def test_state_directory_is_read_only(box, disk_at):
    disk = disk_at(box.state)
    disk.remount("ro")
    assert_explained(box.run("t", "true"), box.state, "Read-only")
    assert BUSYBOX in box.output("--show", "t")


def test_state_directory_turns_read_only_in_a_run(box, disk_at):
    disk = disk_at(box.state)
    running = box.start("t", "sh", "-c", "echo ready; read -r status; exit $status")
    running.expect_line("ready")
    # Only the mount: a whole file system refuses while the run's unlinked FIFOs are open.
    disk.remount("bind,ro")
    assert running.finish(b"7\n").status == 7
    assert eventually(lambda: not box.containers())
    assert eventually(lambda: box.run("--prune").status != 0), "once the reaper has given up"
    assert_explained(box.run("--prune"), box.state, "Read-only")
    disk.remount("bind,rw")
    assert_next_run_cleans_up(box)


def test_state_directory_is_another_users(box, needs_root):
    box.become(1500, 1500)
    box.state.mkdir(parents=True, mode=0o700)
    assert_explained(box.run("t", "true"), box.state, "Permission denied")


def test_state_directory_is_a_file(box):
    box.state.parent.mkdir(parents=True)
    box.state.touch()
    assert_explained(box.run("t", "true"), box.state, "Not a directory")


def test_state_directory_is_deleted_in_a_run(box):
    ending = box.start("t", "sh", "-c", "echo ready; read -r status; echo last; exit $status")
    endless = box.start("t", "sh", "-c", IDLE)
    for running in ending, endless:
        running.expect_line("ready")
    shutil.rmtree(box.state)
    result = ending.finish(b"7\n")
    assert (result.status, result.out) == (7, "last\n") and str(box.state) in result.err
    endless.terminate()
    result = endless.finish()
    assert result.status == 143 and str(box.state) in result.err
    assert_next_run_cleans_up(box)


def test_current_directory_is_gone(box):
    prologue = "mkdir gone; cd gone; rmdir ../gone; "
    assert "current directory is gone" in box.host(prologue + "d t true 2>&1 || test $? = 125")
    assert "shell" in box.host(prologue + "d -l; d --prune; d --tools")


def test_current_directory_goes_before_the_start(box):
    box.write({"t/tool.lua": 'host_pre.clean = function(run) run.exec { "rmdir", ctx.cwd } end'})
    assert_explained(box.run("t", "true"), "current directory is gone")
    assert not box.project.exists()


def test_current_directory_goes_in_a_run(box):
    running = box.start("t", "sh", "-c", "echo ready; read -r status; exit $status")
    running.expect_line("ready")
    box.project.rmdir()
    assert running.finish(b"7\n").status == 7
    assert not box.project.exists()


@pytest.mark.parametrize("going", ["rmdir", "rename"])
def test_signal_still_arrives_after_the_starting_folder_has_gone(box, going):
    folder = box.project / "branch-only"
    folder.mkdir()
    box.write({"t/mappings": f"d:{box.project}:{box.project}\n", "t/post-exec": "echo post",
               "t/tool.lua": f'workdir = "{folder}"'})
    running = box.start("t", "sh", "-c", "trap 'echo trap; exit 7' TERM; " + IDLE)
    running.expect_line("ready")
    folder.rmdir() if going == "rmdir" else folder.rename(box.project / "other")
    running.terminate()
    result = running.finish()
    assert (result.status, result.out) == (7, "trap\npost\n")
