"""What an earlier or a later dbox has stored, and what has been damaged."""

import json

import pytest

from harness.box import write
from harness.engine import BUSYBOX
from harness.faults import assert_explained
from harness.services import Service
from harness.stored import restore_0_3
from harness.waiting import eventually


@pytest.fixture
def service(box):
    service = Service(box)
    service.write({"config": f"IMAGE={BUSYBOX}\n"})
    return service


def test_approval_and_profile_of_0_3_reach_a_run(box):
    restore_0_3(box)
    assert box.sh("echo $WORD; cat /data/login", "t-work") == "approved\nlogged-in\n"


def test_service_is_found_and_stopped_by_a_slot_json_of_0_3(box, service):
    restore_0_3(box)
    service.do("-u")
    slot, about = service.slot, json.loads((box.home / "slot.json").read_text())
    about.update(engine=box.engine.host, container=service.container_name,
                 sandbox=str(slot / "sandbox"))
    write(slot / "slot.json", json.dumps(about))
    box.output("--prune")
    assert service.listing() and service.inspect()["State"]["Running"]
    assert "damaged" not in service.do("-d")
    assert service.is_gone()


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
