"""Superseded images go, and no others."""

import shutil
import uuid

import pytest

from harness.builds import STAMP
from harness.engine import BUSYBOX
from harness.waiting import eventually


class Versions:
    """A tool whose images, named or not, can be told from every other test's."""

    def __init__(self, box):
        self.box = box
        self.label = f"test={uuid.uuid4()}"

    def write(self, *steps, name="t"):
        lines = [f"FROM {BUSYBOX}", f"LABEL {self.label}", *steps, ""]
        self.box.tool({"Dockerfile": "\n".join(lines)}, name)

    def build(self, *steps, name="t"):
        self.write(*steps, name=name)
        self.box.output("--build", name)
        return self.images()

    def images(self):
        return {image["Id"] for image in self.box.engine.images(self.label)}


@pytest.fixture
def versions(box):
    return Versions(box)


def test_edits_updates_and_failures_leave_one_chain(box, versions):
    first = versions.build("RUN echo 1 > /n")
    assert first
    for number in (2, 3):
        versions.write(f"RUN echo {number} > /n", "RUN false")
        box.refusal("--build", "t")
    assert versions.images() > first
    second = versions.build("RUN echo 4 > /n")
    assert len(second) == len(first) and not second & first
    box.output("--update", "t")
    assert len(versions.images()) == len(first) and not versions.images() & second


def test_earlier_stages_do_not_pile_up(versions):
    second_stage = [f"FROM {BUSYBOX}", f"LABEL {versions.label}", "COPY --from=0 /n /n"]
    first, second = (versions.build(f"RUN echo {number} > /n", *second_stage) for number in (1, 2))
    assert len(second) == len(first) and not second & first


def test_parent_that_another_tool_uses_stays(box, versions):
    box.write({"Dockerfile": f"FROM {BUSYBOX}\nLABEL {versions.label}\n{STAMP}\n"})
    box.tool({"tool.lua": 'build.own = "echo 1 > /n"'})
    box.tool({"tool.lua": 'build.own = "echo 1 > /n"; build.more = "echo more > /more"'}, "u")
    stamps = {box.output(tool, "cat", "/stamp") for tool in ("t", "u", "shell")}
    assert eventually(lambda: not box.has_leftovers())
    for tool in "ut":
        before = versions.images()
        box.write({f"{tool}/tool.lua": f'build.own = "echo {tool} > /n"'})
        box.output("--build", tool)
        assert before - versions.images()
        for result in (box.run(other, "cat", "/stamp") for other in ("t", "u", "shell")):
            assert ({result.out}, result.err) == (stamps, "")


def test_image_stays_while_a_tool_a_container_or_a_name_needs_it(box, versions):
    shared = versions.build("RUN echo 1 > /n")
    assert versions.build("RUN echo 1 > /n", name="u") == shared
    assert versions.build("RUN echo 2 > /n") > shared

    running = box.start("u", "sh", "-c", "echo up; read line; cat /n")
    running.expect_line("up")
    listed = versions.build("RUN echo 2 > /n", name="u")
    in_use = {container["ImageID"] for container in box.containers()}
    assert in_use and in_use <= shared
    # Docker's own store also keeps the image that this one was built on; the others let it go.
    store = str(box.engine.call("GET", "/info")["DriverStatus"])
    lets_go = box.engine.is_podman or "containerd" in store
    assert listed > (in_use if lets_go else shared)
    assert running.finish(b"\n").out == "1\n"
    assert eventually(lambda: not box.has_leftovers())
    assert "superseded image" in box.run("--prune").err
    current = versions.images()
    assert current and not current & shared

    name = f"mine-{uuid.uuid4().hex}"
    for number, image in enumerate(current):
        box.engine.call("POST", f"/images/{image}/tag", repo=name, tag=number)
    for tool in "tu":
        shutil.rmtree(box.tree / tool)
    box.output("--prune")
    assert versions.images() == current


def test_prune_removes_the_images_of_a_deleted_tool(box, versions):
    built = versions.build("RUN echo 1 > /n")
    assert "nothing to remove" in box.run("--prune").err
    assert versions.images() == built
    shutil.rmtree(box.tree / "t")
    box.output("--prune")
    assert not versions.images()
