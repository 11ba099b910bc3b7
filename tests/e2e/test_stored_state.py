"""What an earlier or a later dbox has stored, and what has been damaged."""

import json
import os

import pytest

from harness.box import write
from harness.engine import BUSYBOX
from harness.faults import assert_explained
from harness.process import Process
from harness.services import Service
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
