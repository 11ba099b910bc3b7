"""`review` in containers: however a run ends, and for services. tests/fast has the rules."""

import fcntl
import os
import signal
import time
from pathlib import Path

import pytest

from harness.box import write
from harness.guards import UNREVIEWED, make_repository
from harness.services import WAIT, Service
from harness.waiting import eventually

PLANT = "echo planted >.mcp.json"
QUESTION = "keep these changes? [y/N]"


@pytest.fixture
def planted(box):
    make_repository(box)
    return box.project / ".mcp.json"


def test_file_that_the_host_would_run_stays_only_with_a_yes(box, planted):
    assert box.run(*UNREVIEWED, "shell", "sh", "-c", PLANT).err == "" and planted.exists()
    planted.unlink()
    box.tool()
    result = box.run("t", "sh", "-c", f"{PLANT}; exit 3")
    assert result.status == 3 and "d --redo" in result.err and not planted.exists()
    for answer in "n", "y":
        terminal = box.terminal("shell", "sh", "-c", PLANT)
        terminal.expect_exact("+planted")
        terminal.expect_exact(QUESTION)
        terminal.sendline(answer)
        assert terminal.finish() == 0 and planted.exists() == (answer == "y")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP, signal.SIGTERM])
def test_it_is_taken_back_when_d_is_killed(box, planted, number):
    terminal = box.terminal("shell", "sh", "-c", f"{PLANT}; echo up; sleep 1000")
    terminal.expect_exact("up")
    terminal.kill(number)
    assert eventually(lambda: not box.has_leftovers()) and not planted.exists()
    box.output("--redo")
    assert planted.exists()


def test_signal_does_not_skip_a_review_that_waits_for_another(box, planted):
    run = box.start("shell", "sh", "-c", f"{PLANT}; echo up; cat")
    run.expect_line("up")
    lock = os.open(box.state / "approvals/reviews", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    run.terminate()
    waiting = f"-> FLOCK ADVISORY WRITE {run.pid} "
    assert eventually(lambda: waiting in " ".join(Path("/proc/locks").read_text().split()))
    run.terminate()
    time.sleep(0.2)
    os.close(lock)
    assert "cannot review" not in run.finish().err and not planted.exists()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_question_that_is_cut_short_counts_as_no(box, planted, number):
    terminal = box.terminal("shell", "sh", "-c", PLANT)
    terminal.expect_exact(QUESTION)
    terminal.kill(number)
    assert eventually(lambda: not box.has_leftovers()) and not planted.exists()


def test_kept_run_asks_only_whoever_is_attached(box, planted):
    terminal = box.terminal("-b", "shell", "sh", "-c",
                            f"{PLANT}; until [ -e go ]; do sleep 0.1; done")
    assert terminal.finish() == 0 and eventually(planted.exists)
    write(box.project / "go", "")
    assert eventually(lambda: not box.has_leftovers()) and not planted.exists()
    terminal = box.terminal("--set", "keep = true", "shell", "sh", "-c",
                            f"echo up; read go; {PLANT}")
    terminal.expect_exact("up")
    terminal.sendline("go")
    terminal.expect_exact(QUESTION)
    terminal.sendline("y")
    assert terminal.finish() == 0 and planted.exists()


def test_service_is_reviewed_when_it_stops_and_a_command_in_it_when_that_ends(box, planted):
    service = Service(box)
    service.write({"service.sh": f"{PLANT}; {WAIT}"})
    service.do("-u")
    result = box.run(service.name, "sh", "-c", "echo planted >.envrc")
    assert ".envrc" in result.err and not (box.project / ".envrc").exists() and planted.exists()
    assert ".mcp.json" in service.do("-d") and not planted.exists()


def test_users_edit_below_a_protected_folder_is_not_reviewed(box, planted):
    tasks = write(box.project / ".vscode/tasks.json", "old")
    run = box.start("--set", 'protect = ".vscode"', "shell", "sh", "-c", "echo up; cat")
    run.expect_line("up")
    box.host("sed -i s/old/new/ .vscode/tasks.json")
    assert run.finish().err == "" and tasks.read_text() == "new"


def test_protected_file_is_reviewed_once_the_host_has_replaced_it(box, planted):
    guarded = ("--set", "protect.Makefile = true", "shell", "sh", "-c")
    makefile = write(box.project / "Makefile", "old\n")
    run = box.start(*guarded, "echo up; cat")
    run.expect_line("up")
    write(makefile, "in place\n")
    assert run.finish().err == ""
    run = box.start(*guarded, "echo up; read go; echo planted >>Makefile")
    run.expect_line("up")
    box.host("sed -i s/in/other/ Makefile")
    assert "Makefile" in run.finish(b"\n").err and makefile.read_text() == "in place\n"
