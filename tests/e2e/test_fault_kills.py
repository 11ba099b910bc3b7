"""`d` is killed at each step. strace does it, as the nth call of a kind begins."""

import itertools
import os
import signal
import uuid
from pathlib import Path

import pytest

from harness.engine import BUSYBOX
from harness.faults import assert_next_run_cleans_up
from harness.process import Process
from harness.scripts import IDLE
from harness.services import Service
from harness.waiting import eventually

TEMPLATE = {"env": "A=1\n", "data/key": "k" * 100_000, "data/deep/notes": "notes\n"}
# Processors differ in which of these calls they have.
MKDIR, RENAME = "/^mkdir", "/^rename"


@pytest.fixture(autouse=True)
def tool(plain_box):
    """The plain binary, because LeakSanitizer cannot run under strace."""
    plain_box.tool({"config": f"IMAGE={BUSYBOX}\n"})


def is_killed_at(box, call, nth, *args):
    strace = ["strace", "-o", os.devnull, "-e", f"inject={call}:signal=KILL:when={nth}"]
    result = box.launch(Process, [*strace, box.d, *args]).finish()
    assert result.returncode in (0, -signal.SIGKILL), result.err
    return result.status != 0


def kill_at_each(box, call, *args):
    """Yields after each kill, and ends with the first run that gets through."""
    for nth in itertools.count(1):
        if not is_killed_at(box, call, nth, *args):
            assert nth > 1, f"dbox never calls {call}"
            return
        yield nth


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text()
            for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("calls", [[MKDIR, "flock", "fchmod"], ["sendto"]], ids=["disk", "engine"])
def test_each_step_of_a_launch(box, calls):
    box.output("t", "true")
    for call in calls:
        assert list(kill_at_each(box, call, "t", "true"))
    assert_next_run_cleans_up(box)


def test_prune_right_after_a_kill_leaves_nothing(box):
    box.output("t", "true")
    assert eventually(lambda: not box.has_leftovers())
    assert is_killed_at(box, "flock", 1, "t", "true") and box.has_leftovers()
    box.output("--prune")
    assert not box.has_leftovers()


@pytest.mark.parametrize("call", [MKDIR, "write", RENAME])
def test_each_step_of_creating_a_profile(box, call):
    box.write({f"t/profiles/template/{name}": text for name, text in TEMPLATE.items()})
    # It fails the run as soon as the profile is there, which spares a container.
    run = ["--yes", "--set", "host_pre.stop = function() error 'far enough' end"]
    box.output("t", "true")
    for nth in itertools.count(1):
        profile = box.tree / f"t/profiles/p{nth}"
        assert is_killed_at(box, call, nth, "--yes", f"t-p{nth}", "true")
        was_created = profile.exists()
        assert "far enough" in box.refusal(*run, f"t-p{nth}")
        assert contents(profile) == TEMPLATE and not list(profile.parent.glob(".*"))
        if was_created or call == RENAME:
            break
    assert nth > 1 or call == RENAME
    assert_next_run_cleans_up(box)


@pytest.mark.parametrize("call", ["fchmod", "write"])
def test_new_tree_gets_its_gitignore_all_the_same(box, call):
    box.output("--prune")
    box.output("shell", "true")
    box.tree = box.env["DBOX_HOME"] = box.home / "new"
    assert is_killed_at(box, call, 1, "shell", "true") and box.tree.exists()
    box.output("shell", "true")
    assert "data/\n" in (box.tree / ".gitignore").read_text()


def test_killed_in_a_build(box):
    # Podman lets the step of an abandoned build run to its end.
    step = f"sleep {10 if box.engine.is_podman else 1000}; : {uuid.uuid4()}"
    box.tool({"Dockerfile": f"FROM {BUSYBOX}\nRUN {step}\n"}, "b")

    def builders():
        if box.engine.is_podman:  # whose steps are not containers of its API
            return set(box.host(f"pgrep -f '^/bin/sh -c {step}' || true").split())
        return {c["Id"] for c in box.engine.containers() if step in c["Command"]}

    first = box.start("b", "true")
    building = eventually(builders)
    second = box.start("b", "true")
    first.kill()
    assert building and eventually(lambda: builders() - building), "the second takes over"
    second.kill()
    assert eventually(lambda: not builders())


def test_killed_along_with_its_reaper(box):
    running = box.start("--set", 'network = "restricted"', "shell", "sh", "-c", IDLE)
    running.expect_line("ready")
    reaper, = Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text().split()
    assert len(box.containers()) == 2
    os.kill(int(reaper), signal.SIGKILL)
    running.kill()
    running.wait()
    assert box.containers() and box.volumes()  # the tool's own container may have ended by itself
    assert_next_run_cleans_up(box)
    assert not box.volumes()


def test_each_request_of_starting_a_service(box):
    service = Service(box)
    service.write({"config": f"IMAGE={BUSYBOX}\n"})
    service.do("--build")
    for _ in kill_at_each(box, "sendto", "-u", service.name):
        if (service.inspect() or {}).get("State", {}).get("Running"):
            break
    service.do("-u")
    assert box.output(service.name, "echo", "well") == "well\n"
    service.do("-d")
    box.output("--prune")
    assert eventually(service.is_gone)


def test_container_that_removes_itself_is_not_also_deleted(box, proxy):
    """Of two removals at once, dockerd logs one as an error. Podman has no such race."""
    box.output("shell", "true")
    running = box.start("shell", "sh", "-c", "echo up; sleep 1000")
    running.expect_line("up")
    running.kill()
    assert eventually(lambda: not box.has_leftovers())
    deletes = [request for request in proxy.requests if request.startswith("DELETE ")]
    assert bool(deletes) == box.engine.is_podman
