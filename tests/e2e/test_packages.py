"""--install, with the real apt on an archive that is in the image."""

import pytest

from harness.box import write
from harness.packages import offer_tree_package
from harness.turns import Agent


@pytest.fixture(autouse=True)
def archive(box):
    offer_tree_package(box)


def test_package_reaches_running_and_later_runs_of_this_project_alone(box):
    write(box.project / ".env", "secret")
    other = write(box.home / "other/file", "").parent
    box.write({"global.lua": 'mask = ".env"; mounts["/usr/share/tree"] = dir "shared"'})
    agent = Agent(box)
    assert agent.do("command -v tree") == ""
    said = box.run("--install", "tree")
    assert said.status == 0 and "installed now in shell-" in said.err, said.err
    assert "./.env" in agent.do("tree")
    assert agent.do("stat -c %u /usr/bin/tree; cat .env") == "0\n"
    agent.finish()
    assert not list((box.tree / "shared").iterdir())
    assert box.run("shell", "sh", "-c", "command -v tree", cwd=other).out == ""
    later = box.run("shell", "tree")
    assert "./.env" in later.out and "building" not in later.err
    assert not [image for image in box.engine.images("dbox.stand-in")
                if "dbox-addition" in str(image["RepoTags"])]


@pytest.mark.parametrize("name", ["absent", "tre.", "tree+x"])
def test_wrong_name_changes_nothing(box, name):
    said = box.refusal("--install", "tree", name)
    assert f"Unable to locate package {name}" in said and "nothing has changed" in said
    assert not (box.tree / "projects.local.lua").exists()
    assert box.run("shell", "sh", "-c", "command -v tree").out == ""


def test_image_without_apt_is_named_and_another_tools_still_builds(box):
    box.tool({"config": "IMAGE=dbox-busybox"})
    box.output("--install", "tree")
    assert box.output("t", "echo", "runs") == "runs\n"
    box.write({"shell/config": "IMAGE=dbox-busybox"})
    assert "this image has no apt-get" in box.refusal("--install", "jq")
