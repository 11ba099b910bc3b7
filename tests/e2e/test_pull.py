"""Pulling images, from a mock registry."""

import uuid

import pytest

from harness.builds import STAMP, dockerfile, on_base
from harness.proxy import Fault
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


def test_update_never_pulls_over_an_image_that_was_built_here(box, registry):
    """On containerd's store such an image has a registry digest, as a pulled one does."""
    name = uuid.uuid4().hex
    registry.publish(name, "latest", note="a stranger's")
    box.host(f"DOCKER_BUILDKIT=0 docker build -q -t {registry.address}/{name} - <<END\n"
             f"{dockerfile('RUN printf mine > /note')}END")
    box.tool({"config": f"IMAGE={registry.address}/{name}\n", "Dockerfile": on_base(STAMP),
              "tool.lua": 'dockerfile = "Dockerfile"'})
    before = box.output("t", "cat", "/note", "/stamp")
    box.output("--update", "t")
    after = box.output("t", "cat", "/note", "/stamp")
    assert before.startswith("mine") and after.startswith("mine") and before != after


def test_progress_of_a_pull_comes_from_its_numbers(box, proxy):
    """Docker 29 sends no `progress` text."""
    line = b'{"status":"Downloading","id":"a1","progressDetail":{"current":1e6,"total":8e6}}\r\n'
    proxy.fault = Fault("/images/create", b"HTTP/1.0 200 OK\r\n\r\n" + line)
    box.tool({"config": "IMAGE=127.0.0.1:1/absent\n"})
    box.terminal("t", "true").expect_exact("a1 Downloading 1.0 of 8.0 MB")
