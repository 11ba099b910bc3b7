"""`network` as the name of one of the engine's networks."""

import os
import uuid

import pytest

from harness.services import Service


@pytest.fixture
def named(box):
    name = f"net-{uuid.uuid4().hex[:8]}"
    box.engine.call("POST", "/networks/create", {"Name": name, "Internal": True})
    yield name
    for container in box.containers():
        box.engine.remove(container)
    box.engine.call("DELETE", f"/networks/{name}")


def test_missing_network_is_an_error_before_anything_is_built_or_run(box):
    box.tool({"tool.lua": """
        network = "restrictd"; build.fails = "false"; mounts["/data"] = dir "data"
        host_pre.mark = function(run) run.exec { "touch", "ran" } end"""})
    message = box.refusal("t", "true")
    assert "tool.lua:2: the engine has no network 'restrictd'" in message
    assert "did you mean 'restricted'?" in message
    assert sorted(os.listdir(box.tree / "t")) == ["mappings", "tool.lua", "tool.sh"]
    assert not (box.project / "ran").exists()


def test_id_of_a_network_is_not_a_name(box):
    """On Docker, the host's network has one."""
    name = "bridge" if box.engine.is_podman else "host"
    box.tool({"config": f"NETWORK={box.engine.call('GET', f'/networks/{name}')['Id']}\n"})
    assert "config:1: the engine has no network" in box.refusal("t", "true")


def test_service_joins_a_named_network_and_outlives_a_restart_into_a_missing_one(box, named):
    service = Service(box)
    service.write({"config": f"NETWORK={named}\n"})
    service.do("-u")
    before = service.inspect()
    assert list(before["NetworkSettings"]["Networks"]) == [named]
    service.write({"config": f"NETWORK={named}x\n"})
    assert f"did you mean '{named}'?" in box.refusal("-r", service.name)
    after = service.inspect()
    assert after["Id"] == before["Id"] and after["State"]["Running"]
