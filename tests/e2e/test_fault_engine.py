"""A real engine that is stopped, killed or frozen while dbox needs it."""

import contextlib
import os
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from harness.engine import BUSYBOX, Engine
from harness.faults import (FULL_SCREEN, IMPATIENT, assert_explained, assert_next_run_cleans_up,
                            assert_restored)
from harness.scripts import IDLE
from harness.waiting import eventually

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"

pytestmark = pytest.mark.skipif("DBOX_TEST_NETNS" not in os.environ,
                                reason="needs a private engine of its own")


class DoomedEngine(Engine):
    def __init__(self, folder):
        super().__init__(f"unix://{folder}/docker.sock")
        self.folder = folder

    def script(self, name, *args):
        subprocess.run([SCRIPTS / name, *args], check=True, stdout=subprocess.DEVNULL,
                       env={**os.environ, "DOCKER_HOST": self.host})

    def send_signal(self, number):
        pid = int((self.folder / "dockerd.pid").read_text())
        os.kill(pid, number)
        return pid

    def restart(self):
        self.script("engine", "restart", self.folder)

    @contextlib.contextmanager
    def killed(self):
        pid = self.send_signal(signal.SIGKILL)
        try:
            yield
        finally:
            # Until it is reaped, a new dockerd takes it for alive.
            eventually(lambda: not Path(f"/proc/{pid}").exists())
            self.restart()

    @contextlib.contextmanager
    def frozen(self):
        self.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.send_signal(signal.SIGCONT)


@pytest.fixture
def doomed(box):
    """Takes the place of the box's engine, which other tests are using."""
    with tempfile.TemporaryDirectory(prefix="dbox-engine.", dir="/tmp") as folder:
        shared, doomed = box.engine, DoomedEngine(Path(folder))
        doomed.script("engine", "start", "sealed", folder)
        try:
            doomed.script("stand-in", "load", "busybox")
            box.engine, box.env["DOCKER_HOST"] = doomed, doomed.host
            box.tool({"config": f"IMAGE={BUSYBOX}\n", "mappings": "d:data:/data\n"})
            yield doomed
        finally:
            box.engine = shared
            doomed.script("engine", "stop", folder)


def start_runs(box, **options):
    """One on pipes and one on a terminal; each has saved something."""
    script = "echo saved >> /data/notes; " + IDLE
    piped = box.start("t", "sh", "-c", script, **options)
    piped.expect_line("ready")
    terminal = box.terminal("t", "sh", "-c", FULL_SCREEN + script, **options)
    terminal.expect_exact("ready")
    return piped, terminal


def start_build(box, **options):
    box.tool({"Dockerfile": f"FROM {BUSYBOX}\nRUN touch /{uuid.uuid4()} && sleep 1000\n"}, "b")
    build = box.start("--build", "b", **options)
    assert eventually(lambda: any(c["State"] == "running" and "sleep 1000" in c["Command"]
                                  for c in box.engine.containers()))
    return build


def assert_recovered(box):
    assert_next_run_cleans_up(box)
    assert (box.tree / "t/data/notes").read_text() == "saved\n" * 2


def test_engine_freezes(box, doomed):
    box.output("--build", "t")
    piped, terminal = start_runs(box, env=IMPATIENT)
    build = start_build(box, env=IMPATIENT)
    with doomed.frozen():
        for program in piped, build, box.start("t", "true", env=IMPATIENT):
            assert_explained(program.finish(), doomed.host, "does not answer")
        assert "does not answer" in assert_restored(terminal)
    assert_recovered(box)
    assert eventually(lambda: not doomed.containers())


def test_engine_is_killed(box, doomed):
    piped, terminal = start_runs(box)
    build = start_build(box)
    with doomed.killed():
        for program in piped, build:
            assert_explained(program.finish(), doomed.host)
        assert doomed.host in assert_restored(terminal)
        assert not list(box.state.rglob("errand")), "it holds the secrets"
    assert_recovered(box)
    box.output("--prune")
    assert not doomed.containers()


def test_engine_is_stopped(box, doomed):
    piped, terminal = start_runs(box)
    doomed.restart()
    result = piped.finish()
    # Whether the engine still reports the kill as it goes down is a race of its own.
    assert result.status in (125, 137) and "engine" in result.err
    terminal.finish()
    assert terminal.exitstatus in (125, 137) and terminal.is_cooked()
    assert "engine" in terminal.transcript
    assert_recovered(box)
