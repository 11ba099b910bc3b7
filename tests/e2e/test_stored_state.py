"""What an earlier or a later dbox has stored, and what has been damaged."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness.box import write
from harness.engine import BUSYBOX
from harness.faults import assert_explained
from harness.guards import make_repository
from harness.process import Process
from harness.scripts import IDLE, RECORD_EXIT_CODE
from harness.services import WAIT, Service
from harness.waiting import eventually


@pytest.fixture
def service(box):
    service = Service(box)
    service.write({"config": f"IMAGE={BUSYBOX}\n"})
    return service


@pytest.fixture
def old(box):
    """Starts the `d` of release 0.3."""
    box.tool({"config": f"IMAGE={BUSYBOX}\n"})
    return lambda *args: box.launch(Process, [f"{os.environ['DBOX_TEST_0_3']}/build/dbox", *args])


def succeed(program):
    result = program.finish()
    assert result.status == 0, result.err
    return result.out


def kill_with_its_reaper(program):
    for child in Path(f"/proc/{program.pid}/task/{program.pid}/children").read_text().split():
        os.kill(int(child), signal.SIGKILL)
    program.kill()
    program.wait()


@pytest.mark.parametrize("verb", ["-d", "-r"])
def test_service_of_0_3_is_listed_used_guarded_and_stopped(box, service, old, verb):
    make_repository(box)
    key = write(box.project / ".env", "secret")
    service.write({"config.local": "MASK=.env\n", "post-exec": RECORD_EXIT_CODE, "env": "A=1\n",
                   "service.sh": f"trap 'exit 4' TERM; {WAIT}"})
    # With -e, only its files are compared. Its image is outdated, and would count as a change.
    succeed(old("-e", "B=2", "-u", service.name))
    assert service.listing().endswith("current")
    assert "already running" in service.do("-u")
    script = 'cat .env -; ls /tmp/up; echo "$A"; exit 9'
    result = box.run(service.name, "sh", "-c", script, data=b"in")
    assert (result.status, result.out, result.err) == (9, "in/tmp/up\n1\n", "")
    terminal = box.terminal(service.name, "sh", "-c", IDLE)
    terminal.expect_exact("ready")
    terminal.sendintr()
    assert terminal.finish() == 130

    box.engine.call("POST", f"/containers/{service.container_name}/restart")
    box.output("--prune")
    assert box.output(service.name, "cat", ".env") == ""
    write(box.project / "draft", "secret").rename(key)
    assert "not masked" in box.refusal(service.name, "cat", ".env")

    write(box.project / ".git/commondir", ".")
    assert ".git/commondir" in service.do(verb)
    assert (box.project / "exit-code").read_text() == "4\n"
    assert service.is_gone() if verb == "-d" else box.output(service.name, "cat", ".env") == ""


def test_spare_of_0_3_is_listed_passed_over_and_pruned(box, old):
    standby = ("--set", 'standby = "10m"')
    succeed(old(*standby, "t", "true"))
    assert eventually(lambda: "spare" in box.output("-l"))
    assert box.output(*standby, "t", "echo", "ran") == "ran\n"
    assert eventually(lambda: box.output("-l").count("spare") == 2)
    box.output("--prune")


def test_leftovers_of_0_3_are_swept(box, service, old):
    succeed(old("-u", service.name))
    for tool in "t", service.name:
        running = old("-e", "KEY=secret", tool, "sh", "-c", "echo ready; sleep 777")
        running.expect_line("ready")
        kill_with_its_reaper(running)
    assert box.has_leftovers() and "sleep 777" in service.processes()
    box.output("t", "true")
    assert eventually(lambda: not box.has_leftovers() and "sleep 777" not in service.processes())
    assert len(list(box.state.rglob("plan"))) == 1, "only the service's own stays"


def test_approval_of_0_3_holds(box, old):
    write(box.project / ".dbox.lua", 'env.WORD = "approved"')
    succeed(old("--allow"))
    assert box.sh("echo $WORD", "t") == "approved\n"


def test_slot_of_a_later_format_is_named_and_left_alone(box, service):
    service.do("-u")
    about = service.slot / "slot.json"
    about.write_text(json.dumps({**json.loads(about.read_text()), "format": 2}))
    before = service.inspect()["State"], sorted(service.slot.rglob("*"))
    for args in ["--prune"], *([verb, service.name] for verb in ("-u", "-r", "-d", "--")):
        assert_explained(box.run(*args), about, "format 2", "later dbox")
    box.output("shell", "true")
    assert eventually(lambda: not box.has_leftovers())
    assert (service.inspect()["State"], sorted(service.slot.rglob("*"))) == before


@pytest.mark.parametrize("text", ["{}", "[1", '{"format": 1}'])
def test_damaged_slot_is_named_and_only_down_stops_its_service(box, service, text):
    service.do("-u")
    about, before = write(service.slot / "slot.json", text), service.inspect()["State"]
    for args in ["--prune"], ["-r", service.name], [service.name]:
        assert_explained(box.run(*args), about, "damaged")
    assert service.inspect()["State"] == before and about.read_text() == text
    assert "damaged" in service.do("-d")
    assert service.is_gone()
