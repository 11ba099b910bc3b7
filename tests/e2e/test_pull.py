"""Pulling images, from a mock registry."""

import uuid

import pytest

from harness.servers import Registry, serving


@pytest.fixture
def registry(engine):
    with serving(Registry(engine.call("GET", "/version")["Arch"])) as registry:
        yield registry


@pytest.mark.parametrize("suffix, tag", [(":v1", "v1"), ("", "latest")])
def test_absent_image_is_pulled_once(box, registry, suffix, tag):
    name = uuid.uuid4().hex
    for published in ("v1", "latest"):
        registry.publish(name, published, note=f"{name} {published}")
    box.tool({"config": f"IMAGE={registry.address}/{name}{suffix}\n", "tool.sh": "cat /note"})
    first = box.run("t")
    assert first.out == f"{name} {tag}", first.err
    assert name in first.err

    registry.requests.clear()
    assert box.output("t") == first.out
    assert not registry.requests


def test_update_pulls_the_newest_version(box, registry):
    name = uuid.uuid4().hex
    box.tool({"config": f"IMAGE={registry.address}/{name}\n", "tool.sh": "cat /note"})
    for version in ("old", "new"):
        registry.publish(name, "latest", note=f"{name} {version}")
        box.output("--update", "t")
        assert box.output("t") == f"{name} {version}"


def test_image_that_cannot_be_pulled_is_named(box, registry):
    image = f"{registry.address}/absent:v1"
    box.tool({"config": f"IMAGE={image}\n"})
    assert image in box.refusal("t", "true")
